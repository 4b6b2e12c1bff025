"""The bootstrap of a fit at hand, beside a loop over statsmodels and pyfixest's wild bootstrap."""

import numpy as np
import pyfixest
import statsmodels.api as sm
from cases import Case, drawn
from harness import job

import sumsq

REPS = 1999


@job("bootstrap of the rows", Case(1000, 5), drawn((50, 20_000), (1, 10)))
def rows(case):
    fit, design, y = sumsq.ols(x=case.X, y=case.y), case.design, case.y

    def loop():
        draws = np.random.default_rng(0).integers(len(y), size=(REPS, len(y)))
        return np.percentile([sm.OLS(y[at], design[at]).fit().params for at in draws], [2.5, 97.5], axis=0)

    return {"sumsq": fit.bootstrap, "statsmodels": loop}


@job(
    "wild cluster bootstrap",
    Case(1000, 5, levels=(20,)),
    Case(100_000, 5, levels=(500,)),
    drawn((500, 200_000), (1, 10), ((15, 500),)),
)
def wild(case):
    """Of one term. sumsq gives an interval too."""
    ours = sumsq.ols(case.formula, case.pandas, cluster="g1")
    theirs = pyfixest.feols(case.formula, case.pandas, vcov={"CRV1": "g1"})
    return {
        "sumsq": lambda: ours.bootstrap("x1"),
        "pyfixest": lambda: theirs.wildboottest(param="x1", reps=REPS, seed=0),
    }
