"""What holds for the quantile, penalised and constrained estimators alike."""

import json
import pickle
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import sumsq
from sumsq import SumsqError, SumsqWarning

FORMULA = "y ~ x + z + g"
ESTIMATORS = {
    "quantile": partial(sumsq.quantile, q=0.3),
    "cross-validated": partial(sumsq.lasso, alpha=[1, 0.1, 0.01]),
    "ridge": partial(sumsq.ridge, alpha=0.1, standardize=False),
    "inequality": partial(sumsq.ols, subject_to=["z >= 0", "x <= 5"]),
    "equality": partial(sumsq.ols, subject_to="x + z = 1"),
}


@pytest.fixture(params=ESTIMATORS)
def estimator(request):
    return ESTIMATORS[request.param]


@pytest.fixture
def frame():
    rng = np.random.default_rng(5)
    x, z, e = rng.normal(size=(3, 90))
    return pd.DataFrame({"x": x, "z": z, "g": np.repeat(["a", "b", "c"], 30), "y": 2 * x - z + e})


def test_the_source_changes_nothing(estimator, frame, tmp_path):
    frame.to_parquet(tmp_path / "rows.parquet")
    pieces = [frame[:1], frame[1:1], frame[1:38], frame[38:]]
    expected = estimator(FORMULA, frame).to_dict()
    for source in pieces, iter(pieces), tmp_path / "rows.parquet", dd.from_pandas(frame, npartitions=3):
        assert estimator(FORMULA, source).to_dict() == expected


def test_one_pass_gives_up_only_the_residuals(estimator, frame):
    fit = estimator(FORMULA, iter([frame[:40], frame[40:]]), one_pass=True)
    assert fit.coef == estimator(FORMULA, frame).coef
    assert np.isnan(fit.mae)


def test_unusable_rows_count_nowhere(estimator, frame):
    frame = frame.assign(w=(np.arange(90) % 7 != 0) * 2.0, x=frame.x.mask(np.arange(90) % 11 == 3))
    with pytest.warns(SumsqWarning, match="7 rows were left out for a missing.*13 rows") as caught:
        fit = estimator(FORMULA, [frame[:50], frame[50:]], weights="w")
    rest = estimator(FORMULA, frame.dropna().query("w > 0"), weights="w")
    assert len(caught) == 1
    assert (fit.coef, fit._result.measures()) == (rest.coef, rest._result.measures())
    assert np.isnan(fit.fitted).sum() == 20
    with pytest.warns(SumsqWarning):
        assert fit._result.problem.has_rows_of(sumsq.ols(FORMULA, frame, weights="w")._result.problem)


def test_frequencies_are_repeated_rows(estimator, frame):
    frame["f"] = np.arange(90) % 13 + 1
    counted = estimator(FORMULA, [frame[:31], frame[31:]], freq="f")
    repeated = estimator(FORMULA, frame.loc[frame.index.repeat(frame.f)])
    assert counted.coef == repeated.coef
    assert counted._result.measures() == pytest.approx(repeated._result.measures(), rel=1e-10)


def test_it_predicts_saves_and_pickles(estimator, frame, tmp_path):
    fit = estimator(FORMULA, frame)
    x = np.column_stack([np.ones(90), frame.x, frame.z, frame.g == "b", frame.g == "c"])
    assert fit.predict(frame) == pytest.approx(x @ np.asarray(fit.coef))
    fit.save(tmp_path / "model.json")
    assert repr(frame.y[0].item()) not in (tmp_path / "model.json").read_text()
    for copy in sumsq.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(fit)):
        assert (str(copy), copy._repr_html_()) == (str(fit), fit._repr_html_())
        assert json.dumps(copy.to_dict(), allow_nan=False) == json.dumps(fit.to_dict())
        assert copy.predict(frame).tolist() == fit.fitted.tolist()


@pytest.mark.parametrize("name", ["cross-validated", "ridge", "inequality"])
@pytest.mark.parametrize("option", [{"vcov": "HC1"}, {"cluster": "g"}])
def test_errors_that_it_lacks_are_refused(name, option, frame):
    with pytest.raises(SumsqError, match="no standard errors"):
        ESTIMATORS[name](FORMULA, frame, **option)


def test_a_mistaken_keyword_is_not_ignored(estimator, frame):
    with pytest.raises(TypeError, match="weight"):
        estimator(FORMULA, frame, weight="x")


def test_no_usable_row_is_an_error(estimator, frame):
    with pytest.raises(SumsqError, match="rows"):
        estimator(FORMULA, frame.assign(y=np.nan))
