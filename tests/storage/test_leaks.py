"""What a model file must not tell of single rows."""

import pickle
import re
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import sumsq

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")

STAFF = {
    "age": [31, 45, 52, 28, 39, 61, 47, 33, 58, 24, 41, 36],
    "pay": [30, 41, 55, 29, 38, 59, 44, 35, 51, 27, 46, 33],
    "w": [1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 4],
    "z": [3, 4, 6, 2, 4, 7, 4, 3, 5, 2, 5, 3],
    "f": list("aaaabbbbcccc"),
    "post": list("pqqppqqppqpq"),
}
# Each is alone at its level of `f`.
LONERS = [
    {"age": 40, "pay": 40, "w": 1, "z": 4, "f": "d", "post": "p"},
    {"age": 77, "pay": 987, "w": 9, "z": 11, "f": "e", "post": "treasurer"},
    {"age": 18.3, "pay": 0.1, "w": 0.7, "z": -0.3, "f": "0", "post": "apprentice"},
]
FITS = {
    "line": partial(sumsq.ols, "pay ~ age | f"),
    "category": partial(sumsq.ols, "pay ~ age * post | f"),
    "two effects": partial(sumsq.ols, "pay ~ age | f + post"),
    "natural spline": partial(sumsq.ols, "pay ~ ns(age, 2) | f"),
    "B-spline": partial(sumsq.ols, "pay ~ bs(age, 4) | f"),
    "scale": partial(sumsq.ols, "pay ~ scale(age) | f"),
    "intervals": partial(sumsq.ols, "pay ~ cut(age, 2) | f"),
    "weights": partial(sumsq.ols, "log(pay) ~ age | f", weights="w"),
    "clusters": partial(sumsq.ols, "pay ~ age | f", cluster="post"),
    "responses": partial(sumsq.ols, "cbind(pay, z) ~ age | f"),
    "instruments": partial(sumsq.ols, "pay ~ 1 | f | age ~ z"),
    "ridge": partial(sumsq.ridge, "pay ~ age + post | f", alpha=0.1),
}


def staff(loner):
    return pd.DataFrame({name: [*values, loner[name]] for name, values in STAFF.items()})


def saved(fit, folder, **options):
    fit.save(folder / "m.json", **options)
    return (folder / "m.json").read_text(encoding="utf-8")


def assert_all_equal(texts):
    first, *others = texts
    for other in others:
        assert other.splitlines() == first.splitlines()


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
def test_a_file_does_not_depend_on_a_singleton(fit, tmp_path):
    assert_all_equal(saved(fit(staff(loner)), tmp_path) for loner in LONERS)


def test_the_commands_file_does_not_depend_on_a_singleton(run, tmp_path):
    def by_command(loner):
        files = tmp_path / "first.csv", tmp_path / "second.csv"
        staff(loner)[:8].to_csv(files[0], index=False)
        staff(loner)[8:].to_csv(files[1], index=False)
        assert run("fit", "pay ~ age + post | f", *files, "--save", tmp_path / "m.json").code == 0
        return (tmp_path / "m.json").read_text(encoding="utf-8")

    assert_all_equal(map(by_command, LONERS[:2]))


def test_an_updated_file_does_not_depend_on_a_singleton(tmp_path):
    fits = (FITS["line"](staff(loner)[:8]).update(staff(loner)[8:]) for loner in LONERS)
    assert_all_equal(saved(fit, tmp_path) for fit in fits)


def test_a_singletons_declared_level_is_in_neither_file_nor_pickle(tmp_path):
    fit = FITS["category"](staff(LONERS[1]).astype({"post": "category"}))
    assert "treasurer" not in saved(fit, tmp_path)
    assert b"treasurer" not in pickle.dumps(fit)


def test_singletons_that_are_asked_for_can_come_back(tmp_path):
    data = staff(LONERS[1])
    later = data[-1:].assign(age=70, pay=900)
    saved(FITS["line"](data), tmp_path, singletons=True)
    assert sumsq.load(tmp_path / "m.json").update(later).coef == FITS["line"](pd.concat([data, later])).coef


def people(kind):
    """Row 17, counted from 0, is the one that a note points at."""
    x = np.arange(40.0)
    y = x + np.sin(x)
    if kind == "remote":
        x[17] = y[17] = 1e4
    else:
        y[[17] if kind == "outlier" else [17, 30]] = 900
    return pd.DataFrame(
        {"x": x, "y": y}, index=[f"Kim {chr(65 + i // 8)}{chr(97 + i % 8)}" for i in range(40)]
    )


@pytest.mark.parametrize("kind", ["outlier", "outliers", "remote"])
@pytest.mark.parametrize(
    "held",
    [
        lambda frame: frame,
        lambda frame: frame.set_index([frame.index, ["north"] * 40]),
        lambda frame: dd.from_pandas(frame, npartitions=3),
    ],
    ids=["index", "two indexes", "dask"],
)
def test_a_saved_note_gives_a_rows_number_and_not_its_name(kind, held, tmp_path):
    fit = sumsq.ols("y ~ x", held(people(kind)))
    assert "Kim" not in saved(fit, tmp_path)
    assert b"Kim" not in pickle.dumps(fit)
    assert re.search(r"\b1[78]\b", " ".join(sumsq.load(tmp_path / "m.json").notes))


def test_several_responses_save_no_names(tmp_path):
    fits = sumsq.ols("cbind(z, y) ~ x", people("outlier").assign(z=np.cos(np.arange(40))))
    assert "Kim" not in saved(fits, tmp_path)
