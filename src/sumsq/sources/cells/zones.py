"""Time zones: their names, and how far their clocks are ahead of UTC.

A time travels as nanoseconds since 1970 in UTC, and `Numbers.ahead` takes it to its column's own clock.
"""

import datetime as dt
import re
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from sumsq.columns import DAY, SECOND, Floats, Numbers

if TYPE_CHECKING:
    import polars as pl

EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
FIXED = re.compile(r"UTC(?:([-+])(\d\d):(\d\d))?")  # the name of a zone that is only an offset
EARLIEST, LATEST = -719_000 * DAY, 2_932_000 * DAY  # within the years 1 to 9999, which Python's dates have


def zone_name(zone: dt.tzinfo | None, ahead: Floats | None) -> str | None:
    """A zone's name in the tz database, or else the least of some times' offsets, as in UTC+09:00."""
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return str(name)
    least = np.nan if ahead is None else np.fmin.reduce(ahead, initial=np.nan)
    return None if np.isnan(least) else str(dt.timezone(dt.timedelta(minutes=least // (60 * SECOND))))


def zone_named(name: str | None) -> dt.tzinfo:
    """The zone that `zone_name` named, or UTC for no name."""
    if fixed := FIXED.fullmatch(name or "UTC"):
        sign, hours, minutes = fixed.groups("0")
        return dt.timezone(dt.timedelta(hours=int(hours), minutes=int(minutes)) * (-1 if sign == "-" else 1))
    from zoneinfo import ZoneInfo

    return ZoneInfo(str(name))


def zoned(instants: "pl.Series", zone: str) -> "pl.Series":
    """Times in UTC as a column with a zone. polars has offsets only in whole hours; else UTC serves."""
    import polars as pl

    if fixed := FIXED.fullmatch(zone):
        sign, hours, minutes = fixed.groups()
        zone = f"Etc/GMT{'+' if sign == '-' else '-'}{int(hours)}" if minutes == "00" else "UTC"
    instants = instants.cast(pl.Datetime("us")) if instants.dtype == pl.Date else instants
    return instants.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)


def offset(instant: float, zone: dt.tzinfo) -> int:
    """How far a zone's clock is ahead of UTC at some instant. Both are in nanoseconds."""
    moment = EPOCH + dt.timedelta(seconds=min(max(instant, EARLIEST), LATEST) // SECOND)
    return int((moment.astimezone(zone).utcoffset() or dt.timedelta()).total_seconds()) * SECOND


def offsets(instants: Floats, zone: dt.tzinfo) -> Floats:
    """`offset` for many instants. Only those on a day when the clocks change are looked up one by one."""
    days, day_of = np.unique(np.nan_to_num(instants) // DAY, return_inverse=True)
    starts, ends = (
        np.array([offset(day * DAY, zone) for day in midnights.tolist()], float)
        for midnights in (days, days + 1)
    )
    ahead, changing = starts[day_of], (starts != ends)[day_of]
    minutes, minute_of = np.unique(np.nan_to_num(instants[changing]) // (60 * SECOND), return_inverse=True)
    ahead[changing] = np.array([offset(minute * 60 * SECOND, zone) for minute in minutes.tolist()])[minute_of]
    return ahead


def keeps_own_clock(earlier: str, later: str | None) -> bool:
    """Whether later times stay on their own clock, and are not moved to the zone of the earlier ones.

    An offset says nothing of summer time, so it overrules only UTC. Beside +01:00, that is London's winter.
    """
    return later == earlier or (bool(FIXED.fullmatch(earlier)) and (later != "UTC" or earlier == "UTC+01:00"))


def on_clock_of(name: str, times: Numbers, own_zone: str | None) -> Numbers:
    """Later times in the zone of a model's earlier ones. A time with no zone is a reading of that clock."""
    zone, instants = zone_named(name), times.rounded()
    naive = np.ones(len(instants), bool) if times.ahead is None else np.isnan(times.ahead)
    if not naive.any() and keeps_own_clock(name, own_zone):
        return times
    ahead = offsets(instants - naive * offsets(instants, zone), zone)
    high, low = times.parts if len(times.parts) > 1 else (times.parts[0], 0)
    return replace(times, parts=(high, low - naive * ahead), ahead=ahead)
