"""From a model and its options to a finished figure."""

import io
import math
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from sumsq.estimators.result import Result
from sumsq.messages import SumsqError, Unavailable, catalogue, check_language, quoted, speaking
from sumsq.present import notebook
from sumsq.present.plots import bowl, contour, diagnostics, event, labels, means, overlay, terms, trend
from sumsq.present.plots import path as penalty_path
from sumsq.present.plots.canvas import TITLE, Canvas, lettering, plain
from sumsq.present.plots.fonts import changed, magnification
from sumsq.present.plots.kinds import (
    PANELS,
    PlotOptions,
    Wording,
    check_intervals,
    check_picture,
    settled,
    settled_for_several,
    with_columns,
)
from sumsq.writing import PLOT, replacing

FIGURE_INCHES, PANEL_INCHES, DPI = (7.0, 5.0), (4.2, 3.5), 150  # inches
WIDE_FIGURE_INCHES = 8.0, 5.0  # with room for a legend of formulas


MAX_PANELS = 48  # of several fits together
PAINTERS: Mapping[str, Callable[[Sequence[Canvas], Result, PlotOptions], None]] = {
    "trend": trend.trend,
    "means": means.draw,
    "fitted": trend.fitted,
    "coefficients": terms.coefficients,
    "event": event.event,
    "added": terms.added,
    **dict.fromkeys(("diagnostics", *PANELS), diagnostics.diagnostics),
    "contour": contour.draw,
    "bowl": bowl.contours,
    "bowl3d": bowl.surface,
    "loss": bowl.loss,
    "path": lambda canvases, result, _: penalty_path.draw(result, canvases[0]),
}


def plot(result: Result, options: PlotOptions, ax: Any, path: Path | None) -> Any:
    """Draw a plot in the options' language: on `ax`, into the file `path`, or else for pyplot to show."""
    check_language(options.lang)
    with speaking(options.lang):
        return _plot(result, options, ax, path)


def _plot(result: Result, options: PlotOptions, ax: Any, path: Path | None) -> Any:
    if path is not None:
        check_picture(path)
    options = suited(result, options)
    check_intervals([result], options)
    count = panels(result, options)
    if ax is not None:
        _check_unsized(options)
        axes = given(ax, count, str(options.kind))
        paint(result, options, axes, roomy=False)
    else:
        axes = _own_axes(blank(), result, options, count)
        paint(result, options, axes, roomy=True)
    deliver(axes[0], path, ours=ax is None)
    return as_array(axes) if options.kind in ("added", "diagnostics") else axes[0]


def plot_several(
    fits: Sequence[Result], names: Sequence[str] | None, options: PlotOptions, ax: Any, path: Path | None
) -> Axes:
    """As `plot`, for fits that share one pair of axes."""
    check_language(options.lang)
    with speaking(options.lang):
        if path is not None:
            check_picture(path)
        descents = all(fit.descent for fit in fits)
        options = settled_for_several(
            options, [fit.design for fit in fits], descents, list(map(no_rows, fits))
        )
        check_intervals(fits, options)
        size = _grown(changed("figure.figsize") or WIDE_FIGURE_INCHES)
        if options.kind == "trend":
            overlay.check_axes(fits)
            options = [options, *(_with_columns(fit, options) for fit in fits if not no_rows(fit))][-1]
        elif options.kind == "coefficients":
            rows = len(set().union(*overlay.term_rows(fits, options)))
            size = size[0], magnification() * min(1.4 + max(rows, 2) * (0.15 + 0.13 * len(fits)), 30)
        if ax is not None:
            _check_unsized(options)
        (axes,) = (
            [blank(options.inches or size).add_subplot()] if ax is None else given(ax, 1, str(options.kind))
        )
        canvas = Canvas(axes, catalogue("plots"), roomy=ax is None)
        overlay.PAINTERS[str(options.kind)](canvas, fits, names or overlay.default_names(fits), options)
        letter([canvas], options.wording)
        deliver(axes, path, ours=ax is None)
    return axes


def plot_apart(
    fits: Sequence[Result], names: Sequence[str], options: PlotOptions, ax: Any, path: Path | None
) -> Any:
    """As `plot`, with the panels of each of several fits.

    A fit that has several panels gets a row of them.
    """
    check_language(options.lang)
    with speaking(options.lang):
        if path is not None:
            check_picture(path)
        settled_options = [suited(fit, options) for fit in fits]
        for fit, fit_options in zip(fits, settled_options, strict=True):
            check_intervals([fit], fit_options)
        kind, per_fit = str(settled_options[0].kind), panels(fits[0], settled_options[0])
        if (count := per_fit * len(fits)) > MAX_PANELS:
            raise SumsqError.of("plots.error.many_panels", count=count, most=MAX_PANELS)
        if ax is None:
            axes = _own_axes(blank(), fits[0], settled_options[0], count, per_fit if per_fit > 1 else None)
        else:
            _check_unsized(options)
            axes = given(ax, count, kind)
        canvases = [Canvas(panel, catalogue("plots"), roomy=ax is None) for panel in axes]
        for place, (fit, name, fit_options) in enumerate(zip(fits, names, settled_options, strict=True)):
            row = canvases[place * per_fit :][:per_fit]
            PAINTERS[kind](row, fit, fit_options)
            for canvas in row:
                canvas.name_fit(name)
        letter(canvases, options.wording)
        deliver(axes[0], path, ours=ax is None)
    return as_array(axes).reshape(len(fits), -1) if per_fit > 1 else as_array(axes)


def _check_unsized(options: PlotOptions) -> None:
    if options.inches:
        raise SumsqError.of("plots.error.size_with_axes")


def deliver(ax: Axes, path: Path | None, ours: bool) -> None:
    """Write a finished figure to any file. Hand our own to pyplot, unless a script has just saved it."""
    figure = ax.get_figure(root=True)
    assert figure
    if path is not None:
        with replacing(path, PLOT) as file:
            file.write(rendered(figure, path.suffix[1:].lower()))
    if ours and (path is None or notebook.is_running()):
        # Only a finished picture goes to pyplot, so that a refusal leaves no empty window behind.
        import matplotlib.pyplot as plt

        plt.figure(FigureClass=lambda **_: figure)  # type: ignore[arg-type]
        for panel in figure.axes:
            notebook.silence(panel)


class Panels(np.ndarray):
    """The Axes of a figure's panels. A notebook shows the figure, and so has no use for a list of them."""

    _ipython_display_ = staticmethod(notebook.nothing)


def as_array(axes: Sequence[Axes]) -> Panels:
    return np.array(axes, object).view(Panels)


def apart(result: Result, options: PlotOptions, size: tuple[float, float]) -> list[Figure]:
    """The panels of a plot, each in a figure of its own."""
    options = suited(result, options)
    figures = [blank(size_of(result, options, size)) for _ in range(panels(result, options))]
    paint(result, options, [figure.add_subplot() for figure in figures], roomy=True)
    return figures


def blank(size: tuple[float, float] = FIGURE_INCHES) -> Figure:
    """An empty figure that pyplot does not know of."""
    return Figure(size, layout=ConstrainedLayoutEngine(h_pad=0.08, w_pad=0.08))


def suited(result: Result, options: PlotOptions) -> PlotOptions:
    """The options as settled for one fit, with their columns as its source spells them."""
    return _with_columns(result, settled(options, result.design, result.plots, no_rows(result)))


def _with_columns(result: Result, options: PlotOptions) -> PlotOptions:
    names = [name for name in (options.labels, options.color, options.sized_by) if name is not None]
    if isinstance(result.data, Unavailable) or not names:
        return options
    return with_columns(options, result.data.source_with(names))


def no_rows(result: Result) -> Unavailable | None:
    """Why a fit has no rows to draw. Returns None if it has them."""
    return result.data if isinstance(result.data, Unavailable) else None


def panels(result: Result, options: PlotOptions) -> int:
    """How many panels a plot of a fit has."""
    if options.kind == "added":
        return len(terms.chosen(result, options))
    return len(PANELS) if options.kind == "diagnostics" else 1


def size_of(result: Result, options: PlotOptions, usual: tuple[float, float]) -> tuple[float, float]:
    if options.kind == "coefficients":
        return usual[0], magnification() * (1.4 + 0.3 * max(len(terms.chosen(result, options)), 2))
    return usual


def _grown(size: tuple[float, float]) -> tuple[float, float]:
    """A figure grows less than its font does, so that larger text looks larger and still has room."""
    factor = 1 if changed("figure.figsize") else max(magnification(), 1) ** 0.5
    return size[0] * factor, size[1] * factor


def _own_axes(
    figure: Figure, result: Result, options: PlotOptions, count: int, across: int | None = None
) -> list[Axes]:
    """Size a figure for so many panels, and make their axes."""
    across = across or (count if count <= 3 else 2 if count == 4 else 3)
    down = math.ceil(count / across)
    if count == 1:
        size = size_of(result, options, _grown(changed("figure.figsize") or FIGURE_INCHES))
    else:
        size = (
            PANEL_INCHES[0] * across * max(magnification(), 1),
            PANEL_INCHES[1] * down * max(magnification(), 1),
        )
    figure.set_size_inches(options.inches or size)
    projection = "3d" if options.kind == "bowl3d" else None
    return [figure.add_subplot(down, across, i + 1, projection=projection) for i in range(count)]


def given(ax: Any, count: int, kind: str) -> list[Axes]:
    """The user's axes as a list, if they are enough and suit the kind of plot."""
    axes = list(np.array(ax, object).flat)
    if len(axes) < count or not all(isinstance(axis, Axes) for axis in axes):
        raise SumsqError.of("plots.error.axes", kind=quoted(kind), count=count)
    if (axes[0].name == "3d") != (kind == "bowl3d"):
        raise SumsqError.of("plots.error.axes_3d")
    return axes[:count]


def paint(result: Result, options: PlotOptions, axes: Sequence[Axes], roomy: bool) -> None:
    """Draw a plot on its axes, and then write its text."""
    canvases = [Canvas(ax, catalogue("plots", options.lang), roomy) for ax in axes]
    PAINTERS[str(options.kind)](canvases, result, options)
    letter(canvases, options.wording)


def letter(canvases: Sequence[Canvas], wording: Wording) -> None:
    """Once all is drawn, lines are broken, and labels placed, to suit the room that the layout gives."""
    first, (title, across, up) = canvases[0], wording
    for canvas in canvases:
        canvas.across = canvas.across if across is None else across
        canvas.up = canvas.up if up is None else up
    if title is not None and len(canvases) == 1:
        first.retitle(title)
    elif title:
        lines = "\n".join(map(plain, title.splitlines()))
        first.ax.figure.suptitle(lines, **lettering(1.15 * TITLE[0], "figure.titlesize"))
    for step in Canvas.letter_axes, Canvas.letter_rest:
        if len(canvases) > 1 or not first.has_its_room:
            _lay_out(canvases)
        for canvas in canvases:
            step(canvas)
    # A layout engine runs again by itself whenever the figure is drawn.
    if any(canvas.labels or not canvas.is_managed for canvas in canvases):
        _lay_out(canvases)
        for canvas in canvases:
            labels.place(canvas)


def _lay_out(canvases: Sequence[Canvas]) -> None:
    """Run each figure's layout engine, or else shrink the axes to fit their text."""
    for figure, on_figure in groupby(canvases, lambda canvas: canvas.ax.get_figure(root=True)):
        if figure and (engine := figure.get_layout_engine()):
            if any(canvas.ax.name == "3d" for canvas in on_figure):
                # In matplotlib 3.10.0, the labels of 3-D axes have no true place until they are drawn.
                figure.set_layout_engine("none")
                figure.draw_without_rendering()
                figure.set_layout_engine(engine)
            engine.execute(figure)
        else:
            for canvas in on_figure:
                canvas.keep_inside()


def rendered(figure: Figure, form: str) -> bytes:
    """The same bytes each time, with letters as outlines so that a reader needs no font."""
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(form)
    with (
        mpl.rc_context({"svg.fonttype": "path", "svg.hashsalt": "sumsq", "pdf.fonttype": 3}),
        io.BytesIO() as file,
    ):
        figure.savefig(file, format=form, dpi=DPI, metadata=undated)
        return file.getvalue()
