"""Percentages and hidden rows in xlsb and Excel 2003 XML, merged cells in ods, and footnote marks in xls."""

import io
import struct
from zipfile import ZipFile

import pytest
import xlwt
from odf import opendocument, table, text
from sources.reading import content

RATES = [0.131, 0.07, 0.5]
SHOWN = [13.1, 7, 50]


def told(found, key):
    """The count and the first row of each note of one kind."""
    return [(note.facts["count"], note.facts["row"]) for note in found.notes if note.key.endswith(f".{key}")]


# The records of [MS-XLSB], as calamine, Apache POI and SheetJS number them and lay them out.
BRT = {
    "RowHdr": 0,
    "CellRk": 2,
    "CellReal": 5,
    "CellSt": 6,
    "FmlaNum": 9,
    "Fmt": 44,
    "XF": 47,
    "BeginSheet": 129,
    "EndSheet": 130,
    "BeginBook": 131,
    "EndBook": 132,
    "BeginBundleShs": 143,
    "EndBundleShs": 144,
    "BeginSheetData": 145,
    "EndSheetData": 146,
    "WsDim": 148,
    "BundleSh": 156,
    "BeginStyleSheet": 278,
    "EndStyleSheet": 279,
    "BeginFmts": 615,
    "EndFmts": 616,
    "BeginCellXFs": 617,
    "EndCellXFs": 618,
    "BeginCellStyleXFs": 626,
    "EndCellStyleXFs": 627,
}
HIDDEN, OWN_HEIGHT = 0x10, 0x20  # flags of a row
OPEN_XML = "http://schemas.openxmlformats.org"


def record(name, body=b""):
    def seven_bits(value):
        return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + seven_bits(value >> 7)

    return seven_bits(BRT[name]) + seven_bits(len(body)) + body


def block(name, *records, counted=False):
    count = struct.pack("<I", len(records)) if counted else b""
    return record(f"Begin{name}", count) + b"".join(records) + record(f"End{name}")


def wide(words):
    return struct.pack("<I", len(words)) + words.encode("utf-16-le")


def real(value):
    return "CellReal", struct.pack("<d", value)


def hundredths(value):
    return "CellRk", struct.pack("<i", round(value * 100) << 2 | 0b11)


def formula(value):
    """The saved value, no flags, and a formula that is one constant."""
    return "FmlaNum", struct.pack("<dHIBdI", value, 0, 9, 0x1F, value, 0)


def binary_sheet(rates=RATES, *, style=1, cell=real, flags=None):
    """The columns x and y hold the same numbers, and only x has the style. `flags` are by row, from 1."""
    rows = [[("CellSt", wide(name)) for name in "xy"], *([cell(rate)] * 2 for rate in rates)]
    records = []
    for line, cells in enumerate(rows):
        header = struct.pack("<IIHxBxIII", line, 0, 300, (flags or {}).get(line + 1, 0), 1, 0, 1)
        records.append(record("RowHdr", header))
        for at, (name, value) in enumerate(cells):
            records.append(record(name, struct.pack("<II", at, 0 if at else style) + value))
    extent = record("WsDim", struct.pack("<4I", 0, len(rates), 0, 1))
    return block("Sheet", extent, block("SheetData", *records))


def binary_styles(number_format):
    """Cell style 0 is General, and 1 has the format: the number of a built-in one, or a text."""

    def style(parent, key):
        return record("XF", struct.pack("<HH12x", parent, key))

    own = [wide(number_format)] if isinstance(number_format, str) else []
    return block(
        "StyleSheet",
        block("Fmts", *(record("Fmt", struct.pack("<H", 164) + each) for each in own), counted=True),
        block("CellStyleXFs", style(0xFFFF, 0), style(0xFFFF, 9), counted=True),  # named: Normal and Percent
        block("CellXFs", style(0, 0), style(0, 164 if own else number_format), counted=True),
    )


def relations(*targets):
    each = (
        f'<Relationship Id="rId{at}" Type="{OPEN_XML}/officeDocument/2006/relationships/{kind}" '
        f'Target="{target}"/>'
        for at, (kind, target) in enumerate(targets, 1)
    )
    return f'<Relationships xmlns="{OPEN_XML}/package/2006/relationships">{"".join(each)}</Relationships>'


def xlsb(number_format="0.0%", **sheets):
    parts = {f"worksheets/sheet{at}.bin": sheet for at, sheet in enumerate(sheets.values(), 1)}
    tabs = (
        record("BundleSh", struct.pack("<II", 0, at) + wide(f"rId{at}") + wide(name))
        for at, name in enumerate(sheets, 1)
    )
    members = {
        "[Content_Types].xml": (
            f'<Types xmlns="{OPEN_XML}/package/2006/content-types"><Default Extension="bin" '
            'ContentType="application/vnd.ms-excel.sheet.binary.macroEnabled.main"/></Types>'
        ),
        "_rels/.rels": relations(("officeDocument", "xl/workbook.bin")),
        "xl/_rels/workbook.bin.rels": relations(
            *(("worksheet", part) for part in parts), ("styles", "styles.bin")
        ),
        "xl/workbook.bin": block("Book", block("BundleShs", *tabs)),
        "xl/styles.bin": binary_styles(number_format),
    } | {f"xl/{part}": sheet for part, sheet in parts.items()}
    with ZipFile(file := io.BytesIO(), "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return file.getvalue()


@pytest.mark.parametrize(
    ("number_format", "expected"),
    [
        ("0.0%", SHOWN),
        (9, SHOWN),
        (10, SHOWN),
        pytest.param("0.0%" + '""' * 40, SHOWN, id="record of over 127 bytes"),
        (2, RATES),
        ('0.0"%"', RATES),
        (r"0.0\%", RATES),
    ],
)
def test_xlsb_percentages_are_read_as_shown(saved, number_format, expected):
    found = content(saved(xlsb(number_format, data=binary_sheet()), "t.xlsb"))
    assert found.columns == {"x": expected, "y": RATES}
    assert found.guesses == ({"unit"} if expected == SHOWN else set())


@pytest.mark.parametrize("cell", [real, hundredths, formula])
def test_xlsb_percentages_in_each_record_of_a_number(saved, cell):
    path = saved(xlsb(data=binary_sheet([0.13, 0.07, -0.5], cell=cell)), "t.xlsb")
    assert content(path).columns == {"x": [13, 7, -50], "y": [0.13, 0.07, -0.5]}


@pytest.mark.parametrize(
    ("flags", "notes"),
    [({3: HIDDEN}, [(1, 3)]), ({2: HIDDEN | OWN_HEIGHT, 4: HIDDEN}, [(2, 2)]), ({3: OWN_HEIGHT}, [])],
)
def test_xlsb_hidden_rows_are_read_and_told(saved, flags, notes):
    found = content(saved(xlsb(data=binary_sheet(style=0, flags=flags)), "t.xlsb"))
    assert (found.columns, told(found, "hidden_rows")) == ({"x": RATES, "y": RATES}, notes)


def test_each_xlsb_sheet_has_its_own_looks(saved):
    path = saved(xlsb(plain=binary_sheet(style=0), 비율=binary_sheet(flags={3: HIDDEN})), "t.xlsb")
    plain, styled = content(path, sheet="plain"), content(path, sheet="비율")
    assert (plain.columns["x"], told(plain, "hidden_rows")) == (RATES, [])
    assert (styled.columns["x"], told(styled, "hidden_rows")) == (SHOWN, [(1, 3)])


def xml_sheet(name="data", *, cell="", columns="", rows=("", "", "")):
    """The columns x and y hold the same numbers. `cell` has attributes for x, and `rows` for each row."""
    head = "".join(f'<Cell><Data ss:Type="String">{each}</Data></Cell>' for each in "xy")
    numbers = (f'<Data ss:Type="Number">{rate}</Data>' for rate in RATES)
    body = "".join(
        f'<Row {row}><Cell {cell}>{number}</Cell><Cell ss:StyleID="Default">{number}</Cell></Row>'
        for row, number in zip(rows, numbers, strict=True)
    )
    return f'<Worksheet ss:Name="{name}"><Table>{columns}<Row>{head}</Row>{body}</Table></Worksheet>'


def xml_2003(*sheets, number_format="0.0%"):
    """The style `rate` has the format, and `bold` inherits it."""
    space = "urn:schemas-microsoft-com:office:spreadsheet"
    return f"""<?xml version="1.0"?>
<?mso-application progid="Excel.Sheet"?>
<Workbook xmlns="{space}" xmlns:ss="{space}">
 <Styles>
  <Style ss:ID="Default" ss:Name="Normal"><NumberFormat/></Style>
  <Style ss:ID="rate" ss:Name="Rate"><NumberFormat ss:Format="{number_format}"/></Style>
  <Style ss:ID="bold" ss:Parent="rate"><Font ss:Bold="1"/></Style>
 </Styles>
 {"".join(sheets)}
</Workbook>"""


@pytest.mark.parametrize(
    ("number_format", "expected"),
    [("0.0%", SHOWN), ("Percent", SHOWN), ("Fixed", RATES), ("0.0&quot;%&quot;", RATES), (r"0.0\%", RATES)],
)
def test_xml_percentages_are_read_as_shown(saved, number_format, expected):
    found = content(
        saved(xml_2003(xml_sheet(cell='ss:StyleID="rate"'), number_format=number_format), "t.xls")
    )
    assert found.columns == {"x": expected, "y": RATES}
    assert found.guesses == ({"unit"} if expected == SHOWN else set())


STYLED = {
    "column": {"columns": '<Column ss:StyleID="rate" ss:Span="1"/>'},
    "row": {"rows": ['ss:StyleID="rate"'] * 3},
    "parent style": {"cell": 'ss:StyleID="bold"'},
}


@pytest.mark.parametrize("giver", STYLED)
def test_an_xml_cell_inherits_a_percent_format(saved, giver):
    assert content(saved(xml_2003(xml_sheet(**STYLED[giver])), "t.xls")).columns == {"x": SHOWN, "y": RATES}


@pytest.mark.parametrize(
    ("rows", "notes"),
    [
        (["", 'ss:Hidden="1"', ""], [(1, 3)]),
        (['ss:Hidden="1"', "", 'ss:Hidden="1"'], [(2, 2)]),
        (["", "", 'ss:Index="5" ss:Hidden="1"'], [(1, 5)]),
        (["", 'ss:Hidden="0"', ""], []),
    ],
)
def test_xml_hidden_rows_are_read_and_told(saved, rows, notes):
    found = content(saved(xml_2003(xml_sheet(rows=rows)), "t.xls"))
    assert (found.columns, told(found, "hidden_rows")) == ({"x": RATES, "y": RATES}, notes)


def test_each_xml_sheet_has_its_own_looks(saved):
    first = xml_sheet("styled", columns='<Column ss:StyleID="rate"/>', rows=["", 'ss:Hidden="1"', ""])
    path = saved(xml_2003(first, xml_sheet("plain")), "t.xls")
    plain, styled = content(path, sheet="plain"), content(path, sheet="styled")
    assert (plain.columns["x"], told(plain, "hidden_rows")) == (RATES, [])
    assert (styled.columns["x"], told(styled, "hidden_rows")) == (SHOWN, [(1, 3)])


COVERED = object()


def ods_cell(value, down=1):
    if value is COVERED:
        return table.CoveredTableCell()
    if value is None:
        return table.TableCell()
    kind = {"valuetype": "string"} if isinstance(value, str) else {"valuetype": "float", "value": value}
    cell = table.TableCell(numberrowsspanned=down, numbercolumnsspanned=1, **kind)
    cell.addElement(text.P(text=str(value)))
    return cell


def ods(rows, margin=0):
    """A pair is a value and the rows that it spans. `margin` empty rows and columns precede the table."""
    book, sheet = opendocument.OpenDocumentSpreadsheet(), table.Table(name="data")
    if margin:
        sheet.addElement(row := table.TableRow(numberrowsrepeated=margin))
        row.addElement(table.TableCell())
    for cells in rows:
        sheet.addElement(row := table.TableRow())
        if margin:
            row.addElement(table.TableCell(numbercolumnsrepeated=margin))
        for cell in cells:
            row.addElement(ods_cell(*cell) if isinstance(cell, tuple) else ods_cell(cell))
    book.spreadsheet.addElement(sheet)
    book.write(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("margin", [0, 2])
def test_an_ods_cell_merged_downwards_fills_its_rows_and_no_more(saved, margin):
    rows = [
        ["region", "x", "y"],
        [("north", 3), 1, 4],
        [COVERED, (2.5, 2), 9],
        [COVERED, COVERED, 2],
        [("south", 2), None, 7],
        [COVERED, 6, 3],
    ]
    assert content(saved(ods(rows, margin), "t.ods"), "region", "x", "y").columns == {
        "region": ["north", "north", "north", "south", "south"],
        "x": [1, 2.5, 2.5, None, 6],
        "y": [4, 9, 2, 7, 3],
    }


def xls(rows, script="superscript"):
    """A pair is a text and an ending in another font."""
    book, font = xlwt.Workbook(), xlwt.easyfont(f"escapement {script}")
    sheet = book.add_sheet("data")
    for line, cells in enumerate(rows):
        for at, cell in enumerate(cells):
            if isinstance(cell, tuple):
                sheet.write_rich_text(line, at, [cell[0], (cell[1], font)])
            else:
                sheet.write(line, at, cell)
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("mark", ["1", "a", "2)"])
def test_an_xls_footnote_mark_is_dropped_from_a_number(saved, mark):
    found = content(saved(xls([["x", "y"], [1, 11], [2, ("12.5", mark)], [3, ("17", mark)]]), "t.xls"))
    assert (found.columns, told(found, "marks")) == ({"x": [1, 2, 3], "y": [11, 12.5, 17]}, [(2, 3)])


def test_an_xls_footnote_mark_is_dropped_from_text_but_a_square_stays(saved):
    rows = [["town", ("m", "2"), ("rent", "1)")], ["Ash", 40, 5], [("Elm", "2)"), 55, 8], ["Elm", 70, 9]]
    found = content(saved(xls(rows), "t.xls"))
    assert found.columns == {"town": ["Ash", "Elm", "Elm"], "m2": [40, 55, 70], "rent": [5, 8, 9]}
    assert told(found, "marks") == [(2, 1)]


@pytest.mark.parametrize("script", ["none", "subscript"])
def test_xls_digits_that_are_not_raised_stay(saved, script):
    found = content(saved(xls([["x", "y"], [1, 11], [2, ("12", "1")], [3, 17]], script), "t.xls"))
    assert (found.columns["y"], told(found, "marks")) == ([11, 121, 17], [])


def test_an_xls_cell_that_spells_a_marked_one_keeps_its_digits(saved):
    """12 with the mark 1 is 12, and the plain text 121 is 121."""
    found = content(saved(xls([["x", "y"], [1, "121"], [2, ("12", "1")], [3, "17"]]), "t.xls"))
    assert (found.columns["y"], told(found, "marks")) == ([121, 12, 17], [(1, 3)])
