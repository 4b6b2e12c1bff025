"""A time that is in several columns serves as the column of dates that they make."""

import calendar

import numpy as np
import pandas as pd
import pytest

import sumsq
from sumsq import SumsqError

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
MONTHS = ["year", "month"]


def rows(freq="MS"):
    """Two firms in no order, with some rows missing."""
    rng, date = np.random.default_rng(0), pd.date_range("2019-01-01", periods=60, freq=freq).repeat(2)
    parts = {name: getattr(date, name) for name in ("year", "quarter", "month", "day")}
    frame = pd.DataFrame(parts | {"date": date, "firm": ["a", "b"] * 60, "x": rng.normal(size=120)})
    frame["y"], frame["name"] = frame.x + rng.normal(size=120), [calendar.month_abbr[m] for m in date.month]
    return frame.sample(110, random_state=0)


@pytest.mark.parametrize(
    ("freq", "parts"),
    [
        ("MS", MONTHS),
        ("MS", ["year", "name"]),
        ("QS", ["year", "quarter"]),
        ("D", [*MONTHS, "day"]),
        ("MS", ["date"]),
    ],
)
@pytest.mark.parametrize("errors", [{}, {"vcov": "HAC", "lags": 2}, {"vcov": "DK", "lags": 1}])
def test_the_fit_is_that_by_the_dates(freq, parts, errors):
    ours, dated = (
        sumsq.ols("diff(y) ~ lag(x) + C(month)", rows(freq), time=time, panel="firm", **errors)
        for time in (parts, "date")
    )
    assert ours.tidy().equals(dated.tidy())


def test_a_saved_model_takes_its_time_from_a_new_file(tmp_path, run):
    rows().to_csv(path := tmp_path / "a.csv", index=False)
    run(
        "fit",
        "y ~ lag(x)",
        path,
        "--time",
        "year,month",
        "--panel",
        "firm",
        "--save",
        saved := tmp_path / "m.json",
    )
    fit, dated = sumsq.load(saved), sumsq.ols("y ~ lag(x)", path, time="date", panel="firm")
    np.testing.assert_array_equal(fit.predict(path), dated.predict(path))
    assert fit.score(path).equals(dated.score(path)) and fit.predict({"lag(x)": 0}) == dated.coef["Intercept"]
    dated.save(other := tmp_path / "dated.json")
    assert run("predict", saved, path).out == run("predict", other, path).out


def test_it_serves_wherever_a_time_does():
    data = rows()

    def results(time):
        fit = sumsq.ols("y ~ x", data[data.firm == "a"], time=time)
        yield fit.diagnostics()["statistic"].to_list(), fit.cross_validate(3)["rmse"][0]
        yield dict(fit.update(data[data.firm == "b"]).coef), dict(fit.with_vcov("HAC", lags=1).se)
        yield dict(sumsq.ols("y ~ x | firm", data).with_vcov("HAC", lags=2, time=time).se)
        yield sumsq.by_group("y ~ lag(x)", data, by="firm", time=time)["estimate"].to_list()
        yield sumsq.rolling("y ~ x", data, "20 rows", time=time, by="firm")["estimate"].to_list()

    assert list(results(MONTHS)) == list(results("date"))
    assert list(sumsq.ols("y ~ .", data[["y", "x", *MONTHS]], time=MONTHS).coef) == ["Intercept", "x"]


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        (["month", "year"], "row 0: as a part of the time, 'year' must be a whole number from 1 to 53"),
        (["year", "firm"], "'firm' must be a whole number"),
        (["year", "date"], "are not such"),
        ([*MONTHS, "day", "quarter"], "are not such"),
        (["year", "year"], "are not such"),
        (["year", "mnth"], "Did you mean 'month'"),
    ],
)
def test_parts_that_make_no_time_are_refused(parts, words):
    with pytest.raises(SumsqError, match=words):
        sumsq.ols("y ~ lag(x)", rows().reset_index(), time=parts, panel="firm")


def test_a_span_of_codes_is_refused():
    with pytest.raises(SumsqError, match="12 rows"):
        sumsq.rolling("y ~ x", rows(), 12, time=MONTHS)


def test_advice_to_cluster_by_it_can_be_followed(tmp_path, run):
    rng, (t, firm) = np.random.default_rng(0), np.divmod(np.arange(1200), 20)
    x, y = rng.normal(size=(2, 1200)) + rng.normal(size=(2, 60))[:, t]
    data = pd.DataFrame({"year": 2000 + t // 12, "month": t % 12 + 1, "t": t, "firm": firm, "x": x, "y": y})
    data.to_csv(path := tmp_path / "a.csv", index=False)
    fit, expected = sumsq.ols("y ~ x | firm", path, time=MONTHS), sumsq.ols("y ~ x | firm", path, cluster="t")
    assert "(--cluster year^month)" in " ".join(fit.notes)
    assert fit.with_vcov(cluster="year^month").se["x"] == expected.se["x"]
    printed = run("fit", "y ~ x | firm", path, "--time", "year,month", "--cluster", "year^month", "--csv").out
    assert repr(expected.se["x"]) in printed


def test_four_months_of_each_year_are_no_quarters():
    data = rows().query("month <= 4")
    ours, dated = (sumsq.ols("y ~ lag(x)", data, time=time, panel="firm") for time in (MONTHS, "date"))
    assert ours.tidy().equals(dated.tidy())


def test_a_change_is_predicted_with_no_time():
    fit = sumsq.ols("diff(y) ~ diff(x)", rows(), time=MONTHS, panel="firm")
    assert fit.predict({"x": 1, "lag(x)": 1}) == fit.coef["Intercept"]


def test_arrays_bring_their_parts_to_an_update():
    one, other = (rows().query(f"firm == '{firm}'") for firm in "ab")
    fit = sumsq.ols(x=one[["x", *MONTHS]], y=one.y, time=MONTHS).update(x=other[["x", *MONTHS]], y=other.y)
    assert dict(fit.coef) == dict(sumsq.ols("y ~ x", rows()).coef)


def test_one_name_may_start_with_a_digit(tmp_path, run):
    rows().rename(columns={"date": "1st_day"}).to_csv(path := tmp_path / "a.csv", index=False)
    assert "1 month" in run("fit", "y ~ lag(x)", path, "--time", "1st_day", "--panel", "firm").out


def test_a_dask_frame_serves_where_its_rows_can_be_had_in_turn():
    frame = pytest.importorskip("dask.dataframe").from_pandas(rows().reset_index(drop=True), npartitions=3)
    options = {"time": MONTHS, "panel": "firm"}
    assert (
        sumsq.ols("y ~ lag(x)", frame, **options)
        .tidy()
        .equals(sumsq.ols("y ~ lag(x)", rows(), **options).tidy())
    )


@pytest.mark.parametrize("names", [["col1", "col2"], ["1. Year", "2. Month"]])
def test_names_with_digits_are_told_from_times_as_text(names):
    data = rows().rename(columns=dict(zip(MONTHS, names, strict=True)))
    assert (
        sumsq.ols("y ~ lag(x)", data, time=names, panel="firm").n
        == sumsq.ols("y ~ lag(x)", data, time="date", panel="firm").n
    )
    few = {"x": [1, 2, 4, 8], "y": [2, 9, 1, 4]}
    assert dict(
        sumsq.ols("y ~ lag(x)", few, time=[f"2024-0{month}-01" for month in (1, 4, 2, 3)]).coef
    ) == dict(sumsq.ols("y ~ lag(x)", few, time=[1, 4, 2, 3]).coef)


def test_new_rows_are_told_which_part_they_lack():
    with pytest.raises(SumsqError, match="no column 'month'"):
        sumsq.ols("y ~ lag(x)", rows(), time=MONTHS, panel="firm").predict(rows().drop(columns="month"))


@pytest.mark.parametrize("shift", [-270, -1911, -2018, 543])
@pytest.mark.parametrize(("freq", "part"), [("MS", "month"), ("QS", "quarter")])
@pytest.mark.parametrize("formula", ["y ~ lag(x)", "y ~ x | firm"])
def test_years_may_be_of_any_era(shift, freq, part, formula):
    data = rows(freq).assign(year=lambda frame: frame.year + shift)
    ours, dated = (
        sumsq.ols(formula, data, time=time, panel="firm", vcov="DK", lags=2)
        for time in (["year", part], "date")
    )
    assert ours.tidy().equals(dated.tidy())


@pytest.mark.parametrize(
    ("years", "parts", "words"),
    [
        ("(year - 21) % 100", MONTHS, "Write the years in full"),
        ("year + 543", [*MONTHS, "day"], "from 1800 to 2199"),
    ],
)
def test_years_that_would_give_wrong_lags_are_refused(years, parts, words):
    with pytest.raises(SumsqError, match=words):
        sumsq.ols("y ~ lag(x)", rows().eval(f"year = {years}"), time=parts, panel="firm")


@pytest.mark.parametrize("freq", ["MS", "QS"])
@pytest.mark.parametrize(("by", "ascending"), [(["firm", "date"], True), (["date", "firm"], False)])
@pytest.mark.parametrize(
    ("formula", "errors"), [("y ~ lag(x)", {"panel": "firm"}), ("y ~ x", {"vcov": "DK"})]
)
def test_a_fiscal_year_beside_the_calendars_months_is_refused(freq, by, ascending, formula, errors):
    data = rows(freq).sort_values(by, ascending=ascending).eval("fiscal = year + (month > 6)")
    with pytest.raises(SumsqError, match="'month' runs on as 'fiscal' turns"):
        sumsq.ols(formula, data, time=["fiscal", "month"], **errors)
    ours = sumsq.ols(formula, data.eval("period = (month + 5) % 12 + 1"), time=["fiscal", "period"], **errors)
    assert dict(ours.coef) == dict(sumsq.ols(formula, data, time="date", **errors).coef)
