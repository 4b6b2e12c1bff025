"""Rows held in memory, for an estimator that must go over them many times."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sumsq.messages import SumsqError
from sumsq.passes import threads
from sumsq.passes.data import READING, Data
from sumsq.sources import Batch, Request, Source
from sumsq.sources.cached import Relay

MAX_NUMBERS = 200_000_000  # rows × columns: 1.6 GB for each copy


class InMemory(Relay):
    """The batches of one request, read once."""

    def __init__(self, inner: Source, batches: Sequence[Batch]) -> None:
        self._inner, self._batches = inner, batches

    @property
    def inner(self) -> Source:
        return self._inner

    @property
    def size(self) -> int:  # type: ignore[override]
        return sum(batch.n for batch in self._batches)

    def batches(self, request: Request, rows: int) -> Iterator[Batch]:
        return (part for batch in self._batches for part in batch.split(rows))


def in_memory(data: Data) -> Data:
    """The same rows, in memory. Reading stops as soon as they are too many."""
    source, width = data.source, len(data.design.families)
    batches, rows = [], 0
    for batch in source.batches(data.reader.request, threads.batch_rows(source.size, width, READING)):
        check_size(rows := rows + batch.n, width)
        batches.append(batch)
    return replace(data, source=InMemory(source, batches))


def check_size(rows: int, columns: int) -> None:
    """Refuse more rows than may be held in memory."""
    if rows * columns > MAX_NUMBERS:
        raise SumsqError.of(
            "fit.too_many_held", most=MAX_NUMBERS, columns=columns, rows=MAX_NUMBERS // columns
        )
