"""A model is not saved under a name that promises another kind of file."""

import polars as pl
import pytest

import sumsq

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
WRITERS = {
    "result.xlsx": "report",
    "RESULT.XLSX": "report",
    "result.html": "report",
    "m.docx": "compare",
    "m.tex": "compare",
    "m.png": "plot",
}


@pytest.mark.parametrize(("name", "writer"), WRITERS.items())
def test_save_names_the_writer_that_was_meant(towns, tmp_path, monkeypatch, name, writer):
    monkeypatch.chdir(tmp_path)
    for fit in (
        sumsq.ols("y ~ x", towns),
        sumsq.ols("cbind(y, w) ~ x", towns),
        sumsq.quantile("y ~ x", towns, q=[0.3, 0.5]),
    ):
        with pytest.raises(sumsq.SumsqError, match=writer):
            fit.save(name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("name", "writer"), WRITERS.items())
def test_the_command_names_the_writer_that_was_meant(towns, run, tmp_path, monkeypatch, name, writer):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame(towns).write_csv("d.csv")
    done = run("fit", "y ~ x", "d.csv", "--save", name)
    assert (done.code, writer in done.err) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["d.csv"]


@pytest.mark.parametrize("name", ["model", "m.model", "curve.2024.03", "xlsx", "m.xlsx.json"])
def test_any_other_name_will_do(towns, tmp_path, name):
    sumsq.ols("y ~ x", towns).save(tmp_path / name)
    assert sumsq.load(tmp_path / name).n == 24
