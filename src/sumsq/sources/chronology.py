"""What the columns of a table tell of the order of its rows in time, where no one has named a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sumsq.columns import Floats, Ints, Mask, factorized
from sumsq.sources.batch import Request
from sumsq.sources.source import Source
from sumsq.sources.survey import ROWS_PER_BATCH, ColumnSurvey
from sumsq.sources.text.notation.dates import place_in_year

MOST = 2 / 3  # of some steps. Quarters go on in three of four, and then start again.
STEP_SLACKS = {"date": 0.12, "number": 1e-9}  # that of dates is as between February and March
YEARS, CODE_SCALES = (1500, 2200), (1, 100, 10_000)  # as in 2024, 202401 and 20240131
LONGEST_STEP = 10  # years. Round prices lie farther apart.
MAX_SEASONS = 366
LEAST_REPEATS, LEAST_FILLED = 1.5, 0.5  # in a panel: the rows for each time and each unit, and for each pair


class Clock(NamedTuple):
    """A column that may be the time."""

    column: ColumnSurvey
    direction: int  # 1 if it always rises from row to row, −1 if it always falls, and else 0
    is_even: bool  # whether most of its values are one step apart, in any order of the rows
    is_distinct: bool  # whether each row has a value of its own
    is_steady: bool  # whether it mostly goes one way, even if it stays or starts again

    @classmethod
    def of(cls, column: ColumnSurvey, values: Floats) -> "Clock":
        values = values[np.isfinite(values)]
        moves, gaps = np.sign(np.diff(values)), np.diff(np.unique(values))
        if not len(gaps):
            return cls(column, 0, False, False, False)
        step = np.median(gaps)
        is_even = np.isclose(gaps, step, rtol=STEP_SLACKS.get(column.kind, 0), atol=0).mean() > MOST
        is_even &= column.kind == "date" or step <= LONGEST_STEP
        direction = int(moves[0]) if (moves == moves[0]).all() else 0
        is_steady = max(np.sum(moves > 0), np.sum(moves < 0)) > MOST * np.count_nonzero(moves)
        return cls(column, direction, bool(is_even), len(gaps) == len(moves), bool(is_steady))


class Breach(NamedTuple):
    """Two neighbouring values of a column that gainsay an order of the rows."""

    column: str
    above: str
    below: str


@dataclass(frozen=True, eq=False)
class Chronology:
    source: Source  # which holds its columns
    columns: Mapping[str, ColumnSurvey]
    _clocks: dict[str, Clock] = field(default_factory=dict)
    _breaches: dict[tuple[int, str | None], Breach | None] = field(default_factory=dict)

    def plain_time(self, counters: Sequence[str]) -> Clock | None:
        """The column that puts all the rows in order: dates, or else years, or else one of some `counters`.

        Returns None if there is none, or if two disagree.
        """
        counting = (name for name in counters if self.columns[name].low in (0, 1))
        for clocks in (
            [clock for clock in self._calendars if clock.column.kind == "date"],
            self._calendars,
            (clock for clock in map(self._clock, counting) if clock.direction and clock.is_even),
        ):
            plain = [clock for clock in clocks if clock.direction or (clock.is_distinct and clock.is_even)]
            if plain:
                return plain[0] if len({clock.direction for clock in plain}) == 1 else None
        return None

    @cached_property
    def panels(self) -> list[tuple[str, str]]:
        """Each time and column of units that tell the rows apart, and only do so together."""
        times = (clock.column.name for clock in self._calendars if not clock.is_distinct)
        return [(time, unit) for time in times for unit in self._units_for(time)]

    def breach(self, direction: int, unit: str | None = None) -> Breach | None:
        """What shows that the rows of each unit do not go forward in time (1), or back (−1)."""
        if (direction, unit) not in self._breaches:
            self._breaches[direction, unit] = next(self._breaches_of(direction, unit), None)
        return self._breaches[direction, unit]

    def _breaches_of(self, direction: int, unit: str | None) -> Iterator[Breach]:
        plain = self.plain_time(())
        in_panels = {time for time, _ in self.panels}
        clocks = (
            [plain] if plain else [c for c in self._calendars if c.is_steady or c.column.name in in_panels]
        )
        for column in (clock.column for clock in clocks):
            times = self._values(column.name)
            above, below = self._neighbours(times, unit)
            steps = times[below] - times[above]
            for at in np.flatnonzero(steps * direction < 0)[:1]:
                yield Breach(column.name, column.shown(times[above[at]]), column.shown(times[below[at]]))
            if (steps == 0).any() and steps.any():
                yield from self._seasons_against(direction, above, below, steps == 0)

    def _seasons_against(self, direction: int, above: Ints, below: Ints, stays: Mask) -> Iterator[Breach]:
        """The columns such as months, which count the other way while the time stays and then start again."""
        for name, places in self._seasons():
            is_against = places[below] - places[above] == -direction
            if is_against[stays].mean() > MOST > is_against[~stays].mean():
                at = (is_against & stays).argmax()
                yield Breach(name, f"{places[above[at]]:g}", f"{places[below[at]]:g}")

    def _seasons(self) -> Iterator[tuple[str, Floats]]:
        for name, column in self._readable.items():
            if column.kind == "number" and 0 <= column.low < column.high <= MAX_SEASONS:
                yield name, self._values(name)
            elif 1 < len(column.levels) <= MAX_SEASONS:
                places = np.array([*map(place_in_year, column.levels), np.nan])
                if not np.isnan(places[:-1]).any():
                    yield name, places[self._codes(name)]

    def _neighbours(self, times: Floats, unit: str | None) -> tuple[Ints, Ints]:
        """Each row that has a time, and the next such row of its unit."""
        rows = np.flatnonzero(~np.isnan(times))
        if unit not in self._readable:
            return rows[:-1], rows[1:]
        units = self._codes(unit)
        rows = rows[np.argsort(units[rows], kind="stable")]
        is_within = units[rows[:-1]] == units[rows[1:]]
        return rows[:-1][is_within], rows[1:][is_within]

    def _units_for(self, time: str) -> Iterator[str]:
        periods = self._codes(time)
        rows = np.flatnonzero(periods >= 0)
        n, n_periods = len(rows), int(periods.max()) + 1
        most_units = min(n / LEAST_REPEATS, n / (LEAST_FILLED * n_periods))
        for name, column in self._readable.items() if n >= LEAST_REPEATS * n_periods else ():
            # The first rows rule out most columns of measurements, which would take long to sort.
            is_whole = column.kind == "number" and not (self._values(name)[:ROWS_PER_BATCH] % 1 > 0).any()
            if name != time and (is_whole or column.levels) and len(column.levels) <= most_units:
                units = self._codes(name)[rows]
                if (
                    units.max() < most_units
                    and np.bincount((units + 1) * n_periods + periods[rows]).max() == 1
                ):
                    yield name

    @cached_property
    def _calendars(self) -> list[Clock]:
        """The columns of dates, and those of numbers that are evenly spaced years or codes."""
        clocks = (self._clock(name) for name, column in self._readable.items() if _is_calendar(column))
        return [clock for clock in clocks if clock.is_even or clock.column.kind == "date"]

    def _clock(self, name: str) -> Clock:
        if name not in self._clocks:
            self._clocks[name] = Clock.of(self.columns[name], self._values(name))
        return self._clocks[name]

    @cached_property
    def _readable(self) -> dict[str, ColumnSurvey]:
        return {name: column for name, column in self.columns.items() if not column.fault}

    def _values(self, name: str) -> Floats:
        batches = self.source.batches(Request({name: self.columns[name].kind}), ROWS_PER_BATCH)
        return np.concatenate([batch.numbers[name].rounded() for batch in batches])

    def _codes(self, name: str) -> Ints:
        """Number a column's values, with −1 for missing. Levels have the order of the survey's."""
        if self.columns[name].kind != "category":
            values = self._values(name)
            numbered, is_present = np.full(len(values), -1), ~np.isnan(values)
            numbered[is_present] = factorized(values[is_present].view(np.int64))[0]
            return numbered
        codes, parts = {level: code for code, level in enumerate(self.columns[name].levels)}, []
        for batch in self.source.batches(Request({}, (name,)), ROWS_PER_BATCH):
            labels = batch.labels[name]
            parts.append(
                np.array([*(codes.setdefault(level, len(codes)) for level in labels.levels), -1])[
                    labels.codes
                ]
            )
        return np.concatenate(parts)


def _is_calendar(column: ColumnSurvey) -> bool:
    first, last = YEARS
    is_year = any(first <= column.low / scale <= column.high / scale < last for scale in CODE_SCALES)
    return column.kind == "date" or (column.kind == "number" and is_year)
