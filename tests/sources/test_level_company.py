"""A level keeps its spelling whichever other levels come with it."""

import numpy as np
import pandas as pd
import pytest

import sumsq

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
LEVELS = [
    ["control", "sham", "5%", "vehicle"],
    ["5 mg", "10 mg", "none", "20 mg"],
    ["1.0", "1.1", "1.10", "1.2"],
    ["placebo", "high", "2.0", "low"],
    ["before", "after", "25/03/2024", "never"],
    ["no", "maybe", "TRUE", "yes"],
]


@pytest.fixture(params=["frame", "categorical", "csv"])
def held(request, tmp_path):
    def hold(frame, name):
        if request.param == "csv":
            frame.to_csv(tmp_path / name, index=False)
            return tmp_path / name
        return (
            frame.astype({"dose": "category"}) if (request.param, name) == ("categorical", "a.csv") else frame
        )

    return hold


@pytest.mark.parametrize("levels", LEVELS, ids=lambda levels: levels[2])
def test_later_rows_of_one_level(towns, held, levels):
    first = pd.DataFrame(towns | {"dose": levels * 6})
    later = first[first.dose == levels[2]].assign(x=lambda d: d.x + 10)
    both = pd.concat([first, later])
    columns = np.column_stack([both.x, pd.get_dummies(both.dose)]).astype(float)
    fit = sumsq.ols("y ~ x | dose", held(first, "a.csv")).update(held(later, "b.csv"))
    assert (fit.n, fit.coef["x"]) == (30, pytest.approx(np.linalg.lstsq(columns, both.y)[0][0]))
    means = sumsq.ols(f'y ~ C(dose, ref="{levels[2]}")', held(first, "a.csv"))
    assert means.predict(held(later, "b.csv")) == pytest.approx([later.y.mean()] * 6)


@pytest.mark.parametrize(
    "remark",
    ["N = 24, missing = 0", "Number of missing values = 3", "Missing data are listed as 2 separate files"],
)
def test_a_count_in_a_remark_is_no_code(towns, tmp_path, remark):
    (tmp_path / "d.csv").write_text(f"# {remark}\n" + pd.DataFrame(towns).to_csv(index=False))
    assert sumsq.ols("y ~ x", tmp_path / "d.csv").n == 24


def test_degrees_in_a_western_file_are_not_korean(tmp_path):
    (tmp_path / "d.csv").write_bytes("g,y\n20°C,1\n30°C,2\nx,4\nz,3\nw,3\n".encode("cp1252"))
    assert sumsq.read(tmp_path / "d.csv").to_polars()["g"].to_list() == ["20°C", "30°C", "x", "z", "w"]


def test_a_saved_note_lists_no_level_of_a_column_outside_the_sums(towns, tmp_path):
    names = [f"Person{i}" for i in range(23)] + ["PERSON0"]
    fit = sumsq.ols("y ~ x", towns | {"name": names}, subset='name != "Zed"', cluster="name")
    fit.save(tmp_path / "m.json")
    assert "person" not in (tmp_path / "m.json").read_text(encoding="utf-8").lower()
    assert "Zed" in " ".join(sumsq.load(tmp_path / "m.json").notes)


def test_codes_with_and_without_zeros_are_twins_only_between_tables(towns, tmp_path):
    one = sumsq.ols("y ~ C(k)", towns | {"k": ["007", "7", "8"] * 8})
    one.save(tmp_path / "m.json")
    first, later = (towns | {"k": [code, "8"] * 12} for code in ("007", "7"))
    two = sumsq.ols("y ~ C(k)", first).update(later)
    fits = one, sumsq.load(tmp_path / "m.json"), two
    assert ["differ only" in " ".join(fit.notes) for fit in fits] == [False, False, True]


def test_a_loaded_model_invents_no_twin(towns, tmp_path):
    sumsq.ols("y ~ x + g", towns, subset='g != "A"').save(tmp_path / "m.json")
    assert "differ only" not in " ".join(sumsq.load(tmp_path / "m.json").notes)


def test_an_empty_subset_gives_its_causes_as_sentences(towns):
    with pytest.raises(sumsq.SumsqError, match=r"24 rows\. Widen.*it\. A condition names the level 'A'"):
        sumsq.ols("y ~ x", towns, subset='g == "A"')


@pytest.mark.parametrize("levels", [["500", "1,000", "2,500.5"], ["500", "1.000", "2.500,5"]])
def test_a_level_that_needs_its_decimal_mark(held, levels):
    first = pd.DataFrame({"dose": levels * 2, "y": [1, 10, 100, 3, 30, 300]})
    fit = sumsq.ols("y ~ C(dose)", held(first, "a.csv"))
    assert list(fit.predict(held(first.iloc[[1]], "b.csv"))) == [20]


@pytest.mark.parametrize("held", ["frame", "csv"], indirect=True)
def test_a_mark_that_earlier_levels_showed_settles_a_later_one(held):
    first = pd.DataFrame({"dose": ["0,5", "1000", "2,5"] * 2, "y": [1, 10, 100, 3, 30, 300]})
    fit = sumsq.ols("y ~ C(dose)", held(first, "a.csv"))
    assert list(fit.predict(held(pd.DataFrame({"dose": ["1.000"], "y": [0]}), "b.csv"))) == [20]
