"""A table as LaTeX that needs no package, and that fits an article's page: in smaller type, or in parts."""

import re
from collections.abc import Iterator, Sequence

from sumsq.present import escaping
from sumsq.present.numbers import hang, wrapped
from sumsq.present.tables.layout import INDENT, Cell, Extent, Row, TableLayout

RULES = ("toprule", "midrule", "bottomrule")  # of booktabs
# What sets each size, the digits that then fit an article's line of 345 pt, and those between two columns.
SIZES = (
    ("", 65, 2.4),
    (r"\small\setlength{\tabcolsep}{4pt}", 70, 1.8),
    (r"\footnotesize\setlength{\tabcolsep}{3pt}", 78, 1.5),
)
SMALLEST = (r"\scriptsize\setlength{\tabcolsep}{2pt}", 86, 1.0)  # only if it saves a split
MAX_LINES = 40  # of one tabular, which cannot break across pages


def latex(layout: TableLayout) -> str:
    def widths(table: TableLayout, padding: float) -> list[float]:
        return [extent.on_paper + padding for extent in table.extents]

    choices = [(layout, *size) for size in SIZES]
    choices += ((layout.tightened(), *size) for size in (SIZES[-1], SMALLEST))
    fitting = (choice for choice in choices if sum(widths(choice[0], choice[3])) <= choice[2])
    layout, setting, room, padding = next(fitting, choices[-2])
    tabulars = "\\par\\medskip\n".join(
        f"\\noindent{_tabular(panel, blocks, room)}"
        for panel in layout.panels(widths(layout, padding), room)
        for blocks in _pages(panel)
    )
    lines = ["".join(rf"\providecommand{{\{rule}}}{{\hline}}" for rule in RULES) + "%"]
    if layout.title:
        lines.append(rf"\noindent {escaping.latex(layout.title)}\par\nopagebreak\smallskip")
    lines.append(f"{{{setting}%\n{tabulars}}}" if setting else tabulars)
    lines += (
        f"\n\\nopagebreak\\smallskip\\noindent{{\\footnotesize {_text(note)}\\par}}" for note in layout.notes
    )
    whole = "\n".join(lines)
    return whole if not re.search("[가-힣]", whole) else f"% Hangul needs \\usepackage{{kotex}}\n{whole}"


def _pages(layout: TableLayout) -> Iterator[list[list[Row]]]:
    """The blocks for each page, under the header. A page ends only before a row that has a label."""
    header, *body = map(list, layout.blocks)
    blocks = [header]
    for block in body:
        blocks.append([])
        for row in block:
            if row[0].text and sum(map(len, blocks)) >= MAX_LINES:
                yield list(filter(None, blocks))
                blocks = [header, []]
            blocks[-1].append(row)
    yield blocks


def _tabular(layout: TableLayout, blocks: Sequence[Sequence[Row]], room: float) -> str:
    sides = "".join("r" if extent.figures else "l" for extent in layout.extents)
    across = min(sum(extent.on_paper + 2 for extent in layout.extents), room) - 2
    lines = [rf"\begin{{tabular}}{{{sides}}}"]
    for place, block in enumerate(blocks):
        lines.append(r"\midrule" if place else r"\toprule")
        for row in _with_labels_run_on(block, layout):
            if layout.spans(row):
                parts = wrapped(row[0].phrases, int(across), joint=", ")
                lines.append(rf"\multicolumn{{{layout.count}}}{{l}}{{{_stacked(row[0], parts, 'l')}}} \\")
            else:
                lines.append(" & ".join(map(_cell, row, layout.extents)) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])


def _with_labels_run_on(block: Sequence[Row], layout: TableLayout) -> Iterator[Row]:
    """Let a long label go on beside the figures below its own, and so leave no gap between those."""
    rest = ""
    for row, following in zip(block, [*block[1:], None], strict=True):
        label = row[0]._replace(text=rest) if rest else row[0]
        first, *others = wrapped(
            label.text.split(), int(layout.extents[0].on_paper) - INDENT * label.is_indented
        )
        has_room = (
            following and not following[0].text and not layout.spans(row) and label.text.startswith(first)
        )
        rest = label.text[len(first) :].strip() if others and has_room else ""
        yield label._replace(text=first) if rest else label, *row[1:]


def _cell(cell: Cell, extent: Extent) -> str:
    if cell.value is not None:
        stars = cell.stars and rf"\textsuperscript{{{escaping.latex(cell.stars).replace('{*}', '*')}}}"
        room = (extent.after - hang(cell.text)) / 2  # a digit is half an em
        return _signed(cell.text) + (rf"\makebox[{room:.3g}em][l]{{{stars}}}" if room else "")
    lines = wrapped(cell.text.split(), int(extent.on_paper) - INDENT * cell.is_indented)
    if extent.figures:
        return cell.text and rf"\multicolumn{{1}}{{c}}{{{_stacked(cell, lines, 'c')}}}"
    return r"\quad " * cell.is_indented + _stacked(cell, lines, "l")


def _signed(text: str) -> str:
    """Text in which a hyphen that starts a number is a minus."""
    return r"$-$".join(map(escaping.latex, re.split(r"(?:(?<![^\s(\[])|(?<=\de))-(?=\.?\d)", text)))


def _text(cell: Cell, line: str | None = None) -> str:
    return "".join(
        rf"\textit{{{span}}}" if is_italic else _signed(span) for span, is_italic in cell.spans(line)
    )


def _stacked(cell: Cell, lines: Sequence[str], side: str) -> str:
    """The lines of a cell's words, one above another."""
    joined = r"\\".join(_text(cell, line) for line in lines)
    return joined if len(lines) == 1 else rf"\begin{{tabular}}[t]{{@{{}}{side}@{{}}}}{joined}\end{{tabular}}"
