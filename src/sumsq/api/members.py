"""What every fitted model offers.

`present` and `storage` are imported on use, so that a fit starts quickly.
"""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sumsq.api.estimates import Estimates
from sumsq.api.habits import missing_member
from sumsq.api.immutable import Immutable
from sumsq.api.tables import Tabulable, errors_note, one_row, shown, table, texts_in
from sumsq.columns import Floats, Rows
from sumsq.estimators.compatibility import Feature, check_together, features_of
from sumsq.estimators.headline import Headline
from sumsq.estimators.result import Extras, Result
from sumsq.exact import rounded, rounded_root
from sumsq.inference.vcov.covariance import Choice
from sumsq.messages import (
    NotOffered,
    SumsqError,
    announce,
    language,
    quoted,
)
from sumsq.regression.new_data import new_rows, read_arrays_for

if TYPE_CHECKING:
    from sumsq.api.frames import EstimateTable, Table
    from sumsq.estimators.short import ShortFit


class Model(Immutable, Tabulable):
    """A fitted model, from any estimator: its coefficients, error measures, predictions, plots and notes."""

    _short: "ShortFit | None" = None

    if TYPE_CHECKING:
        _result: Result
    else:

        @cached_property
        def _result(self):
            """The result of a short fit, when it is first wanted. Any other model is given its own."""
            return self._short.result

    @property
    def _headline(self) -> Headline:
        return self._short or self._result

    def _by_term(self, values: Floats) -> Estimates:
        headline = self._headline
        return Estimates(headline.names[headline.n_dummies :], values[headline.n_dummies :])

    def _check_by_term(self) -> None:
        """Refuse a table by term, of a model whose terms do not have columns of their own."""
        check_together({Feature.BY_TERM, *features_of(self._result.design, Choice())})

    @property
    def formula(self) -> str:
        """The formula that was fitted."""
        return self._result.design.formula

    @property
    def n(self) -> int:
        """The count of rows that were used, each as often as its frequency says."""
        return self._headline.n

    @cached_property
    def coef(self) -> Estimates:
        """The coefficients by term name. An aliased term's is NaN."""
        return self._by_term(self._headline.estimates)

    @property
    def intercept(self) -> float:
        """The coefficient of the constant: the fitted value where every term is 0."""
        if not self._result.design.intercept or self._result.n_dummies:
            raise NotOffered.of("summary.error.no_intercept", formula=quoted(self.formula))
        return float(self._result.estimates[0])

    @property
    def slope(self) -> float:
        """The coefficient of the one numeric term of a line, such as y ~ x."""
        problem = self._result.problem
        terms = [column for column in problem.columns[problem.n_dummies :] if column.term.pieces]
        if len(terms) != 1 or terms[0].levels:
            raise NotOffered.of("summary.error.no_slope", formula=quoted(self.formula))
        return float(self._result.estimates[-1])

    @property
    def r(self) -> float:
        """Pearson's correlation between the term and the response of a line, with any weights."""
        from sumsq.regression.line import Line, is_line

        if not is_line(self._result.design):
            raise NotOffered.of("summary.error.no_r", formula=quoted(self.formula))
        return Line.of(self._result.problem).correlation

    @property
    def sse(self) -> float:
        """The sum of squared errors, Σ w·e²."""
        return rounded(self._headline.sse)

    @property
    def mse(self) -> float:
        """The mean squared error, Σ w·e² / Σ w."""
        return rounded(self._result.sse, self._result.problem.weight)

    @property
    def rmse(self) -> float:
        """The root of the mean squared error, in the units of the response."""
        return rounded_root(self._result.sse, self._result.problem.weight)

    @property
    def mae(self) -> float:
        """The mean absolute error, Σ w·|e| / Σ w.

        It is NaN, with a note, if the rows cannot be read again.
        """
        return self._result.mae

    @property
    def r2(self) -> float:
        """R², 1 − SSE/SST. With no intercept SST is Σ y², as in R. A quantile fit has NaN."""
        return self._headline.r2

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on how the data was read, what was left out, and what the residuals show."""
        return tuple(map(str, self._result.notes))

    def _per_row(self, job: Callable[[Rows], Floats]) -> Floats:
        """Run a job on the fitted rows, with a value for each row of the input: NaN for one left out."""
        return frozen(self._result.sample.scan(lambda frame: frame.spread(job(frame.rows))))

    @cached_property
    def fitted(self) -> Floats:
        """The fitted value of each row of the input, with NaN for those left out."""
        return self._per_row(self._result.predictor.values)

    @cached_property
    def residuals(self) -> Floats:
        """The response less the fitted value, for each row of the input, with NaN for those left out."""
        result, typical = self._result, self.rmse
        product = result.problem.errors(result.beta, bool(result.sse))
        return self._per_row(lambda rows: product.nearest(rows, typical)[0])

    def tidy(self, level: float = 0.95, *, beta: bool = False, vif: bool = False) -> "Table":
        """A table with a row for each term: its estimate, and any error, t, p and interval at this level.

        `beta` adds the standardised coefficient, as `std_coef`, and `vif` the variance inflation factor.
        """
        result = self._result
        columns = result.tidy_columns(level, Extras(beta, vif))
        shown_level = level if "conf_low" in columns else None
        return table(
            "tidy",
            columns,
            level=shown_level,
            notes=errors_note(result),
            statistic=result.choice.statistic_name,
        )

    def glance(self) -> "Table":
        """A table with one row, of the model's measures."""
        return one_row("glance", self._result.measures())

    def augment(self) -> "Table":
        """A table with a row for each of the input's: its fitted value and its residual."""
        return self._augmented({})

    def _augmented(self, more: Mapping[str, Any]) -> "Table":
        columns = {"fitted": self.fitted, "residual": self.residuals, **more}
        return table("augment", columns, {"fitted": self._result.problem.response_clock})

    def effects(self) -> "Table":
        """A table of each fixed effect at each level. An absorbed one has each level's count of rows too."""
        from sumsq.inference.absorbed import effects_table

        if not self._result.design.all_effects:
            raise SumsqError.of("fit.no_effects")
        return table("effects", effects_table(self._result.problem, self._result.beta, self._result.aliases))

    def predict(self, new: Any, scale: str = "model", *, unseen: str = "error") -> Floats:
        """One value for each row of `new`, with NaN where an input is missing.

        If the response is a logarithm, scale="original" gives the mean of y itself, by Duan's smearing.
        A level that the fit has not seen is an error, or with unseen="nan" gives NaN.
        """
        from sumsq.estimators.forecast import Forecast
        from sumsq.inference.prediction import for_each_batch

        result = self._result.forecaster
        job = Forecast(result, scale, unseen).values
        rows = new_rows(result.problem.statistics, new, self._result.offered)
        return np.concatenate([np.empty(0), *for_each_batch(rows, job, result.predictor.unchecked)])

    def score(
        self,
        new: Any = None,
        scale: str = "model",
        *,
        x: Any = None,
        y: Any = None,
        unseen: str = "error",
        scheduler: Any = None,
    ) -> "Table":
        """A table with one row, of the error on new rows that have the response: n, mse, rmse, mae and r2.

        R² compares with those rows' own mean. `scale` is as in `predict`. A level that the fit has not seen
        is an error, or with unseen="drop" leaves its row out. A fit of arrays takes `x` and `y`.
        """
        from sumsq.estimators.scoring import score

        if (x is None) != (y is None) or (new is None) == (x is None):
            raise SumsqError.of("inference.score_rows")
        rows = read_arrays_for(self._result.design, x, y) if new is None else new
        return one_row("score", score(self._result, rows, scale, unseen, scheduler))

    def cross_validate(
        self, folds: int | None = None, groups: Any = None, seed: int = 0, *, scale: str = "model"
    ) -> "Table":
        """A table like `score`'s, of the error in predicting each of some `folds` (10) from the other rows.

        The rows are dealt at random by `seed`; or as whole `groups`, a column; or if the fit has `time`, each
        stretch is predicted from the earlier ones. Whatever the fit learned or chose is so again in each
        fold. `unseen` counts the held-out rows at a level that their fit lacked.
        """
        from sumsq.estimators.validation.held_out import cross_validate

        measures, notes = cross_validate(self._result, folds, groups, seed, scale)
        announce(note for note in notes if note.is_warning)
        return table("cross_validate", {name: [value] for name, value in measures.items()}, notes=notes)

    def bootstrap(
        self,
        *expressions: str | Sequence[str],
        kind: str | None = None,
        reps: int = 1999,
        seed: int = 0,
        level: float = 0.95,
    ) -> "EstimateTable":
        """A table of errors, p-values and intervals from resamples, of each term or of functions like a / b.

        `kind` is "rows" or "clusters", which give percentile intervals, or "wild". The default is rows; or
        with clusters, the restricted wild cluster bootstrap where that applies. `failed` counts the resamples
        that gave no value. A seed gives the same bits on any machine.
        """
        from sumsq.estimators.bootstrap.tables import bootstrap, checked_draws

        return shown(
            bootstrap(self._result, texts_in(expressions), kind, checked_draws(reps, seed, level), level)
        )

    def plot(
        self,
        kind: str | None = None,
        *,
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
        """Draw the fit, and return the matplotlib Axes; an array of them for "diagnostics" and "added".

        `kind` is "trend" (the default for one variable and at most one category), "means" (for one or two
        categories alone), "fitted" (for the rest), "coefficients", "event", "added", "diagnostics" or one of
        its panels ("residuals", "qq", "scale", "leverage"), "contour" (for two numbers), "bowl" or "bowl3d";
        for gradient descent "loss" or "path"; for a penalty "path".

        `ax` is where to draw, and `path` a PNG, SVG or PDF file to write. `residuals` adds a segment from
        each point to the fit. `labels` names a column whose cells label the `top` (5) points farthest from
        the fit. `terms` chooses those of a "coefficients" or "added" plot. `lang` is "en" or "ko", and by
        default the language in use.

        `title`, `xlabel` and `ylabel` replace the plot's own words.

        `band` is "confidence", "prediction", "both" or "none". `color` is a column that colours the points,
        or one colour. `size` is the figure's (width, height) in inches, or a column that sizes the points.
        `log` is "x", "y", "both" or "none": by default a variable that the formula logs has a log axis.
        """
        from sumsq.present.plots.drawing import plot
        from sumsq.present.plots.kinds import PlotOptions

        words: dict[str, Any] = {"title": title, "xlabel": xlabel, "ylabel": ylabel}
        looks: dict[str, Any] = {"band": band, "color": color, "size": size, "log": log}
        options = PlotOptions(kind, residuals, labels, top, terms, level, language(lang), **words, **looks)
        return plot(self._result, options, ax, None if path is None else Path(path))

    if not TYPE_CHECKING:  # or a type checker would take any name for a member

        def __getattr__(self, name: str) -> Any:
            if not hasattr(type(self), name) and (reason := missing_member(self, name)):
                raise NotOffered(reason)
            return object.__getattribute__(self, name)  # which fails again, in its own words


def named_results(fits: Sequence[Any], names: Any, not_fits: str) -> tuple[list[Result], list[str] | None]:
    """Take the results out of some fits, lists of them, or one dict of them by name. Also gives any titles.

    `not_fits` is the key of the error for anything else.
    """
    if len(fits) == 1 and isinstance(fits[0], Mapping):
        names, fits = list(fits[0]) if names is None else names, tuple(fits[0].values())
    models = [model for fit in fits for model in _one_or_more(fit)]
    if not models or not all(isinstance(model, Model) for model in models):
        raise SumsqError.of(not_fits)
    return [model._result for model in models], titles_for(names, len(models))


def titles_for(names: Any, count: int) -> list[str] | None:
    """The names that a user gives to so many fits, if any."""
    titles = None if names is None else list(map(str, _one_or_more(names)))
    if titles is not None and len(titles) != count:
        raise SumsqError.of("compare.error.names", names=len(titles), fits=count)
    return titles


def _one_or_more(given: Any) -> Iterable[Any]:
    return given if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def frozen(parts: Iterable[Floats]) -> Floats:
    """Join some arrays into one that cannot be written to."""
    values = np.concatenate([np.empty(0), *parts])
    values.flags.writeable = False
    return values
