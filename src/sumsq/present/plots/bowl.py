"""SSE over intercept and slope, as contours or in three dimensions, and the way down it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.ticker import MaxNLocator

from sumsq.columns import Floats
from sumsq.estimators.result import Result
from sumsq.exact import rounded
from sumsq.messages import SumsqError, figure, quoted
from sumsq.present import equation
from sumsq.present.numbers import resolving
from sumsq.present.plots.canvas import BLUE, GREY, INK, RED, Canvas, lettering
from sumsq.present.plots.fonts import font_size
from sumsq.present.plots.kinds import PlotOptions
from sumsq.regression.line import Line

RINGS = 9


class Ground(NamedTuple):
    """A patch of the bowl around its minimum, and the fit's own way over it."""

    heights: Floats
    slopes: Floats
    sse: Floats
    way: tuple[Floats, Floats, Floats]


def line_of(result: Result) -> Line:
    """A fit's line, which has a bowl only if its x varies."""
    line = Line.of(result.problem)
    if result.aliases or not line.sxx:
        name = quoted(result.problem.names[1])
        raise SumsqError.of("plots.error.constant", name=name)
    return line


def ground(result: Result, line: Line, points: int, is_round: bool = False) -> Ground:
    """The bowl on a grid, from differences to its minimum, which stay accurate however far from 0 that is.

    A round one is cut off along a ring of equal SSE, so that its rim is level.
    """
    visited = result.descent.trail.points if result.descent else result.beta.floats()[None]
    visited = visited[: 0 if not result.descent and result.sse == line.least else None]
    higher = np.array(
        [rounded(Fraction(a) + Fraction(b) * line.pivot - line.height) for a, b in visited.tolist()]
    )
    steeper = visited[:, 1] - rounded(line.slope)
    tilt = max(line.spread_y / line.spread_x, 1.15 * np.abs(steeper).max(initial=0))
    lift = max(math.hypot(line.arm, line.spread_x) * tilt, 1.15 * np.abs(higher).max(initial=0))
    a, b = np.meshgrid(np.linspace(-lift, lift, points), np.linspace(-tilt, tilt, points))
    if is_round:
        reach = max(line.spread_y, 1.1 * np.hypot(higher, line.spread_x * steeper).max(initial=0))
        radii, turns = np.meshgrid(np.linspace(0, reach, points // 3), np.linspace(0, 2 * np.pi, points))
        a, b = radii * np.cos(turns), radii * np.sin(turns) / line.spread_x
    height, slope = rounded(line.height), rounded(line.slope)
    with np.errstate(over="ignore", invalid="ignore"):
        sse = line.sse(a, b)
    if not (np.isfinite(sse).all() and sse.max() > 1e-300):
        raise SumsqError.of("plots.error.overflow")
    return Ground(height + a, slope + b, sse, (height + higher, slope + steeper, line.sse(higher, steeper)))


def shades() -> ListedColormap:
    return ListedColormap(mpl.colormaps["Blues"](np.linspace(0.02, 0.7, 256)))


def contours(canvases: Sequence[Canvas], result: Result, options: PlotOptions) -> None:
    """Draw the bowl from above, as rings of equal SSE."""
    (canvas,), line = canvases, line_of(result)
    patch, least = ground(result, line, 301), rounded(line.least)
    # Rings that grow by a constant factor show both the floor of a thin valley and its walls.
    lowest = min(rounded(line.weight) * line.spread_y**2 / 16, (patch.sse.max() - least) / 100)
    rises = np.geomspace(max(lowest, (patch.sse.max() - least) / 1e5), patch.sse.max() - least, RINGS)
    levels = least + np.append(0, rises * 1.000001)
    filled = canvas.ax.contourf(*patch[:3], levels, cmap=shades(), norm=BoundaryNorm(levels, 256))
    canvas.ax.contour(*patch[:3], levels[1:-1], colors=GREY, linewidths=0.3)
    bar = canvas.ax.figure.colorbar(filled, canvas.ax.inset_axes((1.03, 0, 0.035, 1)))
    bar.set_ticks(
        levels.tolist(),
        labels=[
            figure(level, resolving(level, 10 * rises[0], 3) if level < 2 * least else 3) for level in levels
        ],
        **lettering(8),
    )
    bar.set_label("SSE", **lettering(9))
    canvas.ax.margins(0)
    _mark(canvas, result, line, patch.way[:2], options)


def surface(canvases: Sequence[Canvas], result: Result, options: PlotOptions) -> None:
    """Draw the bowl in three dimensions. Over the intercept it is a trough, so the height is taken at x̄."""
    (canvas,), line = canvases, replace(line_of(result), is_centred=True)
    patch, ax = ground(result, line, 41, is_round=True), canvas.ax
    solid: Any = ax
    solid.computed_zorder = False
    solid.plot_surface(*patch[:3], cmap=shades(), edgecolor=GREY, linewidth=0.15, alpha=0.6, zorder=1)
    solid.view_init(24, -55)
    solid.set_box_aspect(None, zoom=0.92)
    power = math.floor(math.log10(patch.sse.max()))
    power *= not -1 <= power <= 3
    solid.set_zlabel(f"SSE / 1e{power}" if power else "SSE", labelpad=10, rotation=90, **lettering(10))
    for axis in solid.xaxis, solid.yaxis, solid.zaxis:
        axis.set_major_locator(MaxNLocator(4))
    solid.zaxis.set_major_formatter(lambda value, _: figure(value / 10.0**power, 3))
    solid.tick_params(axis="z", pad=4, labelsize=font_size(9))
    _mark(canvas, result, line, patch.way, options)


def _mark(canvas: Canvas, result: Result, line: Line, way: Sequence[Floats], options: PlotOptions) -> None:
    """Mark the minimum, and the fit's own place or its way down."""
    say = canvas.say
    lowest = [rounded(figure_at_minimum) for figure_at_minimum in (line.height, line.slope, line.least)]
    if result.descent:
        canvas.ax.plot(*way, ".-", color=INK, linewidth=0.9, markersize=4, zorder=3)
        canvas.ax.plot(
            *(coordinate[:1] for coordinate in way), "s", color=INK, markeredgecolor="white", zorder=5
        )
        canvas.captions.append(say(f"way{_ending(result)}", steps=result.descent.steps))
    elif len(way[0]):
        canvas.ax.plot(*way, "D", color=INK, markeredgecolor="white", zorder=3)
        canvas.captions.append(say("this_fit"))
    star = {"color": RED, "markersize": 15, "markeredgecolor": "white", "zorder": 4}
    canvas.ax.plot(*([coordinate] for coordinate in lowest[: len(way)]), "*", **star)  # type: ignore[arg-type]
    height = equation.height(result, line)
    canvas.name(say("bowl"), height, say("slope_of", name=result.problem.names[1]))
    a = figure(lowest[0], resolving(lowest[0], line.spread_y, 4))
    canvas.title.append([say("minimum", sse=figure(lowest[2])), f"({a}, {figure(lowest[1], 4)})"])
    if line.pivot and not line.is_centred:
        canvas.captions.append(say("pivot", name=result.problem.names[1]))


def _ending(result: Result) -> str:
    """How a descent ended, as the end of a sentence's key."""
    assert result.descent
    return "" if result.converged else "_diverged" if result.descent.has_diverged else "_short"


def loss_axes(canvas: Canvas, losses: Floats) -> None:
    """Count whole steps across, and use a log scale if the losses span a factor of 30."""
    canvas.as_logs((False, bool(0 < 30 * losses.min() < losses.max())))
    canvas.ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))


def loss(canvases: Sequence[Canvas], result: Result, options: PlotOptions) -> None:
    """Draw the MSE of a descent at each step, against that of least squares."""
    descent = result.descent
    assert descent
    (canvas,) = canvases
    steps, losses, _ = descent.trail
    least = rounded(descent.aim.sse, result.problem.weight)
    ax = canvas.ax
    ax.plot(steps, losses, ".-" if len(steps) <= 60 else "-", color=BLUE)
    ax.axhline(least, color=RED, linewidth=1, linestyle="--")
    loss_axes(canvas, losses)
    title = canvas.say(f"loss{_ending(result)}", steps=descent.steps)
    canvas.name(title, canvas.say("step"), "MSE")
    canvas.captions.append(canvas.say("least", mse=figure(least), rate=figure(descent.learning_rate, 3)))
