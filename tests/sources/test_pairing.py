"""pandas' indexes: Series are paired by them, rows are named by them, and their levels are columns."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sources.reading import content

import sumsq
from sumsq import SumsqError, SumsqWarning

i = np.arange(24)
D = pd.DataFrame(
    {"x": 7 * i % 11 + i // 4, "y": i * i % 13 + i // 2, "w": 1 + 5 * i % 4, "g": list("abc") * 8, "t": i}
)
SORTED = D.sort_values("y")


def test_series_in_two_orders_are_paired_by_label():
    slope = np.polyfit(D.x, D.y, 1)[0]
    assert sumsq.ols("y ~ x", {"y": SORTED.y, "x": D.x}).coef["x"] == pytest.approx(slope)
    assert sumsq.ols(x=D[["x"]], y=SORTED.y).coef["x"] == pytest.approx(slope)


def test_a_label_that_one_series_lacks_is_a_missing_value():
    both = D.drop([3, 20])
    with pytest.warns(SumsqWarning, match="2 rows were left out"):
        fit = sumsq.ols(x=D.x.drop(3), y=D.y.drop(20))
    assert list(fit.coef.values())[1] == pytest.approx(np.polyfit(both.x, both.y, 1)[0])


def test_pairing_leaves_large_integers_exact():
    data = {"a": pd.Series([2**60 + 1], ["p"]), "b": pd.Series([1, 2], ["q", "p"])}
    assert content(data).columns == {"a": [2**60 + 1, None], "b": [2, 1]}


@pytest.mark.parametrize(("role", "column"), [("weights", "w"), ("freq", "w"), ("cluster", "g")])
@pytest.mark.parametrize("frame", [D, D[D.t > 4]])
def test_a_series_beside_a_frame_follows_the_frame(role, column, frame):
    found, named = (sumsq.ols("y ~ x", frame, **{role: each}) for each in (SORTED[column], column))
    assert (found.n, found.coef, found.se) == (named.n, named.coef, named.se)


def test_groups_updates_and_predictions_pair_too():
    assert sumsq.by_group("y ~ x", D, by=SORTED.g).rows() == sumsq.by_group("y ~ x", D, by="g").rows()
    fit = sumsq.ols("y ~ x + t", D)
    assert fit.predict({"x": D.x, "t": SORTED.t}).tolist() == fit.predict(D).tolist()
    first = sumsq.ols(x=D[["x", "t"]][:12], y=D.y[:12])
    assert first.update(x=D[["x", "t"]][12:], y=D.y[12:][::-1]).coef == fit.coef


@pytest.mark.parametrize(
    ("x", "y", "more", "why"),
    [
        (D.x[:12], D.y[12:], {}, "no label in common"),
        (D.x.set_axis(i // 2), D.y.set_axis(i // 2)[::-1], {}, "a label repeats"),
        (D.x[D.t > 4], pd.Series(D.y[D.t > 4].to_numpy()), {}, "only one is numbered"),
        (D.x, SORTED.y, {"weights": D.w.to_numpy()}, "no index to tell"),
    ],
)
def test_series_that_cannot_be_paired_are_refused(x, y, more, why):
    with pytest.raises(SumsqError, match=why):
        sumsq.ols(x=x, y=y, **more)


def test_repeated_labels_do_no_harm_in_one_order():
    twice = D.set_axis(i // 2)
    assert sumsq.ols(x=twice[["x"]], y=twice.y).coef == sumsq.ols("y ~ x", D).coef


def test_a_series_beside_rows_without_an_index_must_be_in_order(saved):
    file = saved(D.to_csv(index=False))
    assert sumsq.ols("y ~ x", file, weights=D.w).coef == sumsq.ols("y ~ x", D, weights="w").coef
    for data, weights in (file, SORTED.w), (pl.from_pandas(D), SORTED.w), ([SORTED], D.w):
        with pytest.raises(SumsqError, match="no index at hand"):
            sumsq.ols("y ~ x", data, weights=weights)
    with pytest.raises(SumsqError, match="has 19 values"):
        sumsq.ols("y ~ x", file, weights=D.w[D.t > 4])


@pytest.mark.parametrize("spread", [lambda frame: frame, lambda frame: dd.from_pandas(frame, 3)])
@pytest.mark.parametrize(
    ("index", "place"), [(2 * i + 100, "row 134"), ([f"n{k:02}" for k in i], "row 'n17'")]
)
def test_a_row_is_named_by_its_label(spread, index, place):
    frame = D.assign(y=np.where(i == 17, 900.0, D.y)).set_axis(index)
    assert place in sumsq.ols("y ~ x", spread(frame)).summary().replace("Row", "row")
    with pytest.raises(SumsqError, match=place):
        sumsq.ols("y ~ x", spread(frame.replace(900.0, np.inf)))


@pytest.mark.parametrize("levels", [["t"], ["g", "t"]])
def test_the_levels_of_an_index_are_columns_but_not_in_the_dot(levels):
    frame = D[["y", "x", *levels]].set_index(levels)
    assert sumsq.ols("y ~ x + t", frame).coef == sumsq.ols("y ~ x + t", D).coef
    assert sumsq.ols("y ~ .", frame).coef == sumsq.ols(x=frame[["x"]], y=frame.y).coef
    assert list(sumsq.ols("y ~ .", frame).coef) == ["Intercept", "x"]


def test_the_index_of_a_dask_frame_is_a_column():
    frame = dd.from_pandas(D.set_index("t"), 3)
    assert sumsq.ols("y ~ x + t", frame).coef == sumsq.ols("y ~ x + t", D).coef


def test_arrays_refuse_a_scheduler():
    with pytest.raises(SumsqError, match="leave out the scheduler"):
        sumsq.ols(x=D.x, y=D.y, scheduler="tcp://127.0.0.1:1")
