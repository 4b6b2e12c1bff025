"""How far the cells of a zipped workbook reach, which has to be known before it is opened.

A sheet is loaded as a rectangle, so a few bytes of XML can ask for gigabytes.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import IO
from xml.parsers import expat
from zipfile import ZipFile

from sumsq.messages import SumsqError, listed
from sumsq.sources.on_disk.origin import WORKBOOK_PARTS
from sumsq.sources.options import LARGEST_WORKBOOK, MAX_CELLS
from sumsq.sources.text.grids.looks import Looks, column_number

ODS = "content.xml"

XLSX_SHEET = re.compile(r"xl/worksheets/[^/]+\.xml")
HIDDEN = re.compile(rb'hidden="(?:1|true)"')
FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,8})(\d{1,12})"[^>]*(?<!/)>')


def check_workbook(archive: ZipFile, name: str) -> Mapping[str, Looks] | None:
    """Refuse a workbook that is too large.

    Returns the looks of its sheets, or None if they take a closer look.
    """
    members, cursor, looks_are_plain = archive.infolist(), OdsCursor(), True
    if not WORKBOOK_PARTS & {member.filename for member in members}:
        files = listed(member.filename for member in members if not member.is_dir())
        raise SumsqError.of("text.archive", file=name, files=files)
    if sum(member.file_size for member in members) > LARGEST_WORKBOOK:
        raise SumsqError.of("text.large_workbook", file=name, limit=LARGEST_WORKBOOK >> 20)
    for member in members:
        rows = columns = 0
        with archive.open(member) as xml:
            if member.filename == ODS:
                rows, columns = cursor.follow(xml)
            elif XLSX_SHEET.fullmatch(member.filename):
                rows, columns, hides = _xlsx_extent(xml)
                looks_are_plain &= not hides
            elif member.filename == "xl/styles.xml":
                looks_are_plain &= not re.search(rb'%|numFmtId="(9|10)"', xml.read())
            elif member.filename == "xl/sharedStrings.xml":
                looks_are_plain &= b"superscript" not in xml.read()
            elif member.filename == "xl/workbook.bin":
                looks_are_plain = False
        if rows * columns > MAX_CELLS:
            raise SumsqError.of("text.far_cells", file=name, rows=rows, columns=columns, limit=MAX_CELLS)
    return cursor.looks if looks_are_plain else None


def _xlsx_extent(xml: IO[bytes]) -> tuple[int, int, bool]:
    """A sheet's last row and column, and whether it may have hidden rows or footnote marks."""
    rows, widest, data, hides = 0, b"A", b"", False
    while more := xml.read(1 << 18):
        data = data[-200:] + more
        hides |= b"superscript" in data or bool(HIDDEN.search(data))
        # Only the last cells matter, unless some cell may lie to the right of all so far.
        farther_right = rb'r="(?:[A-Z]{2}|[^"0-9A-%c])' % widest[0]  # two letters, or a later one
        last_cells = [] if re.search(farther_right, data) else FILLED_CELL.findall(data[-2000:])
        if cells := last_cells or FILLED_CELL.findall(data):
            rows = max(rows, int(cells[-1][1]))
            widest = max({widest, *(column for column, _ in cells)}, key=column_number)
    return rows, column_number(widest), hides


@dataclass(slots=True)
class OdsCursor:
    """Follows the rows and cells of an ods file, each of which may stand for a run of equal ones."""

    rows: range = range(0)
    column: int = 0
    sheet: tuple[int, int] = (0, 0)
    largest: tuple[int, int] = (0, 0)
    looks: dict[str, Looks] = field(default_factory=dict)
    name: str = ""
    hidden: bool = False

    def follow(self, xml: IO[bytes]) -> tuple[int, int]:
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._enter
        parser.ParseFile(xml)
        return self.largest

    def _enter(self, tag: str, given: dict[str, str]) -> None:
        if tag == "table:table":
            self.rows, self.sheet, self.name = range(0), (0, 0), given.get("table:name", "")
            self.looks[self.name] = Looks()
        elif tag == "table:table-row":
            self.rows = range(
                self.rows.stop, self.rows.stop + int(given.get("table:number-rows-repeated", 1))
            )
            self.column, self.hidden = 0, given.get("table:visibility", "visible") != "visible"
        elif tag.endswith("table-cell"):
            first, self.column = self.column, self.column + int(given.get("table:number-columns-repeated", 1))
            if kind := given.get("office:value-type"):
                self.sheet = self.rows.stop, max(self.sheet[1], self.column)
                self.largest = max(self.largest, self.sheet, key=math.prod)
            if kind and math.prod(self.largest) <= MAX_CELLS:
                looks, top = self.looks[self.name], self.rows.start
                looks.percents.extend(
                    product(self.rows, range(first, self.column)) if kind == "percentage" else ()
                )
                looks.hidden.extend((row + 1 for row in self.rows) if self.hidden else ())
                down, across = (
                    int(given.get(f"table:number-{way}-spanned", 1)) for way in ("rows", "columns")
                )
                if down > 1:
                    looks.merged.append(((top, first), (top + down - 1, first + across - 1)))
                self.hidden = False
