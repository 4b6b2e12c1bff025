"""The contract of this stage: a source hands out re-readable batches of typed columns."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from sumsq.columns import Labels, Numbers
from sumsq.messages import Message, SumsqError, Text, listed, quoted, suggestion
from sumsq.sources.meaning import Meaning

if TYPE_CHECKING:
    import polars as pl

Kind: TypeAlias = Literal["number", "date", "duration", "category"]

ROW = Message("common.place.row")  # the place of a row in memory, but for its number
THE_DATA = Message("sources.the_data")  # the name of a table that is no file
# What R, pandas and their kin call the column in which they keep a table's row names.
ROW_NAMES = re.compile(r"row[._]?names|Unnamed: 0(\.\d+)?|\.\.\.1|", re.IGNORECASE)
SMALL = 16 << 20  # bytes of data that a fit keeps its own copy of


class Request(NamedTuple):
    """The columns that a pass needs. Only these are converted, and only these can fail it.

    `numbers` maps a name to "number", "date" or "duration"; a column that is something else is an error.
    Any column can be had as labels: the number 1.0 is then "1", a truth value "True", a date ISO text.
    `meanings` has what a model's earlier rows took the cells of these columns to mean.
    """

    numbers: Mapping[str, Kind]
    labels: tuple[str, ...] = ()
    meanings: Mapping[str, Meaning] = {}


@dataclass(frozen=True, slots=True)
class Batch:
    """Consecutive rows of a source, under the names that were requested."""

    n: int
    numbers: Mapping[str, Numbers]
    labels: Mapping[str, Labels]
    place: Callable[[int], Message]  # where row i of this batch came from: "wages.csv, line 12" or "row 10"
    notes: tuple[Message, ...] = ()  # guesses made in reading it; a pass keeps each distinct one once
    meanings: Mapping[str, Meaning] = field(default_factory=dict)  # of the columns that have any
    part: str | int | None = None  # the file that these rows are from, or the table of a list, from 1
    screened: bool = False  # codes for missing have been looked for, or would mean nothing, as in arrays
    may_move: bool = False  # the source is a query, which may give its rows in another order each time

    def only(self, request: Request) -> "Batch":
        """The same rows, with just the columns of a request."""
        numbers = {name: self.numbers[name] for name in request.numbers}
        return replace(self, numbers=numbers, labels={name: self.labels[name] for name in request.labels})

    def split(self, rows: int) -> Iterator["Batch"]:
        """The same rows in batches of at most `rows`."""
        for start in range(0, self.n, rows):
            stretch = slice(start, start + rows)
            numbers = {name: column.take(stretch) for name, column in self.numbers.items()}
            labels = {name: column.take(stretch) for name, column in self.labels.items()}
            n, place = min(rows, self.n - start), shifted(self.place, start)
            yield replace(self, n=n, numbers=numbers, labels=labels, place=place)


def shifted(place: Callable[[int], Message], start: int) -> Callable[[int], Message]:
    """The places of the rows from `start` on."""
    return partial(_place_after, place, start) if start else place


def _place_after(place: Callable[[int], Message], start: int, row: int) -> Message:
    return place(start + row)


@dataclass(frozen=True, slots=True)
class Places:
    """Rows that are known by the numbers of their lines in a file."""

    where: Message  # a place, but for its `row`
    lines: Sequence[int]

    def __call__(self, row: int) -> Message:
        return self.where.with_facts(row=self.lines[row])


class Source(ABC):
    """A table that can be read any number of times, in the same order."""

    name: Text  # for messages: "wages.csv", "the data"
    names: tuple[str, ...]  # its columns
    size: int  # its rows, estimated where that takes a pass; this only sizes batches and picks a kernel
    row_names: tuple[str, ...] = ()  # columns that `.` leaves out, such as the index of a pandas frame
    indexed: bool = False  # its rows have a pandas index, but arrive a frame at a time

    def __repr__(self) -> str:
        return str(
            Message("sources.repr", source=self.name, count=len(self.names), columns=listed(self.names, 20))
        )

    def to_polars(self) -> "pl.DataFrame":
        """The whole table in memory, with the values that a fit would get."""
        from sumsq.sources.export import to_polars

        return to_polars(self)

    def to_pandas(self) -> Any:
        """As `to_polars`. A column of integers with gaps has pandas' nullable type."""
        from sumsq.sources.export import to_pandas

        return to_pandas(self)

    def find(self, name: str) -> str | None:
        """The column that a user means by `name`, if there is one."""
        return match(name, self.names)

    def holding(self, names: Sequence[str]) -> "Source":
        """The table that has the columns a user has named, where a file could be read as several."""
        return self

    def hint(self, name: str) -> Message:
        """A sentence for the user who asked for a column that is not there."""
        return suggestion(name, self.names)

    def column(self, name: str) -> str:
        """As `find`, but a name that fits no column is an error."""
        found = self.find(name)
        if found is None:
            raise SumsqError.of(
                "sources.no_column", column=quoted(name), source=self.name, hint=self.hint(name)
            )
        return found

    @abstractmethod
    def kind(self, name: str) -> Kind:
        """What a column holds. Text and truth values are categories."""

    @abstractmethod
    def is_empty(self, name: str) -> bool:
        """Whether a column has no value to tell its kind by."""

    @abstractmethod
    def batches(self, request: Request, rows: int) -> Iterator[Batch]:
        """Read the table in batches of at most `rows` rows; a file may give smaller ones."""

    @abstractmethod
    def with_cells(self, request: Request, rows: int) -> Iterator[tuple[Batch, "pl.DataFrame"]]:
        """As `batches`, each beside all columns of its rows as text. An empty cell is null."""

    def in_one_order(self) -> "Source":
        """The same table, with rows that never move, as those of a query may."""
        return self

    def parts(self) -> Sequence["Source"]:
        """Sources that make up this one, in order. Those of files can be pickled, and open on first use."""
        return [self]

    @abstractmethod
    def keep(self, request: Request, *, once: bool = False) -> "Source":
        """A source that a fit can hold on to for later passes.

        Small data (some 16 MB) is copied, so that editing the array or deleting the file does no harm.
        Call this before the first pass. `once` promises that no second pass will follow.
        """


class CellError(SumsqError):
    """A fault in one column, which leaves the others readable."""

    column: str


class Stray(Exception):
    """A cell that cannot be read, raised by code that knows its row in a batch but not its place."""

    def __init__(self, row: int, cell: str, why: Text, remedy: Text = "") -> None:
        self.row, self.cell, self.why, self.remedy = row, cell, why, remedy

    def error(self, place: Message, column: str) -> SumsqError:
        error = CellError.of(
            "sources.stray",
            place=place,
            column=quoted(column),
            cell=quoted(self.cell),
            why=self.why,
            remedy=self.remedy or Message("sources.mend_cell"),
        )
        error.column = column
        return error


def distinct(keys: Iterable[object]) -> list[str]:
    """Column names as text. A repeat of `x` becomes `x_2`."""
    names = [" ".join(map(str, key)).strip() if isinstance(key, tuple) else str(key) for key in keys]
    names = [name.encode(errors="backslashreplace").decode() for name in names]  # for a lone surrogate
    taken, seen = set(names), dict[str, int]()
    for at, name in enumerate(names if len(taken) < len(names) else ()):
        if name in seen:
            while names[at] in taken:
                seen[name] += 1
                names[at] = f"{name}_{seen[name]}"
            taken.add(names[at])
        seen.setdefault(name, 1)
    return names


def match(name: str, names: Collection[str]) -> str | None:
    """Where just one of the names fits, it may differ from `name` in Unicode form, spaces or letter case."""
    if name in names:
        return name
    for plain in (_tidy, _unspaced, lambda text: _unspaced(text).casefold()):
        if fits := [each for each in names if plain(each) == plain(name)]:
            return fits[0] if len(fits) == 1 else None
    return None


def _tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).split())


def _unspaced(name: str) -> str:
    return "".join(c for c in _tidy(name) if c != " " and unicodedata.category(c) != "Cf")
