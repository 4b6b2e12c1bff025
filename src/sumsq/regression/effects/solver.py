"""Chooses how to solve M·x = r in float64.

A small system is factored. A large one whose levels are well mixed needs only a few iterations. One that is
not, as of workers who seldom change firms, has a narrow band, and is factored as soon as the iterations have
cost as much as that would.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sumsq.columns import Floats, Ints
from sumsq.regression.effects.elimination import Elimination

TRIAL_ITERATIONS = 16  # iterations, before the cost of a factor is even looked into
MAX_ITERATIONS = 10_000


class Shift(NamedTuple):
    """Adding a constant to one effect's levels in a group, and taking it from another's, changes no row."""

    levels: slice  # the levels of the one effect
    own_groups: Ints
    other: slice
    other_groups: Ints
    held: Ints  # the first of its own levels in each group


@dataclass(eq=False)
class Solver:
    """Solves M·x = r by conjugate gradients or by a factor, and remembers which served."""

    held: Elimination
    loose: Elimination  # holding a level in each group would slow the iterations, so this shifts them after
    shifts: Sequence[Shift]
    patience: float | None = None  # the iterations that are worth trying, once that is known

    def solve(self, r: Floats) -> Floats:
        """The best x that could be found. The caller checks it."""
        if self.patience is None and self.held.is_small:
            self.patience = 0
        if self.patience is None:
            x, done = self.loose.solve(r, TRIAL_ITERATIONS)
            if done:
                return self._shifted(x)
            self.patience = self.held.factoring
        if self.patience > TRIAL_ITERATIONS:
            x, done = self.loose.solve(r, int(min(self.patience, MAX_ITERATIONS)))
            if done or self.patience == float("inf"):
                return self._shifted(x)
            self.patience = 0
        return self.held.solve(r, MAX_ITERATIONS // 10)[0]

    def _shifted(self, x: Floats) -> Floats:
        """Shift the effects within each group so that its held level is zero."""
        for levels, groups, other, other_groups, held in reversed(self.shifts):
            constants = x[held]
            x[levels] -= constants[groups]
            x[other] += constants[other_groups]
        return x
