"""Many small fits: one for each group, and one for each window. Run as `python benchmarks/groups.py`."""

import numpy as np
import polars as pl
import polars_ols  # noqa: F401 - adds the namespace `least_squares`
import statsmodels.api as sm
import statsmodels.formula.api as smf
from harness import heading, race, wanted
from statsmodels.regression.rolling import RollingOLS

import sumsq

FORMULA, PREDICTORS = "y ~ a + b + c", ["a", "b", "c"]


def table(rows: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 3))
    return pl.DataFrame(x, PREDICTORS).with_columns(y=1 + x @ [1, 2, 3] + rng.normal(size=rows))


def arrays(frame: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return frame["y"].to_numpy(), sm.add_constant(frame[PREDICTORS].to_numpy())


def groups(count: int = 10_000, rows: int = 100) -> None:
    frame = table(count * rows).with_columns(g=np.random.default_rng(1).permutation(count * rows) % count)
    ready, pandas = list(map(arrays, frame.partition_by("g"))), frame.to_pandas()
    fit = pl.col("y").least_squares.ols(*PREDICTORS, add_intercept=True, mode="statistics")
    race(
        f"{count:,} groups of {rows} × 3, with errors",
        lambda: sumsq.by_group(FORMULA, frame, by="g"),
        {
            "statsmodels, ready arrays": (lambda: [sm.OLS(y, x).fit().bse for y, x in ready], 1),
            "statsmodels, formulas": (
                lambda: [smf.ols(FORMULA, each).fit().bse for _, each in pandas.groupby("g")],
                20,
            ),
            "polars-ols": (lambda: frame.group_by("g").agg(fit), None),
        },
    )


def windows(rows: int = 100_000, window: int = 250) -> None:
    frame = table(rows)
    y, x = arrays(frame)
    fit = pl.col("y").least_squares.rolling_ols(
        *PREDICTORS, window_size=window, add_intercept=True, mode="coefficients"
    )
    race(
        f"A window of {window} over {rows:,} × 3, with errors",
        lambda: sumsq.rolling(FORMULA, frame, window),
        {
            "statsmodels RollingOLS": (lambda: RollingOLS(y, x, window).fit().bse, 0.5),
            "polars-ols, coefficients only": (lambda: frame.select(fit), None),
        },
    )


if __name__ == "__main__":
    heading()
    for each in (groups, windows):
        if wanted(each.__name__):
            each()
