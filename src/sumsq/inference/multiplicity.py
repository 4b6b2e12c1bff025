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

import numpy as np
from numpy.polynomial import chebyshev

from sumsq.columns import Floats
from sumsq.inference.distributions import t_critical, t_tail

ADJUSTMENTS = ("tukey", "holm", "bonferroni", "fdr", "none")
MAX_RANGE, PIECE_WIDTH, DEGREE = 52, 0.5, 15  # P(R > 52) is below 1e-290
POINTS_AT_A_TIME = 1 << 16  # of an array of quadrature points


def adjusted(method: str, t: Floats, df: Floats, level: float) -> tuple[Floats, Floats]:
    """The p-values of one family, and its intervals' half widths in standard errors.

    An undefined difference still counts, as in emmeans. All methods but Tukey's get Bonferroni's intervals.
    """
    p, defined = np.asarray(t_tail(t, df)), np.flatnonzero(~np.isnan(t))
    count = len(t)
    if method == "none" or count < 2:
        return p, t_critical(level, df)
    if method != "tukey":
        order = defined[np.argsort(p[defined], kind="stable")]
        ranks = np.arange(1, len(order) + 1)
        if method == "holm":
            raised = np.maximum.accumulate(p[order] * (count + 1 - ranks))
        elif method == "fdr":  # Benjamini and Hochberg's
            raised = np.minimum.accumulate((p[order] * count / ranks)[::-1])[::-1]
        else:
            raised = p[order] * count
        p[order] = np.minimum(raised, 1)
        return p, t_critical(1 - (1 - level) / count, df)
    means, critical = (1 + math.isqrt(1 + 8 * count)) // 2, np.full(len(t), math.nan)
    for degrees in set(df[defined].tolist()):
        rows = defined[df[defined] == degrees]
        p[rows] = range_tail(np.abs(t[rows]) * math.sqrt(2), means, degrees)
        critical[rows] = range_quantile(level, means, degrees) / math.sqrt(2)
    return p, critical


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
    """A quantile of the studentized range.

    It lies between that of one difference and Bonferroni's. Each round narrows that 32 times.
    """
    low, high = (math.sqrt(2) * t_critical(1 - (1 - level) / count, df) for count in (1, k * (k - 1) / 2))
    for _ in range(5):
        q = np.geomspace(low, high, 33)
        excess = np.log(range_tail(q, k, df) / (1 - level))
        i = min(max(int((excess > 0).sum()), 1), 32)
        low, high, above, below = q[i - 1], q[i], excess[i - 1], excess[i]
    return float(low + (high - low) * above / (above - below)) if above > below else float(low)
