"""A result's predictions for a batch of new rows, on either scale, with any intervals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sumsq.columns import Floats, Mask
from sumsq.estimators.result import Result, Results
from sumsq.formula import ModelFrame, spelled
from sumsq.inference.distributions import check_level
from sumsq.inference.prediction import critical_values, new_weights, standard_errors
from sumsq.messages import SumsqError, available, listed, quoted
from sumsq.regression.logarithms import original_scale

INTERVALS = ("prediction", "confidence")
UNSEEN = ("error", "nan")


@dataclass(frozen=True, eq=False)
class Forecast:
    """Predictions, lined up with a batch's rows."""

    result: Result
    scale: str = "model"
    unseen: str = "error"  # what a row gets that the fit cannot speak for

    def __post_init__(self) -> None:
        if self.unseen not in UNSEEN:
            value = quoted(str(self.unseen))
            raise SumsqError.of("common.choice", option="unseen", value=value, choices=listed(UNSEEN))
        self._restored(np.empty(0), True)  # a scale that cannot be had is refused before any row is read

    def _restored(self, values: Floats, mean: bool) -> Floats:
        """Values on the scale that was asked for. A mean is smeared, and a quantile is not."""
        if self.scale == "model":
            return values
        log, result = original_scale(self.result.design, self.scale), self.result
        smearing = result.checked().smearing if mean and result.quantile is None else 1
        with np.errstate(over="ignore"):
            return log.undone(np.exp(values * log.base) * smearing)

    def _fitted(self, frame: ModelFrame) -> Floats:
        self.result.predictor.vet(frame)
        return self.result.predictor.values(frame.rows)

    def known(self, frame: ModelFrame) -> ModelFrame:
        """The rows to predict for."""
        return frame if self.unseen == "error" else frame.only(~self.result.predictor.unknown(frame.rows))

    def means(self, frame: ModelFrame) -> Floats:
        """The prediction for each usable row."""
        return self._restored(self._fitted(frame), True)

    def values(self, frame: ModelFrame) -> Floats:
        frame = self.known(frame)
        return frame.spread(self.means(frame))

    def outside(self, frame: ModelFrame) -> Mask:
        """Which rows have a number beyond the range that was fitted."""
        return (
            frame.spread(self.result.predictor.outside(frame.rows, self.result.ranges).astype(np.float64)) > 0
        )

    def columns(self, frame: ModelFrame) -> dict[str, Any]:
        return {"fit": self.values(frame), "outside": self.outside(frame)}

    def intervals(
        self, kind: str, level: float, weights: str | float | None
    ) -> Callable[[ModelFrame], dict[str, Any]]:
        """The job that gives `fit`, `low`, `high` and `outside`.

        `weights` is one for all, or a column's name or an expression.
        """
        result, scores, of_mean = self.result, self.result.whitened, kind == "confidence"
        assert scores
        if kind not in INTERVALS:
            raise SumsqError.of("common.choice", option="kind", value=quoted(kind), choices=listed(INTERVALS))
        covariance = available(result.covariance).require()
        if result.problem.effects and not (covariance.is_classical or covariance.is_unscaled):
            raise SumsqError.of("fit.effect_intervals")
        if of_mean and weights is not None:
            raise SumsqError.of("fit.confidence_weights")
        check_level(level)
        same = None if of_mean or isinstance(weights, str) else new_weights(result.design, weights)

        @np.errstate(all="ignore")  # far beyond the data, an interval is infinite
        def job(frame: ModelFrame) -> dict[str, Any]:
            frame = self.known(frame)
            rows, fit = frame.rows, self._fitted(frame)
            own = rows.variables[spelled(weights)].rounded() if isinstance(weights, str) else same
            t = critical_values(scores, covariance, rows, level, of_mean)
            half = t * standard_errors(scores, covariance, rows, own)
            low, high = self._restored(fit - half, of_mean), self._restored(fit + half, of_mean)
            found = {"fit": self._restored(fit, True), "low": low, "high": high}
            return {name: frame.spread(values) for name, values in found.items()} | {
                "outside": self.outside(frame)
            }

        return job


def for_several(results: Results, scale: str, unseen: str) -> Callable[[ModelFrame], dict[str, Any]]:
    """The job that gives a column for each fit, such as `fit_0.9`, and `outside`."""
    forecasts = {
        f"fit_{label}": Forecast(fit, scale, unseen)
        for label, fit in zip(results.labels, results.fits, strict=True)
    }

    def job(frame: ModelFrame) -> dict[str, Any]:
        found = {name: each.values(frame) for name, each in forecasts.items()}
        return found | {"outside": Forecast(results.fits[0]).outside(frame)}

    return job


def intervals_for_several(
    results: Results, jobs: Sequence[Callable[[ModelFrame], dict[str, Any]]]
) -> Callable[[ModelFrame], dict[str, Any]]:
    """From each fit's own job, the one that gives `fit_y1`, `low_y1`, `high_y1` and so on, and `outside`."""

    def job(frame: ModelFrame) -> dict[str, Any]:
        found = dict(zip(results.labels, (each(frame) for each in jobs), strict=True))
        columns = {
            f"{name}_{label}": own[name] for label, own in found.items() for name in ("fit", "low", "high")
        }
        return columns | {"outside": found[results.labels[0]]["outside"]}

    return job
