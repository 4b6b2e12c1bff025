"""How one cell spells a date, a date with a time, or a length of time. Values are whole nanoseconds."""

import datetime as dt
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sumsq.columns import DAY, SECOND, Floats
from sumsq.sources.cells.values import nanoseconds
from sumsq.sources.text.notation.numerals import PLAIN

NAMES = "january february march april may june july august september october november december"
MONTHS = {name[:cut]: at + 1 for at, name in enumerate(NAMES.split()) for cut in (3, None)} | {"sept": 9}
ZONES = dict(z=0, utc=0, gmt=0, kst=9, jst=9, cet=1, cest=2, est=-5, edt=-4, pst=-8, pdt=-7)  # noqa: C408
ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?Z?)?", re.ASCII)
BASIC = re.compile(r"^(\d{8})t(\d\d)(\d\d)(\d\d)?")  # ISO 8601 without its dashes and colons
WEEKDAY = re.compile(
    r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? | ?\([월화수목금토일]\)| [월화수목금토일]요일"
)
CLOCK = re.compile(
    r"(?:^|(?<=\d)[t:](?=\d\d:\d\d)|,? (?:at )?)(?P<before>오전|오후)? ?(?P<hour>\d{1,2})"
    r"(?::(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?:[.,](?P<finer>\d{1,9}))?)?"
    r"|시(?: ?(?P<minute_ko>[0-5]?\d)분)?(?: ?(?P<second_ko>[0-5]?\d)초)?)"
    rf" ?(?P<after>[ap]\.?m\.?)? ?(?P<zone>{'|'.join(ZONES)})?"
    r"(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?$"
)
DURATION = re.compile(r"(-?)(?:(\d{1,6}) days?,? )?(\d{1,6}):([0-5]\d)(?::([0-5]\d)(?:[.,](\d{1,9}))?)?")
COMPACT = re.compile(r"(?P<y>(?:19|20)\d\d)(?:\.(?=\d\d$))?(?P<m>\d\d)(?P<d>\d\d)?")
QUARTER = re.compile(r"(\d{4})(?:[- .]?q([1-4])|[. ] ?([1-4])/4|년 ?([1-4])(?:/4)? ?분기)")
QUARTER_FIRST = re.compile(r"q([1-4]) (\d{4})", re.IGNORECASE)
MONTH, YEAR, NTH = r"(?P<m>[a-z]{3,9})\.?", r"(?P<y>\d{4}|\d\d)", r"(?P<d>\d\d?)(?:st|nd|rd|th)?"
SPELLINGS = [
    re.compile(pattern)
    for pattern in (
        r"(?P<y>\d{4})([-/.]) ?(?P<m>\d\d?)\2 ?(?P<d>\d\d?)\.?",
        rf"{YEAR}[년年] ?(?P<m>\d\d?)[월月](?: ?(?P<d>\d\d?)[일日])?",
        r"(?P<y>(?:1[6-9]|2[01])\d\d)(?:[-/m](?=\d\d)|\. |\.(?=\d+\.))(?P<m>\d\d?)\.?",
        r"(?P<m>\d\d?)/(?P<y>(?:19|20)\d\d)",
        rf"{NTH}[-/. ]*{MONTH}[-/, ]*{YEAR}",
        rf"{MONTH}[-/ ]{NTH}(?:[-/ ]|, ?){YEAR}",
        rf"{MONTH}[-/, ]+(?P<y>\d{{4}})",
        rf"(?P<y>\d{{4}})[-/ ]{MONTH}(?:[-/ ]{NTH})?",
    )
]
# Excel's Apr-15 and 15-Apr, whose number may be a year or a day.
SHORT_MONTHS = [re.compile(rf"{MONTH}-(?P<y>\d\d)"), re.compile(rf"(?P<y>\d\d)-{MONTH}")]
EITHER_CENTURY = range(40, 69)  # of their years, which Excel puts in the 1900s and POSIX in the 2000s
THREE_NUMBERS = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d?)\.?")


class Moment(NamedTuple):
    """What a cell may mean as a date, in nanoseconds since 1970."""

    readings: dict[str, int]  # under "dmy", "mdy" or "ymd"; under "" alone where the spelling leaves no doubt
    short_year: bool = False
    ahead: int | None = None  # of UTC, if it names a zone
    period: str = "day"  # or "month" or "quarter", if it names no more than that


@lru_cache(maxsize=1 << 15)  # the days of a century, as a long file repeats them
def moment(cell: str, compact: bool = False) -> Moment | None:
    """A date, in UTC if it names a zone. `compact` admits 20240131, 202401, 2024.01 and Jan-24."""
    if len(cell) > 80:
        return None
    if ISO.fullmatch(cell):
        with suppress(ValueError):  # the usual spelling, at a tenth of the cost
            return Moment(
                {"": nanoseconds(dt.datetime.fromisoformat(cell))}, ahead=0 if "Z" in cell else None
            )
    text, time, ahead = WEEKDAY.sub("", " ".join(cell.translate(PLAIN).lower().split())), 0, None
    text = BASIC.sub(lambda stamp: "{}t{}:{}:{}".format(*stamp.groups("00")), text)
    if clock := CLOCK.search(text):
        if (since_midnight := _time(clock)) is None:
            return None
        text, time, ahead = text[: clock.start()], since_midnight, _ahead(clock)
    for spelling in SPELLINGS + ([COMPACT] if clock else [COMPACT, *SHORT_MONTHS] if compact else []):
        if match := spelling.fullmatch(text):
            if spelling in SHORT_MONTHS and int(match["y"]) in EITHER_CENTURY:
                return None
            day = match.groupdict().get("d")
            return _moment(
                {"": (match["y"], match["m"], day or "1")}, time, ahead, "day" if day or clock else "month"
            )
    if match := QUARTER.fullmatch(text) or QUARTER_FIRST.fullmatch(text):
        quarter, year = sorted(filter(None, match.groups()), key=len)
        return _moment(
            {"": (year, str(3 * int(quarter) - 2), "1")}, time, ahead, "day" if clock else "quarter"
        )
    if match := THREE_NUMBERS.fullmatch(text):
        a, _, b, c = match.groups()
        return _moment({"dmy": (c, b, a), "mdy": (c, a, b), "ymd": (a, b, c)}, time, ahead, "day")
    return None


def short_month(cell: str) -> tuple[int, int] | None:
    """The number and the month of a cell such as Apr-15."""
    for spelling in SHORT_MONTHS:
        if (match := spelling.fullmatch(cell.strip().lower())) and match["m"] in MONTHS:
            return int(match["y"]), MONTHS[match["m"]]
    return None


def is_day_and_month(cell: str) -> bool:
    """Whether a cell is like 9-Apr, and so no number with a unit."""
    match = re.fullmatch(rf"{NTH}[-–/\s]*{MONTH}", cell.strip().lower())
    return match is not None and match["m"] in MONTHS


def moments_of(levels: Sequence[str]) -> Floats:
    """The nanoseconds of some levels that are dates."""
    return np.array(
        [date.readings.get("") if (date := moment(level, True)) else None for level in levels], float
    )


def repeated_instants(cells: Iterable[str]) -> frozenset[int]:
    """The times at which a clock shows what it has shown before, as when summer time ends."""
    zoned = {
        (instant, date.ahead)
        for date in map(moment, cells)
        if date and date.ahead is not None
        for instant in date.readings.values()
    }
    firsts = {instant + ahead: instant for instant, ahead in sorted(zoned, reverse=True)}
    return frozenset(instant for instant, ahead in zoned if firsts[instant + ahead] != instant)


def _moment(
    candidates: dict[str, tuple[str, str, str]], time: int, ahead: int | None, period: str
) -> Moment | None:
    """The readings that are real dates, among some orders of a year, a month and a day."""
    readings, short = {}, False
    for order, (year, month, day) in candidates.items():
        if len(year) == 1:
            continue
        with suppress(ValueError):
            century = 0 if len(year) == 4 else 1900 if int(year) >= EITHER_CENTURY.stop else 2000
            date = dt.date(century + int(year), MONTHS.get(month) or int(month), int(day))
            readings[order], short = (date - dt.date(1970, 1, 1)).days * DAY + time, bool(century)
    return Moment(readings, short, ahead, period) if readings else None


def _time(clock: re.Match[str]) -> int | None:
    """Nanoseconds since midnight in UTC. Returns None for an hour that no clock shows."""
    hour, half = int(clock["hour"]), clock["before"] or clock["after"]
    minute, second = (int(clock[part] or clock[f"{part}_ko"] or 0) for part in ("minute", "second"))
    if hour > (12 if half else 24):
        return None
    if half:
        hour = hour % 12 + 12 * (half == "오후" or half[0] == "p")
    finer = int((clock["finer"] or "").ljust(9, "0"))
    return ((60 * hour + minute) * 60 + second) * SECOND + finer - (_ahead(clock) or 0)


def _ahead(clock: re.Match[str]) -> int | None:
    """How many nanoseconds a clock is ahead of UTC. Returns None if it names no zone."""
    if not (clock["zone"] or clock["sign"]):
        return None
    minutes = 60 * int(clock["hours"] or 0) + int(clock["minutes"] or 0)
    return ((-minutes if clock["sign"] == "-" else minutes) + 60 * ZONES.get(clock["zone"], 0)) * 60 * SECOND


def duration(cell: str) -> int | None:
    """Hours and minutes, with any days and seconds, or a time of day since midnight."""
    text = cell.translate(PLAIN).lower().strip()
    if match := DURATION.fullmatch(text):
        days, hours, minutes, seconds = (int(part) for part in match.groups("0")[1:5])
        rest = ((60 * hours + minutes) * 60 + seconds) * SECOND + int((match[6] or "").ljust(9, "0"))
        if match[1]:
            return rest - days * DAY if days else -rest  # in "-1 day, 23:00" the sign is the day's alone
        return days * DAY + rest
    return _time(clock) if (clock := CLOCK.fullmatch(text)) else None
