"""A comparison as text, Markdown, LaTeX, HTML or CSV. Figures line up on their points; words are centred."""

import io
from collections.abc import Iterator
from csv import writer

from sumsq.messages import printable, width
from sumsq.present import escaping
from sumsq.present.numbers import hang, on_the_point, padded, wrapped
from sumsq.present.summary import COLUMNS
from sumsq.present.tables.layout import Cell, Extent, TableLayout

RULES = ("toprule", "midrule", "bottomrule")  # of booktabs


def text(layout: TableLayout) -> str:
    def centred(column: tuple[Cell, ...]) -> list[str]:
        figures = iter(on_the_point([c.text + printable(c.stars) for c in column if c.value is not None]))
        cells = [printable(c.text) if c.value is None else next(figures) for c in column]
        room = max(map(width, cells))
        return [padded(" " * ((room - width(cell)) // 2) + cell, room) for cell in cells]

    labels = [printable(label) for block in layout.lines for label, _ in block]
    room = max(map(width, labels))
    columns = [padded(label, room) for label in labels], *map(centred, layout.columns)
    rows = ["  ".join(row) for row in zip(*columns, strict=True)]
    rule, lines, remaining = "-" * width(rows[0]), list[str](), iter(rows)
    for block in layout.lines:
        lines += [*(next(remaining).rstrip() for _ in block), rule]
    lines += [line for note in layout.notes for line in wrapped(note.split(), max(len(rule), COLUMNS))]
    return "\n".join(lines)


def markdown(layout: TableLayout) -> str:
    first, *rest = (
        f"| {' | '.join(map(escaping.markdown, [label, *(cell.text + cell.stars for cell in cells)]))} |"
        for block in layout.lines
        for label, cells in block
    )
    rule = "|:--|" + "--:|" * len(layout.titles)
    return "\n".join([first, rule, *rest, *(f"\n{escaping.markdown(note)}" for note in layout.notes)])


def latex(layout: TableLayout) -> str:
    def written(cell: Cell, extent: Extent) -> str:
        if cell.value is None:
            return cell.text and rf"\multicolumn{{1}}{{c}}{{{escaping.latex(cell.text)}}}"
        stars = cell.stars and rf"\textsuperscript{{{escaping.latex(cell.stars).replace('{*}', '*')}}}"
        room = (extent.after - hang(cell.text)) / 2  # a digit is half an em
        return cell.text.replace("-", "$-$") + (rf"\makebox[{room:.3g}em][l]{{{stars}}}" if room else "")

    lines = ["".join(rf"\providecommand{{\{rule}}}{{\hline}}" for rule in RULES) + "%"]
    lines.append(rf"\begin{{tabular}}{{l{'r' * len(layout.titles)}}}")
    for at, block in enumerate(layout.lines):
        lines.append(r"\midrule" if at else r"\toprule")
        lines += [
            " & ".join([escaping.latex(label), *map(written, cells, layout.extents)]) + r" \\"
            for label, cells in block
        ]
    notes = (f"\n{{\\footnotesize {escaping.latex(note)}\\par}}" for note in layout.notes)
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", *notes])


def html(layout: TableLayout) -> str:
    def written(cell: Cell, extent: Extent, tag: str) -> str:
        if cell.value is None:
            return f'<{tag} style="text-align:center;padding:0.1em 1ch">{escaping.html(cell.text)}</{tag}>'
        margin = 1 + (extent.whole - extent.before - extent.after) / 2
        room = margin + extent.after - hang(cell.text)
        # Stars take no room of their own, but hang into the padding.
        stars = (
            cell.stars
            and f'<sup style="display:inline-block;width:0;line-height:0">{escaping.html(cell.stars)}</sup>'
        )
        return f'<td style="{escaping.FIGURES};padding:0.1em {room:.3g}ch 0.1em 1ch">{cell.text}{stars}</td>'

    def blocks() -> Iterator[str]:
        for at, block in enumerate(layout.lines):
            group, tag = ("tbody", "td") if at else ("thead", "th")
            yield f'<{group} style="border-top:{1 if at else 2}px solid">'
            for label, cells in block:
                yield f'<tr><th style="text-align:left;font-weight:normal">{escaping.html(label)}</th>'
                yield from (written(*pair, tag) for pair in zip(cells, layout.extents, strict=True))
                yield "</tr>"
            yield f"</{group}>"

    notes = "".join(f'<p style="font-size:smaller">{escaping.html(note)}</p>' for note in layout.notes)
    opening = '<table style="border-collapse:collapse;border-bottom:2px solid">'
    return f"{escaping.OPENING}{opening}{''.join(blocks())}</table>{notes}</div>"


def page(layout: TableLayout) -> str:
    """The HTML as a file of its own."""
    title = escaping.html(", ".join(dict.fromkeys(cell.text for cell in layout.blocks[0][1].cells)))
    return (
        f'<html lang="{layout.lang}"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width">'
        f"<title>{title.replace('<span>$</span>', '$')}</title></head>\n<body>{html(layout)}</body></html>"
    )


def csv(layout: TableLayout) -> str:
    """Three columns for each model, with every digit. A spreadsheet would read (0.25) as negative."""

    def written(cell: Cell) -> str:
        return escaping.csv(cell.text) if cell.value is None else repr(cell.value)

    rows = writer(file := io.StringIO(), lineterminator="\n")
    names = (f"{title} {part}" for title in layout.titles for part in ("estimate", "std_error", "stars"))
    rows.writerow(["term", *map(escaping.csv, names)])
    for entry in [entry for block in layout.blocks for entry in block][1:]:
        pairs = zip(entry.cells, entry.errors or [Cell()] * len(entry.cells), strict=True)
        cells = (text for b, e in pairs for text in (written(b), written(e), escaping.csv(b.stars)))
        rows.writerow([escaping.csv(entry.label), *cells])
    rows.writerows([escaping.csv(note), *[""] * 3 * len(layout.titles)] for note in layout.notes)
    return file.getvalue().removesuffix("\n")
