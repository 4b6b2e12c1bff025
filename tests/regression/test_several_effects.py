"""Several absorbed effects give what their dummies give, to the bit."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from oracle import least_squares

import sumsq
from sumsq import SumsqError, SumsqWarning
from sumsq.passes import level_totals
from sumsq.regression.effects import absorbed, elimination, leverage, solver

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")


def panel(seed, n=90, groups=1, levels=(9, 4, 3)):
    """Unbalanced, in some groups that no row links."""
    rng = np.random.default_rng(seed)
    group = rng.integers(0, groups, n)
    frame = pd.DataFrame(
        {k: rng.integers(0, size, n) + group * size for k, size in zip("abc", levels, strict=True)}
    )
    frame["x"], frame["t"] = rng.normal(size=n) + frame.a, 1.7e9 + rng.random(n)
    frame["w"], frame["f"] = rng.lognormal(size=n), rng.integers(1, 4, n)
    frame["g"] = rng.choice(["p", "q", "r"], n)
    return frame.assign(y=frame.x + np.sin(frame.a) + frame.b * frame.c + rng.normal(size=n))


def without_singletons(frame, effects):
    while (
        alone := np.any([frame.groupby(e.split("^")).y.transform("size") == 1 for e in effects], axis=0)
    ).any():
        frame = frame[~alone]
    return frame


def with_dummies(terms, effects, frame, **options):
    made = {f"e{i}": frame[e.split("^")].astype(str).agg("^".join, axis=1) for i, e in enumerate(effects)}
    return sumsq.ols(
        f"y ~ 0 + {' + '.join(f'C({e})' for e in made)} + {terms}", frame.assign(**made), **options
    )


def figures(fit):
    return list(fit.coef.values()), list(fit.se.values()), fit.sse, fit.within_r2, fit.aic


@pytest.mark.parametrize("seed", range(24))
def test_against_dummies(seed):
    effects = [["a", "b"], ["b", "a", "c"], ["a", "b^c"], ["c", "a", "b", "b^c"]][seed % 4]
    terms = ["x + t", "x + g", "x + x^2 + x:t + t"][seed % 3]
    options = {"weights": "w"} if seed // 4 % 2 else {}
    frame = panel(seed, groups=1 + seed // 8)
    fit = sumsq.ols(f"y ~ {terms} | {' + '.join(effects)}", frame, **options)
    kept = without_singletons(frame, effects)
    dummies = with_dummies(terms, effects, kept, **options)
    assert dict(fit.coef) == {term: dummies.coef[term] for term in fit.coef}
    assert (fit.n, fit.sse) == (len(kept), dummies.sse)
    assert fit.predict(kept).tolist() == dummies.fitted.tolist()
    assert fit.residuals[kept.index].tolist() == dummies.residuals.tolist()
    assert np.isnan(fit.residuals).sum() == len(frame) - len(kept)
    np.testing.assert_allclose(
        fit.augment()["leverage"][kept.index.tolist()], dummies.augment()["leverage"], 1e-9
    )
    pooled = sumsq.ols(f"y ~ {terms}", kept, **options)
    df = pooled.df_residual - dummies.df_residual
    f = (pooled.sse - dummies.sse) / df / dummies.sigma**2
    assert fit.effects_test()[::2] == (pytest.approx(f, rel=1e-10), df)
    if fit.df_residual == dummies.df_residual:
        assert dict(fit.se) == {term: dummies.se[term] for term in fit.se}
    else:
        assert "as fixest does" in " ".join(fit.notes)


def test_against_fractions(engine):
    frame = panel(0, 30, levels=(4, 3, 1))
    dummies = [
        (frame[name] == level).to_numpy(int)
        for name, levels in (("a", range(4)), ("b", (1, 2)))
        for level in levels
    ]
    truth = least_squares([frame.t.to_numpy(), *dummies], frame.y.to_numpy(), intercept=False)
    fit = sumsq.ols("y ~ t | a + b", frame)
    assert (fit.coef["t"], fit.se["t"], fit.sse) == (truth.coef[0], truth.se[0], float(truth.sse))
    table = fit.effects()
    assert table["effect"].to_list() == [*truth.coef[1:5], 0, *truth.coef[5:]]
    assert table.select("absorbed", "level", "n").rows() == [
        (name, str(level), n) for name in "ab" for level, n in frame.groupby(name).size().items()
    ]


@pytest.mark.parametrize("seed", range(12))
def test_zeros_and_ties_are_exact(seed):
    """A balanced difference in differences is a short sum of floats, so it often lies midway between two."""
    unit, period = np.divmod(np.arange(16), 4)
    y = np.random.default_rng(seed).random(16) + 1
    frame = pd.DataFrame(
        {"a": unit, "b": period, "d": (unit > 1) * (period > 1) * 1, "y": y + 3 * (unit > 1) * (period > 1)}
    )
    fit, dummies = sumsq.ols("y ~ d | a + b", frame), sumsq.ols("y ~ d + C(a) + C(b)", frame)
    assert (fit.coef["d"], fit.sse) == (dummies.coef["d"], dummies.sse)
    frame = panel(seed).assign(x=lambda f: f.x.round(), y=lambda f: 3 * f.x + f.a**2 - f.b)
    fit = sumsq.ols("y ~ x + t | a + b", frame, weights="w")
    assert (fit.coef["x"], fit.coef["t"], fit.sse, fit.residuals.any()) == (3, 0, 0, False)


@pytest.mark.parametrize(
    "options", [{"cluster": "c"}, {"vcov": "HC1", "weights": "w"}, {"cluster": ["a", "g"]}], ids=str
)
def test_order_batches_and_the_type_of_the_levels_change_no_bit(options):
    frame, formula = panel(1, 400, 2, (150, 9, 3)), "y ~ x + t + g | a + b + c"
    fit, shuffled = sumsq.ols(formula, frame, **options), frame.sample(frac=1, random_state=0)
    parts = [shuffled[:7], shuffled[7:200].astype({"a": str, "b": float}), shuffled[200:]]
    for other in shuffled, shuffled.astype({"a": str}), parts:
        again = sumsq.ols(formula, other, **options)
        assert figures(again) == figures(fit)
        assert again.effects().equals(fit.effects())


@pytest.mark.parametrize("vcov", ["HC0", "HC2", "HC3"])
def test_what_needs_leverage(vcov):
    frame = panel(2)
    fit, dummies = (
        sumsq.ols(f"y ~ x {e}", frame, vcov=vcov, weights="w")
        for e in ("| a + b + c", "+ C(a) + C(b) + C(c)")
    )
    assert fit.se["x"] == pytest.approx(dummies.se["x"], rel=1e-10)


def test_intervals_for_cells_that_no_row_was_in():
    frame = panel(2, 40)
    new = frame.assign(b=frame.b[::-1].to_numpy())
    fit, dummies = (
        sumsq.ols("y ~ x | a + b", frame),
        sumsq.ols("y ~ x + C(a) + C(b)", without_singletons(frame, "ab")),
    )
    new = new[new.a.isin(without_singletons(frame, "ab").a)]
    np.testing.assert_allclose(fit.predict_interval(new)[:, :3], dummies.predict_interval(new)[:, :3])


def test_what_is_out_of_reach_is_refused(monkeypatch, tmp_path):
    frame = panel(3)
    monkeypatch.setattr(leverage, "MAX_DENSE_LEVELS", 2)
    with pytest.raises(SumsqError, match="needs each row's leverage"):
        sumsq.ols("y ~ x | a + b", frame, vcov="HC3")
    fit = sumsq.ols("y ~ x | a + b", frame, vcov="HC1")
    assert "4 levels of b absorbed" in str(fit)
    fit.report(tmp_path / "page.html")
    monkeypatch.setattr(absorbed, "MAX_UNKNOWNS", 20)
    with pytest.raises(SumsqError, match="13 levels and the model has 2 columns"):
        sumsq.ols("y ~ x | a + b", frame)
    monkeypatch.setattr(level_totals, "MAX_CELLS", 20)
    with pytest.raises(SumsqError, match="combinations, and the limit is 20"):
        sumsq.ols("y ~ x | a + b", frame)


@pytest.mark.parametrize("way", ["band", "iterations", "iterations, then the band"])
@pytest.mark.parametrize("effects", ["a + b", "a + b + c"])
def test_each_way_of_solving_gives_the_same_bits(way, effects, monkeypatch):
    frame = panel(4, 1500, 2, (200, 40, 3))
    fit = sumsq.ols(f"y ~ x + t | {effects}", frame, weights="w")
    expected, levels, fitted = figures(fit), fit.effects(), fit.fitted
    monkeypatch.setattr(elimination, "MAX_DENSE_LEVELS", 0)
    monkeypatch.setattr("sumsq.regression.effects.cell_matrix.MAX_DENSE_LEVELS", 0)
    monkeypatch.setattr("sumsq.regression.effects.dummies.MAX_DENSE_LEVELS", 0)
    if way != "iterations":
        monkeypatch.setattr(solver, "TRIAL_ITERATIONS", 1)
        monkeypatch.setattr(elimination.Elimination, "factoring", 0 if way == "band" else 3)
    again = sumsq.ols(f"y ~ x + t | {effects}", frame, weights="w")
    assert figures(again) == expected
    assert again.effects().equals(levels)
    np.testing.assert_array_equal(again.predict(without_singletons(frame, "ab")), fitted[~np.isnan(fitted)])


def test_iterations_that_cost_as_much_as_a_factor_give_way_to_it(monkeypatch):
    frame = panel(4, 1500, 2, (200, 40, 3))
    dummies = sumsq.ols("y ~ x + C(a) + C(b)", without_singletons(frame, "ab"))
    monkeypatch.setattr(elimination, "MAX_DENSE_LEVELS", 0)
    monkeypatch.setattr("sumsq.regression.effects.cell_matrix.MAX_DENSE_LEVELS", 0)
    monkeypatch.setattr(solver, "TRIAL_ITERATIONS", 1)
    monkeypatch.setattr(elimination.Elimination, "factoring", 3)
    patience, solve = [], solver.Solver.solve
    monkeypatch.setattr(
        solver.Solver, "solve", lambda *given: (solve(*given), patience.append(given[0].patience))[0]
    )
    assert sumsq.ols("y ~ x | a + b", frame).coef["x"] == dummies.coef["x"]
    assert set(patience) == {0}  # which it became after three iterations had not converged


def test_a_solver_that_stops_short_says_so(monkeypatch):
    monkeypatch.setattr(solver, "MAX_ITERATIONS", 0)
    with pytest.raises(SumsqError, match="stopped short"):
        sumsq.ols("y ~ x | a + b", panel(5))


@pytest.mark.parametrize("weight", [1e-20, 1e-100])
def test_groups_that_only_very_light_rows_link_get_no_wrong_effects(weight):
    frame = panel(5, groups=2)
    link = frame[:2].assign(a=0, b=5, w=weight)
    with pytest.raises(SumsqError, match="stopped short"):
        sumsq.ols("y ~ x | a + b", pd.concat([frame, link]), weights="w").effects()


@pytest.mark.parametrize("spread", [1e3, 1e6])
@pytest.mark.parametrize("unit", [1e-140, 1, 1e140])
def test_uneven_weights_and_any_units(spread, unit):
    frame = panel(6)
    frame = frame.assign(w=spread ** np.linspace(-1, 1, len(frame)) * unit, x=frame.x / unit)
    fit, dummies = (sumsq.ols(f"y ~ x {e}", frame, weights="w") for e in ("| a + b", "+ C(a) + C(b)"))
    assert (fit.coef["x"], fit.se["x"], fit.sse) == (dummies.coef["x"], dummies.se["x"], dummies.sse)


def test_frequencies_count_as_rows():
    frame = panel(7, 40, levels=(20, 4, 3))
    fit = sumsq.ols("y ~ x + g | a + b", frame, freq="f", cluster="c")
    rows = sumsq.ols("y ~ x + g | a + b", frame.loc[frame.index.repeat(frame.f)], cluster="c")
    assert figures(fit) == figures(rows)


@pytest.mark.parametrize("weights", [None, "w"])
def test_singletons_go_in_rounds(weights):
    frame, steps = panel(8), np.arange(1, 201)
    chain = panel(9, 200).assign(a=100 + steps // 2, b=np.where(steps > 1, 99 + (steps + 1) // 2, 0))
    chain.loc[0, ["a", "b"]] = 101, 0
    with pytest.warns(SumsqWarning, match="200 rows were left out as singletons, in rounds"):
        fit = sumsq.ols("y ~ x * g | a + b", pd.concat([chain, frame]), weights=weights)
    assert figures(fit) == figures(sumsq.ols("y ~ x * g | a + b", frame, weights=weights))
    with pytest.raises(SumsqError, match="No row is left"):
        sumsq.ols("y ~ x | a + b", chain)


def test_disconnected_groups_are_named_and_not_bridged():
    frame = panel(10, 200, groups=2)
    fit = sumsq.ols("y ~ x | a + b", frame)
    assert "'a' and 'b' fall into 2 disconnected groups" in " ".join(fit.notes)
    assert fit.effects().filter(effect=0)["level"].to_list() == ["0", "4"]
    with pytest.raises(SumsqError, match="no fitted rows link its levels"):
        fit.predict({"x": [0, 0], "a": [0, 0], "b": [1, 5]})
    with pytest.raises(SumsqError, match=r"no level '0\^5' of 'a\^b'"):
        sumsq.ols("y ~ x | a^b", frame).predict({"x": 0, "a": 0, "b": 5})


def test_age_period_and_cohort_have_one_more_relation():
    frame = panel(11, 300).assign(c=lambda f: f.a - f.b)
    fit, dummies = sumsq.ols("y ~ x | a + b + c", frame), sumsq.ols("y ~ 0 + C(a) + C(b) + C(c) + x", frame)
    assert (fit.coef["x"], fit.effects_test().df_residual) == (dummies.coef["x"], dummies.df_residual)
    assert len(fit.effects().filter(effect=0)) == 3
    with pytest.raises(SumsqError, match="inestimable"):
        fit.predict({"x": 0, "a": 1, "b": 1, "c": 3})


def test_what_the_effects_explain_is_named():
    frame = panel(12).assign(
        age=lambda f: f.b - f.a, size=lambda f: np.sqrt(f.a) + f.b / 3, half=lambda f: f.a // 2
    )
    fit = sumsq.ols("y ~ age + x + size | half + a + b", frame)
    assert np.isnan(fit.coef).tolist() == [True, False, True]
    assert fit.coef["x"] == sumsq.ols("y ~ x | a + b", frame).coef["x"]
    notes = " ".join(fit.notes)
    assert (
        "'age' has no estimate: it is aliased, because the fixed effects 'half', 'a', 'b' explain all"
        in notes
    )
    assert "The effect 'half' adds nothing" in notes
    assert np.isnan(sumsq.ols("age ~ x | a + b", frame).within_r2)


@pytest.mark.parametrize("after", ["log(a)", "a - b", "a^2", "a * b", "1"])
def test_only_columns_are_absorbed(after):
    with pytest.raises(SumsqError, match="After the bar come the columns"):
        sumsq.ols(f"y ~ x | {after}", panel(0))


def test_saving_updating_and_merging(tmp_path):
    frame, formula, path = panel(13, 120, levels=(40, 4, 3)), "y ~ x * g | a + b^c", tmp_path / "model.json"
    whole, first = (sumsq.ols(formula, each, weights="w") for each in (frame, frame[:70]))
    first.save(path, singletons=True)
    for again in (
        sumsq.load(path).update(frame[70:]),
        first.merge(sumsq.ols(formula, frame[70:], weights="w")),
    ):
        assert figures(again) == figures(whole)
    whole.save(path)
    kept = without_singletons(frame, ["a", "b^c"])
    for again in sumsq.load(path), pickle.loads(pickle.dumps(whole)):
        assert str(again) == str(whole)
        assert again.predict(kept).tolist() == whole.predict(kept).tolist()
    saved = json.loads(path.read_text())["tally"]["effects"]
    assert saved["cells"]["keys"][0]["levels"] == [str(level) for level in sorted(set(kept.a))]


@pytest.mark.parametrize("effects", ["", "| a", "| a + c"])
@pytest.mark.parametrize("options", [{"cluster": "a"}, {"cluster": ["c", "g"], "weights": "w"}], ids=str)
def test_a_wide_category_is_totalled_before_it_is_whitened(effects, options, monkeypatch):
    frame, formula = panel(14, 600, levels=(12, 40, 5)), f"y ~ x + C(b) {effects}"
    fit = sumsq.ols(formula, frame, **options)
    text = frame.sample(frac=1, random_state=0).astype({"a": str, "c": str})
    np.testing.assert_array_equal(sumsq.ols(formula, [text[:99], text[99:]], **options).se, fit.se)
    monkeypatch.setattr("sumsq.inference.vcov.sparse_scores.MIN_SPARSE_COLUMNS", 100)
    np.testing.assert_allclose(fit.se, sumsq.ols(formula, frame, **options).se, rtol=1e-11)


@pytest.mark.parametrize(
    "terms", ["t + I(t**2) + C(b)", "t + x + C(b) | a", "t + x*C(b) | a + c", "C(b) | a"]
)
@pytest.mark.parametrize(
    "options", [{"cluster": "g"}, {"cluster": "a", "weights": "w"}, {"vcov": "HC1", "weights": "w"}], ids=str
)
def test_a_timestamp_beside_a_wide_category_is_whitened_first(terms, options, monkeypatch):
    frame = panel(14, 600, levels=(12, 40, 5)).assign(t=lambda d: 1.7e9 + np.arange(len(d)) % 97)
    with monkeypatch.context() as patch:
        patch.delattr("sumsq.inference.scores.Scores.rows")
        fit = sumsq.ols(f"y ~ {terms}", frame, **options)
        shuffled = frame.sample(frac=1, random_state=0)
        np.testing.assert_array_equal(
            sumsq.ols(f"y ~ {terms}", [shuffled[:99], shuffled[99:]], **options).se, fit.se
        )
    monkeypatch.setattr("sumsq.inference.vcov.sparse_scores.MIN_SPARSE_COLUMNS", 100)
    np.testing.assert_allclose(fit.se, sumsq.ols(f"y ~ {terms}", frame, **options).se, rtol=1e-10)


def test_the_test_of_many_effects_counts_only_those_that_the_rows_tell_apart(monkeypatch):
    rng = np.random.default_rng(0)
    age, period = rng.integers(0, 8, (2, 400))
    data = {"age": age, "period": period, "cohort": period - age, "x": rng.normal(size=400)}
    data["y"] = rng.normal(size=400)
    dummies = sumsq.ols("y ~ x + C(age) + C(period) + C(cohort)", data)
    monkeypatch.setattr(elimination, "MAX_DENSE_LEVELS", 0)
    monkeypatch.setattr("sumsq.regression.effects.cell_matrix.MAX_DENSE_LEVELS", 0)
    monkeypatch.setattr("sumsq.regression.effects.dummies.MAX_DENSE_LEVELS", 0)
    found = sumsq.ols("y ~ x | age + period + cohort", data).effects_test()
    expected = sumsq.ols("y ~ x", data).anova(dummies)
    assert (found.df, found.df_residual) == (7 + 7 + 14 - 1, dummies.df_residual)
    assert found.statistic == pytest.approx(expected["statistic"][-1])
