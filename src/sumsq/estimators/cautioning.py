"""The cautions under a table of tests: the fit's own, and those on what the table itself compares."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from sumsq.estimators.ols import LeastSquares
from sumsq.estimators.result import Result
from sumsq.inference.delta import DeltaMethod
from sumsq.inference.distributions import Test
from sumsq.inference.doubts.thin import JointTest, Thinness
from sumsq.messages import Message, SumsqError, Unavailable, available

MAX_UNASKED_ROWS = 100_000  # of which a table of tests waits for a second opinion


def ready_doubts(result: Result) -> tuple[Message, ...]:
    """The notes of a fit's doubts, unless those would take a long pass of their own.

    That on thin terms is left out where the table's own rows are judged in its place.
    """
    notes = [doubt.note for doubt in result.doubts] if _may_wait(result) else []
    return tuple(note for note in notes if not (note.key == "doubts.thin" and _has_judge(result)))


def judging_delta(result: Result) -> DeltaMethod:
    """The delta method of a fit, with a judge of what its tables find."""
    return replace(result.delta, judge=partial(_judged, result, Thinness.of_table))


def of_anova(fit: LeastSquares, table: Mapping[str, Any]) -> tuple[Message, ...]:
    """All the cautions under the F tests of a fit's terms."""
    estimable, tests = fit.scores.solution.estimable, dict(zip(table["term"], _tests(table), strict=True))
    columns = {term.name: [estimable[i] for i in places] for term, places in fit.anova.terms}
    return _of_joint_tests(fit, [JointTest(name, own, tests[name]) for name, own in columns.items()])


def of_nested(small: LeastSquares, large: LeastSquares, table: Mapping[str, Any]) -> tuple[Message, ...]:
    """All the cautions under the F test of what a smaller fit lacks."""
    shared, estimable = set(small.names), large.scores.solution.estimable
    added = [j for j in estimable if large.names[j] not in shared] or estimable
    name = " + ".join(dict.fromkeys(large.problem.columns[j].term.tested.name for j in added))
    return _of_joint_tests(large, [JointTest(name, added, _tests(table)[-1])])


def _tests(table: Mapping[str, Any]) -> list[Test]:
    return [Test(*row) for row in zip(table["statistic"], table["p_value"], table["df"], strict=True)]


def _of_joint_tests(result: Result, tests: Sequence[JointTest]) -> tuple[Message, ...]:
    tested = {j for joint in tests for j in joint.columns}
    lonely = available(result.covariance).on_one_cluster(result.names, tested)
    return *lonely, *ready_doubts(result), *_judged(result, Thinness.of_joint_tests, tests)


def _may_wait(result: Result) -> bool:
    return result.n <= MAX_UNASKED_ROWS or "checks" in vars(result) or result.stored is not None


def _has_judge(result: Result) -> bool:
    has_rows = not isinstance(result.data, Unavailable) and _may_wait(result)
    return has_rows and bool(result.problem.levels) and result.is_tested


def _judged(result: Result, judge: Callable[..., Message | None], *found: Any) -> list[Message]:
    if not (result.scores and _has_judge(result)):
        return []
    try:
        note = judge(Thinness(result.scores, result.sample, available(result.covariance)), *found)
    except SumsqError:  # the rows are lost, and the table itself needs none
        return []
    return [note] if note else []
