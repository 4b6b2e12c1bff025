"""The cautions under a table of tests: those of the fit that concern it, and those on what it compares."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any, TypeAlias

import numpy as np

from sumsq.estimators.ols import LeastSquares
from sumsq.estimators.result import Result
from sumsq.inference.delta import Contrasts, Tabulated
from sumsq.inference.diagnostics.findings import Doubt, Trouble
from sumsq.inference.distributions import Test
from sumsq.inference.doubts.thin import JointTest, Thinness
from sumsq.inference.multiplicity import Multiplicity
from sumsq.inference.vcov.notes import on_weak_f
from sumsq.messages import Message, SumsqError, Unavailable, joined, listed

MAX_UNASKED_ROWS = 100_000  # of which a table of tests waits for a second opinion
SMALL_PART = 0.25  # of a table's terms. If only those rest on little, the table goes by its own rows.

Judge: TypeAlias = Callable[[Thinness], Doubt | None]


def ready_doubts(result: Result) -> tuple[Doubt, ...]:
    """The doubts of a fit, unless those would take a long pass of their own."""
    return result.doubts if _may_wait(result) else result.misfit


def _may_wait(result: Result) -> bool:
    return result.n <= MAX_UNASKED_ROWS or "checks" in vars(result) or result.stored is not None


def of_anova(fit: LeastSquares, table: Mapping[str, Any]) -> tuple[Message, ...]:
    """The cautions under the F tests of a fit's terms."""
    estimable, tests = fit.scores.solution.estimable, dict(zip(table["term"], _tests(table), strict=True))
    columns = {term.name: [estimable[i] for i in places] for term, places in fit.anova.terms}
    joints = [JointTest(name, own, *tests[name]) for name, own in columns.items()]
    notes = list(TableCautions(fit, fit).of_joint_tests(joints))
    degrees = dict(zip(table["term"], table.get("df_residual", ()), strict=False))
    for name, own, test, _ in joints if degrees else ():
        notes += on_weak_f(fit.coefficients.p[own], partial(test._replace, df_residual=degrees[name]))
    return tuple(notes)


def of_nested(small: LeastSquares, large: LeastSquares, table: Mapping[str, Any]) -> tuple[Message, ...]:
    """The cautions under the F test of what a smaller fit lacks."""
    shared, estimable = set(small.names), large.scores.solution.estimable
    added = [j for j in estimable if large.names[j] not in shared] or estimable
    name = " + ".join(dict.fromkeys(large.problem.columns[j].term.tested.name for j in added))
    return tuple(TableCautions(large, large).of_joint_tests([JointTest(name, added, *_tests(table)[-1])]))


def _tests(table: Mapping[str, Any]) -> list[tuple[Test, float]]:
    """Each row's test and its sum of squares."""
    return list(
        zip(map(Test, table["statistic"], table["p_value"], table["df"]), table["sum_sq"], strict=True)
    )


@dataclass(frozen=True, eq=False)
class TableCautions:
    asked: Result  # the user's fit
    fit: Result  # that of the table: the same, but for any dummies in place of absorbed effects

    def of_contrasts(self, table: Tabulated, contrasts: Contrasts, family: Multiplicity) -> Iterator[Message]:
        fit, involved = self.fit, set(contrasts.involved.tolist())
        is_bare = np.isfinite(contrasts.estimates) & np.isnan(contrasts.errors)
        if is_bare.any() and self._is_robust:
            yield Message("notes.zero_variance", terms=listed(compress(table.labels(), is_bare)))
        if contrasts.on_one_cluster.any():
            causes, terms = fit.wald.covariance.on_one_cluster(fit.problem, involved), set(fit.names)
            rows = [row for row in compress(table.labels(), contrasts.on_one_cluster) if row not in terms]
            made_of = Message("doubts.made_of", rows=listed(rows))
            yield from (joined(cause, made_of) if rows else cause for cause in causes)
        is_judged = self._has_rows and bool(fit.problem.levels)
        p = np.where(contrasts.on_one_cluster, math.nan, table.numbers["p_value"])
        yield from self._notes(
            involved, is_judged, lambda thinness: thinness.of_contrasts(table.labels(), contrasts, p, family)
        )

    def of_joint_tests(self, tests: Sequence[JointTest]) -> Iterator[Message]:
        covariance, involved = self.fit.wald.covariance, {j for joint in tests for j in joint.columns}
        bare = [name for name, _, test, _ in tests if test.df and math.isnan(test.statistic)]
        if bare and self._is_robust:
            yield Message("doubts.no_f", terms=listed(bare))
        yield from covariance.on_one_cluster(self.fit.problem, involved)
        lonely = set(covariance.lonely_columns(self.fit.names))
        others = [joint for joint in tests if lonely.isdisjoint(joint.columns)]
        yield from self._notes(involved, self._has_rows, lambda thinness: thinness.of_joint_tests(others))

    @property
    def _is_robust(self) -> bool:
        covariance = self.fit.wald.covariance
        return covariance.is_known and covariance.choice.needs_rows and not self.fit.perfect

    @property
    def _has_rows(self) -> bool:
        """Whether there are rows to judge by, and few enough."""
        return not isinstance(self.fit.data, Unavailable) and _may_wait(self.asked) and self.fit.is_tested

    def _notes(self, involved: Collection[int], is_judged: bool, judge: Judge) -> Iterator[Message]:
        """The fit's doubts about some columns; and if the table `is_judged`, that about its own rows."""
        of_fit = ready_doubts(self.asked)
        may_advise = not any(doubt.trouble.is_of_whole_fit for doubt in of_fit)
        thin = self._thin(judge, may_advise) if is_judged and self._is_robust else None
        for doubt in (doubt for doubt in of_fit if self._concerns(doubt, involved, is_judged)):
            note = doubt.for_tables
            if thin and doubt.trouble.is_of_few:  # one trouble, and so one note
                more, thin = [row for row in thin.terms if row not in doubt.terms], None
                note = joined(note, Message("doubts.few_too", rows=listed(more))) if more else note
            yield note
        if thin:
            yield thin.note

    def _concerns(self, doubt: Doubt, involved: Collection[int], is_judged: bool) -> bool:
        """Whether a fit's doubt bears on a table of some columns. One that `is_judged` has its own tests."""
        columns = self.fit.problem.columns
        named = [j for j, column in enumerate(columns) if column.name in doubt.terms]
        if doubt.trouble is Trouble.TESTS:  # where one level is thin, others of its term may be
            terms = {columns[j].term.name for j in named}
            is_akin = any(columns[j].term.name in terms for j in involved) if named else len(involved) > 1
            return is_akin and not is_judged
        least = SMALL_PART * len(involved) if doubt.trouble.is_of_few and is_judged else 0
        return doubt.trouble.is_of_whole_fit or sum(j in involved for j in named) > least

    def _thin(self, judge: Judge, may_advise: bool) -> Doubt | None:
        assert self.fit.scores
        try:
            return judge(Thinness(self.fit.scores, self.fit.sample, self.fit.coefficients, may_advise))
        except SumsqError:  # the rows are lost, and the table itself needs none
            return None
