"""Formulas, and what costs more than a plain fit, warm. sumsq's time includes its standard errors."""

import statsmodels.formula.api as smf
from cases import Case, drawn
from harness import job

import sumsq


@job("ols with a spline", Case(1_000_000, 1), drawn((20_000, 500_000), (1, 5)))
def spline(case):
    formula = case.formula.replace("x1", "bs(x1, df=6)", 1)
    return {
        "sumsq": lambda: sumsq.ols(formula, case.pandas).se,
        "statsmodels": lambda: smf.ols(formula, case.pandas).fit().bse,
    }


@job("ols of 20 responses", Case(1_000_000, 10))
def responses(case):
    more = {f"y{j}": case.y + case.rng.normal(size=case.rows) for j in range(20)}
    data, formula = case.pandas.assign(**more), case.formula.replace("y", f"cbind({', '.join(more)})", 1)
    return {
        "sumsq": lambda: [fit.se for fit in sumsq.ols(formula, data)],
        "sumsq, one response": lambda: sumsq.ols(case.formula, data).se,
    }


@job("a formula, printed", Case(500, 3), drawn((50, 2000), (1, 10)))
def small(case):
    return {
        "sumsq": lambda: str(sumsq.ols(case.formula, case.pandas)),
        "statsmodels": lambda: str(smf.ols(case.formula, case.pandas).fit().summary()),
    }


def beside_plain(case, work):
    return {"sumsq": work, "sumsq, plain": lambda: sumsq.ols(x=case.X, y=case.y).se}


@job("beside a plain fit: weights", Case(1_000_000, 10))
def weighted(case):
    weights = case.rng.uniform(0.5, 2, case.rows)
    return beside_plain(case, lambda: sumsq.ols(x=case.X, y=case.y, weights=weights).se)


@job("beside a plain fit: printed", Case(1_000_000, 10))
def printed(case):
    return beside_plain(case, lambda: str(sumsq.ols(x=case.X, y=case.y)))


@job("beside a plain fit: HC1", Case(1_000_000, 10))
def robust(case):
    return beside_plain(case, lambda: sumsq.ols(x=case.X, y=case.y, vcov="HC1").se)
