"""The sums of windows: stretches of rows that are held in memory, in some order.

A window's sums are those of the one before, plus the rows that enter and less those that leave. Nothing is
rounded, so nothing drifts, and the cost for each row does not depend on the window's length.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np

from sumsq.additive import joined
from sumsq.columns import Ints, Labels, Mask, Numbers, Rows
from sumsq.formula import Design, Reader
from sumsq.messages import Message
from sumsq.passes.data import READING, Data
from sumsq.passes.in_memory import check_size, data_of
from sumsq.passes.precision import TRAITS, traits_of
from sumsq.passes.stacking import stacked_labels, stacked_numbers, stacked_rows
from sumsq.passes.statistics import SufficientStatistics, of_batch
from sumsq.passes.subsets import Subsets, variables
from sumsq.passes.timeline import place_among, present
from sumsq.sources import Kind, Source
from sumsq.sums.stack import Stack

HELD_TOTALS = 1 << 17  # of windows' columns that are held at a time
MIN_WINDOWS_AT_A_TIME = 512  # windows in a lot, even of a wide model
MAX_REPEATED = 1 << 17  # rows that are written out at a time, once for each window that they are in
SIGN = " sign"  # 1 for a row that enters and −1 for one that leaves


@dataclass(frozen=True, eq=False)
class HeldRows:
    """The usable rows of a source, and the group and the time of every row."""

    statistics: SufficientStatistics
    reader: Reader
    source: Source
    rows: Rows
    place: Callable[[int], Message]  # of each of those
    traits: Mapping[str, Any]  # of each value's precision
    chosen: Mask  # for each row of the source: whether it is in the subset, if there is one
    usable: Mask
    groups: Sequence[Labels]
    declared: Mapping[str, tuple[str, ...]]  # the user's own order of the groups
    time: Numbers | None

    def placed(self) -> Ints:
        """The positions of the chosen rows that have a group and a time, and so a place in a window."""
        return np.flatnonzero(self.chosen & present(self.time, self.groups, len(self.chosen)))

    def in_order(self, positions: Ints, ends: Ints) -> "Stretches":
        """Stretch i is the usable rows among positions[ends[i, 0] : ends[i, 1]]."""
        usable = self.usable[positions]
        order = (np.cumsum(self.usable) - 1)[positions[usable]]
        return Stretches(self, order, _totals(usable)[ends])

    def data(self, places: Ints) -> Data:
        """Some of the usable rows, as the data of an ordinary fit."""
        return data_of(
            self.rows.take(places), lambda row: self.place(int(places[row])), self.source, self.reader
        )


@dataclass(frozen=True, eq=False)
class Stretches:
    """Stretch i is the held rows order[ends[i, 0] : ends[i, 1]]."""

    held: HeldRows
    order: Ints
    ends: Ints

    def sizes(self) -> Ints:
        """The n of each."""
        ends = self.ends
        for name in self.held.statistics.design.frequency:
            ends = _totals(self.held.rows.variables[name].rounded()[self.order].astype(np.int64))[ends]
        return ends[:, 1] - ends[:, 0]

    def rows_of(self, chosen: Ints) -> Iterator[tuple[Rows, Ints]]:
        """Yield the rows of some stretches end to end, in parts, with each row's place in `chosen`."""
        starts, stops = self.ends[chosen].T
        firsts = _totals(stops - starts)
        for first in range(0, firsts[-1], MAX_REPEATED):
            counted = np.arange(first, min(first + MAX_REPEATED, firsts[-1]))
            stretch = np.searchsorted(firsts, counted, "right") - 1
            yield self.held.rows.take(self.order[starts[stretch] + counted - firsts[stretch]]), stretch

    def sums(self, chosen: Ints) -> Iterator[tuple[Ints, Subsets]]:
        """Yield the chosen stretches and their sums, some at a time."""
        statistics, ends, n = self.held.statistics, self.ends[chosen], self.sizes()[chosen]
        design = statistics.design
        traits = {name: _shared(values[self.order], ends) for name, values in self.held.traits.items()}
        step = max(
            MIN_WINDOWS_AT_A_TIME, 2 * HELD_TOTALS // (len(statistics.sums.left) * (len(design.families) + 1))
        )
        latest, before = Stack(1), ends[:1, [0, 0]]
        for first in range(0, len(ends), step):
            run = slice(first, first + step)
            places, signs, keys = _moves(np.concatenate([before, ends[run]]))
            moved = self.held.rows.take(self.order[places]).with_columns({SIGN: signs.astype(np.float64)})
            changes = Stack.of(moved, keys, len(n[run]), design.families, (SIGN, *design.weight))
            stack = changes.running(latest)
            latest, before = stack.last(), ends[run][-1:]
            yield chosen[run], Subsets(stack, n[run], {name: shared[run] for name, shared in traits.items()})


def held_rows(design: Design, source: Source, kind: Kind | None = None) -> HeldRows | None:
    """Read the rows once. For windows, `kind` is that of any time; groups have a limit on their rows.

    Returns None if there is no row.
    """
    reader, by, time = Reader.of(design, source), design.roles.groups, design.roles.time
    if time is not None and kind:
        numbers = {**reader.numbers, time: (time, kind)}
        reader = replace(reader, numbers=numbers, choosers=reader.choosers - {time})
    data = Data(source.keep(reader.request, once=True), reader, source)
    pooled = replace(design, absorbed=())  # each subset has fixed effects of its own
    frames, statistics = [], None
    for frame, more in data.scan(lambda frame: (frame, of_batch(pooled, frame)), cells=READING):
        frames.append(frame)
        statistics = more if statistics is None else statistics + more
        check_size(0 if kind else statistics.read, len(reader.numbers) + len(reader.labels))
    if statistics is None:
        return None
    usable, declared = np.zeros(statistics.read, bool), dict[str, tuple[str, ...]]()
    for frame, first in zip(frames, accumulate((frame.batch.n for frame in frames), initial=0), strict=False):
        of_batch_rows = usable[first : first + frame.batch.n]
        of_batch_rows[slice(None) if frame.positions is None else frame.positions] = True
        for name in by:
            if (labels := frame.batch.labels[name]).declared:
                declared[name] = joined(declared.get(name, ()), tuple(labels.levels))
    parts, roles = [frame.rows for frame in frames], design.roles
    factors = (
        *design.joint.factors,
        *design.effect_columns,
        *roles.cluster_columns,
        *filter(None, [roles.panel]),
    )
    return HeldRows(
        statistics=statistics,
        reader=reader,
        source=source,
        rows=stacked_rows(parts, dict.fromkeys(factors)),
        place=place_among([rows.n for rows in parts], [frame.placer for frame in frames]),
        traits={
            n: np.concatenate([traits_of(part.variables[n]) for part in parts]) for n in variables(design)
        },
        chosen=np.concatenate([np.ones(f.batch.n, bool) if f.chosen is None else f.chosen for f in frames]),
        usable=usable,
        groups=[stacked_labels([frame.batch.labels[name] for frame in frames]) for name in by],
        declared=declared,
        time=None if time is None else stacked_numbers([frame.batch.numbers[time] for frame in frames]),
    )


def _totals(counts: Ints | Mask) -> Ints:
    """The total before each place, and after the last."""
    return np.append(0, np.cumsum(counts))


def _moves(ends: Ints) -> tuple[Ints, Ints, Ints]:
    """Find the rows that either end passes, from each window to the next.

    Returns their places, +1 or −1 as each enters or leaves, and the window that each changes.
    """
    steps = np.diff(ends, axis=0)
    lengths = np.abs(steps).ravel()
    move = np.repeat(np.arange(len(lengths)), lengths)
    offsets = np.minimum(ends[:-1], ends[1:]).ravel() - (np.cumsum(lengths) - lengths)
    return offsets[move] + np.arange(len(move)), (np.sign(steps) * [-1, 1]).ravel()[move], move >> 1


def _shared(traits: Any, ends: Ints) -> Any:
    """The traits that all the values of each stretch have."""
    of_all, of_any = np.bitwise_and.reduce(traits), np.bitwise_or.reduce(traits)
    shared = np.full(len(ends), of_all, np.uint8)
    for trait in TRAITS:
        if trait & of_any & ~of_all:
            lacking = _totals(traits & trait == 0)[ends]
            shared[lacking[:, 0] == lacking[:, 1]] |= trait
    return shared
