"""Several fits in one figure."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sumsq.api.members import named_results, titles_for
from sumsq.estimators.several import Results
from sumsq.messages import check_language, language, speaking

if TYPE_CHECKING:
    from sumsq.present.plots.kinds import PlotOptions


def plot(
    *fits: Any,
    kind: str | None = None,
    names: Sequence[str] | None = None,
    ax: Any = None,
    path: str | os.PathLike[str] | None = None,
    band: str | bool | None = None,
    title: str | None = None,
    xlabel: str | None = None,
    ylabel: str | None = None,
    color: str | None = None,
    size: tuple[float, float] | str | None = None,
    log: str | bool | None = None,
    residuals: bool = False,
    labels: str | None = None,
    top: int | None = None,
    terms: Sequence[str] | None = None,
    level: float = 0.95,
    lang: str | None = None,
) -> Any:
    """Draw fits together, with a legend, and return the matplotlib Axes.

    Give the fits, or lists of them, or a dict of them by name. `names` are for the legend, which otherwise
    says how the fits differ. `kind` is "trend" (the default when each is a curve), "coefficients" (the
    default otherwise) or, for gradient descent, "loss". The other options are those of a fit's own `plot`,
    but bands are drawn only when asked for.
    """
    from sumsq.present.plots import drawing
    from sumsq.present.plots.kinds import PlotOptions, has_trend

    check_language(lang)
    with speaking(lang):
        results, titles = named_results(fits, names, "plots.error.not_fits")
    words = title, xlabel, ylabel
    options = PlotOptions(
        kind, residuals, labels, top, terms, level, language(lang), band, *words, color, size, log
    )
    file = None if path is None else Path(path)
    several = getattr(fits[0], "_result", None) if len(fits) == 1 else None
    are_curves = kind in (None, "trend") and has_trend(results[0].design)
    if isinstance(several, Results) and "response" in several.keys and are_curves:  # on unlike axes
        return drawing.plot_apart(results, titles or several.titles, options, ax, file)
    if len(results) == 1 and titles is None:
        return drawing.plot(results[0], options, ax, file)
    return drawing.plot_several(results, titles, options, ax, file)


def share_axes(options: "PlotOptions") -> bool:
    """Whether a plot of several quantiles draws them on one pair of axes."""
    from sumsq.present.plots.kinds import SHARED

    return options.kind in (None, *SHARED) and not options.residuals


def plot_fits(
    result: Results,
    kind: str | None,
    *,
    names: Sequence[str] | None = None,
    ax: Any = None,
    path: str | os.PathLike[str] | None = None,
    lang: str | None = None,
    **settings: Any,
) -> Any:
    """Draw several fits: quantiles on one pair of axes if the kind allows it, or else each in its own."""
    from sumsq.present.plots import drawing
    from sumsq.present.plots.kinds import PlotOptions

    options, file = PlotOptions(kind, lang=language(lang), **settings), None if path is None else Path(path)
    titles = titles_for(names, len(result.fits))
    if "response" not in result.keys and share_axes(options):
        as_they_lie = result.fits if titles else sorted(result.fits, key=lambda fit: -(fit.quantile or 0))
        return drawing.plot_several(as_they_lie, titles, options, ax, file)
    return drawing.plot_apart(result.fits, titles or result.titles, options, ax, file)
