"""Solves a stack of small least-squares problems, each to the bits that `solve` would give it alone.

Sweeping the terms out of [X y]'[X y] leaves −(X'X)⁻¹, β and SSE in its place. There are three ways to do so,
each slower than the last and each given only what that left open:

1. compiled, in pairs of float64, which settles a problem if every error bound is within a rounding;
2. all at once in integers, for exact zeros, most exact dependences and heavy cancellation, as of timestamps;
3. one by one through `solve`, where the rank rule must judge whether a term is more than rounding.

The first is left out where nothing can be compiled, and for a job too small to repay loading it.
"""

import numpy as np

from sumsq.solve.batched.enclosed import can_enclose, in_balls
from sumsq.solve.batched.exact import in_integers, one_by_one
from sumsq.solve.batched.problems import Problems, Solved, Triangle
from sumsq.solve.routes import MAX_BATCHED_INTEGER_TERMS

__all__ = ["Problems", "Solved", "Triangle", "solve_batched"]


def solve_batched(problems: Problems) -> Solved:
    """Solve every problem that has rows, giving each way only what the quicker ones left open."""
    terms, count = len(problems.layout.forms), len(problems.n)
    by_term, overall = np.full((3, terms, count), np.nan), np.full((3, count), np.nan)
    solved = Solved._make([np.zeros((terms, count), bool), *by_term, *overall, np.zeros(count, bool)])
    pending = problems.n > 0
    ways = {
        in_balls: can_enclose(problems),
        in_integers: terms <= MAX_BATCHED_INTEGER_TERMS,
        one_by_one: True,
    }
    for way in filter(ways.get, ways):
        for chunk in problems.layout.chunks(np.flatnonzero(pending)):
            with np.errstate(all="ignore"):
                figures, settled = way(problems.take(chunk))
            for whole, part in zip(solved, figures, strict=True):
                whole[..., chunk] = part
            pending[chunk] = ~settled
    return solved
