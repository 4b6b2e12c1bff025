"""polyfit pairs its arguments by position, as numpy's does, whatever their labels."""

import numpy as np
import pandas as pd
import pytest

import sumsq

pytestmark = pytest.mark.filterwarnings("error::sumsq.SumsqWarning")
VALUES = [3, 5, 4, 8, 7, 9, 13, 11]
INDEXES = {"dates": pd.date_range("2024-01-01", periods=8), "counts": range(8), "names": list("abcdefgh")}


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_a_series_against_its_own_past(index):
    s = pd.Series(VALUES, index)
    assert sumsq.polyfit(s[:-1], s[1:], 1) == pytest.approx([0.671429, 3.442857], abs=1e-6)


def test_sorted_series_weights_and_frames():
    s = pd.Series(VALUES, INDEXES["dates"])
    x, w = s.sort_values(), s[::-1]
    for y in s, pd.DataFrame({"a": s, "b": s**2}):
        for ours, theirs in zip(
            *(f(x, y, 2, w=w, cov=True) for f in (sumsq.polyfit, np.polyfit)), strict=True
        ):
            np.testing.assert_allclose(ours, theirs, rtol=1e-9)


def test_series_of_two_lengths_are_refused():
    s = pd.Series(VALUES, INDEXES["dates"])
    with pytest.raises((sumsq.SumsqError, TypeError)):
        sumsq.polyfit(s, s[1:], 1)
