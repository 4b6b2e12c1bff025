"""A comparison in the style of the APA, as theses have it: each model's terms, and below them its measures.

The steps of a hierarchy stand one under another, so that the table fits an upright page.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from sumsq.messages import catalogue
from sumsq.present.numbers import degrees, published_probability
from sumsq.present.tables.compared import Compared, Entry
from sumsq.present.tables.layout import Cell, Row, TableLayout
from sumsq.present.tables.terms import SharedTerm

FIGURES = ("std_error", "std_coef", "statistic", "p_value", "vif")
MEASURES = ("n", "r2", "adj_r2", "within_r2", "pseudo_r2", "f", "r2_change", "f_change", "durbin_watson")
DECIMALS = 3


def layout(compared: Compared, is_titled: bool) -> TableLayout:
    """`is_titled` says whether a model that stands alone has a name of the author's."""
    say, places = catalogue("compare"), range(len(compared.fits))
    names = ["estimate"]
    names += (
        name
        for name in FIGURES
        if any(compared.cell(term, place, name).text for term in compared.terms for place in term.places)
    )
    header = (
        Cell(say("apa.term")),
        *(Cell(say(f"apa.{name}", statistic=compared.statistic_name), has_symbols=True) for name in names),
    )
    responses, settings, *measures = compared.entries
    # A reader takes classical errors for granted, and what all the models share is said once, in the note.
    settings = [entry for entry in (*responses, *settings) if not _is_classical(entry)]
    shared = [entry for entry in settings if entry.name and len(set(entry.cells)) == 1]
    blocks: list[list[Row]] = [[header]]
    for place in places:
        title: list[Row] = [(Cell(compared.titles[place]),)] if is_titled or len(places) > 1 else []
        said = [_setting(entry, place) for entry in settings if entry not in shared]
        figures = [_measure(compared, entry, place) for block in measures for entry in block]
        lines = [
            Cell(", ".join(filter(None, said))),
            Cell(", ".join(filter(None, figures)), has_symbols=True),
        ]
        blocks.append([*title, *_terms(compared, place, names), *((line,) for line in lines if line.text)])
    has_stars = "statistic" in names
    legend = compared.legend(has_stars, lambda level: _bounded(f"{level:g}"))
    in_common = [f"{_setting(entry, 0)}." for entry in shared]
    notes = [Cell(" ".join([say("apa.note"), *in_common]))] if shared else []
    notes += map(Cell, compared.notes)
    if legend:
        notes.append(Cell(legend, has_symbols=True))
    starred = [names.index("statistic") + 1] if has_stars else []
    return TableLayout(blocks=list(filter(None, blocks)), starred=starred, title=compared.title, notes=notes)


def _is_classical(entry: Entry) -> bool:
    return entry.name == "errors" and {*entry.cells} == {Cell(catalogue("summary")("classical"))}


def _bounded(text: str) -> str:
    """A figure that cannot exceed 1 has no zero before its point."""
    return re.sub(r"(?<!\d)0(?=\.)", "", text)


def _setting(entry: Entry, place: int) -> str:
    text = entry.cells[place].text
    return text and f"{entry.label}{' =' if ':' in entry.label else ':'} {text}"


def _measure(compared: Compared, entry: Entry, place: int) -> str:
    """A measure as it stands in a line, such as "F(2, 97) = 6.52 (p = .002)"."""
    cell, label = entry.cells[place], entry.label
    if not cell.text or (entry.name and cell.value is None):
        return ""
    text = _bounded(cell.text) if re.search("r2($|_)|p_value", entry.name) else cell.text
    found = compared.measured[place].get(entry.name)
    if found and (test := found.test):
        freedom = (degrees(df).replace(",", "") for df in (test.df, test.df_residual) if df is not None)
        label += f"({', '.join(freedom)})"
        text += f" (p {_related(_bounded(published_probability(test.p_value)))})"
    return f"{'N' if label == 'n' else label} {_related(text)}"


def _related(text: str) -> str:
    return text if text.startswith("<") else f"= {text}"


def _terms(compared: Compared, place: int, names: Sequence[str]) -> Iterator[Row]:
    """The rows of one model's terms. The levels of a category stand under its name and its reference."""
    say, label = catalogue("compare"), compared.label

    def category(term: SharedTerm) -> str | None:
        column = term.columns[place]
        return column.term.name if len(column.term.pieces) == 1 and term.references else None

    for name, group in groupby((term for term in compared.terms if place in term.places), category):
        terms = list(group)
        if name is None:
            labelled = [(Cell(label.of_term(term, tells_apart=False)), term) for term in terms]
        elif len(terms) == 1:
            references = tuple(terms[0].references.values())
            words = say("against", label=label.of_term(terms[0], tells_apart=False), references=references)
            labelled = [(Cell(words), terms[0])]
        else:
            words = say("against", label=label(name), references=tuple(terms[0].references.values()))
            yield Cell(words), *[Cell()] * len(names)
            labelled = [
                (Cell(label.own(term) or term.column.levels[name], is_indented=True), term) for term in terms
            ]
        for first, term in labelled:
            yield first, *(_figure(compared, term, place, name) for name in names)
            for below in compared.below:
                if (cell := compared.under(term, place, below)).text:
                    yield Cell(), cell, *[Cell()] * (len(names) - 1)


def _figure(compared: Compared, term: SharedTerm, place: int, name: str) -> Cell:
    cell = compared.cell(term, place, name)
    if name == "statistic":
        return cell._replace(stars=compared.stars_of(compared.value(term, place, "p_value")))
    return cell._replace(text=_bounded(cell.text)) if name in ("std_coef", "p_value") else cell
