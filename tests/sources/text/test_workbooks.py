"""What a spreadsheet shows, the choice of sheet, and each reading option against each format."""

import io
import json
import pickle

import openpyxl
import pandas as pd
import pytest
import xlwt
from odf import opendocument, table, text
from sources.reading import content

import sumsq
from sumsq.messages import SumsqError
from sumsq.sources import Meaning, Request, read

RATES = [0.131, 0.07, 0.5]


def xlsx(path):
    book = openpyxl.Workbook()
    for row in [("x", "y"), *zip(RATES, RATES, strict=True)]:
        book.active.append(row)
    for row in (2, 3, 4):
        book.active.cell(row, 1).number_format, book.active.cell(row, 2).number_format = "0.0%", '0.0"%"'
    book.active.row_dimensions[3].hidden = True
    book.save(path)


def xls(path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("s")
    for at, row in enumerate([("x", "y"), *zip(RATES, RATES, strict=True)]):
        sheet.write(at, 0, row[0], xlwt.easyxf(num_format_str="0.0%"))
        sheet.write(at, 1, row[1])
    sheet.row(2).hidden = True
    book.save(path)


def ods(path):
    book, sheet, head = opendocument.OpenDocumentSpreadsheet(), table.Table(name="s"), table.TableRow()
    for name in "xy":
        head.addElement(cell := table.TableCell(valuetype="string"))
        cell.addElement(text.P(text=name))
    sheet.addElement(head)
    for at, rate in enumerate(RATES):
        sheet.addElement(row := table.TableRow(visibility="collapse" if at == 1 else "visible"))
        for kind in ("percentage", "float"):
            row.addElement(table.TableCell(valuetype=kind, value=rate))
    book.spreadsheet.addElement(sheet)
    book.save(path)


@pytest.mark.parametrize("write", [xlsx, xls, ods])
def test_percentages_are_read_as_shown_and_hidden_rows_are_told(tmp_path, write):
    write(str(path := tmp_path / "book"))
    found = content(path)
    assert (found.columns, found.guesses) == ({"x": [13.1, 7, 50], "y": RATES}, {"unit", "hidden_rows"})
    (batch,) = read(path).batches(Request({"x": "number"}, (), {"x": Meaning(format=1)}), 10)
    assert batch.numbers["x"].parts[0].tolist() == RATES


def test_a_locked_workbook_says_so(saved):
    with pytest.raises(SumsqError, match="protected by a password"):
        read(saved(b"\xd0\xcf\x11\xe0" + bytes(1000) + "EncryptedPackage".encode("utf-16-le")))


def test_the_formula_picks_the_sheet(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        for sheet, names in (("output", "ab"), ("data", "xy")):
            frame = pd.DataFrame([(1, 2), (2, 5), (3, 5), (4, 9)], columns=list(names))
            frame.to_excel(book, sheet_name=sheet, index=False)
    fit = sumsq.ols("y ~ x", [path])
    assert fit.coef["x"] == 2.1
    assert any("sheet 'data' was read, and not 'output'" in str(note) for note in fit.notes)
    assert pickle.loads(pickle.dumps(read(path).holding(["x"]).parts()[0])).names == ("x", "y")
    with pytest.raises(SumsqError, match="the file also has 'data'"):
        read(path).column("q")
    with pytest.raises(SumsqError, match="'y'"):
        sumsq.ols("y ~ x", read(path, sheet="output"))


@pytest.mark.parametrize(
    ("name", "encoding"), [("키", "cp949"), ("身高", "gbk"), ("身長", "cp932"), ("рост", "cp1251")]
)
def test_an_error_offers_the_encoding_that_fits(saved, name, encoding):
    path = saved(f"x,{name}\n1,2\n3,4\n".encode(encoding))
    with pytest.raises(SumsqError, match=f"--encoding.*{encoding}"):
        read(path).column(name)
    assert content(path, encoding=encoding).columns[name] == [2, 4]


FRAME = pd.DataFrame(
    {
        "g": ["é", "B", "c", "d", "Total"],
        "x": ["100", "200", "300", "400", "1000"],
        "v": ["1.234", "2.345", "3.456", "4.567", "5.678"],
        "d": ["13/01/2024"] * 5,
    }
)
OPTIONS = {
    "sep": ";",
    "encoding": "cp1251",
    "sheet": "absent",
    "skip": 1,
    "header": 0,
    "footer": 2,
    "totals": "keep",
    "decimal": ",",
    "dates": "none",
    "missing": "200",
    "levels": "merge",
}
REFUSED = {
    "csv": {"sheet"},
    "json": {"sep", "sheet", "skip", "header", "footer", "totals"},
    "html": {"sep"},
    "xlsx": {"sep", "encoding"},
}


@pytest.mark.parametrize("form", REFUSED)
def test_each_option_takes_effect_or_is_refused(saved, form):
    frame = FRAME
    frame.to_excel(book := io.BytesIO(), index=False)
    lines = "\n".join(json.dumps(row, ensure_ascii=False) for row in frame.to_dict("records"))
    forms = {"csv": frame.to_csv(index=False), "json": lines, "html": frame.to_html(index=False)}
    path = saved(forms.get(form, book.getvalue()))
    plain = content(path).columns
    for name, value in OPTIONS.items():
        try:
            outcome = content(path, **{name: value}).columns
        except SumsqError as error:
            outcome = str(error)
        assert outcome != plain, name
        assert (f"--{name} does not apply" in outcome) == (name in REFUSED[form]), name
