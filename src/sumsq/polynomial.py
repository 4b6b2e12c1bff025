"""numpy.polyfit's arguments and results, from exact sums."""

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import takewhile
from typing import Any, ClassVar, NamedTuple

import numpy as np

from sumsq.additive import Additive, by_key
from sumsq.columns import ONE, Family, Floats, Form, Label, Monomial, Rows
from sumsq.exact import NotFinite, rounded, rounded_root
from sumsq.exact.balls import Balls
from sumsq.formula.algebra import HIGHEST_DEGREE
from sumsq.messages import Message, SumsqError, listed, quoted, warn
from sumsq.passes import threads
from sumsq.passes.data import READING
from sumsq.passes.precision import own_epsilon, shared_traits
from sumsq.solve import RankRule, Solution, solve
from sumsq.solve.normal import short
from sumsq.solve.normal.responses import Responses, as_floats
from sumsq.solve.routes import MAX_PAIRED_POWERS, share_an_inverse
from sumsq.sources import Batch, Request, read
from sumsq.sums import Sums, cross, foresee

COLUMNS_PER_PASS = 16  # columns of y that share a pass
MAX_SWEPT_COLUMNS = 24  # short columns, up to which a sweep for each is quicker than factoring once


@dataclass(frozen=True)
class Powers(Additive):
    """The sums between the powers of x and some columns of y."""

    sums: Sums
    n: int
    weightless: int
    traits: dict[str, int]

    merge_rules: ClassVar = {"traits": by_key(operator.and_)}


class Fitted(NamedTuple):
    """The fit of one column of y. Its figures have the lowest power first."""

    solution: Solution
    n: int
    weightless: int

    def coefficients(self) -> Floats:
        return self.solution.spread(self.solution.beta).floats()

    def covariance(self, scaled: bool) -> Floats:
        """(X'X)⁻¹, times σ² if `scaled`. An aliased power has NaN."""
        fit, size = self.solution, self.solution.gram.shape[0] - 1
        if scaled and self.n <= size:
            raise SumsqError.of("adapters.few_points", count=size)
        root = fit.spread(fit.r_inverse)
        matrix = (root @ root.T * (fit.sse / (self.n - size) if scaled else 1)).floats()
        matrix[list(fit.aliases)] = matrix[:, list(fit.aliases)] = math.nan
        return matrix


def polyfit(
    x: Any,
    y: Any,
    deg: int,
    rcond: float | None = None,
    full: bool = False,
    w: Any = None,
    cov: bool | str = False,
) -> Any:
    """The coefficients of the least-squares polynomial, highest power first, as numpy.polyfit gives them.

    `w` is 1/σ, and `y` may have a column for each of several fits. Rows with a missing or masked value or
    a weight of zero are left out, with a warning. A power that the lower ones determine gets 0 and a
    RankWarning, and every other is found exactly, however ill-conditioned. So `rcond` cuts nothing off: it
    sets the condition beyond which there is a RankWarning.
    """
    if rcond is None and not (full or cov) and (settled := _short(x, y, deg, w)) is not None:
        return settled
    if not (np.ndim(deg) == 0 and 0 <= deg <= HIGHEST_DEGREE):
        raise SumsqError.of("adapters.degree", value=quoted(str(deg)), most=HIGHEST_DEGREE)
    x, y, w = (given.values if hasattr(given, "iloc") else given for given in (x, y, w))  # by position
    shared, size = {"x": x} if w is None else {"x": x, "w": w}, int(deg) + 1
    several, scaled = np.ndim(y) == 2, bool(cov) and cov != "unscaled" and not full
    if several:
        fits, together = _of_columns(shared, np.asanyarray(y), size, full, scaled)
    else:
        fits, together = dict(enumerate(_alone(shared, {"y": y}, size))), {}

    def gathered(name: str, figure: Callable[[Fitted], Any]) -> Floats:
        """A figure of each column of y, on the last axis."""
        figures = np.concatenate([np.asarray(figure(fit))[..., None] for fit in fits.values()], axis=-1)
        if name in together:
            together[name][..., list(fits)] = figures
            return together[name]
        return figures

    first, columns = fits[0], slice(None) if several else 0
    coefficients = gathered("beta", Fitted.coefficients)[::-1, columns].copy()
    if not np.isfinite(coefficients).all():
        raise SumsqError.of("adapters.overflow")
    rank, n = min(len(fit.solution.estimable) for fit in fits.values()), min(fit.n for fit in fits.values())
    if first.weightless:
        warn(Message("notes.warning.weightless", count=first.weightless))
    if incomplete := max(len(x) - first.weightless - n, 0):
        warn(Message("notes.warning.missing", count=incomplete, columns=listed(shared | {"y": y})))
    if rcond is not None and rank == size:
        values = _singular_values(first.solution)
        if values[-1] <= rcond * values[0]:
            warn(Message("fit.rcond", rcond=float(rcond)), np.exceptions.RankWarning)
    if full:
        sse = gathered("sse", lambda fit: rounded(fit.solution.sse)) if n > rank == size else np.array([])
        rcond = len(x) * np.finfo(np.float64).eps if rcond is None else rcond
        return coefficients, sse, rank, _singular_values(first.solution)[:n], rcond
    if rank < size:
        warn(Message("adapters.rank", rank=rank, count=size), np.exceptions.RankWarning)
    if not cov:
        return coefficients
    if scaled:
        matrices = gathered("covariance", lambda fit: fit.covariance(scaled=True))
    else:  # numpy gives the one that the columns share
        by_column = {j: fits[j].covariance(scaled=False) for j in (fits if incomplete else [0])}
        common = by_column[max(by_column, key=lambda j: fits[j].n)]
        count = coefficients[0].size if incomplete else 1
        matrices = np.stack([by_column.get(j, common) for j in range(count)], axis=-1)
    return coefficients, matrices[::-1, ::-1, columns].copy()


def _short(x: Any, y: Any, deg: Any, w: Any) -> Floats | None:
    """The coefficients, if the arrays are short and plain, and the compiled sweep settles them."""
    if not (isinstance(deg, int | np.integer) and 0 < deg < MAX_PAIRED_POWERS):
        return None
    if (
        type(x) not in (np.ndarray, list)
        or getattr(x, "ndim", 1) != 1
        or not short.is_short(len(x), int(deg) + 1)
    ):
        return None
    if type(y) is np.ndarray and y.ndim == 2 and 0 < y.shape[1] <= MAX_SWEPT_COLUMNS:
        by_column = list(
            takewhile(
                lambda coefficients: coefficients is not None, (_short(x, column, deg, w) for column in y.T)
            )
        )
        return np.array(by_column).T.copy() if len(by_column) == y.shape[1] else None
    columns = short.vectors((x, y) if w is None else (x, y, w), len(x))
    if columns is None or (w is not None and not columns[-1].all()):
        return None
    figures = short.polynomial(int(deg) + 1, w is not None).settle(columns)
    return None if figures is None else figures.estimates[::-1].copy()


def _of_columns(
    shared: dict[str, Any], y: Any, size: int, full: bool, scaled: bool
) -> tuple[dict[int, Fitted], dict[str, Floats]]:
    """Fit every column of y, through one shared inverse where that is quicker.

    Returns the fits that were made alone, by column, and the figures of the other columns.
    """

    def alone(chosen: Iterable[int]) -> dict[int, Fitted]:
        columns = {j: f"y[:, {j}]" for j in chosen}
        return dict(
            zip(columns, _alone(shared, {name: y[:, j] for j, name in columns.items()}, size), strict=True)
        )

    values = as_floats(y) if share_an_inverse(len(y), size, y.shape[1]) else None
    if values is None or not (complete := np.isfinite(values).all(axis=0)).any():
        return alone(range(y.shape[1])), {}
    leader = int(complete.argmax())
    fits = alone(sorted({0, leader}))
    pilot, source = fits[leader], read(shared)
    batch = next(source.batches(Request(dict.fromkeys(shared, "number")), source.size))
    rows = Rows(batch.n, batch.numbers, {})
    used = np.flatnonzero(np.isfinite([column.parts[0] for column in rows.variables.values()]).all(axis=0))
    if len(used) < rows.n:
        rows, values = rows.take(used), values[used]

    def figures(responses: Responses) -> dict[str, Balls]:
        by_name = {"beta": responses.beta}
        if full and pilot.n > size:
            by_name["sse"] = responses.sse
        if scaled and pilot.n > size:
            by_name["covariance"] = Balls.of_exact(responses.inverse[..., None]) * responses.variance(
                pilot.n - size
            )
        return by_name

    powers, weight = [("x",) * power for power in range(size)], ("w", "w") if "w" in shared else ()
    shared_figures, known = Responses(pilot.solution, rows, powers, weight, values, full or scaled).settle(
        figures
    )
    return fits | alone(
        j for j in np.flatnonzero(~(known & complete)).tolist() if j not in fits
    ), shared_figures


def _alone(shared: dict[str, Any], columns: dict[str, Any], size: int) -> list[Fitted]:
    """Fit each of some columns of y by itself."""
    forms: list[Form] = [{Label((), ("x",) * power): Fraction(1)} for power in range(size)]
    return [_solved(powers, forms, name) for powers, name in _sums(shared, columns, size - 1)]


def _sums(shared: dict[str, Any], columns: dict[str, Any], degree: int) -> Iterator[tuple[Powers, str]]:
    """Sum each column of y with the powers of x.

    A missing y costs its row only in its own column, so columns share a pass only if none has one.
    """
    names = list(columns)
    for start in range(0, len(names), COLUMNS_PER_PASS):
        some = {name: columns[name] for name in names[start : start + COLUMNS_PER_PASS]}
        powers = _read(shared | some, degree)
        for name, column in some.items():
            alone = len(some) > 1 and powers.n + powers.weightless < len(column)
            yield _read(shared | {name: column}, degree) if alone else powers, name


def _read(columns: dict[str, Any], degree: int) -> Powers:
    """Make one pass over x, any weights and some columns of y."""
    source, weight = read(columns), ("w", "w") if "w" in columns else ()
    monomials = [("x",) * power for power in range(max(degree, 1) + 1)]
    monomials += [(name,) for name in columns if name not in ("x", "w")]
    foresee(source.size, monomials)
    request = Request(dict.fromkeys(columns, "number"))
    batches = source.batches(request, threads.batch_rows(source.size, len(columns), READING))
    powers = threads.total(partial(_of_batch, [Family((), m) for m in monomials], weight), batches)
    if powers is None:
        raise SumsqError.of("adapters.empty")
    return powers


def _of_batch(families: Sequence[Family], weight: Monomial, batch: Batch) -> Powers:
    """Sum one batch, without its rows of zero weight or with a missing value. An infinity is an error."""
    rows = Rows(batch.n, batch.numbers, {})
    if weight:
        rows = rows.take(rows.variables["w"].parts[0] != 0)
    weightless = batch.n - rows.n
    try:
        sums = cross(rows, families, weight=weight)
    except NotFinite:
        values = {name: column.parts[0] for name, column in rows.variables.items()}
        for name, column in values.items():
            if np.isinf(column).any():
                place = batch.place(int(np.isinf(batch.numbers[name].parts[0]).argmax()))
                raise SumsqError.of("adapters.infinite", place=place, name=name) from None
        rows = rows.take(np.flatnonzero(~np.isnan(list(values.values())).any(axis=0)))
        sums = cross(rows, families, weight=weight)
    return Powers(sums, rows.n, weightless, shared_traits(Rows(rows.n, {"x": rows.variables["x"]}, {})))


def _solved(powers: Powers, forms: Sequence[Form], name: str) -> Fitted:
    """Solve for the column of y that is called `name`."""
    if not powers.sums[ONE, ONE]:
        raise SumsqError.of("adapters.no_points", name=name)
    gram = powers.sums.between([*forms, {Label((), (name,)): Fraction(1)}])
    rounding = RankRule(powers.sums, forms, {"x": own_epsilon(powers.traits["x"])})
    return Fitted(solve(gram, rounding, powers.n, gram.at(-1, -1)), powers.n, powers.weightless)


def _singular_values(fit: Solution) -> Floats:
    """The singular values of the Vandermonde matrix with columns of unit length.

    They are those of its triangular factor, W'·X'X.
    """
    size = fit.gram.shape[0] - 1
    factor, scaled = fit.r_inverse.T @ fit.gram[list(fit.estimable), :-1], np.zeros((size, size))
    for i, j in np.ndindex(factor.shape):
        value = factor.at(i, j)
        scaled[i, j] = rounded_root(value * value, fit.gram.at(j, j) or 1) * (-1 if value < 0 else 1)
    return np.linalg.svdvals(scaled).astype(np.float64)
