"""Tables that arrive a frame at a time: Parquet and Arrow files, lazy frames, iterables of batches."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any

from sumsq.errors import SumsqError
from sumsq.sources.memory import Table, parts_of
from sumsq.sources.source import Batch, Kind, Request, Source


class Stream(Source):
    """`frames(names)` starts a pass, and gives frames that hold at least those columns."""

    def __init__(self, frames: Callable[[], Iterator[Any]], name: str = "the data", size: int = 0) -> None:
        self._frames, self.name = frames, name
        first = next(self._tables(), None)
        if first is None:
            raise SumsqError(f"There are no rows in {name}.")
        self._first, self.names, self.size = first, first.names, size or first.size

    def _tables(self) -> Iterator[Table]:
        start = 0
        for frame in self._frames():
            parts = parts_of(frame)
            if parts is None:
                raise SumsqError(f"Cannot read a {type(frame).__name__} as a batch. Give frames or dicts.")
            yield Table(*parts, self.name, partial(lambda start, row: f"row {start + row}", start))
            start += parts[1]

    def kind(self, name: str) -> Kind:
        return self._first.kind(name)

    def batches(self, request: Request, rows: int) -> Iterator[Batch]:
        return chain.from_iterable(table.batches(request, rows) for table in self._tables())

    def keep(self, request: Request, *, once: bool = False) -> Source:
        return self
