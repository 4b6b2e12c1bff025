"""Sweeps many small matrices [X y]'[X y] at once, a problem to each lane, from limbs to rounded figures.

Arrays have a column for each problem, and their width is a multiple of the lanes. A matrix is held as its
upper triangle, row by row; `at[i, j]` is the place of an entry.
"""

from typing import Any

import numpy as np

from sumsq.columns import Floats, Ints
from sumsq.exact.balls import ROUNDOFF, TINY
from sumsq.native import Floats1, Floats2, Floats3, Ints1, Ints2, Lanes, entry
from sumsq.native.compiler import inner
from sumsq.solve.kernels.balls import (
    Ball,
    add,
    exactly,
    multiply,
    nearest,
    opposite,
    reciprocal,
    root,
    two_sum,
)
from sumsq.solve.kernels.layout import ERRORS, ESTIMATES, SPREADS, T_VALUES
from sumsq.sums.kernels.vectors import absolute, load, power_of_two, splat, store
from sumsq.sums.layout import BITS


@inner
def balanced(total: int) -> tuple[int, int]:
    """A carry, and the digit of at most 2^22 in size that it leaves."""
    carry = (total + (1 << BITS - 1)) >> BITS
    return carry, total - (carry << BITS)


@entry
@inner
def to_pairs(limbs: Ints2, lowest: int, carries: Ints1, high: Floats1, low: Floats1) -> None:
    """Convert limbs to pairs of floats, which are added into the zeroed `high` and `low`.

    The digits are balanced first, so that none cancels those above it, and the pair depends on the number
    alone.
    """
    carries[:] = 0
    t = left = 0
    while t < len(limbs) or left:
        # In two factors, a unit beyond float64 overflows or vanishes only with a digit that is not zero.
        half = max(-1000, min(BITS * (lowest + t) // 2, 1000))
        a, b = power_of_two(half), power_of_two(max(-1000, min(BITS * (lowest + t) - half, 1000)))
        limb, mask, left = limbs[min(t, len(limbs) - 1)], -1 if t < len(limbs) else 0, 0
        for i in range(len(limb)):
            carry, digit = balanced((limb[i] & mask) + carries[i])
            high[i], lost = two_sum(high[i], np.float64(np.int32(digit)) * a * b)
            carries[i], low[i], left = carry, low[i] + lost, left | carry
        t += 1
    for i in range(len(high)):
        high[i], low[i] = two_sum(high[i], low[i])


@inner
def read(work: Floats, at: int, lanes: Lanes) -> Ball:
    """Load a vector of balls. `work` has a third for each part of a ball."""
    step = len(work) // 3
    return load(work, at, lanes), load(work, at + step, lanes), load(work, at + 2 * step, lanes)


@inner
def write(work: Floats, at: int, ball: Ball) -> None:
    step = len(work) // 3
    store(work, at, ball[0])
    store(work, at + step, ball[1])
    store(work, at + 2 * step, ball[2])


@inner
def get(work: Floats, place: int, lanes: Lanes) -> Ball:
    return read(work, len(lanes) * place, lanes)


@inner
def put(work: Floats, place: int, ball: Ball, lanes: Lanes) -> None:
    write(work, len(lanes) * place, ball)


@inner
def add_multiple(work: Floats, to: int, source: int, count: int, factor: Ball, lanes: Lanes) -> None:
    """Add `factor` times `count` balls from `source` on to those from `to` on."""
    for k in range(0, count, len(lanes)):
        write(work, to + k, add(read(work, to + k, lanes), multiply(factor, read(work, source + k, lanes))))


@inner
def assemble(totals: Floats, first: int, addends: Ints, factors: Floats, work: Floats, lanes: Lanes) -> None:
    """Build the matrices of the problems from `first` on, from their totals.

    Each addend names an entry, in order, and a total that the entry takes some factor of.
    """
    for k in range(len(addends)):
        place, total = addends[k, 0], addends[k, 1]
        high = load(totals[total, 0], first, lanes)
        radius = absolute(high) * splat(ROUNDOFF, lanes) + splat(TINY, lanes)
        ball = high, load(totals[total, 1], first, lanes), radius
        if factors[k, 0] != 1 or factors[k, 1] != 0:
            radius = splat(ROUNDOFF * abs(factors[k, 0]) + TINY, lanes)
            ball = multiply(ball, (splat(factors[k, 0], lanes), splat(factors[k, 1], lanes), radius))
        if k and place == addends[k - 1, 0]:
            ball = add(ball, get(work, place, lanes))
        put(work, place, ball, lanes)


@inner
def pivot(work: Floats, at: Ints, p: int, kept: Any, lanes: Lanes, wide: Lanes) -> None:
    """Sweep out term p. Where `kept` is 0 and not 1, the other entries stay as they are.

    A row is updated `wide` numbers at a time: several of its entries, if there are fewer problems than that.
    """
    size, problems = len(at), len(lanes)
    column = at[-1, -1] + 3  # a copy of the pivot's is kept after the entries, and then one wide vector
    for i in range(size):
        high, low, radius = get(work, at[p, i], lanes)
        put(work, column + i, (high * kept, low * kept, radius * kept), lanes)
    high, low, radius = get(work, column + p, lanes)
    inverse = reciprocal((high + (splat(1.0, lanes) - kept), low, radius))
    for i in range(size):
        if i != p:
            ratio = multiply(get(work, column + i, lanes), inverse)
            to, source, count = problems * at[i, i], problems * (column + i), problems * (size - i)
            whole, factor = 0, opposite(ratio)
            if problems < len(wide) <= count:
                for k in range(len(wide) // problems):
                    put(work, column + size + k, factor, lanes)
                whole = count - count % len(wide)
                add_multiple(work, to, source, whole, read(work, problems * (column + size), wide), wide)
            add_multiple(work, to + whole, source + whole, count - whole, factor, lanes)
            put(work, at[p, i], ratio, lanes)
    put(work, at[p, p], opposite(inverse), lanes)


@inner
def solve(
    totals: Floats3,
    addends: Ints2,
    factors: Floats2,
    at: Ints2,
    kept: Floats2,
    df: Floats1,
    centred: bool,
    work: Floats1,
    by_term: Floats3,
    overall: Floats2,
    steps: Floats3,
    lanes: Lanes,
    wide: Lanes,
) -> None:
    """Fill in β, its error, t and √(X'X)⁻¹ by term, and SSE, σ and R² overall. What is unsure is NaN.

    The triangle is followed by Σ w and Σ w·y. Unless `steps` is empty, it gets each column as it is just
    before its own sweep: the column's regression on those before it, and on the diagonal what that leaves.
    """
    terms, last = len(at) - 1, at[-1, -1]
    for first in range(0, len(df), len(lanes)):
        assemble(totals, first, addends, factors, work, lanes)
        baseline = get(work, last, lanes)
        if centred:
            response = get(work, last + 2, lanes)
            mean = multiply(response, reciprocal(get(work, last + 1, lanes)))
            baseline = add(baseline, multiply(opposite(mean), response))
        for p in range(terms + 1):
            for i in range(p + 1 if len(steps) else 0):
                ball = get(work, at[i, p], lanes)
                for part in range(3):
                    store(steps[at[i, p], part], first, ball[part])
            if p < terms:
                pivot(work, at, p, load(kept[p], first, lanes), lanes, wide)

        sse = get(work, last, lanes)
        sigma = root(multiply(sse, reciprocal(exactly(load(df, first, lanes)))))
        store(overall[0], first, nearest(sse))
        store(overall[1], first, nearest(sigma))
        store(overall[2], first, nearest(multiply(add(baseline, opposite(sse)), reciprocal(baseline))))
        for p in range(terms):
            beta, spread = get(work, at[p, terms], lanes), root(opposite(get(work, at[p, p], lanes)))
            error = multiply(spread, sigma)
            store(by_term[ESTIMATES, p], first, nearest(beta))
            store(by_term[ERRORS, p], first, nearest(error))
            store(by_term[T_VALUES, p], first, nearest(multiply(beta, reciprocal(error))))
            store(by_term[SPREADS, p], first, spread[0])


@entry
def sweep(
    totals: Floats3,
    addends: Ints2,
    factors: Floats2,
    at: Ints2,
    kept: Floats2,
    df: Floats1,
    centred: bool,
    work: Floats1,
    by_term: Floats3,
    overall: Floats2,
    steps: Floats3,
    lanes: Lanes,
) -> None:
    solve(totals, addends, factors, at, kept, df, centred, work, by_term, overall, steps, lanes, lanes)
