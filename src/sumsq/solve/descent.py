"""Gradient descent on a quadratic loss that is known by its sums, so that a step costs the same at any n.

With G = [X y]'[X y] / Σ w, the loss is MSE(β) = v'Gv for v = (−β, 1), and its gradient is 2·(X'Xβ − X'y)/Σ w.
A plain step is β ← β − rate·gradient. Nesterov's first moves on by a share of the step before, the momentum.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sumsq.columns import Floats, Ints
from sumsq.exact import Exact, root_scale, rounded, rounded_root

LEG_STEPS = 128  # steps in float64 between two exact gradients
RUNAWAY = 1000  # a loss of so many times the first has diverged beyond doubt
MIN_JUDGED_SHARE = 1e-4  # a coefficient is judged as if it were at least this share of its natural size


class Trail(NamedTuple):
    """The way down: each of the first 1,000 steps, then every 10th, every 100th and so on, and the last."""

    steps: Ints
    losses: Floats
    points: Floats  # a row of coefficients for each


class Arrival(NamedTuple):
    """Where the steps ended, whether that is the minimum, and the way there."""

    beta: Exact
    converged: bool
    trail: Trail


@dataclass(frozen=True, eq=False)
class Bowl:
    """The loss, over the coordinates θ in which the steps are taken: β = basis·θ."""

    gram: Exact  # G, of independent columns and then the response
    standardize: bool
    intercept: bool  # whether the first column is the constant, which lets the others be centred

    @cached_property
    def _means(self) -> list[Fraction]:
        """What standardising takes off each column."""
        means = [Fraction(0)] * (self.gram.shape[0] - 1)
        if self.standardize and self.intercept:
            means[1:] = (self.gram[0, 1:-1] * (1 / self.gram.at(0, 0))).fractions()
        return means

    @cached_property
    def _spreads(self) -> list[Fraction]:
        """What standardising divides each column by: the reciprocal of a float64, which keeps denominators
        small.
        """
        variances = (self.gram.at(j, j) - m * self.gram.at(0, j) for j, m in enumerate(self._means))
        return [1 / _inverse_root(v) if self.standardize else Fraction(1) for v in variances]

    @cached_property
    def basis(self) -> Exact:
        """The matrix that turns θ into β."""
        matrix = np.diag([1 / spread for spread in self._spreads])
        matrix[0] -= [mean / spread for mean, spread in zip(self._means, self._spreads, strict=True)]
        return Exact.of(matrix)

    def coordinates(self, beta: Exact) -> Exact:
        """The θ of some coefficients."""
        values = beta.fractions()
        values[0] += (beta @ Exact.of(self._means)).at()
        return Exact.of(values) * Exact.of(self._spreads)

    @cached_property
    def _hessian(self) -> Exact:
        return self.basis.T @ self.gram[:-1, :-1] @ self.basis * 2

    @cached_property
    def hessian(self) -> Floats:
        return self._hessian.floats()

    def gradient(self, theta: Exact) -> Floats:
        """The loss's gradient at θ, worked out exactly and then rounded."""
        return (self._hessian @ theta - self.basis.T @ self.gram[:-1, -1] * 2).floats()

    @cached_property
    def _curvatures(self) -> Floats:
        return np.linalg.eigvalsh(self.hessian).astype(np.float64)

    @property
    def safe_rate(self) -> float:
        """The rate that settles the steepest direction in one step."""
        return 1 / float(self._curvatures[-1])

    @property
    def best_momentum(self) -> float:
        """(√κ − 1)/(√κ + 1) for the condition number κ. With it a digit takes about √κ steps, and not κ."""
        root = math.sqrt(max(self._curvatures[0] * self.safe_rate, 1e-16))
        return (1 - root) / (1 + root)

    def stable_rate(self, momentum: float) -> float:
        """From this rate on, each step overshoots the steepest direction by as much as the last, or more."""
        return self.safe_rate * 2 * (1 + momentum) / (1 + 2 * momentum)


def _inverse_root(value: Fraction) -> Fraction:
    """1/√value to float64's precision, at any scale."""
    scale = root_scale(value)
    return Fraction(rounded_root(scale**2, value)) / scale


def descend(
    bowl: Bowl, start: Exact, best: Exact, *, rate: float, momentum: float, limit: int, tolerance: float
) -> Arrival:
    """Step from `start` until each coefficient is within a relative `tolerance` of `best`, or to the limit.

    A small gradient does not prove arrival, since a long flat valley has one too. So arrival is measured
    against the true minimum, which has no part in any step. Steps at an unstable rate end once
    the loss has run away.
    """
    gram, hessian, basis = bowl.gram, bowl.hessian, bowl.basis.floats()
    least = gram.at(-1, -1) - (gram[-1, :-1] @ best).at()
    variance = gram.at(-1, -1) - (gram.at(0, -1) ** 2 / gram.at(0, 0) if bowl.intercept else 0)
    natural = [rounded_root(variance or Fraction(1), square) for square in gram.diagonal().fractions()[:-1]]
    allowed = tolerance * np.maximum(np.abs(best.floats()), MIN_JUDGED_SHARE * np.array(natural))

    # A leg works on the offset from an exact anchor, so rounding shrinks with the distance still to go.
    anchor, goal, velocity = bowl.coordinates(start), bowl.coordinates(best), np.zeros(len(hessian))
    legs: list[Trail] = []
    done, first = 0, (anchor - goal).floats()
    ceiling = RUNAWAY * (rounded(least) + first @ hessian @ first / 2)
    while True:
        slope, offsets = bowl.gradient(anchor), np.zeros((min(LEG_STEPS, limit - done) + 1, len(hessian)))
        for i in range(1, len(offsets)):
            ahead = offsets[i - 1] + momentum * velocity
            offsets[i] = ahead - rate * (slope + hessian @ ahead)
            velocity = offsets[i] - offsets[i - 1]
        gaps = offsets - (goal - anchor).floats()
        # The second term is what rounding may hide of a gap, which the next leg will see.
        errors = np.abs(gaps @ basis.T) + 2.0**-50 * np.abs(offsets) @ np.abs(basis.T)
        arrived = (errors <= allowed).all(axis=1)
        ended = arrived
        if rate >= bowl.stable_rate(momentum):
            ended = arrived | ~((gaps @ hessian * gaps).sum(axis=1) / 2 <= ceiling)
        last = int(ended.argmax()) if ended.any() else len(offsets) - 1
        finished = bool(ended.any()) or done + last == limit

        steps = done + np.arange(last + 1)
        shown = steps % 10 ** np.maximum(np.log10(steps + 0.5).astype(np.int64) - 2, 0) == 0
        shown[-1] = finished  # or else it opens the next leg
        gaps, points = gaps[: last + 1][shown], offsets[: last + 1][shown] @ basis.T
        losses = max(rounded(least), 0) + np.maximum((gaps @ hessian * gaps).sum(axis=1), 0) / 2
        legs.append(Trail(steps[shown], losses, (bowl.basis @ anchor).floats() + points))

        anchor, done = anchor + Exact.of_floats(offsets[last]), done + last
        if finished:
            trail = Trail(*map(np.concatenate, zip(*legs, strict=True)))
            return Arrival(bowl.basis @ anchor, bool(arrived[last]), trail)
