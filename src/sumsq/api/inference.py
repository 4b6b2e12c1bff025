"""What a model offers whose coefficients have a covariance."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np

from sumsq.api.estimates import Estimates
from sumsq.api.members import Model
from sumsq.api.tables import shown, table, texts_in
from sumsq.columns import Floats
from sumsq.estimators.compatibility import Feature, refusal
from sumsq.formula.absorbed import Effect, effect_name
from sumsq.inference.distributions import Test
from sumsq.messages import Message, NotOffered, SumsqError, available, listed, quoted
from sumsq.regression.new_data import kept_weights, new_rows
from sumsq.regression.options import Options

if TYPE_CHECKING:
    from sumsq.api.frames import EstimateTable, Table
    from sumsq.inference.delta import DeltaMethod
    from sumsq.regression.sample import EstimationSample

Names: TypeAlias = str | Sequence[str] | None
Values: TypeAlias = Mapping[str, Any] | None


class ModelWithErrors(Model):
    """A fitted model whose coefficients have a covariance, and so errors, intervals and tests."""

    @cached_property
    def se(self) -> Estimates:
        """The standard errors by term name, under the covariance in use."""
        return self._by_term(self._headline.coefficients.errors)

    @cached_property
    def t(self) -> Estimates:
        """Each coefficient over its standard error, by term name."""
        return self._by_term(self._headline.coefficients.t)

    @cached_property
    def p(self) -> Estimates:
        """The two-sided p-values, from t, by term name."""
        return self._by_term(self._headline.coefficients.p)

    def conf_int(self, level: float = 0.95) -> Floats:
        """An array with a row for each term: the low and the high end of its confidence interval."""
        return self._headline.coefficients.intervals(level)[self._headline.n_dummies :]

    def vcov(self) -> Floats:
        """The covariance matrix of the coefficients, with NaN for a term that has no standard error."""
        result, first = self._result, self._result.n_dummies
        return available(result.covariance).matrix(len(result.names))[first:, first:]

    @property
    def chi2_test(self) -> Test:
        """With known measurement errors, the test that the rows scatter no more than those allow."""
        result = self._result
        if result.has_known_errors:
            return result.chi2_test
        if result.scores is None or refusal({Feature.SIGMA, *result.objective.features}):
            raise NotOffered.of("fit.not_offered", method=result.method, name=quoted("chi2"))
        raise NotOffered.of("inference.no_chi2")

    @property
    def chi2(self) -> float:
        """With known measurement errors, the sum of the squared residuals in units of those."""
        return self.chi2_test.statistic

    def test(self, *hypotheses: str | Sequence[str]) -> Test:
        """The F test that some equations in term names all hold, like "a = b" or "2*a + b = 1".

        A name alone means that its coefficient is 0, and the name of a category stands for all its levels.
        """
        from sumsq.inference.hypotheses import equations

        texts = texts_in(hypotheses)
        if not texts:
            raise SumsqError.of("options.no_equation")
        return self._result.wald.relations(equations(texts, self._result.problem, self._result.aliases))

    def estimate(self, *expressions: str | Sequence[str], level: float = 0.95) -> "EstimateTable":
        """A table with a row for each function of the coefficients, like "a - b" or "-x / (2*x^2)".

        Its error is by the delta method. The longest term name wins, so a coefficient's square is (x)^2.
        """
        delta, _ = self._delta_and_sample()
        return shown(delta.estimate(texts_in(expressions), level), self._result)

    @property
    def att(self) -> "EstimateTable":
        """For a model with `sunab`, a table of one row: the average effect on the treated."""
        from sumsq.inference.treated import Treated

        delta, _ = self._delta_and_sample()
        return shown(Treated.of(delta.problem).att(delta), self._result)

    def slopes(
        self, variables: Names = None, by: Names = None, at: Values = None, *, level: float = 0.95
    ) -> "EstimateTable":
        """A table of average marginal effects, of some inputs or of all: marginaleffects' avg_slopes.

        For a number it is the prediction's derivative, averaged over the rows; for a category, the change
        from the reference to each other level. `by` averages within the groups of any columns. `at` holds
        inputs at values in every row, like {"age": [30, 50]}.
        """
        from sumsq.inference.margins.slopes import slopes

        return shown(slopes(*self._about(variables), variables, by, at, level), self._result)

    def means(
        self,
        variables: Names = None,
        by: Names = None,
        at: Values = None,
        *,
        scale: str = "model",
        level: float = 0.95,
    ) -> "EstimateTable":
        """A table of estimated marginal means, at each level of some inputs and of `by`: R's emmeans.

        The levels of the other categories, and of any fixed effects, weigh equally. A number is at its mean,
        or at its values in `at`. Of a logged response, scale="original" gives geometric means.
        """
        from sumsq.estimators.unabsorbed import effects_compared, within_clusters
        from sumsq.inference.margins.inputs import as_names
        from sumsq.inference.margins.means import means

        self._check_by_term()
        result = self._result
        effects_compared(result, [*as_names("variables", variables), *as_names("by", by)], nests=True)
        table = means(*self._delta_and_sample(result.design.absorbed), variables, by, at, scale, level)
        if nested := sorted(within_clusters(result, result.design.all_effects)):
            note = Message("inference.warning.means_in_clusters", effects=listed(map(effect_name, nested)))
            table = table._replace(notes=(*table.notes, note))
        return shown(table, result)

    def pairs(
        self,
        variables: Names,
        by: Names = None,
        at: Values = None,
        *,
        slope: str | None = None,
        against: Any = None,
        adjust: str | None = None,
        scale: str = "model",
        level: float = 0.95,
    ) -> "EstimateTable":
        """A table of each of the `means` less each later one, within each level of `by`.

        With `slope`, they are the slopes along that number in place of the means. `against` is a control
        level, and each other one is then compared with that alone. Of a logged response, scale="original"
        gives ratios.

        `adjust` is "tukey", "holm", "bonferroni", "fdr" or "none", and applies to the p-values and the
        intervals of each group. The default is "tukey", and "holm" against a control.
        """
        from sumsq.inference.margins.pairs import Pairing, pairs

        pairing = Pairing.of(slope, against, adjust, scale)
        return shown(
            pairs(*self._about(variables, nests=True), variables, by, at, pairing, level), self._result
        )

    def with_vcov(
        self,
        vcov: str | None = None,
        *,
        lags: int | None = None,
        cluster: Any = None,
        time: Any = None,
        panel: Any = None,
    ) -> Self:
        """The same fit under another covariance, chosen as in `sumsq.ols`.

        The first pass is not made again. The fit's own `time` and `panel` stand unless others are given,
        and so do its clusters under CR2 and CR3.
        """
        from sumsq.estimators.covariances import with_vcov

        options = Options(vcov=vcov, lags=lags, cluster=cluster, time=time, panel=panel)
        return type(self)(with_vcov(self._result, options))

    def predict_interval(
        self,
        new: Any,
        kind: str = "prediction",
        level: float = 0.95,
        *,
        weights: Any = None,
        scale: str = "model",
        unseen: str = "error",
    ) -> "Table":
        """A table of fit, low, high, and `outside` for a row of `new` that is beyond the fitted range.

        kind="confidence" is for the mean, and kind="prediction" for one new observation. In a weighted fit
        that has `weights`: one number, one for each row, or a column of `new` or an expression. A fit whose
        weights were an expression works that out for the new rows.
        """
        from sumsq.estimators.forecast import Forecast, even_with_no_weight
        from sumsq.inference.prediction import for_each_batch

        arrays = {"(weights)": weights} if np.ndim(weights) else {}
        weights = "(weights)" if arrays else weights
        result, offered = self._result.forecaster, self._result.offered
        statistics = result.problem.statistics
        rows = new_rows(statistics, new, offered, weights if isinstance(weights, str) else None, **arrays)
        may_inherit = weights is None and kind == "prediction"
        if may_inherit and (weights := kept_weights(statistics.design, rows.source)):
            rows = new_rows(statistics, rows.source, offered, weights)
        forecast = Forecast(result, scale, unseen)
        job = forecast.intervals(str(kind), level, weights)
        if isinstance(weights, str):
            job = even_with_no_weight(
                job, forecast.columns, new_rows(statistics, rows.source, offered).reader
            )
        parts = for_each_batch(rows, job, result.predictor.unchecked)
        empty = {"fit": np.empty(0), "low": np.empty(0), "high": np.empty(0), "outside": np.empty(0, bool)}
        columns = {name: np.concatenate([none, *(p[name] for p in parts)]) for name, none in empty.items()}
        clocks = dict.fromkeys(("fit", "low", "high"), self._result.problem.response_clock)
        return table(kind, columns, clocks, level=level)

    def _about(self, variables: Names, nests: bool = False) -> "tuple[DeltaMethod, EstimationSample]":
        """The delta method and the rows with which to compare some inputs.

        An absorbed input gets its dummies.
        """
        from sumsq.estimators.unabsorbed import effects_compared
        from sumsq.inference.margins.inputs import as_names

        self._check_by_term()
        effects = effects_compared(self._result, as_names("variables", variables), nests)
        return self._delta_and_sample(effects & {*self._result.design.absorbed})

    def _delta_and_sample(self, effects: Collection[Effect] = ()) -> "tuple[DeltaMethod, EstimationSample]":
        """Those of the fit with dummies in place of some effects. The tables that they make have cautions."""
        from sumsq.estimators.cautioning import TableCautions
        from sumsq.estimators.unabsorbed import with_dummies

        fit = with_dummies(self._result, effects)
        return replace(fit.delta, judge=TableCautions(self._result, fit).of_contrasts), fit.sample
