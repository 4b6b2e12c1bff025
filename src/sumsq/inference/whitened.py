"""Rows in the coordinates where nothing cancels any more.

With W'·X'X·W = I, a row x becomes q = √w·W'x, and its residual r = √w·e. Its leverage is |q|², its score is
r·q, and the bread of every sandwich is W. Shifting or rescaling a predictor changes none of these.
"""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from sumsq.columns import Floats, Rows
from sumsq.formula import spelled
from sumsq.inference.problem import Problem, residual
from sumsq.inference.rows import Product
from sumsq.solve import Solution
from sumsq.sums import Exact, root_scale, rounded_root

FULL = 1 - 2.0**-32  # a leverage above this is 1, as far as its accuracy can tell


@dataclass(frozen=True, eq=False)
class Scales:
    """Powers of two that bring a fit's weights and residuals near 1, so that their powers stay in range."""

    problem: Problem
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

    def residual(self, beta: Exact) -> Exact:
        """The column that gives e in units of `error`."""
        return residual(beta) * (1 / self.error if self.sse else 0)


@dataclass(frozen=True, eq=False)
class Whitener:
    problem: Problem
    solution: Solution

    @cached_property
    def scales(self) -> Scales:
        return Scales(self.problem, self.solution.sse)

    @cached_property
    def _size(self) -> Fraction:
        return root_scale(self.problem.weight)

    @cached_property
    def _directions(self) -> Exact:
        """W, scaled so that W'x is typically near 1, with a last row of zeros for y."""
        root = self.solution.spread(self.solution.root) * self._size
        return Exact.beside(root.T, Exact.zeros(root.shape[1])).T

    @cached_property
    def _both(self) -> Product:
        beta = self.solution.spread(self.solution.beta)
        return self.problem.product(Exact.beside(self._directions, self.scales.residual(beta)))

    @cached_property
    def _alone(self) -> Product:
        return self.problem.product(self._directions)

    def rows(self, rows: Rows) -> tuple[Floats, Floats]:
        """q, with a row for each kept column, and r in units of `scales.unit`."""
        values, roots = self._both.close(rows), self.scales.roots(rows)
        values[:-1] *= roots * float(self.scales.weight / self._size)
        values[-1] *= roots
        return values[:-1], values[-1]

    def new(self, rows: Rows) -> Floats:
        """q for rows that have no response, at a typical weight."""
        return self._alone.close(rows) * float(self.scales.weight / self._size)

    def leverage(self, rows: Rows, q: Floats, weighted: bool = True) -> Floats:
        total = np.zeros(rows.n)
        for each in q:
            total += each * each
        if absorbed := self.problem.absorbed:
            own = self.scales.roots(rows) ** 2 if weighted else 1.0
            total += (
                own
                * float(self.scales.weight**2)
                / absorbed.weights[absorbed.places(rows.factors[absorbed.name])]
            )
        return total

    @property
    def df(self) -> int:
        return self.problem.freedom - len(self.solution.kept)

    @cached_property
    def sigma(self) -> float:
        """In units of `scales.unit`."""
        return rounded_root(self.solution.sse, self.scales.unit**2 * self.df)

    def influence(self, rows: Rows) -> dict[str, Floats]:
        """R's hatvalues, rstandard, rstudent and cooks.distance, the last three undefined at leverage 1."""
        q, r = self.rows(rows)
        leverage = self.leverage(rows, q)
        leverage[leverage > FULL] = 1
        with np.errstate(all="ignore"):
            standard = np.where(leverage < 1, r / (self.sigma * np.sqrt(1 - leverage)), np.nan)
            left = np.maximum(self.df - standard**2, 0) if self.df > 1 else np.nan
            return {
                "leverage": leverage,
                "standardized": standard,
                "studentized": standard * np.sqrt((self.df - 1) / left),
                "cooks_distance": standard**2 * leverage / ((1 - leverage) * (self.problem.n - self.df)),
            }
