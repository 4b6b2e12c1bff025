"""The compiled sums of products over runs of rows that share a key.

Limb t of a product is in `limbs[t, pair, key]`, the lowest first. Slab 0 times slab 0 starts at limb `base`.
"""

from typing import Any

import numpy as np

from sumsq.columns import Floats, Ints
from sumsq.native import Floats1, Floats2, Ints1, Ints2, Ints3, Lanes, entry
from sumsq.native.compiler import inner
from sumsq.sums.kernels.digits import SINGLE, block_rows, expand, guess_tops, row
from sumsq.sums.kernels.vectors import load, muladd, splat, summed
from sumsq.sums.layout import BITS, ORIGIN, SPARE

MAX_RUN_ROWS = 128  # rows, each with three products of up to 2^44, that add up within 2^53
MIN_VECTOR_ROWS = 8  # rows that repay a vector


@inner
def balanced(total: int) -> tuple[int, int]:
    """A carry, and the digit of at most 2^22 in size that it leaves."""
    carry = (total + (1 << BITS - 1)) >> BITS
    return carry, total - (carry << BITS)


@inner
def convolve(planes: Floats, x: int, y: int, start: int, stop: int, plane: int, lanes: Lanes) -> Any:
    """The five digits, the highest first, of the product of two slabs over some rows, lane by lane."""
    c0 = c1 = c2 = c3 = c4 = splat(0.0, lanes)
    for i in range(start, stop, len(lanes)):
        a0, b0 = load(planes, x + i, lanes), load(planes, y + i, lanes)
        a1, b1 = load(planes, x + plane + i, lanes), load(planes, y + plane + i, lanes)
        a2, b2 = load(planes, x + 2 * plane + i, lanes), load(planes, y + 2 * plane + i, lanes)
        c0, c4 = muladd(a0, b0, c0), muladd(a2, b2, c4)
        c1, c3 = c1 + muladd(a0, b1, a1 * b0), c3 + muladd(a1, b2, a2 * b1)
        c2 = c2 + muladd(a0, b2, muladd(a1, b1, a2 * b0))
    return c0, c1, c2, c3, c4


@inner
def add_runs(planes: Floats, x: int, y: int, edges: Ints, keys: Ints, limbs: Ints, lanes: Lanes) -> None:
    """Add each run's product of two slabs to five limbs of its key."""
    for run in range(len(edges) - 1):
        start, stop = edges[run], edges[run + 1]
        middle = start if stop - start < MIN_VECTOR_ROWS else stop - (stop - start) % len(lanes)
        v0, v1, v2, v3, v4 = convolve(planes, x, y, middle, stop, block_rows(lanes), SINGLE)
        c0, c1, c2, c3, c4 = summed(v0), summed(v1), summed(v2), summed(v3), summed(v4)
        if middle > start:
            w0, w1, w2, w3, w4 = convolve(planes, x, y, start, middle, block_rows(lanes), lanes)
            c0, c1, c2 = c0 + summed(w0), c1 + summed(w1), c2 + summed(w2)
            c3, c4 = c3 + summed(w3), c4 + summed(w4)
        key = np.uint64(keys[np.uint64(start)])
        limbs[0, key] += np.int64(c4)
        limbs[1, key] += np.int64(c3)
        limbs[2, key] += np.int64(c2)
        limbs[3, key] += np.int64(c1)
        limbs[4, key] += np.int64(c0)


@entry
def products(
    nodes: Ints2,
    guessing: bool,
    keys: Ints1,
    xs: Ints1,
    ys: Ints1,
    planes: Floats1,
    live: Ints2,
    spans: Floats2,
    powers: Ints1,
    edges: Ints1,
    limbs: Ints3,
    base: int,
    used: Ints2,
    lanes: Lanes,
) -> bool:
    """Sum the product of nodes xs[pair] and ys[pair] by ascending keys.

    `used` has the first limb of each pair and the one after its last. Returns False if a window is too small.
    """
    if guessing and not guess_tops(nodes, len(keys)):
        return False
    for start in range(0, len(keys), block_rows(lanes)):
        if not expand(nodes, start, len(keys), live, spans, powers, planes, lanes):
            return False
        block, runs = keys[start : start + block_rows(lanes)], 0
        for i in range(1, len(block) + 1):
            if i == len(block) or block[i] != block[i - 1] or i - edges[runs] == MAX_RUN_ROWS:
                runs += 1
                edges[runs] = i
        for pair in range(len(xs)):
            a, b = xs[pair], ys[pair]
            for s in range(live[a, 0], live[a, 1] + 1):
                for t in range(live[b, 0], live[b, 1] + 1):
                    x, y = row(nodes[a, ORIGIN] + s, 0, lanes), row(nodes[b, ORIGIN] + t, 0, lanes)
                    at = base - 3 * (s + t)
                    add_runs(planes, x, y, edges[: runs + 1], block, limbs[at:, pair], lanes)
                    used[pair, 0], used[pair, 1] = min(used[pair, 0], at), max(used[pair, 1], at + 6)
            # The last run may go on for any number of blocks, so its limbs make room.
            for t in range(used[pair, 0], used[pair, 1] - 1):
                carry, limbs[t, pair, block[-1]] = balanced(limbs[t, pair, block[-1]])
                limbs[t + 1, pair, block[-1]] += carry
    return True


@entry
def regrid(limbs: Ints3, shifts: Ints1, used: Ints2, carries: Ints1, spills: Ints1) -> None:
    """Multiply each pair's numbers by 2^shift, in single digits. `used` then leaves out limbs of zeros."""
    for pair in range(len(shifts)):
        shift, first, last = shifts[pair] & 63, used[pair, 0], used[pair, 1]
        used[pair, 0], used[pair, 1] = last + SPARE, 0
        carries[:] = 0
        spills[:] = 0
        for t in range(first, last + SPARE):
            limb, seen, left = limbs[t, pair], 0, 0
            for key in range(len(limb)):
                carry, digit = balanced(limb[key] + carries[key])
                spill, digit = balanced((digit << shift) + spills[key])
                limb[key], carries[key], spills[key] = digit, carry, spill
                seen, left = seen | digit, left | carry | spill
            if seen:
                used[pair, 0], used[pair, 1] = min(used[pair, 0], t), t + 1
            if t >= last - 1 and not left:
                break
        if not used[pair, 1]:
            used[pair, 0], used[pair, 1] = first, first + 1


@entry
def counting_sort(keys: Ints1, starts: Ints1, order: Ints1) -> None:
    """Fill in the stable order of keys below len(starts) − 1. `starts` must be zeros."""
    for key in keys:
        starts[np.uint64(key + 1)] += 1
    for key in range(1, len(starts)):
        starts[key] += starts[key - 1]
    for i in range(len(keys)):
        at = np.uint64(keys[i])
        order[np.uint64(starts[at])] = i
        starts[at] += 1
