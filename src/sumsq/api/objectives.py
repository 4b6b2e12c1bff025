"""The fits of the estimators other than plain least squares."""

import math
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from sumsq.api.fit import Fit
from sumsq.api.inference import ModelWithErrors
from sumsq.api.members import Model
from sumsq.api.several import Fits
from sumsq.api.tables import shown, table
from sumsq.estimators.several import Results
from sumsq.messages import NotOffered, available, quoted

if TYPE_CHECKING:
    from sumsq.api.frames import EstimateTable, Table
    from sumsq.estimators.constrained import Constrained
    from sumsq.estimators.descent import Descended
    from sumsq.estimators.huber import Huber
    from sumsq.estimators.instrumented import TwoStage
    from sumsq.estimators.penalised.result import Penalised
    from sumsq.estimators.quantile.result import QuantileResult


class InstrumentedFit(Fit):
    """The result of `sumsq.ols` for a formula like y ~ x | p ~ z: two-stage least squares."""

    _result: "TwoStage"

    @property
    def df_residual(self) -> int:
        """The residual degrees of freedom: n less the coefficients that were estimated, absorbed ones too."""
        return self._result.scores.df

    @property
    def first_stage_f(self) -> float:
        """The F of the excluded instruments, under the covariance in use; of several terms, the least."""
        return self._result.first_stage_f

    def first_stage(self) -> Any:
        """The fit of the endogenous term on the other terms and the instruments; for several, `Fits`."""
        from sumsq.estimators.first_stage import first_stage

        stage = first_stage(self._result)
        return Fits(list(map(Fit, stage.fits))) if isinstance(stage, Results) else Fit(stage)

    def anderson_rubin(self, level: float = 0.95) -> "EstimateTable":
        """A table of Anderson and Rubin's interval, which holds however weak the instruments are.

        It may be unbounded, or two rays with a row for each. Its p-value is of a coefficient of 0.
        """
        return shown(self._result.anderson_rubin(level), self._result)

    def diagnostics(self, lags: int = 1) -> "Table":
        """A table of each first-stage F, and the tests of Wu–Hausman and Sargan: AER's diagnostics."""
        return super().diagnostics(lags)

    def augment(self) -> "Table":
        """A table with a row for each of the input's: its fitted value and its residual."""
        return Model.augment(self)


def _withheld(name: str) -> property:
    def refuse(_: InstrumentedFit) -> NoReturn:
        raise NotOffered.of("instruments.not_offered", name=quoted(name))

    return property(refuse, doc="This belongs to plain least squares, and is refused under instruments.")


# What least squares has is refused, unless it is named here or above as valid under instruments too.
SHARED = {"sigma", "adj_r2", "within_r2", "f", "f_test", "std_coef"}
for member in vars(Fit).keys() - vars(InstrumentedFit).keys() - SHARED:
    if not member.startswith("_"):
        setattr(InstrumentedFit, member, _withheld(member))
for member in ("chi2", "chi2_test"):
    setattr(InstrumentedFit, member, _withheld(member))


class ConstrainedFit(ModelWithErrors):
    """The result of `sumsq.ols` with `subject_to`. Under an inequality it has no standard errors."""

    _result: "Constrained"

    @property
    def converged(self) -> bool:
        """Whether the solver reached the minimum within its limit of steps."""
        return self._result.converged

    @property
    def df_residual(self) -> int:
        """The residual degrees of freedom, of which each independent equality gives one back."""
        available(self._result.covariance)
        assert self._result.scores
        return self._result.scores.df

    @property
    def binding(self) -> tuple[str, ...]:
        """The constraints that hold with equality."""
        return self._result.binding

    def constraints(self) -> "Table":
        """A table with a row for each constraint: whether it binds, the room it leaves, and its multiplier.

        That is the rate at which SSE rises as an inequality tightens, or as an equality's constant grows.
        """
        return table("constraints", self._result.constraint_columns())


class QuantileFit(ModelWithErrors):
    """The result of `sumsq.quantile` for one q."""

    _result: "QuantileResult"

    @property
    def q(self) -> float:
        """The quantile that was fitted: 0.5 for the median."""
        return self._result.quantile

    @property
    def converged(self) -> bool:
        """Whether the solver reached the minimum within its limit of steps."""
        return self._result.converged

    @property
    def check_loss(self) -> float:
        """The minimum of Σ w·ρ_q(e). For the median it is half of Σ w·|e|."""
        return self._result.vertex.loss

    @property
    def pseudo_r2(self) -> float:
        """Koenker and Machado's R¹: 1 − the loss over that of a constant, or of zero with no intercept."""
        return self._result.vertex.pseudo_r2


class HuberFit(ModelWithErrors):
    """The result of `sumsq.huber`."""

    _result: "Huber"

    @property
    def scale(self) -> float:
        """The robust spread of the residuals: the median of their sizes, over 0.6745."""
        return self._result.scores.scale

    @property
    def converged(self) -> bool:
        """Whether the weights settled within the limit of passes."""
        return self._result.converged


class PenalisedFit(Model):
    """The result of `sumsq.ridge`, `sumsq.lasso` and `sumsq.elastic_net`."""

    _result: "Penalised"

    @property
    def converged(self) -> bool:
        """Whether the solver reached the minimum within its limit of steps."""
        return self._result.converged

    @property
    def alpha(self) -> float:
        """The strength of the penalty: the one given, or the one that cross-validation chose."""
        return self._result.alpha

    @property
    def l1_ratio(self) -> float:
        """The lasso's share of the penalty: 0 for ridge, and 1 for the lasso."""
        return self._result.shrinkage.penalty.l1_ratio

    @property
    def cv_mse(self) -> float:
        """The weighted mean of e² over the held-out rows, at this alpha. NaN if alpha was given."""
        return self._result.cv_mse

    @property
    def cv(self) -> "Table":
        """A table of each alpha that was tried, with the error on held-out rows and its standard error."""
        return table("cv", self._result.cv_columns())

    @property
    def path(self) -> "Table":
        """A table with a row for each alpha and term: its estimate, and that times the term's deviation."""
        path, names = self._result.path, self._result.problem.names
        return table(
            "path",
            {
                "alpha": path.alphas.repeat(len(names)),
                "term": names * len(path.alphas),
                "estimate": path.estimates.ravel(),
                "standardized": (path.estimates * path.deviations).ravel(),
            },
        )

    def augment(self) -> "Table":
        """A table of each input row's fitted value and residual, and its fold if it has just one."""
        validation = self._result.validation
        if validation is None or self._result.design.frequency:
            return super().augment()
        folds, used = np.full(len(self.fitted), math.nan), np.flatnonzero(~np.isnan(self.fitted))
        for fold, members in enumerate(validation.plan.members(0, len(used))):
            folds[used[members]] = fold
        return self._augmented({"fold": [None if math.isnan(fold) else int(fold) for fold in folds.tolist()]})


class DescentFit(Model):
    """The result of `sumsq.gradient_descent`: a model that remembers its way down."""

    _result: "Descended"

    @property
    def converged(self) -> bool:
        """Whether the steps reached the least-squares coefficients, to the tolerance."""
        return self._result.converged

    @property
    def steps(self) -> int:
        """The count of steps that were taken."""
        return self._result.descent.steps

    @property
    def learning_rate(self) -> float:
        """The size of a step: the one given, or else 1 over the largest curvature of MSE."""
        return self._result.learning_rate

    def history(self) -> "Table":
        """A table of the MSE and the coefficients at each step, from 0. Past step 1,000 the rows thin out."""
        result = self._result
        names = [result.problem.names[j] for j in result.minimum.estimable]
        names = [f"coef[{name}]" if name in ("step", "mse") else name for name in names]
        steps, losses, points = result.trail
        return table(
            "history",
            {"step": steps, "mse": losses, **dict(zip(names, points.T, strict=True))},
            own=tuple(names),
        )
