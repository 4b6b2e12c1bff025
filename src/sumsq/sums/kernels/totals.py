"""The compiled totals of a block's digits by key."""

import numpy as np

from sumsq.native import Floats1, Floats2, Ints1, Ints2, Ints3, Lanes, Mask1, entry
from sumsq.sums.kernels.digits import block_rows, expand, guess_tops, row
from sumsq.sums.layout import BITS, ORIGIN


@entry
def totals(
    nodes: Ints2,
    guessing: bool,
    keys: Ints1,
    columns: Ints1,
    planes: Floats1,
    live: Ints2,
    spans: Floats2,
    powers: Ints1,
    limbs: Ints3,
    used: Mask1,
    lanes: Lanes,
) -> bool:
    """Add digit t of each slot that the columns use to limbs[slot, key, t].

    Returns False if a window is too small.
    """
    if guessing and not guess_tops(nodes, len(keys)):
        return False
    for start in range(0, len(keys), block_rows(lanes)):
        if not expand(nodes, start, len(keys), live, spans, powers, planes, lanes):
            return False
        block = keys[start : start + block_rows(lanes)]
        for node in columns:
            for slot in range(nodes[node, ORIGIN] + live[node, 0], nodes[node, ORIGIN] + live[node, 1] + 1):
                used[slot] = True
                # A key's three digits share a cache line. Most rows have none in a column's outer slabs.
                target, high = limbs[slot], planes[row(slot, 0, lanes) :]
                middle, low = planes[row(slot, 1, lanes) :], planes[row(slot, 2, lanes) :]
                for i in range(len(block)):
                    a, b, c = np.int64(high[i]), np.int64(middle[i]), np.int64(low[i])
                    if a | b | c:
                        key = np.uint64(block[i])
                        target[key, 0] += a
                        target[key, 1] += b
                        target[key, 2] += c
    return True


@entry
def regrid(slabs: Ints3, shift: int, limbs: Ints2, used: Mask1) -> None:
    """From one column's totals[slab, key, t], highest first, to the balanced limbs of those times 2^shift.

    The last row of `limbs` holds the carries.
    """
    half, mask = 1 << BITS - 1, (1 << BITS) - 1
    carries = limbs[len(limbs) - 1]
    for t in range(len(limbs) - 1):
        seen, slab, digit = 0, len(slabs) - 1 - t // 3, 2 - t % 3
        for key in range(len(carries)):
            total = 0
            if slab >= 0:
                total = slabs[slab, key, digit]
            value = carries[key] + ((total << shift) & mask) + half
            carries[key] = (value >> BITS) + (total >> BITS - shift)
            limb = (value & mask) - half
            if limb != 0:  # the outer limbs are mostly zero, and their pages then stay untouched
                limbs[t, key] = limb
                seen |= limb
        used[t] = seen != 0
