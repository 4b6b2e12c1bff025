"""Makes zeros and ties exact again, in a solution from a Gram matrix that is only very nearly right.

Any other number rounds to the same float64 as the truth. But a coefficient of exactly 0 would come out as
1e-70, and one that lies midway between two floats would round either way. Both are short binary fractions,
so rounding to a binary grid that is coarser than the error, and far finer than float64, restores them.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from sumsq.exact import Exact, root_scale
from sumsq.regression.effects.constants import on_grid
from sumsq.solve import Solution


def settled(solution: Solution, squares: Sequence[Fraction], bits: int) -> Solution:
    """Round a solution to a grid that is coarser than its error, which restores zeros and ties.

    `squares` has Σ w·x² for each column and then the response. Each errs by 2^-bits of its norm.
    """
    *norms, response = (root_scale(squares[j]) for j in (*solution.estimable, -1))
    error, roots = Fraction(1, 4**bits), list(map(root_scale, solution.variances))
    size = response + sum(abs(b) * norm for b, norm in zip(solution.beta.fractions(), norms, strict=True))
    spread = _power(error * size * sum(map(math.prod, zip(roots, norms, strict=True))))
    beta = on_grid(solution.beta, Exact.of([spread * root for root in roots]))
    if not beta.numerators.any():
        return replace(solution, beta=beta, sse=solution.gram.at(-1, -1))
    step = _power(error * size**2)
    return replace(solution, beta=beta, sse=round(solution.sse / step) * step)


def _power(value: Fraction) -> Fraction:
    """A power of two near a value."""
    return root_scale(value * value)
