"""Tail areas and critical values of t, F and χ²."""

import math
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from sumsq.columns import Floats
from sumsq.inference.f_distribution import tail
from sumsq.messages import SumsqError, quoted

ENDLESS = 2.0**100  # degrees of freedom with which F is χ² over its own, to the last bit
HALLEY_STEPS = 3


class Test(NamedTuple):
    """A test's result. `df_residual` is the second degrees of freedom of an F test."""

    statistic: float
    p_value: float
    df: int | None = None
    df_residual: float | None = None


UNDEFINED = Test(math.nan, math.nan)


def t_tail(statistic: Any, df: Any) -> Any:
    """The two-sided p-value of t, or of each in an array."""
    t, df = np.asarray(statistic, np.float64), np.asarray(np.minimum(df, ENDLESS))
    if df.ndim:
        t, df = np.broadcast_arrays(t, df)
    with np.errstate(over="ignore"):
        return tail(np.square(t).ravel(), 1, df.ravel()).area.reshape(t.shape)[()]


def check_level(level: float) -> None:
    if not isinstance(level, Real) or not 0 < level < 1:
        raise SumsqError.of("options.level", value=quoted(str(level)))
    if level < 0.5:
        raise SumsqError.of("fit.low_level", level=float(level), meant=1 - float(level))


def t_critical(level: float, df: Any) -> Any:
    """Half the width of an interval, in standard errors."""
    check_level(level)
    if np.ndim(df):
        return _t_quantiles(1 - float(level), np.minimum(np.ravel(df), ENDLESS)).reshape(np.shape(df))
    return _t_quantile(1 - float(level), min(float(df), ENDLESS))


@lru_cache(maxsize=256)
def _t_quantile(area: float, df: float) -> np.float64:
    return np.float64(_t_quantiles(area, np.array([df]))[0])


@np.errstate(all="ignore")
def _t_quantiles(area: float, df: Floats) -> Floats:
    """Find the t whose two-sided tail is `area`, for each df.

    This is Halley's method on the logarithms of t² and of its tail, from the bound I_x(a, ½) ≤ x^a.
    """
    square = df * np.expm1(-2 * math.log(area) / df)
    for _ in range(HALLEY_STEPS):
        reached, density, decay = tail(square, 1, df)
        hazard = density / reached
        step = np.log(reached / area) / hazard
        square *= np.exp(step / (1 + step * (hazard - decay) / 2))
    return np.asarray(np.sqrt(square))


def f_tail(statistic: float, df: float, df_residual: float) -> float:
    return float(tail(np.array([statistic], np.float64), df, np.minimum([df_residual], ENDLESS)).area[0])


def f_test(statistic: float, df: int, df_residual: float) -> Test:
    if df <= 0 or df_residual <= 0:
        return Test(math.nan, math.nan, df, df_residual)
    return Test(statistic, f_tail(statistic, df, df_residual), df, df_residual)


def chi2_test(statistic: float, df: int) -> Test:
    return Test(statistic, f_tail(statistic / df, df, ENDLESS) if df > 0 else math.nan, df)
