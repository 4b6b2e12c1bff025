"""Scores sumsq and its peers on NIST's Statistical Reference Datasets for linear regression.

python benchmarks/nist.py FOLDER
"""

import re
import sys
import warnings
from pathlib import Path

import numpy as np
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression

import sumsq

# The degree of each polynomial; 0 stands for a line through the origin, and None for several predictors.
SETS = {"Norris": 1, "Pontius": 2, "NoInt1": 0, "NoInt2": 0, "Filip": 10, "Longley": None}
SETS |= {f"Wampler{number}": 5 for number in range(1, 6)}


def scores(path, degree):
    lines = path.read_text().splitlines()
    certified = np.array([float(m[1]) for line in lines[:60] if (m := re.match(r"\s*B\d+\s+(\S+)", line))])
    y, *xs = np.loadtxt(lines[60:]).T
    X = np.vander(xs[0], degree + 1, increasing=True)[:, 1:] if degree else np.column_stack(xs)
    intercept = degree != 0
    design = sm.add_constant(X) if intercept else X
    learned = LinearRegression(fit_intercept=intercept).fit(X, y)
    found = [
        sumsq.polyfit(xs[0], y, degree)[::-1] if degree else sumsq.ols(x=X, y=y, intercept=intercept).coef,
        np.polyfit(xs[0], y, degree)[::-1] if degree else None,
        np.linalg.lstsq(design, y)[0],
        sm.OLS(y, design).fit().params,
        [learned.intercept_] * intercept + list(learned.coef_),
    ]
    errors = (
        None if each is None else np.abs((np.asarray(each) - certified) / certified).max() for each in found
    )
    return ["–" if error is None else f"{max(0, -np.log10(max(error, 1e-15))):.1f}" for error in errors]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(
        "| Set | sumsq | numpy.polyfit | numpy.linalg.lstsq | statsmodels | scikit-learn |\n|---|"
        + "--:|" * 5
    )
    for name, degree in SETS.items():
        print(f"| {name} | {' | '.join(scores(Path(sys.argv[1]) / f'{name}.dat', degree))} |")
