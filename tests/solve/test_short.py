"""Short arrays are settled by the compiled sweep. It must give the bits and the warnings of the stages."""

import inspect
import pickle
import warnings
from contextlib import contextmanager, suppress
from fractions import Fraction

import numpy as np
import pytest

import sumsq


@pytest.fixture(autouse=True)
def compiled(monkeypatch):
    for threshold in ("LOADING_SECONDS", "COMPILING_SECONDS"):
        monkeypatch.setattr(f"sumsq.sums.engine.{threshold}", 0)


@contextmanager
def staged():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sumsq.solve.routes.MAX_SHORT_CELLS", 0)
        yield


def outcome(job):
    """The bytes of some arrays, or the error; and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            found = [np.asarray(each, np.float64).tobytes() for each in job()]
        except sumsq.SumsqError as error:
            found = str(error)
    return found, [str(each.message) for each in caught]


def assert_as_staged(job):
    found = outcome(job)
    with staged():
        assert found == outcome(job)


def changed(values, place, value):
    values = values.copy()
    values[place] = value
    return values


KINDS = {
    "normal": lambda r, x, y: (x, y),
    "decimals": lambda r, x, y: (x.round(1), y.round(2)),
    "integers": lambda r, x, y: (r.integers(-2, 3, x.shape), r.integers(0, 3, y.shape)),
    "large integers": lambda r, x, y: (r.integers(0, 2 ** r.integers(50, 57), x.shape), y),
    "float32": lambda r, x, y: (x.astype(np.float32), y.astype(">f8")),
    "lists": lambda r, x, y: (x[:, 0].tolist(), [1, *y[1:].tolist()]),
    "strided": lambda r, x, y: (np.asfortranarray(x)[::-1], y[::-1]),
    "timestamps": lambda r, x, y: (1.7e9 + x * 10.0 ** r.integers(0, 7), y),
    "far response": lambda r, x, y: (x, y + 10.0 ** r.integers(3, 17)),
    "scales": lambda r, x, y: (x * 10.0 ** r.integers(-90, 90, x.shape[1]), y * 10.0 ** r.integers(-90, 90)),
    "extremes": lambda r, x, y: (x * 10.0 ** r.integers(-320, 305), y * 10.0 ** r.integers(-320, 305)),
    "skewed": lambda r, x, y: (np.exp(x * r.integers(1, 40)), np.exp(3 * y)),
    "nearly aliased": lambda r, x, y: (np.c_[x, x[:, 0] + y[::-1] * 10.0 ** -r.integers(2, 18)], y),
    "aliased in float32": lambda r, x, y: (np.c_[x, x.sum(1) * 0.3].astype(np.float32), y),
    "constant": lambda r, x, y: (changed(x, (..., 0), r.integers(2) * 0.1), y),
    "nearly perfect": lambda r, x, y: (x, x.sum(1) + y * 10.0 ** -r.integers(3, 20)),
    "perfect in float32": lambda r, x, y: (x.astype(np.float32), (0.3 * x.sum(1)).astype(np.float32)),
    "zero slopes": lambda r, x, y: (np.r_[x, -x], np.r_[y, y]),
    "tie": lambda r, x, y: (np.array([-1.0, -1, 1, 1]), 1 + r.integers(0, 9, 4) * 2.0**-52),
    "not finite": lambda r, x, y: (changed(x, (-1, 0), r.choice([np.nan, np.inf])), y),
}


def problems(kind, count=12):
    r = np.random.default_rng(list(kind.encode()))
    for _ in range(count):
        x = r.normal(size=(r.choice([3, 5, 12, 70, 600]), r.choice([1, 2, 3, 8])))
        x, y = KINDS[kind](r, x, x.sum(axis=1) + r.normal(size=len(x)))
        weights = r.uniform(0.1, 9, len(y))
        yield x, y, [None, None, weights, changed(weights, 0, r.choice([0, -1]))][r.integers(4)], r


@pytest.mark.parametrize("kind", KINDS)
def test_ols_gives_what_the_stages_give(kind):
    for x, y, weights, r in problems(kind):
        intercept = r.random() < 0.7

        def figures(x=x, y=y, weights=weights, intercept=intercept):
            fit = sumsq.ols(x=x, y=y, weights=weights, intercept=intercept)
            assert list(fit.coef.keys()) == list(fit._result.names)
            return fit.coef, fit.se, fit.t, fit.p, fit.conf_int(0.9), fit.n, fit.sse, fit.sigma, fit.r2

        assert_as_staged(figures)


@pytest.mark.parametrize("kind", KINDS)
def test_non_negative_least_squares_gives_what_the_stages_give(kind):
    for x, y, weights, r in problems(kind, 8):
        intercept, signs = r.random() < 0.7, r.choice([-1, 1], np.shape(x)[1:])

        def figures(x=x * signs, y=y, weights=weights, intercept=intercept):
            fit = sumsq.ols(x=x, y=y, weights=weights, intercept=intercept, subject_to=". >= 0")
            return fit.coef, fit.n, fit.sse, fit.r2, list(str(fit.binding).encode())

        assert_as_staged(figures)


def test_held_terms_need_no_stages_and_have_no_errors():
    r = np.random.default_rng(1)
    x = r.normal(size=(200, 12)) + r.normal(size=(200, 1))
    fit = sumsq.ols(x=x, y=x @ r.normal(size=12) + r.normal(size=200), subject_to=". >= 0")
    assert 0 < list(fit.coef.values()).count(0) < 12
    assert "_result" not in vars(fit)
    with pytest.raises(sumsq.SumsqError):
        fit.conf_int()


@pytest.mark.parametrize("kind", KINDS)
def test_polyfit_gives_what_the_stages_give(kind):
    for x, y, w, r in problems(kind):
        points, degree = x[:, 0] if np.ndim(x) == 2 else x, r.integers(1, 6)
        assert_as_staged(lambda: [sumsq.polyfit(points, y, degree, w=w)])  # noqa: B023
        several = np.column_stack([y, np.roll(y, 1)])
        assert_as_staged(lambda: [sumsq.polyfit(points, several, degree, w=w)])  # noqa: B023


@pytest.mark.parametrize("kind", ["normal", "integers", "timestamps", "scales", "nearly aliased"])
def test_the_estimator_gives_what_the_stages_give(kind):
    estimator = pytest.importorskip("sumsq.sklearn").LinearRegression
    for x, y, weights, r in problems(kind):
        options = {"fit_intercept": r.random() < 0.7, "positive": r.random() < 0.3}

        def figures(x=x, y=y, weights=weights, options=options):
            fit = estimator(**options).fit(x, y, weights)
            named = ("coef_", "intercept_", "coef_se_", "intercept_se_", "rank_", "singular_")
            return *(getattr(fit, name) for name in named), fit.predict(x), list(fit.summary().encode())

        assert_as_staged(figures)


@pytest.mark.parametrize(("n", "predictors"), [(5, 1), (100, 3), (1000, 10), (400, 60)])
def test_ordinary_arrays_need_no_stages(n, predictors):
    r = np.random.default_rng(n)
    fit = sumsq.ols(x=r.normal(50, 10, (n, predictors)), y=r.normal(size=n))
    assert np.isfinite([*fit.coef.values(), *fit.p.values(), fit.sigma, fit.r2]).all()
    assert "_result" not in vars(fit)


def test_a_line_is_the_nearest_to_that_in_fractions():
    x, y = [1, 2, 4, 8.1], [0.3, 0.7, 2, 3.3]
    a, b = ([Fraction(v) - sum(map(Fraction, each)) / 4 for v in each] for each in (x, y))
    slope, fit = np.dot(a, b) / np.dot(a, a), sumsq.ols(x=x, y=y)
    assert (fit.coef["x1"], fit.sse) == (float(slope), float(np.dot(b, b) - slope * np.dot(a, b)))
    assert "_result" not in vars(fit)


def test_the_rest_comes_from_a_copy_of_the_arrays():
    x, y = np.random.default_rng(0).normal(size=(2, 30))
    fit = sumsq.ols(x=x, y=y)
    with staged():
        expected = sumsq.ols(x=x, y=y).summary()
    x[:], y[:] = 0, 0
    assert fit.summary() == pickle.loads(pickle.dumps(fit)).summary() == expected


def test_no_other_option_is_passed_over(monkeypatch):
    monkeypatch.setattr("sumsq.estimators.short.settled", lambda *_: pytest.fail("an option was ignored"))
    for name in inspect.signature(sumsq.ols).parameters.keys() - {"x", "y", "intercept", "weights"}:
        with suppress(sumsq.SumsqError):
            sumsq.ols(x=[1, 2, 4], y=[1, 3, 4], **{name: "other"})
