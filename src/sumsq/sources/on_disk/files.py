"""One file or many as a source. Their columns are matched by name, and only the first file is held open."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import repeat
from typing import TYPE_CHECKING, Any, TypeVar

from sumsq.messages import Message
from sumsq.sources.batch import Batch, Kind, Request
from sumsq.sources.cached import Relay
from sumsq.sources.cells.doubts import Doubts
from sumsq.sources.cells.interpreting import interpreted
from sumsq.sources.cells.meaning import Meaning, all_told
from sumsq.sources.in_memory.streams import aligned
from sumsq.sources.notes import note
from sumsq.sources.on_disk.formats import opened
from sumsq.sources.on_disk.origin import Origin
from sumsq.sources.options import ReadOptions
from sumsq.sources.source import Source

if TYPE_CHECKING:
    import polars as pl

T = TypeVar("T")

MAX_FILES_PER_NOTE = 3  # files that get a note of the same kind each


class Files(Relay):
    def __init__(self, origins: Sequence[Origin], options: ReadOptions, named: Sequence[str] = ()) -> None:
        """`named` has the columns by which each file's table is chosen."""
        self._origins, self._options, self._named = origins, options, tuple(named)

    def __reduce__(self) -> tuple[Any, ...]:
        return Files, (self._origins, self._options, self._named)

    @cached_property
    def inner(self) -> Source:
        return self._opened(self._origins[0])

    def _opened(self, origin: Origin) -> Source:
        # The options that answer `Doubts` are the same for every format, so no format need know them.
        return opened(origin, replace(self._options, codes=None, levels=None)).holding(self._named)

    def holding(self, names: Sequence[str]) -> Source:
        files = Files(self._origins, self._options, names)
        if "inner" in vars(self):
            files.inner = self.inner.holding(names)
        return files

    @property
    def size(self) -> int:  # type: ignore[override]
        return self.inner.size * sum(origin.size for origin in self._origins) // max(self._origins[0].size, 1)

    def parts(self) -> Sequence[Source]:
        return [Files([origin], self._options, self._named) for origin in self._origins]

    def omission(self) -> Hashable:
        return tuple(file.omission() for file in self._sources())

    def _sources(self) -> Iterator[Source]:
        """Each file as a source, opened in its turn."""
        yield self.inner
        for origin in self._origins[1:]:
            yield self._opened(origin)

    def kind(self, name: str) -> Kind:
        return next((file.kind(name) for file in self._sources() if not file.is_empty(name)), "number")

    def is_empty(self, name: str) -> bool:
        return all(file.is_empty(name) for file in self._sources())

    def batches(self, request: Request, rows: int) -> Iterator[Batch]:
        pairs = self._pass(request, lambda file, asked: zip(file.batches(asked, rows), repeat(None)))
        return (batch for batch, _ in pairs)

    def with_cells(self, request: Request, rows: int) -> Iterator[tuple[Batch, "pl.DataFrame"]]:
        names = list(self.names)
        for file in self._sources():
            matched = {file.find(name) for name in names}
            names += [name for name in file.names if name not in matched]
        return self._pass(request, lambda file, asked: aligned(file, names, asked, rows))

    def _pass(
        self, request: Request, read: Callable[[Source, Request], Iterable[tuple[Batch, T]]]
    ) -> Iterator[tuple[Batch, T]]:
        """One pass over the files.

        Each batch is held back for one turn, so that the last can tell what the whole columns show.
        """
        doubts, named, held = Doubts(), defaultdict[str, list[str]](list), None
        for file in self._sources():
            name, asked = str(file.name), doubts.next_request(request)
            for batch, beside in read(file, asked):
                if held:
                    yield held
                batch = replace(interpreted(batch, asked, self._options), part=name, screened=True)
                doubts.watch(batch, request, name)
                held = with_brief_notes(batch, name, named), beside
        if held:
            yield replace(held[0], notes=(*held[0].notes, *self._closing(doubts))), held[1]

    def _closing(self, doubts: Doubts) -> Iterable[Message]:
        return doubts.conclude()


class FileAmongOthers(Files):
    """A file of a list that is read apart from the others, as on a cluster.

    It is told what the files before it meant. It asks no question, but keeps its `doubts` for the list's.
    """

    def __init__(self, file: Files, told: Mapping[str, Meaning]) -> None:
        vars(self).update(vars(file))
        self._told, self.doubts = told, Doubts()

    def batches(self, request: Request, rows: int) -> Iterator[Batch]:
        return super().batches(request._replace(meanings=all_told(request.meanings, self._told)), rows)

    def _closing(self, doubts: Doubts) -> Iterable[Message]:
        self.doubts = doubts
        return ()


def with_brief_notes(batch: Batch, file: str, named: defaultdict[str, list[str]]) -> Batch:
    """A batch whose notes do not repeat for a thousand files.

    `named` has the files told of, by kind of note.
    """
    notes = []
    for message in batch.notes:
        files = named[message.key]
        if file not in files and len(files) < MAX_FILES_PER_NOTE:
            files.append(file)
        notes.append(message if file in files else note("sources.likewise", files[0]))
    return replace(batch, notes=tuple(dict.fromkeys(notes))) if notes else batch
