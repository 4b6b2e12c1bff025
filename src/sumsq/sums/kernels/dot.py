"""The compiled product of float64 matrices, in a fixed order.

Numba fuses nothing unless asked, so each product and each sum rounds, as in NumPy. A tile of four outputs by
eight rows stays in registers while it takes its terms, one after another.
"""

from typing import Any

from sumsq.columns import Floats, Ints
from sumsq.native import Floats1, Floats2, Ints1, entry
from sumsq.native.compiler import inner
from sumsq.sums.kernels.vectors import load, splat, store
from sumsq.sums.layout import PLANE_ROWS

EIGHT = (0,) * 8  # lanes


@inner
def put(target: Floats, k: int, values: Any, spare: Floats) -> None:
    """Put as many of eight values at target[k:] as it has room for."""
    if k + len(EIGHT) <= len(target):
        store(target, k, values)
        return
    store(spare, 0, values)
    for lane in range(len(target) - k):
        target[k + lane] = spare[lane]


@inner
def multiply(
    matrix: Floats, ends: Ints, planes: Floats, starts: Ints, total: Floats, first: int, count: int
) -> None:
    """total[i, first + k] = Σ matrix[i, j]·planes[starts[j] + k], for k < count.

    Row i of the matrix is zero from ends[i] on. The last eight places of `planes` are spare.
    """
    spare, last = planes[len(planes) - len(EIGHT) :], len(matrix) - 1
    for i in range(0, len(matrix), 4):
        a, b, c, d = i, min(i + 1, last), min(i + 2, last), min(i + 3, last)
        end = max(ends[a], ends[b], ends[c], ends[d])
        row_a, row_b, row_c, row_d = matrix[a], matrix[b], matrix[c], matrix[d]
        for k in range(0, count, len(EIGHT)):
            sum_a = sum_b = sum_c = sum_d = splat(0.0, EIGHT)
            for j in range(end):
                values = load(planes, starts[j] + k, EIGHT)
                sum_a = sum_a + splat(row_a[j], EIGHT) * values
                sum_b = sum_b + splat(row_b[j], EIGHT) * values
                sum_c = sum_c + splat(row_c[j], EIGHT) * values
                sum_d = sum_d + splat(row_d[j], EIGHT) * values
            put(total[a], first + k, sum_a, spare)
            put(total[b], first + k, sum_b, spare)
            put(total[c], first + k, sum_c, spare)
            put(total[d], first + k, sum_d, spare)


@inner
def find_ends(matrix: Floats, ends: Ints) -> None:
    """Note where each row of a matrix ends in zeros, as those of a triangle do."""
    for i in range(len(matrix)):
        end = matrix.shape[1]
        while end and matrix[i, end - 1] == 0:
            end -= 1
        ends[i] = end


@entry
def dot(
    matrix: Floats2, values: Floats2, ends: Ints1, planes: Floats1, starts: Ints1, total: Floats2
) -> None:
    """total = matrix·values. A block of the values is first copied to planes that stay in cache."""
    find_ends(matrix, ends)
    for first in range(0, values.shape[1], PLANE_ROWS):
        count = min(PLANE_ROWS, values.shape[1] - first)
        for j in range(len(values)):
            plane, source = planes[starts[j] :], values[j, first:]
            for k in range(count):
                plane[k] = source[k]
        multiply(matrix, ends, planes, starts, total, first, count)
