"""Shifts and scales that change nothing in theory change nothing here; and intervals cover."""

import numpy as np
import pytest
from oracle import fractions, least_squares, root

import sumsq

RNG = np.random.default_rng(1)
N = 200
DATA = {
    "t": RNG.integers(0, 100, N),
    "z": RNG.normal(size=N),
    "g": np.arange(N) % 20,
    "h": np.arange(N) // 16,
}
DATA |= {"y": DATA["t"] / 3 + RNG.normal(size=N) * (1 + DATA["t"] / 50), "w": RNG.random(N) + 0.1}
COVARIANCES = [
    {},
    *({"vcov": kind} for kind in ("HC1", "HC3", "HAC")),
    {"cluster": "g"},
    {"cluster": ["g", "h"]},
]


def everything(formula, data, options):
    fit = sumsq.ols(formula, data, **options)
    top, widths = list(fit.coef)[-1], fit.predict_interval(data, "confidence") if "|" not in formula else None
    found = [
        fit.coef[top],
        fit.se[top],
        fit.f,
        fit.mae,
        *fit.augment()["leverage"],
        *fit.augment()["studentized"],
    ]
    return found + (
        [] if widths is None else [*(widths["high"] - widths["low"]), *fit.diagnostics()["statistic"]]
    )


@pytest.mark.parametrize("shift", [1_700_000_000, 17 * 10**17])
@pytest.mark.parametrize("options", [*COVARIANCES, {"weights": "w", "vcov": "HC2"}], ids=str)
@pytest.mark.parametrize("formula", ["y ~ z + t", "y ~ z * t + t^2", "y ~ z + t | h"])
def test_shifting_a_predictor(formula, options, shift):
    shifted = everything(formula, DATA | {"t": DATA["t"] + shift}, options)
    np.testing.assert_allclose(shifted, everything(formula, DATA, options), rtol=1e-9)


@pytest.mark.parametrize("scale", [2.0**-500, 2.0**500])
@pytest.mark.parametrize("options", COVARIANCES, ids=str)
def test_scaling_every_column(options, scale):
    plain = sumsq.ols("y ~ z + z^2", DATA, weights="w", **options)
    scaled = {name: DATA[name] * scale for name in "yzw"}
    fit = sumsq.ols("y ~ z + z^2", DATA | scaled, weights="w", **options)
    assert (fit.t, fit.f) == (plain.t, plain.f)
    assert fit.diagnostics().equals(plain.diagnostics())


def test_a_sandwich_on_timestamps_against_fractions():
    x, y = fractions(1.7e9 + DATA["z"][:30]), DATA["y"][:30]
    truth = least_squares([x], y)
    pulls = [truth.inverse[1][0] + truth.inverse[1][1] * v for v in x]
    expected = root(sum((p * e) ** 2 for p, e in zip(pulls, truth.residuals, strict=True)))
    assert sumsq.ols(x=1.7e9 + DATA["z"][:30], y=y, vcov="HC0").se["x1"] == pytest.approx(expected, rel=1e-12)


def test_newey_west_across_batches():
    batches = [{name: column[i : i + 3] for name, column in DATA.items()} for i in range(0, N, 3)]
    assert (
        sumsq.ols("y ~ t", batches, vcov="HAC", lags=7).se == sumsq.ols("y ~ t", DATA, vcov="HAC", lags=7).se
    )


def test_intervals_cover_as_often_as_they_say():
    """In 600 trials, a true 95% falls outside 92% to 98% once in a thousand seeds."""
    rng, g, hits = np.random.default_rng(2), np.arange(120) // 3, []
    for _ in range(600):
        x, e, shock = rng.uniform(1, 3, 120), rng.normal(size=121), rng.normal(size=40)
        plain = sumsq.ols(x=x, y=1 + 2 * x + e[:-1])
        fits = plain, sumsq.ols(x=x, y=2 * x + x * x * e[:-1], vcov="HC3")
        fits += (sumsq.ols(x=x[g], y=2 * x[g] + shock[g] + e[:-1], cluster=g),)
        ends = [(*fit.conf_int()[1], 2) for fit in fits]
        ends.append((*plain.predict_interval([2.5], "confidence").row(0)[1:3], 6))
        ends.append((*plain.predict_interval([2.5]).row(0)[1:3], 6 + e[-1]))
        ends.append((*plain.inverse_predict(6 + e[-1]).row(0)[2:4], 2.5))
        hits.append([low <= truth <= high for low, high, truth in ends])
    assert np.abs(np.mean(hits, axis=0) - 0.95).max() < 0.03
