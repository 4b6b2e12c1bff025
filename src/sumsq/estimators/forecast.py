"""A result's predictions for a batch of new rows, on either scale, with any intervals."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from sumsq.columns import Floats, Mask
from sumsq.estimators.compatibility import Feature, check_together
from sumsq.estimators.result import Result
from sumsq.estimators.several import Results
from sumsq.estimators.unabsorbed import with_dummies, within_clusters
from sumsq.formula import ModelFrame, Reader, spelled
from sumsq.formula.absorbed import effect_name
from sumsq.inference.distributions import check_level
from sumsq.inference.prediction import critical_values, new_weights, standard_errors
from sumsq.messages import Message, SumsqError, available, check_choice, joined, quoted, warn
from sumsq.regression.logarithms import original_scale

INTERVALS = ("prediction", "confidence")
UNSEEN = ("error", "nan")
Job: TypeAlias = Callable[[ModelFrame], dict[str, Any]]  # gives some columns for a batch, with `outside` last


@dataclass(frozen=True, eq=False)
class Forecast:
    """Predictions, lined up with a batch's rows."""

    result: Result
    scale: str = "model"
    unseen: str = "error"  # what a row gets that the fit cannot speak for

    def __post_init__(self) -> None:
        check_choice("unseen", self.unseen, UNSEEN)
        self._restored(np.empty(0), True)  # a scale that cannot be had is refused before any row is read

    def _restored(self, values: Floats, mean: bool) -> Floats:
        """Put values on the scale that was asked for. A mean is smeared, and a quantile is not."""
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

    def _with_errors_of_effects(self) -> Result:
        """The fit that gives a prediction its error. A robust one for a fixed effect takes its dummies."""
        result = self.result
        if not result.choice.needs_rows:
            return result
        for effect in sorted(within_clusters(result, result.design.all_effects)):
            raise SumsqError.of("inference.absorbed_in_cluster", name=quoted(effect_name(effect)))
        return with_dummies(result, result.design.absorbed)

    def intervals(self, kind: str, level: float, weights: str | float | None) -> Job:
        """The job that gives `fit`, `low`, `high` and `outside`.

        `weights` is one for all, or a column's name or an expression.
        """
        result, of_mean = self.result, kind == "confidence"
        check_choice("kind", kind, INTERVALS)
        if not of_mean:
            check_together({Feature.NEW_OBSERVATION, *result.objective.features})
        available(result.covariance).require()
        errors = self._with_errors_of_effects()
        scores, covariance = errors.scores, available(errors.covariance)
        assert scores
        if of_mean and weights is not None:
            raise SumsqError.of("fit.confidence_weights")
        check_level(level)
        warn_of_misfit(result)
        same = None if of_mean or isinstance(weights, str) else new_weights(result.design, weights)

        @np.errstate(all="ignore")  # far beyond the data, an interval is infinite
        def job(frame: ModelFrame) -> dict[str, Any]:
            frame = self.known(frame)
            rows, fit = frame.rows, self._fitted(frame)
            row_weights = rows.variables[spelled(weights)].rounded() if isinstance(weights, str) else same
            t = critical_values(scores, covariance, rows, level, of_mean)
            half = t * standard_errors(scores, covariance, rows, row_weights)
            low, high = self._restored(fit - half, of_mean), self._restored(fit + half, of_mean)
            ends = {"fit": self._restored(fit, True), "low": low, "high": high}
            return {name: frame.spread(values) for name, values in ends.items()} | {
                "outside": self.outside(frame)
            }

        return job


def even_with_no_weight(intervals: Job, predictions: Job, unweighted: Reader) -> Job:
    """A job of intervals in which a row that has no weight, and so no interval, keeps its prediction."""

    def job(frame: ModelFrame) -> dict[str, Any]:
        if frame.positions is None:
            return intervals(frame)
        return intervals(frame) | predictions(unweighted.clean(frame.batch.only(unweighted.request)))

    return job


def warn_of_misfit(result: Result) -> None:
    """For an interval or a limit that rests on known errors, and has no notes of its own."""
    for doubt in result.misfit:
        is_saved = result.stored is not None
        warn(joined(doubt.for_tables, Message("doubts.when_fitting")) if is_saved else doubt.for_tables)


def side_by_side(result: Result | Results, job_for: Callable[[Result], Job]) -> Job:
    """The job that gives a fit's columns; or those of several fits, as `fit_y1`, `fit_y2` and `outside`."""
    if not isinstance(result, Results):
        return job_for(result)
    jobs = {label: job_for(fit) for label, fit in zip(result.labels, result.fits, strict=True)}

    def job(frame: ModelFrame) -> dict[str, Any]:
        columns: dict[str, Any] = {}
        for label, its_job in jobs.items():
            *predicted, (_, outside) = its_job(frame).items()
            columns |= {f"{name}_{label}": values for name, values in predicted}
        return columns | {"outside": outside}

    return job
