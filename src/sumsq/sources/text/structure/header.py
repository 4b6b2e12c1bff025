"""Makes column names from the rows of a header."""

import re
import unicodedata
from collections.abc import Collection, Sequence

from sumsq.sources.text.grids.grid import Row
from sumsq.sources.text.notation.numerals import CURRENCY, MEASURE
from sumsq.sources.text.notation.spelling import is_mark
from sumsq.sources.text.structure.remarks import is_sentence

SYMBOL = (
    "([kMGmcnµμud]?([gmsLlVAWJNK]|Hz|Pa|mol|Wh|bar|Ω|ohm|eV|cal|B)"
    "|[htd]|ha|hrs?|min|sec|in|ft|mi|oz|psi|rpm|°?[CF]|yrs?|mo|dy|mn)"
)
WORDS = (
    "units?|count|number|n|no|percent|pct|ratio|index|score|points|years?|months?|weeks?|days?|hours?"
    "|minutes?|seconds?|persons?|people|pcs|dollars?|euros?|won|thousands?|millions?|billions?|tonnes?|tons?"
    "|met(er|re)s?|deg(rees?)? ?[CFT]?|volts?|amps?|watts?|mph|mpg|hp|ppb|dB|YYYY.*|hh:mm.*|UTC"
    "|단위|[천만]?[명개건톤]|백만원|[년월일회점대호]|시간|가구|세대"
)
UNIT = re.compile(
    rf"[(\[].*[)\]]|{CURRENCY.pattern}|{MEASURE.pattern}|(?i:{WORDS})|{SYMBOL}(\^?[23²³])?|[^\s\d/]{{1,6}}/[^\s/]{{1,6}}"
)


def normal_name(cell: str) -> str:
    """A header's cell with composed letters, and single spaces between its words."""
    return " ".join(unicodedata.normalize("NFC", cell).replace("\ufeff", "").split())


def is_units(row: Row, valued: Collection[int]) -> bool:
    """Whether most of a row's cells over the columns of values are units, and none is a number."""
    cells = [row[at].strip() for at in valued if at < len(row) and not is_mark(row[at])]
    units = [
        cell for cell in cells if UNIT.fullmatch(cell) and not re.fullmatch(r"\([^a-z]*\d[.,\d]*\)", cell)
    ]
    return (
        bool(units)
        and 2 * len(units) > len(cells)
        and not any(re.match(r"[-+.$]?\d", cell) for cell in cells)
    )


def naming_rows(header: Sequence[Row]) -> list[Row]:
    """A header without the rows that only describe its columns, as questions do under Q1 and Q2."""
    top = [cell.strip() for cell in header[0]] if header else []
    described = (cell.strip() for row in header[1:] for cell in row)
    is_complete = all(top) and len(set(top)) == len(top)
    if is_complete and any(
        is_sentence(cell) or cell.endswith("?") or cell.startswith('{"') for cell in described
    ):
        return list(header[:1])
    return list(header)


def column_names(header: Sequence[Row], width: int, comment: str = "#") -> list[str]:
    """Each column's name: its cells from the top down, without repeats.

    A group's name spreads over blanks after it.
    """
    rows = [[normal_name(cell) for cell in row[:width]] + [""] * (width - len(row)) for row in header]
    if (
        len(rows) == 1
        and (bare := re.fullmatch(rf"{comment}+ ?(?!of )([^ ].*)", rows[0][0]))
        and bare[1] != "#"
    ):
        rows[0][0] = bare[1]
    for level, row in enumerate(rows[:-1]):
        divided = [any(lower[at] for lower in rows[level + 1 :]) for at in range(width)]
        for at in range(1, width):
            same_group = all(upper[at] == upper[at - 1] for upper in rows[:level])
            if not row[at] and divided[at] and divided[at - 1] and same_group:
                row[at] = row[at - 1]
    return [" ".join(dict.fromkeys(row[at] for row in rows if row[at])) for at in range(width)]
