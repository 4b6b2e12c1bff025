"""HC0 to HC3: errors that are robust to uneven variance. R's vcovHC."""

from fractions import Fraction
from functools import partial

import numpy as np

from sumsq.exact import Exact
from sumsq.formula import ModelFrame
from sumsq.inference.scores import Scores
from sumsq.inference.vcov.covariance import Choice, Covariance, as_variables, sandwich
from sumsq.inference.vcov.sparse_scores import SparseScores
from sumsq.messages import SumsqError
from sumsq.passes.data import TOTALLING
from sumsq.regression.sample import EstimationSample
from sumsq.sums import cross

PLACES = 256  # binary ones, to which a precise row's share of the meat is rounded


def estimate(choice: Choice, scores: Scores, sample: EstimationSample) -> Covariance:
    """HC0 to HC3. HC1 is HC0 times n/df."""
    if choice.kind in ("HC0", "HC1") and (sparse := SparseScores.of(scores)) and sparse.is_tall:
        meat = sparse.meat(sample.total(sparse.products, cells=TOTALLING))
    else:
        meat = sample.total(partial(heteroskedastic, scores, choice.kind))
    correction = Fraction(scores.problem.n, scores.df) if choice.kind == "HC1" else 1
    return sandwich(choice.kind, scores, meat * (correction * scores.residuals.unit**2))


def heteroskedastic(scores: Scores, kind: str, frame: ModelFrame) -> Exact:
    """Σ s·s' for the scores s = q·r, over √(1 − h) for HC2 and over 1 − h for HC3."""
    frequency, power = scores.problem.design.frequency, {"HC2": 1, "HC3": 2}.get(kind, 0)
    if not power:
        return cross(*as_variables(frame.rows, scores.of_rows(frame.rows)), weight=frequency).values
    q, r, _, complement, near, precise = scores.leveraged(frame.rows)
    if not complement.all():
        raise SumsqError.of("fit.full_leverage", place=frame.place(int(complement.argmin())), kind=kind)
    r /= np.sqrt(complement) if power == 1 else complement
    r[near] = 0  # such a row's score can dwarf all the others, so it is added with all its digits
    meat = cross(*as_variables(frame.rows, np.multiply(q, r, out=q)), weight=frequency).values
    for row in precise:
        size = (row.weight * row.e) ** 2 / row.complement**power
        share = row.q[:, None] * row.q * size
        meat += Exact((share.numerators << PLACES) // share.denominator, 1 << PLACES)
    return meat
