"""The fits that choose more than their coefficients, and the line whose x has errors."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from sumsq.api.fit import Fit
from sumsq.api.inference import ModelWithErrors
from sumsq.api.tables import shown, table
from sumsq.estimators.result import Result
from sumsq.messages import NotOffered

if TYPE_CHECKING:
    from sumsq.api.frames import EstimateTable, Table
    from sumsq.estimators.deming import Deming
    from sumsq.estimators.segmented import Segmented
    from sumsq.estimators.selection import Selected
    from sumsq.inference.delta import Tabulated


class SelectedFit(Fit):
    """The result of `sumsq.select`: least squares on the terms that were chosen."""

    _result: "Selected"

    @property
    def steps(self) -> "Table":
        """A table of the models on the way, or of the best of each size, with their AIC and BIC."""
        return table("steps", self._result.step_columns())

    def _like(self, results: Sequence[Result]) -> Any:
        """An update keeps the terms, and makes no choice of its own."""
        return Fit(results[0])


class DemingFit(ModelWithErrors):
    """The result of `sumsq.deming`."""

    _result: "Deming"

    @property
    def df_residual(self) -> int:
        """The residual degrees of freedom: n less the two coefficients."""
        return self._result.scores.df


class SegmentedFit(ModelWithErrors):
    """The result of `sumsq.segmented`. The coefficient of each pmax(…) is the change of slope at a break."""

    _result: "Segmented"

    @property
    def df_residual(self) -> int:
        """The residual degrees of freedom: n less the coefficients and the breaks."""
        return self._result.scores.df

    @property
    def aic(self) -> float:
        """Akaike's information criterion, in which each break counts as a parameter."""
        return self._result.measures()["aic"]

    @property
    def bic(self) -> float:
        """The Bayesian information criterion."""
        return self._result.measures()["bic"]

    @property
    def breaks(self) -> "EstimateTable":
        """A table of each break with its 95% interval, and the p-value of there being no break."""
        return self.break_table()

    def break_table(self, level: float = 0.95) -> "EstimateTable":
        """`breaks`, at any level."""
        return self._with_doubts(self._result.break_table(level))

    def segments(self, level: float = 0.95) -> "EstimateTable":
        """A table of the slope of each piece, from the left."""
        return self._with_doubts(self._result.piece_table(level))

    def _with_doubts(self, table: "Tabulated") -> "EstimateTable":
        from sumsq.estimators.cautioning import ready_doubts

        doubts = tuple(doubt.for_tables for doubt in ready_doubts(self._result))
        return shown(table._replace(doubts=doubts), self._result)

    def means(self, *_: Any, **__: Any) -> NoReturn:
        """This is refused, since its errors would take the breaks as known. Use `predict_interval`."""
        raise NotOffered.of("choosing.segmented_means")
