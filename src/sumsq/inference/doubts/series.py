"""What the order of the rows shows of a fit's errors. Each pass is made when it is first needed."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from sumsq.columns import Mask
from sumsq.inference.diagnostics.checks import CLEAR_P
from sumsq.inference.diagnostics.findings import ALPHA
from sumsq.inference.distributions import f_tail
from sumsq.inference.doubts import excerpt
from sumsq.inference.doubts.curves import Remainder
from sumsq.inference.doubts.memory import MIN_ROWS, Memory
from sumsq.inference.doubts.neighbours import Neighbours, neighbours
from sumsq.inference.doubts.opinion import LIKELY_P, MATERIAL, SURE_P, SecondOpinion
from sumsq.sources.text.notation.seasons import is_time

LEAST_AUTOCORRELATION = 0.1  # of the residuals, below which no term's variance is materially off
SMOOTH_STEPS = 4  # standard errors above 1, from which `rho_of_steps` shows a smooth remainder
BEND_P = 0.01  # of RESET, below which a curve may be all that makes neighbours alike
SMOOTH_SHARE = 0.01  # of the residuals' squares. No curve leaves so little of a random walk.


@dataclass(frozen=True, eq=False)
class SerialEvidence:
    opinion: SecondOpinion

    @property
    def is_declared(self) -> bool:
        """Whether the user has said that the rows follow one another in time."""
        return bool(self.opinion.problem.design.roles.time) or self.opinion.covariance.lags is not None

    @cached_property
    def neighbours(self) -> Neighbours | None:
        """The autocorrelations, if the rows have a time or their order is suspect."""
        opinion, design = self.opinion, self.opinion.problem.design
        # A slow swing leaves a faint trace, but a look costs more among more rows. So the bar rises from
        # half a standard error in 30 rows to nearly three in a million.
        bar = (math.log10(opinion.problem.n) / 2 - 0.25) / math.sqrt(opinion.problem.n)
        is_ordered = self.is_declared or design.roles.panel
        if not design.frequency and (is_ordered or opinion.checks.autocorrelation > bar):
            return neighbours(opinion.terms, opinion.fit.sample)
        return None

    @property
    def _has_curve(self) -> bool:
        return any(finding.key == "notes.curved" for finding in self.opinion.checks.findings)

    @property
    def has_true_curve(self) -> bool:
        return self._has_curve and not self.is_false_curve

    @property
    def is_curve_or_swing(self) -> bool:
        """Whether a series in time has a curve, but too few rows to tell that from a swing of its errors."""
        near = self.neighbours
        return self.has_true_curve and self.is_declared and near is not None and near.pairs < MIN_ROWS

    @property
    def outlasts_curve(self) -> bool:
        """Whether there is a curve, and even a free one leaves a good part of the residuals alike.

        That must be more than a sort explains. In rows that are few in effect, a free curve takes up a swing
        too, so those go by their own residuals, unless the term is a chosen setting and no time.
        """
        near = self.neighbours
        if not (near and self.has_true_curve and (left := self._remainder)):
            return False
        if left.share <= SMOOTH_SHARE or left.rho * near.terms.max() < near.by_sorting:
            return False
        if left.rows > MIN_ROWS:
            return near.p_value(left.rho) < SURE_P
        if left.is_designed and not self._has_time_among_terms:
            return near.p_value(left.rho) < LIKELY_P
        return near.p_value(near.residuals) < SURE_P

    @property
    def _has_time_among_terms(self) -> bool:
        design = self.opinion.problem.design
        return any(is_time(name) or kind == "date" for name, kind in design.inputs.items())

    @cached_property
    def is_false_curve(self) -> bool:
        """Whether RESET has found only a swing of residuals that follow one another, or lie in a cluster."""
        if not self._has_curve:
            return False
        f, _, bends, df = self.opinion.checks.tests["RESET"]
        if not (bends and df and f > 0):
            return False
        if clusters := self.opinion.covariance.clusters:
            design_effect = max(1, *self.opinion.over_classical(self.opinion.terms.columns))
            return f_tail(f / design_effect, bends, min(clusters) - 1) >= CLEAR_P
        if not (near := self.neighbours):
            return False
        rho = self._beyond_reset(near)
        inflation = float(near.inflation(rho, more_terms=bends).max())
        if near.p_value(rho) >= ALPHA or f_tail(f / inflation, bends, df / inflation + 2) < CLEAR_P:
            return False
        return self._remainder is None or self._remainder.share > SMOOTH_SHARE

    @property
    def may_be_curve(self) -> bool:
        """Whether rows of no declared order have a likely curve that leaves no correlation."""
        near, reset = self.neighbours, self.opinion.checks.tests.get("RESET")
        if self.is_declared or not (near and reset and reset.p_value < BEND_P):
            return False
        return near.p_value(self._beyond_reset(near)) >= ALPHA

    @cached_property
    def _remainder(self) -> Remainder | None:
        """What is left of the residuals by a curve in the term that changes most smoothly."""
        opinion, near = self.opinion, self.neighbours
        assert near
        judge = partial(Remainder.of, int(near.terms.argmax()))
        return excerpt.in_order(opinion.terms, opinion.fit.sample, near.units, judge)

    def _beyond_reset(self, near: Neighbours) -> float:
        """The autocorrelation of what RESET's curve leaves. A curve adds to SSE, and hardly to the steps."""
        f, _, bends, df = self.opinion.checks.tests["RESET"]
        assert bends and df
        return max(1 - (1 - near.residuals) * (1 + f * bends / df), -1)

    @cached_property
    def rho(self) -> float:
        """The residuals' autocorrelation, less what a true curve makes of it."""
        near = self.neighbours
        if near is None or not self.has_true_curve:
            return near.residuals if near else 0.0
        if self.is_declared and self.outlasts_curve:
            return near.residuals
        left = self._remainder
        if (
            left is None
            or left.share < SMOOTH_SHARE**2
            or left.rho_of_steps > 1 + SMOOTH_STEPS / near.pairs**0.5
        ):
            return 0.0  # the curve is all that there is
        if self.is_curve_or_swing:
            return near.residuals
        # What the steps show has twice the variance.
        is_serial = near.p_value(left.rho) < SURE_P and near.p_value(left.rho_of_steps / 2**0.5) < LIKELY_P
        return min(self._beyond_reset(near), left.rho_of_steps) if is_serial else 0.0

    @cached_property
    def spoiled(self) -> Mask:
        """The terms whose variances the residuals' autocorrelation makes materially too small."""
        near = self.neighbours
        if near is None or self.rho <= 0:
            return np.zeros(len(self.opinion.terms.columns), bool)
        if self.opinion.problem.design.cohorts:  # whose effects are added up over the periods
            return np.full(len(self.opinion.terms.columns), self.rho > LEAST_AUTOCORRELATION)
        return (near.inflation(self.rho) >= MATERIAL) & (self.rho * near.terms >= near.by_sorting)

    @cached_property
    def p_value(self) -> float:
        """The p-value of serial correlation, where it would matter, and else 1."""
        near = self.neighbours
        return near.p_value(self.rho) if near and self.spoiled.any() else 1.0

    @property
    def are_alike(self) -> bool:
        """Whether neighbouring residuals are alike where it matters, or beside a curve that hides it."""
        near = self.neighbours
        is_masked = (
            near and self.has_true_curve and not near.is_sorted and near.p_value(near.residuals) < SURE_P
        )
        return bool(is_masked) or self.p_value < LIKELY_P

    @cached_property
    def memory(self) -> Memory | None:
        """What the whole series says, if the rows are one and there is a finding to lose."""
        opinion, near = self.opinion, self.neighbours
        if near is None or near.units or near.is_sorted or self.has_true_curve or not opinion.found.any():
            return None
        t = opinion.fit.coefficients.t[opinion.terms.columns]
        if opinion.covariance.lags is not None:
            t = t * np.sqrt(self.opinion.over_classical(opinion.terms.columns))
        return excerpt.in_order(opinion.terms, opinion.fit.sample, (), partial(Memory.of, np.nan_to_num(t)))
