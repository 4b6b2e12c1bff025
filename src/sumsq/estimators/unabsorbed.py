"""A fit with dummies in place of absorbed effects, for questions about the columns that those are made of."""

from collections.abc import Sequence
from functools import partial

from sumsq.columns import CONSTANT
from sumsq.estimators import ols
from sumsq.estimators.ols import LeastSquares
from sumsq.estimators.result import Result
from sumsq.formula import ModelFrame, Variable, bind, same_name, spelled
from sumsq.formula.parser import parse
from sumsq.formula.terms import MOST_TERMS
from sumsq.inference.vcov.covariance import Choice
from sumsq.messages import SumsqError, Unavailable, quoted
from sumsq.passes import Data, first_pass
from sumsq.regression.effects.effect import Effect
from sumsq.regression.problem import Problem
from sumsq.sums import Keyed, totals_by


def with_dummies(result: Result, inputs: Sequence[str], nests: bool) -> Result:
    """The same model with a term for each effect that some input is part of, or with `nests` is a nest of."""
    design, effects = result.design, result.problem.effects
    names = [*design.effect_columns, *result.problem.levels]
    known = [names[at] for name in inputs if (at := same_name(name, names)) is not None]
    pairs = [
        (name, effect)
        for effect in (effects.each if effects else ())
        for name in known
        if name in effect.columns or (nests and effect.determines(name))
    ]
    if not pairs:
        return result
    asked, freed = pairs[0][0], list(dict.fromkeys(effect for _, effect in pairs))
    is_small = len(result.names) + sum(map(len, freed)) <= MOST_TERMS
    if type(result) is not LeastSquares or isinstance(result.data, Unavailable) or not is_small:
        raise SumsqError.of("inference.absorbed_input", name=quoted(asked))
    if any(_lies_within(result, effect, way) for effect in freed for way in design.roles.clusters):
        raise SumsqError.of("inference.absorbed_in_cluster", name=quoted(asked))
    units = result.covariance.within if result.covariance.kind == "HAC" else ()
    roles = design.roles._replace(panel=units[0]) if len(units) == 1 else design.roles
    tree, text = parse(design.formula), design.formula
    dummies = [":".join(f"C({spelled(name)})" for name in effect.columns) for effect in freed]
    others = ["^".join(map(spelled, effect.columns)) for effect in effects.each if effect not in freed]
    terms = " + ".join([*dummies, text[tree.terms.start : tree.terms.end], "1"])
    formula = " | ".join([text[: tree.terms.start] + terms, *([" + ".join(others)] if others else [])])
    named = [
        Variable(column, column, kind) for _, column, kind in design.variables if column not in design.bound
    ]
    plain = bind(formula, (*design.variables, *dict.fromkeys(named)), design.dot, roles, design.learned)
    plain = plain.choosing(design.choice) if design.responses else plain
    data = Data.of(plain, result.data.source, meanings=result.data.reader.meanings)
    problem = Problem(first_pass(data))
    if problem.n != result.problem.n or len(units) > 1:  # singletons have come back, or the units are lost
        raise SumsqError.of("inference.absorbed_input", name=quoted(asked))
    if problem.whole.checksum.columns != result.problem.whole.checksum.columns:
        raise SumsqError.of("fit.changed", source=data.source.name)
    return ols.fit(problem, data, Choice(result.covariance.kind, result.covariance.lags))


def _lies_within(result: Result, effect: Effect, cluster: str) -> bool:
    """Whether each level is in one cluster, whose own noise then cannot be told from it."""
    columns = list(dict.fromkeys([*effect.columns, cluster]))
    return len(result.sample.total(partial(_counts, columns))) == len(effect)


def _counts(columns: Sequence[str], frame: ModelFrame) -> Keyed:
    return totals_by(frame.rows, columns, [CONSTANT])
