"""Findings about the levels of categories, whose robust errors rest on few rows, clusters or periods.

The residuals of a level add up to 0. So if it has few totals of its own, little is left of them, and a robust
error is both too small and noisy. Any contrast can be judged: a term, a row of a table, or an F test.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sumsq.columns import Floats, Ints, Mask
from sumsq.exact import Exact, rounded
from sumsq.inference import vcov
from sumsq.inference.coefficients import Coefficients
from sumsq.inference.delta import Contrasts
from sumsq.inference.diagnostics.findings import ALPHA, Doubt, Trouble
from sumsq.inference.distributions import Test, f_tail, t_tail
from sumsq.inference.doubts import shares
from sumsq.inference.doubts.concentration import ENOUGH, POOR_SIZE, TOO_FEW, is_shaky_f
from sumsq.inference.doubts.neighbours import neighbours
from sumsq.inference.doubts.opinion import Remedy, use
from sumsq.inference.doubts.partialled import Along, Partialled
from sumsq.inference.multiplicity import ALONE, Multiplicity
from sumsq.inference.scores import Scores
from sumsq.inference.vcov.covariance import INFLATING, Choice, Covariance, usual
from sumsq.messages import Message, SumsqError, joined, listed
from sumsq.regression.sample import EstimationSample

# How many findings are judged at once: fewer among many rows or clusters, for each of which each takes room.
LEAST_JUDGED, MOST_JUDGED = 12, 400
ROW_CELLS, CLUSTER_CELLS = 2_000_000, 100_000


class JointTest(NamedTuple):
    """An F test of some estimable columns."""

    name: str
    columns: Sequence[int]
    test: Test
    squares: float  # what they take from SSE


@dataclass(frozen=True, eq=False)
class Thinness:
    """Judges findings by how many of a robust covariance's totals decide them."""

    scores: Scores
    sample: EstimationSample
    coefficients: Coefficients
    may_advise: bool  # False where another note has named the errors to use

    @property
    def covariance(self) -> Covariance:
        return self.coefficients.covariance

    def of_terms(self, columns: Sequence[int]) -> Doubt | None:
        found = np.array([j for j in columns if self.coefficients.p[j] < ALPHA], int)
        if not (len(found) and self._is_possible):
            return None

        def judge(chosen: Ints) -> tuple[Mask, shares.Shares]:
            held = self._shares(terms := Partialled(self.scores, found[chosen].tolist()))
            return self._are_lost_terms(terms, held), held

        lost, fewest = self._in_rounds(self._plain(found.tolist()), judge)
        return self._doubt([self.scores.problem.names[j] for j in found[lost]], fewest)

    def of_contrasts(
        self, labels: Sequence[str], contrasts: Contrasts, p: Floats, family: Multiplicity
    ) -> Doubt | None:
        """The doubt about the rows of a table, whose p-values have been adjusted within each family."""
        found = np.flatnonzero(p < ALPHA)
        if not (len(found) and self._is_possible):
            return None

        def judge(chosen: Ints) -> tuple[Mask, shares.Shares]:
            rows = found[chosen]
            along = Along(self.scores, np.hstack([contrast.direction for contrast in contrasts.each[rows]]))
            held = self._shares(along)
            return self._is_lost(along, held, contrasts.t[rows], contrasts.df[rows], family), held

        lost, fewest = self._in_rounds(
            np.array([contrast.plain for contrast in contrasts.each[found]]), judge
        )
        return self._doubt([labels[i] for i in found[lost]], fewest)

    def of_joint_tests(self, tests: Sequence[JointTest]) -> Doubt | None:
        """The doubt about the tests whose coefficients are all rather thin, or that hang on a few thin ones.

        One hangs on those if the classical test finds nothing.
        """
        found = [joint for joint in tests if joint.test.p_value < ALPHA]
        if not (found and self._is_possible) or self.covariance.kind == "CR2":  # whose test allows for it
            return None
        tested = sorted({j for joint in found for j in joint.columns})
        terms = Partialled(self.scores, [tested[i] for i in self._some(self._plain(tested))])
        held, names = self._shares(terms), []
        is_lost = self._are_lost_terms(terms, held)
        variance = rounded(self.scores.residuals.sse, self.scores.df) or math.nan
        for name, columns, test, squares in found:
            if (own := np.isin(terms.columns, columns)).any() and test.df:
                classical = squares / test.df / variance
                hangs = is_lost[own].any() and not f_tail(classical, test.df, self.scores.df) < ALPHA
                if hangs or is_shaky_f(test, held.degrees[own].mean()):
                    names.append(name)
        if not names:
            return None
        cause = Message("doubts.thin_joint", terms=listed(names), totals=self._totals)
        advice = Message("doubts.if_even") if self.covariance.kind.startswith("HC") else self._advice
        return self._advised(cause, advice, names)

    def _in_rounds(
        self, plain: Floats, judge: Callable[[Ints], tuple[Mask, shares.Shares]]
    ) -> tuple[Mask, float]:
        """Judge `_some` findings, and more while any is lost. Also gives their least effective count."""
        is_judged, is_lost, fewest = np.zeros(len(plain), bool), np.zeros(len(plain), bool), math.inf
        while is_judged.sum() < min(len(plain), MOST_JUDGED):
            left = np.flatnonzero(~is_judged)
            chosen = left[self._some(plain[left])]
            lost, held = judge(chosen)
            if not lost.any():
                break
            is_judged[chosen], is_lost[chosen], fewest = True, lost, min(fewest, held.effective[lost].min())
        return is_lost, fewest

    def _some(self, plain: Floats) -> Ints:
        """The places of as many findings as there is room for, from their classical variances.

        Those of small levels are the largest, and come first. Of the others, ever fewer are taken.
        """
        problem, clusters = self.scores.problem, sum(self.covariance.clusters) or 1
        room = min(max(min(ROW_CELLS // problem.n, CLUSTER_CELLS // clusters), LEAST_JUDGED), MOST_JUDGED)
        order = np.argsort(plain, kind="stable")[::-1]
        if len(order) > room:
            order = order[np.unique(np.geomspace(1, len(order), room).round().astype(int)) - 1]
        return np.sort(order)

    def _plain(self, columns: Sequence[int]) -> Floats:
        variances = dict(zip(self.scores.bread.estimable, self.scores.bread.variances, strict=True))
        return np.array([rounded(variances[j]) for j in columns])

    def _doubt(self, names: Sequence[str], fewest: float) -> Doubt | None:
        if not names:
            return None
        cause = Message("doubts.thin", terms=listed(names), totals=self._totals)
        return self._advised(cause, self._advice if fewest >= TOO_FEW and self.may_advise else None, names)

    def _advised(self, cause: Message, advice: Message | None, names: Sequence[str]) -> Doubt:
        note = joined(cause, advice) if advice and self.may_advise else cause
        return Doubt(note, tuple(names), Trouble.TESTS)

    @property
    def _advice(self) -> Message | None:
        """To use the errors that put back what leverage takes from the residuals."""
        safer = {"HC0": "HC3", "HC1": "HC3", "cluster": "CR2"}.get(self.covariance.kind)
        if not (safer and self.scores.has_leverage) or self.covariance.clusters[1:]:
            return None
        if safer == "HC3":
            try:
                vcov.estimate(Choice(safer), self.scores, self.sample)
            except SumsqError:  # a row has a leverage of 1
                return None
        return use(Remedy(safer))

    @property
    def _totals(self) -> Message:
        covariance = self.covariance
        totals = "clusters" if covariance.clusters else "rows" if covariance.lags is None else "periods"
        return Message(f"doubts.thin_{totals}")

    @property
    def _is_by_row(self) -> bool:
        return self.covariance.kind != "DK" and not self.covariance.clusters

    @property
    def _is_possible(self) -> bool:
        """Whether one total may hold much of a term, as far as can be told with no pass."""
        covariance = self.covariance
        if not covariance.choice.needs_rows:
            return False
        rows_in_a_total = (covariance.lags or 0) + 1 if self._is_by_row else covariance.largest_cluster
        return rows_in_a_total * shares.largest_share(self.scores) >= 1 / ENOUGH

    def _are_lost_terms(self, terms: Partialled, held: shares.Shares) -> Mask:
        t, df = self.coefficients.t, np.broadcast_to(self.coefficients.df, self.coefficients.t.shape)
        is_found = self.coefficients.p[terms.columns] < ALPHA
        return np.asarray(is_found & self._is_lost(terms, held, t[terms.columns], df[terms.columns], ALONE))

    def _is_lost(
        self, along: Along, held: shares.Shares, t: Floats, df: Floats, family: Multiplicity
    ) -> Mask:
        """The findings whose test rejects too often, and that fail under a cautious error."""
        bias = np.ones(len(t)) if self.covariance.kind in INFLATING else held.kept
        degrees = np.minimum(held.degrees, df)
        size = t_tail(family.critical(1 - ALPHA, df) * np.sqrt(bias), degrees)
        due_size = t_tail(family.critical(1 - ALPHA, np.array([math.inf])), math.inf)
        cautious_p = t_tail(t * np.sqrt(np.minimum(bias, self._over_usual(along))), degrees)
        return np.asarray((size / due_size >= POOR_SIZE / ALPHA) & (cautious_p >= due_size))

    def _over_usual(self, along: Along) -> Floats:
        """Each variance in use, over that of the estimator's usual covariance."""
        directions = Exact.of_floats(along.directions)
        in_use, plain = (
            covariance.uncorrected_along(directions).diagonal().fractions()
            for covariance in (self.covariance, usual(self.scores))
        )
        return np.array([rounded(own, other or 1) for own, other in zip(in_use, plain, strict=True)]).clip(0)

    def _shares(self, along: Along) -> shares.Shares:
        """Of the rows, or under the way of clustering that leaves the fewest. Those of DK are its periods."""
        roles, lags = self.scores.problem.design.roles, self.covariance.lags
        if self._is_by_row:
            held = shares.of_rows(along, self.sample)
        else:
            ways = shares.of_clusters(along, self.sample, roles.clusters or [(roles.time or "",)])
            held = shares.Shares(ways[0].count, np.min([way.effective for way in ways], axis=0))
        if not (lags and (near := neighbours(along, self.sample))):
            return held
        # Those of a level that lie together in a window of lags count as one.
        rho = near.terms.clip(0, lags / (lags + 2))  # at which a run is as long as a window
        return shares.Shares(held.count, held.effective * (1 - rho) / (1 + rho))
