"""The fits of several responses or quantiles offer what one fit does, and give what each gives alone."""

import json
import re
import zipfile

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

import sumsq

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
TERMS, LEVELS = "x + g", [0.3, 0.7]


@pytest.fixture(scope="module")
def data():
    x, e, u = np.random.default_rng(1).normal(size=(3, 45))
    return pl.DataFrame({"x": x, "g": np.resize(["a", "b", "c"], 45), "y": 1 + 2 * x + e, "z": 5 - x + u})


@pytest.fixture(scope="module", params=["responses", "quantiles", "both"])
def several(request, data):
    """Some fits, the columns that tell them apart, and each one fitted alone under its key."""
    if request.param == "responses":
        alone = {name: sumsq.ols(f"{name} ~ {TERMS}", data) for name in "yz"}
        return sumsq.ols(f"cbind(y, z) ~ {TERMS}", data), ["response"], alone
    if request.param == "quantiles":
        alone = {q: sumsq.quantile(f"y ~ {TERMS}", data, q) for q in LEVELS}
        return sumsq.quantile(f"y ~ {TERMS}", data, LEVELS), ["q"], alone
    alone = {(name, q): sumsq.quantile(f"{name} ~ {TERMS}", data, q) for name in "yz" for q in LEVELS}
    return sumsq.quantile(f"cbind(y, z) ~ {TERMS}", data, LEVELS), ["response", "q"], alone


@pytest.fixture
def file(data, tmp_path):
    data.write_csv(tmp_path / "rows.csv")
    return tmp_path / "rows.csv"


def test_tables_are_stacked(several, data):
    fits, keys, alone = several
    for ask in (
        lambda fit: fit.tidy(0.9),
        lambda fit: fit.augment(),
        lambda fit: fit.means("g"),
        lambda fit: fit.slopes("x"),
        lambda fit: fit.estimate("2*x"),
        lambda fit: fit.score(data),
        lambda fit: fit.predict_interval(data[:3], "confidence"),
    ):
        table = ask(fits)
        assert table.columns == [*keys, *ask(fits[0]).columns]
        assert table.rows() == [
            (*(key if len(keys) > 1 else [key]), *row)
            for key, fit in alone.items()
            for row in ask(fit).rows()
        ]


@pytest.mark.parametrize("member", ["score", "predict_interval"])
def test_an_iterator_of_new_rows_serves_every_fit(member, data):
    ask = getattr(sumsq.ols("cbind(y, z) ~ x", data), member)
    assert ask(iter([data[:20], data[20:]])).equals(ask(data))


def test_other_values_come_by_key(several):
    fits, _, alone = several
    for ask in (lambda fit: fit.coef, lambda fit: fit.se, lambda fit: fit.mae, lambda fit: fit.test("g")):
        assert ask(fits) == {key: ask(fit) for key, fit in alone.items()}
    assert all(fits[key].coef == fit.coef for key, fit in alone.items())
    assert {name for name in dir(fits[0]) if not name.startswith("_")} <= set(dir(fits))


def test_fits_come_as_fits(several, data, tmp_path):
    fits, _, alone = several
    robust = fits.with_vcov("HC1")
    robust.save(tmp_path / "fits.json")
    for model in robust, sumsq.load(tmp_path / "fits.json"):
        assert type(model) is type(fits)
        assert model.se == {key: fit.with_vcov("HC1").se for key, fit in alone.items()}
        assert model.predict(data).T.tolist() == [fit.predict(data).tolist() for fit in alone.values()]


def test_each_is_explained_in_turn(several):
    fits, _, alone = several
    text = fits.explain()
    places = [text.index(fit.explain()) for fit in alone.values()]
    assert places == sorted(set(places))


def test_each_response_has_a_panel(data):
    panels = sumsq.ols("cbind(y, z) ~ x", data).plot(ax=Figure().subplots(1, 2))
    for ax, name in zip(np.ravel(panels), "yz", strict=True):
        x, y = ax.lines[0].get_xydata().T
        np.testing.assert_allclose(y, np.polyval(np.polyfit(data["x"], data[name], 1), x), rtol=1e-10)
        assert ax.get_ylabel() == name


def sheets_of(path):
    with zipfile.ZipFile(path) as workbook:
        return [workbook.read(name).decode() for name in workbook.namelist() if "worksheets/sheet" in name]


def test_a_workbook_has_every_fit(several, tmp_path):
    fits, _, alone = several
    sheets = sheets_of(fits.report(tmp_path / "fits.xlsx"))
    numbers = np.array(re.findall(r"<v>([-+.\dEe]+)</v>", "".join(sheets)), float)
    for fit in alone.values():
        for value in fit.coef["x"], fit.se["x"], fit.residuals[-1]:
            assert np.isclose(numbers, value, rtol=1e-14, atol=0).any()


def test_a_page_has_an_article_for_each_fit(data, file, run, tmp_path):
    assert run("fit", "cbind(y, z) ~ x", file, "--report", tmp_path / "fits.html").code == 0
    page = (tmp_path / "fits.html").read_text(encoding="utf-8")
    for article, name in zip(page.split("<article")[1:], "yz", strict=True):
        slope = np.polyfit(data["x"], data[name], 1)[0]
        assert f"{abs(slope):.6f}"[:5] in article and "<img" in article
    ids = re.findall(r'\sid="([^"]+)"', page)
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'href="#([^"]+)"', page)) <= set(ids)


def test_the_command(data, file, run, tmp_path):
    formula, plot, workbook = "cbind(y, z) ~ x", tmp_path / "fits.svg", tmp_path / "fits.xlsx"
    alone = [sumsq.quantile(f"{name} ~ x", data, q) for name in "yz" for q in LEVELS]
    result = run(
        "fit", formula, file, "--quantile", "0.3,0.7", "--json", "--plot", plot, "--report", workbook
    )
    assert [fit["terms"] for fit in json.loads(result.out)["fits"]] == [
        fit.to_dict()["terms"] for fit in alone
    ]
    assert plot.read_text(encoding="utf-8").count('id="axes_') == 4
    assert len(sheets_of(workbook)) >= 8
    explained = run("explain", formula, file).out
    assert all(sumsq.ols(f"{name} ~ x", file).explain() in explained for name in "yz")
    slopes = pl.read_csv(run("fit", formula, file, "--slopes", "x", "--csv").out.encode())
    assert slopes["response"].to_list() == ["y", "z"]
    np.testing.assert_allclose(slopes["estimate"], np.polyfit(data["x"], data["y", "z"], 1)[0], rtol=1e-12)
