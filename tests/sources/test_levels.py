"""A level is spelled one way from every source, and its twins are told of in every role."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest

import sumsq
from sumsq import SumsqError, SumsqWarning

pytestmark = pytest.mark.filterwarnings("error::sumsq.SumsqWarning")

ROLES = {
    "term": lambda data: sumsq.ols("y ~ x + g", data),
    "effect": lambda data: sumsq.ols("y ~ x | g", data),
    "second effect": lambda data: sumsq.ols("y ~ x | w + g", data),
    "combined effect": lambda data: sumsq.ols("y ~ x | g^h", data),
    "cluster": lambda data: sumsq.ols("y ~ x", data, cluster="g"),
    "later cluster": lambda data: sumsq.ols("y ~ x", data).with_vcov(cluster="g"),
    "by": lambda data: sumsq.by_group("y ~ x", data, by="g"),
    "cluster within by": lambda data: sumsq.by_group("y ~ x", data, by="h", cluster="g"),
    "rolling by": lambda data: sumsq.rolling("y ~ x", data, 3, by="g"),
    "panel": lambda data: sumsq.ols("y ~ x", data, panel="g", vcov="HAC", lags=1),
    "panel of a lag": lambda data: sumsq.ols("y ~ lag(x)", data, panel="g"),
    "subset": lambda data: sumsq.ols("y ~ x", data, subset='g != "a"'),
    "condition": lambda data: sumsq.ols('y ~ x + I(g == "a")', data),
    "instrument": lambda data: sumsq.ols("y ~ 1 | x ~ t + g", data),
    "subset of huber": lambda data: sumsq.huber("y ~ x", data, subset='g != "a"'),
    "effect of ridge": lambda data: sumsq.ridge("y ~ x | g", data, alpha=1),
}
roles = pytest.mark.parametrize("fit", ROLES.values(), ids=ROLES)
FRAMES = {
    "dict": lambda rows: {name: rows[name].tolist() for name in rows},
    "pandas": lambda rows: rows,
    "categorical": lambda rows: rows.astype({"g": "category"}),
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "batches": lambda rows: [rows[:12], rows[12:]],
}


@pytest.fixture
def rows(towns):
    return pd.DataFrame(towns)


@pytest.fixture
def twins(rows):
    return rows.assign(g=rows.g.where(rows.t < 12, rows.g.str.upper()))


def warned(action):
    """The text of every warning."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        action()
    return " ".join(str(each.message) for each in caught if issubclass(each.category, SumsqWarning))


def written(rows, form):
    if form in ("sav", "dta"):
        getattr(pyreadstat, f"write_{form}")(rows, "rows")
    else:
        getattr(rows, f"to_{form}")("rows", index=False)
    return "rows"


@roles
def test_twin_levels_in_a_frame_get_a_warning_in_every_role(twins, fit):
    text = warned(lambda: fit(twins))
    assert "'A'" in text and "'a'" in text


@roles
def test_twin_levels_in_a_file_get_the_question_in_every_role(twins, fit, saved):
    with pytest.raises(SumsqError, match="--levels"):
        fit(saved(twins.to_csv(index=False)))


@roles
def test_clean_levels_get_no_word_in_any_role(rows, fit):
    assert "'a'" not in warned(lambda: fit(rows))


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_twin_levels_of_any_frame_are_told_of_and_kept_apart(twins, frame):
    with pytest.warns(SumsqWarning, match="'A'"):
        fit = sumsq.ols("y ~ x | g", frame(twins))
    assert fit.coef["x"] == pytest.approx(0.605678, abs=5e-7)


@pytest.mark.parametrize("twin", ["North.", "Ｎｏｒｔｈ", "NORTH"])
def test_other_twins_of_an_effect_get_the_warning(rows, twin):
    with pytest.warns(SumsqWarning, match=twin):
        sumsq.ols("y ~ x | g", rows.assign(g=np.resize(["North", "South", twin], 24)))


@pytest.mark.parametrize(("answer", "slope"), [("merge", 0.482384), ("keep", 0.605678)])
def test_an_answer_about_twins_ends_the_matter(twins, answer, slope, saved):
    fit = sumsq.ols("y ~ x | g", sumsq.read(saved(twins.to_csv(index=False)), levels=answer))
    assert fit.coef["x"] == pytest.approx(slope, abs=5e-7)


def test_genotypes_are_no_twins_as_an_effect(rows):
    fit = sumsq.ols("y ~ x | g", rows.assign(g=np.resize(["AA", "Aa", "aa"], 24)))
    assert fit.coef["x"] == pytest.approx(0.482384, abs=5e-7)


def test_twins_in_a_column_that_is_not_used_get_no_word(twins):
    assert sumsq.ols("y ~ x | h", twins).n == 24


@pytest.mark.parametrize("formula", ["y ~ x | g", "y ~ x + g", "y ~ x | g + w"])
@pytest.mark.parametrize("way", ["update", "merge", "saved"])
def test_twins_that_meet_in_an_update_or_a_merge_get_the_warning(twins, formula, way, tmp_path):
    first, second = (sumsq.ols(formula, part) for part in (twins[:12], twins[12:]))
    if way == "saved":
        first.save(tmp_path / "m.json")
        first = sumsq.load(tmp_path / "m.json")
    with pytest.warns(SumsqWarning, match="'A'"):
        first.merge(second) if way == "merge" else first.update(twins[12:])


def test_the_command_tells_of_twins_that_an_update_brings(twins, saved, run):
    first, second = (saved(twins[at : at + 12].to_csv(index=False), f"{at}.csv") for at in (0, 12))
    assert run("fit", "y ~ x | g", first, "--save", "m.json").code == 0
    result = run("update", "m.json", second)
    assert "'A'" in result.out + result.err


@pytest.mark.parametrize("level", ["WD ", " WD", "WD\t", "W  D", "WD\N{NO-BREAK SPACE}"])
@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ x | g"])
def test_a_level_with_stray_space_is_the_same_in_a_frame_and_in_its_csv(rows, level, formula, saved):
    expected = sumsq.ols(formula, rows).fitted
    rows = rows.assign(g=rows.g.replace("c", level))
    path = saved(rows.to_csv(index=False))
    np.testing.assert_allclose(sumsq.ols(formula, rows).predict(path), expected, rtol=1e-12)
    np.testing.assert_allclose(sumsq.ols(formula, path).predict(rows), expected, rtol=1e-12)


@pytest.mark.parametrize("source", [*FRAMES, "csv", "parquet", "feather", "sav", "dta"])
@pytest.mark.parametrize("spelling", ["New  York", "New York ", " New York"])
def test_stray_space_makes_no_level_of_its_own(rows, source, spelling, saved):
    clean = rows.assign(g=rows.g.replace({"a": "Boston", "b": "New York", "c": "Salem"}))
    rows = clean.assign(g=clean.g.where(~clean.t.isin([4, 19]), spelling))
    if source == "feather":
        rows.to_feather(data := "rows")
    else:
        data = FRAMES[source](rows) if source in FRAMES else written(rows, source)
    assert dict(sumsq.ols("y ~ x + g", data).coef) == dict(sumsq.ols("y ~ x + g", clean).coef)


@pytest.mark.parametrize("spelling", ["WD", "WD "])
def test_a_level_with_a_trailing_space_can_be_named_either_way(rows, spelling):
    spaced = rows.assign(g=rows.g.replace("c", "WD "))
    assert sumsq.ols("y ~ x", spaced, subset=f'g != "{spelling}"').n == 16
    assert sumsq.ols(f'y ~ C(g, ref="{spelling}")', spaced).coef["Intercept"] == rows.y[2::3].mean()


def test_a_space_within_a_level_still_tells_it_from_others(rows):
    fit = sumsq.ols("y ~ g", rows.assign(g=np.resize(["1 12", "11 3", "New York"], 24)))
    assert list(fit.coef) == ["Intercept", "g[11 3]", "g[New York]"]


TIMES = {
    "quarters": pd.period_range("2020Q1", periods=6, freq="Q"),
    "months": pd.period_range("2020-01", periods=6, freq="M"),
    "years": pd.period_range("2020", periods=6, freq="Y"),
    "days": pd.period_range("2020-01-01", periods=6, freq="D"),
    "Seoul midnights": pd.date_range("2024-03-01", periods=6, tz="Asia/Seoul"),
    "Berlin midnights": pd.date_range("2024-03-28", periods=6, tz="Europe/Berlin"),
    "New York hours": pd.date_range("2024-03-01 09:00", periods=6, freq="h", tz="America/New_York"),
    "plain dates": pd.date_range("2024-03-01", periods=6),
}


@pytest.mark.parametrize("times", TIMES.values(), ids=TIMES)
def test_times_as_levels_are_spelled_alike_from_parquet_and_csv(rows, times, saved):
    if isinstance(times, pd.PeriodIndex) and pl.__version__.startswith("1.35"):
        pytest.skip("this polars cannot open a file that holds periods")
    rows = rows.assign(when=times[np.arange(24) % 6], code=np.arange(24) % 6)
    rows[:12].to_parquet("a.parquet", index=False)
    later = saved(rows[12:].to_csv(index=False))
    expected, first = sumsq.ols("y ~ x | code", rows), sumsq.ols("y ~ x | when", "a.parquet")
    for fit in sumsq.ols("y ~ x | when", ["a.parquet", later]), first.update(later):
        assert (len(fit.effects()), fit.coef) == (6, expected.coef)
    sources = rows, "a.parquet", later
    assert len({tuple(sumsq.ols("y ~ C(when)", source).coef) for source in sources}) == 1


@pytest.mark.parametrize(
    ("subset", "nearest"),
    [
        ('g != "A"', "a"),
        ('g == "b" | g == "C"', "c"),
        ('h != "V"', "v"),
        ('city != "Bostn"', "Boston"),
        ('"salem" != city', "Salem"),
    ],
)
@pytest.mark.parametrize("source", ["frame", "csv"])
def test_a_condition_on_a_level_that_no_row_has_names_the_nearest(rows, subset, nearest, source, saved):
    rows = rows.assign(city=np.resize(["Boston", "Salem"], 24))
    with pytest.warns(SumsqWarning, match=f"'{nearest}'"):
        sumsq.ols("y ~ x", rows if source == "frame" else written(rows, source), subset=subset)


@pytest.mark.parametrize(
    "fit",
    [sumsq.huber, sumsq.quantile, lambda *given, subset: sumsq.by_group(*given, by="h", subset=subset)],
    ids=["huber", "quantile", "by_group"],
)
def test_other_estimators_name_the_nearest_level(rows, fit):
    assert "'a'" in warned(lambda: fit("y ~ x", rows, subset='g != "A"'))


def test_the_command_names_the_nearest_level(rows, saved, run):
    result = run("fit", "y ~ x", written(rows, "csv"), "--subset", 'g != "A"')
    assert result.code == 0 and "'a'" in result.out + result.err


def test_a_level_that_only_some_batches_have_gets_no_word(rows):
    assert sumsq.ols("y ~ x", iter([rows[:12], rows[12:]]), subset='h != "v"').n == 12
    assert sumsq.ols("y ~ x", rows[12:], subset='town != "r"').update(rows[:12]).n == 18


@pytest.mark.parametrize(("levels", "mark"), [(["EU", "AS", "NA"], "NA"), (["+", "++", "-"], "-")])
def test_a_mark_that_was_a_level_is_one_in_a_later_file_too(levels, mark, tmp_path):
    rows = "".join(f"{levels[i % 3]},{i}\n" for i in range(9))
    (first := tmp_path / "first.csv").write_text(f"g,y\n{rows}")
    (later := tmp_path / "later.csv").write_text(f"id,g\n1,{mark}\n2,{mark}\n")
    sumsq.ols("y ~ g", first).save(tmp_path / "m.json")
    with pytest.warns(sumsq.SumsqWarning, match="read as a level"):
        assert list(sumsq.load(tmp_path / "m.json").predict(later)) == [5, 5]
