import copy
import math
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from oracle import assert_exact, least_squares

import sumsq
from sumsq import SumsqError, SumsqWarning


def test_every_kind_of_data_gives_the_same_fit(pitfall_a, tmp_path):
    frame = pl.DataFrame(pitfall_a)
    frame.write_csv(tmp_path / "a.csv")
    frame.write_parquet(tmp_path / "a.parquet")
    kinds = [frame, frame.lazy(), pd.DataFrame(pitfall_a), pa.table(pitfall_a), frame.iter_slices(3)]
    for data in [pitfall_a, *kinds, tmp_path / "a.csv", str(tmp_path / "*.parquet")]:
        fit = sumsq.ols("y ~ x", data)
        assert (*fit.coef.values(), fit.se["x"], fit.sse, fit.mae) == (
            1.25,
            2,
            0.07715167498104596,
            1.5,
            0.375,
        )


def test_measures(pitfall_a):
    fit = sumsq.ols("y ~ x", pitfall_a)
    assert (fit.n, fit.mse, fit.rmse, fit.sigma, fit.f) == (8, 1.5 / 8, math.sqrt(1.5 / 8), 0.5, 672)
    assert (fit.r2, fit.adj_r2) == (168 / 169.5, (169.5 * 6 - 1.5 * 7) / (169.5 * 6))
    assert fit.tidy().columns == [
        "term",
        "estimate",
        "std_error",
        "statistic",
        "p_value",
        "conf_low",
        "conf_high",
    ]
    assert fit.glance().height == 1


def test_a_fit_is_read_only(pitfall_a):
    fit = sumsq.ols("y ~ x", pitfall_a)
    with pytest.raises(TypeError):
        fit.coef["x"] = 1
    with pytest.raises(AttributeError):
        fit.coef = {}
    with pytest.raises(ValueError, match="read-only"):
        fit.residuals[0] = 1
    np.asarray(fit.coef)[0] = 99
    assert fit.coef["Intercept"] == 1.25
    assert copy.deepcopy(fit).residuals[0] == -0.25
    with pytest.raises(KeyError, match="Did you mean 'Intercept'"):
        fit.coef["intercep"]


def test_levels_and_their_order():
    g, y = ["b", "c", "a"] * 3, [2, 3, 1, 2, 3, 1, 5, 6, 4]
    assert dict(sumsq.ols("y ~ g", {"g": g, "y": y}).coef) == {"Intercept": 2, "g[b]": 1, "g[c]": 2}
    assert dict(sumsq.ols("y ~ 0 + g", {"g": g, "y": y}).coef) == {"g[a]": 2, "g[b]": 3, "g[c]": 4}
    assert list(sumsq.ols("y ~ C(g, ref='c')", {"g": g, "y": y}).coef) == ["Intercept", "g[a]", "g[b]"]
    for declared in (
        pd.Categorical(g, ["z", "c", "b", "a"]),
        pl.Series(g, dtype=pl.Enum(["z", "c", "b", "a"])),
    ):
        assert list(sumsq.ols("y ~ g", {"g": declared, "y": y}).coef) == ["Intercept", "g[b]", "g[a]"]
    assert list(sumsq.ols("y ~ C(g)", {"g": [10, 9, 100] * 3, "y": y}).coef) == [
        "Intercept",
        "g[10]",
        "g[100]",
    ]
    assert list(sumsq.ols("y ~ g", {"g": [True, False, True] * 3, "y": y}).coef) == ["Intercept", "g[True]"]
    with pytest.raises(SumsqError, match="no level 'd'"):
        sumsq.ols("y ~ C(g, ref='d')", {"g": g, "y": y})


def test_an_offset_is_taken_off_the_response(pitfall_a):
    z = np.array([1, 0, 4, 2, 2, 7, 1, 3])
    fit, plain = (
        sumsq.ols("y ~ x + offset(z)", pitfall_a | {"z": z}),
        sumsq.ols(x=pitfall_a["x"], y=pitfall_a["y"] - z),
    )
    assert fit._result.measures() == plain._result.measures()
    assert fit.predict({"x": 3, "z": 10}) == pytest.approx(plain.predict([3]) + 10)


@pytest.mark.parametrize(
    "options", [{}, {"vcov": "HC1"}, {"vcov": "HC3"}, {"cluster": "g"}, {"weights": "w"}]
)
def test_frequencies_count_rows(options):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {name: rng.random(30) for name in "xyw"} | {"f": rng.integers(1, 5, 30), "g": np.arange(30) % 6}
    )
    counted = sumsq.ols("y ~ x", frame, freq="f", **options)
    repeated = sumsq.ols("y ~ x", frame.loc[frame.index.repeat(frame.f)], **options)
    assert counted.to_dict() == repeated.to_dict()
    assert counted.diagnostics().equals(repeated.diagnostics())


def test_weights_and_clusters_may_be_arrays(pitfall_a):
    w, g = np.arange(1, 9), list("aabbccdd")
    named = sumsq.ols("y ~ x", pitfall_a | {"w": w, "g": g}, weights="w", cluster="g")
    assert sumsq.ols("y ~ .", pitfall_a, weights=w, cluster=g).se == named.se
    assert sumsq.ols(x=pitfall_a["x"], y=pitfall_a["y"], weights=w, cluster=g).se["x1"] == named.se["x"]
    with pytest.raises(SumsqError, match="weights has 7 values"):
        sumsq.ols("y ~ x", pitfall_a, weights=w[:7])


@pytest.mark.parametrize("options", [{}, {"vcov": "HC1"}, {"cluster": "x"}])
def test_as_many_terms_as_rows(options):
    fit = sumsq.ols("y ~ x", {"x": [1, 3], "y": [2, 8]}, **options)
    assert list(fit.coef.values()) == [-1, 3]
    assert np.isnan([*fit.se.values(), *fit.p.values(), fit.sigma, fit.f, fit.adj_r2]).all()
    assert "as many terms as rows" in str(fit)


@pytest.mark.parametrize(
    ("formula", "data"),
    [
        ("y ~ 1", {"y": [1, 2, 4]}),
        ("y ~ 1", {"y": [1]}),
        ("y ~ x", {"x": [1], "y": [1]}),
        ("y ~ x", {"x": [1, 2, 3], "y": [5, 5, 5]}),
        ("y ~ x", {"x": [1, 2, 3], "y": [0, 0, 0]}),
        ("y ~ x", {"x": [2, 2, 2], "y": [1, 2, 4]}),
        ("y ~ 0 + x", {"x": [0, 0, 0], "y": [1, 2, 4]}),
        ("y ~ g", {"g": ["a"] * 3, "y": [1, 2, 4]}),
        ("y ~ 1 | g", {"g": list("aabb"), "y": [1, 2, 4, 9]}),
        ("y ~ poly(x, 9)", {"x": [1, 2, 3], "y": [1, 2, 4]}),
        ("y ~ x", {"x": [1e-300, 2e-300, 4e-300, 5e-300], "y": [1e-300, 0, 3e-300, 1e-300]}),
        ("y ~ x", {"x": [1e300, 2e300, 4e300, 5e300], "y": [1e300, 0, 3e300, 1e300]}),
    ],
)
@pytest.mark.parametrize("vcov", ["classical", "HC1", "HAC"])
@pytest.mark.filterwarnings("error", "ignore::sumsq.SumsqWarning")
def test_degenerate_fits_give_every_table(formula, data, vcov, tmp_path):
    fit = sumsq.ols(formula, data, vcov=vcov)
    n = len(data["y"])
    assert fit.augment().height == len(fit.predict(data)) == n
    assert fit.fitted + fit.residuals == pytest.approx(data["y"])
    for table in fit.anova(), fit.anova(type=2):
        assert table["df"][-1] == fit.glance()["df_residual"].item()
    assert fit.diagnostics().columns == sumsq.ols(x=[1, 2, 3, 4], y=[1, 3, 2, 5]).diagnostics().columns
    assert fit.vif().height <= fit.tidy().height
    if "|" not in formula:
        assert fit.predict_interval(data).height == n
    fit.save(tmp_path / "m.json")
    assert str(sumsq.load(tmp_path / "m.json")) == str(fit)


BAD = [
    ("y ~ x", {"x": [], "y": []}, "no rows"),
    ("y ~ x", {"x": [None, 1], "y": [1, None]}, "No rows of the data are left.*'x', 'y'"),
    ("y ~ x", {"x": [1, 2], "y": [1, 2, 3]}, "'y' has 3 values, but 'x' has 2"),
    ("y ~ x", {"x": [1, math.inf, 2], "y": [1, 2, 3]}, "row 1: column 'x' is infinite"),
    ("y ~ x", {"x": [1, 2], "y": ["a", "b"]}, "The response needs numbers"),
    ("y ~ log(x)", {"x": [1, -2, 3], "y": [1, 2, 3]}, "row 1: 'log.x.' is undefined, because 'x' is -2"),
    ("y ~ exp(x)", {"x": [1, 2, 800], "y": [1, 2, 3]}, "row 2: 'exp.x.' overflows"),
    (
        "y ~ x^3",
        {"x": [1, 2, 1e200], "y": [1, 2, 3]},
        r"'x\^3' overflows float64, because 'x' reaches 1e\+200",
    ),
    ("y ~ x", {"x": [1e-300, 2e-300, 4e-300], "y": [1e300, 0, 1]}, "coefficient of 'x' overflows"),
    ("y ~ " + "(" * 10_000 + "x" + ")" * 10_000, {"x": [1], "y": [1]}, "nested more than"),
    ("y ~ .^3", {f"x{j}": [1] for j in range(40)} | {"y": [1]}, "more than 2,000 terms"),
    ("y ~ id", {"id": [f"u{i}" for i in range(5000)], "y": range(5000)}, "If it is an ID"),
]


@pytest.mark.parametrize(("formula", "data", "message"), BAD, ids=range(len(BAD)))
def test_bad_input(formula, data, message):
    with pytest.raises(SumsqError, match=message):
        sumsq.ols(formula, data)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1, 1, -1, 1, 1, 1, 1, 1]}, "row 2: the weight .* is negative"),
        ({"freq": [1.5] * 8}, "not a whole number"),
        ({"cluster": ["a"] * 8}, "just one cluster, 'a'"),
        ({"vcov": "HC9"}, "Choose from"),
        ({"vcov": "HC1", "cluster": "x"}, "one or the other"),
        ({"lags": 2}, "vcov='HAC'"),
        ({"vcov": "HAC", "lags": -1}, "Give a count"),
        ({"vcov": "HAC", "lags": 10**9}, "only 8 rows"),
        ({"vcov": "HC1", "one_pass": True}, "second pass"),
        ({"intercept": False}, "0 . x"),
        ({"x": [1, 2]}, "Give a formula and data"),
    ],
)
def test_bad_options(pitfall_a, options, message):
    with pytest.raises(SumsqError, match=message):
        sumsq.ols("y ~ x", pitfall_a, **options)


def test_a_leverage_of_one_under_hc3_is_named(pitfall_a):
    with pytest.raises(SumsqError, match="row 5 has a leverage of 1"):
        sumsq.ols("y ~ x + d", pitfall_a | {"d": [0, 0, 0, 0, 0, 1, 0, 0]}, vcov="HC3")


def test_the_data_is_never_changed_and_small_data_is_kept():
    rng = np.random.default_rng(2)
    X, y, w = rng.normal(size=(50, 2)), rng.normal(size=50), rng.random(50)
    X[3, 1] = np.nan
    copies = [a.copy() for a in (X, y, w)]
    with pytest.warns(SumsqWarning):
        fit, twin = (sumsq.ols(x=X, y=y, weights=w, vcov="HC2") for _ in range(2))
    expected = twin.augment()
    for array, before in zip((X, y, w), copies, strict=True):
        np.testing.assert_array_equal(array, before)
        array[:] = 1
    assert fit.augment().equals(expected)
    assert str(fit) == str(twin)


def test_large_data_that_has_changed_is_noticed():
    rng = np.random.default_rng(3)
    x, y = rng.normal(size=(2, 1_200_000))
    fit = sumsq.ols(x=x, y=y)
    x[777_777] = np.nextafter(x[777_777], 9)
    assert math.isnan(fit.mae)
    assert "has changed" in fit.notes[-1]
    with pytest.raises(SumsqError, match="has changed"):
        fit.residuals  # noqa: B018


def test_one_pass(pitfall_a):
    fit = sumsq.ols("y ~ x", iter([pitfall_a]), one_pass=True)
    assert_exact(fit, least_squares([pitfall_a["x"]], pitfall_a["y"]))
    assert math.isnan(fit.mae)
    assert "unavailable" in str(fit)


def test_a_small_fit_loads_no_heavy_package(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1,2\n2,5\n3,7\n")
    script = (
        "import sys, sumsq; str(sumsq.ols(x=[1, 2, 3], y=[2, 5, 7])); str(sumsq.ols('y ~ x', 'a.csv'));"
        "print({'numba', 'pandas', 'matplotlib', 'dask'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "set()\n"


def test_high_degrees():
    """On [−1, 1] the lower powers leave 2^-d of x^d, so near d = 40 that is lost in their rounding."""
    jitter, y = np.random.default_rng(4).random((2, 45))
    data = {"x": np.cos(np.pi * np.arange(45) / 44) + jitter / 1000, "y": y}
    few = {name: column[:-1:2] for name, column in data.items()}
    assert sumsq.ols("y ~ poly(x, 21)", few).fitted.tolist() == few["y"].tolist()
    with pytest.warns(SumsqWarning, match="aliased, a linear combination of") as caught:
        sumsq.ols("y ~ poly(x, 42)", data)
    assert "zero in every row" not in str(caught[0].message)


def test_constraints_merge_however_they_are_listed():
    a, b = (dict(zip("xwy", rows, strict=True)) for rows in np.random.default_rng(0).normal(size=(2, 3, 20)))
    merged = sumsq.ols("y ~ x + w", a, subject_to="x=1, w=0").merge(
        sumsq.ols("y ~ x + w", b, subject_to=["w = 0", "x == 1"])
    )
    assert merged.coef[0] == pytest.approx(np.mean([d["y"] - d["x"] for d in (a, b)]))
