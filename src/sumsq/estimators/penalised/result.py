"""A penalised fit, with its path and its cross-validation."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from sumsq.estimators.compatibility import Feature
from sumsq.estimators.penalised.shrinkage import Shrinkage
from sumsq.estimators.records import records
from sumsq.estimators.result import Extras, Objective, PenaltyPath, Result, Saved
from sumsq.estimators.settings import numbers
from sumsq.exact import rounded_root
from sumsq.exact.codec import exact_from, exact_to, float_to, texts, typed
from sumsq.formula import Design
from sumsq.formula.rewriting import formula_with
from sumsq.formula.term_names import terms_named
from sumsq.inference.vcov.covariance import Choice
from sumsq.messages import Message, SumsqError, Unavailable, check_choice, listed, quoted
from sumsq.passes import Data, SufficientStatistics
from sumsq.passes.folds import Fold, FoldPlan, checked_folds, checked_seed, folded_pass
from sumsq.regression.problem import Problem
from sumsq.regression.refitting import on_same_sums
from sumsq.regression.sample import EstimationSample
from sumsq.solve.quadratic.penalty import Penalty, ValidationCurve

if TYPE_CHECKING:
    from sumsq.estimators.working import Sheet, Step

MAX_FOLDS = 100  # each keeps sums of its own
RULES = ("min", "1se")


class Validation(NamedTuple):
    plan: FoldPlan
    curve: ValidationCurve
    rule: str


@dataclass(frozen=True, eq=False, kw_only=True)
class Penalised(Result):
    """The minimum of SSE/(2n) plus a penalty on the slopes."""

    objective: "PenalisedSquares"
    shrinkage: Shrinkage
    alpha: float
    validation: Validation | None

    estimator = "penalised"
    plots = ("path",)

    @classmethod
    def of(cls, objective: "PenalisedSquares", shrinkage: Shrinkage, **fields: Any) -> Self:
        """Make the result.

        Any penalty settles every term; with none, the fit is least squares, and may have aliases.
        """
        (alpha,) = objective.alphas
        return cls(
            objective=objective,
            shrinkage=shrinkage,
            alpha=alpha,
            aliases={} if alpha else shrinkage.problem.least_squares().aliases,
            covariance=Unavailable(Message("fit.penalty_no_errors")),
            **fields,
        )

    @classmethod
    def restore(cls, saved: Saved) -> Self:
        state, validation = saved.state, None
        alpha = typed(float, state["alpha"])
        penalty = Penalty(typed(float, state["l1_ratio"]), typed(bool, state["standardize"]))
        if folds := state.get("validation"):
            alphas, mse, std_error = np.array(folds["curve"], np.float64)
            plan = FoldPlan(*(typed(int, folds[name]) for name in FoldPlan._fields))
            curve = ValidationCurve(alphas, mse, std_error, alphas.tolist().index(alpha))
            validation = Validation(plan, curve, typed(str, folds.get("rule", "min")))
        keep, was_chosen = texts(state.get("keep", [])), bool(validation or state.get("was_chosen"))
        return cls.of(
            PenalisedSquares(penalty, (alpha,), keep, was_chosen=was_chosen),
            Shrinkage(saved.problem, penalty, keep),
            beta=exact_from(state["beta"]),
            converged=typed(bool, state["converged"]),
            validation=validation,
            **saved.fields,
        )

    @property
    def method(self) -> Message:
        ratio, standardize = self.shrinkage.penalty
        name = {0.0: "ridge", 1.0: "lasso"}.get(ratio, "elastic_net")
        return Message(f"summary.method.{name}{'' if standardize else '_unstandardised'}", ratio=ratio)

    @property
    def cv_mse(self) -> float:
        return float(self.validation.curve.mse[self.validation.curve.best]) if self.validation else math.nan

    def cv_columns(self) -> dict[str, Any]:
        if self.validation is None:
            raise SumsqError.of("objectives.not_validated")
        alphas, mse, std_error, _ = self.validation.curve
        return {"alpha": alphas, "mse": mse, "std_error": std_error}

    @cached_property
    def path(self) -> PenaltyPath:
        shrinkage = self.shrinkage
        alphas = np.union1d(self.validation.curve.alphas if self.validation else shrinkage.grid, self.alpha)[
            ::-1
        ]
        estimates, deviations = shrinkage.path(alphas), np.full(len(self.estimates), math.nan)
        estimates[alphas == self.alpha] = self.estimates
        deviations[shrinkage.slopes] = list(
            map(rounded_root, shrinkage.net.moments.variances[:-1].fractions())
        )
        return PenaltyPath(
            alphas, estimates, deviations, self.alpha, shrinkage.penalty, bool(self.validation)
        )

    def measures(self) -> dict[str, float]:
        measures = super().measures() | {"alpha": self.alpha, "l1_ratio": self.shrinkage.penalty.l1_ratio}
        return measures | {"cv_mse": self.cv_mse} if self.validation else measures

    def remarks(self) -> list[Message]:
        notes, slopes, names = super().remarks(), self.shrinkage.penalised, self.problem.names
        if self.objective.was_chosen and not self.validation:
            notes.append(Message("notes.warning.penalty_kept", alpha=self.alpha))
        if self.validation:
            (folds, seed), (alphas, *_, best), rule = self.validation
            key = "notes.penalty_chosen" if rule == "min" else "choosing.one_error"
            notes.append(Message(key, count=len(alphas), folds=folds, seed=seed))
            if 0 < best == len(alphas) - 1 and self.alpha:
                notes.append(Message("notes.penalty_least"))
            elif best == 0 and rule == "min" and self.beta.numerators[slopes].any():
                notes.append(Message("notes.penalty_greatest"))
        if self.alpha:
            column = ", ".join(self.design.effect_names) or None
            for term in (quoted(names[j]) for j in self.shrinkage.constant):
                notes.append(
                    Message("notes.penalty_constant", term=term)
                    if column is None
                    else Message("notes.penalty_absorbed", term=term, column=quoted(column))
                )
            if self.dropped:
                notes.append(Message("notes.penalty_zero", count=len(self.dropped), terms=len(slopes)))
            if self.objective.keep:
                notes.append(Message("choosing.unpenalised", terms=listed(self.objective.keep)))
            notes.append(Message("notes.penalty_shrunk"))
        return notes

    @cached_property
    def dropped(self) -> Collection[int]:
        is_sparse = self.alpha and self.shrinkage.penalty.l1_ratio
        return {j for j in self.shrinkage.penalised if not self.beta.numerators[j]} if is_sparse else ()

    @cached_property
    def forecaster(self) -> Result:
        return self.forecaster_among([self])

    def forecaster_among(self, fits: Sequence[Result]) -> Result:
        """The same fit without the terms that all dropped, so that new rows need not have their columns."""
        design, columns = self.design, self.problem.columns
        is_used = [any(fit.beta.numerators[j] for fit in fits) for j in range(len(columns))]
        used = [column.term for column in compress(columns, is_used)]
        terms = [
            term
            for term in design.tested_terms
            if not term.pieces
            or (term.full and not design.intercept)  # whose dummies may stand for the intercept
            or any({*term.pieces} <= {*other.tested.pieces} for other in used)
        ]
        if not any(fit.dropped for fit in fits) or len(terms) in (0, len(design.tested_terms)):
            return self
        sample = on_same_sums(self.sample, formula_with(design, terms))
        if not {*compress(self.names, is_used)} <= {*sample.problem.names} <= {*self.names}:
            return self  # a dropped term had a say in which levels of a kept product get columns
        beta = self.beta[[self.names.index(name) for name in sample.problem.names]]
        return replace(self, problem=sample.problem, sample=sample, beta=beta)

    def worked(self, sheet: "Sheet") -> "Iterator[Step]":
        from sumsq.estimators.penalised.working import worked

        return worked(self.shrinkage, self.alpha, self.beta, sheet)

    def to_dict(self, level: float, extras: Extras) -> dict[str, Any]:
        return super().to_dict(level, extras) | (
            {"cv": records(self.cv_columns())} if self.validation else {}
        )

    def state(self) -> dict[str, Any]:
        """The folds' own sums stay out: those of a small fold would give its rows away."""
        state: dict[str, Any] = {
            "converged": self.converged,
            "alpha": self.alpha,
            "was_chosen": self.objective.was_chosen,
            "keep": list(self.objective.keep),
            **self.shrinkage.penalty._asdict(),
        }
        if self.validation:
            curve = [list(map(float_to, column.tolist())) for column in self.cv_columns().values()]
            state["validation"] = {
                **self.validation.plan._asdict(),
                "rule": self.validation.rule,
                "curve": curve,
            }
        return state | {"beta": exact_to(self.beta)}


@dataclass(frozen=True)
class PenalisedSquares(Objective):
    """SSE/(2n) plus a penalty on the slopes.

    With a `plan`, alpha is the one that predicts held-out rows best.
    """

    penalty: Penalty
    alphas: tuple[float, ...]  # falling. With none, they come from the data.
    keep: tuple[str, ...] = ()  # the terms that are not penalised
    plan: FoldPlan | None = None
    rule: str = "min"
    folds: Sequence[Fold] = field(default=(), compare=False)  # as the first pass has summed them
    was_chosen: bool = field(default=False, compare=False)  # the one alpha comes from cross-validation

    @classmethod
    def of(
        cls,
        alpha: Any,
        l1_ratio: float,
        standardize: bool,
        folds: int | None,
        seed: int | None,
        rule: str | None,
        keep: Sequence[str],
    ) -> Self:
        """Check the settings that `sumsq.elastic_net` documents."""
        remedy, is_validated = Message("objectives.alpha"), alpha is None or bool(np.ndim(alpha))
        alphas = [] if alpha is None else numbers("alpha", alpha, remedy, -math.ulp(0), math.inf)
        if not (isinstance(l1_ratio, Real) and 0 <= l1_ratio <= 1):
            raise SumsqError.of("objectives.l1_ratio", value=quoted(str(l1_ratio)))
        if not is_validated and (folds, seed, rule) != (None, None, None):
            raise SumsqError.of("fit.folds_with_alpha")
        if rule is not None:
            check_choice("rule", rule, RULES)
        folds = 5 if folds is None else checked_folds(folds, MAX_FOLDS)
        seed = 0 if seed is None else checked_seed(seed)
        plan = FoldPlan(folds, seed) if is_validated else None
        penalty = Penalty(float(l1_ratio), bool(standardize))
        return cls(penalty, tuple(sorted(alphas, reverse=True)), tuple(map(str, keep)), plan, rule or "min")

    @property
    def features(self) -> list[Feature]:
        return [Feature.PENALTY, *([Feature.CHOSEN_PENALTY] if self.plan else [])]

    @property
    def needs_rows(self) -> bool:
        return self.plan is not None

    def check_design(self, design: Design) -> None:
        kept = terms_named(design.tested_terms, self.keep)
        if kept and all(term in kept for term in design.tested_terms if term.pieces):
            raise SumsqError.of("choosing.no_candidates")

    def agrees_with(self, other: Objective) -> bool:
        """Two alphas that cross-validation chose need not be equal. The first fit's then stands."""
        if not isinstance(other, PenalisedSquares) or (other.penalty, other.keep) != (
            self.penalty,
            self.keep,
        ):
            return False
        return other.alphas == self.alphas or (other.was_chosen and self.was_chosen)

    def first_pass(self, rows: Data) -> tuple[SufficientStatistics, Objective]:
        if self.plan is None:
            return super().first_pass(rows)
        folded = folded_pass(rows, self.plan)
        return folded.statistics, replace(self, folds=folded.folds)

    def solve(self, problem: Problem, sample: EstimationSample, choice: Choice) -> list[Penalised]:
        shrinkage, objective, validation = Shrinkage(problem, self.penalty, self.keep), self, None
        if self.plan:
            curve = shrinkage.curve(self.folds, np.array(self.alphas) if self.alphas else None)
            curve = curve.within_one_error() if self.rule == "1se" else curve
            objective = PenalisedSquares(
                self.penalty, (float(curve.alphas[curve.best]),), self.keep, was_chosen=True
            )
            validation = Validation(self.plan, curve, self.rule)
        if alpha := objective.alphas[0]:
            slopes, converged = shrinkage.net.minimum(alpha)
            beta = shrinkage.beta(slopes)
        else:
            solution = problem.least_squares()
            beta, converged = solution.spread(solution.beta), True
        fields = {"problem": problem, "sample": sample, "beta": beta, "converged": converged}
        fields |= {"origin": (replace(self, folds=()), problem.design)}
        return [Penalised.of(objective, shrinkage, validation=validation, **fields)]
