"""Every table that sumsq returns: how it shows, and how it is saved."""

import pickle
import re
from datetime import datetime, timedelta

import docx
import openpyxl
import polars as pl
import pytest
from lxml import html

import sumsq
from sumsq.messages import speaking

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
NAMES = {"wage": "임금", "education": "교육", "experience": "경력", "year": "연도", "firm": "회사"}
ROWS = sumsq.example("wages_synthetic").rename(NAMES).with_columns(pl.col("회사").rank("dense")).head(60)
FORMULA = "임금 ~ 교육 + 경력 + C(연도)"


def every_table():
    fit, line = sumsq.ols(FORMULA, ROWS), sumsq.ols("임금 ~ 교육", ROWS)
    lasso, iv = sumsq.lasso("임금 ~ 교육 + 경력", ROWS), sumsq.ols("임금 ~ 1 | 교육 ~ 경력", ROWS)
    yield from (fit.tidy(), fit.tidy(beta=True, vif=True), fit.glance(), fit.augment(), fit.score(ROWS))
    yield from (
        fit.anova(total=True),
        fit.anova(line),
        fit.vif(),
        fit.diagnostics(),
        fit.estimate("교육 / 경력"),
    )
    yield from (fit.slopes(), fit.means("연도"), fit.pairs("연도"), fit.predict_interval(ROWS.head(3)))
    yield from (fit.bootstrap(reps=99), fit.mediation("교육", through="경력", reps=99))
    yield from (
        line.inverse_predict([10, 20]),
        line.detection_limits(),
        iv.diagnostics(),
        iv.anderson_rubin(),
    )
    yield from (
        lasso.tidy(),
        lasso.cv,
        lasso.path,
        lasso.augment(),
        sumsq.quantile("임금 ~ 교육", ROWS, q=[0.2, 0.8]).glance(),
    )
    yield sumsq.ols("임금 ~ 교육 | 회사", ROWS).effects()
    yield sumsq.ols(FORMULA, ROWS, subject_to="교육 <= 0").constraints()
    yield sumsq.gradient_descent("임금 ~ 교육", ROWS).history().drop("Intercept")
    yield sumsq.ols("cbind(임금, 경력) ~ 교육", ROWS).tidy()
    yield from (sumsq.by_group("임금 ~ 교육", ROWS, by="연도"), sumsq.rolling("임금 ~ 교육", ROWS, 50))


@pytest.fixture(scope="module")
def tables():
    return list(every_table())


def test_each_is_a_frame_that_shows_whole_and_rounded(tables):
    for table in tables:
        assert isinstance(table, sumsq.Table) and isinstance(table, pl.DataFrame)
        assert not re.search(r"\.\d{11}|null|nan", repr(table)), table.columns
        assert ("more rows" in repr(table)) == (table.height > 200)
        assert all(name in repr(table) and name in table._repr_html_() for name in table.columns)
        assert repr(pickle.loads(pickle.dumps(table))) == repr(table)


def test_korean_has_no_english(tables):
    symbols = {"VIF", "SSE", "MSE", "RMSE", "MAE", "AIC", "BIC", "RESET", "HAC", "ATT"}
    names = {
        "Breusch",
        "Pagan",
        "Durbin",
        "Watson",
        "Jarque",
        "Bera",
        "Godfrey",
        "Sargan",
        "Hausman",
        "Tukey",
    }
    with speaking("ko"):
        for table in tables:
            text = table._without_notes().text()
            assert set(re.findall(r"[A-Za-z]{3,}", text)) <= symbols | names | {"Anderson", "Rubin"}, text


@pytest.mark.parametrize("ending", [".csv", ".md", ".tex", ".html"])
def test_each_replaces_its_own_file(tables, tmp_path, ending):
    for table in tables:
        table.save(tmp_path / f"t{ending}")
        table.save(tmp_path / f"t{ending}")
    (tmp_path / f"mine{ending}").write_text("n,estimate,std_error\n1,2,3\n")
    with pytest.raises(sumsq.SumsqError, match="would be lost"):
        tables[0].save(tmp_path / f"mine{ending}")


def test_an_anova_in_every_format(tmp_path):
    table = sumsq.ols(FORMULA, ROWS).anova()
    assert pl.read_csv(table.save(tmp_path / "a.csv")).equals(pl.DataFrame(table))
    sheet = openpyxl.load_workbook(table.save(tmp_path / "a.xlsx", title="ANOVA")).active
    assert [cell.value for cell in sheet[3]][1:] == pytest.approx(table.row(0)[1:], rel=1e-15)
    (word,) = docx.Document(table.save(tmp_path / "a.docx", lang="ko")).tables
    assert [cell.text for cell in word.rows[0].cells] == [
        "분산원",
        "자유도",
        "제곱합",
        "평균제곱",
        "F",
        "p값",
        "부분 η²",
    ]
    assert word.rows[-1].cells[0].text == "잔차"
    cells = html.parse(table.save(tmp_path / "a.html")).findall(".//tbody/tr")[0]
    assert cells[4].text == f"{table['statistic'][0]:.2f}"


def test_a_long_table_is_cut_on_a_screen_alone(tmp_path):
    table = sumsq.ols("wage ~ education", sumsq.example("wages_synthetic")).augment()
    assert "575 more rows, of 600 in all" in repr(table) and table.text().count("\n") > 600
    with pytest.raises(sumsq.SumsqError, match="up to 2,000 rows"):
        sumsq.Table(pl.concat([table] * 4)).save(tmp_path / "t.docx")


def test_a_table_stays_one_and_points_pandas_users_on():
    table = sumsq.ols(FORMULA, ROWS, vcov="HC3").tidy()
    chosen = table.filter(pl.col("term") != "Intercept").sort("estimate").drop("statistic")
    assert chosen.notes == ("Standard errors: robust (HC3).",) and "95% low" in chosen.markdown()
    with pytest.raises(AttributeError, match=re.escape("Use .save('table.xlsx')")):
        table.to_excel("t.xlsx")


def test_a_groups_name_stays_text(tmp_path):
    rows = ROWS.with_columns(g=pl.lit(r"=1+1 <b>$\x$"))
    table = sumsq.by_group("임금 ~ 교육", rows, by="g")
    assert "<b>" not in table.html() + table._repr_html_() + table.markdown() and r"\x" not in table.latex()
    assert "'=1+1" in table.csv()
    assert openpyxl.load_workbook(table.save(tmp_path / "t.xlsx")).active["A2"].data_type == "s"


def test_dates_are_dates():
    start = datetime(2024, 1, 1)
    rows = {
        "x": list(range(12)),
        "day": [start + timedelta(2 * i + i % 2) for i in range(12)],
        "g": list("ab") * 6,
    }
    fit = sumsq.ols("day ~ x + g", rows)
    assert fit.augment()["fitted"].to_list() == rows["day"]
    assert fit.predict_interval({"x": 20, "g": "a"})["fit"][0] == start + timedelta(40)
    assert fit.means("g", at={"x": 0})["estimate"].to_list() == [start, start + timedelta(1)]
    explained = " ".join(fit.explain(parts="meaning").split())
    assert "is 2024-01-01." in explained and "2 days later" in explained
    line = sumsq.ols("x ~ day", {name: cells[::2] for name, cells in rows.items()})
    assert line.inverse_predict(3)["x"][0] == start + timedelta(6)


def test_the_command_goes_by_the_ending(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS.with_columns(code=pl.lit("007")).write_csv("r.csv")
    assert run("fit", FORMULA, "r.csv", "--beta", "--vif", "-o", "t.docx", "--save", "m.json").code == 0
    assert [cell.text for cell in docx.Document("t.docx").tables[0].rows[0].cells][-2:] == ["β", "VIF"]
    assert run("show", "m.json", "--anova", "2", "-o", "a.tex").code == 0
    assert "Sum of squares" in (tmp_path / "a.tex").read_text()
    assert run("predict", "m.json", "r.csv", "-o", "p.xlsx").code == 0
    first = dict(zip(*list(openpyxl.load_workbook("p.xlsx").active.values)[:2], strict=True))
    assert (first["code"], first["임금"]) == ("007", ROWS["임금"][0])
    assert first["Prediction"] == pytest.approx(sumsq.load("m.json").predict(ROWS)[0])


SIX = {"x": [1, 2, 3, 4, 5, 6], "y": [2.0, 3, 7, 8, 9, 14], "g": list("ababab")}


@pytest.mark.parametrize(
    "header",
    ["subject,level,effect", "sample,fitted,residual", "step,mse,lr", "run,n,mse,rmse,mae,note", "press"],
)
@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_a_users_csv_with_plain_headings_is_not_replaced(tmp_path, header, start, end):
    (path := tmp_path / "mine.csv").write_bytes(f"{start}{header}{end}1{end}".encode())
    with pytest.raises(sumsq.SumsqError, match="would be lost"):
        sumsq.ols("y ~ x", SIX).tidy().save(path)


def test_a_derived_table_can_be_saved_again(tmp_path):
    table = sumsq.ols("y ~ x", SIX).tidy().select("term", "p_value")
    assert table.save(tmp_path / "a.csv") == table.save(tmp_path / "a.csv")


def test_a_users_own_frame_has_no_column_that_sumsq_knows():
    text = sumsq.Table(pl.DataFrame({"f": [0.00123, 0.004], "fit": [2001.0, 2002.0]})).markdown()
    assert all(cell in text for cell in ("f ", "fit", "0.00123", "2001"))
    with pytest.raises(sumsq.SumsqError, match="explode"):
        sumsq.Table(pl.DataFrame({"a": [[1, 2]]})).csv()


def test_a_date_among_several_responses_counts_days():
    rows = pl.DataFrame(SIX).with_columns(day=(pl.col("x") * 2 + 18_000).cast(pl.Date))
    assert sumsq.ols("cbind(y, day) ~ x", rows).predict_interval({"x": [0.0]})["fit"][1] == 18_000


def test_every_table_of_tests_names_its_errors():
    small, large = (sumsq.ols(formula, SIX, vcov="HC3") for formula in ("y ~ x", "y ~ x + g"))
    for table in large.means("g"), large.pairs("g"), small.anova(large):
        assert any("HC3" in note for note in table.notes)


def test_a_comparison_shows_only_true_figures():
    through_zero, line = sumsq.ols("y ~ 0 + x", SIX), sumsq.ols("y ~ x", SIX)
    with pytest.warns(sumsq.SumsqWarning):
        assert "ΔR²" not in sumsq.compare(through_zero, line, style="apa").text()
    tiny = sumsq.compare(sumsq.ols("I(y/1e5) ~ x", SIX), decimals=3, measures="mean", rows={"Rate": 0.00004})
    assert "0.00007" in tiny.text()
    assert "0.00004" in tiny.text()
    assert "R² = my own" in sumsq.compare(line, style="apa", rows={"R²": "my own"}).text()
    assert "F(1, ∞)" in sumsq.compare(sumsq.ols("y ~ x", SIX, sigma=1), style="apa").text()
    assert "x (centred)" in sumsq.compare(sumsq.ols("y ~ center(x)", SIX), style="apa").text()
    with pytest.raises(sumsq.SumsqError, match="offset"):
        sumsq.compare(sumsq.ols("y ~ g + offset(x)", SIX), measures="mean")


def test_predictions_in_a_document_keep_the_users_cells(tmp_path):
    from sumsq.cli import main

    sumsq.ols("y ~ x", SIX).save(model := tmp_path / "m.json")
    (new := tmp_path / "new.csv").write_text("x,note\n1.10,123456789012.5\n1.1,0.000012345\n")
    main(["predict", str(model), str(new), "-o", str(out := tmp_path / "p.md")])
    assert all(cell in out.read_text() for cell in ("1.10", "123456789012.5", "0.000012345"))


def test_a_renamed_column_is_rounded_as_it_was():
    table = sumsq.ols(FORMULA, ROWS).tidy()
    renamed = table.rename({"estimate": "B", "p_value": "Sig."}).rename({"B": "b"})
    header, *rows = renamed.markdown().splitlines()
    assert "| b |" in header and "| Sig. |" in header
    assert rows == table.markdown().splitlines()[1:]
