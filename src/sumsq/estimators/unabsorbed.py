"""A fit with dummies in place of absorbed effects, for questions whose answers include those effects."""

from collections.abc import Collection, Sequence
from functools import partial

import numpy as np

from sumsq.columns import Rows, as_labels
from sumsq.estimators.result import Result
from sumsq.formula import ModelFrame, same_name, spelled
from sumsq.formula.absorbed import Effect
from sumsq.inference.vcov.clustered import Nesting
from sumsq.messages import SumsqError, Unavailable, quoted

PERIOD = " period"  # a factor whose name no column has


def with_dummies(result: Result, effects: Collection[Effect]) -> Result:
    """The same fit of the same rows, with a term for each of some effects."""
    if not effects:
        return result
    problem = result.sample.with_dummies(result.design, effects)
    (unabsorbed,) = result.objective.solve(problem, result.sample, result.choice)
    return unabsorbed


def within_clusters(result: Result, effects: Collection[Effect]) -> set[Effect]:
    """Pick the effects whose levels each lie in one cluster.

    Such an effect takes its cluster's noise for its own. Driscoll and Kraay's clusters are the periods.
    """
    roles = result.design.roles
    if not effects or isinstance(result.data, Unavailable):
        return set()
    if result.choice.kind == "DK":
        return result.sample.total(partial(_nesting_in_periods, effects, str(roles.time))).nested()
    return (
        result.sample.total(partial(Nesting.of, effects, roles.clusters)).nested()
        if roles.clusters
        else set()
    )


def _nesting_in_periods(effects: Collection[Effect], time: str, frame: ModelFrame) -> Nesting:
    rows = frame.rows
    periods = as_labels(rows.variables[spelled(time)].rounded().view(np.int64))
    with_periods = Rows(rows.n, {}, {**rows.factors, PERIOD: periods})
    return Nesting.of(effects, [(PERIOD,)], frame._replace(rows=with_periods))


def effects_compared(result: Result, inputs: Sequence[str], nests: bool) -> set[Effect]:
    """The effects whose levels take part when the values of some inputs are compared.

    Those are the effects that an input is part of, or with `nests`, that an input is a nest of. One whose
    levels lie within the clusters is refused, since no residual shows their noise.
    """
    effects = result.design.all_effects
    names = [*(name for effect in effects for name in effect), *result.problem.levels]
    known = [names[at] for name in inputs if (at := same_name(name, names)) is not None]
    compared = {effect: name for effect in effects for name in known if name in effect}
    if nests:
        members = result.problem.effects.members
        compared |= {effect.columns: name for effect in members for name in known if effect.determines(name)}
    for effect in sorted(within_clusters(result, list(compared))):
        raise SumsqError.of("inference.absorbed_in_cluster", name=quoted(compared[effect]))
    return set(compared)
