"""The message catalogues in `messages/`: one for each topic and language, and how their blanks are filled.

A blank is written as for `str.format`. In Korean, `{name:은}` also appends 은 or 는, to suit the name.
"""

import re
import tomllib
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from string import Formatter
from typing import Any

from sumsq.errors import Note, SumsqError, listed, quoted

LANGUAGES = ("en", "ko")
PARTICLES = {
    "은": "는",
    "이": "가",
    "을": "를",
    "과": "와",
    "으로": "로",
    "이고": "고",
}  # after a consonant: a vowel
# Digits, single letters and English words whose Korean reading ends in ㄹ, or in another consonant.
RIEUL = re.compile(r"([178]|\b[lr]|le?)$")
CONSONANT = re.compile(r"([036]|[mn]e?|ng|ck|[^aeiou][aeiou][bkpt])$")
LIKE = {
    "places": "place",
    **dict.fromkeys(("partners", "others", "terms", "constraints"), "columns"),
}  # in phrases


def particle(word: str, closed: str) -> str:
    """The form of a Korean particle that follows a word, given its form after a consonant.

    >>> particle("'경력'", "은"), particle("인구수", "이"), particle("1.27", "으로"), particle("x^2", "을")
    ('은', '가', '로', '를')
    """
    spoken = re.sub(r"[\W_]+$", "", unicodedata.normalize("NFC", word)).lower()
    if "가" <= spoken[-1:] <= "힣":
        final = (ord(spoken[-1]) - ord("가")) % 28
        rieul, other = final == 8, final not in (0, 8)
    else:
        rieul, other = bool(RIEUL.search(spoken)), bool(CONSONANT.search(spoken))
    return closed if other or (rieul and closed != "으로") else PARTICLES[closed]


class Filler(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec in PARTICLES:
            return f"{value}{particle(str(value), format_spec)}"
        return format(value, format_spec)


def filled(template: str, facts: Mapping[str, object]) -> str:
    return Filler().vformat(template, (), facts)


@dataclass(frozen=True, eq=False)
class Catalogue:
    lang: str
    messages: Mapping[str, Any]

    def __call__(self, key: str, /, **facts: object) -> str:
        return filled(self.messages[key], facts)


def check_language(lang: str) -> None:
    if lang not in LANGUAGES:
        raise SumsqError(f"lang is {quoted(str(lang))}. Choose from {listed(LANGUAGES)}.")


def catalogue(topic: str, lang: str) -> Catalogue:
    check_language(lang)
    return _read(topic, lang)


@cache
def _read(topic: str, lang: str) -> Catalogue:
    text = (files("sumsq.present") / "messages" / f"{topic}.{lang}.toml").read_text(encoding="utf-8")
    return Catalogue(lang, tomllib.loads(text))


def phrase(role: str, english: str, lang: str) -> str:
    """A piece of English that an earlier stage made, such as the place of a row, in another language."""
    if lang != "en":
        for pattern, replacement in catalogue("notes", lang).messages["phrases"].get(role, {}).items():
            english = re.sub(pattern, replacement, english)
    return english


def translated(note: Note, lang: str) -> str:
    """A note in another language. One that a newer sumsq saved, of an unknown kind, stays in English."""
    if lang == "en":
        return note
    facts = {
        name: phrase(LIKE.get(name, name), v, lang) if isinstance(v, str) else v
        for name, v in note.facts.items()
    }
    try:
        return catalogue("notes", lang)(note.kind, **facts)
    except KeyError:
        return note
