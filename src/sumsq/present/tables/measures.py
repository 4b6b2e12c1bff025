"""The measures that a comparison can show of each fit: those of `glance`, and a few more."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sumsq.estimators.ols import LeastSquares, nested_test
from sumsq.estimators.result import Result
from sumsq.exact import rounded
from sumsq.inference.distributions import Test
from sumsq.messages import Message, SumsqError, quoted

CHANGES = ("r2_change", "f_change")  # from the fit before
EXTRA = (*CHANGES, "durbin_watson", "mean")


class FitMeasure(NamedTuple):
    value: float
    test: Test | None = None  # if it is the statistic of one


def offered(fits: Sequence[Result]) -> list[str]:
    return list(dict.fromkeys([*(name for fit in fits for name in fit.measures()), *EXTRA]))


def measured(fits: Sequence[Result], names: Sequence[str]) -> list[dict[str, FitMeasure]]:
    """Those of some measures that each fit has."""
    by_fit = []
    for earlier, fit in zip([None, *fits], fits, strict=False):
        found = {name: FitMeasure(value) for name, value in fit.shown_measures().items()}
        if fit.f_test:
            found["f"] = FitMeasure(fit.f_test.statistic, fit.f_test)
        if "mean" in names:
            found["mean"] = FitMeasure(_mean_response(fit))
        if "durbin_watson" in names and isinstance(fit, LeastSquares) and fit.ols_scores:
            found["durbin_watson"] = FitMeasure(fit.durbin_watson)
        if earlier and {*CHANGES} & {*names} and isinstance(test := _change(earlier, fit), Test):
            gain = rounded(earlier.sse - fit.sse, fit.problem.tss) if fit.problem.tss else math.nan
            found |= {"r2_change": FitMeasure(gain), "f_change": FitMeasure(test.statistic, test)}
        by_fit.append({name: found[name] for name in names if name in found})
    return by_fit


def _mean_response(fit: Result) -> float:
    """The weighted mean of the response. That of a date is no figure for a table."""
    if fit.problem.response_clock is not None:
        return math.nan
    if not fit.design.offsets:
        return rounded(fit.problem.mean)
    raise SumsqError.of("compare.error.mean_offset", formula=quoted(fit.design.formula))


def _change(earlier: Result, later: Result) -> Test | Message:
    """The test of the terms that a fit adds to an earlier one, or the reason why there is none."""
    if not (isinstance(earlier, LeastSquares) and isinstance(later, LeastSquares)):
        return Message("compare.not_least_squares")
    if earlier.design.centred != later.design.centred:
        return Message("compare.other_centring")
    if later.scores.df >= earlier.scores.df and later.n == earlier.n:
        return Message("compare.adds_nothing")
    try:
        return nested_test(earlier, later)
    except SumsqError as error:
        return error.message


def missing_changes(fits: Sequence[Result], titles: Sequence[str]) -> Iterator[Message]:
    """Say why a fit has no ΔR²."""
    for earlier, later, title in zip(fits, fits[1:], titles[1:], strict=False):
        if isinstance(reason := _change(earlier, later), Message):
            yield Message("compare.no_change", fit=title, reason=reason)
