"""A model of two inputs as a map: the contours of its prediction, the rows, and any stationary point."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from sumsq.additive import Span
from sumsq.columns import Floats
from sumsq.estimators.forecast import Forecast
from sumsq.estimators.result import Result
from sumsq.formula import ModelFrame, Reader, spelled
from sumsq.inference.prediction import for_each_batch
from sumsq.messages import SumsqError, Unavailable, figure, quoted
from sumsq.present.numbers import resolving
from sumsq.present.plots import trend
from sumsq.present.plots.canvas import INK, RED, Canvas
from sumsq.present.plots.data.curve import categories, variables
from sumsq.present.plots.fonts import font_size
from sumsq.present.plots.kinds import PlotOptions
from sumsq.present.plots.palette import colour_bar
from sumsq.regression.new_data import new_rows
from sumsq.regression.surface import StationaryPoint, stationary_point

POINTS, LEVELS, MARGIN = 121, 10, 0.04  # along a side of the grid; of the contours; of the range, beyond it
MAX_DOTS = 1000


def draw(canvases: Sequence[Canvas], result: Result, options: PlotOptions) -> None:
    (canvas,), design = canvases, result.design
    ax, columns = canvas.ax, list(variables(design))
    dots, spans = _settings(result, columns)
    across, up = (
        np.linspace(low - MARGIN * (high - low), high + MARGIN * (high - low), POINTS) for low, high in spans
    )
    heights = _heights(result, columns, across, up, spans)
    filled = ax.contourf(across, up, heights, LEVELS, cmap="YlGnBu_r", alpha=0.75)
    lines = ax.contour(across, up, heights, filled.levels, colors=INK, linewidths=0.5, linestyles="solid")
    ax.clabel(lines, fontsize=font_size(7), fmt="%g")
    ax.grid(False)
    ax.margins(0)
    colour_bar(canvas, filled, design.response_name)
    if dots.size:
        ax.plot(
            *dots,
            "o",
            color=INK,
            mec="white",
            mew=0.6,
            ms=5 if dots.shape[1] < 100 else 2.5,
            scalex=False,
            scaley=False,
        )
        canvas.captions.append(
            canvas.say("contour.dots" if dots.shape[1] < MAX_DOTS else "contour.some_dots")
        )
    if point := stationary_point(result.problem, result.beta, columns):
        _mark(canvas, point, columns, spans, design.response_name)
    if held := _first_levels(result):
        levels = ", ".join(f"{name} = {level}" for name, level in held.items())
        canvas.captions.append(canvas.say("contour.held", levels=levels))
    canvas.name(canvas.say("contour.title", name=design.response_name), *columns)
    canvas.title.append(trend.score(canvas, result))


def _first_levels(result: Result) -> dict[str, str]:
    return {name: result.problem.levels[name][0] for name in categories(result.design)}


def _settings(result: Result, columns: Sequence[str]) -> tuple[Floats, list[Span]]:
    """Some of the distinct places at which there are rows, and the range of each input."""
    if isinstance(result.data, Unavailable):
        if missing := [column for column in columns if spelled(column) not in result.ranges]:
            raise SumsqError.of("plots.error.contour_range", name=quoted(missing[0]), reason=result.data.why)
        return np.empty((2, 0)), [result.ranges[spelled(column)] for column in columns]
    batches = list(result.sample.scan(partial(_of_batch, result.data.reader, columns), any_order=True))
    ends = np.hstack([ends for _, ends in batches if ends.size])
    dots = _thinned(np.hstack([dots for dots, _ in batches]))
    return dots, [(float(side.min()), float(side.max())) for side in ends]


def _of_batch(reader: Reader, columns: Sequence[str], frame: ModelFrame) -> tuple[Floats, Floats]:
    names = {variable.column: variable.name for variable in reader.design.variables}
    places = np.array([reader.evaluator(frame).numbers(names[column])[0].rounded() for column in columns])
    ends = np.column_stack([places.min(axis=1), places.max(axis=1)]) if places.size else places
    return _thinned(places), ends


def _thinned(places: Floats) -> Floats:
    distinct = np.unique(places[0] + 1j * places[1])
    chosen = distinct[np.linspace(0, len(distinct) - 1, min(len(distinct), MAX_DOTS)).astype(np.int64)]
    return np.array([chosen.real, chosen.imag])


def _heights(
    result: Result, columns: Sequence[str], across: Floats, up: Floats, spans: Sequence[Span]
) -> Floats:
    """The predictions on a grid. A function such as log keeps to its input's range, where it has a value."""
    design = result.design
    inside = design.numbers_in(*design.computed.values(), *design.binned.values())
    grid: dict[str, Any] = {
        column: values.ravel().clip(*span) if column in inside else values.ravel()
        for column, values, span in zip(columns, np.meshgrid(across, up), spans, strict=True)
    }
    rows = new_rows(result.problem.statistics, grid | _first_levels(result), columns)
    return np.concatenate(for_each_batch(rows, Forecast(result, unseen="nan").values)).reshape(POINTS, POINTS)


def _mark(
    canvas: Canvas, point: StationaryPoint, columns: Sequence[str], spans: Sequence[Span], response: str
) -> None:
    """Say what the stationary point is, and mark it if it lies within the data."""
    if not point.place:
        canvas.captions.insert(0, canvas.say("contour.ridge"))
        return
    sides = list(zip(columns, point.place, spans, strict=True))
    place = ", ".join(
        f"{name} = {figure(at, resolving(at, (high - low) / 10, 4))}" for name, at, (low, high) in sides
    )
    is_inside = all(low <= at <= high for _, at, (low, high) in sides)
    facts = {"kind": canvas.say(f"contour.{point.kind}"), "place": place, "name": response}
    key = "contour.inside" if is_inside else "contour.outside"
    canvas.captions.insert(0, canvas.say(key, height=figure(point.height, 4), **facts))
    if is_inside:
        canvas.ax.plot(*point.place, "*", color=RED, mec="white", ms=15, zorder=4)
