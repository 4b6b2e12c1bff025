"""A source with a few more columns: weights that were given as an array, or the keys of a hive folder."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sumsq.columns import Selection
from sumsq.messages import Message, SumsqError, quoted
from sumsq.sources.batch import Batch, Kind, Request
from sumsq.sources.cached import Relay
from sumsq.sources.in_memory.pairing import indexes_of, paired
from sumsq.sources.in_memory.table import ColumnTable, from_vectors
from sumsq.sources.in_memory.vectors import vector
from sumsq.sources.source import Source

if TYPE_CHECKING:
    import polars as pl


def with_arrays(source: Source, arrays: Mapping[str, Any]) -> Source:
    """A source with some arrays as further columns.

    A Series is paired with the source's index. Without one, its own must show it to be in order.
    """
    if not arrays:
        return source
    if isinstance(source, ColumnTable) and source.index is not None:
        arrays, _ = paired(arrays, source.index)
    else:
        for name, index in indexes_of(arrays).items():
            in_order = index.dtype.kind in "iu" and index.is_monotonic_increasing
            if source.indexed or not in_order:
                raise SumsqError.of(
                    "sources.pairing.no_index", column=quoted(name.strip("()")), source=source.name
                )
    return ExtraColumns(source, from_vectors({name: vector(values, name) for name, values in arrays.items()}))


class ExtraColumns(Relay):
    """A main source beside a table in memory that has as many rows."""

    def __init__(self, main: Source, extra: Source) -> None:
        self._main, self._extra = main, extra

    @property
    def inner(self) -> Source:
        return self._main

    def _owner(self, name: str) -> Source:
        return self._extra if name in self._extra.names else self._main

    def find(self, name: str) -> str | None:
        return name if name in self._extra.names else self._main.find(name)

    def hint(self, name: str) -> Message:
        return self._main.hint(name)

    def holding(self, names: Sequence[str]) -> Source:
        main_names = [name for name in names if name not in self._extra.names]
        return type(self)(self._main.holding(main_names), self._extra)

    def in_one_order(self) -> Source:
        return self if (main := self._main.in_one_order()) is self._main else type(self)(main, self._extra)

    def kind(self, name: str) -> Kind:
        return self._owner(name).kind(name)

    def is_empty(self, name: str) -> bool:
        return self._owner(name).is_empty(name)

    def _share(self, request: Request, owner: Source) -> Request:
        """The part of a request that one of the two sources answers."""
        numbers = {name: kind for name, kind in request.numbers.items() if self._owner(name) is owner}
        labels = tuple(name for name in request.labels if self._owner(name) is owner)
        return request._replace(numbers=numbers, labels=labels)

    def _all_extra(self, request: Request) -> Batch | None:
        """The requested extra columns as one batch."""
        return next(self._extra.batches(self._share(request, self._extra), max(self._extra.size, 1)), None)

    def batches(self, request: Request, rows: int) -> Iterator[Batch]:
        start, length, extra = 0, self._extra.size, self._all_extra(request)
        for batch in self._main.batches(self._share(request, self._main), rows):
            stretch, start = slice(start, start + batch.n), start + batch.n
            if extra is None or start > length:
                break
            yield _joined(batch, extra, stretch)
        if start != length:
            raise SumsqError.of(
                "sources.array_short" if start > length else "sources.array_long",
                names=tuple(name.strip("()") for name in self._extra.names),
                count=length,
                source=self.name,
                rows=start,
            )

    def keep(self, request: Request, *, once: bool = False) -> Source:
        main, extra = (
            source.keep(self._share(request, source), once=once) for source in (self._main, self._extra)
        )
        return type(self)(main, extra)


class Partition(ExtraColumns):
    """A file in a hive folder. The extra table has one row: the keys in its path, as in year=2024."""

    @property
    def names(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*self._main.names, *self._extra.names)

    def find(self, name: str) -> str | None:
        return Source.find(self, name) or self._main.find(name)

    def _keyed(self, batch: Batch, request: Request) -> Batch:
        keys = self._all_extra(request)
        assert keys
        return _joined(batch, keys, np.zeros(batch.n, np.int64))

    def batches(self, request: Request, rows: int) -> Iterator[Batch]:
        return (self._keyed(b, request) for b in self._main.batches(self._share(request, self._main), rows))

    def with_cells(self, request: Request, rows: int) -> Iterator[tuple[Batch, "pl.DataFrame"]]:
        ((_, keys),) = self._extra.with_cells(Request({}), 1)
        for batch, cells in self._main.with_cells(self._share(request, self._main), rows):
            yield self._keyed(batch, request), cells.hstack(keys[np.zeros(batch.n, np.int64)])


def _joined(batch: Batch, extra: Batch, rows: Selection) -> Batch:
    """A batch with some rows of the extra columns."""
    return replace(
        batch,
        numbers={**batch.numbers, **{name: column.take(rows) for name, column in extra.numbers.items()}},
        labels={**batch.labels, **{name: column.take(rows) for name, column in extra.labels.items()}},
        meanings={**batch.meanings, **extra.meanings},
    )
