"""Many responses on the same columns, which are factored once.

The solution for one response gives (X'X)⁻¹. The others need only X'Y and their own squares. Those are taken
in pairs of float64 with bounds, and then exactly for the responses that are left open, as where much cancels.
"""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sumsq.columns import Family, Floats, Mask, Monomial, Rows
from sumsq.exact import Exact, root_scale, rounded, rounded_root
from sumsq.exact.balls import TINY, Balls
from sumsq.exact.inner_products import inner_products
from sumsq.solve.normal.least_squares import Solution
from sumsq.solve.routes import MAX_EXACT_INVERSE_TERMS, QUICK_INVERSE_TERMS
from sumsq.sums import cross

CENTRING_SHARE = 2.0**-10  # a response that varies by less, relative to its size, is worth centring
MIN_SUMMED_RESPONSES = 4  # responses, which repay taking exact sums together


def as_floats(values: NDArray[Any]) -> Floats | None:
    """The very same numbers in float64, with NaN for masked ones.

    Returns None if they may not all be such.
    """
    kind, size = values.dtype.kind, values.dtype.itemsize
    if kind not in "biuf" or size > 8:
        return None
    floats = np.asarray(np.ma.filled(values.astype(np.float64, copy=False), np.nan))
    return None if kind != "f" and (np.abs(floats) >= 2.0**53).any() else floats


@dataclass(frozen=True, eq=False)
class Responses:
    """Least squares for many responses, in balls. Each result has the responses on its last axis."""

    pilot: Solution  # of any response on these rows
    rows: Rows
    columns: Sequence[Monomial]  # of X, aliased ones and all
    weight: Monomial
    values: Floats  # Y
    with_squares: bool = True  # which all but the coefficients need

    def settle(self, figures: Callable[["Responses"], Mapping[str, Balls]]) -> tuple[dict[str, Floats], Mask]:
        """Work out some figures for every response, trying slower ways for those that the bounds leave open.

        Returns the figures, and which responses have the nearest float64 in all of them. The caller fits the
        rest alone.
        """
        with np.errstate(all="ignore"):
            balls = figures(self._centred())
            known = settled(balls)
            for kind, fewest in later_ways(len(self.pilot.estimable)):
                open_ones = np.flatnonzero(~known)
                if len(open_ones := open_ones[np.isfinite(self.values[:, open_ones]).all(axis=0)]) < fewest:
                    break
                retried = figures(
                    kind(self.pilot, self.rows, self.columns, self.weight, self.values[:, open_ones])
                )
                known[open_ones] = settled(retried)
                for name, ball in retried.items():
                    balls[name].high[..., open_ones] = ball.high
        return {name: ball.high for name, ball in balls.items()}, known

    def _centred(self) -> "Responses":
        """Measure each response that stays near its first value from that value, which is exact and saves
        digits.
        """
        first, last = self.values[0], self.values[-1]
        if () not in self.columns[:1] or not (np.abs(last - first) < CENTRING_SHARE * np.abs(first)).any():
            return self
        near = (
            np.maximum(self.values.max(axis=0) - first, first - self.values.min(axis=0)) < np.abs(first) / 4
        )
        origins = np.where(near, first, 0)
        moved = replace(self, values=self.values - origins)
        return CentredResponses(
            self.pilot,
            self.rows,
            self.columns,
            self.weight,
            self.values,
            moved=moved,
            origins=Balls.of(origins),
        )

    @cached_property
    def inverse(self) -> Exact:
        """(X'X)⁻¹, with zeros for the aliased columns."""
        root = self.pilot.spread(self.pilot.r_inverse)
        return root @ root.T

    @cached_property
    def _sums(self) -> Balls:
        """X'Y, and then a row of Σ w·y² if that is wanted."""

        @cache
        def column(monomial: Monomial) -> Balls:
            if len(monomial) > 1:
                return column(monomial[:-1]) * column(monomial[-1:])
            parts = self.rows.variables[monomial[0]].parts if monomial else [np.ones(self.rows.n)]
            return reduce(operator.add, map(Balls.of, parts))

        x: Balls | Floats = np.array([column(m).high for m in self.columns]).T
        if any(column(m).radius.any() for m in self.columns):
            rows = Balls.stacked(list(map(column, self.columns)))
            x = Balls(rows.high.T, rows.low.T, rows.radius.T)
        weights = column(self.weight)[:, None] if self.weight else None
        return inner_products(x, self.values, weights, squares=self.with_squares)

    @property
    def moments(self) -> Balls:
        """X'Y"""
        return self._sums[: len(self.columns)]

    @property
    def squares(self) -> Balls:
        """Σ w·y²"""
        return self._sums[len(self.columns)]

    @cached_property
    def beta(self) -> Balls:
        return self.times(self.inverse)

    @cached_property
    def sse(self) -> Balls:
        remainder = self.squares
        for j in self.pilot.estimable:
            remainder -= self.beta[j] * self.moments[j]
        return remainder

    def variance(self, df: int) -> Balls:
        """σ²"""
        return self.sse * Balls.of_fraction(Fraction(1, df))

    @cached_property
    def _units(self) -> list[Fraction]:
        return list(map(root_scale, self.pilot.gram.diagonal().fractions()[:-1]))

    def times(self, matrix: Exact) -> Balls:
        """matrix·X'Y, worked out in units that give each column of X a length near 1."""
        moments = self.moments * Balls.of(np.array([[rounded(1 / unit)] for unit in self._units]))
        product = inner_products(Balls.of_exact((matrix * Exact.of(self._units)).T), moments)
        product[~matrix.numerators.astype(bool).any(axis=1)] = Balls.of(np.zeros(1))
        return product


@dataclass(frozen=True, eq=False, kw_only=True)
class CentredResponses(Responses):
    """The same from each response less its origin, which moves only the constant's coefficient."""

    moved: Responses
    origins: Balls

    @cached_property
    def moments(self) -> Balls:
        return self.moved.moments + Balls.of_exact(self.pilot.gram[:-1, :1]) * self.origins

    @property
    def squares(self) -> Balls:
        return self.moved.squares + (self.moved.moments[0] + self.moments[0]) * self.origins

    @cached_property
    def beta(self) -> Balls:
        beta = self.moved.times(self.inverse)
        beta[0] += self.origins
        return beta

    @cached_property
    def sse(self) -> Balls:
        return self.moved.sse


class SummedResponses(Responses):
    """The same from exact sums, so that nothing cancels.

    What is left is W's error, times ‖y‖ in the whitened coefficients.
    """

    is_exact = False

    def _summed(self, left: Sequence[Monomial], power: int) -> Exact:
        """Σ w·left·y^power"""
        named = {f" {j}": column for j, column in enumerate(self.values.T)}
        right = [Family((), (name,) * power) for name in named]
        return cross(self.rows.with_columns(named), [Family((), m) for m in left], right, self.weight).values

    @cached_property
    def _moments(self) -> Exact:
        return self._summed(self.columns, 1)

    @cached_property
    def _squares(self) -> Exact:
        return self._summed([()], 2)[0]

    @cached_property
    def _sums(self) -> Balls:
        return in_balls(Exact.hstack(self._moments.T, self._squares).T)

    @cached_property
    def _lengths(self) -> Floats:
        return np.array(list(map(rounded_root, self._squares.fractions())))

    @cached_property
    def sse(self) -> Balls:
        sse = in_balls(self._squares - (self.inverse @ self._moments * self._moments).sum(axis=0))
        if not self.is_exact:
            sse.radius[:] += (2 * self._lengths * rounded_root(self.pilot.whitening_error)) ** 2 + TINY
        return sse

    def times(self, matrix: Exact) -> Balls:
        """matrix·X'Y from exact sums, with a radius for W's error where the matrix is made from W."""
        product, used = in_balls(matrix @ self._moments), matrix.numerators.astype(bool).any(axis=1)
        if not self.is_exact:
            reach = np.abs((matrix[used] * Exact.of(self._units)).floats()).sum(axis=1) + TINY
            error = 8 * rounded(self.pilot.whitening_error)  # as the units are within a factor of two
            product.radius[used] += np.outer(reach, self._lengths + TINY) * error + TINY
        return product


class ExactResponses(SummedResponses):
    """The same with an exact inverse too, which settles zeros."""

    is_exact = True

    @cached_property
    def inverse(self) -> Exact:
        inverse = self.pilot.gram.among(self.pilot.estimable).inverted()
        return self.pilot.spread(self.pilot.spread(inverse).T)


def later_ways(terms: int) -> Iterator[tuple[type[Responses], int]]:
    """The ways to try in turn for the responses that are left open, each with the fewest that repay it."""
    if terms > QUICK_INVERSE_TERMS:
        yield SummedResponses, MIN_SUMMED_RESPONSES
    if 0 < terms <= MAX_EXACT_INVERSE_TERMS:
        yield ExactResponses, max(MIN_SUMMED_RESPONSES, terms)


def in_balls(values: Exact) -> Balls:
    """Turn exact values into balls. A zero gets no radius at all, and so is settled."""
    balls = Balls.of_exact(values)
    balls.radius[values.numerators == 0] = 0
    return balls


def settled(figures: Mapping[str, Balls]) -> Mask:
    """Find the responses for which every figure is surely the nearest float64."""
    by_figure = [balls.settled().reshape(-1, balls.high.shape[-1]).all(axis=0) for balls in figures.values()]
    return np.asarray(np.all(by_figure, axis=0))
