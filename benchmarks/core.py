"""Least squares with standard errors, beside numpy, scipy, statsmodels, scikit-learn, polars-ds and pyfixest.

python benchmarks/core.py [WORD ...]
"""

import numpy as np
import pandas as pd
import polars as pl
import polars_ds as pds
import pyfixest
import scipy.stats
import statsmodels.api as sm
import statsmodels.formula.api as smf
from harness import best_times, heading, race, wanted
from sklearn.linear_model import LinearRegression

import sumsq

# Rows, predictors, and the ratios that we aim for against lstsq and against polars-ds.
SHAPES = {
    "10M × 1": (10_000_000, 1, None, None),
    "1M × 10": (1_000_000, 10, 8, 2.5),
    "1M × 50": (1_000_000, 50, 7, 1.5),
    "100k × 200": (100_000, 200, 1.5, None),
}


def sample(rows, predictors):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, predictors))
    return X, 1 + X @ rng.normal(size=predictors) + rng.normal(size=rows)


def columns(X, y):
    return {f"x{j + 1}": np.ascontiguousarray(X[:, j]) for j in range(X.shape[1])} | {"y": y}


def dense(name, rows, predictors, against_lstsq, against_polars):
    X, y = sample(rows, predictors)
    design, frame = sm.add_constant(X), pl.DataFrame(columns(X, y))
    report = pds.lin_reg_report(*frame.columns[:-1], target="y", add_bias=True)
    peers = {
        "numpy.linalg.lstsq": (lambda: np.linalg.lstsq(design, y), against_lstsq),
        "polars-ds, report": (lambda: frame.select(report), against_polars),
    }
    if predictors == 1:
        peers["numpy.polyfit"] = (lambda: np.polyfit(X[:, 0], y, 1), 20)
        peers["scipy linregress"] = (lambda: scipy.stats.linregress(X[:, 0], y), 3)
    alone = pds.lin_reg(*frame.columns[:-1], target="y", add_bias=True)
    others = {
        "statsmodels": (lambda: sm.OLS(y, design).fit().bse, None),
        "scikit-learn, no errors": (lambda: LinearRegression().fit(X, y), None),
        "polars-ds, no errors": (lambda: frame.select(alone), None),
    }
    race(f"{name}, row-major", lambda: sumsq.ols(x=X, y=y).se, peers | others)
    race(f"{name}, frame", lambda: sumsq.ols("y ~ .", frame).se, peers)


def shares(name):
    """Where a wide fit's time goes, and how near the kernel comes to the rate of BLAS."""
    (X, y), square = sample(100_000, 200), sample(2000, 2000)[0]
    problem = sumsq.ols(x=X, y=y).problem
    work = {
        "fit": lambda: sumsq.ols(x=X, y=y).se,
        "solve": problem.least_squares,
        "BLAS": lambda: square @ square,
    }
    fit, solve, blas = best_times(work).values()
    rate, peak = 6 * 100_000 * 202 * 203 / 2 / (fit - solve) / 1e9, 2000**3 / blas / 1e9
    print(f"\n{name}: solve and inverse take {solve / fit:.0%} of the fit (target: under 25%).")
    print(f"The sums make {rate:.0f} billion multiply-adds a second: {rate / peak:.0%} of BLAS's rate.")


def polynomial(name):
    X, y = sample(1_000_000, 1)
    x = X[:, 0]
    race(name, lambda: sumsq.polyfit(x, y, 5), {"numpy.polyfit": (lambda: np.polyfit(x, y, 5), 1)})


def category(name):
    frame = pd.DataFrame(columns(*sample(1_000_000, 5)))
    frame["g"] = np.random.default_rng(1).choice([f"level {j}" for j in range(50)], len(frame))
    formula = "y ~ x1 + x2 + x3 + x4 + x5 + g"
    peers = {"statsmodels, formula": (lambda: smf.ols(formula, frame).fit().bse, 10)}
    race(name, lambda: sumsq.ols(formula, frame).se, peers)


def small(name):
    X, y = sample(100, 3)
    design = sm.add_constant(X)
    peers = {"statsmodels": (lambda: sm.OLS(y, design).fit().bse, 0.2)}
    race(name, lambda: sumsq.ols(x=X, y=y).se, peers, calls=300)


def robust(name):
    X, y = sample(1_000_000, 10)
    g = np.random.default_rng(1).integers(0, 1000, len(y))
    design = sm.add_constant(X)
    peers = {"statsmodels": (lambda: sm.OLS(y, design).fit(cov_type="HC1").bse, 3)}
    race(f"{name}, HC1", lambda: sumsq.ols(x=X, y=y, vcov="HC1").se, peers)
    peers = {
        "statsmodels": (lambda: sm.OLS(y, design).fit(cov_type="cluster", cov_kwds={"groups": g}).bse, 3)
    }
    race(f"{name}, 1,000 clusters", lambda: sumsq.ols(x=X, y=y, cluster=g).se, peers)


def absorbed(name):
    frame = pd.DataFrame(columns(*sample(1_000_000, 10)))
    formula = f"y ~ {' + '.join(frame.columns[:-1])} | g"
    frame["g"] = np.random.default_rng(1).integers(0, 10_000, len(frame))
    peers = {"pyfixest": (lambda: pyfixest.feols(formula, frame, vcov="iid").se(), 1)}
    race(name, lambda: sumsq.ols(formula, frame).se, peers)
    peers = {"pyfixest": (lambda: pyfixest.feols(formula, frame, vcov={"CRV1": "g"}).se(), 1)}
    race(f"{name}, clustered", lambda: sumsq.ols(formula, frame, cluster="g").se, peers)


def summary(name):
    X, y = sample(1_000_000, 10)
    design = sm.add_constant(X)
    peers = {"statsmodels": (lambda: str(sm.OLS(y, design).fit().summary()), None)}
    race(name, lambda: str(sumsq.ols(x=X, y=y)), peers)


RACES = {
    "1M rows, polyfit of degree 5": polynomial,
    "1M × 5 and 50 levels": category,
    "100 × 3, arrays": small,
    "1M × 10, robust": robust,
    "1M × 10, 10,000 absorbed levels": absorbed,
    "1M × 10, printed summary": summary,
    "100k × 200, shares": shares,
}

if __name__ == "__main__":
    heading()
    for name, shape in SHAPES.items():
        if wanted(name):
            dense(name, *shape)
    for name, run in RACES.items():
        if wanted(name):
            run(name)
