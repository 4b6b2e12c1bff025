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
    for each in problem.level_effects(residual(beta)):
        keys = each.effect.keys
        order = np.lexsort([_ranks(column) for column in reversed(keys.columns)])
        names += [each.effect.name] * len(keys)
        levels += map("^".join, keys.take(order))
        values.append(each.nearest()[order])
        sizes.append(each.effect.sizes[order])
    found = {"level": levels, "effect": np.concatenate(values), "n": np.concatenate(sizes)}
    return {"absorbed": names, **found} if len(values) > 1 else found


def _ranks(column: Labels) -> Ints:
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
    left = problem.n - problem.effects.true_rank - len(scores.solution.estimable)
    df = problem.n - len(pooled.estimable) - left
    if min(df, left) < 1 or scores.is_perfect:
        return Test(math.nan, math.nan, max(df, 0), max(left, 0))
    return f_test(rounded(max(pooled.sse - sse, 0 * sse) * left, sse * df), df, left)
