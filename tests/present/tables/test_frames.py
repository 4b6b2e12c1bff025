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
    assert [cell.text for cell in word.rows[0].cells] == ["항", "자유도", "제곱합", "평균제곱", "F", "p값"]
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
