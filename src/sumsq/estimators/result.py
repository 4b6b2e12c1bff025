"""What every estimator is, an `Objective`, and what it gives, a `Result`.

`present` and `api` ask a result what it has, and never which estimator made it.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, cast

import numpy as np

from sumsq.additive import Span
from sumsq.columns import Floats
from sumsq.estimators.compatibility import Feature, refusal
from sumsq.estimators.records import plain, records
from sumsq.estimators.working import Sheet
from sumsq.exact import Exact, rounded, rounded_root
from sumsq.exact.codec import Json
from sumsq.formula import Column, Design
from sumsq.inference import vcov
from sumsq.inference.coefficients import Coefficients
from sumsq.inference.diagnostics.cautions import parabolas
from sumsq.inference.diagnostics.findings import Checks, Doubt
from sumsq.inference.distributions import Test, check_level, chi2_test
from sumsq.inference.scores import Scores
from sumsq.inference.standardized import inflation, standardized
from sumsq.inference.vcov import notes as vcov_notes
from sumsq.inference.vcov.covariance import Choice, Covariance, usual
from sumsq.messages import Message, SumsqError, Unavailable, available, listed, quoted
from sumsq.passes import Data, SufficientStatistics, first_pass
from sumsq.passes.statistics import KeptRows
from sumsq.regression.known_errors import weights_shown
from sumsq.regression.problem import Problem
from sumsq.regression.residuals import Residuals
from sumsq.regression.sample import EstimationSample
from sumsq.solve import Alias

if TYPE_CHECKING:
    from sumsq.estimators.working import Step
    from sumsq.inference.calibration import CalibrationCurve
    from sumsq.inference.delta import DeltaMethod
    from sumsq.inference.hypotheses import Wald
    from sumsq.inference.prediction import Predictor
    from sumsq.solve.descent import Trail
    from sumsq.solve.quadratic.penalty import Penalty


CHECKED_TERMS = 400  # beyond these, the summary does not wait for the checks of the residuals


class Extras(NamedTuple):
    """The columns that a table of terms has only when they are asked for."""

    beta: bool = False
    vif: bool = False


NO_EXTRAS = Extras()


class Stepping(NamedTuple):
    """How gradient descent took its steps."""

    standardize: bool
    momentum: float


class Descent(NamedTuple):
    """The way that gradient descent took, and the least-squares fit that it was heading for."""

    trail: "Trail"
    learning_rate: float
    aim: "Result"
    settings: Stepping | None  # a model of format 1 does not say

    @property
    def steps(self) -> int:
        return int(self.trail.steps[-1])

    @property
    def has_diverged(self) -> bool:
        """Whether the loss ended above where it began."""
        return bool(self.trail.losses[-1] > self.trail.losses[0])


class PenaltyPath(NamedTuple):
    """How the coefficients shrink as the penalty grows."""

    alphas: Floats  # falling
    estimates: Floats  # a row for each alpha
    deviations: Floats  # of each column; NaN for one that is not penalised
    alpha: float  # the fit's own
    penalty: "Penalty"
    validated: bool


class Objective(ABC):
    """What an estimator minimises, with its settings. A subclass is a frozen dataclass."""

    absorbs_effects: ClassVar[bool] = True  # or else their dummies become terms
    has_diagnostics: ClassVar[bool] = False
    constraints: tuple[str, ...] = ()  # the relations that the coefficients must keep, as they were written

    @property
    @abstractmethod
    def features(self) -> Collection[Feature]:
        """Its entries in the table of what combines."""

    @property
    def is_several(self) -> bool:
        """Whether its fits of one response are given as a sequence."""
        return False

    @property
    def needs_rows(self) -> bool:
        """Whether the sums alone are not enough to solve it."""
        return False

    def check_design(self, design: Design) -> None:  # noqa: B027
        """Refuse a formula that it cannot fit, before any row is read."""

    def first_pass(self, rows: Data) -> "tuple[SufficientStatistics, Objective]":
        """The sums of the rows, and this objective with anything else that it keeps of them."""
        return first_pass(rows), self

    def check_terms(self, columns: Sequence[Column]) -> None:  # noqa: B027
        """Refuse settings that name a term which is not among these."""

    def agrees_with(self, other: "Objective") -> bool:
        """Whether fits of the two were asked for in the same way, and so can be merged."""
        return other == self

    @abstractmethod
    def solve(self, problem: Problem, sample: EstimationSample, choice: Choice) -> "Sequence[Result]":
        """The minimum for one response, under the chosen covariance. Only quantiles give more than one."""


class Saved(NamedTuple):
    """What a model file gives a result's `restore`."""

    problem: Problem
    state: Json  # what the result's `state` gave
    checks: Checks | Unavailable

    @property
    def fields(self) -> dict[str, Any]:
        """Those of `Result` that do not depend on the estimator."""
        sample = EstimationSample(self.problem, Unavailable(Message("notes.rows_saved")))
        return {"problem": self.problem, "sample": sample, "stored": self.checks}

    def covariance(self, scores: Scores) -> Covariance:
        """The covariance that `Result.chosen_covariance` wrote, or else the usual one."""
        return vcov.restore(self.state["chosen"], scores) if "chosen" in self.state else usual(scores)


@dataclass(frozen=True, eq=False, kw_only=True)
class Result(ABC):
    """A fit. An estimator subclasses this to add its own measures, notes, kinds of plot and saved state."""

    objective: Objective
    problem: Problem
    sample: EstimationSample  # the rows, for later passes
    beta: Exact  # the unrounded coefficient of every column; zero for an aliased one
    aliases: Mapping[int, Alias]
    covariance: Covariance | Unavailable
    scores: Scores | None = None  # behind the covariance, if there is one
    converged: bool = True
    stored: Checks | Unavailable | None = None  # in a loaded model, what the second pass had found
    origin: tuple[Objective, Design] | None = None  # what was asked for, if the fit chose its own from that

    estimator: ClassVar[str]  # its name in a model file
    plots: ClassVar[tuple[str, ...]] = ()  # the kinds of plot that it has beyond those of every model

    @property
    @abstractmethod
    def method(self) -> Message:
        """The estimator's name for a reader."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """What `restore` needs beyond the problem, as JSON."""

    @classmethod
    @abstractmethod
    def restore(cls, saved: Saved) -> Self: ...

    def chosen_covariance(self) -> dict[str, Any]:
        """The part of a `state` that holds a covariance other than the estimator's usual one."""
        covariance = self.covariance
        if isinstance(covariance, Unavailable) or covariance.is_usual:
            return {}
        return {"chosen": vcov.state_of(covariance)}

    def under(self, choice: Choice, sample: EstimationSample) -> Self:
        """The same coefficients under another covariance. The sample's problem differs only in its roles."""
        assert self.scores
        scores = self.scores.on(sample.problem)
        covariance = vcov.estimate(choice, scores, sample)
        stored = replace(self.stored, doubts=None) if isinstance(self.stored, Checks) else self.stored
        fields: dict[str, Any] = {"scores": scores, "covariance": covariance, "stored": stored}
        return replace(self, problem=sample.problem, sample=sample, **fields)

    # The parts that only some results have.

    @property
    def ols_scores(self) -> Scores | None:
        """The scores, if the coefficients solve the normal equations."""
        return None

    @property
    def f_test(self) -> Test | None:
        """The test that every term but the intercept is zero."""
        return None

    @property
    def descent(self) -> Descent | None:
        return None

    @property
    def path(self) -> PenaltyPath | None:
        return None

    @property
    def quantile(self) -> float | None:
        """Which quantile of the response is predicted, if not its mean."""
        return None

    @property
    def dropped(self) -> Collection[int]:
        """The columns whose coefficients a penalty has set to 0."""
        return ()

    @property
    def forecaster(self) -> "Result":
        """The fit that predicts new rows: itself, or one that needs fewer columns or knows more errors."""
        return self

    def forecaster_among(self, fits: "Sequence[Result]") -> "Result":
        """The fit that predicts from the same columns as those of the other responses or quantiles."""
        return self

    @property
    def offered(self) -> Sequence[str]:
        """The columns that it was given to predict from, by whose order a bare array is read."""
        return self.design.needed

    @property
    def least_squares_behind(self) -> "Result | None":
        """The least-squares fit that another estimator equals or was heading for, if any."""
        return None

    def worked(self, sheet: Sheet) -> "Iterator[Step]":
        """What it minimises, worked with its own numbers. Least squares is derived in full elsewhere."""
        return iter(())

    def findings(self) -> list[Message]:
        """What it found beyond its coefficients, with which their interpretation opens."""
        return self._on_average_effect()

    @property
    def design(self) -> Design:
        return self.problem.design

    @property
    def data(self) -> Data | Unavailable:
        return self.sample.data

    @property
    def choice(self) -> Choice:
        """The covariance in use, as one to ask for again."""
        return Choice() if isinstance(self.covariance, Unavailable) else self.covariance.choice

    @property
    def has_known_errors(self) -> bool:
        return self.choice.kind == "known"

    @property
    def weights_shown(self) -> str | None:
        """Its weights, for a reader."""
        return weights_shown(self.design)

    @property
    def chi2_test(self) -> Test:
        """SSE against χ², which it follows if the weights are the true inverse variances."""
        assert self.scores
        return chi2_test(rounded(self.sse), self.scores.df)

    @property
    def names(self) -> Sequence[str]:
        return self.problem.names

    @property
    def n_dummies(self) -> int:
        return self.problem.n_dummies

    @property
    def n(self) -> int:
        return self.problem.n

    @cached_property
    def estimates(self) -> Floats:
        """The nearest float64 to each coefficient; NaN for an aliased one."""
        values = self.beta.floats()
        for j in self.aliases:
            values[j] = math.nan
        return values

    @cached_property
    def sse(self) -> Fraction:
        return self.problem.sse(self.beta)

    @cached_property
    def perfect(self) -> bool:
        """Whether the residuals are no more than the data's own rounding."""
        return self.problem.is_perfect(self.beta, self.sse)

    @property
    def noiseless(self) -> bool:
        """Whether a perfect fit leaves nothing to test against, as it does unless the errors are known."""
        return self.perfect and not self.has_known_errors

    @cached_property
    def shown(self) -> Floats:
        """The estimates as they are printed: in a perfect fit, one that is only rounding is 0."""
        values = self.estimates.copy()
        values[list(self.problem.noise(self.beta, self.sse) if self.perfect else ())] = 0
        return values

    @property
    def r2(self) -> float:
        tss = self.problem.tss
        return rounded(tss - self.sse, tss) if tss else math.nan

    @property
    def mae(self) -> float:
        return math.nan if isinstance(self.checks, Unavailable) else self.checks.mae

    @cached_property
    def coefficients(self) -> Coefficients:
        return Coefficients(self.beta, self.estimates, available(self.covariance), lambda: self.noiseless)

    @cached_property
    def wald(self) -> "Wald":
        from sumsq.inference.hypotheses import Wald

        return Wald(self.problem.names, self.beta, available(self.covariance), self.noiseless)

    @property
    def delta(self) -> "DeltaMethod":
        from sumsq.inference.delta import DeltaMethod

        return DeltaMethod(self.problem, self.wald, self.aliases)

    @property
    def curve(self) -> "CalibrationCurve":
        """A fit by least squares, as a calibration curve."""
        from sumsq.inference.calibration import CalibrationCurve

        assert self.scores
        solution, covariance = self.scores.solution, available(self.covariance)
        return CalibrationCurve(self.problem, solution, covariance, self.sample, self.stored)

    @cached_property
    def residuals(self) -> Residuals:
        return Residuals(self.problem, self.beta, self.sse)

    @cached_property
    def predictor(self) -> "Predictor":
        from sumsq.inference.prediction import Predictor

        return Predictor(self.problem, self.beta, self.aliases)

    def _check(self) -> Checks:
        from sumsq.inference.diagnostics.checks import measure

        return measure(self.residuals, self.sample, self.scores if self.is_tested else None)

    @property
    def is_tested(self) -> bool:
        """Whether it has p-values, of which a summary waits for a second opinion."""
        covariance = self.covariance
        has_errors = not isinstance(covariance, Unavailable) and covariance.is_known
        return has_errors and not self.perfect and len(self.names) - len(self.aliases) <= CHECKED_TERMS

    def _with_doubts(self, checks: Checks) -> Checks:
        return self.judged(checks, self.problem.reported)

    def judged(self, checks: Checks, columns: Sequence[int]) -> Checks:
        """Some checks, with any doubts about the p-values of these columns."""
        if not (self.is_tested and self.scores):
            return checks
        from sumsq.inference.doubts import with_doubts

        return with_doubts(self, self.scores, checks, columns)

    @cached_property
    def checks(self) -> Checks | Unavailable:
        """What the second pass finds."""
        if self.stored is not None or isinstance(self.data, Unavailable):
            return self.stored or cast(Unavailable, self.data)
        try:
            return self._with_doubts(self._check())
        except SumsqError:  # its words may name a folder or a host, which do not belong in a note
            return Unavailable(Message("notes.rows_lost"))

    @property
    def saved_checks(self) -> Checks | Unavailable:
        """What a model file keeps of the rows: `checks`, and any tests that a summary does not wait for."""
        return self.checks

    def checked(self) -> Checks:
        """What the second pass finds, or an error."""
        if isinstance(self.checks, Unavailable):
            raise SumsqError.of("fit.needs_residuals", reason=self.checks.why)
        return self.checks

    def rows(self) -> Data:
        """The rows that were fitted, or an error."""
        if isinstance(self.data, Unavailable):
            raise SumsqError.of("fit.needs_residuals", reason=self.data.why)
        return self.data

    @cached_property
    def kept(self) -> KeptRows:
        """The ranges, traits and fingerprints of the rows that were fitted, and of no singleton."""
        from sumsq.regression.effects.kept import kept_rows

        return kept_rows(self.sample)

    @property
    def ranges(self) -> Mapping[str, Span]:
        """The range of each variable over the rows that were fitted."""
        statistics = self.problem.statistics
        return statistics.spans if statistics is self.problem.whole else self.kept.spans

    def remarks(self) -> list[Message]:
        """The notes that cost nothing to work out. Every warning is among them."""
        notes = [*self.problem.notes, *self.problem.aliased(self.aliases)]
        if not self.converged:
            notes.append(self._stopped_short())
        return notes

    def _stopped_short(self) -> Message:
        return Message("notes.warning.stopped_short")

    def cautions(self) -> list[Message]:
        """The notes that take some work."""
        notes, estimable = [], [j for j in range(len(self.estimates)) if j not in self.aliases]
        if self.noiseless and self.problem.df_total > len(estimable):
            notes.append(Message("notes.perfect_rounded" if self.sse else "notes.perfect"))
        for linear, square, turn, outside in parabolas(self.problem, self.beta, estimable):
            if turn is not None and outside and self.shown[self.problem.names.index(square.name)]:
                notes.append(
                    Message("notes.turn_outside", term=quoted(linear.name), turn=f"{rounded(turn):.6g}")
                )
        return notes + self._on_average_effect()

    def _on_average_effect(self) -> list[Message]:
        if not self.has_average_effect:
            return []
        from sumsq.inference.treated import Treated

        return [Treated.of(self.problem).note(self.delta, self.unsafe())]

    @property
    def has_average_effect(self) -> bool:
        """Whether it has `sunab`, and errors to test that by."""
        covariance = self.covariance
        return bool(self.design.cohorts) and not isinstance(covariance, Unavailable) and covariance.is_known

    def covariance_notes(self) -> Iterator[Message]:
        """What is to be said of a covariance that was chosen."""
        if isinstance(covariance := self.covariance, Unavailable) or self.scores is None:
            return
        if isinstance(covariance.meat, Unavailable):
            yield covariance.meat.why
        elif not (covariance.is_usual or covariance.is_unscaled or self.perfect):
            yield from vcov_notes.on_variances(covariance, self.problem)
            if covariance.satterthwaite:
                slopes = self.coefficients.p[self.n_dummies + self.design.intercept :]
                yield from vcov_notes.on_weak_f(slopes, lambda: self.f_test)

    @cached_property
    def doubts(self) -> tuple[Doubt, ...]:
        """The reasons not to believe its p-values."""
        return *self.misfit, *self._found_doubts()

    @cached_property
    def misfit(self) -> tuple[Doubt, ...]:
        """The doubt about any known errors, which takes no pass."""
        if not self.has_known_errors:
            return ()
        from sumsq.inference.doubts.misfit import misfit

        may_scale = not refusal({Feature.CLASSICAL, *self.objective.features})
        return misfit(self.problem, self.coefficients, self.chi2_test, may_scale)

    def _found_doubts(self) -> tuple[Doubt, ...]:
        """Clusters that were never judged go by their count."""
        if isinstance(self.checks, Checks) and self.checks.doubts is not None:
            return self.checks.doubts
        if isinstance(self.covariance, Unavailable) or self.scores is None or self.perfect:
            return ()
        return vcov_notes.by_count_of_clusters(self.covariance, self.scores)

    def unsafe(self) -> set[str]:
        """The terms whose p-values a note advises against believing."""
        lonely = () if isinstance(self.covariance, Unavailable) else self.covariance.lonely
        return {
            *lonely,
            *(term for doubt in self.doubts for term in (*doubt.terms, *doubt.changed(self.names))),
        }

    def unmended_by_resampling(self, columns: Collection[int]) -> list[Message]:
        """The cautions that hold for a bootstrap of some coefficients too."""
        names = {self.names[j] for j in columns}
        lasting = (doubt for doubt in self.doubts if doubt.trouble.outlasts_resampling)
        return [
            doubt.for_tables for doubt in lasting if doubt.trouble.is_of_whole_fit or names & {*doubt.terms}
        ]

    def to_read_with_caution(self) -> set[int]:
        """The coefficients that a note advises reading with caution, for that or any other reason."""
        unsafe = self.unsafe()
        return {j for j, name in enumerate(self.names) if name in unsafe}

    @cached_property
    def notes(self) -> tuple[Message, ...]:
        """All the notes of a summary, including those that take a pass over the residuals."""
        notes, checks = [*self.remarks(), *self.covariance_notes(), *self.cautions()], self.checks
        notes += (doubt.note for doubt in self.doubts)
        notes = list(dict.fromkeys(notes))
        if isinstance(checks, Unavailable):
            return (*notes, Message("notes.no_rows", reason=checks.why))
        if checks.scaled_mae:
            notes.append(Message("notes.scaled_mae"))
        return (*notes, *checks.findings)

    def warnings(self) -> list[Message]:
        """The notes on how the result differs from what was asked for.

        A coefficient beyond float64 is an error.
        """
        if any(map(math.isinf, self.estimates.tolist())):
            names = compress(self.problem.names, np.isinf(self.estimates))
            raise SumsqError.of("fit.coefficient_overflow", terms=listed(names))
        return [note for note in self.remarks() if note.is_warning]

    def term_columns(self, level: float = 0.95, extras: Extras = NO_EXTRAS) -> dict[str, Any]:
        """The figures of each column of X, dummies of fixed effects included."""
        check_level(level)
        columns: dict[str, Any] = {"term": self.problem.names, "estimate": self.estimates}
        columns |= {} if isinstance(self.covariance, Unavailable) else self.coefficients.columns(level)
        if extras.beta:
            columns["std_coef"] = standardized(self.problem, self.beta, self.aliases)
        if extras.vif:
            solution = self.ols_scores.solution if self.ols_scores else self.problem.least_squares()
            columns["vif"] = inflation(self.problem, solution)
        if self.design.cohorts:  # whose terms have no columns of their own
            is_mean = [column.term is self.design.cohorts for column in self.problem.columns]
            for name in columns.keys() & {"std_coef", "vif"}:
                columns[name] = np.where(is_mean, math.nan, columns[name])
        return columns

    def tidy_columns(self, level: float = 0.95, extras: Extras = NO_EXTRAS) -> dict[str, Any]:
        """The columns of `tidy`: `term_columns` for the terms that are reported."""
        return {name: cells[self.n_dummies :] for name, cells in self.term_columns(level, extras).items()}

    def measures(self) -> dict[str, float]:
        """The columns of `glance`."""
        sse, weight = self.sse, self.problem.weight
        errors = {"sse": rounded(sse), "mse": rounded(sse, weight), "rmse": rounded_root(sse, weight)}
        return {"n": self.n, **errors, "mae": self.mae, "r2": self.r2}

    def shown_measures(self) -> dict[str, float]:
        """The measures as they are printed: in a perfect fit, errors that are only rounding are 0."""
        errors = ("sse", "mse", "rmse", "mae", "sigma", "check_loss") if self.perfect else ()
        return {name: value * 0 if name in errors else value for name, value in self.measures().items()}

    def chi2_measures(self) -> dict[str, float]:
        """The columns that `glance` gains under known errors."""
        if not self.has_known_errors:
            return {}
        return {"chi2": self.chi2_test.statistic, "chi2_p_value": self.chi2_test.p_value}

    def to_dict(self, level: float, extras: Extras) -> dict[str, Any]:
        """What `--json` prints. An undefined value is None."""
        terms, notes = records(self.tidy_columns(level, extras)), list(map(str, self.notes))
        measures = {name: plain(value) for name, value in self.measures().items()}
        return {"formula": self.design.formula, **measures, "terms": terms, "notes": notes}
