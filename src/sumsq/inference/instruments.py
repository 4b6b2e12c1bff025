"""The scores of two-stage least squares, and the tests of its instruments: those of AER's ivreg."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Self

from sumsq.columns import Floats, Rows
from sumsq.exact import Exact, rounded
from sumsq.inference import vcov
from sumsq.inference.distributions import Test, chi2_test, f_test
from sumsq.inference.hypotheses import Wald, squared
from sumsq.inference.scores import Scores
from sumsq.inference.vcov.covariance import Choice, Covariance, without_rows
from sumsq.regression.instruments import Stages
from sumsq.regression.problem import Problem, residual
from sumsq.regression.residuals import Residuals
from sumsq.regression.row_product import RowProduct
from sumsq.regression.sample import EstimationSample
from sumsq.solve import Solution, orthogonalize


@dataclass(frozen=True, eq=False)
class InstrumentedScores(Scores):
    """The scores of the fitted columns X̂, with the residuals of the actual ones. New rows use X."""

    stages: Stages

    has_leverage = False

    @classmethod
    def of(cls, problem: Problem) -> Self:
        stages = Stages(problem)
        return cls(problem, stages.solution, stages)

    def on(self, problem: Problem) -> Self:
        return self.of(problem)

    @cached_property
    def whitening(self) -> RowProduct:
        return self.stages.joint.product(self.stages.fitted * self._size)

    def along(self, directions: Exact) -> RowProduct:
        return self.stages.joint.product(self.stages.fitted @ directions * self._size)

    @cached_property
    def _both(self) -> RowProduct:
        stages = self.stages
        errors = stages.placed(self.residuals.column, [*range(len(self.problem.columns)), -1])
        return stages.joint.product(Exact.hstack(stages.fitted * self._size, errors))

    @cached_property
    def _equations(self) -> RowProduct:
        stages, columns = self.stages, [*range(len(self.problem.columns)), -1]
        terms = stages.placed(Exact.hstack(self.scaled(self.basis), self.residuals.column), columns)
        return stages.joint.product(Exact.hstack(stages.basis * self._size, terms))

    def equations(self, rows: Rows) -> Floats:
        values = self._equations.close(rows, last_to_scale=True) * self.residuals.roots(rows)
        values[:-1] *= self.typical
        return values

    @property
    def equations_shape(self) -> tuple[int, int]:
        count = self.stages.basis.shape[1]
        return count, count + self.rank + 1


@dataclass(frozen=True, eq=False)
class AuxiliaryResiduals(Residuals):
    """The residuals of any one column on others.

    `beta` is the whole combination, that column's share included.
    """

    @cached_property
    def column(self) -> Exact:
        return self.beta[:, None] * (1 / self.error)


@dataclass(frozen=True, eq=False)
class Auxiliary(Scores):
    """A regression that is run only to test its last columns, and so has only their scores."""

    directions: Exact  # an orthonormal basis of what those columns add
    errors: Exact  # the combination of the problem's columns that is the residual
    width: int  # the count of all its columns
    exact: bool  # whether that residual is mere rounding

    @classmethod
    def of(
        cls, joint: Problem, basis: Exact, basis_error: Fraction, given: int, column: int | Exact
    ) -> "Auxiliary":
        """Regress a column, or a combination of them, on a basis that is orthonormal to `basis_error`.

        Its first `given` are not tested.
        """
        gram, count = joint.gram, basis.shape[1] - given
        response = Exact.identity(gram.shape[0])[column] if isinstance(column, int) else column
        theta = response @ gram @ basis
        errors = response - basis @ theta
        sse = (errors @ gram @ errors).at()
        if response.at(-1):
            rounding = joint.is_perfect(errors[:-1] * -1, sse)
        else:
            rounding = bool(sse) and joint.rank_rule(errors[:-1], sse)
        tested = Solution(
            Exact.identity(count + 1), tuple(range(count)), theta[given:], sse, [Fraction(1)] * count
        )
        exact = rounding or sse <= (2 * basis_error) ** 2 * (response @ gram @ response).at()
        return cls(joint, tested, basis[:, given:], errors, basis.shape[1], exact)

    @cached_property
    def residuals(self) -> Residuals:
        return AuxiliaryResiduals(self.problem, self.errors, self.solution.sse)

    @cached_property
    def basis(self) -> Exact:
        return self.directions

    def scaled(self, directions: Exact) -> Exact:
        """These have a row for y already."""
        return directions * self._size

    @property
    def rank(self) -> int:
        return self.width

    @cached_property
    def is_perfect(self) -> bool:
        return self.exact

    def test(self, choice: Choice, sample: EstimationSample) -> Test:
        """F under a covariance.

        A robust one takes a pass over the sample, and without its rows is undefined.
        """
        theta = self.solution.beta
        count = theta.shape[0]
        if self.exact or not count or self.df <= 0:
            return f_test(math.inf, count, self.df)
        return Wald((), theta, self.covariance(choice, sample), False).along(theta, Exact.identity(count))

    def covariance(self, choice: Choice, sample: EstimationSample) -> Covariance:
        return vcov.estimate(choice, self, sample) if choice.needs_rows else without_rows(choice, self)


def first_stages(stages: Stages) -> list[Auxiliary]:
    """Each endogenous column on all the instruments, to test the excluded ones."""
    return [
        Auxiliary.of(stages.joint, stages.basis, stages.basis_error, len(stages.exogenous), j)
        for j in stages.endogenous
    ]


def control_function(stages: Stages) -> Auxiliary:
    """The response on the terms and the first stage's residuals. The test of those is Wu and Hausman's."""
    kept, gram = stages.plain.estimable, stages.joint.gram
    columns = Exact.hstack(stages.placed(Exact.identity(len(kept)), kept), stages.leftovers)
    whitening = orthogonalize(columns.T @ gram @ columns)
    # The first stage's residuals are known only as well as its basis is.
    error = whitening.whitening_error + stages.basis_error
    return Auxiliary.of(stages.joint, columns @ whitening.r_inverse, error, len(kept), -1)


def sargan(stages: Stages, perfect: bool) -> Test:
    """n·R² of the residuals on the instruments. It needs more of those than there are endogenous columns."""
    solution, df = stages.solution, len(stages.excluded) - len(stages.endogenous)
    if perfect or not df:
        return Test(math.nan, math.nan, df)
    errors = residual(solution.spread(solution.beta))
    along = stages.coordinates[:, [*range(len(stages.problem.columns)), -1]] @ errors
    return chi2_test(rounded(stages.problem.n * squared(along), solution.sse), df)


def conditional_f(stages: Stages) -> Iterator[float]:
    """For each endogenous column, Sanderson and Windmeijer's classical F.

    That is the first stage of what the other endogenous columns, once instrumented, leave of it.
    """
    solution, count = stages.solution, len(stages.excluded) - len(stages.endogenous) + 1
    gram, root = stages.problem.gram.among(solution.estimable), solution.r_inverse
    df = stages.problem.df_total - stages.basis.shape[1]
    for i in range(len(stages.exogenous), len(solution.estimable)):
        left, explained = root @ root[i], squared(root[i])
        rest = (left @ gram @ left).at() - explained
        yield rounded(explained * df, rest * count) if rest > 0 and df > 0 else math.inf
