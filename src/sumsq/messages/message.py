"""A sentence as a key and its facts. It becomes text when it is shown, in the language of that moment."""

import math
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias, cast

from sumsq.messages.catalogue import catalogue
from sumsq.messages.terminal import quoted

JOINED = "common.sentences"


class Message:
    """The key is a topic and a name in its file: "notes.perfect" is `perfect` in `en/notes.toml`.

    A note whose name is in its file's table `[warning]` says that the result differs from what was asked
    for, so it is a Python warning too.

    >>> str(Message("notes.warning.weightless", count=3))
    '3 rows were left out for a weight of zero.'
    """

    __slots__ = ("facts", "key")

    def __init__(self, key: str, /, **facts: "Fact") -> None:
        self.key, self.facts = key, facts

    def text(self, lang: str | None = None) -> str:
        topic, _, name = self.key.partition(".")
        return catalogue(topic, lang)(name, **self.facts)

    def with_facts(self, **facts: "Fact") -> "Message":
        return Message(self.key, **self.facts | facts)

    def parts(self) -> "Iterator[Message]":
        """Itself, and every message among its facts, at any depth."""
        yield self
        for fact in self.facts.values():
            for part in fact if isinstance(fact, tuple) else (fact,):
                if isinstance(part, Message):
                    yield from part.parts()

    def sentences(self) -> "Iterator[Message]":
        """Those that were `joined` to make it, at any depth; or else itself."""
        if self.key != JOINED:
            yield self
            return
        for part in cast(tuple[Message, ...], self.facts["sentences"]):
            yield from part.sentences()

    @property
    def is_warning(self) -> bool:
        return ".warning." in self.key

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"Message({self.key!r}, **{self.facts!r})"

    def __eq__(self, other: Any) -> bool:
        return isinstance(other, Message) and (self.key, self.facts) == (other.key, other.facts)

    def __hash__(self) -> int:
        return hash((self.key, frozenset(self.facts.items())))


Text: TypeAlias = str | Message
Fact: TypeAlias = Text | int | float | tuple[Text, ...]


def listed(names: Iterable[str], most: int = 8) -> Text:
    """Quoted names with commas between them, cut short after `most` if that spares two or more."""
    every = list(names)
    most += len(every) == most + 1
    shown = ", ".join(map(quoted, every[:most]))
    return Message("common.and_more", shown=shown, count=len(every) - most) if len(every) > most else shown


def nearest_names(name: str, names: Iterable[str]) -> list[str]:
    """The names that a mistaken one may stand for."""
    import difflib

    # Decomposed, a Hangul syllable with one wrong letter is still near.
    plain = {unicodedata.normalize("NFKD", name).casefold(): name for name in names}
    near = difflib.get_close_matches(unicodedata.normalize("NFKD", name[:200]).casefold(), plain, n=3)
    # Dropping arithmetic, as from 1/conc^2 to conc, would mend no slip but change the meaning.
    signs = set(name) & set("/^*+")
    return [plain[candidate] for candidate in near if signs <= set(candidate)]


def joined(*sentences: Message) -> Message:
    return Message(JOINED, sentences=sentences)


def suggestion(name: str, names: Iterable[str]) -> Message:
    """A sentence that offers the names nearest to a mistaken one, or else all of them."""
    every = list(names)
    if near := nearest_names(name, every):
        return Message("common.did_you_mean", names=tuple(map(quoted, near)))
    return Message("common.choose_from", names=listed(every, 12))


def roughly(multiple: float) -> str:
    """A ratio to three digits, as it stands in a sentence.

    >>> roughly(7.254), roughly(1204.5), roughly(3.5e21)
    ('7.25', '1,200', '3.5×10^21')
    """
    if math.isinf(multiple):
        return "∞"
    short = f"{multiple:.3g}"
    return f"{float(short):,.15g}" if multiple < 1e12 else short.replace("e+", "×10^")
