"""Sources that stand in front of another, and the one that keeps a copy of small data for later passes."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from sumsq.columns import Numbers
from sumsq.sources.source import SMALL, Batch, Kind, Request, Source

if TYPE_CHECKING:
    import polars as pl


class Rereadable(Source):
    """A source that reads its rows anew for each pass."""

    def keep(self, request: Request, *, once: bool = False) -> Source:
        return self if once else Kept(self)


class Relay(Rereadable):
    """Passes every question on to another source, which need not be open before the first one."""

    @property
    @abstractmethod
    def inner(self) -> Source: ...

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.inner.name

    @property
    def names(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.inner.names

    @property
    def size(self) -> int:  # type: ignore[override]
        return self.inner.size

    @property
    def row_names(self) -> str | None:  # type: ignore[override]
        return self.inner.row_names

    def find(self, name: str) -> str | None:
        return self.inner.find(name)

    def kind(self, name: str) -> Kind:
        return self.inner.kind(name)

    def is_empty(self, name: str) -> bool:
        return self.inner.is_empty(name)

    def batches(self, request: Request, rows: int) -> Iterator[Batch]:
        return self.inner.batches(request, rows)

    def with_cells(self, request: Request, rows: int) -> Iterator[tuple[Batch, "pl.DataFrame"]]:
        return self.inner.with_cells(request, rows)

    def parts(self) -> Sequence[Source]:
        return self.inner.parts()


class Kept(Relay):
    """Copies the first whole pass as it goes by, and gives up if that turns out not to be small."""

    def __init__(self, inner: Source) -> None:
        self._inner = inner
        self._copy: tuple[Request, list[Batch]] | None = None
        self._large = False

    @property
    def inner(self) -> Source:
        return self._inner

    def batches(self, request: Request, rows: int) -> Iterator[Batch]:
        if self._copy is None and not self._large:
            return self._copying(request, rows)
        if self._copy and _covers(self._copy[0], request):
            return (part for batch in self._copy[1] for part in _only(batch, request).split(rows))
        return self._inner.batches(request, rows)

    def _copying(self, request: Request, rows: int) -> Iterator[Batch]:
        copies, room = list[Batch](), SMALL
        for batch in self._inner.batches(request, rows):
            room -= _bytes(batch)
            if room < 0:
                copies.clear()
            else:
                copies.append(_copied(batch))
            yield batch
        self._large = room < 0
        self._copy = None if self._large else (request, copies)


def _covers(held: Request, wanted: Request) -> bool:
    return wanted.numbers.items() <= held.numbers.items() and set(wanted.labels) <= set(held.labels)


def _only(batch: Batch, request: Request) -> Batch:
    numbers = {name: batch.numbers[name] for name in request.numbers}
    return replace(batch, numbers=numbers, labels={name: batch.labels[name] for name in request.labels})


def _bytes(batch: Batch) -> int:
    arrays = len(batch.labels) + sum(len(column.parts) for column in batch.numbers.values())
    levels = sum(len(column.levels) for column in batch.labels.values())
    return 8 * batch.n * arrays + 64 * levels + 1000


def _copied(batch: Batch) -> Batch:
    """A batch may be a view of the user's own arrays."""
    numbers = {
        name: Numbers(tuple(part.copy() for part in column.parts), column.stored)
        for name, column in batch.numbers.items()
    }
    labels = {name: replace(column, codes=column.codes.copy()) for name, column in batch.labels.items()}
    return replace(batch, numbers=numbers, labels=labels)
