"""The covariance of some coefficients, as V = W·meat·W'.

The bread W makes the columns orthonormal, so the meat is well scaled however ill-conditioned the terms are.
Classical errors have a meat of σ²·I.
"""

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, reduce
from typing import Any, NamedTuple, Protocol, Self, TypeAlias

import numpy as np

from sumsq.columns import Family, Floats, Rows
from sumsq.exact import Exact, rounded_root
from sumsq.exact.rational import nearest
from sumsq.formula import spelled
from sumsq.formula.steps import TimeStep
from sumsq.inference.scores import Bread, Scores
from sumsq.messages import Message, Unavailable, available, joined, listed, printable
from sumsq.regression.problem import Problem
from sumsq.sums import cross, dot

SANDWICH_NOISE = Fraction(1, 2**72)  # a score is good to 2^-36 of σ
CANCELLED = Fraction(1, 2**40)  # the share of its terms below which a difference is their rounding
MAX_EXACT_COLUMNS = 32  # columns, beyond which a variance is tried in float64 first
VARIANCE_ERROR = 2.0**-34  # the most that float64 may then cost it

INFLATING = ("HC2", "HC3", "CR2", "CR3")  # the kinds that divide a residual by what its leverage leaves

# The terms that take up one cluster's own noise, each with the sign by which that moves it.
Shock: TypeAlias = tuple[tuple[str, int], ...]


class Choice(NamedTuple):
    """The covariance that a user asked for. With none, it is "classical": the estimator's usual one."""

    kind: str = "classical"
    lags: int | None = None
    step: TimeStep | None = None  # of time, if the units of a panel have shown it

    @property
    def needs_rows(self) -> bool:
        return self.kind not in ("classical", "known")

    @property
    def statistic_name(self) -> str:
        """That of a coefficient over its error."""
        return "z" if self.kind == "known" else "t"


class Satterthwaite(Protocol):
    """Degrees of freedom that depend on what is tested."""

    @property
    def has_every_contrast(self) -> bool:
        """False for a large model that was saved."""

    def of(self, contrasts: Floats) -> float:
        """For the joint test of some contrasts in whitened coordinates, a column each."""

    def of_each(self, contrasts: Floats) -> Floats:
        """For each of many contrasts alone."""

    def state(self) -> dict[str, Any]:
        """What a model file keeps."""


class Correction(Protocol):
    """What a meat misses of a variance, where that depends on what is estimated."""

    def factors(self, contrasts: Floats) -> Floats:
        """For the variance of each of some contrasts in whitened coordinates, a column each."""

    def stretched(self, directions: Exact) -> Exact:
        """Directions along which the meat gives the corrected covariance of these."""

    def carried(self, change: Floats) -> "Correction":
        """The same in other coordinates."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Covariance:
    """The variances of the coefficients, their matrix, and the degrees of freedom of t and F."""

    kind: str
    bread: Bread
    meat: Exact | Fraction | Unavailable  # a number stands for that times the identity
    is_usual: bool = False  # it is the estimator's own, and was not chosen
    df: float  # a whole number; or infinite where no variance is estimated, which makes t normal
    floor: Fraction = Fraction(-1)  # a variance up to this, along a unit direction, is zero but for rounding
    overlap: Exact | None = None  # what several ways of clustering count twice, and was taken from the meat
    lags: int | None = None
    step: TimeStep | None = None  # in which the lags count, if not in rows
    within: tuple[str, ...] = ()  # the columns of the units that they stay within
    clusters: tuple[int, ...] = ()  # how many there are, each way
    largest_cluster: float = math.inf  # its rows, where those have been counted
    shocks: tuple[Shock, ...] = ()  # of the clusters on which some terms rest alone
    term_df: tuple[float, ...] = ()  # where each estimable column has degrees of freedom of its own
    satterthwaite: Satterthwaite | None = None  # and so has any contrast, unless the model is of format 2
    correction: Correction | None = None

    @property
    def is_classical(self) -> bool:
        return self.kind == "classical"

    @property
    def is_corrected(self) -> bool:
        """Whether sumsq chose its lags, and corrected it for the scores' persistence."""
        return self.correction is not None

    @property
    def choice(self) -> Choice:
        """What to ask for, to have the same covariance of another fit."""
        return Choice() if self.is_usual else Choice(self.kind, None if self.is_corrected else self.lags)

    @property
    def is_unscaled(self) -> bool:
        """Whether the errors of the rows are known, so that the residuals have no part in it."""
        return self.kind == "known"

    @property
    def is_known(self) -> bool:
        return not isinstance(self.meat, Unavailable)

    def require(self) -> Self:
        """This covariance, for a test or an interval. With no degrees of freedom those are just undefined."""
        if self.df > 0:
            available(self.meat)
        return self

    @property
    def _inverse_root(self) -> Exact:
        """W, roughly where that will do. A score that leverage has inflated can dwarf all the others."""
        return self.bread.r_inverse if self.kind in INFLATING else self.bread.rough_inverse

    @cached_property
    def sandwiched(self) -> list[Fraction]:
        """The diagonal of V, for a meat that is a matrix."""
        assert isinstance(self.meat, Exact)
        return quadratic_forms(self._inverse_root, self.meat)

    @cached_property
    def noise(self) -> list[Fraction]:
        """For each variance in `sandwiched`, the size up to which it is zero but for rounding."""
        floors = [self.floor * plain for plain in self.bread.variances]
        if self.overlap is None:
            return floors
        terms = quadratic_forms(self._inverse_root, self.overlap)
        return [floor + CANCELLED * term for floor, term in zip(floors, terms, strict=True)]

    @cached_property
    def least_meat(self) -> Exact:
        """The meat, less what may be only the rounding of terms that cancel. Compare it with `floor`."""
        assert isinstance(self.meat, Exact)
        return self.meat if self.overlap is None else self.meat - self.overlap * CANCELLED

    @cached_property
    def variances(self) -> dict[int, tuple[int, int]]:
        """The variance of each coefficient that has one, as a ratio.

        Reducing it would cost more than rounding it.
        """
        bread, meat = self.bread, self.meat
        if isinstance(meat, Unavailable):
            return {}
        if isinstance(meat, Fraction):
            ratios = (
                (meat.numerator * v.numerator, meat.denominator * v.denominator) for v in bread.variances
            )
            return dict(zip(bread.estimable, ratios, strict=True))
        factors = (
            self.factors(bread.r_inverse.T).fractions()
            if self.correction
            else [Fraction(1)] * len(self.noise)
        )
        parts = zip(bread.estimable, self.sandwiched, factors, self.noise, strict=True)
        return {j: (v * factor).as_integer_ratio() for j, v, factor, noise in parts if v > noise and v >= 0}

    def factors(self, contrasts: Exact) -> Exact:
        """What corrects the variance of each of some whitened contrasts alone, a column each."""
        assert self.correction
        return Exact.of_floats(self.correction.factors(unit_columns(contrasts)))

    @cached_property
    def lonely(self) -> frozenset[str]:
        """The terms that rest on one cluster."""
        return frozenset(name for shock in self.shocks for name, _ in shock)

    def lonely_columns(self, names: Sequence[str]) -> list[int]:
        """Those that rest on one cluster, and have a variance all the same."""
        return [j for j in self.variances if names[j] in self.lonely] if self.lonely else []

    def shock_effects(self, names: Sequence[str], gradients: Exact) -> list[tuple[int, ...]]:
        """For each row of some gradients, a multiple of how far each shock moves it. Some cancel."""
        place = {name: j for j, name in enumerate(names)}
        shocks = [[(place[name], sign) for name, sign in shock if name in place] for shock in self.shocks]
        return [
            tuple(sum(sign * row[j] for j, sign in shock) for shock in shocks) for row in gradients.numerators
        ]

    def on_one_cluster(self, problem: Problem, among: Container[int] | None = None) -> tuple[Message, ...]:
        """The caution on the columns that rest on one cluster, if any do."""
        shown = (j for j in self.lonely_columns(problem.names) if j in problem.reported)
        lonely = [problem.columns[j] for j in shown if among is None or j in among]
        if not lonely:
            return ()
        note = Message("notes.one_cluster", terms=listed(column.name for column in lonely))
        own = [name for name in problem.design.roles.cluster_columns if any(name in c.levels for c in lonely)]
        advice = [Message("notes.absorb_clusters", column=printable(spelled(name))) for name in own[:1]]
        return (joined(note, *advice) if advice else note,)

    def undefined(self) -> dict[str, list[int]]:
        """Sort the columns that have no variance into "zero" and "negative". The meat must be a matrix."""
        columns: dict[str, list[int]] = {}
        for j, variance, noise in zip(self.bread.estimable, self.sandwiched, self.noise, strict=True):
            if j not in self.variances:
                columns.setdefault("negative" if variance < -noise else "zero", []).append(j)
        return columns

    def along(self, directions: Exact) -> Exact:
        """The covariance of some combinations of the whitened coefficients, given a column for each.

        A correction is that of their joint test, and so depends on them all.
        """
        stretched = self.correction.stretched(directions) if self.correction else directions
        return self.uncorrected_along(stretched)

    def uncorrected_along(self, directions: Exact) -> Exact:
        meat = available(self.meat)
        return (
            directions.T @ directions * meat
            if isinstance(meat, Fraction)
            else directions.T @ meat @ directions
        )

    def matrix(self, size: int) -> Floats:
        """V over all the columns, with NaN for those that have no variance."""
        matrix = np.full((size, size), math.nan)
        if self.require().variances:
            rows = self.bread.r_inverse[[j in self.variances for j in self.bread.estimable]]
            together, scales = self.along(rows.T), np.ones(len(self.variances))
            if self.correction:  # from the joint correction to each term's own
                pairs = zip(self.variances.values(), together.diagonal().fractions(), strict=True)
                scales = np.array([rounded_root(Fraction(*own), joint or 1) for own, joint in pairs])
            matrix[np.ix_(list(self.variances), list(self.variances))] = together.floats() * np.outer(
                scales, scales
            )
            if isinstance(self.meat, Exact):
                matrix[list(self.variances), list(self.variances)] = [
                    nearest(*v) for v in self.variances.values()
                ]
        return matrix

    def degrees(self, contrasts: Exact) -> float:
        """The degrees of freedom of the estimated covariance of some whitened contrasts, a column each."""
        if self.satterthwaite is None:
            return self.least_df
        columns = unit_columns(contrasts)
        if columns.shape[1] == 1:
            is_term = (self._term_contrasts == columns).all(axis=0) | (self._term_contrasts == -columns).all(
                axis=0
            )
            if is_term.any():
                return self.term_df[int(is_term.argmax())]
        return self.satterthwaite.of(columns)

    @cached_property
    def _term_contrasts(self) -> Floats:
        return unit_columns(self.bread.r_inverse.T)

    def degrees_of_term(self, column: int) -> float:
        """The degrees of freedom of one coefficient."""
        term_df = dict(zip(self.bread.estimable, self.term_df, strict=False)).get(column, math.nan)
        return term_df if term_df > 0 else self.df

    @property
    def least_df(self) -> float:
        """The least degrees of freedom that any term has."""
        return min((term_df for term_df in self.term_df if term_df > 0), default=self.df)


def unit_columns(directions: Exact) -> Floats:
    """Scale columns of any size to length 1, in float64. A column of zeros stays so."""
    sizes = np.abs(directions.numerators).max(axis=0)
    values = np.asarray(directions.numerators / np.where(sizes, sizes, 1), np.float64)
    return np.asarray(values / np.sqrt(np.maximum((values * values).sum(axis=0), 1)))


def quadratic_forms(rows: Exact, meat: Exact) -> list[Fraction]:
    """w·meat·w' for each row w. Many are added up in float64, in a fixed order, but for any that cancel."""
    count, size = rows.shape
    if size <= MAX_EXACT_COLUMNS:
        return (rows @ meat * rows).sum(axis=1).fractions()
    w, m = rows.floats(), meat.floats()
    with np.errstate(all="ignore"):
        values, sizes = (reduce(np.add, (dot(a, b) * a).T) for a, b in ((w, m), (np.abs(w), np.abs(m))))
        good = (size + 2) * 2.0**-52 * sizes <= VARIANCE_ERROR * np.abs(values)
        # Nothing that counts may have underflowed, nor anything overflowed.
        good &= np.isfinite(sizes) & (sizes > 2.0**-900 * (1 + np.abs(w).max(axis=1) ** 2 + np.abs(m).max()))
    others = rows[~good]
    exact = iter(() if good.all() else (others @ meat * others).sum(axis=1).fractions())
    return [Fraction(values[i]) if good[i] else next(exact) for i in range(count)]


def usual(scores: Scores) -> Covariance:
    """An estimator's own covariance. For least squares it is σ²·(X'X)⁻¹."""
    meat = scores.usual_meat
    floor = Fraction(0 if isinstance(meat, Exact) else -1)
    return Covariance(
        kind=scores.usual_kind, bread=scores.bread, meat=meat, df=scores.df, floor=floor, is_usual=True
    )


def sandwich(
    kind: str, scores: Scores, meat: Exact | Unavailable, size: int = 1, **details: Any
) -> Covariance:
    """Make a covariance from a meat of scores, with a floor for the rounding that adds up over a total's
    rows.

    `size` is the count of rows in a period.
    """
    n, clusters = scores.problem.n, details.get("clusters")
    together = n // min(clusters) if clusters else size * ((details.get("lags") or 0) + 1)
    floor = Fraction(-1) if scores.is_perfect else scores.residuals.sse / n * together * SANDWICH_NOISE
    df = min(clusters) - 1 if clusters else scores.df
    return Covariance(kind=kind, bread=scores.bread, meat=meat, df=df, floor=floor, **details)


def without_rows(choice: Choice, scores: Scores) -> Covariance:
    """What can be had from the sums alone. A robust covariance stays the one in use, and is unavailable."""
    if choice.kind == "classical":
        return usual(scores)
    if choice.kind == "known":
        return Covariance(kind="known", bread=scores.bread, meat=Fraction(1), df=math.inf)
    why = Message("notes.stale", kind=choice.kind) if scores.df else Message("notes.saturated")
    return sandwich(choice.kind, scores, Unavailable(why), lags=choice.lags)


def as_variables(rows: Rows, values: Sequence[Floats] | Floats) -> tuple[Rows, list[Family]]:
    """Scores as more variables of some rows, to be summed exactly.

    No name of a user's starts with a space.
    """
    named = {f" {j}": value for j, value in enumerate(values)}
    return rows.with_columns(named), [Family((), (name,)) for name in named]


def outer(values: Sequence[Floats] | Floats) -> Exact:
    """Σ s·s' over some scores, exactly."""
    return cross(*as_variables(Rows(len(values[0]), {}, {}), values)).values
