"""A later pass notices any change to what it depends on."""

import math

import numpy as np
import pytest

import sumsq
from sumsq import SumsqError

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")


def swap(name, i=0, j=4096):
    def change(data):
        data[name][[i, j]] = data[name][[j, i]]

    return change


def swap_rows(data, i=0, j=4096):
    for name in data:
        swap(name, i, j)(data)


def sort(data):
    order = data["y"].argsort()
    for values in data.values():
        values[:] = values[order]


CHANGES = {
    "effect": swap("firm"),
    "predictor, at equal responses": swap("x"),
    "two rows": swap_rows,
    "an empty row": lambda data: swap_rows(data, 7, 8),
    "sorted": sort,
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_after_the_first_pass(change, monkeypatch):
    monkeypatch.setattr("sumsq.sources.in_memory.table.MAX_COPIED_BYTES", 0)
    i = np.arange(5000)
    data = {"x": i % 7 + 0.0, "y": i % 2 + 0.0, "firm": i % 11}
    data["y"][7] = np.nan
    fit, untouched = sumsq.ols("y ~ x | firm", data), sumsq.ols("y ~ x | firm", data).mae
    CHANGES[change](data)
    assert math.isnan(fit.mae) and untouched > 0 and "has changed" in fit.notes[-1]
    with pytest.raises(SumsqError, match="has changed"):
        fit.residuals  # noqa: B018


def test_no_folder_is_saved_when_the_input_has_gone(tmp_path, monkeypatch):
    monkeypatch.setattr("sumsq.sources.cached.MAX_COPIED_BYTES", 0)
    (folder := tmp_path / "private").mkdir()
    (folder / "a.csv").write_text("x;y\n" + "".join(f"{i};{i * i % 17}\n" for i in range(60_000)))
    fit = sumsq.ols("y ~ x", folder / "a.csv")
    (folder / "a.csv").unlink()
    fit.save(tmp_path / "m.json")
    assert math.isnan(fit.mae)
    for path in tmp_path / "m.json", sumsq.load(tmp_path / "m.json").report(tmp_path / "r.html"):
        assert "private" not in path.read_text(encoding="utf-8")
