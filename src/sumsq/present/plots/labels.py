"""Labels for the farthest points. Each is tied to its ring by a leader, and keeps away from other rings.

All lengths are in points. A box is (left, bottom, right, top), and a segment is (x, y, x, y).
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from numpy.typing import NDArray

from sumsq.columns import Floats, Mask
from sumsq.messages import Message, listed, warn
from sumsq.present.plots.canvas import INK, Canvas, lettering, plain
from sumsq.present.plots.data.scatter import Points

RING = 4.0  # its radius
CONFUSION_COST = 400  # the cost of a label that is nearer another ring, or of a leader through one
MAX_ARRANGEMENTS = 6
LENGTHS = np.array([11.0, 15, 20, 27, 35, 45, 57, 71, 87, 105, 125, 150, 180, 215, 260])  # of a leader
ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
HEADINGS = np.tile(np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]), (len(LENGTHS), 1))
REACH = np.repeat(LENGTHS, len(ANGLES))
SIDES = np.where(np.abs(HEADINGS) < 0.3, 0.5, HEADINGS < 0)  # where on its box each leader ends


def ring_farthest(canvas: Canvas, points: Points, top: int) -> None:
    """Ring the farthest points, and leave their labels for `place`."""
    if top:
        chosen, style = points.farthest(top), {"facecolors": "none", "edgecolors": INK, "linewidths": 0.8}
        canvas.ax.scatter(chosen.x, chosen.y, (2 * RING) ** 2, zorder=4, **style)  # type: ignore[arg-type]
        canvas.ax.scatter(chosen.x, chosen.y, 3, INK, linewidths=0, zorder=4)  # a density has no dot there
        canvas.ax.margins(0.08, 0.1)
        canvas.labels += zip(chosen.x, chosen.y, chosen.label, strict=True)


def place(canvas: Canvas) -> None:
    """Give each label the best spot that is left. One that has none is left out, with a warning."""
    if not canvas.labels:
        return
    ax, scale, legend = canvas.ax, canvas.ax.figure.dpi / 72, canvas.ax.get_legend()
    ax.get_xlim()  # which brings the view up to date
    rings = ax.transData.transform([label[:2] for label in canvas.labels]) / scale
    frame = np.divide(ax.get_window_extent().extents, scale)
    fixed = [np.divide(legend.get_window_extent().extents, scale)] if legend else []
    style, sizes, left_out = lettering(9), {}, []
    for i, (x, y, label) in enumerate(canvas.labels):
        if label:
            probe = ax.text(x, y, plain(label, 24), **style)
            sizes[i] = np.divide(probe.get_window_extent().size, scale)
            probe.remove()
    room = Room(frame, rings, _marks(ax) / scale, fixed)
    spots = room.arranged(sizes)
    for i in sizes:
        (x, y, label), choice = canvas.labels[i], spots[i].choice
        if choice is None:
            left_out.append(label)
            continue
        across, up = SIDES[choice]
        leader = {"arrowstyle": "-", "color": INK, "linewidth": 0.7, "relpos": (across, up), "patchA": None}
        note = ax.annotate(
            plain(label, 24),
            (x, y),
            tuple(REACH[choice] * HEADINGS[choice]),
            textcoords="offset points",
            ha=("left", "center", "right")[int(2 * across)],
            va=("bottom", "center", "top")[int(2 * up)],
            # Among rings that touch, a leader goes all the way to its point.
            arrowprops=leader | {"shrinkA": 0.5, "shrinkB": RING if room.is_alone(i) else 0},
            bbox={"facecolor": "white", "alpha": 0.6, "linewidth": 0, "pad": 0.5},
            zorder=5,
            **style,
        )
        note.set_in_layout(False)
    if left_out:
        warn(Message("plots.warning.no_room", labels=listed(left_out)))


def _marks(ax: Axes) -> Floats:
    """The pixels of the dots, of the lines' vertices, and along residuals and error bars."""
    marks = [
        np.asarray(collection.get_offsets())
        for collection in ax.collections
        if isinstance(collection, PathCollection)
    ]
    marks += [np.asarray(line.get_xydata()) for line in ax.lines if line.get_transform() is ax.transData]
    for collection in ax.collections:
        if isinstance(collection, LineCollection) and (
            ends := [s for s in collection.get_segments() if len(s) == 2]
        ):
            starts, stops = np.swapaxes(ends, 0, 1)
            marks.append(np.linspace(starts, stops, 40).reshape(-1, 2))
    pixels: Floats = ax.transData.transform(np.concatenate(marks))
    return pixels[np.isfinite(pixels).all(axis=1)]


class Spot(NamedTuple):
    choice: int | None  # among the leaders; None: there is no room
    cost: float


class Room:
    """The space inside the axes, and what has been put there."""

    def __init__(self, frame: Floats, rings: Floats, marks: Floats, fixed: list[Floats]) -> None:
        self.frame, self.rings, self.fixed = frame, rings, fixed
        self.boxes: list[Floats] = []
        self.leaders: list[Floats] = []
        edges = [np.arange(low, high + 2, 2.0) for low, high in frame.reshape(2, 2).T]
        inked = np.histogram2d(marks[:, 0], marks[:, 1], edges)[0] > 0
        self._ink = np.pad(inked.cumsum(axis=0).cumsum(axis=1), (1, 0))  # a summed-area table

    def is_alone(self, ring: int) -> bool:
        return bool((np.hypot(*(self.rings - self.rings[ring]).T) < 2 * RING).sum() == 1)

    def arranged(self, sizes: Mapping[int, Floats]) -> dict[int, Spot]:
        """A spot for the label of each ring. They choose in turn, and again with the worst off first."""
        # A point among others has the fewest ways out.
        crowding = (np.hypot(*(self.rings[:, None] - self.rings).T) < 25).sum(axis=0)
        order, tries = sorted(sizes, key=lambda ring: -crowding[ring]), []
        for _ in range(1 + min(MAX_ARRANGEMENTS, 120 // max(len(sizes), 1))):
            self.boxes, self.leaders = list(self.fixed), []
            spots = {ring: self._take(ring, sizes[ring]) for ring in order}
            tries.append(spots)
            if not (badly := [ring for ring in reversed(order) if spots[ring].cost >= CONFUSION_COST]):
                break
            order = [*badly, *(ring for ring in order if ring not in badly)]
        return min(tries, key=lambda spots: sum(spot.cost for spot in spots.values()))

    def _take(self, ring: int, size: Floats) -> Spot:
        """Choose among the spots for a label of this size, and keep the one that is chosen."""
        centre, others = self.rings[ring], np.delete(self.rings, ring, axis=0)
        ends = centre + REACH[:, None] * HEADINGS
        boxes = np.hstack([ends - SIDES * size, ends + (1 - SIDES) * size])
        leaders = np.hstack([np.broadcast_to(centre, ends.shape), ends])
        taken, drawn = np.reshape(self.boxes, (-1, 4)), np.reshape(self.leaders, (-1, 4))
        own_gap, gaps = _gaps(boxes, centre[None])[:, 0], _gaps(boxes, others)
        apart = np.hypot(*(others - centre).T)
        nearest = gaps[:, apart > RING / 2].min(axis=1, initial=np.inf)  # of those that the eye tells from it

        free = (boxes[:, :2] >= self.frame[:2] + 2).all(axis=1) & (boxes[:, 2:] <= self.frame[2:] - 2).all(
            axis=1
        )
        free &= np.minimum(own_gap, gaps.min(axis=1, initial=np.inf)) > RING + 2
        wide = _padded(boxes, 2)
        meets = (wide[:, None, :2] < taken[:, 2:]) & (wide[:, None, 2:] > taken[:, :2])
        free &= ~(meets[..., 0] & meets[..., 1]).any(axis=1)
        free &= ~_cuts(leaders, _padded(taken, 2)).any(axis=1) & ~_cuts(drawn, wide).any(axis=0)
        if not free.any():
            return Spot(None, 100 * CONFUSION_COST)
        # A ring that touches this one is passed by any leader, so it counts only when the leader nears it.
        clear = np.minimum(apart - 0.1, RING + 2)
        cost = (
            CONFUSION_COST * (nearest < own_gap + 1)
            + 60 * (nearest < 1.5 * own_gap)
            + 25 * (gaps < 22).sum(axis=1)  # their leaders need a way out too
            + CONFUSION_COST * (_misses(leaders, others) < clear).sum(axis=1)
            + 150 * _crosses(leaders, drawn).sum(axis=1)
            + 4 * np.minimum(self._inked(wide), 10)
            + 2 * np.minimum(self._inked(_padded(boxes, 6)), 8)
            + 15 * (SIDES[:, 0] == 0.5)  # an upright leader could pass for a residual or an error bar
            + 0.7 * REACH
        )
        best = int(np.where(free, cost, np.inf).argmin())
        self.boxes.append(boxes[best])
        self.leaders.append(leaders[best])
        return Spot(best, cost[best])

    def _inked(self, boxes: Floats) -> NDArray[Any]:
        """How many cells of each box hold a mark."""
        cells = np.rint((boxes - np.tile(self.frame[:2], 2)) / 2).astype(np.int64)
        left, bottom, right, top = np.clip(cells, 0, np.tile(self._ink.shape, 2) - 1).T
        ink = self._ink
        return np.asarray(ink[right, top] - ink[left, top] - ink[right, bottom] + ink[left, bottom])


def _padded(boxes: Floats, by: float) -> Floats:
    return np.hstack([boxes[:, :2] - by, boxes[:, 2:] + by])


def _gaps(boxes: Floats, points: Floats) -> Floats:
    """The distance from each box to each point."""
    beyond = np.maximum(np.maximum(boxes[:, None, :2] - points, points - boxes[:, None, 2:]), 0)
    return np.asarray(np.hypot(beyond[..., 0], beyond[..., 1]))


def _misses(segments: Floats, points: Floats) -> Floats:
    """The distance from each segment to each point."""
    along, to = (segments[:, 2:] - segments[:, :2])[:, None], points - segments[:, None, :2]
    share = np.clip((along * to).sum(axis=2) / (along**2).sum(axis=2), 0, 1)
    return np.asarray(np.linalg.norm(to - share[..., None] * along, axis=2))


def _cuts(segments: Floats, boxes: Floats) -> Mask:
    """Whether each segment passes through each box: whether it is ever between both pairs of sides."""
    start, along = segments[:, None, :2], (segments[:, 2:] - segments[:, :2])[:, None] + 1e-9
    one, other = (boxes[:, :2] - start) / along, (boxes[:, 2:] - start) / along
    enters, leaves = np.minimum(one, other).max(axis=2), np.maximum(one, other).min(axis=2)
    return np.asarray(np.maximum(enters, 0) < np.minimum(leaves, 1))


def _crosses(segments: Floats, others: Floats) -> Mask:
    """Whether each segment crosses each of the others."""

    def parts(a: Floats, b: Floats) -> Mask:
        along = (a[:, 2:] - a[:, :2])[:, None]
        one, other = (b[:, ends] - a[:, None, :2] for ends in (slice(2), slice(2, 4)))
        first, second = (along[..., 0] * to[..., 1] - along[..., 1] * to[..., 0] for to in (one, other))
        return np.asarray(first * second < 0)

    return parts(segments, others) & parts(others, segments).T
