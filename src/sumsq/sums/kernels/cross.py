"""The compiled sums of the products of a block's digits.

A slab's three planes, d0, d1 and d2, are multiplied each by its like. They then become d0 + d1, d0 + d2 and
d1 + d2, and are multiplied again. Those six products give the five coefficients of a product of slabs, where
long multiplication takes nine (Karatsuba).

A slab's depth is how many of its planes are live: 1 for small integers and dummies, mostly 2 for float32. A
product that the depths make zero, or the same as another, is left out. Two slabs of depth 1 take just one.
"""

from numba.cpython.unsafe.tuple import tuple_setitem

from sumsq.columns import Floats, Ints, Mask
from sumsq.native import Floats1, Floats2, Ints1, Ints2, Ints3, Lanes, Mask1, entry
from sumsq.native.compiler import inner
from sumsq.sums.kernels.digits import SINGLE, block_rows, expand, guess_tops, put, row
from sumsq.sums.kernels.vectors import (
    add_to_checksum,
    checksum_from_lanes,
    fetch,
    larger,
    load,
    locate,
    nonzero,
    peek,
    prefetch,
    smaller,
    splat,
    tile,
    tile_width,
)
from sumsq.sums.layout import BITS, ORIGIN, OUTSIDE, SYMMETRIC, TRIANGULAR

SLOT, COLUMN, SLAB, DEPTH = range(4)  # the fields of a listed slab
HELD_ROWS = 1 << 15  # rows whose dots may add up: with products of 2^46, twice a coefficient stays below 2^62
# A lane must stay within 2^51 of its anchor: 64 products of digits (2^44) do, and 32 of their sums (2^46).
ONE_RUN, TWO_RUNS = (0,), (0, 0)
STRIP, NARROW = (0,) * 4, (0,) * 2  # the height of a tile, and the width of one at the end of a strip
PANEL = 96  # slabs whose planes stay in the second-level cache. Whole strips and whole tiles fill it.


@inner
def depth_of(planes: Floats, slot: int, lanes: Lanes) -> int:
    """Count the planes of a slot that are live in this block: up to the last that is not all zero."""
    for plane in range(2, 0, -1):
        for i in range(row(slot, plane, lanes), row(slot, plane, lanes) + block_rows(lanes), 8 * len(lanes)):
            seen = splat(0.0, lanes)
            for step in range(8):
                seen = seen | load(planes, i + step * len(lanes), lanes)
            if nonzero(seen):
                return plane + 1
    return 1


@inner
def enlist(
    columns: Ints, nodes: Ints, live: Ints, slabs: Ints, afresh: bool, planes: Floats, lanes: Lanes
) -> int:
    """List the live slabs of some nodes, and return their count.

    Each node's first slab comes before any other, and stays as it was listed unless `afresh`.
    """
    count = len(columns)
    for column in range(len(columns)):
        node = columns[column]
        for slab in range(live[node, 0] + int(not afresh), live[node, 1] + 1):
            at, slot = column if slab == live[node, 0] else count, nodes[node, ORIGIN] + slab
            slabs[at, SLOT], slabs[at, COLUMN], slabs[at, SLAB] = slot, column, slab
            slabs[at, DEPTH] = depth_of(planes, slot, lanes)
            count += at == count
    return count


@inner
def has_moved(columns: Ints, live: Ints, slabs: Ints, planes: Floats, lanes: Lanes) -> bool:
    """Whether the first slab of any column is another, or deeper, than when they were listed."""
    for column in range(len(columns)):
        if slabs[column, SLAB] != live[columns[column], 0]:
            return True
        if slabs[column, DEPTH] < 3 and slabs[column, DEPTH] < depth_of(planes, slabs[column, SLOT], lanes):
            return True
    return False


@inner
def have_others_moved(columns: Ints, live: Ints, slabs: Ints, planes: Floats, lanes: Lanes) -> bool:
    """As `has_moved`, for the slabs after each column's first. `slabs` ends with the last that is listed."""
    at = len(columns)
    for column in range(len(columns)):
        for slab in range(live[columns[column], 0] + 1, live[columns[column], 1] + 1):
            if at == len(slabs) or slabs[at, COLUMN] != column or slabs[at, SLAB] != slab:
                return True
            if slabs[at, DEPTH] < 3 and slabs[at, DEPTH] < depth_of(planes, slabs[at, SLOT], lanes):
                return True
            at += 1
    return at < len(slabs)


@inner
def deepest(slabs: Ints, first: int, count: int) -> int:
    """The greatest depth among `count` listed slabs from `first` on."""
    depth = 1
    for i in range(first, min(first + count, len(slabs))):
        depth = max(depth, slabs[i, DEPTH])
    return depth


@inner
def leftmost(slabs: Ints, first: int, count: int) -> int:
    """The least column among `count` listed slabs from `first` on."""
    column = slabs[first, COLUMN]
    for i in range(first + 1, min(first + count, len(slabs))):
        column = min(column, slabs[i, COLUMN])
    return int(column)


@inner
def least_depth(product: int, depth: int) -> int:
    """How deep a slab must be for one of the six products, with a slab of this depth, to tell anything."""
    if product < 3:  # like planes
        return product + 1 if depth > product else 4
    if product < 5:  # d0 + d1 and d0 + d2
        return 1 if depth > product - 2 else product - 1
    return 5 - depth  # d1 + d2


@inner
def starts(slabs: Ints, first: int, plane: int, side: Lanes, lanes: Lanes) -> Lanes:
    """Where the rows on one side of a tile start."""
    for i in range(len(side)):
        start = row(slabs[first + i, SLOT], plane, lanes) if first + i < len(slabs) else row(0, 0, lanes)
        side = tuple_setitem(side, i, start)
    return side


@inner
def pair_up(columns: Ints, nodes: Ints, live: Ints, planes: Floats, lanes: Lanes) -> None:
    """Turn the digits d0, d1, d2 of some nodes into d0 + d1, d0 + d2 and d1 + d2, in place."""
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
    shape: int,
    apart: tuple[int, int],
    dots: Ints,
    first: int,
    runs: Lanes,
    lanes: Lanes,
) -> None:
    """Add each plane's products to dots[first + plane, b, a]: strips of four slabs, by a panel of others.

    The slabs in the range `apart` need not be multiplied by one another.
    """
    xs, ys, pitch, width = xs[:rows], ys[:columns], dots.shape[2], tile_width(lanes)
    symmetric = shape == SYMMETRIC
    for plane in range(3):
        out = dots[first + plane]
        for start in range(0, columns, PANEL):
            end = min(start + PANEL, columns)
            for a in range(0, end if symmetric else rows, len(STRIP)):
                x, b, depth = starts(xs, a, plane, STRIP, lanes), start, deepest(xs, a, len(STRIP))
                needed = least_depth(first + plane, depth)
                if needed > 3:
                    continue
                if symmetric and a >= start:
                    b = a + len(STRIP)
                    if depth >= needed and b > rows:
                        tile(planes, x[:3], (), runs, out, a * pitch + a, pitch, lanes)
                    elif depth >= needed:
                        tile(planes, x, (), runs, out, a * pitch + a, pitch, lanes)
                if symmetric and a >= apart[0]:
                    b = max(b, apart[1])
                if shape == TRIANGULAR:
                    # Each column's first slab is at its own place in `ys`. An even start ends with the panel.
                    b = max(b, leftmost(xs, a, len(STRIP)) // 2 * 2)
                while end - b >= len(width) and end - b != len(width) + 1:
                    if ys[b, DEPTH] >= needed or deepest(ys, b, len(width)) >= needed:
                        y = starts(ys, b, plane, width, lanes)
                        tile(planes, x, y, runs, out, b * pitch + a, pitch, lanes)
                    b += len(width)
                while b < end:
                    if deepest(ys, b, len(NARROW)) >= needed:
                        pair = starts(ys, b, plane, NARROW, lanes)
                        tile(planes, x, pair, runs, out, b * pitch + a, pitch, lanes)
                    b += len(NARROW)


@inner
def fold(
    dots: Ints, xs: Ints, ys: Ints, spared: bool, symmetric: bool, limbs: Ints, base: int, used: Mask
) -> None:
    """Move the six products of each pair of slabs into the limbs, as the five coefficients of their product.

    If `spared`, those of two first slabs stay where they are.
    """
    for b in range(len(ys)):
        first = limbs.shape[2] if spared and b < limbs.shape[1] else 0
        for a in range(first, b + 1 if symmetric else len(xs)):
            p0, p1, p2 = dots[0, b, a], dots[1, b, a], dots[2, b, a]
            p01, p02, p12 = dots[3, b, a], dots[4, b, a], dots[5, b, a]
            for plane in range(6):
                dots[plane, b, a] = 0
            # A product that was left out may still have been made, in some blocks, for the rest of its tile.
            depth = max(xs[a, DEPTH], ys[b, DEPTH])
            if depth < 3:
                p01, p02, p12 = p01 if depth == 2 else p0, p0, p1
            coefficients = (p0, p01 - p0 - p1, p02 - p0 - p2 + p1, p12 - p1 - p2, p2)
            i, j, top = xs[a, COLUMN], ys[b, COLUMN], base + 3 * (xs[a, SLAB] + ys[b, SLAB])
            twice, count = int(symmetric and a < b and i == j), xs[a, DEPTH] + ys[b, DEPTH] - 1
            if symmetric and i > j:
                i, j = j, i
            # Carrying at once leaves each limb room for more blocks than a batch can have.
            carry = 0
            for t in range(count - 1, -1, -1):
                total = (coefficients[t] << twice) + carry
                limbs[top + t + 1, j, i] += total & (2**BITS - 1)
                carry = total >> BITS
            limbs[top, j, i] += carry
            used[top] = used[top + count] = True


@entry
def cross(
    # The job.
    nodes: Ints2,
    guessing: bool,
    n: int,
    left: Ints1,
    right: Ints1,
    both: Ints1,
    shape: int,
    n_responses: int,
    # Memory to work in.
    planes: Floats1,
    live: Ints2,
    spans: Floats2,
    powers: Ints1,
    slabs: Ints3,
    dots: Ints3,
    # The results so far.
    limbs: Ints3,
    base: int,
    used: Mask1,
    sums: Ints1,
    done: int,
    lanes: Lanes,
) -> int:
    """Add Σ left_i·right_j to limbs[:, j, i], where limb `base` is the top one of slab 0 times slab 0.

    `both` lists each node of either side once. Unless the `shape` is a rectangle, only i ≤ j is filled. Each
    array's checksum goes to `sums`. It starts after the rows that are `done`, and returns how many now are:
    fewer than n if `dots` is too small for the next block. Or it returns OUTSIDE. The sum between two
    different ones of the last `n_responses` columns may be left incomplete.
    """
    if guessing and not done and not guess_tops(nodes, n):
        return OUTSIDE
    xs, ys, scale, symmetric = slabs[0], slabs[1], 1, shape == SYMMETRIC
    for _ in range(done // block_rows(lanes)):
        scale *= powers[block_rows(lanes)]
    # While the same slabs are live from block to block, their dots stay where they are and add up. If only
    # later slabs change, those are folded and listed again. If a first slab does, all start `afresh`.
    rows, columns, reached = len(left), len(right), n
    apart = len(left) - n_responses, len(left)
    for start in range(done, n, block_rows(lanes)):
        if not expand(nodes, start, n, live, spans, powers, planes, lanes):
            return OUTSIDE
        afresh = start == done or start % HELD_ROWS == 0 or has_moved(left, live, xs, planes, lanes)
        afresh = afresh or (not symmetric and has_moved(right, live, ys, planes, lanes))
        relist = afresh or have_others_moved(left, live, xs[:rows], planes, lanes)
        if relist or (not symmetric and have_others_moved(right, live, ys[:columns], planes, lanes)):
            if start > done:
                fold(dots, xs[:rows], ys[:columns], not afresh, symmetric, limbs, base, used)
            rows = enlist(left, nodes, live, xs, afresh, planes, lanes)
            columns = enlist(right, nodes, live, ys, afresh, planes, lanes)
        if rows + len(STRIP) > dots.shape[2] or columns + len(STRIP) > dots.shape[1]:
            rows, columns, reached = len(left), len(right), start
            break
        for node in range(len(nodes)):
            sums[node] += scale * live[node, 2]
        scale *= powers[block_rows(lanes)]
        multiply(planes, xs, rows, ys, columns, shape, apart, dots, 0, ONE_RUN, lanes)
        if max(deepest(xs, 0, rows), deepest(ys, 0, columns)) > 1:
            pair_up(both, nodes, live, planes, lanes)
            multiply(planes, xs, rows, ys, columns, shape, apart, dots, 3, TWO_RUNS, lanes)
    fold(dots, xs[:rows], ys[:columns], False, symmetric, limbs, base, used)
    return reached


@entry
def pack(limbs: Ints3, left: Ints1, right: Ints1, shift: int, symmetric: bool, words: Ints2) -> None:
    """Write each number in two's-complement words, its last limb at bit left[i] + right[j] + shift."""
    at = 0
    for j in range(len(right)):
        for i in range(j + 1 if symmetric else len(left)):
            t, carry = len(limbs), 0
            for bit in range(left[i] + right[j] + shift, 64 * words.shape[1], BITS):
                t -= 1
                total = carry + (limbs[t, j, i] if t >= 0 else 0)
                digit, carry, word, offset = total & (2**BITS - 1), total >> BITS, bit >> 6, bit & 63
                words[at, word] |= digit << offset
                if offset + BITS > 64 and word + 1 < words.shape[1]:
                    words[at, word + 1] |= digit >> 64 - offset
            at += 1


@entry
def checksums(arrays: Ints1, n: int, powers: Ints1, sums: Ints1, lanes: Lanes) -> None:
    """Add up the checksum of each array, given its `id`: by blocks, since they may share cache lines."""
    scale = 1
    for start in range(0, n, block_rows(lanes)):
        count = min(block_rows(lanes), n - start)
        whole = count - count % len(lanes)
        for column in range(len(arrays)):
            (address, stride), total = locate(arrays[column]), splat(0.0, lanes)
            address += start * stride
            for i in range(0, whole, len(lanes)):
                prefetch(address + (i + count + column % len(lanes)) * stride)
                total = add_to_checksum(total, fetch(address + i * stride, stride, lanes), powers, i)
            rest = splat(0.0, SINGLE)
            for i in range(whole, count):
                rest = add_to_checksum(rest, splat(peek(address + i * stride), SINGLE), powers, i)
            sums[column] += scale * (checksum_from_lanes(total) + checksum_from_lanes(rest))
        scale *= powers[block_rows(lanes)]


@entry
def outside(arrays: Ints1, ranges: Floats2, flags: Mask1, lanes: Lanes) -> None:
    """Flag the rows in which some array, given its `id`, is not within its range. NaN is in none."""
    for start in range(0, len(flags), block_rows(lanes)):
        block = flags[start : start + block_rows(lanes)]
        whole = len(block) - len(block) % len(lanes)
        for column in range(len(arrays)):
            (address, stride), low, high = locate(arrays[column]), ranges[column, 0], ranges[column, 1]
            address, moved = address + start * stride, splat(0.0, lanes)
            for i in range(0, whole, len(lanes)):
                prefetch(address + (i + len(block) + column % len(lanes)) * stride)
                values = fetch(address + i * stride, stride, lanes)
                moved = moved | (values - larger(smaller(values, splat(high, lanes)), splat(low, lanes)))
            for i in range(0 if nonzero(moved) else whole, len(block)):
                block[i] |= not low <= peek(address + i * stride) <= high
