"""The restricted wild bootstrap of least squares, by cluster or by row, and the interval that inverts its
test.

Take a form with the whitened direction a, and a null value δ below its estimate. Under the null, cluster g
has the scores S_g = s_g + δ·h_g, where h_g = Σ q·(q'a). A resample multiplies each by a weight v_g, and has

    t = Σ v_g·a'S_g / √Σ (v_g·a'S_g − h_g'T)²      T = Σ v_g·S_g

The numerator is linear in δ, and the sum of squares is quadratic. So five numbers for each resample give its
t under any null, as in Roodman, MacKinnon, Nielsen and Webb's boottest.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from sumsq.columns import Floats, Rows
from sumsq.estimators.bootstrap.units import MAX_TOTALS, Draws, Units, Weigher
from sumsq.inference.scores import Scores
from sumsq.progress import with_progress
from sumsq.solve.eigen import product
from sumsq.sums import dot

MAX_WEBB = 12  # clusters, up to which two signs would give too few distinct resamples
SIGNS, WEBB = np.array([-1.0, 1.0]), np.outer([-1, 1], np.sqrt([0.5, 1, 1.5])).ravel()
TIE = 1e-9  # a resample that repeats the sample has its t, but for rounding
FARTHEST = 2.0**30  # standard errors, beyond which an interval counts as unbounded
HALVINGS = 36


class Weights(NamedTuple):
    """The weights of the resamples of so many clusters: drawn at random, or all that there are."""

    size: int
    draws: Draws

    @classmethod
    def of(cls, size: int, draws: Draws) -> "Weights":
        weights = cls(size, draws)
        return cls(size, draws._replace(reps=len(weights.values) ** size)) if weights.are_all else weights

    @property
    def values(self) -> Floats:
        return WEBB if self.size <= MAX_WEBB else SIGNS

    @property
    def are_all(self) -> bool:
        return self.size < 64 and len(self.values) ** self.size <= self.draws.reps

    def block(self, rng: np.random.Generator, reps: range) -> Floats:
        base, shape = len(self.values), (len(reps), self.size)
        if self.are_all:
            return np.asarray(self.values[np.array(reps)[:, None] // base ** np.arange(self.size) % base])
        if base > 2:
            return np.asarray(self.values[rng.integers(base, size=shape)])
        bits = np.unpackbits(
            np.frombuffer(rng.bytes(-(-math.prod(shape) // 8)), np.uint8), count=math.prod(shape)
        )
        return (bits.view(np.int8) * 2 - 1).reshape(shape).astype(np.float64)


class WildTest(NamedTuple):
    """One form's t in every resample, as a function of δ."""

    numerators: Floats  # the coefficients of 1 and δ
    variances: Floats  # and of 1, δ and δ²
    error: float  # of the sample itself, with no correction
    includes_sample: bool

    def p_value(self, delta: float) -> float:
        """The share of the resamples whose |t| reaches the sample's. The sample itself counts as one."""
        (n0, n1), (v0, v1, v2), extra = self.numerators, self.variances, not self.includes_sample
        reached = ((n0 + delta * n1) * self.error) ** 2 >= (1 - TIE) * delta**2 * (
            v0 + delta * (v1 + delta * v2)
        )
        return (np.count_nonzero(reached) + extra) / (len(reached) + extra)

    def end(self, side: int, alpha: float) -> float:
        """The δ on one side at which the test first rejects."""
        inside, outside = 0.0, side * self.error
        while self.p_value(outside) > alpha:
            if abs(outside) > FARTHEST * self.error:
                return side * math.inf
            inside, outside = outside, outside * (1.25 if abs(outside) < 16 * self.error else 4)
        for _ in range(HALVINGS):
            middle = (inside + outside) / 2
            inside, outside = (middle, outside) if self.p_value(middle) > alpha else (inside, middle)
        return inside


def wild_tests(scores: Scores, directions: Floats, units: Units, weights: Weights) -> Iterator[WildTest]:
    """The test of each of some whitened directions of length 1, a row each. A pass serves as many as fit."""
    rank = scores.rank
    at_a_time = max(MAX_TOTALS // 4 // (max(rank, 1) * units.size) - 1, 1)
    for start in range(0, len(directions), at_a_time):
        some = directions[start : start + at_a_time]
        pairs = [(i, j) for j in range(rank, rank + 1 + len(some)) for i in range(rank)]
        totals = units.products(partial(_columns, scores, some), pairs)
        if units.frequencies is not None:  # each copy of a row has a weight of its own
            totals = totals.repeat(units.frequencies.astype(np.int64), axis=1)
        s, *each_h = np.split(totals, 1 + len(some))
        yield from (_test(a, s, h, weights) for a, h in zip(some, each_h, strict=True))


def _columns(scores: Scores, directions: Floats, rows: Rows) -> Floats:
    """q, r, and q along each direction."""
    q, r = scores.rows(rows)
    return np.vstack([q, r, dot(directions, np.ascontiguousarray(q))])


def _test(a: Floats, s: Floats, h: Floats, weights: Weights) -> WildTest:
    """Work out one direction's five numbers for each resample. `s` and `h` have a column for each cluster."""
    own = np.vstack([product(a[None], s), product(a[None], h)])  # a'S_g, for 1 and for δ
    totals, spread = np.vstack([own, s, h, own[0] * h, own[1] * h]), product(h, h.T)
    squares, weigher = (own[:, None] * own).reshape(4, -1), Weigher(totals)

    def block(rng: np.random.Generator, reps: range) -> tuple[int, Floats]:
        v = weights.block(rng, reps)
        is_signs = len(weights.values) == 2
        sums = weigher(v) if is_signs else product(v, totals.T)
        t, mixed = np.moveaxis(sums[:, 2:].reshape(len(v), 2, 2, len(a)), 1, 0)  # T, and Σ v·a'S·h
        cross = product(product(t.reshape(-1, len(a)), spread).reshape(t.shape) - 2 * mixed, t.mT).reshape(
            -1, 4
        )
        terms = cross + (squares.sum(axis=1) if is_signs else product(v * v, squares.T))
        return len(v), np.column_stack([sums[:, :2], terms[:, 0], terms[:, 1] + terms[:, 2], terms[:, 3]])

    blocks = with_progress(weights.draws.each_block(weights.size, block), weights.draws.reps)
    numbers = np.ascontiguousarray(np.vstack(list(blocks)).T)
    return WildTest(numbers[:2], numbers[2:], math.sqrt(squares[0].sum()), weights.are_all)
