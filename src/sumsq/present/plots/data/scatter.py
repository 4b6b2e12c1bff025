"""A scatter of any size as a value that adds: its points while they are few, and else their density."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sumsq.additive import Span, covering, merged
from sumsq.columns import Floats, Ints, Selection

Texts: TypeAlias = NDArray[Any]  # dtype object


class Points(NamedTuple):
    """The rows of a plot, as an array for each of their properties."""

    x: Floats
    y: Floats
    distance: Floats  # from the fit, by the measure that suits the plot
    weight: Floats
    freq: Floats  # of the rows that each stands for
    level: Texts
    label: Texts
    hue: Texts | Floats  # its cell of the column that colours the points; empty or NaN where it has none
    size: Floats  # and of the one that sizes them

    def take(self, rows: Selection) -> "Points":
        return Points._make(column[rows] for column in self)

    def then(self, other: "Points") -> "Points":
        return Points._make(map(np.concatenate, zip(self, other, strict=True)))

    def farthest(self, most: int) -> "Points":
        return self.take(farthest(self.distance, most))


def farthest(distances: Floats, most: int) -> Ints:
    """The indices of the largest sizes, in falling order; of equal ones, the first."""
    if not (most := min(most, len(distances))):
        return np.empty(0, np.int64)
    far = np.flatnonzero(distances >= np.partition(distances, -most)[-most])
    return far[np.argsort(-distances[far], kind="stable")[:most]]


class Ruler(NamedTuple):
    """Cuts a span into at most `most` cells, whose edges are the multiples of a power of two.

    The cells of a wider span are then whole numbers of these. So batches count by themselves, with no range
    agreed beforehand, and their counts add up to those of one big batch.
    """

    low: float
    high: float
    most: int

    @property
    def power(self) -> int:
        """The exponent of the narrowest cells that cover the span."""
        largest = max(-self.low, self.high, math.ulp(0))
        power = math.frexp(largest)[1] - 53
        if self.low < self.high:
            power = max(power, math.frexp(self.high / self.most - self.low / self.most)[1] - 1)
        while self._cell(self.high, power) - self._cell(self.low, power) >= self.most:
            power += 1
        return power

    @staticmethod
    def _cell(value: float, power: int) -> int:
        return math.floor(math.ldexp(value, -power))

    @property
    def cells(self) -> Ints:
        return np.arange(self._cell(self.low, self.power), self._cell(self.high, self.power) + 1)

    @property
    def edges(self) -> Floats:
        return np.ldexp(np.append(self.cells, self.cells[-1] + 1), self.power)

    @property
    def middles(self) -> Floats:
        return self.edges[:-1] / 2 + self.edges[1:] / 2

    def places(self, values: Floats) -> Ints:
        places: Ints = np.floor(np.ldexp(values, -self.power)).astype(np.int64) - self.cells[0]
        return places

    def covering(self, other: "Ruler") -> "Ruler":
        return Ruler(min(self.low, other.low), max(self.high, other.high), self.most)


@dataclass(frozen=True)
class Density:
    """A count of rows in each cell of a grid."""

    across: Ruler
    up: Ruler
    counts: Floats  # of rows, by [cell across, cell up]

    @classmethod
    def of(cls, x: Floats, y: Floats, count: Floats | None, shape: tuple[int, int]) -> "Density":
        across, up = (Ruler(v.min(), v.max(), most) for v, most in zip((x, y), shape, strict=True))
        width, height = len(across.cells), len(up.cells)
        counts = np.bincount(across.places(x) * height + up.places(y), count, width * height)
        return cls(across, up, counts.reshape(width, height).astype(np.float64))

    def __add__(self, other: "Density") -> "Density":
        across, up = self.across.covering(other.across), self.up.covering(other.up)
        counts = np.zeros((len(across.cells), len(up.cells)))
        for density in self, other:
            columns, rows = (
                (ruler.cells >> min(wide.power - ruler.power, 63)) - wide.cells[0]
                for ruler, wide in ((density.across, across), (density.up, up))
            )
            np.add.at(counts, (columns[:, None], rows), density.counts)
        return Density(across, up, counts)


@dataclass(frozen=True)
class ScatterData:
    """The rows of a plot: as points, or as a density of them all with only the points that get a label."""

    points: Points
    density: Density | None
    reach: Mapping[str, Span]  # of x, at each level
    top: int  # how many of the farthest points to keep beside a density
    sample: Points | None = None  # beside a density, some rows at random, which show colours and sizes
    logs: tuple[bool, bool] = (False, False)  # along which axes the density counts common logarithms
    aliases: Mapping[str, str] = field(default_factory=dict)  # the code behind each level that has one

    def __add__(self, other: "ScatterData") -> "ScatterData":
        points, density = self.points.then(other.points), self.density or other.density
        if self.density and other.density:
            points, density = points.farthest(self.top), self.density + other.density
        return replace(
            self,
            points=points,
            density=density,
            reach=merged(self.reach, other.reach, covering),
            sample=self.sample and other.sample and self.sample.then(other.sample),
            aliases={**self.aliases, **other.aliases},
        )

    @property
    def dots(self) -> Points | None:
        """The rows that are drawn one by one."""
        return self.sample if self.density else self.points

    @property
    def count(self) -> int:
        return int((self.density.counts if self.density else self.points.freq).sum())

    def masses(self) -> tuple[Floats, Floats, Floats]:
        """x, y and a count of rows: for each point, or for each column of cells with its mean y."""
        if self.density is None:
            return self.points.x, self.points.y, self.points.freq
        counts = self.density.counts
        used = counts.any(axis=1)
        totals = counts[used].sum(axis=1)
        return self.density.across.middles[used], counts[used] @ self.density.up.middles / totals, totals


def smooth(cloud: ScatterData, share: float = 0.75, knots: int = 60) -> tuple[Floats, Floats]:
    """The local trend: at each knot, a line through the nearest rows with tricube weights. R's loess.

    Across a gap such a line is an extrapolation, which can go anywhere. So every knot is at a row, and the
    trend breaks, with a NaN, at a gap that is wider than evenly scattered rows would leave.
    """
    x, y, count = cloud.masses()
    places = np.unique(x)
    if len(places) < 5 or count.sum() < 10:
        return np.empty(0), np.empty(0)
    length, trend = places[-1] - places[0], []
    widest = length * np.clip(2.5 * math.log(len(places)) / len(places), 0.1, 0.35)
    for run in np.split(places, np.flatnonzero(np.diff(places) > widest) + 1):
        if count[(run[0] <= x) & (x <= run[-1])].sum() >= 3:
            even = np.linspace(run[0], run[-1], max(round(knots * (run[-1] - run[0]) / length), 2))
            at = np.unique(run[np.searchsorted(run, even)])
            trend += [(place, _local(x - place, y, count, share, length / 30)) for place in at]
            trend.append((np.nan, np.nan))
    across, up = np.reshape(trend[:-1], (-1, 2)).T
    return across, up


def _local(offsets: Floats, y: Floats, count: Floats, share: float, least: float) -> float:
    """The height at offset 0 of the line through the nearest `share` of the rows, kept among their y."""
    order = np.argsort(gaps := np.abs(offsets))
    radius = max(gaps[order[np.searchsorted(count[order].cumsum(), share * count.sum())]], least)
    near = gaps <= radius
    u, y = offsets[near] / (1.001 * radius), y[near]
    weights = count[near] * (1 - np.abs(u) ** 3) ** 3
    weights /= weights.sum()
    middle, mean = weights @ u, weights @ y
    spread = weights @ (u - middle) ** 2
    slope = weights * (u - middle) @ (y - mean) / spread if spread > 1e-12 else 0
    return float(np.clip(mean - slope * middle, y.min(), y.max()))
