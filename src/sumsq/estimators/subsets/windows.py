"""One fit for each window of rows: within groups or over them all, by a count of rows or a span of time."""

from collections.abc import Mapping
from itertools import starmap
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sumsq.additive import added
from sumsq.columns import DAY, Ints, ascending
from sumsq.estimators.compatibility import Feature
from sumsq.estimators.pipeline import CheckedCall
from sumsq.estimators.result import Objective
from sumsq.estimators.subsets.keys import kind_of, ranked
from sumsq.estimators.subsets.ordinary import fit_each
from sumsq.estimators.subsets.robust import InfluenceJob, Totals
from sumsq.estimators.subsets.spans import Span, duration, earliest, exact_times, is_count, reach_of
from sumsq.estimators.subsets.tables import (
    FitTable,
    assembled,
    batched_rows,
    checked_table,
    frame_of,
    problem_of,
)
from sumsq.estimators.subsets.together import can_batch
from sumsq.formula import Design
from sumsq.messages import Message, SumsqError, quoted
from sumsq.passes import threads
from sumsq.passes.subsets import Subsets
from sumsq.passes.windows import HeldRows, Stretches, held_rows
from sumsq.regression.options import Options
from sumsq.regression.problem import Problem
from sumsq.sources import Kind
from sumsq.sources.cells.meaning import UNTOLD
from sumsq.sources.cells.zones import FIXED, zoned
from sumsq.sums import Keys

if TYPE_CHECKING:
    import polars as pl


MAX_VISITS = 10**9  # the rows of all the windows together, where each reads its own: some minutes of work


class Windows(NamedTuple):
    """A window for each row that has a group and a time, in the table's order."""

    rows: Ints  # their positions in the input
    ends: Ints  # window i is rows[ends[i, 0] : ends[i, 1]]
    keys: list[tuple[str, "pl.Series"]]  # each one's group and time


def windowed(
    objective: Objective, options: Options, window: Any, min_rows: int | None, level: float
) -> FitTable:
    """The table of `rolling`."""
    import polars as pl

    call = checked_table(objective, options, level, [Feature.WINDOWS])
    design, source, time = call.design, call.source, call.design.roles.time
    kind = "number" if time is None else source.kind(time)
    if kind == "category":  # its first cell that is no time then gets an error of its own
        kind = "date" if duration(window) else "number"
    reach = reach_of(window, time, kind)
    _check(design, reach, min_rows)
    kinds = {name: kind_of(source, name) for name in design.roles.groups}
    held = held_rows(design, source, kind)
    problem = problem_of(held.statistics if held else None, source)
    assert held

    windows = _windows(held, kinds, kind, reach)
    stretches = held.in_order(windows.rows, windows.ends)
    shown = _listed(windows, stretches, reach, min_rows)
    parts, notes = _fitted(call, problem, stretches, shown, level)
    names, table = assembled(parts, [("row", pl.Series(windows.rows)), *windows.keys])
    names = [*names[1:], "row"]  # it comes last, but keeps its name if a group has that too
    table = table.select(*names, pl.nth(range(len(names), table.width)))
    return FitTable(
        design, names, table, [*problem.notes, *notes], call.choice, objective, level, are_windows=True
    )


def _listed(windows: Windows, stretches: Stretches, reach: int | Span | None, min_rows: int | None) -> Ints:
    """The windows that have enough rows to be in the table. Having none is an error."""
    source, lengths = stretches.held.source.name, windows.ends[:, 1] - windows.ends[:, 0]
    if min_rows:
        if not len(shown := np.flatnonzero(stretches.sizes() >= min_rows)):
            raise SumsqError.of("subsets.no_window", source=source, min_rows=int(min_rows))
    elif not len(shown := np.flatnonzero(lengths >= (reach if isinstance(reach, int) else 0))):
        facts: dict[str, Any] = {"window": reach, "source": source, "rows": int(lengths.max())}
        raise SumsqError.of(
            "subsets.window_long_by" if stretches.held.groups else "subsets.window_long", **facts
        )
    return shown


def _fitted(
    call: CheckedCall, problem: Problem, stretches: Stretches, shown: Ints, level: float
) -> tuple[list[tuple[Ints, "pl.DataFrame"]], list[Message]]:
    """The tidy rows in parts, with the window that each is about; and any notes."""
    reads_own_rows = call.choice.needs_rows or not can_batch(call)
    if reads_own_rows and (visits := int(np.diff(stretches.ends[shown]).sum())) > MAX_VISITS:
        raise SumsqError.of("subsets.many_visits", count=visits, most=MAX_VISITS)
    if not can_batch(call):
        places, columns, notes = fit_each(call, stretches, shown, problem.levels, level)
        return [(places, frame_of(columns))], notes

    def together(sums: tuple[Ints, Subsets]) -> list[tuple[Ints, "pl.DataFrame"]]:
        chosen, subsets = sums

        def total(job: InfluenceJob) -> Totals:
            return added(starmap(job, stretches.rows_of(chosen))) or job(
                stretches.held.rows.take(slice(0)), chosen[:0]
            )

        return [(chosen[places], rows) for places, rows in batched_rows(call, problem, subsets, level, total)]

    return [part for parts in threads.mapped(together, stretches.sums(shown)) for part in parts], []


def _check(design: Design, reach: int | Span | None, min_rows: Any) -> None:
    """Refuse settings of windows that contradict each other."""
    roles = design.roles
    if min_rows is not None and not is_count(min_rows):
        raise SumsqError.of("subsets.count", name="min_rows", value=quoted(str(min_rows)))
    if isinstance(reach, int) and min_rows and min_rows > reach and roles.freq is None:
        raise SumsqError.of("subsets.min_rows_long", min_rows=int(min_rows), window=reach)
    if roles.time_parts and isinstance(reach, Span):
        raise SumsqError.of("time.span_of_parts")
    if roles.time is not None and roles.time in roles.groups:
        raise SumsqError.of("subsets.time_is_group", column=quoted(roles.time))


def _windows(held: HeldRows, kinds: Mapping[str, Kind], kind: Kind, reach: int | Span | None) -> Windows:
    """Sort the rows by group and time, and find the ends of each one's window."""
    rows, time = held.placed(), held.statistics.design.roles.time
    groups, columns = np.zeros(len(rows), np.int64), dict[str, "pl.Series"]()
    if kinds:
        codes, keys = Keys.among([group.take(rows) for group in held.groups], len(rows))
        ranks, columns = ranked(keys, kinds, held.declared)
        groups = ranks[codes]
    times, moments = np.zeros(1), np.zeros(len(rows), np.int64)
    clock, zone = times, held.statistics.meanings.get(time or "", UNTOLD).zone
    if held.time:
        times, moments = np.unique(exact_times(held.time.take(rows)), return_inverse=True)
        clock = times.copy()
        clock[moments] = exact_times(held.time.take(rows).on_clock())
    order = ascending(groups * len(times) + moments)
    rows, groups, moments = rows[order], groups[order], moments[order]

    sizes = np.bincount(groups)
    starts, stops = (np.cumsum(sizes) - sizes)[groups], np.arange(1, len(rows) + 1)
    if isinstance(reach, int):
        starts = np.maximum(starts, stops - min(reach, len(rows)))
    elif held.time:
        places = groups * len(times) + moments
        stops = np.searchsorted(places, places, "right")
        if reach:
            epsilon = float(np.finfo(np.float32 if held.time.stored == "float32" else np.float64).eps)
            # Days and months go by the column's own clock, which stands still while an hour repeats.
            scale = times if reach.length % DAY else np.maximum.accumulate(clock)
            starts = np.searchsorted(places, places - moments + earliest(scale, reach, 2 * epsilon)[moments])
    named = [(name, column.gather(groups)) for name, column in columns.items()]
    if time is not None:
        is_named = zone is not None and not FIXED.fullmatch(zone)
        named.append(
            (
                time,
                (zoned(_typed(times, kind), str(zone)) if is_named else _typed(clock, kind)).gather(moments),
            )
        )
    return Windows(rows, np.column_stack([starts, stops]), named)


def _typed(times: Any, kind: Kind) -> "pl.Series":
    """Dates and durations take the coarsest unit that holds them."""
    import polars as pl

    if kind == "number":
        return pl.Series(times.tolist(), strict=False) if times.dtype == object else pl.Series(times)
    ticks = ({"D": DAY} if kind == "date" else {}) | {"us": 1000, "ns": 1}
    unit, tick = next((unit, tick) for unit, tick in ticks.items() if not (times % tick).any())
    return pl.Series((times // tick).astype(np.int64).view(f"{'M' if kind == 'date' else 'm'}8[{unit}]"))
