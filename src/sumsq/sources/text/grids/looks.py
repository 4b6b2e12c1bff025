"""What a spreadsheet shows of a sheet that its values do not: percentages, hidden rows and footnote marks."""

import io
import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from html import unescape
from itertools import pairwise
from typing import TypeAlias
from xml.etree import ElementTree
from zipfile import ZipFile

from sumsq.sources.text.grids.grid import Typed
from sumsq.sources.text.notation.spelling import is_value

ROW_OR_CELL = re.compile(rb"<(?:\w+:)?(row|c)(?=[ />])([^>]*)>")
REFERENCE = re.compile(rb'\br="([A-Z]*)(\d+)"')
STYLE = re.compile(rb'\bs="(\d+)"')
HIDDEN = re.compile(rb'\bhidden="(?:1|true)"')
RUN = re.compile(rb"<(?:\w+:)?r>(.*?)<(?:\w+:)?t\b[^>]*>([^<]*)", re.DOTALL)
SHARED_TEXT = re.compile(rb"<(?:\w+:)?si ?(?:/>|>(.*?)</(?:\w+:)?si>)", re.DOTALL)
CONTENT = re.compile(rb"\s*<(?:\w+:)?(?:v>(\d+)<|is>(.*?)</(?:\w+:)?is>)", re.DOTALL)  # shared, or inline
LITERAL = re.compile(r'"[^"]*"|[\\_*].')  # a percent sign in these parts of a format scales nothing
BUILT_IN_FORMATS = {9: "0%", 10: "0.00%"}  # those with a percent sign

Place: TypeAlias = tuple[int, int]  # a row and a column, from 0
Runs: TypeAlias = Sequence[tuple[str, bool]]  # the pieces of a cell's text, and whether each is a superscript


@dataclass(frozen=True)
class Looks:
    """The cells of one sheet that show otherwise than their values say."""

    percents: list[Place] = field(default_factory=list)
    hidden: list[int] = field(default_factory=list)  # rows, from 1
    marked: dict[Place, str] = field(default_factory=dict)  # cells with a footnote mark, and each without it
    merged: list[tuple[Place, Place]] = field(default_factory=list)  # corners, where the reader has none


def is_percent(number_format: str) -> bool:
    return "%" in LITERAL.sub("", number_format)


def in_percent(cell: Typed) -> Typed:
    """A stored number as a sheet shows it in percent: 0.131 is 13.1%."""
    return Typed(f"{Decimal(cell).scaleb(2):f}%")


def percent_styles(custom_formats: Mapping[int, str], style_formats: Sequence[int]) -> set[int]:
    """The styles whose number format shows a percentage."""
    formats = {**BUILT_IN_FORMATS, **custom_formats}
    return {style for style, key in enumerate(style_formats) if is_percent(formats.get(key, ""))}


def _unmarked(runs: Runs) -> str | None:
    """A text in plain form, if a superscript in it is a footnote mark. That of m² or of 10³ is none."""
    plain = "".join(text for text, raised in runs if not raised)
    mark = "".join(text for text, raised in runs if raised).strip()
    if re.search(r"(?<![\d.,])10$", plain.strip()) and re.fullmatch(r"[-−+]?\d+", mark):
        return f"{plain.strip()}^{mark}"  # which is then refused, and never taken for 103
    return plain if mark and (is_value(plain) or mark.endswith(")")) else None


def sheet_part(archive: ZipFile, book: str, relation: str) -> bytes:
    """The member of a zipped workbook that one of its relations names."""
    relations = ElementTree.fromstring(archive.read(f"xl/_rels/{book}.rels"))
    target = next(entry.attrib["Target"] for entry in relations if entry.get("Id") == relation)
    return archive.read(posixpath.normpath(posixpath.join("/xl", target)).lstrip("/"))


def xlsx_looks(archive: ZipFile, sheet: str) -> Looks:
    """The looks of one sheet of an xlsx workbook, from its XML."""

    def member(name: str) -> bytes:
        return archive.read(name) if name in archive.namelist() else b"<none/>"

    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
    attributes_of_sheet = next(entry.attrib for entry in sheets if entry.get("name") == sheet)
    xml = sheet_part(
        archive,
        "workbook.xml",
        next(attributes_of_sheet[key] for key in attributes_of_sheet if key.endswith("}id")),
    )
    styles = ElementTree.fromstring(member("xl/styles.xml"))
    percent = percent_styles(
        {
            int(entry.attrib["numFmtId"]): entry.get("formatCode", "")
            for entry in styles.iterfind("{*}numFmts/{*}numFmt")
        },
        [int(style.get("numFmtId", 0)) for style in styles.iterfind("{*}cellXfs/{*}xf")],
    )
    strings = member("xl/sharedStrings.xml")
    has_marks = b"superscript" in strings or b"superscript" in xml
    shared = SHARED_TEXT.findall(strings) if has_marks else []
    looks, row, column = Looks(), 0, 0
    # A row or a cell that does not say where it is follows the one before it.
    for element in ROW_OR_CELL.finditer(xml):
        tag, attributes = element.groups()
        reference = REFERENCE.search(attributes)
        if tag == b"row":
            row, column = int(reference[2]) if reference else row + 1, 0
            looks.hidden.extend([row] if HIDDEN.search(attributes) else [])
        elif percent or has_marks:
            column = column_number(reference[1]) if reference else column + 1
            if (int(style[1]) if (style := STYLE.search(attributes)) else 0) in percent:
                looks.percents.append((row - 1, column - 1))
            if has_marks and (content := CONTENT.match(xml, element.end())):
                text = shared[int(content[1])] if content[1] and b't="s"' in attributes else content[2] or b""
                runs = [
                    (unescape(words.decode()), b"superscript" in font) for font, words in RUN.findall(text)
                ]
                if plain := _unmarked(runs):
                    looks.marked[row - 1, column - 1] = plain
    return looks


def column_number(letters: bytes) -> int:
    """1 for A, and 27 for AA."""
    return sum(int(26**place) * (letter - ord("A") + 1) for place, letter in enumerate(reversed(letters)))


def xls_looks(content: bytes, sheet: str) -> Looks:
    """The looks of one sheet of an xls workbook."""
    import xlrd

    book = xlrd.open_workbook(
        file_contents=content, formatting_info=True, on_demand=True, logfile=io.StringIO()
    )
    page = book.sheet_by_name(sheet)
    percent = percent_styles(
        {key: number_format.format_str or "" for key, number_format in book.format_map.items()},
        [style.format_key for style in book.xf_list],
    )
    cells = ((row, at) for row in range(page.nrows) for at in range(page.ncols))
    hidden = sorted(row + 1 for row, info in page.rowinfo_map.items() if info.hidden)
    looks = Looks([cell for cell in cells if page.cell_xf_index(*cell) in percent], hidden)
    for cell, changes in page.rich_text_runlist_map.items():
        text, first_font = page.cell_value(*cell), book.xf_list[page.cell_xf_index(*cell)].font_index
        pieces = pairwise([(0, first_font), *changes, (len(text), 0)])
        runs = [(text[start:end], book.font_list[font].escapement == 1) for (start, font), (end, _) in pieces]
        if plain := _unmarked(runs):
            looks.marked[cell] = plain
    return looks
