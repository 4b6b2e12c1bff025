"""p-values and intervals that hold for a family of differences at once.

Tukey's needs the studentised range R/s, where R is the range of k normal values and s² is χ²/df:

    P(R > w)   = k·∫ φ(z)·(Φ(z)^(k−1) − (Φ(z) − Φ(z − w))^(k−1)) dz
    P(R/s > q) = ∫ P(R > q·s) dF(s)

Both integrands are smooth and vanish fast, the second in log s, so the trapezoid rule converges
geometrically. The first is tabulated once for each k. Both keep their relative accuracy far into the tail.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from sumsq.columns import Floats
from sumsq.inference.distributions import t_critical, t_tail

ADJUSTMENTS = ("tukey", "holm", "bonferroni", "fdr", "none")
MAX_RANGE, PIECE_WIDTH, DEGREE = 52, 0.5, 15  # P(R > 52) is below 1e-290
TAIL_ERROR = 1e-13  # relative, at a quantile
POINTS_AT_A_TIME = 1 << 16  # of an array of quadrature points


class Multiplicity(NamedTuple):
    """Some tests that are adjusted together. An undefined one still counts, as in emmeans."""

    method: str = "none"
    size: int = 1

    @property
    def _is_adjusted(self) -> bool:
        return self.method != "none" and self.size > 1

    @property
    def _means(self) -> int:
        """The count of those that have so many pairs."""
        return (1 + math.isqrt(1 + 8 * self.size)) // 2

    def p_values(self, t: Floats, df: Floats) -> Floats:
        p, defined = np.asarray(t_tail(t, df)), np.flatnonzero(~np.isnan(t))
        if not self._is_adjusted:
            return p
        if self.method == "tukey":
            for degrees in set(df[defined].tolist()):
                rows = defined[df[defined] == degrees]
                p[rows] = range_tail(np.abs(t[rows]) * math.sqrt(2), self._means, degrees)
            return p
        order = defined[np.argsort(p[defined], kind="stable")]
        ranks = np.arange(1, len(order) + 1)
        if self.method == "holm":
            raised = np.maximum.accumulate(p[order] * (self.size + 1 - ranks))
        elif self.method == "fdr":  # Benjamini and Hochberg's
            raised = np.minimum.accumulate((p[order] * self.size / ranks)[::-1])[::-1]
        else:
            raised = p[order] * self.size
        p[order] = np.minimum(raised, 1)
        return p

    def critical(self, level: float, df: Floats) -> Floats:
        """The intervals' half widths in standard errors. All methods but Tukey's get Bonferroni's."""
        if not self._is_adjusted:
            return np.asarray(t_critical(level, df))
        if self.method != "tukey":
            return np.asarray(t_critical(1 - (1 - level) / self.size, df))
        critical = np.full(len(df), math.nan)
        for degrees in set(df[df > 0].tolist()):
            critical[df == degrees] = range_quantile(level, self._means, degrees)
        return np.asarray(critical / math.sqrt(2))


ALONE = Multiplicity()


@lru_cache(maxsize=16)
def _log_tail(k: int) -> Callable[[Floats], Floats]:
    """log P(R > w), as Chebyshev series on short pieces."""
    from scipy.special import ndtr

    nodes, step = chebyshev.chebpts1(DEGREE + 1), 0.5 / (1 + math.log(k))
    w = ((np.arange(MAX_RANGE / PIECE_WIDTH) + (nodes[:, None] + 1) / 2) * PIECE_WIDTH)[..., None]
    z = w / 2 + step * np.arange(-round(9 / step), round(9 / step) + 1)
    below = ndtr(z)
    with np.errstate(divide="ignore"):
        beyond = -np.expm1((k - 1) * np.log1p(-np.minimum(ndtr(z - w) / below, 1)))
    tails = (np.exp(-z * z / 2) * below ** (k - 1) * beyond).sum(axis=-1) * k * step / math.sqrt(2 * math.pi)
    basis = chebyshev.chebvander(nodes, DEGREE) * np.where(np.arange(DEGREE + 1), 2, 1) / (DEGREE + 1)
    series = (basis[:, :, None] * np.log(tails)[:, None]).sum(axis=0)

    def log_tail(w: Floats) -> Floats:
        places = np.minimum(w / PIECE_WIDTH, series.shape[1] - 0.5).astype(np.intp)
        values = chebyshev.chebval(
            2 * (np.minimum(w, MAX_RANGE) / PIECE_WIDTH - places) - 1, series[:, places], tensor=False
        )
        return np.where(w < MAX_RANGE, values, -np.inf)

    return log_tail


def range_tail(q: Floats, k: int, df: float) -> Floats:
    """The chance that the studentised range of k means exceeds each q."""
    df, q = min(df, 1e30), np.minimum(q, 1e150)
    reach = (40 + 2 * math.log(k)) / df
    step = min(0.45 / math.sqrt(2 * df), 0.25 / (1 + math.log(k)))
    u = np.arange(-math.sqrt(reach) - reach, math.log1p(2 * math.sqrt(reach) + 2 * reach) / 2 + step, step)

    def log_density(u: Floats) -> Floats:
        """The log density of log s, but for a constant. Near 0, the two terms would cancel."""
        near = -u * u * (1 + u * (2 / 3 + u * (1 / 3 + u * 2 / 15)))
        return df * np.where(np.abs(u) < 1e-4, near, u - np.expm1(2 * u) / 2)

    integrals = []
    for part in np.array_split(q, len(q) * len(u) // POINTS_AT_A_TIME + 1):
        at = u - np.log1p(part * part / (2 * df))[:, None] / 2  # about the integrand's peak
        integrals.append(np.exp(log_density(at) + _log_tail(k)(part[:, None] * np.exp(at))).sum(axis=1))
    return np.asarray(np.minimum(np.concatenate(integrals) / np.exp(log_density(u)).sum(), 1))


@lru_cache(maxsize=256)
def range_quantile(level: float, k: int, df: float) -> float:
    """A quantile of the studentised range, by the Illinois method on the logs of q and of its tail.

    It lies between that of one difference and Bonferroni's.
    """

    def excess(q: float) -> float:
        return math.log(range_tail(np.array([q]), k, df)[0] / (1 - level))

    other, q = (math.sqrt(2) * t_critical(1 - (1 - level) / count, df) for count in (1, k * (k - 1) / 2))
    at_other, at_q = excess(other), excess(q)
    while at_other * at_q < 0 and abs(at_q) > TAIL_ERROR and abs(other - q) > TAIL_ERROR * q:
        between = q * (other / q) ** (at_q / (at_q - at_other))
        at_between = excess(between)
        other, at_other = (q, at_q) if at_between * at_q < 0 else (other, at_other / 2)
        q, at_q = between, at_between
    return float(q)
