"""The compiled products of `cell_matrix`. Each takes one level of the largest effect at a time."""

from typing import Any

from numpy import uint64

from sumsq.columns import Floats, Ints
from sumsq.native import Floats1, Floats2, Ints1, Ints2, entry
from sumsq.native.compiler import inner
from sumsq.sums.kernels.vectors import load, splat, store

FOUR = (0, 0, 0, 0)  # lanes, one for each column of x


@inner
def of_others(x: Floats, others: Ints, cell: int) -> Any:
    """The total of x over a cell's levels of the smaller effects."""
    total = load(x, 4 * others[0, cell], FOUR)
    for effect in range(1, len(others)):
        total = total + load(x, 4 * others[effect, cell], FOUR)
    return total


@entry
def times(
    starts: Ints1, others: Ints2, weights: Floats1, inverse: Floats1, x: Floats1, product: Floats1
) -> None:
    """product += M·x, where both have four columns, row by row.

    Where `inverse` is not empty, x starts with right-hand sides, which the solutions replace first.
    """
    for level in range(len(starts) - 1):
        cells, own = range(starts[level], starts[level + 1]), load(x, 4 * level, FOUR)
        if len(inverse):
            for cell in cells:
                own = own - splat(weights[cell], FOUR) * of_others(x, others, cell)
            own = own * splat(inverse[level], FOUR)
            store(x, 4 * level, own)
        total = splat(0.0, FOUR)
        for cell in cells:
            share = splat(weights[cell], FOUR) * (own + of_others(x, others, cell))
            total = total + share
            for effect in range(len(others)):
                at = 4 * others[effect, cell]
                store(product, at, load(product, at, FOUR) + share)
        store(product, 4 * level, total)


@entry
def schur(
    starts: Ints1, others: Ints2, weights: Floats1, inverse: Floats1,
    links: Floats1, linked: Ints1, values: Floats1, half: Floats2,
) -> None:  # fmt: skip
    """Make half + half' the matrix S.

    The three arrays before it are to work in, and `links` must be zero.
    """
    size = len(starts) - 1
    for level in range(size):
        count = 0
        for cell in range(starts[level], starts[level + 1]):
            for effect in range(len(others) if weights[cell] else 0):
                other = others[effect, cell] - size
                linked[count], count = other, count + int(links[other] == 0)
                links[other] += weights[cell]
                half[other, other] += weights[cell] / 2
                for earlier in range(effect):
                    half[other, others[earlier, cell] - size] += weights[cell]
        for i in range(count):
            values[i], links[linked[i]] = links[linked[i]], 0
            row, factor = half[linked[i]], values[i] * inverse[level]
            row[linked[i]] -= factor * values[i] / 2
            for j in range(i):
                row[uint64(linked[j])] -= factor * values[j]
