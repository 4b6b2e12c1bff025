"""Residuals that follow one another, under errors that ignore that, or follow them too short a way."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sumsq.inference.diagnostics.findings import Doubt, Trouble
from sumsq.inference.distributions import ENDLESS, t_tail
from sumsq.inference.doubts.opinion import (
    DOUBTFUL_T,
    LIKELY_P,
    MATERIAL,
    SURE_P,
    Judged,
    Remedy,
    SecondOpinion,
    advised,
)
from sumsq.inference.doubts.panels import PanelDependence
from sumsq.inference.doubts.partialled import Partialled
from sumsq.inference.doubts.series import SerialEvidence
from sumsq.inference.vcov.long_run import Persistence
from sumsq.messages import Message, equals_probability, joined, listed
from sumsq.regression.ordering import possible_units
from sumsq.sources.text.notation.seasons import is_time

GUESSED_INFLATION = 3  # from which a trouble is clear, though the rows' order is only guessed to be in time
# For a random walk of any length, Durbin–Watson's statistic times the rows is seldom above this: one part for
# itself, and one for each smooth term that it is regressed on.
WANDERING, WANDERING_PER_TERM = 34, 10
SMOOTH = 0.6  # the autocorrelation from which a series can be said to drift
FEW_WINDOWS, SOME_WINDOWS = 6, 20  # of lags + 1 periods, which make a clear and a likely trouble
SHAKY_T = 2.5  # below which a t that is shrunk for an AR(1) mostly fails under HAC, with its few degrees
BEYOND_RIVALS_P = 1e-4  # below which the term under independent errors is no fair match for one
MEMORY_P = 0.25  # in place of LIKELY_P, since a fit takes most of any long swing from its residuals


@dataclass(frozen=True, eq=False)
class Dependence:
    opinion: SecondOpinion
    series: SerialEvidence
    panels: PanelDependence

    def wandering(self) -> Doubt | None:
        """Residuals that cannot be told from a random walk, beside a term that drifts too.

        It takes less where a finding has outlived HAC errors, since no other caution is then left.
        """
        series, near, is_found = self.series, self.series.neighbours, self.opinion.found.any()
        if near is None or series.p_value >= SURE_P or near.units or self.panels.candidates:
            return None
        is_last = is_found and self.opinion.covariance.lags is not None
        if series.has_true_curve and not (is_last and series.outlasts_curve):
            return None
        smooth, rho = int((near.terms > SMOOTH).sum()), near.plain_residuals
        is_walk = 2 * near.pairs * (1 - rho) < WANDERING + WANDERING_PER_TERM * smooth
        if not (smooth and is_walk and (rho > SMOOTH or is_last)):
            return None
        # Errors that are corrected for persistence hold for a series that only looks like a walk.
        if self.opinion.covariance.is_corrected and not is_found:
            return None
        note = Message("doubts.wandering", rho=f"{rho:.2f}")
        if self.opinion.covariance.lags is None:
            note = joined(note, Message("doubts.if_it_returns", option=str(Remedy("HAC"))))
        return self._hedged(self.opinion.doubt(note))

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
        advice = "doubts.not_near_alpha" if opinion.problem.design.is_of_changes else "doubts.or_changes"
        return self._hedged(opinion.doubt(joined(note, Message(advice))))

    def serial(self) -> Doubt | None:
        """Residuals that follow one another. Short of proof, one series is judged by its findings' rivals.

        HAC errors do not decide it, since a cluster cannot have them.
        """
        opinion, series = self.opinion, self.series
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
        if series.is_curve_or_swing:
            cause = joined(cause, Message("doubts.or_the_curve"))
        remedy, safer = self._newey_west()
        return self._hedged(opinion.weighed(advised(cause, remedy), safer, is_clear=True))

    def level(self, tested: Sequence[int]) -> Doubt | None:
        """The same beside terms that do not follow one another, so that only the intercept's error is off."""
        opinion, near = self.opinion, self.series.neighbours
        intercept = [j for j in tested if not opinion.problem.columns[j].term.pieces]
        if not (near and intercept) or intercept[0] in opinion.terms.columns or self.series.has_true_curve:
            return None
        if near.is_sorted or near.p_value(near.residuals) >= SURE_P:
            return None
        terms = Partialled(opinion.scores, intercept)
        with_no_curve = replace(opinion.checks, tests={}, findings=())
        alone = SecondOpinion(opinion.fit, terms, with_no_curve, has_joint_test=False)
        doubt = replace(self, opinion=alone, series=SerialEvidence(alone)).serial()
        return doubt and Doubt(doubt.note, terms.names([True]), Trouble.LEVEL)

    def swing(self) -> Doubt | None:
        """A curve that may be no more than a swing, in rows that may be in the order of time."""
        near = self.series.neighbours
        if self.series.is_declared or near is None or near.units or not self.series.outlasts_curve:
            return None
        is_grave = near.inflation(near.residuals).max() >= GUESSED_INFLATION
        return self.opinion.doubt(self._curve_or_swing()) if is_grave else None

    def _curve_or_swing(self) -> Message:
        p = self.opinion.checks.tests["RESET"].p_value
        return Message("doubts.curve_or_swing", p=equals_probability(p))

    def _newey_west(self) -> tuple[Remedy, Judged | None]:
        """That remedy and its fit. Among several effects it needs a time, which one of them may be."""
        opinion, design = self.opinion, self.opinion.problem.design
        effects = possible_units(design) if design.roles.time is None else []
        if len(effects) > 1:
            times = [name for name, *more in effects if not more and is_time(name)]
            times.sort(key=lambda name: -opinion.problem.effects.counts.get(name, 0))  # most levels first
            for name in times:
                if safer := opinion.under(remedy := Remedy("HAC", time=name)):
                    return remedy, safer
        return Remedy("HAC"), opinion.under(Remedy("HAC"))

    def _hedged(self, doubt: Doubt | None) -> Doubt | None:
        """Add what else may make neighbours alike, unless the user has said that they are so in time."""
        if doubt is None or self.opinion.problem.design.roles.time:
            return doubt
        if self.series.may_be_curve:
            return doubt._replace(note=self._curve_or_swing())
        return doubt._replace(note=joined(doubt.note, Message("doubts.if_in_time")))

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
        growth = opinion.growth_under(safer)
        rho = float(persistence.observed(opinion.terms.directions)[growth >= MATERIAL].max(initial=0))
        if (p := math.erfc(rho * math.sqrt(periods / 2)) / 2 * len(columns)) >= LIKELY_P:
            return None
        note = joined(Message("doubts.few_lags", rho=f"{rho:.2f}", lags=lags), advice)
        return opinion.weighed(note, safer, p < SURE_P and growth.max() >= MATERIAL**2)
