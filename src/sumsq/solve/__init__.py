"""Turns sums into coefficients, their rank and their inverse. Knows nothing of files or text."""

from sumsq.solve.eliminate import Alias, eliminate
from sumsq.solve.least_squares import Solution, solve
from sumsq.solve.rounding import DOUBLE, SINGLE, WHOLE, Rounding

__all__ = ["DOUBLE", "SINGLE", "WHOLE", "Alias", "Rounding", "Solution", "eliminate", "solve"]
