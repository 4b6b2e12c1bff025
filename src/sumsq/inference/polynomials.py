"""Many exact polynomials at once: a column for each, and a row for each power from the constant up."""

from fractions import Fraction

import numpy as np

from sumsq.columns import Floats
from sumsq.exact import Exact


def less(polynomials: Exact, constants: Exact) -> Exact:
    """Subtract a constant from each polynomial."""
    first = Exact(np.eye(polynomials.shape[0], 1, dtype=object))
    return polynomials - first * constants


def multiplied_out(products: Exact) -> Exact:
    """Multiply two polynomials, given the product of each coefficient of one with each of the other."""
    count, flipped = products.shape[0], products.numerators[::-1]
    return Exact(np.array([flipped.trace(k) for k in range(1 - count, count)], object), products.denominator)


def around(polynomials: Exact, centres: Exact, step: Fraction) -> Exact:
    """Polynomials in x rewritten in u, where x = centre + step·u: Horner's rule, again and again."""
    rows = [polynomials[k] for k in range(polynomials.shape[0])]
    for first in range(len(rows) - 1):
        for k in reversed(range(first, len(rows) - 1)):
            rows[k] += rows[k + 1] * centres
    return Exact.hstack(*(row * step**k for k, row in enumerate(rows))).T


def real_roots(polynomials: Exact) -> Floats:
    """Find the real roots of each polynomial, as a row with NaN for those that are complex or absent."""
    sizes = np.maximum(np.abs(polynomials.numerators).max(axis=0), 1)
    falling = (polynomials.numerators / sizes).astype(np.float64)[::-1].T
    degree, whole = falling.shape[1] - 1, (falling[:, 0] != 0) & (falling[:, -1] != 0)
    roots = np.full((len(falling), max(degree, 1)), np.nan, complex)
    if degree:
        companions = np.tile(np.eye(degree, k=-1), (whole.sum(), 1, 1))
        companions[:, 0] = -falling[whole, 1:] / falling[whole, :1]
        roots[whole] = np.linalg.eigvals(companions)
    for i in np.flatnonzero(~whole):
        its_roots = np.roots(falling[i])
        roots[i, : len(its_roots)] = its_roots
    return np.where(roots.imag == 0, roots.real, np.nan)
