"""One fit for each group of rows: solved together from one pass, or else each as an ordinary fit."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sumsq.columns import Ints
from sumsq.estimators.pipeline import CheckedCall
from sumsq.estimators.result import Objective
from sumsq.estimators.subsets.keys import kind_of, ranked
from sumsq.estimators.subsets.ordinary import fit_each
from sumsq.estimators.subsets.robust import InfluenceJob, Totals
from sumsq.estimators.subsets.tables import (
    FitTable,
    assembled,
    batched_rows,
    checked_table,
    frame_of,
    problem_of,
)
from sumsq.estimators.subsets.together import can_batch
from sumsq.messages import Message, SumsqError
from sumsq.passes import Data
from sumsq.passes.data import TOTALLING
from sumsq.passes.subsets import group_pass
from sumsq.passes.timeline import present
from sumsq.passes.windows import held_rows
from sumsq.regression.options import Options
from sumsq.regression.sample import EstimationSample
from sumsq.sums import Keys

if TYPE_CHECKING:
    import polars as pl


class GroupFits(NamedTuple):
    """The fits of all the groups, before they are put in order."""

    keys: Keys
    declared: dict[str, tuple[str, ...]]  # the user's own order of the groups
    parts: Sequence[tuple[Ints, "pl.DataFrame"]]  # tidy rows, each with its group's place among the keys
    notes: Sequence[Message]


def grouped(objective: Objective, options: Options, level: float) -> FitTable:
    """The table of `by_group`."""
    if options.by is None or (isinstance(options.by, list | tuple) and not options.by):
        raise SumsqError.of("subsets.by_missing")
    call = checked_table(objective, options, level, ())
    kinds = {name: kind_of(call.source, name) for name in call.design.roles.groups}
    fits = _together(call, level) if can_batch(call) else _one_by_one(call, level)
    ranks, columns = ranked(fits.keys, kinds, fits.declared)
    names, table = assembled([(ranks[places], rows) for places, rows in fits.parts], list(columns.items()))
    return FitTable(call.design, names, table, fits.notes, call.choice, objective, level)


def _together(call: CheckedCall, level: float) -> GroupFits:
    """Fit the groups from their sums, with a second pass for any robust errors. No row is held."""
    rows = Data.of(call.design, call.source, once=not call.choice.needs_rows)
    sums = group_pass(rows)
    problem = problem_of(sums.statistics if sums else None, call.source)
    assert sums
    keys = sums.groups.keys

    def total(job: InfluenceJob) -> Totals:
        return EstimationSample(problem, rows).total(partial(job.on_groups, keys), cells=TOTALLING // 2)

    parts = list(batched_rows(call, problem, sums.subsets(), level, total))
    return GroupFits(keys, dict(problem.statistics.declared), parts, problem.notes)


def _one_by_one(call: CheckedCall, level: float) -> GroupFits:
    """Hold the rows, and fit each group as an ordinary model."""
    held = held_rows(call.design, call.source)
    problem = problem_of(held.statistics if held else None, call.source)
    assert held
    positions = np.flatnonzero(held.chosen & present(None, held.groups, len(held.chosen)))
    group_of, keys = Keys.among([column.take(positions) for column in held.groups], len(positions))
    stops = np.cumsum(np.bincount(group_of))
    ends = np.column_stack([np.append(0, stops[:-1]), stops])
    groups = held.in_order(positions[np.argsort(group_of, kind="stable")], ends)
    places, columns, notes = fit_each(call, groups, np.arange(len(keys)), problem.levels, level)
    return GroupFits(keys, dict(held.declared), [(places, frame_of(columns))], [*problem.notes, *notes])
