"""R's .rds and .RData files. tests/fixtures/r_files/make.R writes them, and has the values expected here."""

import datetime as dt
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from sources.reading import content, levels

import sumsq
from sumsq import SumsqError
from sumsq.sources import Request, read

FILES = Path(__file__).resolve().parents[1] / "fixtures" / "r_files"
LINE = {"x": [1, 2, 3, 4], "y": [2, 5, 5, 9]}  # the slope is 2.1
LINES = [f"line_{packing}.{end}" for packing in ("none", "gzip", "bzip2", "xz") for end in ("rds", "RData")]
KOREAN = {"지역": ["서울", "부산", "제주", "서울"], "키": [170.5, 165, 180, 158]}
SEVERAL = FILES / "several.RData"


def labels_of(file, name):
    (batch,) = read(FILES / file).batches(Request({}, (name,)), 100)
    return batch.labels[name]


@pytest.mark.parametrize("file", LINES)
def test_each_compression_is_read(file):
    assert content(FILES / file).columns == LINE


@pytest.mark.parametrize(
    ("name", "order", "cells"),
    [
        ("dose", "low mid high", "mid low high low high mid"),
        ("grade", "mid high low", "mid low high low high mid"),
        ("year", "2020 2000 2010", "2020 2010 2000 2010 2000 2020"),
    ],
)
def test_a_factor_keeps_its_order(name, order, cells):
    labels = labels_of("factors.rds", name)
    assert (list(labels.levels), labels.declared, levels(labels)) == (order.split(), True, cells.split())
    assert read(FILES / "factors.rds").kind(name) == "category"


def test_the_first_level_of_a_factor_is_the_reference():
    """The means of low, mid and high are 2, 5 and 11."""
    fit = sumsq.ols("y ~ dose", FILES / "factors.rds")
    assert list(dict(fit.coef).values()) == [2, 3, 9]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("count", [None, 2, -3, 2**31 - 1, 0]),
        ("flag", [True, None, False, True, False]),
        ("group", ["b", "a", None, "b", "a"]),
        ("word", ["pear", "fig", "plum", None, "fig"]),
        ("real", [0.5, 1.5, 2.5, 3.5, None]),
    ],
)
@pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
def test_na_is_missing(name, cells):
    assert read(FILES / "missing.rds").to_polars()[name].to_list() == cells
    assert sumsq.ols(f"y ~ {name}", FILES / "missing.rds").n == 4


@pytest.mark.parametrize(
    ("name", "first", "last"),
    [
        ("day", datetime(2024, 2, 29), datetime(1969, 12, 31)),
        ("unzoned", datetime(1970, 1, 2), datetime(1970, 1, 1, 0, 1, 30)),
    ],
)
def test_dates_and_times_stay_dates(name, first, last):
    assert content(FILES / "times.rds", name).columns[name] == [first, None, last]


@pytest.mark.parametrize(
    ("name", "first", "last"),
    [
        ("seoul", "2024-03-02T00:00:00+09:00", "2024-07-01T13:05:30.250000+09:00"),
        ("new_york", "2024-03-02T00:00:00-05:00", "2024-07-01T13:05:30.250000-04:00"),
    ],
)
def test_a_time_keeps_its_zone(name, first, last):
    times = read(FILES / "times.rds").to_polars()[name].to_list()
    assert [time and time.isoformat() for time in times] == [first, None, last]
    assert levels(labels_of("times.rds", name))[:2] == ["2024-03-02", None]


@pytest.mark.parametrize(
    ("name", "unit"),
    [("secs", "seconds"), ("mins", "minutes"), ("hours", "hours"), ("days", "days"), ("weeks", "weeks")],
)
def test_a_difftime_is_a_duration_in_its_own_unit(name, unit):
    one = timedelta(**{unit: 1})
    assert content(FILES / "durations.rds", name).columns[name] == [1.5 * one, None, -2 * one]


@pytest.mark.parametrize(
    ("kind", "first", "last"),
    [
        ("date", datetime(1970, 1, 2), datetime(1969, 12, 31)),
        ("time", datetime(1970, 1, 1, 0, 0, 1), datetime(1969, 12, 31, 23, 59, 59)),
        ("difftime", timedelta(days=1), timedelta(days=-1)),
    ],
)
def test_times_that_are_held_as_integers_may_have_na(kind, first, last):
    assert content(FILES / f"integer_{kind}.rds").columns == {"t": [first, None, last]}


def test_korean_names_text_and_levels():
    assert content(FILES / "korean.rds").columns == KOREAN | {"등급": ["상", "하", "중", "하"]}
    assert list(labels_of("korean.rds", "등급").levels) == ["하", "중", "상"]


def test_unmarked_text_is_read_in_the_given_encoding():
    assert content(FILES / "korean_cp949.rds", encoding="cp949").columns == KOREAN


def test_unmarked_text_that_is_not_utf_8_asks_for_the_encoding(saved):
    with pytest.raises(SumsqError, match="encoding"):
        content(saved((FILES / "korean_cp949.rds").read_bytes(), "t.rds"), "지역")


def test_a_tibble_is_a_data_frame():
    assert content(FILES / "tibble.rds").columns == LINE | {"g": ["b", "a", "b", "a"]}
    assert list(labels_of("tibble.rds", "g").levels) == ["b", "a"]


@pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
@pytest.mark.parametrize(("y", "x", "slope"), [("b", "a", -3), ("y", "x", 2.1), ("z", "x", 10)])
def test_the_formula_picks_the_data_frame(y, x, slope):
    assert sumsq.ols(f"{y} ~ {x}", SEVERAL).coef[x] == slope


def test_sheet_picks_the_data_frame():
    assert content(SEVERAL, sheet="line").columns == LINE
    assert content(SEVERAL, sheet="costs").columns == {"a": [1, 2, 3], "b": [7, 4, 1]}
    with pytest.raises(SumsqError, match="'y'"):
        sumsq.ols("y ~ x", read(SEVERAL, sheet="steep"))


def test_an_open_choice_names_the_data_frames():
    with pytest.raises(SumsqError, match=r"'costs'.*'line'.*'steep'.*--sheet"):
        content(SEVERAL)
    with pytest.raises(SumsqError, match=r"holds 'line'.*'steep'.*--sheet"):
        sumsq.ols("x ~ 1", SEVERAL)


def test_a_sheet_that_is_no_data_frame_is_refused():
    with pytest.raises(SumsqError, match=r"no sheet 'cost'.*'costs'"):
        read(SEVERAL, sheet="cost")
    with pytest.raises(SumsqError, match="no sheet 'weights'"):
        read(SEVERAL, sheet="weights")
    with pytest.raises(SumsqError, match="'sheet' cannot apply"):
        read(FILES / "line_gzip.rds", sheet="line")


@pytest.mark.parametrize("file", ["vector.rds", "matrix.rds", "list.rds", "no_frame.RData"])
def test_a_file_with_no_data_frame_says_so(file):
    with pytest.raises(SumsqError, match=f"{file} was saved by R, but holds no data frame"):
        read(FILES / file)


@pytest.mark.parametrize("file", LINES)
@pytest.mark.parametrize("damage", ["halved", "end lost", "overwritten"])
def test_a_damaged_file_says_so(saved, file, damage):
    whole = (FILES / file).read_bytes()
    broken = {
        "halved": whole[: len(whole) // 2],
        "end lost": whole[:-4],
        "overwritten": whole[:20] + b"\x7f" * 20 + whole[40:],
    }
    with pytest.raises(SumsqError, match=f"{file} .*is cut short or damaged"):
        content(saved(broken[damage], file))


def test_matrices_clock_times_and_other_objects():
    assert sumsq.read(FILES / "odd.RData").to_polars().to_dict(as_series=False) == {
        "x": [1, 2, 3],
        "level": ["a", "NA", "b"],
        "scaled": [-1, 0, 1],
        "pair.1": [4, 5, 6],
        "pair.2": [7, 8, 9],
        "clock": [dt.datetime(2024, 3, 1, 9, 30), None, dt.datetime(2024, 12, 31, 23, 59)],
    }
    assert sumsq.read(FILES / "ascii.rds").to_polars()["x"].to_list() == [1, 2, 3]
