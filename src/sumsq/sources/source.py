"""The contract of this stage: a source hands out re-readable batches of typed columns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from sumsq.columns import Labels, Numbers
from sumsq.errors import Note

Kind: TypeAlias = Literal["number", "date", "duration", "category"]


class Request(NamedTuple):
    """The columns that a pass needs. Only these are converted, and only these can fail it.

    `numbers` maps a name to "number", "date" or "duration"; a column that is something else is an error.
    Any column can be had as labels: the number 1.0 is then "1", a truth value "True", a date ISO text.
    """

    numbers: Mapping[str, Kind]
    labels: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Batch:
    """Consecutive rows of a source, under the names that were requested."""

    n: int
    numbers: Mapping[str, Numbers]
    labels: Mapping[str, Labels]
    place: Callable[[int], str]  # where row i of this batch came from: "wages.csv, line 12" or "row 10"
    notes: tuple[Note, ...] = ()  # guesses made in reading it; a pass keeps each distinct one once


class Source(ABC):
    """A table that can be read any number of times, in the same order."""

    name: str  # for messages: "wages.csv", "the data"
    names: tuple[str, ...]  # its columns
    size: int  # its rows, estimated where that takes a pass; this only sizes batches and picks a kernel

    def find(self, name: str) -> str | None:
        """The column that a user means by `name`, if there is one."""
        return name if name in self.names else None

    @abstractmethod
    def kind(self, name: str) -> Kind:
        """What a column holds. Text and truth values are categories."""

    @abstractmethod
    def batches(self, request: Request, rows: int) -> Iterator[Batch]:
        """Read the table in batches of at most `rows` rows; a file may give smaller ones."""

    @abstractmethod
    def keep(self, request: Request) -> "Source":
        """A source that a fit can hold on to for later passes.

        Small data (some 16 MB) is copied, so that editing the array or deleting the file does no harm.
        """
