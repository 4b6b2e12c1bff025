import re
import unicodedata
import warnings
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest

import sumsq
from sumsq.present.numbers import to_error

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
RNG = np.random.default_rng(1)
HOSTILE = "<b>$a_1$ & \\x|%#\x1b[2J"


def columns(line):
    return sum(1 + (unicodedata.east_asian_width(c) == "W") for c in line)


def fit_of(names, scale=1.0, **options):
    return sumsq.ols("y ~ .", {name: RNG.normal(size=40) * scale for name in [*names, "y"]}, **options)


def test_the_equation_comes_first(pitfall_a):
    lines = str(sumsq.ols("y ~ x", pitfall_a)).splitlines()
    assert lines[0] == "y = 1.25 + 2·x"
    assert lines[6].split() == ["x", "2.0000", "0.0772", "25.92", "2.2e-7", "1.8112", "2.1888"]


def test_the_printed_equation_reproduces_a_fit_to_timestamps():
    x = 1.7e9 + np.arange(60)
    fit = sumsq.ols(x=x, y=np.arange(60) / 3 + RNG.normal(size=60))
    _, _, intercept, _, slope = str(fit).splitlines()[0].removesuffix("·x1").split()
    assert float(intercept) + float(slope) * x == pytest.approx(fit.fitted, abs=0.05)


@pytest.mark.parametrize(
    "names", [["경력", "교육 연수", "x"], ["아주 긴 열 이름" * 12, "b" * 200], [f"x{j}" for j in range(20)]]
)
@pytest.mark.parametrize("scale", [1, 1e-120, 1e150])
def test_eighty_columns_that_line_up(names, scale):
    text = str(fit_of(names, scale, vcov="HC1"))
    assert max(map(columns, text.splitlines())) <= 80
    rows = [line for line in text.split("\n\n")[2].splitlines()[1:] if "." in line]
    assert len({columns(line[: line.rindex(".")]) for line in rows}) == 1 or len(set(map(columns, rows))) == 1


def test_r2_without_an_intercept_is_labelled(pitfall_a):
    assert "R² (uncentred)" in str(sumsq.ols("y ~ 0 + x", pitfall_a))


def tags_and_text(page):
    class Reader(HTMLParser):
        def handle_starttag(self, tag, attrs):
            tags.add(tag)

        def handle_data(self, data):
            texts.append(data)

    tags, texts = set(), []
    Reader().feed(page)
    return tags, "".join(texts)


def test_names_stay_text():
    fit = fit_of([HOSTILE])
    table = sumsq.compare(fit, names=[HOSTILE])
    assert "\x1b" not in str(fit) + str(table) + repr(fit.coef)
    for page in fit._repr_html_(), table.html():
        tags, text = tags_and_text(page)
        assert "b" not in tags
        assert "<b>$a_1$ & \\x|%#" in text
    assert r"\textless{}b\textgreater{}\$a\_1\$ \& \textbackslash{}x\textbar{}\%\#" in table.latex().replace(
        r"\\", " "
    )
    assert r"&lt;b&gt;\$a\_1\$ &amp; \\x\|%\#" in table.markdown()


def test_a_comparison(pitfall_a):
    line, curve = sumsq.ols("y ~ x", pitfall_a), sumsq.ols("y ~ x + x^2", pitfall_a, vcov="HC1")
    rows = [each.split() for each in str(sumsq.compare({"line": line, "curve": curve})).splitlines()]
    assert rows[0] == ["line", "curve"]
    assert rows[5][:2] == ["x", "2.000***"]
    assert rows[6][0] == "(0.07715)"
    assert ["Std.", "errors", "classical", "HC1"] in rows


def test_a_comparison_warns_when_the_rows_differ(pitfall_a, recwarn):
    def says(*fits):
        recwarn.clear()
        warnings.simplefilter("always")
        assert "different rows" not in sumsq.compare(*fits).latex()
        return any("different rows" in str(warning.message) for warning in recwarn)

    data = pitfall_a | {"a": [None, 1, 4, 2, 8, 5, 7, 3], "b": [1, None, 4, 2, 8, 5, 7, 3]}
    fits = [sumsq.ols(formula, data) for formula in ("y ~ a", "log(y) ~ b", "y ~ x", "y ~ a + x")]
    for other, differs in zip(fits[1:], [True, True, False], strict=True):
        assert says(fits[0], other) == differs
    reordered = sumsq.ols("y ~ x", {"x": pitfall_a["x"], "y": pitfall_a["y"][::-1]})
    assert says(fits[2], reordered)


@pytest.mark.parametrize(
    ("value", "error", "expected"),
    [
        (1234567.891, 45678.9, "1,234,568"),
        (-1234.5678, 0.9996, "-1,234.57"),
        (9.9996, 0.1, "10.000"),
        (-0.0004, 2, "-0.00040"),
        (0, 0.5, "0.000"),
        (1.23456e-9, 2e-11, "1.2346e-9"),
        (1.23456e20, 2e19, "1.235e20"),
        (1234.56789, float("nan"), "1,234.57"),
    ],
)
def test_an_estimate_has_the_precision_of_its_error(value, error, expected):
    assert to_error(value, error) == expected


def test_long_lists_of_levels_are_folded(run, tmp_path):
    data = {"g": [f"g{i % 30:02}" for i in range(90)], "x": RNG.normal(size=90), "y": RNG.normal(size=90)}
    fit = sumsq.ols("y ~ g + x", data)
    rows = [line.split()[0] for line in str(fit).split("\n\n")[2].splitlines()]
    assert rows == ["Term", "Intercept", *(f"g[g0{i}]" for i in range(1, 6)), "…", "x"]
    assert "24 more of g" in str(fit) and "24 more of g" in fit._repr_html_()
    assert "g[g29]" in fit.summary(fold=False)
    pl.DataFrame(data).write_csv(path := tmp_path / "d.csv")
    assert run("fit", "y ~ g + x", path, "--no-fold").out == fit.summary(fold=False) + "\n"


def test_a_summary_leads_with_what_matters():
    wages = sumsq.example("wages_synthetic")
    line, larger = (sumsq.ols(f"wage ~ education{more}", wages) for more in ("", " + experience + sector"))
    assert re.search(rf"\nr +{line.r:.6f}  the correlation", line.summary())
    measures = larger.summary().split("\n\n")[3]
    assert measures.startswith(f"R² = {larger.r2:.4f}") and measures.count("\n") <= 2 and "BIC" in measures
    education = larger.summary(beta=True, vif=True).split("\neducation")[1].split("\n")[0].split()
    assert education[-2:] == [f"{larger.std_coef['education']:.3f}", f"{larger.vif()['vif'][0]:.2f}"]
    lasso = sumsq.lasso(larger.formula, wages, alpha=1.5)
    assert "Set to 0: 'sector[public]'" in lasso.summary() and "\nsector" in lasso.summary(fold=False)


def test_known_errors_print_as_a_laboratory_writes_them():
    fit = sumsq.ols("y ~ x", {"x": [1, 2, 3, 4], "y": [3, 5, 8, 9]}, sigma=0.5)
    assert "2.100 ± 0.224" in fit.summary()  # 0.5 / √5
    assert re.search(r"χ²/df +1\.4 ", fit.summary())  # 0.7 / 0.25 / 2


def test_a_comparison_names_the_fits_whose_rows_differ_most():
    x, y = np.random.default_rng(0).normal(size=(2, 30))
    fits = [sumsq.ols("y ~ x", {"x": x[:n], "y": y[:n]}) for n in (30, 29, 12)]
    with pytest.warns(sumsq.SumsqWarning, match=r"\(1\) has 30, and \(3\) has 12"):
        sumsq.compare(*fits)
