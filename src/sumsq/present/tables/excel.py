"""A comparison as an Excel workbook. A cell holds a number in full, and its format rounds it."""

import re
from typing import Any

from sumsq.present.numbers import at_the_point
from sumsq.present.tables.layout import Cell, TableLayout
from sumsq.present.tables.office import COMPARISON, Spreadsheet


def workbook(layout: TableLayout) -> bytes:
    """Each model has a column of figures, and a narrow one for their stars."""
    book = Spreadsheet(COMPARISON)
    sheet, row = book.book.add_worksheet(), 0
    sheet.hide_gridlines(2)
    sheet.fit_to_pages(1, 0)
    sheet.set_column(0, 0, min(layout.label_width, 60) + 3)
    decimals = [max(_decimals(cell) for cell in column) for column in layout.columns]
    for j, extent in enumerate(layout.extents):
        sheet.set_column(2 * j + 1, 2 * j + 1, max(extent.before + decimals[j] + 4, extent.words + 2))
        sheet.set_column(2 * j + 2, 2 * j + 2, 4)

    for at, block in enumerate(layout.lines):
        for line, (label, cells) in enumerate(block):
            rules: dict[str, Any] = {"top": 1} if not line else {}
            if at == len(layout.lines) - 1 and line == len(block) - 1:
                rules["bottom"] = 1
            book.put(sheet, row, 0, label, **rules)
            for j, cell in enumerate(cells):
                if cell.value is None:
                    book.put(sheet, row, 2 * j + 1, cell.text, align="center_across", **rules)
                    book.put(sheet, row, 2 * j + 2, None, align="center_across", **rules)
                else:
                    book.put(
                        sheet, row, 2 * j + 1, cell.value, num_format=_format(cell, decimals[j]), **rules
                    )
                    book.put(sheet, row, 2 * j + 2, cell.stars, **rules)
            row += 1
    for at, note in enumerate(layout.notes, row):
        book.put(sheet, at, 0, note, font_size=9)
    return book.finished()


def _decimals(cell: Cell) -> int:
    match = None if cell.value is None else re.match(r"\.(\d+)", at_the_point(cell.text)[1])
    return len(match[1]) if match else 0


def _format(cell: Cell, most: int) -> str:
    """The number format that shows a cell's figure, in line with one of `most` decimals.

    In a format, _0 is a space as wide as a 0.
    """
    decimals = _decimals(cell)
    digits = f".{'0' * decimals}" if decimals else ""
    if "e" in cell.text:
        figures, room = f"0{digits}E+0", ""
    else:
        figures, room = f"#,##0{digits}", ("_." if most and not decimals else "") + "_0" * (most - decimals)
    return rf"\({figures}\){room}" if cell.text.startswith("(") else f"{figures}_){room}"
