"""Where a line should break: the ψ at which the hinge (x − ψ)₊ takes most from the residuals.

Beside 1, x and the earlier breaks, a hinge spans the same as a tent that rises from the knot before ψ and
falls to the knot after it. The search uses tents, which stay distinct from those columns however near ψ is to
a knot. Between two neighbouring values of x the gain has one stationary point, and running totals give it for
every gap at once (Hudson). Two breaks are placed likewise in each pair of gaps. Where the gaps are too many,
the best pairs on a grid of them, and the best jump, are only starts, from which the breaks move in turn.
"""

import math
from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sumsq.columns import Floats, Ints

GRID, STARTS, MAX_ROUNDS = 400, 6, 200  # for two breaks
PROFILE = 100  # points at which Davies's bound looks at t
NOISE = 1e-11  # of a tent's squares: what the other columns leave of it is then only rounding
SETTLED = 1e-11  # the move of a break, in standard deviations of x, below which it has arrived


def _after(values: Floats) -> Floats:
    """The total of all those after each entry."""
    totals = np.zeros_like(values)
    np.cumsum(values[:0:-1], out=totals[-2::-1])
    return totals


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


class Tents(NamedTuple):
    """For each gap, the two sides of a tent between the knots `low` and `high`, less the model's columns.

    The left side is x − low up to the gap, and the right side high − x after it.
    """

    low: Floats
    high: Floats
    left: Floats  # its product with the residuals
    right: Floats
    left_squares: Floats
    right_squares: Floats
    products: Floats
    left_noise: Floats
    right_noise: Floats

    def at(self, gaps: Ints) -> "Tents":
        return Tents(*(part[gaps] for part in self))

    def z(self, places: Floats) -> Floats:
        """The residuals' length along the tent that peaks at each place, whose square is the gain."""
        a, b = self.high - places, places - self.low
        squares = a * (a * self.left_squares + 2 * b * self.products) + b * b * self.right_squares
        is_clear = squares > a * a * self.left_noise + b * b * self.right_noise
        return np.asarray((a * self.left + b * self.right) / np.sqrt(np.where(is_clear, squares, np.inf)))

    @property
    def _slopes(self) -> tuple[Floats, Floats]:
        """Those of the two sides if each has its own, times a determinant."""
        return (
            self.left * self.right_squares - self.right * self.products,
            self.right * self.left_squares - self.left * self.products,
        )

    def turns(self) -> Floats:
        """Where the two sides meet, if each has a slope of its own."""
        a, b = self._slopes
        return np.asarray((a * self.low + b * self.high) / (a + b))

    def jumps(self) -> Floats:
        """The gain if they need not meet, as with a break at each end of the gap."""
        (a, b), determinant = self._slopes, self.left_squares * self.right_squares - self.products**2
        is_clear = determinant > self.left_noise * self.right_noise / NOISE
        return np.asarray((a * self.left + b * self.right) / np.where(is_clear, determinant, np.inf))


class Cells(NamedTuple):
    """The rows, cut into runs. A block of them has a line that falls from 1 to 0, and one that rises."""

    starts: Ints
    first: Floats  # the least x of each
    last: Floats
    into: Floats  # how far each row is into its own

    def _moments(self, values: Floats, count: int) -> list[Floats]:
        """Σ values·(x − its first)^k over each block, by its first cell and its last, for k below `count`."""
        own = [np.add.reduceat(values * self.into**power, self.starts) for power in range(count)]
        shift, spans = self.first - self.first[:, None], self.last - self.first[:, None]
        return [
            np.triu(sum(math.comb(k, j) * shift ** (k - j) * own[j] for j in range(k + 1))).cumsum(axis=1)
            / np.where(spans > 0, spans, np.inf) ** k
            for k in range(count)
        ]

    def products(self, values: Floats) -> tuple[Floats, Floats]:
        """For each block, those of a column with the falling line and with the rising one."""
        total, rising = self._moments(values, 2)
        return total - rising, rising

    def squares(self, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """For each block: the falling line's squares, the two lines' products, the rising line's squares."""
        total, rising, squares = self._moments(weights, 3)
        return total - 2 * rising + squares, rising - squares, squares


@dataclass(frozen=True, eq=False)
class Hinges:
    """Rows in the order of x, which is standardised. Columns and residuals carry the roots of the weights."""

    x: Floats
    roots: Floats
    basis: Floats  # orthonormal, with a row for each column of the model so far
    residuals: Floats
    places: tuple[float, ...] = ()  # of the breaks among those columns

    @property
    def _knots(self) -> list[float]:
        return [self.x[0], *sorted(self.places), self.x[-1]]

    @cached_property
    def _ends(self) -> Ints:
        """The last row of each value of x at which a break may lie: all but the least and the greatest."""
        return np.flatnonzero(np.diff(self.x))[1:]

    @cached_property
    def _tents(self) -> Tents:
        cuts = np.searchsorted(self.x, self._knots[1:-1])
        counts = np.diff([0, *cuts, len(self.x)])
        low, high = np.repeat(self._knots[:-1], counts), np.repeat(self._knots[1:], counts)
        rising, falling = (self.x - low) * self.roots, (high - self.x) * self.roots
        ends = self._ends if len(self._ends) < len(self.x) - 2 else slice(1, -1)

        def totals(running: Callable[[Floats], Floats], values: Floats) -> Floats:
            return np.concatenate([running(piece) for piece in np.split(values, cuts)])[ends]

        left_squares, right_squares = totals(np.cumsum, rising * rising), totals(_after, falling * falling)
        noise, products = (NOISE * left_squares, NOISE * right_squares), np.zeros_like(left_squares)
        for column in self.basis:
            left, right = totals(np.cumsum, column * rising), totals(_after, column * falling)
            left_squares -= left * left
            right_squares -= right * right
            products -= left * right
        left, right = totals(np.cumsum, self.residuals * rising), totals(_after, self.residuals * falling)
        return Tents(low[ends], high[ends], left, right, left_squares, right_squares, products, *noise)

    @cached_property
    @np.errstate(all="ignore")
    def best(self) -> tuple[float, float]:
        """The best place for one more break, and what it takes from SSE: at a value of x, or in a gap."""
        tents, values = self._tents, self.x[self._ends]
        turns = tents.turns()[:-1]
        inside = np.flatnonzero((values[:-1] < turns) & (turns < values[1:]))
        places = np.append(values, turns[inside])
        gains = np.append(tents.z(values), tents.at(inside).z(turns[inside])) ** 2
        gains[np.isin(places, self.places)] = -1  # even where no other place gains anything
        return float(places[gains.argmax()]), float(gains.max())

    def _less_basis(self, column: Floats) -> Floats:
        for _ in range(2):  # the second time, for what rounding has left
            for direction in self.basis:
                column = column - direction * _inner(direction, column)
        return column

    def _with_break(self, place: float) -> "Hinges":
        """The same rows, with one more break in the model."""
        if place in (knots := self._knots):
            return self
        low, high = knots[bisect(knots, place) - 1 :][:2]
        tent = np.minimum((self.x - low) / (place - low), (high - self.x) / (high - place)).clip(min=0)
        column, places = self._less_basis(tent := tent * self.roots), (*self.places, place)
        if (square := _inner(column, column)) <= NOISE**2 * _inner(tent, tent):
            return replace(self, places=places)
        unit = column / math.sqrt(square)
        residuals = self.residuals - unit * _inner(unit, self.residuals)
        return Hinges(self.x, self.roots, np.vstack([self.basis, unit]), residuals, places)

    def with_breaks(self, places: Sequence[float]) -> "Hinges":
        hinges = self
        for place in places:
            hinges = hinges._with_break(place)
        return hinges

    @property
    def sse(self) -> float:
        return float(_inner(self.residuals, self.residuals))

    def _grid(self, count: int) -> Any:
        """Up to `count` of `_ends`, evenly among the rows and evenly along x, and then the last one."""
        if (last := len(self._ends) - 1) <= count:
            return np.arange(last + 1)
        by_rank = np.linspace(0, last - 1, count // 2).round().astype(np.int64)
        by_value = np.searchsorted(self.x[self._ends[1:]], np.linspace(self.x[0], self.x[-1], count // 2))
        return np.append(np.union1d(by_rank, by_value.clip(max=last - 1)), last)

    def profile(self) -> Floats:
        """The residuals' length along the hinges of a grid."""
        gaps = self._grid(PROFILE)[:-1]
        return self._tents.at(gaps).z(self.x[self._ends[gaps]])

    def _systems(self, cells: Cells, first: Ints, last: Ints) -> tuple[Floats, Floats]:
        """For each middle block of cells, the normal equations of four columns beside the model, and noise.

        Two are tents, which peak at the block's ends. The others are their outer sides, which free them.
        """
        blocks = (0 * first, first - 1), (first, last), (last + 1, 0 * last - 1)
        ends = cells.first[first], cells.last[last]
        # An outer block's line, as a share of the tent's side that runs on to the middle block.
        left = (cells.last[first - 1] - self.x[0]) / (ends[0] - self.x[0])
        right = (self.x[-1] - cells.first[last + 1]) / (self.x[-1] - ends[1])

        def products(values: Floats) -> Floats:
            falling, rising = cells.products(values * self.roots)
            outer = left * rising[blocks[0]], right * falling[blocks[2]]
            return np.array([outer[0] + falling[blocks[1]], outer[1] + rising[blocks[1]], *outer])

        falling, both, rising = cells.squares(self.roots * self.roots)
        system = np.zeros((4, 5, len(first)))
        system[0:4:2, 0:4:2] = left * left * rising[blocks[0]]
        system[1:4:2, 1:4:2] = right * right * falling[blocks[2]]
        system[:2, :2] += [[falling[blocks[1]], both[blocks[1]]], [both[blocks[1]], rising[blocks[1]]]]
        noise = NOISE * system[range(4), range(4)]
        for along in map(products, self.basis):
            system[:, :4] -= along[:, None] * along
        system[:, 4] = products(self.residuals)
        return system, noise

    @np.errstate(all="ignore")
    def _pairs_on_grid(self) -> list[tuple[float, float]]:
        """The best places in some pairs of a grid's gaps, each pair the best of its neighbourhood."""
        ends = np.r_[
            np.searchsorted(self.x, self.x[0], "right") - 1, self._ends[self._grid(GRID)], len(self.x) - 1
        ]
        starts = np.append(0, ends[:-1] + 1)
        into = self.x - np.repeat(self.x[starts], ends + 1 - starts)
        cells = Cells(starts, self.x[starts], self.x[ends], into)
        pairs = np.array(np.triu_indices(len(starts) - 2, 1))
        first, last = pairs + 1
        systems, noise = self._systems(cells, first, last)
        peaks = np.array([cells.first[first], cells.last[last]])
        # How far each break may move outward, and how far its tent's outer side runs.
        room = np.array([cells.last[first - 1], cells.first[last + 1]]) - peaks
        run = self.x[[0, -1], None] - peaks
        gains, places = np.full((len(starts),) * 2, -np.inf), np.zeros((2, len(starts), len(starts)))
        for inside in [], [0], [1], [0, 1]:  # the breaks that lie within their gaps
            columns = [0, 1, *(2 + side for side in inside)]
            beta, pivots = _solved(systems[np.ix_(columns, [*columns, -1])])
            gain, moves = (beta * systems[columns, -1]).sum(axis=0), np.zeros_like(peaks)
            slope = (beta[1] - beta[0]) / (peaks[1] - peaks[0])
            moves[inside] = beta[2:] / (slope + (beta[inside] + beta[2:]) / run[inside])
            is_better = (pivots > noise[columns]).all(axis=0) & (gain > gains[*pairs])
            is_better &= ((moves / room >= 0) & (moves / room <= 1)).all(axis=0)
            gains[*pairs[:, is_better]] = gain[is_better]
            places[:, *pairs[:, is_better]] = (peaks + moves)[:, is_better]
        padded, count = np.pad(gains, 1, constant_values=-np.inf), len(gains)
        around = np.max([padded[i : i + count, j : j + count] for i in range(3) for j in range(3)], axis=0)
        tops = np.argwhere(np.isfinite(gains) & (gains >= around))
        best = tops[np.argsort(-gains[*tops.T], kind="stable")[:STARTS]]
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
        is_inside = ((self.x[self._ends[0]] <= moved) & (moved <= self.x[self._ends[-1]])).all()
        return (float(moved[0]), float(moved[1])) if is_inside else (places[0], places[1])

    def _snapped(self, place: float) -> float:
        """A place, or the value of x that it misses only by rounding."""
        nearest = float(self.x[np.abs(self.x - place).argmin()])
        return nearest if abs(nearest - place) < SETTLED else place

    def breaks(self, count: int) -> list[float]:
        """The places of one break or two, with the least SSE."""
        if count == 1:
            return [self._snapped(self.best[0])]
        before, after = self.x[self._ends[self._tents.jumps()[:-1].argmax() :][:2]].tolist()
        _, places = min(map(self._settled, [*self._pairs_on_grid(), (before, after)]))
        return list(map(self._snapped, places))
