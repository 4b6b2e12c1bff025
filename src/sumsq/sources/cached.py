"""Sources that stand in front of another, and the one that keeps a copy of small data for later passes."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from copy import copy as duplicate
from typing import TYPE_CHECKING

from sumsq.messages import Message, Text
from sumsq.sources.batch import Batch, Kind, Request
from sumsq.sources.scratch import Recording
from sumsq.sources.source import MAX_COPIED_BYTES, Source

if TYPE_CHECKING:
    import polars as pl


class Rereadable(Source):
    """A source that reads its rows anew for each pass."""

    def keep(self, request: Request, *, once: bool = False) -> Source:
        return self if once else Cached(self, MAX_COPIED_BYTES)


class Relay(Rereadable):
    """Passes every question on to another source, which need not be open before the first one."""

    _inner: Source  # where `inner` is kept, unless `holding` is overridden

    @property
    @abstractmethod
    def inner(self) -> Source: ...

    @property
    def name(self) -> Text:  # type: ignore[override]
        return self.inner.name

    @property
    def names(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.inner.names

    @property
    def size(self) -> int:  # type: ignore[override]
        return self.inner.size

    @property
    def row_names(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.inner.row_names

    @property
    def sheets(self) -> Sequence[str]:  # type: ignore[override]
        return self.inner.sheets

    def find(self, name: str) -> str | None:
        return self.inner.find(name)

    def hint(self, name: str) -> Message:
        return self.inner.hint(name)

    def holding(self, names: Sequence[str]) -> Source:
        return self._around(self.inner.holding(names))

    def _around(self, inner: Source) -> Source:
        """The same relay, of another source."""
        if inner is self.inner:
            return self
        relay = duplicate(self)
        relay._inner = inner
        return relay

    def kind(self, name: str) -> Kind:
        return self.inner.kind(name)

    def omission(self) -> Hashable:
        return self.inner.omission()

    def is_empty(self, name: str) -> bool:
        return self.inner.is_empty(name)

    def batches(self, request: Request, rows: int) -> Iterator[Batch]:
        return self.inner.batches(request, rows)

    def with_cells(self, request: Request, rows: int) -> Iterator[tuple[Batch, "pl.DataFrame"]]:
        return self.inner.with_cells(request, rows)

    def parts(self) -> Sequence[Source]:
        return self.inner.parts()


class Cached(Relay):
    """Copies the first whole pass as it goes by, and gives up if that takes more bytes than `room`."""

    def __init__(self, inner: Source, room: int) -> None:
        self._inner, self._room = inner, room
        self._copy: tuple[Request, Recording] | None = None

    @property
    def inner(self) -> Source:
        return self._inner

    def holding(self, names: Sequence[str]) -> Source:
        return Cached(self._inner.holding(names), self._room)

    def keep(self, request: Request, *, once: bool = False) -> Source:
        return self._inner if once else Cached(self._inner, self._room)

    def batches(self, request: Request, rows: int) -> Iterator[Batch]:
        if self._copy and _covers(self._copy[0], request):
            return (part for batch in self._copy[1] for part in batch.only(request).split(rows))
        # The size is an estimate, so only one that is far too large rules a copy out.
        if self._copy or 4 * self.size * (len(request.numbers) + len(request.labels)) > self._room:
            return self._inner.batches(request, rows)
        return self._copying(request, rows)

    def _copying(self, request: Request, rows: int) -> Iterator[Batch]:
        """Pass the batches on, and keep them as the copy if they all fit."""
        copy, batches = Recording(), self._inner.batches(request, rows)
        for batch in batches:
            yield batch
            if not _fits(batch, copy, self._room):
                self._room = -1
                del copy
                yield from batches
                return
        self._copy = request, copy


def _fits(batch: Batch, copy: Recording, room: int) -> bool:
    """Append a batch to the copy, and say whether that is still within its room."""
    try:
        copy.append(batch)
    except OSError:  # with no room on the disk, the source can still be read again
        return False
    return copy.size <= room


def _covers(held: Request, wanted: Request) -> bool:
    """Whether the columns that were read for one request can serve another."""
    same_meanings = all(
        held.meanings.get(name) == wanted.meanings.get(name) for name in (*wanted.numbers, *wanted.labels)
    )
    return (
        same_meanings
        and wanted.numbers.items() <= held.numbers.items()
        and set(wanted.labels) <= set(held.labels)
    )
