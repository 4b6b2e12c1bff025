"""A model of categories alone: the points of each level under its name, with the fitted mean."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sumsq.columns import Labels, Rows
from sumsq.estimators.result import Result
from sumsq.messages import SumsqError, listed, quoted
from sumsq.present.plots import bands, marks, trend
from sumsq.present.plots.canvas import INK, Canvas, from_days
from sumsq.present.plots.data.panels import MeansView
from sumsq.present.plots.kinds import PlotOptions, bands_of
from sumsq.present.plots.palette import MAX_NAMED, level_styles, swatch


def cells(result: Result) -> Rows:
    """A row for each combination of levels that the fit can speak for."""
    levels = {name: result.problem.levels[name] for name in result.design.factors}
    codes = np.indices([len(its_levels) for its_levels in levels.values()]).reshape(len(levels), -1)
    rows = Rows(codes.shape[1], {}, {n: Labels(c, levels[n]) for n, c in zip(levels, codes, strict=True)})
    return rows.take(np.flatnonzero(~result.predictor.unknown(rows)))


def draw(canvases: Sequence[Canvas], result: Result, options: PlotOptions) -> None:
    """Draw a strip of points for each level, with its fitted mean and the bars of its intervals."""
    (canvas,), design, height = canvases, result.design, trend.height_of(result.design)
    (first, *second), ax, dated = design.factors, canvas.ax, result.problem.response_clock is not None
    _, log = options.logs(False, bool(height.base))
    if log and dated:
        raise SumsqError.of("plots.error.log_dates", name=quoted(height.name))
    inner = result.problem.levels[second[0]] if second else ()
    styles = level_styles(inner) if len(inner) <= MAX_NAMED else {}
    if styles and options.color == second[0]:
        options = replace(options, color=None)
    view, shift = MeansView(trend.response_of(result), log), from_days(0.0) * dated
    (scatter,) = marks.clouds(result, view, options, (0, shift), by_level=bool(styles))
    canvas.as_logs((False, log))
    if styles and options.color is None and options.ink is None:
        canvas.legend(list(map(swatch, styles.values())), inner, second[0])
    elif second:
        canvas.captions.append(canvas.say("strips", column=second[0], levels=listed(inner)))
    marks.cloud(canvas, scatter, options, levels=styles, errors=height if marks.has_errors(result) else None)

    rows = cells(result)
    x, y = view.centres(rows.factors), result.predictor.values(rows)
    if options.residuals:
        nearest = np.searchsorted(x, scatter.points.x - view.width / 2).clip(max=len(x) - 1)
        marks.segments(canvas, scatter, height.shown(y[nearest]) + shift)
    level, size = f"{100 * options.level:g}", 7 if len(x) <= 30 else 3
    ax.plot(x, height.shown(y) + shift, "D", color=INK, mec="white", mew=size / 8, ms=size, zorder=3.5)
    mean = "geometric_means" if height.base else "means"
    said = [canvas.say(mean if result.quantile is None else "fits")]
    with marks.within_view(canvas, 1.5):
        for kind in bands_of(result, options, "confidence"):
            weights = bands.mean_weight(result) if kind == "prediction" else None
            half = bands.half_widths(result, rows, options.level, weights)
            low, high = (height.shown(y + sign * half) + shift for sign in (-1, 1))
            ax.vlines(x, low, high, INK, linewidth=size / 3 if weights is None else 0.8, zorder=3)
            said.append(canvas.say(f"{kind}_bars", level=level))
            if weights is not None and design.roles.weights is not None:
                said.append(canvas.say("mean_weight"))
    canvas.captions[:0] = said
    trend.remark(canvas, result)
    canvas.name(
        canvas.say("by_level", name=height.name, column=", ".join(design.factors)), first, height.name
    )
    canvas.title.append(trend.score(canvas, result))
    canvas.name_places(result.problem.levels[first])
    if dated:
        canvas.as_dates(ax.yaxis, result.problem.response_clock)
