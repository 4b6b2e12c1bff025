"""The calendars on which a column of times may count, and how far apart two times are on each.

Days, weeks and months are those of the column's own clock. Anything shorter is elapsed time, so that an hour
is an hour on the night when the clocks change.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sumsq.columns import DAY, SECOND, Ints, Numbers, factorized
from sumsq.formula.steps import WEEKMASK, WEEKMASKS
from sumsq.messages import SumsqError
from sumsq.sources import Kind
from sumsq.sources.coded_time import FIRST_YEAR, LAST_YEAR, is_in_parts, last_part
from sumsq.sources.text.notation.seasons import MONTH, is_named

Values: TypeAlias = NDArray[Any]  # int64 if all are whole, and else float64

HOUR = 3600 * SECOND
PERIODS_IN_YEAR = {"half": 2, "third": 3, "quarter": 4, "month": 12, "week of year": 52}
DAY_OFF_SHARE = 1 / 4  # a day of the week is off if it occurs no more than this share of the commonest one


def exact_values(column: Numbers) -> Values:
    """The values of a column with no gaps: as integers if all are whole, so that nanoseconds stay apart."""
    high = column.parts[0]
    if len(high) and (np.abs(high).max() >= 2**63 or (np.floor(high) != high).any()):
        return column.rounded()
    return sum((part.astype(np.int64) for part in column.parts[1:]), high.astype(np.int64))


def ranked(values: Values) -> tuple[Ints, Values]:
    """Each time's place among the distinct ones, and those in rising order."""
    if values.dtype.kind == "f":
        distinct, ranks = np.unique(values, return_inverse=True)
        return ranks, distinct
    # Dates in nanoseconds are sparse; in their own unit they are dense, and need no sort.
    unit = int(np.gcd.reduce(values[:: len(values) // 1000 + 1]))
    if unit > 1 and ((counts := values // unit) * unit == values).all():
        ranks, distinct = factorized(counts)
        return ranks, distinct * unit
    return factorized(values)


@dataclass(frozen=True, eq=False)
class Times:
    """The distinct values of a column of times, in rising order."""

    name: str  # of the column, which may say what its codes are
    values: Values
    kind: Kind
    ahead: Ints | None = None  # of UTC, in nanoseconds, if they have a zone

    @classmethod
    def of(cls, name: str, kind: Kind, column: Numbers) -> tuple[Ints, "Times"]:
        """Find the distinct times of a column. Returns each row's place among them, and those times."""
        ranks, values = ranked(exact_values(column))
        if column.ahead is None:
            return ranks, cls(name, values, kind)
        ahead = np.full(len(values), -DAY)
        np.maximum.at(ahead, ranks, np.nan_to_num(column.ahead).astype(np.int64))
        return ranks, cls(name, values, kind, ahead)

    def take(self, places: Ints) -> "Times":
        return replace(
            self, values=self.values[places], ahead=None if self.ahead is None else self.ahead[places]
        )

    def units(self) -> list[str]:
        """The units in which these times may count, with the likelier ones first."""
        if self.kind == "duration" or not len(self.values):
            return ["number" if self.kind == "number" else "ns"]
        if self.kind == "date":
            return self._calendar_units()
        units = [
            unit for unit in ("month", "half", "third", "quarter", "week of year") if self._is_code_of(unit)
        ]
        if "month" in units and is_named(last_part(self.name), MONTH):  # then 202404 is no quarter
            units = ["month"]
        if self._coded_moments is None:
            return [*units, "number"]
        if self.values[0] >= 10**6:
            return [*self._calendar_units(), "number"]
        if not units:
            self._refuse_two_centuries(self.values // 10**4)
        return [*units, "number", *self._calendar_units()]  # 240131 may well be a plain number

    def _is_code_of(self, unit: str) -> bool:
        """Whether the numbers code some period of a year. With no century, it takes more to show that."""
        if (coded := self._coded_periods(unit)) is None:
            return False
        years, _ = coded
        if years[0] >= FIRST_YEAR:
            return True
        # Round numbers and calendar years spell such codes too, but seldom those of neighbouring periods.
        gaps = np.diff(self.positions(unit))
        is_unlikely = (
            years[0] == years[-1] or unit == "third" or np.median(gaps) > (6 if unit == "month" else 1)
        )
        if is_unlikely and not is_in_parts(self.name):
            return False
        self._refuse_two_centuries(years)
        return True

    def _refuse_two_centuries(self, years: Ints) -> None:
        """Refuse two-digit years that run from 00 to 99, since the codes of 1999 would sort after those of
        2000.
        """
        if years[0] == 0 and years[-1] == 99:
            raise SumsqError.of("time.two_centuries", last=str(self.values[-1]), first=str(self.values[0]))

    def _calendar_units(self) -> list[str]:
        """The units in which dates may count, with the likelier ones first."""
        every_few_weeks = not (np.diff(self._days) % 7).any()  # four weeks are no month
        weekend_or_none, other_days_off = self._weekmasks()
        calendar = ["day", "month"] if every_few_weeks else ["month", *weekend_or_none, "day"]
        return [*calendar, *other_days_off, "week", "ns"]

    def gaps(self, unit: str, earlier: Ints, later: Ints) -> Values:
        """The distance within each pair of times, in a unit.

        A day off counts only where it occurs: Saturday follows Friday, and Monday that.
        """
        positions = self.positions(unit)
        gaps: Values = positions[later] - positions[earlier]
        if WEEKMASK.fullmatch(unit):
            is_off = ~np.is_busday(self._days.astype("M8[D]"), unit)
            gaps += is_off[later] & (self._days[later] != self._days[earlier])

        return gaps

    def positions(self, unit: str) -> Values:
        """How many of a unit have begun by each time."""
        if not len(self.values) or unit == "number" or (unit == "ns" and self.kind != "number"):
            return self.values
        if unit in PERIODS_IN_YEAR and (coded := self._coded_periods(unit)):
            years, periods = coded
            long_years = np.searchsorted(years[periods == 53], years)  # a week 53 counts if any row has it
            return years * PERIODS_IN_YEAR[unit] + long_years + periods - 1
        if unit == "ns":
            return self._clock
        if unit == "month":
            return self._days.astype("M8[D]").astype("M8[M]").astype(np.int64)
        if WEEKMASK.fullmatch(unit):
            days = self._days.astype("M8[D]")
            return np.asarray(np.busday_count(days.min(), days + 1, unit))
        return (self._days + 3) // 7 if unit == "week" else self._days  # 1970 began on a Thursday

    @cached_property
    def _clock(self) -> Values:
        """Nanoseconds since 1970 on the column's own clock. Numbers that code no date all count as 0."""
        if self.kind != "number":
            return self.values if self.ahead is None else self.values + self.ahead
        return np.zeros(len(self.values), np.int64) if self._coded_moments is None else self._coded_moments

    @cached_property
    def _days(self) -> Ints:
        """The day of each time since 1970.

        Midnights that are a second early, or an hour early as London's are in UTC, keep their days.
        """
        days, since_midnight = np.divmod(self._clock + HOUR, DAY)
        return np.asarray(days if (since_midnight <= 2 * HOUR).all() else self._clock // DAY, np.int64)

    def _weekmasks(self) -> tuple[list[str], list[str]]:
        """The days of the week that count, if not all do: first Monday to Friday, then any other choice."""
        counts = np.bincount((factorized(self._days)[1] + 3) % 7, minlength=7)
        weekdays = [WEEKMASKS["weekday"]] if counts[5:].max() <= DAY_OFF_SHARE * counts.max() else []
        mask = "".join("1" if count > DAY_OFF_SHARE * counts.max() else "0" for count in counts)
        # Other days off take four weeks to show, and a few dates spread over years lack some days by chance.
        is_regular = counts.max() >= 4 and 4 * counts.max() >= 3 * np.ptp(self._days) // 7
        return weekdays, [mask] if is_regular and 2 <= mask.count("1") < 7 else []

    def _coded_periods(self, unit: str) -> tuple[Ints, Ints] | None:
        """The years and periods in numbers such as 202401, 20241, 2024.1 or 2401, if all are such."""
        if self.kind != "number" or not len(self.values):
            return None
        codes = self.values * 100 if self.values.dtype.kind == "f" else self.values
        if not (codes[0] > 0 and 100 < codes[-1] < 10**6) or np.abs(codes - np.rint(codes)).max() > 1e-6:
            return None
        codes, last = np.rint(codes).astype(np.int64), PERIODS_IN_YEAR[unit] + (unit == "week of year")
        if is_in_parts(self.name):  # whose years may be of any era
            years, periods = np.divmod(codes, 100)
            return (years, periods) if _within(periods, 1, last) else None
        if last < 10 and not (codes % 10).any() and codes[0] > 1000:  # 2024.1, or the semester 202410
            codes //= 10
        for base in (10, 100) if last < 10 else (100,):
            years, periods = np.divmod(codes, base)
            if (_within(years, FIRST_YEAR, LAST_YEAR) or _within(years, 0, 99)) and _within(periods, 1, last):
                return years, periods
        return None

    @cached_property
    def _coded_moments(self) -> Ints | None:
        """The dates in numbers such as 240131, 2024031, 20240131 or 202401311330, if all are such."""
        codes, digits = self.values, len(str(self.values[-1])) if len(self.values) else 0
        if codes.dtype.kind != "i" or digits not in (5, 6, 7, 8, 10, 12, 14) or codes[0] < 0:
            return None
        if digits < 7:  # with no century, which is then POSIX's: 69 is 1969, and 68 is 2068
            codes, digits = codes + np.where(codes < 690_000, 20, 19) * 10**6, 8
        years, rest = np.divmod(codes, 10 ** (digits - 4))
        if not _within(years, FIRST_YEAR, LAST_YEAR):
            return None
        if digits == 7:
            days = (years - 1970).astype("M8[Y]").astype("M8[D]").astype(np.int64) + rest - 1
            return days * DAY if _within(rest, 1, 366) else None
        month, day, hour, minute, second = (
            rest * 10 ** (14 - digits) // 100**at % 100 for at in range(4, -1, -1)
        )
        ranges = (month, 1, 12), (day, 1, 31), (hour, 0, 24), (minute, 0, 59), (second, 0, 59)
        if not all(_within(*field) for field in ranges):
            return None
        days = (12 * (years - 1970) + month - 1).astype("M8[M]").astype("M8[D]").astype(np.int64) + day - 1
        return np.asarray(days * DAY + ((hour * 60 + minute) * 60 + second) * SECOND)


def _within(values: Ints, low: int, high: int) -> bool:
    return bool(low <= values.min() and values.max() <= high)
