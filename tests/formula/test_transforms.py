"""What `scale`, `ns`, `bs` and `cut` learn, and the derivatives of every function."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import sumsq
from sumsq import SumsqError
from sumsq.formula.derivatives import ChainRule
from sumsq.formula.functions import FUNCTIONS, INTERNAL
from sumsq.passes import order_statistics
from sumsq.regression.new_data import new_rows

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
FORMULA = "y ~ ns(x, df=4) + bs(z, df=5) + scale(w) * g + cut(w, 3)"


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    x, z, w = rng.integers(-4000, 9000, (3, 300)) / 1024
    y, g = np.sin(x) + z + rng.normal(size=300), rng.choice(["a", "b"], 300)
    return pd.DataFrame({"x": x, "z": z, "w": w, "g": g, "y": y, "f": rng.integers(0, 4, 300)})


def learned(fit):
    return dict(fit._result.design.learned)


@pytest.mark.parametrize("buckets", [16, 1 << 16])
@pytest.mark.parametrize("kind", ["normal", "wide", "close", "tied"])
def test_knots_are_exact_quantiles_in_bounded_memory(kind, buckets, monkeypatch):
    monkeypatch.setattr(order_statistics, "BUCKETS", buckets)
    sizes, make = [], order_statistics.Histogram.__init__
    monkeypatch.setattr(
        order_statistics.Histogram, "__init__", lambda *given: (sizes.append(len(given[2])), make(*given))[1]
    )
    rng = np.random.default_rng(1)
    x = rng.normal(size=500)
    x = {"normal": x, "wide": np.sign(x) * 10 ** (20 * x), "close": 1 + x * 1e-13, "tied": np.round(4 * x)}[
        kind
    ]
    frames = [pd.DataFrame({"x": part, "y": rng.normal(size=len(part))}) for part in np.array_split(x, 3)]
    ranked, places = sorted(map(Fraction, x)), [Fraction(499 * j, 3) for j in (1, 2)]
    knots = [ranked[int(p)] + p % 1 * (ranked[int(p) + 1] - ranked[int(p)]) for p in places]
    assert learned(sumsq.ols("y ~ ns(x, 3)", frames)) == {"ns(x, 3)": (ranked[0], *knots, ranked[-1])}
    assert max(sizes) <= buckets + 1


def test_batches_files_and_order_do_not_matter(data, tmp_path):
    expected = sumsq.ols(FORMULA, data)
    data.to_csv(tmp_path / "rows.csv", index=False)
    batches = [data[start : start + 37] for start in range(0, 300, 37)]
    for rows in (batches, iter(batches), tmp_path / "rows.csv", data[::-1]):
        fit = sumsq.ols(FORMULA, rows)
        assert (fit.coef, fit.se) == (expected.coef, expected.se)


def test_only_the_rows_that_are_fitted_teach(data):
    holed = data.assign(y=data["y"].where(data["x"] < 7), v=1.0 * (data["z"] > -3))
    fit = sumsq.ols(FORMULA, holed, weights="v", subset="w < 8")
    assert fit.coef == sumsq.ols(FORMULA, data.query("x < 7 & z > -3 & w < 8")).coef
    assert (
        sumsq.ols(FORMULA, data, freq="f").coef
        == sumsq.ols(FORMULA, data.loc[data.index.repeat(data["f"])]).coef
    )


def test_the_origin_does_not_matter(data):
    formula = "y ~ ns(x, df=5) * g + bs(z, df=6) + scale(w) + scale(w)^2 + exp(center(w))"
    near = sumsq.ols(formula, data)
    far = sumsq.ols(formula, data.assign(**{name: data[name] + 1.7e9 for name in "xzw"}))
    np.testing.assert_allclose(far.tidy()[:, 1:3], near.tidy()[:, 1:3], rtol=1e-11)


def test_a_line_is_aliased_with_its_spline(data):
    assert np.isnan(sumsq.ols("y ~ ns(x, 4) + x", data).coef["x"])
    assert np.isnan(sumsq.ols("y ~ bs(x, 6) + x^3", data).coef["x^3"])


def test_a_model_keeps_what_it_learned(data, tmp_path):
    formula = "y ~ ns(x, df=4) + scale(w)"
    first = sumsq.ols(formula, data[:150])
    first.save(tmp_path / "model.json")
    loaded = sumsq.load(tmp_path / "model.json")
    assert str(loaded) == str(first) and loaded.predict(data[:9]).tolist() == first.fitted[:9].tolist()
    low, *knots, high = np.quantile(data["x"][:150], [0, 0.25, 0.5, 0.75, 1]).tolist()
    centre, spread = float(data["w"][:150].mean()), float(data["w"][:150].std())
    written = f"y ~ ns(x, knots={knots}, Boundary.knots={[low, high]}) + scale(w, {centre}, {spread})"
    expected = sumsq.ols(written, data, one_pass=True)
    np.testing.assert_allclose(loaded.update(data[150:]).coef, expected.coef, rtol=1e-12)
    assert sumsq.ols(written, data[:99]).merge(sumsq.ols(written, data[99:])).coef == expected.coef
    with pytest.raises(SumsqError, match=r"different knots.*Use update"):
        first.merge(sumsq.ols(formula, data[150:]))
    one, other = (sumsq.ols("y ~ scale(w) * g", part) for part in (data[:150], data[150:]))
    assert one.merge(other).coef == one.update(data[150:]).coef


@pytest.mark.parametrize(
    "estimator",
    [sumsq.ols, sumsq.quantile, sumsq.huber, sumsq.ridge, sumsq.lasso, sumsq.gradient_descent],
    ids=lambda each: each.__name__,
)
def test_every_estimator_has_it_all(estimator, data):
    formula, options = '~ ns(x, 3) + scale(w) + I(g == "a") + cut(z, 2)', {"weights": "1/(f + 1)"}
    fit = estimator("y" + formula, data, subset="x > -3", **options)
    assert fit.coef == estimator("y" + formula, data.query("x > -3"), **options).coef
    again = pickle.loads(pickle.dumps(fit))
    assert str(again) == str(fit) and fit.explain()
    assert again.predict(data.query("x > -3")).tolist() == fit.fitted[data["x"] > -3].tolist()
    fits = pickle.loads(pickle.dumps(estimator("cbind(f, y)" + formula, data, subset="x > -3", **options)))
    assert fits["y"].tidy().equals(fit.tidy())


def test_a_row_in_no_interval_is_missing(data):
    fit = sumsq.ols('y ~ cut(x, [0, 4, 8], labels=["low", "high"])', data)
    low, high = (data["y"][(data["x"] > a) & (data["x"] <= a + 4)] for a in (0, 4))
    assert list(fit.coef.values()) == pytest.approx([low.mean(), high.mean() - low.mean()])
    assert list(fit.coef)[1].endswith("[high]") and fit.n == len(low) + len(high)
    assert np.isnan(fit.predict({"x": [0, 4, 9]})).tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ ns(f, 4)", r"'f' has just 4 distinct values.*needs 5\. Give a lower df"),
        ("y ~ ns(pmax(x, 6), 4)", "too few distinct values for these knots"),
        ("y ~ bs(x, knots=[20])", "must lie strictly between"),
        ("y ~ bs(x, df=2)", "from 3 to 200"),
        ("y ~ bs(x, df=9, knots=[1])", "df=4"),
        ("y ~ ns(x, df=4, Boundary.knots=[50, 60])", "No value of 'x'"),
        ("y ~ ns(x, dof=4)", "no argument 'dof'"),
        ("y ~ ns(x, df=f)", "finite number"),
        ("y ~ log(ns(x, 3))", "cannot be part of arithmetic"),
        ("y ~ scale(0*x)", "no spread"),
        ("y ~ cut(x, [1, 1, 2])", "all differ"),
        ("y ~ cut(x, seq(0, 1e9, 1))", "over 2,000"),
        ("y ~ spline(x)", "no function 'spline'"),
    ],
)
def test_mistakes_are_shown_in_place(formula, message, data):
    with pytest.raises(SumsqError, match=message + r".*\n  y ~ .*\n +\^"):
        sumsq.ols(formula, data)


def test_learning_needs_a_pass_and_rows(data):
    with pytest.raises(SumsqError, match=r"ns\(\) learns.*Leave out one_pass"):
        sumsq.ols("y ~ ns(x, 3)", data, one_pass=True)
    with pytest.raises(SumsqError, match="is false in 300 rows"):
        sumsq.ols("y ~ ns(x, 3) + g + log(z)", data, subset="x > 99")
    with pytest.raises(SumsqError, match="each has a missing value in 'y'"):
        sumsq.ols("y ~ scale(x)", data.assign(y=np.nan))


@pytest.mark.parametrize(
    "term",
    [
        *(
            f"{name}(x + 5{', z + 5' * function.chooses})"
            for name, function in FUNCTIONS.items()
            if name not in INTERNAL
        ),
        *("ns(x, 4)", "bs(log(x + 5), 5)", "exp(scale(x))", "I(z*x/(x + 5)/(z + 5))", "I((x + 5)^(x/9))"),
        *("I(x > z)", 'sin(x*(g == "a"))', "abs(-x - z)"),
    ],
)
def test_derivatives_are_those_of_the_values(term, data):
    statistics = sumsq.ols(f"y ~ {term}", data)._result.problem.statistics

    def read(step):
        rows = new_rows(statistics, data.assign(x=data["x"] * 1.1 + 1e-4 + step), ())
        return rows.reader, next(rows.scan(lambda frame: frame))

    (reader, frame), below, above = read(0), read(-1e-6)[1].rows, read(1e-6)[1].rows
    rule = ChainRule(reader.evaluator(frame), {"x"})
    assert reader.design.computed
    for name, node in reader.design.computed.items():
        slope = (above.variables[name].rounded() - below.variables[name].rounded()) / 2e-6
        np.testing.assert_allclose(rule.slope(node), slope, rtol=1e-6, atol=1e-7)
