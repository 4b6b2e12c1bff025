"""The upper tail of F, from which those of t and χ² follow.

With 2b and 2a degrees of freedom it is the incomplete beta function I_x(a, b), at x = a / (a + b·F).
Importing SciPy's would double the time of a short command. FLINT's is too slow for a table of many groups.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from sumsq.columns import Floats, Ints, Mask

MAX_SCALAR_VALUES = 24  # values that Python's floats work through sooner than NumPy's arrays
CHUNK = 4096  # values whose arrays stay in cache
NEGLIGIBLE = 2.0**-56  # a term below this share of a sum cannot change it
STIRLING = (1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)
STIRLING_FROM = 10  # from here on, that series is good to the last bit


class Tail(NamedTuple):
    area: Floats
    density: Floats  # of log F
    decay: Floats  # minus the derivative of the density's logarithm


@np.errstate(all="ignore")
def tail(f: Floats, df: float, df_residual: Floats) -> Tail:
    """At each of some values of F, with one `df_residual` for all or one for each.

    A result depends on its own arguments alone, to the bit.
    """
    half = df_residual[:1] / 2 if (df_residual == df_residual[:1]).all() else df_residual / 2
    a, b = np.where(half > 0, half, np.nan), df / 2
    # x^a·y^b / B(a, b), about its peak, so that the large parts of the gamma functions cancel on paper.
    gammas = stirling_error(a + b) - stirling_error(a) - _stirling_error(b)
    exponent = gammas + (b * np.log(f) - (a + b) * np.log1p(b * (f - 1) / (a + b)))
    density = np.sqrt(a * b / (2 * math.pi * (a + b))) * np.exp(exponent)
    total = a + b * f
    x, y, decay = a / total, b * f / total, b * (f - 1) * (a / total)
    # Short of the peak it is the other tail, I_y(b, a), whose fraction converges.
    near, area = decay < (a - b) / (a + b + 2), np.zeros(len(f))

    for some in converging_together(near, decay):
        area[some] = 1 - density[some] / fraction(b, at(a, some), at(y, some), -at(decay, some))
    for some in converging_together(~near & (total != math.inf), decay):
        area[some] = density[some] / fraction(at(a, some), b, at(x, some), at(decay, some))
    return Tail(area, density, decay)


def converging_together(chosen: Mask, decay: Floats) -> Sequence[int | Ints]:
    """The places of some values: one by one if they are few, and else in groups that converge alike."""
    (places,) = chosen.nonzero()
    if len(places) <= MAX_SCALAR_VALUES:
        return list(places.tolist())
    places = places[np.argsort(decay[places])]
    return [places[start : start + CHUNK] for start in range(0, len(places), CHUNK)]


def at(values: Floats, some: int | Ints) -> Any:
    """Some of the values, where a single value stands for all."""
    if len(values) == 1:
        return values.item()
    return values.item(some) if isinstance(some, int) else values[some]


def fraction(a: Any, b: Any, x: Any, decay: Any) -> Any:
    """x^a·(1 − x)^b / B(a, b) / I_x(a, b), for floats or arrays, where `decay` is a − (a + b)·x.

    This is DiDonato and Morris's continued fraction, in which nothing cancels for a large a. It is summed by
    Steed's method, so a value that has converged stays as it is while others go on.
    """
    lead, rise, both = decay + 1, 2 - x, a + b
    value = a * lead / (a + 1)
    term = ratio = 0.0
    for m in range(1, 1 << 62):
        scale = x / (a + (2 * m - 1))
        share = m * (b - m) * scale
        numerator = (a + (m - 1)) * (both + (m - 1)) * scale * share
        denominator = m + share + (a + m) * (lead + m * rise) / (a + (2 * m + 1))
        carried = numerator * ratio
        ratio = 1 / (denominator + carried)
        term = numerator * ratio if m == 1 else -carried * ratio * term
        value = value + term
        if not m % 4 and not np.count_nonzero(abs(term) > NEGLIGIBLE * value):
            break
    return value


def stirling_error(z: Floats) -> Floats:
    """log Γ(z), less Stirling's approximation of it."""
    if len(z) == 1:
        return np.array([_stirling_error(z.item())])
    errors, small = np.asarray(_series(z)), z < STIRLING_FROM
    distinct, which = np.unique(z[small], return_inverse=True)
    errors[small] = np.array(list(map(_stirling_error, distinct.tolist())))[which]
    return errors


@lru_cache(maxsize=256)
def _stirling_error(z: float) -> float:
    if z < STIRLING_FROM:
        return math.log(math.gamma(z) * math.exp(z) / z**z * math.sqrt(z / (2 * math.pi)))
    return float(_series(z))


def _series(z: Any) -> Any:
    """Stirling's series for `stirling_error`."""
    total, square = 0.0, z * z
    for c in STIRLING:
        total = total / square + c
    return total / z
