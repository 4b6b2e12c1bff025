"""What one effect explains of some columns, Σ b·b'/w over its levels, where b is a total and w a weight.

It is exact while the weights have a small common multiple. Otherwise the means b/w come from long division.
"""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from sumsq.columns import Floats, Ints, factorized
from sumsq.exact import Exact
from sumsq.exact.limb_products import LimbPlanes, cross_planes, gram
from sumsq.exact.limbs import BITS, Limbs, integers

EXACT_BITS = 1 << 12  # of the common denominator of one effect's weights, up to which its means are exact
LONGEST = 16  # limbs of a weight, up to which long division stays within float64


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
    found = integers(weights.limbs[:, sample], BITS).tolist()
    return (places, found) if is_small(found) else None


def explained_exactly(totals: Sequence[Limbs], places: Ints, weights: Sequence[int], lowest: int) -> Exact:
    """Σ b·b'/weight over the levels of one effect, whose places among the weights are in rising order."""
    counts = np.bincount(places)
    used = np.flatnonzero(counts).tolist()
    common = math.lcm(*(weights[at] for at in used))
    found = gram(totals, np.cumsum(counts[used]).tolist(), [common // weights[at] for at in used])
    return found * (Fraction(2) ** (-BITS * lowest) / common)


def explained_closely(totals: Sequence[Limbs], weights: Limbs, bits: int) -> Exact:
    """The same to 2^-bits of the columns' norms, for trimmed weights.

    It errs low, so that what it leaves of a Gram matrix is one too.
    """
    sizes = weights.scaled_floats()[0]
    close = bits + 2 * len(totals).bit_length() + 4
    count = (close + (math.frexp(len(sizes) * sizes.max() / sizes.min())[1] + 1) // 2) // BITS + 2
    totals = [column.trimmed() for column in totals]
    digits, exponents = np.empty((count, len(totals), len(sizes))), []
    for j, column in enumerate(totals):
        exponents.append(divide(column, weights, sizes, digits[::-1, j]))
    means = LimbPlanes(digits.reshape(-1, len(sizes)), [np.arange(len(totals))] * count, exponents)
    found = cross_planes(means, LimbPlanes.of(totals))
    twice = (found.numerators + found.numerators.T) << bits + 4
    twice[np.diag_indices(len(totals))] -= 2 * found.numerators.diagonal()
    return Exact(twice, found.denominator << bits + 5)


def divide(totals: Limbs, weights: Limbs, sizes: Floats, digits: Floats) -> int:
    """Fill in the digits of totals/weights, highest first. Returns the exponent of the last one's unit.

    The largest quotient fills the first digit. Each remainder is exact, in limbs that are not carried.
    """
    values, top = totals.scaled_floats()
    shift = math.frexp(np.abs(values / sizes).max())[1] - BITS + 1
    whole, part = divmod(shift, BITS)
    divisor = Limbs(weights.limbs << part, 0).trimmed() if part else Limbs(weights.limbs, 0)
    divisors = divisor.limbs[::-1].astype(np.float64)
    inverse = 1 / divisor.scaled_floats()[0]
    ahead = whole + divisor.lowest + len(divisors) - len(weights.limbs)  # of the divisor, in limbs
    rest = np.zeros((len(digits) + len(divisors) + len(totals.limbs) + abs(ahead) + 2, len(sizes)))
    rest[max(ahead, 0) :][: len(totals.limbs)] = totals.limbs[::-1]
    for at, step in enumerate(range(min(ahead, 0), len(digits))):
        if step >= 0:
            # From the top, the sum is exact until it has 53 bits, and what follows can no longer cancel it.
            estimate = rest[at].copy()
            for t in range(1, len(divisors) + 2):
                estimate += rest[at + t] * 2.0 ** (-BITS * t)
            np.rint(estimate * inverse, out=digits[step])
            rest[at : at + len(divisors)] -= digits[step] * divisors
        rest[at + 1] += rest[at] * 2.0**BITS
    return top - BITS * (weights.lowest + len(weights.limbs) - 1) + shift - BITS * (len(digits) - 1)
