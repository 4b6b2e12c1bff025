"""A step is the typical gap on the column's own calendar and clock."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracle import least_squares

import sumsq
from sumsq import SumsqError

pytestmark = pytest.mark.filterwarnings("ignore:.*left out")
COUNT = np.arange(24)


def late(frequency, delays, unit="s"):
    return pd.date_range("2024-01-01", periods=24, freq=frequency) + pd.to_timedelta(delays, unit)


def twice_a_month(first, second):
    return pd.to_datetime([f"2023-{month:02}-{day:02}" for month in range(1, 13) for day in (first, second)])


def zoned(start, zone, frequency="D"):
    return pd.date_range(start, periods=24, freq=frequency, tz=zone)


def weeks(monday):
    calendar = pd.date_range(monday, periods=24, freq="7D").isocalendar()
    return (100 * calendar.year + calendar.week).to_numpy(int)


REGULAR = {
    "hours, some a second late": late("h", 1 * (COUNT % 5 == 2)),
    "hours, the first a second late": late("h", 1 * (COUNT == 0)),
    "hours, some early and some late": late("h", np.resize([0, 2, -1, 0, 3, 0, -2], 24)),
    "minutes, off by milliseconds": late("min", 37 * COUNT % 90, "ms"),
    "durations, some a second late": pd.to_timedelta(3600 * COUNT + (COUNT % 5 == 2), "s"),
    "the 1st and the 15th": twice_a_month(1, 15),
    "the 1st and the 16th": twice_a_month(1, 16),
    "the 15th and the last": pd.date_range("2023-01-15", periods=24, freq="SME"),
    "Berlin midnights in spring": zoned("2024-03-20", "Europe/Berlin"),
    "Berlin midnights in autumn": zoned("2024-10-15", "Europe/Berlin"),
    "London midnights in spring": zoned("2024-03-20", "Europe/London"),
    "Berlin weekdays": zoned("2024-03-20", "Europe/Berlin", "B"),
    "Seoul weekdays": zoned("2024-03-20", "Asia/Seoul", "B"),
    "Berlin hours, one of them twice": zoned("2024-10-26 15:00", "Europe/Berlin", "h"),
    "quarters as 20201": 10 * (2020 + COUNT // 4) + COUNT % 4 + 1,
    "quarters as 20203 onwards": 10 * (2020 + (COUNT + 2) // 4) + (COUNT + 2) % 4 + 1,
    "quarters as 2020.1": np.array([float(f"{2020 + i // 4}.{i % 4 + 1}") for i in COUNT]),
    "quarters as 202001": 100 * (2020 + COUNT // 4) + COUNT % 4 + 1,
    "weeks past 202352": weeks("2023-10-02"),
    "weeks past 202053": weeks("2020-10-05"),
    "months as 202001": 100 * (2020 + COUNT // 12) + COUNT % 12 + 1,
    "a count from 20195": 20195 + COUNT,
    "a count from 202340": 202340 + COUNT,
    "tenths from 2020.1": np.round(2020.1 + COUNT / 10, 1),
    "quarters as 2020.25": 2020 + COUNT / 4,
}
regular = pytest.mark.parametrize("times", REGULAR.values(), ids=REGULAR)


@pytest.fixture
def rows(towns):
    return pd.DataFrame(towns)


def shuffled(rows):
    return rows.sample(frac=1, random_state=0)


def same(one, other):
    assert (one.n, one.coef, one.se) == (other.n, other.coef, other.se)


@regular
@pytest.mark.parametrize("vcov", ["HAC", "DK"])
def test_errors_that_follow_time_find_each_neighbour(rows, times, vcov):
    fit = sumsq.ols("y ~ x", shuffled(rows.assign(when=times)), time="when", vcov=vcov, lags=2)
    assert fit.se["x"] == pytest.approx(0.348888, abs=5e-7)


@regular
def test_a_lag_loses_only_the_first_row(rows, times):
    fit = sumsq.ols("y ~ lag(x)", shuffled(rows.assign(when=times)), time="when")
    assert (fit.n, list(fit.coef.values())) == (
        23,
        least_squares([rows.x.values[:-1]], rows.y.values[1:]).coef,
    )


@regular
def test_a_missing_period_is_still_a_gap(rows, times):
    rows = rows.assign(when=times).drop(index=[9, 17])
    fit, counted = (sumsq.ols("y ~ lag(x)", rows, time=time, vcov="HAC", lags=2) for time in ("when", "t"))
    assert fit.n == 19
    same(fit, counted)


@regular
def test_the_serial_tests_of_a_panel_find_each_neighbour(rows, times):
    rows = rows.assign(when=times)
    both = pd.concat([rows.assign(unit="p"), rows.assign(unit="q", y=rows.y.values[::-1])], ignore_index=True)
    found, counted = (sumsq.ols("y ~ x", both, time=time, panel="unit") for time in ("when", "t"))
    assert found.diagnostics().equals(counted.diagnostics())


@regular
def test_the_serial_tests_of_a_series_find_each_neighbour(rows, times):
    found = sumsq.ols("y ~ x", shuffled(rows.assign(when=times)), time="when").diagnostics(lags=2)
    counted = sumsq.ols("y ~ x", rows, time="t").diagnostics(lags=2)
    assert found["statistic"].to_list() == pytest.approx(counted["statistic"].to_list())


@regular
def test_a_saved_model_counts_new_rows_in_its_own_steps(rows, times, tmp_path):
    rows = rows.assign(when=times)
    sumsq.ols("y ~ lag(x)", rows, time="when").save(tmp_path / "m.json")
    loaded, counted = sumsq.load(tmp_path / "m.json"), sumsq.ols("y ~ lag(x)", rows, time="t")
    for new in rows, rows[11:14], rows[::2]:
        np.testing.assert_array_equal(loaded.predict(new), counted.predict(new))


@pytest.mark.parametrize(
    "name",
    [
        "hours, some a second late",
        "the 1st and the 15th",
        "Berlin midnights in spring",
        "quarters as 20201",
        "quarters as 2020.1",
        "quarters as 202001",
        "weeks past 202352",
    ],
)
@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_the_command_finds_the_step_of_a_file(rows, name, form, run, tmp_path):
    path, model = tmp_path / f"rows.{form}", tmp_path / "m.json"
    getattr(rows.assign(when=REGULAR[name]), f"to_{form}")(path, index=False)
    assert (
        run("fit", "y ~ x", path, "--time", "when", "--vcov", "HAC", "--lags", 2, "--save", model).code == 0
    )
    assert sumsq.load(model).se["x"] == pytest.approx(0.348888, abs=5e-7)


@pytest.mark.parametrize("estimator", [sumsq.huber, sumsq.quantile, sumsq.ridge])
@pytest.mark.parametrize("name", ["Berlin midnights in spring", "quarters as 20201"])
def test_other_estimators_take_the_same_step(rows, estimator, name):
    rows = rows.assign(when=REGULAR[name])
    found, counted = (estimator("y ~ lag(x)", rows, time=time) for time in ("when", "t"))
    assert (found.n, found.coef) == (23, counted.coef)


SCATTERED = np.random.default_rng(0).choice(1_000_000, 24, replace=False)
IRREGULAR = {
    "moments": pd.Timestamp("2024-01-01") + pd.to_timedelta(SCATTERED, "s"),
    "days": pd.Timestamp("1990-01-01") + pd.to_timedelta(SCATTERED // 100, "D"),
    "whole numbers": SCATTERED,
}


@pytest.mark.parametrize("times", IRREGULAR.values(), ids=IRREGULAR)
@pytest.mark.parametrize(("formula", "vcov"), [("y ~ lag(x)", None), ("y ~ x", "HAC"), ("y ~ x", "DK")])
def test_times_that_fit_no_grid_are_refused(rows, times, formula, vcov):
    with pytest.raises(SumsqError, match="when"):
        sumsq.ols(formula, rows.assign(when=times), time="when", vcov=vcov, lags=vcov and 1)


@pytest.mark.parametrize("times", IRREGULAR.values(), ids=IRREGULAR)
@pytest.mark.parametrize("vcov", ["HAC", "DK"])
def test_the_default_lags_go_from_row_to_row(rows, times, vcov):
    scattered, counted = rows.assign(when=times), rows.assign(when=SCATTERED.argsort().argsort())
    fits = [sumsq.ols("y ~ x", data, time="when", vcov=vcov) for data in (scattered, counted)]
    assert fits[0].tidy().equals(fits[1].tidy())


@pytest.mark.parametrize("times", IRREGULAR.values(), ids=IRREGULAR)
def test_times_that_fit_no_grid_still_give_a_plain_fit(rows, times):
    same(sumsq.ols("y ~ x", rows.assign(when=times), time="when"), sumsq.ols("y ~ x", rows))


def series(times):
    rng = np.random.default_rng(1)
    return pd.DataFrame({"when": times, "x": rng.normal(size=len(times)), "y": rng.normal(size=len(times))})


WEEKDAYS = pd.bdate_range("2023-01-02", periods=250)


@pytest.mark.parametrize("extra", ["2023-06-10", "2023-06-11"], ids=["Saturday", "Sunday"])
def test_one_weekend_day_does_not_cost_every_monday_its_lag(extra):
    rows = series(WEEKDAYS.union(pd.to_datetime([extra])))
    fit = sumsq.ols("y ~ lag(x)", rows, time="when")
    far = (rows.when - pd.Timestamp(extra)).abs() > pd.Timedelta(days=2)
    lagged = (fit.fitted - fit.coef["Intercept"]) / fit.coef["lag(x)"]
    assert fit.n >= 249
    np.testing.assert_allclose(lagged[far], rows.x.shift()[far], atol=1e-9)


def test_a_missing_weekend_in_daily_data_is_a_gap():
    days = pd.date_range("2023-01-02", periods=70).drop(pd.to_datetime(["2023-01-14", "2023-01-15"]))
    assert sumsq.ols("y ~ lag(x)", series(days), time="when").n == 66


def test_a_holiday_among_weekdays_is_a_gap():
    assert sumsq.ols("y ~ lag(x)", series(WEEKDAYS.delete(101)), time="when").n == 247


@pytest.mark.parametrize(
    "times",
    [
        (2000 + np.arange(12), 2000 + 2 * np.arange(12)),
        (2000 + 2 * np.arange(12), 2000 + 5 * np.arange(12)),
        [pd.date_range("2000-01-01", periods=12, freq=step) for step in ("YS", "2YS")],
        [pd.date_range("2000-01-01", periods=12, freq=step) for step in ("MS", "QS")],
        [pd.date_range("2024-01-01", periods=30, freq=step) for step in ("D", "B")],
    ],
    ids=["1 and 2 years", "2 and 5 years", "yearly dates", "months and quarters", "days and weekdays"],
)
def test_each_group_has_the_step_that_it_would_have_alone(times):
    groups = {name: series(each).assign(g=name) for name, each in zip("ab", times, strict=True)}
    table = sumsq.by_group("y ~ lag(x)", pd.concat(groups.values(), ignore_index=True), by="g", time="when")
    for name, rows in groups.items():
        found = table.filter(pl.col("g") == name)
        assert found["n"].to_list() == [len(rows) - 1] * 2
        assert found["estimate"].to_list() == least_squares([rows.x.values[:-1]], rows.y.values[1:]).coef


def test_a_unit_of_a_panel_that_skips_years_has_gaps():
    rows = series([*range(2000, 2020), 2000, 2002, 2004]).assign(g=["a"] * 20 + ["b"] * 3)
    assert sumsq.ols("y ~ lag(x)", rows, time="when", panel="g").n == 19


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ lag(x) + g", {}),
        ("y ~ lag(x)", {"cluster": "g"}),
        ("y ~ lag(x) + C(g)", {}),
        ("y ~ lag(x) * g", {}),
        ("y ~ lead(x) + g", {}),
        ("diff(y) ~ x", {"cluster": "g"}),
        ("y ~ lag(x) | g", {}),
    ],
)
def test_lags_that_would_cross_units_ask_for_the_panel(rows, formula, options):
    with pytest.raises(SumsqError, match="panel="):
        sumsq.ols(formula, rows, **options)


@pytest.mark.parametrize("estimator", [sumsq.huber, sumsq.quantile, sumsq.ridge])
def test_other_estimators_ask_for_the_panel(rows, estimator):
    with pytest.raises(SumsqError, match="panel="):
        estimator("y ~ lag(x) + g", rows)


def test_the_command_asks_for_the_panel(rows, run, tmp_path):
    rows.to_csv(path := tmp_path / "rows.csv", index=False)
    result = run("fit", "y ~ lag(x) + g", path)
    assert result.code != 0 and "--panel" in result.err


def test_a_panel_or_a_time_settles_what_a_lag_follows(rows):
    assert sumsq.ols("y ~ lag(x) + g", rows, panel="g").coef["lag(x)"] == pytest.approx(0.378772, abs=5e-7)
    assert sumsq.ols("y ~ lag(x) + g", rows, time="t").coef["lag(x)"] == pytest.approx(0.823392, abs=5e-7)
    clustered = sumsq.ols("y ~ lag(x)", rows, cluster="g", panel="g")
    assert list(clustered.coef.values()) == least_squares([rows.x.values[:-3]], rows.y.values[3:]).coef


def test_the_summary_says_when_lags_go_by_the_order_of_the_rows(rows):
    def speaks_of_order(**options):
        return any(
            "lag" in note.lower() and "order" in note
            for note in sumsq.ols("y ~ lag(x)", rows, **options).notes
        )

    assert speaks_of_order() and speaks_of_order(panel="g") and not speaks_of_order(time="t")


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("part{}.csv", "part*.csv"),
        ("{}.csv", "*.csv"),
        ("run{}/rows.csv", "*/rows.csv"),
        ("p{:02}.csv", "p*"),
    ],
)
def test_numbers_in_file_names_sort_by_value(rows, name, pattern, tmp_path):
    for number in range(12):
        (path := tmp_path / name.format(number)).parent.mkdir(exist_ok=True)
        rows[2 * number : 2 * number + 2].to_csv(path, index=False)
    fit = sumsq.ols("y ~ lag(x)", str(tmp_path / pattern))
    assert list(fit.coef.values()) == least_squares([rows.x.values[:-1]], rows.y.values[1:]).coef


@pytest.mark.parametrize("name", ["part-{}.parquet", "month={}/rows.parquet"])
def test_numbers_in_a_folder_sort_by_value(rows, name, tmp_path):
    for number in range(12):
        (path := tmp_path / name.format(number)).parent.mkdir(exist_ok=True)
        rows[2 * number : 2 * number + 2].to_parquet(path, index=False)
    assert sumsq.read(tmp_path).to_polars()["t"].to_list() == list(range(24))


def test_a_list_of_files_keeps_the_order_that_it_is_given_in(rows, tmp_path):
    paths = [tmp_path / f"part{number}.csv" for number in (10, 2, 1)]
    for at, path in enumerate(paths):
        rows[8 * at : 8 * at + 8].to_csv(path, index=False)
    assert sumsq.read(paths).to_polars()["t"].to_list() == list(range(24))


@pytest.mark.parametrize("zone", ["Asia/Seoul", "Europe/Berlin"])
def test_the_table_as_it_is_read_keeps_its_zone(zone, tmp_path):
    frame = pd.DataFrame({"day": pd.date_range("2024-03-01", periods=3, tz=zone), "y": [1, 2, 4]})
    frame.to_csv(tmp_path / "d.csv", index=False)
    for data in (frame, tmp_path / "d.csv"):
        for table in (sumsq.read(data).to_polars(), sumsq.read(data).to_pandas()):
            assert [each.isoformat() for each in table["day"]] == [each.isoformat() for each in frame["day"]]


def test_a_week_53_that_other_units_have_is_a_gap():
    weeks = [202050, 202051, 202052, 202053, 202101, 202102]
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"u": np.repeat(list("abc"), 6), "t": weeks * 3, "x": rng.normal(size=18)})
    frame = frame.assign(y=rng.normal(size=18)).drop(index=9)
    assert sumsq.ols("y ~ lag(x)", frame, time="t", panel="u").n == 13


@pytest.mark.parametrize("first", ["2024-01-01", "2024-01-06"])
def test_units_that_report_on_different_days_share_their_week(first):
    unit, week = np.divmod(np.arange(800), 40)
    x, y = np.random.default_rng(0).normal(size=(2, 800))
    data = {"x": x, "y": y, "u": unit, "k": week, "t": np.datetime64(first) + 7 * week + unit % 5}
    by_date, by_count = (sumsq.ols("y ~ x | u", data, time=t, panel="u", vcov="DK", lags=1) for t in "tk")
    assert by_date.se == by_count.se


@pytest.mark.parametrize("times", [np.arange(24), 202001 + np.arange(24) // 12 * 88 + np.arange(24)])
def test_rows_with_no_time_at_all(towns, times):
    fit = sumsq.ols("y ~ lag(x)", towns | {"t": times}, time="t")
    assert np.isnan(fit.predict(towns | {"t": np.full(24, np.nan)})).all()
    with pytest.raises(sumsq.SumsqError):
        sumsq.ols("y ~ lag(x)", towns | {"t": np.full(24, np.nan)}, time="t")


def test_conditions_on_two_clocks_do_not_merge(towns):
    frame = pd.DataFrame(
        towns | {"t": pd.date_range("2024-03-10 12:00", periods=24, freq="h", tz="Asia/Seoul")}
    )
    parts = frame[::2], frame[1::2].assign(t=lambda d: d.t.dt.tz_convert("UTC"))
    first, second = (sumsq.ols("y ~ I(t >= '2024-03-11')", part) for part in parts)
    with pytest.raises(sumsq.SumsqError, match="different zones"):
        first.merge(second)


def test_the_step_of_a_long_series_with_late_stamps():
    rng = np.random.default_rng(0)
    count, (x, y) = np.arange(100_000), rng.normal(size=(2, 100_000))
    stamps = np.datetime64("2020-01-01T00:00:00") + 3600 * count + rng.integers(0, 3, 100_000)
    data = {"x": x, "y": y, "count": count, "t": stamps}
    by_clock, by_count = (sumsq.ols("y ~ lag(x)", data, time=time) for time in ("t", "count"))
    assert (by_clock.n, by_clock.coef) == (99_999, by_count.coef)


@pytest.mark.parametrize(("year", "periods"), [(100, [10, 20]), (10, [1, 2, 3]), (100, [10, 20, 30])])
def test_codes_of_semesters_and_trimesters(towns, year, periods):
    codes = [each * year + period for each in range(2005, 2017) for period in periods][:24]
    coded, counted = (sumsq.ols("y ~ lag(x)", data, time="t") for data in (towns | {"t": codes}, towns))
    assert (coded.n, coded.coef) == (23, counted.coef)
    assert "year" in str(coded)


@pytest.mark.parametrize("files", [1, 2])
def test_offsets_that_vary_cannot_place_a_later_time_without_one(towns, tmp_path, files):
    frame = pd.DataFrame(towns | {"t": pd.date_range("2024-03-20", periods=24, tz="Europe/Berlin")})
    for number, part in enumerate([frame] if files == 1 else [frame[:12], frame[12:]]):
        part.to_csv(tmp_path / f"d{number}.csv", index=False)
    sumsq.ols("y ~ t", tmp_path / "d*.csv").save(tmp_path / "m.json")
    fit, expected = sumsq.load(tmp_path / "m.json"), sumsq.ols("y ~ t", frame).predict({"t": ["2024-07-01"]})
    assert fit.predict({"t": ["2024-07-01T00:00+02:00"]}) == expected
    with pytest.raises(sumsq.SumsqError, match="has no offset"):
        fit.predict({"t": ["2024-07-01"]})
    with pytest.raises(sumsq.SumsqError, match="has no offset"):
        fit.means(at={"t": "2024-07-01"})
    assert sumsq.read(tmp_path / "d*.csv").to_polars()["t"].dtype.time_zone == "UTC"


@pytest.mark.parametrize(
    ("frequency", "spelling"),
    [("MS", "%y%m"), ("MS", "%y.%m"), ("D", "%y%m%d"), ("B", "%y%m%d"), ("MS", "%y%m%d")],
)
@pytest.mark.parametrize("year", [2023, 2005, 2009, 1987])
def test_codes_with_no_century(towns, frequency, spelling, year):
    codes = pd.to_numeric(pd.date_range(f"{year}-12-20", periods=24, freq=frequency).strftime(spelling))
    data = towns | {"code": codes.to_numpy()}
    fit = sumsq.ols("y ~ x", data, time="code", vcov="HAC", lags=2)
    assert fit.se["x"] == pytest.approx(0.348888, abs=5e-7)
    assert sumsq.ols("y ~ lag(x)", data, time="code").n == 23


@pytest.mark.parametrize("first", [1, 101, 2001, 100101])
def test_a_count_that_could_be_a_code_stays_a_number(towns, first):
    data = {name: column[:12] for name, column in towns.items()} | {"t": first + np.arange(12)}
    assert "steps of" not in str(sumsq.ols("y ~ lag(x)", data, time="t"))


@pytest.mark.parametrize("spelling", ["%y%m", "%y%m%d"])
def test_codes_that_run_into_2000_are_refused(towns, spelling):
    codes = pd.to_numeric(pd.date_range("1999-01-01", periods=24, freq="MS").strftime(spelling))
    with pytest.raises(sumsq.SumsqError, match="Write the years in full"):
        sumsq.ols("y ~ lag(x)", towns | {"t": codes.to_numpy()}, time="t")


@pytest.mark.parametrize(
    ("times", "lag", "n"),
    [
        ([2004, 2008, 2012, 2016, 2021, 2025], 1, 16),
        ([10, 20, 30, 110, 120, 130], 1, 16),
        ([1903, 1904, 1905, 2003, 2004, 2005], 12, 12),
    ],
)
def test_numbers_are_codes_only_if_they_show_it(towns, times, lag, n):
    assert sumsq.ols(f"y ~ lag(x, {lag})", towns | {"t": times * 4}, time="t", panel="town").n == n


@pytest.mark.parametrize("zone", ["Europe/London", "Europe/Berlin"])
@pytest.mark.parametrize("way", [1, -1])
def test_files_of_winter_and_of_summer_keep_their_own_clocks(towns, tmp_path, zone, way):
    frame = pd.DataFrame(towns | {"t": pd.date_range("2024-03-20", periods=24, tz=zone)})
    files = [tmp_path / "winter.csv", tmp_path / "summer.csv"]
    for path, part in zip(files, (frame[:12], frame[12:]), strict=True):
        part.to_csv(path, index=False)
    subset = 't >= "2024-03-22" & t <= "2024-03-25" | t >= "2024-04-09"'
    first, second = (sumsq.ols("y ~ x", path, subset=subset) for path in files[::way])
    assert sumsq.ols("y ~ x", files[::way], subset=subset).n == first.merge(second).n == 8
