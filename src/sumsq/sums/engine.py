"""Chooses between the two implementations of exact sums. Their results are the same, so users never do.

NumPy serves until the work done or foreseen in this process would repay loading a kernel from the cache. If
it is not there yet, another process compiles it while NumPy goes on. So no job waits for the compiler, unless
there can be no such process, and NumPy would take longer still.
"""

from collections.abc import Sequence

import numpy as np

from sumsq.columns import Floats, Ints, Mask, Monomial, Rows, times
from sumsq.exact.limbs import Limbs
from sumsq.native import Library, background
from sumsq.sums import compiled, reference
from sumsq.sums.reference import Summed

LOADING_SECONDS = 0.02  # to import llvmlite and link a cached kernel
FILLING_SECONDS = 0.5  # of work that justify having the cache filled, which later processes gain from too
COMPILING_SECONDS = 40.0  # of work that justify waiting for the compiler, which takes 15 s for a usual fit
PASSES = 4  # a fit and the checks of its residuals cost about this many times its first pass

_spent = 0.0  # seconds that NumPy would have taken so far. A race that loses a few does no harm.


def cost(rows: int, monomials: Sequence[Monomial]) -> float:
    """Roughly the seconds that the reference takes: to cut the columns, multiply them and fold the result."""
    width = sum(map(len, monomials))
    return rows * width * (80e-9 + width * 0.5e-9) + width * (40e-6 + width * 2e-6)


def foresee(rows: int, monomials: Sequence[Monomial]) -> None:
    """Announce a whole job, so that its first batch already gets the kernel if the job repays it."""
    global _spent
    _spent = max(_spent, PASSES * cost(rows, monomials))


def ready(library: Library, seconds: float) -> bool:
    """Whether to call a library for work that would take NumPy so many seconds."""
    global _spent
    _spent += seconds
    if _spent < LOADING_SECONDS:
        return False
    if library.load(compiling=False):
        return True
    is_long = _spent >= COMPILING_SECONDS
    if _spent >= FILLING_SECONDS and background.start(library.module, is_urgent=is_long):
        return False
    return is_long and library.load()


def cross(rows: Rows, left: Sequence[Monomial], right: Sequence[Monomial]) -> Summed:
    """Σ left_i·right_j, by the kernel or by NumPy."""
    if ready(compiled.CROSS, cost(rows.n, [*left, *right])):
        return compiled.cross(rows, left, right)
    return reference.cross(rows, left, right)


def gram(rows: Rows, monomials: Sequence[Monomial], weight: Monomial, n_responses: int = 0) -> Summed:
    """Σ weight·m_i·m_j, which is symmetric.

    The sum between two different ones of the last `n_responses` is not needed, and may be anything.
    """
    left, right = [times(weight, monomial) for monomial in monomials], monomials if weight else None
    if ready(compiled.CROSS, cost(rows.n, [*left, *(right or ())])):
        return compiled.cross(rows, left, right, n_responses=n_responses, is_symmetric=True)
    return reference.cross(rows, left, right)


def totals(rows: Rows, monomials: Sequence[Monomial], keys: Ints, count: int) -> list[Limbs]:
    """Total each monomial for each key from 0 to count − 1, by the kernel or by NumPy."""
    if () in monomials:  # counting needs no digits
        products = [monomial for monomial in monomials if monomial]
        product_totals = iter(totals(rows, products, keys, count) if products else ())
        counts = Limbs.of(np.bincount(keys, minlength=count)[None], 0)
        return [next(product_totals) if monomial else counts for monomial in monomials]
    if ready(compiled.TOTALS, cost(rows.n, monomials)):
        return compiled.totals(rows, monomials, keys, count)
    return reference.totals(rows, monomials, keys, count)


def checksums(columns: Sequence[Floats]) -> list[int]:
    if ready(compiled.CROSS, len(columns) * len(columns[0]) * 5e-9):
        return compiled.checksums(columns)
    return reference.checksums(columns)


def outside(columns: Sequence[Floats], ranges: Sequence[tuple[float, float]]) -> Mask:
    """The rows in which some column is not within its range, as NaN never is."""
    if ready(compiled.CROSS, len(columns) * len(columns[0]) * 5e-9):
        return compiled.outside(columns, ranges)
    return reference.outside(columns, ranges)


def dot(matrix: Floats, values: Floats) -> Floats:
    """matrix·values for C-ordered values. Unlike BLAS, it rounds alike for any batch on any machine."""
    if ready(compiled.DOT, len(matrix) * values.size * 2e-9):
        return compiled.dot(matrix, values)
    return reference.dot(matrix, values)
