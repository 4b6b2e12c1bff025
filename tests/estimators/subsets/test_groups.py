import datetime

import numpy as np
import polars as pl
import pytest
from oracle import least_squares
from subsets import CASES, assert_plain, mixed, quietly

import sumsq

X, Y = [1, 2, 3, 4, 5, 6, 7, 8], [3, 5, 8, 9, 11, 14, 15, 17]


def statuses(table, by="g"):
    return dict(table.select(by, "status").rows())


@pytest.mark.parametrize("case", CASES)
@pytest.mark.usefixtures("engine")
def test_each_group_is_a_plain_fit_of_its_rows(case):
    formula, options = CASES[case]
    sizes = [1, 1, 2, 3, 4, 5, 8, 13, 21, 40, 60]
    frame = mixed(sum(sizes), 1).with_columns(g=np.repeat(np.arange(len(sizes)), sizes))
    shuffled = frame.sample(fraction=1, shuffle=True, seed=2)
    table = quietly(sumsq.by_group, formula, list(shuffled.iter_slices(50)), by="g", **options)
    assert table["g"].unique(maintain_order=True).to_list() == list(range(len(sizes)))
    for g in range(len(sizes)):
        assert_plain(table.filter(g=g), formula, frame.filter(g=g), **options)


def test_groups_agree_with_rational_arithmetic():
    frame = mixed(200, 3).with_columns(g=np.arange(200) % 10)
    table = sumsq.by_group("y ~ x + z", frame, by="g")
    for (g,), rows in frame.group_by("g"):
        truth = least_squares([rows["x"], rows["z"]], rows["y"])
        assert table.filter(g=g)["estimate"].to_list() == truth.coef
        assert table.filter(g=g)["std_error"].to_list() == truth.se


@pytest.mark.usefixtures("engine")
def test_a_bad_group_has_a_status_and_fails_no_other():
    groups = {
        "good": (X, Y),
        "one row": ([1], [1]),
        "two rows": ([1, 2], [1, 5]),
        "flat": ([0.1] * 3, [1, 2, 6]),
        "empty": ([None, 1], [1, None]),
        "steep": ([0, 1e-300, 3e-300], [0, 1e300, 2e300]),
    }
    rows = [{"g": g, "x": x, "y": y} for g, (xs, ys) in groups.items() for x, y in zip(xs, ys, strict=True)]
    with pytest.warns(sumsq.SumsqWarning, match="2 rows were left out"):
        table = sumsq.by_group("y ~ x", rows, by="g")
    assert table.filter(term="x").select("g", "estimate", "std_error", "n", "status").rows()[:4] == [
        ("empty", None, None, 0, "no rows"),
        ("flat", None, None, 3, "constant: x"),
        ("good", 2.0, 0.07715167498104596, 8, "ok"),
        ("one row", None, None, 1, "too few rows"),
    ]
    assert table.filter(term="x").select("estimate", "std_error", "status").rows()[4:] == [
        (None, None, "overflow: x"),
        (4.0, None, "as many terms as rows"),
    ]


@pytest.mark.usefixtures("engine")
def test_the_rank_rule_sees_only_a_groups_own_values():
    """Whole numbers carry no rounding, so a difference of 1 in 2^50 is real; among halves it is not."""
    x = np.array([2.0**50, 2.0**50 + 1, 2.0**50 + 3, 2.0**50 + 4])
    data = {"g": ["whole"] * 4 + ["halves"] * 4, "x": [*x, *(x + 0.5)], "y": Y}
    assert statuses(sumsq.by_group("y ~ x", data, by="g")) == {"whole": "ok", "halves": "aliased: x"}


def test_a_status_tells_of_levels_that_a_group_lacks():
    data = {"g": np.repeat([1, 2, 3], 4), "c": [*"aabb", *"bbcc", *"aaaa"], "y": np.arange(12) ** 2}
    table = sumsq.by_group("y ~ c", data, by="g")
    assert table.select("g", "term", "status").rows() == [
        (1, "Intercept", "ok"),
        (1, "c[b]", "ok"),
        (2, "Intercept", "reference: c[b]"),
        (2, "c[c]", "reference: c[b]"),
        (3, "Intercept", "one level: c"),
    ]
    table = sumsq.by_group("y ~ 0 + C(c, ref='b')", data, by="g")
    assert statuses(table) == {1: "ok", 2: "ok", 3: "no reference: c[b]"}
    assert table.filter(g=3).select("term", "estimate", "n").rows() == [(None, None, 4)]
    with pytest.raises(sumsq.SumsqError, match="has no level 'z'"):
        sumsq.by_group("y ~ C(c, ref='z')", data, by="g")


def test_several_columns_sort_as_numbers_and_as_declared():
    frame = mixed(300, 4).with_columns(size=pl.col("k") + 9)
    table = sumsq.by_group("y ~ x", frame, by=["e", "size"], level=0.9)
    keys = [(e, size) for e in ("mid", "low", "high") for size in (9, 10, 11)]
    assert table.filter(term="x").select("e", "size").rows() == keys
    tidy = sumsq.ols("y ~ x", frame.filter(e="low", size=10)).tidy(0.9)
    assert table.filter(e="low", size=10).select(tidy.columns).equals(tidy)


@pytest.mark.parametrize(
    "keys",
    [
        [-1, 2**62 + 1],
        [0.5, 2.0],
        [False, True],
        ["007", "7"],
        ["1", "2"],
        [datetime.date(2024, 1, 2), datetime.date(2024, 11, 1)],
        [datetime.datetime(2024, 1, 2), datetime.datetime(2024, 1, 2, 3, 4, 5, 600)],
    ],
)
def test_groups_keep_their_type(keys):
    frame = pl.DataFrame({"g": keys * 4, "x": X, "y": Y})
    for data in (frame, frame.iter_slices(3)):
        assert sumsq.by_group("y ~ 0 + x", data, by="g")["g"].equals(pl.Series(keys), check_dtypes=True)


def test_rows_with_no_group_are_left_out_with_a_warning():
    with pytest.warns(sumsq.SumsqWarning, match="1 row was left out for a missing value in 'g'"):
        table = sumsq.by_group("y ~ x", {"g": ["a"] * 8 + [None], "x": [*X, 1], "y": [*Y, 99]}, by="g")
    assert table.select("g", "estimate").rows() == [("a", 1.25), ("a", 2.0)]


def test_arrays_and_names_that_clash():
    table = sumsq.by_group(x=X, y=Y, by=[1] * 8)
    assert table.select("group", "term", "estimate").rows() == [(1, "Intercept", 1.25), (1, "x1", 2.0)]
    table = sumsq.by_group("y ~ x", {"x": X, "y": Y}, by=[[1] * 8, ["a"] * 8])
    assert table.select("group1", "group2", "estimate").rows() == [(1, "a", 1.25), (1, "a", 2.0)]
    table = sumsq.by_group("y ~ .", {"x": X, "y": Y, "status": ["new"] * 8}, by="status")
    assert table.select("status_2", "term", "status").rows() == [
        ("new", "Intercept", "ok"),
        ("new", "x", "ok"),
    ]


def test_too_many_levels_for_so_many_groups():
    i = np.arange(50_000)
    with pytest.raises(sumsq.SumsqError, match="limit on their product is 20,000,000"):
        sumsq.by_group("y ~ C(c)", {"g": i, "c": i % 500, "y": i}, by="g")


@pytest.mark.usefixtures("engine")
def test_many_terms():
    frame = mixed(400, 5).with_columns(g=np.arange(400) % 2, many=np.arange(400) // 2 % 70)
    table = sumsq.by_group("y ~ x + C(many)", frame, by="g")
    assert_plain(table.filter(g=1), "y ~ x + C(many)", frame.filter(g=1))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {}, "by is missing"),
        ("y ~ x", {"by": ["g", "g"]}, "several different"),
        ("y ~ x", {"by": "h"}, "no column 'h'"),
        ("y ~ x", {"by": "g", "level": 95}, "between 0 and 1"),
        ("y ~ x", {"by": "none"}, "no usable rows.*'none'"),
        ("y ~ x", {"by": "g", "freq": "vast"}, "frequencies add up"),
        ("y ~ endless", {"by": "g"}, "row 7: column 'endless' is infinite"),
    ],
)
def test_bad_input(formula, options, message):
    data = {
        "g": [1, 2] * 4,
        "x": X,
        "y": Y,
        "none": [None] * 8,
        "vast": [1e20] * 8,
        "endless": [*X[1:], np.inf],
    }
    with pytest.raises(sumsq.SumsqError, match=message):
        sumsq.by_group(formula, data, **options)
