"""The compiled loops: add up the products of a block's digits, or their totals by key.

A slab's three planes, d0, d1 and d2, are multiplied each by its like. They then become d0 + d1, d0 + d2 and
d1 + d2, and are multiplied again. Those six products give the five coefficients of a product of slabs, where
long multiplication takes nine (Karatsuba).
"""

import zlib
from pathlib import Path
from typing import cast

import numba
import numpy as np
from numba.cpython.unsafe.tuple import tuple_setitem

from sumsq.columns import Floats, Ints, Mask
from sumsq.sums.digits import ORIGIN, Function, Lanes, block_rows, expand, inner, put, row
from sumsq.sums.limbs import BITS
from sumsq.sums.vectors import load, tile

INLINED = ("digits.py", "limbs.py", "vectors.py")
HELD = 1 << 15  # rows whose dots may add up: with products of 2^46, twice a coefficient stays below 2^62
SPARE = 16  # slabs beyond the first of each column, for which `dots` has room at first
# A lane must stay within 2^51 of its anchor: 64 products of digits (2^44) do, and 32 of their sums (2^46).
ONE_RUN, TWO_RUNS = (0,), (0, 0)
STRIP, NARROW = (0,) * 4, (0,) * 2  # the height of a tile, and the width of one at the end of a strip


def compiled(function: Function) -> Function:
    """Compile an entry point on first use, and keep it on disk if any folder can be written to."""
    # Numba would notice a change to this file alone, so the name in its cache vouches for the others.
    sources = b"".join(Path(__file__).with_name(name).read_bytes() for name in INLINED)
    function.__qualname__ += f"_{zlib.crc32(sources):08x}"
    try:
        return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy")(function))
    except RuntimeError:
        return cast(Function, numba.njit(nogil=True, error_model="numpy")(function))


@inner
def enlist(columns: Ints, nodes: Ints, live: Ints, slabs: Ints) -> int:
    """List the live slabs of some nodes as (slot, column, slab), each one's first before any other."""
    count = len(columns)
    for column in range(len(columns)):
        node = columns[column]
        for slab in range(live[node, 0], live[node, 1] + 1):
            at = column if slab == live[node, 0] else count
            slabs[at, 0], slabs[at, 1], slabs[at, 2] = nodes[node, ORIGIN] + slab, column, slab
            count += at == count
    return count


@inner
def has_moved(columns: Ints, live: Ints, slabs: Ints) -> bool:
    """Whether the first slab of any column is another than when they were listed."""
    moved = False
    for column in range(len(columns)):
        moved |= slabs[column, 2] != live[columns[column], 0]
    return moved


@inner
def starts(slabs: Ints, first: int, plane: int, side: Lanes, lanes: Lanes) -> Lanes:
    """Where the rows on one side of a tile start."""
    for i in range(len(side)):
        start = row(slabs[first + i, 0], plane, lanes) if first + i < len(slabs) else row(0, 0, lanes)
        side = tuple_setitem(side, i, start)
    return side


@inner
def pair_up(columns: Ints, nodes: Ints, live: Ints, planes: Floats, lanes: Lanes) -> None:
    """Turn the digits of some nodes into their sums."""
    for node in columns:
        for slot in range(nodes[node, ORIGIN] + live[node, 0], nodes[node, ORIGIN] + live[node, 1] + 1):
            for i in range(0, block_rows(lanes), len(lanes)):
                d0 = load(planes, row(slot, 0, lanes) + i, lanes)
                d1 = load(planes, row(slot, 1, lanes) + i, lanes)
                d2 = load(planes, row(slot, 2, lanes) + i, lanes)
                put(planes, slot, i, d0 + d1, d0 + d2, d1 + d2, lanes)


@inner
def multiply(
    planes: Floats,
    xs: Ints,
    rows: int,
    ys: Ints,
    columns: int,
    symmetric: bool,
    dots: Ints,
    first: int,
    runs: Lanes,
    width: Lanes,
    lanes: Lanes,
) -> None:
    """Add each plane's products to dots[first + plane, b, a], in strips of four slabs."""
    xs, ys, pitch = xs[:rows], ys[:columns], dots.shape[2]
    for plane in range(3):
        out = dots[first + plane]
        for a in range(0, rows, len(STRIP)):
            x, b = starts(xs, a, plane, STRIP, lanes), 0
            if symmetric and rows - a < len(STRIP):
                tile(planes, x[:3], (), runs, out, a * pitch + a, pitch, lanes)
                break
            if symmetric:
                tile(planes, x, (), runs, out, a * pitch + a, pitch, lanes)
                b = a + len(STRIP)
            while columns - b >= len(width) and columns - b != len(width) + 1:
                tile(planes, x, starts(ys, b, plane, width, lanes), runs, out, b * pitch + a, pitch, lanes)
                b += len(width)
            while b < columns:
                tile(planes, x, starts(ys, b, plane, NARROW, lanes), runs, out, b * pitch + a, pitch, lanes)
                b += len(NARROW)


@inner
def fold(
    dots: Ints, xs: Ints, ys: Ints, spared: bool, symmetric: bool, limbs: Ints, base: int, used: Mask
) -> None:
    """Move the dots of each pair of slabs into the limbs; if `spared`, not those of two first slabs."""
    for b in range(len(ys)):
        first = limbs.shape[2] if spared and b < limbs.shape[1] else 0
        for a in range(first, b + 1 if symmetric else len(xs)):
            p0, p1, p2 = dots[0, b, a], dots[1, b, a], dots[2, b, a]
            p01, p02, p12 = dots[3, b, a], dots[4, b, a], dots[5, b, a]
            for plane in range(6):
                dots[plane, b, a] = 0
            coefficients = (p0, p01 - p0 - p1, p02 - p0 - p2 + p1, p12 - p1 - p2, p2)
            twice, top = int(symmetric and a < b), base + 3 * (xs[a, 2] + ys[b, 2])
            # Carrying at once leaves each limb room for more blocks than a batch can have.
            carry = 0
            for t in range(4, -1, -1):
                total = (coefficients[t] << twice) + carry
                limbs[top + t + 1, ys[b, 1], xs[a, 1]] += total & (2**BITS - 1)
                carry = total >> BITS
            limbs[top, ys[b, 1], xs[a, 1]] += carry
            used[top] = True


@compiled
def cross(
    nodes: Ints,
    n: int,
    left: Ints,
    right: Ints,
    both: Ints,
    symmetric: bool,
    planes: Floats,
    spans: Floats,
    limbs: Ints,
    base: int,
    used: Mask,
    lanes: Lanes,
    width: Lanes,
) -> bool:
    """Add Σ left_i·right_j to limbs[:, j, i], where limb `base` is the top one of slab 0 times slab 0.

    `both` lists each node of either side once. In the symmetric case the limbs hold a matrix that, plus
    its transpose, is twice the answer.
    """
    live = np.zeros((len(nodes), 2), np.int64)
    xs, ys = np.zeros((2, len(planes) // row(1, 0, lanes), 3), np.int64)
    dots = np.zeros((6, len(right) + SPARE, len(left) + SPARE), np.int64)
    # The first slabs seldom change from block to block, so their dots stay where they are and add up.
    held_x, held_y = xs[: len(left)], ys[: len(right)]
    for start in range(0, n, block_rows(lanes)):
        if not expand(nodes, start, n, live, spans, planes, lanes):
            return False
        if start and (start % HELD == 0 or has_moved(left, live, xs) or has_moved(right, live, ys)):
            fold(dots, held_x, held_y, False, symmetric, limbs, base, used)
        rows, columns = enlist(left, nodes, live, xs), enlist(right, nodes, live, ys)
        if rows + len(STRIP) > dots.shape[2] or columns + len(STRIP) > dots.shape[1]:
            fold(dots, held_x, held_y, False, symmetric, limbs, base, used)
            dots = np.zeros((6, columns + SPARE, rows + SPARE), np.int64)
        multiply(planes, xs, rows, ys, columns, symmetric, dots, 0, ONE_RUN, width, lanes)
        pair_up(both, nodes, live, planes, lanes)
        multiply(planes, xs, rows, ys, columns, symmetric, dots, 3, TWO_RUNS, width, lanes)
        if rows > len(left) or columns > len(right):
            fold(dots, xs[:rows], ys[:columns], True, symmetric, limbs, base, used)
    fold(dots, held_x, held_y, False, symmetric, limbs, base, used)
    return True


@compiled
def totals(
    nodes: Ints, keys: Ints, columns: Ints, planes: Floats, limbs: Ints, used: Mask, lanes: Lanes
) -> bool:
    """Add digit t of each slot that the columns use to limbs[slot, t, key]."""
    live, spans = np.zeros((len(nodes), 2), np.int64), np.zeros((len(nodes), 2))
    slabs = np.empty((len(used), 3), np.int64)
    for start in range(0, len(keys), block_rows(lanes)):
        if not expand(nodes, start, len(keys), live, spans, planes, lanes):
            return False
        block = keys[start : start + block_rows(lanes)]
        for slot in slabs[: enlist(columns, nodes, live, slabs), 0]:
            used[slot] = True
            for t in range(3):
                target, digits = limbs[slot, t], planes[row(slot, t, lanes) :]
                for i in range(len(block)):
                    target[np.uint64(block[i])] += np.int64(digits[i])
    return True


@compiled
def dot(matrix: Floats, values: Floats, total: Floats) -> None:
    """total += matrix·values, a term at a time. Numba fuses nothing unless asked, so each step rounds."""
    for start in range(0, values.shape[1], 256):
        for i in range(len(matrix)):
            target = total[i, start : start + 256]
            for j in range(len(values)):
                factor, source = matrix[i, j], values[j, start : start + 256]
                if factor:
                    for k in range(len(target)):
                        target[k] += factor * source[k]
