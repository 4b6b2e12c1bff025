"""A table as text, Markdown or HTML."""

import re
import shutil
from collections.abc import Iterator

from sumsq.messages import printable, width
from sumsq.present import escaping
from sumsq.present.numbers import COLUMNS, hang, on_the_point, padded, wrapped
from sumsq.present.tables.layout import INDENT, Cell, Extent, Row, TableLayout

GAP = "  "
UNKNOWN_SCREEN = 120, 24  # columns and lines, in a notebook or a pipe


def text(layout: TableLayout) -> str:
    """The table for a terminal. Columns that do not fit go on below."""
    widths = [width(column[0]) + len(GAP) for column in _lined_up(layout)]
    room = max(shutil.get_terminal_size(UNKNOWN_SCREEN).columns, COLUMNS) + len(GAP)
    return "\n\n".join("\n".join(_lines(panel)) for panel in layout.panels(widths, room))


def _lined_up(layout: TableLayout) -> Iterator[list[str]]:
    """Each column's cells, padded to one width."""
    for column, extent in zip(layout.columns, layout.extents, strict=True):
        figures = iter(on_the_point([c.text + printable(c.stars) for c in column if c.value is not None]))
        cells = [
            " " * INDENT * c.is_indented + printable(c.text) if c.value is None else next(figures)
            for c in column
        ]
        room = max(map(width, cells))
        yield [
            padded(" " * ((room - width(cell)) // 2 if extent.figures else 0) + cell, room) for cell in cells
        ]


def _lines(layout: TableLayout) -> Iterator[str]:
    rows = [GAP.join(row) for row in zip(*_lined_up(layout), strict=True)]
    rule, remaining = "-" * width(rows[0]), iter(rows)
    room = max(len(rule), COLUMNS)
    if layout.title:
        yield from (*wrapped(layout.title.split(), room), "")
    for block in layout.blocks:
        for row in block:
            if layout.spans(row):
                yield from wrapped(row[0].phrases, max(len(rule), COLUMNS // 2), joint=", ")
            else:
                yield next(remaining).rstrip()
        yield rule
    for note in layout.notes:
        yield from wrapped(re.findall(r"\S+ p < \S+|\S+", note.text), room)


def markdown(layout: TableLayout) -> str:
    def written(cell: Cell) -> str:
        spans = (f"*{span}*" if is_italic else escaping.markdown(span) for span, is_italic in cell.spans())
        return "&emsp;" * cell.is_indented + "".join(spans) + escaping.markdown(cell.stars)

    first, *rest = (
        f"| {' | '.join([*map(written, row), *[''] * (layout.count - len(row))])} |"
        for block in layout.blocks
        for row in block
    )
    rule = "|" + "".join("--:|" if extent.figures else ":--|" for extent in layout.extents)
    title = [f"{escaping.paragraph(escaping.markdown(layout.title))}\n"] if layout.title else []
    notes = (f"\n{escaping.paragraph(written(note))}" for note in layout.notes)
    return "\n".join([*title, first, rule, *rest, *notes])


def _html_of(cell: Cell) -> str:
    return "".join(f"<i>{span}</i>" if is_italic else escaping.html(span) for span, is_italic in cell.spans())


def _html_cell(cell: Cell, extent: Extent, tag: str) -> str:
    if cell.value is None:
        style = f"text-align:{'center' if extent.figures else 'left'};padding:0.1em 1ch"
        style += f";padding-left:{1 + INDENT}ch" * cell.is_indented
        return f'<{tag} style="{style}">{_html_of(cell)}</{tag}>'
    room = 1 + (extent.whole - extent.figures) / 2 + extent.after - hang(cell.text)
    # Stars take no room of their own, but hang into the padding.
    stars = cell.stars and (
        f'<sup style="display:inline-block;width:0;line-height:0">{escaping.html(cell.stars)}</sup>'
    )
    return f'<td style="{escaping.FIGURES};padding:0.1em {room:.3g}ch 0.1em 1ch">{_html_of(cell)}{stars}</td>'


def html(layout: TableLayout) -> str:
    def written(row: Row, tag: str) -> str:
        if layout.spans(row):
            style = "text-align:left;padding:0.1em 1ch"
            return f'<td colspan="{layout.count}" style="{style}">{_html_of(row[0])}</td>'
        return "".join(_html_cell(*pair, tag) for pair in zip(row, layout.extents, strict=True))

    def blocks() -> Iterator[str]:
        for place, block in enumerate(layout.blocks):
            group, tag = ("tbody", "td") if place else ("thead", "th")
            yield f'<{group} style="border-top:{1 if place else 2}px solid">'
            yield from (f"<tr>{written(row, tag)}</tr>" for row in block)
            yield f"</{group}>"

    title = layout.title and f"<p><strong>{escaping.html(layout.title)}</strong></p>"
    notes = "".join(f'<p style="font-size:smaller">{_html_of(note)}</p>' for note in layout.notes)
    table = f'<table style="border-collapse:collapse;border-bottom:2px solid">{"".join(blocks())}</table>'
    return f'{escaping.OPENING}{title}<div style="overflow-x:auto">{table}</div>{notes}</div>'


def page(layout: TableLayout) -> str:
    """The HTML as a file of its own."""
    title = layout.title or ", ".join(
        dict.fromkeys(cell.text for cell in layout.blocks[0][-1][layout.stubs :])
    )
    return (
        f'<html lang="{layout.lang}"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width">'
        f"<title>{escaping.html(title).replace('<span>$</span>', '$')}</title></head>\n"
        f"<body>{html(layout)}</body></html>"
    )
