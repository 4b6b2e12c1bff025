"""Tables that arrive a frame at a time: Parquet and Arrow files, lazy frames, iterables of batches."""

import pickle
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, count
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from sumsq.forking import check_polars
from sumsq.messages import Message, SumsqError, printable
from sumsq.sources.batch import ROW, Batch, Kind, Places, Request
from sumsq.sources.cached import Rereadable
from sumsq.sources.in_memory.frames import table_of
from sumsq.sources.in_memory.pairing import IndexPlaces
from sumsq.sources.in_memory.table import NO_OPTIONS, ColumnTable
from sumsq.sources.in_memory.vectors import library
from sumsq.sources.options import ReadOptions
from sumsq.sources.scratch import Recording
from sumsq.sources.source import THE_DATA, Source

if TYPE_CHECKING:
    import polars as pl

Frames: TypeAlias = Callable[[Sequence[str]], Iterator[Any]]  # starts a pass over at least these columns


ROWS_PER_PARTITION = 1 << 18  # a guess at the rows in a partition of a Dask frame


class Stream(Rereadable):
    """Frames whose columns are matched by name. Rows without labels count from 1 in a file, else from 0."""

    _frames_are_parts = False  # whether the user has them apart, as files are, and might give one twice
    may_move = False  # as in `Batch`

    def __init__(
        self,
        frames: Frames,
        names: Sequence[str],
        size: int,
        file: str | None = None,
        options: ReadOptions = NO_OPTIONS,
    ) -> None:
        self._frames, self._file, self.options = frames, file, options
        self.name, self.names, self.size = file or THE_DATA, tuple(names), size
        self._kinds: dict[str, Kind | None] = {}
        self._written: dict[Any, Any] = {}

    def _like(self, first: ColumnTable) -> None:
        """Take on the row names and the index of the first frame."""
        self.row_names, self.indexed = first.row_names, first.index is not None

    def _tables(self, names: Sequence[str]) -> Iterator[ColumnTable]:
        """Start a pass: each frame as a table whose rows know their places in the whole."""
        where, start = (Message("common.place.file_row", file=self._file), 1) if self._file else (ROW, 0)
        frames = self._frames(list(dict.fromkeys(map(self.column, names))) or self.names[:1])
        for number, frame in enumerate(frames, 1):
            table = _table(frame)
            yield replace(
                table,
                name=self._file or Message("sources.batch_at", row=start),
                place=places_from(table, where, start),
                may_move=self.may_move,
                options=self.options,
                file=self._file,
                written=self._written,
                part=number if self._frames_are_parts else None,
            )
            start += table.size

    def in_one_order(self) -> Source:
        if not self.may_move:
            return self
        frames = self._frames(self.names)
        return self if (first := next(frames, None)) is None else OneShot(first, frames, self.options)

    def _kind(self, name: str) -> Kind | None:
        """What a column holds, by the first frame in which it has a value. Returns None if it has none."""
        if name not in self._kinds:
            telling = (table for table in self._tables([name]) if table.size and not table.is_empty(name))
            self._kinds[name] = next((table.kind(name) for table in telling), None)
        return self._kinds[name]

    def kind(self, name: str) -> Kind:
        return self._kind(name) or "number"

    def is_empty(self, name: str) -> bool:
        return self._kind(name) is None

    def batches(self, request: Request, rows: int) -> Iterator[Batch]:
        for table in self._tables([*request.numbers, *request.labels]):
            yield from table.batches(request, rows)

    def with_cells(self, request: Request, rows: int) -> Iterator[tuple[Batch, "pl.DataFrame"]]:
        for table in self._tables(self.names):
            yield from aligned(table, self.names, request, rows)


def places_from(table: ColumnTable, where: Message, start: int) -> Callable[[int], Message]:
    """The places of a table's rows, if it is one of several and they count from `start`."""
    if isinstance(table.place, IndexPlaces):
        return replace(table.place, start=start)
    return Places(where, range(start, start + table.size))


def aligned(
    part: Source, names: Sequence[str], request: Request, rows: int
) -> Iterator[tuple[Batch, "pl.DataFrame"]]:
    """One part's cells under the names of the whole. A column that it lacks is empty."""
    check_polars()
    import polars as pl

    matched = {name: part.find(name) for name in names}
    columns = {
        name: pl.nth(part.names.index(part_name)) if part_name else pl.lit(None, pl.String)
        for name, part_name in matched.items()
    }
    for batch, cells in part.with_cells(request, rows):
        yield batch, cells.select(column.alias(name) for name, column in columns.items())


def _table(frame: Any) -> ColumnTable:
    if (table := table_of(frame)) is None:
        raise SumsqError.of("sources.not_a_batch", type=type(frame).__name__)
    return table


class Listed(Stream):
    """A list of frames."""

    _frames_are_parts = True

    def __init__(self, frames: Sequence[Any], options: ReadOptions) -> None:
        first, size = _table(frames[0]), sum(_table(frame).size for frame in frames)
        super().__init__(lambda _: iter(frames), first.names, size, options=options)
        self._like(first)


class Partitions(Stream):
    """A Dask frame. Read from here, its partitions are computed one at a time."""

    may_move = True

    def __init__(self, frame: Any, options: ReadOptions) -> None:
        self.frame, first = frame, _table(frame._meta)
        super().__init__(self._computed, first.names, frame.npartitions * ROWS_PER_PARTITION, options=options)
        self._like(first)

    @property
    def npartitions(self) -> int:
        """This is how a fit knows data that Dask can work on."""
        return int(self.frame.npartitions)

    def _computed(self, _: Sequence[str]) -> Iterator[Any]:
        return (part.compute() for part in self.frame.partitions)


class OneShot(Stream):
    """An iterator of frames. Each is recorded as it is first drawn, so that any pass can start over."""

    def __init__(self, first: Any, rest: Iterator[Any], options: ReadOptions) -> None:
        table = _table(first)
        self._rest = map(_pickled, chain([first], rest))
        self._recording, self._lock = Recording(), threading.Lock()
        self._once = self._lost = False
        self._draw()
        # Nothing tells how many frames will come, and a guess that is too small would size the work badly.
        super().__init__(lambda _: self._play(), table.names, 16 * table.size, options=options)
        self._like(table)

    def keep(self, request: Request, *, once: bool = False) -> Source:
        self._once = once
        return self

    def _play(self) -> Iterator[Any]:
        """Start a pass: the recorded frames, and then any that are still to be drawn."""
        if self._lost:
            raise SumsqError.of("sources.used_up")
        for at in count():
            with self._lock:
                data = self._recording[at] if at < len(self._recording) else self._draw()
            if data is None:
                return
            yield pickle.loads(data)  # a copy, since a generator may fill the same arrays again

    def _draw(self) -> bytes | None:
        """Take the iterator's next frame, pickled, and record it. Returns None at the end."""
        # An iterator that fails seems to have ended when it is asked again, so a failure counts as a loss.
        lost, self._lost = self._lost, True
        data = next(self._rest, None)
        if data and not self._once:
            self._recording.append(data)
        self._lost = lost or (data is not None and self._once)
        return data


def _pickled(frame: Any) -> bytes:
    if library(frame) == "pyarrow" and hasattr(frame, "filter"):
        frame = frame.take(np.arange(len(frame)))  # a slice would bring the whole of its parent along
    try:
        return pickle.dumps(frame, pickle.HIGHEST_PROTOCOL)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise SumsqError.of("sources.unstorable", cause=printable(str(error))) from None
