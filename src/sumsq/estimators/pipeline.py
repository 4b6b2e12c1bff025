"""One fit from top to bottom. Every estimator goes this way, and groups and windows share its checks."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from sumsq.estimators.compatibility import Feature, check_together, features_of
from sumsq.estimators.result import Objective, Result
from sumsq.estimators.several import Results, gathered
from sumsq.formula import Design
from sumsq.inference.vcov import KINDS, choose
from sumsq.inference.vcov.covariance import Choice
from sumsq.messages import Message, SumsqError, Unavailable, available
from sumsq.passes import Data, Partitioned, SufficientStatistics
from sumsq.regression.inputs import bound, completed
from sumsq.regression.options import Options
from sumsq.regression.problem import Problem
from sumsq.regression.sample import EstimationSample
from sumsq.sources import Source

ONE_PASS = Unavailable(Message("notes.rows_one_pass"))


class CheckedCall(NamedTuple):
    """A call that has been checked: its model, its rows, and the covariance that it asks for."""

    objective: Objective
    design: Design
    source: Source
    choice: Choice


def fit(objective: Objective, options: Options) -> Result | Results:
    """The fit that a call asks for, or the fits of its several responses or quantiles."""
    objective, design, source, choice = checked_call(objective, options)
    rows = Data.of(*completed(design, source), once=options.one_pass)
    statistics, objective = objective.first_pass(rows)
    results = solved(objective, statistics, ONE_PASS if options.one_pass else rows, choice)
    if options.vcov is not None and results[0].scores is None:  # only the solution shows an inequality
        available(results[0].covariance)
    return gathered(results, objective.is_several)


def solved(
    objective: Objective, statistics: SufficientStatistics, rows: Data | Unavailable, choice: Choice
) -> list[Result]:
    """Solve the objective for each response of some sums. `rows` serve any later pass."""
    results: list[Result] = []
    for problem in Problem(statistics).of_each_response():
        its_rows = rows
        if isinstance(rows, Data) and problem.design.responses:
            its_rows = replace(rows, reader=replace(rows.reader, design=problem.design))
        results += objective.solve(problem, EstimationSample(problem, its_rows), choice)
    return results


def checked_call(objective: Objective, options: Options, features: Collection[Feature] = ()) -> CheckedCall:
    """Bind a call's formula and refuse what does not combine, before any pass. It has any more `features`."""
    design, source = bound(options, effects_as_terms=not objective.absorbs_effects)
    choice = choose(options.vcov, options.lags, design.roles)
    check_model(objective, options, design, source, choice, features)
    objective.check_design(design)
    if design.endogenous:
        from sumsq.estimators.instrumented import MomentConditions

        objective = MomentConditions.checked(design)
    if options.sigma is not None and options.vcov is None and not design.roles.clusters:
        choice = Choice("known")
    return CheckedCall(objective, design, source, choice)


def check_model(
    objective: Objective,
    options: Options,
    design: Design,
    source: Source | None,
    choice: Choice,
    features: Collection[Feature] = (),
) -> None:
    """Refuse a model whose options do not all go together, or of which one would have no effect."""
    address = source.address if isinstance(source, Partitioned) else None
    weights_are_known = choice.kind == "known" and options.sigma is None  # they then stand for `sigma`
    given = {
        Feature.WEIGHTS: options.weights is not None and not weights_are_known,
        Feature.SIGMA: options.sigma is not None or weights_are_known,
        Feature.CLASSICAL: options.vcov is not None and choice.kind == "classical",
        Feature.ONE_PASS: options.one_pass,
        Feature.ON_WORKERS: address is not None,
    }
    check_together(
        {*features, *objective.features, *features_of(design, choice), *filter(given.get, given)},
        kind=choice.kind,
        address=str(address),
        function=next((node.text for node in reversed([*design.unlearned.values()])), ""),
    )
    # A single fit that keeps its rows is validated forward in time, and least squares is tested by unit too.
    is_single = not (options.one_pass or options.by is not None)
    if not (design.shifts or KINDS[choice.kind].follows_time):
        if options.time is not None and not (is_single or Feature.WINDOWS in features):
            raise SumsqError.of("time.idle", option="time")
        is_idle_in_windows = design.roles.is_one_series and Feature.WINDOWS in features
        if options.panel is not None and (
            is_idle_in_windows or not (is_single and objective.has_diagnostics)
        ):
            raise SumsqError.of("time.idle", option="panel")
