"""Newey–West errors, which are robust to correlation between the rows of a unit that are near in time.

With a count of lags they are R's NeweyWest(prewhite = FALSE, adjust = FALSE), and for a panel plm's vcovNW.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from sumsq.columns import Floats, Rows
from sumsq.formula import ModelFrame
from sumsq.inference.scores import Scores
from sumsq.inference.vcov.covariance import Choice, Covariance, as_variables
from sumsq.inference.vcov.long_run import Series, long_run, reach
from sumsq.messages import SumsqError, quoted
from sumsq.passes.timeline import Timeline
from sumsq.regression.ordering import dates_read, gathered_in_time, units_of
from sumsq.regression.sample import EstimationSample

PERIODS_AT_A_TIME = 1 << 16  # periods that are worked on at a time
MAX_PERIODS = 1 << 28  # of the line on which the periods of all the units are laid out


def estimate(choice: Choice, scores: Scores, sample: EstimationSample) -> Covariance:
    """Newey–West's covariance: in the order of the rows for a plain series, and otherwise by time within
    units.
    """
    design, n = sample.problem.design, scores.problem.n
    if choice.lags is not None and choice.lags >= n:
        raise SumsqError.of("options.many_lags", lags=choice.lags, count=n)
    if design.roles.time is None and not units_of(design):
        return long_run(choice, scores, _in_turn(scores, sample), Series(n, n))
    values, line, units = _in_time(scores, sample)
    return on_timeline(choice, scores, values, line, units)


def on_timeline(
    choice: Choice, scores: Scores, values: Sequence[Floats], line: Timeline, units: tuple[str, ...] = ()
) -> Covariance:
    """The covariance from scores that have their places in time.

    sumsq's own lags go from row to row, since persistence that is measured over one step misses any gaps.
    """
    line = line.closed() if choice.lags is None else line
    series = Series(len(line.order), len(line.order) / line.n_units)
    lags = reach(choice, series)
    line.check_window(scores.problem.design.roles.time or "", lags)
    return long_run(choice, scores, _laid_out(values, line, lags), series, step=line.step, within=units)


def _in_turn(scores: Scores, sample: EstimationSample) -> Iterator[Floats]:
    """The scores in the order of the rows, which must be that of any dates, forwards or backwards."""

    def job(frame: ModelFrame) -> tuple[ModelFrame, Floats]:
        return frame, scores.of_rows(frame.rows)

    last, ways = dict[str, Floats](), dict[str, float]()
    for frame, values in sample.scan(job):
        if not frame.rows.n:
            continue
        for name, column in dates_read(scores.problem.design, frame.rows).items():
            dates = column.rounded()
            moves, last[name] = np.sign(np.diff(dates, prepend=last.get(name, dates[:1]))), dates[-1:]
            ways[name] = ways.get(name) or moves[(moves != 0).argmax()]
            if (wrong := moves * ways[name] < 0).any():
                place = frame.place(int(wrong.argmax()))
                raise SumsqError.of("time.out_of_order", column=quoted(name), place=place)
        yield values


def _in_time(scores: Scores, sample: EstimationSample) -> tuple[list[Floats], Timeline, tuple[str, ...]]:
    """All the scores, their places in time, and the units that those are within."""
    design, size = sample.problem.design, scores.score_basis.shape[1]

    def job(rows: Rows) -> Rows:
        return as_variables(Rows(rows.n, dates_read(design, rows), {}), scores.of_rows(rows))[0]

    held = gathered_in_time(sample, job, size)
    (line, units), columns = held.placed(), held.rows.variables
    if design.roles.time is None:
        for name in (name for name in design.dates if name in columns):
            line.check_dates(name, columns[name], held.place, falling=True)
    return [columns[f" {j}"].parts[0] for j in range(size)], line, units


def _laid_out(values: Sequence[Floats], line: Timeline, lags: int) -> Iterator[Floats]:
    """Scores along a line of periods, a stretch at a time, with zeros in the gaps and between the units."""
    positions = line.positions(lags) - (lags + 1)
    if (length := int(positions[-1]) + 1) > MAX_PERIODS:
        raise SumsqError.of("time.many_lags", lags=lags)
    step = max(PERIODS_AT_A_TIME, 4 * lags)
    for start in range(0, length, step):
        inside = slice(*np.searchsorted(positions, [start, start + step]))
        stretch = np.zeros((len(values), min(step, length - start)))
        places, rows = positions[inside] - start, line.order[inside]
        for row, value in zip(stretch, values, strict=True):
            row[places] = value.take(rows)
        yield stretch
