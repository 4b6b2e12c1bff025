"""The ways from a model into `present`. Each imports on use: the one exemption from the import rule."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from sumsq.models.model import Model
    from sumsq.models.quantiles import QuantileFit
    from sumsq.present.explain.outline import Explanation


class Doors:
    @property
    def _model(self) -> "Model":
        return cast("Model", self)

    def summary(self, level: float = 0.95) -> str:
        """The equation, the table of terms, the error measures and the notes, in 80 columns."""
        from sumsq.present.summary import text

        return text(self._model, level)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        from sumsq.present.summary import html

        return html(self._model)

    def plot(
        self,
        kind: str | None = None,
        *,
        ax: Any = None,
        path: str | os.PathLike[str] | None = None,
        residuals: bool = False,
        labels: str | None = None,
        top: int = 5,
        terms: Sequence[str] | None = None,
        level: float = 0.95,
        lang: str = "en",
    ) -> Any:
        """Draw the fit, and return the matplotlib Axes; an array of them for "diagnostics" and "added".

        `kind` is "trend" (the default for one variable and at most one category), "fitted" (the default for
        more), "coefficients", "added", "diagnostics" or one of its panels ("residuals", "qq", "scale",
        "leverage"), "bowl" or "bowl3d"; for gradient descent "loss" or "path"; for a penalty "path".

        `ax` is where to draw, and `path` a PNG, SVG or PDF file to write. `residuals` adds a segment from
        each point to the fit. `labels` names a column whose cells label the `top` points farthest from the
        fit. `terms` chooses those of a "coefficients" or "added" plot. `lang` is "en" or "ko".
        """
        from sumsq.present.plots.drawing import plot
        from sumsq.present.plots.kinds import Options

        options = Options(kind, residuals, labels, top, terms, level, lang)
        return plot(self._model, options, ax, None if path is None else Path(path))

    def explain(self, lang: str = "en", *, format: str = "text", level: float = 0.95) -> "Explanation":
        """Work the fit out step by step from its own sums, and say what it means, in "en" or "ko".

        The result is a string: terminal text, or with format="markdown", Markdown with LaTeX. A notebook
        shows either with its formulas typeset.
        """
        from sumsq.present.explain.outline import Explanation

        return Explanation.of(self._model, lang, format, level)

    def report(
        self,
        path: str | os.PathLike[str],
        *,
        lang: str = "en",
        labels: str | None = None,
        top: int = 5,
        residuals: bool = False,
        level: float = 0.95,
    ) -> Path:
        """Write one offline HTML file with the summary, plots, notes and explanation, and return its path.

        The options are those of `plot`, and go to the first plot.
        """
        from sumsq.present.plots.kinds import Options
        from sumsq.present.report.page import write

        return write(self._model, Options(None, residuals, labels, top, None, level, lang), Path(path))


class FanDoor:
    def plot(self, *, ax: Any = None, path: str | os.PathLike[str] | None = None, lang: str = "en") -> Any:
        """Draw the points and a line for each quantile, and return the matplotlib Axes."""
        from sumsq.present.plots.drawing import plot
        from sumsq.present.plots.kinds import Options

        fits = tuple(cast("Iterable[QuantileFit]", self))
        return plot(fits[0], Options("trend", lang=lang, fan=fits), ax, None if path is None else Path(path))
