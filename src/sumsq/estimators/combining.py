"""Updates and merges: the statistics of two sets of rows add up to those of both."""

import operator
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce

from sumsq.estimators import instrumented, ols, responses
from sumsq.estimators.ols import LeastSquares
from sumsq.estimators.result import Result, Results
from sumsq.formula import Design, taught
from sumsq.formula.syntax import written
from sumsq.formula.transforms import BEYOND
from sumsq.inference.vcov.covariance import Choice
from sumsq.messages import Message, SumsqError, Unavailable, listed, quoted
from sumsq.passes import Data, SufficientStatistics, statistics_of
from sumsq.passes.extrapolation import extrapolations
from sumsq.passes.fingerprints import fingerprints, is_among, of_parts, twin_parts
from sumsq.passes.screening import ABSENT
from sumsq.passes.statistics import KeptRows
from sumsq.regression.effects.kept import at_known_levels
from sumsq.regression.problem import Problem
from sumsq.sources.zones import keeps_own_clock

WORKED_OUT_ANEW = {"notes.warning.forgotten", ABSENT}
NO_ROWS = Unavailable(Message("notes.rows_combined"))


def updated(
    fit: LeastSquares, rows: Data, vcov: str | None, repeat: bool, every: bool = False
) -> Result | Results:
    """`every` asks for the fit of each response of cbind, and not of this one alone."""
    kind, earlier, more = _kind([fit], vcov), fit.problem.whole, statistics_of(rows)
    if earlier.singletons and not repeat and (known := at_known_levels(fit.problem.effects, rows)):
        _refuse_repeats(of_parts(known.parts), fingerprints(earlier))  # which leave out what was not saved
    total = _added([earlier, *filter(None, [more])], repeat)
    total = total.with_notes(tuple(dict.fromkeys((*total.notes, *extrapolations(rows)))))
    if total.design.absorbed and (problem := Problem(total)).statistics is not total:
        later = at_known_levels(problem.effects, rows)
        total = replace(total, kept=fit.kept + (later.finished() if later else KeptRows()))
    return _solved(total, kind, fit.covariance.lags, every)


def _refuse_repeats(later: Mapping[str, str | None], earlier: Collection[str]) -> None:
    if again := [name for fingerprint, name in later.items() if is_among(fingerprint, earlier)]:
        if files := sorted(filter(None, again)):
            raise SumsqError.of("fit.repeated_files", files=listed(files))
        raise SumsqError.of("fit.repeated")


def _added(parts: Sequence[SufficientStatistics], repeat: bool) -> SufficientStatistics:
    """The statistics of all the rows, which remember each part's fingerprint."""
    seen = set[str]()
    for found in map(fingerprints, parts):
        if not repeat:
            _refuse_repeats(found, seen)
        seen |= found.keys()
    total = reduce(operator.add, (replace(part, parts={}) for part in parts))
    notes = [note for note in total.notes if note.key not in WORKED_OUT_ANEW]
    if total.singletons:
        notes.append(Message("notes.warning.forgotten", count=total.singletons))
    return replace(total, fingerprints=frozenset(seen), notes=(*notes, *twin_parts(parts[-1])))


def merged(
    fit: LeastSquares, others: Sequence[LeastSquares], vcov: str | None, repeat: bool, every: bool = False
) -> Result | Results:
    """The first fit's centres and spreads stand, as in an update, wherever the sums do not depend on them."""
    ours, parts = fit.design, [fit.problem.whole]
    if any(each.design.shifts for each in (fit, *others)):
        raise SumsqError.of("time.lags_combined")
    for other in others:
        theirs = other.design
        if ours.learned != theirs.learned and dict(ours.learned).keys() == dict(theirs.learned).keys():
            if _lessons_in_sums(ours) != _lessons_in_sums(theirs):
                raise SumsqError.of("formula.merge_learned", formula=quoted(ours.formula))
            theirs = taught(theirs, ours.learned)
        if _meaning(theirs) != _meaning(ours):
            raise SumsqError.of("fit.merge_designs", one=quoted(ours.formula), other=quoted(theirs.formula))
        if len({each.subset and written(each.subset, str) for each in (ours, theirs)}) > 1:
            raise SumsqError.of("formula.merge_subsets")
        for column in ours.compared_dates:
            earlier, later = (each.problem.zone_of(column) or "UTC" for each in (fit, other))
            if not keeps_own_clock(earlier, later):
                raise SumsqError.of("time.merge_zones", column=quoted(column), zones=listed([earlier, later]))
        parts.append(replace(other.problem.whole, design=ours))
    total = _added(parts, repeat)
    if ours.absorbed and any(each.problem.statistics is not each.problem.whole for each in (fit, *others)):
        total = replace(total, kept=sum((other.kept for other in others), fit.kept))
    return _solved(total, _kind([fit, *others], vcov), fit.covariance.lags, every)


def _lessons_in_sums(design: Design) -> object:
    """What has been learned inside the variables that are computed, or the categories that are cut."""
    nodes = {**design.computed, **design.binned}
    return {name: [part.value for part in node.walk() if part.kind == "call"] for name, node in nodes.items()}


def _meaning(design: Design) -> object:
    terms = [
        {(term.factors, frozenset(term.polynomial.items())) for term in each}
        for each in (design.terms, design.endogenous, design.instruments)
    ]
    columns = design.numeric, design.absorbed, design.weight, design.frequency
    return terms, design.target, design.outcomes, columns


def _kind(fits: Sequence[LeastSquares], vcov: str | None) -> str:
    """A robust covariance stays the one in use, though it is unavailable, unless the user gives it up."""
    if vcov is None:
        return next((fit.covariance.kind for fit in fits if not fit.covariance.is_classical), "classical")
    if vcov != "classical":
        raise SumsqError.of("options.classical_only", value=quoted(str(vcov)))
    return vcov


def _solved(statistics: SufficientStatistics, kind: str, lags: int | None, every: bool) -> Result | Results:
    problem = Problem(statistics)
    for name, call in problem.design.binned.items():
        if BEYOND in problem.statistics.levels.get(name, ()):
            low, *_, high = (f"{end:.10g}" for end in call.value.breaks)
            raise SumsqError.of("formula.beyond_cut", term=quoted(name), low=low, high=high)
    fit = partial(
        instrumented.fit if statistics.design.endogenous else ols.fit,
        choice=Choice(kind, lags if kind != "classical" else None),
    )
    return responses.solved(statistics, NO_ROWS, fit) if every else fit(problem, NO_ROWS).announced()
