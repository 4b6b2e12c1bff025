"""The second pass: every total of the residuals that a summary needs, in one reading of the rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sumsq.additive import Span, covering
from sumsq.columns import CONSTANT, ONE, Family, Floats, Ints, Label, Rows
from sumsq.exact import Exact, root_scale, rounded
from sumsq.formula import ModelFrame
from sumsq.inference.scores import Scores
from sumsq.messages import Message
from sumsq.regression.logarithms import logarithm
from sumsq.regression.problem import Problem
from sumsq.regression.residuals import Residuals
from sumsq.regression.row_product import RowProduct
from sumsq.sums import Sums, cross, total_of

EXTREMES = 20  # residuals that are kept as candidates for outliers


# The columns that this pass makes; no name of a user's starts with a space.
# From r = √w·e: r, r², w·|e|, and exp(e).
R, R2, SIZE, GROWTH = (Label((), (f" {name}",)) for name in ("r", "r2", "size", "exp"))
# The tests regress r, r², f², f³ and 1 on √w·X, where f = √w·ŷ. These are those columns over √w, so that
# their sums take the same exact weights as X'X did, and nothing is rounded between the two.
E, E2, F2, F3, E0 = (Label((), (f" {name}",)) for name in ("e", "e2", "f2", "f3", "e0"))


class Extreme(NamedTuple):
    """A row that may be an outlier, or may carry a slope alone."""

    r: float
    complement: float  # 1 − leverage
    place: Message


@dataclass(frozen=True)
class ResidualTotals:
    """All that the summary's checks need of the residuals of some rows."""

    moments: Sums  # between the columns made from r, counting frequencies
    against: Sums  # between the tests' columns and the design's, weighted
    steps: Fraction  # Σ (r_i − r_{i−1})²
    first: float
    last: float
    extremes: tuple[Extreme, ...]
    fitted: Span  # the range of the fitted values, centred and scaled
    edges: Mapping[tuple[str, float], Extreme]  # the first row at a remote end of a variable's range

    def __add__(self, other: "ResidualTotals") -> "ResidualTotals":
        return ResidualTotals(
            self.moments + other.moments,
            self.against + other.against,
            self.steps + other.steps + Fraction(other.first - self.last) ** 2,
            self.first,
            other.last,
            tuple(sorted(self.extremes + other.extremes, key=lambda row: -abs(row.r))[:EXTREMES]),
            covering(self.fitted, other.fitted),
            {**other.edges, **self.edges},
        )

    @property
    def autocorrelation(self) -> float:
        """Of r with the r of the row before, as Durbin and Watson's statistic has it."""
        squares = self.moments[R, R]
        return 1 - rounded(self.steps, 2 * squares) if squares else 0.0


@dataclass(frozen=True, eq=False)
class ResidualPass:
    """The pass over the residuals.

    Without scores it totals only what every estimator reports: |r| and exp(e).
    """

    residuals: Residuals
    scores: Scores | None = None
    # Those of another estimator, for the steps between what its residuals count for.
    influence: Scores | None = None

    @cached_property
    def _product(self) -> RowProduct:
        """The product that gives each row's residual and, with scores, its scaled fitted value."""
        problem: Problem = self.residuals.problem
        if self.scores is None:
            return problem.product(self.residuals.column)
        # Centring the fitted value changes no test where a constant is among the terms, and spares digits.
        centred = problem.design.intercept and problem.design.roles.weights is None
        centre = problem.mean if centred else Fraction(0)
        unit = root_scale(abs((problem.squares - self.residuals.sse) / problem.weight - centre**2))
        fitted = Exact.hstack(self.residuals.beta[None], Exact.zeros(1)).T * (1 / unit)
        return problem.product(Exact.hstack(self.residuals.column, fitted), Exact.of([0, -centre / unit]))

    def __call__(self, frame: ModelFrame) -> ResidualTotals:
        design, rows = self.residuals.problem.design, frame.rows
        values, roots = self._product.close(rows), self.residuals.roots(rows)
        r = values[0] * roots
        made = {SIZE: np.abs(r) * roots if design.roles.weights else _coarse(np.abs(r))}
        if log := logarithm(design):
            made[GROWTH] = np.exp(np.minimum(values[0] * (float(self.residuals.error) * log.base), 700))
        if self.scores is None:
            sums = cross(_beside(rows, made), _families(made), [CONSTANT], design.frequency)
            if self.influence is None:
                return ResidualTotals(sums, Sums(), Fraction(0), 0.0, 0.0, (), (0.0, 0.0), {})
            with np.errstate(over="ignore"):  # such an estimator cuts a gross residual off
                r = self.influence.influence_of(
                    r * rounded(self.residuals.unit, self.influence.residuals.unit), roots
                )
            sums += cross(_beside(rows, {R: r}), _families([R]))
            return ResidualTotals(
                sums, Sums(), _steps(rows, r), float(r[0]), float(r[-1]), (), (0.0, 0.0), {}
            )

        made |= {R: r, R2: _coarse(r * r)}
        against = Sums()
        if not self.residuals.problem.effects:
            f = values[1] * roots
            tested = {E: values[0], F2: _coarse(square := values[1] * f), F3: _coarse(square * f)}
            more = {E2: _coarse(values[0] * r), E0: np.broadcast_to(1 / roots, rows.n)}
            left, right = _families([F2, F3, *more]), [*design.families, *_families(tested)]
            against = cross(_beside(rows, tested | more), left, right, design.weight)
        return ResidualTotals(
            cross(_beside(rows, made), [CONSTANT, *_families(made)], weight=design.frequency),
            against,
            _steps(rows, r),
            float(r[0]),
            float(r[-1]),
            self._extremes(frame, r),
            (float(values[1].min()), float(values[1].max())),
            self._edges(frame),
        )

    def _extremes(self, frame: ModelFrame, r: Floats) -> tuple[Extreme, ...]:
        """The largest residuals; of equal ones, the first."""
        sizes = np.abs(r)
        bar = np.partition(sizes, -EXTREMES)[-EXTREMES] if len(r) > EXTREMES else 0
        chosen = np.flatnonzero(sizes >= bar)
        chosen = chosen[np.argsort(-sizes[chosen], kind="stable")[:EXTREMES]]
        return self._described(frame, chosen)

    def _described(self, frame: ModelFrame, chosen: Ints) -> tuple[Extreme, ...]:
        """The residual, the leverage and the place of some rows of a batch."""
        assert self.scores
        leveraged = self.scores.leveraged(frame.rows.take(chosen), least=True)
        return tuple(
            map(
                Extreme,
                leveraged.r.tolist(),
                leveraged.complement.tolist(),
                map(frame.place, chosen.tolist()),
            )
        )

    @cached_property
    def _remote(self) -> list[tuple[str, float]]:
        """The ends of the variables' ranges that lie far enough out for one row to carry a slope."""
        problem, ends = self.residuals.problem, []
        sums, share = problem.statistics.sums, problem.weight / problem.n
        for name in dict.fromkeys(name for t in problem.design.terms for m in t.polynomial for name in m):
            if (label := Label((), (name,))) in sums:
                mean = sums[ONE, label] / problem.weight * problem.design.centred
                spread = problem.sums[label, label] - (0 if problem.effects else mean * mean * problem.weight)
                ends += [
                    (name, e)
                    for e in problem.statistics.spans[name]
                    if 4 * share * (Fraction(e) - mean) ** 2 > spread > 0
                ]
        return ends

    def _edges(self, frame: ModelFrame) -> dict[tuple[str, float], Extreme]:
        """The first row at each of those ends."""
        hits = {(name, end): frame.rows.variables[name].rounded() == end for name, end in self._remote}
        firsts = {edge: int(hit.argmax()) for edge, hit in hits.items() if hit.any()}
        return (
            dict(zip(firsts, self._described(frame, np.array(list(firsts.values()))), strict=True))
            if firsts
            else {}
        )

    def fitted(self, rows: Rows) -> Floats:
        """The fitted values, on the scale of `ResidualTotals.fitted`."""
        return np.asarray(self._product.close(rows)[1])


def _coarse(values: Floats) -> Floats:
    """Round values that are typically near 1 to 2^-54 or so, in place.

    The minute ones would take more digits.
    """
    values += 0.25
    values -= 0.25
    return values


def _steps(rows: Rows, r: Floats) -> Fraction:
    return total_of(rows.with_columns({" step": np.diff(r, prepend=r[0])}), (" step",), (" step",))


def _beside(rows: Rows, columns: Mapping[Label, Floats]) -> Rows:
    return rows.with_columns({label.monomial[0]: values for label, values in columns.items()})


def _families(labels: Iterable[Label]) -> list[Family]:
    return [Family((), label.monomial) for label in labels]
