"""Designs whose pivots are all large, but whose inverse is huge."""

import numpy as np
import pytest
from oracle import assert_exact, least_squares

import sumsq

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")


def bidiagonal(size, factor):
    x = np.tile(np.eye(size, dtype=np.int64) - factor * np.eye(size, k=1, dtype=np.int64), (3, 1))
    return x, np.random.default_rng(0).integers(0, 10, len(x))


def test_the_first_error_of_nine_terms():
    x, y = bidiagonal(9, 10**6)
    assert sumsq.ols(x=x, y=y, intercept=False).se["x1"] == pytest.approx(1.8493e48, rel=1e-4)


@pytest.mark.parametrize("by", ["arrays", "formula"])
@pytest.mark.parametrize(
    ("size", "factor"),
    [(9, 10**6), (9, -(10**6)), (8, 10**7), (11, 10**5), (13, 10**4), (16, 1000), (12, 10**6)],
)
def test_coefficients_and_errors_are_the_nearest(size, factor, by):
    x, y = bidiagonal(size, factor)
    if by == "arrays":
        fit = sumsq.ols(x=x, y=y, intercept=False)
    else:
        fit = sumsq.ols("y ~ 0 + .", {"y": y} | {f"x{j}": column for j, column in enumerate(x.T)})
    truth = least_squares(x.T, y, intercept=False)
    assert_exact(fit, truth)
    np.testing.assert_allclose(fit.residuals, [float(e) for e in truth.residuals], rtol=1e-14, atol=1e-30)


def test_weights_groups_and_a_saved_model_are_as_exact(tmp_path):
    x, y = bidiagonal(9, 10**6)
    w = 1 + np.arange(27) % 4
    truth = least_squares(x.T, y, w, intercept=False)
    fit = sumsq.ols(x=x, y=y, weights=w, intercept=False)
    assert_exact(fit, truth)
    fit.save(tmp_path / "m.json")
    assert_exact(sumsq.load(tmp_path / "m.json"), truth)
    table = sumsq.by_group(x=x, y=y, weights=w, intercept=False, by=np.zeros(27, int))
    assert (table["estimate"].to_list(), table["std_error"].to_list()) == (truth.coef, truth.se)
