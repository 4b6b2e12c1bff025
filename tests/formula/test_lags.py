"""lag, lead and diff, beside columns that were looked up by hand."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

import sumsq
from sumsq import SumsqError
from sumsq.cli import main
from sumsq.passes import in_memory

pytestmark = pytest.mark.filterwarnings("ignore:.*left out")
PANEL = {"time": "t", "panel": "firm"}


def panel(seed=0):
    """Shuffled, with gaps and missing cells. x_1 is the x of the period before, and x_n that of the next."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame([(f, t) for f in "abcde" for t in range(-3, 15)], columns=["firm", "t"])
    rows = rows.assign(x=rng.uniform(1, 9, 90), y=rng.normal(size=90), g=rng.choice(["u", "v"], 90))
    rows.loc[rng.choice(90, 3), "x"] = np.nan
    rows = rows.sample(frac=0.9, random_state=seed).reset_index(drop=True)
    for name in "xyg":
        known = dict(zip(zip(rows.firm, rows.t, strict=True), rows[name], strict=True))
        for suffix, steps in ("1", 1), ("2", 2), ("n", -1):
            rows[f"{name}_{suffix}"] = [known.get(key) for key in zip(rows.firm, rows.t - steps, strict=True)]
    return rows


def same(one, other):
    assert (one.n, one.sse, list(one.coef.values())) == (other.n, other.sse, list(other.coef.values()))


@pytest.mark.parametrize(
    ("lagged", "by_hand"),
    [
        ("y ~ lag(x) + lag(x, 2) + lead(x)", "y ~ x_1 + x_2 + x_n"),
        ("y ~ lag(x, -1:2)", "y ~ x_n + x + x_1 + x_2"),
        ("diff(y) ~ diff(x, k=2) + lag(lag(y))", "I(y - y_1) ~ I(x - x_2) + y_2"),
        ("lead(y) ~ lag(log(x)) + sqrt(lag(x, 2))", "y_n ~ log(x_1) + sqrt(x_2)"),
        ("y ~ diff(diff(x)) + diff(x)^2", "y ~ I(x - 2*x_1 + x_2) + I((x - x_1)^2)"),
        ("y ~ abs(diff(x)) + lag(abs(diff(x)))", "y ~ abs(x - x_1) + abs(x_1 - x_2)"),
        ("y ~ lag(g) * x + lead(g == 'u')", "y ~ g_1 * x + I(g_n == 'u')"),
        ("y ~ scale(lag(x)) + ns(diff(x), df=2) | firm", "y ~ scale(x_1) + ns(x - x_1, df=2) | firm"),
    ],
)
def test_lags_go_by_time_within_units(lagged, by_hand):
    rows = panel()
    fit, expected = sumsq.ols(lagged, rows, **PANEL), sumsq.ols(by_hand, rows)
    same(fit, expected)
    np.testing.assert_array_equal(fit.residuals, expected.residuals)
    np.testing.assert_array_equal(fit.predict(rows[::-1]), expected.predict(rows[::-1]))
    assert fit.augment().equals(expected.augment())
    assert fit.score(rows).equals(expected.score(rows))
    same(sumsq.ols(lagged, (rows[at : at + 7] for at in range(0, len(rows), 7)), **PANEL), expected)


def test_terms_are_named_as_they_are_written():
    fit = sumsq.ols("y ~ lag(x) + lag(y,2) + diff(log(x)) + lead(x, 1:2) + lag(g)", panel(), **PANEL)
    names = ["lag(x)", "lag(y, 2)", "diff(log(x))", "lead(x, 1)", "lead(x, 2)", "lag(g)[v]"]
    assert list(fit.coef) == ["Intercept", *names]


def test_lags_come_before_the_subset_and_serve_in_it_and_in_weights():
    rows = panel(1)
    fit = sumsq.ols("y ~ lag(x)", rows, subset="t > 2 & lead(x) > 2", weights="lag(x, 2)", **PANEL)
    same(fit, sumsq.ols("y ~ x_1", rows, subset="t > 2 & x_n > 2", weights="x_2"))


def test_with_no_time_lags_go_by_row_across_batches():
    rows = panel(2)
    batches = [rows[at : at + 4] for at in range(0, len(rows), 4)]
    same(sumsq.ols("y ~ lag(x, 5)", iter(batches)), sumsq.ols("y ~ z", rows.assign(z=rows.x.shift(5))))
    within = rows.assign(z=rows.groupby("firm").x.shift(-1))
    same(sumsq.ols("y ~ lead(x)", iter(batches), panel="firm"), sumsq.ols("y ~ z", within))


def test_a_row_with_no_time_or_unit_has_no_lag_and_is_none():
    rows = {"t": [1, 2, None, 3, 4, 4, 5], "u": [*"aaaa", None, *"aa"], "x": [1, 2, 50, 4, 60, 8, 16]}
    fit = sumsq.ols("x ~ lag(x)", rows, time="t", panel="u")
    assert (fit.n, fit.coef["lag(x)"], fit.sse) == (4, 2, 0)


def dates(frequency, **options):
    return pd.date_range("2019-01-01", periods=40, freq=frequency, **options)


@pytest.mark.parametrize(
    ("times", "step"),
    [
        (dates("YE"), "1 year"),
        (dates("BYE"), "1 year"),
        (dates("QS"), "1 quarter"),
        (dates("ME"), "1 month"),
        (dates("BME"), "1 month"),
        (dates("MS", tz="Asia/Seoul"), "1 month"),
        (dates("MS", tz="Europe/London"), "1 month"),
        (dates("28D"), "4 weeks"),
        (dates("W"), "1 week"),
        (dates("W-FRI") - pd.to_timedelta((np.arange(40) == 5) * 1, "D"), "1 week"),
        (dates("D"), "1 day"),
        (dates("D", tz="America/New_York") + pd.DateOffset(days=50), "1 day"),
        (dates("B"), "1 day from Monday to Friday"),
        (dates("15min"), "15 minutes"),
        (pd.to_timedelta(np.arange(40), "h"), "1 hour"),
        (dates("MS").strftime("%Y%m").astype(int), "1 month"),
        (dates("MS").strftime("%Y.%m").astype(float), "1 month"),
        (dates("D").strftime("%Y%m%d").astype(int), "1 day"),
        (1800 + 5 * np.arange(40), "5"),
        (np.round(2019 + np.arange(40) / 12, 3), "0.0833333"),
        (10**18 + 3 * np.arange(40), "3"),
    ],
)
def test_a_step_is_what_the_times_show(times, step, tmp_path):
    rng = np.random.default_rng(3)
    rows = pd.DataFrame(
        {"when": times, "count": range(40), "x": rng.normal(size=40), "y": rng.normal(size=40)}
    )
    rows = rows.drop(index=[9, 20, 21]).sample(frac=1, random_state=0)
    for kind in "HAC", "DK":
        fit, counted = (sumsq.ols("y ~ lag(x)", rows, time=t, vcov=kind, lags=2) for t in ("when", "count"))
        assert (fit.n, fit.coef, fit.se) == (34, counted.coef, counted.se)
        plain = (sumsq.ols("y ~ x", rows, time=t, vcov=kind, lags=2).se for t in ("when", "count"))
        assert next(plain) == next(plain)
    fit.save(tmp_path / "m.json")
    loaded = sumsq.load(tmp_path / "m.json")
    assert f"Lags count in 'when', in steps of {step}." in loaded.notes
    assert f"2 lags of {step}" in " ".join(str(loaded.summary()).split())
    # New rows count in the fit's steps, and not in their own.
    assert np.isnan(loaded.predict(rows[rows["count"] % 2 == 0])).all()
    np.testing.assert_array_equal(loaded.predict(rows), counted.predict(rows))


def test_firms_may_close_their_years_in_different_months():
    ends = [f"{year}-{day}" for day in ("06-30", "12-31") for year in (2019, 2020, 2021)]
    rows = {"end": pd.to_datetime(ends), "firm": [*"aaabbb"], "x": [1, 3, 9, 2, 6, 18]}
    fit = sumsq.ols("x ~ lag(x)", rows, time="end", panel="firm")
    assert (fit.n, fit.coef["lag(x)"]) == (4, 3)


def test_a_forecast_can_be_given_its_lag():
    fit = sumsq.ols("x ~ lag(x)", {"x": [1, 3, 7, 15]})
    assert fit.predict({"lag(x)": 15}).tolist() == [31]


@pytest.mark.parametrize("estimator", [sumsq.huber, sumsq.quantile, sumsq.ridge, sumsq.lasso])
def test_other_estimators_have_lags(estimator):
    rows = panel(4)
    same(estimator("y ~ lag(x)", rows, **PANEL), estimator("y ~ x_1", rows))
    with pytest.raises(SumsqError, match="no effect"):
        estimator("y ~ x", rows, **PANEL)


def test_groups_and_windows_lag_within_their_groups():
    rows = panel(5)
    expected = sumsq.by_group("y ~ x_1", rows, by="firm")
    assert sumsq.by_group("y ~ lag(x)", rows, by="firm", time="t").drop("term").equals(expected.drop("term"))
    expected = sumsq.by_group("y ~ x_1", rows, by="g")
    assert sumsq.by_group("y ~ lag(x)", rows, by="g", **PANEL).drop("term").equals(expected.drop("term"))
    found, expected = (sumsq.rolling(f, rows, 8, by="firm", time="t") for f in ("y ~ lag(x)", "y ~ x_1"))
    assert found.drop("term").equals(expected.drop("term"))


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ lag(x)", {"time": "t"}, "twice, at row .*panel="),
        ("y ~ x", {"time": "t", "vcov": "HAC"}, "twice, at row .*panel="),
        ("y ~ x", {"time": "t", "panel": "g"}, r"'t' is -?\d+ twice where 'g' is '[uv]'"),
        ("y ~ lag(x) | firm", {}, "from one level into the next"),
        ("y ~ x | firm + g", {"vcov": "HAC"}, "which of 'firm', 'g' is the unit"),
        ("y ~ x", {"vcov": "DK"}, "time="),
        ("y ~ x", {"vcov": "DK", "time": "t", "lags": 18}, "18 periods"),
        ("y ~ lag(x)", {"one_pass": True}, "one_pass"),
        ("y ~ lag(x)", {"time": "g"}, "'g'"),
        ("y ~ lag(scale(x))", {}, r"scale\(lag\(x\)\)"),
        ("y ~ log(lag(x, 1:2))", {}, "Several lags"),
        ("y ~ lag(x, 1.5)", {}, "whole number"),
        ("y ~ diff(g)", {}, "'g'"),
    ],
)
def test_refusals(formula, options, words):
    with pytest.raises(SumsqError, match=words):
        sumsq.ols(formula, panel(), **options)


def test_what_would_need_other_rows_is_refused():
    fit, other = (sumsq.ols("y ~ lag(x)", panel(seed), **PANEL) for seed in (0, 1))
    for combine in (lambda: fit.update(panel(1)), lambda: fit.merge(other)):
        with pytest.raises(SumsqError, match="cannot be updated or merged"):
            combine()
    with pytest.raises(SumsqError, match="Fit it again"):
        fit.with_vcov("HAC", panel="g")


def test_too_many_rows_are_refused(monkeypatch):
    monkeypatch.setattr(in_memory, "MAX_NUMBERS", 200)
    for formula, vcov in ("y ~ lag(x)", None), ("y ~ x", "HAC"):
        with pytest.raises(SumsqError, match="allows 33 rows"):
            sumsq.ols(formula, panel(), vcov=vcov, **PANEL)
    assert sumsq.ols("y ~ t", panel(), vcov="DK", **PANEL).n == 81


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + day", {"vcov": "HAC"}),
        ("y ~ x + day | g", {"vcov": "HAC"}),
        ("y ~ x | g + day", {"vcov": "HAC"}),
        ("y ~ lag(x) + day", {}),
    ],
)
def test_dates_out_of_order_ask_for_time(formula, options):
    rows = panel().query("firm == 'a' and x > 0").assign(day=lambda d: pd.to_datetime(d.t, unit="D"))
    if "|" in formula:
        rows = pd.concat([rows.assign(g="u"), rows.assign(g="v", y=rows.x.fillna(0) ** 2, x=rows.y)])
    with pytest.raises(SumsqError, match=r"'day' are out of order at row \d+.*time="):
        sumsq.ols(formula, rows, **options)
    in_order = sumsq.ols(formula, rows.sort_values("day"), **options)
    if "|" not in formula:  # with no gaps to tell them apart
        full = rows.assign(day=pd.to_datetime(rows.t.rank(), unit="D"))
        by_row = sumsq.ols(formula, full.sort_values("day"), **options)
        assert sumsq.ols(formula, full, time="day", **options).se == by_row.se
    assert in_order.se["x" if options else "lag(x)"] > 0


def test_an_effect_of_the_season_is_no_unit():
    rng = np.random.default_rng(6)
    rows = pd.DataFrame({"t": range(60), "season": np.arange(60) % 4, "x": rng.normal(size=60)})
    rows["y"] = rng.normal(size=60).cumsum()
    found = sumsq.ols("y ~ x | season", rows, time="t", vcov="HAC", lags=3).se["x"]
    assert found == pytest.approx(sumsq.ols("y ~ x + C(season)", rows, vcov="HAC", lags=3).se["x"], rel=1e-10)


def test_uneven_times_still_order_the_serial_tests():
    rows = pd.DataFrame(np.random.default_rng(7).normal(size=(30, 3)), columns=["t", "x", "y"])
    expected = sumsq.ols("y ~ x", rows.sort_values("t")).diagnostics()["statistic"].to_list()
    assert sumsq.ols("y ~ x", rows, time="t").diagnostics()["statistic"].to_list() == pytest.approx(expected)
    for kind in "HAC", "DK":
        with pytest.raises(SumsqError, match="not a whole count of steps"):
            sumsq.ols("y ~ x", rows, time="t", vcov=kind)


def test_an_update_with_no_lags_needs_no_time(tmp_path):
    fit = sumsq.ols("y ~ x", panel(), **PANEL).update(panel(1)[["x", "y"]])
    fit.save(tmp_path / "m.json")
    same(sumsq.load(tmp_path / "m.json"), sumsq.ols("y ~ x", pd.concat([panel(), panel(1)])))


def test_the_command_line(tmp_path, capsys):
    rows, data, model = panel(), str(tmp_path / "p.csv"), str(tmp_path / "m.json")
    rows.to_csv(data, index=False)
    main(["fit", "y ~ lag(x)", data, "--time", "t", "--panel", "firm", "--vcov", "DK", "--save", model])
    assert "Driscoll–Kraay" in capsys.readouterr().out
    expected = sumsq.ols("y ~ x_1", rows, vcov="DK", **PANEL)
    assert list(sumsq.load(model).se.values()) == list(expected.se.values())
    main(["predict", model, data])
    found = pl.read_csv(io.StringIO(capsys.readouterr().out))
    np.testing.assert_array_equal(found["fit"].to_numpy(), expected.predict(rows))
