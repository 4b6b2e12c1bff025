"""A comparison as economics journals lay it out, with a column for each model; and the same as CSV."""

import math
from collections.abc import Iterator

from sumsq.messages import printable
from sumsq.present.tables.compared import Compared
from sumsq.present.tables.layout import Cell, Row, TableLayout
from sumsq.present.tables.terms import SharedTerm

MEASURES = ("n", "r2", "adj_r2", "within_r2", "pseudo_r2", "rmse", "aic", "bic", "first_stage_f")


def layout(compared: Compared) -> TableLayout:
    responses, *others = (
        [(Cell(entry.label), *entry.cells) for entry in block] for block in compared.entries
    )
    header = [(Cell(), *map(Cell, compared.titles)), *responses]
    terms = [row for term in compared.terms for row in _rows(compared, term)]
    has_stars = any(
        not math.isnan(compared.value(term, place, "p_value"))
        for term in compared.terms
        for place in term.places
    )
    notes = filter(None, [compared.legend(has_stars), *compared.notes])
    return TableLayout(
        blocks=list(filter(None, [header, terms, *others])),
        starred=range(1, len(compared.fits) + 1),
        title=compared.title,
        notes=list(map(Cell, notes)),
    )


def _estimate(compared: Compared, term: SharedTerm, place: int) -> Cell:
    stars = compared.stars_of(compared.value(term, place, "p_value"))
    return compared.cell(term, place, "estimate")._replace(stars=stars)


def _rows(compared: Compared, term: SharedTerm) -> Iterator[Row]:
    places = range(len(compared.fits))
    yield Cell(compared.label.of_term(term)), *(_estimate(compared, term, place) for place in places)
    for name in compared.below:
        cells = [compared.under(term, place, name) for place in places]
        if any(cell.text for cell in cells):
            yield Cell(), *cells


def records(compared: Compared, notes: list[str]) -> list[list[str]]:
    """Each figure of each model in a column of its own, since a spreadsheet reads (0.25) as negative."""

    def written(cell: Cell) -> str:
        return printable(cell.text) if cell.value is None else repr(cell.value)

    names = [
        end
        for name in compared.figures
        for end in (("conf_low", "conf_high") if name == "conf_int" else [name])
    ]
    names, places = list(dict.fromkeys(names)), range(len(compared.fits))
    parts = ("estimate", *names, "stars")
    rows = [["term", *(printable(f"{title} {part}") for title in compared.titles for part in parts)]]

    def add(label: str, cells: list[Cell], figures: list[list[Cell]]) -> None:
        groups = (
            [written(cell), *map(written, more), cell.stars]
            for cell, more in zip(cells, figures, strict=True)
        )
        rows.append([printable(label), *(text for group in groups for text in group)])

    responses, *others = compared.entries
    blanks = [[Cell()] * len(names)] * len(places)
    for entry in responses:
        add(entry.label, list(entry.cells), blanks)
    for term in compared.terms:
        figures = [[compared.cell(term, place, name) for name in names] for place in places]
        add(compared.label.of_term(term), [_estimate(compared, term, place) for place in places], figures)
    for entry in (entry for block in others for entry in block):
        add(entry.label, list(entry.cells), blanks)
    for note in notes:
        add(note, [Cell()] * len(places), blanks)
    return rows
