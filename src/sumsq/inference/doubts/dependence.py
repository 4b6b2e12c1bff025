"""Rows that are not independent, under errors that take them to be, or that follow them too short a way."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from sumsq.columns import Floats, Mask
from sumsq.formula.absorbed import Effect, effect_name
from sumsq.inference.diagnostics.findings import Doubt
from sumsq.inference.distributions import ENDLESS, f_tail, p_clause, t_tail
from sumsq.inference.doubts import shares
from sumsq.inference.doubts.neighbours import neighbours_within
from sumsq.inference.doubts.opinion import (
    DOUBTFUL_T,
    LIKELY_P,
    MATERIAL,
    SURE_P,
    Remedy,
    SecondOpinion,
    advised,
    joined,
)
from sumsq.inference.doubts.partialled import Partialled
from sumsq.inference.doubts.series import SerialEvidence
from sumsq.inference.vcov.long_run import Persistence
from sumsq.messages import Message, listed, quoted

GUESSED_INFLATION = 3  # from which a trouble is clear, though the rows' order is only guessed to be in time
# For a random walk of any length, Durbin–Watson's statistic times the rows is seldom above this: one part for
# itself, and one for each smooth term that it is regressed on.
WANDERING, WANDERING_PER_TERM = 34, 10
SMOOTH = 0.6  # the autocorrelation from which a series can be said to drift
FEW_WINDOWS, SOME_WINDOWS = 6, 20  # of lags + 1 periods, which make a clear and a likely trouble
MIN_CLUSTERS, MIN_LEVELS = 5, 10  # of an effect and of a category, from which they may be a panel's units
SHAKY_T = 2.5  # below which a t that is shrunk for an AR(1) mostly fails under HAC, with its few degrees
BEYOND_RIVALS_P = 1e-4  # below which the term under independent errors is no fair match for one
MEMORY_P = 0.25  # in place of LIKELY_P, since a fit takes most of any long swing from its residuals
DECLARED_P = 0.15  # in place of LIKELY_P, where the user has said that the rows are a panel
MANY_CLUSTERS = 50  # from which plain clustered errors are advised, and not CR2


@dataclass(frozen=True, eq=False)
class Dependence:
    opinion: SecondOpinion
    series: SerialEvidence

    def wandering(self) -> Doubt | None:
        """Residuals that cannot be told from a random walk, beside a term that drifts too."""
        near = self.series.neighbours
        if (
            near is None
            or self.series.p_value >= SURE_P
            or near.units
            or self._candidates
            or self.series.has_true_curve
        ):
            return None
        smooth, rho = int((near.terms > SMOOTH).sum()), near.plain_residuals
        is_walk = 2 * near.pairs * (1 - rho) < WANDERING + WANDERING_PER_TERM * smooth
        # Errors that are corrected for persistence hold for a series that only looks like a walk.
        if not (smooth and is_walk and rho > SMOOTH) or (
            self.opinion.covariance.is_corrected and not self.opinion.found.any()
        ):
            return None
        note = Message("doubts.wandering", rho=f"{rho:.2f}")
        if self.opinion.covariance.lags is None:
            note = joined(note, Message("doubts.if_it_returns", option=str(Remedy("HAC"))))
        return self._hedged(Doubt(note, self.opinion.all_terms))

    def long_memory(self) -> Doubt | None:
        """A finding in one series, whose residuals stay alike for longer than any errors allow for."""
        opinion, near, memory = self.opinion, self.series.neighbours, self.series.memory
        if near is None or memory is None:
            return None
        is_unsafe = opinion.lost_to(memory.to_autoregression, near.clumping) & memory.has_rival
        if self.series.is_declared or self.series.p_value < LIKELY_P:
            short_run = 1 if self.series.is_declared else near.inflation(self.series.rho).clip(1)
            inflation = memory.inflation.clip(1) * short_run
            bar = np.where(opinion.t < DOUBTFUL_T * np.sqrt(inflation), MEMORY_P, SURE_P)
            p = t_tail(memory.z.clip(0), ENDLESS) / 2 * len(memory.z)
            is_unsafe |= opinion.found & (memory.inflation >= MATERIAL) & (p < bar)
        if not is_unsafe.any():
            return None
        note = Message("doubts.long_memory", terms=listed(opinion.terms.names(is_unsafe)))
        return self._hedged(Doubt(note, opinion.all_terms))

    def serial(self) -> Doubt | None:
        """Residuals that follow one another. Short of proof, one series is judged by its findings' rivals.

        HAC errors do not decide it, since a cluster cannot have them.
        """
        opinion, series, remedy = self.opinion, self.series, Remedy("HAC")
        near, memory = series.neighbours, series.memory
        if near is None or near.residuals <= 0:
            return None
        inflation, has_rivals = near.inflation(series.rho), memory and memory.has_rival[opinion.found].all()
        is_lost = opinion.found & series.spoiled & (opinion.t < SHAKY_T * np.sqrt(inflation))
        is_lost &= series.p_value < (SURE_P if has_rivals else LIKELY_P)
        if memory and series.p_value >= BEYOND_RIVALS_P:
            is_lost |= opinion.lost_to(memory.to_independence, near.clumping) & memory.has_rival
        is_grave = opinion.problem.design.roles.time or inflation.max() >= GUESSED_INFLATION
        if not (is_lost.any() or (series.p_value < SURE_P and is_grave)):
            return None
        names = opinion.terms.names(series.spoiled | is_lost)
        cause = Message("doubts.serial", rho=f"{near.residuals:.2f}", terms=listed(names))
        return self._hedged(opinion.weighed(advised(cause, remedy), opinion.under(remedy), is_clear=True))

    def serial_across_clusters(self) -> Doubt | None:
        """A panel that is clustered by its periods alone, though each unit's residuals follow one another."""
        roles = self.opinion.problem.design.roles
        near = self.series.neighbours if list(roles.clusters) == [(roles.time,)] else None
        if near is None or not near.units or self.series.p_value >= SURE_P:
            return None
        remedy = self._clustering(near.units, self.opinion.problem.n - near.pairs)
        cause = Message("doubts.unheeded", column=quoted(effect_name(near.units)))
        return self.opinion.weighed(advised(cause, remedy), self.opinion.under(remedy), is_clear=True)

    def _clustering(self, way: Effect, count: int) -> Remedy:
        return Remedy("CR2" if count < MANY_CLUSTERS and self.opinion.scores.has_leverage else None, (way,))

    def _hedged(self, doubt: Doubt | None) -> Doubt | None:
        """Add what else may make neighbours alike, unless the user has said that they are so in time."""
        if doubt is None or self.opinion.problem.design.roles.time:
            return doubt
        if (p := self.series.bend_p) is not None:
            return doubt._replace(note=Message("doubts.curve_or_swing", p=p_clause(p)))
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
        if design.roles.time and not ways and self.series.neighbours:
            return []  # each time has one row
        if not (ways or design.roles.time or large[1:] or self.series.p_value < LIKELY_P):
            return []  # one category, with no other sign of a panel
        ways += [(name,) for name in large if name not in design.binned and self._beside((name,)).any()]
        if design.roles.time and (ways or self.series.neighbours is None):  # several rows share each time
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

    def _over_errors_in_use(self, held: shares.Shares, terms: Partialled) -> Floats:
        """Each term's variance from some clusters' totals, over that in use."""
        covariance = self.opinion.covariance
        if covariance.lags is None and not covariance.clusters:
            return held.over_classical if covariance.is_classical else held.over_robust
        return held.over_classical / self.opinion.over_classical(terms.columns)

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
        # Of a panel's two ways, that of the units comes first: the one along which residuals persist.
        serial_p = {
            way: self._serial_p(way) if is_independent else 1 for way in {way for _, way, _ in suspects}
        }
        ratio_p = min(suspects)[0]
        _, way, count = min(suspects, key=lambda suspect: (min(serial_p[suspect[1]], SURE_P), suspect))
        p = min(ratio_p, serial_p[way])
        if p >= (DECLARED_P if way == (roles.panel,) else LIKELY_P):
            return None
        if roles.clusters:
            remedy = Remedy(None, (*roles.clusters, way))
        elif not is_independent and way == (roles.time,):
            remedy = Remedy("DK")
        else:
            remedy = self._clustering(way, count)
        cause = Message(
            "doubts.panel" if is_independent else "doubts.unheeded", column=quoted(effect_name(way))
        )
        return opinion.weighed(advised(cause, remedy), opinion.under(remedy), p < SURE_P)

    def _serial_p(self, way: Effect) -> float:
        """The p-value of serial correlation among the rows of each level."""
        opinion, design = self.opinion, self.opinion.problem.design
        if design.frequency or way == (design.roles.time,):
            return 1.0
        near = self.series.neighbours
        near = (
            near if near and near.units == way else neighbours_within(opinion.terms, opinion.fit.sample, way)
        )
        return near.p_value(near.residuals) if near and not near.is_sorted else 1.0

    def few_lags(self) -> Doubt | None:
        """A count of lags that leaves few windows, or that stops short of the scores' persistence."""
        opinion, kind, lags = self.opinion, self.opinion.covariance.kind, self.opinion.covariance.choice.lags
        if lags is None:
            return None
        is_suspect = (
            kind == "DK" or opinion.problem.n < SOME_WINDOWS * (lags + 1) or self.series.p_value < LIKELY_P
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
