"""The usual picture of a fit: its rows about its curve, or with several variables, about the diagonal."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection

from sumsq.additive import Span
from sumsq.columns import Floats
from sumsq.estimators.result import Result
from sumsq.formula import Design
from sumsq.messages import SumsqError, Unavailable, figure, quoted
from sumsq.present import equation
from sumsq.present.numbers import resolving
from sumsq.present.plots import bands, marks
from sumsq.present.plots.canvas import COLOURS, INK, LINES, RED, Canvas, from_days
from sumsq.present.plots.data.curve import Axis, Curve, Height, Trace, categories, is_logged
from sumsq.present.plots.data.gather import rows_of
from sumsq.present.plots.data.panels import FittedView, RowHeights, TrendView
from sumsq.present.plots.data.scatter import ScatterData
from sumsq.present.plots.kinds import PlotOptions, bands_of
from sumsq.present.plots.palette import level_styles, swatch

MAX_TERMS = 6  # of an equation in a title


def height_of(design: Design) -> Height:
    return Height.of(design, [*design.offsets, *equation.effects(design.effect_names)])


def response_of(result: Result) -> RowHeights:
    return RowHeights(result.residuals, height_of(result.design), rows_of(result.sample).reader)


def heading(result: Result) -> list[str]:
    """The equation; or the formula, where the coefficients are too many or those of a spline or a cut."""
    design = result.design
    if (
        len(result.problem.reported) > MAX_TERMS
        or design.binned
        or len(design.whole_terms) < len(design.terms)
    ):
        return design.formula.split()
    return equation.pieces(result, 4, MAX_TERMS)


def score(canvas: Canvas, result: Result) -> list[str]:
    """The pieces of a title that give the method, R² and n."""
    kind, r2 = "r2" if result.design.centred else "r2_uncentred", result.r2
    if result.quantile is not None:
        kind, r2 = "pseudo_r2", result.measures()["pseudo_r2"]
    method = [] if result.ols_scores is not None else [f"{result.method.text(canvas.say.lang)}:"]
    return [*method, canvas.say(kind, r2=figure(r2, resolving(r2, 1 - r2, 3))), f"n = {result.n:,}"]


@dataclass(frozen=True)
class Plane:
    """The axes that one or more fits share."""

    axis: Axis
    up: str
    dated: tuple[bool, bool]
    logs: tuple[bool, bool]
    zones: tuple[str | None, str | None]

    @classmethod
    def of(cls, fits: Sequence[Result], options: PlotOptions) -> "Plane":
        """An axis is logarithmic if every fit has the logarithm of its variable, or if that is asked for."""
        design, axis, up = fits[0].design, Axis.of(fits[0].problem), height_of(fits[0].design).name
        dated = (
            axis.kind == "date" and not axis.origin,
            fits[0].problem.response_clock is not None and up == design.response_name,
        )
        logs = options.logs(
            all(is_logged(fit.design) for fit in fits) and axis.kind != "date",
            all(height_of(fit.design).base for fit in fits),
        )
        for name, log, is_dated in zip((axis.column, up), logs, dated, strict=True):
            if log and is_dated:
                raise SumsqError.of("plots.error.log_dates", name=quoted(name))
        return cls(
            axis, up, dated, logs, (fits[0].problem.zone_of(axis.column), fits[0].problem.response_clock)
        )

    @property
    def shift(self) -> tuple[float, float]:
        return from_days(0.0) * self.dated[0], from_days(0.0) * self.dated[1]

    def set_out(self, canvas: Canvas) -> None:
        """Name the axes, and make them logarithmic or dated."""
        axis = self.axis
        across = axis.column + (f" − {figure(axis.origin / axis.unit, 19)}" if axis.origin else "")
        across = across if axis.kind == "number" or self.dated[0] else canvas.say("days", name=across)
        canvas.name("", across, self.up)
        canvas.as_logs(self.logs)
        for canvas_axis, is_dated, zone in zip(
            (canvas.ax.xaxis, canvas.ax.yaxis), self.dated, self.zones, strict=True
        ):
            if is_dated:
                canvas.as_dates(canvas_axis, zone)


@dataclass(frozen=True, eq=False)
class Scene:
    """One fit on a plane: its rows, and a curve for each level over that level's own span."""

    result: Result
    plane: Plane
    scatter: ScatterData | None
    span: Span | None = None  # where there are no rows

    @classmethod
    def of(cls, result: Result, plane: Plane, options: PlotOptions) -> "Scene":
        if isinstance(result.data, Unavailable):
            fit_axis = Axis.of(result.problem)
            assert fit_axis.span
            moved = (fit_axis.origin - plane.axis.origin) / fit_axis.unit
            if plane.logs[0] and fit_axis.span[0] <= 0:
                raise SumsqError.of("plots.error.log_range", name=quoted(fit_axis.column))
            return cls(result, plane, None, (fit_axis.span[0] + moved, fit_axis.span[1] + moved))
        category = next(iter(categories(result.design)), None)
        view = TrendView(response_of(result), plane.axis, category, plane.logs)
        (scatter,) = marks.clouds(result, view, options, plane.shift, by_level=category is not None)
        if len(scatter.reach) > len(COLOURS) and options.color is None and options.sized_by is None:
            scatter = replace(scatter, sample=None)  # so many levels get no colours
        return cls(result, plane, scatter)

    @property
    def category(self) -> str | None:
        return next(iter(categories(self.result.design)), None)

    @property
    def height(self) -> Height:
        return height_of(self.result.design)

    @property
    def errors(self) -> Height | None:
        return self.height if marks.has_errors(self.result) else None

    @cached_property
    def spans(self) -> dict[str, Span]:
        """Along the axis, for each level that has rows."""
        known = self.result.problem.levels.get(self.category or "")
        if self.scatter is None:
            assert self.span
            return dict.fromkeys(known or [""], self.span)
        reach, shift = self.scatter.reach, self.plane.shift[0]
        levels = (level for level in known or sorted(reach) if level in reach)
        return {level: (reach[level][0] - shift, reach[level][1] - shift) for level in levels}

    @property
    def is_told_apart(self) -> bool:
        """Whether it has several levels, but few enough to get a colour each."""
        return 1 < len(self.spans) <= len(COLOURS)

    def curve(self, level: str) -> Curve:
        alias = self.scatter.aliases.get(level) if self.scatter else None
        fit = self.result.forecaster if self.result.scores else self.result  # whose columns any band needs
        return Curve(fit.problem, fit.beta, self.plane.axis, level, alias)

    @cached_property
    def traces(self) -> dict[str, Trace]:
        return {level: self.curve(level).trace(span) for level, span in self.spans.items()}

    def placed(self, x: Floats, *heights: Floats) -> list[Floats]:
        """From the model's numbers to places on the axes."""
        across, up = self.plane.shift
        return [x + across, *(self.height.shown(height) + up for height in heights)]

    def fitted(self) -> Floats:
        """The height of the curve at each point."""
        assert self.scatter
        points, heights = self.scatter.points, np.empty(len(self.scatter.points.x))
        for level in self.spans:
            at_level = points.level == level
            heights[at_level] = self.curve(level).at(points.x[at_level] - self.plane.shift[0]).y
        return self.placed(points.x, heights)[1]

    def intervals(self, canvas: Canvas, level: str, options: PlotOptions, usual: str) -> dict[str, Floats]:
        """The half-widths of each band that is wanted along a level's curve. They get their captions."""
        result, trace, half_widths = self.result, self.traces[level], {}
        for kind in bands_of(result, options, usual):
            weights = None
            if (
                kind == "prediction"
                and (weights := bands.weights_along(result, self.curve(level), trace)) is None
            ):
                weights = bands.mean_weight(result)
                canvas.captions.append(canvas.say("mean_weight"))
            half_widths[kind] = trace.spread(bands.half_widths(result, trace.rows, options.level, weights))
            key = "band_logged" if kind == "confidence" and self.height.base else f"{kind}_band"
            key = key if result.quantile is None else "band_quantile"
            canvas.captions.insert(len(half_widths) - 1, canvas.say(key, level=f"{100 * options.level:g}"))
        return half_widths


Stroke = tuple[Scene, str, dict[str, Any]]  # a fit, one of its levels, and the style of that line


def curves(canvas: Canvas, strokes: Sequence[Stroke], options: PlotOptions, usual: str) -> None:
    """Draw lines and their bands, after the rows, which set the view. The `usual` band needs no asking."""
    ax, halves = canvas.ax, [scene.intervals(canvas, level, options, usual) for scene, level, _ in strokes]
    traces = [scene.traces[level] for scene, level, _ in strokes]
    for (scene, _, _), trace in zip(strokes, traces, strict=True):
        if scene.scatter is None:
            ax.update_datalim(np.column_stack(scene.placed(trace.x, trace.y)))
    with marks.within_view(canvas, _leeway(canvas, strokes[0][0].height, halves)):
        for (scene, _, style), trace, widths in zip(strokes, traces, halves, strict=True):
            drawn = np.pad(~np.isnan(trace.y), 1)
            lone = np.flatnonzero(drawn[1:-1] & ~drawn[:-2] & ~drawn[2:]).tolist()  # as for I(x == 5)
            dots: dict[str, Any] = {"marker": "_", "markevery": lone, "ms": 9, "mew": 2} if lone else {}
            ax.plot(*scene.placed(trace.x, trace.y), zorder=3, **dots, **style)
            for kind, half in widths.items():
                x, low, high = scene.placed(trace.x, trace.y - half, trace.y + half)
                shade = {"color": style["color"], "alpha": 0.18 if kind == "confidence" else 0.06}
                ax.fill_between(x, low, high, linewidth=0, zorder=1.5, **shade)
                if kind == "prediction":
                    edges = [np.column_stack([x, edge]) for edge in (low, high)]
                    ax.add_collection(LineCollection(edges, colors=style["color"], lw=0.9, ls="--"), False)


def _leeway(canvas: Canvas, height: Height, halves: Sequence[dict[str, Floats]]) -> float:
    """How far bands may stretch the view.

    One that is wide all along gets room; one that flares is cut off.
    """
    low, high = canvas.ax.dataLim.intervaly
    extent, room = np.log(high / low) / height.base if height.base and low > 0 else high - low, 0.0
    for kind, half in (band for bands_of_curve in halves for band in bands_of_curve.items()):
        if len(half := half[np.isfinite(half)]):
            typical = float(np.median(half))
            if half.max() < 3 * typical:
                room = max(room, half.max())
            elif kind == "prediction":
                room = max(room, typical)
    return float(np.clip(room / extent, marks.LEEWAY, 1)) if extent > 0 else marks.LEEWAY


def remark(canvas: Canvas, result: Result) -> None:
    """Add the caption that names a subset."""
    if result.design.roles.subset is not None:
        canvas.captions.append(canvas.say("subset", condition=result.design.roles.subset))


def trend(canvases: Sequence[Canvas], result: Result, options: PlotOptions) -> None:
    """Draw the rows about the curve of a model of one variable, with its band."""
    (canvas,), plane = canvases, Plane.of([result], options)
    scene = Scene.of(result, plane, options)
    if scene.is_told_apart and options.color == scene.category:
        options = replace(options, color=None)  # the lines have those colours already
    plane.set_out(canvas)
    canvas.title = [heading(result), score(canvas, result)]

    levels, scatter = list(scene.spans), scene.scatter
    styles = level_styles(levels) if scene.is_told_apart else {}
    plain = INK if options.color is not None else RED
    lines: list[dict[str, Any]] = [{"color": plain, "lw": 0.7 if len(levels) > 1 else 2} for _ in levels]
    if styles:
        colours = [INK if options.color is not None else colour for colour, _ in styles.values()]
        lines = [
            {"color": c, "lw": 2, "linestyle": dashes} for c, dashes in zip(colours, LINES, strict=False)
        ]
        marked = scatter is not None and options.color is None and options.ink is None
        markers = [marker if marked else "" for _, marker in styles.values()]
        handles = [
            swatch((c, m), linestyle=dashes) for c, m, dashes in zip(colours, markers, LINES, strict=False)
        ]
        canvas.legend(handles, levels, scene.category or "")
    elif len(levels) > 1:
        canvas.captions.append(canvas.say("many_levels", count=len(levels), column=scene.category))

    if scatter:
        marks.cloud(canvas, scatter, options, levels=styles, errors=scene.errors)
        if options.residuals:
            marks.segments(canvas, scatter, scene.fitted())
    else:
        canvas.captions.append(canvas.say("no_rows"))
    strokes = [(scene, level, line) for level, line in zip(levels, lines, strict=True)]
    curves(canvas, strokes, options, "confidence" if len(levels) <= len(COLOURS) else "none")
    remark(canvas, result)
    if plane.axis.kind == "date":
        canvas.captions.append(canvas.say("epoch", name=plane.axis.column))


def fitted(canvases: Sequence[Canvas], result: Result, options: PlotOptions) -> None:
    """Draw the actual values against the fitted ones, about the diagonal."""
    (canvas,), name = canvases, result.design.response_name
    shift = from_days(0.0) * (result.problem.response_clock is not None)
    (scatter,) = marks.clouds(result, FittedView(result.residuals), options, (shift, shift))
    canvas.captions.append(canvas.say("diagonal"))
    marks.cloud(canvas, scatter, options, errors=Height(name) if marks.has_errors(result) else None)
    ends = np.linspace(*scatter.reach[""], 100)
    canvas.ax.plot(ends, ends, color=RED if options.color is None else INK, linewidth=1.5, zorder=3)
    if options.residuals:
        marks.segments(canvas, scatter, scatter.points.x)
    remark(canvas, result)
    canvas.name(canvas.say("fitted"), canvas.say("fitted_of", name=name), canvas.say("actual_of", name=name))
    canvas.title.append(score(canvas, result))
    if result.problem.response_clock is not None:
        canvas.as_dates(canvas.ax.xaxis, result.problem.response_clock)
        canvas.as_dates(canvas.ax.yaxis, result.problem.response_clock)
