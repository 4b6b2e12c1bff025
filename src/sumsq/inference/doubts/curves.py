"""What a smooth curve leaves of some residuals. In sorted rows, a curve looks like serial correlation."""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from sumsq.columns import Floats, Mask
from sumsq.inference.doubts.partialled import RowValues

MAX_DEGREE, ROWS_PER_DEGREE = 8, 10
EVEN_KURTOSIS = 1.8  # of values in even steps


class Remainder(NamedTuple):
    """The residuals less a polynomial in one term."""

    share: float  # of their sum of squares
    rho: float  # its autocorrelation, without the bias that fitting the polynomial gives
    # The same as its steps show it, which a curve that is no polynomial hardly moves. Under an AR(1), one
    # step's correlation with the next is (ρ − 1) / 2. So this is above 1 only if the remainder is smooth.
    rho_of_steps: float
    is_designed: bool  # whether the term takes steps of a few sizes only, as do settings that were chosen
    rows: float  # in effect, which is fewer where a term grows so fast that its last rows decide the curve

    @classmethod
    def of(cls, term: int, values: RowValues, is_paired: Mask) -> "Remainder":
        moves_on = values.moves_on
        values, is_paired = values.take(np.append(True, moves_on)), is_paired[moves_on]
        x, residuals = values.terms[term], values.residuals
        degree = min(max(len(x) // ROWS_PER_DEGREE, 3), MAX_DEGREE)
        powers = chebvander(2 * (x - x.min()) / (np.ptp(x) or 1) - 1, degree)
        left = residuals - powers @ np.linalg.lstsq(powers, residuals, rcond=None)[0]
        steps = np.diff(left) * is_paired
        rho = _ratio(left[1:] * is_paired @ left[:-1], left) + (degree - 1) / len(x)
        is_designed = len(np.unique(np.round(np.diff(x) / (np.ptp(x) or 1), 4))) <= len(x) / 2
        rho_of_steps = 1 + 2 * _ratio(steps[1:] @ steps[:-1], steps)
        rows = min(EVEN_KURTOSIS * _ratio(float(x @ x) ** 2, x * x), len(x))
        return cls(_ratio(left @ left, residuals), rho, rho_of_steps, is_designed, rows)


def _ratio(product: float, values: Floats) -> float:
    """A sum of products over the sum of some values' squares, or 0 if that is."""
    return float(product) / (float(values @ values) or math.inf)
