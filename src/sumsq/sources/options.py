"""What a user can say about a file in place of a guess, and the limits on what is read."""

import codecs
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from sumsq.messages import Message, SumsqError, check_choice, quoted, suggestion

MAX_COLUMNS = 100_000
LONGEST_LINE = 16 << 20  # bytes, with any quoted line breaks
LARGEST_WORKBOOK = 1 << 30  # bytes, unpacked
MAX_CELLS = 50_000_000  # in the rectangle that holds a sheet's cells

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " ", "\\t": "\t"}
CHOICES = {
    "decimal": (".", ","),
    "dates": ("dmy", "mdy", "ymd", "none"),
    "totals": ("keep", "drop"),
    "codes": ("keep",),
    "levels": ("keep", "merge"),
}


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """How to read a file. None leaves a matter to the evidence in the file."""

    sep: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    skip: int | None = None
    header: int | None = None
    footer: int | None = None
    totals: str | None = None
    decimal: str | None = None
    dates: str | None = None
    missing: tuple[str, ...] | None = None
    codes: str | None = None
    levels: str | None = None

    def refuse(self, file: str, form: Message, *names: str) -> None:
        """An option that a file's format has no use for is an error."""
        for name in names:
            if getattr(self, name) is not None:
                raise SumsqError.of("text.idle_option", file=file, form=form, option=name)


def checked(given: Mapping[str, Any]) -> ReadOptions:
    """The user's options for reading, each in one form. An unknown name or a bad value is refused."""
    known = [field.name for field in fields(ReadOptions)]
    values = {name: value for name, value in given.items() if value is not None}
    for name, value in values.items():
        if name not in known:
            raise SumsqError.of("text.no_option", name=quoted(name), hint=suggestion(name, known))
        if name in CHOICES:
            check_choice(name, value, CHOICES[name])
        if name in {"skip", "header", "footer"} and not (isinstance(value, int) and value >= 0):
            raise SumsqError.of("text.bad_count", option=name, value=quoted(str(value)))
    if "sep" in values:
        sep = values["sep"] = SEPARATORS.get(str(values["sep"]), str(values["sep"]))
        if len(sep) != 1 or sep in '"\r\n':
            raise SumsqError.of("text.bad_sep", sep=quoted(sep))
    if "encoding" in values:
        try:
            "a".encode(str(values["encoding"]))
        except (LookupError, ValueError):
            name = quoted(str(values["encoding"]))
            raise SumsqError.of("text.no_encoding", name=name) from None
        values["encoding"] = codecs.lookup(values["encoding"]).name
    if "missing" in values:
        marks = values["missing"]
        values["missing"] = tuple(map(str, marks if isinstance(marks, list | tuple | set) else [marks]))
    return ReadOptions(**values)


def option(name: str, value: str | int) -> Message:
    """An option as a message offers it, for the command line and for Python."""
    word = f"'{value}'" if isinstance(value, str) and not value.isalnum() else value
    return Message("text.option", name=name, word=str(word), value=repr(value))


def check_width(columns: int, name: str) -> None:
    if columns > MAX_COLUMNS:
        raise SumsqError.of("text.too_wide", file=name, count=columns, limit=MAX_COLUMNS)
