"""What the columns of a table tell of the order of its rows in time, where no one has named a time."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np

from sumsq.columns import Floats, Ints, Labels, Mask, factorized
from sumsq.messages import SumsqError
from sumsq.passes.stacking import stacked_labels
from sumsq.sources.batch import Kind, Request
from sumsq.sources.coded_time import name_of, with_time
from sumsq.sources.source import Source
from sumsq.sources.survey import ROWS_PER_BATCH, ColumnSurvey
from sumsq.sources.text.notation import seasons

MOST = 2 / 3  # of some steps. Quarters go on in three of four, and then start again.
STEP_SLACKS = {"date": 0.12, "number": 1e-9}  # that of dates is as between February and March
YEARS, CODE_SCALES = (1500, 2200), (1, 100, 10_000)  # as in 2024, 202401 and 20240131
YEARS_APART = 10  # at most, in a column whose name does not say that it has years. Round prices lie farther.
LEAST_REPEATS, LEAST_FILLED = 1.5, 0.5  # in a panel: the rows for each time and each unit, and for each pair

Time: TypeAlias = tuple[str, ...]  # a column, or the parts of a time


class Clock(NamedTuple):
    """What may be the time, and how it goes from row to row."""

    time: Time
    is_named: bool  # as a time, by its kind, its name or its levels
    rows: int
    filled: int  # of those rows
    direction: int = 0  # 1 if it always rises, −1 if it always falls, and else 0
    is_even: bool = False  # whether most of its values are one step apart, in any order of the rows
    is_distinct: bool = False  # whether each row has a value of its own
    is_steady: bool = False  # whether it mostly goes one way, even if it stays or starts again

    @classmethod
    def of(cls, time: Time, is_named: bool, kind: Kind, values: Floats) -> "Clock":
        rows, values = len(values), values[np.isfinite(values)]
        moves, gaps = np.sign(np.diff(values)), np.diff(np.unique(values))
        if not len(gaps):
            return cls(time, is_named, rows, len(values))
        step = np.median(gaps)
        is_even = np.isclose(gaps, step, rtol=STEP_SLACKS.get(kind, 0), atol=0).mean() > MOST
        is_even = bool(time[1:] or (is_even and (is_named or step <= YEARS_APART)))
        direction = int(moves[0]) if (moves == moves[0]).all() else 0
        is_steady = max(np.sum(moves > 0), np.sum(moves < 0)) > MOST * np.count_nonzero(moves)
        return cls(
            time, is_named, rows, len(values), direction, is_even, len(gaps) == len(moves), bool(is_steady)
        )

    def covers(self, column: ColumnSurvey | None) -> bool:
        """Whether it has about as many values as a column, which a year on its first row alone has not."""
        return column is None or self.filled >= MOST * (self.rows - (column.missing or 0))

    @property
    def is_plain(self) -> bool:
        """Whether it puts every row in order, beyond doubt. Several columns must do so as the rows stand."""
        if self.time[1:]:
            return bool(self.direction) and self.is_named
        if self.is_named:
            return bool(self.direction or (self.is_distinct and self.is_even))
        return bool(self.direction) and self.is_even


class Breach(NamedTuple):
    """The times of two neighbouring rows that gainsay an order, or that have a gap which it would hide."""

    time: Time
    above: str
    below: str
    is_gap: bool


@dataclass(frozen=True, eq=False)
class Chronology:
    source: Source  # which holds its columns
    columns: Mapping[str, ColumnSurvey]
    _clocks: dict[Time, Clock] = field(default_factory=dict)
    _breaches: dict[tuple[int, str | None], Breach | None] = field(default_factory=dict)

    def plain_time(self, counters: Sequence[str] = (), response: str = "") -> Clock | None:
        """What puts all the rows in order: dates, or else years and codes, or else years in words,
        or else one of `counters`.

        It must cover any `response`. Returns None if there is none, or if two disagree.
        """
        for clocks in self._by_rank(counters):
            covering = (clock for clock in clocks if clock.covers(self.columns.get(response)))
            if plain := [clock for clock in covering if clock.is_plain and not self._may_hide_units(clock)]:
                return plain[0] if len({clock.direction for clock in plain}) == 1 else None
        return None

    def is_text(self, time: Time) -> bool:
        """Whether a time is one column of words such as FY2024, which a model cannot count steps of."""
        return not time[1:] and self.columns[time[0]].kind == "category"

    def cohorts(self, treatment: str, unit: str, time: str) -> list[str] | None:
        """The columns that have the period from which a treatment is on. None if there can be none."""
        if not ({treatment, unit, time} <= self._readable.keys() and self.columns[time].kind == "number"):
            return None
        periods, states, units = self._values((time,)), self._codes(treatment), self._codes(unit)
        is_known = (states >= 0) & (units >= 0) & ~np.isnan(periods)

        def tells(name: str) -> bool:
            starts = self._values((name,))
            is_on = ((periods >= starts) & ((starts > 0) | (self.columns[time].low <= 0)))[is_known]
            is_treatment = _settles(is_on, states[is_known]) and _settles(states[is_known], is_on)
            return is_treatment and _settles(units[is_known], self._codes(name)[is_known])

        return [name for name, column in self._readable.items() if column.kind == "number" and tells(name)]

    def _may_hide_units(self, clock: Clock) -> bool:
        """Whether a time in parts may be a panel's, as where each firm ends its year in its own month."""
        return bool(clock.time[1:]) and any(time == clock.time[:1] for time, _ in self.panels)

    def _counts_rows(self, name: str) -> bool:
        """Whether a column goes evenly up from 0 or 1, or down to it."""
        clock = self._clock((name,)) if self.columns[name].low in (0, 1) else None
        return bool(clock and clock.direction and clock.is_even)

    def _by_rank(self, counters: Sequence[str]) -> Iterator[list[Clock]]:
        counted = [clock for clock in self._calendars if not self.is_text(clock.time)]
        yield [clock for clock in counted if self.columns[clock.time[0]].kind == "date"]
        yield [clock for clock in counted if clock.is_named]
        yield counted
        yield [clock for clock in self._calendars if self.is_text(clock.time)]
        if not any(clock.is_distinct for clock in self.in_parts):
            yield [self._clock((name,)) for name in counters if self._counts_rows(name)]

    @cached_property
    def in_parts(self) -> list[Clock]:
        """The times that several columns may make: a year and a part of it, and then any day."""
        years = [name for name, column in self._readable.items() if _may_be_year(column)]
        parts = [name for name, column in self._readable.items() if _may_be_part(column)]
        days = [name for name in self._readable if seasons.is_day_of_month(name)]
        clocks = []
        for time in (*product(years, parts), *product(years, parts, days)):
            with suppress(SumsqError):  # which shows that they make none
                if (clock := self._clock(time)).is_even:
                    clocks.append(clock)
        return sorted(clocks, key=lambda clock: not clock.is_named)

    @cached_property
    def panels(self) -> list[tuple[Time, str]]:
        """Each time and column of units that tell the rows apart, and only do so together."""
        repeated = sorted(
            (clock for clock in self._all if not clock.is_distinct),
            key=lambda clock: (self.is_text(clock.time), not clock.is_named),
        )
        return [(clock.time, unit) for clock in repeated for unit in self._units_for(clock.time)]

    def breach(self, direction: int, unit: str | None = None) -> Breach | None:
        """What shows that the rows of each unit do not go forward in time (1), or back (−1)."""
        if (direction, unit) not in self._breaches:
            self._breaches[direction, unit] = self._first_breach(direction, unit)
        return self._breaches[direction, unit]

    def _first_breach(self, direction: int, unit: str | None) -> Breach | None:
        plain = self.plain_time()
        for clock in [plain] if plain else filter(self._goes_on, self._all):
            times = self._values(clock.time)
            above, below = self._neighbours(times, unit)
            moves = (times[below] - times[above]) * direction
            is_gap = self.is_text(clock.time) and not (moves < 0).any()
            is_against = moves > moves[moves > 0].min(initial=np.inf) if is_gap else moves < 0
            if is_against.any():
                pair = times[above[is_against.argmax()]], times[below[is_against.argmax()]]
                return Breach(
                    clock.time, self._shown(clock.time, pair[0]), self._shown(clock.time, pair[1]), is_gap
                )
        return None

    def _shown(self, time: Time, value: float) -> str:
        return f"{value:.0f}" if time[1:] or self.is_text(time) else self.columns[time[0]].shown(value)

    def _goes_on(self, clock: Clock) -> bool:
        """Whether it is a time that would not start again within one series, as a month does."""
        comes_round = clock not in self._calendars and seasons.is_season(clock.time[0])
        has_order = clock.is_steady or (clock.is_distinct and clock.is_even)
        return clock.is_named and has_order and not comes_round

    def _neighbours(self, times: Floats, unit: str | None) -> tuple[Ints, Ints]:
        """Each row that has a time, and the next such row of its unit."""
        rows = np.flatnonzero(~np.isnan(times))
        if unit not in self._readable:
            return rows[:-1], rows[1:]
        units = self._codes(unit)
        rows = rows[np.argsort(units[rows], kind="stable")]
        is_within = units[rows[:-1]] == units[rows[1:]]
        return rows[:-1][is_within], rows[1:][is_within]

    def _units_for(self, time: Time) -> Iterator[str]:
        periods = _numbered(self._values(time))
        rows = np.flatnonzero(periods >= 0)
        n, n_periods = len(rows), int(periods.max(initial=-1)) + 1
        if n_periods < 2 or n < LEAST_REPEATS * n_periods:
            return
        most_units = min(n / LEAST_REPEATS, n / (LEAST_FILLED * n_periods))
        for name in self._possible_units:
            if name not in time and len(self.columns[name].levels) <= most_units:
                units = self._codes(name)[rows] + 1
                if units.max() <= most_units and np.bincount(units * n_periods + periods[rows]).max() == 1:
                    yield name

    @cached_property
    def _possible_units(self) -> list[str]:
        """The columns of levels or of whole numbers, but for those of the calendar."""
        return [
            name
            for name, column in self._readable.items()
            if not (seasons.is_time(name) or seasons.is_season(name, column.levels))
            and (column.levels or (column.kind == "number" and not (self._values((name,)) % 1 > 0).any()))
        ]

    @cached_property
    def _calendars(self) -> list[Clock]:
        """Dates, numbers that are evenly spaced years or codes, and times in parts."""
        clocks = (self._clock((name,)) for name, column in self._readable.items() if _is_calendar(column))
        return [*(clock for clock in clocks if clock.is_even or clock.is_named), *self.in_parts]

    @cached_property
    def _all(self) -> list[Clock]:
        """Those, and any other numbers that are named as times."""
        named = (
            name
            for name, one in self._readable.items()
            if seasons.is_time(name)
            and (one.kind == "number" or (_numbers_spelled(one) and not _may_be_part(one)))
        )
        return list(dict.fromkeys((*self._calendars, *(self._clock((name,)) for name in named))))

    def _clock(self, time: Time) -> Clock:
        if time not in self._clocks:
            first, *later = map(self.columns.__getitem__, time)
            is_named = first.kind == "date" or seasons.is_time(first.name) or _has_two_years(first)
            is_named = seasons.is_part_of_year(later[0].name, later[0].levels) if later else is_named
            kind = "number" if first.kind == "category" else first.kind
            self._clocks[time] = Clock.of(time, is_named, kind, self._values(time))
        return self._clocks[time]

    @cached_property
    def _readable(self) -> dict[str, ColumnSurvey]:
        return {name: column for name, column in self.columns.items() if not column.fault}

    def _values(self, time: Time) -> Floats:
        if self.is_text(time):
            labels = self._labels(time[0])
            return np.append([*map(seasons.number_in, labels.levels)], np.nan)[labels.codes]
        source, name = (with_time(self.source, time), name_of(time)) if time[1:] else (self.source, time[0])
        batches = source.batches(Request({name: source.kind(name)}), ROWS_PER_BATCH)
        return np.concatenate([np.empty(0), *(batch.numbers[name].rounded() for batch in batches)])

    def _codes(self, name: str) -> Ints:
        """Number a column's values, with −1 for missing."""
        if self.columns[name].kind != "category":
            return _numbered(self._values((name,)))
        return self._labels(name).codes.astype(np.int64)

    def _labels(self, name: str) -> Labels:
        batches = self.source.batches(Request({}, (name,)), ROWS_PER_BATCH)
        return stacked_labels([batch.labels[name] for batch in batches])


def _settles(codes: Ints | Mask, values: Ints | Mask) -> bool:
    """Whether all the rows of each code have one value."""
    places = codes.astype(np.int64)
    by_code = np.empty(places.max(initial=0) + 1, values.dtype)
    by_code[places] = values
    return bool((by_code[places] == values).all())


def _numbered(values: Floats) -> Ints:
    codes, is_present = np.full(len(values), -1), ~np.isnan(values)
    codes[is_present] = factorized(values[is_present].view(np.int64))[0]
    return codes


def _numbers_spelled(column: ColumnSurvey) -> list[float]:
    """The numbers in a category's levels, as in FY2024 or Wave 3, if each has its own in the same words."""
    numbers = [*map(seasons.number_in, column.levels)]
    wordings = {re.sub(r"\d+", "", level) for level in column.levels}
    are_distinct = np.isfinite(numbers).all() and len({*numbers}) == len(numbers)
    return numbers if are_distinct and len(wordings) == 1 else []


def _has_two_years(column: ColumnSurvey) -> bool:
    return bool(column.levels) and all(map(seasons.is_two_years, column.levels))


def _is_calendar(column: ColumnSurvey, scales: Sequence[int] = CODE_SCALES) -> bool:
    first, last = YEARS
    if column.kind == "category":
        years = _numbers_spelled(column) if seasons.is_time(column.name) or _has_two_years(column) else []
        return bool(years) and first <= min(years) <= max(years) < last
    is_year = any(first <= column.low / scale <= column.high / scale < last for scale in scales)
    return column.kind == "date" or (column.kind == "number" and is_year)


def _may_be_year(column: ColumnSurvey) -> bool:
    return column.kind != "date" and (
        (_is_calendar(column, [1]) and seasons.is_time(column.name))
        or seasons.is_named(column.name, seasons.YEAR)
    )


def _may_be_part(column: ColumnSurvey) -> bool:
    """Whether it is named as a part of the year, or counts as quarters or months do."""
    return seasons.is_part_of_year(column.name, column.levels) or (column.low == 1 and column.high in (4, 12))
