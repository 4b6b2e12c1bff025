"""The scores of an estimator that works out its covariance by a formula of its own."""

from dataclasses import dataclass
from functools import cached_property

from sumsq.exact import Exact
from sumsq.inference.scores import Scores
from sumsq.messages import Message, Unavailable
from sumsq.regression.residuals import Residuals


@dataclass(frozen=True, eq=False)
class GivenScores(Scores):
    beta: Exact
    matrix: Exact | None  # the covariance of the estimable coefficients, if there is one
    more_parameters: int = 0  # that were estimated beside those

    usual_kind = "given"
    has_leverage = is_linear = False

    @cached_property
    def residuals(self) -> Residuals:
        return Residuals(self.problem, self.beta, self.problem.sse(self.beta))

    @property
    def df(self) -> int:
        return max(super().df - self.more_parameters, 0)

    @cached_property
    def usual_meat(self) -> Exact | Unavailable:
        """W⁻¹·V·W⁻ᵀ, where W⁻¹ is W'·X'X."""
        if self.matrix is None:
            return Unavailable(Message("notes.saturated"))
        inverse = self.solution.r_inverse.T @ self.problem.gram.among(list(self.solution.estimable))
        return inverse @ self.matrix @ inverse.T
