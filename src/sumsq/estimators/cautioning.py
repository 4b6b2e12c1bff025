"""The cautions under a table of tests: those of the fit that concern it, and those on what it compares."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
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
from sumsq.messages import Message, SumsqError, Unavailable, joined, listed

MAX_UNASKED_ROWS = 100_000  # of which a table of tests waits for a second opinion

Judge: TypeAlias = Callable[[Thinness], Doubt | None]


def ready_doubts(result: Result) -> tuple[Doubt, ...]:
    """The doubts of a fit, unless those would take a long pass of their own."""
    return result.doubts if _may_wait(result) else ()


def _may_wait(result: Result) -> bool:
    return result.n <= MAX_UNASKED_ROWS or "checks" in vars(result) or result.stored is not None


def of_anova(fit: LeastSquares, table: Mapping[str, Any]) -> tuple[Message, ...]:
    """The cautions under the F tests of a fit's terms."""
    estimable, tests = fit.scores.solution.estimable, dict(zip(table["term"], _tests(table), strict=True))
    columns = {term.name: [estimable[i] for i in places] for term, places in fit.anova.terms}
    joints = [JointTest(name, own, *tests[name]) for name, own in columns.items()]
    return tuple(TableCautions(fit, fit).of_joint_tests(joints))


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
            (note,), terms = fit.wald.covariance.on_one_cluster(fit.problem, involved), set(fit.names)
            rows = [row for row in compress(table.labels(), contrasts.on_one_cluster) if row not in terms]
            made_of = Message("doubts.made_of", rows=listed(rows))
            yield joined(note, made_of) if rows else note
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
        names = {self.fit.names[j] for j in involved}
        doubts = [doubt for doubt in ready_doubts(self.asked) if _concerns(doubt, names, is_judged)]
        may_advise = not any(doubt.trouble.is_of_whole_fit for doubt in doubts)
        thin = self._thin(judge, may_advise) if is_judged and self._is_robust else None
        for doubt in doubts:
            more = []
            if thin and doubt.trouble is Trouble.FEW:  # one trouble, and so one note
                more, thin = [row for row in thin.terms if row not in doubt.terms], None
            yield joined(doubt.for_tables, *[Message("doubts.few_too", rows=listed(more))] * bool(more))
        yield from [thin.note] if thin else []

    def _thin(self, judge: Judge, may_advise: bool) -> Doubt | None:
        assert self.fit.scores
        try:
            return judge(Thinness(self.fit.scores, self.fit.sample, self.fit.coefficients, may_advise))
        except SumsqError:  # the rows are lost, and the table itself needs none
            return None


def _concerns(doubt: Doubt, names: Set[str], is_judged: bool) -> bool:
    """Whether a fit's doubt bears on a table of some terms. One that `is_judged` has tests of its own."""
    is_named = not names.isdisjoint(doubt.terms)
    if doubt.trouble is Trouble.TESTS:
        return not is_judged and (is_named or len(names) > 1)
    return is_named or doubt.trouble.is_of_whole_fit
