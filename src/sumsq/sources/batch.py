"""What a pass asks of a source, and what it gets: batches of typed columns, or an error at a cell."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from sumsq.columns import Labels, Numbers
from sumsq.messages import Message, SumsqError, Text, quoted
from sumsq.sources.cells.meaning import Meaning

if TYPE_CHECKING:
    pass
Kind: TypeAlias = Literal["number", "date", "duration", "category"]
ROW = Message("common.place.row")  # the place of a row in memory, but for its number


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
