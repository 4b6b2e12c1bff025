"""The contract between a format and the table that is read from it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from sumsq.messages import Message

if TYPE_CHECKING:
    import polars as pl

Row: TypeAlias = list[str]
# The wanted columns by position: "integer", "float", or None for text.
Plan: TypeAlias = Mapping[int, str | None]
Cells: TypeAlias = "list[str] | pl.Series"

RULE = re.compile(r"(?=.*[-=_]{3})[-=_:+| ]*|```\w*")  # drawn under a header, or a fence around a table


def is_blank(row: Row) -> bool:
    return not "".join(row).strip()


def is_rule(row: Row) -> bool:
    return RULE.fullmatch("".join(row).strip()[:5000]) is not None and "-" not in map(str.strip, row)


def filled(row: Row) -> list[int]:
    """The positions of the cells that are not blank."""
    return [at for at, cell in enumerate(row) if cell.strip()]


class Typed(str):
    """A number that the format stored as a number, so that its point is a decimal point in any country.

    One that a workbook shows as a percentage is written as shown, with all its digits: 13.1%.
    """

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Records:
    """Rows as they stand in the file, each with the number of the line on which it starts."""

    lines: Sequence[int]
    rows: list[Row]
    last: bool = False  # nothing follows them
    unended: bool = False  # the file stops in the last of them, without a line end

    def __getitem__(self, rows: slice) -> "Records":
        return Records(self.lines[rows], self.rows[rows])

    def __add__(self, later: "Records") -> "Records":
        return Records([*self.lines, *later.lines], self.rows + later.rows, later.last, later.unended)


@dataclass(frozen=True, slots=True)
class Chunk:
    """Rows of the table's body, as the cells of some of its columns, by position."""

    lines: Sequence[int]
    columns: Mapping[int, Cells]


Shortcut: TypeAlias = Callable[[bytes], Chunk | None]  # splits whole lines of UTF-8, if they are all plain


class Grid(ABC):
    """Rows of text, from the top of a file to its end."""

    name: str
    where: Message  # the place of a row, but for its number
    sep: str = ""  # of delimited text
    quotes_first: bool = False  # its rows start with a quoted cell
    names: tuple[str, ...] | None = None  # where the format itself names the columns
    sheets: tuple[str, ...] = ()  # its own, and then the others of its file
    size: int  # rows, roughly
    percents_since: int = 1  # the first format of model for which a number shown as 13.1% is 13.1

    def place(self, line: int) -> Message:
        return self.where.with_facts(row=line)

    def hint(self, name: str) -> Message | None:
        """Why a column may seem to be absent."""
        return None

    def others(self) -> Iterator["Grid"]:
        """The other sheets that the user may have meant."""
        return iter(())

    @abstractmethod
    def notes(self) -> Iterator[Message]:
        """The guesses behind the rows that have been read."""

    @abstractmethod
    def chunks(self, shortcut: Shortcut | None = None) -> Iterator[Records | Chunk]:
        """The rows, in order. The first chunk and the last are always `Records`."""
