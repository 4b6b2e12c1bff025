"""A fit with dummies in place of absorbed effects, for questions whose answers include those effects."""

from collections.abc import Collection, Sequence
from functools import partial

from sumsq.estimators.result import Result
from sumsq.formula import same_name
from sumsq.formula.absorbed import Effect
from sumsq.inference.vcov.clustered import Nesting
from sumsq.messages import SumsqError, Unavailable, quoted


def with_dummies(result: Result, effects: Collection[Effect]) -> Result:
    """The same fit of the same rows, with a term for each of some effects."""
    if not effects:
        return result
    problem = result.sample.with_dummies(result.design, effects)
    (unabsorbed,) = result.objective.solve(problem, result.sample, result.choice)
    return unabsorbed


def within_clusters(result: Result, effects: Collection[Effect]) -> set[Effect]:
    """Pick the effects whose levels each lie in one cluster.

    Such an effect takes its cluster's noise for its own.
    """
    ways = result.design.roles.clusters
    if not (effects and ways) or isinstance(result.data, Unavailable):
        return set()
    return result.sample.total(partial(Nesting.of, effects, ways)).nested()


def for_comparing(result: Result, inputs: Sequence[str], nests: bool) -> Result:
    """The fit in which to compare the values of some inputs.

    It has dummies for each effect that an input is part of, or with `nests`, that an input is a nest of.
    """
    names = [*result.design.effect_columns, *result.problem.levels]
    known = [names[at] for name in inputs if (at := same_name(name, names)) is not None]
    absorbing = {
        effect.columns: name
        for effect in result.problem.effects.each
        for name in known
        if name in effect.columns or (nests and effect.determines(name))
    }
    for effect in sorted(within_clusters(result, list(absorbing))):
        raise SumsqError.of("inference.absorbed_in_cluster", name=quoted(absorbing[effect]))
    return with_dummies(result, list(absorbing))
