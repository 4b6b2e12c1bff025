"""A source's rows as they were written, each with a model's predictions, a batch at a time."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sumsq.api.immutable import Immutable
from sumsq.api.tables import titled
from sumsq.api.typed_columns import frame_of
from sumsq.estimators.forecast import Forecast, Job, even_with_no_weight, side_by_side, warn_of_misfit
from sumsq.estimators.result import Result
from sumsq.estimators.several import Results, fits_in
from sumsq.formula import Reader
from sumsq.formula.binding import reweighted
from sumsq.messages import Message, SumsqError, quoted
from sumsq.regression.logarithms import logarithm
from sumsq.regression.new_data import kept_weights, with_shifts
from sumsq.sources import Batch, Request, Source
from sumsq.sources.names import distinct

if TYPE_CHECKING:
    import polars as pl

    from sumsq.api.frames import Table

ROWS = 1 << 16
FIGURES = r"^[-+0-9eE.,'’\s]+$"  # a cell with no unit


class BatchJob(NamedTuple):
    """What to read of a source, and the new columns for each batch of it."""

    source: Source
    request: Request
    columns: Callable[[Batch], dict[str, Any]]
    clocks: Mapping[str, str | None]  # of those that are dates
    gaps: str  # the key of the note on rows that get no answer

    def frames(self, tell: Callable[[Message], object], as_text: bool = False) -> Iterator["pl.DataFrame"]:
        """The rows with the new columns after their own, which `as_text` keeps from being rounded."""
        told, rows, unanswered = set[Message](), 0, 0
        for batch, cells in self.source.with_cells(self.request, ROWS):
            answers = self.columns(batch)
            names = distinct([*cells.columns, *answers])[cells.width :]
            columns = (
                frame_of(answers, self.clocks).rename(dict(zip(answers, names, strict=True))).get_columns()
            )
            for note in batch.notes:  # before the rows, whose reader may not wait for the end
                if note not in told:
                    told.add(note)
                    tell(note)
            yield (self._as_text(batch, cells) if as_text else cells).hstack(columns)
            rows, unanswered = rows + batch.n, unanswered + columns[0].null_count()
        if not rows:
            raise SumsqError.of("cli.no_rows", source=self.source.name)
        if unanswered:
            tell(Message(self.gaps, count=unanswered))

    def _as_text(self, batch: Batch, cells: "pl.DataFrame") -> "pl.DataFrame":
        """Cells as text. A figure such as 1,200 that the model has read is the plain number that it read."""
        import polars as pl

        cells = cells.cast({pl.Float64: pl.String, pl.Float32: pl.String})
        for name, kind in self.request.numbers.items():
            if kind == "number" and cells.schema.get(name) == pl.String:
                text, read = cells[name], pl.Series(name, batch.numbers[name].rounded(), nan_to_null=True)
                is_plain = read.eq_missing(text.cast(float, strict=False)) & ~text.str.contains("[eE+]")
                differs = text.str.contains(FIGURES) & ~is_plain
                plain = read.cast(str).str.strip_suffix(".0").fill_null(text)
                cells = cells.with_columns(plain.zip_with(differs.fill_null(False), text))
        return cells


def gathered_table(kind: str, frames: Iterable["pl.DataFrame"], level: float) -> "Table":
    """A job's frames as one table, which rounds no text."""
    import polars as pl

    frame = pl.concat(frames)
    cells = tuple(column.name for column in frame.iter_columns() if column.dtype == pl.String)
    return titled(kind, frame, keys=cells, level=level)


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
    fitted = model._result.forecaster
    problem = fits_in(fitted)[0].problem
    design, meanings = problem.design, problem.statistics.meanings
    source = with_shifts(design, source, meanings).holding(design.needed)
    if weights is None and interval == "prediction":
        weights = kept_weights(design, source)

    def reader_with(weight: str | None) -> Reader:
        return Reader.of(design, source, True, weight, meanings, problem.statistics.spellings)

    def job_with(kind: str | None) -> Job:
        def job_for(result: Result) -> Job:
            forecast = Forecast(result, scale, unseen)
            return forecast.intervals(kind, level, weights) if kind else forecast.columns

        return side_by_side(fitted, job_for)

    job, reader = job_with(interval), reader_with(weights)
    if weights is not None:
        job = even_with_no_weight(job, job_with(None), reader_with(None))
    suffixes = [f"_{label}" for label in model._result.labels] if isinstance(model._result, Results) else [""]
    clocks = {
        name + suffix: fit.problem.response_clock
        for fit, suffix in zip(fits_in(model._result), suffixes, strict=True)
        for name in ("fit", "low", "high")
    }
    gaps = "cli.warning.unseen" if unseen == "nan" else "cli.warning.unpredicted"
    return BatchJob(source, reader.request, lambda batch: job(reader.clean(batch)), clocks, gaps)


def inversions(
    model: Immutable, source: Source, level: float, replicates: int, weights: str | None, scale: str | None
) -> BatchJob:
    """Make the job that gives the `x` behind each reading of a calibration curve, with its interval.

    The readings are in the response's own column, so under a logarithm they are on the original scale.
    """
    from sumsq.inference.calibration import ReadingWeights, inverse_table, usual_limits

    result = model._result
    if isinstance(result, Results) or result.ols_scores is None:
        raise SumsqError.of("inference.inverse_model")
    design, curve = result.design, result.curve
    warn_of_misfit(result)
    floors = usual_limits(curve)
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
    request = Request(dict.fromkeys(names.values(), "number"), (), known)
    return BatchJob(source, request, job, curve.clocks, "inference.warning.uninverted")
