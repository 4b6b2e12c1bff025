"""Confirms the aliases that float64 suspects, which spares a wide matrix Gram–Schmidt in integers.

Each suspect is regressed on the kept columns before it, to certified bounds, and judged by the same rule.
If the rule plainly aliases none of the kept columns either, the outcome is that of `orthogonalize`.
"""

from fractions import Fraction

import numpy as np

from sumsq.exact import Exact, rounded
from sumsq.exact.fixed_point import shifted
from sumsq.solve.normal.orthogonalize import GUARD_BITS, Alias, Rule, dependent, partners_among
from sumsq.solve.normal.refinement import Refinement

RELATION_PLACES = (
    192  # to which a relation is rounded, so that it does not depend on the machine's rough inverse
)
PIVOT_NOISE = Fraction(1, 2**208)  # that a pivot may carry, as in `orthogonalize`
# Below which a column is tested for exact dependence, as in `orthogonalize`.
LEAST_PIVOT = Fraction(1, 2 ** (GUARD_BITS // 2))


def confirmed(enclosure: Refinement, rule: Rule) -> dict[int, Alias] | None:
    """Describe each column that the enclosure left out as an alias.

    Returns None if one may not be aliased.
    """
    gram, scales, suspects = (
        enclosure.gram,
        enclosure.scales[:-1],
        np.flatnonzero(~enclosure.kept[:-1]).tolist(),
    )
    if not suspects:
        return {}
    z, error, pivots = enclosure.regress(suspects)
    if error > 2.0**-GUARD_BITS:
        return None
    vectors = -(((z.numerators[:-1] << RELATION_PLACES + 1) // z.denominator + 1) >> 1)
    aliases, unproved, taking_part = {}, set[int](), set[int]()
    for j, vector, pivot in zip(suspects, vectors.T, pivots, strict=True):
        earlier = np.flatnonzero(enclosure.kept[:j])
        squares = np.ldexp(vector[earlier].astype(np.float64), -RELATION_PLACES) ** 2
        variances = np.square(enclosure.root[earlier, :j]).sum(axis=1)
        partners = partners_among(earlier, squares, rounded(pivot.high + PIVOT_NOISE), variances, 1)
        vector[j] = 1 << RELATION_PLACES
        relation = shifted(Exact(vector, 1 << RELATION_PLACES), scales[j] - scales)
        size = (pivot.high + PIVOT_NOISE) * Fraction(1 << 2 * int(scales[j]), gram.denominator)
        aliases[j] = Alias(relation, size, partners)
        if not rule(relation, size):
            if pivot.high >= LEAST_PIVOT:
                return None
            unproved.add(j)
            taking_part.update(np.flatnonzero(vector).tolist())
    among = sorted(taking_part)
    return aliases if not among or unproved <= {among[i] for i in dependent(gram.among(among))} else None
