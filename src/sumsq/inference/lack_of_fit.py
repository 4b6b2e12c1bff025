"""Lack of fit: whether the means of replicates stray from the model by more than the replicates scatter."""

from functools import partial

import numpy as np

from sumsq.columns import Floats, Labels
from sumsq.formula import ModelFrame, Reader
from sumsq.inference.distributions import Test, f_test
from sumsq.inference.scores import Scores
from sumsq.messages import SumsqError, available
from sumsq.passes.in_memory import check_size
from sumsq.regression.sample import EstimationSample


def lack_of_fit(scores: Scores, sample: EstimationSample) -> Test:
    """The F test against the model with a mean for each setting of the inputs."""
    problem, design = scores.problem, scores.problem.design
    check_size(problem.whole.read, 2 * len(design.needed) + 2)
    batches = list(sample.scan(partial(_of_batch, scores, available(sample.data).reader), any_order=True))
    columns = np.hstack([numbers for numbers, _ in batches])
    for place in range(len(batches[0][1])):
        levels = sorted({level for _, labels in batches for level in labels[place].levels})
        codes = (np.searchsorted(levels, of[place].levels)[of[place].codes] for _, of in batches)
        columns = np.vstack([columns, np.concatenate(list(codes))])
    columns = columns[:, np.lexsort(columns)]  # by setting, and then in an order that the rows' own leaves be
    residuals, weights, settings = columns[0], columns[1], columns[2:]
    starts = np.flatnonzero(np.append(True, np.diff(settings).any(axis=0)))
    df_pure = problem.n - len(starts)
    if df_pure <= 0:
        raise SumsqError.of("choosing.no_replicates")
    if (df := scores.df - df_pure) <= 0:
        raise SumsqError.of("choosing.no_lack", count=len(starts))
    sizes = np.diff(starts, append=len(residuals))
    spreads = residuals - residuals[starts].repeat(sizes)  # which is exactly 0 for replicates that agree
    totals = np.add.reduceat(weights, starts)
    shifts = np.add.reduceat(weights * spreads, starts) / totals
    misfit = (totals * (residuals[starts] + shifts) ** 2).sum()
    pure_error = (weights * (spreads - shifts.repeat(sizes)) ** 2).sum()
    with np.errstate(all="ignore"):
        return f_test(float(misfit / df / (pure_error / df_pure)), df, df_pure)


def _of_batch(scores: Scores, reader: Reader, frame: ModelFrame) -> tuple[Floats, list[Labels]]:
    """A row each of residuals, weights, and both parts of each numeric input; and the other inputs."""
    rows, design, evaluator = frame.rows, scores.problem.design, reader.evaluator(frame)
    weights = np.broadcast_to(scores.residuals.roots(rows) ** 2, rows.n)
    weights = weights * rows.variables[design.frequency[0]].rounded() if design.frequency else weights
    written = {variable.column: variable.name for variable in design.variables}
    numbers = (evaluator.numbers(written[column])[0] for column in design.inputs)
    parts = (part for column in numbers for part in (*column.parts, np.zeros(rows.n))[:2])
    labels = [rows.factors[name] for name in (*design.factors, *design.effect_columns)]
    labels += (evaluator.labels(written[column]) for column in design.text_inputs)
    return np.vstack([scores.residuals.scaled(rows), weights, *parts]), labels
