"""A comparison as a Word document: one table, ruled as a journal rules it, with its notes below."""

import io
from typing import Any

import docx
from docx.enum.section import WD_ORIENT
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Mm, Pt

from sumsq.present import escaping
from sumsq.present.tables.layout import TableLayout
from sumsq.present.tables.office import COMPARISON, today

SIZES = (10.0, 9.0, 8.0)  # of the type, in points: the largest that fits is taken
PAGE, MARGIN = (Mm(210), Mm(297)), Mm(20)
PADDING = 2.5  # of a cell, on both sides together, in digits' widths
LEAST_SLACK, MAX_SLACK = 1.15, 1.5  # of a column, so that no figure wraps in a wider font
LONGEST_LABEL = 36  # beyond which it wraps


def document(layout: TableLayout) -> bytes:
    word = docx.Document()
    widths = [min(layout.label_width, LONGEST_LABEL), *(extent.whole for extent in layout.extents)]
    size, room = _set_page(word, LEAST_SLACK * sum(widths) + PADDING * len(widths))
    slack = min(max((room - PADDING * len(widths)) / sum(widths), 1), MAX_SLACK)
    digit = size / 2  # in Times
    table = word.add_table(0, len(widths))
    table.autofit = False
    for column, width in zip(table.columns, widths, strict=True):
        column.width = Pt((width * slack + PADDING) * digit)

    for at, block in enumerate(layout.lines):
        for line, (label, cells) in enumerate(block):
            row = table.add_row()
            first, *boxes = row.cells
            first.paragraphs[0].add_run(escaping.xml(label))
            for box, cell, extent in zip(boxes, cells, layout.extents, strict=True):
                paragraph = box.paragraphs[0]
                paragraph.add_run(escaping.xml(cell.text))
                if cell.value is None:
                    paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER
                    continue
                if cell.stars:
                    paragraph.add_run(escaping.xml(cell.stars)).font.superscript = True
                # An indent lines up the points in every word processor, which a decimal tab does not.
                margin = (extent.whole * slack - extent.before - extent.after) / 3
                paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
                paragraph.paragraph_format.right_indent = Pt((margin + extent.after - cell.hang) * digit)
            if not at:
                row._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))  # repeated on each page
            if not line:
                _rule(row, "top", heavy=not at)
    _rule(row, "bottom", heavy=True)
    for note in layout.notes:
        word.add_paragraph().add_run(escaping.xml(note)).font.size = Pt(size - 1)

    properties = word.core_properties
    properties.author = properties.last_modified_by = properties.comments = ""
    properties.category = COMPARISON
    properties.created = properties.modified = today()
    word.save(file := io.BytesIO())
    return file.getvalue()


def _set_page(word: Any, digits: float) -> tuple[float, float]:
    """Set up the page for a table so many digits wide. Return the size of type, and the digits that fit."""
    choices = [(across, down, size) for across, down in (PAGE, PAGE[::-1]) for size in SIZES]
    fitting = (choice for choice in choices if Pt(digits * choice[2] / 2) <= choice[0] - 2 * MARGIN)
    across, down, size = next(fitting, choices[-1])
    section, style = word.sections[0], word.styles["Normal"]
    section.orientation = WD_ORIENT.LANDSCAPE if across > down else WD_ORIENT.PORTRAIT
    section.page_width, section.page_height = across, down
    section.left_margin = section.right_margin = MARGIN
    style.font.name, style.font.size = "Times New Roman", Pt(size)
    style.element.rPr.rFonts.set(qn("w:eastAsia"), "Batang")
    spacing = style.paragraph_format
    spacing.space_before, spacing.space_after, spacing.line_spacing = Pt(1), Pt(1), 1
    return size, (across - 2 * MARGIN) / Pt(size / 2)


def _rule(row: Any, side: str, heavy: bool) -> None:
    """Draw a line along the top or the bottom of a table's row."""
    for box in row.cells:
        properties = box._tc.get_or_add_tcPr()
        if (borders := properties.find(qn("w:tcBorders"))) is None:
            properties.append(borders := OxmlElement("w:tcBorders"))
        borders.append(OxmlElement(f"w:{side}", {qn("w:val"): "single", qn("w:sz"): "8" if heavy else "4"}))
