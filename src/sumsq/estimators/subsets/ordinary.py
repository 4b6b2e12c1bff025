"""Each group or window as an ordinary fit of its own rows.

`together` is a quicker way for the plainest models.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from sumsq.columns import Ints
from sumsq.estimators.pipeline import CheckedCall
from sumsq.estimators.result import Result
from sumsq.estimators.subsets.statuses import Reason, coding_of, other_references, status_of
from sumsq.exact import rounded, rounded_root
from sumsq.formula import Design
from sumsq.inference.vcov import has_degrees_by_term
from sumsq.inference.vcov.covariance import Choice
from sumsq.messages import Message, SumsqError
from sumsq.passes import Data, SufficientStatistics, statistics_of
from sumsq.passes.windows import Stretches
from sumsq.regression.instruments import Unidentified
from sumsq.regression.problem import Problem
from sumsq.regression.sample import EstimationSample

ERRORS = "std_error", "statistic", "p_value", "conf_low", "conf_high"
# What stops a single fit, or only its covariance, and is a status of one subset among many. By message key.
NO_FIT = dict.fromkeys(("fit.all_singletons", "effects.all_singletons"), "only singletons")
# The constraints have been read against the terms of all the rows, so only a subset's lack of one is left.
NO_FIT |= dict.fromkeys(("formula.at", "objectives.empty_dot"), "no constrained term")
NO_FIT |= dict.fromkeys(("time.sunab.none_treated", "time.sunab.all_treated"), "not identified")
NO_ERRORS = {"fit.one_cluster": "one cluster", "fit.full_leverage": "leverage of 1"}
NO_ERRORS |= dict.fromkeys(
    ("options.many_lags", "time.few_periods", "time.two_periods", "time.no_neighbours"), "too few periods"
)
WEAK = {"instruments.warning.weak", "instruments.warning.weak_together"}


class SubsetFit(NamedTuple):
    """One subset's fit of one response, or why it has none."""

    design: Design
    n: int
    result: Result | None = None
    fault: str = ""  # why there is no result, or why it has no errors


def fit_each(
    call: CheckedCall, stretches: Stretches, chosen: Ints, levels: Mapping[str, Sequence[str]], level: float
) -> tuple[Ints, dict[str, Any], list[Message]]:
    """Fit the chosen subsets one by one. Returns the subset of each tidy row, their columns, and any notes.

    `levels` are those of all the rows together.
    """
    call.objective.check_terms(call.design.columns(levels))
    names = ["response"] * bool(call.design.responses) + ["term", "estimate", *ERRORS]
    names += ["df"] * has_degrees_by_term(call.choice) + ["n", "sse", "sigma", "r2", "status"]
    places, rows, singletons = [], list[dict[str, Any]](), 0
    # The rows of one time share their window, which is fitted once.
    for (start, stop), sharing in groupby(chosen.tolist(), lambda place: tuple(stretches.ends[place])):
        fits = list(_fits(call, stretches.held.data(stretches.order[start:stop])))
        tidy_rows = [row for fit in fits for row in _tidy(fit, levels, level)]
        singletons += fits[0].result.problem.statistics.singletons if fits[0].result else 0
        for place in sharing:
            rows += tidy_rows
            places += [place] * len(tidy_rows)
    columns = {name: [row.get(name, None if name == "term" else math.nan) for row in rows] for name in names}
    notes = [Message("notes.warning.singletons_in_subsets", count=singletons)] if singletons else []
    return np.array(places, np.int64), columns, notes


def _fits(call: CheckedCall, rows: Data) -> Iterator[SubsetFit]:
    """Fit each response on one subset's rows."""
    statistics = statistics_of(rows)
    for design in call.design.of_each_response():
        if statistics is None:
            yield SubsetFit(design, 0, fault="no rows")
        elif fault := _lacking_reference(statistics):
            yield SubsetFit(design, statistics.n, fault=fault)
        else:
            yield _fit(call, replace(statistics, design=design), rows)


def _lacking_reference(statistics: SufficientStatistics) -> str:
    """The status of rows that lack a level which the formula names. It is empty if they lack none."""
    present = [(name, level) for name, levels in statistics.levels.items() for level in levels]
    return coding_of(statistics, present).fault


def _fit(call: CheckedCall, statistics: SufficientStatistics, rows: Data) -> SubsetFit:
    """Fit one response on one subset.

    What would stop a single fit for that subset's sake becomes its status.
    """
    try:
        problem = Problem(statistics)
        (result,) = call.objective.solve(problem, EstimationSample(problem, rows), call.choice)
    except SumsqError as error:
        key = error.message.key
        if key in NO_ERRORS and call.choice.needs_rows:
            return _fit(call._replace(choice=Choice()), statistics, rows)._replace(fault=NO_ERRORS[key])
        if key == "fit.no_level":  # only singletons had it
            from sumsq.regression.effects.singletons import without_singletons

            rest = without_singletons(statistics)
            return SubsetFit(statistics.design, rest.n, fault=_lacking_reference(rest))
        if key in NO_FIT or isinstance(error, Unidentified):
            return SubsetFit(statistics.design, statistics.n, fault=NO_FIT.get(key, "not identified"))
        raise
    return SubsetFit(statistics.design, result.n, result)


def _tidy(fit: SubsetFit, levels: Mapping[str, Sequence[str]], level: float) -> Iterator[dict[str, Any]]:
    """Yield one subset's tidy rows, one for each term. A column that a row lacks is undefined."""
    design, result = fit.design, fit.result
    shared: dict[str, Any] = {"response": design.response_name, "n": fit.n, "status": fit.fault}
    terms: dict[str, Any] = {
        "term": [column.name for column in design.columns(dict.fromkeys(design.factors, ()))]
    }
    if result:
        first = result.n_dummies
        estimates = {"term": result.names[first:], "estimate": result.estimates[first:]}
        terms = estimates if fit.fault else result.tidy_columns(level)
        df = result.scores.df if result.scores else 0
        shared |= {"sse": rounded(result.sse), "sigma": rounded_root(result.sse, df) if df else math.nan}
        references = [(name, its_levels[0]) for name, its_levels in result.problem.levels.items()]
        reasons = _reasons(result, fit.fault, terms.get("std_error"))
        shared |= {"r2": result.r2, "status": status_of([*reasons, *other_references(references, levels)])}
    # With no term, one row still holds the status.
    for values in list(zip(*terms.values(), strict=True)) or [()]:
        row = dict(zip(terms, values, strict=False))
        yield shared | ({"term": row["term"]} if math.isinf(row.get("estimate", 0)) else row)


def _reasons(result: Result, fault: str, errors: Any) -> Iterator[Reason]:
    """Why a term has no estimate or no error."""
    problem, names = result.problem, np.array(result.names, object)
    rank = result.scores.rank if result.scores else len(names) - len(result.aliases)
    is_short, is_saturated = problem.df_total < len(names), problem.df_total <= rank
    if is_short or is_saturated:
        yield Reason("too few rows" if is_short else "as many terms as rows")
    elif result.noiseless:
        yield Reason("perfect fit")
    if fault:
        yield Reason(fault)
    if problem.design.endogenous and any(note.key in WEAK for note in result.remarks()):
        yield Reason("weak instruments")
    intercept = {0} if problem.design.intercept else set()
    constant = [
        j for j, alias in result.aliases.items() if {*alias.partners} <= intercept and not problem.effects
    ]
    for word, columns in ("constant", constant), ("aliased", sorted(result.aliases.keys() - {*constant})):
        yield Reason(word, [names[j] for j in columns if j in problem.reported and not is_short])
    yield Reason("overflow", list(names[np.isinf(result.estimates)]))
    yield Reason("one level", [name for name, its_levels in problem.levels.items() if len(its_levels) == 1])
    if errors is not None and result.choice.needs_rows and not is_saturated:
        reported = problem.reported
        yield Reason(
            "no variance", list(names[reported][np.isnan(errors) & ~np.isnan(result.estimates[reported])])
        )
