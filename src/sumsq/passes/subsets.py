"""The sums of many subsets of the rows, and the pass that gives those of groups."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from sumsq.additive import Additive
from sumsq.columns import ONE, Floats, Ints, Label, Numbers, Rows, ascending
from sumsq.exact.limbs import Limbs
from sumsq.formula import Design, ModelFrame, spelled
from sumsq.messages import Message, SumsqError, quoted
from sumsq.passes.data import READING, Data
from sumsq.passes.precision import GLANCE_VALUES, TRAITS, epsilons, traits_of
from sumsq.passes.statistics import SufficientStatistics, of_batch
from sumsq.sums import Keyed, Keys, engine
from sumsq.sums.stack import Stack

MAX_PAIRS = 20_000_000  # of a group and a category's column
COUNT = Label((), (" n",))  # no name of a user's starts with a space


@dataclass(frozen=True, eq=False)
class Subsets:
    """All that a fit needs to know of each of many sets of rows."""

    stack: Stack
    n: Ints  # rows, each as often as its frequency says
    traits: Mapping[str, Any]  # of each variable's precision: the rank rule judges a subset by its own rows

    def take(self, places: Ints) -> "Subsets":
        traits = {name: values[places] for name, values in self.traits.items()}
        return Subsets(self.stack.take(places), self.n[places], traits)

    def epsilons(self, design: Design) -> dict[str, Floats]:
        """The relative rounding that each variable may carry, in each subset."""

        def size(name: str) -> Floats:
            return np.sqrt(self.stack[Label((), (name, name))].floats() / self.stack[ONE].floats())

        return epsilons(design, self.traits, size)


def variables(design: Design) -> list[str]:
    """The variables of the terms and the response, and the columns that they are computed from."""
    used = (name for family in design.families for name in family.monomial)
    return list(dict.fromkeys([*used, *map(spelled, design.numeric)]))


def lacking(name: str, trait: int) -> Label:
    """The count of batches in which some value of a variable lacks a trait."""
    return Label((), (f" {trait} {name}",))


@dataclass(frozen=True)
class GroupSums(Additive):
    """The statistics of all the rows, and each group's own sums and counts."""

    statistics: SufficientStatistics
    groups: Keyed

    @property
    def notes(self) -> tuple[Message, ...]:
        return self.statistics.notes

    def with_notes(self, notes: tuple[Message, ...]) -> "GroupSums":
        return replace(self, statistics=self.statistics.with_notes(notes))

    def subsets(self) -> Subsets:
        """Split each group's totals into its sums, its n and its traits."""
        columns, count = self.groups.columns, len(self.groups)
        traits = {name: np.full(count, sum(TRAITS), np.uint8) for name in variables(self.statistics.design)}
        marks = {lacking(name, trait): (name, trait) for name in traits for trait in TRAITS}
        for label in marks.keys() & columns.keys():
            name, trait = marks[label]
            traits[name][columns[label].limbs[0] != 0] -= trait
        sums = {label: column for label, column in columns.items() if label not in marks and label != COUNT}
        return Subsets(Stack(count, sums), self.groups[COUNT].floats().astype(np.int64), traits)


def group_pass(data: Data) -> GroupSums | None:
    """Read the rows once. Returns None if there was not even a batch."""
    sums = data.total(partial(_groups_of, data.reader.labels, data.design), cells=READING, unchecked=True)
    if sums:
        check_size(sums.statistics, len(sums.groups))
    return sums


def _groups_of(columns: Mapping[str, str], design: Design, frame: ModelFrame) -> GroupSums:
    """Sum one batch, as a whole and by group."""
    statistics, by = of_batch(design, frame), design.roles.groups
    codes, keys = Keys.of(frame.rows, by)
    check_size(statistics, len(keys))
    groups = Keyed(keys, _totals(design, frame.rows, codes, len(keys))) if frame.rows.n else Keyed()
    all_rows = Rows(frame.batch.n, {}, {name: frame.batch.labels[columns[name]] for name in by})
    if frame.positions is not None:  # a group is listed even if none of its rows can be used
        known = [labels.codes >= 0 for labels in all_rows.factors.values()]
        named = all_rows.take(np.all(known if frame.chosen is None else [*known, frame.chosen], axis=0))
        if len(listed := Keys.of(named, by)[1]) > len(groups):
            groups += Keyed(listed)
    declared = {name: tuple(labels.levels) for name, labels in all_rows.factors.items() if labels.declared}
    return GroupSums(replace(statistics, declared={**statistics.declared, **declared}), groups)


def _totals(design: Design, rows: Rows, codes: Ints, count: int) -> dict[Label, Limbs]:
    """Each group's sums, its n, and the traits that its values lack. Every group has a row."""
    sizes, order = np.bincount(codes), ascending(codes)
    rows = Rows(rows.n, rows.variables, {name: rows.factors[name] for name in design.factors}).take(order)
    codes = np.repeat(np.arange(count), sizes)
    totals = dict(Stack.of(rows, codes, count, design.families, design.weight).columns)
    frequency = design.frequency
    totals[COUNT] = engine.totals(rows, [frequency], codes, count)[0]
    for name in variables(design):
        shared = _shared_traits(rows.variables[name], sizes)
        for trait in TRAITS:
            if (lacks := shared & trait == 0).any():
                totals[lacking(name, trait)] = Limbs(lacks[None].astype(np.int64), 0)
    return totals


def _shared_traits(column: Numbers, sizes: Ints) -> Any:
    """The traits that all the values of each run have. Mostly its first few show that there are none."""
    starts = np.cumsum(sizes) - sizes
    if column.stored == "integer":
        return traits_of(column.take(starts))
    if 2 * GLANCE_VALUES * len(sizes) > sizes.sum():
        return np.bitwise_and.reduceat(traits_of(column), starts)
    heads = starts + np.minimum(np.arange(GLANCE_VALUES)[:, None], sizes - 1)
    shared = np.bitwise_and.reduce(traits_of(column.take(heads)))
    if (may_have := shared != 0).any():
        values, sizes = column.take(np.repeat(may_have, sizes)), sizes[may_have]
        shared[may_have] = np.bitwise_and.reduceat(traits_of(values), np.cumsum(sizes) - sizes)
    return shared


def check_size(statistics: SufficientStatistics, groups: int) -> None:
    """Refuse too many pairs of a group and a level, since every group holds totals even for the levels it
    lacks.
    """
    columns = sum(bool(label.cell) for label in statistics.sums.left)
    if groups * columns > MAX_PAIRS:
        name = max(statistics.levels, key=lambda name: len(statistics.levels[name]))
        raise SumsqError.of(
            "subsets.too_many_levels", groups=groups, columns=columns, name=quoted(name), limit=MAX_PAIRS
        )
