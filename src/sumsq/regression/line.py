"""A straight line's sums, and the bowl that its SSE makes over intercept and slope.

SSE(a, b) = least + weight·(a + b·x̄ − ȳ)² + Sxx·(b − slope)²
"""

import math
from dataclasses import dataclass
from datetime import timedelta
from fractions import Fraction

from sumsq.columns import CALENDAR, Floats
from sumsq.exact import rounded, rounded_root
from sumsq.formula import Design
from sumsq.regression.problem import Problem
from sumsq.sources.cells.values import EPOCH

# In standard deviations of x from 0 to x̄. Beyond it, the bowl is a trench too thin to see.
MAX_PIVOT_DISTANCE = 50


def is_line(design: Design) -> bool:
    """Whether the model is an intercept and one numeric term, with no instrument."""
    return design.intercept and len(design.terms) == 2 and not (design.factors or design.endogenous)


@dataclass(frozen=True)
class Line:
    """The sums of a straight line about its means."""

    weight: Fraction  # Σw, which is n without weights
    mean_x: Fraction
    mean_y: Fraction
    sxx: Fraction
    sxy: Fraction
    syy: Fraction
    dated: bool  # whether x counts days since 1970
    is_centred: bool = False  # whether a picture takes its height at x̄

    @classmethod
    def of(cls, problem: Problem) -> "Line":
        at = problem.gram.at
        weight, x, y = at(0, 0), at(0, 1), at(0, 2)
        sxx, sxy, syy = at(1, 1) - x * x / weight, at(1, 2) - x * y / weight, at(2, 2) - y * y / weight
        return cls(
            weight,
            x / weight,
            y / weight,
            sxx,
            sxy,
            syy,
            problem.design.inputs.get(problem.names[1]) == "date",
        )

    @property
    def slope(self) -> Fraction:
        return self.sxy / self.sxx

    @property
    def correlation(self) -> float:
        """Pearson's r, which is undefined if x or y is constant."""
        size = rounded_root(self.sxy**2, self.sxx * self.syy) if self.sxx and self.syy else math.nan
        return -size if self.sxy < 0 else size

    @property
    def least(self) -> Fraction:
        """The SSE of the best line."""
        return self.syy - self.slope * self.sxy

    @property
    def spread_x(self) -> float:
        return rounded_root(self.sxx, self.weight)

    @property
    def spread_y(self) -> float:
        """The standard deviation of y; or 1 for a constant y, which gives no scale to go by."""
        return rounded_root(self.syy, self.weight) or 1.0

    @property
    def pivot(self) -> Fraction:
        """Where pictures take the line's height: at 0, for the intercept, unless that is too far off."""
        if self.is_centred:
            return self.mean_x
        if self.mean_x**2 * self.weight <= MAX_PIVOT_DISTANCE**2 * self.sxx:
            return Fraction(0)
        if self.dated and CALENDAR[0] < self.mean_x < CALENDAR[1]:
            return _round_moment(self.mean_x, self.spread_x)
        return _round_number(self.mean_x, self.spread_x)

    @property
    def arm(self) -> float:
        """The distance from the pivot to x̄."""
        return rounded(self.mean_x - self.pivot)

    @property
    def height(self) -> Fraction:
        """The height of the best line at the pivot."""
        return self.mean_y + self.slope * (self.pivot - self.mean_x)

    def sse(self, higher: Floats, steeper: Floats) -> Floats:
        """The SSE of lines that differ so from the best one, in height at the pivot and in slope."""
        rise = (higher + self.arm * steeper) ** 2 + (self.spread_x * steeper) ** 2
        return rounded(self.least) + rounded(self.weight) * rise


def _round_number(value: Fraction, spread: float) -> Fraction:
    step = Fraction(10) ** int(f"{spread:e}".partition("e")[2])
    return round(value / step) * step


def _round_moment(days: Fraction, spread: float) -> Fraction:
    """The start of a month, day, hour, minute or second that is within about `spread` days."""
    if spread >= 30:
        return Fraction(((EPOCH + timedelta(days=math.floor(days))).replace(day=1) - EPOCH).days)
    for parts in 1, 24, 24 * 60:
        if spread * parts >= 1:
            return Fraction(round(days * parts), parts)
    return _round_number(days * 86_400, min(spread * 86_400, 1)) / 86_400
