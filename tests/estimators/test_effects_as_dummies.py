"""Quantile and Huber fits take fixed effects as dummies, and report them as least squares does."""

import numpy as np
import polars as pl
import pytest

import sumsq

ESTIMATORS = [sumsq.quantile, sumsq.huber]
pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")


@pytest.fixture(scope="module")
def wages():
    return sumsq.example("wages_synthetic")


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_only_the_slopes_are_terms(estimator, wages, tmp_path):
    fit = estimator("wage ~ education | firm", wages, cluster="firm")
    written_out = estimator("wage ~ firm + education", wages, cluster="firm")
    fit.save(tmp_path / "fit.json")
    for model in fit, sumsq.load(tmp_path / "fit.json"):
        assert dict(model.coef) == {"education": written_out.coef["education"]}
        assert model.slope == written_out.coef["education"]
        assert dict(model.se) == {"education": written_out.se["education"]}
        assert model.vcov().shape == (1, 1)
        assert model.conf_int().tolist() == written_out.conf_int()[-1:].tolist()
        assert model.tidy()["term"].to_list() == [term["term"] for term in model.to_dict()["terms"]]
        for text in str(model), model.explain(), str(sumsq.compare(model)):
            assert "firm[" not in text
            assert "education" in text
    assert "effect[firm]" in str(fit)
    assert "clustered by firm" in " ".join(fit.explain().split())


@pytest.mark.parametrize("estimator", [*ESTIMATORS, lambda *given: sumsq.ridge(*given, alpha=0.5)])
@pytest.mark.parametrize("effects", ["firm", "firm + year", "sector^year"])
def test_the_effects_and_the_slopes_give_the_fitted_values(estimator, effects, wages):
    fit = estimator(f"wage ~ education | {effects}", wages)
    table, fitted = fit.effects(), fit.slope * wages["education"].to_numpy()
    for effect in effects.split(" + "):
        its = table.filter(absorbed=effect) if "absorbed" in table else table
        levels = wages.select(pl.concat_str(effect.split("^"), separator="^")).to_series()
        assert sorted(its["level"]) == sorted(levels.unique())
        fitted += levels.replace_strict(its["level"], its["effect"]).to_numpy()
    np.testing.assert_allclose(fitted, fit.fitted, rtol=1e-12)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_table_says_that_the_effects_are_there(estimator, wages):
    fits = sumsq.ols("wage ~ education | firm", wages), estimator("wage ~ education | firm", wages)
    (line,) = (line for line in str(sumsq.compare(*fits)).splitlines() if "Fixed effect" in line)
    assert line.split()[-2:] == ["Yes", "Yes"]


@pytest.mark.parametrize("estimator", [sumsq.ols, *ESTIMATORS])
@pytest.mark.parametrize("question", ["means", "pairs", "slopes"])
def test_levels_within_clusters_get_no_errors(estimator, question, wages):
    fit = estimator("wage ~ education | firm", wages, cluster="firm")
    with pytest.raises(sumsq.SumsqError, match="within one cluster"):
        getattr(fit, question)("firm")
    assert getattr(fit.with_vcov("HC1"), question)("firm")["std_error"].median() > 0.5


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_dummy_is_no_term_to_ask_about(estimator, wages):
    fit = estimator("wage ~ education | firm", wages, cluster="firm")
    assert fit.slopes()["term"].to_list() == ["education"]
    for ask in fit.test, fit.estimate, lambda name: fit.plot("coefficients", terms=[name]):
        with pytest.raises(sumsq.SumsqError, match="no term of the model"):
            ask("firm[F02]")


def test_a_level_whose_rows_are_all_outliers_leaves_the_slope_its_error():
    generator = np.random.default_rng(5)
    unit, x = np.repeat(np.arange(40), 4), generator.normal(size=160)
    y = x + generator.normal(size=160)
    y[:4] += [30, -30, 30, -30]
    fit = sumsq.huber("y ~ x | unit", {"y": y, "x": x, "unit": unit}, cluster="unit")

    # The sandwich with a trace of a bend beyond k·s, which makes the Hessian regular.
    design, bound = np.column_stack([x, np.eye(40)[unit]]), 1.345 * fit.scale
    bends = np.where(np.abs(fit.residuals) <= bound, 1, 1e-9)
    bread = np.linalg.inv(design.T @ (design * bends[:, None]))[0]
    totals = np.bincount(unit, design @ bread * fit.residuals.clip(-bound, bound))
    expected = np.sqrt(totals @ totals * 40 / 39 * 159 / (160 - 41))
    assert fit.se["x"] == pytest.approx(expected, rel=1e-6)
