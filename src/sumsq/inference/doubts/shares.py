"""How evenly a term's information is shared among the rows, or among some clusters of them.

A robust variance adds up one squared total for each row or cluster. If those have shares s of the term's
variance, it is as noisy as one from 1 / Σs² equal ones: the effective count, of Carter, Schnepel and
Steigerwald.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial

import numpy as np

from sumsq.additive import Additive, Span
from sumsq.columns import CONSTANT, ONE, Floats, Monomial
from sumsq.exact import rounded
from sumsq.formula import spelled
from sumsq.formula.reader import ModelFrame
from sumsq.inference.doubts.partialled import Along
from sumsq.inference.scores import Scores
from sumsq.inference.vcov.covariance import as_variables
from sumsq.regression.ordering import with_periods
from sumsq.regression.sample import EstimationSample
from sumsq.sums import Keyed, totals_by

# This is supposed between the errors of one cluster. It makes a large cluster count for more.
CORRELATION = 0.1


@dataclass(frozen=True)
class Shares:
    """What the rows or the clusters hold of each of some terms."""

    count: int
    effective: Floats
    largest: float = 0.0  # cluster's share of the rows
    # The variance of Σ x̃·r from the clusters' totals: over that from the rows', and over that under even
    # variance.
    over_robust: Floats = field(default_factory=lambda: np.ones(0))
    over_classical: Floats = field(default_factory=lambda: np.ones(0))

    @property
    def degrees(self) -> Floats:
        return np.maximum(self.effective - 1, 1)

    @property
    def kept(self) -> Floats:
        """What a term's own fit leaves of the residuals' variance, in the rows or clusters that decide it."""
        return 1 - 1 / np.maximum(self.effective, 1.01)


@dataclass(frozen=True)
class TermPowers(Additive):
    """For each term, the totals of x̃², x̃⁴ and (x̃·r)² over the rows; and those of r² and r⁴."""

    second: Floats
    fourth: Floats
    scores: Floats
    errors: float
    squared_errors: float
    by_cluster: tuple[Keyed, ...]  # for each way: the totals of 1, and of x̃, x̃² and x̃·r for each term

    @classmethod
    def of(cls, terms: Along, ways: Sequence[tuple[str, ...]], frame: ModelFrame) -> "TermPowers":
        rows, design = frame.rows, terms.scores.problem.design
        x, r = terms.of(rows)
        counts = rows.variables[design.frequency[0]].rounded() if design.frequency else np.ones(rows.n)
        squares, by_cluster = x * x, tuple[Keyed, ...]()
        if ways:
            # Two digits are enough, and short numbers are summed sooner.
            columns = np.vstack([x, squares, x * r]).astype(np.float32).astype(np.float64)
            rows, families = as_variables(with_periods(design, rows), columns)
            by_cluster = tuple(totals_by(rows, way, [CONSTANT, *families], design.frequency) for way in ways)
        errors = r * r * counts
        of_errors = float(errors.sum()), float(errors @ (r * r))
        return cls(squares @ counts, squares**2 @ counts, squares @ errors, *of_errors, by_cluster)


def of_rows(terms: Along, sample: EstimationSample) -> Shares:
    powers = sample.total(partial(TermPowers.of, terms, ()))
    return Shares(sample.problem.n, powers.second**2 / powers.fourth)


@np.errstate(all="ignore")
def unevenness(terms: Along, sample: EstimationSample) -> tuple[Floats, Floats]:
    """Each term's robust variance over its classical one, and the standard error of that if it is truly 1."""
    powers, n = sample.total(partial(TermPowers.of, terms, ())), sample.problem.n
    kurtosis = n * powers.squared_errors / np.float64(powers.errors) ** 2
    ratios = n * powers.scores / (powers.second * powers.errors)
    return ratios, np.sqrt((kurtosis - 1) * (powers.fourth / powers.second**2 - 1 / n))


@np.errstate(all="ignore")
def of_clusters(terms: Along, sample: EstimationSample, ways: Sequence[tuple[str, ...]]) -> list[Shares]:
    """The shares under each way of clustering, from one pass."""
    powers, n, shares = sample.total(partial(TermPowers.of, terms, ways)), sample.problem.n, []
    for totals in powers.by_cluster:
        sizes, *columns = (column.floats() for column in totals.sorted().columns.values())
        sums, squares, scores = np.split(np.array(columns), 3)
        variances = (1 - CORRELATION) * squares + CORRELATION * sums**2
        effective = variances.sum(axis=1) ** 2 / (variances**2).sum(axis=1)
        clustered = (scores**2).sum(axis=1) / (1 - 1 / np.maximum(effective, 2))
        classical = powers.second * powers.errors / terms.scores.df
        shares.append(
            Shares(len(sizes), effective, sizes.max() / n, clustered / powers.scores, clustered / classical)
        )
    return shares


def largest_share(scores: Scores) -> float:
    """About the most that one row holds of any term, from the variables' ranges and with no pass."""
    problem, shares = scores.problem, [0.0]
    sums, spans, weights = problem.statistics.sums, problem.statistics.spans, problem.design.roles.weights
    heaviest = Fraction(1 if weights is None else spans[spelled(weights)][1])
    for j, variance in zip(scores.bread.estimable, scores.bread.variances, strict=True):
        reach = Fraction(0)
        for label, factor in problem.forms[j].items():
            ends = [Fraction(0)] * bool(label.cell)
            ends += (Fraction(math.prod(map(Fraction, corner))) for corner in _corners(spans, label.monomial))
            mean = sums[ONE, label] / problem.weight if label.monomial and problem.design.centred else 0
            reach += abs(factor) * max(abs(end - mean) for end in ends)
        shares.append(rounded(heaviest * reach**2 * variance) if problem.columns[j].term.pieces else 0)
    return max(*shares, rounded(heaviest, problem.weight))


def _corners(spans: Mapping[str, Span], monomial: Monomial) -> Iterator[list[float]]:
    """The values of a product's variables at the least ends of their ranges, and at the greatest."""
    return ([spans[name][side] for name in monomial] for side in (0, 1))
