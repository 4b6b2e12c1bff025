"""The fitted rows in the order of time, held in memory."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import numpy as np

from sumsq.columns import DAY, Floats, Ints, Numbers, Rows, as_labels
from sumsq.formula import Design, ModelFrame, spelled
from sumsq.formula.absorbed import effect_name
from sumsq.formula.steps import TimeStep
from sumsq.messages import Message, SumsqError, available, listed
from sumsq.passes import Data, Partitioned
from sumsq.passes.calendars import exact_values
from sumsq.passes.stacking import stacked_rows
from sumsq.passes.timeline import OffStep, Repeated, TimeColumn, Timeline, TooMany, check_room, place_among
from sumsq.regression.sample import EstimationSample
from sumsq.sources.text.notation.dates import moments_of
from sumsq.sources.text.notation.seasons import CYCLES, is_season
from sumsq.sums import Keys

LONGEST_STEP = 1.5  # times the usual one, as a long month is beside a short one
MAX_SURPRISES = 0.2  # of the steps. Three units that take turns at random make a third.
LAPS = (DAY / 24, DAY, 7 * DAY, 30.4 * DAY, 365.25 * DAY)  # the times in which a calendar comes round


@dataclass(frozen=True, eq=False)
class Gathered:
    """Some columns of all the fitted rows, in the order of the input."""

    design: Design
    rows: Rows
    place: Callable[[int], Message]

    def timeline(self, units: Sequence[str]) -> Timeline:
        """Place the rows in time, within the levels of some columns."""
        design, within = self.design, {name: self.rows.factors[name] for name in units}
        if (time := design.roles.time) is not None:
            timed = TimeColumn(time, design.kind_of(time), self.rows.variables[spelled(time)])
            return Timeline.by_time(timed, within, self.place, design.roles.step)
        return Timeline.by_row(self.rows.n, within)

    def placed(self) -> tuple[Timeline, tuple[str, ...]]:
        """Place the rows in time, and give the units that they are within. `gathered_in_time` has those."""
        design = self.design
        if design.roles.time and not design.roles.panel and (effects := possible_units(design)):
            with suppress(Repeated, OffStep):
                series, time = self.timeline(()), spelled(design.roles.time)
                if are_of_one_series(self.rows, effects, time, series.order):
                    unnamed = [effect for effect in effects if not is_season(effect_name(effect))]
                    pairs = zip(unnamed, _in_order(self.rows, unnamed, time, series.order), strict=True)
                    if unsure := [effect_name(effect) for effect, each in pairs if _may_rotate(*each)]:
                        raise SumsqError.of("time.season_or_unit", effects=listed(unsure))
                    return series, ()
        return self.timeline(units := units_of(design)), units


def gathered(
    sample: EstimationSample,
    units: Sequence[str],
    job: Callable[[Rows], Rows] | None = None,
    width: int = 0,
) -> Gathered:
    """Hold the time and the units of every fitted row, with the `width` columns that a job makes."""
    design, source = sample.problem.design, available(sample.data).source
    if isinstance(source, Partitioned):
        source.check_in_turn()
    statistics, times = sample.problem.statistics, [spelled(name) for name in [design.roles.time] if name]
    check_room(statistics.read - statistics.left_out, width + len(units) + len(times))

    def part(frame: ModelFrame) -> tuple[Rows, Callable[[int], Message]]:
        rows = frame.rows
        made = job(rows) if job and rows.n else Rows(rows.n, {}, {})
        variables = {**made.variables, **{name: rows.variables[name] for name in times}}
        factors = {**made.factors, **{name: rows.factors[name] for name in units}}
        return Rows(rows.n, variables, factors), frame.placer

    parts, places = zip(
        *(batch_part for batch_part in sample.scan(part, any_order=bool(times)) if batch_part[0].n),
        strict=True,
    )
    return Gathered(design, stacked_rows(parts), place_among([part.n for part in parts], places))


def gathered_in_time(sample: EstimationSample, job: Callable[[Rows], Rows], width: int) -> Gathered:
    """As `gathered`, with every column that may hold the units."""
    return gathered(sample, list(dict.fromkeys(chain(*possible_units(sample.problem.design)))), job, width)


def checked_step(sample: EstimationSample) -> TimeStep | None:
    """The step of a panel's time, in which no unit may have a time twice.

    Returns None if the rows cannot be held.
    """
    if isinstance(sample.data, Data) and not isinstance(sample.data.source, Partitioned):
        units = units_of(sample.problem.design)
        with suppress(TooMany, OffStep):
            return gathered(sample, units).timeline(units).step
    return None


def possible_units(design: Design) -> list[tuple[str, ...]]:
    """The panel, or else the fixed effects. One that is made of the time, or of any date, is no unit."""
    if design.roles.panel is not None:
        return [(design.roles.panel,)]
    if design.roles.is_one_series:
        return []
    of_time = {design.roles.time, *design.roles.time_parts, *design.dates}
    return [effect for effect in design.all_effects if of_time.isdisjoint(effect)]


def units_of(design: Design) -> tuple[str, ...]:
    """The columns within whose levels errors may follow one another."""
    candidates = possible_units(design)
    is_placed = candidates or design.roles.time is not None or design.roles.is_one_series
    if len(candidates) > 1 or (design.all_effects and not is_placed):
        raise SumsqError.of("time.which_panel", effects=listed(map(effect_name, design.all_effects)))
    return candidates[0] if candidates else ()


def follows_time(levels: Ints, times: Floats) -> bool:
    """Whether some levels are the seasons or the stretches of one series, and so no units. Both are in order.

    From one step to the next, such a level stays, or gives way to the one that usually comes after it.
    """
    steps = np.diff(times)
    is_next = (steps > 0) & (steps < LONGEST_STEP * np.median(steps))
    earlier, later = levels[:-1][is_next], levels[1:][is_next]
    usual = np.zeros(size := int(levels.max()) + 1, int)
    changes, counts = np.unique(
        (earlier.astype(np.int64) * size + later)[earlier != later], return_counts=True
    )
    np.maximum.at(usual, changes // size, counts * (counts > 1))
    return bool(counts.sum() - usual.sum() < MAX_SURPRISES * len(earlier))


def _may_rotate(levels: Ints, times: Floats) -> bool:
    """Whether levels that follow the time may be units polled in rotation: they seldom stay, and keep to no
    calendar.
    """
    if (np.diff(levels) == 0).mean() > MAX_SURPRISES or levels.max() + 1 in CYCLES:
        return False
    laps = np.diff(times[levels == np.bincount(levels).argmax()])
    return not np.isclose(np.median(laps), LAPS, rtol=0.05).any()


def are_of_one_series(rows: Rows, effects: Sequence[tuple[str, ...]], time: str, order: Ints) -> bool:
    """Whether each of some effects follows the time, among rows that have this order in it."""
    return all(follows_time(*each) for each in _in_order(rows, effects, time, order))


def _in_order(
    rows: Rows, effects: Sequence[tuple[str, ...]], time: str, order: Ints
) -> Iterator[tuple[Ints, Floats]]:
    """The levels of each effect, with their times."""
    times = rows.variables[time].rounded()[order]
    return ((Keys.of(rows, effect)[0][order], times) for effect in effects)


def dates_in(rows: Rows, name: str) -> Numbers:
    """A column of dates, whether the model reads it as numbers or as levels."""
    if spelled(name) in rows.variables:
        return rows.variables[spelled(name)]
    labels = rows.factors[name]
    return Numbers((moments_of(labels.levels)[labels.codes],))


def dates_read(design: Design, rows: Rows) -> dict[str, Numbers]:
    """The dates by which to check the order of rows that have no `time`."""
    names = design.dates if design.roles.time is None else ()
    return {
        name: dates_in(rows, name)
        for name in names
        if spelled(name) in rows.variables or name in rows.factors
    }


def with_periods(design: Design, rows: Rows) -> Rows:
    """The same rows, in which any time is a category too."""
    if (time := design.roles.time) is None or time in rows.factors:
        return rows
    periods = as_labels(exact_values(rows.variables[spelled(time)]).view(np.int64))
    return Rows(rows.n, rows.variables, {**rows.factors, time: periods})
