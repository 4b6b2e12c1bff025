"""The compiled row product. It rounds exactly as `row_plan` does in NumPy: Numba fuses only what is asked.

A block of rows is spread over planes, one for each monomial, so that every loop runs along a plane. Those of
`planes[0]` hold the values, and those of `planes[1]` what rounding took from them.
"""

from numpy import uint64

from sumsq.exact.balls import TINY, two_sum
from sumsq.native import Floats1, Floats2, Floats3, Ints1, Ints2, entry
from sumsq.native.compiler import inner
from sumsq.sums.kernels.dot import EIGHT, find_ends, multiply, put
from sumsq.sums.kernels.scalars import fma
from sumsq.sums.kernels.vectors import absolute, fetch, larger, load, locate, peek, prefetch, splat, store
from sumsq.sums.layout import PLANE_ROWS

FOUR = (0, 0, 0, 0)  # lanes

inner(two_sum)


@inner
def times(a: float, a_low: float, b: float, b_low: float) -> tuple[float, float]:
    """The product of two pairs of floats, as `row_plan.times` gives it."""
    product = a * b
    return product, fma(a, b, -product) + (a * b_low + a_low * b)


@inner
def read(array: int, start: int, scale: float, plane: Floats1, turn: int, turns: int) -> None:
    """Scale a block of a column. Where columns are interleaved, each asks for a share of the next block."""
    address, stride = locate(array)
    address += start * stride
    count = len(plane)
    for k in range(0, count - 3, 4):
        values = fetch(address + 8 * k, 8, FOUR) if stride == 8 else fetch(address + stride * k, stride, FOUR)
        store(plane, k, values * splat(scale, FOUR))
    for k in range(count // 4 * 4, count):
        plane[k] = peek(address + stride * k) * scale
    if stride == 8:
        turn, turns = 0, 1
    for at in range(turn * 64, count * min(stride, 8 * turns + 64), turns * 64):
        prefetch(address + count * stride + at)


@inner
def expand(
    arrays: Ints2, scales: Floats1, products: Ints2, start: int, count: int, paired: bool, planes: Floats3
) -> None:
    """Fill the planes of the variables, and then those of their products."""
    for v in range(len(arrays)):
        for part in range(2 if paired and arrays[v, 1] else 1):
            read(arrays[v, part], start, scales[v], planes[part, 1 + v, :count], v, len(arrays))
    for p in range(len(products)):
        a, b, z = planes[0, products[p, 0]], planes[0, products[p, 1]], planes[0, 1 + len(arrays) + p]
        if paired:
            a_low, b_low = planes[1, products[p, 0]], planes[1, products[p, 1]]
            z_low = planes[1, 1 + len(arrays) + p]
            for k in range(count):
                product, rest = times(a[k], a_low[k], b[k], b_low[k])
                z[k], z_low[k] = two_sum(product, rest)
        else:
            for k in range(count):
                z[k] = a[k] * b[k]


@entry
def single(
    arrays: Ints2, scales: Floats1, products: Ints2, addends: Ints2, picks: Ints2,
    high: Floats2, sizes: Floats1, shared: Floats2, ends: Ints1, starts: Ints1,
    planes: Floats3, flat: Floats1, values: Floats2, extra: Floats2,
) -> None:  # fmt: skip
    """Work out each row's values in float64. `extra` gets the sum of its addends' sizes, and the largest.

    `shared` has the columns of `high` for the addends that pick none, and `starts` the places of their planes
    in `flat`, which is the memory of `planes`.
    """
    find_ends(shared, ends)
    spare, sums, maxima = flat[len(flat) - len(EIGHT) :], extra[0], extra[1]
    for start in range(0, len(sums), PLANE_ROWS):
        count = min(PLANE_ROWS, len(sums) - start)
        expand(arrays, scales, products, start, count, False, planes)
        multiply(shared, ends, flat, starts, values, start, count)
        for k in range(0, count, len(EIGHT)):
            total = largest = splat(0.0, EIGHT)
            for a in range(len(starts)):
                size = splat(sizes[addends[a, 2]], EIGHT) * absolute(load(flat, starts[a] + k, EIGHT))
                total, largest = total + size, larger(size, largest)
            put(sums, start + k, total, spare)
            put(maxima, start + k, largest, spare)
        block_sums, block_maxima = sums[start:], maxima[start:]
        for a in range(len(starts), len(addends)):
            z, at = planes[0, addends[a, 0]], picks[a - len(starts), start:]
            for k in range(count):
                picked = sizes[uint64(at[k])] * abs(z[k])
                block_sums[k] += picked
                block_maxima[k] = max(block_maxima[k], picked)
            for i in range(addends[a, 1], len(values)):
                target, row = values[i, start:], high[i]
                for k in range(count):
                    target[k] += row[uint64(at[k])] * z[k]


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
    """Work out each row's values in pairs. `extra` gets a number that is 0 if they are surely the nearest.

    The last two monomials' planes are spare.
    """
    shared = len(addends) - len(picks)
    total, lost, size = planes[0, -1], planes[1, -1], planes[0, -2]
    for start in range(0, len(extra), PLANE_ROWS):
        doubts = extra[start : start + PLANE_ROWS]
        count = len(doubts)
        expand(arrays, scales, products, start, count, True, planes)
        size[:], doubts[:] = TINY, 0
        for a in range(len(addends)):
            z = planes[0, addends[a, 0]]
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
                z, z_low = planes[0, addends[a, 0]], planes[1, addends[a, 0]]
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
