"""The place of each row in time: its unit and its period, whatever order the rows come in."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, SupportsInt

import numpy as np

from sumsq.columns import Ints, Labels, Mask, Numbers, factorized
from sumsq.formula.steps import TimeStep
from sumsq.messages import Message, SumsqError, Text, listed, quoted
from sumsq.passes import in_memory
from sumsq.passes.calendars import Times
from sumsq.passes.stepping import MAX_ASTRAY, MAX_STEPS, Gaps, gaps_in, step_of
from sumsq.sources import Kind
from sumsq.sources.cells.values import time_label
from sumsq.sums import Keys

APART = MAX_STEPS + 1  # the gap before a unit's first row
LEAST_REACHED = 1 / 4  # of the rows that a lag could reach. With fewer, the times are not in its steps.


class Repeated(SumsqError):
    """Two rows of one unit have the same time."""


class OffStep(SumsqError):
    """The times fit no grid, or so few of them that a lag would reach almost no row."""


class TooMany(SumsqError):
    """The rows are too many to be put in order."""


class TimeColumn(NamedTuple):
    name: str
    kind: Kind
    values: Numbers


@dataclass(frozen=True, eq=False)
class Timeline:
    """Some rows by unit and then by time. `gaps` has the steps to each from the one before it."""

    order: Ints
    gaps: Ints
    step: TimeStep | None = None  # None: the rows have no time and count one each, or groups differ in it
    astray: Mask | None = None  # the gaps that are no whole count of steps. No lag crosses one.

    @classmethod
    def by_row(cls, n: int, units: Mapping[str, Labels]) -> "Timeline":
        """Place rows that have no time: within each unit, each is one step after the one before it."""
        codes = _codes(n, units)
        is_sorted = (codes[1:] >= codes[:-1]).all()
        order = np.arange(n) if is_sorted else _sorting(codes)
        return cls(order, np.where(np.diff(codes[order], prepend=-1), APART, 1))

    @classmethod
    def by_time(
        cls,
        time: TimeColumn,
        units: Mapping[str, Labels],
        place: Callable[[int], Message],
        step: TimeStep | None = None,
        groups: Mapping[str, Labels] = {},
    ) -> "Timeline":
        """Place rows by their times. Repeated times, and times that fit no grid, are errors.

        The step is that which the times show, unless one is given. Each group of units has its own.
        """
        ranks, times = Times.of(time.name, time.kind, time.values)
        codes = _codes(len(ranks), units)
        places, distinct = factorized(codes * len(times.values) + ranks)
        if len(distinct) < len(places):
            first, second = _repeat(places)
            facts: dict[str, Text] = {
                "column": quoted(time.name),
                "first": place(first),
                "second": place(second),
            }
            facts["time"] = _shown(times.take(ranks[[first]]))
            if not units:
                raise Repeated.of("time.repeated", **facts)
            unit = listed(labels.levels[int(labels.codes[first])] for labels in units.values())
            raise Repeated.of("time.repeated_in_unit", unit=unit, panel=listed(units), **facts)
        order = np.empty_like(places)
        order[places] = np.arange(len(places))
        ranks, codes = ranks[order], codes[order]
        followers = np.flatnonzero(codes[1:] == codes[:-1]) + 1
        earlier, later = ranks[followers - 1], ranks[followers]
        step = common = step or step_of(times, earlier, later)
        between = gaps_in(common, times, earlier, later)
        if groups:
            group_of = _codes(len(order), groups)[order]
            if (group_of[followers] == group_of[followers - 1]).all():
                step = (
                    None if _by_group(between, group_of[followers], common, times, earlier, later) else step
                )
        if between.astray.sum() > MAX_ASTRAY * len(followers):
            at = followers[between.astray.argmax()]
            first_place, second_place = place(int(order[at - 1])), place(int(order[at]))
            raise OffStep.of(
                "time.off_step",
                column=quoted(time.name),
                step=common.name,
                first=first_place,
                second=second_place,
            )
        gaps, astray = np.full(len(order), APART), np.zeros(len(order), bool)
        gaps[followers], astray[followers] = between
        return cls(order, gaps, step, astray if astray.any() else None)

    @property
    def n_units(self) -> int:
        return int(np.count_nonzero(self.gaps == APART))

    def closed(self) -> "Timeline":
        """The same order with no gaps, so that each row of a unit is one step after the one before it."""
        gaps = np.where(self.gaps == APART, APART, 1)
        return self if np.array_equal(gaps, self.gaps) else Timeline(self.order, gaps)

    def positions(self, reach: int) -> Ints:
        """The rows, in order, on one line. Distances up to `reach` are kept, and units lie farther apart."""
        return np.cumsum(np.minimum(self.gaps, reach + 1))

    def earlier(self, steps: int) -> Ints:
        """For each row, the one of its unit that is so many steps before it; −1 if there is none."""
        gaps = self.gaps if self.astray is None else np.where(self.astray, APART, self.gaps)
        positions = np.cumsum(np.minimum(gaps, abs(steps) + 1))
        wanted = positions - steps
        # Short of a gap it is so many rows back, and only the others need a search.
        at = np.clip(np.arange(len(positions)) - steps, 0, len(positions) - 1)
        others = np.flatnonzero(positions[at] != wanted)
        at[others] = np.minimum(np.searchsorted(positions, wanted[others]), len(positions) - 1)
        earlier_rows = np.empty_like(at)
        earlier_rows[self.order] = np.where(positions[at] == wanted, self.order[at], -1)
        return earlier_rows

    def check_lag(self, column: str, steps: int, reached: int) -> None:
        """Refuse a lag that has reached few of the rows whose units go back so far."""
        positions = np.cumsum(np.minimum(self.gaps, abs(steps)))
        starts = np.maximum.accumulate(np.where(self.gaps == APART, positions, 0))
        self._check_share(column, abs(steps), reached, np.count_nonzero(positions - starts >= abs(steps)))

    def check_window(self, column: str, lags: int) -> None:
        """Refuse errors over so many lags, if few rows have another that near."""
        if lags:
            self._check_share(column, lags, np.sum(self.gaps <= lags), np.sum(self.gaps < APART))

    def _check_share(self, column: str, steps: int, reached: SupportsInt, possible: SupportsInt) -> None:
        """Refuse a lag that reaches under LEAST_REACHED of the rows that it could."""
        if self.step and int(reached) < LEAST_REACHED * int(possible):
            facts = {"steps": steps, "reached": int(reached), "rows": len(self.gaps)}
            raise OffStep.of("time.no_neighbours", column=quoted(column), step=self.step.name, **facts)

    def check_dates(self, name: str, dates: Numbers, place: Callable[[int], Message], falling: bool) -> None:
        """Refuse the order of the rows, if within a unit it is not that of some dates."""
        values = dates.rounded()[self.order]
        known = np.flatnonzero(~np.isnan(values))
        moves = np.diff(values[known]) * (np.diff(np.cumsum(self.gaps == APART)[known]) == 0)
        if (moves < 0).any() and ((moves > 0).any() or not falling):
            row = int(self.order[known[(moves < 0).argmax() + 1]])
            raise SumsqError.of("time.out_of_order", column=quoted(name), place=place(row))


def _codes(n: int, units: Mapping[str, Labels]) -> Ints:
    """Number each row's unit."""
    return Keys.among(list(units.values()), n)[0]


def _sorting(codes: Ints) -> Ints:
    """A stable argsort. Sorting values is several times faster, so each carries its place."""
    bits = len(codes).bit_length()
    return np.sort(codes << bits | np.arange(len(codes))) & ((1 << bits) - 1)


def _by_group(gaps: Gaps, groups: Ints, common: TimeStep, times: Times, earlier: Ints, later: Ints) -> bool:
    """Count each group's gaps anew, in the step that it would have alone. Says whether any has another."""
    uneven = np.flatnonzero(np.isin(groups, groups[(gaps.steps != 1) | gaps.astray]))
    uneven = uneven[_sorting(groups[uneven])]
    known: dict[bytes, tuple[TimeStep, Gaps]] = {}  # groups often have the same times
    for pairs in np.split(uneven, np.flatnonzero(np.diff(groups[uneven])) + 1) if len(uneven) else ():
        ends = np.concatenate([earlier[pairs], later[pairs]])
        if ends.tobytes() not in known:
            places, used = factorized(ends)
            its_pairs = times.take(used), places[: len(pairs)], places[len(pairs) :]
            known[ends.tobytes()] = (step := step_of(*its_pairs)), gaps_in(step, *its_pairs)
        gaps.steps[pairs], gaps.astray[pairs] = known[ends.tobytes()][1]
    return any(step != common for step, _ in known.values())


def _shown(time: Times) -> str:
    """A single time as text, on its own clock."""
    value = time.values.item() + (0 if time.ahead is None else time.ahead.item())
    return str(value) if time.kind == "number" else time_label(value, time.kind)


def _repeat(places: Ints) -> tuple[int, int]:
    """The first two rows that share a place."""
    first, second = np.flatnonzero(places == places[(np.bincount(places)[places] > 1).argmax()])[:2]
    return int(first), int(second)


def check_room(rows: int, columns: int) -> None:
    """Refuse rows that are too many to be put in order. That takes the room of some columns too."""
    if rows > (most := in_memory.MAX_NUMBERS // (columns + 2)):
        raise TooMany.of("time.too_many", rows=most)


def place_among(sizes: Sequence[int], places: Sequence[Callable[[int], Message]]) -> Callable[[int], Message]:
    """The places of the rows of several batches, one after another."""
    ends = np.cumsum(sizes)

    def place(row: int) -> Message:
        at = int(np.searchsorted(ends, row, "right"))
        return places[at](row - int(ends[at]) + sizes[at])

    return place


def present(time: Numbers | None, units: Iterable[Labels], n: int) -> Mask:
    """The rows that have a time and a unit."""
    is_present = np.ones(n, bool) if time is None else np.isfinite(time.parts[0])
    for unit in units:
        is_present &= unit.codes >= 0
    return is_present
