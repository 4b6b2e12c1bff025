"""Two-stage least squares: what `ols` gives for a formula with instruments. It is AER's ivreg."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sumsq.estimators.compatibility import Feature
from sumsq.estimators.ols import LeastSquares
from sumsq.estimators.result import Objective, Result, Saved
from sumsq.exact import Exact
from sumsq.exact.codec import Json, float_to, typed
from sumsq.formula import Design
from sumsq.formula.endogeneity import inherited
from sumsq.inference import instruments, vcov
from sumsq.inference.anderson_rubin import AndersonRubin
from sumsq.inference.delta import Tabulated
from sumsq.inference.diagnostics.cautions import collinear
from sumsq.inference.diagnostics.findings import ALPHA, Checks, Doubt, Trouble
from sumsq.inference.distributions import UNDEFINED, Test, check_level
from sumsq.inference.instruments import Auxiliary, InstrumentedScores
from sumsq.inference.vcov.covariance import Choice
from sumsq.messages import Message, SumsqError, listed, probability, quoted
from sumsq.regression.instruments import Stages, too_few
from sumsq.regression.problem import Problem, residual
from sumsq.regression.sample import EstimationSample

if TYPE_CHECKING:
    from sumsq.estimators.working import Sheet, Step

WEAK_F = 10  # the first-stage F below which instruments are called weak, by Staiger and Stock's rule of thumb

# These give about Stock and Yogo's F, from which t rejects at most 10% of true nulls.
SIZE_F, SIZE_F_PER_INSTRUMENT = 14.5, 2.4
LIKELIHOODS = ("log_likelihood", "aic", "bic")
WU_HAUSMAN = "Wu-Hausman"


@dataclass(frozen=True, eq=False, kw_only=True)
class TwoStage(LeastSquares):
    """Least squares on what the instruments fit of the terms, with the residuals of the terms themselves."""

    scores: InstrumentedScores
    kept_tests: Mapping[str, Test] = field(default_factory=dict)  # in a loaded model, those that took rows

    kept_set: tuple[tuple[float, float], ...] | None = None  # and Anderson and Rubin's, if it has a note

    estimator = "instrumented"
    plots = ()

    @property
    def stages(self) -> Stages:
        return self.scores.stages

    @property
    def method(self) -> Message:
        return Message("instruments.method" if self.design.roles.weights is None else "instruments.weighted")

    @property
    def ols_scores(self) -> None:
        """The residuals are not orthogonal to the terms, so there are no leverages, and no ANOVA."""

    @classmethod
    def restore(cls, saved: Saved) -> Self:
        scores = InstrumentedScores.of(saved.problem)
        tests = {name: _test_from(test) for name, test in saved.state["tests"].items()}
        covariance, pieces = vcov.restore(saved.state, scores), saved.state.get("anderson_rubin")
        kept_set = None if pieces is None else tuple((float(low), float(high)) for low, high in pieces)
        return cls.of(
            scores,
            covariance,
            objective=MomentConditions(),
            kept_tests=tests,
            kept_set=kept_set,
            **saved.fields,
        )

    def under(self, choice: Choice, sample: EstimationSample) -> Self:
        return replace(super().under(choice, sample), kept_tests={}, kept_set=None)

    @cached_property
    def f_test(self) -> Test:
        """The Wald test that every term but the intercept is zero."""
        solution, start = self.scores.solution, int(self.design.intercept)
        theta = solution.r_inverse.T @ solution.gram[list(solution.estimable), -1]
        return self.wald.along(theta[start:], Exact.identity(len(solution.estimable))[:, start:])

    def _tested(self, name: str, regression: Auxiliary) -> Test:
        """The test of an auxiliary regression: as a model file kept it, or else worked out anew."""
        return self.kept_tests.get(name) or regression.test(self.choice, self.sample)

    @cached_property
    def _first_stages(self) -> dict[str, Auxiliary]:
        names = [f"First-stage F ({self.problem.names[j]})" for j in self.stages.endogenous]
        names = ["First-stage F"] if len(names) == 1 else names
        return dict(zip(names, instruments.first_stages(self.stages), strict=True))

    @cached_property
    def first_stage_tests(self) -> dict[str, Test]:
        """For each endogenous column, the test of the excluded instruments, under the covariance in use."""
        return {name: self._tested(name, regression) for name, regression in self._first_stages.items()}

    @property
    def first_stage_f(self) -> float:
        """The least of those statistics."""
        return float(np.min([test.statistic for test in self.first_stage_tests.values()] or math.nan))

    @cached_property
    def wu_hausman(self) -> Test:
        if self.perfect or not self.stages.endogenous:
            return UNDEFINED
        return self._tested(WU_HAUSMAN, instruments.control_function(self.stages))

    @cached_property
    def _anderson_rubin(self) -> AndersonRubin | None:
        return (
            AndersonRubin.of(self.stages, self.choice, self.sample)
            if len(self.stages.endogenous) == 1
            else None
        )

    @cached_property
    def _usual_set(self) -> Sequence[tuple[float, float]] | None:
        """Anderson and Rubin's set at 95%, if it can be had."""
        if self.kept_set is not None:
            return self.kept_set
        return self._anderson_rubin.intervals(0.95) if self._anderson_rubin else None

    def _safe_set(self) -> Message:
        """The sentence that gives that set."""
        if (pieces := self._usual_set) is None:
            return Message("instruments.stronger")
        if not pieces or pieces[0] == (-math.inf, math.inf):
            return Message("instruments.set_all" if pieces else "instruments.set_empty")
        return Message(
            "instruments.set",
            pieces=tuple(
                f"[{low:.4g}, {high:.4g}]".replace("[-inf", "(-∞").replace("inf]", "∞)")
                for low, high in pieces
            ),
        )

    def anderson_rubin(self, level: float) -> Tabulated:
        """A row for each piece of Anderson and Rubin's set, with their test that the coefficient is 0."""
        check_level(level)
        if len(self.stages.endogenous) != 1:
            raise SumsqError.of("instruments.one_endogenous", count=len(self.stages.endogenous))
        if self.choice.needs_rows:
            self.rows()
        if (test := self._anderson_rubin) is None:
            raise SumsqError.of("instruments.no_set")
        from sumsq.estimators.cautioning import ready_doubts

        pieces, (j,) = test.intervals(level), self.stages.endogenous
        low, high = np.array(pieces or [(math.nan, math.nan)]).T
        figures = {
            "estimate": self.estimates[j],
            "statistic": test.at_zero.statistic,
            "p_value": test.at_zero.p_value,
        }
        numbers = {name: np.full(len(low), value) for name, value in figures.items()} | {
            "conf_low": low,
            "conf_high": high,
        }
        is_bounded = bool(np.isfinite([low, high]).all())
        notes = (
            ()
            if is_bounded
            else (Message("instruments.unbounded" if pieces else "instruments.warning.empty"),)
        )
        return Tabulated(
            "anderson_rubin",
            {"term": [self.names[j]] * len(low)},
            numbers,
            notes,
            self.design.response_name,
            level,
            doubts=tuple(
                doubt.for_tables
                for doubt in ready_doubts(self)
                if doubt.trouble is not Trouble.BIAS and self.names[j] in doubt.terms
            ),
        )

    def _with_doubts(self, checks: Checks) -> Checks:
        """Instruments that pass for strong may still be too weak for t, the more so the more of them there
        are.
        """
        checks, count = super()._with_doubts(checks), len(self.stages.excluded)
        if (
            self._weakness
            or checks.doubts is None
            or not self.first_stage_f < SIZE_F + SIZE_F_PER_INSTRUMENT * count
        ):
            return checks
        j, test = self.stages.endogenous[0], self._anderson_rubin
        if not (test and self.coefficients.p[j] < ALPHA):
            return checks
        if any(low <= 0 <= high for low, high in self._usual_set or ()):
            facts = {
                "term": quoted(self.names[j]),
                "f": f"{self.first_stage_f:.3g}",
                "p": probability(test.at_zero.p_value),
            }
            doubt = Doubt(
                Message("instruments.shaky", remedy=self._safe_set(), **facts),
                tuple(self.names),
                Trouble.BIAS,
            )
            return replace(checks, doubts=(*checks.doubts, doubt))
        return checks

    def diagnostics(self, lags: int = 1) -> Mapping[str, Test]:
        if lags != 1:
            raise SumsqError.of("instruments.lags")
        self.covariance.require()
        sargan = instruments.sargan(self.stages, self.perfect)
        return {**self.first_stage_tests, WU_HAUSMAN: self.wu_hausman, "Sargan": sargan}

    def measures(self) -> dict[str, float]:
        kept = {name: value for name, value in super().measures().items() if name not in LIKELIHOODS}
        return kept | {"first_stage_f": self.first_stage_f}

    def _check(self) -> Checks:
        return Result._check(self)

    @cached_property
    def _collinear(self) -> dict[int, float]:
        return {} if self.perfect else collinear(self.problem, self.stages.plain)

    @cached_property
    def _weakness(self) -> list[Message]:
        """A warning for the weak first stages; or else for instruments that are weak taken together."""
        names = [self.problem.names[j] for j in self.stages.endogenous]
        tests = zip(self.first_stage_tests.values(), self._first_stages.values(), strict=True)
        # Where the robust F cannot be had, the classical one is better than silence.
        alone = [
            (regression.test(Choice(), self.sample) if math.isnan(test.statistic) else test).statistic
            for test, regression in tests
        ]
        together = list(instruments.conditional_f(self.stages)) if len(names) > 1 else []
        for key, values in ("weak", alone), ("weak_together", together):
            if weak := {name: f for name, f in zip(names, values, strict=False) if f < WEAK_F}:
                least = f"{min(*weak.values(), WEAK_F - 0.01):.3g}"
                note = Message(f"instruments.warning.{key}", terms=listed(weak), f=least, bar=WEAK_F)
                return [note.with_facts(remedy=self._safe_set()) if key == "weak" else note]
        return []

    def remarks(self) -> list[Message]:
        notes = [*self.stages.joint.notes, *self.problem.aliased(self.aliases)]
        for term, inner in inherited(self.design):  # in a model that sumsq 0.2 saved
            notes.append(
                Message("instruments.warning.inherits", term=quoted(term.name), inner=quoted(inner.name))
            )
        if idle := self.stages.idle:
            notes.append(Message("instruments.warning.idle", count=len(idle), names=listed(idle)))
        if self.stages.endogenous and self.scores.df and self.stages.basis.shape[1] >= self.problem.df_total:
            notes.append(Message("instruments.warning.saturated"))
        return notes + self._weakness

    def worked(self, sheet: "Sheet") -> "Iterator[Step]":
        design, stages, w = self.design, self.stages, "" if self.design.roles.weights is None else "W"
        endogenous, given = (
            listed(term.name for term in terms) for terms in (design.endogenous, design.instruments)
        )
        yield Message("explain.first_stage", endogenous=endogenous, instruments=given)
        yield "X̂", f"Z(Z'{w}Z)⁻¹Z'{w}X"
        yield Message("explain.second_stage")
        yield "b", f"(X̂'{w}X̂)⁻¹X̂'{w}y"
        is_just_identified, v = len(stages.excluded) == len(stages.endogenous), residual(self.beta)
        least = (
            0 if is_just_identified or not stages.endogenous else (v.T @ stages.solution.gram @ v).at(0, 0)
        )
        yield Message("explain.moments_exact" if is_just_identified else "explain.moments_over")
        yield "L", f"e'{w}Z(Z'{w}Z)⁻¹Z'{w}e", sheet.figure(least)
        if len(stages.excluded) == len(stages.endogenous) == 1:
            (z,), (x,) = stages.excluded, stages.endogenous
            first, reduced = (
                sheet.figure(stages.basis.at(z, -1) * stages.coordinates.at(-1, j)) for j in (x, -1)
            )
            ratio = sheet.figure(reduced / first)
            names = {"z": stages.joint.names[z], "x": self.names[x], "y": design.response_name}
            yield Message("explain.ratio_of_stages", **{role: quoted(name) for role, name in names.items()})
            yield "bⱼ", "{γ}/{π}", ratio.working, ratio
        yield Message("explain.two_stage_residuals")

    def _found_doubts(self) -> tuple[Doubt, ...]:
        weakness = (Doubt(note, tuple(self.names), Trouble.BIAS) for note in self._weakness)
        return *super()._found_doubts(), *weakness

    def state(self) -> dict[str, Any]:
        tests = {}
        if not self.covariance.is_classical:
            tests = dict(self.first_stage_tests)
            with suppress(SumsqError):  # the rows may have gone since the fit
                tests[WU_HAUSMAN] = self.wu_hausman
        saved = {
            name: [float_to(f), float_to(p), count, float_to(df) if isinstance(df, float) else df]
            for name, (f, p, count, df) in tests.items()
        }
        state = super().state() | {"tests": saved}
        if self._weakness and self._usual_set is not None:
            state["anderson_rubin"] = [list(map(float_to, ends)) for ends in self._usual_set]
        return state


@dataclass(frozen=True)
class MomentConditions(Objective):
    """X̂'(y − Xβ) = 0, where X̂ is what the instruments fit of the terms."""

    features = (Feature.INSTRUMENTS,)

    @classmethod
    def checked(cls, design: Design) -> Self:
        """Refuse too few instruments, before any row is read. A category's columns are counted afterwards."""
        is_counted = not any(term.factors for term in design.endogenous + design.instruments)
        if is_counted and len(design.instruments) < len(design.endogenous):
            raise too_few(
                [term.name for term in design.endogenous], [term.name for term in design.instruments]
            )
        return cls()

    def solve(self, problem: Problem, sample: EstimationSample, choice: Choice) -> list[TwoStage]:
        scores = InstrumentedScores.of(problem)
        covariance = vcov.estimate(choice, scores, sample)
        return [TwoStage.of(scores, covariance, objective=self, problem=problem, sample=sample)]


def _test_from(saved: Json) -> Test:
    statistic, p, count, df = saved
    degrees = df if df is None or isinstance(df, int) else float(df)
    return Test(float(statistic), float(p), None if count is None else typed(int, count), degrees)
