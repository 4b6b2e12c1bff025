"""Residuals of one series that stay alike farther than an AR(1) would: over long swings, or by season.

If a term and the errors have the autocorrelations ρₓ(l) and ρ(l), the term's variance is that of independent
rows times 1 + 2·Σ ρₓ(l)·ρ(l) (Bartlett). What that has beyond the same sum with ρ(1)^l, no covariance mends.
"""

from typing import NamedTuple

import numpy as np

from sumsq.columns import Floats

MIN_ROWS, MAX_ROWS = 50, 200_000  # of a series that is looked at, which is then held
REACH = 4  # the lags go to this part of the series. Over all of them, residuals make the sum vanish.


class Memory(NamedTuple):
    """For each term: how many times its variance is too small under an AR(1), and the evidence for that."""

    inflation: Floats
    z: Floats


def memory(terms: Floats, residuals: Floats) -> Memory:
    """Judge some terms, a row for each, against the residuals. Both are in the order of time."""
    n = len(residuals)
    lags = np.arange(1, n // REACH)
    spectra = np.abs(np.fft.rfft(np.vstack([terms, residuals]), 2 * n)) ** 2
    products = np.fft.irfft(spectra)
    correlations = products[:, lags] / np.maximum(products[:, :1], np.finfo(float).tiny)
    weights, rho = correlations[:-1] * (1 - lags / len(lags)), correlations[-1]
    first = min(max(rho[0], 0), 1 - 2 / n)
    allowed = np.maximum(1 + 2 * weights @ first**lags, 1)
    excess = 2 * weights @ (rho - first**lags)
    # Under an AR(1), neighbouring autocorrelations err together.
    error = 2 * np.sqrt((weights**2).sum(axis=1) / n) * (1 + first) / (1 - first)
    return Memory(1 + excess / allowed, excess / np.maximum(error, np.finfo(float).tiny))
