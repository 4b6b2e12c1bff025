"""Each saved table is opened with another reader, and its numbers are compared with the fits'."""

import csv
import re
import shutil
import subprocess
import zipfile
from xml.etree import ElementTree

import openpyxl
import pytest
from lxml import html
from markdown_it import MarkdownIt

import sumsq
from sumsq import SumsqError

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
WAGES = sumsq.example("wages_synthetic")
FORMULAS = ["wage ~ education + sector", "wage ~ education*experience | firm"]
ENDINGS = [".docx", ".xlsx", ".tex", ".html", ".md", ".csv"]
HOSTILE = ["=1+1", "<r>a & b</r>", "{=SUM(A1)}", "http://a.example", r"\input{x} $a_1$ 5% #|", "@x*y*"]


@pytest.fixture(scope="module")
def fits():
    return [sumsq.ols(formula, WAGES, cluster="firm") for formula in FORMULAS]


def html_rows(page):
    return [[cell.text_content() for cell in row] for row in html.fromstring(page).iter("tr")]


def rows_of(path):
    """The lines of a saved table, as a label and the text of each model's cell."""
    if path.suffix == ".docx":
        body = ElementTree.fromstring(zipfile.ZipFile(path).read("word/document.xml"))
        return [["".join(c.itertext()) for c in row.findall("{*}tc")] for row in body.findall(".//{*}tr")]
    if path.suffix == ".xlsx":
        sheet = openpyxl.load_workbook(path).active
        assert not any(cell.data_type == "f" or cell.hyperlink for row in sheet for cell in row)
        cells = [["" if cell is None else str(cell) for cell in row] for row in sheet.values]
        return [[label, *map(str.__add__, rest[::2], rest[1::2])] for label, *rest in cells]
    text = path.read_text(encoding="utf-8-sig")
    if path.suffix == ".csv":
        lines = []
        for label, *rest in csv.reader(text.splitlines()):
            lines += [label, *map(str.__add__, rest[::3], rest[2::3])], ["", *rest[1::3]]
        return lines
    if path.suffix == ".tex":
        text = re.sub(r"\\makebox\[.*?\]\[l\]|\\multicolumn\{1\}\{c\}|\\textsuperscript|[{}$]", "", text)
        return [
            [c.strip() for c in line[:-2].split(" & ")] for line in text.splitlines() if line.endswith(r"\\")
        ]
    return html_rows(MarkdownIt().enable("table").render(text) if path.suffix == ".md" else text)


def number(cell):
    return float(re.sub("[(),*]", "", cell))


def labels_of(table):
    return [row[0] for row in html_rows(table.html())[2:] if row[0]]


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_saved_table_has_the_numbers(fits, ending, tmp_path):
    rows = rows_of(sumsq.compare(fits).save(tmp_path / f"t{ending}"))
    at, close = {row[0]: i for i, row in enumerate(rows)}, 1e-15 if ending in (".xlsx", ".csv") else 5e-4
    for j, fit in enumerate(fits, 1):
        for name, b in fit.coef.items():
            estimate, error = rows[at[name]][j], rows[at[name] + 1][j]
            assert (number(estimate), number(error)) == pytest.approx((b, fit.se[name]), rel=close, abs=0)
            assert estimate.count("*") == sum(fit.p[name] < level for level in (0.05, 0.01, 0.001))
        assert number(rows[at["RMSE"]][j]) == pytest.approx(fit.rmse, rel=close)
    assert rows[at["Intercept"]][2] == ""
    assert rows[at["Fixed effect: firm"]][1:] == ["No", "Yes"]
    assert (rows[at["Clusters: firm"]][1:], rows[at["n"]][1:]) == (["40"] * 2, ["600"] * 2)


@pytest.fixture
def hostile(fits):
    names = ["Intercept", "education", "sector[public]", "experience", "education:experience", "wage"]
    return sumsq.compare(fits, labels=dict(zip(names, HOSTILE, strict=True)), names=["\x00\uffff", "-A1"])


@pytest.mark.parametrize("ending", [".docx", ".xlsx", ".html", ".md", ".csv"])
def test_text_stays_text(hostile, ending, tmp_path):
    cells = {cell for row in rows_of(hostile.save(tmp_path / f"t{ending}")) for cell in row}
    assert {f"'{text}" if ending == ".csv" and text[0] in "=@" else text for text in HOSTILE} <= cells


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX")
@pytest.mark.parametrize("preamble", [r"\usepackage{booktabs}", ""])
def test_latex_compiles(fits, preamble, tmp_path):
    sumsq.compare(fits, labels={"education": HOSTILE[4]}).save(tmp_path / "t.tex")
    (tmp_path / "m.tex").write_text(
        rf"\documentclass{{article}}{preamble}\begin{{document}}\input{{t}}\end{{document}}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "m.tex"], cwd=tmp_path, check=True, capture_output=True)
    text = subprocess.check_output(["pdftotext", "m.pdf", "-"], cwd=tmp_path, text=True)
    assert "input{x}" in text and f"{fits[0].coef['education']:.3f}" in text


@pytest.mark.parametrize("ending", ENDINGS)
def test_only_a_comparison_is_replaced(fits, ending, tmp_path):
    path = sumsq.compare(fits[0]).save(tmp_path / f"t{ending}")
    assert len(rows_of(sumsq.compare(fits).save(path))[0]) == 3
    path.write_text("My thesis")
    with pytest.raises(SumsqError, match="would be lost"):
        sumsq.compare(fits).save(path)
    assert path.read_text() == "My thesis"


def test_a_workbook_that_was_edited_is_kept(fits, tmp_path):
    book = openpyxl.load_workbook(path := sumsq.compare(fits).save(tmp_path / "t.xlsx"))
    book.active["H1"] = "mine"
    book.save(path)
    with pytest.raises(SumsqError, match="would be lost"):
        sumsq.compare(fits).save(path)


def test_points_line_up(fits):
    lines = [line for line in sumsq.compare(fits[0]).text().splitlines() if re.search(r"\d\.\d+[*)]*$", line)]
    assert len(lines) == 11 and len({line.rindex(".") for line in lines}) == 1


def test_keep_drop_and_labels(fits):
    table = sumsq.compare(fits, keep=["sector", "*experience", "절편"], drop="experience")
    assert labels_of(table)[:4] == [
        "sector[public]",
        "education:experience",
        "Intercept",
        "Fixed effect: firm",
    ]
    labels = {"education": "School", "sector": "Sector", "firm": "Firm"}
    assert labels_of(sumsq.compare(fits, drop="Intercept", labels=labels))[:7] == [
        *["School", "Sector: public", "experience", "School × experience"],
        *["Fixed effect: Firm", "Std. errors", "Clusters: Firm"],
    ]


def test_stars_and_decimals(pitfall_a):
    fit = sumsq.ols("y ~ x", pitfall_a)  # p is 0.018 and 2.2e-7
    text = sumsq.compare(fit, stars=[0.01, 0.1, 0.05], decimals=2).text()
    assert "1.25**\n" in text and "2.00***" in text and "* p < 0.1, ** p < 0.05, *** p < 0.01." in text
    assert "1.250+" in sumsq.compare(fit, stars={"*": 0.01, "+": 0.1}).text()
    assert "*" not in sumsq.compare(fit, stars=False).text()
    assert "(0.08)" in sumsq.compare(fit, decimals=0).text()


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"keep": "educaton"}, "Did you mean 'education'"),
        ({"drop": [1]}, "name of a term"),
        ({"labels": {"frim": "Firm"}}, "Did you mean 'firm'"),
        ({"labels": ["a"]}, "is a dict"),
        ({"stars": [5, 1]}, "between 0 and 1"),
        ({"digits": 0}, "from 1 to 17"),
        ({"digits": 3, "decimals": 3}, "one or the other"),
    ],
)
def test_bad_options(fits, options, error):
    with pytest.raises(SumsqError, match=error):
        sumsq.compare(fits, **options)


def test_the_command(fits, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("example", "wages_synthetic", "-o", "w.csv")
    fits[0].save("a.json")
    fits[1].save("b.json")
    options = ["--keep", "education,sector", "--labels", "education=School, years", "--stars", "0.1,0.05"]
    expected = sumsq.compare(
        fits, keep=["education", "sector"], labels={"education": "School, years"}, stars=[0.1, 0.05]
    )
    assert run("compare", "a.json", "b.json", *options, "-o", "t.docx").out == f"{expected}\n"
    assert rows_of(tmp_path / "t.docx") == html_rows(expected.html())
    mixed = run("compare", "a.json", FORMULAS[1], "w.csv", "--cluster", "firm", *options, "--format", "latex")
    assert mixed.out == f"{expected.latex()}\n"
    for words, error in [
        (["a.json", "--cluster", "firm"], "belongs to a formula"),
        (["a.json", "--skip", "0"], "belongs to a formula"),
        (["a.json", "w.csv"], "w.csv"),
        (FORMULAS, "needs a file"),
        ([*FORMULAS, "w.csv", "-o", "w.csv"], "also a file to read"),
        (["a.json", "-o", "t.pdf"], "'.docx'"),
    ]:
        result = run("compare", *words)
        assert result.code == 2 and error in result.err


def test_scores_on_test_rows(pitfall_a, run, tmp_path):
    line, flat = sumsq.ols("y ~ x", pitfall_a), sumsq.ols("y ~ 1", pitfall_a)  # 1.25 + 2·x
    new = {"x": [0, 1], "y": [4.25, -0.75]}  # errors of 3 and −4, and a variance of 6.25
    for test in new, iter([new]):
        rows = {label: cells for label, *cells in html_rows(sumsq.compare(flat, line, test=test).html())}
        assert [rows[f"Test {name}"][1] for name in ("n", "RMSE", "MAE", "R²")] == [
            "2",
            "3.536",
            "3.500",
            "-1.000",
        ]
    line.save(model := tmp_path / "m.json")
    (path := tmp_path / "new.csv").write_text("x;y\n0;4.25\n1;-0.75\n")
    assert run("compare", model, "--test", path, "--sep", ";").out == f"{sumsq.compare(line, test=new)}\n"


def test_several_responses_are_several_columns(run, tmp_path):
    run("example", "wages_synthetic", "-o", data := tmp_path / "w.csv")
    fits = [sumsq.ols(f"{response} ~ sector", WAGES) for response in ("wage", "education")]
    assert run("compare", "cbind(wage, education) ~ sector", data).out == f"{sumsq.compare(fits)}\n"
    assert fits[1].summary() in run("fit", "cbind(wage, education) ~ sector", data, "--no-fold").out


def test_a_workbooks_measures_stay_within_its_table(towns, tmp_path):
    steps = sumsq.ols("y ~ x", towns), sumsq.ols("y ~ x + t", towns)
    sumsq.compare(*steps, style="apa").save(tmp_path / "t.xlsx")
    lines = [cell.value for cell in openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]]
    assert max(map(len, lines)) < 90 and sum("Durbin–Watson" in line for line in lines) == 2
