"""What sumsq says to its users: errors, warnings and notes."""

import difflib
import sys
import unicodedata
import warnings
from collections.abc import Iterable


class SumsqError(ValueError):
    """Bad input. The message gives the cause, the place and the remedy."""


class NotOffered(SumsqError, AttributeError):
    """Something that one kind of model has was asked of another."""


class SumsqWarning(UserWarning):
    """A result that differs from what was asked for: rows left out, an aliased term, no convergence."""


class Note(str):
    """An English sentence about a fit that keeps its kind and its facts, so that it can be translated.

    >>> note = Note.of("missing", "{count} rows were left out.", count=3)
    >>> note, note.kind, note.facts
    ('3 rows were left out.', 'missing', {'count': 3})
    """

    kind: str
    facts: dict[str, str | int | float]

    @classmethod
    def of(cls, kind: str, template: str, /, **facts: str | int | float) -> "Note":
        note = cls(template.format(**facts))
        note.kind, note.facts = kind, facts
        return note


def warn(message: str, category: type[Warning] = SumsqWarning) -> None:
    """A warning that points at the user's own line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "sumsq":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def printable(text: str) -> str:
    """Spell out control characters, so that a user's text cannot steer a terminal."""
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in {"Cc", "Cf", "Cs"} else c for c in text)


def width(text: str) -> int:
    """The columns that text takes in a terminal: two for a Hangul syllable, none for a combining mark."""
    if text.isascii():
        return len(text)
    letters = (c for c in unicodedata.normalize("NFC", text) if unicodedata.category(c) not in ("Mn", "Me"))
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in letters)


def quoted(text: str, most: int = 60) -> str:
    """A name or a cell as it stands in a message."""
    return f"'{printable(text[:most])}{'…' * (len(text) > most)}'"


def listed(names: Iterable[str], most: int = 8) -> str:
    """Quoted names with commas between them, cut short after `most`."""
    every = list(names)
    shown = ", ".join(map(quoted, every[:most]))
    return shown + (f" and {len(every) - most:,} more" if len(every) > most else "")


def suggestion(name: str, names: Iterable[str]) -> str:
    """A sentence that offers the names nearest to a mistaken one, or else all of them."""
    # Decomposed, a Hangul syllable with one wrong letter is still near.
    plain = {unicodedata.normalize("NFKD", each).casefold(): each for each in names}
    near = difflib.get_close_matches(unicodedata.normalize("NFKD", name[:200]).casefold(), plain, n=3)
    if near:
        return f"Did you mean {' or '.join(quoted(plain[each]) for each in near)}?"
    return f"Choose from {listed(plain.values(), 12)}."
