"""The arithmetic of a column's checksum, in NumPy: the definition that the compiled kernel must equal."""

import numpy as np
from numpy.typing import NDArray

from sumsq.columns import Floats

MODULUS = 1 << 64
RADIX = 0x9E3779B97F4A7C15  # being 5 modulo 8, it has the longest period that there is, 2^62
RUN = 4096
POWERS = np.uint64(RADIX) ** np.arange(RUN + 1, dtype=np.uint64)


def words(values: Floats) -> NDArray[np.uint64]:
    """Turn floats into the 64-bit words that are summed.

    A round number's low bits are zeros, so its high ones are folded onto them. −0 counts as 0.
    """
    bits = (values + 0.0).view(np.uint64)
    return bits ^ bits >> np.uint64(32)


def weighed(matrix: NDArray[np.uint64], start: int = 0) -> list[int]:
    """Σ matrix[:, i]·RADIX^(start + i), modulo 2^64."""
    total = np.zeros(len(matrix), np.uint64)
    for at in range(0, matrix.shape[1], RUN):
        run = matrix[:, at : at + RUN]
        total += run @ POWERS[: run.shape[1]] * np.uint64(pow(RADIX, start + at, MODULUS))
    return list(total.tolist())
