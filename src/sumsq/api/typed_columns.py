"""From columns of numbers to a polars frame."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from sumsq.columns import CALENDAR
from sumsq.forking import check_polars
from sumsq.sources.cells.zones import zoned

if TYPE_CHECKING:
    import polars as pl

MICROSECONDS = 86_400e6  # in a day


def frame_of(columns: Mapping[str, Any], clocks: Mapping[str, str | None] | None = None) -> "pl.DataFrame":
    """A frame in which an undefined number is null.

    A column of days since 1970 that has a clock, as `Problem.clock_of` gives it, becomes one of dates.
    """
    check_polars()
    import polars as pl

    frame = pl.DataFrame(dict(columns)).fill_nan(None)
    for name, clock in (clocks or {}).items():
        if clock is not None and name in columns:
            days = frame[name].set(~frame[name].is_between(*CALENDAR).fill_null(False), None)
            moments = (days * MICROSECONDS).round().cast(pl.Int64).cast(pl.Datetime("us"))
            frame = frame.with_columns(zoned(moments, clock) if clock else moments)
    return frame
