"""A source whose columns stay in memory once they are read, for one model after another."""

import threading
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from sumsq.sources.batch import Batch, Kind, Request
from sumsq.sources.cached import Relay
from sumsq.sources.notes import narrowed
from sumsq.sources.source import Source

ROWS_PER_BATCH = 1 << 20


class Held(Relay):
    """Unlike a frame of the same values, it keeps what a file tells: levels as written, lines and notes."""

    def __init__(self, inner: Source) -> None:
        self._inner, self._lock = inner, threading.Lock()
        self._passes: dict[tuple[str, Kind], Sequence[Batch]] = {}  # that which read a column as some kind

    @property
    def inner(self) -> Source:
        return self._inner

    def holding(self, names: Sequence[str]) -> Source:
        """Itself, if a model of these columns has the same rows."""
        if not all(map(self.find, names)):
            return self._inner.holding(names)
        omission, named = self._omission, self._inner.holding(names)
        return self if named.omission() == omission else named

    @cached_property
    def _omission(self) -> Hashable:
        return self._inner.omission()

    def keep(self, request: Request, *, once: bool = False) -> Source:
        return self

    def _read(self, numbers: dict[str, Kind], labels: Sequence[str]) -> None:
        batches = list(self._inner.batches(Request(numbers, tuple(labels)), ROWS_PER_BATCH))
        self._passes |= dict.fromkeys([*numbers.items(), *((name, "category") for name in labels)], batches)

    def batches(self, request: Request, rows: int) -> Iterator[Batch]:
        """A pass's `meanings` can only be those of these same rows, and so change nothing."""
        with self._lock:
            numbers = {n: kind for n, kind in request.numbers.items() if (n, kind) not in self._passes}
            labels = [name for name in request.labels if (name, "category") not in self._passes]
            if numbers or labels:
                self._read(numbers, labels)
        columns = [*request.numbers.items(), *((name, "category") for name in request.labels)]
        if not columns:
            yield from self._inner.batches(request, rows)
        for parts in zip(*map(self._passes.__getitem__, columns), strict=True):
            yield from _side_by_side(dict(zip(columns, parts, strict=True))).split(rows)


def _side_by_side(parts: dict[tuple[str, Kind], Batch]) -> Batch:
    """One batch from several of the same rows, with a column from each."""
    return replace(
        next(iter(parts.values())),
        numbers={name: part.numbers[name] for (name, kind), part in parts.items() if kind != "category"},
        labels={name: part.labels[name] for (name, kind), part in parts.items() if kind == "category"},
        notes=narrowed([(name, part.notes) for (name, _), part in parts.items()]),
        # As in one pass, a column that is read in both ways means what its numbers do.
        meanings={
            name: part.meanings[name] for (name, _), part in reversed(parts.items()) if name in part.meanings
        },
    )
