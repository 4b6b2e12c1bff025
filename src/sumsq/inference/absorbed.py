"""What a fit says of its fixed effects: their values, and a test that they are all alike."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from sumsq.columns import UNIT, Floats, Ints, Labels, Numerals
from sumsq.exact import Exact, rounded
from sumsq.formula.absorbed import effect_name
from sumsq.inference.distributions import Test, f_test
from sumsq.inference.scores import Scores
from sumsq.regression.levels import ordered
from sumsq.regression.problem import Problem, residual
from sumsq.solve import Alias, solve


def effects_table(problem: Problem, beta: Exact, aliases: Mapping[int, Alias]) -> dict[str, Any]:
    """The columns of `fit.effects()`. With several effects, a first column names each row's."""
    if not problem.effects:
        return _table_of_dummies(problem, beta, aliases)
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


def _table_of_dummies(problem: Problem, beta: Exact, aliases: Mapping[int, Alias]) -> dict[str, Any]:
    """`effects_table` for effects that were fitted as dummies, by the same rules."""
    effects, keys, places = problem.design.all_effects, list[tuple[int, str]](), list[int]()
    for number, effect in enumerate(effects):
        # A reference level has no dummy, and a combination that no row has is left out.
        by_level: dict[tuple[str, ...], int] = (
            {(problem.levels[effect[0]][0],): -1} if len(effect) == 1 else {}
        )
        for j, column in enumerate(problem.columns[: problem.n_dummies]):
            if column.levels.keys() == {*effect} and problem.gram.at(j, j):
                by_level[tuple(column.levels[name] for name in effect)] = j
        ranks = [{level: at for at, level in enumerate(problem.levels[name])} for name in effect]
        for levels in sorted(by_level, key=lambda levels: list(map(dict.get, ranks, levels))):
            keys.append((number, "^".join(levels)))
            places.append(by_level[levels])
    owners = np.array([number for number, _ in keys])

    def by_level_of(coefficients: Exact) -> Floats:
        """The first effect takes in the intercept."""
        values = np.append(coefficients.floats(), 0)
        return np.asarray(values[places] + values[0] * (owners == 0))

    free = [(owners == number) - 1.0 * (owners == 0) for number in range(1, len(effects))]
    free += (by_level_of(alias.relation).round(9) for j, alias in aliases.items() if j in places)
    columns = {"level": [level for _, level in keys], "effect": _anchored(by_level_of(beta), free, owners)}
    return (
        {"absorbed": [effect_name(effects[number]) for number in owners], **columns}
        if effects[1:]
        else columns
    )


def _anchored(values: Floats, free: list[Floats], owners: Ints) -> Floats:
    """Move some levels' effects along the directions that change no row, until the first that can be are 0.

    Those are all of an effect that a finer one contains, and then the first levels of the later effects.
    """
    sizes = np.bincount(owners)
    is_nested = [
        bool(free) and np.linalg.matrix_rank(np.array(free)[:, owners == at]) == size
        for at, size in enumerate(sizes)
    ]
    for level in np.lexsort([owners == 0, ~np.array(is_nested)[owners]]):
        if (
            at := next((at for at, direction in enumerate(free) if abs(direction[level]) > 1e-6), None)
        ) is not None:
            step = free.pop(at)
            step = step / step[level]
            values, *free = (vector - vector[level] * step for vector in (values, *free))
    return values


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
