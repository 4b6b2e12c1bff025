"""Under an equality, every error is that of the plain fit with the equality written into its formula."""

import numpy as np
import pytest

import sumsq

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
EQUALITY, CONSTRAINED, PLAIN = "a + b = 1", "y ~ a + b + z", "y ~ I(a - b) + z + offset(b)"
ERRORS = [
    {},
    {"weights": "w"},
    {"sigma": "w"},
    *({"vcov": f"HC{number}"} for number in range(4)),
    {"vcov": "HC3", "weights": "w", "freq": "f"},
    {"cluster": "year"},
    {"cluster": ["year", "batch"]},
    {"vcov": "CR2", "cluster": "year"},
    {"vcov": "CR2", "cluster": "year", "weights": "w"},
    {"vcov": "CR3", "cluster": "year"},
    {"vcov": "HAC", "lags": 2, "time": "year", "panel": "firm"},
    {"vcov": "DK", "lags": 2, "time": "year"},
]


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(4)
    (a, b, z, e), (firm, year) = rng.normal(size=(4, 96)), np.divmod(np.arange(96), 12)
    columns = {"w": rng.uniform(0.5, 2, 96), "f": rng.integers(1, 4, 96), "firm": firm, "year": year}
    columns["batch"] = np.arange(96) // 2
    return columns | {"a": a, "b": b, "z": z, "y": 0.5 * a + 0.8 * b - z + firm / 4 + e * (1 + abs(a))}


@pytest.mark.parametrize("effects", ["", " | firm"])
@pytest.mark.parametrize("options", ERRORS, ids=str)
def test_errors_and_intervals(options, effects, data):
    fit = sumsq.ols(CONSTRAINED + effects, data, subject_to=EQUALITY, **options)
    plain = sumsq.ols(PLAIN + effects, data, **options)
    free = fit.tidy().filter(fit.tidy()["term"] != "b")
    np.testing.assert_allclose(free[:, 1:], plain.tidy()[:, 1:], rtol=1e-9, equal_nan=False)
    assert fit.se["b"] == pytest.approx(fit.se["a"], rel=1e-12)
    np.testing.assert_allclose(fit.test("a = 0", "z = -1"), plain.test("I(a - b) = 0", "z = -1"), rtol=1e-9)
    new = {name: cells[::20] for name, cells in data.items()}
    for kind, weights in (
        ("confidence", None),
        ("prediction", 2 if options.keys() & {"weights", "sigma"} else None),
    ):
        intervals, expected = (
            model.predict_interval(new, kind, weights=weights)[:, :3] for model in (fit, plain)
        )
        np.testing.assert_allclose(intervals, expected, rtol=1e-9, equal_nan=False)


def test_against_numpy(data):
    x = np.column_stack([np.ones(96), data["a"] - data["b"], data["z"]]) / data["w"][:, None]
    y, bread = (data["y"] - data["b"]) / data["w"], np.linalg.inv(x.T @ x)
    e, spread = y - x @ bread @ x.T @ y, np.array([[1, 0, 0], [0, 1, 0], [0, -1, 0], [0, 0, 1]])
    known = sumsq.ols(CONSTRAINED, data, subject_to=EQUALITY, sigma="w")
    np.testing.assert_allclose(known.vcov(), spread @ bread @ spread.T, rtol=1e-10)
    assert (known.chi2, known.chi2_test.df) == pytest.approx((e @ e, 93), rel=1e-10)
    robust = sumsq.ols(CONSTRAINED, data, subject_to=EQUALITY, weights="1/w^2").with_vcov("HC1")
    sandwich = bread @ (x.T * e**2) @ x @ bread * 96 / 93
    np.testing.assert_allclose(robust.vcov(), spread @ sandwich @ spread.T, rtol=1e-10)


def test_an_inequality_takes_no_covariance_afterwards(data):
    with pytest.raises(sumsq.SumsqError, match="inequality"):
        sumsq.ols(CONSTRAINED, data, subject_to=[EQUALITY, "z <= 0"]).with_vcov("HC1")


@pytest.fixture
def rows():
    x, z, e = np.random.default_rng(0).normal(size=(3, 40))
    return {"x": x, "z": z, "y": x + z + e, "s": np.linspace(1, 2, 40), "t": np.arange(40)}


def test_known_errors_under_an_equality_are_printed_with_their_degrees(rows):
    fit = sumsq.ols("y ~ x + z", rows, subject_to="x = z", sigma="s")
    assert fit.chi2 == pytest.approx(sumsq.ols("y ~ I(x + z)", rows, sigma="s").chi2, rel=1e-13)
    assert "χ²(38) =" in str(fit)


def test_under_an_inequality_no_covariance_can_be_asked_for(rows):
    with pytest.raises(sumsq.SumsqError):
        sumsq.ols("y ~ x + z", rows, subject_to="x >= z", vcov="classical")
    with pytest.raises(sumsq.SumsqError, match=r"^(?!.*sigma=)"):
        sumsq.ols("y ~ x + z", rows, subject_to="x >= z", sigma="s").chi2  # noqa: B018


@pytest.mark.parametrize("estimator", [sumsq.quantile, sumsq.huber, sumsq.ridge])
def test_weights_are_known_errors_only_for_least_squares(estimator, rows):
    with pytest.raises(sumsq.SumsqError, match="Known errors"):
        estimator("y ~ x", rows, weights="s", vcov="known")
    known = sumsq.ols("y ~ x", rows, weights="1/s^2", vcov="known")
    assert known.se["x"] == pytest.approx(sumsq.ols("y ~ x", rows, sigma="s").se["x"], rel=1e-14)


def test_a_merge_needs_as_many_fits_on_each_side_and_takes_constraints_in_any_order(rows):
    first, second = ({name: column[half::2] for name, column in rows.items()} for half in (0, 1))
    with pytest.raises(sumsq.SumsqError, match="One side has 2 fits"):
        sumsq.ols("cbind(y, z) ~ x", first).merge(sumsq.ols("cbind(y, z) ~ x", second)["y"])
    one, other = ["x = z", "t = 0"], ["t=0", "x == z"]
    merged = sumsq.ols("y ~ x + z + t", first, subject_to=one).merge(
        sumsq.ols("y ~ x + z + t", second, subject_to=other)
    )
    assert merged.coef == sumsq.ols("y ~ x + z + t", rows, subject_to=one).coef


def test_another_covariance_takes_no_panel_that_it_would_not_use(rows):
    with pytest.raises(sumsq.SumsqError, match="no effect"):
        sumsq.huber("y ~ x", rows).with_vcov("HC1", panel="t")
