"""Each column's coefficient in standard deviations, and how much the other columns inflate its variance."""

import math
from collections.abc import Collection

import numpy as np

from sumsq.columns import UNIT, Floats
from sumsq.exact import Exact, rounded, rounded_root
from sumsq.regression.problem import Problem
from sumsq.solve import Solution


def standardized(problem: Problem, beta: Exact, aliased: Collection[int]) -> Floats:
    """β·sd(x)/sd(y) for each column. The intercept and an aliased column have NaN."""
    sums, forms = problem.statistics.sums, [*problem.forms, problem.design.target]
    totals = sums.between([UNIT], forms).fractions()
    *squares, response = (
        sums.between([form]).at(0, 0) - total**2 / problem.weight
        for form, total in zip(forms, totals, strict=True)
    )
    values = np.full(len(squares), math.nan)
    for j, (b, square) in enumerate(zip(beta.fractions(), squares, strict=True)):
        if problem.columns[j].term.pieces and j not in aliased:
            values[j] = rounded_root(b * b * square, response) * (-1 if b < 0 else 1)
    return values


def inflation(problem: Problem, solution: Solution) -> Floats:
    """1 / (1 − R²) of each column on the others, as in SPSS and Stata, where a level has one of its own."""
    gram, values = problem.gram, np.full(len(problem.names), math.nan)
    for j, variance in zip(solution.estimable, solution.variances, strict=True):
        if problem.columns[j].term.pieces:
            of_mean = gram.at(0, j) ** 2 / gram.at(0, 0) if problem.design.intercept else 0
            values[j] = rounded(variance * (gram.at(j, j) - of_mean))
    return values
