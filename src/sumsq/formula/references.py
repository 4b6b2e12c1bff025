"""The level of a category that a text in a formula names, as in `ref=` or a condition."""

import math
from collections.abc import Collection, Sequence

from sumsq.messages import SumsqError, quoted, suggestion
from sumsq.sources.cells.levels import first_day, normal_level


def spelling_among(text: str, levels: Collection[str]) -> str:
    """A text as a cell of it would be spelled among some levels: tidy, and with TRUE as True."""
    plain = normal_level(text)
    truth = plain.title() if plain.title() in ("True", "False") else plain
    return next((spelling for spelling in (text, plain, truth) if spelling in levels), plain)


def level_named(name: str, levels: Sequence[str], reference: str) -> str:
    """Find the level that a text names: by its spelling, or else by its value. Naming none is an error."""
    text = spelling_among(reference, levels)
    fits = [level for level in levels if level == text] or [
        level
        for level in levels
        if number(level) == number(text) or level == text.title() or first_day(level) == first_day(text)
    ]
    if not fits:
        raise SumsqError.of(
            "fit.no_level", name=quoted(name), level=quoted(reference), offer=suggestion(reference, levels)
        )
    return fits[0]


def number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
