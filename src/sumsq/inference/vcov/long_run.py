"""The meat of scores that follow one another in time, for Newey–West's and Driscoll–Kraay's errors.

With a count of lags it is Σ_t Σ_l (1 − |l|/(lags + 1))·s_t·s_{t−l}', as in the textbooks. That is too small
where the scores persist, and too noisy for t with n − k degrees. So with no count of lags, sumsq takes about
√n / 2 of them, and then, for whatever is estimated:

- reads its scores' autocorrelation ρ, and scales its variance by what Bartlett's weights miss of an AR(1);
- counts the degrees of freedom that the windows leave, and that not knowing ρ takes.

The constants below come from the designs of `benchmarks/false_findings.py`. They allow for a trend, whose
scores lie mostly at the ends of a series, where the fit takes most from the residuals.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from sumsq.columns import Floats
from sumsq.exact.codec import Json, floats_from, floats_to, typed
from sumsq.exact.rational import Exact
from sumsq.inference.scores import Scores
from sumsq.inference.vcov.covariance import Choice, Covariance, outer, sandwich, unit_columns
from sumsq.solve.eigen import eigen, orthonormal, product

MAX_WINDOW = 100  # periods. The correction serves for what a longer one would add.
MAX_PERSISTENCE = 0.97  # nearer to 1, a series wanders, and has no long-run variance to speak of
BIAS, BIAS_PER_PERSISTENCE = 2, 8  # over T periods, ρ comes out too low by about (2 + 8ρ) / T
WINDOWS_FITTED = 2  # the windows' worth of variance that the fit takes from the residuals
WINDOWS_PER_DEGREE, SPANS_PER_DEGREE = 1.5, 3.5  # independent windows, and spans of ρ, that give a degree


class Series(NamedTuple):
    """The shape of some scores in time."""

    n: int  # scores in all
    periods: float  # in a unit, on average

    def lags(self, choice: Choice) -> int:
        """Those that were asked for, or else sumsq's own."""
        window = min(math.isqrt(self.n) // 2, int(2 * self.periods), MAX_WINDOW)
        return max(window - 1, 0) if choice.lags is None else choice.lags

    def span(self, persistence: Floats) -> Floats:
        """The variance of a unit's total under an AR(1), over that of independent scores."""
        rho, rest = persistence, 1 - persistence
        return np.asarray((1 + rho) / rest - 2 * rho * (1 - rho**self.periods) / (self.periods * rest * rest))

    def weighted_span(self, persistence: Floats | float, lags: int, power: int = 1) -> Floats:
        """`span` as Bartlett's weights, or a power of them, see it."""
        distances = np.arange(min(lags + 1, math.ceil(self.periods)))
        weights = (1 - distances / self.periods) * (1 - distances / (lags + 1)) ** power
        return np.asarray(2 * np.polyval(weights[::-1], persistence) - 1)


@dataclass(frozen=True, eq=False)
class Persistence:
    """The scores' autocorrelation in any direction, and the correction and degrees that follow from it."""

    series: Series
    lags: int
    variance: Floats  # Σ s_t·s_t'
    covariance: Floats  # the symmetric part of Σ s_t·s_{t−1}'

    has_every_contrast = True

    def observed(self, contrasts: Floats) -> Floats:
        """The autocorrelation of the scores along each of some whitened contrasts, a column each."""
        lagged, plain = (
            (product(m, contrasts) * contrasts).sum(axis=0) for m in (self.covariance, self.variance)
        )
        pairs = max(self.series.periods - 1, 1) / self.series.periods  # for each score
        return np.asarray(np.divide(lagged, plain * pairs, out=np.zeros_like(plain), where=plain > 0))

    def along(self, contrasts: Floats) -> Floats:
        """ρ for each contrast: `observed`, less its bias."""
        rho = self.observed(contrasts)
        return np.asarray(
            (rho + (BIAS + BIAS_PER_PERSISTENCE * rho) / self.series.periods).clip(0, MAX_PERSISTENCE)
        )

    def factors(self, contrasts: Floats) -> Floats:
        """What puts back the variance that Bartlett's weights miss.

        It goes by each contrast's own scores. Axes chosen among all the columns would be those where noise
        looks most like persistence, and so each further column would raise every error.
        """
        series, rho = self.series, self.along(contrasts)
        windows = series.n / series.weighted_span(1.0, self.lags)
        return series.span(rho) / series.weighted_span(rho, self.lags) * (1 + WINDOWS_FITTED / windows)

    def _axes(self, contrasts: Floats) -> Floats:
        """The axes of `covariance` within the span of some contrasts."""
        axes = orthonormal(contrasts) if contrasts.shape[1] <= len(contrasts) else np.eye(len(contrasts))
        (_,), (turn,) = eigen(product(axes.T, product(self.covariance, axes))[None])
        return product(axes, turn)

    def stretched(self, directions: Exact) -> Exact:
        axes = self._axes(unit_columns(directions))
        gains = Exact.of_floats(axes * (np.sqrt(self.factors(axes)) - 1))
        return directions + gains @ (Exact.of_floats(axes.T) @ directions)

    def carried(self, change: Floats) -> "Persistence":
        def changed(matrix: Floats) -> Floats:
            return product(change.T, product(matrix, change))

        return replace(self, variance=changed(self.variance), covariance=changed(self.covariance))

    def of(self, contrasts: Floats) -> float:
        """The degrees of freedom for the joint test of some contrasts."""
        return float(self._degrees(self.along(self._axes(contrasts)).mean()))

    def of_each(self, contrasts: Floats) -> Floats:
        return self._degrees(self.along(contrasts))

    def _degrees(self, rho: Any) -> Floats:
        window = self.series.weighted_span(1.0, self.lags, power=2)
        per_degree = WINDOWS_PER_DEGREE * window + SPANS_PER_DEGREE * (self.series.span(rho) - 1)
        return np.asarray(np.minimum(1 + self.series.n / per_degree, max(self.series.n - 1, 1)))

    def state(self) -> dict[str, Any]:
        matrices = {"variance": floats_to(self.variance), "covariance": floats_to(self.covariance)}
        return {"n": self.series.n, "periods": float(self.series.periods), **matrices}

    @classmethod
    def restore(cls, state: Json, lags: int, size: int) -> "Persistence":
        series = Series(typed(int, state["n"]), float(state["periods"]))
        return cls(
            series, lags, *(floats_from(state[name], size, size) for name in ("variance", "covariance"))
        )


def long_run(
    choice: Choice, scores: Scores, stretches: Iterable[Floats], series: Series, **details: Any
) -> Covariance:
    """The covariance from the scores of consecutive periods, in which units lie over `reach` lags apart."""
    lags, size, unit = series.lags(choice), scores.score_basis.shape[1], scores.residuals.unit**2
    together = max(scores.problem.n // series.n, 1)
    if choice.lags is not None:
        (meat,) = bartlett(stretches, size, [lags])
        return sandwich(choice.kind, scores, meat * unit, together, lags=lags, **details)
    meat, plain, with_one_lag = bartlett(stretches, size, [lags, 0, 1])
    persistence = Persistence(series, lags, plain.floats(), (with_one_lag - plain).floats())
    term_df = tuple(persistence.of_each(unit_columns(scores.bread.r_inverse.T)).tolist())
    details |= {"lags": lags, "term_df": term_df, "satterthwaite": persistence, "correction": persistence}
    return sandwich(choice.kind, scores, meat * unit, together, **details)


def reach(choice: Choice, series: Series) -> int:
    """The longest lag that `long_run` looks at."""
    return max(series.lags(choice), choice.lags is None)


def bartlett(stretches: Iterable[Floats], size: int, lags: Sequence[int]) -> list[Exact]:
    """The meat of the scores of consecutive periods, for each of some counts of lags.

    Two periods l apart share lags + 1 − l windows of lags + 1 periods, so it is Σ m·m' / (lags + 1) over the
    totals m of all such windows, those that hang over either end included.
    """
    most = max(lags)
    meats, earlier = dict.fromkeys(lags, Exact.zeros(size, size)), np.zeros((size, most))
    for stretch in chain(stretches, [np.zeros((size, most))] if most else []):
        values = np.hstack([earlier, stretch])
        earlier = values[:, values.shape[1] - most :]
        for count in meats:
            meats[count] = meats[count] + outer(
                [windows(value[most - count :], count + 1) for value in values]
            )
    return [meats[count] * Fraction(1, count + 1) for count in lags]


def windows(values: Floats, length: int) -> Floats:
    """The total of every run of `length` values, by doubling: in one order, wherever the run lies."""
    count = len(values) - length + 1
    total, start = np.zeros(count), 0
    for bit in range(length.bit_length()):
        if length >> bit & 1:
            total += values[start : start + count]
            start += 1 << bit
        values = values[: -1 << bit] + values[1 << bit :]
    return total
