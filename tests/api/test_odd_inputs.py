"""Odd input gives a result or a SumsqError, and no other exception."""

from contextlib import suppress
from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import sumsq
from sumsq import SumsqError

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
ESTIMATORS = {
    "ols": sumsq.ols,
    "robust": partial(sumsq.ols, vcov="HC1"),
    "clustered": partial(sumsq.ols, cluster="town", vcov="CR2"),
    "constrained": partial(sumsq.ols, subject_to=". >= 0"),
    "lasso": partial(sumsq.lasso, alpha=0.1),
    "validated lasso": sumsq.lasso,
    "ridge": partial(sumsq.ridge, alpha=0.1),
    "elastic net": partial(sumsq.elastic_net, alpha=0.1),
    "quantile": sumsq.quantile,
    "huber": sumsq.huber,
    "descent": partial(sumsq.gradient_descent, max_steps=50),
}
every_estimator = pytest.mark.parametrize("estimator", ESTIMATORS.values(), ids=ESTIMATORS)


def use(estimator, formula, data, folder, **options):
    """Fit, and ask for what any model has."""
    try:
        fit = estimator(formula, data, **options)
    except SumsqError:
        return
    for ask in (fit.summary, fit.tidy, fit.glance, fit.augment, partial(fit.predict, data)):
        with suppress(SumsqError):
            ask()
    with suppress(SumsqError):
        fit.save(folder / "m.json")
    if (folder / "m.json").exists():
        assert list(sumsq.load(folder / "m.json").coef) == list(fit.coef)


@every_estimator
@pytest.mark.parametrize("formula", ["y ~ 1 | g", "y ~ 1 | g + h"])
def test_effects_and_no_term(towns, tmp_path, estimator, formula):
    use(estimator, formula, towns, tmp_path)


@every_estimator
@pytest.mark.parametrize("freq", [1e17, 1e18, 10**18, 1e300], ids=repr)
def test_huge_frequencies(towns, tmp_path, estimator, freq):
    data = {name: np.tile(values, 10) for name, values in towns.items()}
    use(estimator, "y ~ x", data | {"f": np.full(240, freq)}, tmp_path, freq="f")


@pytest.fixture
def surrogates(towns):
    """As `os.listdir` gives for a name that is not UTF-8, and as a JSON file may hold."""
    return towns | {"s": ["a", "b\udce9", "c\ud800"] * 8}


@pytest.mark.parametrize("name", ["ols", "lasso", "quantile"])
@pytest.mark.parametrize("formula", ["y ~ x + s", "y ~ x | s"])
def test_a_lone_surrogate_in_a_level(surrogates, tmp_path, name, formula):
    use(ESTIMATORS[name], formula, surrogates, tmp_path)


def test_a_lone_surrogate_in_a_name(towns):
    table = sumsq.ols("y ~ .", {"y": towns["y"], "a\udce9": towns["x"]}).tidy()
    assert table["term"].to_list() == ["Intercept", "a\\udce9"]


TABLES = {
    "effects": lambda data: sumsq.ols("y ~ x | s", data).effects(),
    "means": lambda data: sumsq.ols("y ~ x + s", data).means("s"),
    "pairs": lambda data: sumsq.ols("y ~ x + s", data).pairs("s"),
    "slopes": lambda data: sumsq.ols("y ~ x", data).slopes("x", by="s"),
    "groups": lambda data: sumsq.by_group("y ~ x", data, by="s"),
    "windows": lambda data: sumsq.rolling("y ~ x", data, window=4, by="s"),
    "read": lambda data: sumsq.read(data).to_polars(),
    "compare": lambda data: sumsq.compare(sumsq.ols("y ~ s", data)).save("t.md"),
}


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_a_lone_surrogate_in_a_table(surrogates, table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with suppress(SumsqError):
        table(surrogates)


@pytest.mark.parametrize("column", ["x", "y", "g", "w"])
@pytest.mark.parametrize(
    "held", [lambda table: table, lambda table: table.to_batches(10)], ids=["table", "batches"]
)
def test_an_arrow_column_of_runs(towns, column, held):
    table = pa.table(towns | {column: pc.run_end_encode(pa.array(towns[column]))})
    with suppress(SumsqError):
        fit = sumsq.ols("y ~ x + g", held(table), weights="w")
        assert fit.coef == sumsq.ols("y ~ x + g", towns, weights="w").coef


def test_the_command_with_effects_and_no_term(towns, run, tmp_path):
    pl.DataFrame(towns).write_csv(tmp_path / "d.csv")
    assert run("fit", "y ~ 1 | g", tmp_path / "d.csv", "--lasso", "--alpha", "0.1").code in (0, 2)
