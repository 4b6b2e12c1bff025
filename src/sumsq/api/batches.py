"""A model's predictions for a source, a batch at a time, as the command writes them."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from sumsq.api.members import Immutable
from sumsq.estimators.forecast import Forecast, Job, side_by_side
from sumsq.estimators.result import Result
from sumsq.estimators.several import Results, fits_in
from sumsq.formula import Reader
from sumsq.formula.binding import reweighted
from sumsq.messages import Message, SumsqError, available, quoted
from sumsq.regression.logarithms import logarithm
from sumsq.regression.new_data import kept_weights, with_shifts
from sumsq.sources import Batch, Request, Source


class BatchJob(NamedTuple):
    """What to read of a source, and the new columns for each batch of it."""

    source: Source
    request: Request
    columns: Callable[[Batch], dict[str, Any]]
    clocks: Mapping[str, str | None]  # of those that are dates


def predictions(
    model: Immutable,
    source: Source,
    interval: str | None,
    level: float,
    weights: str | None,
    scale: str,
    unseen: str,
) -> BatchJob:
    """Make the job that gives `fit` and `outside`, and for an `interval` its `low` and `high`."""
    fitted = model._result if isinstance(model._result, Results) else model._result.forecaster
    problem = fits_in(fitted)[0].problem
    design, meanings = problem.design, problem.statistics.meanings
    source = with_shifts(design, source, meanings).holding(design.needed)
    if weights is None and interval == "prediction":
        weights = kept_weights(design, source)

    def job_for(result: Result) -> Job:
        forecast = Forecast(result, scale, unseen)
        return forecast.intervals(interval, level, weights) if interval else forecast.columns

    job, reader = side_by_side(fitted, job_for), Reader.of(design, source, True, weights, meanings)
    suffixes = [f"_{label}" for label in model._result.labels] if isinstance(model._result, Results) else [""]
    clocks = {
        name + suffix: fit.problem.response_clock
        for fit, suffix in zip(fits_in(model._result), suffixes, strict=True)
        for name in ("fit", "low", "high")
    }
    return BatchJob(source, reader.request, lambda batch: job(reader.clean(batch)), clocks)


def inversions(
    model: Immutable, source: Source, level: float, replicates: int, weights: str | None, scale: str | None
) -> BatchJob:
    """Make the job that gives the `x` behind each reading of a calibration curve, with its interval.

    The readings are in the response's own column, so under a logarithm they are on the original scale.
    """
    from sumsq.inference.calibration import CalibrationCurve, ReadingWeights, inverse_table, usual_limits

    result = model._result
    if isinstance(result, Results) or result.ols_scores is None:
        raise SumsqError.of("inference.inverse_model")
    design, covariance = result.design, available(result.covariance).require()
    curve = CalibrationCurve(result.problem, result.ols_scores.solution, covariance)
    floors = usual_limits(curve, result.sample)
    responses, is_plain = list(design.numbers_in(design.response)), design.response.kind == "name"
    if len(responses) != 1 or not (is_plain or logarithm(design) or scale == "model"):
        raise SumsqError.of("inference.inverse_column", response=quoted(design.response_name))
    scale, source = scale or ("model" if is_plain else "original"), source.holding(responses)
    weighing = ReadingWeights(design if weights is None else reweighted(design, weights, source))
    # The x of a reading is unknown, so it is estimated even where the file has a column of that name.
    beside = [name for name in weighing.needs if name != curve.column and (weights or source.find(name))]
    names, warned = {name: source.column(name) for name in (*responses, *beside)}, set[str]()

    def job(batch: Batch) -> dict[str, Any]:
        columns = {name: batch.numbers[spelling].rounded() for name, spelling in names.items()}
        if (infinite := np.isinf(readings := columns[responses[0]])).any():
            problem = Message("formula.infinite", column=quoted(names[responses[0]]))
            raise SumsqError.of("formula.in_row", place=batch.place(int(infinite.argmax())), problem=problem)
        own_weights = weighing._replace(columns={name: columns[name] for name in beside})
        with warnings.catch_warnings(record=True) as caught:
            table = inverse_table(curve, readings, level, replicates, own_weights, scale, floors)
        for warning in caught:  # once, and not for each batch
            if (text := str(warning.message)) not in warned:
                warned.add(text)
                warnings.warn(text, warning.category, stacklevel=2)
        return {name: values for name, values in table.items() if name != "y"}

    meanings = result.problem.statistics.meanings
    known = {spelling: meanings[name] for name, spelling in names.items() if name in meanings}
    return BatchJob(source, Request(dict.fromkeys(names.values(), "number"), (), known), job, curve.clocks)
