"""R's `bs` and `ns`, as one polynomial for each stretch between two knots.

Knots are fractions, and a row is placed by its distance from one, so the basis is the same wherever the
origin of x lies. The polynomials are worked out exactly and then rounded. Their values take only sums and
products of float64, which every machine rounds alike.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from sumsq.columns import Floats

BLOCK = 1 << 14  # rows whose workings stay in the cache


class Piecewise(NamedTuple):
    """On stretch i, column j is Σ_k coefficients[j, k, i]·t^k, where t = (x − start_i) / width_i."""

    joints: Floats  # where each stretch but the first begins
    starts: Floats
    rests: Floats  # what float64 leaves of each start
    widths: Floats
    coefficients: Floats

    def derivative(self) -> "Piecewise":
        powers = np.arange(1, self.coefficients.shape[1])[:, None]
        return self._replace(coefficients=self.coefficients[:, 1:] * powers / self.widths)

    def at(self, high: Floats, low: Floats | None) -> Floats:
        """Evaluate every column at x = high + low, by Horner's rule. The result has a row for each column."""
        values_by_column, spare = np.empty((len(self.coefficients), len(high))), np.empty(BLOCK)
        for start in range(0, len(high), BLOCK):
            rows = slice(start, start + BLOCK)
            x, rest = high[rows], 0.0 if low is None else low[rows]
            stretch = stretches(self.joints, x if low is None else x + rest)
            t = ((x - self.starts.take(stretch)) + (rest - self.rests.take(stretch))) / self.widths.take(
                stretch
            )
            for values, (*lower, top) in zip(values_by_column[:, rows], self.coefficients, strict=True):
                top.take(stretch, out=values, mode="wrap")
                for c in reversed(lower):
                    values *= t
                    values += c.take(stretch, out=spare[: len(t)], mode="wrap")
        return values_by_column


def stretches(joints: Floats, x: Floats) -> Any:
    """How many joints lie at or below each x. For a few, counting is quicker than searching."""
    if len(joints) > 32:
        return np.searchsorted(joints, x, "right")
    counts = np.zeros(len(x), np.uint8)
    for joint in joints:
        counts += (x >= joint).view(np.uint8)
    return counts.astype(np.intp)


@dataclass(frozen=True)
class Spline:
    """A basis, whose knots and boundary are None until they are learned."""

    natural: bool
    degree: int
    intercept: bool
    count: int  # of the inner knots
    knots: tuple[Fraction, ...] | None
    boundary: tuple[Fraction, ...] | None

    @property
    def size(self) -> int:
        """The count of the spline's columns."""
        return self.count + self.intercept + (1 if self.natural else self.degree)

    @property
    def is_settled(self) -> bool:
        return self.knots is not None and self.boundary is not None

    def knowing(self, learned: Sequence[Fraction]) -> "Spline":
        """The spline with the knots that it has learned, which come between its two ends."""
        low, *knots, high = learned
        spline = Spline(self.natural, self.degree, self.intercept, self.count, tuple(knots), (low, high))
        if len(knots) != self.count or not spline.is_sound:
            raise ValueError("the knots do not suit their spline")
        return spline

    @property
    def is_sound(self) -> bool:
        """Whether the knots lie in order inside the boundary, none so often that the curve would break."""
        knots = self.knots or ()
        with_ends = [*self.boundary[:1], *knots, *self.boundary[1:]] if self.boundary else knots
        inside = not self.boundary or (with_ends[0] < with_ends[1] and with_ends[-2] < with_ends[-1])
        apart = all(a < b for a, b in zip(knots, knots[self.degree :], strict=False))
        return inside and apart and list(with_ends) == sorted(with_ends)

    def basis(self, high: Floats, low: Floats | None, derivative: bool = False) -> Floats:
        pieces = piecewise(self)
        return (pieces.derivative() if derivative else pieces).at(high, low)


@lru_cache(maxsize=64)
def piecewise(spline: Spline) -> Piecewise:
    """Work out a settled spline's polynomials exactly, and round them."""
    assert spline.boundary
    (low, high), order = spline.boundary, spline.degree + 1
    knots = [*[low] * order, *(spline.knots or ()), *[high] * order]
    places = [i for i, (a, b) in enumerate(pairwise(knots)) if a < b]
    starts, widths = [knots[i] for i in places], [knots[i + 1] - knots[i] for i in places]
    table = np.zeros((len(knots) - order, order, len(places)), object)
    for stretch, i in enumerate(places):
        table[i - spline.degree : i + 1, :, stretch] = _cox_de_boor(knots, i, spline.degree)
    table = table[0 if spline.intercept else 1 :]
    if spline.natural:
        table = _straight_beyond(_unbent(table))
        starts, widths = [low, *starts, high], [widths[0], *widths, widths[-1]]
    rests = [start - Fraction(float(start)) for start in starts]
    return Piecewise(*(np.array(part, np.float64) for part in (starts[1:], starts, rests, widths, table)))


def _cox_de_boor(knots: Sequence[Fraction], i: int, degree: int) -> Any:
    """The B-splines that live between knots i and i + 1, each as its coefficients of the powers of t."""
    splines = np.zeros((degree + 1, degree + 1), object)
    splines[0, 0], start, width = 1, knots[i], knots[i + 1] - knots[i]
    for d in range(1, degree + 1):
        for j in reversed(range(d)):
            left, right = knots[i + j + 1 - d], knots[i + j + 1]
            rising = ((start - left) * splines[j] + width * np.roll(splines[j], 1)) / (right - left)
            splines[j + 1] += rising
            splines[j] -= rising
    return splines


def _unbent(table: Any) -> Any:
    """The combinations with no curvature at either end: R's, by LINPACK's two Householder reflections."""
    table = table.copy()
    bends = np.array([table[:, 2, 0], table[:, 2, -1] + 3 * table[:, 3, -1]])
    for row in range(2):
        live = [j for j in range(row, len(table)) if j == row or bends[row, j]]
        v = bends[row, live]
        length = Fraction(math.isqrt(int(v @ v * 4**100 / max(abs(v)) ** 2)), 2**100) * max(abs(v))
        v[0] += length if v[0] >= 0 else -length
        mirror = np.identity(len(v), object) - np.outer(v, v) * (2 / (v @ v))
        bends[:, live] = bends[:, live] @ mirror
        table[live] = np.tensordot(mirror, table[live], 1)
    return table[2:]


def _straight_beyond(table: Any) -> Any:
    """A spline with one more stretch at each end, on which every column goes on along its tangent."""
    below, above = np.zeros((2, *table.shape[:2], 1), object)
    below[:, :2, 0] = table[:, :2, 0]
    above[:, 0, 0], above[:, 1, 0] = table[:, :, -1].sum(axis=1), table[:, :, -1] @ np.arange(4, dtype=object)
    return np.concatenate([below, table, above], axis=2)
