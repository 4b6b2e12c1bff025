"""Plots of estimates, slopes, means and pairs, each with its interval."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.lines import Line2D

from sumsq.columns import Floats
from sumsq.inference.delta import Tabulated, label
from sumsq.messages import Message, SumsqError, catalogue, check_language, figure, speaking
from sumsq.present.plots import drawing
from sumsq.present.plots.canvas import (
    BLUE,
    COLOURS,
    DASHES,
    GREY,
    MARKERS,
    Canvas,
    from_days,
    lettering,
    plain,
)
from sumsq.present.plots.kinds import Wording, check_picture
from sumsq.present.tables.captions import About

EPOCH = datetime(1970, 1, 1)
MAX_ROWS, MAX_SERIES = 120, 16
MIN_CURVE_VALUES = 12  # values of a number, from which on they make a curve with a band

NAMED_KINDS = ("slopes", "means", "pairs", "geometric_means", "ratios", "slope_pairs")


def plot(table: Tabulated, ax: Any, path: Path | None, wording: Wording, lang: str | None) -> Any:
    """What `plot` of such a table does."""
    check_language(lang)
    with speaking(lang):
        if path is not None:
            check_picture(path)
        count = len(table.numbers["estimate"])
        size = (
            drawing.FIGURE_INCHES if table.across else (drawing.FIGURE_INCHES[0], 1.5 + 0.3 * max(count, 2))
        )
        (axes,) = [drawing.blank(size).add_subplot()] if ax is None else drawing.given(ax, 1, table.kind)
        canvas = Canvas(axes, catalogue("plots"), roomy=ax is None)
        if table.clock is not None:
            table = table._replace(numbers=as_dates(table.numbers))
        (profiles if table.across else forest)(canvas, table)
        if table.clock is not None:
            view = {"xlim": axes.get_xlim(), "ylim": axes.get_ylim()}  # or it would shrink to the dots
            canvas.as_dates(axes.yaxis if table.across else axes.xaxis, table.clock)
            axes.set(**view)
        drawing.letter([canvas], wording.checked())
        drawing.deliver(axes, path, ours=ax is None)
    return axes


def as_dates(numbers: Mapping[str, Floats]) -> dict[str, Floats]:
    return {name: from_days(numbers[name]) for name in ("estimate", "conf_low", "conf_high")}


def measure(table: Tabulated) -> str:
    """What the estimates are of."""
    terms = set(table.keys.get("term", ()))
    if table.kind == "slopes" and len(terms) == 1 and "contrast" not in table.keys:
        return str(Message("inference.plot.slope", response=table.response, name=terms.pop()))
    kind = table.kind if table.kind in NAMED_KINDS else "estimate"
    return str(Message(f"inference.plot.{kind}", response=table.response))


def forest(canvas: Canvas, table: Tabulated) -> None:
    """A line for each row, against zero."""
    ax, numbers, names = canvas.ax, table.numbers, table.labels()
    if len(names) > MAX_ROWS:
        raise SumsqError.of("inference.plot.too_many", count=len(names), most=MAX_ROWS)
    rows = np.arange(len(names))
    if not table.kind.endswith("means"):
        ax.axvline(int(table.kind == "ratios"), color=GREY, linewidth=0.8, linestyle="--")
    ax.plot(numbers["estimate"], rows, "o", color=BLUE, zorder=3)
    ax.hlines(rows, numbers["conf_low"], numbers["conf_high"], BLUE, linewidth=2)
    ax.set_yticks(rows, [plain(name, 36) for name in names], **lettering(9))
    ax.set_ylim(len(rows) - 0.4, -0.6)
    place: dict[str, Any] = {"xycoords": ("axes fraction", "data"), "textcoords": "offset points"}
    for row, estimate in enumerate(numbers["estimate"].tolist() if table.clock is None else ()):
        text = str(Message("inference.plot.undefined")) if np.isnan(estimate) else figure(estimate, 4)
        ax.annotate(text, (1, row), (6, 0), va="center", **place, **lettering(9))
    canvas.name(About(table.kind, (), table.level, table.adjust).caption, measure(table), "")


def profiles(canvas: Canvas, table: Tabulated) -> None:
    """The estimates along one key, with a line for each combination of the others."""
    assert table.across
    ax, cells = canvas.ax, table.keys[table.across]
    if dated := all(isinstance(cell, datetime) for cell in cells):
        cells = [float(from_days((cell - EPOCH) / timedelta(days=1))) for cell in cells]
    others = {name: key for name, key in table.keys.items() if name != table.across and len(set(key)) > 1}
    series: dict[str, list[int]] = {}
    for row in range(len(cells)):
        parts = (label("term", key[row]) for key in others.values() if key[row] is not None)
        series.setdefault(", ".join(parts), []).append(row)
    if len(series) > MAX_SERIES:
        raise SumsqError.of("inference.plot.too_many", count=len(series), most=MAX_SERIES)
    values, numeric = list(dict.fromkeys(cells)), all(isinstance(cell, float) for cell in cells)
    x = np.array(cells if numeric else [values.index(cell) for cell in cells], np.float64)
    gap, handles = float(np.diff(np.unique(x)).min(initial=np.ptp(x) or 1)), []
    for i, members in enumerate(series.values()):
        rows = np.array(members)[np.argsort(x[members], kind="stable")]
        y, low, high = (table.numbers[name][rows] for name in ("estimate", "conf_low", "conf_high"))
        colour = COLOURS[i % len(COLOURS)]
        style: dict[str, Any] = {"color": colour, "linestyle": DASHES[(i + i // len(COLOURS)) % len(DASHES)]}
        if numeric and len(values) >= MIN_CURVE_VALUES:
            ax.fill_between(x[rows], low, high, color=colour, alpha=0.15, linewidth=0)
            ax.plot(x[rows], y, **style)
        else:
            at = x[rows] + gap * min(0.08, 0.6 / len(series)) * (i - (len(series) - 1) / 2)
            style["marker"] = MARKERS[i % len(MARKERS)]
            ax.vlines(at, low, high, colour, linewidth=2)
            ax.plot(at, y, linewidth=1 if numeric or others else 0, zorder=3, **style)
        handles.append(Line2D([], [], **style))
    if dated:
        canvas.as_dates(ax.xaxis)
    elif not numeric:
        canvas.name_places([label("term", value) for value in values])
    if table.kind == "slopes":
        ax.axhline(0, color=GREY, linewidth=0.8, linestyle="--")
    if others:
        canvas.legend(
            handles, list(series), ", ".join(name for name in others if name not in ("term", "contrast"))
        )
    if missing := int(np.isnan(table.numbers["estimate"]).sum()):
        canvas.captions.append(str(Message("inference.plot.left_out", count=missing)))
    canvas.name(About(table.kind, (), table.level, table.adjust).caption, table.across, measure(table))
