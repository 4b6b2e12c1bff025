"""Durbin–Watson and Breusch–Godfrey for rows that have a `time` or a `panel`.

A single series is tested in the order of time, as by lmtest's `order.by`. In a panel, a residual meets only
those of its own unit that are so many steps before it.
"""

import math

import numpy as np

from sumsq.columns import Floats
from sumsq.exact import rounded
from sumsq.formula import spelled
from sumsq.inference.diagnostics.serial import NO_TESTS, Lagging, lags_test, tests_of
from sumsq.inference.distributions import UNDEFINED, Test
from sumsq.inference.scores import Scores
from sumsq.inference.vcov.covariance import outer
from sumsq.messages import SumsqError
from sumsq.passes.calendars import exact_values, ranked
from sumsq.passes.timeline import Timeline
from sumsq.regression.ordering import gathered_in_time, possible_units
from sumsq.regression.sample import EstimationSample


def tests_in_time(scores: Scores, sample: EstimationSample, lags: int) -> dict[str, Test]:
    """Durbin–Watson and Breusch–Godfrey.

    Both are undefined where the rows have no one order: a time is repeated, or the unit is in doubt.
    """
    problem = scores.problem
    if scores.is_perfect or scores.df < 2 or problem.design.frequency:
        return NO_TESTS
    width = len(problem.statistics.spans) + len(problem.names) + lags
    held = gathered_in_time(sample, lambda rows: rows, width)
    if not possible_units(problem.design) and not problem.effects:
        # The times of one series may be uneven, since only their order counts.
        ranks, distinct = ranked(exact_values(held.rows.variables[spelled(problem.design.roles.time or "")]))
        if len(distinct) < len(ranks):
            return NO_TESTS
        rows = held.rows.take(np.argsort(ranks))
        r = scores.residuals.scaled(rows) * scores.residuals.roots(rows)
        return tests_of(scores, Lagging(scores, lags).of(rows), _ratio(np.diff(r), r), lags)
    try:
        line, _ = held.placed()
        line.check_window(problem.design.roles.time or "", 1)
    except SumsqError:
        return NO_TESTS
    q, r = scores.rows(held.rows)
    steps = np.diff(r[line.order])[line.gaps[1:] == 1]
    return {
        "Durbin-Watson": Test(_ratio(steps, r), math.nan) if len(steps) else UNDEFINED,
        "Breusch-Godfrey": UNDEFINED if problem.effects else _breusch_godfrey(scores, q, r, line, lags),
    }


def _ratio(steps: Floats, r: Floats) -> float:
    """Durbin–Watson's statistic: the sum of the squared steps over that of the squared residuals."""
    return rounded(outer([steps]).at(0, 0), outer([r]).at(0, 0))


def _breusch_godfrey(scores: Scores, q: Floats, r: Floats, line: Timeline, lags: int) -> Test:
    """n·R² of r on the orthonormal terms and on its own lags, which are zero where there are none."""
    padded, k = np.append(r, 0.0), len(q)
    gram = outer([*q, *(padded[line.earlier(steps)] for steps in range(1, lags + 1)), r])
    return lags_test(scores, gram[k:-1, k:-1], gram[:k, k:-1], gram[-1:, k:-1], gram.at(-1, -1))
