"""Two-stage least squares: exact against fractions, and right or refused through every interface."""

import json
import math
import pickle

import numpy as np
import openpyxl
import pandas as pd
import pytest
from oracle import Truth, assert_exact, fractions, least_squares

import sumsq
from sumsq import SumsqError, SumsqWarning
from sumsq.solve.normal import two_stage

FORMULA = "y ~ x | p ~ z + v"


def drawn(seed=0, n=60):
    rng = np.random.default_rng(seed)
    x, z, v, t, u, e = rng.normal(size=(6, n))
    g, firm = np.resize(["a", "b", "c"], n), rng.permutation(n) % 7
    p, q = 2 * z + v + u + x, 3 * t - v + e
    columns = {"x": x, "z": z, "v": v, "t": t, "p": p, "q": q, "y": 1 + x + 2 * p - q / 4 + u}
    return pd.DataFrame({**columns, "g": g, "firm": firm, "w": rng.uniform(0.5, 2, n), "f": 1 + firm % 3})


@pytest.fixture
def d():
    return drawn()


def textbook(exogenous, endogenous, instruments, y, weights=None):
    """Both stages in fractions, and then the residuals of the actual columns."""
    exogenous, endogenous, y = [*map(fractions, exogenous)], [*map(fractions, endogenous)], fractions(y)
    w = [1] * len(y) if weights is None else fractions(weights)
    firsts = (least_squares([*exogenous, *instruments], each, weights, False) for each in endogenous)
    fitted = [np.array(each) - first.residuals for each, first in zip(endogenous, firsts, strict=True)]
    beta, _, inverse, _ = least_squares([*exogenous, *fitted], y, weights, False)
    residuals = np.array(y) - np.array(beta) @ np.array([*exogenous, *endogenous])
    return Truth(beta, (residuals**2 * w).sum(), inverse, list(residuals))


def dummies(column, start=1):
    return [(column == level).to_numpy().astype(int) for level in sorted(set(column))[start:]]


def exact(column):
    return np.array(fractions(column.to_numpy()))


@pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("weighted", [False, True])
def test_equal_to_fractions(seed, weighted):
    d, rng = drawn(seed, 24), np.random.default_rng(seed)
    for name in "xzp":  # far from zero, and at any scale
        d[name] = (d[name] + 10.0 ** rng.integers(0, 9)) * 10.0 ** rng.integers(-30, 30)
    one, w = np.ones(24), d.w if weighted else None
    x, z, v, t, p, q = (exact(d[name]) for name in "xzvtpq")
    for formula, columns in {
        "y ~ 1 | p ~ z": ([one], [p], [z]),
        "y ~ 0 + x | p ~ z + v": ([x], [p], [z, v]),
        "y ~ x + g | p + q ~ z + v + t": ([one, x, *dummies(d.g)], [p, q], [z, v, t]),
        "y ~ 1 | p + p^2 ~ poly(z, 2) + g": ([one], [p, p * p], [z, z * z, *dummies(d.g)]),
    }.items():
        assert_exact(sumsq.ols(formula, d, weights=w), textbook(*columns, d.y, w))


@pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
def test_categories_and_interactions_on_either_side():
    d = drawn(n=30)
    one, p, z, levels = np.ones(30), exact(d.p), exact(d.z), dummies(d.g)
    truth = textbook([one, *levels], [p, *(p * g for g in levels)], [z, *(z * g for g in levels)], d.y)
    for formula in "y ~ g | p + p:g ~ z + z:g", "y ~ 1 | p*g ~ z*g":
        assert_exact(fit := sumsq.ols(formula, d), truth)
    assert list(fit.coef) == ["Intercept", "g[b]", "g[c]", "p", "p:g[b]", "p:g[c]"]
    assert_exact(sumsq.ols("y ~ 1 | g ~ C(firm)", d), textbook([one], levels, dummies(d.firm), d.y))


@pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("effects", ["firm", "firm + g"])
def test_effects_equal_their_dummies(effects, weights):
    d = drawn(n=28)
    absorbed = [*dummies(d.firm, 0), *(dummies(d.g) if "g" in effects else ())]
    truth = textbook([*absorbed, d.x], [d.p], [d.z, d.v], d.y, weights and d.w)
    for formula in f"y ~ x | {effects} | p ~ z + v", f"y ~ x | p ~ z + v | {effects}":
        fit = sumsq.ols(formula, d, weights=weights)
        assert (list(fit.coef.values()), list(fit.se.values())) == (truth.coef[-2:], truth.se[-2:])
        assert fit.sse == float(truth.sse)
        assert fit.residuals.tolist() == list(map(float, truth.residuals))
    if effects == "firm":
        assert fit.effects()["effect"].to_list() == truth.coef[:7]


def test_a_far_origin_under_several_effects():
    d = drawn(n=28).assign(t=1_700_000_000_000_000_000 + np.arange(28) ** 2 % 17)
    truth = textbook([*dummies(d.firm, 0), *dummies(d.g), d.t], [d.p], [d.z], d.y, None)
    fit = sumsq.ols("y ~ t | firm + g | p ~ z", d)
    assert (list(fit.coef.values()), list(fit.se.values())) == (truth.coef[-2:], truth.se[-2:])


def test_the_exact_solution_is_the_same(d, monkeypatch):
    expected = sumsq.ols(FORMULA, d).to_dict()
    measures = iter(range(99))  # which never agree at the two ends of their bounds
    monkeypatch.setattr(two_stage, "fit_measures", lambda *_: next(measures))
    assert sumsq.ols(FORMULA, d).to_dict() == expected


def test_exact_zeros_and_a_perfect_fit():
    rng = np.random.default_rng(0)
    x, z, v, u = rng.integers(-9, 9, (4, 30))
    d = {"x": x, "z": z, "v": v, "p": 3 * z + v + u}
    fit = sumsq.ols(FORMULA, d | {"y": 2 * d["p"]})
    assert (list(fit.coef.values()), fit.sse) == ([0, 0, 2], 0)
    assert fit.diagnostics()["statistic"].to_list()[1:] == [None, None]
    assert "perfect" in str(fit)
    mirrored = {name: np.tile(values, 2) for name, values in d.items()} | {"y": np.append(u, -u)}
    assert list(sumsq.ols(FORMULA, mirrored, vcov="HC1").coef.values()) == [0, 0, 0]


def test_exact_zeros_under_several_effects():
    rng = np.random.default_rng(0)
    x, z, v, u, a, b = rng.integers(0, 9, (6, 80))
    d = {"x": x, "z": z, "v": v, "p": 3 * z + v + u, "a": a, "b": b}
    fit = sumsq.ols("y ~ x | a + b | p ~ z + v", d | {"y": 2 * d["p"] + a - b * b})
    assert (list(fit.coef.values()), fit.sse) == ([0, 2], 0)
    mirrored = {name: np.tile(values, 2) for name, values in d.items()} | {"y": np.append(u, -u)}
    fit = sumsq.ols("y ~ x | a + b | p ~ z + v", mirrored)
    assert (list(fit.coef.values()), fit.sse) == ([0, 0], 2 * u @ u)


@pytest.mark.parametrize("effect", ["", "| g"])
def test_clusters_beside_a_wide_category(effect, monkeypatch):
    """There the scores are totalled before they are whitened, which must be the first stage's too."""
    d = drawn(n=400).assign(wide=np.arange(400) % 50, town=np.arange(400) // 16)

    def figures():
        fit = sumsq.ols(f"y ~ x + C(wide) {effect} | p ~ z + v", d, cluster="town")
        return [*fit.se.values(), *fit.diagnostics()["statistic"]]

    sparse = figures()
    monkeypatch.setattr("sumsq.inference.vcov.sparse_scores.MIN_SPARSE_COLUMNS", 1000)
    assert sparse == pytest.approx(figures(), rel=1e-9)


def test_an_instrument_that_fits_its_term_gives_least_squares(d):
    d = d.assign(twice=2 * d.p)
    fit, plain = sumsq.ols("y ~ x | p ~ twice", d, vcov="HC1"), sumsq.ols("y ~ x + p", d, vcov="HC1")
    assert fit.coef == plain.coef and dict(fit.se) == pytest.approx(dict(plain.se))
    assert fit.first_stage_f == math.inf and fit.diagnostics()["df"][1] == 0
    assert pickle.loads(pickle.dumps(fit)).summary().startswith("y = ")


@pytest.mark.parametrize("options", [{}, {"vcov": "HC1"}, {"cluster": "firm"}])
def test_order_batches_frequencies_and_subsets(options, d):
    def figures(data, **more):
        fit = sumsq.ols(FORMULA, data, **options, **more)
        return fit.coef, fit.se, fit.diagnostics().rows()

    assert figures(d) == figures(d[::-1]) == figures([d[:7], d[7:]])
    assert figures(d, subset="x > -1") == figures(d[d.x > -1])
    ours, theirs = figures(d, freq="f"), figures(d.loc[d.index.repeat(d.f)].reset_index(drop=True))
    assert ours == theirs


def test_a_missing_instrument_leaves_its_row_out(d):
    with pytest.warns(SumsqWarning, match="'z'"):
        fit = sumsq.ols(FORMULA, d.assign(z=d.z.where(d.index > 0)))
    assert fit.coef == sumsq.ols(FORMULA, d[1:]).coef


def test_the_dot_leaves_out_what_follows_the_bar(d):
    assert sumsq.ols("y ~ . | p ~ z + v", d[[*"yxpzv"]]).coef == sumsq.ols(FORMULA, d).coef


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ x | p + q ~ z", r"2 endogenous terms \('p', 'q'\), but 1 instrument \('z'\)"),
        ("y ~ x | p ~ x", "1 endogenous term .* but 0 instruments"),
        ("y ~ x | p ~ 1", "but 0 instruments"),
        ("y ~ x | g ~ z", "2 endogenous terms .* but 1 instrument"),
        ("y ~ x | p + q ~ z + I(2*z - x)", r"but 1 instrument \('z'\). Not counted: 1 more"),
        ("y ~ x | p ~ I(x/3)", "but 0 instruments. Not counted"),
        ("y ~ x | firm | p ~ f", "but 0 instruments. Not counted"),
        ("y ~ x + p | p ~ z", "both as an exogenous"),
        ("y ~ x | p ~ p + z", "its own instrument"),
        ("y ~ x | 1 ~ z", "No term here"),
        ("y ~ x | p ~ y", "response"),
        ("y ~ x | p ~ z - 1", "before the first bar"),
        ("y ~ x | p ~ z + offset(v)", "before the first bar"),
        ("y ~ x | p ~ .", "before the first bar"),
        ("y ~ x | p ~ z | q ~ t", "one part"),
        ("y ~ x | p ~ log(g)", "'g'"),
        ("y ~ x | p ~ zz", "'zz'"),
    ],
)
def test_mistakes(formula, words, d):
    with pytest.raises(SumsqError, match=words):
        sumsq.ols(formula, d)


def test_an_instrument_that_is_orthogonal_to_its_term():
    d = {"z": [1, 1, -1, -1] * 3, "p": [1, 2, 2, 1] * 3, "y": range(12)}
    with pytest.raises(SumsqError, match="identify 0 of 1"):
        sumsq.ols("y ~ 1 | p ~ z", d)


@pytest.mark.parametrize(
    ("formula", "words", "same"),
    [
        ("y ~ x | p ~ z + v + I(z - v)", "Left out 1 instrument", FORMULA),
        ("y ~ x + I(2*x) | p ~ z + v", "I\\(2\\*x\\)", FORMULA),
        ("y ~ x | p + I(p + x) ~ z + v", "I\\(p \\+ x\\)", FORMULA),
        ("y ~ x | copy ~ z", "'copy'", "y ~ x"),
    ],
)
def test_collinear_columns_are_named_and_left_out(formula, words, same, d):
    with pytest.warns(SumsqWarning, match=words):
        fit = sumsq.ols(formula, d.assign(copy=3 * d.x), vcov="HC1")
    expected = sumsq.ols(same, d, vcov="HC1")
    assert all(
        (fit.coef[name], fit.se[name]) == (b, pytest.approx(expected.se[name]))
        for name, b in expected.coef.items()
    )
    assert "Two-stage" in str(fit) and fit.diagnostics().height >= 2


def test_warnings(d):
    assert not sumsq.ols(FORMULA, d).notes
    with pytest.warns(SumsqWarning, match="weak for 'p': the first-stage F is"):
        fit = sumsq.ols("y ~ x | p ~ w", d)
    assert "weak" in str(fit) and "도구변수가 약합니다" in fit.summary(lang="ko")
    twins = d.assign(q=d.p + np.random.default_rng(1).normal(size=len(d)))
    with pytest.warns(SumsqWarning, match="weak for telling"):
        assert sumsq.ols("y ~ x | p + q ~ z + v", twins).first_stage_f > 10
    with pytest.warns(SumsqWarning, match="as many instruments as rows"):
        assert sumsq.ols(FORMULA, d[:4]).coef == sumsq.ols("y ~ x + p", d[:4]).coef


def test_the_conditional_f_is_a_first_stage(d):
    from sumsq.inference.instruments import conditional_f

    z = [exact(d[name]) for name in "zvt"]
    left = textbook([np.ones(60), d.x], [d.q], z, d.p).residuals
    short, long = least_squares([d.x], left).sse, least_squares([d.x, *z], left).sse
    found = next(conditional_f(sumsq.ols("y ~ x | p + q ~ z + v + t", d)._result.stages))
    assert found == float((short - long) / 2 / (long / 55))


def test_predictions_need_no_instruments(d):
    fit, new = sumsq.ols("y ~ x | p ~ z + cut(v, 3) + g + I(t > 0)", d), d[["x", "p", "y"]][:5]
    truth = fit.coef["Intercept"] + fit.coef["x"] * new.x + fit.coef["p"] * new.p
    assert fit.predict(new) == pytest.approx(truth) and fit.predict(new).tolist() == fit.fitted[:5].tolist()
    assert fit.score(d[["x", "p", "y"]])["mse"][0] == pytest.approx(fit.mse)
    assert fit.mae == pytest.approx(np.abs(fit.residuals).mean())
    assert fit.augment().columns == ["fitted", "residual"]
    assert fit.slopes()["term"].to_list() == ["x", "p"]
    assert fit.slopes("p")["std_error"][0] == pytest.approx(fit.se["p"])
    assert fit.estimate("2*p")["std_error"][0] == pytest.approx(2 * fit.se["p"])
    assert fit.means("p", at={"p": 1, "x": 0})["estimate"][0] == pytest.approx(
        fit.coef["Intercept"] + fit.coef["p"]
    )
    assert fit.std_coef["p"] == pytest.approx(fit.coef["p"] * d.p.std() / d.y.std())


@pytest.mark.parametrize("vcov", ["classical", "HC1"])
def test_intervals_follow_the_covariance(vcov, d):
    fit = sumsq.ols(FORMULA, d, vcov=vcov)
    rows, t = np.column_stack([np.ones(60), d.x, d.p]), np.ptp(fit.conf_int()[0]) / 2 / fit.se[0]
    variance = ((rows @ fit.vcov()) * rows).sum(axis=1)
    for kind, noise in ("confidence", 0), ("prediction", fit.sigma**2):
        found = fit.predict_interval(d[["x", "p"]], kind)
        assert (found["high"] - found["fit"]).to_numpy() == pytest.approx(t * np.sqrt(variance + noise))
    assert fit.test("x", "p") == pytest.approx(fit.f_test)


def test_intervals_with_an_effect_are_those_of_its_dummies(d):
    fits = (sumsq.ols(formula, d) for formula in ("y ~ x | firm | p ~ z", "y ~ x + C(firm) | p ~ z"))
    ours, theirs = (fit.predict_interval(d)["high"].to_numpy() for fit in fits)
    assert ours == pytest.approx(theirs)


@pytest.mark.parametrize(
    "options", [{}, {"vcov": "HC0"}, {"vcov": "HAC", "lags": 2}, {"cluster": ["firm", "g"]}]
)
@pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
def test_with_vcov_save_and_load(options, d, tmp_path):
    fit = sumsq.ols(FORMULA, d, **options)
    assert sumsq.ols(FORMULA, d, vcov="HC1").with_vcov(**options).to_dict() == fit.to_dict()
    fit.save(tmp_path / "fit.json")
    loaded = sumsq.load(tmp_path / "fit.json")
    assert (type(loaded), str(loaded)) == (type(fit), str(fit))
    assert loaded.diagnostics().equals(fit.diagnostics())
    assert loaded.predict_interval(d).equals(fit.predict_interval(d))
    assert loaded.with_vcov("classical").diagnostics().equals(sumsq.ols(FORMULA, d).diagnostics())


@pytest.mark.parametrize("formula", [FORMULA, "y ~ x + g | firm | p ~ z + v:g"])
def test_update_and_merge(formula, d):
    whole, first, second = (sumsq.ols(formula, part) for part in (d, d[:31], d[31:]))
    for fit in first.update(d[31:]), first.merge(second), sumsq.ols(formula, d, one_pass=True):
        assert (type(fit), fit.coef, fit.se) == (type(whole), whole.coef, whole.se)
        assert fit.diagnostics().equals(whole.diagnostics())


def test_an_update_keeps_no_stale_robust_test(d):
    fit = sumsq.ols(FORMULA, d[:30], vcov="HC1").update(d[30:])
    assert math.isnan(fit.first_stage_f) and math.isnan(pickle.loads(pickle.dumps(fit)).se["p"])
    with pytest.raises(SumsqError, match="HC1"):
        fit.diagnostics()


@pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
@pytest.mark.parametrize("other", ["y ~ x + p", "y ~ x | p ~ z", "y ~ p | x ~ z + v", "y ~ x + p + z + v"])
def test_other_instruments_do_not_merge(other, d):
    one, two = sumsq.ols(FORMULA, d[:30]), sumsq.ols(other, d[30:])
    for a, b in (one, two), (two, one):
        with pytest.raises(SumsqError, match=r"formula|same estimator"):
            a.merge(b)


def test_several_responses(d, tmp_path):
    fits = sumsq.ols("cbind(y, q) ~ x | p ~ z + v", d[:30]).update(d[30:])
    fits.save(tmp_path / "fits.json")
    for name in "yq":
        assert sumsq.load(tmp_path / "fits.json")[name].se == sumsq.ols(f"{name} ~ x | p ~ z + v", d).se
    robust = sumsq.ols("cbind(y, q) ~ x | p ~ z + v", d, vcov="HC1")["q"]
    assert robust.diagnostics().equals(sumsq.ols("q ~ x | p ~ z + v", d, vcov="HC1").diagnostics())


REFUSED = [
    "effects_test",
    "anova",
    "vif",
    "press",
    "log_likelihood",
    "aic",
    "bic",
    "inverse_predict",
    "detection_limits",
    "chi2",
]


@pytest.mark.parametrize("member", REFUSED)
def test_what_only_least_squares_has(member, d):
    fit = sumsq.ols(FORMULA, d)
    with pytest.raises(SumsqError, match=f"Two-stage least squares has no valid '{member}'"):
        getattr(fit, member)
    assert member not in fit.glance().columns


@pytest.mark.parametrize(
    "call",
    [
        lambda d: sumsq.ols("y ~ x", d).anova(sumsq.ols(FORMULA, d)),
        lambda d: sumsq.ols(FORMULA, d).diagnostics(lags=2),
        lambda d: sumsq.ols(FORMULA, d).with_vcov("HC2"),
        lambda d: sumsq.ols(FORMULA, d, vcov="HC3"),
        lambda d: sumsq.ols(FORMULA, d, vcov="CR2", cluster="firm"),
        lambda d: sumsq.ols(FORMULA, d, sigma="w"),
        lambda d: sumsq.ols(FORMULA, d, subject_to="p >= 0"),
        lambda d: sumsq.by_group(FORMULA, d, by="g", vcov="HC3"),
        lambda d: sumsq.rolling(FORMULA, d, window=20, subject_to="p = 1"),
        lambda d: sumsq.lasso(FORMULA, d),
        lambda d: sumsq.ridge(FORMULA, d),
        lambda d: sumsq.elastic_net(FORMULA, d),
        lambda d: sumsq.quantile(FORMULA, d),
        lambda d: sumsq.huber(FORMULA, d),
        lambda d: sumsq.gradient_descent(FORMULA, d),
    ],
)
def test_nothing_ignores_the_instruments(call, d):
    with pytest.raises(SumsqError, match=r"(?i)two-stage|instruments|plain least squares"):
        call(d)


def test_pictures_and_pages(d, tmp_path):
    fit = sumsq.ols("y ~ 1 | p ~ z", d)
    assert fit.slope == fit.coef["p"]
    with pytest.raises(SumsqError):
        _ = fit.r
    for kind in "bowl", "added", "diagnostics", "leverage":
        with pytest.raises(SumsqError):
            fit.plot(kind)
    for lang, words in ("en", "first stage"), ("ko", "1단계"):
        assert words in " ".join(fit.explain(lang).split())
    page = fit.report(tmp_path / "fit.html").read_text(encoding="utf-8")
    assert "First-stage F" in page and "instrumented by z" in page
    sheet = openpyxl.load_workbook(fit.report(tmp_path / "fit.xlsx")).worksheets[0]
    rows = {row[0]: row[1] for row in sheet.iter_rows(values_only=True)}
    assert "ANOVA" not in rows and rows["First-stage F"] == pytest.approx(fit.first_stage_f)
    text = str(sumsq.compare(sumsq.ols("y ~ p", d), fit))
    assert all(words in text for words in ("First-stage F", "Instruments", "Two-stage"))


def test_the_command(d, run, tmp_path):
    first, second, model = (tmp_path / name for name in ("a.csv", "b.csv", "model.json"))
    d[:30].to_csv(first, index=False), d[30:].to_csv(second, index=False)
    found = json.loads(run("fit", FORMULA, first, second, "--cluster", "firm", "--json").out)
    fit = sumsq.ols(FORMULA, d, cluster="firm")
    assert (found["terms"], found["first_stage_f"]) == (fit.to_dict()["terms"], fit.first_stage_f)
    assert run("fit", FORMULA, first, "--save", model).code == run("update", model, second).code == 0
    assert sumsq.load(model).se == sumsq.ols(FORMULA, d).se
    assert run("predict", model, first, "--interval", "confidence").code == 0
    for options in ["--huber"], ["--quantile", "0.5"], ["--subject-to", "p >= 0"]:
        assert "instruments" in " ".join(run("fit", FORMULA, first, *options).err.split())
    assert "Wu-Hausman" in run("show", model, "--diagnostics").out
    assert "The second stage" in run("explain", FORMULA, first).out
    assert "Instruments" in run("compare", "y ~ x + p", FORMULA, first).out
    for options in ["--anova", "2"], ["--press"], ["--limits"], ["--diagnostics", "--order", "2"]:
        assert "wo-stage least squares" in " ".join(run("fit", FORMULA, first, *options).err.split())


@pytest.mark.parametrize("instruments", ["z + I(p^2)", "z + p:x"])
def test_an_instrument_made_from_the_endogenous_term_is_refused(d, instruments):
    with pytest.raises(SumsqError, match=r"instrument .* is made from the endogenous 'p'"):
        sumsq.ols(f"y ~ x | p ~ {instruments}", d)
