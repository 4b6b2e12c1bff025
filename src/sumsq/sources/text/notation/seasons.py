"""Tells seasons and times from other columns, which numbers alone cannot: 1 to 12 may be months or shops."""

import math
import re
from collections.abc import Collection

from sumsq.sources.text.notation.dates import MONTHS

CYCLES = (4, 5, 7, 12, 24, 48, 52, 53, 365, 366)  # the counts of seasons that a calendar has


def _naming(english: str, korean: str) -> re.Pattern[str]:
    """Matches a name that has one of some English words, or ends in a Korean one."""
    return re.compile(rf"(?<![a-z])({english})(?![a-z])|({korean})별?\W*$")


YEAR = _naming("year|yr|fy|fyear", "연도|년도|년|^연")
MONTH = _naming("month|mon|mth", "월")
OTHER_PART = _naming("quarter|qtr|^q$|week|wk|half|semester", "분기|반기|학기|주차|^주")
DAY = _naming("day|dom|doy|mday|yday", "^일")
RATE = _naming("per", "당")  # as in hours per week
OTHER_SEASON = _naming("hour|hr|dow|weekday|wday|season", "요일|계절|시간대|^시")
OTHER_TIME = _naming("time|date|period|wave|round|visit|^t$|ym|yyyymm", "시점|기간|시간|날짜|일자|차수|회차")
SEASON_LEVEL = re.compile(rf"(?i:q(tr)? ?[1-4]|[1-4]/4( ?분기)?|\d\d?(월|분기)|{'|'.join(MONTHS)})")
TWO_YEARS = re.compile(r"\d\d(\d\d)[-/](\d\d)")


def is_named(name: str, *patterns: re.Pattern[str]) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return any(pattern.search(words) for pattern in patterns)


def is_part_of_year(name: str, levels: Collection[str] = ()) -> bool:
    """Whether a column's name or its levels say that it has months, quarters or the like."""
    has_name = is_named(name, MONTH, OTHER_PART) and not is_named(name, DAY, RATE)
    return has_name or (bool(levels) and all(map(SEASON_LEVEL.fullmatch, levels)))


def is_day_of_month(name: str) -> bool:
    return is_named(name, DAY) and not is_named(name, OTHER_PART)


def is_season(name: str, levels: Collection[str] = ()) -> bool:
    """The same for any part of the calendar that comes round."""
    return is_part_of_year(name, levels) or is_named(name, DAY, OTHER_SEASON)


def is_time(name: str) -> bool:
    return is_named(name, YEAR, MONTH, OTHER_PART, DAY, OTHER_TIME) and not is_named(name, RATE)


def is_two_years(cell: str) -> bool:
    """2011-12 is two years, not December, if the whole column runs that way."""
    match = TWO_YEARS.fullmatch(cell.strip())
    return match is not None and (int(match[1]) + 1) % 100 == int(match[2])


def number_in(level: str) -> float:
    """That of a level such as 3, Q3, 3/4, 3월, Mar, FY2024 or 2024/25. Any other gives NaN."""
    digits = re.fullmatch(r"\D*(\d{1,4})(/4)?\D*", level[:4] if is_two_years(level) else level)
    return float(digits[1]) if digits else MONTHS.get(level.lower(), math.nan)
