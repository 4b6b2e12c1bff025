"""One absorbed effect: its levels, and the totals of any column at each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sumsq.columns import ONE, Cell, Ints, Label, Rows
from sumsq.exact.limbs import Limbs, added
from sumsq.formula import Design
from sumsq.passes.level_totals import COUNT, Grouping, LevelTotals
from sumsq.sums import Keyed, Keys


class Entries(NamedTuple):
    """Totals for the pairs of a level and a category that occur."""

    totals: Keyed
    level: Ints  # of each pair, among the effect's
    category: Ints  # and among `categories`
    categories: list[Cell]


@dataclass(frozen=True, eq=False)
class Effect:
    """One of a design's absorbed effects, over the totals by level that the first pass made."""

    design: Design
    index: int
    source: LevelTotals

    @classmethod
    def all(cls, design: Design, totals: LevelTotals) -> tuple["Effect", ...]:
        return tuple(cls(design, index, totals) for index in range(len(design.absorbed)))

    @property
    def name(self) -> str:
        return self.design.effect_names[self.index]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.design.absorbed[self.index]

    @property
    def plain(self) -> Keyed:
        """The totals of the columns that have no category."""
        return self.source.parts[Grouping(self.index)]

    @property
    def keys(self) -> Keys:
        return self.plain.keys

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def weights(self) -> Limbs:
        return self.plain[ONE]

    @cached_property
    def of_cells(self) -> Ints:
        """Each cell's level."""
        columns = dict(zip(self.design.effect_columns, self.source.cells.keys.columns, strict=True))
        return self.keys.find([columns[name] for name in self.columns])

    @cached_property
    def sizes(self) -> Ints:
        """Each level's count of rows."""
        if self.design.roles.weights is None:
            return self.weights.floats().astype(np.int64)
        return added([(self.source.cells[COUNT], self.of_cells)], len(self)).floats().astype(np.int64)

    def places(self, rows: Rows) -> Ints:
        """Each row's level; −1 for one that was not fitted."""
        return self.keys.find([rows.factors[name] for name in self.columns])

    @cached_property
    def entries(self) -> Mapping[tuple[str, ...], Entries]:
        """For each set of factors that a term has, its totals at the pairs of a level and a category."""
        entries, width = {}, len(self.columns)
        for (index, factors), totals in self.source.parts.items():
            if index == self.index and factors:
                category, keys = Keys.among(totals.keys.columns[width:], len(totals))
                cells = [tuple(zip(factors, key, strict=True)) for key in keys]
                entries[factors] = Entries(
                    totals, self.keys.find(totals.keys.columns[:width]), category, cells
                )
        return entries

    def determines(self, factor: str) -> bool:
        """Whether each level has just one level of a category in the terms, as a town has one region."""
        for factors, entries in self.entries.items():
            if factor in factors:
                level_numbers = np.unique(
                    [dict(cell)[factor] for cell in entries.categories], return_inverse=True
                )[1]
                return len(np.unique(level_numbers[entries.category] * len(self) + entries.level)) == len(
                    self
                )
        return False

    def totals(self, labels: Sequence[Label], places: Ints | None = None) -> list[Limbs]:
        """Each column's totals at some distinct levels, or at all."""
        places = np.arange(len(self)) if places is None else places
        slots = np.full(len(self), -1)
        slots[places] = np.arange(len(places))
        by_label = {label: self.plain[label].take(places) for label in labels if not label.cell}
        for totals, level, category, cells in self.entries.values():
            chosen = np.flatnonzero(slots.take(level) >= 0)
            spots = category.take(chosen) * len(places) + slots.take(level.take(chosen))
            for (_, monomial), column in totals.columns.items():
                dense = added([(column.take(chosen), spots)], len(cells) * len(places))
                blocks = dense.limbs.reshape(len(dense.limbs), len(cells), len(places)).swapaxes(0, 1)
                by_label |= {
                    Label(c, monomial): Limbs(b, dense.lowest) for c, b in zip(cells, blocks, strict=True)
                }
        zeros = Limbs(np.zeros((1, len(places)), np.int64), 0)
        return [by_label.get(label, zeros) for label in labels]

    def chunks(self, places: Ints, most: int) -> Iterator[Ints]:
        """Some levels at a time, so few that they have at most so many totals."""
        width = len(self.plain.columns) + sum(
            len(entry.categories) * len(entry.totals.columns) for entry in self.entries.values()
        )
        step = max(1, most // width)
        return (places[start : start + step] for start in range(0, len(places), step))
