"""Gives the sweep a single problem, straight from the limbs that `sums.kernels.cross` leaves."""

import math

from sumsq.columns import Floats, Ints
from sumsq.exact.balls import TINY
from sumsq.native import Floats1, Floats2, Floats3, Ints1, Ints2, Lanes, Mask1, entry
from sumsq.native.compiler import inner
from sumsq.solve.kernels import sweep
from sumsq.solve.kernels.layout import ERRORS, ESTIMATES, FREE, OVERALL, SPREADS, T_VALUES, Certified
from sumsq.sums.kernels.digits import SINGLE
from sumsq.sums.kernels.vectors import power_of_two, splat
from sumsq.sums.layout import TOP

MAX_EXPONENT = 900  # the greatest exponent of an entry's unit
MAX_PIVOTING_ROUNDS = 12  # of block pivoting, which takes a few unless it cycles


@inner
def are_finite(values: Floats) -> bool:
    finite = True
    for value in values:
        finite = finite and math.isfinite(value)
    return finite


@inner
def hold(
    totals: Floats,
    addends: Ints,
    factors: Floats,
    at: Ints,
    first: int,
    kept: Floats,
    work: Floats,
    lanes: Lanes,
) -> bool:
    """Find the terms, from `first` on, that β ≥ 0 holds at zero, by block pivoting. Returns False if it is
    not sure.

    Once the others are swept out, the response's column has their coefficients, which must be positive, and
    the pull on each held term, which must be negative.
    """
    terms = len(at) - 1
    for _ in range(MAX_PIVOTING_ROUNDS):
        sweep.assemble(totals, 0, addends, factors, work, SINGLE)
        for p in range(terms):
            if kept[p]:
                sweep.pivot(work, at, p, splat(1.0, SINGLE), SINGLE, lanes)
        optimal = True
        for p in range(first, terms):
            value, radius = work[at[p, terms]], work[2 * len(work) // 3 + at[p, terms]]
            if not abs(value) > 2 * radius:
                return False
            optimal = optimal and (value > 0) == (kept[p] > 0)
            kept[p] = value > 0
        if optimal:
            return True
    return False


@entry
def settle(
    limbs: Ints2,
    used: Mask1,
    base: int,
    nodes: Ints2,
    addends: Ints2,
    at: Ints2,
    n: int,
    centred: bool,
    positive: bool,
    epsilon: float,
    carries: Ints1,
    totals: Floats3,
    factors: Floats2,
    work: Floats1,
    figures: Floats3,
    lanes: Lanes,
) -> int:
    """Solve one problem from its limbs, and return which of its figures are `Certified`.

    Each addend also names the two nodes that its total is between. `totals` and `factors` come zeroed.
    `figures` is filled as `layout` says.
    """
    terms, first, last = len(at) - 1, len(used), 0
    for t in range(len(used)):
        if used[t]:
            first, last = min(first, t), t
    sweep.to_pairs(limbs[first : last + 1][::-1], base - last - 1, carries, totals[:, 0, 0], totals[:, 1, 0])
    for k in range(len(addends)):
        exponent = nodes[addends[k, 2], TOP] + nodes[addends[k, 3], TOP]
        if abs(exponent) > MAX_EXPONENT:
            return Certified.NOTHING.value
        factors[k, 0] = power_of_two(exponent)
    df, overall, kept = figures[OVERALL, 3], figures[OVERALL], figures[FREE]
    df[0], kept[:] = n - terms, 1
    sweep.solve(
        totals, addends, factors, at, kept, df, centred, work, figures, overall, totals[:0], SINGLE, lanes
    )

    # The rank rule has nothing to judge, as in `Problems.are_plain`.
    of_terms = of_residuals = 0.0
    for j in range(terms + 1):
        place = at[j, j]
        slack = epsilon * math.sqrt((totals[addends[place, 1], 0, 0] + TINY) * factors[place, 0] + TINY)
        of_terms += slack * figures[SPREADS, j, 0] if j < terms else 0.0
        of_residuals += slack * abs(figures[ESTIMATES, j, 0]) if j < terms else slack
    if not (of_terms < 0.5 and are_finite(figures[ESTIMATES, :terms, 0])):
        return Certified.NOTHING.value
    if positive:
        if not hold(totals, addends, factors, at, int(centred), kept[:, 0], work, lanes):
            return Certified.NOTHING.value
        sweep.solve(
            totals, addends, factors, at, kept, df, centred, work, figures, overall, totals[:0], SINGLE, lanes
        )
        for j in range(terms):
            figures[ESTIMATES, j, 0] = figures[ESTIMATES, j, 0] if kept[j, 0] else 0.0
        is_sure = are_finite(figures[ESTIMATES, :terms, 0]) and are_finite(overall[:3, 0])
        return Certified.ALL.value if is_sure else Certified.NOTHING.value
    errors = are_finite(figures[ERRORS, :terms, 0]) and are_finite(figures[T_VALUES, :terms, 0])
    is_sure = errors and are_finite(overall[:3, 0]) and of_residuals < 0.5 * math.sqrt(overall[0, 0])
    return Certified.ALL.value if is_sure else Certified.ESTIMATES.value
