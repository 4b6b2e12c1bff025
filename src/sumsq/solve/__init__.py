"""Turns sums into coefficients, their rank and their inverse. Knows nothing of files or text."""

from sumsq.solve.normal.least_squares import Solution, solve
from sumsq.solve.normal.orthogonalize import Alias, orthogonalize
from sumsq.solve.normal.rank import DOUBLE, EXACT, SINGLE, RankRule, is_perfect

__all__ = [
    "DOUBLE",
    "EXACT",
    "SINGLE",
    "Alias",
    "RankRule",
    "Solution",
    "is_perfect",
    "orthogonalize",
    "solve",
]
