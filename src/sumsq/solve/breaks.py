"""Where a line should break: the ψ at which the hinge (x − ψ)₊ takes most from the residuals.

Between two neighbouring values of x, a hinge's products with the other columns are linear in ψ, and its own
square is quadratic. So the gain has one stationary point there, and totals over the rows to the right give it
for every gap at once (Hudson). Two breaks are placed likewise in each pair of gaps. Where the gaps are too
many, the best pairs on a grid of them are only starts, from which the breaks move in turn.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from sumsq.columns import Floats, Ints

GRID, STARTS, MAX_ROUNDS = 400, 6, 200  # for two breaks
PROFILE = 100  # points at which Davies's bound looks at t
NOISE = 1e-11  # of a hinge's squares: what the other columns leave of it is then only rounding
SETTLED = 1e-11  # the move of a break, in standard deviations of x, below which it has arrived


def _to_the_right(values: Floats) -> Floats:
    """Along the last axis, the total of each entry and all those after it."""
    return np.cumsum(values[..., ::-1], axis=-1)[..., ::-1]


def _inner(a: Floats, b: Floats) -> Any:
    """Products along the last axis, in an order that no BLAS chooses."""
    return (a * b).sum(axis=-1)


def _solved(system: Floats) -> tuple[Floats, Floats]:
    """The solutions and the pivots of normal equations [G | b], of which any further axes hold more."""
    system, pivots = system.copy(), np.empty_like(system[:, -1])
    for j in range(len(system)):
        pivots[j] = system[j, j]
        system[j] /= pivots[j]
        for row in *system[:j], *system[j + 1 :]:
            row -= row[j] * system[j]
    return system[:, -1], pivots


class Gains(NamedTuple):
    """For each gap: a hinge's product with the residuals is a − ψ·b, and its square is A − 2ψ·B + ψ²·C."""

    a: Floats
    b: Floats
    A: Floats
    B: Floats
    C: Floats

    def z(self, places: Floats, noise: Floats | float) -> Floats:
        """The residuals' length along each hinge, whose square is the gain."""
        squares = self.A - places * (2 * self.B - places * self.C)
        return np.asarray((self.a - places * self.b) / np.sqrt(np.where(squares > noise, squares, np.inf)))


@dataclass(frozen=True, eq=False)
class Hinges:
    """Rows in the order of x, which is standardised. Columns and residuals carry the roots of the weights."""

    x: Floats
    roots: Floats
    basis: Floats  # orthonormal, with a row for each column of the model so far
    residuals: Floats

    @cached_property
    def _starts(self) -> Any:
        """The first row to the right of each gap. A break has two values of x on each side, with its own."""
        return (np.flatnonzero(np.diff(self.x)) + 1)[1:-1]

    def _totals(self, values: Floats) -> tuple[Floats, Floats]:
        """For each gap, some columns' products with √w·x and with √w over the rows to its right."""
        weighted = values * self.roots
        starts = self._starts if len(self._starts) < len(self.x) - 3 else slice(2, -1)
        return _to_the_right(weighted * self.x)[..., starts], _to_the_right(weighted)[..., starts]

    @cached_property
    def _own(self) -> tuple[Floats, Floats, Floats]:
        squares, products = self._totals(self.roots * self.x)
        return squares, products, self._totals(self.roots)[1]

    @cached_property
    def _gains(self) -> Gains:
        squares, products, weights = (total.copy() for total in self._own)
        for column in self.basis:
            with_x, with_one = self._totals(column)
            squares -= with_x * with_x
            products -= with_x * with_one
            weights -= with_one * with_one
        return Gains(*self._totals(self.residuals), squares, products, weights)

    @cached_property
    def _noise(self) -> Floats:
        return NOISE * (self._own[0] + self._own[2])

    @cached_property
    @np.errstate(all="ignore")
    def best(self) -> tuple[float, float]:
        """The best place for one more break, and what it takes from SSE: at a value of x, or in a gap."""
        gains, low, high = self._gains, self.x[self._starts - 1], self.x[self._starts]
        turn = (gains.b * gains.A - gains.a * gains.B) / (gains.b * gains.B - gains.a * gains.C)
        inside, tops = np.flatnonzero((low < turn) & (turn < high)), []
        for gaps, places in (slice(None), low), (inside, turn[inside]), (slice(-1, None), high[-1:]):
            if len(gain := Gains(*(part[gaps] for part in gains)).z(places, self._noise[gaps]) ** 2):
                tops.append((float(places[gain.argmax()]), float(gain.max())))
        return max(tops, key=lambda top: top[1])

    def _less_basis(self, column: Floats) -> Floats:
        for _ in range(2):  # the second time, for what rounding has left
            for direction in self.basis:
                column = column - direction * _inner(direction, column)
        return column

    def with_column(self, values: Floats) -> "Hinges":
        """The same rows, with one more column in the model."""
        column = self._less_basis(values * self.roots)
        if (square := _inner(column, column)) <= NOISE**2 * _inner(values * self.roots, values * self.roots):
            return self
        unit = column / math.sqrt(square)
        residuals = self.residuals - unit * _inner(unit, self.residuals)
        return Hinges(self.x, self.roots, np.vstack([self.basis, unit]), residuals)

    def with_breaks(self, places: Sequence[float]) -> "Hinges":
        hinges = self
        for place in places:
            hinges = hinges.with_column(np.maximum(self.x - place, 0))
        return hinges

    @property
    def sse(self) -> float:
        return float(_inner(self.residuals, self.residuals))

    def _grid(self, count: int) -> Any:
        """Some gaps, evenly among the rows and evenly along x."""
        by_rank = np.linspace(0, len(self._starts) - 1, count // 2).round().astype(np.int64)
        by_value = np.searchsorted(self.x[self._starts], np.linspace(self.x[0], self.x[-1], count // 2))
        every = np.arange(len(self._starts))
        return every if len(every) <= count else np.union1d(by_rank, by_value.clip(max=len(every) - 1))

    def profile(self) -> Floats:
        """The residuals' length along the hinges of a grid."""
        gaps = self._grid(PROFILE)
        return Gains(*(part[gaps] for part in self._gains)).z(
            self.x[self._starts[gaps] - 1], self._noise[gaps]
        )

    def _systems(self, gaps: Ints, places: Floats, pairs: Ints) -> Floats:
        """For each pair of gaps, the normal equations of two hinges and two steps, beside the model."""
        # The columns as multiples of x and of 1, to the right of their gaps.
        of_x, of_one = np.array([1.0, 1, 0, 0])[:, None], np.vstack([-places[pairs], np.ones(pairs.shape)])
        own_gaps = gaps[np.vstack([pairs, pairs])]
        system = np.empty((4, 5, pairs.shape[1]))
        for i, j in product(range(4), repeat=2):
            squares, products, weights = (total[own_gaps[[i, j]].max(axis=0)] for total in self._own)
            system[i, j] = of_x[i] * (of_x[j] * squares + of_one[j] * products)
            system[i, j] += of_one[i] * (of_x[j] * products + of_one[j] * weights)
        for column in self.basis:
            with_x, with_one = self._totals(column)
            along = of_x * with_x[own_gaps] + of_one * with_one[own_gaps]
            system[:, :4] -= along[:, None] * along
        system[:, 4] = of_x * self._gains.a[own_gaps] + of_one * self._gains.b[own_gaps]
        return system

    @np.errstate(all="ignore")
    def _pairs_on_grid(self) -> list[tuple[float, float]]:
        """The best places in some pairs of a grid's gaps, each pair the best of its neighbourhood."""
        gaps = self._grid(GRID)
        low, high = self.x[self._starts[gaps] - 1], self.x[self._starts[gaps]]
        gaps, low, high = np.append(gaps, gaps[-1]), np.append(low, high[-1]), np.append(high, high[-1])
        pairs = np.array(np.triu_indices(len(gaps), 1))
        systems, noise = self._systems(gaps, low, pairs), self._noise[gaps[np.vstack([pairs, pairs])]]
        gains, places = np.full((len(gaps),) * 2, -np.inf), np.zeros((2, len(gaps), len(gaps)))
        for inside in [], [0], [1], [0, 1]:  # the breaks that lie within their gaps, and so have steps
            columns = [0, 1, *(2 + side for side in inside)]
            beta, pivots = _solved(systems[np.ix_(columns, [*columns, -1])])
            gain, moved = (beta * systems[columns, -1]).sum(axis=0), low[pairs]
            moved[inside] -= beta[2:] / beta[inside]
            is_better = (pivots > noise[columns]).all(axis=0) & (gain > gains[*pairs])
            is_better &= ((low[pairs] <= moved) & (moved <= high[pairs])).all(axis=0)
            gains[*pairs[:, is_better]], places[:, *pairs[:, is_better]] = (
                gain[is_better],
                moved[:, is_better],
            )
        padded, count = np.pad(gains, 1, constant_values=-np.inf), len(gains)
        around = np.max([padded[i : i + count, j : j + count] for i in range(3) for j in range(3)], axis=0)
        peaks = np.argwhere(np.isfinite(gains) & (gains >= around))
        best = peaks[np.argsort(-gains[*peaks.T], kind="stable")[:STARTS]]
        return [(float(places[0, i, j]), float(places[1, i, j])) for i, j in best]

    def _settled(self, places: tuple[float, float]) -> tuple[float, list[float]]:
        """Move each of two breaks to its best place in turn, with a joint step whenever that helps."""
        first, second = places
        for _ in range(MAX_ROUNDS):
            before = first, second
            second = self.with_breaks([first]).best[0]
            first = self.with_breaks([second]).best[0]
            first, second = min(
                [(first, second), self._jointly(first, second)], key=lambda pair: self.with_breaks(pair).sse
            )
            if max(abs(first - before[0]), abs(second - before[1])) < SETTLED:
                break
        return self.with_breaks([first, second]).sse, sorted([first, second])

    @np.errstate(all="ignore")
    def _jointly(self, *places: float) -> tuple[float, float]:
        """Muggeo's step, which is exact if it takes neither break out of its gap."""
        columns = [
            self._less_basis(c * self.roots)
            for p in places
            for c in (np.maximum(self.x - p, 0), 1.0 * (self.x > p))
        ]
        beta, _ = _solved(np.array([[_inner(a, b) for b in (*columns, self.residuals)] for a in columns]))
        moved = np.array(places) - beta[1::2] / beta[::2]
        is_inside = ((self.x[self._starts[0] - 1] <= moved) & (moved <= self.x[self._starts[-1]])).all()
        return (float(moved[0]), float(moved[1])) if is_inside else (places[0], places[1])

    def breaks(self, count: int) -> list[float]:
        """The places of one break or two, with the least SSE. Returns fewer if there is no room for more."""
        if count == 1 or not (starts := self._pairs_on_grid()):
            return [self.best[0]]
        return min(map(self._settled, starts))[1]
