"""York's line: the least Σ (y − a − b·x)² / (σy² + b²·σx²), for errors that are known row by row."""

from typing import NamedTuple

import numpy as np

from sumsq.columns import Floats

ANGLES = 64  # at which the loss is looked at first, since it may have several minima


class YorkSlope(NamedTuple):
    slope: float
    variance: float
    shift: float  # of the weighted mean of x, when each point is moved onto the line


class Readings(NamedTuple):
    """Points about their means, the variances of their coordinates, and how often each counts."""

    x: Floats
    y: Floats
    x_variance: Floats
    y_variance: Floats
    copies: Floats

    def _at(self, slope: float) -> tuple[Floats, Floats, Floats]:
        """The weights, the residuals, and each point's x on the line, from the weighted mean."""
        inverse = 1 / (self.y_variance + slope**2 * self.x_variance)
        weights = self.copies * inverse
        u, v = (values - (weights * values).sum() / weights.sum() for values in (self.x, self.y))
        return weights, v - slope * u, inverse * (u * self.y_variance + slope * v * self.x_variance)

    def loss(self, slope: float) -> float:
        weights, residuals, _ = self._at(slope)
        return float((weights * residuals**2).sum())

    def descent(self, slope: float) -> float:
        """Minus half the loss's derivative."""
        weights, residuals, on_line = self._at(slope)
        return float((weights * residuals * on_line).sum())

    @np.errstate(all="ignore")
    def line(self) -> YorkSlope | None:
        """Returns None if the best line is vertical."""
        from scipy.optimize import brentq

        unit = np.sqrt((self.y**2).sum() / (self.x**2).sum()) or 1.0
        inner = np.tan(np.pi * ((np.arange(ANGLES) + 0.5) / ANGLES - 0.5))
        slopes = unit * np.concatenate([[-1e8], inner, [1e8]])
        falls = np.array(list(map(self.descent, slopes))) > 0
        brackets = np.flatnonzero(falls[:-1] & ~falls[1:])
        minima = [brentq(self.descent, *slopes[i : i + 2], xtol=1e-17 * unit, maxiter=500) for i in brackets]
        if not minima:
            return None
        slope = min(minima, key=self.loss)
        weights, _, on_line = self._at(slope)
        shift = (weights * on_line).sum() / weights.sum()
        return YorkSlope(slope, float(1 / (weights * (on_line - shift) ** 2).sum()), float(shift))
