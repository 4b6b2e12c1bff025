"""Inner products of columns in nearly twice the precision of float64, by BLAS, with bounds on their errors.

Each column is split into two digits and a tail (Ozaki). The leading products of digits add up exactly, in any
order, so all the rounding is in terms that are 2^-44 of the largest.
"""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from sumsq.columns import Floats
from sumsq.exact.balls import TINY, Balls, two_sum

BITS = 22  # of a digit
EXACT_ROWS = 1 << 53 - 2 * BITS  # whose products add up exactly
CELLS_AT_A_TIME = 1 << 17  # that are split at a time, which then stay in cache


class Split(NamedTuple):
    """Some columns, each in units of its `top`: whole = first + rest, and rest = second + tail."""

    whole: Floats
    first: Floats
    rest: Floats
    second: Floats
    tail: Floats
    top: Floats  # a power of two above the column's values
    radius: Floats | float  # their greatest error, in the same units

    @classmethod
    def of(cls, columns: Balls | Floats) -> "Split":
        """Scale each column by a power of two, and cut it into two digits and a tail."""
        values = columns.high if isinstance(columns, Balls) else columns
        top = np.ldexp(1.0, np.frexp(np.abs(values).max(axis=0) + TINY)[1])
        whole = values * (1 / top)
        rest = whole - (first := multiples(whole, 2.0**-BITS))
        tail = rest - (second := multiples(rest, 2.0 ** (-2 * BITS)))
        if not isinstance(columns, Balls):
            return cls(whole, first, rest, second, tail, top, 0.0)
        low = columns.low / top
        return cls(whole, first, rest + low, second, tail + low, top, columns.radius.max(axis=0) / top)


def multiples(values: Floats, unit: Floats | float) -> Floats:
    """Round values to the nearest multiples of a power of two. They must be within 2^51 such units."""
    anchor = 1.5 * 2.0**52 * unit
    nearest = values + anchor
    nearest -= anchor
    return nearest


def crossed(a: Split) -> Callable[[Split], Floats]:
    """Make the function that gives the parts of a'·b for any b. It reads each part of b just once."""
    on_first, on_second = np.hstack([a.first, a.second, a.tail]).T, np.hstack([a.first, a.rest]).T

    def parts(b: Split) -> Floats:
        first, second, tail = (on_first @ b.first).reshape(3, len(a.top), -1)
        more = (on_second @ b.second).reshape(2, len(a.top), -1)
        by_size = [first, second + more[0], tail + more[1] + a.whole.T @ b.tail]
        return bounded(by_size, len(b.whole), a.top[:, None] * b.top, np.reshape(a.radius, (-1, 1)), b.radius)

    return parts


def paired(a: Split, b: Split) -> Floats:
    """The parts of the diagonal of a'·b, as one row."""
    dot = partial(np.einsum, "ij,ij->j")
    second, tail = dot(a.first, b.second), dot(a.first, b.tail)
    second += second if a is b else dot(a.second, b.first)
    tail += tail if a is b else dot(a.tail, b.first)
    by_size = [dot(a.first, b.first), second, tail + dot(a.rest, b.rest)]
    return bounded(by_size, len(b.whole), a.top * b.top, a.radius, b.radius)[:, None]


def bounded(
    parts: list[Floats], n: int, unit: Floats, left_radius: Floats | float, right_radius: Floats | float
) -> Floats:
    """Scale the three parts of some sums of n products to true units, and append a bound on their error."""
    error = n * ((n + 8) * 2.0 ** (-52 - 2 * BITS) + left_radius + (1 + left_radius) * right_radius)
    return np.array([*(part * unit for part in parts), error * unit + TINY])


def inner_products(
    left: Balls | Floats, right: Balls | Floats, weights: Balls | None = None, *, squares: bool = False
) -> Balls:
    """left'·right, under a column of weights if any. `squares` appends the diagonal of right'·right."""
    count, width = (right.high if isinstance(right, Balls) else right).shape
    step = CELLS_AT_A_TIME // min(count, EXACT_ROWS)

    def run(rows: slice) -> Balls:
        def weighed(values: Balls | Floats) -> Balls | Floats:
            if weights is None:
                return values
            return (values if isinstance(values, Balls) else Balls.of(values)) * weights[rows]

        with_left, parts = crossed(Split.of(weighed(left[rows]))), []
        for start in range(0, width, step):
            b = Split.of(block := right[rows, start : start + step])
            block_parts = [with_left(b)]
            if squares:
                block_parts.append(paired(b if weights is None else Split.of(weighed(block)), b))
            parts.append(np.concatenate(block_parts, axis=1))
        first, second, tail, error = np.concatenate(parts, axis=2)
        high, lost = two_sum(first, second)
        return Balls(*two_sum(high, lost + tail), error)

    return reduce(
        operator.add, (run(slice(start, start + EXACT_ROWS)) for start in range(0, count, EXACT_ROWS))
    )
