"""Residuals of one series that stay alike farther than an AR(1) would: over long swings, or by season.

If a term and the errors have the autocorrelations ρₓ(l) and ρ(l), the term's variance is that of independent
rows times 1 + 2·Σ ρₓ(l)·ρ(l) (Bartlett). What that has beyond the same sum with ρ(1)^l, no covariance mends.
"""

from typing import NamedTuple

import numpy as np

from sumsq.columns import Floats, Mask
from sumsq.inference.doubts.partialled import RowValues
from sumsq.inference.doubts.rivals import TINY, Rival, has_lingering_rival, lingering

MIN_ROWS = 50  # of a series whose autocorrelations say anything far along it
TERMS_AT_ONCE = 10  # whose transforms are held
REACH = 4  # the lags go to this part of the series. Over all of them, residuals make the sum vanish.


class Memory(NamedTuple):
    """What a whole series says of each of some terms."""

    inflation: Floats  # how many times its variance is too small under an AR(1)
    z: Floats  # the evidence for that
    has_rival: Mask
    to_independence: Rival
    to_autoregression: Rival

    @classmethod
    def of(cls, t: Floats, values: RowValues, _: Mask) -> "Memory":
        """Judge the terms of a series, whose t statistics under independent errors are given."""
        terms, residuals = values.terms, values.residuals
        chunks = [slice(start, start + TERMS_AT_ONCE) for start in range(0, len(t), TERMS_AT_ONCE)]
        inflation, z = np.hstack([_beyond_autoregression(terms[chunk], residuals) for chunk in chunks])
        has_rival = np.hstack([has_lingering_rival(terms[chunk], residuals) for chunk in chunks])
        rivals = np.dstack([lingering(terms[chunk], residuals, t[chunk]) for chunk in chunks])
        return cls(inflation, z, has_rival, *map(Rival._make, rivals))


def _beyond_autoregression(terms: Floats, residuals: Floats) -> tuple[Floats, Floats]:
    n = len(residuals)
    if n < MIN_ROWS:
        return np.ones(len(terms)), np.zeros(len(terms))
    lags = np.arange(1, n // REACH)
    spectra = np.abs(np.fft.rfft(np.vstack([terms, residuals]), 2 * n)) ** 2
    products = np.fft.irfft(spectra)
    correlations = products[:, lags] / np.maximum(products[:, :1], TINY)
    weights, rho = correlations[:-1] * (1 - lags / len(lags)), correlations[-1]
    first = min(max(rho[0], 0), 1 - 2 / n)
    allowed = np.maximum(1 + 2 * weights @ first**lags, 1)
    excess = 2 * weights @ (rho - first**lags)
    # Under an AR(1), neighbouring autocorrelations err together.
    error = 2 * np.sqrt((weights**2).sum(axis=1) / n) * (1 + first) / (1 - first)
    return 1 + excess / allowed, excess / np.maximum(error, TINY)
