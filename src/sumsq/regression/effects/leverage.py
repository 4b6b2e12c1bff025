"""What several effects add to a row's leverage: w·d'·M⁻¹·d, where d has a 1 at each of the row's levels.

With c for the eliminated level's row of W⁻¹·C, and d₂ for the rest of d, that is

    w·(1/W + (d₂ − c)'·S⁻¹·(d₂ − c))
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import product

import numpy as np

from sumsq.columns import Floats, Ints
from sumsq.exact.limbs import Limbs
from sumsq.regression.effects.cell_matrix import MAX_DENSE_LEVELS, MAX_ENTRIES
from sumsq.regression.effects.dummies import Dummies
from sumsq.regression.effects.refinement import RefinedEffects
from sumsq.solve import eigen

ROWS_AT_A_TIME = 16  # rows that are solved for at a time


@dataclass(frozen=True, eq=False)
class Leverages:
    """The parts of the module's formula, worked out once for all rows."""

    dummies: Dummies
    eliminated: Floats  # 1/W + c'·S⁻¹·c for each eliminated level
    mixed: Floats  # c'·S⁻¹
    inverse: Floats  # S⁻¹

    @staticmethod
    def is_in_reach(counts: Sequence[int]) -> bool:
        """Whether effects with so many levels are within the limits on leverage."""
        rest = sum(counts) - max(counts)
        return rest <= MAX_DENSE_LEVELS and rest * max(counts) <= MAX_ENTRIES

    @classmethod
    def of(cls, dummies: Dummies) -> "Leverages":
        solver = dummies.elimination(dummies.free)
        means, rest = solver.inverse[: solver.size], solver.matrix.across.shape[1]
        inverse, shares = np.zeros((rest, rest)), solver.matrix.across.multiply(means[:, None]).tocsr()
        # The solver's own S may come from BLAS or a kernel, whose last bits would show in the errors.
        kept = np.ix_(solver.kept, solver.kept)
        root = eigen.inverse_root((solver.matrix.rest - solver.matrix.across.T @ shares).toarray()[kept])
        inverse[kept] = eigen.product(root, root.T)
        mixed = shares @ inverse
        return cls(dummies, means + shares.multiply(mixed).sum(axis=1), mixed, inverse)

    def at(self, levels: Sequence[Ints]) -> Floats:
        """d'·M⁻¹·d, given each row's level of each effect."""
        first, *others = (levels[i] + self.dummies.spans[i].start for i in self.dummies.order)
        others = [other - len(self.eliminated) for other in others]
        total = self.eliminated[first] - 2 * sum(self.mixed[first, other] for other in others)
        total += sum(self.inverse[a, b] for a, b in product(others, others))
        return np.asarray(np.ldexp(total, -self.dummies.scale))


def precisely(dummies: Dummies, levels: Sequence[Ints], bits: int) -> list[Fraction]:
    """d'·M⁻¹·d for a few rows, to twice so many bits. It is what the effects explain of totals that are d."""
    leverages: list[Fraction] = []
    for start in range(0, len(levels[0]), ROWS_AT_A_TIME):
        places = np.array([level[start : start + ROWS_AT_A_TIME] for level in levels]).T
        ones = np.zeros((len(places), 1, len(dummies.free)), np.int64)
        ones[np.arange(len(places))[:, None], 0, places + [span.start for span in dummies.spans]] = 1
        totals = [Limbs(one, 0) for one in ones]
        leverages += RefinedEffects.of(dummies, totals, bits).explained(totals).diagonal().fractions()
    return leverages
