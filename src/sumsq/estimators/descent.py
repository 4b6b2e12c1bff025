"""Least squares by gradient descent, and a result that remembers its way down."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from decimal import ROUND_DOWN, Context
from functools import cached_property
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sumsq.estimators.compatibility import Feature
from sumsq.estimators.ols import beside
from sumsq.estimators.result import Descent, Objective, Result, Saved, Stepping
from sumsq.exact import Exact, NotFinite, rounded
from sumsq.exact.codec import exact_from, exact_to, float_to, typed
from sumsq.formula import same_name
from sumsq.inference.vcov.covariance import Choice
from sumsq.messages import Message, SumsqError, Unavailable, listed, quoted, suggestion
from sumsq.regression.problem import Problem
from sumsq.regression.sample import EstimationSample
from sumsq.solve import Solution
from sumsq.solve.descent import Bowl, Trail, descend

if TYPE_CHECKING:
    from sumsq.estimators.working import Sheet, Step

NEGLIGIBLE = 1e-12  # a momentum that is only the rounding of a round bowl's curvatures


@dataclass(frozen=True, eq=False, kw_only=True)
class Descended(Result):
    """Where the steps of gradient descent ended."""

    objective: "GradientDescent"
    minimum: Solution  # where they were heading
    learning_rate: float
    trail: Trail
    settings: Stepping | None

    estimator = "descent"
    plots = ("loss", "path")

    @classmethod
    def of(cls, minimum: Solution, reached: Exact, **fields: Any) -> Self:
        errors = Unavailable(Message("fit.descent_no_errors"))
        return cls(
            beta=minimum.spread(reached),
            aliases=minimum.aliases,
            covariance=errors,
            minimum=minimum,
            **fields,
        )

    @property
    def method(self) -> Message:
        return Message("summary.method.descent", steps=self.descent.steps)

    @cached_property
    def descent(self) -> Descent:
        return Descent(
            self.trail, self.learning_rate, beside(self, self.minimum, self.converged), self.settings
        )

    @property
    def least_squares_behind(self) -> Result:
        return self.descent.aim

    def remarks(self) -> list[Message]:
        """Say so, where the steps are not those that a student would take by hand."""
        settings, notes = self.settings, super().remarks()
        if settings and (settings.standardize or settings.momentum > NEGLIGIBLE):
            ways = ["standardised"] * settings.standardize + ["momentum"] * (settings.momentum > NEGLIGIBLE)
            notes.append(Message("notes.descent_by_hand", how=Message(f"notes.descent_{'_'.join(ways)}")))
        return notes

    def worked(self, sheet: "Sheet") -> "Iterator[Step]":
        rate = f"{self.learning_rate:.6g}"
        settings = self.settings
        is_plain = self.design.roles.weights is None
        yield Message("explain.descent_objective")
        yield "MSE(b)", "{Σeᵢ²}/{n}" if is_plain else "{Σwᵢeᵢ²}/{Σwᵢ}"
        if settings is None:
            yield Message("explain.descent_unrecorded", rate=rate)
        else:
            scaled = "standardised" if self.design.intercept else "scaled"
            yield Message(f"explain.descent_{scaled if settings.standardize else 'raw'}")
            if settings.momentum > NEGLIGIBLE:
                yield Message("explain.descent_momentum", rate=rate, momentum=f"{settings.momentum:.6g}")
                yield "u", "θ(t) + μ·(θ(t) − θ(t − 1))"
                yield "θ(t + 1)", "u − η·∇MSE(u)"
            else:
                yield Message("explain.descent_plain", rate=rate)
                yield "θ(t + 1)", "θ(t) − η·∇MSE(θ(t))"
            yield from self._first_step(sheet, settings) if self.descent.steps else ()
        first, last = (f"{self.trail.losses[i]:.6g}" for i in (0, -1))
        key = "descent_losses" if is_plain else "descent_losses_weighted"
        yield Message(f"explain.{key}", first=first, last=last, steps=self.descent.steps)
        if self.converged:
            yield Message("explain.descent_arrived")
        else:
            key = "descent_diverged" if self.descent.has_diverged else "descent_short"
            yield Message(f"explain.{key}", sse=f"{rounded(self.sse):.6g}")

    def _first_step(self, sheet: "Sheet", settings: Stepping) -> "Iterator[Step]":
        from sumsq.estimators.working import MAX_TABULATED, TermTable

        kept, start = self.minimum.estimable, Exact.of_floats(self.trail.points[0])
        means = self.problem.gram.among([*kept, -1]) * (1 / self.problem.weight)
        bowl = Bowl(means, settings.standardize, self.design.intercept)
        rate = sheet.figure(self.learning_rate)
        gradient = (means[:-1, :-1] @ start - means[:-1, -1]) @ bowl.basis * 2
        before, slopes = (
            list(map(sheet.figure, values.fractions()[:MAX_TABULATED]))
            for values in (bowl.coordinates(start), gradient)
        )
        after = [sheet.figure(theta - rate * slope) for theta, slope in zip(before, slopes, strict=True)]
        yield Message("explain.descent_first_step")
        yield TermTable(kept[:MAX_TABULATED], {"θ(0)": before, "∇MSE": slopes, "θ(1)": after})

    def measures(self) -> dict[str, float]:
        of_descent = {
            "steps": self.descent.steps,
            "learning_rate": self.learning_rate,
            "converged": self.converged,
        }
        return super().measures() | of_descent

    def _stopped_short(self) -> Message:
        if self.descent.has_diverged:
            first, last = self.trail.losses[[0, -1]].tolist()
            return Message("notes.warning.descent_diverged", steps=self.descent.steps, first=first, last=last)
        return Message("notes.warning.descent_short", steps=self.descent.steps)

    def state(self) -> dict[str, Any]:
        return {
            "reached": exact_to(self.beta[list(self.minimum.estimable)]),
            "objective": asdict(self.objective),
            "converged": self.converged,
            "learning_rate": self.learning_rate,
            "settings": self.settings and self.settings._asdict(),
            "trail": [list(map(float_to, row)) for row in np.column_stack(self.trail).tolist()],
        }

    @classmethod
    def restore(cls, saved: Saved) -> Self:
        state, minimum, settings = saved.state, saved.problem.least_squares(), None
        rows = np.array(state["trail"], np.float64).reshape(-1, len(minimum.estimable) + 2)
        if stepping := state.get("settings"):
            settings = Stepping(typed(bool, stepping["standardize"]), typed(float, stepping["momentum"]))
        # Formats 1 and 2 kept only how the steps were taken.
        earlier = (
            {"standardize": settings.standardize, "accelerate": settings.momentum > 0} if settings else {}
        )
        return cls.of(
            minimum,
            exact_from(state["reached"]),
            objective=GradientDescent(**state.get("objective", earlier)),
            converged=typed(bool, state["converged"]),
            learning_rate=typed(float, state["learning_rate"]),
            trail=Trail(rows[:, 0].astype(np.int64), rows[:, 1], rows[:, 2:]),
            settings=settings,
            **saved.fields,
        )


@dataclass(frozen=True)
class GradientDescent(Objective):
    """MSE, by steps down the bowl that the sums give. `sumsq.gradient_descent` documents the settings."""

    learning_rate: float | None = None
    accelerate: bool = True
    standardize: bool = True
    start: Any = None
    max_steps: int = 100_000
    tolerance: float = 1e-10
    diverge: bool = False

    features = (Feature.DESCENT,)

    def __post_init__(self) -> None:
        rate = 1 if self.learning_rate is None else self.learning_rate
        for name, value in ("learning_rate", rate), ("tolerance", self.tolerance):
            if not (isinstance(value, Real) and 0 < value < math.inf):
                raise SumsqError.of("options.positive", name=name, value=quoted(str(value)))
        if not (isinstance(self.max_steps, Integral) and self.max_steps >= 0):
            raise SumsqError.of("options.max_steps", value=quoted(str(self.max_steps)))
        if self.diverge and self.learning_rate is None:
            raise SumsqError.of("options.diverge_needs_rate")

    def solve(self, problem: Problem, sample: EstimationSample, choice: Choice) -> list[Descended]:
        minimum, start = problem.least_squares(), _start(self.start, problem.names)
        if not minimum.estimable:
            raise SumsqError.of("fit.descent_no_terms")
        means = problem.gram.among([*minimum.estimable, -1]) * (1 / problem.weight)
        bowl = Bowl(means, self.standardize, problem.design.intercept)
        try:
            with np.errstate(over="ignore", invalid="ignore"):
                rate, momentum = self._rate_and_momentum(bowl)
                limits: dict[str, Any] = {"limit": self.max_steps, "tolerance": self.tolerance}
                first = start[list(minimum.estimable)]
                beta, converged, trail = descend(
                    bowl, first, minimum.beta, rate=rate, momentum=momentum, **limits
                )
                if self.diverge and not np.isfinite(trail.losses).all():
                    raise NotFinite
        except NotFinite:
            raise SumsqError.of("fit.descent_overflow") from None
        result = Descended.of(
            minimum,
            beta,
            objective=self._plain(start, problem.names),
            problem=problem,
            sample=sample,
            converged=converged,
            learning_rate=rate,
            trail=trail,
            settings=Stepping(bool(self.standardize), momentum),
        )
        return [result]

    def _rate_and_momentum(self, bowl: Bowl) -> tuple[float, float]:
        """Choose the rate and the momentum, or check the user's rate.

        Raises NotFinite if float64 cannot hold the bowl.
        """
        if not (np.isfinite(bowl.hessian).all() and bowl.hessian.diagonal().min() > 1e-300):
            raise NotFinite
        asked, momentum = self.learning_rate, bowl.best_momentum if self.accelerate else 0.0
        if asked is None:
            return bowl.safe_rate, momentum
        if not self.diverge and asked >= (edge := bowl.stable_rate(momentum) * (1 - 1e-12)):
            stable = float(Context(prec=4, rounding=ROUND_DOWN).create_decimal(edge))
            raise SumsqError.of("fit.descent_diverges", rate=float(asked), stable=stable, safe=bowl.safe_rate)
        return float(asked), momentum

    def _plain(self, start: Exact, names: Sequence[str]) -> "GradientDescent":
        """The same settings as JSON values, with the start by name, since an update may add terms."""
        return GradientDescent(
            self.learning_rate and float(self.learning_rate),
            bool(self.accelerate),
            bool(self.standardize),
            {name: value for name, value in zip(names, start.floats().tolist(), strict=True) if value},
            int(self.max_steps),
            float(self.tolerance),
            bool(self.diverge),
        )


def _start(start: Any, names: tuple[str, ...]) -> Exact:
    """Read the starting coefficients: none, a sequence, or a mapping by name."""
    values: Any = [0.0] * len(names) if start is None or isinstance(start, Mapping) else start
    for name in start if isinstance(start, Mapping) else ():
        if (place := same_name(str(name), names)) is None:
            raise SumsqError.of(
                "options.start_term", name=quoted(str(name)), offer=suggestion(str(name), names)
            )
        values[place] = start[name]
    try:
        return Exact.of_floats(np.array(values, np.float64).reshape(len(names)))
    except (NotFinite, TypeError, ValueError):
        raise SumsqError.of("options.start", terms=listed(names)) from None
