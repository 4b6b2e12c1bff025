"""How far back a window reaches: a count of rows, or a span of time.

The window of a span w at time t holds the times in (t − w, t], as in pandas and polars.
"""

import datetime as dt
import math
import re
from fractions import Fraction
from numbers import Integral, Real
from typing import Any, NamedTuple, cast

import numpy as np

from sumsq.columns import DAY, SECOND, Ints, Numbers
from sumsq.messages import SumsqError, quoted
from sumsq.sources import Kind
from sumsq.sources.cells.values import nanoseconds

# Each unit's months, its nanoseconds, and its spellings. pandas' M is the end of a month, so it is none here.
UNITS = {
    "y": (12, 0, "Y year years"),
    "q": (3, 0, "quarter quarters"),
    "mo": (1, 0, "month months"),
    "w": (0, 7 * DAY, "W week weeks"),
    "d": (0, DAY, "D day days"),
    "h": (0, 3600 * SECOND, "H hr hour hours"),
    "m": (0, 60 * SECOND, "min minute minutes"),
    "s": (0, SECOND, "S sec second seconds"),
    "ms": (0, 10**6, ""),
    "us": (0, 1000, ""),
    "ns": (0, 1, ""),
}
SIZES = {
    word: (months, ticks) for unit, (months, ticks, more) in UNITS.items() for word in (unit, *more.split())
}
PIECE = r" *([0-9]{1,30}(?:\.[0-9]{1,30})?) *([A-Za-z]+) *"
MAX_MONTHS = 12 * 10**6  # which reach back before any date


class Span(NamedTuple):
    """Calendar months, and then a length in the time's own units: for dates, nanoseconds."""

    months: int
    length: Fraction


def is_count(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool | np.timedelta64) and int(value) > 0


def reach_of(window: Any, time: str | None, kind: Kind) -> int | Span | None:
    """Read a window as a count of rows, or as a span of a time of some kind.

    None reaches back to the start.
    """
    value = quoted(str(window))
    if window is None:
        return None
    if isinstance(window, str) and (rows := re.fullmatch(r" *0*([1-9][0-9]{0,30}) *rows? *", window)):
        return int(rows[1])
    if time is None:
        if is_count(window):
            return int(window)
        if duration(window):
            raise SumsqError.of("subsets.span_needs_time", value=value)
        raise SumsqError.of("subsets.count", name="window", value=value)
    if kind == "number":
        if (
            isinstance(window, bool | np.timedelta64)
            or not isinstance(window, Real)
            or not 0 < cast(float, window) < math.inf
        ):
            raise SumsqError.of("subsets.not_span", value=value, column=quoted(time))
        return Span(0, Fraction(int(window) if isinstance(window, Integral) else float(window)))
    if not (span := duration(window)):
        raise SumsqError.of("subsets.not_duration", value=value, column=quoted(time), units=tuple(UNITS))
    if span.months and kind == "duration":
        raise SumsqError.of("subsets.months", value=value, column=quoted(time))
    return span


def duration(window: Any) -> Span | None:
    """The span that a timedelta or a text such as "1y6mo" stands for, if it is one above zero."""
    months = length = Fraction(0)
    if isinstance(window, np.timedelta64) and np.datetime_data(window.dtype)[0] in {"Y", "M"}:
        months = Fraction(int(window.astype("m8[M]").astype(np.int64)))
    elif isinstance(window, dt.timedelta | np.timedelta64) and window == window:
        length = Fraction(nanoseconds(window))
    elif isinstance(window, str) and not re.sub(PIECE, "", window):
        for count, unit in re.findall(PIECE, window):
            if unit not in SIZES:
                return None
            months += Fraction(count) * SIZES[unit][0]
            length += Fraction(count) * SIZES[unit][1]
    return Span(min(int(months), MAX_MONTHS), length) if max(months, length) > 0 and not months % 1 else None


def exact_times(column: Numbers) -> Any:
    """Whole times as integers, with room to subtract; any others as float64."""
    size = max(np.abs(part).max() for part in column.parts)
    if (column.stored != "integer" and size >= 2**53) or any(
        (part != np.rint(part)).any() for part in column.parts
    ):
        return column.rounded()
    if size < 2**61:
        return sum(part.astype(np.int64) for part in column.parts)
    return sum(np.array(list(map(int, part.tolist())), object) for part in column.parts)


def earliest(times: Any, span: Span, epsilon: float) -> Ints:
    """For each of some rising times, the place of the first that is in its window.

    Times with fractions carry a relative rounding of `epsilon`, and one that is so near the open end is on
    it: 0.1 is not within 0.2 of 0.3.
    """
    if times.dtype == np.float64:
        length = float(min(span.length, Fraction(2**1023)))
        with np.errstate(over="ignore"):
            ends = times - length + (epsilon * np.abs(times) + epsilon * length)
    else:
        ends = _months_before(times, span.months) if span.months else times
        ends = ends - min(math.ceil(span.length), int(times[-1]) - int(times[0]) + 1)
    return np.asarray(np.minimum(np.searchsorted(times, ends, "right"), np.arange(len(times))))


def _months_before(times: Any, months: int) -> Any:
    """The same time on the same day of an earlier month, or on its last day if it is too short."""
    days = (times // DAY).astype(np.int64)
    month = days.astype("M8[D]").astype("M8[M]")
    first, earlier, later = (
        (month - back).astype("M8[D]").astype(np.int64) for back in (0, months, months - 1)
    )
    moved = np.maximum(np.minimum(earlier + (days - first), later - 1), days[0] - 1)
    return moved.astype(times.dtype) * DAY + times % DAY
