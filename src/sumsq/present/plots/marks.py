"""Gathers and draws a cloud: its dots or its density, with any error bars and residuals."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.colors import ListedColormap, LogNorm, to_rgb
from matplotlib.ticker import LogLocator, NullLocator

from sumsq.columns import Floats
from sumsq.estimators.result import Result
from sumsq.messages import SumsqError
from sumsq.present.plots import labels
from sumsq.present.plots.canvas import BLUE, GREY, RED, Canvas
from sumsq.present.plots.data.curve import Height
from sumsq.present.plots.data.gather import Marking, MovedView, View, gather
from sumsq.present.plots.data.scatter import Density, Ruler, ScatterData, smooth
from sumsq.present.plots.kinds import PlotOptions
from sumsq.present.plots.palette import Palette, Style, colour_bar

LEEWAY = 0.35  # how far a curve or a band may stretch the view, as a share of the data's own height


def clouds(
    result: Result,
    view: View,
    options: PlotOptions,
    shift: tuple[float, float] = (0, 0),
    by_level: bool = False,
) -> Sequence[ScatterData]:
    """Read the rows, for a cloud in each panel of the view."""
    marking = Marking(options.labels, options.color, options.sized_by, options.labelled, by_level)
    scatters = gather(result.sample, MovedView(view, shift) if any(shift) else view, marking)
    if any(scatters[0].logs) and (lost := result.n - scatters[0].count):
        raise SumsqError.of("plots.error.log_positive", count=lost)
    return scatters


def has_errors(result: Result) -> bool:
    """Whether each row has a known measurement error, of the response alone."""
    return result.has_known_errors and bool(result.scores and result.scores.is_linear)


def panels(canvases: Sequence[Canvas], scatters: Sequence[ScatterData], options: PlotOptions) -> None:
    """Draw a cloud on each canvas, in the same colours. The last has the keys to those."""
    palette = scatters[0].dots and Palette(options, scatters[0].dots)
    for canvas, scatter in zip(canvases, scatters, strict=True):
        _draw(canvas, scatter, palette, options)
    if palette:
        palette.explain(canvases[-1])


def cloud(
    canvas: Canvas,
    scatter: ScatterData,
    options: PlotOptions,
    *,
    levels: Mapping[str, Style] | None = None,
    colour: str = BLUE,
    errors: Height | None = None,
) -> None:
    """Draw the rows of a fit, with `errors` if those are known, and ring the ones that get labels."""
    palette = scatter.dots and Palette(options, scatter.dots, levels or {}, colour, weighted=not errors)
    _draw(canvas, scatter, palette, options, colour)
    if palette:
        palette.explain(canvas)
    if errors and palette and not scatter.density:
        points = scatter.points
        for rows, colours, _ in palette.groups(points):
            low, high = (
                errors.moved(points.y[rows], sign / np.sqrt(points.weight[rows])) for sign in (-1, 1)
            )
            canvas.ax.vlines(points.x[rows], low, high, colours, linewidth=1, alpha=0.8, zorder=1.9)
    if errors:
        canvas.captions.append(canvas.say("too_many_bars" if scatter.density else "error_bars"))
    labels.ring_farthest(canvas, scatter.points, options.labelled)


def _draw(
    canvas: Canvas, scatter: ScatterData, palette: Palette | None, options: PlotOptions, colour: str = BLUE
) -> None:
    """Draw a cloud's density, its dots, or both."""
    if scatter.density:
        _density(canvas, scatter.density, scatter.logs, None if palette else options.ink or colour)
    if not (palette and (points := scatter.dots)):
        return
    count, areas = len(palette.among.x), palette.areas(points)
    for rows, colours, marker in palette.groups(points):
        canvas.ax.scatter(
            points.x[rows],
            points.y[rows],
            areas[rows] if np.ptp(areas) else areas[:1],  # one size for all is drawn far faster
            color=colours,
            marker=marker,
            alpha=0.8 if count <= 100 else 0.5,
            linewidths=0,
            rasterized=count > 1000,
            zorder=2,
        )
    if scatter.density:
        canvas.captions.append(canvas.say("sampled", count=count))


def _density(canvas: Canvas, density: Density, logs: tuple[bool, bool], colour: str | None) -> None:
    """Shades of a colour, with their scale; or with none, a pale ground for some dots."""
    (across, wide), (up, high) = (
        [10**edges if log else edges for edges in _edges(ruler)]
        for ruler, log in zip((density.across, density.up), logs, strict=True)
    )
    canvas.ax.update_datalim(np.column_stack([wide, high]))
    # The palest shade is still plain to see, so that a lone row among millions shows.
    if colour == BLUE:
        shades = mpl.colormaps["Blues"](np.linspace(0.35, 1, 64))
    else:
        strengths = np.linspace(0.3, 1 if colour else 0.6, 64)[:, None]
        shades = 1 - strengths * (1 - np.array(to_rgb(colour or GREY)))
    counts, most = np.ma.masked_equal(density.counts.T, 0), max(density.counts.max(), 10)
    mesh = canvas.ax.pcolormesh(
        across, up, counts, cmap=ListedColormap(shades), norm=LogNorm(1, most), rasterized=True
    )
    if colour:
        bar = colour_bar(canvas, mesh, canvas.say("density"), ticks=LogLocator(), format="{x:,.0f}")
        bar.ax.yaxis.set_minor_locator(NullLocator())


def _edges(ruler: Ruler) -> tuple[Floats, Floats]:
    """The edges of the cells and of the view. Values that are all the same get a stripe in a wide view."""
    size = max(abs(ruler.low), abs(ruler.high))
    if ruler.high - ruler.low > 1e-14 * size:
        return ruler.edges, ruler.edges[[0, -1]]
    steps = np.linspace(-1, 1, len(ruler.edges)) * (size or 1)
    return ruler.low + steps / 1000, ruler.low + steps[[0, -1]] / 10


def segments(canvas: Canvas, scatter: ScatterData, fitted: Floats) -> None:
    """Join each point to its fitted value."""
    if not scatter.density:
        canvas.ax.vlines(scatter.points.x, fitted, scatter.points.y, GREY, linewidth=0.7, alpha=0.6, zorder=1)
    canvas.captions.append(canvas.say("too_many_segments" if scatter.density else "segments"))


def local_trend(canvas: Canvas, scatter: ScatterData) -> None:
    canvas.ax.plot(*smooth(scatter), color=RED, linewidth=1.5, zorder=3)


@contextmanager
def within_view(canvas: Canvas, leeway: float = LEEWAY) -> Iterator[None]:
    """What is drawn meanwhile stretches the view only so far, so that it cannot flatten what is there."""
    limits, scale = canvas.ax.dataLim, canvas.ax.yaxis.get_transform()
    before: Any = limits.intervaly.copy()
    yield
    if np.isfinite(before).all() and before[0] < before[1]:
        low, high = scale.transform(before)
        low, high = scale.inverted().transform([low - leeway * (high - low), high + leeway * (high - low)])
        if limits.y0 < low or high < limits.y1:
            limits.intervaly = max(limits.y0, low), min(limits.y1, high)
            canvas.ax.autoscale_view()
            canvas.captions.append(canvas.say("cut_off"))
