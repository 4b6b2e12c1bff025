"""The residuals of any coefficients, in units that keep their powers within float64's range."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from sumsq.columns import Floats, Rows
from sumsq.exact import Exact, root_scale
from sumsq.formula import spelled
from sumsq.regression.problem import Problem, residual

if TYPE_CHECKING:
    from sumsq.regression.row_product import RowProduct


@dataclass(frozen=True, eq=False)
class Residuals:
    """A fit's residuals, with the powers of two that bring them and the weights near 1."""

    problem: Problem
    beta: Exact
    sse: Fraction

    @cached_property
    def weight(self) -> Fraction:
        """A typical √w."""
        return root_scale(self.problem.weight / self.problem.n)

    @cached_property
    def error(self) -> Fraction:
        """A typical e."""
        return root_scale(self.sse / self.problem.weight)

    @property
    def unit(self) -> Fraction:
        """A typical √w·e: the unit of r."""
        return self.weight * self.error

    def roots(self, rows: Rows) -> Floats:
        """√w in units of `weight`."""
        name = self.problem.design.roles.weights
        if name is None:
            return np.ones(1)
        return np.sqrt(rows.variables[spelled(name)].rounded()) / float(self.weight)

    @cached_property
    def column(self) -> Exact:
        """The column that gives e in units of `error`."""
        return residual(self.beta) * self._scale

    @property
    def _scale(self) -> Fraction | int:
        return 1 / self.error if self.sse else 0

    @cached_property
    def _product(self) -> "RowProduct":
        return self.problem.errors(self.beta, self._scale)

    def scaled(self, rows: Rows) -> Floats:
        """e in units of `error`."""
        return self._product.close(rows, last_to_scale=True).ravel()

    def nearest(self, rows: Rows) -> Floats:
        """e in units of `error`, with every digit."""
        return self._product.nearest(rows, 1.0).ravel()

    def weighted(self, rows: Rows) -> Floats:
        """√w·e"""
        return self.scaled(rows) * self.roots(rows) * float(self.unit)

    @cached_property
    def _prediction(self) -> "RowProduct":
        return self.problem.prediction(self.beta)

    def fitted(self, rows: Rows) -> Floats:
        """The fitted values, to a millionth of a typical residual."""
        values, sizes = self._prediction.rough(rows)
        doubtful = np.flatnonzero(~(sizes * self._prediction.roundoff <= 1e-6 * float(self.error)))
        if len(doubtful):
            values[:, doubtful] = self._prediction.nearest(rows.take(doubtful), float(self.error))
        return values.ravel()
