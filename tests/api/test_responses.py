"""Several responses: each fit has the bits of its own, on the rows that all of them have."""

import json

import numpy as np
import pandas as pd
import pytest

import sumsq
from sumsq import SumsqError

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")


@pytest.fixture
def data(towns):
    return pd.DataFrame(towns).assign(z=lambda d: (d["t"] ** 2 % 7 + 1.0).where(d["t"] != 3))


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("x + g", {}),
        ("x + offset(t)", {"weights": "w", "vcov": "HC3"}),
        ("x | town", {"cluster": "g"}),
        ("x | town + g", {}),
        ("x + t", {"subject_to": "x = t"}),
    ],
)
def test_each_is_the_fit_of_that_response(terms, options, data, tmp_path):
    fits = sumsq.ols(f"cbind(y, log(z)) ~ {terms}", data, **options)
    fits.save(tmp_path / "all.json")
    fits[1].save(tmp_path / "one.json")
    loaded = sumsq.load(tmp_path / "all.json")
    assert fits.responses == ("y", "log(z)") and str(loaded) == str(fits)
    assert str(sumsq.load(tmp_path / "one.json")) == str(fits["log(z)"])
    for j, name in enumerate(fits.responses):
        expected = sumsq.ols(f"{name} ~ {terms}", data.dropna(), **options)
        assert fits.tidy().filter(response=name).drop("response").equals(expected.tidy())
        assert fits.glance()[j].drop("response").equals(expected.glance())
        assert loaded.predict(data)[:, j].tolist() == expected.predict(data).tolist()


def test_one_pass_serves_them_all_and_warns_once(data):
    with pytest.warns(sumsq.SumsqWarning, match="missing value in 'z'") as caught:
        fits = sumsq.ols("cbind(y, z) ~ .", iter([data[["y", "z", "x"]]] * 2), one_pass=True)
    assert len(caught) == 1 and fits.n == 46 and list(fits["z"].coef) == ["Intercept", "x"]


def test_they_update_and_merge(data):
    formula = "cbind(y, z) ~ x"
    expected, first = sumsq.ols(formula, data), sumsq.ols(formula, data[:12])
    assert first.update(data[12:]).tidy().equals(expected.tidy())
    assert first.merge(sumsq.ols(formula, data[12:])).tidy().equals(expected.tidy())
    assert first["z"].update(data[12:]).coef == expected["z"].coef
    assert expected.with_vcov("HC1").tidy().equals(sumsq.ols(formula, data, vcov="HC1").tidy())
    with pytest.raises(SumsqError, match="repeat"):
        first["z"].update(data[:12])


def test_the_command(data, run, tmp_path):
    for name, rows in {"a": data[:12], "b": data[12:]}.items():
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    formula, model = "cbind(y, z) ~ x", tmp_path / "model.json"
    assert run("fit", formula, tmp_path / "a.csv", "--save", model).out.count("Adjusted R²") == 2
    found, expected = (
        json.loads(run("update", model, tmp_path / "b.csv", "--json").out),
        sumsq.ols(formula, data),
    )
    assert [(each["response"], each["terms"]) for each in found["fits"]] == [
        (name, expected[name].to_dict()["terms"]) for name in "yz"
    ]
    head, *_, last = run("predict", model, tmp_path / "b.csv", "--interval", "confidence").out.splitlines()
    assert head.endswith("fit_y,low_y,high_y,fit_z,low_z,high_z,outside")
    assert float(last.split(",")[-2]) == expected["z"].predict_interval(data, "confidence")["high"][-1]
    assert "z" in run("explain", formula, tmp_path / "a.csv").out


def test_mistakes(data):
    fits = sumsq.ols("cbind(y, z) ~ x", data)
    with pytest.raises(AttributeError, match="'coefs'"):
        fits.coefs  # noqa: B018
    with pytest.raises(KeyError, match="no fit for the response 'x'"):
        fits["x"]
    for formula, message in {
        "cbind(y, y) ~ x": "twice",
        "y ~ cbind(x, t)": "whole left side",
        "cbind(y, x) ~ x": "also be a term",
    }.items():
        with pytest.raises(SumsqError, match=message):
            sumsq.ols(formula, data)


def test_a_sum_on_the_left_says_so(data):
    fit = sumsq.ols("y + t ~ x", data)
    assert "The response is 'y + t', their sum. For a fit of each, write cbind(y, t)." in fit.notes
    np.testing.assert_allclose(fit.coef, sum(each.coef for each in sumsq.ols("cbind(y, t) ~ x", data)))


@pytest.mark.parametrize("terms", ["x", "x * g + offset(t)"])
def test_many_responses_of_any_range(terms, engine):
    rng = np.random.default_rng(0)
    wide = rng.normal(size=(13, 700)) * 10.0 ** rng.integers(-9, 2, (13, 700))
    data = {"x": wide[0], "t": wide[1], "g": rng.choice(["a", "b"], 700)} | {
        f"y{j}": wide[j] for j in range(2, 13)
    }
    responses = [*(f"y{j}" for j in range(2, 13)), "y2 + y12"]
    fits = sumsq.ols(f"cbind({', '.join(responses)}) ~ {terms}", data)
    for name in responses:
        assert fits[name].tidy().equals(sumsq.ols(f"{name} ~ {terms}", data).tidy())
    larger = sumsq.ols(f"y3 ~ {terms} + y4", data)
    assert fits["y3"].anova(larger)["statistic"][1] == pytest.approx(larger.t["y4"] ** 2)
