"""Which rows each fold holds out, and which it is fitted to: at random, by group, or forward in time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sumsq.columns import Floats, Ints
from sumsq.estimators.result import Result
from sumsq.formula import ModelFrame, spelled
from sumsq.formula.absorbed import effect_name
from sumsq.messages import Message, SumsqError, joined, quoted
from sumsq.passes.calendars import exact_values
from sumsq.passes.folds import FoldPlan, checked_folds, checked_seed
from sumsq.regression.roles import reclustered
from sumsq.regression.sample import EstimationSample
from sumsq.sums import Keys

USUAL_FOLDS, MAX_FOLDS = 10, 5000
Blocks: TypeAlias = NDArray[np.int16]  # which NumPy sorts in linear time


@dataclass(frozen=True)
class Folds:
    """The arrays have an entry for each row of the input."""

    count: int
    note: Message  # on how they were dealt
    copies: Floats  # that were fitted: 0 for a row that was left out
    blocks: Blocks | None  # each row's fold; None where the copies of one row are dealt apart
    shares: Floats | None = None  # and then, the copies in each fold
    is_forward: bool = False  # block 0 is then never held out, and each other is predicted from the earlier

    @property
    def scored(self) -> range:
        return range(self.is_forward, self.count + self.is_forward)

    def held_out(self, fold: int) -> Floats:
        return self.copies * (self.blocks == fold) if self.shares is None else np.asarray(self.shares[fold])

    def fitted(self, fold: int) -> Floats:
        if self.is_forward and self.blocks is not None:
            return self.copies * (self.blocks < fold)
        return self.copies - self.held_out(fold)


def dealt(result: Result, folds: Any, groups: Any, seed: Any) -> Folds:
    """Deal a fit's rows. With no count of `folds` there are ten, or as many as the rows allow."""
    wanted, seed = None if folds is None else checked_folds(folds, MAX_FOLDS), checked_seed(seed)
    data, copies, time = result.rows(), _copies(result), result.design.roles.time

    def count_for(units: int, what: str) -> int:
        if units < (wanted or 2):
            raise SumsqError.of(f"choosing.few_{what}", count=units, folds=wanted or 2)
        return wanted or min(USUAL_FOLDS, units)

    used, blocks = np.flatnonzero(copies), np.zeros(len(copies), np.int16)
    if groups is not None:
        design, grouped = reclustered(result.design, data, groups)
        way = design.roles.cluster_columns
        units = _group_numbers(EstimationSample(result.problem, grouped), way)
        count = count_for(int(units.max()) + 1, "groups")
        blocks[used] = _at_random(FoldPlan(count, seed), int(units.max()) + 1)[units]
        key = "choosing.by_group" if isinstance(groups, str) else "choosing.by_given_group"
        note = Message(key, folds=count, column=quoted(effect_name(way)), seed=seed)
        return Folds(count, note, copies, blocks)
    if time is not None:
        if seed:
            raise SumsqError.of("choosing.seed_in_time")
        times = _of_rows(result.sample, lambda frame: exact_values(frame.rows.variables[spelled(time)]))
        distinct, places = np.unique(times, return_inverse=True)
        # The first stretch is only fitted, and so needs more rows than the model has parameters.
        parameters = result.n - result.problem.df_total + len(result.names)
        least = int(np.searchsorted(np.bincount(places, copies[used]).cumsum(), parameters, "right")) + 1
        count = count_for(max(len(distinct) - least, 0), "times")
        first = max(least, len(distinct) // (count + 1))
        blocks[used] = np.maximum(1 + (places - first) * count // (len(distinct) - first), 0)
        return Folds(
            count, Message("choosing.in_time", folds=count, column=quoted(time)), copies, blocks, None, True
        )
    plan = FoldPlan(count_for(result.n, "rows"), seed)
    note = Message("choosing.at_random", folds=plan.folds, seed=seed)
    if clusters := result.design.roles.cluster_names:
        hint = Message("choosing.across_clusters", column=quoted(clusters[0]))
        note = joined(note, hint)
    if result.design.frequency:
        return Folds(plan.folds, note, copies, None, plan.shares(0, copies.astype(np.int64)))
    blocks[used] = _at_random(plan, len(used))
    return Folds(plan.folds, note, copies, blocks)


def _copies(result: Result) -> Floats:
    frequency, read = result.design.frequency, result.problem.whole.read
    if not frequency and result.n == read:
        return np.ones(read)

    def of_batch(frame: ModelFrame) -> Floats:
        return frame.spread(
            frame.rows.variables[frequency[0]].rounded() if frequency else np.ones(frame.rows.n)
        )

    return np.asarray(np.nan_to_num(_of_rows(result.sample, of_batch)))


def _of_rows(sample: EstimationSample, job: Callable[[ModelFrame], Any]) -> Any:
    return np.concatenate(list(sample.scan(job)))


def _at_random(plan: FoldPlan, count: int) -> Blocks:
    blocks = np.empty(count, np.int16)
    for fold, members in enumerate(plan.members(0, count)):
        blocks[members] = fold
    return blocks


def _group_numbers(sample: EstimationSample, columns: tuple[str, ...]) -> Ints:
    """Each fitted row's group, numbered in the order of the groups' names and so not by that of the rows."""

    def of_batch(frame: ModelFrame) -> tuple[Ints, list[Any]]:
        places, keys = Keys.of(frame.rows, columns)
        return places, list(keys.take(np.arange(len(keys))))

    batches = list(sample.scan(of_batch))
    numbers = {key: number for number, key in enumerate(sorted({key for _, keys in batches for key in keys}))}
    return np.concatenate(
        [np.array([numbers[key] for key in keys], np.int64)[places] for places, keys in batches]
    )
