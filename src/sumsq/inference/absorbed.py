"""What a fit says of its fixed effects: their values, and a test that they are all alike."""

import math
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from sumsq.columns import UNIT, Ints, Labels, Numerals
from sumsq.exact import Exact, rounded
from sumsq.formula.absorbed import effect_name
from sumsq.inference.distributions import Test, f_test
from sumsq.inference.scores import Scores
from sumsq.regression.levels import ordered
from sumsq.regression.problem import Problem, residual
from sumsq.solve import solve


def effects_table(problem: Problem, beta: Exact) -> dict[str, Any]:
    """The columns of `fit.effects()`. With several effects, a first column names each row's."""
    if not problem.effects:
        return _table_of_dummies(problem, beta)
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


def _table_of_dummies(problem: Problem, beta: Exact) -> dict[str, Any]:
    """`effects_table` for effects that were fitted as dummies. The first of them takes in the intercept."""
    names, levels, values, intercept = list[str](), list[str](), list[float](), beta.at(0)
    for effect in problem.design.all_effects:
        # A reference level has no dummy, and a combination that no row has is left out.
        by_level = {problem.levels[effect[0]][0]: Fraction(0)} if len(effect) == 1 else {}
        for j, column in enumerate(problem.columns[: problem.n_dummies]):
            if column.levels.keys() == {*effect} and problem.gram.at(j, j):
                by_level["^".join(column.levels[name] for name in effect)] = beta.at(j)
        names += [effect_name(effect)] * len(by_level)
        levels += by_level
        values += (rounded(value + intercept) for value in by_level.values())
        intercept = Fraction(0)
    columns = {"level": levels, "effect": values}
    return {"absorbed": names, **columns} if len(problem.design.all_effects) > 1 else columns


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
