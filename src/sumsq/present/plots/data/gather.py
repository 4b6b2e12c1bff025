"""The one pass behind a plot: from a view of each batch's rows to clouds of points, with any labels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, TypeAlias

import numpy as np

from sumsq.additive import Each, Span, added
from sumsq.columns import DAY, Floats, Ints, Labels
from sumsq.formula import ModelFrame, Reader, spelled
from sumsq.messages import SumsqError, Unavailable
from sumsq.passes import Data
from sumsq.present.plots.data.scatter import Density, Points, ScatterData, Texts, farthest
from sumsq.regression.sample import EstimationSample
from sumsq.sources import Batch, Kind, Request

MAX_DOTS = 5000  # rows that are drawn one by one
SAMPLED_DOTS = 2500  # of more than that, those that show their colours and sizes


class Coordinates(NamedTuple):
    """Where a plot puts each row of a batch."""

    x: Floats
    y: Floats
    distance: Floats
    level: Labels | None = None
    cells: tuple[int, int] = (192, 144)  # of a density, at most
    logs: tuple[bool, bool] = (False, False)  # which axes are logarithmic


View: TypeAlias = Callable[[ModelFrame], Sequence[Coordinates]]


@dataclass(frozen=True)
class MovedView:
    """A view whose places are all moved, as dates are to the epoch of the axes."""

    view: View
    shift: tuple[float, float]

    def __call__(self, frame: ModelFrame) -> list[Coordinates]:
        across, up = self.shift
        return [panel._replace(x=panel.x + across, y=panel.y + up) for panel in self.view(frame)]


class Marking(NamedTuple):
    """The columns that label, colour and size the points, as the source spells them."""

    labels: str | None = None
    color: str | None = None
    size: str | None = None
    top: int = 0  # how many of the farthest points get a label
    by_level: bool = False  # whether the view's levels colour the points

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.labels, self.color, self.size) if name is not None]


@dataclass(frozen=True, kw_only=True)
class MarkingReader(Reader):
    """A reader of some more columns, whose empty cells leave no row out."""

    more_labels: tuple[str, ...]
    more_numbers: Mapping[str, Kind]

    @property
    def request(self) -> Request:
        of_model = super().request
        labels = tuple(dict.fromkeys([*of_model.labels, *self.more_labels]))
        return of_model._replace(numbers={**self.more_numbers, **of_model.numbers}, labels=labels)

    def unchecked(self, batch: Batch) -> ModelFrame:
        return super().unchecked(batch.only(super().request))._replace(batch=batch)

    def clean(self, batch: Batch) -> ModelFrame:
        return super().clean(batch.only(super().request))._replace(batch=batch)


@dataclass(frozen=True)
class Gather:
    """The pass behind a plot, which turns each batch into scatter data."""

    view: View
    weights: str | None
    freq: str | None
    dense: bool = False
    marking: Marking = Marking()  # noqa: RUF009 - a tuple
    kinds: Mapping[str, Kind] | None = None  # of the marking's columns that are read as numbers
    share: float = 0  # of the rows, those to sample beside a density

    def __call__(self, frame: ModelFrame) -> Each[ScatterData]:
        with np.errstate(all="ignore"):
            places, drawn = self.view(frame), None
            if self.share:  # seeded by the rows themselves, so that any worker draws the same ones
                seed = np.append(places[0].x[:4], places[0].y[:4]).view(np.uint64)
                drawn = np.flatnonzero(np.random.default_rng(seed).random(frame.rows.n) < self.share)
            return Each(tuple(self._cloud(frame, coordinates, drawn) for coordinates in places))

    def _cloud(self, frame: ModelFrame, at: Coordinates, drawn: Ints | None) -> ScatterData:
        """One panel's rows of a batch: as points, or as a density with the farthest points and a sample."""
        across, up = (np.log10(v) if log else v for v, log in zip((at.x, at.y), at.logs, strict=True))
        defined = np.isfinite(across) & np.isfinite(up)
        kept, density, top = np.flatnonzero(defined), None, self.marking.top
        shown: Ints | slice = slice(None) if len(kept) == len(defined) else kept
        if self.dense and len(kept):
            counts = _role(frame, self.freq, kept) if self.freq else None
            density = Density.of(across[shown], up[shown], counts, at.cells)
            kept = kept[farthest(at.distance[shown], top)]
        level = at.level
        return ScatterData(
            self._points(frame, at, kept),
            density,
            reach(at.x[shown], level.take(shown) if level else None),
            top,
            sample=None if drawn is None else self._points(frame, at, drawn[defined[drawn]]),
            logs=at.logs,
            aliases=dict(zip(level.levels, level.aliases, strict=False)) if level else {},
        )

    def _points(self, frame: ModelFrame, at: Coordinates, rows: Ints) -> Points:
        """Some rows of a batch as points, with the cells that label, colour and size them."""
        batch, marking, kinds = frame.batch, self.marking, self.kinds or {}
        read = rows if frame.positions is None else frame.positions[rows]

        def cells(name: str | None) -> Texts:
            return texts(None if name is None else batch.labels[name], read)

        def numbers(name: str | None) -> Floats:
            if name is None:
                return np.full(len(rows), np.nan)
            values = batch.numbers[name].take(read).rounded() / (1 if kinds[name] == "number" else DAY)
            return np.where(np.isfinite(values), values, np.nan)

        return Points(
            x=at.x[rows],
            y=at.y[rows],
            distance=at.distance[rows],
            weight=_role(frame, self.weights, rows),
            freq=_role(frame, self.freq, rows),
            level=texts(at.level, rows),
            label=cells(marking.labels),
            hue=numbers(marking.color) if marking.color in kinds else cells(marking.color),
            size=numbers(marking.size),
        )


def _role(frame: ModelFrame, name: str | None, rows: Ints) -> Floats:
    """The weights or the frequencies of some rows, which are 1 if the model has none."""
    return frame.rows.variables[spelled(name)].rounded()[rows] if name else np.ones(len(rows))


def texts(labels: Labels | None, rows: Ints) -> Texts:
    """The label of each of some rows: empty where there is no column, or no value in it."""
    if labels is None:
        return np.full(len(rows), "", object)
    return np.array([labels.levels[c] if c >= 0 else "" for c in labels.codes[rows].tolist()], object)


def reach(x: Floats, level: Labels | None) -> dict[str, Span]:
    """The span of x at each level."""
    if level is None:
        return {"": (x.min(), x.max())} if len(x) else {}
    low, high = np.full(len(level.levels), np.inf), np.full(len(level.levels), -np.inf)
    np.minimum.at(low, level.codes, x)
    np.maximum.at(high, level.codes, x)
    return {name: (a, b) for name, a, b in zip(level.levels, low, high, strict=True) if a <= b}


def rows_of(sample: EstimationSample) -> Data:
    """A fit's rows, or an error that says why it has none."""
    if isinstance(sample.data, Unavailable):
        raise SumsqError.of("plots.error.needs_rows", reason=sample.data.why)
    return sample.data


def stored_rows(sample: EstimationSample) -> int:
    """The rows that are used, each counted once whatever its frequency."""
    statistics = sample.problem.statistics
    return statistics.read - statistics.left_out


def gather(sample: EstimationSample, view: View, marking: Marking) -> Sequence[ScatterData]:
    """A cloud for each of the view's panels."""
    data, roles, count = rows_of(sample), sample.problem.design.roles, stored_rows(sample)
    dense, kinds = count > MAX_DOTS, dict[str, Kind]()
    if marking.columns:
        model_reader, source = data.reader, data.source_with(marking.columns)
        kinds = {name: source.kind(name) for name in (marking.color, marking.size) if name is not None}
        kinds = {name: kind for name, kind in kinds.items() if kind != "category"}
        labels = (marking.labels, None if marking.color in kinds else marking.color)
        reader = MarkingReader(
            **{attribute.name: getattr(model_reader, attribute.name) for attribute in fields(model_reader)},
            more_labels=tuple(name for name in labels if name is not None),
            more_numbers=kinds,
        )
        sample = EstimationSample(sample.problem, Data(source, reader))
    sampled = dense and (marking.by_level or marking.color is not None or marking.size is not None)
    share = SAMPLED_DOTS / count if sampled else 0
    return sample.total(Gather(view, roles.weights, roles.freq, dense, marking, kinds, share)).totals


def some_points(sample: EstimationSample, view: View, about: int) -> Points:
    """The points of the view's one panel: all of them, or about so many at random."""
    roles, share = sample.problem.design.roles, about / stored_rows(sample)
    job, random = Gather(view, roles.weights, roles.freq), np.random.default_rng(0)
    chosen = (
        frame.only(random.random(frame.rows.n) < share)
        for frame in sample.scan(lambda frame: frame, any_order=True)
    )
    total = added(job(frame) for frame in chosen if frame.rows.n)
    assert total
    return total.totals[0].points
