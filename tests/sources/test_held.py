"""A held table gives every model what its file gives."""

import numpy as np
import polars as pl
import pytest

import sumsq
from sumsq.sources.held import Held
from sumsq.sources.survey import survey

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")


@pytest.mark.parametrize("ending", ["csv", "parquet", "ndjson"])
def test_columns_of_several_passes_line_up(ending, tmp_path):
    rng, i = np.random.default_rng(0), np.arange(30_000)
    x = rng.normal(size=len(i))
    remark = np.where(i % 9001 == 7, 'two\nlines, "quoted"', "some words " * 8)
    frame = pl.DataFrame({"remark": remark, "x": x, "k": i % 7, "y": x + i % 7 + rng.normal(size=len(i))})
    getattr(frame, f"write_{ending}")(path := tmp_path / f"a.{ending}")
    survey(held := Held(sumsq.read(path)))
    for formula, options in ("y ~ x + C(k)", {}), ("y ~ ns(x, 3) + k", {"cluster": "k"}):
        found, expected = (sumsq.ols(formula, data, **options) for data in (held, path))
        assert found.tidy().equals(expected.tidy()) and found.mae == expected.mae
