"""The sums between high powers, from their distinct products alone.

Σ xᵃ·xᵇ depends only on a + b, so the powers of x make a Hankel matrix. A power of degree d is d times as long
as x, and multiplying out every pair would cost the fourth power of the highest degree, not the second.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from sumsq.columns import Ints, Monomial, Rows, times
from sumsq.exact import Exact
from sumsq.sums import engine
from sumsq.sums.reference import Summed

WORKSPACE_DEGREES = 40_000  # of the products together. Each takes some 50 kB of the kernel's workspace.
TILE = 400  # degrees, beyond each product's second, that are multiplied at one go
DEARER = 20  # making a digit of a product costs about as much as so many steps of multiplying two columns
LEAST_DEGREE = 6  # below which no plan repays that


class DistinctProducts(NamedTuple):
    high: list[int]  # the places of the monomials that are products
    low: list[int]  # and of the others
    products: list[Monomial]  # of two high ones, and the weight
    shared: Ints  # which of those each pair has


@lru_cache(maxsize=64)
def plan(monomials: tuple[Monomial, ...], weight: Monomial) -> DistinctProducts | None:
    """A plan to sum only the distinct products.

    Returns None if too few pairs share a product, as among interactions.
    """
    high = [j for j, m in enumerate(monomials) if len(m) > 1]
    if max(map(len, monomials)) < LEAST_DEGREE:
        return None
    places, limit, spent = dict[Monomial, int](), sum(len(monomials[j]) for j in high) ** 2, 0
    index = np.empty((len(high), len(high)), np.int64)
    for a, i in enumerate(high):
        for b, j in enumerate(high[: a + 1]):
            if (product := times(weight, monomials[i] + monomials[j])) not in places:
                places[product], spent = len(places), spent + DEARER * len(product)
            index[a, b] = index[b, a] = places[product]
        if spent > min(limit, DEARER * WORKSPACE_DEGREES):
            return None
    return DistinctProducts(high, [j for j, m in enumerate(monomials) if len(m) < 2], list(places), index)


@lru_cache(maxsize=64)
def _tiles(monomials: tuple[Monomial, ...]) -> list[list[int]]:
    """The places of some monomials, in lots. The kernel's memory grows as the square of a lot's degrees."""
    lot = np.cumsum([max(len(monomial) - 2, 0) for monomial in monomials]) // TILE
    return [np.flatnonzero(lot == each).tolist() for each in sorted(set(lot.tolist()))]


def gram(rows: Rows, monomials: Sequence[Monomial], weight: Monomial, n_responses: int = 0) -> Summed:
    """Σ weight·m_i·m_j between some monomials. That between two of the last `n_responses` may be anything."""
    weighted = [times(weight, m) for m in monomials] if weight else monomials
    if found := plan(tuple(monomials), weight):
        swept = engine.cross(rows, found.products, [()])
        blocks = [(found.high, found.high, swept.values[found.shared, 0])]
        if found.low:
            swept = engine.cross(rows, weighted, [monomials[j] for j in found.low])
            blocks.append((list(range(len(monomials))), found.low, swept.values))
    elif len(tiles := _tiles(tuple(monomials))) == 1:
        return engine.cross(rows, weighted, monomials if weight else None, n_responses)
    else:
        blocks = []
        for i, j in combinations_with_replacement(tiles, 2):
            right = [monomials[at] for at in j] if weight or i is not j else None
            swept = engine.cross(rows, [weighted[at] for at in i], right)
            blocks.append((i, j, swept.values))
    common = math.lcm(*(values.denominator for _, _, values in blocks))
    matrix = np.zeros((len(monomials), len(monomials)), dtype=object)
    for i, j, values in blocks:
        matrix[np.ix_(i, j)] = matrix.T[np.ix_(i, j)] = values.over(common)
    return swept._replace(values=Exact(matrix, common))
