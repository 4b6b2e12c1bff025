"""Findings about the levels of categories, whose robust errors rest on few rows, clusters or periods.

The residuals of a level add up to 0. So if it has few totals of its own, little is left of them, and a robust
error is both too small and noisy. Any contrast can be judged: a term, a row of a table, or an F test.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sumsq.columns import Floats, Mask
from sumsq.exact import Exact, rounded
from sumsq.inference.coefficients import Coefficients
from sumsq.inference.delta import Contrasts, Tabulated
from sumsq.inference.diagnostics.findings import ALPHA, Doubt
from sumsq.inference.distributions import Test, t_tail
from sumsq.inference.doubts import shares
from sumsq.inference.doubts.concentration import ENOUGH, POOR_SIZE, is_shaky_f
from sumsq.inference.doubts.neighbours import neighbours
from sumsq.inference.doubts.opinion import Remedy, joined, use
from sumsq.inference.doubts.partialled import Along, Partialled
from sumsq.inference.multiplicity import ALONE, Multiplicity
from sumsq.inference.scores import Scores
from sumsq.inference.vcov.covariance import INFLATING, Covariance, usual
from sumsq.messages import Message, listed
from sumsq.regression.sample import EstimationSample

MAX_FINDINGS = 400  # of one table, that are judged


class JointTest(NamedTuple):
    """An F test of some estimable columns."""

    name: str
    columns: Sequence[int]
    test: Test


@dataclass(frozen=True, eq=False)
class Thinness:
    """Judges findings by how many of a robust covariance's totals decide them."""

    scores: Scores
    sample: EstimationSample
    covariance: Covariance

    def of_terms(self, coefficients: Coefficients, columns: Sequence[int]) -> Doubt | None:
        found = [j for j in columns if coefficients.p[j] < ALPHA]
        if not (found and self._is_possible):
            return None
        terms, df = Partialled(self.scores, found), np.broadcast_to(coefficients.df, coefficients.p.shape)
        names = terms.names(self._is_lost(terms, coefficients.t[found], df[found], ALONE))
        return Doubt(self._note(names), names) if names else None

    def of_table(self, table: Tabulated, contrasts: Contrasts, family: Multiplicity) -> Message | None:
        found = np.flatnonzero((table.numbers["p_value"] < ALPHA) & ~contrasts.on_one_cluster)
        if not (len(found) and self._is_possible):
            return None
        found = found[:: math.ceil(len(found) / MAX_FINDINGS)]
        along = Along(self.scores, np.hstack([direction() for direction in contrasts.directions[found]]))
        lost = found[self._is_lost(along, contrasts.t[found], contrasts.df[found], family)]
        return self._note(np.array(table.labels())[lost].tolist()) if len(lost) else None

    def of_joint_tests(self, tests: Sequence[JointTest]) -> Message | None:
        lonely = set(self.covariance.lonely_columns(self.scores.problem.names))
        found = [joint for joint in tests if joint.test.p_value < ALPHA and lonely.isdisjoint(joint.columns)]
        if not (found and self._is_possible) or self.covariance.kind == "CR2":  # whose test allows for it
            return None
        columns = sorted({j for joint in found for j in joint.columns})
        degrees = dict(zip(columns, self._shares(Partialled(self.scores, columns)).degrees, strict=True))
        names = [name for name, own, test in found if is_shaky_f(test, np.mean([degrees[j] for j in own]))]
        if not names:
            return None
        cause = Message("doubts.thin_joint", terms=listed(names), totals=self._totals)
        if len(self.covariance.clusters) == 1 and self.scores.has_leverage:
            return joined(cause, use(Remedy("CR2")))
        return joined(cause, Message("doubts.if_even")) if self.covariance.kind.startswith("HC") else cause

    def _note(self, names: Sequence[str]) -> Message:
        return Message("doubts.thin", terms=listed(names), totals=self._totals)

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
        if covariance.is_usual or covariance.is_unscaled:
            return False
        rows_in_a_total = (covariance.lags or 0) + 1 if self._is_by_row else covariance.largest_cluster
        return rows_in_a_total * shares.largest_share(self.scores) >= 1 / ENOUGH

    def _is_lost(self, along: Along, t: Floats, df: Floats, family: Multiplicity) -> Mask:
        """The findings whose test rejects too often, and that fail under a cautious error."""
        held = self._shares(along)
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
