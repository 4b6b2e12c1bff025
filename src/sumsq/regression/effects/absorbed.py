"""Fixed effects, absorbed with no dummies: the sums of a model's columns, less what the effects fit of them.

One effect fits each level's mean, which turns Z'WZ into Z'WZ − Σ b·b'/W, where b is a level's total of the
columns and W its total weight. `effects.means` works that out exactly where the weights allow. Otherwise, and
for several effects, `effects.refinement` refines the fit against the exact totals.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, reduce
from itertools import combinations

import numpy as np

from sumsq.columns import ONE, Floats, Ints, Label, Mask, Rows
from sumsq.exact import Exact
from sumsq.exact.limbs import BITS, Limbs, added, table
from sumsq.messages import Message, SumsqError, listed, quoted
from sumsq.regression.effects import leverage
from sumsq.regression.effects.base import FixedEffects
from sumsq.regression.effects.cell_matrix import MAX_DENSE_LEVELS, MAX_ENTRIES
from sumsq.regression.effects.constants import MAX_HELD_TOTALS, LevelEffects, LevelFit
from sumsq.regression.effects.dummies import Dummies
from sumsq.regression.effects.effect import Effect
from sumsq.regression.effects.means import by_weight, explained_exactly
from sumsq.regression.effects.refinement import RefinedEffects, hidden_relations, relations
from sumsq.sums import Sums

BITS_OF_SUMS = 110  # to which the effects are refined for the Gram matrix, which then has twice as many
BITS_OF_ROWS = 200  # and for rows that are to be correctly rounded
MAX_UNKNOWNS = 50_000_000  # the levels of several effects, times the columns


@dataclass(frozen=True, eq=False)
class Absorbed(FixedEffects):
    """One fixed effect or several. What is solved for is kept, and goes with a job to a worker."""

    members: tuple[Effect, ...]
    labels: Sequence[Label] = ()  # of all the model's columns
    more_bits: int = 0  # that the model will cancel

    @property
    def _lone(self) -> Effect | None:
        """The effect, if there is just one: what it fits is then its totals over its weights."""
        return self.members[0] if len(self.members) == 1 else None

    @cached_property
    def _dummies(self) -> Dummies:
        weights = self.members[0].source.cells[ONE].trimmed()
        return Dummies(list(map(len, self.members)), [effect.of_cells for effect in self.members], weights)

    @cached_property
    def _by_weight(self) -> tuple[Ints, list[int]] | None:
        """A lone effect's levels grouped by their weights, if its means can be exact."""
        return by_weight(self._lone.weights) if self._lone else None

    @property
    def rank(self) -> int:
        return self.df if self._lone else int(self._dummies.free.sum())

    @property
    def true_rank(self) -> int:
        return (
            self.rank
            if self._lone or self._dummies.is_ranked
            else self.rank - hidden_relations(self._dummies)
        )

    @property
    def bits(self) -> int | None:
        return None if self._by_weight else BITS_OF_SUMS + self._spare_bits

    @cached_property
    def _spare_bits(self) -> int:
        """The rank rule judges a product with its variables centred, which can cancel 53 bits of each."""
        return 53 * min(max(0, *(len(label.monomial) - 1 for label in self.labels)), 20) + self.more_bits

    @cached_property
    def _varying(self) -> list[Label]:
        """The columns to solve for, in an order of their own. The effects fit the constant exactly."""
        return sorted(label for label in self.labels if label != ONE)

    def within(self, sums: Sums) -> Sums:
        """The sums of the columns, less what the effects fit of each."""
        labels = tuple(self._varying)
        whole = sums.block(labels, labels)
        remainder = whole - self._explained
        if self.bits:  # what is left of a column that the effects fit exactly is only the refinement's error
            is_fitted = (remainder.diagonal() * 4 ** (self.bits - 10) - whole.diagonal()).numerators <= 0
            remainder.numerators[is_fitted] = remainder.numerators[:, is_fitted] = 0
        return Sums(sums.left, sums.left, Sums(labels, labels, remainder).block(sums.left, sums.left))

    @cached_property
    def _explained(self) -> Exact:
        """The Gram matrix of what the effects fit of the varying columns."""
        effect, labels = self._lone, self._varying
        if effect is None:
            return self._coarse.explained(self._totals())
        return reduce(Exact.__add__, self._explained_in_chunks(effect, labels))

    def _explained_in_chunks(self, effect: Effect, labels: Sequence[Label]) -> Iterator[Exact]:
        """What a lone effect explains, some levels at a time, since its levels are independent."""
        if self._by_weight:
            places, weights = self._by_weight
            order = np.argsort(places.astype(np.min_scalar_type(len(weights))), kind="stable")
            for levels in effect.chunks(order, MAX_HELD_TOTALS):
                yield explained_exactly(
                    effect.totals(labels, levels), places[levels], weights, effect.weights.lowest
                )
            return
        bits = BITS_OF_SUMS + self._spare_bits
        for levels in effect.chunks(np.arange(len(effect)), max(MAX_HELD_TOTALS // 128, 1024 * len(labels))):
            totals, dummies = (
                effect.totals(labels, levels),
                Dummies.alone(effect.weights.take(levels).trimmed()),
            )
            yield RefinedEffects.of(dummies, totals, bits).explained(totals)

    def _totals(self) -> list[Limbs]:
        """B = D'WZ: each varying column's totals, at the levels of all the effects."""
        count, columns = sum(map(len, self.members)), len(self._varying)
        if count * columns > MAX_UNKNOWNS:
            raise SumsqError.of("effects.unknowns", levels=count, columns=columns, most=MAX_UNKNOWNS)
        by_column = zip(*(effect.totals(self._varying) for effect in self.members), strict=True)
        return [added(list(zip(column, self._dummies.spans, strict=True)), count) for column in by_column]

    @cached_property
    def _coarse(self) -> RefinedEffects:
        """The effects, refined far enough for the Gram matrix."""
        return RefinedEffects.of(self._dummies, self._totals(), BITS_OF_SUMS + self._spare_bits)

    @cached_property
    def _fine(self) -> RefinedEffects:
        """The effects, refined far enough for single rows.

        A light row counts for little in the equations, but its own prediction must be right too.
        """
        return self._coarse.refined(BITS_OF_ROWS + self._spare_bits + self._dummies.spread)

    def of(self, labels: Sequence[Label], matrix: Exact) -> list[LevelEffects]:
        return [LevelEffects(self, effect, labels, matrix) for effect in self.members]

    def fitted(self, effect: Effect, labels: Sequence[Label], places: Ints, fine: bool) -> LevelFit:
        """What one of the effects fits of each column, at some distinct levels."""
        if self._lone:
            return LevelFit(effect.totals(labels, places), effect.weights.take(places))
        solution = (self._fine if fine else self._coarse).solution
        columns, size = dict(zip(self._varying, solution, strict=True)), len(self._dummies.free)
        zeros, ones = (Limbs(np.zeros((1, size), np.int64), 0) for _ in range(2))
        ones.limbs[0, self._dummies.spans[self._dummies.needed[0]]] = 1
        chosen = [ones if label == ONE else columns.get(label, zeros) for label in labels]
        exponents = [column.exponent() for column in chosen]
        chosen = [column.take(places + self._dummies.spans[effect.index].start) for column in chosen]
        if not fine:  # the last bits depend on the machine, and must not decide a tie
            chosen = [column.rounded(top - 4 * BITS) for column, top in zip(chosen, exponents, strict=True)]
        return LevelFit(chosen, None, exponents)

    @cached_property
    def _relations(self) -> Floats:
        return relations(self._dummies)

    def unknown(self, rows: Rows) -> Mask:
        """Find the rows whose effects are not known: a level is new, or no fitted rows link their levels."""
        places = [effect.places(rows) for effect in self.members]
        is_unknown: Mask = np.min(places, axis=0) < 0
        if not self._lone and not (self._dummies.is_ranked and self.rank == self.df):
            total = sum(
                self._relations[:, span][:, at] for span, at in zip(self._dummies.spans, places, strict=True)
            )
            is_unknown |= np.abs(total).max(axis=0) > 1e-6
        return is_unknown

    @property
    def has_leverage(self) -> bool:
        return leverage.Leverages.is_in_reach(list(map(len, self.members)))

    @cached_property
    def _leverages(self) -> leverage.Leverages:
        if not self.has_leverage:
            raise SumsqError.of(
                "effects.leverage", effects=listed(self.names), most=MAX_DENSE_LEVELS, product=MAX_ENTRIES
            )
        return leverage.Leverages.of(self._dummies)

    def leverage(self, rows: Rows, weights: Floats | float) -> Floats:
        if self._lone:
            return self.least_leverage(rows, weights)
        return weights * self._leverages.at([effect.places(rows) for effect in self.members])

    def exact_leverage(self, rows: Rows) -> list[Fraction]:
        places = [effect.places(rows) for effect in self.members]
        if self._lone:
            return [1 / weight for weight in table([self._lone.weights], places[0]).fractions()]
        return leverage.precisely(self._dummies, places, BITS_OF_SUMS)

    @property
    def notes(self) -> list[Message]:
        """Notes on the effects that the rows cannot tell apart."""
        if self._lone or self.rank == self.df:
            return []
        dummies, names = self._dummies, list(map(quoted, self.names))
        notes = [
            Message("effects.nested", effect=names[j], finer=names[i])
            for j, i in sorted(dummies.finer.items())
        ]
        for i, j in combinations(dummies.needed, 2):
            if (count := int(dummies.groups[i, j].max()) + 1) > 1:
                notes.append(Message("effects.groups", first=names[i], second=names[j], count=count))
        return notes
