"""Rows that are alone at a level of a fixed effect, which therefore fits them perfectly.

Such a row is its level's totals, and its cell names its other levels. So it is taken out of every sum with no
look at the rows. That can leave another row alone, so singletons go in rounds.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, product

import numpy as np

from sumsq.columns import ONE, Ints, Label, Labels, Mask, Numerals, Rows
from sumsq.exact import Exact
from sumsq.exact.limb_products import cross
from sumsq.exact.limbs import BITS, Limbs, added, carried, table
from sumsq.passes import SufficientStatistics
from sumsq.passes.level_totals import Grouping, LevelTotals
from sumsq.regression.effects.constants import MAX_HELD_TOTALS
from sumsq.regression.effects.dummies import Dummies
from sumsq.regression.effects.effect import Effect
from sumsq.regression.effects.refinement import RefinedEffects
from sumsq.sums import Keyed, Keys, Sums, total_of


@dataclass(frozen=True, eq=False)
class Singletons:
    """The singletons of some effects, whose levels are numbered together, in the order of the effects."""

    effects: Sequence[Effect]

    @cached_property
    def _starts(self) -> list[int]:
        return list(np.cumsum([0, *map(len, self.effects)]).tolist())

    def _levels(self, cells: Ints) -> Ints:
        """The levels of some cells, with a row for each effect."""
        return np.array([effect.of_cells[cells] + self._starts[effect.index] for effect in self.effects])

    @cached_property
    def rounds(self) -> list[tuple[Ints, Ints]]:
        """The cells that go in each round, and the level at which each is alone."""
        sizes = np.concatenate([effect.sizes for effect in self.effects])
        alone, rounds = np.flatnonzero(sizes == 1), list[tuple[Ints, Ints]]()
        # The numbers of a level's cells, added up, are the number of its last one in the end.
        numbers = np.zeros_like(sizes)
        for effect in self.effects if len(alone) else ():
            np.add.at(numbers[self._starts[effect.index] :], effect.of_cells, np.arange(len(effect.of_cells)))
        while len(alone):
            cells, first = np.unique(numbers[alone], return_index=True)
            rounds.append((cells, alone[first]))
            levels = self._levels(cells).ravel()
            np.subtract.at(sizes, levels, 1)
            np.subtract.at(numbers, levels, np.tile(cells, len(self.effects)))
            alone = levels[sizes[levels] == 1]
        return rounds

    @cached_property
    def cells(self) -> Ints:
        """Each singleton's cell."""
        return np.concatenate([cells for cells, _ in self.rounds])

    @property
    def weights(self) -> Limbs:
        return self.effects[0].source.cells[ONE].take(self.cells)

    def values(self, totals: Sequence[Limbs]) -> Limbs:
        """Each singleton's share of a column, given the column's totals for each effect."""
        spans = [slice(*ends) for ends in pairwise(self._starts)]
        left, pieces = added(list(zip(totals, spans, strict=True)), self._starts[-1]), []
        for cells, alone in self.rounds:
            # Carrying in each round keeps the limbs from doubling along a chain. The top one takes the rest.
            values = left.limbs[:, alone]
            for t in range(len(values) - 1):
                values[t + 1] += values[t] >> BITS
                values[t] &= (1 << BITS) - 1
            pieces.append(values)
            for levels, (total, limb) in product(self._levels(cells), zip(left.limbs, values, strict=True)):
                np.subtract.at(total, levels, limb)
        return Limbs(carried(np.concatenate(pieces, axis=1), BITS), left.lowest)

    @cached_property
    def plain(self) -> Mapping[Label, Limbs]:
        """The singletons' weighted values of the columns that have no category."""
        labels = self.effects[0].plain.columns
        return {label: self.values([effect.plain[label] for effect in self.effects]) for label in labels}

    def of_categories(self, factors: tuple[str, ...]) -> tuple[list[Labels], dict[Label, Limbs]]:
        """Each singleton's levels of some factors, and its weighted values of their monomials."""
        parts = [effect.entries[factors] for effect in self.effects]

        def values(columns: Sequence[Limbs]) -> Limbs:
            pairs = zip(self.effects, parts, columns, strict=True)
            return self.values([added([(column, part.level)], len(effect)) for effect, part, column in pairs])

        # A category's number is one more column: its weighted value, over the weight.
        numbers = {cell: number for number, cell in enumerate(parts[0].categories)}
        numbered = []
        for totals, _, category, cells in parts:
            weights = totals[ONE].trimmed()
            numbered.append(
                Limbs(weights.limbs * np.array([numbers[c] for c in cells])[category], weights.lowest)
            )
        numbered_values = table([values(numbered), self.weights]).numerators
        sample = np.empty(len(numbers), np.int64)
        sample[parts[0].category] = np.arange(len(parts[0].category))
        entries = sample[(numbered_values[:, 0] // numbered_values[:, 1]).astype(np.int64)]
        levels = [column.take(entries) for column in parts[0].totals.keys.columns[-len(factors) :]]
        return levels, {
            label: values([part.totals[label] for part in parts]) for label in parts[0].totals.columns
        }

    def totals(self) -> tuple[LevelTotals, Effect]:
        """Split the totals in two: those of the other rows, and the singletons as an effect with a level for
        each.
        """
        whole, design, count = self.effects[0].source, self.effects[0].design, len(self.cells)
        one_each = Labels(np.arange(count), Numerals(np.arange(count)))
        columns = dict(zip(design.effect_columns, whole.cells.keys.columns, strict=True))
        kept, lone = {}, {}
        for factors in dict.fromkeys(part.factors for part in whole.parts):
            levels, values = self.of_categories(factors) if factors else ([], self.plain)
            lone[Grouping(0, factors)] = Keyed(Keys((one_each, *levels), count), values)
            for effect in self.effects:
                totals = whole.parts[part := Grouping(effect.index, factors)]
                places = totals.keys.find(
                    [*(columns[name].take(self.cells) for name in effect.columns), *levels]
                )
                remaining = {
                    label: added([(column, slice(None)), (-values[label], places)], len(totals))
                    for label, column in totals.columns.items()
                }
                kept[part] = Keyed(totals.keys, remaining).take(remaining[ONE].nonzero())
        others: Mask = np.ones(len(whole.cells), bool)
        others[self.cells] = False
        rows = Effect(replace(design, absorbed=((" row",),)), 0, LevelTotals(parts=lone))
        return LevelTotals(whole.cells.take(others), kept), rows


def sums_of(rows: Effect, labels: Sequence[Label]) -> Sums:
    """The sums between some labels, over an effect with one row at each level: Σ (w·z)·(w·z)'/w."""
    total = Exact.zeros(len(labels), len(labels))
    for some in rows.chunks(np.arange(len(rows)), MAX_HELD_TOTALS // 16):
        weighted = values = rows.totals(labels, some)
        if rows.design.roles.weights is not None:  # z is a binary fraction, so the corrections come to an end
            values = list(
                RefinedEffects.of(Dummies.alone(rows.weights.take(some)), weighted, math.inf).solution
            )
        total += cross(values, weighted)
    return Sums(tuple(labels), tuple(labels), total)


def without_singletons(statistics: SufficientStatistics) -> SufficientStatistics:
    """Take the singletons out of some statistics."""
    singletons = Singletons(Effect.all(statistics.design, statistics.level_totals))
    if not singletons.rounds:
        return statistics
    (kept, rows), count = singletons.totals(), len(singletons.cells)
    logs = Rows(count, {}, {}).with_columns({" log": np.log(singletons.weights.floats())})
    sums = statistics.sums - sums_of(rows, statistics.sums.left)
    # A level of a category goes too, if only singletons had it.
    cells = {label.cell for label in sums.left if not label.monomial and sums[ONE, label]}
    labels, present = tuple(label for label in sums.left if label.cell in cells), set().union(*cells)

    def remaining(levels: Mapping[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        return {
            name: tuple(level for level in its_levels if (name, level) in present)
            for name, its_levels in levels.items()
        }

    return replace(
        statistics,
        sums=Sums(labels, labels, sums.block(labels, labels)),
        levels=remaining(statistics.levels),
        declared=remaining(statistics.declared),
        n=statistics.n - count,
        log_weights=statistics.log_weights - total_of(logs, (" log",)),
        level_totals=kept,
        singletons=statistics.singletons + count,
    )
