from fractions import Fraction

import numpy as np
import pytest
from oracle import invert, least_squares
from sklearn.linear_model import ElasticNet, ElasticNetCV, Ridge
from sklearn.model_selection import PredefinedSplit

import sumsq
from sumsq import SumsqError, SumsqWarning

TIGHT = {"tol": 1e-14, "max_iter": 10**6}


def sample(n, k, seed=0):
    rng = np.random.default_rng(seed)
    x = (rng.normal(size=(n, k)) + rng.normal(size=(n, 1))) * rng.uniform(0.2, 5, k) + 3
    return x, x[:, :3] @ [1, -2, 0.5] + rng.normal(size=n), rng.uniform(0.5, 3, n)


def deviations(x, w):
    return np.sqrt(np.average((x - np.average(x, 0, w)) ** 2, 0, w))


def assert_optimal(fit, x, y, w=None):
    """The conditions of Karush, Kuhn and Tucker, from the rows."""
    w, start = np.ones(len(y)) if w is None else w, int(fit._result.design.intercept)
    a, b = np.split(np.asarray(fit.coef), [start])
    e, s = y - a.sum() - x @ b, deviations(x, w) if fit._result.shrinkage.penalty.standardize else 1
    pull, cost = w * e @ x / w.sum() - fit.alpha * (1 - fit.l1_ratio) * s**2 * b, fit.alpha * fit.l1_ratio * s
    assert fit.converged
    assert np.where(b != 0, np.abs(pull - cost * np.sign(b)), np.abs(pull) - cost).max() < 1e-10
    assert not start or abs(w @ e) < 1e-10


def reference(x, y, w, alpha, l1_ratio, standardize=True, intercept=True):
    s = deviations(x, w) if standardize else 1
    if l1_ratio:
        model = ElasticNet(alpha, l1_ratio=l1_ratio, fit_intercept=intercept, **TIGHT)
    else:
        model = Ridge(alpha * w.sum(), fit_intercept=intercept)
    model.fit(x / s, y, w)
    return np.append([model.intercept_] * intercept, model.coef_ / s)


def kinds(fit):
    return {note.key.rpartition(".")[2] for note in fit._result.notes}


@pytest.mark.parametrize("l1_ratio", [0, 0.3, 1])
@pytest.mark.parametrize(("standardize", "intercept"), [(True, True), (False, True), (True, False)])
@pytest.mark.parametrize("shape", [(80, 8), (15, 40)])
def test_it_agrees_with_scikit_learn(l1_ratio, standardize, intercept, shape):
    x, y, w = sample(*shape)
    options = {"alpha": 0.2, "l1_ratio": l1_ratio, "standardize": standardize, "intercept": intercept}
    fit, expected = sumsq.elastic_net(x=x, y=y, weights=w, **options), reference(x, y, w, **options)
    assert_optimal(fit, x, y, w)
    assert np.asarray(fit.coef) == pytest.approx(expected, abs=1e-8)
    assert (np.asarray(fit.coef) == 0).tolist() == (expected == 0).tolist()


@pytest.mark.parametrize("seed", range(30))
def test_the_conditions_hold_on_awkward_columns(seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 3, (rng.choice([2, 5, 40]), 7)).astype(float)
    x[:, 4], x[:, 5], x[:, 6] = -x[:, 0], x[:, 1] - 0.3 * x[:, 2], 4
    y, alpha = rng.integers(0, 9, len(x)), 10 ** rng.uniform(-9, 0)
    options = {"l1_ratio": rng.choice([0, 0.5, 1, 1]), "standardize": seed % 2, "intercept": seed % 3 > 0}
    assert_optimal(sumsq.elastic_net(x=x, y=y, alpha=alpha, **options), x, y)


def test_ridge_on_powers_of_the_year_rounds_as_the_true_answer_does():
    t, alpha = range(1990, 2021), 1e-9
    columns, y = [[v**p for v in t] for p in range(8)], [(v - 2005) ** 3 + v % 3 for v in t]
    gram = [[Fraction(np.dot(np.array(a, object), b)) for b in [*columns, y]] for a in columns]
    for j in range(1, 8):
        gram[j][j] += 31 * Fraction(alpha)
    beta = np.dot(invert([row[:-1] for row in gram]), [row[-1] for row in gram])
    fit = sumsq.ridge("y ~ poly(t, 7)", {"t": t, "y": y}, alpha=alpha, standardize=False)
    assert list(fit.coef.values()) == list(map(float, beta))


@pytest.mark.parametrize("estimator", [sumsq.ridge, sumsq.lasso, sumsq.elastic_net])
def test_timestamps_change_nothing(estimator):
    x, y, _ = sample(60, 3)
    near, far = (
        estimator("y ~ t + x", {"t": at + np.arange(60), "x": x[:, 0], "y": y}) for at in (0, 17 * 10**17)
    )
    assert far.cv.to_numpy() == pytest.approx(near.cv.to_numpy(), rel=1e-9)
    assert far.fitted == pytest.approx(near.fitted, rel=1e-12)


def test_the_path_goes_on_while_there_is_much_to_gain():
    t = np.arange(1990, 2021)
    data = {"t": t, "y": (t - 2005) ** 3 + t % 3}
    assert sumsq.ridge("y ~ poly(t, 3)", data).rmse < 1.02 * sumsq.ols("y ~ poly(t, 3)", data).rmse
    x, _, _ = sample(30, 3)
    assert np.asarray(sumsq.lasso(x=x, y=x @ [1, 2, 3]).coef) == pytest.approx([0, 1, 2, 3], abs=1e-12)


@pytest.mark.parametrize("unit", [1e-300, 1e-9, 1e9, 1e300])
def test_the_unit_of_y_changes_no_choice(unit):
    x, y, _ = sample(40, 4)
    plain, scaled = sumsq.lasso(x=x, y=y), sumsq.lasso(x=x, y=y * unit)
    assert np.asarray(scaled.coef) / unit == pytest.approx(np.asarray(plain.coef), rel=1e-9)


def test_cross_validation_agrees_with_scikit_learn_on_the_same_folds():
    x, y, _ = sample(100, 6)
    alphas = np.logspace(0, -3, 12)
    fit = sumsq.elastic_net(x=x, y=y, alpha=alphas[::-1], l1_ratio=0.8, standardize=False)
    folds = PredefinedSplit(fit.augment()["fold"].to_numpy())
    theirs = ElasticNetCV(l1_ratio=0.8, alphas=alphas, cv=folds, **TIGHT).fit(x, y)
    assert fit.alpha == theirs.alpha_
    assert fit.cv["mse"].to_numpy() == pytest.approx(theirs.mse_path_.mean(axis=1), rel=1e-9)
    assert fit.cv["std_error"].to_numpy() == pytest.approx(theirs.mse_path_.std(axis=1) / 2, rel=1e-8)
    assert fit.cv_mse == fit.cv["mse"].min()
    assert_optimal(fit, x, y)


@pytest.mark.parametrize(("shape", "l1_ratio"), [((53, 5), 1), ((53, 5), 0), ((14, 30), 0.5)])
def test_each_fold_is_standardised_and_weighted_by_its_own_rows(shape, l1_ratio):
    x, y, w = sample(*shape)
    fit = sumsq.elastic_net(x=x, y=y, weights=w, alpha=[1, 0.1], l1_ratio=l1_ratio, folds=3, seed=4)
    folds = fit.augment()["fold"].to_numpy()
    for alpha, mse, _ in fit.cv.iter_rows():
        e = np.empty(len(y))
        for in_memory in (folds == fold for fold in range(3)):
            a, *b = reference(x[~in_memory], y[~in_memory], w[~in_memory], alpha, l1_ratio)
            e[in_memory] = y[in_memory] - a - x[in_memory] @ b
        assert mse == pytest.approx(np.average(e**2, weights=w), rel=1e-8)


def test_the_path_holds_the_fit_at_every_alpha():
    x, y, w = sample(50, 5)
    fit = sumsq.lasso(x=x, y=y, weights=w, alpha=0.123)
    alphas, estimates = fit.path["alpha"].to_numpy()[::6], fit.path["estimate"].to_numpy().reshape(-1, 6)
    assert not estimates[0, 1:].any()
    assert estimates[1, 1:].any()
    assert estimates[alphas == 0.123].tolist() == [list(fit.coef.values())]
    for alpha, row in zip(alphas[::20], estimates[::20], strict=True):
        assert row == pytest.approx(reference(x, y, w, alpha, 1), abs=1e-8)
    assert fit.path["standardized"][-5:].to_numpy() == pytest.approx(estimates[-1, 1:] * deviations(x, w))


def test_a_fixed_effect_is_free():
    x, y, w = sample(61, 3)
    g = np.append(np.arange(60) % 4, 9)
    data = {"a": x[:, 0], "b": x[:, 1], "c": g * 0.1, "g": g, "y": y + g}
    with pytest.warns(SumsqWarning, match="singletons"):
        fit = sumsq.lasso("y ~ a + b + c | g", data, alpha=0.3, weights=w)
    x, e, w, g = x[:60, :2], fit.residuals[:60], w[:60], g[:60]
    assert np.bincount(g, w * e) == pytest.approx(0, abs=1e-11)
    assert w * e @ x / w.sum() == pytest.approx(0.3 * deviations(x, w) * np.sign(np.asarray(fit.coef)[:2]))
    assert fit.coef["c"] == 0
    assert "penalty_absorbed" in kinds(fit)
    with pytest.raises(SumsqError, match="cannot absorb"):
        sumsq.lasso("y ~ a | g", data)


def test_categories_and_offsets():
    x, y, _ = sample(60, 3)
    g = np.append("rare", np.resize(["a", "b", "c"], 59))
    fit = sumsq.lasso("y ~ x + g + offset(o)", {"x": x[:, 0], "o": x[:, 1], "g": g, "y": y})
    assert_optimal(fit, np.column_stack([x[:, 0], g == "b", g == "c", g == "rare"]), y - x[:, 1])


def test_a_column_that_varies_only_by_rounding_is_not_blown_up():
    x, y, _ = sample(40, 3)
    fit = sumsq.ridge("y ~ x + c", {"x": x[:, 0], "c": np.resize([0.3, 0.1 + 0.2], 40), "y": y}, alpha=0.1)
    assert fit.coef["c"] == 0
    assert "penalty_constant" in kinds(fit)


def test_the_first_of_two_equal_columns_takes_the_slope():
    x, y, _ = sample(40, 3)
    twice = sumsq.lasso(x=x[:, [1, 1]], y=y, alpha=0.1)
    assert list(twice.coef.values()) == [*sumsq.lasso(x=x[:, 1], y=y, alpha=0.1).coef.values(), 0]


def test_no_penalty_is_least_squares():
    x, y, _ = sample(20, 3)
    with pytest.warns(SumsqWarning, match="'x4' has no estimate"):
        fit = sumsq.lasso(x=x[:, [0, 1, 2, 0]], y=y, alpha=0)
    assert list(fit.coef.values())[:4] == least_squares(x.T, y).coef


def test_nothing_to_shrink():
    assert sumsq.ridge("y ~ 1", {"y": [1, 2, 3, 4, 5]}).coef["Intercept"] == 3
    assert list(sumsq.lasso(x=[1, 2, 3, 4, 5], y=[7] * 5).coef.values()) == [7, 0]


def test_only_valid_statistics_are_shown():
    x, y, _ = sample(40, 3)
    fit = sumsq.ridge(x=x, y=y, alpha=1)
    assert fit.tidy().columns == ["term", "estimate"]
    assert not {"f", "aic", "sigma", "cv_mse"} & fit.to_dict().keys()
    with pytest.raises(SumsqError, match="not cross-validated"):
        _ = fit.cv


def test_a_best_alpha_at_the_end_of_the_list_is_noted():
    x, y, _ = sample(40, 3)
    assert "penalty_least" in kinds(sumsq.ridge(x=x, y=y, alpha=[100, 10]))
    assert "penalty_greatest" in kinds(sumsq.ridge(x=x, y=np.resize([1, 0], 40), alpha=[1e-3, 1e-4]))


def test_stopping_short_is_said(monkeypatch):
    monkeypatch.setattr("sumsq.solve.quadratic.active.MAX_STEPS", 0)
    x, y, _ = sample(40, 3)
    with pytest.warns(SumsqWarning, match="stopped at its limit"):
        assert "stopped_short" in kinds(sumsq.lasso(x=x, y=y, alpha=0.1))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("alpha", [-1, -5e-324, np.nan, np.inf, "0.1", [], [1, -1]]),
        ("l1_ratio", [-0.1, 1.5, np.nan, None]),
        ("folds", [1, 2.5, 101]),
        ("seed", [-1, 0.5]),
    ],
)
def test_bad_options_are_named(name, values, pitfall_a):
    for value in values:
        with pytest.raises(SumsqError, match=f"^{name} (is|holds) .*Give"):
            sumsq.elastic_net("y ~ x", pitfall_a, **{name: value})


def test_too_few_rows_for_the_folds():
    with pytest.raises(SumsqError, match="at least 5 usable rows, and there are 3"):
        sumsq.lasso(x=[1, 2, 3, 4, 5], y=[1, 2, 4, None, None])


@pytest.mark.parametrize(("shape", "l1_ratio"), [((40, 9), 1), ((12, 20), 1), ((12, 20), 0.4)])
def test_engines_and_batches_give_the_same_curve(monkeypatch, shape, l1_ratio):
    x, y, _ = sample(*shape)
    found = []
    for threshold, cells in (np.inf, 10**6), (0, 10**6), (0, 100):
        monkeypatch.setattr("sumsq.sums.engine.LOADING_SECONDS", threshold)
        monkeypatch.setattr("sumsq.sums.engine.COMPILING_SECONDS", threshold)
        monkeypatch.setattr("sumsq.passes.folds.READING", cells)
        fit = sumsq.elastic_net(x=x, y=y, l1_ratio=l1_ratio, alpha=np.logspace(0, -4, 15), folds=3)
        found.append((fit.cv.rows(), list(fit.coef.values())))
    assert found[0] == found[1] == found[2]


@pytest.mark.parametrize("formula", ["y ~ a + b + g + g:a", "y ~ 0 + a + b + far"])
@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("short", [0, 30])
def test_folds_give_the_same_curve_from_rows_and_from_sums(monkeypatch, formula, l1_ratio, short):
    x, y, w = sample(45, 3)
    g = np.append("rare", np.resize(["a", "b"], 44))
    data = {"a": x[:, 0], "b": x[:, 1] + 1e4 * ("0 +" not in formula), "far": x[:, 2] * 1e70, "g": g, "y": y}

    def curve():
        options = {"l1_ratio": l1_ratio, "alpha": [1, 0.1, 0.01], "freq": 1 + np.arange(45) % 2}
        return sumsq.elastic_net(formula, data, weights=w, **options).cv.to_numpy()

    with monkeypatch.context() as patch:
        patch.delattr("sumsq.passes.folds.Fold.sums")
        from_rows = curve()
    monkeypatch.setattr("sumsq.passes.folds.READING", 100)
    for module in "passes.folds", "estimators.penalised.shrinkage":
        monkeypatch.setattr(f"sumsq.{module}.KEPT_ROWS", short)
    assert curve() == pytest.approx(from_rows, rel=1e-9)
