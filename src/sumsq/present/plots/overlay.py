"""Several fits on one plot, with a legend: their curves, their coefficients or their losses."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.lines import Line2D

from sumsq.estimators.result import Result
from sumsq.formula import Design
from sumsq.messages import Message, SumsqError, Unavailable, figure, quoted
from sumsq.present.equation import term_names
from sumsq.present.plots import bowl, marks, terms
from sumsq.present.plots.canvas import COLOURS, GREY, INK, LINES, MARKERS, Canvas, lettering, plain
from sumsq.present.plots.data.curve import variables
from sumsq.present.plots.data.scatter import ScatterData
from sumsq.present.plots.kinds import PlotOptions, check_count
from sumsq.present.plots.palette import level_styles, swatch
from sumsq.present.plots.trend import Plane, Scene, Stroke, curves, height_of

HUES = COLOURS[:-1]  # grey is for the points

# What may tell one fit from another, in the order in which it is tried.
TRAITS: tuple[Callable[[Result], str], ...] = (
    lambda fit: fit.design.formula,
    lambda fit: fit.design.response_name,
    lambda fit: f"learning_rate={figure(fit.descent.learning_rate, 3)}" if fit.descent else "",
    lambda fit: str(fit.method),
    lambda fit: f"alpha={figure(fit.path.alpha, 3)}" if fit.path else "",
    lambda fit: fit.design.roles.subset or str(Message("plots.all_rows")),
    lambda fit: f"weights={fit.design.roles.weights}" if fit.design.roles.weights else "",
    lambda fit: "" if isinstance(fit.covariance, Unavailable) else fit.covariance.kind,
    lambda fit: f"n = {fit.n:,}",
)


def legend_title(fits: Sequence[Result], names: Sequence[str]) -> str:
    return "q" if list(names) == [f"{fit.quantile}" for fit in fits] else ""


def default_names(fits: Sequence[Result]) -> list[str]:
    """For each fit, as many of its traits as tell it from the others."""
    if all(fit.problem is fits[0].problem and fit.quantile is not None for fit in fits):
        return [f"{fit.quantile}" for fit in fits]
    names: list[tuple[str, ...]] = [()] * len(fits)
    for trait in TRAITS:
        if len(set(names)) < len(fits):
            longer = [(*name, trait(fit)) for name, fit in zip(names, fits, strict=True)]
            names = longer if len(set(longer)) > len(set(names)) else names
    texts = [
        ", ".join(filter(None, name)) or fit.design.formula for name, fit in zip(names, fits, strict=True)
    ]
    return texts if len(set(texts)) == len(fits) else [f"({i + 1}) {text}" for i, text in enumerate(texts)]


def check_axes(fits: Sequence[Result]) -> None:
    """Curves share a plot only if they have the same variable and the same response."""
    first, *others = (fit.design for fit in fits if variables(fit.design))
    for design in (*others, *(fit.design for fit in fits)):
        same = variables(design) in ({}, variables(first)) and height_of(design).name == height_of(first).name
        if not same:
            raise SumsqError.of("plots.error.axes_differ", one=_axes(first), other=_axes(design))


def _axes(design: Design) -> str:
    return quoted(" ~ ".join([height_of(design).name, *variables(design)]))


def _same_rows(one: ScatterData, other: ScatterData) -> bool:
    """Whether two clouds show the same rows."""
    if one.density and other.density:
        first, second = (
            np.append(density.counts, density.up[:2]) for density in (one.density, other.density)
        )
    else:
        first, second = (np.append(scatter.points.x, scatter.points.y) for scatter in (one, other))
    return first.shape == second.shape and np.allclose(first, second, rtol=1e-12, atol=0)


def _scenes(fits: Sequence[Result], plane: Plane, options: PlotOptions) -> list[Scene]:
    """Fits of one problem, as of several quantiles, share a pass. A constant spans the others' rows."""
    read: dict[int, Scene] = {}
    for fit in fits:
        if variables(fit.design) and id(fit.problem) not in read:
            read[id(fit.problem)] = Scene.of(fit, plane, options)
    ends = [end for scene in read.values() for span in scene.spans.values() for end in span]
    flat = Scene(fits[0], plane, None, (min(ends), max(ends)))
    return [replace(read.get(id(fit.problem), flat), result=fit) for fit in fits]


def trends(canvas: Canvas, fits: Sequence[Result], names: Sequence[str], options: PlotOptions) -> None:
    """Draw several fits' curves over their rows.

    Each fit gets a colour; but if the points have colours of their own, a pattern of dashes alone.
    """
    plane = Plane.of([fit for fit in fits if variables(fit.design)], options)
    scenes = _scenes(fits, plane, options)
    plane.set_out(canvas)
    grouped = next((scene for scene in scenes if scene.is_told_apart), None)
    if grouped and options.color == grouped.category:
        options = replace(options, color=None)
    styles = level_styles(list(grouped.spans)) if grouped else {}
    inked = (bool(styles) or options.color is not None) and len(fits) <= len(LINES)

    lines: list[dict[str, Any]] = [
        {"color": INK if inked else HUES[i % len(HUES)], "linestyle": LINES[i % len(LINES)], "lw": 2}
        for i in range(len(fits))
    ]
    strokes: list[Stroke] = []
    for scene, line in zip(scenes, lines, strict=True):
        for level in scene.spans:
            thin = {"lw": 0.7} if len(scene.spans) > len(COLOURS) else {}
            shared = grouped and scene.category == grouped.category and options.color is None
            strokes.append(
                (
                    scene,
                    level,
                    line | thin | ({"color": styles[level][0]} if shared and level in styles else {}),
                )
            )
    canvas.legend([Line2D([], [], **line) for line in lines], names, legend_title(fits, names))
    if grouped and options.color is None:
        canvas.legend(
            [swatch(style, linestyle="-") for style in styles.values()], list(styles), grouped.category or ""
        )

    drawn = _distinct(scenes, grouped)
    for place, i in enumerate(drawn):
        scene = scenes[i]
        assert scene.scatter
        # The first fit that has the most rows gives the labels and the keys.
        own_options = options if place == 0 else PlotOptions(ink=options.ink)
        if place and (options.color is not None or options.sized_by is not None):
            raise SumsqError.of("plots.error.rows_differ")
        levels = styles if grouped and scene.category == grouped.category else {}
        colour = lines[i]["color"] if len(drawn) > 1 and not inked else GREY
        scatter = replace(scene.scatter, sample=scene.scatter.sample if levels or not place else None)
        marks.cloud(canvas, scatter, own_options, levels=levels, colour=colour, errors=scene.errors)
    if not drawn:
        canvas.captions.append(canvas.say("no_rows"))
    elif len(drawn) > 1 and not inked:
        canvas.captions.append(canvas.say("own_rows"))
    curves(canvas, strokes, options, "none")
    quantiles = all(fit.quantile is not None for fit in fits)
    title = canvas.say("quantiles" if quantiles else "against", up=plane.up, across=plane.axis.column)
    counts = {fit.n for fit in fits}
    canvas.title = [title.split(), *([[f"n = {counts.pop():,}"]] if len(counts) == 1 else [])]


def _distinct(scenes: Sequence[Scene], grouped: Scene | None) -> list[int]:
    """The fits whose rows are drawn: one for each set of rows, the largest first."""
    drawn: dict[int, ScatterData] = {}
    for i in sorted(range(len(scenes)), key=lambda i: (-scenes[i].result.n, scenes[i] is not grouped)):
        if (scatter := scenes[i].scatter) and not any(_same_rows(scatter, other) for other in drawn.values()):
            drawn[i] = scatter
    return list(drawn)


def term_rows(fits: Sequence[Result], options: PlotOptions) -> list[dict[str, int]]:
    """For each fit, the columns that are drawn, by the names that are shown."""
    columns = [
        {term_names(fit)[j]: j for j in terms.matching(fit, options.terms, "coefficients")} for fit in fits
    ]
    for name in options.terms or ():
        if not any(terms.matching(fit, [name], "coefficients") for fit in fits):
            raise terms.unknown(name, [name for fit in fits for name in fit.problem.names])
    if not any(columns):
        raise SumsqError.of("plots.error.no_terms", kind=quoted("coefficients"))
    check_count("coefficients", len(set().union(*columns)))
    return columns


def coefficients(canvas: Canvas, fits: Sequence[Result], names: Sequence[str], options: PlotOptions) -> None:
    """Draw several fits' coefficients, with their intervals, side by side for each term."""
    ax, chosen, handles, bounded = canvas.ax, term_rows(fits, options), [], False
    shown = list(dict.fromkeys(name for places in chosen for name in places))
    ax.axvline(0, color=GREY, linewidth=0.8, linestyle="--")
    for i, (fit, places) in enumerate(zip(fits, chosen, strict=True)):
        table, columns, colour = fit.term_columns(options.level), list(places.values()), HUES[i % len(HUES)]
        rows = np.array([shown.index(name) for name in places]) + (i - (len(fits) - 1) / 2) * 0.7 / len(fits)
        handles += ax.plot(
            table["estimate"][columns], rows, MARKERS[i % len(MARKERS)], color=colour, zorder=3
        )
        if "conf_low" in table:
            ax.hlines(rows, table["conf_low"][columns], table["conf_high"][columns], colour, linewidth=2)
            bounded = True
    ax.set_yticks(range(len(shown)), [plain(name, 28) for name in shown], **lettering(9, "ytick.labelsize"))
    ax.set_ylim(len(shown) - 0.5, -0.5)
    canvas.legend(handles, names, legend_title(fits, names))
    responses = ", ".join(dict.fromkeys(fit.design.response_name for fit in fits))
    title = canvas.say("intervals" if bounded else "coefficients", level=f"{100 * options.level:g}")
    canvas.name(title, canvas.say("per_unit", name=responses), "")


def losses(canvas: Canvas, fits: Sequence[Result], names: Sequence[str], options: PlotOptions) -> None:
    """Draw the MSE of several descents at each step."""
    trails = [fit.descent.trail for fit in fits if fit.descent]
    handles = [
        canvas.ax.plot(steps, mse, color=HUES[i % len(HUES)], linestyle=LINES[i % len(LINES)])[0]
        for i, (steps, mse, _) in enumerate(trails)
    ]
    bowl.loss_axes(canvas, np.concatenate([trail.losses for trail in trails]))
    canvas.legend(handles, names, legend_title(fits, names))
    canvas.name(canvas.say("losses"), canvas.say("step"), "MSE")


PAINTERS = {"trend": trends, "coefficients": coefficients, "loss": losses}
