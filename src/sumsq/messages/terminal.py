"""Users' text as it may stand in a terminal."""

import unicodedata
from functools import cache


def printable(text: str) -> str:
    """Spell out control characters, so that a user's text cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in {"Cc", "Cf", "Cs"} else c for c in text)


def width(text: str) -> int:
    """The columns that text takes in a terminal: two for a Hangul syllable, none for a combining mark."""
    return len(text) if text.isascii() else sum(map(_columns, unicodedata.normalize("NFC", text)))


@cache
def _columns(letter: str) -> int:
    return (
        0
        if unicodedata.category(letter) in ("Mn", "Me")
        else 1 + (unicodedata.east_asian_width(letter) in "WF")
    )


def quoted(text: str, most: int = 60) -> str:
    """A name or a cell as it stands in a message."""
    return f"'{printable(text[:most])}{'…' * (len(text) > most)}'"
