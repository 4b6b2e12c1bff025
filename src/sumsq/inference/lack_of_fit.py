"""Lack of fit: whether the means of replicates stray from the model by more than the replicates scatter."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from sumsq.columns import Floats, Labels
from sumsq.formula import ModelFrame
from sumsq.inference.distributions import Test, f_test
from sumsq.inference.scores import Scores
from sumsq.messages import SumsqError
from sumsq.passes.in_memory import check_size
from sumsq.regression.sample import EstimationSample


def lack_of_fit(scores: Scores, sample: EstimationSample) -> Test:
    """The F test against the model with a mean for each setting of the inputs."""
    problem, design = scores.problem, scores.problem.design
    variables = sorted({name for term in design.terms for monomial in term.polynomial for name in monomial})
    factors = sorted({*design.factors, *(name for effect in design.absorbed for name in effect)})
    check_size(problem.whole.read, 2 * len(variables) + len(factors) + 2)
    batches = list(sample.scan(partial(_of_batch, scores, variables, factors), any_order=True))
    columns = np.hstack([numbers for numbers, _ in batches])
    for place in range(len(factors)):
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


def _of_batch(
    scores: Scores, variables: Sequence[str], factors: Sequence[str], frame: ModelFrame
) -> tuple[Floats, list[Labels]]:
    """A row each of residuals, weights, and both parts of each variable; and the categories."""
    rows, frequency = frame.rows, scores.problem.design.frequency
    weights = np.broadcast_to(scores.residuals.roots(rows) ** 2, rows.n)
    weights = weights * rows.variables[frequency[0]].rounded() if frequency else weights
    parts = (part for name in variables for part in (*rows.variables[name].parts, np.zeros(rows.n))[:2])
    return np.vstack([scores.residuals.scaled(rows), weights, *parts]), [
        rows.factors[name] for name in factors
    ]
