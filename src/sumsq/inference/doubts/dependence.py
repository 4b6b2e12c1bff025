"""Rows that are not independent, under errors that take them to be, or that follow them too short a way."""

import math
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import compress

import numpy as np

from sumsq.columns import Floats, Mask
from sumsq.formula.absorbed import Effect, effect_name
from sumsq.inference.diagnostics.checks import CLEAR_P
from sumsq.inference.diagnostics.findings import ALPHA, Doubt
from sumsq.inference.distributions import ENDLESS, f_tail
from sumsq.inference.doubts import shares
from sumsq.inference.doubts.neighbours import Neighbours, neighbours
from sumsq.inference.doubts.opinion import LIKELY_P, MATERIAL, SURE_P, Remedy, SecondOpinion, advised, joined
from sumsq.inference.doubts.partialled import Partialled
from sumsq.inference.vcov.covariance import usual
from sumsq.inference.vcov.long_run import Persistence
from sumsq.messages import Message, SumsqError, listed, quoted

LEAST_AUTOCORRELATION = 0.1  # of the residuals, below which no term's variance is materially off
SORTED_INFLATION = 5  # sorting by the response gives up to 1.67, and its ties or groups some more
# For a random walk of any length, Durbin–Watson's statistic times the rows is seldom above this: one part for
# itself, and one for each smooth term that it is regressed on.
WANDERING, WANDERING_PER_TERM = 34, 10
SMOOTH = 0.6  # the autocorrelation from which a series can be said to drift
FEW_WINDOWS, SOME_WINDOWS = 6, 20  # of lags + 1 periods, which make a clear and a likely trouble
MIN_CLUSTERS, MIN_LEVELS = 5, 10  # of an effect and of a category, from which they may be a panel's units
MANY_CLUSTERS = 50  # from which plain clustered errors are advised, and not CR2


@dataclass(frozen=True, eq=False)
class Dependence:
    opinion: SecondOpinion

    @cached_property
    def _neighbours(self) -> Neighbours | None:
        """The autocorrelations, if the rows have a time or their order is suspect."""
        opinion, design = self.opinion, self.opinion.problem.design
        bar = max(LEAST_AUTOCORRELATION, 0.8 / math.sqrt(opinion.problem.n))
        if not design.frequency and (
            design.roles.time or design.roles.panel or opinion.checks.autocorrelation > bar
        ):
            with suppress(SumsqError):  # the rows may be too many to put in order, or lie on a cluster
                return neighbours(opinion.terms, opinion.fit.sample)
        return None

    @property
    def _has_curve(self) -> bool:
        return any(finding.key == "notes.curved" for finding in self.opinion.checks.findings)

    @cached_property
    def is_false_curve(self) -> bool:
        """Whether RESET has found only a swing of residuals that follow one another."""
        if not (self._has_curve and (near := self._neighbours)):
            return False
        f, _, bends, df = self.opinion.checks.tests["RESET"]
        if not (bends and df and f > 0):
            return False
        # A smooth curve adds to SSE, and next to nothing to the steps between neighbours.
        rho = 1 - (1 - near.residuals) * (1 + f * bends / df)
        inflation = float(near.inflation(rho, more_terms=bends).max())
        return near.p_value(rho) < ALPHA and f_tail(f / inflation, bends, df / inflation + 2) >= CLEAR_P

    @cached_property
    def _spoiled(self) -> Mask:
        """The terms whose variances the residuals' autocorrelation makes materially too small."""
        near = self._neighbours
        if near is None or (self._has_curve and not self.is_false_curve):
            return np.zeros(len(self.opinion.terms.columns), bool)
        return near.inflation(near.residuals) >= (SORTED_INFLATION if near.is_sorted else MATERIAL)

    @cached_property
    def _serial_p(self) -> float:
        """The p-value of serial correlation, where it would matter, and else 1."""
        near = self._neighbours
        return near.p_value(near.residuals) if near and self._spoiled.any() else 1.0

    def wandering(self) -> Doubt | None:
        """Residuals that cannot be told from a random walk, beside a term that drifts too."""
        near = self._neighbours
        if near is None or self._serial_p >= SURE_P or near.units or self._candidates:
            return None
        smooth = int((near.terms > SMOOTH).sum())
        is_walk = 2 * near.pairs * (1 - near.residuals) < WANDERING + WANDERING_PER_TERM * smooth
        if not (smooth and is_walk and near.residuals > SMOOTH):
            return None
        note = Message("doubts.wandering", rho=f"{near.residuals:.2f}")
        if self.opinion.covariance.lags is None:
            note = joined(note, Message("doubts.if_it_returns", option=str(Remedy("HAC"))))
        return self._hedged(Doubt(note, self.opinion.all_terms))

    def serial(self) -> Doubt | None:
        opinion, near, remedy = self.opinion, self._neighbours, Remedy("HAC")
        if near is None or self._serial_p >= LIKELY_P:
            return None
        cause = Message(
            "doubts.serial", rho=f"{near.residuals:.2f}", terms=listed(opinion.terms.names(self._spoiled))
        )
        return self._hedged(
            opinion.weighed(advised(cause, remedy), opinion.under(remedy), self._serial_p < SURE_P)
        )

    def _hedged(self, doubt: Doubt | None) -> Doubt | None:
        """Add what else may make neighbours alike, unless the user has said that they are so in time."""
        if doubt is None or self.opinion.problem.design.roles.time:
            return doubt
        return doubt._replace(note=joined(doubt.note, Message("doubts.if_in_time")))

    @cached_property
    def _candidates(self) -> list[Effect]:
        """The columns whose levels may be a panel's units or its periods."""
        problem = self.opinion.problem
        design, counts = problem.design, problem.effects.counts
        ways: list[Effect] = [(design.roles.panel,)] if design.roles.panel else []
        ways += [way for way in design.all_effects if counts.get(effect_name(way), math.inf) >= MIN_CLUSTERS]
        large = [name for name, levels in problem.levels.items() if len(levels) >= MIN_LEVELS]
        if not (ways or design.roles.time or large[1:] or self._serial_p < LIKELY_P):
            return []  # one category, with no other sign of a panel
        ways += [(name,) for name in large if name not in design.binned and self._beside((name,)).any()]
        if design.roles.time and (ways or self._neighbours is None):  # several rows share each time
            ways.append((design.roles.time,))
        return list(dict.fromkeys(ways))

    def _beside(self, way: Effect) -> Mask:
        """The terms that are not made of a way's own levels."""
        columns = self.opinion.problem.columns
        return np.array([not {*way} <= columns[j].levels.keys() for j in self.opinion.terms.columns])

    @cached_property
    def _unheeded(self) -> list[Effect]:
        """The candidates within which the errors in use may miss a correlation.

        Driscoll and Kraay's allow for any within a period, and those of a single series have no others.
        """
        covariance, time = self.opinion.covariance, (self.opinion.problem.design.roles.time,)
        if covariance.kind == "DK":
            return [way for way in self._candidates if way != time]
        return self._candidates if covariance.lags is None or covariance.within else []

    def _over_errors_in_use(self, held: shares.Shares, terms: Partialled) -> Floats:
        """Each term's variance from some clusters' totals, over that in use."""
        covariance = self.opinion.covariance
        if covariance.lags is None:
            return held.over_classical if covariance.is_classical else held.over_robust
        classical = usual(self.opinion.scores).variances
        shrinkage = [
            Fraction(*classical.get(j, (0, 1))) / Fraction(*covariance.variances[j]) for j in terms.columns
        ]
        return held.over_classical * np.array(shrinkage, np.float64)

    def unclustered(self) -> Doubt | None:
        """Errors that move together within the levels of an effect, a panel or a large category."""
        opinion, ways = self.opinion, self._unheeded
        judged = np.any([np.zeros(len(opinion.terms.columns), bool), *map(self._beside, ways)], axis=0)
        if not judged.any():
            return None
        terms, suspects = Partialled(opinion.scores, list(compress(opinion.terms.columns, judged))), []
        follows_time = opinion.covariance.lags is not None
        for way, held in zip(ways, shares.of_clusters(terms, opinion.fit.sample, ways), strict=True):
            ratios = self._over_errors_in_use(held, terms)
            count_of_tests = len(ratios) * (1 if follows_time else len(ways))
            is_suspect = (ratios >= MATERIAL) & self._beside(way)[judged] & (held.count >= MIN_CLUSTERS)
            # If the errors in use are right, such a ratio is about χ² over its degrees.
            for ratio, df in zip(ratios[is_suspect], held.degrees[is_suspect], strict=True):
                suspects.append((f_tail(ratio, df, ENDLESS) * count_of_tests, way, held.count))
        if not suspects:
            return None
        ratio_p, way, count = min(suspects)
        if (p := ratio_p if follows_time else min(ratio_p, self._serial_p)) >= LIKELY_P:
            return None
        if follows_time and way == (opinion.problem.design.roles.time,):
            remedy = Remedy("DK")
        else:
            remedy = Remedy("CR2" if count < MANY_CLUSTERS and opinion.scores.has_leverage else None, way)
        cause = Message(
            "doubts.beyond_lags" if follows_time else "doubts.panel", column=quoted(effect_name(way))
        )
        return opinion.weighed(advised(cause, remedy), opinion.under(remedy), p < SURE_P)

    def few_lags(self) -> Doubt | None:
        """A count of lags that leaves few windows, or that stops short of the scores' persistence."""
        opinion, kind, lags = self.opinion, self.opinion.covariance.kind, self.opinion.covariance.choice.lags
        if lags is None:
            return None
        is_suspect = (
            kind == "DK" or opinion.problem.n < SOME_WINDOWS * (lags + 1) or self._serial_p < LIKELY_P
        )
        safer = opinion.under(Remedy(kind)) if is_suspect else None
        if not (
            safer and isinstance(persistence := safer.coefficients.covariance.satterthwaite, Persistence)
        ):
            return None
        periods, columns, advice = persistence.series.n, opinion.terms.columns, Message("doubts.no_lags")
        if (windows := periods / (lags + 1)) < SOME_WINDOWS:
            note = joined(Message("doubts.few_periods", count=periods, lags=lags), advice)
            if doubt := opinion.weighed(note, safer, windows < FEW_WINDOWS):
                return doubt
        growth = (safer.coefficients.errors[columns] / opinion.fit.coefficients.errors[columns]) ** 2
        rho = float(persistence.observed(opinion.terms.directions)[growth >= MATERIAL].max(initial=0))
        if (p := math.erfc(rho * math.sqrt(periods / 2)) / 2 * len(columns)) >= LIKELY_P:
            return None
        note = joined(Message("doubts.few_lags", rho=f"{rho:.2f}", lags=lags), advice)
        return opinion.weighed(note, safer, p < SURE_P and growth.max() >= MATERIAL**2)
