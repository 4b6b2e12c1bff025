"""Lazy frames that give their rows in another order on each pass."""

import itertools

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

import sumsq

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
FIRMS = pd.DataFrame({"firm": range(50), "size": np.arange(50) % 7})
next_turn = itertools.count().__next__


def rows(n):
    rng = np.random.default_rng(0)
    x = rng.normal(size=n)
    columns = {"id": rng.permutation(n), "firm": rng.integers(0, 50, n), "g": rng.choice(list("abc"), n)}
    return pd.DataFrame(columns | {"x": x, "y": 2 * x + rng.normal(size=n)})


def restless(frame, change=lambda part, turn: part):
    """A Dask frame whose rows are dealt anew into its partition each time that it is computed."""

    def dealt(part):
        turn = next_turn()
        return change(part, turn).sample(frac=1, random_state=turn)

    return dd.from_pandas(frame, npartitions=1).map_partitions(dealt, meta=frame[:0])


def assert_same(found, expected):
    assert found.tidy().equals(expected.tidy())
    assert found.mae == expected.mae


DASK = {
    "merge": lambda frame: frame.merge(dd.from_pandas(FIRMS, npartitions=4), on="firm", broadcast=False),
    "shuffle": lambda frame: frame.shuffle("firm"),
    "set_index": lambda frame: frame.set_index("firm"),
}
POLARS = {
    "join": lambda frame: frame.join(pl.from_pandas(FIRMS).lazy(), on="firm"),
    "group_by": lambda frame: frame.group_by("id").agg(pl.col("x", "y").first()),
    "unique": lambda frame: frame.unique("id"),
}


@pytest.mark.parametrize("step", DASK.values(), ids=DASK)
def test_a_dask_frame_after_a_shuffle(step):
    data = rows(4000)
    found = sumsq.ols("y ~ x", step(dd.from_pandas(data, npartitions=8)), vcov="HC1")
    assert_same(found, sumsq.ols("y ~ x", data, vcov="HC1"))


@pytest.fixture(scope="module")
def large():
    """Too many rows to be kept in memory between passes, and their fit."""
    data = pl.from_pandas(rows(1_200_000).drop(columns="g"))
    return data, sumsq.ols("y ~ x", data, vcov="HC1")


@pytest.mark.parametrize("step", POLARS.values(), ids=POLARS)
def test_a_large_lazy_frame_after_a_step_that_keeps_no_order(large, step):
    data, expected = large
    assert_same(sumsq.ols("y ~ x", step(data.lazy()), vcov="HC1"), expected)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x", {}),
        ("y ~ x + g", {"vcov": "HC3"}),
        ("y ~ x | firm", {"cluster": "firm"}),
        ("y ~ x", {"cluster": "firm", "vcov": "CR2"}),
        ("y ~ ns(x, 3)", {"vcov": "HC1"}),
        ("y ~ 1 | x ~ I(x + firm/50)", {"vcov": "HC1"}),
    ],
    ids=str,
)
def test_order_does_not_matter_to_what_does_not_follow_it(formula, options):
    data = rows(300)
    assert_same(sumsq.ols(formula, restless(data), **options), sumsq.ols(formula, data, **options))


def test_order_does_not_matter_to_groups():
    data, options = rows(300), {"by": "g", "vcov": "HC1"}
    assert sumsq.by_group("y ~ x", restless(data), **options).equals(sumsq.by_group("y ~ x", data, **options))


@pytest.mark.parametrize(
    "ask",
    [
        lambda frame: sumsq.ols("y ~ lag(x)", frame, vcov="HC1"),
        lambda frame: sumsq.ols("y ~ x", frame, vcov="HC1", weights=1 + np.arange(300) % 5),
    ],
    ids=["lags", "an array of weights"],
)
def test_what_follows_order_is_refused(ask):
    with pytest.raises(sumsq.SumsqError):
        ask(restless(rows(300)))


def test_rows_that_trade_values_are_still_refused():
    frame = restless(rows(300), lambda part, turn: part.assign(y=np.roll(part["y"], turn)))
    with pytest.raises(sumsq.SumsqError, match="changed"):
        sumsq.ols("y ~ x", frame, vcov="HC1")
