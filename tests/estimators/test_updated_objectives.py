"""Penalised, constrained and gradient-descent fits update and merge to the fit of all their rows."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import sumsq
from sumsq import SumsqError, SumsqWarning

FORMULA = "y ~ x + z + g"
ESTIMATORS = {
    "ridge": partial(sumsq.ridge, alpha=0.3, standardize=False),
    "lasso": partial(sumsq.lasso, alpha=0.1),
    "elastic net": partial(sumsq.elastic_net, alpha=0.1, l1_ratio=0.3),
    "equality": partial(sumsq.ols, subject_to="x + z = 1"),
    "non-negative": partial(sumsq.ols, subject_to=". >= 0"),
    "descent": sumsq.gradient_descent,
    "short descent": partial(
        sumsq.gradient_descent, learning_rate=0.05, max_steps=7, accelerate=False, start={"x": 1}
    ),
}


@pytest.fixture(scope="module")
def rows():
    """The level c first occurs in row 60, and its coefficient is negative."""
    x, z, e = np.random.default_rng(2).normal(size=(3, 90))
    g = np.repeat(["a", "b", "c"], 30)
    return pd.DataFrame({"x": x, "z": z, "g": g, "y": 2 * x - z / 2 + (g == "b") - 2 * (g == "c") + e})


@pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_each_way_gives_the_fit_of_all_the_rows(name, rows, run, tmp_path):
    fit = partial(ESTIMATORS[name], FORMULA)
    whole, first, model = fit(rows), fit(rows[:50]), tmp_path / "model.json"
    first.save(model)
    loaded = sumsq.load(model)
    rows[50:].to_csv(tmp_path / "later.csv", index=False)
    assert run("update", model, tmp_path / "later.csv").code == 0
    for combined in (
        first.update(rows[50:70]).update(rows[70:]),
        first.merge(fit(rows[50:])),
        loaded.update(rows[50:]),
        fit(rows[50:]).merge(loaded),
        sumsq.load(model),
    ):
        assert type(combined) is type(whole)
        assert combined.tidy().equals(whole.tidy())
        assert combined.glance().drop("mae").equals(whole.glance().drop("mae"))


def test_an_updated_ridge_fit_against_numpy(rows):
    x, y = rows[["x", "z"]].to_numpy(), rows["y"].to_numpy()
    centred = x - x.mean(axis=0)
    slopes = np.linalg.solve(centred.T @ centred / 90 + 0.3 * np.diag(x.var(axis=0)), centred.T @ y / 90)
    fit = sumsq.ridge("y ~ x + z", rows[:20], alpha=0.3).update(rows[20:])
    np.testing.assert_allclose(fit.coef, [y.mean() - x.mean(axis=0) @ slopes, *slopes], rtol=1e-12)


def test_a_cross_validated_alpha_is_kept_with_a_warning(rows, run, tmp_path):
    first, model = sumsq.lasso(FORMULA, rows[:50]), tmp_path / "model.json"
    first.save(model)
    expected = sumsq.lasso(FORMULA, rows, alpha=first.alpha)
    for start in first, sumsq.load(model):
        with pytest.warns(SumsqWarning, match="cross-validation"):
            updated = start.update(rows[50:])
        assert (updated.alpha, updated.coef) == (first.alpha, expected.coef)
        assert np.isnan(updated.cv_mse)
    for number, part in enumerate([rows[50:70], rows[70:]]):
        part.to_csv(path := tmp_path / f"{number}.csv", index=False)
        assert "Alpha stays" in run("update", model, path).out
    assert sumsq.load(model).coef == expected.coef


def test_a_merge_keeps_the_cross_validated_alpha_of_the_first_fit(rows):
    first, second = (sumsq.lasso(FORMULA, part) for part in (rows[::2], rows[1::2]))
    with pytest.warns(SumsqWarning, match="cross-validation"):
        merged = first.merge(second)
    assert merged.coef == sumsq.lasso(FORMULA, rows, alpha=first.alpha).coef


def test_the_spaces_in_a_constraint_do_not_matter_to_a_merge(rows):
    first = sumsq.ols(FORMULA, rows[::2], subject_to="x + z = 1")
    merged = first.merge(sumsq.ols(FORMULA, rows[1::2], subject_to="x+z=1"))
    assert merged.coef == sumsq.ols(FORMULA, rows, subject_to="x + z = 1").coef


@pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
@pytest.mark.parametrize(
    ("one", "other"),
    [
        (ESTIMATORS["lasso"], partial(sumsq.lasso, alpha=0.2)),
        (ESTIMATORS["lasso"], partial(sumsq.ridge, alpha=0.1)),
        (ESTIMATORS["equality"], partial(sumsq.ols, subject_to="x + z = 2")),
        (ESTIMATORS["equality"], sumsq.ols),
        (ESTIMATORS["descent"], ESTIMATORS["short descent"]),
    ],
)
def test_other_settings_do_not_merge(one, other, rows):
    with pytest.raises(SumsqError, match="same estimator"):
        one(FORMULA, rows[::2]).merge(other(FORMULA, rows[1::2]))


def test_a_bound_that_held_lets_go():
    fit = sumsq.ols("y ~ x", {"x": [1, 2, 3], "y": [5, 4, 2]}, subject_to="x >= 0")
    later = fit.update({"x": [4, 5], "y": [9, 12]})
    assert (fit.binding, later.binding) == (("x >= 0",), ())
    assert dict(later.coef) == {"Intercept": 0.7, "x": 1.9}
