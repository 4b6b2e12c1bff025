"""Flattens any result of sumsq to labelled figures, and compares two sets of them."""

from collections import Counter

import polars as pl

TERM_COLUMNS = ["estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"]
SUBSET_COLUMNS = [*TERM_COLUMNS, "df", "n", "sse", "sigma", "r2", "status"]
MAX_DIFFERENCES_SHOWN = 4

# A precision is BITS, for every figure and its every bit, or a dict from the columns to compare to their
# relative tolerances. An estimate's is relative to its standard error too, as it may be near zero by chance.
BITS = None


def figures_of(result):
    """{row label: {column: value}}, with a row for each term, and for a model one more for its measures."""
    if isinstance(result, pl.DataFrame):
        # A position in the input, and a group with no rows to fit, say nothing of any fit.
        table = result.drop("row", strict=False).filter(pl.col("status") != "no rows")
        return _labelled(table, [name for name in table.columns if name not in SUBSET_COLUMNS])
    figures = {}
    for table in result.tidy(), result.glance():
        figures |= _labelled(table, [name for name in ("response", "q", "term") if name in table.columns])
    return figures


def _labelled(table, label_columns):
    """A label that repeats, as that of windows which end at one time does, is told apart by a count."""
    figures, repeats = {}, Counter()
    for row in table.iter_rows(named=True):
        label = " ".join(_label_text(row.pop(name)) for name in label_columns) or "model"
        repeats[label] += 1
        figures[label if repeats[label] == 1 else f"{label} #{repeats[label]}"] = row
    return figures


def _label_text(value):
    """Sources differ in whether a whole number is a float, and a date a time at midnight."""
    return str(value).removesuffix(".0").removesuffix(" 00:00:00")


def assert_agree(actual, expected, precision=BITS, ignoring=()):
    assert actual.keys() == expected.keys(), (
        f"only one side has {sorted(actual.keys() ^ expected.keys())[:8]}"
    )
    differences, n_compared = [], 0
    for label, expected_row in expected.items():
        tolerances = dict.fromkeys(expected_row, 0) if precision is BITS else precision
        for column, tolerance in tolerances.items():
            if column in expected_row and column not in ignoring:
                n_compared += 1
                value, wanted = actual[label][column], expected_row[column]
                least_scale = expected_row.get("std_error") if column == "estimate" else 0
                if not _close(value, wanted, tolerance, least_scale or 0):
                    differences.append(f"{column} of {label}: {value!r}, expected {wanted!r}")
    assert n_compared, "there was nothing to compare"
    assert not differences, f"{len(differences)} differ: " + "; ".join(differences[:MAX_DIFFERENCES_SHOWN])


def _close(value, wanted, tolerance, least_scale):
    if isinstance(value, float) and isinstance(wanted, float):
        both_nan = value != value and wanted != wanted
        return both_nan or value == wanted or abs(value - wanted) <= tolerance * max(abs(wanted), least_scale)
    return value == wanted
