"""A subset that lacks the reference of `i(…)` gets a status, and the others their fits."""

import polars as pl
import pytest

import sumsq

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
FORMULAS = ["y ~ i(k, ref=2)", "y ~ i(k, x, ref=2)", "y ~ x + i(k, ref=c(2, 3))"]


@pytest.fixture
def data(towns):
    """The first 12 rows, which are the group u, lack level 2."""
    return pl.DataFrame(towns | {"k": [1, 3, 4] * 4 + [1, 2, 3, 4] * 3})


def assert_as_alone(table, formula, rows, **options):
    expected = sumsq.ols(formula, rows, **options).tidy()
    assert table["term", "estimate"].equals(expected["term", "estimate"])
    assert table["std_error"].to_list() == pytest.approx(expected["std_error"].to_list())


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("vcov", ["classical", "HC1"])
def test_a_group(data, formula, vcov):
    table = sumsq.by_group(formula, data, by="h", vcov=vcov)
    assert set(table.filter(h="u")["status"].str.contains("reference")) == {True}
    assert_as_alone(table.filter(h="v"), formula, data[12:], vcov=vcov)


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_window(data, formula):
    table = sumsq.rolling(formula, data, window=12)
    assert set(table.filter(row=11)["status"].str.contains("reference")) == {True}
    assert_as_alone(table.filter(row=23), formula, data[12:])


def test_the_command(data, run, tmp_path):
    data.write_csv(tmp_path / "d.csv")
    done = run("fit", FORMULAS[0], tmp_path / "d.csv", "--by", "h")
    assert (done.code, "reference" in done.out) == (0, True)


def test_a_level_that_no_row_has_is_an_error_that_lists_the_levels(data):
    with pytest.raises(sumsq.SumsqError, match="'4'"):
        sumsq.by_group("y ~ i(k, ref=9)", data, by="h")
