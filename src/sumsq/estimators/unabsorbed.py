"""A fit with dummies in place of absorbed effects, for questions whose answers include those effects."""

from collections.abc import Collection, Sequence
from functools import partial

from sumsq.estimators.result import Result
from sumsq.formula import Design, ModelFrame, same_name
from sumsq.formula.absorbed import Effect
from sumsq.inference.vcov.clustered import Nesting
from sumsq.messages import SumsqError, Unavailable, quoted
from sumsq.regression.ordering import with_periods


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
        return result.sample.total(partial(_nesting_in_periods, effects, result.design)).nested()
    return (
        result.sample.total(partial(Nesting.of, effects, roles.clusters)).nested()
        if roles.clusters
        else set()
    )


def _nesting_in_periods(effects: Collection[Effect], design: Design, frame: ModelFrame) -> Nesting:
    return Nesting.of(
        effects, [(str(design.roles.time),)], frame._replace(rows=with_periods(design, frame.rows))
    )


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
