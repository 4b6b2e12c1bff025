"""One table in every format. Each file is called t.csv, so only its content can tell."""

import bz2
import gzip
import io
import json
import lzma
import random
import sys
import zipfile
from datetime import date, datetime
from importlib import import_module

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
import xlwt
from sources.reading import content, levels

from sumsq.messages import SumsqError
from sumsq.sources import Request, read
from sumsq.sources.text.grids import extents

zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")

TABLE = {"x": [1, 2, 3, 4], "y": [0.125, 1234.567, None, -1e-7], "g": ["a", "b", "a", "c"]}
ROWS = [list(TABLE), *map(list, zip(*TABLE.values(), strict=True))]
CSV = b"x,y,g\n1,0.125,a\n2,1234.567,b\n3,,a\n4,-1e-7,c\n"


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def zipped(**members):
    def write(buffer):
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in members.items():
                archive.writestr(name, data)

    return written(write)


def workbook(**pages):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in pages.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def xls():
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for at, row in enumerate(ROWS):
        for place, cell in enumerate(row):
            sheet.write(at, place, cell)
    return written(book.save)


def arrow_stream():
    table = pa.table(TABLE | {"g": pa.array(TABLE["g"]).dictionary_encode()})

    def write(buffer):
        with pa.ipc.new_stream(buffer, table.schema) as writer:
            writer.write_table(table, max_chunksize=3)

    return written(write)


def excel_2003():
    def cell(value):
        kind = "String" if isinstance(value, str) else "Number"
        return "<Cell/>" if value is None else f'<Cell><Data ss:Type="{kind}">{value}</Data></Cell>'

    rows = "".join(f"<Row>{''.join(map(cell, row))}</Row>" for row in ROWS)
    sheet = f'<Worksheet ss:Name="data"><Table>{rows}</Table></Worksheet>'
    return f'<?xml version="1.0"?><Workbook>{sheet}</Workbook>'


def by_pyreadstat(write):
    write(pd.DataFrame(TABLE), "written")
    with open("written", "rb") as file:  # noqa: PTH123
        return file.read()


FORMATS = {
    "gzip": lambda: gzip.compress(CSV),
    "zstd": lambda: zstd.compress(CSV),
    "xz": lambda: lzma.compress(CSV),
    "bzip2": lambda: bz2.compress(CSV),
    "zip": lambda: zipped(table=CSV),
    "xlsx": lambda: written(workbook(data=ROWS).save),
    "xls": xls,
    "ods": lambda: written(lambda buffer: pd.DataFrame(TABLE).to_excel(buffer, engine="odf", index=False)),
    "html": lambda: pd.DataFrame(TABLE).to_html(index=False, float_format=str, na_rep="").encode(),
    "Excel 2003": lambda: excel_2003().encode(),
    "parquet": lambda: written(pl.DataFrame(TABLE).write_parquet),
    "packed parquet": lambda: gzip.compress(written(pl.DataFrame(TABLE).write_parquet)),
    "arrow": lambda: written(pl.DataFrame(TABLE).write_ipc),
    "arrow stream": arrow_stream,
    "json lines": lambda: written(pl.DataFrame(TABLE).write_ndjson),
    "json": lambda: json.dumps(pl.DataFrame(TABLE).to_dicts(), indent=2).encode(),
    "stata": lambda: by_pyreadstat(pyreadstat.write_dta),
    "old stata": lambda: written(lambda buffer: pd.DataFrame(TABLE).to_stata(buffer, write_index=False)),
    "spss": lambda: by_pyreadstat(pyreadstat.write_sav),
    "sas transport": lambda: by_pyreadstat(pyreadstat.write_xport),
}


@pytest.mark.parametrize("form", FORMATS)
def test_every_format_gives_the_table_from_a_path_and_from_a_pipe(saved, form):
    data = FORMATS[form]()
    for given in (saved(data), io.BytesIO(data)):
        found = content(given)
        assert (found.columns, found.notes) == (TABLE, [])
    cells = pl.concat(cells for _, cells in read("t.csv").with_cells(Request({}), 3))
    assert cells.cast({"x": float, "y": float}).to_dict(as_series=False) == TABLE


@pytest.mark.parametrize("share", [0.3, 0.6, 0.9])
@pytest.mark.parametrize(
    "form", sorted(FORMATS.keys() - {"sas transport"})
)  # that format has no count or end
def test_a_truncated_file_gets_one_line(saved, capfd, form, share):
    data = FORMATS[form]()
    try:
        found = content(saved(data[: int(share * len(data))])).columns
    except SumsqError as error:
        assert "t.csv" in str(error) and "\n" not in str(error)
    else:
        assert found == TABLE  # only padding was lost
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "t.csv is empty"),
        (b"\xef\xbb\xbf\n \n", "t.csv is empty"),
        (random.Random(0).randbytes(5000), "t.csv is not text"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(200), "t.csv is not text"),
        (b"%PDF-1.4\n1 0 obj\n<< /Type /Catalog >>\nendobj\n", "t.csv is not text"),
        (bytes(5000), "t.csv is not text"),
        (zipped(a=CSV, b=CSV), "holds 'a', 'b', and it is not plain"),
        (b"<!DOCTYPE html><html><body>Not found</body></html>", "no table"),
        (b'{"x": 1}\n{"x": 2\n{"x": 3}\n', "line 2 is not a whole JSON object"),
        (b"1," * 200_000 + b"\n", "the limit is 100,000"),
        (b"x,y\n" + b"7" * (30 << 20), "longer than the limit of 16 MB"),
        (b'<table><tr><td rowspan="99999" colspan="99999">1</table>', "limit of 50,000,000 cells"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_table_is_refused(saved, data, message):
    with pytest.raises(SumsqError, match=message):
        content(saved(data))


KOREAN, WESTERN = (
    ["구", "강남", "서울특별시", "똠방각하"],
    ["Zürich", "Ärger", "São Paulo", "café", "µm", "Größe", "€"],
)


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        *((word, encoding) for word in KOREAN for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp949")),
        *((word, encoding) for word in WESTERN for encoding in ("utf-8", "utf-16-le", "utf-16-be", "cp1252")),
    ],
)
def test_usual_encodings_need_no_option(saved, word, encoding):
    for rows in (1, 500):
        text = f"g,x\n{word},1\n" + "b,2\n" * rows
        assert content(saved(text.encode(encoding))).columns["g"] == [word] + ["b"] * rows


def test_other_encodings_take_the_option(saved):
    assert content(saved("g,x\nМосква,1\n".encode("cp1251")), encoding="cp1251").columns["g"] == ["Москва"]
    with pytest.raises(SumsqError, match="not utf-8 text at byte 4"):
        content("t.csv", encoding="utf-8")


def test_the_first_sheet_with_a_table_is_read_unless_another_is_named(saved):
    book = workbook(cover=[["Report"], ["2024"]], data=ROWS, more=[["z"], [5], [6]])
    found = content(saved(written(book.save)))
    assert (found.columns, found.guesses) == (TABLE, {"sheet"})
    for sheet in ("more", "MORE", 3, "3"):
        assert content("t.csv", sheet=sheet).columns == {"z": [5, 6]}
    with pytest.raises(SumsqError, match=r"no sheet 'dta'.*Did you mean 'data'"):
        read("t.csv", sheet="dta")


def test_a_sheet_keeps_its_types_and_merged_cells(saved):
    rows = [["g", "day", "x"], ["a", date(2024, 1, 2), 1.234], [None, datetime(2024, 1, 3, 12), "2,5"]]
    book = workbook(data=[*rows, ["b", date(2024, 1, 4), "#DIV/0!"]])
    book["data"].merge_cells("A2:A3")
    days = [datetime(2024, 1, 2), datetime(2024, 1, 3, 12), datetime(2024, 1, 4)]
    assert content(saved(written(book.save))).columns == {
        "g": list("aab"),
        "day": days,
        "x": [1.234, 2.5, None],
    }


def test_a_stray_in_a_sheet_is_placed_by_the_row_that_excel_shows(saved):
    book = workbook(data=[[], [], [None, "x"], [None, 1], [None, 2], [None, "about 7"], [None, 4]], other=[])
    with pytest.raises(SumsqError, match="sheet 'data', row 6, column 'x'"):
        content(saved(written(book.save)))


def test_a_workbook_past_a_limit_is_refused_unopened(saved, monkeypatch):
    book = workbook(data=ROWS)
    book["data"]["XFD1048576"] = 1
    with pytest.raises(SumsqError, match="row 1,048,576 and column 16,384"):
        read(saved(written(book.save)))
    monkeypatch.setattr(extents, "LARGEST_WORKBOOK", 1000)
    with pytest.raises(SumsqError, match="unpacks to more than the limit"):
        read("t.csv")


def test_repeated_cells_of_an_ods_count_towards_the_limit_unless_they_are_empty(saved):
    def with_run(attributes):
        row = (
            '<table:table-row table:number-rows-repeated="1000000">'
            f'<table:table-cell table:number-columns-repeated="90" {attributes}/></table:table-row>'
        )
        archive, end = zipfile.ZipFile(io.BytesIO(FORMATS["ods"]())), b"</table:table>"
        return saved(
            zipped(**{n: archive.read(n).replace(end, row.encode() + end) for n in archive.namelist()})
        )

    assert content(with_run("")).columns == TABLE
    with pytest.raises(SumsqError, match="row 1,000,005 and column 90"):
        read(with_run('office:value-type="float" office:value="1"'))


def test_spans_in_html_make_a_header_of_two_rows(saved):
    page = (
        "<meta charset=euc-kr><table><tr><th rowspan=2>지역<th colspan=2>인구<tr><th>남<th>여"
        "<tr><td>서울<td>4,540<td>4,846<tr><td>부산<td>1,605<td>1,687</table>"
    )
    expected = {"지역": ["서울", "부산"], "인구 남": [4540, 1605], "인구 여": [4846, 1687]}
    assert content(saved(page.encode("cp949"))).columns == expected


def test_json_keys_may_nest_move_and_be_absent(saved):
    text = '# made by a logger\n{"x": 1.234, "a": {"b": true}}\n{"z": "u", "x": 2}\n'
    assert content(saved(text)).columns == {"x": [1.234, 2], "a.b": ["True", None], "z": [None, "u"]}


def test_stata_keeps_float32_dates_and_value_labels(saved):
    days = [datetime(2024, 1, 2), datetime(2024, 1, 3)]
    frame = pd.DataFrame({"x": np.float32([0.1, 0.2]), "day": days, "g": pd.Categorical(["no", "yes"])})
    frame.to_stata("t.dta", write_index=False, convert_dates={"day": "td"})
    (batch,) = read("t.dta").batches(Request({"x": "number"}, ("g",)), 10)
    assert (batch.numbers["x"].stored, levels(batch.labels["g"])) == ("float32", ["no", "yes"])
    found = content("t.dta", "day", "g")
    assert (found.columns, found.guesses) == ({"day": days, "g": [0, 1]}, {"value_labels"})
