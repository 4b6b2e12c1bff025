"""Estimates, slopes, means and pairs, against predictions, the covariance matrix and invariances."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import studentized_range

import sumsq
from sumsq import SumsqError, SumsqWarning
from sumsq.inference.multiplicity import range_quantile, range_tail

NUMBERS = ["estimate", "std_error"]


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(5), 150
    x, z = rng.integers(8, 400, n) / 8, rng.uniform(1, 4, n)
    g, h = rng.choice(["a", "b", "c"], n, p=[0.5, 0.3, 0.2]), rng.choice(["u", "v"], n)
    y = x / 9 - x * x / 500 + np.log(z) + (g == "b") * x / 20 + rng.normal(size=n)
    more = {"w": rng.uniform(0.5, 2, n), "f": rng.integers(1, 4, n), "firm": np.arange(n) % 12}
    return pd.DataFrame({"x": x, "z": z, "g": g, "h": h, "y": y, **more})


def near(ours, theirs, rtol=1e-9):
    np.testing.assert_allclose(np.asarray(ours, float), np.asarray(theirs, float), rtol=rtol, atol=1e-13)


def answers(fit):
    return [fit.slopes(), fit.slopes("x", by="g"), fit.means("g", by="h"), fit.pairs("g"), fit.anova(type=3)]


MAKERS = {
    "ols": sumsq.ols,
    "clustered": lambda *given: sumsq.ols(*given, cluster="firm", vcov="CR2"),
    "huber": sumsq.huber,
    "quantile": sumsq.quantile,
    "constrained": lambda *given: sumsq.ols(*given, subject_to="g[b] = 2*g[c]"),
}


@pytest.mark.parametrize("name", MAKERS)
def test_every_covariance_serves(name, data):
    fit = MAKERS[name]("y ~ x + x^2 + g", data)
    b, v, mean = np.asarray(fit.coef), fit.vcov(), data.x.mean()
    for table, value, gradient in [
        (fit.estimate("-x / (2*x^2)"), -b[1] / 2 / b[2], [0, -1 / 2 / b[2], b[1] / 2 / b[2] ** 2, 0, 0]),
        (fit.slopes("x"), None, [0, 1, 2 * mean, 0, 0]),
        (fit.means("g")[1], None, [1, mean, mean**2, 1, 0]),
        (fit.pairs("g")[2], None, [0, 0, 0, 1, -1]),
    ]:
        near(table[NUMBERS], [[value or b @ gradient, np.sqrt(gradient @ v @ gradient)]])
    assert fit.estimate("x").equals(fit.tidy()[1])
    assert pickle.loads(pickle.dumps(fit)).pairs("g").equals(fit.pairs("g"))


def test_the_longest_name_wins(data):
    fit = sumsq.ols("y ~ x + x^2 + z + I(x*z) + g*h", data)
    x, square, z, product = (fit.coef[name] for name in ("x", "x^2", "z", "I(x*z)"))
    expected = {
        **dict.fromkeys(["x^2", "x ** 2", "I(x^2)", "`x^2`"], square),
        "(x)^2": x * x,
        "x^3": x**3,
        "x^25": x**25,
        "x*z": x * z,
        "I(x*z)": product,
        "-x^2": -square,
        "h[v]:g[b] + (Intercept)": fit.coef["g[b]:h[v]"] + fit.coef["Intercept"],
        "2^-z / sqrt(abs(x))": 2**-z / abs(x) ** 0.5,
    }
    near(fit.estimate(list(expected))["estimate"], list(expected.values()))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("x +", "needs a name or a number"),
        ("open(x)", "no function 'open'"),
        ("(x", "never closed"),
        ("x z", "operator"),
        ("3", "no coefficient"),
        ("xx", "no term 'xx'"),
        ("(" * 500 + "x", "nested"),
        (3, "must be text"),
    ],
)
def test_a_bad_expression_is_refused(text, said, data):
    with pytest.raises(SumsqError, match=said):
        sumsq.ols("y ~ x + z", data).estimate(text)


def test_an_expression_with_no_value_is_undefined(data):
    with pytest.warns(SumsqWarning, match="no value"):
        table = sumsq.ols("y ~ x + z", data).estimate("x / (z - z)", "log(-abs(x))", "x * 9^9^9^9", "x")
    assert table["estimate"].null_count() == table["p_value"].null_count() == 3


def test_a_term_stands_for_its_columns(data):
    fit = sumsq.ols("y ~ ns(x, df=3) + g*h", data, vcov="HC1")
    assert fit.test("g") == fit.test("g = 0") == fit.test("g[b]", "g[c]")
    assert fit.test("g", "h:g") == fit.test("g[b]", "g[c]", "g[b]:h[v]", "g[c]:h[v]")
    near(fit.test("ns(x,df=3)")[:3], fit.anova(type=2).select("statistic", "p_value", "df").row(0))
    assert fit.anova()["df"].to_list()[:4] == [3, 2, 1, 2] == fit.vif()["df"].to_list()


@pytest.mark.parametrize(
    "formula", ["y ~ g * poly(x, 3) + h", "y ~ g * ns(x, df=3) + h", "y ~ scale(x)*z*g + h"]
)
@pytest.mark.parametrize("options", [{}, {"weights": "w", "vcov": "HC3"}])
def test_a_shift_changes_nothing(formula, options, data):
    fits = (sumsq.ols(formula, rows, **options) for rows in (data, data.assign(x=data.x + 1.7e9)))
    for ours, theirs in zip(*(answers(fit)[:4] for fit in fits), strict=True):
        near(ours[NUMBERS], theirs[NUMBERS])


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x*z*g + offset(x^2)",
        "y ~ log(x + z):g + sin(x)*exp(z) + I(x/z)",
        "y ~ bs(x, df=5)*h + x:I(z > 2) + x:I(g == 'b')",
        "y ~ g/x + cut(z, 3):x | firm",
    ],
)
def test_slopes_are_those_of_the_predictions(formula, data):
    fit = sumsq.ols(formula, data, weights="w")

    def change(rows, step=1e-5):
        return (
            (fit.predict(rows.assign(x=rows.x + step)) - fit.predict(rows.assign(x=rows.x - step))) / 2 / step
        )

    near(fit.slopes("x")["estimate"], [change(data).mean()], 1e-6)
    near(
        fit.slopes("x", by=["h", "firm"])["estimate"],
        data.assign(s=change(data)).groupby(["firm", "h"]).s.mean(),
        1e-6,
    )
    near(
        fit.slopes("x", at={"z": [1.5, 3]})["estimate"],
        [change(data.assign(z=z)).mean() for z in (1.5, 3)],
        1e-6,
    )


def test_categories_conditions_and_bins_give_differences(data):
    fit = sumsq.ols("y ~ g*x + I(g == 'c'):z + I(x > 20) + cut(w, [0, 1, 2])", data)

    def change(first, second):
        return (fit.predict(data.assign(**second)) - fit.predict(data.assign(**first))).mean()

    near(fit.slopes("g")["estimate"], [change({"g": "a"}, {"g": level}) for level in "bc"])
    near(fit.slopes("w")["estimate"], [change({"w": 0.7}, {"w": 1.5})])
    near(fit.slopes("I(x > 20)")["estimate"], [fit.coef["I(x > 20)"]])
    near(fit.pairs("I(x>20)")["estimate"], [-fit.coef["I(x > 20)"]])
    cells = {"g": "c", "x": data.x.mean(), "z": data.z.mean(), "w": data.w.unique()}
    near(fit.means("g")["estimate"][2], fit.predict(cells).mean())
    with pytest.warns(SumsqWarning, match="leaves out the jumps"):
        fit.slopes("x")


def test_dates_are_in_days(data):
    dated = data.assign(x=pd.Timestamp("2024-01-01") + pd.to_timedelta(data.x, "D"))
    ours, theirs = (sumsq.ols("y ~ x + x^2 + g", rows) for rows in (dated, data))
    near(ours.slopes("x")[NUMBERS], theirs.slopes("x")[NUMBERS])
    near(ours.means("g", at={"x": "2024-01-11"})[NUMBERS], theirs.means("g", at={"x": 10})[NUMBERS])


def test_frequencies_batches_and_files_change_no_bit(data, tmp_path, monkeypatch):
    formula, repeated = "y ~ g*x + log(z) + h", data.loc[data.index.repeat(data.f)]
    fit = sumsq.ols(formula, data, freq="f")
    expected = [*answers(fit), fit.diagnostics(5), fit.score(data)]
    repeated.to_csv(tmp_path / "rows.csv", index=False)
    monkeypatch.setattr("sumsq.passes.threads.batch_rows", lambda *_: 37)
    streamed = sumsq.ols(formula, tmp_path / "rows.csv")
    found = [*answers(streamed), streamed.diagnostics(5), streamed.score(tmp_path / "rows.csv")]
    assert all(a.equals(b) for a, b in zip(expected, found, strict=True))
    assert streamed.press == fit.press


def test_a_saved_model_answers_from_its_sums(data, tmp_path):
    fit = sumsq.ols("y ~ g*x + x^2 + x:z + z + h", data, vcov="HC1")
    fit.save(tmp_path / "m.json")
    loaded = sumsq.load(tmp_path / "m.json")
    assert all(a.equals(b) for a, b in zip(answers(fit), answers(loaded), strict=True))
    assert loaded.diagnostics().equals(fit.diagnostics())


def test_what_needs_the_rows_says_so(data):
    fit = sumsq.ols("y ~ log(x) + g", data, weights="w")
    loaded = pickle.loads(pickle.dumps(fit))
    for ask in (
        lambda: loaded.slopes("x"),
        lambda: loaded.means("g"),
        lambda: loaded.press,
        lambda: loaded.diagnostics(2),
    ):
        with pytest.raises(SumsqError, match="A saved model holds no rows"):
            ask()
    for name in ("slopes", "means"):
        assert getattr(loaded, name)("x", at={"x": [2, 5]}).equals(getattr(fit, name)("x", at={"x": [2, 5]}))
    assert loaded.pairs("g").equals(fit.pairs("g"))


@pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
@pytest.mark.parametrize("cell", [("a", "u"), ("c", "v")])
@pytest.mark.parametrize("shift", [0, 1.7e9])
def test_an_empty_cell(cell, shift, data):
    rows = data[(data.g != cell[0]) | (data.h != cell[1])]
    fit = sumsq.ols("y ~ g*h + x", rows.assign(x=rows.x + shift))
    with pytest.warns(SumsqWarning, match="empty cell"):
        cells, means, slopes, anova = fit.means("g", "h"), fit.means("g"), fit.slopes("h"), fit.anova(type=3)
    assert cells.filter(cells["estimate"].is_null())["g", "h"].rows() == [cell]
    assert means["estimate"].is_null().to_list() == [level == cell[0] for level in "abc"]
    assert f"g = {cell[0]}" in means.notes[0] and slopes["estimate"][0] is None
    assert anova["df"].to_list()[:5] == [None, None, None, 1, 1]


def test_a_term_aliased_by_rounding_leaves_the_means(data):
    with pytest.warns(SumsqWarning):
        fit = sumsq.ols("y ~ g + z + w + sum", data.assign(sum=data.z + data.w))
        assert fit.slopes("z")["estimate"][0] is None
    near(fit.means("g")[NUMBERS], sumsq.ols("y ~ g + z + w", data).means("g")[NUMBERS])


def test_a_fixed_effect_cancels_from_differences(data):
    absorbed, dummies = sumsq.ols("y ~ g*x | firm", data), sumsq.ols("y ~ g*x + C(firm)", data)
    near(absorbed.pairs("g")[:, 2:], dummies.pairs("g")[:, 2:])
    near(absorbed.press, dummies.press)
    near(absorbed.means("g")[:, 1:], dummies.means("g")[:, 1:])


def test_type_3_ignores_the_reference_and_the_total_adds_up(data):
    fit, other = (sumsq.ols(f"y ~ {g} * h * x", data) for g in ("g", "C(g, ref='c')"))
    near(fit.anova(type=3)["sum_sq"], other.anova(type=3)["sum_sq"])
    near(fit.anova(total=True).row(-1)[1:4], [149, data.y.var() * 149, data.y.var()])


@pytest.mark.parametrize(
    ("ask", "said"),
    [
        (lambda fit: fit.slopes("xx"), "no input 'xx'"),
        (lambda fit: fit.slopes("x", by="nowhere"), "nowhere"),
        (lambda fit: fit.slopes("x", at={"x": -1}), "undefined at x = -1"),
        (lambda fit: fit.slopes("x", at={"x": None}), "finite"),
        (lambda fit: fit.slopes("x", at=3), "by name"),
        (lambda fit: fit.means("g", at={"g": "d"}), "no level 'd'"),
        (lambda fit: fit.means("g", by="g"), "once"),
        (lambda fit: fit.pairs("x"), "no pairs"),
        (lambda fit: fit.pairs("g", adjust="sidak"), "tukey"),
        (lambda fit: fit.anova(type=2, total=True), "sequential"),
        (lambda fit: fit.diagnostics(0), "lags"),
    ],
)
def test_a_bad_question_is_refused(ask, said, data):
    with pytest.raises(SumsqError, match=said):
        ask(sumsq.ols("y ~ sqrt(x) + g", data))


@pytest.mark.parametrize(("k", "df"), [(3, 1), (5, 7.5), (40, 300)])
def test_the_studentised_range(k, df):
    q = np.array([0.3, 2, 4, 7])
    np.testing.assert_allclose(range_tail(q, k, df), studentized_range.sf(q, k, df), rtol=0, atol=1e-10)
    near(studentized_range.sf(range_quantile(0.95, k, df), k, df), 0.05)


@pytest.mark.parametrize("lang", ["en", "ko"])
def test_plots_draw_the_tables(lang, data, tmp_path):
    fit = sumsq.ols("y ~ g*x + x^2 + h", data)
    for table, side in [
        (fit.pairs("g"), 0),
        (fit.slopes(), 0),
        (fit.means("g"), 1),
        (fit.slopes("x", at={"x": range(20)}), 1),
    ]:
        ax = table.plot(path=tmp_path / "p.svg", lang=lang)
        assert any(
            line.get_data()[side].tolist() == table["estimate"].to_list()
            for line in ax.lines
            if len(line.get_xydata()) > 2
        )
        assert ax.get_title().isascii() == (lang == "en")


def test_a_wide_saved_model_says_what_it_lacks(data, monkeypatch):
    monkeypatch.setattr("sumsq.estimators.ols.SERIAL_TERMS", 2)
    loaded = pickle.loads(pickle.dumps(sumsq.ols("y ~ g", data)))
    with pytest.warns(SumsqWarning, match="no Breusch–Godfrey"):
        assert loaded.diagnostics()["p_value"][1] is None


@pytest.mark.parametrize("formula", ["y ~ C(f) + x + x:f", "y ~ f + I(f*x)"])
def test_a_column_that_is_both_a_category_and_a_number(formula, data):
    levels = [1, 2, 3] if "C(f)" in formula else [False, True]
    rows = data if "C(f)" in formula else data.assign(f=data.f > 1)
    fit = sumsq.ols(formula, rows)
    expected = np.array([fit.predict(rows.assign(f=level)).mean() for level in levels])
    near(fit.means("f")["estimate"], expected)
    near(fit.slopes("f")["estimate"], expected[1:] - expected[0])


def test_means_say_when_they_are_averaged_over_a_category_that_interacts():
    def notes(formula, **options):
        return " ".join(sumsq.ols(formula, sumsq.example("wages")).means("sector", **options).notes)

    assert "averaged equally over 'year'" in notes("wage ~ sector * C(year)")
    assert "averaged" not in notes("wage ~ sector * C(year)", by="year") + notes("wage ~ sector + C(year)")
