"""A sheet of an xlsx, xlsb, xls or ods workbook as a grid."""

import datetime as dt
import re
from collections.abc import Sequence
from typing import IO, Any
from zipfile import ZipFile

from python_calamine import CalamineSheet, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from sumsq.errors import SumsqError, listed
from sumsq.sources.options import LARGEST_WORKBOOK, MOST_CELLS
from sumsq.sources.origin import Origin
from sumsq.sources.text.grid import Row, Typed
from sumsq.sources.text.pages import Page, chosen
from sumsq.sources.values import EXACT, nanoseconds, time_label

FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>')
ODS = "content.xml"
PARTS = {"xl/workbook.xml", "xl/workbook.bin", ODS}  # one of which makes a zip archive a workbook


def sheet_of(origin: Origin, wanted: str | int | None) -> Page:
    with origin.reading() as stream:
        is_ods = stream.read(2) == b"PK" and ODS in _checked(ZipFile(stream), origin.name).namelist()
        stream.seek(0)
        try:
            book = CalamineWorkbook.from_filelike(stream)
        except PasswordError:
            raise SumsqError(f"{origin.name} is locked with a password. Save a copy without one.") from None

        def load(name: str) -> list[Row]:
            sheet = book.get_sheet_by_name(name, load_merged_cells=not is_ods)
            return _rows(sheet, [] if is_ods else sheet.merged_cell_ranges or [])

        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        hidden = {sheet.name for sheet in sheets if sheet.visible != SheetVisibleEnum.Visible}
        names = [sheet.name for sheet in sheets]
        return chosen(origin.name, names, wanted, load, hidden)


def _checked(archive: ZipFile, name: str) -> ZipFile:
    """A sheet is unpacked whole, as a rectangle, so its size has to be known before it is opened."""
    members = archive.infolist()
    if not PARTS & {each.filename for each in members}:
        files = listed(each.filename for each in members if not each.is_dir())
        raise SumsqError(f"{name} is an archive of {files}, not a workbook. Unpack it, and name the table.")
    if sum(each.file_size for each in members) > LARGEST_WORKBOOK:
        limit = f"{LARGEST_WORKBOOK >> 20:,} MB"
        raise SumsqError(f"{name} unpacks to more than the limit of {limit}. Save the sheet as CSV.")
    for member in members:
        if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member.filename):
            rows, column = _extent(archive.open(member))
            width = sum(26**place * (letter - 64) for place, letter in enumerate(reversed(column)))
            if rows * width > MOST_CELLS:
                raise SumsqError(
                    f"{name} has cells as far as column {column.decode()} and row {rows:,}, and the limit "
                    f"is {MOST_CELLS:,} cells. Clear any stray cells, or save the sheet as CSV."
                )
    return archive


def _extent(xml: IO[bytes]) -> tuple[int, bytes]:
    """The last row and the last column that hold anything."""
    rows, columns, data = 0, {b"A"}, b""
    while more := xml.read(1 << 20):
        data = data[-200:] + more
        if found := FILLED_CELL.findall(data):
            rows = max(rows, int(found[-1][1][:12]))
            columns.update(column[:8] for column in {column for column, _ in found})
    return rows, max(columns, key=lambda column: (len(column), column))


def _rows(sheet: CalamineSheet, merged: Sequence[Any]) -> list[Row]:
    rows = [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False)]
    # A cell that is merged downwards stands in each of its rows. Sideways, only a header spreads it.
    for (top, left), (bottom, right) in merged:
        for row in rows[top + 1 : bottom + 1] if left == right else []:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _text(cell: Any) -> str:
    if isinstance(cell, float | int) and not isinstance(cell, bool):
        return Typed(int(cell) if abs(cell) < EXACT and cell == int(cell) else cell)
    return time_label(nanoseconds(cell), "duration") if isinstance(cell, dt.timedelta) else str(cell)
