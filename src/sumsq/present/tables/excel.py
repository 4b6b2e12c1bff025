"""A table as an Excel workbook. A cell holds a number in full, and its format rounds it."""

import re
from itertools import accumulate
from typing import Any

from sumsq.present.numbers import at_the_point, wrapped
from sumsq.present.tables.layout import Cell, Row, TableLayout
from sumsq.present.tables.office import TABLE, Spreadsheet

WIDEST_LABEL, WIDEST_HEADING, STARS = 60, 24, 4  # the widths of columns, in digits


def workbook(layout: TableLayout) -> bytes:
    """A column whose figures may have stars is followed by a narrow one for those."""
    book = Spreadsheet(TABLE)
    sheet, row = book.book.add_worksheet(), 0
    sheet.hide_gridlines(2)
    sheet.fit_to_pages(1, 0)
    *starts, end = accumulate((1 + (j in layout.starred) for j in range(layout.count)), initial=0)
    decimals = [max(map(_decimals, column)) for column in layout.columns]
    widths: list[float] = []
    for j, extent in enumerate(layout.extents):
        words = min(extent.words, WIDEST_HEADING if extent.figures else WIDEST_LABEL)
        widths += [max(extent.before + decimals[j] + 4, words + 3), *[STARS] * (j in layout.starred)]
    for column, width in enumerate(widths):
        sheet.set_column(column, column, width)

    def lines_of(cells: Row) -> list[Row]:
        if not layout.spans(cells):
            return [cells]
        return [
            (cells[0]._replace(text=text),)
            for text in wrapped(cells[0].phrases, int(sum(widths)), joint=", ")
        ]

    def put(j: int, cell: Cell, **rules: Any) -> None:
        if cell.value is not None:
            book.put(sheet, row, starts[j], cell.value, num_format=_format(cell, decimals[j]), **rules)
        else:
            rules |= (
                {"align": "center", "text_wrap": True}
                if layout.extents[j].figures
                else {"indent": int(cell.is_indented)}
            )
            book.put(sheet, row, starts[j], cell.text, **rules)
        if j in layout.starred:
            book.put(sheet, row, starts[j] + 1, cell.stars, **rules)

    if layout.title:
        book.put(sheet, row, 0, layout.title, bold=True)
        row += 1
    for block in layout.blocks:
        lines = [line for cells in block for line in lines_of(cells)]
        for line, cells in enumerate(lines):
            rules = {"top": 1} if not line else {}
            rules |= {"bottom": 1} if block is layout.blocks[-1] and line == len(lines) - 1 else {}
            if layout.spans(cells):  # its text runs on over the empty cells
                for column in range(end):
                    book.put(sheet, row, column, None if column else cells[0].text, **rules)
            else:
                for j, cell in enumerate(cells):
                    put(j, cell, **rules)
            row += 1
    for place, note in enumerate(layout.notes, row):
        book.put(sheet, place, 0, note.text, font_size=9)
    return book.finished()


def _decimals(cell: Cell) -> int:
    match = None if cell.value is None else re.match(r"\.(\d+)", at_the_point(cell.text)[1])
    return len(match[1]) if match else 0


def _format(cell: Cell, most: int) -> str:
    """The number format that shows a cell's figure, in line with one of `most` decimals.

    In a format, _0 is a space as wide as a 0.
    """
    decimals, whole = _decimals(cell), at_the_point(cell.text)[0]
    digits = f".{'0' * decimals}" if decimals else ""
    room = ("_." if most and not decimals else "") + "_0" * (most - decimals)
    if whole.startswith("<"):
        figures = f'"{cell.text}"'
    elif "e" in cell.text:
        figures, room = f"0{digits}E+0", ""
    else:
        figures = ("#,##0" if "," in whole else "0" if whole[-1:].isdigit() else "") + digits
    if cell.text[0] in "([":
        return (
            rf"\{cell.text[0]}{figures}\{cell.text[-1]}{room};\{cell.text[0]}-{figures}\{cell.text[-1]}{room}"
        )
    return f"{figures}_){room}"
