"""A second opinion on a fit's standard errors: whether its own rows show them to be unsafe.

Each trouble has a cause, and mostly a safer covariance. A trouble that is clear gets a note. One that is only
likely gets one if the safer covariance takes a finding away. A pass is made only where there is a suspect.
`benchmarks/false_findings.py` measures the bars of these modules, both ways.

| Module | Has |
|---|---|
| `partialled` | Each term's own column |
| `excerpt` | The rows by unit and time, in bounded room |
| `rivals` | Whether errors of another shape explain a finding better than its term does |
| `neighbours`, `shares` | The evidence: autocorrelations, and each row's or cluster's share of a term |
| `sorting` | Whether the rows are sorted by the response |
| `curves` | What a smooth curve leaves of the residuals |
| `memory` | Autocorrelations far along one series |
| `series` | All that the order of the rows shows |
| `opinion` | The safer covariance, and the sentences that weigh it against the one in use |
| `dependence` | Serial correlation, wandering series, and too few lags |
| `panels` | Units or periods that are not clustered |
| `concentration` | Uneven variance, and rows or clusters that are few in effect |
| `thin` | Levels of categories, and contrasts of them, whose robust errors rest on little |
| `staggered` | A treatment that starts at different times |
| `misfit` | Known errors that are too small |
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from sumsq.inference.diagnostics.checks import UNEVEN
from sumsq.inference.diagnostics.findings import Checks, Doubt, Trouble
from sumsq.inference.doubts import concentration
from sumsq.inference.doubts.dependence import Dependence
from sumsq.inference.doubts.opinion import Judged, SecondOpinion
from sumsq.inference.doubts.panels import MIN_LEVELS, PanelDependence
from sumsq.inference.doubts.partialled import Partialled
from sumsq.inference.doubts.series import SerialEvidence
from sumsq.inference.doubts.staggered import staggered
from sumsq.inference.doubts.thin import Thinness
from sumsq.inference.scores import Scores
from sumsq.inference.vcov import KINDS
from sumsq.inference.vcov.covariance import Choice
from sumsq.regression.problem import Problem

MAX_TERMS = 100  # that are judged. Numbers come before categories.


def with_doubts(fit: Judged, scores: Scores, checks: Checks, judged: Sequence[int]) -> Checks:
    """The checks of a fit, with doubts about the `judged` columns in place of the findings they explain."""
    covariance, columns = fit.coefficients.covariance, scores.problem.columns
    tested = [j for j in judged if math.isfinite(fit.coefficients.p[j])]
    slopes = sorted((j for j in tested if columns[j].term.pieces), key=lambda j: len(columns[j].levels))
    # Beside other terms, the many levels of a category are a fixed effect, and seldom of interest.
    slopes = [j for j in slopes if not _is_like_effect(scores.problem, j)] or slopes
    if not tested:
        return replace(checks, doubts=())
    if covariance.is_unscaled:
        return _under_known_errors(fit, scores, checks, judged)
    terms = Partialled(scores, sorted(slopes[:MAX_TERMS]) or tested)
    opinion = SecondOpinion(fit, terms, checks, has_joint_test=len(judged) == len(scores.problem.reported))
    series = SerialEvidence(opinion)
    panels = PanelDependence(opinion, series)
    dependence = Dependence(opinion, series, panels)
    kind = KINDS["classical" if covariance.is_usual else covariance.kind]
    if kind.is_clustered:
        doubt = panels.unclustered() or panels.serial_across_clusters()
    else:
        doubt = dependence.wandering() or panels.unclustered() or dependence.long_memory()
        doubt = doubt or (dependence.few_lags() if kind.follows_time else dependence.serial())
        doubt = doubt or panels.in_turns() or dependence.swing()
    level = None if doubt or kind.is_clustered or kind.follows_time else dependence.level(tested)
    if doubt:
        doubt = doubt._replace(trouble=Trouble.DEPENDENCE)
    elif kind.is_clustered:
        doubt = concentration.few_clusters(opinion)
    elif kind.follows_time:
        doubt = concentration.leverage(opinion)
    else:
        doubt = concentration.uneven(opinion) or concentration.leverage(opinion)
    # Every remedy allows for uneven variance too.
    is_curve_told = series.is_false_curve or (doubt is not None and doubt.note.key == "doubts.curve_or_swing")
    explained = {*(UNEVEN if doubt else ()), *(["notes.curved"] * is_curve_told)}
    findings = tuple(finding for finding in checks.findings if finding.key not in explained)
    is_unsound = doubt is not None and doubt.trouble.is_of_whole_fit
    noted = {*covariance.lonely, *(doubt.terms if doubt and not is_unsound else ())}
    # Lags join the rows of a dummy. And after a doubt about the whole fit, no term has been judged alone.
    left = _left(scores.problem, tested, terms, with_dummies=kind.follows_time or is_unsound)
    thinness = Thinness(scores, fit.sample, fit.coefficients, may_advise=not is_unsound)
    thin = thinness.of_terms([j for j in left if columns[j].name not in noted])
    lone = concentration.one_unit(opinion, {*covariance.lonely, *(thin.terms if thin else ())}, doubt)
    if lone and doubt and _is_outdone(doubt, lone, scores.problem):
        doubt = None
    doubts = doubt, level, thin, lone, staggered(fit.sample, tested)
    return replace(checks, findings=findings, doubts=tuple(filter(None, doubts)))


def _is_outdone(doubt: Doubt, lone: Doubt, problem: Problem) -> bool:
    """Whether a doubt's advice is for few rows or clusters, and only for terms that no errors can mend."""
    return doubt.trouble is Trouble.FEW and {*doubt.terms} <= {
        *lone.terms,
        *problem.names[: problem.design.intercept],
    }


def _under_known_errors(fit: Judged, scores: Scores, checks: Checks, judged: Sequence[int]) -> Checks:
    """They say how large each error is, and not that it is independent. That is judged on the scaled fit."""
    scaled = with_doubts(fit.under(Choice(), fit.sample), scores, checks, judged)
    doubts = (doubt for doubt in scaled.doubts or () if doubt.trouble.outlasts_resampling)
    kept = tuple(doubt.without_safer_p() for doubt in doubts)
    return replace(scaled if kept else checks, doubts=kept)


def _left(problem: Problem, tested: Sequence[int], judged: Partialled, with_dummies: bool) -> list[int]:
    """The terms that were passed over, and if asked, every dummy.

    The intercept goes with them, since it is the mean of their reference.
    """
    intercept = [j for j in tested if not problem.columns[j].term.pieces]
    others = (j for j in tested if j not in intercept)
    left = [j for j in others if j not in judged.columns or (with_dummies and _is_dummy(problem, j))]
    return intercept + left if left else []


def _is_dummy(problem: Problem, j: int) -> bool:
    """Whether a column is of a category's level, or is made of variables that go from 0 to 1."""
    column, spans = problem.columns[j], problem.statistics.spans
    variables = (name for monomial in column.term.polynomial for name in monomial)
    return bool(column.levels) or all(spans[name] == (0, 1) for name in variables)


def _is_like_effect(problem: Problem, j: int) -> bool:
    term = problem.columns[j].term
    is_category = len(term.pieces) == len(term.factors) == 1 and not term.is_event
    return is_category and len(problem.levels[term.factors[0]]) >= MIN_LEVELS
