"""Inside the compiled kernel: cuts a block of rows into digits, and multiplies out its monomials.

Digits. A column is Σ d_t·2^(top − 23(t + 1)) with whole |d_t| ≤ 2^22, held in float64. Three digits make
a slab of 69 bits; slab s holds t = 3s, 3s + 1, 3s + 2, in three rows of `planes`. Ordinary data fits slab 0.
A block of rows uses the slabs above and below only for the columns that need them in that block.

Nodes. The columns are made by a straight-line program: a node cuts a float64 array, or adds or multiplies
two earlier nodes. Each node has a window of slabs in `planes`; `live` holds the first and last in use in
this block, and then the block's checksum.
"""

import math
from typing import Any

from sumsq.columns import Floats, Ints
from sumsq.native import Lanes
from sumsq.native.compiler import inner
from sumsq.sums.kernels.vectors import (
    add_to_checksum,
    checksum_from_lanes,
    exponent_of,
    fetch,
    greatest,
    larger,
    least,
    load,
    locate,
    muladd,
    nonzero,
    peek,
    power_of_two,
    prefetch,
    rint,
    smaller,
    splat,
    store,
)
from sumsq.sums.layout import (
    ADD,
    BITS,
    CUT,
    FIRST,
    GAP,
    LAST,
    MULTIPLY,
    OPERATION,
    ORIGIN,
    SAFE,
    SLAB,
    STEPS,
    TOP,
    A,
    B,
)

LONG_TAIL, TAIL_BITS = 14, 6  # the largest size over the mean in a long tail, and the more room that it gets
SINGLE = (0,)  # the lanes of a lone value


@inner
def block_rows(lanes: Lanes) -> int:
    return STEPS * len(lanes)


@inner
def row(slot: int, plane: int, lanes: Lanes) -> int:
    """Where a plane starts."""
    return (slot * 3 + plane) * block_rows(lanes) + slot * GAP


@inner
def guess_tops(nodes: Ints, n: int) -> bool:
    """Give each node its top, from a sample of the rows. Returns False if some top is not safe."""
    for node in range(len(nodes)):
        if nodes[node, OPERATION] == CUT:
            (address, stride), largest, total, count = locate(nodes[node, A]), 0.0, 0.0, 0
            for i in range(0, n, max(1, n // 256)):
                size = abs(peek(address + i * stride))
                largest = size if size > largest else largest
                total, count = total + size, count + int(size > 0)
            # One bit for the sign, and one for the values that the sample missed. A long tail, where the
            # largest is far above the mean, gets more: a value above the top costs far more than a small one.
            room = TAIL_BITS if largest * count > LONG_TAIL * total else 0
            nodes[node, TOP] = exponent_of(largest) + 2 + room if largest else 2
            if abs(nodes[node, TOP]) > SAFE:
                return False
        elif nodes[node, OPERATION] == MULTIPLY:
            nodes[node, TOP] = nodes[nodes[node, A], TOP] + nodes[nodes[node, B], TOP]
        else:
            nodes[node, TOP] = max(nodes[nodes[node, A], TOP], nodes[nodes[node, B], TOP])
    for node in range(len(nodes) - 1, -1, -1):  # the parts of a variable share its top
        if nodes[node, OPERATION] == ADD:
            nodes[nodes[node, A], TOP] = nodes[nodes[node, B], TOP] = nodes[node, TOP]
    return True


@inner
def checksum_of(block: Floats, powers: Ints, lanes: Lanes) -> int:
    """The checksum of one block of values."""
    total = splat(0.0, lanes)
    for i in range(0, block_rows(lanes), len(lanes)):
        total = add_to_checksum(total, load(block, i, lanes), powers, i)
    return int(checksum_from_lanes(total))


@inner
def gather(address: int, stride: int, count: int, rest: Floats, lanes: Lanes) -> tuple[float, float]:
    """Copy a block of an array to `rest`, padded with zeros, and return its range."""
    low, high = splat(math.inf, lanes), splat(-math.inf, lanes)
    whole = count - count % len(lanes)
    for i in range(0, whole, len(lanes)):
        values = fetch(address + i * stride, stride, lanes)
        store(rest, i, values)
        low, high = smaller(values, low), larger(values, high)
    for i in range(whole, block_rows(lanes)):
        rest[i] = peek(address + i * stride) if i < count else 0.0
        if i < count:
            low, high = smaller(splat(rest[i], lanes), low), larger(splat(rest[i], lanes), high)
    return least(low), greatest(high)


@inner
def peel(rest: Any, unit: float, lanes: Lanes) -> tuple[Any, Any]:
    """Split off the nearest whole number of units from each value. Returns that, and what it leaves.

    With a power of two as the unit, both are exact.
    """
    digit = rint(rest * splat(1 / unit, lanes))
    return digit, muladd(digit, splat(-unit, lanes), rest)


@inner
def put(planes: Floats, slot: int, i: int, d0: Any, d1: Any, d2: Any, lanes: Lanes) -> None:
    store(planes, row(slot, 0, lanes) + i, d0)
    store(planes, row(slot, 1, lanes) + i, d1)
    store(planes, row(slot, 2, lanes) + i, d2)


@inner
def split(values: Any, unit: float, planes: Floats, slot: int, i: int, lanes: Lanes) -> Any:
    """Put one slab of the values in a slot, and return what is left. NaN is always left."""
    d0, values = peel(values, unit, lanes)
    d1, values = peel(values, unit * 2.0**-BITS, lanes)
    d2, values = peel(values, unit * 2.0 ** (-2 * BITS), lanes)
    put(planes, slot, i, d0, d1, d2, lanes)
    return values


@inner
def cut(rest: Floats, unit: float, planes: Floats, slot: int, lanes: Lanes) -> bool:
    """Move one slab out of `rest`, and say whether anything is left."""
    left = splat(0.0, lanes)
    for i in range(0, block_rows(lanes), len(lanes)):
        values = split(load(rest, i, lanes), unit, planes, slot, i, lanes)
        store(rest, i, values)
        left = left | values
    return bool(nonzero(left))


@inner
def cut_full_block(
    address: int,
    stride: int,
    prefetch_offset: int,
    unit: float,
    checksum_powers: Ints,
    planes: Floats,
    slot: int,
    lanes: Lanes,
) -> tuple[float, float, int, bool]:
    """Cut a full block straight from its array into one slab, whose first digit counts in `unit`.

    Returns the block's range, its checksum, and whether the slab left any bits over.
    """
    low, high = splat(math.inf, lanes), splat(-math.inf, lanes)
    left = total = splat(0.0, lanes)
    if stride == 0:  # one value for every row, whose digits the compiler can now work out just once
        values, power_total = fetch(address, 0, lanes), 0
        for i in range(0, block_rows(lanes), len(lanes)):
            left = split(values, unit, planes, slot, i, lanes)
        for i in range(block_rows(lanes)):
            power_total += checksum_powers[i]
        word = checksum_from_lanes(
            add_to_checksum(splat(0.0, SINGLE), splat(peek(address), SINGLE), checksum_powers, 0)
        )
        return least(values), greatest(values), word * power_total, bool(nonzero(left))
    for i in range(0, block_rows(lanes), len(lanes)):
        at = address + i * stride
        values = fetch(at, 8, lanes) if stride == 8 else fetch(at, stride, lanes)
        prefetch(at + prefetch_offset)
        low, high, total = (
            smaller(values, low),
            larger(values, high),
            add_to_checksum(total, values, checksum_powers, i),
        )
        left = left | split(values, unit, planes, slot, i, lanes)
    return least(low), greatest(high), checksum_from_lanes(total), bool(nonzero(left))


@inner
def digit_row(origin: int, t: int, lanes: Lanes) -> int:
    """Where digit t of a node starts, given the slot of its slab 0."""
    return row(origin + t // 3, t % 3, lanes)


@inner
def accumulate(planes: Floats, z: int, x: int, y: int, lanes: Lanes) -> None:
    """Row z gains row x times row y, or row x itself if y is negative."""
    for i in range(0, block_rows(lanes), len(lanes)):
        factor = load(planes, y + i, lanes) if y >= 0 else splat(1.0, lanes)
        store(planes, z + i, muladd(load(planes, x + i, lanes), factor, load(planes, z + i, lanes)))


@inner
def multiply_slabs(planes: Floats, x: int, y: int, z: int, lanes: Lanes) -> tuple[bool, bool]:
    """Put the product of the slabs in slots x and y into slots z and z + 1, with its digits in registers.

    Returns whether each of those two has a digit that is not zero.
    """
    upper = lower = splat(0.0, lanes)
    for i in range(0, block_rows(lanes), len(lanes)):
        a0, b0 = load(planes, row(x, 0, lanes) + i, lanes), load(planes, row(y, 0, lanes) + i, lanes)
        a1, b1 = load(planes, row(x, 1, lanes) + i, lanes), load(planes, row(y, 1, lanes) + i, lanes)
        a2, b2 = load(planes, row(x, 2, lanes) + i, lanes), load(planes, row(y, 2, lanes) + i, lanes)
        carry, d5 = peel(a2 * b2, 2.0**BITS, lanes)
        carry, d4 = peel(muladd(a1, b2, a2 * b1) + carry, 2.0**BITS, lanes)
        carry, d3 = peel(muladd(a0, b2, muladd(a1, b1, a2 * b0)) + carry, 2.0**BITS, lanes)
        carry, d2 = peel(muladd(a0, b1, a1 * b0) + carry, 2.0**BITS, lanes)
        d0, d1 = peel(muladd(a0, b0, carry), 2.0**BITS, lanes)
        put(planes, z, i, d0, d1, d2, lanes)
        put(planes, z + 1, i, d3, d4, d5, lanes)
        upper, lower = upper | d0 | d1 | d2, lower | d3 | d4 | d5
    return bool(nonzero(upper)), bool(nonzero(lower))


@inner
def combine(nodes: Ints, node: int, live: Ints, planes: Floats, lanes: Lanes) -> None:
    """Add or multiply two nodes digit by digit."""
    a, b, origin = nodes[node, A], nodes[node, B], nodes[node, ORIGIN]
    adding = nodes[node, OPERATION] == ADD
    first = min(live[a, 0], live[b, 0]) - 1 if adding else live[a, 0] + live[b, 0]
    last = max(live[a, 1], live[b, 1]) if adding else live[a, 1] + live[b, 1] + 1
    if not adding and last == first + 1:  # each has one slab, as ordinary data has
        x, y = nodes[a, ORIGIN] + live[a, 0], nodes[b, ORIGIN] + live[b, 0]
        has_upper, has_lower = multiply_slabs(planes, x, y, origin + first, lanes)
        live[node, 0], live[node, 1] = first + int(has_lower and not has_upper), first + int(has_lower)
        return
    for t in range(3 * first, 3 * last + 3):
        z = digit_row(origin, t, lanes)
        for i in range(0, block_rows(lanes), len(lanes)):
            store(planes, z + i, splat(0.0, lanes))
    if adding:
        for operand in (a, b):
            for t in range(3 * live[operand, 0], 3 * live[operand, 1] + 3):
                x = digit_row(nodes[operand, ORIGIN], t, lanes)
                accumulate(planes, digit_row(origin, t, lanes), x, -1, lanes)
    else:
        # b is a variable, with about 100 digits at most: products of 2^44 add up well within 2^53.
        for s in range(3 * live[a, 0], 3 * live[a, 1] + 3):
            for t in range(3 * live[b, 0], 3 * live[b, 1] + 3):
                x, y = digit_row(nodes[a, ORIGIN], s, lanes), digit_row(nodes[b, ORIGIN], t, lanes)
                accumulate(planes, digit_row(origin, s + t + 1, lanes), x, y, lanes)
    live[node, 0], live[node, 1] = normalise(planes, origin, first, last, lanes)


@inner
def normalise(planes: Floats, origin: int, first: int, last: int, lanes: Lanes) -> tuple[int, int]:
    """Carry from the last slab up to the first, and return the first and last that are not all zero."""
    highest, lowest = last, first
    for slab in range(last, first - 1, -1):
        slot, seen = origin + slab, splat(0.0, lanes)
        above = row(slot - 1, 2, lanes)
        for i in range(0, block_rows(lanes), len(lanes)):
            carry, d2 = peel(load(planes, row(slot, 2, lanes) + i, lanes), 2.0**BITS, lanes)
            carry, d1 = peel(load(planes, row(slot, 1, lanes) + i, lanes) + carry, 2.0**BITS, lanes)
            d0 = load(planes, row(slot, 0, lanes) + i, lanes) + carry
            if slab > first:
                carry, d0 = peel(d0, 2.0**BITS, lanes)
                store(planes, above + i, load(planes, above + i, lanes) + carry)
            put(planes, slot, i, d0, d1, d2, lanes)
            seen = seen | d0 | d1 | d2
        if nonzero(seen):
            highest, lowest = slab, max(lowest, slab)
    return min(highest, lowest), lowest  # a column of zeros keeps one slab


@inner
def expand(
    nodes: Ints, start: int, n: int, live: Ints, spans: Floats, powers: Ints, planes: Floats, lanes: Lanes
) -> bool:
    """Run the program on the block at `start`.

    Returns False if a value is outside its window, or not finite.
    """
    count, rest = min(block_rows(lanes), n - start), planes[row(0, 1, lanes) :]
    for node in range(len(nodes)):
        if nodes[node, OPERATION] != CUT:
            combine(nodes, node, live, planes, lanes)
            continue
        address, stride = locate(nodes[node, A])
        address, top = address + start * stride, nodes[node, TOP]
        first, last, origin = nodes[node, FIRST], nodes[node, LAST], nodes[node, ORIGIN]
        more = True  # most blocks fit slab 0, so that is tried first
        if count == block_rows(lanes) and first <= 0 <= last:
            # Neighbouring columns of a row-major array share cache lines, so each asks for other rows.
            ahead, unit = (count + node % len(lanes)) * stride, power_of_two(top - BITS)
            low, high, live[node, 2], more = cut_full_block(
                address, stride, ahead, unit, powers, planes, origin, lanes
            )
            more |= max(high, -low) >= unit * 2.0 ** (BITS - 1)
        if more:
            low, high = gather(address, stride, count, rest, lanes)
            live[node, 2] = checksum_of(rest, powers, lanes)
        spans[node, 0], spans[node, 1] = min(spans[node, 0], low), max(spans[node, 1], high)
        if not more:
            live[node, 0] = live[node, 1] = 0
            continue
        largest = max(high, -low)
        slab = (top - 1 - exponent_of(largest)) // SLAB if largest > 0 else min(max(0, first), last)
        if largest == math.inf or not first <= slab <= last:
            return False
        live[node, 0] = slab
        while cut(rest, power_of_two(top - SLAB * slab - BITS), planes, origin + slab, lanes):
            slab += 1
            if slab > last:
                return False
        live[node, 1] = slab
    return True
