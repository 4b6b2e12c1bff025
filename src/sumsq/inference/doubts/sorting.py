"""Whether rows are sorted by the response, which makes neighbours alike with no help from time."""

import math
from dataclasses import astuple, dataclass

import numpy as np

from sumsq.columns import Floats

SORTED_SHARE = 0.9  # of the response's steps that go one way, if the rows are sorted by it, perhaps in groups
# Of those steps, which the fitted values take too in a series that grows. They take about half in a sort.
GROWING_SHARE = 0.75
BY_SORTING = 0.42  # Sorting makes ρ about 1 − ρₓ, and so ρ·ρₓ at most a quarter but for chance.
JUMPING = 4  # a mean square of steps over their squared mean. It is 2 to 3 in a sorted sample with no groups.
TOGETHER = 0.5  # a cosine of the sizes of two series' steps. It is lower if they jump at different rows.


@dataclass(frozen=True)
class Strides:
    """Totals over the steps of y and ŷ from row to row."""

    count: int
    rises: int  # of y
    falls: int
    followed: int  # of those, by ŷ
    sizes: float  # Σ |Δy|
    squares: float  # Σ Δy²
    fitted_squares: float  # Σ Δŷ²
    joint_sizes: float  # Σ |Δy·Δŷ|

    @classmethod
    def of(cls, of_fitted: Floats, steps: Floats) -> "Strides":
        joint = steps * of_fitted
        rises, falls, followed = (int((moves > 0).sum()) for moves in (steps, -steps, joint))
        totals = (float(np.abs(values).sum()) for values in (steps, steps**2, of_fitted**2, joint))
        return cls(len(steps), rises, falls, followed, *totals)

    def __add__(self, other: "Strides") -> "Strides":
        return Strides(*(ours + theirs for ours, theirs in zip(astuple(self), astuple(other), strict=True)))

    @property
    def is_sorted(self) -> bool:
        """Whether the response goes one way, and not since the terms do."""
        moves = self.rises + self.falls
        return max(self.rises, self.falls) >= SORTED_SHARE * moves and self.followed <= GROWING_SHARE * moves

    @property
    def by_sorting(self) -> float:
        """The most of ρ·ρₓ that a sort gives. It is any within groups, between which y and ŷ both jump."""
        has_jumps = self.count * self.squares > JUMPING * self.sizes * self.sizes
        are_together = self.joint_sizes > TOGETHER * math.sqrt(self.squares * self.fitted_squares)
        return math.inf if has_jumps and are_together else BY_SORTING
