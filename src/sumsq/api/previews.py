"""Checks of a plot or a report that the command makes before a long fit, from the formula alone."""

from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from sumsq.api.immutable import Immutable
from sumsq.api.plots import share_axes
from sumsq.estimators import RESULTS
from sumsq.estimators.pipeline import ONE_PASS
from sumsq.estimators.several import Results, fits_in
from sumsq.messages import SumsqError
from sumsq.present.plots import drawing, kinds
from sumsq.present.plots.kinds import PlotOptions, check_page, check_picture
from sumsq.regression.inputs import bound
from sumsq.regression.options import Options

__all__ = ["Preview", "check_page", "check_picture", "shows_level"]


class Preview:
    """A model that has yet to be fitted. `estimator` is its name in a model file."""

    def __init__(self, options: Options, estimator: str, has_quantiles: bool) -> None:
        self.design, self.source = bound(options, effects_as_terms=estimator in ("quantile", "huber"))
        self.plots = resolve_name(RESULTS["instrumented" if self.design.endogenous else estimator]).plots
        self.no_rows = ONE_PASS if options.one_pass else None
        self.has_errors, self.has_quantiles = estimator != "penalised", has_quantiles

    def check_plot(self, path: Path, settings: Mapping[str, Any]) -> None:
        """Refuse a plot's path or settings, if they do not suit the model."""
        check_picture(path)
        options = PlotOptions(**settings)
        if self.has_quantiles and not self.design.responses and share_axes(options):
            options = kinds.settled_for_several(options, [self.design], False, [self.no_rows])
        else:
            options = kinds.settled(options, self.design, self.plots, self.no_rows)
        if options.bands("none") and not self.has_errors:
            raise SumsqError.of("plots.error.no_band")
        kinds.with_columns(options, self.source)

    def check_report(self, path: Path, settings: Mapping[str, Any]) -> None:
        check_page(path)
        kinds.check_report(PlotOptions(**settings), self.design, self.plots, self.no_rows)


def shows_level(model: Immutable, settings: Mapping[str, Any]) -> bool:
    """Whether a model's plot has any interval."""
    result, options = model._result, PlotOptions(**settings)
    fits = fits_in(result)
    is_shared = isinstance(result, Results) and "response" not in result.keys and share_axes(options)
    return kinds.uses_level(fits if is_shared else fits[:1], drawing.suited(fits[0], options))
