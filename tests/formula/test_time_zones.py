"""A column with a time zone is compared and drawn on its own clock."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure

import sumsq


def midnights(towns, zone):
    """1 March is row 10."""
    return pd.DataFrame(towns).assign(day=pd.date_range("2024-02-20", periods=24, tz=zone))


def fitted_rows(data, subset):
    return np.flatnonzero(np.isfinite(sumsq.ols("y ~ 1", data, subset=subset).fitted)).tolist()


@pytest.mark.parametrize("zone", ["Asia/Seoul", "America/New_York", "UTC", None])
@pytest.mark.parametrize(
    ("subset", "kept"),
    [
        ('day >= "2024-03-01"', range(10, 24)),
        ('day > "2024-03-01"', range(11, 24)),
        ('day < "2024-03-01"', range(10)),
        ('"2024-03-01" <= day <= "2024-03-12"', range(10, 22)),
        ('day == "2024-03-01" | day == "2024-03-12"', [10, 21]),
        ('day < "2024-03-01 03:00"', range(11)),
    ],
)
def test_a_date_in_a_condition_is_in_the_zone_of_the_column(towns, zone, subset, kept):
    assert fitted_rows(midnights(towns, zone), subset) == list(kept)


@pytest.mark.parametrize("source", ["polars", "parquet", "csv"])
def test_every_source_keeps_the_zone_for_a_condition(towns, source, tmp_path):
    rows = midnights(towns, "Asia/Seoul")
    if source == "polars":
        data = pl.from_pandas(rows)
    else:
        getattr(rows, f"to_{source}")(data := tmp_path / "rows", index=False)
    assert fitted_rows(data, 'day >= "2024-03-01"') == list(range(10, 24))


@pytest.mark.parametrize(("offset", "first"), [("+09:00", 10), ("+00:00", 11)])
def test_an_offset_in_a_condition_is_obeyed(towns, offset, first):
    subset = f'day >= "2024-03-01T00:00:00{offset}"'
    assert fitted_rows(midnights(towns, "Asia/Seoul"), subset) == list(range(first, 24))


def test_a_condition_in_a_term_keeps_the_zone_in_a_saved_model(towns, tmp_path):
    rows = midnights(towns, "Asia/Seoul")
    sumsq.ols('y ~ I(day >= "2024-03-01")', rows).save(tmp_path / "m.json")
    expected = sumsq.ols("y ~ I(t >= 10)", rows).predict(rows)
    np.testing.assert_array_equal(sumsq.load(tmp_path / "m.json").predict(rows), expected)


def test_an_update_applies_the_subset_in_the_same_zone(towns):
    rows = midnights(towns, "Asia/Seoul")
    fit = sumsq.ols("y ~ x", rows[12:], subset='day >= "2024-03-01"').update(rows[:12])
    assert fit.coef == sumsq.ols("y ~ x", rows[10:]).coef


@pytest.mark.parametrize("zone", ["Asia/Seoul", "America/New_York", "UTC", None])
def test_a_plot_shows_the_clock_of_the_column(towns, zone):
    def labelled_hours(rows):
        """Each tick's label, by the hours from the first point to it."""
        ax = sumsq.ols("y ~ day", rows).plot(ax=Figure().subplots(), band="none")
        ax.figure.draw_without_rendering()
        first = min(
            each.get_offsets()[:, 0].min() for each in ax.collections if len(each.get_offsets()) == 24
        )
        return {
            round(24 * (tick.get_position()[0] - first)): tick.get_text() for tick in ax.get_xticklabels()
        }

    hours = pd.date_range("2024-03-01", periods=24, freq="h")
    found = labelled_hours(pd.DataFrame(towns).assign(day=hours.tz_localize(zone)))
    assert found[12] == "12:00"
