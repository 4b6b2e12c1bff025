"""Median regression against statsmodels, and a cross-validated lasso against scikit-learn.

python benchmarks/objectives.py [WORD...]
"""

import numpy as np
import statsmodels.api as sm
from harness import heading, race, wanted
from sklearn.linear_model import LassoCV

import sumsq

ROWS = 1_000_000


def sample(columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Correlated predictors, half of which matter, and errors with heavy tails."""
    rng = np.random.default_rng(7)
    x = rng.standard_normal((ROWS, columns)) + 0.5 * rng.standard_normal((ROWS, 1))
    slopes = rng.standard_normal(columns) * (np.arange(columns) % 2)
    return x, 1 + x @ slopes + rng.standard_t(3, ROWS)


def median(name: str) -> None:
    """Both sides give standard errors from a kernel."""
    x, y = sample(10)
    design = sm.add_constant(x)
    peers = {"statsmodels QuantReg": (lambda: sm.QuantReg(y, design).fit(q=0.5).bse, 5)}
    race(name, lambda: sumsq.quantile(x=x, y=y).se, peers)


def lasso(name: str) -> None:
    """The same 100 alphas and the same objective, with a last fit to all the rows."""
    x, y = sample(50)
    alphas = np.abs((y - y.mean()) @ x).max() / ROWS * np.logspace(0, -3, 100)
    peers = {"scikit-learn LassoCV": (lambda: LassoCV(alphas=alphas, cv=5).fit(x, y), 3)}
    race(name, lambda: sumsq.lasso(x=x, y=y, alpha=alphas, folds=5, standardize=False), peers)


if __name__ == "__main__":
    heading()
    for name, run in ("median regression, 1M × 10", median), ("5-fold lasso, 1M × 50", lasso):
        if wanted(name):
            run(name)
