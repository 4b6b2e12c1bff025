"""The path of a penalised fit: how each coefficient shrinks as alpha grows."""

import numpy as np
from matplotlib.ticker import LogLocator, NullFormatter

from sumsq.estimators.result import Result
from sumsq.messages import SumsqError, catalogue, figure
from sumsq.present.plots.canvas import COLOURS, DASHES, GREY, INK, Canvas

MAX_NAMED_TERMS = 12  # terms that get a colour and a place in the legend
HUES = 6  # of the colours, those that stand out from the grey of the other terms


def draw(result: Result, canvas: Canvas) -> None:
    """Draw each coefficient against alpha, and mark the fit's own alpha."""
    path = result.path
    assert path
    slopes = np.flatnonzero(~np.isnan(path.deviations))
    if not len(slopes):
        raise SumsqError.of("plots.error.no_path")
    say, names, standardize = (
        catalogue("path", canvas.say.lang),
        result.problem.names,
        path.penalty.standardize,
    )
    column = "standardized" if standardize else "estimate"
    alphas, values = path.alphas, (path.estimates * (path.deviations if standardize else 1))[:, slopes]

    # The terms that matter most at the fit's own alpha come first; of its zeros, those that enter next.
    sizes = np.abs(values[alphas <= path.alpha])
    order = np.lexsort(((sizes == 0).sum(axis=0), -sizes[0]))
    alphas, values, axes = alphas[alphas > 0], values[alphas > 0], canvas.ax
    axes.axhline(0, color=GREY, linewidth=0.6)
    if len(order) > MAX_NAMED_TERMS:
        axes.plot(alphas, values[:, order[MAX_NAMED_TERMS:]], color="#C8C8C8", linewidth=0.6)
        canvas.captions.append(say("others", count=len(order) - MAX_NAMED_TERMS))
    lines = [
        axes.plot(alphas, values[:, j], DASHES[i // HUES], color=COLOURS[i % HUES], linewidth=1.5)[0]
        for i, j in enumerate(order[:MAX_NAMED_TERMS])
    ]
    canvas.legend(lines, [names[slopes[j]] for j in order[:MAX_NAMED_TERMS]])
    if path.alpha:
        axes.axvline(path.alpha, color=INK, linewidth=1, linestyle=":")
        canvas.captions.insert(0, say("chosen" if path.validated else "given", alpha=figure(path.alpha, 3)))

    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(numticks=7))
    axes.xaxis.set_major_formatter(lambda value, _: figure(value, 3))
    axes.xaxis.set_minor_formatter(NullFormatter())
    title = {0.0: "ridge", 1.0: "lasso"}.get(path.penalty.l1_ratio, "elastic_net")
    canvas.name(say(title), say("alpha"), say(column))
