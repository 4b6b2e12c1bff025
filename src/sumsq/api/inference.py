"""What a model offers whose coefficients have a covariance."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

from sumsq.api.estimates import Estimates
from sumsq.api.model import Model
from sumsq.columns import Floats
from sumsq.forking import check_polars
from sumsq.inference.distributions import Test
from sumsq.messages import SumsqError, announce, available

if TYPE_CHECKING:
    from sumsq.api.estimate_table import EstimateTable
    from sumsq.inference.delta import DeltaMethod, Tabulated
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
        return self._headline.coefficients.intervals(level)

    def vcov(self) -> Floats:
        """The covariance matrix of the coefficients, with NaN for a term that has no standard error."""
        return available(self._result.covariance).matrix(len(self.coef))

    def test(self, *hypotheses: str | Sequence[str]) -> Test:
        """The F test that some equations in term names all hold, like "a = b" or "2*a + b = 1".

        A name alone means that its coefficient is 0, and the name of a category stands for all its levels.
        """
        from sumsq.inference.hypotheses import equations

        texts = _texts(hypotheses)
        if not texts:
            raise SumsqError.of("options.no_equation")
        return self._result.wald.relations(equations(texts, self._result.problem, self._result.aliases))

    def estimate(self, *expressions: str | Sequence[str], level: float = 0.95) -> "EstimateTable":
        """A table with a row for each function of the coefficients, like "a - b" or "-x / (2*x^2)".

        Its error is by the delta method. The longest term name wins, so a coefficient's square is (x)^2.
        """
        return _shown(self._delta.estimate(_texts(expressions), level))

    def slopes(
        self, variables: Names = None, by: Names = None, at: Values = None, *, level: float = 0.95
    ) -> "EstimateTable":
        """A table of average marginal effects, of some inputs or of all: marginaleffects' avg_slopes.

        For a number it is the prediction's derivative, averaged over the rows; for a category, the change
        from the reference to each other level. `by` averages within the groups of any columns. `at` holds
        inputs at values in every row, like {"age": [30, 50]}.
        """
        from sumsq.inference.margins.slopes import slopes

        return _shown(slopes(*self._about(variables), variables, by, at, level))

    def means(
        self, variables: Names = None, by: Names = None, at: Values = None, *, level: float = 0.95
    ) -> "EstimateTable":
        """A table of estimated marginal means, at each level of some inputs and of `by`: R's emmeans.

        The levels of the other categories weigh equally. A number is at its mean, or at its values in `at`.
        """
        from sumsq.inference.margins.means import means

        return _shown(means(self._delta, self._result.sample, variables, by, at, level))

    def pairs(
        self,
        variables: Names,
        by: Names = None,
        at: Values = None,
        *,
        adjust: str = "tukey",
        level: float = 0.95,
    ) -> "EstimateTable":
        """A table of each of the `means` less each later one, within each level of `by`.

        `adjust` is "tukey", "holm" or "none", and applies to the p-values and the intervals of each group.
        """
        from sumsq.inference.margins.means import pairs

        return _shown(pairs(*self._about(variables, nests=True), variables, by, at, adjust, level))

    def _about(self, variables: Names, nests: bool = False) -> "tuple[DeltaMethod, EstimationSample]":
        """What compares the values of some inputs. If one is absorbed, the effects are part of the answer."""
        from sumsq.estimators.unabsorbed import with_dummies
        from sumsq.inference.delta import DeltaMethod
        from sumsq.inference.margins.inputs import as_names

        result = with_dummies(self._result, as_names("variables", variables), nests)
        delta = (
            self._delta
            if result is self._result
            else DeltaMethod(result.problem, result.wald, result.aliases)
        )
        return delta, result.sample

    @cached_property
    def _delta(self) -> "DeltaMethod":
        from sumsq.inference.delta import DeltaMethod

        return DeltaMethod(self._result.problem, self._result.wald, self._result.aliases)


def _shown(found: "Tabulated") -> "EstimateTable":
    check_polars()
    from sumsq.api.estimate_table import EstimateTable

    announce(found.notes)
    return EstimateTable.of(found)


def _texts(given: Sequence[str | Sequence[str]]) -> list[Any]:
    return [text for each in given for text in (each if isinstance(each, list | tuple) else [each])]
