"""What a fit says of its fixed effects: their values, and a test that they are all alike."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from sumsq.columns import UNIT, Ints, Labels, Numerals
from sumsq.exact import Exact, rounded
from sumsq.inference.distributions import Test, f_test
from sumsq.inference.scores import Scores
from sumsq.regression.levels import ordered
from sumsq.regression.problem import Problem, residual
from sumsq.solve import solve


def effects_table(problem: Problem, beta: Exact) -> dict[str, Any]:
    """The columns of `fit.effects()`. With several effects, a first column names each row's."""
    names, levels, values, sizes = list[str](), list[str](), [], []
    for constants in problem.level_effects(residual(beta)):
        keys = constants.effect.keys
        order = np.lexsort([_ranks(column) for column in reversed(keys.columns)])
        names += [constants.effect.name] * len(keys)
        levels += map("^".join, keys.take(order))
        values.append(constants.nearest()[order])
        sizes.append(constants.effect.sizes[order])
    columns = {"level": levels, "effect": np.concatenate(values), "n": np.concatenate(sizes)}
    return {"absorbed": names, **columns} if len(values) > 1 else columns


def _ranks(column: Labels) -> Ints:
    """Each row's place in the sorted order of a column's levels."""
    if isinstance(column.levels, Numerals):
        return column.codes
    rank = {level: place for place, level in enumerate(ordered("", column.levels, (), None))}
    return np.array([rank[level] for level in column.levels], np.int64)[column.codes]


def effects_test(scores: Scores) -> Test:
    """The classical F against the fit with one intercept for all: R's anova of the two, with dummies."""
    problem, sse = scores.problem, scores.solution.sse
    forms = (UNIT, *problem.forms)
    gram = problem.statistics.sums.between([*forms, problem.design.target])
    pooled = solve(gram, replace(problem.rank_rule, forms=forms, floor=0.0), problem.n, problem.tss)
    df_residual = problem.n - problem.effects.true_rank - len(scores.solution.estimable)
    df = problem.n - len(pooled.estimable) - df_residual
    if min(df, df_residual) < 1 or scores.is_perfect:
        return Test(math.nan, math.nan, max(df, 0), max(df_residual, 0))
    return f_test(rounded(max(pooled.sse - sse, 0 * sse) * df_residual, sse * df), df, df_residual)
