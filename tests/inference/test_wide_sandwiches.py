"""A wide model's robust errors come from a rough W, and from a meat in float64 where little cancels."""

import mpmath
import numpy as np
import pytest

import sumsq
from sumsq.inference.vcov import sparse_scores
from sumsq.regression.effects import cell_matrix


def hc0(design, y, power=0):
    """In 100 digits. With a power of 1, it is HC3."""
    with mpmath.workdps(100):
        x, y = mpmath.matrix(design.tolist()), mpmath.matrix(y.tolist())
        influence = (x.T * x) ** -1 * x.T
        e = y - x * (influence * y)
        rows = range(len(design))
        e = [e[i] / (1 - (x[i, :] * influence[:, i])[0]) ** power for i in rows]
        return [float(mpmath.norm([influence[j, i] * e[i] for i in rows])) for j in range(design.shape[1])]


@pytest.mark.parametrize("offset", [0, 1e9])
def test_a_rough_w_keeps_ten_digits(offset):
    rng = np.random.default_rng(3)
    x = rng.normal(size=(90, 26)) + 1e3 * rng.normal(size=(90, 1))
    x[:, 0] += offset
    y = x.sum(axis=1) + rng.normal(size=90) * rng.lognormal(0, 2, 90)
    expected = hc0(np.column_stack([np.ones(90), x]), y)
    np.testing.assert_allclose(np.array(sumsq.ols(x=x, y=y, vcov="HC0").se), expected, rtol=1e-11)


@pytest.mark.parametrize(("quiet", "is_in_floats"), [(1, True), (1e-4, False)])
def test_a_meat_that_cancels_is_not_left_to_float64(quiet, is_in_floats, monkeypatch):
    rng, level = np.random.default_rng(4), np.arange(600) % 40
    y = level + rng.normal(size=600) * np.where(level < 2, quiet, 1)
    found, in_floats = [], sparse_scores._in_floats
    monkeypatch.setattr(
        sparse_scores, "_in_floats", lambda *given: found.append(in_floats(*given)) or found[0]
    )
    fit = sumsq.ols("y ~ C(level)", {"y": y, "level": level}, vcov="HC0")
    variances = [np.var(y[level == each]) / 15 for each in range(40)]
    expected = np.sqrt([variances[0], *(variances[0] + variance for variance in variances[1:])])
    np.testing.assert_allclose(np.array(fit.se), expected, rtol=1e-10)
    assert (found[0] is not None) == is_in_floats


def test_a_remote_row_does_not_leak_into_the_other_terms():
    rng = np.random.default_rng(5)
    x = rng.normal(size=(90, 26))
    y = x.sum(axis=1) + rng.normal(size=90)
    x[0, 3] = 1.7e18
    expected = hc0(np.column_stack([np.ones(90), x]), y, power=1)
    np.testing.assert_allclose(np.array(sumsq.ols(x=x, y=y, vcov="HC3").se), expected, rtol=1e-11)


def test_rows_that_are_minute_beside_one_keep_their_digits():
    rng = np.random.default_rng(0)
    x = np.append(1e10, rng.normal(size=99))
    y = 2 * x + rng.normal(size=100)
    fit = sumsq.ols(x=x, y=y, intercept=False, vcov="HC0")
    np.testing.assert_allclose(np.array(fit.se), hc0(x[:, None], y), rtol=1e-11)


def test_one_heavy_row_leaves_mae_its_digits():
    rng = np.random.default_rng(0)
    x, y, w = rng.normal(size=100), rng.normal(size=100), np.append(1e20, np.ones(99))
    fit = sumsq.ols(x=x, y=y, weights=w)
    assert fit.mae == pytest.approx(w @ np.abs(fit.residuals) / w.sum(), rel=1e-12, abs=0)


def test_leverage_under_several_effects_has_the_same_bits_with_and_without_kernels(monkeypatch):
    rng = np.random.default_rng(2)
    d = dict(zip("xy", rng.normal(size=(2, 3000)), strict=True)) | {"w": rng.lognormal(0, 2, 3000)}
    d |= {"a": rng.integers(600, size=3000), "b": rng.integers(150, size=3000)}
    errors = []
    for has_kernel in True, False:
        monkeypatch.setattr(cell_matrix, "ready", lambda library, _, use=has_kernel: use and library.load())
        with pytest.warns(sumsq.SumsqWarning, match="singletons"):
            errors.append(sumsq.ols("y ~ x | a + b", d, weights="w", vcov="HC3").se["x"])
    assert errors[0] == errors[1]
