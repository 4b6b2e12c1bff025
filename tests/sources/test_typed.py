"""Sources that have types of their own: options on them, text in them, and what their writers recorded."""

from datetime import date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from sources.reading import content, levels

import sumsq
from sumsq import SumsqError
from sumsq.sources import Meaning, Request, read
from sumsq.sources.on_disk import arrow

pytestmark = [pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning"), pytest.mark.usefixtures("saved")]

Y = [1.0, 4, 2, 8, 5, 9]
CODED = pd.DataFrame({"x": [1.0, 2, -99, 4, 5, 7], "y": Y})


def written(write):
    def save(frame):
        write(frame, "t.data")
        return "t.data"

    return save


def write_stream(frame, path):
    table = pa.table(frame)
    with pa.ipc.new_stream(path, table.schema) as stream:
        stream.write_table(table, 4)


ARROW = {
    "parquet": written(pd.DataFrame.to_parquet),
    "feather": written(pd.DataFrame.to_feather),
    "arrow stream": written(write_stream),
    "arrow table": pa.table,
}
SOURCES = ARROW | {
    "stata": written(lambda frame, path: frame.to_stata(path, write_index=False)),
    "spss": written(pyreadstat.write_sav),
    "sas": written(pyreadstat.write_xport),
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "dict": lambda frame: frame.to_dict("list"),
    "rows": lambda frame: frame.to_dict("records"),
    "batches": lambda frame: [frame[:3], frame[3:]],
    "iterator": lambda frame: iter([frame[:3], frame[3:]]),
    "dask": lambda frame: dd.from_pandas(frame, 2),
}


@pytest.mark.parametrize("make", SOURCES.values(), ids=SOURCES)
def test_marks_for_missing_apply_and_the_model_keeps_them(make):
    fit = sumsq.ols("y ~ x", read(make(CODED), missing=-99))
    clean = CODED.drop(2)
    assert fit.coef["x"] == pytest.approx(np.polyfit(clean.x, clean.y, 1)[0])
    assert np.isnan(fit.predict(make(CODED))).tolist() == [False, False, True, False, False, False]
    assert fit.update(make(CODED.assign(y=CODED.y + 1))).n == 10
    assert len(sumsq.ols("y ~ C(x)", read(make(CODED), missing="-99.0")).coef) == 5


@pytest.mark.parametrize("make", SOURCES.values(), ids=SOURCES)
def test_options_on_cells_apply_and_the_others_are_refused(make):
    frame = pd.DataFrame({"x": ["1,250", "2,500"] * 2, "day": ["01/02/2024", "03/04/2024"] * 2})
    found = content(make(frame), decimal=",", dates="dmy").columns
    assert (found["x"][0], found["day"][0]) == (1.25, datetime(2024, 2, 1))
    for name, value in {
        "sep": ";",
        "sheet": 1,
        "skip": 1,
        "header": 0,
        "footer": 1,
        "totals": "drop",
    }.items():
        with pytest.raises(SumsqError, match=f"'{name}' cannot apply"):
            read(make(frame), **{name: value})


def test_marks_match_float32_dates_and_text():
    data = {"a": np.float32([-99.9, 1]), "b": [date(1900, 1, 1), date(2024, 1, 1)], "c": ["?", "k"]}
    found = content(data, missing=[-99.9, "1900-01-01", "?"]).columns
    assert found == {"a": [None, 1], "b": [None, datetime(2024, 1, 1)], "c": [None, "k"]}


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(
    "cells",
    [
        ["1.5", "2", "NA", "-3e2"],
        ["2024-03-01", "2024-03-02T10:00:00", "", "2024-04-01"],
        ["$1,200", "$950", "$12,000", "n/a"],
        ["01/02/2024", "25/02/2024", "03/03/2024", "04/03/2024"],
        ["12345678901234567891", "2", "3", "4"],
        ["a1", "b2", "a1", "c3"],
    ],
)
def test_text_gives_what_its_csv_gives(frame, cells, saved):
    file = saved("y,v\n" + "".join(f'{y},"{cell}"\n' for y, cell in zip(Y, cells, strict=False)))
    assert content(frame({"v": cells})).columns == content(file, "v").columns


def test_text_read_as_numbers_gets_a_note_and_a_categorical_stays_one():
    frame = pd.DataFrame({"v": list("124124"), "y": Y})
    assert "read as numbers" in str(sumsq.ols("y ~ v", frame).notes[0])
    assert list(sumsq.ols("y ~ v", frame.astype({"v": "category"})).coef)[1:] == ["v[2]", "v[4]"]


def test_dasks_text_for_decimals_and_dates():
    frame = pd.DataFrame(
        {"d": [Decimal(k * k) / 10 for k in range(6)], "t": [date(2024, 1, k + 1) for k in range(6)]}
    )
    frame["y"] = Y
    assert sumsq.ols("y ~ d + t", dd.from_pandas(frame, 2)).coef == sumsq.ols("y ~ d + t", frame).coef


HAS_EXTENSIONS = hasattr(pl.Series, "ext")
with_extensions = pytest.mark.skipif(not HAS_EXTENSIONS, reason="this polars has no extension types")


@pytest.mark.skipif(HAS_EXTENSIONS, reason="this polars has extension types")
@pytest.mark.parametrize("make", ["parquet", "feather", "arrow stream"])
def test_an_old_polars_is_blamed_for_periods_and_not_the_file(make):
    frame = pd.DataFrame({"p": pd.PeriodIndex(["1971Q2"], freq="Q")})
    with pytest.raises(sumsq.SumsqError, match="pip install -U polars"):
        content(ARROW[make](frame))


@with_extensions
@pytest.mark.parametrize("make", ARROW.values(), ids=ARROW)
@pytest.mark.parametrize("index", [pd.RangeIndex(3, 9, name="id"), pd.Index([5, 3, 9, 1, 0, 7], name="id")])
def test_what_pandas_saved_gives_the_fit_of_the_frame(make, index):
    columns = {
        "c": pd.Categorical([1, 2, 10] * 2),
        "s": pd.Categorical(list("abbaba"), list("zba")),
        "p": pd.PeriodIndex(["1983Q3", "1983Q4"] * 3, freq="Q"),
    }
    frame = pd.DataFrame({**columns, "y": Y}, index)
    for formula in "y ~ .", "y ~ id + s", 'y ~ C(p, ref="1983Q4")':
        assert (
            dict(sumsq.ols(formula, make(frame)).coef).keys() == dict(sumsq.ols(formula, frame).coef).keys()
        )
        assert sumsq.ols(formula, make(frame)).sse == sumsq.ols(formula, frame).sse
    assert list(sumsq.ols("y ~ c + s", make(frame)).coef) == ["Intercept", "c[2]", "c[10]", "s[a]"]


@with_extensions
@pytest.mark.parametrize("make", ["feather", "arrow table"])
def test_intervals_keep_their_names(make):
    frame = pd.DataFrame({"bin": pd.cut([1, 20, 5], [0, 9, 99])})
    assert content(ARROW[make](frame)).columns == {"bin": ["(0, 9]", "(9, 99]", "(0, 9]"]}


def test_without_pyarrow_a_categorical_is_still_a_category(monkeypatch):
    file = ARROW["parquet"](pd.DataFrame({"c": pd.Categorical([1, 10])}))
    monkeypatch.setattr(arrow, "find_spec", lambda name: None)
    assert content(file).columns == {"c": ["1", "10"]}


@pytest.mark.parametrize("new", [pa.ipc.new_stream, pa.ipc.new_file])
def test_delta_dictionaries(new):
    parts = [pa.DictionaryArray.from_arrays([0, k], list("abc")[: k + 1]) for k in (1, 2)]
    batches = [pa.record_batch({"g": part}) for part in parts]
    with new(
        "t.arrow", batches[0].schema, options=pa.ipc.IpcWriteOptions(emit_dictionary_deltas=True)
    ) as out:
        for batch in batches:
            out.write_batch(batch)
    assert content("t.arrow").columns == {"g": list("abac")}


def labels_of(data, name, meanings=None):
    (batch,) = read(data).batches(Request({}, (name,), meanings or {}), 100)
    return levels(batch.labels[name])


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_a_zoned_time_is_a_level_on_its_own_clock(frame):
    data = frame({"day": [datetime(2024, 3, 2, tzinfo=ZoneInfo("Asia/Seoul")), None]})
    assert labels_of(data, "day") == ["2024-03-02", None]
    assert labels_of(data, "day", {"day": Meaning(format=1)}) == ["2024-03-01 15:00:00", None]


def test_an_hour_that_comes_twice_is_two_levels():
    hours = pd.date_range("2024-10-27 02:00+02:00", periods=2, freq="h").tz_convert("Europe/Berlin")
    assert labels_of({"t": hours}, "t") == ["2024-10-27 02:00:00", "2024-10-27 02:00:00 UTC+01:00"]


@pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_sav])
def test_each_labelled_code_is_a_level_in_the_order_of_the_codes(write):
    frame = pd.DataFrame({"g": [1, 2, 3, 8, 9, 1], "y": Y})
    write(frame, "t.data", variable_value_labels={"g": {1: "low", 3: "high", 8: "n/a", 9: "n/a"}})
    assert list(sumsq.ols("y ~ C(g)", "t.data").coef)[1:] == ["g[2]", "g[high]", "g[n/a (8)]", "g[n/a (9)]"]
    sumsq.ols("y ~ C(g, ref=3)", "t.data").save("m.json")
    assert sumsq.load("m.json").coef["Intercept"] == 2
    assert content("t.data", "g", missing="n/a").columns["g"] == [1, 2, 3, None, None, 1]
    assert labels_of("t.data", "g", {"g": Meaning(format=1)})[3:5] == ["n/a", "n/a"]


SPSS = (date(2024, 4, 1) - date(1582, 10, 14)).days * 86_400
DAYS = (date(2024, 4, 1) - date(1960, 1, 1)).days


@pytest.mark.parametrize(
    ("write", "shown", "count"),
    [
        (pyreadstat.write_dta, "%tdnn/dd/CCYY", DAYS),
        (pyreadstat.write_dta, "%tcDDmonCCYY_HH:MM", DAYS * 86_400_000),
        (pyreadstat.write_dta, "%tm", 64 * 12 + 3),
        (pyreadstat.write_dta, "%tq", 64 * 4 + 1),
        (pyreadstat.write_dta, "%tw", 64 * 52 + 13),
        (pyreadstat.write_sav, "MOYR8", SPSS),
        (pyreadstat.write_sav, "QYR8", SPSS),
        (pyreadstat.write_sav, "WKYR10", SPSS),
        (pyreadstat.write_xport, "MONYY7", DAYS),
    ],
)
def test_a_count_that_is_shown_as_a_date_is_one(write, shown, count):
    write(pd.DataFrame({"t": [count, None], "y": [1, 2]}), "t.data", variable_format={"t": shown})
    assert content("t.data", "t").columns == {"t": [datetime(2024, 4, 1), None]}
    (batch,) = read("t.data").batches(Request({"t": "number"}, (), {"t": Meaning(format=1)}), 9)
    assert batch.numbers["t"].parts[0][0] == count


def test_masks_survive_lists():
    rows = list(np.ma.array([[1, 2], [3, 4]], mask=[[0, 1], [0, 0]]))
    assert content(sumsq.sources.read_arrays(rows)).columns == {"x1": [1, 3], "x2": [None, 4]}
    assert content({"g": ["a", np.ma.masked]}).columns == {"g": ["a", None]}


def test_the_table_as_it_is_read(saved):
    text = "id,n,x,day,at,g,ok\n9007199254740993,1,0.5,2024-03-01,2024-03-01 10:00,b,TRUE\n2,,NA,,,,\n"
    source = read(saved(text + "3,4,1.5,2024-03-02,2024-03-01 11:00,a,FALSE\n"))
    first = (9007199254740993, 1, 0.5, date(2024, 3, 1), datetime(2024, 3, 1, 10), "b", True)
    assert source.to_polars().rows()[:2] == [first, (2, *[None] * 6)]
    frame = source.to_pandas()
    assert (frame["id"][0], frame["n"].dtype, frame["day"][0]) == (first[0], "Int64", datetime(2024, 3, 1))
    assert frame.isna().sum().tolist() == [0, *[1] * 6]
    assert "t.csv, with 7 columns: 'id', 'n'" in repr(source)


def test_the_table_keeps_declared_orders_and_large_integers():
    source = read(
        {"g": pd.Categorical(["a", None], ["b", "a"]), "n": [2**100 + 1, None], "u": [2**64 - 1, 0]}
    )
    assert source.to_polars().rows() == [("a", 2**100 + 1, 2**64 - 1), (None, None, 0)]
    assert source.to_polars()["g"].dtype == pl.Enum(["b", "a"])
    assert source.to_pandas()["g"].cat.categories.tolist() == ["b", "a"]


@with_extensions
def test_a_model_of_format_1_gets_the_numbers_that_pandas_stored():
    frame = pd.DataFrame({"c": pd.Categorical([10]), "p": pd.PeriodIndex(["1971Q2"], freq="Q")})
    request = Request(dict.fromkeys("cp", "number"), (), dict.fromkeys("cp", Meaning(format=1)))
    (batch,) = read(ARROW["parquet"](frame)).batches(request, 9)
    assert [batch.numbers[name].parts[0][0] for name in "cp"] == [10, 5]
