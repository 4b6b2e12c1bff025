"""Weighted calibration, its limits, and known measurement errors."""

import pickle

import numpy as np
import pytest
from scipy import stats

import sumsq
from sumsq import SumsqError, SumsqWarning

X = np.repeat([1.0, 2, 5, 10, 20, 50], 2)
S = 0.03 * X + 0.01
DATA = {"x": X, "s": S, "y": 0.2 + 2 * X + S * np.random.default_rng(3).normal(size=12)}


@pytest.mark.parametrize(
    ("weights", "at"), [("1/x^2", lambda x, y: x**-2), ("1/y", lambda x, y: 1 / y), ("x", lambda x, y: x)]
)
def test_the_weights_go_with_the_estimate(weights, at):
    fit, y = pickle.loads(pickle.dumps(sumsq.ols("y ~ x", DATA, weights=weights))), np.array([4.0, 60])
    found = fit.inverse_predict(y, replicates=2)
    own = at(found["x"].to_numpy(), y)
    assert fit.predict_interval({"x": found["low"]}, weights=2 * own)["high"].to_list() == pytest.approx(y)
    assert fit.predict_interval({"x": found["high"]}, weights=2 * own)["low"].to_list() == pytest.approx(y)


def test_an_estimate_with_no_weight_has_no_interval():
    with pytest.warns(SumsqWarning, match="no valid weight"):
        found = sumsq.ols("y ~ x", DATA, weights="1/x").inverse_predict([-3, 9])
    assert found["low"].is_null().to_list() == [True, False] and found["x"][0] < 0


def test_the_limits():
    line, fit = stats.linregress(X, -DATA["y"]), sumsq.ols("I(-y) ~ x", DATA)
    with pytest.raises(SumsqError, match="straight line"):
        fit.detection_limits()
    fit, sigma = sumsq.ols("y ~ x", DATA | {"y": -DATA["y"]}), line.stderr * X.std() * 12**0.5
    for given, spread in [(None, sigma), ("intercept", line.intercept_stderr), (0.25, 0.25)]:
        expected = -3.3 * spread / line.slope, -10 * spread / line.slope, spread, line.slope
        assert fit.detection_limits(given).row(0)[:4] == pytest.approx(expected, rel=1e-9)
    weighted = sumsq.ols("y ~ x", DATA, weights="1/x^2")
    lowest = pytest.approx(weighted.sigma * X.min())
    assert weighted.detection_limits()["sigma", "basis"].row(0) == (lowest, "lowest standard")
    with pytest.raises(SumsqError, match="straight line"):
        sumsq.ols("y ~ x + x^2", DATA).detection_limits()


@pytest.mark.parametrize("sigma", ["s", S])
def test_known_errors(sigma):
    fit = pickle.loads(pickle.dumps(sumsq.ols("y ~ x", DATA, sigma=sigma)))
    beta, cov = np.polyfit(X, DATA["y"], 1, w=1 / S, cov="unscaled")
    chi2, errors = (((DATA["y"] - np.polyval(beta, X)) / S) ** 2).sum(), np.sqrt(cov.diagonal())[::-1]
    assert fit.vcov() == pytest.approx(cov[::-1, ::-1], rel=1e-9)
    assert fit.chi2_test[:3] == pytest.approx((chi2, stats.chi2.sf(chi2, 10), 10), rel=1e-9)
    assert fit.glance()["chi2", "chi2_p_value"].row(0) == fit.chi2_test[:2]
    assert fit.conf_int()[:, 1] == pytest.approx(beta[::-1] + stats.norm.isf(0.025) * errors, rel=1e-9)
    assert fit.test("Intercept").p_value == pytest.approx(2 * stats.norm.sf(beta[1] / errors[0]), rel=1e-9)
    assert fit.log_likelihood == pytest.approx(stats.norm.logpdf(DATA["y"], np.polyval(beta, X), S).sum())
    high = fit.predict_interval({"x": 0}, weights=4)["high"][0]
    assert high == pytest.approx(beta[1] + stats.norm.isf(0.025) * np.sqrt(cov[1, 1] + 1 / 4))
    assert fit.inverse_predict(high, weights=4)["low"][0] == pytest.approx(0, abs=1e-12)
    assert np.asarray(fit.with_vcov("classical").se) == pytest.approx(errors * np.sqrt(chi2 / 10))
    assert "χ²" in fit.summary()


def test_known_errors_need_no_residuals():
    first, rest = (
        {name: each[rows] for name, each in DATA.items()} for rows in (slice(1, 3), slice(3, None))
    )
    two = sumsq.ols("y ~ x", first, sigma="s", one_pass=True)
    assert two.t["x"] == pytest.approx(two.coef["x"] / np.hypot(S[1], S[2]))
    assert two.update(rest).se == sumsq.ols("y ~ x", {k: v[1:] for k, v in DATA.items()}, sigma="s").se


def test_errors_that_are_too_small_get_a_note():
    assert "scatter more than" in sumsq.ols("y ~ x", DATA | {"s": S / 10}, sigma="s").notes[0]
    assert not hasattr(sumsq.ols("y ~ x", DATA), "chi2")


@pytest.mark.parametrize(
    "options",
    [
        {"sigma": -S},
        {"sigma": "s", "weights": "x"},
    ],
)
def test_bad_known_errors_are_refused(options):
    with pytest.raises(SumsqError):
        sumsq.ols("y ~ x", DATA, **options)


@pytest.mark.parametrize("bad", [0, -99])
def test_a_bad_known_error_is_named_with_its_row(bad):
    with pytest.raises(SumsqError, match=f"row 3: the measurement error in column 's' is {bad}, and"):
        sumsq.ols("y ~ x", DATA | {"s": np.where(np.arange(len(S)) == 3, bad, S)}, sigma="s")


def test_one_known_error_for_all():
    fit, plain = sumsq.ols("y ~ x", DATA, sigma=0.3), sumsq.ols("y ~ x", DATA)
    assert fit.se["x"] == pytest.approx(0.3 / X.std() / 12**0.5)
    assert fit.chi2 == pytest.approx(plain.sse / 0.09)


def test_the_option_for_limits_leaves_a_formula_alone(run, tmp_path):
    sumsq.example("calibration_synthetic_1").write_csv(tmp_path / "d.csv")
    assert "residual" in run("fit", "--limits", "signal ~ dose", tmp_path / "d.csv").out
    assert "given" in run("fit", "--limits", "1e-2", "signal ~ dose", tmp_path / "d.csv").out
