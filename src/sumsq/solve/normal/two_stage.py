"""Solves two-stage least squares from a Gram matrix, so that each result rounds as the true one does.

With Q an orthonormal basis of the instruments Z, β is the least squares of Q'y on Q'X. A Q that is
not quite orthonormal still spans Z exactly, so it just weighs the moments a little differently: no
rank changes, and no error is magnified, however weak the instruments are. Where even so small an error could
change a rounding, as at an exact zero, the moment conditions are solved in rationals.
"""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from sumsq.exact import Exact, root_scale, rounded, rounded_root
from sumsq.solve.normal.least_squares import fit_measures
from sumsq.solve.normal.rational import Answer, by_flint


def two_stage(
    gram: Exact,
    terms: Sequence[int],
    instruments: Sequence[int],
    *,
    root: Exact,
    whitening_error: Fraction,
    theta: Exact,
    df: int,
    baseline: Fraction,
) -> Answer:
    """Find β, the SSE of y − Xβ, and diag((X̂'X̂)⁻¹), where X̂ is what the instruments fit of X.

    `terms` and `instruments` are the places of independent columns in `gram`, whose last is y. X̂·`root` is
    orthonormal to within `whitening_error`, and y has the coordinates `theta` along it.
    """
    term_gram, df = gram.among([*terms, -1]), max(df, 1)
    beta, variances = root @ theta, (root * root).sum(axis=1).fractions()
    relative_error = 4 * whitening_error  # which covers the terms of higher order

    # Twice `root_scale` is a bound above a square root.
    *norms, response_norm = (2 * root_scale(square) for square in term_gram.diagonal().fractions())
    errors = [relative_error * response_norm * 2 * root_scale(variance) for variance in variances]
    sse = _sse(term_gram, beta)
    shift = sum(error * norm for error, norm in zip(errors, norms, strict=True))  # of the fitted values
    slack = shift * (4 * root_scale(sse) + shift) if sse else shift * shift
    least_sse, most_sse = max(sse - slack, Fraction(0)), sse + slack

    def figures(size: Fraction, variance: Fraction) -> tuple[float, ...]:
        """A coefficient's size, standard error and t, rounded."""
        return rounded(size), rounded_root(variance), rounded_root(size * size, variance)

    doubtful = [
        j
        for j, (b, error, v) in enumerate(zip(beta.fractions(), errors, variances, strict=True))
        if abs(b) <= error
        or figures(abs(b) - error, most_sse * v * (1 + relative_error) / df)
        != figures(abs(b) + error, least_sse * v * (1 - relative_error) / df)
    ]
    if doubtful or fit_measures(least_sse, df, baseline) != fit_measures(most_sse, df, baseline):
        beta, exact_variances = _exactly(gram, terms, instruments, doubtful)
        sse = _sse(term_gram, beta)
        for j, variance in zip(doubtful, exact_variances, strict=True):
            variances[j] = variance
    return Answer(beta, sse, variances)


def _sse(gram: Exact, beta: Exact) -> Fraction:
    """Σ (y − Xβ)², from [X y]'[X y]."""
    v = Exact(np.array([*beta.numerators, -beta.denominator], object), beta.denominator)
    return (v @ gram @ v).at()


def _exactly(
    gram: Exact, terms: Sequence[int], instruments: Sequence[int], columns: Sequence[int]
) -> tuple[Exact, list[Fraction]]:
    """The true β and some variances, from Z'Z·λ + Z'X·β = Z'y and X'Z·λ = 0.

    That system keeps the short integers of the sums, and the corner of its inverse is −(X̂'X̂)⁻¹.
    """
    system, start = gram.among([*instruments, *terms, -1]).numerators.copy(), len(instruments)
    system[start:, start:] = 0
    solved = by_flint(system.tolist(), [start + j for j in columns])
    assert solved, "the instruments are independent, and so is what they fit of the terms"
    solution, _, diagonal, denominator = solved
    variances = [Fraction(-numerator * gram.denominator, denominator) for numerator in diagonal]
    return Exact(np.array(solution[start:], object), denominator), variances
