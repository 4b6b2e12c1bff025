"""Robust errors and residuals keep their digits beside far larger values."""

from fractions import Fraction

import numpy as np
import pytest
from oracle import fractions, least_squares, root

import sumsq

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")


def sandwich(columns, y, power=0):
    """Robust errors in Fractions, with each squared residual over (1 − its leverage)^power."""
    truth = least_squares(columns, y)
    variances = [Fraction(0)] * len(truth.beta)
    for *values, e in zip(*map(fractions, columns), truth.residuals, strict=True):
        row = np.array([Fraction(1), *values])
        moves = np.array(truth.inverse) @ row
        variances += moves**2 * e**2 / (1 - moves @ row) ** power
    return [root(variance) for variance in variances]


def far_out(towns, value):
    return towns | {"x": np.append(value, towns["x"][1:])}


def test_cr3_beside_a_remote_row(towns):
    fit = sumsq.ols("y ~ x", far_out(towns, 1e8), cluster="t", vcov="CR3")
    assert fit.se["x"] == pytest.approx(0.216309, abs=5e-7)


@pytest.mark.parametrize(("vcov", "power"), [("CR2", 1), ("CR3", 2)])
@pytest.mark.parametrize("value", [1e4, 1e6, 1e8, -1e10])
def test_clusters_of_one_row_give_hc2_and_hc3(towns, vcov, power, value):
    data = far_out(towns, value)
    fit = sumsq.ols("y ~ x", data, cluster="t", vcov=vcov)
    np.testing.assert_allclose(fit.se, sandwich([data["x"]], data["y"], power), rtol=1e-9)


@pytest.mark.parametrize("value", [1e6, 1e8, 1e12])
def test_cr3_is_the_jackknife_when_a_remote_row_shares_its_cluster(towns, value):
    data = far_out(towns, value)
    x, y, cluster = data["x"], data["y"], data["town"]
    others = [least_squares([x[cluster != each]], y[cluster != each]).beta for each in "pqrs"]
    moves = np.array(others) - least_squares([x], y).beta
    fit = sumsq.ols("y ~ x", data, cluster="town", vcov="CR3")
    np.testing.assert_allclose(fit.se, [root(v) for v in (moves**2).sum(axis=0)], rtol=1e-9)


@pytest.mark.parametrize(("vcov", "power"), [("HC0", 0), ("HC3", 2)])
@pytest.mark.parametrize("ratio", [1e-6, 1e-9])
def test_a_quiet_group_beside_a_noisy_one(vcov, power, ratio):
    rng = np.random.default_rng(0)
    x, noisy = rng.uniform(0, 10, 40), np.arange(40) % 2
    y = 1 + 2 * x + rng.normal(size=40) * np.where(noisy, 1, ratio)
    fit = sumsq.ols("y ~ g * x", {"y": y, "x": x, "g": np.where(noisy, "b", "a")}, vcov=vcov)
    np.testing.assert_allclose(fit.se, sandwich([noisy, x, noisy * x], y, power), rtol=1e-9)


@pytest.mark.parametrize("tiny", [1e-20, 1e-40, -1e-40])
def test_a_residual_far_below_the_others(tiny):
    y = [1, 1, 2, tiny]
    expected = [float(e) for e in least_squares([], y).residuals]
    assert sumsq.ols("y ~ 1", {"y": y}).residuals.tolist() == expected


@pytest.mark.parametrize("effects", ["f", "f + h"])
def test_a_quiet_group_under_effects(effects):
    rng, i = np.random.default_rng(0), np.arange(48)
    x, noisy, f, h = rng.uniform(0, 10, 48), i % 2, i % 6, i % 2 + 2 * (i // 24)
    y = f + 2 * x + rng.normal(size=48) * np.where(noisy, 1, 1e-9)
    data = {"y": y, "a": x * (1 - noisy), "b": x * noisy, "f": f, "h": h}
    dummies = [1 * (f == j) for j in range(1, 6)] + [1 * (h == j) for j in (2, 3) if "h" in effects]
    fit = sumsq.ols(f"y ~ a + b | {effects}", data, vcov="HC0")
    np.testing.assert_allclose(fit.se, sandwich([*dummies, data["a"], data["b"]], y)[-2:], rtol=1e-9)
