"""A second opinion on the residuals: does their spread grow with the fitted value, as relative noise does?

Under such noise the largest readings look like outliers, and can bend the trend. So the residuals are fitted
again under a few variance functions, sd ∝ s + c, where s runs from 0 to 1 over the fitted values. The one
with the best restricted likelihood then judges any outliers and any curve.

The columns are whitened, and a note shows two digits, so these sums are taken in plain float64.
"""

import math
from dataclasses import dataclass
from functools import reduce
from typing import ClassVar, NamedTuple

import numpy as np

from sumsq.additive import Additive, Span
from sumsq.columns import Floats
from sumsq.formula import ModelFrame
from sumsq.inference.diagnostics.totals import ResidualPass
from sumsq.inference.distributions import Test, chi2_test, f_test
from sumsq.regression.sample import EstimationSample

FLOORS = np.array([1e9, 0.3, 0.03, 0.003])  # the values of c. The first stands for even variance.


class Opinion(NamedTuple):
    """What the residuals say once their spread may grow with the fitted value."""

    uneven: Test  # the likelihood ratio against even variance
    curved: Test  # RESET, under the best variance function
    distance: float  # of the nearest suspect from the fit of the others, in its standard errors under that
    df: int


@dataclass(frozen=True)
class WeightedGrams(Additive):
    grams: Floats  # of the terms, two powers of the fitted value and the residual, for each c
    log_weights: Floats
    n: float
    suspects: Floats  # a column for each: its values, and last its s

    merge_rules: ClassVar = {"suspects": lambda earlier, later: np.hstack([earlier, later])}


@dataclass(frozen=True, eq=False)
class Reweighting:
    """The pass that sums under each variance function.

    Rows whose residual reaches `bar` are the suspects, and are kept out of the sums.
    """

    residuals: ResidualPass
    span: Span
    bar: float

    def __call__(self, frame: ModelFrame) -> WeightedGrams:
        scores, (low, high) = self.residuals.scores, self.span
        assert scores
        problem, rows = scores.problem, frame.rows
        s = ((self.residuals.fitted(rows) - low) / (high - low)).clip(0, 1)
        s = 1 - s if problem.mean < 0 else s
        (q, r), u, roots = scores.rows(rows), 2 * s - 1, scores.residuals.roots(rows)
        values = np.vstack([q * math.sqrt(problem.n), u * u * roots, u * u * u * roots, r])
        suspect = np.abs(r) >= self.bar
        counts = reduce(
            np.multiply, (rows.variables[n].rounded() for n in problem.design.frequency), 1.0 - suspect
        )
        weights = ((1 + FLOORS[:, None]) / (s + FLOORS[:, None])) ** 2
        kept = np.where(suspect, 0, values)
        grams = np.array([kept * (counts * weight) @ kept.T for weight in weights])
        suspects = np.vstack([values[:, suspect], s[suspect]])
        return WeightedGrams(grams, np.log(weights) @ counts, float(counts.sum()), suspects)


class Refit(NamedTuple):
    """The weighted fit of the residuals on some columns."""

    r_inverse: Floats  # which makes those columns orthonormal
    theta: Floats
    sse: float
    log_det: float

    @classmethod
    def of(cls, gram: Floats, basis: Floats) -> "Refit":
        values, vectors = np.linalg.eigh(basis.T @ gram[:-1, :-1] @ basis)
        root = basis @ vectors / np.sqrt(values)
        theta = gram[-1, :-1] @ root
        return cls(root, theta, max(gram[-1, -1] - theta @ theta, 1e-12 * gram[-1, -1]), np.log(values).sum())


def second_opinion(
    residuals: ResidualPass, sample: EstimationSample, span: Span, bar: float
) -> Opinion | None:
    """The verdict under the best variance function. Returns None if there are too few rows to tell."""
    totals = sample.total(Reweighting(residuals, span, bar))
    grams, size = totals.grams, totals.suspects.shape[0] - 2

    def basis(count: int) -> Floats:
        """A basis of the first so many columns."""
        values, vectors = np.linalg.eigh(grams[0][:count, :count])
        kept = values > 1e-9 * values[-1]
        return np.vstack([vectors[:, kept] / np.sqrt(values[kept]), np.zeros((size - count, kept.sum()))])

    straight, bent = basis(size - 2), basis(size)
    df = int(totals.n) - sample.problem.effects.df - bent.shape[1]
    bends = bent.shape[1] - straight.shape[1]
    if df < 4 or not grams[0][-1, -1]:
        return None
    fits = [Refit.of(gram, bent) for gram in grams]
    own_share = 1 - sample.problem.effects.df / totals.n  # the effects take their rows' weights along
    deviances = [
        df * math.log(fit.sse) + fit.log_det - own_share * float(log)
        for fit, log in zip(fits, totals.log_weights, strict=True)
    ]
    best = int(np.argmin(deviances))
    line, c = Refit.of(grams[best], straight), FLOORS[best]
    curved = f_test((line.sse / fits[best].sse - 1) * df / max(bends, 1), bends, df)
    *x, r, s = totals.suspects
    q = line.r_inverse.T @ np.array(x)
    variances = line.sse / (df + bends) * (((s + c) / (1 + c)) ** 2 + (q * q).sum(axis=0))
    distance = float((np.abs(r - line.theta @ q) / np.sqrt(variances)).min(initial=math.inf))
    return Opinion(chi2_test(deviances[0] - deviances[best], 1), curved, distance, df + bends)
