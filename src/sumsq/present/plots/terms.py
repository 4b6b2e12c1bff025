"""Plots with a part for each term: coefficients with their intervals, and added-variable plots."""

from collections.abc import Sequence

import numpy as np

from sumsq.estimators.result import Result
from sumsq.formula import same_name
from sumsq.messages import SumsqError, figure, quoted, suggestion
from sumsq.present.equation import term_names
from sumsq.present.plots import labels, marks
from sumsq.present.plots.canvas import BLUE, GREY, RED, Canvas, lettering, plain
from sumsq.present.plots.data.panels import AddedView
from sumsq.present.plots.kinds import PlotOptions, check_count


def candidates(result: Result, kind: str | None) -> list[int]:
    """The columns to draw by default: not the intercept, which would squeeze the rest, unless alone."""
    columns = result.problem.columns
    places = [j for j in result.problem.reported if columns[j].term.pieces or len(columns) == 1]
    return [j for j in places if kind != "added" or j not in result.aliases]


def matching(result: Result, names: Sequence[str] | None, kind: str | None) -> list[int]:
    """The columns that have some names. The name of a category or a spline stands for all its columns."""
    if names is None:
        return candidates(result, kind)
    places = []
    for name in map(str, names):
        place = same_name(name, result.problem.names)
        places += [
            j
            for j, column in enumerate(result.problem.columns)
            if j == place or name in (column.term.name, column.term.whole.name)
        ]
    result.problem.check_reported(places)
    return places


def unknown(name: str, names: Sequence[str]) -> SumsqError:
    return SumsqError.of("plots.error.no_term", name=quoted(name), remedy=suggestion(name, names))


def chosen(result: Result, options: PlotOptions) -> list[int]:
    """The columns to draw."""
    names, added = result.problem.names, options.kind == "added"
    for name in map(str, options.terms or ()):
        if not matching(result, [name], options.kind):
            raise unknown(name, names)
        if added and same_name(name, names) in result.aliases:
            raise SumsqError.of("plots.error.aliased", name=quoted(name))
    places = [
        j for j in matching(result, options.terms, options.kind) if not added or j not in result.aliases
    ]
    if not places:
        raise SumsqError.of("plots.error.no_terms", kind=quoted(str(options.kind)))
    check_count(str(options.kind), len(places))
    return places


def coefficients(canvases: Sequence[Canvas], result: Result, options: PlotOptions) -> None:
    """Draw each coefficient with its interval, against zero."""
    (canvas,), columns, table = canvases, chosen(result, options), result.term_columns(options.level)
    ax, rows, estimates = canvas.ax, np.arange(len(columns)), table["estimate"][columns]
    ax.axvline(0, color=GREY, linewidth=0.8, linestyle="--")
    ax.plot(estimates, rows, "o", color=BLUE, zorder=3)
    bounded = "conf_low" in table and bool(np.isfinite(table["conf_low"][columns]).any())
    if bounded:
        ax.hlines(rows, table["conf_low"][columns], table["conf_high"][columns], BLUE, linewidth=2)
    names = term_names(result)
    ax.set_yticks(rows, [plain(names[j], 28) for j in columns], **lettering(9, "ytick.labelsize"))
    ax.set_ylim(len(columns) - 0.4, -0.6)
    # Terms in different units differ in size by too much for all to be read off one axis.
    for row, j, estimate in zip(rows, columns, estimates, strict=True):
        text = canvas.say("aliased") if j in result.aliases else figure(estimate, 4)
        place = {"xycoords": ("axes fraction", "data"), "textcoords": "offset points", "va": "center"}
        ax.annotate(text, (1, row), (6, 0), **place, **lettering(9))  # type: ignore[arg-type]
    title = canvas.say("intervals" if bounded else "coefficients", level=f"{100 * options.level:g}")
    canvas.name(title, canvas.say("per_unit", name=result.design.response_name), "")


def added(canvases: Sequence[Canvas], result: Result, options: PlotOptions) -> None:
    """Draw an added-variable plot for each term, with its coefficient as the slope."""
    assert result.ols_scores is not None
    columns = chosen(result, options)
    clouds = marks.clouds(result, AddedView(result.residuals, result.ols_scores, columns), options)
    marks.panels(canvases, clouds, options)
    for canvas, j, cloud in zip(canvases, columns, clouds, strict=True):
        ends = np.linspace(*cloud.reach[""], 100)
        canvas.ax.plot(ends, result.estimates[j] * ends, color=RED, linewidth=1.5, zorder=3)
        labels.ring_farthest(canvas, cloud.points, options.labelled)
        across, up = (
            canvas.say("others", name=n) for n in (term_names(result)[j], result.design.response_name)
        )
        canvas.name(canvas.say("slope_is", slope=figure(result.estimates[j], 4)), across, up)
