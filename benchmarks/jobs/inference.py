"""Robust errors, tests, intervals and checks. Each side starts from the data, since both cache."""

import numpy as np
import statsmodels.api as sm
import statsmodels.formula.api as smf
from cases import Case, drawn
from harness import job
from statsmodels.stats import diagnostic, stattools
from statsmodels.stats.multicomp import pairwise_tukeyhsd

import sumsq

SMALL, LARGE = (30, 2000), (20_000, 200_000)
FEW, MANY = ((2, 12),), ((50, 300),)


def sandwiched(case, kind):
    return {
        "sumsq": lambda: sumsq.ols(x=case.X, y=case.y, vcov=kind).se,
        "statsmodels": lambda: sm.OLS(case.y, case.design).fit(cov_type=kind).bse,
    }


@job("wide ols, HC1", Case(4000, 200), Case(20_000, 400), drawn((2000, 10_000), (30, 300)))
def wide(case):
    return sandwiched(case, "HC1")


@job("wide ols, clustered", Case(20_000, 400, levels=(500,)), drawn((2000, 20_000), (30, 300), ((50, 500),)))
def wide_clustered(case):
    g = case.pandas["g1"].to_numpy()
    return {
        "sumsq": lambda: sumsq.ols(x=case.X, y=case.y, cluster=g).se,
        "statsmodels": lambda: (
            sm.OLS(case.y, case.design).fit(cov_type="cluster", cov_kwds={"groups": g}).bse
        ),
    }


@job("ols, HC3", Case(200_000, 10), drawn(SMALL, (1, 10)), drawn(LARGE, (1, 20)))
def leveraged(case):
    return sandwiched(case, "HC3")


@job("ols, CR2", Case(200_000, 5, levels=(50,)), drawn((500, 100_000), (1, 10), ((10, 1000),)))
def bias_reduced(case):
    """statsmodels has no CR2, so its plain clustered errors, which are far less work, stand in."""
    g = case.pandas["g1"].to_numpy()
    options = {"cov_type": "cluster", "cov_kwds": {"groups": g}}
    return {
        "sumsq": lambda: sumsq.ols(x=case.X, y=case.y, cluster=g, vcov="CR2").se,
        "statsmodels, CR1": lambda: sm.OLS(case.y, case.design).fit(**options).bse,
    }


@job("wide ols with a timestamp", Case(4000, 200), drawn((2000, 10_000), (30, 300)))
def timestamp(case):
    design = np.column_stack([case.design, 1.7e9 + 100 * case.rng.random(case.rows)])
    return {
        "sumsq": lambda: sumsq.ols(x=design[:, 1:], y=case.y).se,
        "statsmodels": lambda: sm.OLS(case.y, design).fit().bse,
    }


@job("wide category, printed", Case(6000, 2, levels=(300,)), drawn((1000, 20_000), (1, 5), MANY, True))
def printed(case):
    formula = f"{case.formula} + C(g1)"
    return {
        "sumsq": lambda: str(sumsq.ols(formula, case.frame)),
        "statsmodels": lambda: str(smf.ols(formula, case.pandas).fit().summary()),
    }


@job("wide category, HC1", Case(6000, 2, levels=(300,)), drawn((1000, 50_000), (1, 5), MANY, True))
def robust(case):
    formula = f"{case.formula} + C(g1)"
    return {
        "sumsq": lambda: sumsq.ols(formula, case.frame, vcov="HC1").se,
        "statsmodels": lambda: smf.ols(formula, case.pandas).fit(cov_type="HC1").bse,
    }


@job("prediction intervals", Case(200_000, 10), drawn(SMALL, (1, 10)), drawn(LARGE, (2, 20)))
def intervals(case):
    return {
        "sumsq": lambda: sumsq.ols(x=case.X, y=case.y).predict_interval(case.X),
        "statsmodels": lambda: sm.OLS(case.y, case.design).fit().get_prediction(case.design).conf_int(True),
    }


@job(
    "prediction intervals of a fit at hand",
    Case(100_000, 60),
    Case(20_000, 400),
    drawn((5000, 50_000), (30, 300)),
)
def wide_intervals(case):
    ours, theirs = sumsq.ols(x=case.X, y=case.y), sm.OLS(case.y, case.design).fit()
    return {
        "sumsq": lambda: ours.predict_interval(case.X),
        "statsmodels": lambda: theirs.get_prediction(case.design).conf_int(True),
    }


@job("diagnostics", Case(200_000, 10), drawn(SMALL, (1, 10)), drawn(LARGE, (1, 20)))
def diagnostics(case):
    def theirs():
        fit = sm.OLS(case.y, case.design).fit()
        return (
            diagnostic.het_breuschpagan(fit.resid, case.design),
            diagnostic.acorr_breusch_godfrey(fit, 1),
            diagnostic.linear_reset(fit, use_f=True),
            stattools.jarque_bera(fit.resid),
            stattools.durbin_watson(fit.resid),
        )

    return {"sumsq": lambda: sumsq.ols(x=case.X, y=case.y).diagnostics(), "statsmodels": theirs}


def analysed(case, kind):
    formula = f"{case.formula} + C(g1) * C(g2)"
    coded = formula.replace("1) *", "1, Sum) *").replace("g2)", "g2, Sum)")
    return {
        "sumsq": lambda: sumsq.ols(formula, case.frame).anova(type=kind),
        "statsmodels": lambda: sm.stats.anova_lm(smf.ols(coded, case.pandas).fit(), typ=kind),
    }


@job("anova of type II", Case(5000, 1, levels=(15, 14)), drawn((2000, 20_000), (1, 3), FEW * 2, True))
def marginal(case):
    return analysed(case, 2)


@job("anova of type III", Case(5000, 1, levels=(15, 14)), drawn((2000, 20_000), (1, 3), FEW * 2, True))
def partial(case):
    return analysed(case, 3)


@job("pairs of means", Case(2000, 1, levels=(8,)), drawn(SMALL, (1, 1), FEW))
def pairs(case):
    return {
        "sumsq": lambda: sumsq.ols("y ~ C(g1)", case.frame).pairs("g1"),
        "statsmodels": lambda: pairwise_tukeyhsd(case.y, case.pandas["g1"]).pvalues,
    }
