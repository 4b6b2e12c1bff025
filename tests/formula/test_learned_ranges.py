"""An update with rows beyond the range from which `cut` or a spline learned."""

import warnings

import polars as pl
import pytest

import sumsq
from sumsq import SumsqError, SumsqWarning

SPLINES = ["ns(t, 3)", "bs(t, 4)", "ns(t, knots=[5])", "ns(t, 2):w"]


@pytest.fixture
def rows(towns):
    return pl.DataFrame(towns)


@pytest.mark.parametrize("term", ["cut(t, 3)", "cut(t, 2):x", "x + cut(t + 0, 2)"])
@pytest.mark.parametrize("start", [12, 10], ids=["all beyond", "some beyond"])
def test_intervals_refuse_rows_beyond_their_range(rows, term, start):
    first = sumsq.ols(f"y ~ {term}", rows[:12])
    with pytest.raises(SumsqError, match="11"):
        first.update(rows[start:])


def test_intervals_refuse_rows_below_their_range(rows):
    with pytest.raises(SumsqError, match="23"):
        sumsq.ols("y ~ cut(t, 3)", rows[12:]).update(rows[:12])


@pytest.mark.parametrize("term", SPLINES)
def test_a_spline_warns_of_rows_beyond_its_range(rows, term):
    first = sumsq.ols(f"y ~ {term}", rows[:12])
    with pytest.warns(SumsqWarning, match="11"):
        assert first.update(rows[12:]).n == 24


@pytest.mark.parametrize("term", ["cut(t, 3)", *SPLINES])
def test_rows_within_the_range_pass_in_silence(rows, term):
    inner = pl.col("t").is_between(8, 13)
    first = sumsq.ols(f"y ~ {term}", rows.filter(~inner))
    with warnings.catch_warnings(action="error"):
        assert first.update(rows.filter(inner)).n == 24


def test_ends_that_are_written_out_leave_other_rows_missing_as_in_one_fit(rows):
    formula = "y ~ cut(t, [-1, 5, 15])"
    with pytest.warns(SumsqWarning, match="missing"):
        assert sumsq.ols(formula, rows[:12]).update(rows[12:]).coef == sumsq.ols(formula, rows).coef


def test_the_command_refuses_and_leaves_the_model_as_it_was(rows, run, tmp_path):
    sumsq.ols("y ~ cut(t, 3)", rows[:12]).save(model := tmp_path / "m.json")
    rows[12:].write_csv(tmp_path / "later.csv")
    before = model.read_bytes()
    assert run("update", model, tmp_path / "later.csv").code == 2
    assert model.read_bytes() == before
