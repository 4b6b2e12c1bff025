"""The language in use, its catalogue of sentences, and how their blanks are filled.

A blank is written as for `str.format`, and has three more kinds of format:

    {count:row was|rows were}   the first for a count of 1, and else the second
    {name:은}                   the name, then 은 or 는 to suit it; likewise the other Korean particles
    {places:; }                 for a tuple of facts: what stands between them, by default a space
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from string import Formatter
from typing import Any, NamedTuple

from sumsq.messages.korean import INTERCEPT, PARTICLES, particle

LANGUAGES = ("en", "ko")

_chosen: str | None = None  # by `set_language`, for the whole process
_speaking: ContextVar[str | None] = ContextVar("language", default=None)  # by one call's `lang=`


class Filler(Formatter):
    """Fills a template's blanks, with the three kinds of format that the module describes."""

    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, str) and "'Intercept'" in value and language() == "ko":
            value = value.replace("'Intercept'", f"'{INTERCEPT}'")
        if format_spec in PARTICLES:
            return f"{value}{particle(str(value), format_spec)}"
        if isinstance(value, tuple):
            return (format_spec or " ").join(self.format_field(part, "") for part in value)
        if "|" in format_spec:
            return format_spec.split("|")[bool(value != 1)]
        return format(value, format_spec)


def filled(template: str, facts: Mapping[str, object]) -> str:
    return Filler().vformat(template, (), facts)


class Catalogue(NamedTuple):
    """One topic's sentences in one language. The keys of a TOML table are joined to its name with a dot."""

    lang: str
    templates: Mapping[str, Any]

    def __call__(self, key: str, /, **facts: object) -> str:
        with speaking(self.lang):
            return filled(self.templates[key], facts)

    def table(self, name: str) -> dict[str, Any]:
        """The entries of one TOML table, under their own keys."""
        start = f"{name}."
        return {
            key.removeprefix(start): template
            for key, template in self.templates.items()
            if key.startswith(start)
        }


def catalogue(topic: str, lang: str | None = None) -> Catalogue:
    return _read(topic, language(lang))


@cache
def _read(topic: str, lang: str) -> Catalogue:
    import tomllib

    def flat(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
        for key, value in table.items():
            yield from flat(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]

    text = (Path(__file__).parent / lang / f"{topic}.toml").read_text(encoding="utf-8")
    return Catalogue(lang, dict(flat(tomllib.loads(text), "")))


def topics() -> list[str]:
    return sorted(path.stem for path in (Path(__file__).parent / "en").glob("*.toml"))


def language(lang: str | None = None) -> str:
    """`lang`, or else the language in use. SUMSQ_LANG may be a locale's name, such as ko_KR.UTF-8."""
    if lang := lang or _speaking.get() or _chosen:
        return lang
    asked = os.environ.get("SUMSQ_LANG", "")[:2].lower()
    return asked if asked in LANGUAGES else "en"


def choose(lang: str | None) -> None:
    global _chosen
    _chosen = lang


@contextmanager
def speaking(lang: str | None) -> Iterator[None]:
    """Use another language for a while, in this thread alone."""
    token = _speaking.set(language(lang))
    try:
        yield
    finally:
        _speaking.reset(token)
