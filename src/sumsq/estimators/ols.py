"""Least squares, and the inference that is valid for it."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

from sumsq.estimators.result import CHECKED_TERMS, Objective, Result, Saved
from sumsq.exact import rounded, rounded_root
from sumsq.inference import vcov
from sumsq.inference.diagnostics.cautions import collinear
from sumsq.inference.diagnostics.findings import Checks
from sumsq.inference.distributions import Test
from sumsq.inference.scores import Scores
from sumsq.inference.vcov.covariance import Choice, Covariance, usual
from sumsq.messages import Message, SumsqError, Unavailable, listed, quoted, roughly, warn
from sumsq.passes import Data
from sumsq.regression.problem import Problem
from sumsq.regression.sample import EstimationSample
from sumsq.solve import Solution

if TYPE_CHECKING:
    from sumsq.inference.anova import Anova

SERIAL_TERMS = 100  # beyond these, saving does not wait for the tests of serial correlation
SERIAL_ROWS = 1_000_000  # nor beyond these, where they would have to be held and put in the order of time


@dataclass(frozen=True, eq=False, kw_only=True)
class LeastSquares(Result):
    """The solution of the normal equations."""

    covariance: Covariance
    scores: Scores

    estimator = "ols"
    plots: ClassVar[tuple[str, ...]] = ("added", "diagnostics", "qq", "scale", "leverage")

    @classmethod
    def of(cls, scores: Scores, covariance: Covariance, **fields: Any) -> Self:
        solution = scores.solution
        beta = solution.spread(solution.beta)
        return cls(beta=beta, aliases=solution.aliases, covariance=covariance, scores=scores, **fields)

    @property
    def method(self) -> Message:
        return Message("summary.method.ols" if self.design.roles.weights is None else "summary.method.wls")

    def state(self) -> dict[str, Any]:
        return vcov.state_of(self.covariance)

    @property
    def ols_scores(self) -> Scores | None:
        return self.scores

    @classmethod
    def restore(cls, saved: Saved) -> Self:
        scores = Scores(saved.problem, saved.problem.least_squares())
        return cls.of(scores, vcov.restore(saved.state, scores), objective=SquaredErrors(), **saved.fields)

    @cached_property
    def sse(self) -> Fraction:
        return self.scores.solution.sse

    @cached_property
    def perfect(self) -> bool:
        return self.scores.is_perfect

    @cached_property
    def anova(self) -> "Anova":
        from sumsq.inference.anova import Anova

        return Anova(self.problem, self.scores.solution, self.wald)

    @cached_property
    def f_test(self) -> Test:
        return self.anova.overall()

    @property
    def sigma(self) -> float:
        return rounded_root(self.sse, self.scores.df) if self.scores.df else math.nan

    @property
    def adj_r2(self) -> float:
        tss, df = self.problem.tss * self.scores.df, self.n - self.design.centred
        return rounded(tss - self.sse * df, tss) if tss else math.nan

    @property
    def within_r2(self) -> float:
        baseline = self.problem.baseline
        return rounded(baseline - self.sse, baseline) if self.problem.effects and baseline else math.nan

    @property
    def log_likelihood(self) -> float:
        """That of a perfect fit has no bound, and is undefined."""
        return math.nan if self.noiseless else log_likelihood(self.problem, self.sse, self.has_known_errors)

    @property
    def criteria(self) -> dict[str, float]:
        return criteria(self.log_likelihood, self.n, self.scores.df, self.has_known_errors)

    def measures(self) -> dict[str, float]:
        special = {"within_r2": self.within_r2} if self.problem.effects else {}

        return super().measures() | {
            "sigma": self.sigma,
            "adj_r2": self.adj_r2,
            **special,
            **self.chi2_measures(),
            "f": self.f_test.statistic,
            "f_p_value": self.f_test.p_value,
            "df_residual": self.scores.df,
            "log_likelihood": self.log_likelihood,
            **self.criteria,
        }

    def _check(self) -> Checks:
        return self.diagnose() if len(self.scores.solution.estimable) <= CHECKED_TERMS else super()._check()

    def diagnose(self) -> Checks:
        from sumsq.inference.diagnostics.checks import check

        return check(self.scores, self.sample, self.covariance.is_classical)

    def diagnostics(self, lags: int = 1) -> Mapping[str, Test]:
        """The tests of the residuals. Those of serial correlation take a pass of their own."""
        from sumsq.inference.diagnostics.serial import check_lags, serial_tests

        check_lags(lags, self.n)
        tests = self.checked().tests or self.diagnose().tests
        if lags == 1 and self.stored is not None and isinstance(self.data, Unavailable):
            if not self._saves_serial:
                warn(Message("inference.warning.serial_unsaved", most=SERIAL_TERMS))
            return tests
        if self.design.roles.time or self.design.roles.panel:
            from sumsq.inference.diagnostics.serial_in_time import tests_in_time

            return {**tests, **tests_in_time(self.scores, self.sample, lags)}
        return {**tests, **serial_tests(self.scores, self.sample, tests["Durbin-Watson"], lags)}

    @property
    def durbin_watson(self) -> float:
        """The statistic of `diagnostics`, or NaN if the rows for it are gone."""
        if isinstance(self.checks, Unavailable):
            return math.nan
        follows_time = self.design.roles.time or self.design.roles.panel
        tests = self.checks.tests if self.checks.tests and (self.stored or not follows_time) else None
        with suppress(SumsqError):
            return (tests or self.diagnostics())["Durbin-Watson"].statistic
        return math.nan

    @property
    def _saves_serial(self) -> bool:
        """Whether saving the model waits for the tests of serial correlation."""
        if (self.design.roles.time or self.design.roles.panel) and self.n > SERIAL_ROWS:
            return False
        return len(self.scores.solution.estimable) <= SERIAL_TERMS

    @cached_property
    def saved_checks(self) -> Checks | Unavailable:
        if isinstance(checks := self.checks, Checks):
            with suppress(SumsqError):  # the rows may have gone since they were checked
                if checks.tests and self._saves_serial:
                    checks = replace(checks, tests=self.diagnostics())
                if self.design.roles.weights and self.ols_scores and self.curve.is_line:
                    checks = replace(checks, lowest_spread=self.curve.lowest_spread)
        return checks

    def cautions(self) -> list[Message]:
        notes, names = [], self.problem.names
        if self._collinear:
            factor = roughly(min(self._collinear.values()))
            notes.append(
                Message("notes.collinear", terms=listed(names[j] for j in self._collinear), factor=factor)
            )
        return notes + super().cautions()

    @cached_property
    def _collinear(self) -> dict[int, float]:
        return {} if self.perfect else collinear(self.problem, self.scores.solution)

    def to_read_with_caution(self) -> set[int]:
        if any(note.key == "notes.pivotal" for note in self.notes):
            return set(self.scores.solution.estimable)
        return {*self._collinear, *super().to_read_with_caution()}


@dataclass(frozen=True)
class SquaredErrors(Objective):
    """Σ w·(y − Xβ)²"""

    features = ()
    has_diagnostics = True

    def solve(self, problem: Problem, sample: EstimationSample, choice: Choice) -> list[LeastSquares]:
        scores = Scores(problem, problem.least_squares())
        covariance = vcov.estimate(choice, scores, sample)
        return [LeastSquares.of(scores, covariance, objective=self, problem=problem, sample=sample)]


def beside(result: Result, solution: Solution, is_equal: bool) -> LeastSquares:
    """The plain least-squares fit of another estimator's rows."""
    scores = Scores(result.problem, solution)
    fields = {
        "problem": result.problem,
        "sample": result.sample,
        "stored": result.stored if is_equal else None,
    }
    return LeastSquares.of(scores, usual(scores), objective=SquaredErrors(), **fields)


def log_likelihood(problem: Problem, sse: Fraction, has_known_errors: bool) -> float:
    """½·(Σ log w − n·(log 2π + 1 + log(SSE/n))); or under known errors, with SSE for the last two terms."""
    n, of_weights = problem.n, float(problem.statistics.log_weights)
    if has_known_errors:
        return (of_weights - n * math.log(2 * math.pi) - rounded(sse)) / 2
    if not sse:
        return math.nan
    mse = rounded(sse, n)
    log_mse = (
        math.log(mse) if 1e-300 < mse < 1e300 else math.log(sse.numerator) - math.log(sse.denominator * n)
    )
    return (of_weights - n * (math.log(2 * math.pi) + 1 + log_mse)) / 2


def criteria(likelihood: float, n: int, df: int, has_known_errors: bool) -> dict[str, float]:
    """AIC and BIC, which put a price of 2 and of log n on each parameter."""
    parameters = n - df + (not has_known_errors)
    return {name: price * parameters - 2 * likelihood for name, price in (("aic", 2), ("bic", math.log(n)))}


def nested_test(small: LeastSquares, large: LeastSquares) -> Test:
    """Test the terms that a smaller fit lacks, under the larger one's covariance."""
    from sumsq.inference.nesting import candidates

    if small.design.endogenous or large.design.endogenous:
        raise SumsqError.of("instruments.not_offered", name=quoted("anova"))
    a, b, inner = small.design, large.design, small.scores.solution
    if (a.target, a.weight, a.absorbed) != (b.target, b.weight, b.absorbed):
        raise SumsqError.of("fit.nested_differ")
    if not small.problem.has_rows_of(large.problem):
        raise SumsqError.of("fit.nested_rows", one=small.n, other=large.n)
    large.covariance.require()
    forms = [small.problem.forms[j] for j in inner.estimable]
    ways = candidates(small.problem, forms, large.problem, [large.data, small.data])
    test = next(filter(None, (large.anova.against(inner, *way) for way in ways)), None)
    if test is None:
        has_rows = isinstance(large.data, Data) or isinstance(small.data, Data)
        raise SumsqError.of("fit.not_nested" if has_rows else "fit.not_known_nested")
    return test


def nested(small: LeastSquares, large: LeastSquares) -> dict[str, Any]:
    """Compare two nested fits: R's anova(smaller, larger)."""
    test = nested_test(small, large)
    return {
        "formula": [small.design.formula, large.design.formula],
        "df_residual": [small.scores.df, large.scores.df],
        "sse": [rounded(small.sse), rounded(large.sse)],
        "df": [None, test.df],
        "sum_sq": [math.nan, rounded(small.sse - large.sse)],
        "statistic": [math.nan, test.statistic],
        "p_value": [math.nan, test.p_value],
    }
