"""What a table is about, and its title, headings and words in the language in use."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sumsq.messages import Message, Text, catalogue


class About(NamedTuple):
    """What a table knows beyond its cells."""

    kind: str = ""  # a key of [title] in tables.toml
    notes: tuple[Text, ...] = ()  # on how it was made, for any reader
    level: float | None = None  # of its intervals
    adjust: str = "none"
    keys: tuple[str, ...] = ()  # the columns that have the user's own names and values
    own: tuple[str, ...] = ()  # those that have the user's names, and figures to round
    title: str = ""  # the user's own
    remarks: tuple[Text, ...] = ()  # for its author, and so not for a document
    renamed: tuple[tuple[str, str], ...] = ()  # a user's name for a column, and the name that it had
    statistic: str = "t"  # or "z", under known errors

    def earlier_names(self, columns: Sequence[str]) -> dict[str, str]:
        """For those of some columns that were renamed, the first name, unless another column has it now."""
        renamed = {new: old for new, old in self.renamed if new in columns}
        names = [renamed.get(name, name) for name in columns]
        return {new: old for new, old in renamed.items() if names.count(old) == 1 and old not in columns}

    @property
    def caption(self) -> str:
        """What the table holds, and which intervals."""
        if not self.kind:
            return ""
        name = Message(f"tables.title.{self.kind}")
        names_its_intervals = self.kind in ("prediction", "confidence")
        if self.level is None or names_its_intervals:
            return str(name)
        return str(Message(f"tables.intervals.{self.adjust}", title=name, level=f"{100 * self.level:g}"))

    def footnotes(self, is_document: bool) -> Iterator[Text]:
        """The notes below the table. A document has no caption, so an adjustment is said among them."""
        if is_document and self.adjust != "none":
            yield f"{self.caption}."
        yield from dict.fromkeys((*self.notes, *(() if is_document else self.remarks)))

    def is_measured(self, column: str) -> bool:
        """Whether a column holds sumsq's own figures."""
        return column not in (*self.keys, *self.own, *NAMING) and _template(column, self.kind) is not None


NAMING = (
    "term",
    "contrast",
    "test",
    "formula",
    "constraint",
    "absorbed",
    "level",
    "response",
    "q",
    "row",
    "step",
    "piece",
    "change",
)


def _template(column: str, kind: str) -> str | None:
    if not kind:  # a frame of the user's own
        return None
    own, summary = catalogue("tables").templates, catalogue("summary").templates
    measure = summary.get(f"measures.{column}", [None])[0]
    found: str | None = own.get(f"{kind}.{column}") or own.get(f"heading.{column}") or measure
    return found


def heading(column: str, about: About = About("glance")) -> str:  # noqa: B008 - it is immutable
    """What a reader calls a column, or a measure of `glance`."""
    if column in (*about.keys, *about.own) or (template := _template(column, about.kind)) is None:
        return column
    share = "" if about.level is None else f"{100 * about.level:g}%"
    return template.format(share=share, statistic=about.statistic).strip()


def worded(text: str, column: str, about: About) -> str:
    """A cell in the language in use. In the frame itself and in CSV it is data, and stays in English."""
    if column in about.keys or not about.kind:
        return text
    if column == "status":
        english, local = (catalogue("summary", lang).table("status") for lang in ("en", None))
        words = {english[key]: local[key] for key in english}
        return re.sub(rf"(?:^|(?<=; ))({'|'.join(words)})(?=$|[:;] )", lambda match: words[match[1]], text)
    if (column, text) == ("term", "Intercept"):
        return catalogue("summary")("intercept")
    own_words, (word, opening, rest) = catalogue("tables").table(f"words.{about.kind}"), text.partition(" (")
    return str(own_words.get(re.sub(r"\W", "_", word), word)) + opening + rest
