"""A wide model's robust errors come from a rough W, and from a meat in float64 where little cancels."""

import mpmath
import numpy as np
import pytest

import sumsq
from sumsq.inference.vcov import sparse_scores


def hc0(design, y):
    """In 60 digits."""
    with mpmath.workdps(60):
        x, y = mpmath.matrix(design.tolist()), mpmath.matrix(y.tolist())
        influence = (x.T * x) ** -1 * x.T
        e = y - x * (influence * y)
        rows = range(len(design))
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
