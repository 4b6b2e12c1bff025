"""Rows held in memory, for an estimator that must go over them many times."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace

from sumsq.columns import Rows
from sumsq.formula import ModelFrame, Reader
from sumsq.messages import Message, SumsqError
from sumsq.passes import threads
from sumsq.passes.data import READING, Data
from sumsq.sources import Batch, Request, Source
from sumsq.sources.cached import Relay
from sumsq.sums.keys import compacted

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


class AlreadyRead(Reader):
    """For batches that hold a design's own variables, of usable rows alone."""

    def clean(self, batch: Batch) -> ModelFrame:
        return ModelFrame(Rows(batch.n, batch.numbers, batch.labels), batch)

    unchecked = clean


def data_of(rows: Rows, place: Callable[[int], Message], source: Source, reader: Reader) -> Data:
    """Usable rows that a reader has read from a source, as the data of an ordinary fit."""
    labels = {name: column if column.declared else compacted(column) for name, column in rows.factors.items()}
    batch = Batch(rows.n, rows.variables, labels, place, screened=True)
    return Data(
        InMemory(source, [batch]), AlreadyRead(**{f.name: getattr(reader, f.name) for f in fields(Reader)})
    )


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
