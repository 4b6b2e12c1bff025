"""Arrays of numbers in twice the precision of float64, each with a bound on its error.

No operation can fail. One that overflows, or divides by a ball that reaches zero, gives a radius of NaN or
infinity, and such a ball never settles. The caller silences NumPy's warnings of that.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any, TypeAlias, TypeVar

import numpy as np

from sumsq.columns import Floats, Mask
from sumsq.exact.limbs import BITS, Limbs, carried, times_power
from sumsq.exact.rational import Exact, rounded

ROUNDOFF = 2.0**-101  # of any one operation; the worst, a reciprocal, loses under 16·2^-106
TINY = 2.0**-900  # stands in a radius for whatever underflows

Real = TypeVar("Real", float, Floats)
Pair: TypeAlias = tuple[Floats, Floats]  # an unevaluated sum


def two_sum(a: Real, b: Real) -> tuple[Real, Real]:
    """a + b, and exactly what its rounding lost (Knuth)."""
    total = a + b
    share = total - a
    return total, (a - (total - share)) + (b - share)


def halves(a: Floats) -> Pair:
    """Two numbers of 26 bits that add up to a, so that their products are exact (Veltkamp)."""
    spread = a * (2.0**27 + 1)
    high = spread - (spread - a)
    return high, a - high


def two_product(a: Floats, b: Floats) -> Pair:
    """a·b, and exactly what its rounding lost (Dekker)."""
    (a1, a2), (b1, b2), product = halves(a), halves(b), a * b
    return product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2


@dataclass(frozen=True, slots=True)
class Balls:
    """Numbers with error bounds.

    Each true value lies within `radius` of high + low, and `high` is that sum rounded.
    """

    high: Floats
    low: Floats
    radius: Floats

    @classmethod
    def of(cls, values: Floats) -> "Balls":
        return cls(values, np.zeros_like(values), np.zeros_like(values))

    @classmethod
    def of_fraction(cls, value: Fraction) -> "Balls":
        high, low = as_pair(value)
        return cls(np.array([high]), np.array([low]), np.array([ROUNDOFF * abs(high) + TINY]))

    @classmethod
    def of_exact(cls, values: Exact) -> "Balls":
        """Round rationals to pairs of float64."""
        high = values.floats()
        low = (values - Exact.of_floats(np.where(np.isfinite(high), high, 0))).floats()
        return cls(high, low, ROUNDOFF * np.abs(high) + TINY)

    @classmethod
    def of_limbs(cls, totals: Limbs) -> "Balls":
        """Convert limbs to balls. Adding from the highest limb down avoids cancellation."""
        high, low = np.zeros((2, totals.limbs.shape[1]))
        for t, limb in reversed(list(enumerate(carried(totals.limbs, BITS), totals.lowest))):
            high, lost = two_sum(high, times_power(limb, BITS * t))
            low += lost
        return cls(*two_sum(high, low), ROUNDOFF * np.abs(high) + TINY)

    @classmethod
    def stacked(cls, rows: Sequence["Balls"]) -> "Balls":
        return cls(*(np.array([getattr(row, part) for row in rows]) for part in ("high", "low", "radius")))

    def __getitem__(self, index: Any) -> "Balls":
        return Balls(self.high[index], self.low[index], self.radius[index])

    def __setitem__(self, index: Any, other: "Balls") -> None:
        self.high[index], self.low[index], self.radius[index] = other.high, other.low, other.radius

    def __neg__(self) -> "Balls":
        return Balls(-self.high, -self.low, self.radius)

    def __add__(self, other: "Balls") -> "Balls":
        high, lost = two_sum(self.high, other.high)
        radius = self.radius + other.radius + ROUNDOFF * (np.abs(self.high) + np.abs(other.high))
        return Balls(*two_sum(high, lost + (self.low + other.low)), radius)

    def __sub__(self, other: "Balls") -> "Balls":
        return self + -other

    def __mul__(self, other: "Balls") -> "Balls":
        high, lost = two_product(self.high, other.high)
        radius = np.abs(self.high) * other.radius + (np.abs(other.high) + other.radius) * self.radius
        lost += self.high * other.low + self.low * other.high
        return Balls(*two_sum(high, lost), radius + (ROUNDOFF * np.abs(high) + TINY))

    def _spread(self) -> Floats:
        """A bound on the relative error of the reciprocal, and so of the root, of a positive ball."""
        return np.where(2 * self.radius < self.high, self.radius / (self.high - self.radius), np.nan)

    def reciprocal(self) -> "Balls":
        """The reciprocals of positive balls, by one step of Newton's method."""
        first = 1 / self.high
        one, lost = two_product(first, self.high)
        step = first * ((1 - one) - (lost + first * self.low))
        return Balls(*two_sum(first, step), first * (self._spread() + ROUNDOFF) + TINY)

    def root(self) -> "Balls":
        """The square roots of positive balls, by one step of Newton's method."""
        first = np.sqrt(self.high)
        square, lost = two_product(first, first)
        step = (((self.high - square) - lost) + self.low) / (2 * first)
        return Balls(*two_sum(first, step), first * (self._spread() + ROUNDOFF))

    def settled(self) -> Mask:
        """Where `high` is surely the nearest float64. Doubling a radius makes up for its own rounding."""
        below, above = (self.high + (self.low + side * self.radius) for side in (-2, 2))
        return np.equal(below, above) & np.isfinite(above)


@lru_cache(maxsize=256)
def as_pair(value: Fraction) -> tuple[float, float]:
    """The nearest float64 to a fraction, and the nearest to what that leaves."""
    high = rounded(value)
    return high, rounded(value - Fraction(high)) if np.isfinite(high) else np.nan
