"""Under weights, the limits come from the spread of one reading at the lowest standard."""

import csv
import io

import numpy as np
import polars as pl
import pytest
from oracle import least_squares, root

import sumsq

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
C, A = np.array([1, 2, 5, 10, 20]), np.array([103, 198, 510, 985, 2030])


def limit(c, a, weights):
    truth = least_squares([c], a, weights)
    return 3.3 * root(truth.sse / (len(c) - 2)) / weights[c.argmin()] ** 0.5 / abs(truth.coef[1])


@pytest.mark.parametrize("options", [{}, {"sigma": "residual"}], ids=["default", "residual"])
@pytest.mark.parametrize("unit", [1, 1000, 0.001])
def test_the_limits_are_in_the_units_of_the_standards(unit, options):
    fit = sumsq.ols("a ~ c", {"c": C * unit, "a": A}, weights="1/c^2")
    lod, loq = fit.detection_limits(**options)["lod", "loq"].row(0)
    assert lod == pytest.approx(0.067021 * unit, rel=1e-5)
    assert loq == pytest.approx(lod * 10 / 3.3)


@pytest.mark.parametrize("times", [2, 100])
def test_repeated_standards_do_not_drive_the_limits_to_zero(times):
    c, a = np.tile(C, times), np.tile(A, times)
    lod = sumsq.ols("a ~ c", {"c": c, "a": a}, weights="1/c^2").detection_limits()["lod"][0]
    assert lod == pytest.approx(limit(c, a, 1 / c**2))
    assert lod > 0.05


@pytest.mark.parametrize(("weights", "values"), [("1/c", 1 / (3 * C)), ("1000/c^2", 1000 / (3 * C) ** 2)])
def test_other_weights_in_any_order_and_from_a_saved_model(weights, values, tmp_path):
    fit = sumsq.ols("a ~ c", {"c": 3 * C[::-1], "a": A[::-1]}, weights=weights)
    fit.save(tmp_path / "m.json")
    for each in fit, sumsq.load(tmp_path / "m.json"):
        assert each.detection_limits()["lod"][0] == pytest.approx(limit(3 * C, A, values))


@pytest.mark.parametrize("weights", ["w", "1/a^2", 1 / (3 * C) ** 2], ids=["column", "response", "array"])
def test_weights_that_the_standard_does_not_give_have_the_right_limit_or_none(weights):
    data = {"c": 3 * C, "a": A, "w": 1 / (3 * C) ** 2}
    fit = sumsq.ols("a ~ c", data, weights=weights)
    try:
        lod = fit.detection_limits()["lod"][0]
    except sumsq.SumsqError:
        return
    if isinstance(weights, str) and "a" in weights:  # the weight of the reading, or of its fitted value
        assert lod == pytest.approx(limit(3 * C, A, 1 / A**2), rel=0.02)
    else:
        assert lod == pytest.approx(limit(3 * C, A, data["w"]))


def test_the_intercepts_error_can_still_be_asked_for():
    fit = sumsq.ols("a ~ c", {"c": C, "a": A}, weights="1/c^2")
    assert fit.detection_limits("intercept")["sigma"][0] == fit.se["Intercept"]


@pytest.mark.parametrize("given", [None, 1.5])
def test_the_command_gives_the_limits_and_takes_the_spread_of_blanks(run, tmp_path, given):
    pl.DataFrame({"c": C, "a": A}).write_csv(tmp_path / "standards.csv")
    fitting = "fit", "a ~ c", tmp_path / "standards.csv", "--weights", "1/c^2", "--save", tmp_path / "m.json"
    expected = 3.3 * given / least_squares([C], A, 1 / C**2).coef[1] if given else 0.067021
    for command in fitting, ("show", tmp_path / "m.json"):
        done = run(*command, "--csv", "--limits", *([given] if given else []))
        assert done.code == 0, done.err
        (row,) = csv.DictReader(io.StringIO(done.out))
        assert float(row["lod"]) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("role", ["weights", "sigma"])
def test_a_saved_line_keeps_its_limits_and_flags(run, tmp_path, role):
    data = {"c": C, "a": A, "weights": 1 / C**2, "sigma": C / 50}
    fit = sumsq.ols("a ~ c", data, **{role: role})
    fit.save(tmp_path / "m.json")
    loaded = sumsq.load(tmp_path / "m.json")
    slope = least_squares([C], A, 1 / C**2).coef[1]
    expected = limit(C, A, 1 / C**2) if role == "weights" else 3.3 * C.min() / 50 / slope
    assert loaded.detection_limits()["lod"][0] == pytest.approx(expected)
    readings = fit.predict({"c": [expected / 2, expected * 2]})
    pl.DataFrame({"a": readings, role: [1.0, 1.0]}).write_csv(tmp_path / "new.csv")
    done = run("predict", tmp_path / "m.json", tmp_path / "new.csv", "--inverse")
    assert [row["below_lod"] for row in csv.DictReader(io.StringIO(done.out))] == ["true", "false"]
    with pytest.warns(sumsq.SumsqWarning, match="No reading is flagged"):
        assert (
            "below_lod" not in loaded.update(data, repeat=True).inverse_predict(readings, weights=1).columns
        )
