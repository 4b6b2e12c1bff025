"""M = D'WD for the effects' dummies: each level's weight, and those of the cells that link levels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from sumsq.columns import Floats, Ints, Mask, factorized
from sumsq.exact.limbs import BITS, Limbs
from sumsq.regression.effects.cell_matrix import MAX_DENSE_LEVELS, CellMatrix
from sumsq.regression.effects.elimination import Elimination
from sumsq.regression.effects.solver import Shift, Solver

MAX_STEP_BITS = 48  # the most bits of a correction that are kept
MIN_STEP_BITS = 46  # and the fewest
EVEN_BITS = 4  # between the weights of cells that count as even


class Step(NamedTuple):
    """Whole numbers at each level, for each column, and M times them as pairs of values and an exponent."""

    values: Ints
    exponents: Ints  # of each column's unit
    products: list[tuple[Ints, int]]


@dataclass(frozen=True, eq=False)
class Dummies:
    """The dummies of some effects, known by their cells.

    The levels are numbered together, largest effect first.
    """

    counts: Sequence[int]  # of each effect's levels
    levels: Sequence[Ints]  # for each effect, each cell's level
    weights: Limbs  # of the cells; trimmed

    @classmethod
    def alone(cls, weights: Limbs) -> "Dummies":
        """The dummies of one effect, whose cells are its levels."""
        count = weights.limbs.shape[1]
        return cls([count], [np.arange(count)], weights.trimmed())

    @cached_property
    def order(self) -> list[int]:
        return sorted(range(len(self.counts)), key=lambda i: -self.counts[i])

    @cached_property
    def spans(self) -> list[slice]:
        """Where each effect's levels are."""
        ends = dict(zip(self.order, np.cumsum([self.counts[i] for i in self.order]).tolist(), strict=True))
        return [slice(ends[i] - count, ends[i]) for i, count in enumerate(self.counts)]

    @cached_property
    def matrix(self) -> CellMatrix:
        """M in float64, in units of `scale`."""
        counts, levels = zip(*((self.counts[i], self.levels[i]) for i in self.order), strict=True)
        return CellMatrix.of(counts, levels, self.weights.scaled_floats()[0])

    def __getstate__(self) -> dict[str, Any]:
        """A worker that has to solve makes the matrix again, which is quicker than sending it."""
        return {name: value for name, value in vars(self).items() if name != "matrix"}

    def elimination(self, free: Mask) -> Elimination:
        """A solver in float64 for M in units of `scale`, with only the `free` levels solved for."""
        return Elimination(self.matrix, free, singular=len(self.needed) > 2)

    def solver(self) -> Solver:
        held = self.elimination(self.free)
        return Solver(held, replace(held, free=self._of_needed(), factored=False), self._shifts)

    @property
    def scale(self) -> int:
        """The exponent of the solver's unit of weight."""
        return BITS * (self.weights.lowest + len(self.weights.limbs) - 1)

    def multiplier(self) -> "Multiplier":
        """A multiplier by M that rounds nothing."""
        limbs = self.weights.limbs
        planes = [self.matrix.reweighted(limb * 1.0) for limb in limbs] if limbs[1:].size else [self.matrix]
        bound = len(self.counts) * self.matrix.busiest * int(np.abs(limbs).max())
        return Multiplier(planes, BITS * self.weights.lowest, min(53 - bound.bit_length(), MAX_STEP_BITS))

    @cached_property
    def groups(self) -> dict[tuple[int, int], Ints]:
        """For effects i and j, the group of each of j's levels. No cell links one group to another."""
        groups = {}
        for i, j in combinations(range(len(self.counts)), 2):
            group = components(self.levels[i], self.counts[i], self.levels[j], self.counts[j])
            groups[j, i], groups[i, j] = group[: self.counts[i]], group[self.counts[i] :]
        return groups

    @cached_property
    def finer(self) -> dict[int, int]:
        """For each effect that adds nothing, one whose levels lie within its own."""

        def within(i: int, j: int) -> bool:
            return bool(self.groups[i, j].max() + 1 == self.counts[j])

        ranked = combinations(self.order, 2)
        return dict(reversed([(j, i) for i, j in ranked if within(i, j)]))

    @property
    def needed(self) -> list[int]:
        """The other effects, as they are written. The first of them carries the constant."""
        return [i for i in range(len(self.counts)) if i not in self.finer]

    @property
    def is_ranked(self) -> bool:
        """Whether the free levels are known to be independent."""
        return len(self.needed) <= 2 or sum(self.counts) - max(self.counts) <= MAX_DENSE_LEVELS

    def _of_needed(self) -> Mask:
        """Which levels belong to an effect that adds something."""
        is_needed = np.zeros(sum(self.counts), bool)
        for i in self.needed:
            is_needed[self.spans[i]] = True
        return is_needed

    @cached_property
    def _shifts(self) -> list[Shift]:
        """The shifts that change no row: one for each effect after the first, against an earlier one.

        That is the earlier one with which it forms the most groups.
        """
        shifts = []
        for at, j in enumerate(self.needed[1:], 1):
            i = self.needed[np.argmax([self.groups[i, j].max() for i in self.needed[:at]])]
            held = self.spans[j].start + np.unique(self.groups[i, j], return_index=True)[1]
            shifts.append(Shift(self.spans[j], self.groups[i, j], self.spans[i], self.groups[j, i], held))
        return shifts

    @cached_property
    def free(self) -> Mask:
        """The levels that are not held at zero.

        Each shift holds one level in each of its groups. Three effects can have more relations than those, as
        age, period and cohort do.
        """
        free = self._of_needed()
        for shift in self._shifts:
            free[shift.held] = False
        if len(self.needed) > 2 and self.is_ranked:
            free[self.unweighted.elimination(free).dependent()] = False
        return free

    @property
    def unweighted(self) -> "Dummies":
        """The relations between the dummies do not depend on the weights, and are plainest with even ones."""
        if self.spread <= EVEN_BITS:
            return self
        return replace(self, weights=Limbs(np.ones_like(self.weights.limbs[:1]), 0))

    @property
    def spread(self) -> int:
        """The bits between the greatest weight of a cell and the least."""
        exponents = np.frexp(self.weights.scaled_floats()[0])[1]
        return int(exponents.max() - exponents.min())


class Multiplier(NamedTuple):
    """Multiplies by M with no rounding, a limb of its weights at a time."""

    planes: list[CellMatrix]
    exponent: int  # of the lowest plane
    room: int  # the bits of a factor whose products stay whole in float64

    def step(self, correction: Floats) -> Step:
        """Cut a correction to whole numbers, and multiply those by M exactly."""
        pieces = -(-MIN_STEP_BITS // self.room)
        exponents = np.frexp(np.abs(correction).max(axis=0))[1] - min(pieces * self.room, MAX_STEP_BITS)
        values = np.rint(np.ldexp(correction, -exponents)).astype(np.int64)
        digits = [values >> piece * self.room for piece in range(pieces)]
        for digit in digits[:-1]:
            digit &= (1 << self.room) - 1
        stacked = np.hstack(digits, dtype=np.float64)
        products = [
            (part, self.exponent + BITS * t + piece * self.room)
            for t, plane in enumerate(self.planes)
            for piece, part in enumerate(np.hsplit(plane.times(stacked).astype(np.int64), pieces))
        ]
        return Step(values, exponents.astype(np.int64), products)


def components(a: Ints, count_a: int, b: Ints, count_b: int) -> Ints:
    """The connected group of each level of a, and then of b, where each cell links one of each."""
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    # Linking each of a's levels to just one of b's leaves a graph on b's alone, with few distinct edges.
    if count_a < count_b:
        return np.roll(components(b, count_b, a, count_a), count_a)
    anchor = np.empty(count_a, np.int64)
    anchor[a] = b
    edges = factorized(anchor.take(a) * count_b + b)[1]
    graph = sparse.coo_array((np.ones(len(edges)), np.divmod(edges, count_b)), (count_b, count_b))
    group = connected_components(graph, directed=False)[1].astype(np.int64)
    return np.concatenate([group[anchor], group])
