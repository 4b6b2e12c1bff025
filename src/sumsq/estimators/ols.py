"""Least squares, and the inference that is valid for it."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

from sumsq.estimators.result import Result, Saved
from sumsq.exact import Exact, rounded, rounded_root
from sumsq.inference import vcov
from sumsq.inference.diagnostics.cautions import collinear
from sumsq.inference.diagnostics.findings import Checks
from sumsq.inference.distributions import Test, chi2_test, p_clause
from sumsq.inference.scores import Scores
from sumsq.inference.vcov.covariance import Choice, Covariance, without_rows
from sumsq.messages import Message, SumsqError, Unavailable, announce, listed, quoted, roughly, warn
from sumsq.passes import Data, Partitioned
from sumsq.passes.screening import Screening
from sumsq.regression.problem import Problem
from sumsq.regression.roles import reclustered, retimed
from sumsq.regression.sample import EstimationSample
from sumsq.solve import Solution
from sumsq.sources import Source

if TYPE_CHECKING:
    from sumsq.inference.anova import Anova

FEW_CLUSTERS = 20
SERIAL_TERMS = 100  # beyond these, saving does not wait for the tests of serial correlation
SERIAL_ROWS = 1_000_000  # nor beyond these, where they would have to be held and put in the order of time
MISFIT = 1e-4  # the p-value of χ² below which a note doubts the known errors
CHECKED_TERMS = 400  # beyond these, the summary does not wait for the checks of the residuals


@dataclass(frozen=True, eq=False, kw_only=True)
class LeastSquares(Result):
    """The solution of the normal equations."""

    covariance: Covariance
    solved: Scores

    estimator = "ols"
    plots: ClassVar[tuple[str, ...]] = ("added", "diagnostics", "qq", "scale", "leverage")

    @classmethod
    def of(cls, scores: Scores, covariance: Covariance, **common: Any) -> Self:
        solution = scores.solution
        beta = solution.spread(solution.beta)
        return cls(beta=beta, aliases=solution.aliases, covariance=covariance, solved=scores, **common)

    @classmethod
    def estimated(cls, scores: Scores, data: Data | Unavailable, choice: Choice) -> Self:
        """The fit with its covariance. Without the rows, a robust one is unavailable."""
        if isinstance(data, Unavailable):
            covariance = without_rows(choice, scores)
        else:
            covariance = vcov.estimate(choice, scores, EstimationSample(scores.problem, data))
        return cls.of(scores, covariance, problem=scores.problem, data=data)

    @property
    def method(self) -> Message:
        return Message("summary.method.ols" if self.design.roles.weights is None else "summary.method.wls")

    def state(self) -> dict[str, Any]:
        return vcov.state_of(self.covariance, self.design)

    @property
    def scores(self) -> Scores:
        return self.solved

    @property
    def whitened(self) -> Scores:
        return self.solved

    def under(self, choice: Choice, problem: Problem, data: Data | Unavailable) -> "LeastSquares":
        """The same coefficients under another covariance. The problem differs only in its clusters."""
        scores = Scores(problem, self.solved.solution)
        covariance = vcov.estimate(choice, scores, EstimationSample(problem, data))
        return LeastSquares.of(scores, covariance, problem=problem, data=data, stored=self.stored)

    @cached_property
    def sse(self) -> Fraction:
        return self.solved.solution.sse

    @cached_property
    def perfect(self) -> bool:
        return self.solved.is_perfect

    @cached_property
    def anova(self) -> "Anova":
        from sumsq.inference.anova import Anova

        return Anova(self.problem, self.solved.solution, self.wald)

    @cached_property
    def f_test(self) -> Test:
        return self.anova.overall()

    @property
    def chi2_test(self) -> Test:
        """SSE against χ², which it follows if the weights are the true inverse variances."""
        return chi2_test(rounded(self.sse), self.solved.df)

    @property
    def sigma(self) -> float:
        return rounded_root(self.sse, self.solved.df) if self.solved.df else math.nan

    @property
    def adj_r2(self) -> float:
        tss, df = self.problem.tss * self.solved.df, self.n - self.design.centred
        return rounded(tss - self.sse * df, tss) if tss else math.nan

    @property
    def within_r2(self) -> float:
        baseline = self.problem.baseline
        return rounded(baseline - self.sse, baseline) if self.problem.effects and baseline else math.nan

    @property
    def log_likelihood(self) -> float:
        """½·(Σ log w − n·(log 2π + 1 + log(SSE/n))). That of a perfect fit has no bound, and is undefined."""
        sse, n = self.sse, self.n
        if self.covariance.is_unscaled:
            return (float(self.problem.statistics.log_weights) - n * math.log(2 * math.pi) - rounded(sse)) / 2
        if self.perfect:
            return math.nan
        mse = rounded(sse, n)
        log_mse = (
            math.log(mse) if 1e-300 < mse < 1e300 else math.log(sse.numerator) - math.log(sse.denominator * n)
        )
        return (float(self.problem.statistics.log_weights) - n * (math.log(2 * math.pi) + 1 + log_mse)) / 2

    def criterion(self, penalty: float) -> float:
        """AIC for a penalty of 2 on each parameter, and BIC for log n."""
        return (
            penalty * (self.n - self.solved.df + (not self.covariance.is_unscaled)) - 2 * self.log_likelihood
        )

    def measures(self) -> dict[str, float]:
        special = {"within_r2": self.within_r2} if self.problem.effects else {}
        if self.covariance.is_unscaled:
            special |= {"chi2": self.chi2_test.statistic, "chi2_p_value": self.chi2_test.p_value}
        return super().measures() | {
            "sigma": self.sigma,
            "adj_r2": self.adj_r2,
            **special,
            "f": self.f_test.statistic,
            "f_p_value": self.f_test.p_value,
            "df_residual": self.solved.df,
            "log_likelihood": self.log_likelihood,
            "aic": self.criterion(2),
            "bic": self.criterion(math.log(self.n)),
        }

    def _check(self) -> Checks:
        return self.diagnose() if len(self.solved.solution.estimable) <= CHECKED_TERMS else super()._check()

    def diagnose(self) -> Checks:
        from sumsq.inference.diagnostics.checks import check

        return check(self.solved, self.sample, self.covariance.is_classical)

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

            return {**tests, **tests_in_time(self.solved, self.sample, lags)}
        return {**tests, **serial_tests(self.solved, self.sample, tests["Durbin-Watson"], lags)}

    @property
    def _saves_serial(self) -> bool:
        if (self.design.roles.time or self.design.roles.panel) and self.n > SERIAL_ROWS:
            return False
        return len(self.solved.solution.estimable) <= SERIAL_TERMS

    @cached_property
    def saved_checks(self) -> Checks | Unavailable:
        if isinstance(self.checks, Checks) and self.checks.tests and self._saves_serial:
            with suppress(SumsqError):  # the rows may have gone since they were checked
                return replace(self.checks, tests=self.diagnostics())
        return self.checks

    def cautions(self) -> list[Message]:
        notes, names = list(self._covariance_notes()), self.problem.names
        if self._collinear:
            factor = roughly(min(self._collinear.values()))
            notes.append(
                Message("notes.collinear", terms=listed(names[j] for j in self._collinear), factor=factor)
            )
        return notes + super().cautions()

    def _covariance_notes(self) -> Iterator[Message]:
        covariance, names = self.covariance, self.problem.names
        if isinstance(covariance.meat, Unavailable):
            yield covariance.meat.why
        if covariance.is_unscaled and (p := self.chi2_test.p_value) < MISFIT:
            ratio = roughly(rounded(self.sse, self.solved.df))
            yield Message("inference.misfit", ratio=ratio, p=p_clause(p))
        if not isinstance(covariance.meat, Exact) or self.perfect:
            return
        bread, undefined = covariance.bread, dict[str, list[str]]()
        for j, variance, noise in zip(bread.estimable, covariance.sandwiched, covariance.noise, strict=True):
            if j not in covariance.variances:
                why = "negative" if variance < -noise else "zero"
                undefined.setdefault(why, []).append(names[j])
        yield from (Message(f"notes.{why}_variance", terms=listed(terms)) for why, terms in undefined.items())
        if covariance.kind == "cluster" and min(covariance.clusters, default=FEW_CLUSTERS) < FEW_CLUSTERS:
            yield Message("notes.few_clusters", count=min(covariance.clusters), least=FEW_CLUSTERS)
        if covariance.term_df and not covariance.satterthwaite:
            yield Message("notes.earlier_cr2")
        if lonely := [name for name in covariance.lonely if names.index(name) in covariance.variances]:
            yield Message("notes.one_cluster", terms=listed(lonely))

    @cached_property
    def _collinear(self) -> dict[int, float]:
        return {} if self.perfect else collinear(self.problem, self.solved.solution)

    def doubted(self) -> set[int]:
        if any(note.key in ("notes.pivotal", "notes.few_clusters") for note in self.notes):
            return set(self.solved.solution.estimable)
        return {*self._collinear, *map(self.problem.names.index, self.covariance.lonely)}


def fit(
    problem: Problem,
    data: Data | Unavailable,
    choice: Choice = Choice(),  # noqa: B008
    solution: Solution | None = None,
) -> LeastSquares:
    """Minimise Σ w·(y − Xβ)². Without the rows, a robust covariance is unavailable."""
    return LeastSquares.estimated(Scores(problem, solution or problem.least_squares()), data, choice)


def check_rows(choice: Choice, source: Source) -> None:
    """Refuse, before any pass, a covariance that needs each row in turn from rows that stay on workers."""
    if vcov.KINDS[choice.kind].in_order and isinstance(source, Partitioned):
        source.check_in_turn()


def with_vcov(
    old: LeastSquares, kind: str | None, lags: int | None, cluster: Any, time: Any = None, panel: Any = None
) -> LeastSquares:
    """The same coefficients under another covariance, with no new first pass."""
    if isinstance(old.data, Unavailable) and (
        any(each is not None for each in (cluster, time, panel))
        or str(kind).lower() not in ("classical", "iid", "known")
    ):
        raise SumsqError.of("fit.needs_residuals", reason=old.data.why)
    design, data = reclustered(old.design, old.data, cluster)
    if isinstance(data, Data) and (time is not None or panel is not None):
        design, data = retimed(design, data, time, panel)
    choice = vcov.choose(kind, lags, design.roles)
    statistics = replace(old.problem.whole, design=design)
    if isinstance(data, Data) and isinstance(old.data, Data):
        check_rows(choice, data.source)
        added = {
            *design.roles.clusters,
            design.roles.panel or "",
        } & data.reader.labels.keys() - old.data.reader.labels.keys()
        if any(data.source.kind(name) == "category" for name in added):
            more = data.total(partial(Screening.of, design, spans={})) or Screening()
            statistics = replace(statistics, screening=statistics.screening + more)
    problem = Problem(statistics)
    announce(note for note in problem.notes if note.is_warning and note not in old.problem.notes)
    return old.under(choice, problem, data)


def nested(one: LeastSquares, other: LeastSquares) -> dict[str, Any]:
    """R's anova(smaller, larger), under the larger fit's covariance."""
    from sumsq.inference.nesting import candidates

    if one.design.endogenous or other.design.endogenous:
        raise SumsqError.of("instruments.not_offered", name=quoted("anova"))
    small, large = sorted((one, other), key=lambda fit: -fit.solved.df)
    a, b, inner = small.design, large.design, small.solved.solution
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
    return {
        "formula": [a.formula, b.formula],
        "df_residual": [small.solved.df, large.solved.df],
        "sse": [rounded(small.sse), rounded(large.sse)],
        "df": [None, test.df],
        "sum_sq": [math.nan, rounded(small.sse - large.sse)],
        "statistic": [math.nan, test.statistic],
        "p_value": [math.nan, test.p_value],
    }


def restore(saved: Saved) -> LeastSquares:
    scores = Scores(saved.problem, saved.problem.least_squares())
    return LeastSquares.of(scores, vcov.restore(saved.states[0], scores), **saved.common())
