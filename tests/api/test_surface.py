"""What the public objects hold, and what a type checker makes of them."""

import inspect
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import sumsq
from sumsq import SumsqError

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
ROOT = Path(__file__).parents[2]
MAKERS = {
    "ols": sumsq.ols,
    "constrained": lambda *given: sumsq.ols(*given, subject_to="x = 2*t"),
    "instrumented": lambda _, data: sumsq.ols("y ~ t | x ~ w", data),
    "quantile": sumsq.quantile,
    "quantiles": lambda *given: sumsq.quantile(*given, [0.25, 0.75]),
    "responses": lambda _, data: sumsq.ols("cbind(y, w) ~ x + t", data),
    "huber": sumsq.huber,
    "lasso": sumsq.lasso,
    "descent": sumsq.gradient_descent,
}


@pytest.mark.parametrize("name", MAKERS)
def test_every_member_is_documented(name, towns):
    fit, manual = (
        MAKERS[name]("y ~ x + t", towns),
        (ROOT / "docs" / "reference.md").read_text(encoding="utf-8"),
    )
    for member in (each for each in dir(fit) if not each.startswith("_")):
        owner = type(fit) if hasattr(type(fit), member) else type(fit[0])  # several fits forward the rest
        assert len(inspect.getdoc(getattr(owner, member)).split()) > 3, member
        assert re.search(rf"`{member}[`(]", manual), member
    with pytest.raises(AttributeError):
        fit.n = 1


def test_every_function_lists_its_options():
    for name in sumsq.__all__:
        value = getattr(sumsq, name)
        assert inspect.getdoc(value), name
        if inspect.isfunction(value):
            assert all(p.kind != p.VAR_KEYWORD for p in inspect.signature(value).parameters.values()), name


def test_a_type_checker_knows_the_names(tmp_path):
    pytest.importorskip("mypy")
    lines = ["import sumsq", 'sumsq.ols("", {}, vcvo="HC1")', "sumsq.olss", 'sumsq.ols("", {}).coeff']
    lines += ['sumsq.quantile("", {}, [0.1, 0.9])[0.1].se', '(sumsq.ols("", {}).p < 0.05).any()']
    (tmp_path / "use.py").write_text("\n".join(lines))
    command = [sys.executable, "-m", "mypy", "--no-error-summary", tmp_path / "use.py"]
    found = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=False).stdout
    assert set(re.findall(r"use.py:(\d): error", found)) == {"2", "3", "4"}


def test_no_two_classes_share_a_name():
    source = "".join(path.read_text(encoding="utf-8") for path in Path(sumsq.__file__).parent.rglob("*.py"))
    assert [
        name for name, count in Counter(re.findall(r"(?m)^class (\w+)", source)).items() if count > 1
    ] == []


def test_results_take_arithmetic_and_comparison(towns):
    fit, other = sumsq.ols("y ~ x + t", towns), sumsq.ols("y ~ t + w", towns)
    assert dict(fit.coef / fit.se) == pytest.approx(dict(fit.t))
    assert dict(fit.p < 0.05) == {name: p < 0.05 for name, p in fit.p.items()}
    assert list(fit.coef[(fit.p < 0.05) & (fit.coef > 0)]) == [
        n for n in fit.coef if fit.p[n] < 0.05 < fit.t[n]
    ]
    assert (np.float64(2) * fit.coef - fit.coef) == fit.coef == -(0 - fit.coef)
    gap = fit.coef - other.coef
    assert gap["t"] == fit.coef["t"] - other.coef["t"] and np.isnan([gap["x"], gap["w"]]).all()
    assert (np.eye(3) @ fit.coef).tolist() == list(fit.coef.values())
    with pytest.raises(SumsqError, match="any"):
        bool(fit.p < 0.05)


@pytest.mark.parametrize("name", ["ols", "constrained", "quantile", "huber"])
def test_one_set_of_tests_for_every_covariance(name, towns):
    fit = MAKERS[name]("y ~ x + t", towns)
    contrast, vcov = np.array([1, -1, 0]), fit.vcov()
    assert np.sqrt(vcov.diagonal()) == pytest.approx(np.asarray(fit.se))
    assert fit.test("t = 0")[:2] == pytest.approx((fit.t["t"] ** 2, fit.p["t"]))
    assert fit.test("Intercept = x").statistic == pytest.approx(
        (contrast @ fit.coef) ** 2 / (contrast @ vcov @ contrast)
    )
    if name == "constrained":
        assert np.isnan(fit.test("x = 2*t").p_value)


CHOICES = [
    {},
    {"vcov": "HC3"},
    {"vcov": "HAC", "lags": 2},
    {"cluster": "town"},
    {"cluster": ["town", "g"]},
    {"vcov": "CR2", "cluster": "g"},
]


@pytest.mark.parametrize("start", [{}, {"cluster": "h"}])
@pytest.mark.parametrize("choice", CHOICES)
def test_with_vcov_is_the_fit_under_that_covariance(start, choice, towns, monkeypatch):
    expected, fit = sumsq.ols("y ~ x + t", towns, **choice), sumsq.ols("y ~ x + t", towns, **start)
    monkeypatch.delattr("sumsq.passes.statistics.of_batch")
    changed = fit.with_vcov(**choice)
    assert (changed.to_dict(), str(changed)) == (expected.to_dict(), str(expected))


def test_with_vcov_keeps_the_rows_of_the_fit(towns):
    data = towns | {"town": [None, *towns["town"][1:]]}
    with pytest.raises(SumsqError, match="'town' has missing values in rows that were fitted"):
        sumsq.ols("y ~ x", data).with_vcov(cluster="town")
    rest = {name: values[1:] for name, values in towns.items()}
    fit = sumsq.ols("y ~ x", data, cluster="town")
    assert fit.with_vcov(cluster=towns["g"]).se == sumsq.ols("y ~ x", rest, cluster="g").se
    with pytest.raises(SumsqError, match="read just once"):
        sumsq.ols("y ~ x", towns, one_pass=True).with_vcov("HC1")
