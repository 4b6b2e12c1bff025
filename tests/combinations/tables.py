"""Draws a small unbalanced panel, with missing cells, categories, dates and awkward scales."""

import numpy as np
import polars as pl

# Fifteen significant digits are the most that survive in a workbook.
SIGNIFICANT_DIGITS = 15
MAY_HAVE_MISSING_CELLS = ["x", "z", "y", "y2", "k", "c", "flag", "day", "w", "z1", "batch", "firm", "year"]
SIZES = pl.Enum(["small", "medium", "large"])


def draw_table(rng):
    """Some 50 to 130 rows. `firm` is nested in `region`, `batch` crosses both, and `tick` never repeats."""
    n_firms, n_periods = rng.integers(9, 13), rng.integers(7, 12)
    firm, period = np.divmod(np.arange(n_firms * n_periods), n_periods)
    observed = rng.uniform(size=len(firm)) >= rng.choice([0, 0.12])
    if rng.uniform() < 0.3:  # a singleton
        observed[firm == n_firms - 1] = np.arange(n_periods) == 2
    firm, period = firm[observed], period[observed]
    table = pl.DataFrame(
        _identifiers(rng, firm, period) | _categories(rng, len(firm)) | _numbers(rng, firm, period)
    )
    table = _with_missing_cells(rng, table)
    return shuffled(rng, table) if rng.uniform() < 0.5 else table


def shuffled(rng, table):
    return table[rng.permutation(table.height)]


def split(rng, table, n_parts):
    """Consecutive parts of uneven length, none of them empty."""
    cuts = np.sort(rng.choice(np.arange(1, table.height), n_parts - 1, replace=False))
    return [table[start:stop] for start, stop in zip([0, *cuts], [*cuts, table.height], strict=True)]


def _identifiers(rng, firm, period):
    n = len(firm)
    calendar_unit = rng.choice(["D", "M"])
    return {
        "firm": [f"firm_{chr(ord('a') + number)}" for number in firm],
        "region": np.array(["north", "south", "west"])[firm % 3],
        "batch": rng.integers(1, 9, n),
        "year": 2001 + period * rng.choice([1, 2]),
        "day": (np.datetime64("2024-01-01", calendar_unit) + period).astype("datetime64[D]"),
        "tick": np.cumsum(rng.integers(1, 3, n)),
        "moment": np.datetime64("2024-03-01", "ms") + 1000 * rng.integers(0, 500_000, n),
        "seconds": 1_700_000_000 + rng.integers(0, 3600, n),
        "nanoseconds": 1_700_000_000_000_000_000 + rng.integers(0, 10**6, n),
    }


def _categories(rng, n):
    return {
        "c": rng.choice(["ash", "birch", "cedar"], n, p=[0.25, 0.4, 0.35]),
        "size": pl.Series(rng.choice(SIZES.categories.to_list(), n).tolist(), dtype=SIZES),
        "k": rng.integers(0, 4, n),
        "flag": rng.uniform(size=n) < 0.5,
    }


def _numbers(rng, firm, period):
    n = len(firm)
    x, z1, z2, confounder = rng.normal(size=(4, n))
    z = rng.uniform(0.5, 4, n)
    p = z1 + z2 + confounder
    noise = rng.standard_t(4, n) * np.sqrt(z) + confounder
    y = 60 + 2 * x - z + p + rng.normal(size=firm.max() + 1)[firm] + period / 4 + noise
    y_scale = rng.choice([1, 1, 1e-6, 1e9])
    digits = rng.choice([4, SIGNIFICANT_DIGITS])
    columns = {
        "x": x,
        "z": z,
        "p": p,
        "z1": z1,
        "z2": z2,
        "y": y * y_scale,
        "y2": x + rng.normal(size=n),
        "base": rng.normal(size=n) * y_scale,
        "tiny": rng.normal(size=n) * 1e-40,
        "huge": rng.normal(size=n) * 1e40,
        "w": rng.lognormal(size=n) * (rng.uniform(size=n) > 0.05),
        "sd": rng.uniform(0.5, 3, n),
    }
    rounded = {name: [float(f"{cell:.{digits}g}") for cell in cells] for name, cells in columns.items()}
    return rounded | {"f": rng.choice(4, n, p=[0.05, 0.5, 0.3, 0.15])}


def _with_missing_cells(rng, table):
    for name in rng.choice(MAY_HAVE_MISSING_CELLS, rng.integers(0, 7), replace=False):
        missing = pl.Series(rng.uniform(size=table.height) < 0.04)
        table = table.with_columns(pl.when(~missing).then(pl.col(name)).alias(name))
    return table
