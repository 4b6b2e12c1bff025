"""A sheet of an xlsx, xlsb, xls or ods workbook as a grid."""

import datetime as dt
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from io import BytesIO
from typing import Any
from zipfile import ZipFile

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from sumsq.messages import SumsqError
from sumsq.sources.cells.values import MAX_EXACT_INTEGER, nanoseconds, time_label
from sumsq.sources.on_disk.origin import Origin, damaged
from sumsq.sources.text.grids.extents import ODS, check_workbook
from sumsq.sources.text.grids.grid import Row, Typed
from sumsq.sources.text.grids.looks import Looks, in_percent, xls_looks, xlsx_looks
from sumsq.sources.text.grids.looks_binary import xlsb_looks
from sumsq.sources.text.grids.pages import Page, Worksheet, chosen

# How a password shows: in the directory of an xlsx, the manifest of an ods, or the first records of an xls.
LOCKED = re.compile(
    "EncryptedPackage".encode("utf-16-le") + rb"|\x09\x08\x10\0\0\x06\x05\0.{12}(\x86\0\0\0)?\x2f\0",
    re.DOTALL,
)
MAX_REMEMBERED = 1 << 16  # distinct cells whose text is kept, since a sheet repeats most of its values
MANIFEST = "META-INF/manifest.xml"


def sheet_of(origin: Origin, wanted: str | int | None) -> Page:
    """The wanted sheet of a workbook, or else its first that holds a table."""
    with origin.reading() as stream:
        content = stream.read()
    name = origin.name
    with _guarded(name):
        archive = ZipFile(BytesIO(content)) if content.startswith(b"PK") else None
        parts = archive.namelist() if archive else []
        is_binary = "xl/workbook.bin" in parts
        if archive is None:
            is_locked = bool(LOCKED.search(content))
        else:
            is_locked = MANIFEST in parts and b"encryption-data" in archive.open(MANIFEST).read(1 << 20)
        if is_locked:
            raise SumsqError.of("text.locked", file=name)
        looks = check_workbook(archive, name) if archive else None
        book = CalamineWorkbook.from_filelike(BytesIO(content))

    def looks_of(sheet: str) -> Looks:
        if looks is not None:
            return looks.get(sheet, Looks())
        if archive is None:
            return xls_looks(content, sheet)
        return xlsb_looks(archive, sheet) if is_binary else xlsx_looks(archive, sheet)

    def load(sheet: str) -> Worksheet:
        with _guarded(name):
            cells = book.get_sheet_by_name(sheet, load_merged_cells=ODS not in parts)
            shown = looks_of(sheet)
            merged = shown.merged if ODS in parts else cells.merged_cell_ranges or []
            marked = sorted(row + 1 for row, _ in shown.marked)
            return Worksheet(_rows(cells, merged, shown), shown.hidden, marked, 3 if is_binary else 2)

    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    hidden = {sheet.name for sheet in sheets if sheet.visible != SheetVisibleEnum.Visible}
    return chosen(name, [sheet.name for sheet in sheets], wanted, load, hidden)


@contextmanager
def _guarded(name: str) -> Iterator[None]:
    """Turn a library's error into one that names the damaged file."""
    try:
        yield
    except SumsqError:
        raise
    except Exception as error:  # each library has errors of its own
        raise damaged(name, error) from None


def _rows(sheet: CalamineSheet, merged: Sequence[Any], shown: Looks) -> list[Row]:
    """A sheet's cells as text, as the sheet shows them."""
    text = lru_cache(MAX_REMEMBERED, typed=True)(_text)
    rows: list[Any] = sheet.to_python(skip_empty_area=False)
    for row in rows:
        row[:] = map(text, row)
    for (line, at), plain in shown.marked.items():
        rows[line][at] = plain
    for line, at in shown.percents:
        if line < len(rows) and at < len(rows[line]) and isinstance(cell := rows[line][at], Typed):
            rows[line][at] = in_percent(cell)
    # A cell that is merged downwards stands in each of its rows. Sideways, only a header spreads it.
    for (top, left), (bottom, right) in merged:
        for row in rows[top + 1 : bottom + 1] if left == right else []:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _text(cell: Any) -> str:
    if isinstance(cell, float | int) and not isinstance(cell, bool):
        return Typed(int(cell) if abs(cell) < MAX_EXACT_INTEGER and cell == int(cell) else cell)
    return time_label(nanoseconds(cell), "duration") if isinstance(cell, dt.timedelta) else str(cell)
