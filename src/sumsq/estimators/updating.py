"""Updates and merges: the statistics of two sets of rows add up, and a fit's objective is solved again."""

import operator
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import reduce

from sumsq.estimators.compatibility import Feature, check_together, features_of
from sumsq.estimators.result import Result
from sumsq.formula import Design, taught
from sumsq.formula.syntax import written
from sumsq.formula.transforms import BEYOND
from sumsq.inference.vcov.covariance import Choice
from sumsq.messages import Message, SumsqError, Unavailable, announce, listed, quoted
from sumsq.passes import SufficientStatistics, statistics_of
from sumsq.passes.extrapolation import extrapolations
from sumsq.passes.fingerprints import fingerprints, is_among, of_parts, twin_parts
from sumsq.passes.screening import ABSENT
from sumsq.passes.statistics import KeptRows
from sumsq.regression.effects.kept import at_known_levels
from sumsq.regression.new_data import more_rows
from sumsq.regression.options import Options
from sumsq.regression.problem import Problem
from sumsq.regression.sample import EstimationSample
from sumsq.sources.cells.meaning import UNTOLD
from sumsq.sources.cells.twins import folded
from sumsq.sources.cells.zones import keeps_own_clock

WORKED_OUT_ANEW = {"notes.warning.forgotten", ABSENT}
NO_ROWS = Unavailable(Message("notes.rows_combined"))


def updated(fits: Sequence[Result], options: Options, repeat: bool) -> list[Result]:
    """Add the rows of `options` to some fits that share their sums. The options may also give up a `vcov`."""
    fit = fits[0]
    _check(fits)
    rows = more_rows(fit.problem.statistics, options)
    choice, earlier, more = _choice([fit], options.vcov), fit.problem.whole, statistics_of(rows)
    if earlier.singletons and not repeat and (known := at_known_levels(fit.problem.effects, rows)):
        _refuse_repeats(of_parts(known.parts), fingerprints(earlier))  # which leave out what was not saved
    total = _added([earlier, *filter(None, [more])], repeat)
    total = total.with_notes(tuple(dict.fromkeys((*total.notes, *extrapolations(rows)))))
    if total.design.absorbed and (problem := Problem(total)).statistics is not total:
        later = at_known_levels(problem.effects, rows)
        total = replace(total, kept=fit.kept + (later.finished() if later else KeptRows()))
    return _solved(fits, total, choice)


def _check(fits: Sequence[Result]) -> None:
    """Refuse fits that cannot be updated."""
    for fit in fits:
        check_together({Feature.UPDATE, *fit.objective.features, *features_of(fit.design, Choice())})


def _refuse_repeats(later: Mapping[str, str | None], earlier: Collection[str]) -> None:
    """Refuse rows whose fingerprints a model has had already."""
    if again := [name for fingerprint, name in later.items() if is_among(fingerprint, earlier)]:
        if files := sorted(filter(None, again)):
            raise SumsqError.of("fit.repeated_files", files=listed(files))
        raise SumsqError.of("fit.repeated")


def _refuse_unmerged(total: SufficientStatistics) -> None:
    """Refuse a level as it was written, in a column that some of the rows have merged."""
    for name, levels in total.levels_in_sums.items():
        is_merged = total.meanings.get(name, UNTOLD).levels == "merge"
        if is_merged and (level := next((level for level in levels if folded(level) != level), None)):
            facts = {"column": quoted(name), "first": quoted(level), "level": quoted(folded(level))}
            raise SumsqError.of("fit.merged_apart", **facts)


def _added(parts: Sequence[SufficientStatistics], repeat: bool) -> SufficientStatistics:
    """The statistics of all the rows, which remember each part's fingerprint."""
    seen = set[str]()
    for of_part in map(fingerprints, parts):
        if not repeat:
            _refuse_repeats(of_part, seen)
        seen |= of_part.keys()
    total = reduce(operator.add, (replace(part, parts={}) for part in parts))
    _refuse_unmerged(total)
    notes = [note for note in total.notes if note.key not in WORKED_OUT_ANEW]
    if total.singletons:
        notes.append(Message("notes.warning.forgotten", count=total.singletons))
    return replace(total, fingerprints=frozenset(seen), notes=(*notes, *twin_parts(parts[-1])))


def merged(
    fits: Sequence[Result], others: Sequence[Sequence[Result]], vcov: str | None, repeat: bool
) -> list[Result]:
    """Add to some fits that share their sums the same fits of other rows."""
    _check(fits)
    for other_fits in others:
        _check(other_fits)
        if len(other_fits) != len(fits):
            raise SumsqError.of("fit.merge_count", count=len(fits), other=len(other_fits))
        for fit, other in zip(fits, other_fits, strict=True):
            _check_alike(fit, other)
    parts = [group[0] for group in (fits, *others)]  # one fit from each set of rows
    total = _added([replace(part.problem.whole, design=fits[0].design) for part in parts], repeat)
    if any(part.problem.statistics is not part.problem.whole for part in parts):  # there are singletons
        total = replace(total, kept=reduce(operator.add, (part.kept for part in parts)))
    return _solved(fits, total, _choice(parts, vcov))


def _check_alike(fit: Result, other: Result) -> None:
    """Refuse a fit whose sums mean something else.

    The first fit's centres and spreads stand, as in an update, wherever the sums do not depend on them.
    """
    ours, theirs = fit.design, other.design
    if ours.learned != theirs.learned and dict(ours.learned).keys() == dict(theirs.learned).keys():
        if _lessons_in_sums(ours) != _lessons_in_sums(theirs):
            raise SumsqError.of("formula.merge_learned", formula=quoted(ours.formula))
        theirs = taught(theirs, ours.learned)
    if _meaning(theirs) != _meaning(ours):
        raise SumsqError.of("fit.merge_designs", one=quoted(ours.formula), other=quoted(theirs.formula))
    if not fit.objective.agrees_with(other.objective):
        raise SumsqError.of("fit.merge_kind", kind=other.method)
    if len({design.subset and written(design.subset, str) for design in (ours, theirs)}) > 1:
        raise SumsqError.of("formula.merge_subsets")
    for column in ours.compared_dates:
        earlier, later = (result.problem.zone_of(column) or "UTC" for result in (fit, other))
        if not keeps_own_clock(earlier, later):
            raise SumsqError.of("time.merge_zones", column=quoted(column), zones=listed([earlier, later]))


def _lessons_in_sums(design: Design) -> object:
    """What has been learned inside the variables that are computed, or the categories that are cut."""
    nodes = {**design.computed, **design.binned}
    return {name: [part.value for part in node.walk() if part.kind == "call"] for name, node in nodes.items()}


def _meaning(design: Design) -> object:
    """All that a design's sums depend on, as a value to compare."""
    terms = [
        {(term.factors, frozenset(term.polynomial.items())) for term in side}
        for side in (design.terms, design.endogenous, design.instruments)
    ]
    columns = design.numeric, design.absorbed, design.weight, design.frequency
    return terms, design.target, design.outcomes, columns


def _choice(fits: Sequence[Result], vcov: str | None) -> Choice:
    """The covariance of an updated fit.

    A robust one stays in use, though unavailable, unless the user gives it up.
    """
    if vcov is None:
        return next((fit.choice for fit in fits if fit.choice != Choice()), Choice())
    if vcov != "classical":
        raise SumsqError.of("options.classical_only", value=quoted(str(vcov)))
    check_together({Feature.CLASSICAL, *fits[0].objective.features})
    return Choice()


def _solved(fits: Sequence[Result], statistics: SufficientStatistics, choice: Choice) -> list[Result]:
    """Solve each fit's own objective and response again, on other sums."""
    design, results = statistics.design, list[Result]()
    for fit in fits:
        problem = Problem(
            replace(statistics, design=design.choosing(fit.design.choice)) if design.responses else statistics
        )
        for name, call in design.binned.items():
            if BEYOND in problem.statistics.levels.get(name, ()):
                low, *_, high = (f"{end:.10g}" for end in call.value.breaks)
                raise SumsqError.of("formula.beyond_cut", term=quoted(name), low=low, high=high)
        results += fit.objective.solve(problem, EstimationSample(problem, NO_ROWS), choice)
    announce(warning for result in results for warning in result.warnings())
    return results
