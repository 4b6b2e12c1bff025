"""T'·S·T in fixed point, for a sparse symmetric S and a dense T."""

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from sumsq.columns import Floats, Ints, factorized
from sumsq.exact.limb_products import LimbPlanes, cross_planes
from sumsq.exact.limbs import BITS, Limbs, balanced
from sumsq.exact.rational import Exact

MAX_ROWS = 1 << 12  # of T in one product, whose totals then stay within int64
MAX_CELLS = 1 << 20  # of T, likewise, for the sake of memory


class SparseEntries(NamedTuple):
    """Some entries of a symmetric matrix. None repeats another, or its mirror image."""

    values: Limbs
    rows: Ints
    columns: Ints


def sandwiched(entries: Sequence[SparseEntries], table: Floats, unit: float, error: float) -> Exact:
    """Work out T'·S·T, where T is the table and S has the given entries.

    Each entry of T is first rounded, by `unit` at most. The product of those is within `error`.
    """
    width, exponent = table.shape[1], math.frexp(unit)[1]
    digits, planes = _digits(table, exponent), _triangle(entries, len(table))
    total, step = Exact.zeros(width, width), min(MAX_ROWS, max(1, MAX_CELLS // width))
    if not planes:
        return total
    lowest, depth = min(planes), max(planes) - min(planes) + len(digits)
    # Each product with S may be cut to a multiple of this limb, so that all the cuts stay within the error.
    reach = (np.abs(table).max() + unit) * len(table) * -(-len(table) // step)
    cut = max((math.frexp(error / reach)[1] - 2 - exponent) // BITS - lowest, 0)
    for start in range(0, len(table), step):
        rows = slice(start, start + step)
        parts = {t: plane[:, rows] for t, plane in planes.items()}
        touched = factorized(np.concatenate([part.indices for part in parts.values()], dtype=np.int64))[1]
        half = np.zeros((depth, len(touched), width), np.int64)
        for t, part in parts.items():
            sparse_part = part.tocsr()[touched]
            live = np.flatnonzero(np.diff(sparse_part.indptr))
            for s, digit in enumerate(digits, t - lowest):
                half[s, live] += sparse_part[live] @ digit[rows]
        if len(touched) and len(half := balanced(half)[cut:]):
            total += cross_planes(_planes(digits[:, touched], 0), _planes(half, lowest + cut))
    return (total + total.T) * Fraction(2) ** (2 * exponent - 1)


def _digits(values: Floats, exponent: int) -> Ints:
    """The balanced digits of values / 2^exponent, rounded to whole numbers."""
    rest, digits = np.rint(np.ldexp(values, -exponent)), list[Ints]()
    while not digits or rest.any():
        higher = np.rint(rest * 2.0**-BITS)
        digits.append((rest - higher * 2.0**BITS).astype(np.int64))
        rest = higher
    return np.array(digits)


def _triangle(entries: Sequence[SparseEntries], size: int) -> dict[int, Any]:
    """The planes of digits of a matrix U with U + U' = 2·S, by their places."""
    from scipy import sparse

    pieces = []
    for values, rows, columns in entries:
        for t, limb in enumerate(balanced(values.limbs << (rows != columns)), values.lowest):
            if len(live := np.flatnonzero(limb)):
                pieces.append((t, (limb[live], rows[live], columns[live])))
    planes = {}
    for t, parts in groupby(sorted(pieces, key=lambda piece: piece[0]), lambda piece: piece[0]):
        limb, rows, columns = map(np.concatenate, zip(*(part for _, part in parts), strict=True))
        planes[t] = sparse.csc_array((limb, (rows, columns)), (size, size))
    return planes


def _planes(digits: Ints, lowest: int) -> LimbPlanes:
    """Lay balanced digits[t, key, column] out as planes to multiply."""
    depth, keys, width = digits.shape
    stacked = digits.swapaxes(1, 2).astype(np.float64, order="C").reshape(-1, keys)
    return LimbPlanes(stacked, [np.arange(width)] * depth, [BITS * lowest] * width)
