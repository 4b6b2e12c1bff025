"""The contract of this stage: a source hands out re-readable batches of typed columns."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from sumsq.messages import Message, SumsqError, Text, listed, quoted, suggestion
from sumsq.sources.batch import Batch, Kind, Request
from sumsq.sources.names import match

if TYPE_CHECKING:
    import polars as pl


THE_DATA = Message("sources.the_data")  # the name of a table that is no file
MAX_COPIED_BYTES = 16 << 20  # bytes of data that a fit keeps its own copy of


class Source(ABC):
    """A table that can be read any number of times, in the same order."""

    name: Text  # for messages: "wages.csv", "the data"
    names: tuple[str, ...]  # its columns
    size: int  # its rows, estimated where that takes a pass; this only sizes batches and picks a kernel
    row_names: tuple[str, ...] = ()  # columns that `.` leaves out, such as the index of a pandas frame
    sheets: Sequence[str] = ()  # of a workbook: the one that is read, and then the others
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

    def omission(self) -> Hashable:
        """A key for the rows that are left out as totals, which may depend on the columns that are named."""
        return None

    def hint(self, name: str) -> Message:
        """A sentence for the user who asked for a column that is not there."""
        return suggestion(name, self.names)

    def column(self, name: str) -> str:
        """As `find`, but a name that fits no column is an error."""
        column = self.find(name)
        if column is None:
            raise SumsqError.of(
                "sources.no_column", column=quoted(name), source=self.name, hint=self.hint(name)
            )
        return column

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

    @property
    def is_spread(self) -> bool:
        """Whether the workers of a cluster keep its rows."""
        return False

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
