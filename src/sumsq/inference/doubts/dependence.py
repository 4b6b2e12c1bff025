"""Rows that are not independent, under errors that take them to be, or that follow them too short a way."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import compress

import numpy as np

from sumsq.columns import Floats, Mask
from sumsq.exact import rounded
from sumsq.formula.absorbed import Effect, effect_name
from sumsq.inference.diagnostics.checks import CLEAR_P
from sumsq.inference.diagnostics.findings import ALPHA, Doubt
from sumsq.inference.distributions import ENDLESS, f_tail, t_tail
from sumsq.inference.doubts import memory, shares
from sumsq.inference.doubts.neighbours import Neighbours, in_time, neighbours
from sumsq.inference.doubts.opinion import LIKELY_P, MATERIAL, SURE_P, Remedy, SecondOpinion, advised, joined
from sumsq.inference.doubts.partialled import Partialled
from sumsq.inference.vcov.covariance import usual
from sumsq.inference.vcov.long_run import Persistence
from sumsq.messages import Message, SumsqError, listed, quoted

LEAST_AUTOCORRELATION = 0.1  # of the residuals, below which no term's variance is materially off
GUESSED_INFLATION = 3  # from which a trouble is clear, though the rows' order is only guessed to be in time
SORTED_INFLATION = 5  # sorting by the response gives up to 1.67, and its ties or groups some more
# For a random walk of any length, Durbin–Watson's statistic times the rows is seldom above this: one part for
# itself, and one for each smooth term that it is regressed on.
WANDERING, WANDERING_PER_TERM = 34, 10
SMOOTH = 0.6  # the autocorrelation from which a series can be said to drift
FEW_WINDOWS, SOME_WINDOWS = 6, 20  # of lags + 1 periods, which make a clear and a likely trouble
MIN_CLUSTERS, MIN_LEVELS = 5, 10  # of an effect and of a category, from which they may be a panel's units
DOUBTFUL_T = 3  # below which a t that has been shrunk for long memory is no safe finding
MEMORY_P = 0.25  # in place of LIKELY_P, since a fit takes most of any long swing from its residuals
DECLARED_P = 0.15  # in place of LIKELY_P, where the user has said that the rows are a panel
MANY_CLUSTERS = 50  # from which plain clustered errors are advised, and not CR2


@dataclass(frozen=True, eq=False)
class Dependence:
    opinion: SecondOpinion

    @cached_property
    def _neighbours(self) -> Neighbours | None:
        """The autocorrelations, if the rows have a time or their order is suspect."""
        opinion, design = self.opinion, self.opinion.problem.design
        bar = max(LEAST_AUTOCORRELATION, 0.8 / math.sqrt(opinion.problem.n))
        is_ordered = design.roles.time or design.roles.panel or opinion.covariance.lags is not None
        if not design.frequency and (is_ordered or opinion.checks.autocorrelation > bar):
            return neighbours(opinion.terms, opinion.fit.sample)
        return None

    @property
    def _has_curve(self) -> bool:
        return any(finding.key == "notes.curved" for finding in self.opinion.checks.findings)

    @property
    def _has_true_curve(self) -> bool:
        return self._has_curve and not self.is_false_curve

    @cached_property
    def is_false_curve(self) -> bool:
        """Whether RESET has found only a swing of residuals that follow one another, or lie in a cluster."""
        if not self._has_curve:
            return False
        f, _, bends, df = self.opinion.checks.tests["RESET"]
        if not (bends and df and f > 0):
            return False
        if clusters := self.opinion.covariance.clusters:
            design_effect = max(1, *self._over_classical(self.opinion.terms.columns))
            return f_tail(f / design_effect, bends, min(clusters) - 1) >= CLEAR_P
        if not (near := self._neighbours):
            return False
        # A smooth curve adds to SSE, and next to nothing to the steps between neighbours.
        rho = max(1 - (1 - near.residuals) * (1 + f * bends / df), -1)
        inflation = float(near.inflation(rho, more_terms=bends).max())
        return near.p_value(rho) < ALPHA and f_tail(f / inflation, bends, df / inflation + 2) >= CLEAR_P

    @cached_property
    def _spoiled(self) -> Mask:
        """The terms whose variances the residuals' autocorrelation makes materially too small."""
        near = self._neighbours
        if near is None or self._has_true_curve:
            return np.zeros(len(self.opinion.terms.columns), bool)
        if self.opinion.problem.design.cohorts:  # whose effects are added up over the periods
            return np.full(len(self.opinion.terms.columns), near.residuals > LEAST_AUTOCORRELATION)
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
        smooth, rho = int((near.terms > SMOOTH).sum()), near.plain_residuals
        is_walk = 2 * near.pairs * (1 - rho) < WANDERING + WANDERING_PER_TERM * smooth
        # Errors that are corrected for persistence hold for a series that only looks like a walk.
        if not (smooth and is_walk and rho > SMOOTH) or (
            self.opinion.covariance.is_corrected and not self._finds
        ):
            return None
        note = Message("doubts.wandering", rho=f"{rho:.2f}")
        if self.opinion.covariance.lags is None:
            note = joined(note, Message("doubts.if_it_returns", option=str(Remedy("HAC"))))
        return self._hedged(Doubt(note, self.opinion.all_terms))

    @property
    def _finds(self) -> bool:
        """Whether some term is significant."""
        return bool((self.opinion.fit.coefficients.p[self.opinion.terms.columns] < ALPHA).any())

    def long_memory(self) -> Doubt | None:
        """A finding in one series, whose residuals stay alike for longer than any errors allow for."""
        opinion, near, n = self.opinion, self._neighbours, self.opinion.problem.n
        is_series = opinion.problem.design.roles.time or opinion.covariance.lags is not None
        if near is None or near.units or near.is_sorted or not (memory.MIN_ROWS <= n <= memory.MAX_ROWS):
            return None
        if not (self._finds and (is_series or self._serial_p < LIKELY_P)) or self._has_true_curve:
            return None
        ordered = None
        with suppress(SumsqError):  # the rows may lie on a cluster
            ordered = in_time(opinion.terms, opinion.fit.sample, ())
        if ordered is None:
            return None
        inflation, z = memory.memory(ordered[0][:-3], ordered[0][-2])
        t = np.abs(opinion.fit.coefficients.t[opinion.terms.columns])
        shrunk = t / np.sqrt(
            np.maximum(inflation, 1) * (1 if is_series else near.inflation(near.residuals).clip(1))
        )
        p = t_tail(z.clip(0), ENDLESS) / 2 * len(z)
        is_unsafe = (inflation >= MATERIAL) & (p < np.where(shrunk < DOUBTFUL_T, MEMORY_P, SURE_P)) & (t > 2)
        if not is_unsafe.any():
            return None
        note = Message("doubts.long_memory", terms=listed(opinion.terms.names(is_unsafe)))
        return self._hedged(Doubt(note, opinion.all_terms))

    def serial(self) -> Doubt | None:
        opinion, near, remedy = self.opinion, self._neighbours, Remedy("HAC")
        if near is None or self._serial_p >= LIKELY_P:
            return None
        cause = Message(
            "doubts.serial", rho=f"{near.residuals:.2f}", terms=listed(opinion.terms.names(self._spoiled))
        )
        is_grave = (
            opinion.problem.design.roles.time or near.inflation(near.residuals).max() >= GUESSED_INFLATION
        )
        is_clear = self._serial_p < SURE_P and bool(is_grave)
        return self._hedged(opinion.weighed(advised(cause, remedy), opinion.under(remedy), is_clear))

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
        sizes = {name: len(levels) for name, levels in problem.levels.items()} | dict(counts)
        # Two categories that have a cell for each row may be units and periods, even if they are small.
        is_grid = len(sizes) > 1 and problem.n <= math.prod(sorted(sizes.values())[-2:])
        large = [name for name in problem.levels if sizes[name] >= (MIN_CLUSTERS if is_grid else MIN_LEVELS)]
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
        if covariance.clusters:  # a role that is neither clustered nor absorbed
            design = self.opinion.problem.design
            heeded = {*design.roles.cluster_columns, *design.effect_columns, *design.factors}
            return [
                (name,) for name in (design.roles.panel, design.roles.time) if name and name not in heeded
            ]
        if covariance.kind == "DK":
            return [way for way in self._candidates if way != time]
        return self._candidates if covariance.lags is None or covariance.within else []

    def _over_classical(self, columns: Sequence[int]) -> Floats:
        """The variance in use of some columns, over the classical one."""
        in_use, classical = self.opinion.covariance.variances, usual(self.opinion.scores).variances
        return np.array([rounded(Fraction(*in_use[j]), Fraction(*classical.get(j, (1, 1)))) for j in columns])

    def _over_errors_in_use(self, held: shares.Shares, terms: Partialled) -> Floats:
        """Each term's variance from some clusters' totals, over that in use."""
        covariance = self.opinion.covariance
        if covariance.lags is None and not covariance.clusters:
            return held.over_classical if covariance.is_classical else held.over_robust
        return held.over_classical / self._over_classical(terms.columns)

    def unclustered(self) -> Doubt | None:
        """Errors that move together within the levels of an effect, a panel or a large category."""
        opinion, ways, roles = self.opinion, self._unheeded, self.opinion.problem.design.roles
        judged = np.any([np.zeros(len(opinion.terms.columns), bool), *map(self._beside, ways)], axis=0)
        if not judged.any():
            return None
        terms, suspects = Partialled(opinion.scores, list(compress(opinion.terms.columns, judged))), []
        is_independent = opinion.covariance.lags is None and not opinion.covariance.clusters
        for way, held in zip(ways, shares.of_clusters(terms, opinion.fit.sample, ways), strict=True):
            ratios = self._over_errors_in_use(held, terms)
            count_of_tests = len(ratios) * (len(ways) if is_independent else 1)
            is_suspect = (ratios >= MATERIAL) & self._beside(way)[judged] & (held.count >= MIN_CLUSTERS)
            # If the errors in use are right, such a ratio is about χ² over its degrees.
            for ratio, df in zip(ratios[is_suspect], held.degrees[is_suspect], strict=True):
                suspects.append((f_tail(ratio, df, ENDLESS) * count_of_tests, way, held.count))
        if not suspects:
            return None
        ratio_p, way, count = min(suspects)
        p = min(ratio_p, self._serial_p) if is_independent else ratio_p
        if p >= (DECLARED_P if way == (roles.panel,) else LIKELY_P):
            return None
        if roles.clusters:
            remedy = Remedy(None, (*roles.clusters, way))
        elif not is_independent and way == (roles.time,):
            remedy = Remedy("DK")
        else:
            remedy = Remedy("CR2" if count < MANY_CLUSTERS and opinion.scores.has_leverage else None, (way,))
        cause = Message(
            "doubts.panel" if is_independent else "doubts.unheeded", column=quoted(effect_name(way))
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
