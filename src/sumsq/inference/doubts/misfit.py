"""Rows that scatter more than their known errors allow. The sums alone show this."""

import math

from sumsq.inference.coefficients import Coefficients
from sumsq.inference.diagnostics.findings import Doubt, Trouble
from sumsq.inference.distributions import Test, t_tail
from sumsq.inference.doubts.opinion import LIKELY_P, Remedy, loses_a_finding, use, with_safer_p
from sumsq.messages import Message, equals_probability, joined, quoted, roughly
from sumsq.regression.problem import Problem

MISFIT_P = 1e-4  # of χ². The errors are the user's own word, and so it takes much to be clear.


def misfit(problem: Problem, coefficients: Coefficients, chi2: Test, may_scale: bool) -> tuple[Doubt, ...]:
    """The doubt about known errors, if it is clear or scaling them takes a finding away.

    `may_scale` says whether the estimator has classical errors, which do that.
    """
    if not (chi2.df and chi2.p_value < LIKELY_P):
        return ()
    ratio, names = chi2.statistic / chi2.df, problem.names
    scaled = t_tail(coefficients.t / math.sqrt(ratio), chi2.df)
    slopes = [j for j in problem.reported if problem.columns[j].term.pieces] or problem.reported
    pairs = {quoted(names[j]): (coefficients.p[j], scaled[j]) for j in slopes}
    if not (chi2.p_value < MISFIT_P or loses_a_finding(pairs)):
        return ()
    cause = Message("doubts.misfit", ratio=roughly(ratio), p=equals_probability(chi2.p_value))
    if may_scale:
        note = with_safer_p(joined(cause, Message("doubts.scale"), use(Remedy("classical"))), pairs)
    else:
        note = joined(cause, Message("doubts.multiply", factor=roughly(math.sqrt(ratio))))
    return (Doubt(note, names[problem.n_dummies :], Trouble.ERRORS),)
