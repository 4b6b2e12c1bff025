"""Tests of serial correlation, over the rows in order: Durbin–Watson's p-value, and Breusch–Godfrey.

Both follow from the exact sums of each row's products with the rows before it. Batches add, given the few
rows at their ends, so this runs on any number of threads or workers with the same bits.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from numbers import Integral

import numpy as np

from sumsq.columns import Family, Form, Label, Monomial, Rows
from sumsq.exact import Exact, rounded
from sumsq.formula import ModelFrame
from sumsq.inference.distributions import UNDEFINED, Test, chi2_test
from sumsq.inference.scores import Scores
from sumsq.messages import SumsqError, quoted
from sumsq.passes.stacking import stacked_rows
from sumsq.regression.sample import EstimationSample
from sumsq.solve import orthogonalize
from sumsq.sums import Sums, cross

EXACT_BELOW = 100  # rows, from which on Durbin–Watson is taken as normal, as in lmtest
MAX_LAGS = 400
NO_TESTS = dict.fromkeys(("Durbin-Watson", "Breusch-Godfrey"), UNDEFINED)
ERROR, ROOT = " e", " root"  # e and √w, in the units of `Residuals`
EARLIER = " earlier "  # before the name of a variable or a category, in the row that is lagged


@dataclass(frozen=True)
class LaggedSums:
    """For each lag from 0, Σ z_i·z_(i−lag)' over a run of rows, where z = √w·[X e]; and its two ends."""

    job: "Lagging"
    sums: tuple[Sums, ...]
    head: Rows
    tail: Rows

    def __add__(self, later: "LaggedSums") -> "LaggedSums":
        """Join two runs of rows, adding the products of the pairs that straddle them."""
        job, joint = self.job, stacked_rows([self.tail, later.head])
        sums = tuple(
            earlier_sums + later_sums + job.products(joint, lag, self.tail.n, self.tail.n + lag)
            for lag, (earlier_sums, later_sums) in enumerate(zip(self.sums, later.sums, strict=True))
        )
        heads, tails = stacked_rows([self.head, later.head]), stacked_rows([self.tail, later.tail])
        return LaggedSums(job, sums, job.head(heads), job.tail(tails))


@dataclass(frozen=True, eq=False)
class Lagging:
    """The job that sums each row's products with the rows before it."""

    scores: Scores
    lags: int

    @cached_property
    def reach(self) -> int:
        """The longest lag that is summed. Durbin–Watson's p-value needs two."""
        return max(self.lags, 2)

    @cached_property
    def kept(self) -> int:
        """How many of the first rows are kept: all of a small sample."""
        return EXACT_BELOW if self.scores.problem.n < EXACT_BELOW else self.reach

    def __call__(self, frame: ModelFrame) -> LaggedSums:
        return self.of(frame.rows)

    def of(self, rows: Rows) -> LaggedSums:
        """Sum the lagged products within one run of rows."""
        residuals = self.scores.residuals
        rows = rows.with_columns(
            {ERROR: residuals.scaled(rows), ROOT: np.ones(rows.n) * residuals.roots(rows)}
        )
        lags, sums = range(self.reach + 1), [Sums()] * (self.reach + 1)
        if frequency := self.scores.problem.design.frequency:
            # Beyond so many copies of a row, each one more meets only itself, at every lag.
            counts = rows.variables[frequency[0]].rounded()
            more = rows.with_columns({" more": np.maximum(counts - self.kept, 0)})
            sums = [self._between(more, rows, lag, (" more",)) for lag in lags]
            rows = rows.take(np.repeat(np.arange(rows.n), np.minimum(counts, self.kept).astype(np.int64)))
        lagged = tuple(sums[lag] + self.products(rows, lag, 0, rows.n) for lag in lags)
        return LaggedSums(self, lagged, self.head(rows), self.tail(rows))

    def head(self, rows: Rows) -> Rows:
        return rows.take(np.arange(min(rows.n, self.kept)))

    def tail(self, rows: Rows) -> Rows:
        return rows.take(np.arange(max(rows.n - self.reach, 0), rows.n))

    def products(self, rows: Rows, lag: int, start: int, stop: int) -> Sums:
        """The sums of the products of the rows from `start` to `stop` with those `lag` before them."""
        start, stop = max(start, lag), min(stop, rows.n)
        if start >= stop:
            return Sums()
        now, before = rows.take(slice(start, stop)), rows.take(slice(start - lag, stop - lag))
        return self._between(now, before, lag, ())

    def _between(self, now: Rows, before: Rows, lag: int, weight: Monomial) -> Sums:
        """Sum the products of some rows with the rows `lag` before them.

        Durbin–Watson needs the terms at lags 1 and 2. The other lags are of the residual alone.
        """
        paired = Rows(
            now.n,
            {**now.variables, **{EARLIER + name: column for name, column in before.variables.items()}},
            {**now.factors, **{EARLIER + name: column for name, column in before.factors.items()}},
        )
        if self.scores.problem.design.roles.weights is not None:
            roots = now.variables[ROOT].rounded() * before.variables[ROOT].rounded()
            paired, weight = paired.with_columns({" pair": roots}), (*weight, " pair")
        error = [Family((), (ERROR,))]
        terms = [Family(t.factors, m) for t in self.scores.problem.design.terms for m in t.polynomial]
        right = [*terms, *error] if lag in (1, 2) else error
        lagged = [Family(*(tuple(EARLIER + name for name in names) for names in family)) for family in right]
        return cross(paired, [*terms, *error] if lag else error, lagged, weight)


def earlier(column: Form) -> Form:
    """The same column, in the row that is lagged."""
    return {
        Label(tuple((EARLIER + name, level) for name, level in cell), tuple(EARLIER + v for v in monomial)): c
        for (cell, monomial), c in column.items()
    }


def check_lags(lags: int, n: int) -> None:
    most = max(min(n - 1, MAX_LAGS), 1)
    if isinstance(lags, bool) or not isinstance(lags, Integral) or not 1 <= lags <= most:
        raise SumsqError.of("inference.serial_lags", value=quoted(str(lags)), most=most)


def serial_tests(scores: Scores, sample: EstimationSample, durbin_watson: Test, lags: int) -> dict[str, Test]:
    """Durbin–Watson and Breusch–Godfrey.

    Both are undefined under a fixed effect. The copies of a row with a frequency follow one another.
    """
    problem = scores.problem
    if problem.effects or scores.is_perfect or scores.df < 2:
        return {"Durbin-Watson": durbin_watson, "Breusch-Godfrey": UNDEFINED}
    totals, in_order = sample.total_in_turn(Lagging(scores, lags))
    return tests_of(scores, totals, durbin_watson.statistic, lags) if in_order else NO_TESTS


def tests_of(scores: Scores, lagged: LaggedSums, d: float, lags: int) -> dict[str, Test]:
    """Both tests, from the lagged sums and Durbin–Watson's statistic d."""
    p = _exact(scores, lagged.head, d) if scores.problem.n < EXACT_BELOW else _normal(scores, lagged, d)
    return {"Durbin-Watson": Test(d, p), "Breusch-Godfrey": breusch_godfrey(scores, lagged, lags)}


def _whitening(scores: Scores) -> tuple[Sequence[Form], Exact]:
    """The kept columns, and the matrix that makes them orthonormal under the weights of `Lagging`."""
    forms = [scores.problem.forms[j] for j in scores.solution.estimable]
    return forms, scores.solution.r_inverse * scores.residuals.weight


def breusch_godfrey(scores: Scores, lagged_sums: LaggedSums, lags: int) -> Test:
    """n·R² of r on the terms and on its own lags, which start with zeros: lmtest's bgtest."""
    (forms, bread), error = _whitening(scores), {Label((), (ERROR,)): Fraction(1)}
    products = [sums.between([*forms, error], [earlier(error)]) for sums in lagged_sums.sums[: lags + 1]]
    last = (lagged_sums.tail.variables[ERROR].rounded() * lagged_sums.tail.variables[ROOT].rounded())[::-1]
    # Lags a and b meet as r does with its lag b − a, but for the last a rows.
    gram = np.empty((lags, lags), object)
    for gap in range(lags):
        total = products[gap].at(-1, 0)
        for a in range(lags - gap):
            total -= Fraction(last[a] * last[a + gap])
            gram[a, a + gap] = gram[a + gap, a] = total
    lagged, squares = Exact.hstack(*products[1:]), products[0].at(-1, 0)
    return lags_test(scores, Exact.of(gram), bread.T @ lagged[:-1], lagged[-1:], squares)


def lags_test(scores: Scores, gram: Exact, along: Exact, across: Exact, squares: Fraction) -> Test:
    """Breusch–Godfrey's n·R², from L'L, Q'L, r'L and r'r, where L holds the lags of r and Q'Q = I."""
    root = orthogonalize(gram - along.T @ along, lambda _, size: 10**12 * size <= squares).r_inverse
    lags = gram.shape[0]
    if root.shape[1] < lags or lags >= scores.df:
        return UNDEFINED
    gain = across @ root
    return chi2_test(rounded(scores.problem.n * (gain @ gain.T).at(0, 0), squares), lags)


def _normal(scores: Scores, lagged_sums: LaggedSums, d: float) -> float:
    """Durbin–Watson's p-value, taken as normal.

    It follows from the mean and the variance of r'Ar / r'r, where A takes second differences, and Q'Q = I.
    """
    (forms, bread), n, k = _whitening(scores), scores.problem.n, len(scores.solution.estimable)
    lagged = list(map(earlier, forms))
    first_lag, second_lag = (lagged_sums.sums[lag].between(forms, lagged) @ bread for lag in (1, 2))
    one, two = (bread.T @ first_lag).floats(), rounded((bread * second_lag).sum().at())  # a matrix; a trace
    ends = [scores.rows(lagged_sums.head)[0][:, :2].T, scores.rows(lagged_sums.tail)[0][:, :-3:-1].T]
    quadratic = 2 * np.eye(k) - one - one.T - sum(np.outer(end, end) for end, _ in ends)  # Q'AQ
    edges = [term for end, second in ends for term in end * (2 * second - 4 * end)]
    squared = math.fsum([6 * k, *(-8 * one.diagonal()), 2 * two, *edges])  # the trace of Q'A²Q
    first = 2 * (n - 1) - math.fsum(quadratic.diagonal())
    second = 2 * (3 * n - 4) - 2 * squared + math.fsum((quadratic * quadratic).ravel())
    mean = first / scores.df
    variance = 2 * (second - first * mean) / (scores.df * (scores.df + 2))
    return math.erfc((mean - d) / math.sqrt(2 * variance)) / 2 if variance > 0 else math.nan


def _exact(scores: Scores, rows: Rows, d: float) -> float:
    """The chance that Σ (λ − d)·z² < 0, over the eigenvalues λ of A on the residuals' space.

    The moment generating function is inverted along a line through its saddle point, where nothing cancels.
    """
    q = scores.rows(rows)[0]
    space = np.linalg.qr(q.T, "complete").Q[:, len(q) :]
    values = np.linalg.svd(np.diff(space, axis=0), compute_uv=False) ** 2
    values = np.append(values, np.zeros(scores.df - len(values))) - d
    if values.min() >= 0 or values.max() <= 0:
        return float(values.min() < 0)
    trials = np.linspace(0.01, 0.99, 99)[:, None] / (-2 * values.min())
    c = trials[(np.log1p(2 * trials * values).sum(axis=1) / 2 + np.log(trials[:, 0])).argmax(), 0]
    step = 1 / 64
    t = np.arange(step / 2, 45, step)
    s = c * (1 + 1j * np.sinh(t) / 16)
    heights = (np.exp(-np.log(1 + 2 * s[:, None] * values).sum(axis=1) / 2) / s).real * np.cosh(t)
    return min(float(heights.sum() * step * c / (16 * math.pi)), 1.0)
