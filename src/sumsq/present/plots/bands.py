"""Confidence and prediction intervals along a fit's curve."""

import numpy as np

from sumsq.columns import Floats, Rows
from sumsq.estimators.result import Result
from sumsq.exact import rounded
from sumsq.inference.prediction import critical_values, standard_errors
from sumsq.messages import available
from sumsq.present.plots.data.curve import Curve, Trace


def half_widths(result: Result, rows: Rows, level: float, weights: Floats | None = None) -> Floats:
    """Half the width of the interval for the mean at each row.

    Given its weights, it is for a new observation there.
    """
    scores, covariance = result.forecaster.scores, available(result.forecaster.covariance)
    assert scores
    t = critical_values(scores, covariance, rows, level, of_mean=weights is None)
    with np.errstate(all="ignore"):
        half: Floats = t * standard_errors(scores, covariance, rows, weights)
    return half


def mean_weight(result: Result) -> Floats:
    """The mean weight of the fit's rows, which a new observation is given for want of its own."""
    return np.array([rounded(result.problem.weight, result.n)])


def weights_along(result: Result, curve: Curve, trace: Trace) -> Floats | None:
    """A new observation's weight at each place on a curve, where the place tells it, as for 1/x^2."""
    design, x = result.design, trace.x[~np.isnan(trace.y)]
    if design.roles.weights is None:
        return np.ones(1)
    if not (node := design.weighting):
        return curve.axis.numbers(x).rounded() if design.roles.weights == curve.axis.column else None
    if design.texts_in(node) or design.numbers_in(node).keys() - {curve.axis.column}:
        return None
    with np.errstate(all="ignore"):
        return np.broadcast_to(curve.evaluator(x).value(node), len(x))
