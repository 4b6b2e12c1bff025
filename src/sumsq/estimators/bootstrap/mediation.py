"""How much of a term's effect goes through some others.

The direct effect is its coefficient, and the total is its coefficient without the mediators. For least
squares their difference is the product of the two paths, in every resample too.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sumsq.estimators.bootstrap.functions import Functions
from sumsq.estimators.bootstrap.resampling import moves
from sumsq.estimators.bootstrap.tables import cautions, percentiles, units_of
from sumsq.estimators.bootstrap.units import Draws
from sumsq.estimators.result import Result
from sumsq.exact import rounded
from sumsq.formula import Term, same_name
from sumsq.inference.delta import Tabulated
from sumsq.inference.vcov.covariance import Choice
from sumsq.messages import Message, SumsqError, listed, quoted, suggestion
from sumsq.regression.problem import Problem
from sumsq.regression.sample import EstimationSample


def mediation(result: Result, cause: str, through: Sequence[str], draws: Draws, level: float) -> Tabulated:
    """The total, direct and indirect effects of one column of a fit, with percentile intervals."""
    units, (column, *more) = units_of(result, None, has_kinds=False), _columns(result, cause)
    mediators = [result.problem.columns[j].term for name in through for j in _columns(result, name)]
    if more:
        raise SumsqError.of("bootstrap.one_cause", name=quoted(cause), example=quoted(result.names[column]))
    if not mediators or result.problem.columns[column].term in mediators:
        raise SumsqError.of("bootstrap.through")
    _check_apart(result, [result.problem.columns[column].term])
    _check_apart(result, mediators)
    _check_removable(result, mediators)
    design = replace(
        result.design, terms=tuple(term for term in result.design.terms if term not in mediators)
    )
    problem = Problem(replace(result.problem.whole, design=design))
    (without,) = result.objective.solve(problem, EstimationSample(problem, result.data), Choice())
    fits = (without, without.names.index(result.names[column])), (result, column)
    total, direct = (
        functions.values(moves(fit, functions, units, draws))[0]
        for fit, functions in ((fit, Functions.of_terms(fit, [j])) for fit, j in fits)
    )
    exact_total, exact_direct = (fit.beta.at(j) for fit, j in fits)
    estimates = np.array(list(map(rounded, (exact_total, exact_direct, exact_total - exact_direct))))
    names, values = ("total", "direct", "indirect"), np.array([total, direct, total - direct])
    table = percentiles(result, "mediation", names, estimates, values, units, draws, level)
    note = Message("bootstrap.mediation", cause=quoted(result.names[column]), through=listed(through))
    involved = [column, *(j for name in through for j in _columns(result, name))]
    return table._replace(
        notes=(note, *table.notes, *cautions(result, Functions.of_terms(result, involved), units))
    )


def _columns(result: Result, name: str) -> list[int]:
    """The columns that a name stands for: one of them, or all those of a term."""
    columns = {j: result.problem.columns[j] for j in result.problem.reported}
    names = [
        *dict.fromkeys(
            name for c in columns.values() if c.term.pieces for name in (c.name, c.term.tested.name)
        )
    ]
    if (place := same_name(str(name), names)) is None:
        raise SumsqError.of("fit.no_term", name=quoted(str(name)), offer=suggestion(str(name), names))
    chosen = [j for j, column in columns.items() if names[place] in (column.name, column.term.tested.name)]
    for j in result.aliases.keys() & chosen:
        raise SumsqError.of("inference.aliased_operand", term=quoted(result.names[j]))
    return chosen


def _check_removable(result: Result, mediators: Sequence[Term]) -> None:
    """Refuse mediators without which the model would lose its constant, or have a copy in their place."""
    for term in mediators:
        if term.full:
            raise SumsqError.of("bootstrap.holds_constant", term=quoted(term.name))
    columns = result.problem.columns
    for j, alias in result.aliases.items():
        for i in alias.partners if columns[j].term not in mediators else ():
            if columns[i].term in mediators:
                raise SumsqError.of(
                    "bootstrap.copy", term=quoted(columns[i].name), other=quoted(columns[j].name)
                )


def _check_apart(result: Result, terms: Sequence[Term]) -> None:
    """Refuse terms whose columns are in another term too. Their effect would then be no one number."""

    def inputs(term: Term) -> set[str]:
        return {*term.factors, *result.design.columns_of([term.polynomial])}

    for term in terms:
        for other in result.design.terms:
            if other not in terms and inputs(term) & inputs(other):
                raise SumsqError.of("bootstrap.entangled", term=quoted(term.name), other=quoted(other.name))
