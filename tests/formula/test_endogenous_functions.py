"""A term that is made from an endogenous variable is never fitted as exogenous."""

import numpy as np
import polars as pl
import pytest

import sumsq
from sumsq import SumsqError

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    z, u, v, w = rng.uniform(1, 3, (4, 200))
    q = z + u
    return {"y": q + v + u + rng.normal(size=200), "q": q, "z": z, "v": v, "w": w, "g": ["a", "b"] * 100}


@pytest.mark.parametrize(
    ("term", "endogenous"),
    [
        ("log(q):v", "q"),
        ("I(q > 4)", "q"),
        ("exp(q)", "q"),
        ("I(q/w)", "q"),
        ("q:v", "log(q)"),
        ("q:v", "q"),
        ("q^2", "q"),
        ("q:g", "q"),
        ("sqrt(q)", "log(q)"),
        ("pmax(q, 4)", "q"),
        ("cut(q, 3)", "q"),
        ("ns(q, 2)", "log(q)"),
    ],
)
def test_it_is_refused_with_the_formula_that_instruments_it(data, term, endogenous):
    with pytest.raises(SumsqError, match="instrument") as caught:
        sumsq.ols(f"y ~ {term} | {endogenous} ~ z", data)
    advice = str(caught.value).replace(" ", "").split("|")[1:]
    assert any(term.replace(" ", "") in part.partition("~")[0] for part in advice if "~" in part)


def test_it_is_refused_beside_fixed_effects_and_by_the_command(data, run, tmp_path):
    pl.DataFrame(data).write_csv(tmp_path / "d.csv")
    done = run("fit", "y ~ log(q):v | g | q ~ z", tmp_path / "d.csv")
    assert (done.code, "instrument" in done.err) == (2, True)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ v | q + log(q):v ~ z + log(z):v",
        "y ~ v | q + q:v ~ z + z:v",
        "y ~ log(v) + v:w | q + q:v ~ z + z:v",
        "y ~ 1 | q*g ~ z*g",
        "y ~ w | I(q/w) ~ z",
    ],
)
def test_terms_that_are_instrumented_or_exogenous_are_fitted(data, formula):
    assert np.isfinite(np.asarray(sumsq.ols(formula, data).se)).all()
