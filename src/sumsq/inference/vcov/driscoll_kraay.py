"""Driscoll–Kraay errors, which are robust to correlation between units too: plm's vcovSCC.

They are Newey–West errors of the scores' totals for each period. Those totals add, so no row is held.
"""

from functools import partial

import numpy as np

from sumsq.columns import Rows, as_labels, as_numbers, factorized
from sumsq.formula import ModelFrame, spelled
from sumsq.formula.steps import TimeStep
from sumsq.inference.scores import Scores
from sumsq.inference.vcov.covariance import Choice, Covariance, as_variables
from sumsq.inference.vcov.newey_west import on_timeline
from sumsq.messages import SumsqError, quoted
from sumsq.passes.calendars import Times, exact_values
from sumsq.passes.data import TOTALLING
from sumsq.passes.stepping import MAX_ASTRAY, gaps_in, periods_of, shared_step
from sumsq.passes.timeline import APART, Timeline
from sumsq.regression.sample import EstimationSample
from sumsq.sums import Keyed, totals_by

# The keys of a time: its two parts, the second by its bits, and how far its clock is ahead of UTC.
WHOLE, FRACTION, AHEAD = " whole", " fraction", " ahead"


def period_totals(scores: Scores, frame: ModelFrame) -> Keyed:
    """Total a batch's scores by time."""
    design = scores.problem.design
    rows, families = as_variables(frame.rows, scores.of_rows(frame.rows))
    column = rows.variables[spelled(design.roles.time or "")]
    times = exact_values(column)
    whole = times if times.dtype.kind == "i" else np.floor(times)
    ahead = np.zeros(rows.n) if column.ahead is None else np.nan_to_num(column.ahead)
    keys = {
        WHOLE: as_labels(whole.astype(np.int64)),
        FRACTION: as_labels((times - whole).view(np.int64)),
        AHEAD: as_labels(ahead.astype(np.int64)),
    }
    return totals_by(Rows(rows.n, rows.variables, keys), list(keys), families, design.frequency)


def _check_grid(name: str, step: TimeStep, times: Times) -> None:
    """Refuse times of which too many lie off the grid of their step."""
    earlier = np.arange(len(times.values) - 1)
    astray = gaps_in(step, times, earlier, earlier + 1).astray
    if astray.sum() > MAX_ASTRAY * len(astray):
        first, second = map(str, times.values[astray.argmax() :][:2])
        raise SumsqError.of("time.off_step", column=quoted(name), step=step.name, first=first, second=second)


def estimate(choice: Choice, scores: Scores, sample: EstimationSample) -> Covariance:
    """Newey–West's meat over the periods' totals."""
    design = sample.problem.design
    name, totals = (
        design.roles.time or "",
        sample.total(partial(period_totals, scores), cells=TOTALLING).sorted(),
    )
    whole, fractions, ahead = map(as_numbers, totals.keys.columns)
    times = Times(
        name, whole + fractions.view(np.float64) if fractions.any() else whole, design.kind_of(name), ahead
    )
    step = design.roles.step or choice.step or shared_step(times)
    if times.values.dtype.kind == "f":  # whole numbers and dates always lie on some grid
        _check_grid(name, step, times)
    period, distinct = factorized(periods_of(step, times))
    values = [np.bincount(period, column.floats()).astype(np.float64) for column in totals.columns.values()]
    lags = choice.lags or 0
    if len(distinct) == 2 and choice.lags is None:
        raise SumsqError.of("time.two_periods", column=quoted(name))
    if len(distinct) < 2 or lags > distinct[-1] - distinct[0]:
        raise SumsqError.of("time.few_periods", column=quoted(name), count=len(distinct), lags=lags)
    line = Timeline(
        np.arange(len(distinct)), np.append(APART, np.minimum(np.diff(distinct), APART - 1)), step
    )
    return on_timeline(choice, scores, values, line)
