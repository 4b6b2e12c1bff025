"""Exact sums of products between columns of `Limbs`, by BLAS on their digits."""

from collections.abc import Sequence
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from sumsq.columns import Floats, Ints
from sumsq.exact.limbs import BITS, Limbs, balanced, integers, scaled
from sumsq.exact.rational import Exact

EXACT_RUN = 512  # products of balanced digits, each up to 2^44, that float64 adds exactly in any order
MAX_RUN_KEYS = 1 << 14  # for one total in int64, which leaves room to add a few
MAX_HELD_TOTALS = 1 << 21  # that are held at a time


class LimbPlanes(NamedTuple):
    """The digits of some columns as one matrix, in order of depth: each column's lowest come first."""

    digits: Floats
    owners: list[Ints]  # at each depth, the columns that reach it
    exponents: list[int]

    @classmethod
    def of(cls, columns: Sequence[Limbs]) -> "LimbPlanes":
        columns = [column.trimmed() for column in columns]
        depths = np.array([len(column.limbs) for column in columns])
        owners = [np.flatnonzero(depths > t) for t in range(depths.max())]
        digits = np.array([columns[j].limbs[t] for t, some in enumerate(owners) for j in some], np.float64)
        return cls(digits, owners, [BITS * column.lowest for column in columns])

    def blocks(self) -> list[tuple[int, Ints, slice]]:
        """Each depth, with its columns and their rows of `digits`."""
        ends = pairwise(np.cumsum([0, *map(len, self.owners)]).tolist())
        return [(t, some, slice(*end)) for t, (some, end) in enumerate(zip(self.owners, ends, strict=True))]


def cross(left: Sequence[Limbs], right: Sequence[Limbs]) -> Exact:
    """The matrix of Σ left_i·right_j over the keys."""
    planes = LimbPlanes.of(left)
    step = max(1, MAX_HELD_TOTALS // (2 * len(planes.digits) * max(len(column.limbs) for column in right)))
    blocks = (LimbPlanes.of(right[start : start + step]) for start in range(0, len(right), step))
    return Exact.hstack(*(cross_planes(planes, block) for block in blocks))


def cross_planes(a: LimbPlanes, b: LimbPlanes) -> Exact:
    """The matrix of Σ a_i·b_j over the keys, from the columns' digits."""
    totals = np.zeros((2, len(a.digits), len(b.digits)), np.int64)
    for start in range(0, a.digits.shape[1], MAX_RUN_KEYS):
        keys = slice(start, start + MAX_RUN_KEYS)
        products = _products(a.digits[:, keys], b.digits[:, keys])
        totals[0] += products & (1 << BITS) - 1
        totals[1] += products >> BITS
    return _folded(totals, a, b)


def gram(columns: Sequence[Limbs], ends: Sequence[int], factors: Sequence[int]) -> Exact:
    """The matrix of Σ factor·column_i·column_j, where each run of keys up to an end shares a whole factor."""
    a = LimbPlanes.of(columns)
    runs = [
        (a.digits[:, at : min(at + MAX_RUN_KEYS, end)], factor)
        for (start, end), factor in zip(pairwise([0, *ends]), factors, strict=True)
        for at in range(start, end, MAX_RUN_KEYS)
    ]
    depth, (flat, places) = max(factors).bit_length() // BITS + 1, _triangle(len(a.digits))
    upper, step = (
        np.zeros((depth + 3, len(flat)), np.int64),
        min(max(MAX_HELD_TOTALS // len(flat), 1), EXACT_RUN // 2),
    )
    for start in range(0, len(runs), step):
        batch = runs[start : start + step]
        digits = np.array([[f >> BITS * t & (1 << BITS) - 1 for _, f in batch] for t in range(depth)], float)
        products = np.array([_products(run, run).take(flat) for run, _ in batch])
        # Where most columns are counts, few totals need more than one digit.
        large = np.flatnonzero(np.abs(products).max(axis=0) > 1 << BITS - 1)
        for t, plane in enumerate(balanced(products[None, :, large])):
            upper[t : t + depth, large] += (digits @ plane).astype(np.int64)
        products[:, large] = 0
        upper[:depth] += (digits @ products).astype(np.int64)
        if start // step % 128 == 127:  # before any limb can overflow
            upper = balanced(upper)
    return _folded(balanced(upper).take(places, axis=1), a, a)


def _products(a: Floats, b: Floats) -> Ints:
    """a·b' for planes of digits, exactly, in runs that float64 can add with no rounding."""
    total = np.zeros((len(a), len(b)), np.int64)
    for start in range(0, a.shape[1], EXACT_RUN):
        total += (a[:, start : start + EXACT_RUN] @ b[:, start : start + EXACT_RUN].T).astype(np.int64)
    return total


def _folded(totals: Ints, a: LimbPlanes, b: LimbPlanes) -> Exact:
    """From the limbs of the products of planes to the products of their columns."""
    depth = len(totals) + len(a.owners) + len(b.owners) - 2
    limbs = np.zeros((depth, len(a.exponents), len(b.exponents)), np.int64)
    for (s, rows, down), (t, columns, across) in product(a.blocks(), b.blocks()):
        if (len(rows), len(columns)) != limbs.shape[1:]:
            limbs[s + t : s + t + len(totals), rows[:, None], columns] += totals[:, down, across]
        else:
            limbs[s + t : s + t + len(totals)] += totals[:, down, across]
    if a is not b:
        return scaled(integers(limbs, BITS), a.exponents, b.exponents)
    upper, places = _triangle(len(a.exponents))
    return scaled(
        integers(limbs.reshape(depth, -1).take(upper, axis=1), BITS)[places], a.exponents, a.exponents
    )


def _triangle(size: int) -> tuple[Ints, Ints]:
    """The flat places of an upper triangle, and where each entry of a symmetric matrix is among those."""
    (i, j), places = np.triu_indices(size), np.empty((size, size), np.int64)
    places[i, j] = places[j, i] = np.arange(len(i))
    return i * size + j, places
