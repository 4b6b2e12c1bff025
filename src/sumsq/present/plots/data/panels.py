"""Where each kind of plot puts a row. Each view is a picklable job for `gather`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from statistics import NormalDist

import numpy as np

from sumsq.columns import Floats, Form, Labels, Selection
from sumsq.exact import Exact, root_scale
from sumsq.formula import ModelFrame, Reader, form
from sumsq.inference.scores import Scores
from sumsq.present.plots.data.curve import Axis, Height
from sumsq.present.plots.data.gather import Coordinates
from sumsq.present.plots.data.scatter import ScatterData
from sumsq.regression.effects.constants import LevelEffects
from sumsq.regression.problem import Problem, residual
from sumsq.regression.residuals import Residuals
from sumsq.regression.row_product import RowProduct
from sumsq.sums import on_labels

QUANTILES = 1 << 14  # cells in which many residuals are counted, in place of sorting them
GOLDEN = (5**0.5 - 1) / 2  # whose multiples fill an interval more evenly than random numbers do


def values_of(problem: Problem, column: Form, effects: Sequence[LevelEffects] = ()) -> RowProduct:
    """A column on rows, plus any constant for each level of the fixed effect."""
    return RowProduct(*on_labels([column], Exact.of([[1]])), problem.statistics.spans, effects)


@dataclass(frozen=True, eq=False)
class RowHeights:
    """The height of each row: y less any offset and fixed effect, or what is inside a logarithm."""

    residuals: Residuals
    height: Height
    reader: Reader

    @cached_property
    def _target(self) -> RowProduct:
        problem = self.residuals.problem
        return values_of(
            problem, problem.design.target, problem.level_effects(residual(self.residuals.beta) * -1)
        )

    def heights(self, frame: ModelFrame) -> Floats:
        if self.height.base:  # not exp(log(y)), which could cross the edge of a density's cell
            return self.reader.evaluator(frame).value(self.residuals.problem.design.response.children[0])
        return np.asarray(self._target.rough(frame.rows)[0][0])

    def distances(self, frame: ModelFrame) -> Floats:
        return np.abs(self.residuals.weighted(frame.rows))


@dataclass(frozen=True, eq=False)
class TrendView:
    """The one variable, against the response."""

    response: RowHeights
    axis: Axis
    category: str | None
    logs: tuple[bool, bool]

    def __call__(self, frame: ModelFrame) -> list[Coordinates]:
        batch, response, reader = frame.batch, self.response, self.response.reader
        rows: Selection = slice(None) if frame.positions is None else frame.positions
        x = self.axis.places(batch.numbers[reader.numbers[self.axis.column][0]].take(rows))
        columns = {**reader.texts, **reader.labels}
        level = None if self.category is None else batch.labels[columns[self.category]].take(rows)
        return [Coordinates(x, response.heights(frame), response.distances(frame), level, logs=self.logs)]


@dataclass(frozen=True, eq=False)
class MeansView:
    """Each level of a category as a strip of points, beside one another for the levels of any second."""

    response: RowHeights
    log: bool

    @property
    def _levels(self) -> list[tuple[str, Sequence[str]]]:
        problem = self.response.residuals.problem
        return [(name, problem.levels[name]) for name in problem.design.factors]

    @property
    def width(self) -> float:
        """The width of the room for one strip, where the levels of the first category are 1 apart."""
        return 0.8 / max([len(levels) for _, levels in self._levels[1:]], default=1)

    def centres(self, factors: Mapping[str, Labels]) -> Floats:
        places = []
        for name, levels in self._levels:
            known = {level: i for i, level in enumerate(levels)}
            places.append(
                np.array([known.get(level, 0.0) for level in factors[name].levels])[factors[name].codes]
            )
        centres: Floats = places[0] + sum((place + 0.5) * self.width - 0.4 for place in places[1:])
        return centres

    def __call__(self, frame: ModelFrame) -> list[Coordinates]:
        rows = frame.rows
        x = self.centres(rows.factors) + ((0.5 + np.arange(rows.n) * GOLDEN) % 1 - 0.5) * self.width / 2
        y, distance = self.response.heights(frame), self.response.distances(frame)
        second = next((rows.factors[name] for name, _ in self._levels[1:]), None)
        return [Coordinates(x, y, distance, second, logs=(False, self.log))]


@dataclass(frozen=True, eq=False)
class LineView:
    """A line's one term, less a centre, against its residual."""

    problem: Problem
    beta: Exact
    centre: Fraction

    def __call__(self, frame: ModelFrame) -> list[Coordinates]:
        matrix = Exact.hstack(Exact.of([-self.centre, 1, 0]), residual(self.beta))
        x, e = self.problem.product(matrix).nearest(frame.rows, 0.0)
        return [Coordinates(x, e, np.abs(e))]


@dataclass(frozen=True, eq=False)
class FittedView:
    """The fitted value, against the actual one."""

    residuals: Residuals

    @cached_property
    def _actual(self) -> RowProduct:
        problem = self.residuals.problem
        return values_of(problem, form(problem.design.outcome))

    def __call__(self, frame: ModelFrame) -> list[Coordinates]:
        rows = frame.rows
        actual = self._actual.rough(rows)[0][0]
        return [Coordinates(self.residuals.fitted(rows), actual, np.abs(self.residuals.weighted(rows)))]


@dataclass(frozen=True, eq=False)
class DiagnosticView:
    """The panels of R's plot.lm. All but "residuals" are for least squares, and need its scores."""

    residuals: Residuals
    scores: Scores | None
    panels: Sequence[str]
    shift: float = 0  # of the fitted values, as of dates to the epoch of the axes

    def __call__(self, frame: ModelFrame) -> list[Coordinates]:
        rows, fitted = frame.rows, self.residuals.fitted(frame.rows) + self.shift
        e = self.residuals.weighted(rows)
        by_panel = {"residuals": Coordinates(fitted, e, np.abs(e))}
        if self.scores:
            influence = self.scores.influence(rows)
            z = influence["standardized"]
            # On the scale of asinh, one wild residual does not squeeze all the others into one cell.
            by_panel["qq"] = Coordinates(np.arcsinh(z), np.zeros(rows.n), np.abs(z), cells=(QUANTILES, 1))
            by_panel["scale"] = Coordinates(fitted, np.sqrt(np.abs(z)), np.abs(z))
            by_panel["leverage"] = Coordinates(influence["leverage"], z, influence["cooks_distance"])
        return [by_panel[panel] for panel in self.panels]


def normal_quantiles(cloud: ScatterData) -> tuple[Floats, Floats]:
    """From the "qq" cloud: the sorted residuals, after the normal quantiles of their ranks. R's qqnorm."""
    x, _, count = cloud.masses()
    order, n = np.argsort(x, kind="stable"), count.sum()
    ranks, a = count[order].cumsum() - (count[order] - 1) / 2, 3 / 8 if n <= 10 else 1 / 2
    shares = (ranks - a) / (n + 1 - 2 * a)
    return np.array(list(map(NormalDist().inv_cdf, shares.tolist()))), np.sinh(x[order])


@dataclass(frozen=True, eq=False)
class AddedView:
    """For each of some columns: what the other terms leave of it, against what they leave of y.

    The first is X·a/a_j, for column j of (X'X)⁻¹ as a. The second is e + β_j times the first, so the slope of
    the cloud is the coefficient (Frisch–Waugh–Lovell).
    """

    residuals: Residuals
    scores: Scores
    columns: Sequence[int]

    @cached_property
    def _parts(self) -> tuple[RowProduct, Floats]:
        problem, root = self.scores.problem, self.scores.solution.spread(self.scores.solution.r_inverse)
        vectors, units = [], []
        for j in self.columns:
            a = root @ root[j]
            units.append(root_scale(1 / (a.at(j) * problem.weight)))
            vectors.append(Exact.hstack(a[None], Exact.zeros(1)).T * (1 / (a.at(j) * units[-1])))
        matrix = Exact.hstack(*vectors, self.residuals.column)
        return problem.product(matrix), np.array([*units, self.residuals.error], np.float64)

    def __call__(self, frame: ModelFrame) -> list[Coordinates]:
        product, units = self._parts
        *left, e = product.close(frame.rows) * units[:, None]
        distance = np.abs(e) * self.residuals.roots(frame.rows)
        slopes = self.residuals.beta[list(self.columns)]
        return [Coordinates(x, e + b * x, distance) for x, b in zip(left, slopes.floats(), strict=True)]
