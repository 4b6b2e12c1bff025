import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from oracle import least_squares
from scipy import stats

import sumsq
from sumsq import SumsqError

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
RNG = np.random.default_rng(1)
DATA = {"a": RNG.random(30), "b": RNG.random(30), "g": ["u", "v", "w"] * 10, "y": RNG.random(30) + 1}


def test_columns_are_matched_by_name():
    fit, (c, p, q) = sumsq.ols("y ~ a + b", DATA), least_squares([DATA["a"], DATA["b"]], DATA["y"]).beta
    new = pd.DataFrame({"other": ["x", "y", "z"], "b": [1, np.nan, 1e200], "a": [5, 2, 0.1]})
    np.testing.assert_array_equal(
        fit.predict(new), [float(c + 5 * p + q), np.nan, float(c + Fraction(0.1) * p + Fraction(1e200) * q)]
    )
    assert fit.predict({"a": 5, "b": 1}).tolist() == [float(c + 5 * p + q)]
    assert len(fit.predict({"a": [], "b": []})) == len(fit.predict_interval({"a": [], "b": []})) == 0
    with pytest.raises(SumsqError, match="no column names"):
        fit.predict([[1, 2]])
    with pytest.raises(SumsqError, match="no column 'b'"):
        fit.predict({"a": [1]})


def test_a_fit_of_arrays_predicts_for_arrays():
    fit = sumsq.ols(x=[[0, 0], [1, 0], [0, 1], [1, 1]], y=[1, 3, 4, 6])
    assert fit.predict([[2, 2], [0, 10]]).tolist() == [11, 31]
    assert fit.predict(np.array([2, 2])).tolist() == [11]
    with pytest.raises(SumsqError, match="has 2 predictors"):
        fit.predict(np.ones((2, 3)))


def test_rows_outside_the_fitted_range_are_flagged():
    table = sumsq.ols("y ~ a + log(b)", DATA).predict_interval(
        {"a": [0.5, 2, 0.5, None], "b": [0.5, 0.5, 1e-9, 5]}
    )
    assert table["outside"].to_list() == [False, True, True, False]
    assert table["fit"][3] is None


def test_an_unseen_level_is_named():
    with pytest.raises(SumsqError, match=r"row 1: .* no level 'z' of 'g'"):
        sumsq.ols("y ~ g", DATA).predict({"g": ["u", "z"]})


@pytest.mark.parametrize("rounded", [np.float64, np.float32])
def test_a_row_that_breaks_an_alias_is_refused(rounded):
    data = DATA | {"f": rounded(1.8 * DATA["a"] + 32)}
    fit, plain = sumsq.ols("y ~ a + f", data), sumsq.ols("y ~ a", data)
    far = np.array([0.3, 1e6, -17.7])
    assert fit.predict({"a": far, "f": rounded(1.8 * far + 32)}).tolist() == plain.predict(far).tolist()
    with pytest.raises(SumsqError, match=r"row 1 is inestimable.*'f' followed from 'Intercept', 'a'"):
        fit.predict_interval({"a": [0, 0], "f": [32, 32.01]})


def test_an_empty_cell_of_an_interaction_is_refused():
    data = {"g": list("uuvvuu"), "h": list("pqpppq"), "y": [1, 2, 3, 5, 3, 4]}
    fit = sumsq.ols("y ~ g * h", data)
    assert fit.predict(data).tolist() == [2, 3, 4, 4, 2, 3]
    with pytest.raises(SumsqError, match="inestimable"):
        fit.predict({"g": "v", "h": "q"})


@pytest.mark.parametrize(("log", "undo"), [("log", np.exp), ("log10", lambda v: 10**v)])
def test_smearing(log, undo):
    slope, intercept = np.polyfit(DATA["a"], target := getattr(np, log)(DATA["y"]), 1)
    factor = undo(target - intercept - slope * DATA["a"]).mean()
    fit = sumsq.ols(f"{log}(y) ~ a", DATA)
    assert fit.predict([2], scale="original") == pytest.approx(
        undo(intercept + 2 * slope) * factor, rel=1e-12
    )
    logs, plain = (fit.predict_interval([2], scale=scale) for scale in ("model", "original"))
    assert plain["high"][0] == pytest.approx(undo(logs["high"][0]))
    with pytest.raises(SumsqError, match="Only a logarithm"):
        sumsq.ols("sqrt(y) ~ a", DATA).predict([2], scale="original")


def test_robust_intervals_use_the_robust_covariance():
    fit = sumsq.ols("y ~ a", DATA, vcov="HC1")
    assert fit.predict_interval([0], "confidence").row(0)[1:3] == pytest.approx(fit.conf_int()[0], rel=1e-12)


@pytest.mark.parametrize("start", [0, 1_700_000_000])
@pytest.mark.parametrize("replicates", [1, 3])
def test_inverse_prediction_is_fiellers(pitfall_a, start, replicates):
    fit = sumsq.ols(x=np.add(pitfall_a["x"], start), y=pitfall_a["y"])
    _, x, low, high, outside, *_ = fit.inverse_predict(12, replicates=replicates).row(0)
    t, centred = stats.t.ppf(0.975, 6), (12 - 10.25) / 2
    g = (t * 0.5 / 2) ** 2 / 42
    half = t * 0.5 / 2 * math.sqrt(centred**2 / 42 + (1 - g) * (1 / 8 + 1 / replicates))
    assert (x, outside) == (start + 5.375, False)
    expected = [start + 4.5 + (centred + side * half) / (1 - g) for side in (-1, 1)]
    assert [low, high] == pytest.approx(expected, rel=1e-15 if start else 1e-12)


@pytest.mark.parametrize("formula", ["y ~ x + x^2", "log(y) ~ log(x)", "y ~ 0 + x"])
def test_the_ends_of_an_inverse_interval_just_predict_the_reading(pitfall_a, formula):
    fit = sumsq.ols(formula, pitfall_a)
    _, x, low, high, *_ = fit.inverse_predict([12]).row(0)
    table, reading = fit.predict_interval([x, low, high]), math.log(12) if "log" in formula else 12
    assert [table["fit"][0], table["high"][1], table["low"][2]] == pytest.approx([reading] * 3, rel=1e-10)


def test_inverse_prediction_where_it_cannot_be_sure():
    flat = sumsq.ols(x=[1, 2, 3, 4], y=[1, 2, 2, 1.1]).inverse_predict([1.5, np.nan])
    assert flat.row(0)[2:4] == (-math.inf, math.inf)
    assert flat["x"][1] is None
    with pytest.raises(SumsqError, match="ambiguous"):
        sumsq.ols("y ~ x + x^2", {"x": [-2, -1, 0, 1, 2], "y": [4, 1, 0.1, 1, 4]}).inverse_predict(2)
    with pytest.raises(SumsqError, match="one number"):
        sumsq.ols("y ~ a + b", DATA).inverse_predict(2)


def test_hypotheses_that_cannot_be_tested():
    fit = sumsq.ols("y ~ a + b + I(2*b)", DATA)
    assert fit.test("a = 0", "2*a = 0") == fit.test("a")
    for hypothesis, message in [
        ("a = 0, a = 1", "contradict"),
        ("a > 0", "inequality"),
        ("I(2*b) = 0", "aliased"),
    ]:
        with pytest.raises(SumsqError, match=message):
            fit.test(hypothesis)
    with pytest.raises(SumsqError, match="not nested"):
        sumsq.ols("y ~ a", DATA).anova(sumsq.ols("y ~ b + g", DATA))
    with pytest.raises(SumsqError, match="different rows"):
        fit.anova(sumsq.ols("y ~ a", {name: column[1:] for name, column in DATA.items()}))
    assert math.isnan(sumsq.ols("y ~ a + b + a:b", DATA, cluster="g").f)


def test_a_row_of_a_pandas_frame_is_one_row(pitfall_a):
    frame = pd.DataFrame(pitfall_a)
    assert sumsq.ols("y ~ x", frame).predict(frame.iloc[2]).tolist() == [7.25]
    assert sumsq.ols("y ~ x", frame).predict(frame.x[:2]).tolist() == [3.25, 5.25]


def test_a_date_may_be_given_as_iso_text():
    fit = sumsq.ols("y ~ day", {"day": pd.date_range("2024-01-01", periods=3), "y": [1, 3, 5]})
    assert fit.predict({"day": ["2024-01-11", "2024-01-01 12:00"]}).tolist() == [21, 2]


@pytest.mark.filterwarnings("error")
def test_an_interval_beyond_float64(pitfall_a):
    assert sumsq.ols("y ~ x", pitfall_a).predict_interval([1e200])["high"][0] == math.inf
