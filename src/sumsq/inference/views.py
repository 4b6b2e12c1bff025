"""Where each kind of plot puts a row. Each view is a picklable job for `scatter.gather`."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from sumsq.columns import Floats, Form, Rows
from sumsq.formula import Clean, form
from sumsq.inference.cloud import Cloud
from sumsq.inference.curve import Axis
from sumsq.inference.distributions import special
from sumsq.inference.problem import Problem, residual
from sumsq.inference.rows import Effects, Product
from sumsq.inference.scatter import Sight
from sumsq.inference.whitened import Scales, Whitener
from sumsq.sums import Exact, on_labels, root_scale

QUANTILES = 1 << 14  # cells in which many residuals are counted, in place of sorting them


def values_of(problem: Problem, column: Form, effects: Effects | None = None) -> Product:
    """A column on rows, plus any constant for each level of the fixed effect."""
    return Product(*on_labels([column], Exact.of([[1]])), problem.tally.spans, effects)


@dataclass(frozen=True, eq=False)
class Errors:
    """The residuals of any estimator, and its fitted values."""

    scales: Scales
    beta: Exact

    @cached_property
    def _residual(self) -> Product:
        return self.scales.problem.product(self.scales.residual(self.beta))

    @cached_property
    def _fitted(self) -> Product:
        return self.scales.problem.prediction(self.beta)

    def weighted(self, rows: Rows) -> Floats:
        """√w·e"""
        return self._residual.close(rows).ravel() * self.scales.roots(rows) * float(self.scales.unit)

    def fitted(self, rows: Rows) -> Floats:
        """In plain float64, unless that would move a point by enough to see."""
        values, sizes = self._fitted.rough(rows)
        doubtful = np.flatnonzero(~(sizes * self._fitted.roundoff <= 1e-6 * float(self.scales.error)))
        if len(doubtful):
            values[:, doubtful] = self._fitted.nearest(rows.take(doubtful), float(self.scales.error))
        return values.ravel()


@dataclass(frozen=True, eq=False)
class TrendView:
    """The one variable, against what the terms are fitted to: y less any offset and fixed effect."""

    errors: Errors
    axis: Axis
    column: str  # the variable's, as the source spells it

    @cached_property
    def _height(self) -> Product:
        problem = self.errors.scales.problem
        return values_of(problem, problem.design.target, problem.effects(residual(self.errors.beta) * -1))

    def __call__(self, clean: Clean) -> list[Sight]:
        rows, numbers = clean.rows, clean.batch.numbers[self.column]
        x = self.axis.places(numbers if clean.positions is None else numbers.take(clean.positions))
        level = next((rows.factors[name] for name in self.errors.scales.problem.design.factors), None)
        return [Sight(x, self._height.rough(rows)[0][0], np.abs(self.errors.weighted(rows)), level)]


@dataclass(frozen=True, eq=False)
class LineView:
    """A line's one term, less a centre, against its residual."""

    problem: Problem
    beta: Exact
    centre: Fraction

    def __call__(self, clean: Clean) -> list[Sight]:
        matrix = Exact.beside(Exact.of([-self.centre, 1, 0]), residual(self.beta))
        x, e = self.problem.product(matrix).nearest(clean.rows, 0.0)
        return [Sight(x, e, np.abs(e))]


@dataclass(frozen=True, eq=False)
class FittedView:
    """The fitted value, against the actual one."""

    errors: Errors

    @cached_property
    def _actual(self) -> Product:
        problem = self.errors.scales.problem
        return values_of(problem, form(problem.design.outcome))

    def __call__(self, clean: Clean) -> list[Sight]:
        rows = clean.rows
        actual = self._actual.rough(rows)[0][0]
        return [Sight(self.errors.fitted(rows), actual, np.abs(self.errors.weighted(rows)))]


@dataclass(frozen=True, eq=False)
class DiagnosticView:
    """The panels of R's plot.lm. All but "residuals" are for least squares, and need its whitener."""

    errors: Errors
    whitener: Whitener | None
    panels: Sequence[str]

    def __call__(self, clean: Clean) -> list[Sight]:
        rows, fitted = clean.rows, self.errors.fitted(clean.rows)
        e = self.errors.weighted(rows)
        sights = {"residuals": Sight(fitted, e, np.abs(e))}
        if self.whitener:
            influence = self.whitener.influence(rows)
            z = influence["standardized"]
            # On the scale of asinh, one wild residual does not squeeze all the others into one cell.
            sights["qq"] = Sight(np.arcsinh(z), np.zeros(rows.n), np.abs(z), cells=(QUANTILES, 1))
            sights["scale"] = Sight(fitted, np.sqrt(np.abs(z)), np.abs(z))
            sights["leverage"] = Sight(influence["leverage"], z, influence["cooks_distance"])
        return [sights[panel] for panel in self.panels]


def normal_quantiles(cloud: Cloud) -> tuple[Floats, Floats]:
    """From the "qq" cloud: the sorted residuals, after the normal quantiles of their ranks. R's qqnorm."""
    x, _, count = cloud.masses()
    order, n = np.argsort(x, kind="stable"), count.sum()
    ranks, a = count[order].cumsum() - (count[order] - 1) / 2, 3 / 8 if n <= 10 else 1 / 2
    return special().ndtri((ranks - a) / (n + 1 - 2 * a)), np.sinh(x[order])


@dataclass(frozen=True, eq=False)
class AddedView:
    """For each of some columns: what the other terms leave of it, against what they leave of y.

    The first is X·a/a_j, for column j of (X'X)⁻¹ as a. The second is e + β_j times the first, so the slope of
    the cloud is the coefficient (Frisch–Waugh–Lovell).
    """

    errors: Errors
    whitener: Whitener
    columns: Sequence[int]

    @cached_property
    def _parts(self) -> tuple[Product, Floats]:
        problem, root = self.whitener.problem, self.whitener.solution.spread(self.whitener.solution.root)
        vectors, units = [], []
        for j in self.columns:
            a = root @ root[j]
            units.append(root_scale(1 / (a.at(j) * problem.weight)))
            vectors.append(Exact.beside(a[None], Exact.zeros(1)).T * (1 / (a.at(j) * units[-1])))
        matrix = Exact.beside(*vectors, self.errors.scales.residual(self.errors.beta))
        return problem.product(matrix), np.array([*units, self.errors.scales.error], np.float64)

    def __call__(self, clean: Clean) -> list[Sight]:
        product, units = self._parts
        *left, e = product.close(clean.rows) * units[:, None]
        distance, slopes = (
            np.abs(e) * self.errors.scales.roots(clean.rows),
            self.errors.beta[list(self.columns)],
        )
        return [Sight(x, e + b * x, distance) for x, b in zip(left, slopes.floats(), strict=True)]
