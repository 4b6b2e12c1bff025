"""Windows within groups and over spans of time. Which rows a window holds is taken from polars and pandas."""

import datetime as dt
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracle import least_squares
from subsets import assert_plain, mixed, quietly

import sumsq
from sumsq.passes import windows


def trades(n=60):
    """In no order, with ties and gaps in time."""
    rng = np.random.default_rng(3)
    hours = rng.integers(0, 30, n) * 53 + 24 * 57
    return mixed(n, 4).with_columns(
        ticker=rng.choice(["B", "A"], n),
        hour=hours,
        at=(np.datetime64("2024-01-01T00") + hours).astype("M8[us]"),
        date=np.datetime64("2024-01-01") + hours // 24,
    )


def members(frame, time, period):
    """For each row, the rows of its window."""
    ordered = frame.with_row_index("row").sort("ticker", time, maintain_order=True)
    found = ordered.rolling(time, period=period, group_by="ticker").agg(rows=pl.col("row"))
    return dict(zip(ordered["row"], found["rows"].to_list(), strict=True))


@pytest.mark.usefixtures("engine")
@pytest.mark.parametrize(
    ("time", "window", "period"),
    [
        ("date", "11d", "11d"),
        ("date", dt.timedelta(weeks=2), "2w"),
        ("at", "1mo", "1mo"),
        ("at", "8D 20h", "212h"),
        ("at", pd.Timedelta(hours=265), "265h"),
        ("at", np.timedelta64(20, "D"), "20d"),
        ("hour", 265, "265i"),
        ("hour", 265.5, "266i"),
        ("hour", None, "9999i"),
    ],
)
def test_a_span_holds_the_rows_that_polars_gives_it(time, window, period, monkeypatch):
    monkeypatch.setattr(windows, "HELD_TOTALS", 1)
    monkeypatch.setattr(windows, "MIN_WINDOWS_AT_A_TIME", 25)
    frame = trades()
    table = sumsq.rolling("y ~ x", frame.iter_slices(23), window, time=time, by="ticker").filter(term="x")
    expected = members(frame, time, period)
    assert table["row"].to_list() == list(expected)
    assert table.select("ticker", time).equals(frame.select("ticker", time)[table["row"]])
    for row, n, estimate, error in table.select("row", "n", "estimate", "std_error").rows():
        rows = frame[expected[row]]
        assert n == len(rows)
        if n > 2:
            truth = least_squares([rows["x"]], rows["y"])
            assert (estimate, error) == (truth.coef[1], truth.se[1])


def test_the_ends_are_those_of_pandas():
    frame = trades().unique("at").sort("at").to_pandas()
    table = sumsq.rolling("y ~ 1", frame.set_index("at"), "212h", time="at")
    assert table["n"].to_list() == frame.rolling("212h", on="at")["y"].count().tolist()


def test_a_month_back_from_the_31st_can_reach_further_than_from_the_30th():
    times = [dt.datetime(2023, *each) for each in [(2, 28, 12), (3, 30, 23), (3, 31, 1), (3, 31, 13)]]
    table = sumsq.rolling("y ~ 1", {"t": times, "y": [1, 2, 6, 10]}, "1mo", time="t")
    assert table["estimate"].to_list() == [1, 2, 3, 6]


@pytest.mark.parametrize(
    ("times", "window"),
    [
        (np.arange(1, 30) / 10, 0.2),
        (np.arange(1, 30, dtype=np.float32) / 10, 0.2),
        (2**62 + np.arange(29), 2),
        (np.datetime64("9000-01-01") + np.arange(29), "2d"),
        (np.datetime64("2024-01-01", "ns") + np.arange(29), "2ns"),
        (np.arange(29).astype("m8[s]"), "2s"),
    ],
)
def test_the_open_end_is_open_for_every_kind_of_time(times, window):
    table = sumsq.rolling(x=np.arange(29), y=np.arange(29) ** 2, window=window, time=times)
    assert table.filter(term="x1")["n"].to_list() == [1, *[2] * 28]
    assert (table.filter(term="x1")["time"].to_numpy() == times).all()


@pytest.mark.parametrize("time", [None, "hour"])
def test_counts_of_rows_stay_within_a_group(time):
    frame, formula = trades(40), "y ~ gappy + c"
    table = quietly(sumsq.rolling, formula, frame, "9 rows", by="ticker", time=time, weights="w")
    for (ticker,), own in frame.with_row_index("row").group_by("ticker"):
        rows, found = own.sort(time or "row", maintain_order=True), table.filter(ticker=ticker)
        assert found["row"].unique(maintain_order=True).to_list() == rows["row"][8:].to_list()
        for stop in range(9, len(rows) + 1):
            assert_plain(found.filter(row=rows["row"][stop - 1]), formula, rows[stop - 9 : stop], weights="w")


def test_rows_with_no_time_or_group_are_in_no_window():
    data = {"t": [1, None, 2, 3, 4], "g": ["a", "a", None, "a", "a"], "y": [1, 99, 99, None, 5]}
    with pytest.warns(sumsq.SumsqWarning, match="3 rows were left out"):
        table = sumsq.rolling("y ~ .", data, 3, time="t", by="g")
    assert table.select("row", "estimate").rows() == [(0, 1), (3, 1), (4, 5)]


def test_rows_outside_the_subset_are_in_no_window_and_make_no_group():
    frame = trades()
    kept, condition = frame.filter(pl.col("k") > 0), "k > 0"
    table = quietly(sumsq.rolling, "y ~ x", frame, 5, by="ticker", subset=condition)
    assert table.drop("row").equals(sumsq.rolling("y ~ x", kept, 5, by="ticker").drop("row"))
    table = quietly(sumsq.by_group, "y ~ x", frame, by="k", subset=condition)
    assert table.equals(sumsq.by_group("y ~ x", kept, by="k"))


@pytest.mark.parametrize(
    ("window", "options", "message"),
    [
        ("30d", {}, "Name the column of times"),
        (30, {"time": "date"}, "holds dates or times"),
        ("1M", {"time": "date"}, "Give a duration"),
        ("0d", {"time": "date"}, "above zero"),
        ("-3d", {"time": "date"}, "above zero"),
        ("1.5mo", {"time": "date"}, "Give a duration"),
        ("30d", {"time": "hour"}, "holds numbers"),
        (float("nan"), {"time": "hour"}, "holds numbers"),
        ("30d", {"time": "ticker"}, "row 0.*'ticker'"),
        (3, {"time": "when"}, "no column 'when'"),
        (3, {"time": "hour", "by": "hour"}, "both the time and a group"),
        (50, {"by": "ticker"}, "largest group"),
    ],
)
def test_bad_input(window, options, message):
    with pytest.raises(sumsq.SumsqError, match=message):
        sumsq.rolling("y ~ x", trades(), window, **options)


def test_the_command(run, tmp_path):
    frame = trades().select("ticker", "date", "x", "y")
    frame.write_csv(file := tmp_path / "trades.csv")
    command = "fit", "y ~ x", file, "--window", "11d", "--time", "date", "--by", "ticker"
    found = json.loads(run(*command, "--json").out)["groups"]
    expected = members(frame, "date", "11d")
    assert {each["group"]["row"]: each["n"] for each in found} == {k: len(v) for k, v in expected.items()}
    assert "in 60 windows" in run(*command).out
    assert "in 3 windows" in run("fit", "y ~ x", file, "--window", "all", "--min-rows", 58).out
    assert "HC1" in run(*command, "--vcov", "HC1").out
    assert "--min-rows goes with --window" in run("fit", "y ~ x", file, "--min-rows", 3).err
