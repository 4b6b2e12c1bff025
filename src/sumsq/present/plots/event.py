"""The plot of an event study: the coefficients of i(…) with time across, and the base period at zero."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from sumsq.columns import DAY, Floats
from sumsq.estimators.result import Result
from sumsq.formula import Term, same_name
from sumsq.formula.references import number
from sumsq.messages import Message, SumsqError, listed, quoted, suggestion
from sumsq.present.plots.canvas import COLOURS, GREY, MARKERS, Canvas, from_days
from sumsq.present.plots.kinds import PlotOptions, event_terms
from sumsq.regression.cohorts import times_since
from sumsq.regression.levels import ordered
from sumsq.sources.text.notation.dates import moments_of


def chosen(result: Result, options: PlotOptions) -> list[Term]:
    """The terms to draw: those that are named, or else all that have the same time as the first."""
    terms = event_terms(result.design)
    names = [term.name for term in terms]
    if options.terms is not None:
        places = {name: same_name(name, names) for name in map(str, options.terms)}
        for name in (name for name, place in places.items() if place is None):
            raise SumsqError.of("plots.error.no_term", name=quoted(name), remedy=suggestion(name, names))
        terms = [terms[place] for place in places.values() if place is not None]
        if len({time_of(term) for term in terms}) != 1:
            raise SumsqError.of("time.plot.one_time")
    return [term for term in terms if time_of(term) == time_of(terms[0])]


def time_of(term: Term) -> str:
    """The name of the time in a term of i(…) or sunab(…)."""
    return next(piece.name for piece in term.pieces if piece.node.calls("i", "sunab"))


def event(canvases: Sequence[Canvas], result: Result, options: PlotOptions) -> None:
    """Draw each series of coefficients over time, with its intervals, and with its base periods at zero."""
    (canvas,), terms, problem = canvases, chosen(result, options), result.problem
    ax, time, table = canvas.ax, time_of(terms[0]), result.term_columns(options.level)
    statistics = problem.statistics
    levels = ordered(time, statistics.levels[time], statistics.declared.get(time, ()), None)
    across = time
    if (cohorts := result.design.cohorts) is terms[0]:
        call = cohorts.pieces[0].node
        times = {*(since for _, since in times_since(problem.columns, cohorts)), *call.value.bases}
        levels = tuple(f"{since:.15g}" for since in sorted(times))
        across = str(Message("time.plot.since", name=call.variable.text))
    places, scale = _places(levels, time in result.design.dates)
    at = dict(zip(levels, places.tolist(), strict=True))
    series: dict[str, dict[str, int]] = {}  # for each, the column of each level
    for j, column in enumerate(problem.columns):
        if any(column.term is term for term in terms):
            others = (p.name for p in column.term.pieces if p.name != time)
            name = ":".join(f"{n}[{column.levels[n]}]" if n in column.levels else n for n in others)
            series.setdefault(name, {})[column.levels[time]] = j
    if not series:
        raise SumsqError.of("plots.error.no_terms", kind=quoted("event"))
    estimated = sorted({at[level] for columns in series.values() for level in columns})
    gap = float(np.diff(np.unique(places)).min(initial=np.ptp(places) or 1))
    # A level such as −1000, for those who are never treated, is a base that is no time.
    reach = max(4 * gap, float(np.diff(estimated).max(initial=0)))
    bases = [
        level
        for level in levels
        if any(level not in columns for columns in series.values())
        and estimated[0] - reach <= at[level] <= estimated[-1] + reach
    ]
    bounded = "conf_low" in table and bool(np.isfinite(table["conf_low"]).any())
    ax.axhline(0, color=GREY, linewidth=0.8)
    handles = []
    for i, columns_by_level in enumerate(series.values()):
        style: dict[str, Any] = {"color": COLOURS[i % len(COLOURS)], "marker": MARKERS[i % len(MARKERS)]}
        dodge = gap * min(0.12, 0.6 / len(series)) * (i - (len(series) - 1) / 2)
        points = {at[level] + dodge: table["estimate"][j] for level, j in columns_by_level.items()}
        zeros = [at[level] + dodge for level in bases if level not in columns_by_level]
        if bounded:
            low, high = (table[name][list(columns_by_level.values())] for name in ("conf_low", "conf_high"))
            ax.vlines(list(points), low, high, style["color"], linewidth=2)
        x, y = zip(*sorted((points | dict.fromkeys(zeros, 0.0)).items()), strict=True)
        ax.plot(x, y, linewidth=0.8, zorder=3, **style)
        ax.plot(zeros, np.zeros(len(zeros)), linewidth=0, markerfacecolor="white", zorder=4, **style)
        handles.append(Line2D([], [], **style))
    if len(bases) == 1:
        ax.axvline(at[bases[0]], color=GREY, linewidth=0.8, linestyle="--")
    _ticks(canvas, at, scale)
    if len(series) > 1:
        canvas.legend(handles, list(series))
    if bases:
        canvas.captions.append(str(Message("time.plot.base", name=across, levels=tuple(bases))))
    if time in result.design.binned and result.design.binned[time].calls("bin"):
        canvas.captions.append(str(Message("time.plot.binned")))
    if aliased := sum(j in result.aliases for columns in series.values() for j in columns.values()):
        canvas.captions.append(str(Message("inference.plot.left_out", count=aliased)))
    title = (
        Message("time.plot.intervals", level=f"{100 * options.level:g}")
        if bounded
        else Message("time.plot.title")
    )
    unsafe = result.unsafe()
    if doubted := [c.name for c in result.problem.columns if c.term in terms and c.name in unsafe]:
        canvas.captions.append(str(Message("time.plot.doubted", terms=listed(doubted, 4))))
    canvas.name(str(title), across, str(Message("time.plot.effect", response=result.design.response_name)))


def _places(levels: Sequence[str], dated: bool) -> tuple[Floats, str]:
    """Where the levels go: dates and numbers by their values, and others side by side."""
    if dated:
        return from_days(moments_of(levels) / DAY), "date"
    values = np.array(list(map(number, levels)))
    return (values, "number") if np.isfinite(values).all() else (np.arange(float(len(levels))), "level")


def _ticks(canvas: Canvas, at: dict[str, float], scale: str) -> None:
    if scale == "date":
        canvas.as_dates(canvas.ax.xaxis)
    elif scale == "number":
        whole = all(value.is_integer() for value in at.values())
        canvas.ax.xaxis.set_major_locator(MaxNLocator(12, steps=[1, 2, 5, 10], integer=whole))
        canvas.ax.ticklabel_format(axis="x", useOffset=False)
    else:
        canvas.name_places(list(at))
