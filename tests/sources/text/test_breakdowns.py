"""Rows that sum up others which are not their neighbours are left out too."""

import numpy as np
import pytest

import sumsq

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
PARTS = np.random.default_rng(0).integers(5_000, 90_000, (16, 2))
PLACES = [(f"지역{i}", *row) for i, row in enumerate(PARTS)]
WHOLE = ("전국", *PARTS.sum(axis=0))
URBAN = PARTS.sum(axis=0) * 2 // 3
HALVES = [("동부", *URBAN), ("읍면부", *(PARTS.sum(axis=0) - URBAN))]
CITIES = [row for i in (0, 5, 10) for row in [(f"시{i}", *PARTS[i : i + 5].sum(axis=0)), *PLACES[i : i + 5]]]
TABLES = {
    "a second breakdown first": [WHOLE, *HALVES, *PLACES],
    "a second breakdown last": [WHOLE, *PLACES, *HALVES],
    "under the parts": [*PLACES, *HALVES, WHOLE],
    "a part of the whole": [WHOLE, ("수도권", *PARTS[[0, 3, 8]].sum(axis=0)), *PLACES],
    "years before quarters": [*((f"y{i}", *r) for i, r in enumerate(PARTS.reshape(4, 4, 2).sum(1))), *PLACES],
    "a last city with one ward": [WHOLE, *CITIES, ("세종시", *PARTS[15]), PLACES[15]],
}


def fitted(rows, folder):
    lines = ["지역,x,y", *(",".join(map(str, row)) for row in rows)]
    (folder / "t.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return sumsq.ols("y ~ x", folder / "t.csv")


@pytest.mark.parametrize("rows", TABLES.values(), ids=TABLES)
def test_only_the_parts_are_fitted(rows, tmp_path):
    fit = fitted(rows, tmp_path)
    assert (fit.n, fit.slope) == (16, pytest.approx(np.polyfit(*PARTS.T, 1)[0]))


def test_a_total_with_a_part_that_is_withheld(tmp_path):
    fit = fitted([WHOLE, ("지역0", "-", "-"), *PLACES[1:]], tmp_path)
    assert (fit.n, fit.slope) == (15, pytest.approx(np.polyfit(*PARTS[1:].T, 1)[0]))


@pytest.mark.parametrize("seed", range(30))
def test_skewed_rows_in_falling_order_all_stay(seed, tmp_path):
    values = np.sort(np.random.default_rng(seed).lognormal(6, 2, (25, 2)).astype(int) + 1, axis=0)[::-1]
    assert fitted([(f"c{i}", *row) for i, row in enumerate(values)], tmp_path).n == 25


@pytest.mark.parametrize(("level", "is_warned_of"), [("전국", False), ("지역99", True)])
def test_a_total_hides_no_other_absent_level(level, is_warned_of, tmp_path):
    fitted([WHOLE, *PLACES], tmp_path)
    fit = sumsq.ols("y ~ x", tmp_path / "t.csv", subset=f'지역 != "{level}"')
    assert ("A condition names" in " ".join(fit.notes)) == is_warned_of
