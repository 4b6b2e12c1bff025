"""The four usual checks of the residuals, as in R's plot.lm."""

from collections.abc import Sequence

import numpy as np

from sumsq.estimators.result import Result
from sumsq.messages import SumsqError
from sumsq.present.plots import labels, marks
from sumsq.present.plots.canvas import BLUE, GREY, RED, Canvas, from_days
from sumsq.present.plots.data.panels import DiagnosticView, normal_quantiles
from sumsq.present.plots.data.scatter import ScatterData
from sumsq.present.plots.kinds import PANELS, PlotOptions


def diagnostics(canvases: Sequence[Canvas], result: Result, options: PlotOptions) -> None:
    """Draw the four panels, or the one that was asked for."""
    panels = PANELS if options.kind == "diagnostics" else (str(options.kind),)
    scores = result.ols_scores if panels != ("residuals",) else None
    if scores and (result.perfect or not scores.df):
        raise SumsqError.of("plots.error.perfect")
    shift = from_days(0.0) * (result.problem.response_clock is not None)
    clouds = marks.clouds(result, DiagnosticView(result.residuals, scores, panels, shift), options)
    scatters = [i for i, panel in enumerate(panels) if panel != "qq"]
    if scatters:
        marks.panels([canvases[i] for i in scatters], [clouds[i] for i in scatters], options)
    for canvas, panel, cloud in zip(canvases, panels, clouds, strict=True):
        title, across, up = canvas.say.templates[f"panels.{panel}"]
        weighted = panel == "residuals" and result.design.roles.weights is not None
        canvas.name(title, across, canvas.say("weighted_residual") if weighted else up)
        if lost := result.n - cloud.count:
            canvas.captions.append(canvas.say("full_leverage", count=lost))
        if panel == "qq":
            _quantiles(canvas, cloud, options)
            continue
        dated = result.problem.response_clock is not None and panel != "leverage"
        labels.ring_farthest(canvas, cloud.points, options.labelled)
        if panel != "scale":
            canvas.ax.axhline(0, color=GREY, linewidth=0.8, linestyle=":")
        if panel == "leverage":
            assert scores
            _cook(canvas, result.n - scores.df)
        else:
            marks.local_trend(canvas, cloud)
        if dated:
            canvas.as_dates(canvas.ax.xaxis, result.problem.response_clock)


def _quantiles(canvas: Canvas, cloud: ScatterData, options: PlotOptions) -> None:
    """Draw the standardised residuals against the quantiles of the normal distribution."""
    normal, residuals = normal_quantiles(cloud)
    size = 26 if len(residuals) <= 100 else 10
    colour = options.ink or (BLUE if options.color is None else GREY)
    canvas.ax.scatter(
        normal, residuals, size, colour, alpha=0.8, linewidths=0, rasterized=len(residuals) > 1000
    )
    ends = np.linspace(normal[0], normal[-1], 100)
    canvas.ax.plot(ends, ends, color=RED, linewidth=1.2, zorder=3)
    z = np.sinh(cloud.points.x)
    ranks = np.argsort(np.argsort(z, kind="stable"))  # equal residuals have different quantiles
    x = np.interp(z, residuals, normal) if cloud.density else normal[ranks]
    labels.ring_farthest(canvas, cloud.points._replace(x=x, y=z), options.labelled)


def _cook(canvas: Canvas, terms: int) -> None:
    """Where Cook's distance, z²·h / (k·(1 − h)), is 0.5 and 1. The rows alone set the view."""
    ax = canvas.ax
    ax.update_datalim([(0, 0)])
    ax.set(xlim=ax.get_xlim(), ylim=(view := ax.get_ylim()))
    h = np.linspace(0, min(ax.get_xlim()[1], 1), 200)[1:]
    half = np.sqrt(0.5 * terms * (1 - h) / h)
    if terms and half[-1] < max(map(abs, view)):
        for sign in 1, -1:
            ax.plot(h, sign * half, color=RED, linewidth=1, linestyle="--")
            ax.plot(h, sign * half * 2**0.5, color=RED, linewidth=1)
        canvas.captions.append(canvas.say("cook"))
