"""Exact products of integer matrices by BLAS: each matrix is cut into planes of digits that float64 holds."""

from dataclasses import dataclass

import numpy as np

from sumsq.columns import BigInts, Floats
from sumsq.sums.limbs import integers

BITS = 16  # of a digit. Products are below 2^32, so 2^21 of them add up exactly, in any order.


@dataclass(frozen=True, slots=True)
class Planes:
    """The matrix Σ digits[t]·2^(BITS·t). Only the last plane has signs."""

    digits: Floats

    @classmethod
    def of(cls, matrix: BigInts) -> "Planes":
        values = matrix.ravel().tolist()
        count = max(map(int.bit_length, values)) // BITS + 1
        packed = b"".join([value.to_bytes(2 * count, "little", signed=True) for value in values])
        words = np.frombuffer(packed, "<u2").reshape(*matrix.shape, count)
        digits = np.moveaxis(words, -1, 0).astype(np.float64, order="C")
        digits[-1] = words[..., -1].view("<i2")
        return cls(digits)

    def above(self, bits: int) -> "Planes":
        """The matrix shifted right by a whole number of digits."""
        return Planes(self.digits[bits // BITS :])

    def __matmul__(self, other: "Planes") -> BigInts:
        depth, inner, columns = other.digits.shape
        right = np.moveaxis(other.digits, 0, 1).reshape(inner, depth * columns)
        limbs = np.zeros((self.digits.shape[1], len(self.digits) + depth - 1, columns), np.int64)
        for t, plane in enumerate(self.digits):
            limbs[:, t : t + depth] += (plane @ right).reshape(-1, depth, columns).astype(np.int64)
        return integers(np.moveaxis(limbs, 1, 0), BITS)
