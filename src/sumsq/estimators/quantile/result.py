"""The fit of a quantile, with Powell's kernel covariance or a robust one."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sumsq.columns import UNIT, Floats, Rows
from sumsq.estimators.compatibility import Feature
from sumsq.estimators.quantile.vertex import Quantile, QuantileRows
from sumsq.estimators.result import Objective, Result, Saved
from sumsq.exact import Exact, rounded
from sumsq.exact.codec import exact_from, exact_to, float_to, typed
from sumsq.inference import vcov
from sumsq.inference.scores import Scores
from sumsq.inference.vcov.covariance import Choice, Covariance
from sumsq.messages import Message, Unavailable
from sumsq.passes import Data, SufficientStatistics, first_pass
from sumsq.passes.in_memory import check_size, in_memory
from sumsq.regression.problem import Problem, residual
from sumsq.regression.residuals import Residuals
from sumsq.regression.sample import EstimationSample

if TYPE_CHECKING:
    from sumsq.estimators.working import Sheet, Step

MIN_TAIL_ROWS = 5  # rows expected beyond a quantile, below which its density is hardly estimated
TIED_SHARE = 0.05  # the share of the rows on the fit, beyond those it must pass through, that is worth a note


@dataclass(frozen=True, eq=False, kw_only=True)
class StandardErrors(Covariance):
    """The variances alone, which are all that a quantile fit of format 1 holds."""

    errors: Sequence[float]

    @cached_property
    def variances(self) -> dict[int, tuple[int, int]]:
        return {
            j: (Fraction(error) ** 2).as_integer_ratio() for j, error in enumerate(self.errors) if error > 0
        }


@dataclass(frozen=True, eq=False)
class QuantileScores(Scores):
    """A row's score is w·x times q, or times q − 1 if the row lies below the fit.

    With clusters that is Parente and Santos Silva's covariance.
    """

    vertex: Quantile

    usual_kind = "kernel"
    has_leverage = is_linear = False

    @cached_property
    def residuals(self) -> Residuals:
        """In units near the kernel's width, since a gross outlier would set those of least squares."""
        density, beta = self.vertex.density, self.vertex.beta
        return Residuals(
            self.problem, beta, density.width**2 * self.problem.n if density else self.problem.sse(beta)
        )

    @property
    def usual_meat(self) -> Exact | Unavailable:
        return self.vertex.meat or Unavailable(Message("fit.no_density"))

    @cached_property
    def score_basis(self) -> Exact:
        """W·H⁻¹"""
        assert self.vertex.density
        inverse, width, _ = self.vertex.density
        return self.basis @ Exact.of_floats(inverse * rounded(width, self.residuals.unit))

    def influence_of(self, r: Floats, roots: Floats) -> Floats:
        assert self.vertex.density
        is_below = r < -rounded(self.vertex.density.zero, self.residuals.error) * roots
        return np.asarray((self.vertex.q - is_below) * roots)


@dataclass(frozen=True, eq=False, kw_only=True)
class QuantileResult(Result):
    """The minimum of the check loss."""

    covariance: Covariance
    scores: QuantileScores

    estimator = "quantile"

    @classmethod
    def of(cls, scores: QuantileScores, covariance: Covariance, **fields: Any) -> Self:
        return cls(
            objective=CheckLoss((scores.vertex.q,)),
            beta=scores.vertex.beta,
            aliases=scores.solution.aliases,
            scores=scores,
            covariance=covariance,
            converged=scores.vertex.optimal,
            **fields,
        )

    @classmethod
    def restore(cls, saved: Saved) -> Self:
        state = saved.state
        vertex = Quantile(
            q=typed(float, state["q"]),
            beta=exact_from(state["beta"]),
            loss=float(state["loss"]),
            pseudo_r2=float(state["pseudo_r2"]),
            meat=exact_from(state["meat"]) if state.get("meat") else None,
            on_fit=typed(int, state["on_fit"]),
            optimal=typed(bool, state["optimal"]),
            flat=typed(bool, state["flat"]),
        )
        scores = QuantileScores(saved.problem, saved.problem.least_squares(), vertex)
        covariance, errors = saved.covariance(scores), list(map(float, state["errors"]))
        if vertex.meat is None and any(error > 0 for error in errors):
            fields: dict[str, Any] = vars(covariance) | {"meat": Unavailable(Message("fit.errors_alone"))}
            covariance = StandardErrors(errors=errors, **fields)
        return cls.of(scores, covariance, **saved.fields)

    @property
    def vertex(self) -> Quantile:
        return self.scores.vertex

    def covariance_notes(self) -> Iterator[Message]:
        if not self.covariance.is_usual:
            yield from super().covariance_notes()

    @property
    def quantile(self) -> float:
        return self.vertex.q

    @property
    def method(self) -> Message:
        return Message(
            "summary.method.median" if self.quantile == 0.5 else "summary.method.quantile", q=self.quantile
        )

    @property
    def r2(self) -> float:
        """NaN: this fit makes no attempt on the variance."""
        return math.nan

    def measures(self) -> dict[str, float]:
        kept = {name: value for name, value in super().measures().items() if name != "r2"}
        return (
            {"q": self.quantile} | kept | {"check_loss": self.vertex.loss, "pseudo_r2": self.vertex.pseudo_r2}
        )

    def remarks(self) -> list[Message]:
        notes, vertex = super().remarks(), self.vertex
        if vertex.flat:
            notes.append(Message("notes.quantile_flat"))
        if self.covariance.variances:
            notes += [Message("notes.quantile_errors")] if self.covariance.is_usual else []
            if vertex.on_fit - self.scores.rank > max(TIED_SHARE * self.n, MIN_TAIL_ROWS):
                notes.append(Message("notes.quantile_ties", count=vertex.on_fit, n=self.n))
        if self.n * min(vertex.q, 1 - vertex.q) < MIN_TAIL_ROWS:
            notes.append(Message("notes.quantile_tail", least=MIN_TAIL_ROWS))
        return notes

    def worked(self, sheet: "Sheet") -> "Iterator[Step]":
        """The residuals above and below differ by their total, which with the loss gives each side's."""
        problem = self.problem
        q = Fraction(self.quantile)
        w = "" if self.design.roles.weights is None else "wᵢ·"
        total = (problem.sums.between([UNIT], [*problem.forms, self.design.target]) @ residual(self.beta)).at(
            0, 0
        )
        least = Fraction(self.vertex.loss) if math.isfinite(self.vertex.loss) else Fraction(0)
        above, below = (
            sheet.figure(abs(least + share * total), noise=least / 10**12) for share in (1 - q, -q)
        )
        loss = sheet.figure(sheet.figure(q) * above + sheet.figure(1 - q) * below)
        yield Message(
            "explain.median_objective" if q == 0.5 else "explain.quantile_objective", q=f"{self.quantile:g}"
        )
        yield "A", f"Σ{w}max(eᵢ, 0)", above
        yield "B", f"Σ{w}max(−eᵢ, 0)", below
        yield "L", "q·A + (1 − q)·B", loss.working, loss
        yield Message("explain.quantile_vertex", count=self.vertex.on_fit, share=f"{100 * self.quantile:g}")
        if 0 < self.vertex.pseudo_r2 < 1 and least:
            explained = sheet.figure(
                sheet.figure(1) - loss / sheet.figure(least / (1 - Fraction(self.vertex.pseudo_r2)))
            )
            yield Message("explain.pseudo_r2" if self.design.centred else "explain.pseudo_r2_uncentred")
            yield "1 − {L}/{L₀}", explained.working, explained

    def state(self) -> dict[str, Any]:
        vertex = self.vertex
        return {
            "q": vertex.q,
            "beta": exact_to(vertex.beta),
            "loss": float_to(vertex.loss),
            "pseudo_r2": float_to(vertex.pseudo_r2),
            "meat": vertex.meat and exact_to(vertex.meat),
            "on_fit": vertex.on_fit,
            "optimal": vertex.optimal,
            "flat": vertex.flat,
            "errors": list(map(float_to, self.coefficients.errors.tolist())),
            **self.chosen_covariance(),
        }


@dataclass(frozen=True)
class CheckLoss(Objective):
    """Σ w·ρ_q(e) for each of some quantiles, from rows that are held in memory."""

    levels: tuple[float, ...]
    is_listed: bool = False  # the levels were given as a sequence
    batches: Sequence[Rows] = field(default=(), compare=False)

    features = (Feature.QUANTILE,)
    absorbs_effects = False
    needs_rows = True

    @property
    def is_several(self) -> bool:
        return self.is_listed

    def first_pass(self, rows: Data) -> tuple[SufficientStatistics, "CheckLoss"]:
        memory = in_memory(rows)
        statistics = first_pass(memory)
        return statistics, replace(
            self, batches=[part for part in memory.scan(lambda frame: frame.rows) if part.n]
        )

    def solve(self, problem: Problem, sample: EstimationSample, choice: Choice) -> list[QuantileResult]:
        check_size(sum(rows.n for rows in self.batches), len(problem.names) + 1)
        solution = problem.least_squares()
        vertices = map(QuantileRows(problem, solution, self.batches).fit, self.levels)
        return [
            QuantileResult.of(scores, vcov.estimate(choice, scores, sample), problem=problem, sample=sample)
            for scores in (QuantileScores(problem, solution, vertex) for vertex in vertices)
        ]
