"""The sums between monomials, a tile at a time where high powers would need too much memory.

A power of degree d has d times as many digits as its variable, and the kernel's workspace grows as the square
of the degrees that it multiplies at one go.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations_with_replacement

import numpy as np

from sumsq.columns import Monomial, Rows, times
from sumsq.exact.rational import Exact
from sumsq.sums import engine
from sumsq.sums.reference import Summed

TILE_DEGREES = 400  # beyond each monomial's second, that are multiplied at one go


@lru_cache(maxsize=64)
def _tiles(monomials: tuple[Monomial, ...]) -> list[list[int]]:
    """Split the places of some monomials into runs of about TILE_DEGREES."""
    tile_of = np.cumsum([max(len(monomial) - 2, 0) for monomial in monomials]) // TILE_DEGREES
    return [np.flatnonzero(tile_of == tile).tolist() for tile in sorted(set(tile_of.tolist()))]


def gram(rows: Rows, monomials: Sequence[Monomial], weight: Monomial, n_responses: int = 0) -> Summed:
    """Σ weight·m_i·m_j between some monomials. That between two of the last `n_responses` may be anything."""
    if len(tiles := _tiles(tuple(monomials))) == 1:
        return engine.gram(rows, monomials, weight, n_responses)
    blocks, spans, checksums = [], dict[str, tuple[float, float]](), dict[str, int]()
    for left, right in combinations_with_replacement(tiles, 2):
        columns = [monomials[j] for j in right]
        if left is right:
            summed = engine.gram(rows, columns, weight)
        else:
            summed = engine.cross(rows, [times(weight, monomials[i]) for i in left], columns)
        blocks.append((left, right, summed.values))
        spans |= summed.spans
        checksums |= summed.checksums
    common = math.lcm(*(values.denominator for _, _, values in blocks))
    matrix = np.zeros((len(monomials), len(monomials)), dtype=object)
    for left, right, values in blocks:
        matrix[np.ix_(left, right)] = matrix.T[np.ix_(left, right)] = values.over(common)
    return Summed(Exact(matrix, common), spans, checksums)
