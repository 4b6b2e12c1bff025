"""`cross_validate`, against fitting each fold's other rows by hand."""

import json
import pickle

import numpy as np
import polars as pl
import pytest

import sumsq
from sumsq.estimators.validation.folds import dealt

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")


@pytest.fixture(scope="module")
def rows():
    rng, n = np.random.default_rng(5), 90
    x, z, u, noise = rng.normal(size=(4, n))
    columns = {"x": x, "z": z, "u": u, "p": z + noise, "w": rng.uniform(1, 2, n), "f": rng.integers(1, 4, n)}
    columns |= {"y": 20 + x + 3 * np.maximum(x, 0) + 0.2 * z + noise, "g": rng.choice(list("abc"), n)}
    columns |= {"site": np.arange(n) % 6, "t": np.arange(n) // 6}
    return pl.DataFrame(columns).with_columns(u=pl.when(pl.col("x") < 2).then("u"))[rng.permutation(n)]


MODELS = {
    "plain": lambda d: sumsq.ols("y ~ x + u + g", d),
    "knots": lambda d: sumsq.ols("y ~ ns(x, 3) + scale(u)", d),
    "effect": lambda d: sumsq.ols("y ~ x + u | g", d),
    "instruments": lambda d: sumsq.ols("y ~ x + u | p ~ z", d),
    "bounded": lambda d: sumsq.ols("y ~ x + u", d, subject_to="u >= 0"),
    "clustered": lambda d: sumsq.ols("y ~ x + u + offset(z)", d, cluster="g"),
    "median": lambda d: sumsq.quantile("y ~ x + u", d),
    "huber": lambda d: sumsq.huber("y ~ x + u", d),
    "ridge": lambda d: sumsq.ridge("y ~ x + u + g", d, alpha=0.3, keep="x"),
    "chosen penalty": lambda d: sumsq.lasso("y ~ x + z + u + g", d, alpha=[0.001, 0.03, 0.1, 0.3], folds=3),
    "descent": lambda d: sumsq.gradient_descent("y ~ x + u", d),
    "chosen terms": lambda d: sumsq.select("y ~ x + z + u + g + p", d.drop_nulls(), by="aic"),
    "chosen knots": lambda d: sumsq.select("y ~ ns(x, 2) + z + u + g", d.drop_nulls(), method="backward"),
    "deming": lambda d: sumsq.deming("y ~ x", d, ratio=2),
    "segmented": lambda d: sumsq.segmented("y ~ x + u", d, along="x"),
}


def pooled(fitting, rows, parts, scale="model"):
    scores = pl.concat(fitting(rows.filter(fitted)).score(rows.filter(held), scale) for fitted, held in parts)
    return [scores["n"].sum(), *(np.average(scores[name], weights=scores["n"]) for name in ("mse", "mae"))]


@pytest.mark.parametrize("name", MODELS)
def test_whole_groups_are_held_out_and_all_is_chosen_again(rows, name):
    parts = [(pl.col("site") != site, pl.col("site") == site) for site in range(6)]
    table = MODELS[name](rows).cross_validate(groups="site")
    kept = rows.drop_nulls() if name.startswith("chosen") else rows
    assert table.select("n", "mse", "mae").row(0) == pytest.approx(
        pooled(MODELS[name], kept, parts), rel=1e-8
    )


def test_random_folds_are_even_and_follow_the_seed(rows):
    fit = MODELS["plain"](rows)
    plan = dealt(fit._result, 4, None, 7)
    assert np.ptp([plan.held_out(fold).sum() for fold in range(4)]) <= 1
    parts = [(plan.fitted(fold) > 0, plan.held_out(fold) > 0) for fold in range(4)]
    table = fit.cross_validate(4, seed=7)
    assert table.select("n", "mse", "mae").row(0) == pytest.approx(
        pooled(MODELS["plain"], rows, parts), rel=1e-12
    )
    assert table["mse"][0] != fit.cross_validate(4)["mse"][0]


def test_a_fold_for_each_row_gives_press(rows):
    fit = sumsq.ols("y ~ x + u + g", rows, weights="w")
    assert fit.cross_validate(fit.n)["mse"][0] == pytest.approx(
        fit.press / rows.drop_nulls()["w"].sum(), rel=1e-12
    )


def test_frequencies_are_repeated_rows(rows):
    repeated = rows[np.repeat(np.arange(rows.height), rows["f"])]
    for options in {"groups": "site"}, {"folds": repeated.height}:
        counted = sumsq.ols("y ~ x", rows, freq="f").cross_validate(**options)
        assert counted.row(0) == pytest.approx(sumsq.ols("y ~ x", repeated).cross_validate(**options).row(0))


@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ x | site"])
def test_time_is_predicted_only_from_earlier_times(rows, formula):
    parts = [(pl.col("t") < start, pl.col("t").is_between(start, start + 2)) for start in (3, 6, 9, 12)]
    table = sumsq.ols(formula, rows, time="t", panel="site").cross_validate(4)
    expected = pooled(lambda d: sumsq.ols(formula, d), rows, parts)
    assert table.select("n", "mse", "mae").row(0) == pytest.approx(expected, rel=1e-10)


def test_a_short_panel_is_validated_by_default(rows):
    table = sumsq.ols("y ~ x | site", rows.filter(pl.col("t") < 5), time="t", panel="site").cross_validate()
    assert table.select("n", "unseen").row(0) == (18, 0)


def test_the_original_scale_is_smeared_in_each_fold(rows):
    def fitting(d):
        return sumsq.ols("log(y) ~ x", d)

    parts = [(pl.col("site") != site, pl.col("site") == site) for site in range(6)]
    table = fitting(rows).cross_validate(groups="site", scale="original")
    assert table.select("n", "mse", "mae").row(0) == pytest.approx(pooled(fitting, rows, parts, "original"))


@pytest.mark.filterwarnings("default::sumsq.SumsqWarning")
@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ x | g"])
def test_rows_at_an_unseen_level_are_counted(rows, formula):
    rare = rows.with_columns(
        g=pl.when((pl.col("site") == 0) & (pl.col("t") < 3)).then(pl.lit("d")).otherwise("g")
    )
    with pytest.warns(sumsq.SumsqWarning, match="3 held-out rows"):
        table = sumsq.ols(formula, rare).cross_validate(groups="site")
    assert table.select("n", "unseen").row(0) == (87, 3)


def test_what_cannot_be_validated_says_why(rows):
    fit = sumsq.ols("y ~ x + g", rows)
    for model, options, words in [
        (fit, {"folds": 1}, "from 2"),
        (fit, {"folds": 91}, "as many rows"),
        (fit, {"folds": 7, "groups": "site"}, "as many groups"),
        (fit, {"groups": "g"}, "No held-out row"),
        (sumsq.ols("y ~ x", rows, time="t"), {"seed": 3}, "forward in time"),
        (pickle.loads(pickle.dumps(fit)), {}, "rows"),
    ]:
        with pytest.raises(sumsq.SumsqError, match=words):
            model.cross_validate(**options)


def test_a_comparison_and_the_command_show_it(rows, run, tmp_path):
    fit = sumsq.ols("y ~ x", rows)
    rmse = fit.cross_validate(3, "site", 2)["rmse"][0]
    text = sumsq.compare(fit, cross_validate={"folds": 3, "groups": "site", "seed": 2}).text()
    assert f"Cross-validated RMSE {rmse:.3f}" in " ".join(text.split())
    rows.write_parquet(path := tmp_path / "rows.parquet")
    result = run("fit", "y ~ x", path, "--cross-validate", 3, "--groups", "site", "--seed", 2, "--json")
    assert json.loads(result.out)["cross_validate"][0]["rmse"] == rmse
    assert "Cross-validated" in run("compare", "--cross-validate", "y ~ x", path).out


def test_a_logged_response_is_compared_with_a_plain_one_in_its_own_units(rows):
    plain, logged = sumsq.ols("y ~ x", rows), sumsq.ols("log(y) ~ x", rows)
    errors = plain.cross_validate()["rmse"][0], logged.cross_validate(scale="original")["rmse"][0]
    text = sumsq.compare(plain, logged, cross_validate={"scale": "original"}).text()
    assert "Cross-validated RMSE {:.3f} {:.3f}".format(*errors) in " ".join(text.split())


def test_a_comparison_mixes_no_scales(towns):
    fits = {name: sumsq.ols(f"{name} ~ x", towns) for name in ("log(w)", "sqrt(w)", "w")}
    assert sumsq.compare(fits["log(w)"], fits["w"], cross_validate={"scale": "original"})
    with pytest.raises(sumsq.SumsqError, match="logarithm"):
        sumsq.compare(fits["log(w)"], fits["sqrt(w)"], cross_validate={"scale": "original"})
