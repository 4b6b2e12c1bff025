"""The compiled row product. It rounds exactly as `row_plan` does in NumPy: Numba fuses only what is asked.

A block of rows is spread over planes, one for each monomial, so that every loop runs along a plane.
"""

from sumsq.exact.balls import TINY, two_sum
from sumsq.native import Floats1, Floats2, Floats3, Ints2, entry
from sumsq.native.compiler import inner
from sumsq.sums.kernels.scalars import fma
from sumsq.sums.kernels.vectors import fetch, locate, peek, prefetch, splat, store

FOUR = (0, 0, 0, 0)  # lanes

inner(two_sum)


@inner
def times(a: float, a_low: float, b: float, b_low: float) -> tuple[float, float]:
    """The product of two pairs of floats, as `row_plan.times` gives it."""
    product = a * b
    return product, fma(a, b, -product) + (a * b_low + a_low * b)


@inner
def load(array: int, start: int, scale: float, plane: Floats1, turn: int, turns: int) -> None:
    """Scale a block of a column. Where columns are interleaved, each asks for a share of the next block."""
    address, stride = locate(array)
    address += start * stride
    count = len(plane)
    if stride == 8:
        for k in range(0, count - 3, 4):
            store(plane, k, fetch(address + 8 * k, 8, FOUR) * splat(scale, FOUR))
        for k in range(count // 4 * 4, count):
            plane[k] = peek(address + 8 * k) * scale
        turn, turns = 0, 1
    else:
        for k in range(count):
            plane[k] = peek(address + stride * k) * scale
    for at in range(turn * 64, count * min(stride, 8 * turns + 64), turns * 64):
        prefetch(address + count * stride + at)


@inner
def expand(
    arrays: Ints2, scales: Floats1, products: Ints2, start: int, count: int, paired: bool, planes: Floats3
) -> None:
    """Fill the planes of the variables, and then those of their products."""
    for v in range(len(arrays)):
        for part in range(2 if paired and arrays[v, 1] else 1):
            load(arrays[v, part], start, scales[v], planes[1 + v, part, :count], v, len(arrays))
    for p in range(len(products)):
        a, b, z = planes[products[p, 0]], planes[products[p, 1]], planes[1 + len(arrays) + p]
        if paired:
            for k in range(count):
                product, rest = times(a[0, k], a[1, k], b[0, k], b[1, k])
                z[0, k], z[1, k] = two_sum(product, rest)
        else:
            for k in range(count):
                z[0, k] = a[0, k] * b[0, k]


@entry
def single(
    arrays: Ints2, scales: Floats1, products: Ints2, addends: Ints2, picks: Ints2,
    high: Floats2, sizes: Floats1, planes: Floats3, values: Floats2, extra: Floats1,
) -> None:  # fmt: skip
    """Work out each row's values in float64, and put the sum of its addends' sizes in `extra`."""
    block, shared = planes.shape[2], len(addends) - len(picks)
    for start in range(0, len(extra), block):
        size = extra[start : start + block]
        count = len(size)
        expand(arrays, scales, products, start, count, False, planes)
        size[:] = 0
        for a in range(len(addends)):
            z = planes[addends[a, 0], 0]
            if a < shared:
                bound = sizes[addends[a, 2]]
                for k in range(count):
                    size[k] += bound * abs(z[k])
            else:
                at = picks[a - shared, start:]
                for k in range(count):
                    size[k] += sizes[at[k]] * abs(z[k])
        for i in range(len(values)):
            total, row = values[i, start : start + block], high[i]
            total[:] = 0
            for a in range(len(addends)):
                if addends[a, 1] > i:
                    continue
                z = planes[addends[a, 0], 0]
                if a < shared:
                    factor = row[addends[a, 2]]
                    for k in range(count):
                        total[k] += factor * z[k]
                else:
                    at = picks[a - shared, start:]
                    for k in range(count):
                        total[k] += row[at[k]] * z[k]


@inner
def plus(high: float, low: float, product: float, rest: float) -> tuple[float, float]:
    """Add a product and its rest to a pair of floats."""
    total, error = two_sum(high, product)
    return total, low + (error + rest)


@entry
def double(
    arrays: Ints2, scales: Floats1, products: Ints2, addends: Ints2, picks: Ints2,
    high: Floats2, low: Floats2, sizes: Floats1, error: float,
    planes: Floats3, values: Floats2, extra: Floats1,
) -> None:  # fmt: skip
    """Work out each row's values in pairs, and put a number in `extra` that is 0 if they are surely the
    nearest.

    The last two planes are spare.
    """
    block, shared = planes.shape[2], len(addends) - len(picks)
    total, lost, size = planes[-1, 0], planes[-1, 1], planes[-2, 0]
    for start in range(0, len(extra), block):
        doubts = extra[start : start + block]
        count = len(doubts)
        expand(arrays, scales, products, start, count, True, planes)
        size[:], doubts[:] = TINY, 0
        for a in range(len(addends)):
            z = planes[addends[a, 0], 0]
            if a < shared:
                bound = sizes[addends[a, 2]]
                for k in range(count):
                    size[k] += bound * (abs(z[k]) + TINY)
            else:
                at = picks[a - shared, start:]
                for k in range(count):
                    size[k] += sizes[at[k]] * (abs(z[k]) + TINY)
        for i in range(len(values)):
            total[:], lost[:] = 0, 0
            for a in range(len(addends)):
                if addends[a, 1] > i:
                    continue
                z, z_low = planes[addends[a, 0], 0], planes[addends[a, 0], 1]
                if a < shared:
                    c, c_low = high[i, addends[a, 2]], low[i, addends[a, 2]]
                    for k in range(count):
                        product, rest = times(c, c_low, z[k], z_low[k])
                        total[k], lost[k] = plus(total[k], lost[k], product, rest)
                else:
                    at = picks[a - shared, start:]
                    for k in range(count):
                        product, rest = times(high[i, at[k]], low[i, at[k]], z[k], z_low[k])
                        total[k], lost[k] = plus(total[k], lost[k], product, rest)
            rounded = values[i, start:]
            for k in range(count):
                doubt = size[k] * error
                rounded[k] = total[k] + lost[k]
                doubts[k] += (total[k] + (lost[k] + doubt)) - (total[k] + (lost[k] - doubt))
