"""Memory and work stay in proportion to the job. Work is a count of calls, so no test depends on a clock."""

import itertools
import math
import sys
import tracemalloc
from contextlib import contextmanager, suppress

import numpy as np
import pytest

import sumsq

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")


@contextmanager
def memory_below(megabytes):
    tracemalloc.start()
    try:
        yield
        peak = tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
    assert peak < megabytes


@contextmanager
def calls_below(most):
    """Stops the work as soon as it is over."""
    calls, before = itertools.count(), sys.getprofile()

    def count(frame, event, argument):
        if event in ("call", "c_call") and next(calls) > most:
            pytest.fail(f"over {most:,} calls")

    sys.setprofile(count)
    try:
        yield
    finally:
        sys.setprofile(before)


@pytest.fixture(autouse=True, scope="module")
def warm():
    """Imports and kernels are no part of any job."""
    rng = np.random.default_rng(0)
    data = {"x": rng.normal(size=200_000), "y": rng.normal(size=200_000), "g": np.arange(200_000) % 20_000}
    sumsq.ols("y ~ x | g", data, cluster="g").tidy()
    sumsq.by_group("y ~ x", data, by="g")


def test_a_full_factorial_of_nine_factors(monkeypatch):
    monkeypatch.setenv("SUMSQ_THREADS", "1")  # each has room of its own
    i = np.arange(1024)
    factors = {f"x{j}": 2 * (i >> j & 1) - 1 for j in range(9)}
    y = np.random.default_rng(0).integers(0, 100, 1024)
    with memory_below(200):
        fit = sumsq.ols(f"y ~ {'*'.join(factors)}", factors | {"y": y})
        errors = np.asarray(fit.se)
    assert fit.coef[":".join(factors)] == np.mean(y * math.prod(factors.values()))
    assert errors == pytest.approx(np.full(512, fit.sigma / 32))


@pytest.mark.parametrize(("rows", "terms", "clusters"), [(1000, 60, 60), (3000, 15, 1500)])
def test_cr2_with_many_terms_or_many_clusters(rows, terms, clusters):
    values = np.random.default_rng(0).normal(size=(rows, terms + 1))
    with memory_below(50):
        fit = sumsq.ols(x=values[:, 1:], y=values[:, 0], cluster=np.arange(rows) % clusters, vcov="CR2")
        table = fit.tidy()
    assert table["df"].is_between(1, clusters).all()


def test_an_event_study_of_many_periods():
    unit, period = np.divmod(np.arange(2000), 200)
    y = np.random.default_rng(0).normal(size=2000)
    data = {"y": y, "unit": unit, "period": period, "treated": unit % 2}
    with memory_below(80):
        table = sumsq.ols("y ~ i(period, treated, ref=0) | unit + period", data, cluster="unit").tidy()
    by_unit = y.reshape(10, 200)
    gaps = by_unit[1::2].mean(axis=0) - by_unit[::2].mean(axis=0)
    np.testing.assert_allclose(table["estimate"], gaps[1:] - gaps[0], rtol=1e-9)


def test_groups_that_each_have_their_own_levels():
    i = np.arange(4000)
    y = np.random.default_rng(0).integers(0, 100, 4000)
    data = {"y": y, "g": i // 4, "c": [f"c{j:04}" for j in i // 2]}
    with suppress(sumsq.SumsqError):
        with calls_below(4_000_000):
            table = sumsq.by_group("y ~ c", data, by="g")
        first, second = y.reshape(1000, 2, 2).mean(axis=2).T
        assert table["estimate"].to_list() == np.column_stack([first, second - first]).ravel().tolist()


@pytest.mark.parametrize("depth", [16, 30])
def test_differences_of_differences(depth):
    x, y = np.random.default_rng(0).integers(0, 10, (2, 60))
    with suppress(sumsq.SumsqError):
        with calls_below(500_000):
            fit = sumsq.ols(f"y ~ {'diff(' * depth}x{')' * depth}", {"x": x, "y": y})
        assert list(fit.coef.values()) == list(sumsq.ols(x=np.diff(x, depth), y=y[depth:]).coef.values())
