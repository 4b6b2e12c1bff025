"""The contract between a format and the table that is read from it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from sumsq.errors import Note

if TYPE_CHECKING:
    import polars as pl

Row: TypeAlias = list[str]
Cells: TypeAlias = "list[str] | pl.Series"


class Typed(str):
    """A number that the format stored as a number, so that its point is a decimal point in any country."""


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
class Piece:
    """Rows of the table's body, as the cells of some of its columns, by position."""

    lines: Sequence[int]
    columns: Mapping[int, Cells]


Shortcut: TypeAlias = Callable[[bytes, int], Piece | None]  # whole lines of UTF-8, and the first one's number


class Grid(ABC):
    """Rows of text, from the top of a file to its end."""

    name: str
    prefix: str  # of a place: "wages.csv, line "
    sep: str = ""  # of delimited text
    names: tuple[str, ...] | None = None  # where the format itself names the columns
    size: int  # rows, roughly

    @abstractmethod
    def notes(self) -> Iterator[Note]:
        """The guesses behind the rows that have been read."""

    @abstractmethod
    def chunks(self, shortcut: Shortcut | None = None) -> Iterator[Records | Piece]:
        """The rows, in order. The first chunk and the last are always `Records`."""
