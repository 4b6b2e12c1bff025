"""What one effect explains of some columns, Σ b·b'/w over its levels, where b is a total and w a weight.

This is exact, and serves while the weights have a small common multiple.
"""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from sumsq.columns import Ints, factorized
from sumsq.exact import Exact
from sumsq.exact.limb_products import gram
from sumsq.exact.limbs import BITS, Limbs, integers

EXACT_BITS = 1 << 12  # of the common denominator of one effect's weights, up to which its means are exact


def by_weight(weights: Limbs) -> tuple[Ints, list[int]] | None:
    """Each level's place among the distinct weights, and those in units of the lowest limb.

    Returns None if their common multiple is too large to work with exactly.
    """

    def is_small(values: Sequence[int]) -> bool:
        common = 1
        for value in values:
            common = math.lcm(common, value)
            if common.bit_length() > EXACT_BITS:
                return False
        return True

    if not is_small(integers(weights.limbs[:, :256], BITS).tolist()):
        return None
    places = np.zeros(weights.limbs.shape[1], np.int64)
    for limb in weights.trimmed().limbs:
        places, distinct = factorized((places << BITS) + limb)
    sample = np.empty(len(distinct), np.int64)
    sample[places] = np.arange(len(places))
    values = integers(weights.limbs[:, sample], BITS).tolist()
    return (places, values) if is_small(values) else None


def explained_exactly(totals: Sequence[Limbs], places: Ints, weights: Sequence[int], lowest: int) -> Exact:
    """Σ b·b'/weight over the levels of one effect, whose places among the weights are in rising order."""
    counts = np.bincount(places)
    used = np.flatnonzero(counts).tolist()
    common = math.lcm(*(weights[at] for at in used))
    scaled = gram(totals, np.cumsum(counts[used]).tolist(), [common // weights[at] for at in used])
    return scaled * (Fraction(2) ** (-BITS * lowest) / common)
