"""What one fit and several fits both offer: to be shown, explained, saved and added to.

`present` and `storage` are imported on use, so that a fit starts quickly.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, Self

from sumsq.estimators.result import Extras, Result
from sumsq.estimators.several import Results, fits_in
from sumsq.messages import (
    Message,
    SumsqError,
    check_language,
    language,
    speaking,
)
from sumsq.regression.options import Options

if TYPE_CHECKING:
    from sumsq.present.explain.outline import Explanation


class Immutable:
    """A read-only view of a result, which can be saved and pickled."""

    _result: Result | Results

    def __init__(self, result: Any) -> None:
        vars(self)["_result"] = result

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(str(Message("fit.immutable")))

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(str(Message("fit.immutable")))

    def save(self, path: str | os.PathLike[str], *, singletons: bool | None = None) -> None:
        """Write the model as JSON, atomically, for `sumsq.load`.

        The totals of a fixed effect's level with one row are that row's values, so they are left out.
        `singletons=True` keeps them, for a later update to use, and the saved model remembers that choice.
        """
        from sumsq.storage.model_file import save

        save(self._result, Path(path), singletons)

    def to_dict(self, level: float = 0.95, *, beta: bool = False, vif: bool = False) -> dict[str, Any]:
        """The results as plain values, as `--json` prints them. An undefined value is None."""
        return self._result.to_dict(level, Extras(beta, vif))

    def summary(
        self,
        level: float = 0.95,
        *,
        lang: str | None = None,
        fold: bool = True,
        beta: bool = False,
        vif: bool = False,
    ) -> str:
        """The equation, the table of terms, the error measures and the notes. A notebook shows it as the fit.

        Each estimate has the precision that its error warrants; `coef` has every digit. A term with over 20
        levels shows its first 5, and a lasso the terms that it kept, unless `fold=False`. `beta` and `vif`
        are as in `tidy`. `lang` is "en" or "ko", by default the language in use.
        """
        from sumsq.present.summary import Summary, SummaryOptions

        check_language(lang)
        with speaking(lang):
            return Summary.of(fits_in(self._result), SummaryOptions(level, fold, Extras(beta, vif)))

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        from sumsq.present.summary import SummaryOptions, html_of_each

        return html_of_each(fits_in(self._result), SummaryOptions())

    def explain(
        self,
        lang: str | None = None,
        *,
        format: str = "text",
        level: float = 0.95,
        parts: str | int | Sequence[str | int] | None = None,
        blank: bool = False,
    ) -> "Explanation":
        """Work the fit out step by step from its own sums, and say what it means, in "en" or "ko".

        The result is a string: terminal text, or with format="markdown", Markdown with LaTeX. A notebook
        shows either with its formulas typeset. `parts` picks steps by name or number, such as "sums" and
        "solution". `blank=True` gives a worksheet, whose answer key is the same call without it.
        """
        from sumsq.present.explain.outline import ExplainOptions, Explanation

        check_language(lang)
        with speaking(lang):
            return Explanation.of(fits_in(self._result), format, ExplainOptions(level, parts, blank))

    def report(
        self,
        path: str | os.PathLike[str],
        *,
        lang: str | None = None,
        labels: str | None = None,
        top: int | None = None,
        residuals: bool = False,
        level: float = 0.95,
        beta: bool = False,
        vif: bool = False,
    ) -> Path:
        """Write one offline HTML file with the summary, plots, notes and explanation, and return its path.

        `beta` and `vif` are as in `tidy`. The other options are those of `plot`, and go to the first plot. A
        name that ends in .xlsx gives a workbook instead, laid out like the output of Excel's regression tool.
        """
        if Path(path).suffix.lower() == ".xlsx":
            from sumsq.present.tables import regression

            check_language(lang)
            with speaking(lang):
                for name, value in {"labels": labels, "top": top, "residuals": residuals or None}.items():
                    if value is not None:
                        raise SumsqError.of("workbook.error.option", option=name)
                return regression.write(self._result, level, Extras(beta, vif), Path(path))
        from sumsq.present.plots.kinds import PlotOptions
        from sumsq.present.report.page import write

        options = PlotOptions(residuals=residuals, labels=labels, top=top, level=level, lang=language(lang))
        return write(self._result, options, Extras(beta, vif), Path(path))

    def update(
        self,
        rows: Any = None,
        *,
        x: Any = None,
        y: Any = None,
        weights: Any = None,
        freq: Any = None,
        subset: Any = None,
        vcov: str | None = None,
        scheduler: Any = None,
        repeat: bool = False,
    ) -> Self:
        """The fit of the earlier rows and these together, from the sums alone. This one stays as it is.

        Rows that the fit has had already are refused, unless `repeat=True` says that they are meant.
        """
        from sumsq.estimators.updating import updated

        options = Options(
            None, rows, x, y, weights=weights, freq=freq, subset=subset, vcov=vcov, scheduler=scheduler
        )
        return self._like(updated(fits_in(self._result), options, repeat))

    def merge(self, *others: Self, vcov: str | None = None, repeat: bool = False) -> Self:
        """Fit all the rows of this fit and of others with the same formula and settings, from their sums."""
        from sumsq.estimators.updating import merged

        for other in others:
            if not isinstance(other, Immutable):
                raise SumsqError.of("fit.merge_kind", kind=type(other).__name__)
        return self._like(
            merged(fits_in(self._result), [fits_in(other._result) for other in others], vcov, repeat)
        )

    def _like(self, results: Sequence[Result]) -> Self:
        """The same kind of object, for other results."""
        return type(self)(results[0])

    def __deepcopy__(self, _: object) -> Self:
        return self

    def __copy__(self) -> Self:
        return self
