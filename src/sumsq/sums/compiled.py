"""Exact sums by the compiled kernels: gives them a program and memory, and reads their limbs.

The same contract as `reference`.
"""

import ctypes
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sumsq.columns import Floats, Ints, Mask, Monomial, Rows
from sumsq.exact.limbs import Limbs
from sumsq.exact.packed import Packed, triangle
from sumsq.exact.rational import Exact
from sumsq.native import Library
from sumsq.sums.layout import (
    BITS,
    FIRST,
    GAP,
    LAST,
    ORIGIN,
    OUTSIDE,
    PLANE_ROWS,
    RECTANGULAR,
    SLAB,
    STEPS,
    SYMMETRIC,
    TRIANGULAR,
)
from sumsq.sums.program import Program, programs
from sumsq.sums.reference import Summed
from sumsq.sums.words import POWERS

CROSS = Library("sumsq.sums.kernels.cross")
TOTALS = Library("sumsq.sums.kernels.totals")
DOT = Library("sumsq.sums.kernels.dot")
SIGNED_POWERS = POWERS.view(np.int64)
NO_SPAN = np.array([[math.inf, -math.inf]])


class Workspace(NamedTuple):
    """The memory that `digits.expand` works in."""

    planes: Floats  # the digits of one block of rows
    live: Ints  # for each node, the slabs that the block reaches, and its checksum
    spans: Floats  # the least and the greatest value of each node so far
    powers: Ints  # of the checksum's radix


def workspace(program: Program, lanes: int) -> Workspace:
    """Allocate a program's memory. The planes start on a cache line, and what is left untouched is free."""
    memory = np.empty(program.slots * (3 * STEPS * lanes + GAP) + 8)
    planes = memory[-(ctypes.addressof(ctypes.c_char.from_buffer(memory.data)) // 8) % 8 :]
    planes[: STEPS * lanes] = 0
    count = len(program.nodes)
    return Workspace(planes, np.zeros((count, 3), np.int64), NO_SPAN.repeat(count, axis=0), SIGNED_POWERS)


class Multiplied(NamedTuple):
    """What the kernel leaves: the limbs of the sums, and each node's range and checksum."""

    limbs: Ints
    used: Mask
    spans: Floats
    checksums: Ints


def multiplied(
    program: Program, nodes: Ints, n: int, shape: int, n_responses: int = 0, kernel: Library = CROSS
) -> Multiplied | None:
    """Run a program on n rows. Returns None if some value lies outside its windows."""
    xs, ys, (most_x, most_y) = program.xs, program.ys, program.most_slabs
    memory = workspace(program, kernel.lanes)
    limbs, used = np.zeros((program.depth, len(ys), len(xs)), np.int64), np.zeros(program.depth, bool)
    slabs, checksums = np.zeros((2, program.slots, 4), np.int64), np.zeros(len(nodes), np.int64)
    job = nodes, program.guessing, n, xs, ys, program.both, shape, n_responses
    results = limbs, program.base, used, checksums
    # Room for slabs beyond the first of each column. The kernel stops where it needs more.
    done, spare = 0, 12 + max(len(xs), len(ys)) // 4
    while done not in (n, OUTSIDE):
        dots = np.zeros((6, min(len(ys) + spare, most_y), min(len(xs) + spare, most_x)), np.int64)
        done = kernel.call("cross", *job, *memory, slabs, dots, *results, done)
        spare *= 2
    return None if done == OUTSIDE else Multiplied(limbs, used, memory.spans, checksums)


def cross(
    rows: Rows,
    left: Sequence[Monomial],
    right: Sequence[Monomial] | None,
    kernel: Library = CROSS,
    n_responses: int = 0,
    is_symmetric: bool = False,
) -> Summed:
    """Σ left_i·right_j, with `right=None` for the symmetric case; and what was seen of the variables."""
    shape = SYMMETRIC if right is None else TRIANGULAR if is_symmetric else RECTANGULAR
    for program in programs(rows, tuple(left), tuple(right or left)):
        nodes = program.on(rows)
        if sums := multiplied(program, nodes, rows.n, shape, n_responses, kernel):
            break
    else:
        raise AssertionError("a measured window holds every value")
    ranges, checks = sums.spans.tolist(), sums.checksums.view(np.uint64).tolist()
    return Summed(
        exact(program, nodes, sums, shape != RECTANGULAR, kernel),
        {name: tuple(ranges[node]) for name, node in program.swept.items()},
        {name: checks[node] for name, node in program.swept.items()},
    )


def exact(program: Program, nodes: Ints, sums: Multiplied, symmetric: bool, kernel: Library = CROSS) -> Exact:
    """The matrix of Σ limbs[t, j, i]·2^(left[i] + right[j] − BITS·(t + 1))."""
    tops, limbs, used = program.tops(nodes), sums.limbs, sums.used
    left, right = tops[program.xs] + BITS * program.base, tops[program.ys]
    first, *_, last = used.nonzero()[0].tolist()
    xs, ys, unit = left.tolist(), right.tolist(), -BITS * (last + 1)
    lowest = min(min(xs) + min(ys) + unit, 0)
    bits = max(xs) + max(ys) + unit - lowest + BITS * (last - first) + 65
    count = len(xs) * (len(xs) + 1) // 2 if symmetric else len(xs) * len(ys)
    words = np.zeros((count + 1, bits // 64 + 1), np.int64)
    kernel.call("pack", limbs[first : last + 1], left, right, unit - lowest, symmetric, words)
    index = triangle(len(xs)) if symmetric else np.arange(count).reshape(len(ys), -1).T
    return Packed(words, index, 1 << -lowest).at_index(index)


def totals(
    rows: Rows, monomials: Sequence[Monomial], keys: Ints, count: int, kernel: Library = TOTALS
) -> list[Limbs]:
    """The total of each monomial for each key from 0 to count − 1."""
    keys = np.ascontiguousarray(keys, np.int64)
    for program in programs(rows, tuple(monomials), tuple(monomials)):
        limbs, used = np.zeros((program.slots, count, 3), np.int64), np.zeros(program.slots, bool)
        nodes, memory = program.on(rows), workspace(program, kernel.lanes)
        if kernel.call("totals", nodes, program.guessing, keys, program.both, *memory, limbs, used):
            break
    else:
        raise AssertionError("a measured window holds every value")
    tops = program.tops(nodes).tolist()

    def read(node: int) -> Limbs:
        first, last, origin = nodes[node, [FIRST, LAST, ORIGIN]].tolist()
        slabs = [slab for slab in range(first, last + 1) if used[origin + slab]]
        lowest, shift = divmod(tops[node] - SLAB * (slabs[-1] + 1), BITS)
        live_slabs = limbs[origin + slabs[0] : origin + slabs[-1] + 1]
        depth = 3 * len(live_slabs) + 3  # three digits a slab, and room for the shift and the carries
        digits, live = np.zeros((depth + 1, count), np.int64), np.zeros(depth, bool)
        kernel.call("regrid", live_slabs, shift, digits, live)
        kept = np.flatnonzero(live).tolist() or [0]
        return Limbs(digits[kept[0] : kept[-1] + 1].copy(), lowest + kept[0])

    return [read(node) for node in program.xs.tolist()]


def checksums(columns: Sequence[Floats], kernel: Library = CROSS) -> list[int]:
    """The checksum of each of some columns of one length."""
    arrays, sums = np.array(list(map(id, columns)), np.int64), np.zeros(len(columns), np.int64)
    kernel.call("checksums", arrays, len(columns[0]), SIGNED_POWERS, sums)
    return list(sums.view(np.uint64).tolist())


def outside(columns: Sequence[Floats], ranges: Sequence[tuple[float, float]]) -> Mask:
    """The rows in which some column is not within its range."""
    arrays, flags = np.array(list(map(id, columns)), np.int64), np.zeros(len(columns[0]), bool)
    CROSS.call("outside", arrays, np.array(ranges, np.float64), flags)
    return flags


def dot(matrix: Floats, values: Floats) -> Floats:
    """matrix·values in float64, with the same roundings as the reference."""
    total, ends = np.empty((len(matrix), values.shape[1])), np.empty(len(matrix), np.int64)
    planes, starts = np.zeros((len(values) + 1) * PLANE_ROWS), np.arange(len(values)) * PLANE_ROWS
    matrix, values = (np.ascontiguousarray(factor, np.float64) for factor in (matrix, values))
    DOT.call("dot", matrix, values, ends, planes, starts, total)
    return total
