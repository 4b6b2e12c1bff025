"""The stationary point of a quadratic surface in two inputs, worked out exactly."""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from sumsq.exact import Exact, rounded
from sumsq.formula import spelled
from sumsq.regression.problem import Problem

FLAT = Fraction(1, 10**12)  # of the curvature's square: a determinant below this is the data's rounding


class StationaryPoint(NamedTuple):
    kind: str  # "maximum", "minimum", "saddle", or "ridge" where there is no single point
    place: tuple[float, ...] = ()
    height: float = 0.0


def stationary_point(problem: Problem, beta: Exact, columns: Sequence[str]) -> StationaryPoint | None:
    """That with any categories at their first levels. Returns None unless the surface is quadratic."""
    first, second = map(spelled, columns)
    by_powers: defaultdict[tuple[int, int], Fraction] = defaultdict(Fraction)
    for j, form in enumerate(problem.forms):
        for (cell, monomial), c in form.items():
            if any(level != problem.levels[name][0] for name, level in cell):
                continue
            if len(monomial) > 2 or not {*monomial} <= {first, second}:
                return None
            by_powers[monomial.count(first), monomial.count(second)] += c * beta.at(j)
    constant, u, v, uu, uv, vv = (
        by_powers[powers] for powers in ((0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2))
    )
    if not (uu or uv or vv):
        return None
    across, up = (
        Fraction(high - low) for low, high in map(problem.statistics.spans.__getitem__, (first, second))
    )
    determinant = 4 * uu * vv - uv**2
    curvature = abs(uu) * across**2 + abs(uv) * across * up + abs(vv) * up**2
    if abs(determinant) * (across * up) ** 2 <= FLAT * curvature**2:
        return StationaryPoint("ridge")
    x, z = (uv * v - 2 * vv * u) / determinant, (uv * u - 2 * uu * v) / determinant
    kind = "saddle" if determinant < 0 else "maximum" if uu < 0 else "minimum"
    return StationaryPoint(kind, (rounded(x), rounded(z)), rounded(constant + (u * x + v * z) / 2))
