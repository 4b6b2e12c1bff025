"""The fit that `ols` gives."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from sumsq.api.estimates import Estimates
from sumsq.api.inference import ModelWithErrors
from sumsq.api.members import frozen
from sumsq.api.tables import f_notes, one_row, shown, table, texts_in
from sumsq.columns import Floats
from sumsq.estimators import ols as least_squares
from sumsq.estimators.ols import LeastSquares
from sumsq.estimators.result import Extras
from sumsq.formula import ModelFrame
from sumsq.inference import absorbed
from sumsq.inference.distributions import Test
from sumsq.messages import Message, SumsqError, listed, warn

if TYPE_CHECKING:
    from sumsq.api.frames import EstimateTable, Table


class Fit(ModelWithErrors):
    """The result of `sumsq.ols`: a least-squares fit, with all the inference that is valid for it."""

    _result: LeastSquares

    @property
    def df_residual(self) -> int:
        """The residual degrees of freedom: n less the coefficients that were estimated, absorbed ones too."""
        return self._result.scores.df

    @property
    def sigma(self) -> float:
        """The estimated spread of the errors, √(SSE / df_residual)."""
        return (self._short or self._result).sigma

    @property
    def adj_r2(self) -> float:
        """R², less what so many terms explain by chance."""
        return self._result.adj_r2

    @property
    def within_r2(self) -> float:
        """The share of the variation within the levels of a fixed effect that the terms explain."""
        return self._result.within_r2

    @property
    def f_test(self) -> Test:
        """The test that every term but the intercept is zero, under the covariance in use."""
        return self._result.f_test

    @property
    def f(self) -> float:
        """The F statistic of the test that every term but the intercept is zero."""
        return self.f_test.statistic

    @property
    def log_likelihood(self) -> float:
        """The log-likelihood under normal errors, as R's logLik gives it."""
        return self._result.log_likelihood

    @property
    def aic(self) -> float:
        """Akaike's information criterion, as in R. Of two fits to the same rows, the lower is better."""
        return self._result.criteria["aic"]

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, as in R."""
        return self._result.criteria["bic"]

    @cached_property
    def press(self) -> float:
        """The sum of the squared errors of predicting each row from all the others."""
        from sumsq.inference.diagnostics.press import press

        return press(self._result.scores, self._result.sample)

    @cached_property
    def std_coef(self) -> Estimates:
        """The standardised coefficients: standard deviations of y for one of each term.

        A product or a power is standardised as a column of its own, with a warning.
        """
        self._check_by_term()
        columns = self._result.problem.columns
        if products := [
            c.name
            for c in columns
            if len(c.term.pieces) > 1 or max(map(len, c.term.polynomial), default=0) > 1
        ]:
            warn(Message("inference.warning.standardised_products", terms=listed(products, 4)))
        values = self._result.term_columns(extras=Extras(beta=True))["std_coef"]
        slopes = [j for j, column in enumerate(columns) if column.term.pieces]
        return Estimates([columns[j].name for j in slopes], values[slopes])

    def anova(self, other: "Fit | None" = None, *, type: int | str = 1, total: bool = False) -> "Table":
        """A table of F for each term, sequential or of type 2 or 3; or of F against a nested fit.

        Type 3 is in sum-to-zero contrasts. `total` adds a last row to the sequential table.
        """
        from sumsq.estimators.cautioning import of_anova, of_nested
        from sumsq.inference.anova import TYPES

        if other is None:
            self._check_by_term()
            self._result.covariance.require()
            columns = self._result.anova.table(type, total)
            kind = Message("tables.sums_of_squares", type="I" * TYPES[str(type)])
            notes = kind, *f_notes(self._result)
            return table("anova", columns, notes=notes, remarks=of_anova(self._result, columns))
        if not isinstance(other, Fit):
            raise SumsqError.of("options.anova_other")
        if type != 1:
            raise SumsqError.of("fit.anova_both")
        if total:
            raise SumsqError.of("inference.anova_total")
        small, large = sorted((self._result, other._result), key=lambda result: -result.scores.df)
        columns = least_squares.nested(small, large)
        return table("anova", columns, notes=f_notes(large), remarks=of_nested(small, large, columns))

    def vif(self) -> "Table":
        """A table of how much the other terms inflate each one's variance. `adjusted` is vif^(1/(2·df))."""
        self._check_by_term()
        rows = list(self._result.anova.inflation())
        names, counts, values = ([row[i] for row in rows] for i in range(3))
        adjusted = [value ** (0.5 / count) for _, count, value in rows]
        return table("vif", {"term": names, "vif": values, "df": counts, "adjusted": adjusted})

    def diagnostics(self, lags: int = 1) -> "Table":
        """A table of the tests of Breusch–Pagan, Durbin–Watson, Jarque–Bera, Ramsey and Breusch–Godfrey.

        The last is of serial correlation up to `lags` rows apart. It and Durbin–Watson follow any `time`.
        """
        tests = self._result.diagnostics(lags)
        figures = {name: [getattr(test, name) for test in tests.values()] for name in Test._fields}
        return table("diagnostics", {"test": list(tests), **figures})

    def lack_of_fit(self) -> Test:
        """The F test that the model has the right shape, from rows that share their inputs: replicates."""
        from sumsq.inference.lack_of_fit import lack_of_fit

        if self._result.choice.needs_rows:
            raise SumsqError.of("choosing.lack_is_classical")
        test = lack_of_fit(self._result.scores, self._result.sample)
        return test._replace(statistic=math.nan, p_value=math.nan) if self._result.perfect else test

    def augment(self) -> "Table":
        """A table of each input row's fitted value, residuals, leverage and Cook's distance."""

        def job(frame: ModelFrame) -> dict[str, Floats]:
            return {
                name: frame.spread(values)
                for name, values in self._result.scores.influence(frame.rows).items()
            }

        parts = list(self._result.sample.scan(job))
        return self._augmented({name: frozen(part[name] for part in parts) for name in parts[0]})

    def effects_test(self) -> Test:
        """The classical F test that the absorbed effects are all alike, so that one intercept would do."""
        if not self._result.problem.effects:
            raise SumsqError.of("fit.no_effects")
        return absorbed.effects_test(self._result.scores)

    def mediation(
        self,
        cause: str,
        *,
        through: str | Sequence[str],
        reps: int = 1999,
        seed: int = 0,
        level: float = 0.95,
    ) -> "EstimateTable":
        """A table of a term's total and direct effects, and of its indirect one through some other terms.

        The intervals are percentiles from the bootstrap, of the rows or of any clusters.
        """
        from sumsq.estimators.bootstrap.mediation import mediation
        from sumsq.estimators.bootstrap.tables import checked_draws

        self._check_by_term()
        return shown(
            mediation(self._result, cause, texts_in([through]), checked_draws(reps, seed, level), level)
        )

    def inverse_predict(
        self,
        y: Any,
        level: float = 0.95,
        *,
        replicates: int = 1,
        weights: Any = None,
        scale: str | None = None,
    ) -> "Table":
        """For a calibration curve, a table of the x that gives each y, with its interval.

        Each y is the mean of `replicates` readings, each of weight `weights` in a weighted fit; if that was
        weighted by an expression such as "1/x^2", the default is its value at the estimate. Where the
        response is a logarithm, `scale` says whether y is on the "original" scale or the "model"'s.

        For a line, `below_lod` and `below_loq` flag an x under the limits that `detection_limits()` gives.
        """
        from sumsq.estimators.forecast import warn_of_misfit
        from sumsq.inference.calibration import inverse_table, usual_limits

        result = self._result
        curve = result.curve
        columns = inverse_table(curve, y, level, replicates, weights, scale, usual_limits(curve))
        warn_of_misfit(result)
        return table("inverse", columns, curve.clocks, level=level)

    def detection_limits(self, sigma: str | float | None = None) -> "Table":
        """For a calibration line, a table of the limits of detection and quantification: 3.3 and 10 σ/slope.

        σ is the "residual" one, the error of the "intercept", or a given number. Under weights, the first is
        that of one reading at the lowest standard.
        """
        from sumsq.estimators.forecast import warn_of_misfit
        from sumsq.inference.calibration import limits

        result = self._result
        row = limits(result.curve, sigma)
        if sigma is None or isinstance(sigma, str):  # and not a number of the user's own
            warn_of_misfit(result)
        return one_row("limits", row)
