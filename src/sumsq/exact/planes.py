"""Exact products of matrices in fixed point, by BLAS: each is cut into planes of digits in float64."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from sumsq.columns import Floats, Ints
from sumsq.exact import Exact
from sumsq.exact.inner_products import multiples
from sumsq.exact.limbs import integers
from sumsq.exact.packed import lower, packed_symmetric, triangle

DIGITS = 3  # the most that a factor may have, for its products to add up exactly
STRIP_COLUMNS = 48  # columns of a triangle that are multiplied at a time
# From so many rows, a matrix is held as sparse if under 1/SPARSE_SHARE of its entries are not zero.
SPARSE_SHARE, MIN_SPARSE_ROWS = 16, 400


def digit_bits(size: int) -> int:
    """The bits of a digit, so that DIGITS sums of `size` products stay below 2^53, with room for a carry."""
    return (54 - (DIGITS * size).bit_length()) // 2


class Planes(NamedTuple):
    """The matrix Σ digits[t], where digits[t] counts up to 2^53 units of 2^(−bits·(first + t))."""

    digits: Floats
    first: int
    bits: int

    @classmethod
    def of_floats(cls, values: Floats, bits: int, count: int) -> "Planes":
        """Some values rounded to so many digits of the largest. Each digit is within ±2^(bits − 1)."""
        first = (bits - 1 - math.frexp(np.abs(values).max())[1]) // bits
        digits = np.empty((count, *values.shape))
        for t in range(count):
            values = values - digits[t - 1] if t else values
            digits[t] = multiples(values, 2.0 ** (-bits * (first + t)))
        return cls(digits, first, bits)

    def units(self) -> Floats:
        """The value of one unit in each plane."""
        return np.ldexp(1.0, np.arange(-self.first, -self.first - len(self.digits), -1) * self.bits)[
            :, None, None
        ]

    def plus(self, parts: Sequence["Planes"]) -> "Planes":
        """Add some products to this matrix exactly, carrying only its own digits to make room."""
        first = min(part.first for part in (self, *parts)) - 1
        last = max(part.first + len(part.digits) for part in (self, *parts))
        total = np.zeros((last - first, *self.digits.shape[1:]))
        at, carries = self.first - first, multiples(self.digits, self.units() * 2.0**self.bits)
        np.subtract(self.digits, carries, out=total[at : at + len(carries)])
        total[at - 1 : at - 1 + len(carries)] += carries
        for part in parts:
            total[part.first - first : part.first - first + len(part.digits)] += part.digits
        while len(total) > 1 and not np.count_nonzero(total[0]):
            total, first = total[1:], first + 1
        return Planes(total, first, self.bits)

    def total(self, parts: Sequence["Planes"], depth: int) -> "Planes":
        """Add digits and one product, round at plane `depth`, and carry, so that the result can be multiplied
        again.
        """
        parts = [part for part in (self, *parts) if len(part.digits)]
        first = min(part.first for part in parts) - 2
        last = max(part.first + len(part.digits) for part in parts)
        total = np.zeros((last - first, *self.digits.shape[1:]))
        for t in range(len(total) - 1, 0, -1):
            for part in parts:
                if 0 <= first + t - part.first < len(part.digits):
                    total[t] += part.digits[first + t - part.first]
            total[t - 1] = multiples(total[t], 2.0 ** (-self.bits * (first + t - 1)))
            total[t] -= total[t - 1]
        live = [t for t in range(min(len(total), depth + 1 - first)) if total[t].any()]
        if not live:
            return Planes(np.zeros_like(total[:1]), depth + 1, self.bits)
        return Planes(total[live[0] : live[-1] + 1], first + live[0], self.bits)

    def upper_product(self, other: "Planes", depth: int) -> "Planes":
        """The upper triangle of self·other, from that of `other`, without what falls below plane `depth`.

        The digits must be short enough for as many sums of products as the shorter has planes.
        """
        first, size = self.first + other.first, self.digits.shape[1]
        count = max(min(len(self.digits) + len(other.digits) - 1, depth + 2 - first), 0)
        planes = np.zeros((count, size, size))
        for start in range(0, size, STRIP_COLUMNS):
            end = start + STRIP_COLUMNS
            for t, digit in enumerate(other.digits[:count]):
                left = self.digits[: count - t, :end, :end]
                planes[t : t + len(left), :end, start:end] += left @ digit[:end, start:end]
        return Planes(planes, first, self.bits)

    @property
    def T(self) -> "Planes":
        return self._replace(digits=self.digits.transpose(0, 2, 1))

    def symmetric(self) -> "Planes":
        """The symmetric matrix that has this upper triangle."""
        digits = np.where(np.tri(self.digits.shape[1], dtype=bool), self.T.digits, self.digits)
        return self._replace(digits=digits)

    def floats(self) -> Floats:
        """Round to float64. Adding from the highest plane down avoids cancellation."""
        return np.asarray(reduce(np.add, self.digits))

    def exact(self) -> Exact:
        """The matrix as rationals."""
        last = self.first + len(self.digits) - 1
        numerators = integers((self.digits / self.units()).astype(np.int64)[::-1], self.bits)
        return (
            Exact(numerators << -self.bits * last) if last < 0 else Exact(numerators, 1 << self.bits * last)
        )


class SplitMatrix(NamedTuple):
    """A symmetric matrix with entries within ±1, cut once for however many products."""

    stacked: Any  # its planes one below another, in an array or a sparse one
    floats: Floats
    bits: int
    live: int  # the planes that it needs without its last row and column, which are the response's

    @classmethod
    def of(cls, gram: Exact, scales: Ints, most: int) -> "SplitMatrix | None":
        """Cut numerators[i, j] / 2^(scales[i] + scales[j]) into planes of `most` bits or more in all.

        Returns None if an entry exceeds 1.
        """
        words, size, bits = packed_symmetric(gram), len(scales), digit_bits(len(scales))
        is_sparse = size >= MIN_SPARSE_ROWS and np.count_nonzero(words.index >= 0) * SPARSE_SHARE <= size**2
        i, j = np.nonzero(words.index >= 0) if is_sparse else lower(size)
        if (digits := words.digits(words.index[i, j], scales[i] + scales[j], bits, -(-most // bits))) is None:
            return None
        live, inner = len(digits), (i < size - 1) & (j < size - 1)
        while live > 1 and not digits[live - 1, inner].any():
            live -= 1
        if not is_sparse:
            stacked = digits.take(triangle(size), axis=1).reshape(-1, size)
            return cls(stacked, reduce(np.add, digits)[triangle(size)], bits, live)
        from scipy.sparse import csr_array

        (t, at), floats = np.nonzero(digits), np.zeros((size, size))
        floats[i, j] = reduce(np.add, digits)
        return cls(
            csr_array((digits[t, at], (t * size + i[at], j[at])), (len(digits) * size, size)),
            floats,
            bits,
            live,
        )

    def columns(self, chosen: list[int]) -> Planes:
        """Some columns, as dense planes."""
        picked = self.stacked[:, chosen]
        picked = picked if isinstance(picked, np.ndarray) else picked.toarray()
        return Planes(picked.reshape(-1, len(self.floats), len(chosen)), 1, self.bits)

    def subtracted(self, right: Planes, factor: Planes, depth: int) -> Planes:
        """Work out right − self·factor, with this matrix cut to `depth` digits.

        The response's row is not valid.
        """
        count, size, width = factor.digits.shape
        rows = min(depth, self.live) * size
        stacked = self.stacked[:rows] if rows < self.stacked.shape[0] else self.stacked
        products = (stacked @ -np.concatenate(factor.digits, axis=1)).reshape(-1, size, count, width)
        return right.plus(
            [Planes(products[:, :, t], factor.first + t + 1, factor.bits) for t in range(count)]
        )
