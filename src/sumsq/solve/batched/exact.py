"""The ways to solve a stack of problems that round nothing: all at once in integers, and one by one."""

from collections.abc import Callable
from fractions import Fraction

import numpy as np

from sumsq.columns import UNIT, BigInts, Floats, Ints, Mask
from sumsq.exact import Exact, nearest, nearest_root
from sumsq.exact.balls import TINY
from sumsq.exact.rational import Ratios
from sumsq.solve.batched.problems import Problems, Solved
from sumsq.solve.normal.least_squares import solve
from sumsq.solve.normal.rank import RankRule, is_perfect


def in_integers(problems: Problems) -> tuple[Solved, Mask]:
    """Sweep all the problems at once in integers. Returns the figures, and which problems they settle.

    This is Bareiss's way: the matrix is kept multiplied by the determinant so far, so every division is
    exact.
    """
    layout, totals = problems.layout, problems.stack.exact(problems.layout.entries)
    (i, j), at, unit = layout.triangle, layout.at, totals.denominator
    matrix, (squares, weight, response) = totals.numerators[:-2].copy(), totals.numerators[-3:]
    baseline = Ratios(squares * weight - response * response * layout.centred, weight * unit)

    kept, determinant = np.zeros((len(layout.forms), len(problems.n)), bool), np.ones(len(problems.n), object)
    for p in range(len(kept)):
        kept[p] = matrix[at[p, p]] != 0
        swept, previous = matrix[:, kept[p]], determinant[kept[p]]
        column, rest = swept[at[p]], (i != p) & (j != p)
        swept[rest] = (swept[rest] * column[p] - column[i[rest]] * column[j[rest]]) // previous
        swept[at[p, p]] = -previous
        matrix[:, kept[p]], determinant[kept[p]] = swept, column[p]

    beta, sse = Ratios(matrix[at[-1, :-1]], determinant), Ratios(matrix[-1], determinant * unit)
    variances = Ratios(matrix[at.diagonal()[:-1]] * -unit, determinant)
    figures = _rounded(kept, problems.n, beta, variances, sse, baseline)
    spreads = np.sqrt(_rounded_ratios(nearest, *variances, kept) + TINY)
    return figures, problems.are_plain(figures, spreads, problems.total)


def one_by_one(problems: Problems) -> tuple[Solved, Mask]:
    """Solve each problem alone, with the rank rule. This settles them all."""
    layout, count = problems.layout, len(problems.n)
    kept = np.zeros((len(layout.forms), count), bool)
    (beta, variances), (sse, baseline) = (
        np.full((2, *shape), Fraction(0)) for shape in (kept.shape, [count])
    )
    perfect = np.zeros(count, bool)
    for place, sums in enumerate(problems.stack.by_set(layout.families)):
        used = np.flatnonzero([not form.keys().isdisjoint(sums.left) for form in layout.forms])
        forms = [layout.forms[j] for j in used.tolist()]
        weight, response, _, squares = sums.between([UNIT, layout.target]).fractions()
        baseline[place] = squares - response**2 / weight * layout.centred
        epsilon = {name: float(values[place]) for name, values in problems.epsilon.items()}
        with_target = [*forms, layout.target]
        solution = solve(
            sums.between(with_target), RankRule(sums, forms, epsilon), int(problems.n[place]), baseline[place]
        )
        residual = Exact.hstack(solution.spread(solution.beta)[None] * -1, Exact.of([1]))[0]
        perfect[place] = is_perfect(
            RankRule(sums, with_target, epsilon), residual, solution.sse, baseline[place]
        )
        rows, sse[place] = used[list(solution.estimable)], solution.sse
        kept[rows, place], beta[rows, place] = True, solution.beta.fractions()
        variances[rows, place] = solution.variances
    figures = _rounded(kept, problems.n, *map(Ratios.of, (beta, variances, sse, baseline)))
    return figures._replace(perfect=perfect), np.ones(count, bool)


def _rounded(kept: Mask, n: Ints, beta: Ratios, variances: Ratios, sse: Ratios, baseline: Ratios) -> Solved:
    """Round each figure of some exact solutions once."""
    df = n - kept.sum(axis=0)
    noise = Ratios(sse.above, sse.below * df.astype(object))
    errors = Ratios(variances.above * noise.above, variances.below * noise.below)
    sizes = _rounded_ratios(
        nearest_root, beta.above**2 * errors.below, beta.below**2 * errors.above, kept & (df > 0)
    )
    whole = baseline.above * sse.below
    return Solved(
        kept,
        _rounded_ratios(nearest, *beta, kept),
        _rounded_ratios(nearest_root, *errors, kept & (df > 0)),
        np.where(beta.above < 0, -sizes, sizes),
        _rounded_ratios(nearest, *sse, n > 0),
        _rounded_ratios(nearest_root, *noise, df > 0),
        _rounded_ratios(nearest, whole - sse.above * baseline.below, whole, whole != 0),
        sse.above == 0,
    )


def _rounded_ratios(
    rounding: Callable[[int, int], float], numerators: BigInts, denominators: BigInts, defined: Mask
) -> Floats:
    """Round each ratio where it is `defined`. The rest are NaN."""
    values = np.full(defined.shape, np.nan)
    values[defined] = list(
        map(rounding, numerators[defined], np.broadcast_to(denominators, defined.shape)[defined])
    )
    return values
