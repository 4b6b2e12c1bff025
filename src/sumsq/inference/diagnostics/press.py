"""PRESS: the squared error of predicting each row from all the others, Σ w·(e / (1 − h))²."""

import math
from functools import partial

import numpy as np

from sumsq.columns import Family, Label
from sumsq.exact import rounded
from sumsq.formula import ModelFrame
from sumsq.inference.scores import Scores
from sumsq.regression.sample import EstimationSample
from sumsq.sums import Sums, cross

DELETED, PIVOTAL = Label((), (" deleted",)), Label((), (" pivotal",))


def press(scores: Scores, sample: EstimationSample) -> float:
    """PRESS, the sum of the squared errors of leaving each row out.

    It is undefined if a row has a leverage of 1, since the others then cannot predict it.
    """
    sums = sample.total(partial(_deleted, scores))
    return math.nan if sums[PIVOTAL, PIVOTAL] else rounded(sums[DELETED, DELETED] * scores.residuals.unit**2)


def _deleted(scores: Scores, frame: ModelFrame) -> Sums:
    """Sum the squared errors of leaving each of a batch's rows out, and count the rows of leverage 1."""
    rows = scores.leveraged(frame.rows)
    pivotal = rows.complement == 0
    made = {" deleted": rows.r / np.where(pivotal, 1, rows.complement), " pivotal": pivotal * 1.0}
    families = [Family((), (name,)) for name in made]
    return cross(frame.rows.with_columns(made), families, weight=scores.problem.design.frequency)
