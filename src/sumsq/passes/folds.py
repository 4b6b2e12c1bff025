"""A first pass that also keeps the sums of each fold, for cross-validation.

The usable rows are dealt like cards: each round of k rows gives one to each fold, in an order drawn from the
seed and the number of the round. So the folds are even, equal rows part ways, no period in the data lines up
with them, and a row's fold depends on nothing but how many usable rows came before it.
"""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from numbers import Integral
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sumsq.additive import Additive
from sumsq.columns import Floats, Ints, Rows
from sumsq.formula import Design, ModelFrame, spelled
from sumsq.messages import SumsqError, quoted
from sumsq.passes import threads
from sumsq.passes.data import READING, Data
from sumsq.passes.statistics import SufficientStatistics, of_batch
from sumsq.sources.cells.values import MAX_EXACT_INTEGER
from sumsq.sums import Sums, checksum, cross

SHARE = " share"  # how many of a row's copies are in a fold. No name of a user's starts with a space.
KEPT_ROWS = 1000  # rows that are kept as they are, which costs far less than the sums of wide folds


def checked_folds(folds: object, most: int) -> int:
    if not (isinstance(folds, Integral) and 2 <= int(folds) <= most):
        raise SumsqError.of("objectives.folds", value=quoted(str(folds)), most=most)
    return int(folds)


def checked_seed(seed: object) -> int:
    """A seed for `split_mix`."""
    if not (isinstance(seed, Integral) and 0 <= int(seed) < 2**64):
        raise SumsqError.of("objectives.seed", value=quoted(str(seed)))
    return int(seed)


class FoldPlan(NamedTuple):
    """How the rows are dealt to the folds."""

    folds: int
    seed: int

    def orders(self, rounds: Ints) -> Ints:
        """For each round, the place in it of each fold's row."""
        cards = rounds.astype(np.uint64)[:, None] * np.uint64(self.folds) + np.arange(self.folds, dtype="u8")
        return split_mix(cards + split_mix(np.array([self.seed], np.uint64))).argsort(axis=1)

    def members(self, start: int, count: int) -> list[Ints]:
        """For each fold, its rows among `count` that follow `start` others."""
        rounds = np.arange(start // self.folds, -(-(start + count) // self.folds))
        places = self.orders(rounds).T + (rounds * self.folds - start)
        return [place[(place >= 0) & (place < count)] for place in places]

    def shares(self, start: int, frequencies: Ints) -> Floats:
        """For each fold, how many copies of each row it gets: the same as if they were written out."""
        rounds, begun = np.divmod(start + np.append(0, np.cumsum(frequencies)), self.folds)
        dealt: Ints = rounds + (begun > self.orders(rounds).T)  # before each row, and after the last
        return np.diff(dealt, axis=1).astype(np.float64)


def split_mix(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64. It is one to one, so a round has no ties; and unlike a generator it can start anywhere."""
    values = (values + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        values = (values ^ values >> np.uint64(shift)) * np.uint64(factor)
    return np.asarray(values ^ values >> np.uint64(31))


@dataclass(frozen=True)
class Fold(Additive):
    """A fold's rows among the first KEPT_ROWS, with any copies written out, and the sums of the others."""

    rows: tuple[Rows, ...] = ()
    rest: Sums = field(default_factory=Sums)

    merge_rules: ClassVar = {"rows": operator.concat}

    def sums(self, design: Design) -> Sums:
        """The sums of all the fold's rows."""
        weight = () if design.roles.weights is None else (spelled(design.roles.weights),)
        return sum((cross(row, design.families, weight=weight) for row in self.rows), self.rest)


@dataclass(frozen=True)
class Folded(Additive):
    """The statistics of all the rows, and their folds."""

    statistics: SufficientStatistics
    folds: tuple[Fold, ...]


def folded_pass(data: Data, plan: FoldPlan) -> Folded:
    """Read the rows once, in order, and deal them to the folds. Fewer rows than folds are an error."""
    folded = threads.total(partial(_of_batch, data.design, plan), _counted(data))
    if folded is None or folded.statistics.n < plan.folds:
        count = folded.statistics.n if folded else 0
        raise SumsqError.of("objectives.few_rows", folds=plan.folds, rows=count, source=data.source.name)
    return folded


def _frequencies(design: Design, rows: Rows) -> Floats:
    return rows.variables[design.frequency[0]].rounded()


def _counted(data: Data) -> Iterator[tuple[int, int, ModelFrame]]:
    """Each batch, after the counts of the usable rows before it and in it."""
    start = 0
    for frame in data.scan(lambda frame: frame, cells=READING):
        count = _frequencies(data.design, frame.rows).sum() if data.design.frequency else frame.rows.n
        if start + count >= MAX_EXACT_INTEGER:
            raise SumsqError.of("objectives.many_copies")
        yield start, int(count), frame
        start += int(count)


def _of_batch(design: Design, plan: FoldPlan, item: tuple[int, int, ModelFrame]) -> Folded:
    """Deal one batch to the folds, given the counts of the usable rows before it and in it."""
    start, count, frame = item
    if start + count > KEPT_ROWS:
        return (_of_copies if design.frequency else _of_rows)(design, plan, start, frame)
    rows, places = frame.rows, np.arange(frame.rows.n)
    if design.frequency:
        places = places.repeat(_frequencies(design, rows).astype(np.int64))
    folds = (
        Fold((rows.take(places[members]),) if len(members) else ()) for members in plan.members(start, count)
    )
    return Folded(of_batch(design, frame), tuple(folds))


def _of_rows(design: Design, plan: FoldPlan, start: int, frame: ModelFrame) -> Folded:
    """Sum a batch fold by fold.

    The folds' statistics add up to the batch's, so no product is summed twice.
    """
    rows = frame.rows
    parts = [
        of_batch(design, ModelFrame(rows.take(members), frame.batch))
        for members in plan.members(start, rows.n)
    ]
    # What was read and left out is a fact about the batch, which the statistics of none of its rows record.
    read = of_batch(design, frame._replace(rows=rows.take(slice(0))))
    facts = {
        name: getattr(read, name)
        for name in ("read", "weightless", "excluded", "gaps", "missing", "meanings")
    }
    facts["checksum"] = checksum(rows)
    whole = replace(reduce(operator.add, parts), incomplete=read.incomplete - rows.n, **facts)
    return Folded(whole, tuple(Fold(rest=part.sums) for part in parts))


def _of_copies(design: Design, plan: FoldPlan, start: int, frame: ModelFrame) -> Folded:
    """Sum a batch whose rows have frequencies, with each row weighted by its copies in each fold."""
    rows, weights = frame.rows, design.roles.weights
    weight = (SHARE,) if weights is None else (SHARE, spelled(weights))
    folds = (
        cross(rows.with_columns({SHARE: share}).take(share > 0), design.families, weight=weight)
        for share in plan.shares(start, _frequencies(design, rows).astype(np.int64))
    )
    return Folded(of_batch(design, frame), tuple(Fold(rest=fold) for fold in folds))
