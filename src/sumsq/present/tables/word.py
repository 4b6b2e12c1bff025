"""A table as a Word document, ruled as a journal rules it.

It has only plain features, for the sake of other word processors such as Hancom's: paragraphs, fixed columns,
cells merged within a row, and borders on cells. There are no table styles, fields, tabs or text boxes.
"""

import io
from collections.abc import Sequence
from typing import Any

import docx
from docx.enum.section import WD_ORIENT
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Mm, Pt

from sumsq.present import escaping
from sumsq.present.tables.layout import INDENT, Cell, Extent, TableLayout
from sumsq.present.tables.office import TABLE, today

SIZES = (10.0, 9.0, 8.0)  # of the type, in points: the largest that fits is taken
PAGE, MARGIN = (Mm(210), Mm(297)), Mm(20)
PADDING = 2.7  # of a cell, on both sides together, in digits' widths
LEAST_SLACK, MAX_SLACK = 1.15, 1.6  # of a column, so that no figure wraps in a wider font


def document(layout: TableLayout) -> bytes:
    word = docx.Document()
    if Pt(sum(_widths(layout)) * SIZES[-1] / 2) > PAGE[0] - 2 * MARGIN:
        layout = layout.tightened()
    size, room = _set_page(word, sum(_widths(layout)))
    if layout.title:
        title = word.add_paragraph()
        title.add_run(escaping.xml(layout.title)).bold = True
        title.paragraph_format.keep_with_next, title.paragraph_format.space_after = True, Pt(4)
    for place, panel in enumerate(layout.panels(_widths(layout), room)):
        if place:
            word.add_paragraph()  # or the two tables would join
        _add_table(word, panel, size / 2, room)
    for note in layout.notes:
        for run in _write(word.add_paragraph(), note):
            run.font.size = Pt(size - 1)

    properties = word.core_properties
    properties.author = properties.last_modified_by = properties.comments = properties.title = ""
    properties.category = TABLE
    properties.created = properties.modified = today()
    word.save(file := io.BytesIO())
    return file.getvalue()


def _widths(layout: TableLayout) -> list[float]:
    return [LEAST_SLACK * extent.on_paper + PADDING for extent in layout.extents]


def _add_table(word: Any, layout: TableLayout, digit: float, room: float) -> None:
    """Add a table that is at most `room` digits wide. A digit is so many points wide."""
    widths = [extent.on_paper for extent in layout.extents]
    slack = min(max((room - PADDING * len(widths)) / sum(widths), 1), MAX_SLACK)
    table = word.add_table(0, len(widths))
    table.autofit = False
    for column, width in zip(table.columns, widths, strict=True):
        column.width = Pt((width * slack + PADDING) * digit)
    for place, block in enumerate(layout.blocks):
        for line, cells in enumerate(block):
            row = table.add_row()
            boxes = row.cells
            if layout.spans(cells):
                boxes = [boxes[0].merge(boxes[-1])]
                _write(boxes[0].paragraphs[0], cells[0])
            else:
                for box, cell, extent in zip(boxes, cells, layout.extents, strict=True):
                    _fill(box.paragraphs[0], cell, extent, slack, digit)
            if not place:
                row._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))  # repeated on each page
            if not line:
                _rule(boxes, "top", heavy=not place)
    _rule(boxes, "bottom", heavy=True)


def _write(paragraph: Any, cell: Cell) -> list[Any]:
    """Add a cell's text to a paragraph, and return its runs."""
    runs = []
    for span, is_italic in cell.spans():
        runs.append(paragraph.add_run(escaping.xml(span)))
        if is_italic:
            runs[-1].italic = True
    if cell.stars:
        paragraph.add_run(escaping.xml(cell.stars)).font.superscript = True
    return runs


def _fill(paragraph: Any, cell: Cell, extent: Extent, slack: float, digit: float) -> None:
    _write(paragraph, cell)
    if cell.value is not None:
        # An indent lines up the points in every word processor, which a decimal tab does not.
        margin = (extent.on_paper * slack - extent.figures) / 2.5
        paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
        paragraph.paragraph_format.right_indent = Pt((margin + extent.after - cell.hang) * digit)
    elif extent.figures:
        paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER
    elif cell.is_indented:
        paragraph.paragraph_format.left_indent = Pt(INDENT * digit)


def _set_page(word: Any, digits: float) -> tuple[float, float]:
    """Set up the page for a table so many digits wide. Return the size of type, and the digits that fit.

    A table that fits no page will be split, and so need not have the smallest type.
    """
    choices = [(across, down, size) for across, down in (PAGE, PAGE[::-1]) for size in SIZES]
    fitting = (choice for choice in choices if Pt(digits * choice[2] / 2) <= choice[0] - 2 * MARGIN)
    across, down, size = next(fitting, choices[-2])
    section, style = word.sections[0], word.styles["Normal"]
    section.orientation = WD_ORIENT.LANDSCAPE if across > down else WD_ORIENT.PORTRAIT
    section.page_width, section.page_height = across, down
    section.left_margin = section.right_margin = MARGIN
    style.font.name = "Times New Roman"  # whose digits are half as wide as its size
    style.font.size = Pt(size)
    style.element.rPr.rFonts.set(qn("w:eastAsia"), "Batang")
    spacing = style.paragraph_format
    spacing.space_before, spacing.space_after, spacing.line_spacing = Pt(1), Pt(1), 1
    return size, (across - 2 * MARGIN) / Pt(size / 2)


def _rule(boxes: Sequence[Any], side: str, heavy: bool) -> None:
    """Draw a line along the top or the bottom of a row's cells."""
    for box in boxes:
        properties = box._tc.get_or_add_tcPr()
        if (borders := properties.find(qn("w:tcBorders"))) is None:
            properties.append(borders := OxmlElement("w:tcBorders"))
        borders.append(OxmlElement(f"w:{side}", {qn("w:val"): "single", qn("w:sz"): "8" if heavy else "4"}))
