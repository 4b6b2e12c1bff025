import numpy as np
import polars as pl
import pytest
from oracle import least_squares
from subsets import CASES, assert_plain, mixed, quietly

import sumsq
from sumsq.passes import windows


@pytest.mark.parametrize("case", CASES)
@pytest.mark.usefixtures("engine")
def test_each_window_is_a_plain_fit_of_its_rows(case):
    (formula, options), frame, window = CASES[case], mixed(40, 6), 18 if case == "wide" else 7
    table = quietly(sumsq.rolling, formula, list(frame.iter_slices(11)), window, **options)
    assert table["row"].unique(maintain_order=True).to_list() == list(range(window - 1, 40))
    for (row,), found in table.group_by("row"):
        assert_plain(found, formula, frame[row + 1 - window : row + 1], **options)


def test_expanding_windows_start_at_the_first_row():
    frame = mixed(30, 7)
    table = quietly(sumsq.rolling, "y ~ gappy + c", frame, None)
    assert table["row"].unique().sort().to_list() == list(range(30))
    for (row,), found in table.group_by("row"):
        assert_plain(found, "y ~ gappy + c", frame[: row + 1])


@pytest.mark.parametrize("glitch", [1e12, 1e300, 5e-324])
@pytest.mark.usefixtures("engine")
def test_a_glitch_leaves_no_trace(glitch, monkeypatch):
    monkeypatch.setattr(windows, "HELD_TOTALS", 1)
    monkeypatch.setattr(windows, "MIN_WINDOWS_AT_A_TIME", 16)
    frame = mixed(120, 8)
    frame[20, "x"] = glitch
    table = sumsq.rolling("y ~ x", frame, 30)
    for row in (29, 49, 50, 119):
        rows = frame[row - 29 : row + 1]
        truth = least_squares([rows["x"]], rows["y"])
        assert table.filter(row=row)["estimate"].to_list() == truth.coef
        assert table.filter(row=row)["std_error"].to_list() == truth.se


@pytest.mark.usefixtures("engine")
def test_unix_seconds():
    i = np.arange(70)
    table = sumsq.rolling("y ~ x", {"x": 1.7e9 + i, "y": 20 + i / 2 + np.resize([0.125, -0.125, 0], 70)}, 60)
    found = table.filter(row=59, term="x").select("estimate", "std_error").row(0)
    assert found == (0.4998610725201445, 0.0007736230160879599)


def test_a_window_is_whole_again_once_a_fraction_has_left_it():
    x = 2.0**50 + np.array([0.5, 1, 3, 4, 6])
    table = sumsq.rolling("y ~ x", {"x": x, "y": [1, 4, 2, 8, 5]}, 4)
    assert table.filter(term="x")["status"].to_list() == ["aliased: x", "ok"]


def test_a_column_that_totals_zero_is_carried_from_batch_to_batch():
    """Level b has Σ x = 0 and no row in the second batch. The rounded dependence asks for the rank rule."""
    x = np.array([-1.5, 1.5, 0.1, 0.7, 0.3, 0.9, 0.2, 0.6, 0.4])
    frame = pl.DataFrame({"c": [*"bbaaaaaaa"], "x": x, "f": 1.8 * x + 32, "y": np.arange(9) ** 2})
    table = sumsq.rolling("y ~ x * c + f", frame.iter_slices(6), None)
    assert_plain(table.filter(row=8), "y ~ x * c + f", frame)


@pytest.mark.parametrize("window", [1, 5, 50, None])
@pytest.mark.usefixtures("engine")
def test_batches_change_nothing(window, monkeypatch):
    frame = mixed(90, 9).with_columns(pl.when(pl.int_range(90) // 10 != 3).then("y"))
    whole = quietly(sumsq.rolling, "y ~ x + c", frame, window)
    monkeypatch.setattr(windows, "HELD_TOTALS", 1)
    monkeypatch.setattr(windows, "MIN_WINDOWS_AT_A_TIME", 16)
    for size in (3, 64):
        assert quietly(sumsq.rolling, "y ~ x + c", frame.iter_slices(size), window).equals(whole)


def test_min_rows_counts_usable_rows():
    data = {"x": [1, 2, 3, None, None, 6, 7, 8], "y": [3, 5, 8, 9, 11, 14, 15, 17]}
    with pytest.warns(sumsq.SumsqWarning, match="2 rows were left out"):
        table = sumsq.rolling("y ~ x", data, 4)
    assert table.filter(term="x").select("row", "n").rows() == [(3, 3), (4, 2), (5, 2), (6, 2), (7, 3)]
    table = quietly(sumsq.rolling, "y ~ x", data, 4, min_rows=3)
    assert table.filter(term="x").select("row", "n").rows() == [(2, 3), (3, 3), (7, 3)]


def test_arrays():
    table = sumsq.rolling(x=[1, 2, 4], y=[2, 4, 13], window=np.int64(2), intercept=False)
    assert table.select("row", "term", "estimate").rows() == [(1, "x1", 2.0), (2, "x1", 3.0)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 0}, "count of rows"),
        ({"window": 2.5}, "count of rows"),
        ({"window": "30D"}, "count of rows"),
        ({"window": True}, "count of rows"),
        ({"window": 5}, "has just 4 rows"),
        ({"window": 10**30}, "has just 4 rows"),
        ({"window": 3, "min_rows": 4}, "just 3 rows"),
        ({"min_rows": 5}, "No window"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(sumsq.SumsqError, match=message):
        sumsq.rolling("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]}, **options)
