"""Tables whose parts are read by Dask workers: a list of files, or a Dask frame.

Each part gets the job that one machine would run on it, and the results are added in order up a tree. Sums
are exact, so the shape of the tree changes no bit. Only results come back to the client, never rows.
"""

import os
import pickle
import uuid
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import accumulate
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from sumsq.additive import Total
from sumsq.distributed import tasks
from sumsq.distributed.scheduler import Scheduler
from sumsq.messages import Message, SumsqError, Text, printable
from sumsq.passes.data import Partitioned
from sumsq.passes.statistics import SufficientStatistics
from sumsq.passes.subsets import GroupSums
from sumsq.sources import Batch, Kind, Meaning, Request, Source, read
from sumsq.sources.batch import ROW, Places
from sumsq.sources.cells.doubts import Doubts
from sumsq.sources.cells.meaning import UNTOLD, all_told
from sumsq.sources.in_memory.streams import Partitions
from sumsq.sources.names import match
from sumsq.sources.on_disk.files import Files, with_brief_notes
from sumsq.sources.on_disk.paths import once
from sumsq.sources.options import ReadOptions, checked
from sumsq.sources.source import THE_DATA
from sumsq.version import VERSION

if TYPE_CHECKING:
    import polars as pl

FAN_IN = 8  # results that one task adds
MAX_INLINE_BYTES = 1 << 16  # bytes of a job, beyond which it goes to each worker once, and not with each task
COLUMNS_PER_QUESTION = 32  # columns whose kinds one question asks for


def spread(data: Any, given: Any, options: Mapping[str, Any]) -> Source:
    """Make a source whose parts Dask reads, from a Dask frame, from paths, or from a source of paths."""
    scheduler = Scheduler.of(given)
    if hasattr(type(data), "npartitions") and not isinstance(data, Source) and not hasattr(data, "columns"):
        raise SumsqError.of("dask.not_a_frame", type=printable(type(data).__name__))
    if hasattr(type(data), "npartitions") or isinstance(data, Source):
        data = read(data, **options)
    if isinstance(data, Partitions):
        return DaskFrame(scheduler, data.frame, data.options)
    if isinstance(data, Files) and _pickles(parts := data.parts()):
        return DaskFiles(scheduler, [(Message("dask.listed", number=at), p) for at, p in enumerate(parts, 1)])
    items = [data] if isinstance(data, str | os.PathLike | Source) or hasattr(data, "columns") else data
    items = list(items) if hasattr(items, "__iter__") and not isinstance(items, Mapping) else [items]
    if not items or not all(isinstance(item, str | os.PathLike) and item != "-" for item in items):
        raise SumsqError.of("dask.not_spreadable")
    # A relative path starts from this process's folder. An absolute one need only exist for the workers.
    paths, find = list(map(os.fsdecode, items)), partial(tasks.files_at, options=checked(options))
    far = [path for path in paths if Path(path).is_absolute()]
    near = [path for path in paths if not Path(path).is_absolute()]
    files_by_path = dict(zip(near, find(near), strict=True))
    files_by_path |= zip(far, scheduler.compute(_task(partial(find, far))) if far else [], strict=True)
    return DaskFiles(scheduler, once(file for path in paths for file in files_by_path[path]))


def _pickles(parts: Sequence[Source]) -> bool:
    """Whether some sources can be sent to a worker."""
    try:
        return bool(pickle.dumps(parts))
    except (pickle.PicklingError, TypeError, AttributeError):  # a pipe or an open file
        return False


def _task(function: Callable[..., Any], *arguments: Any, key: Any = None) -> Any:
    from dask.delayed import delayed

    return delayed(function, pure=False)(*arguments, dask_key_name=key)


class OnDask(Partitioned):
    """A table whose parts are read where Dask puts them. A subclass says how to make each part."""

    def __init__(self, scheduler: Scheduler, labels: Sequence[Text]) -> None:
        self._scheduler, self._labels = scheduler, labels  # the parts' names
        self._kinds: dict[str, Kind | SumsqError | None] = {}

    @abstractmethod
    def _part(self, number: int) -> tuple[Any, ...]:
        """A function that makes the part a source on a worker, and its arguments."""

    def _run(self, job: Callable[[Source], Any], numbers: Sequence[int]) -> Any:
        """Run a job on the parts with these numbers, and add its results up a tree."""
        import cloudpickle  # type: ignore[import-untyped]

        packed, name = cloudpickle.dumps(job), f"sumsq-{uuid.uuid4().hex}"
        wrap = partial(tasks.Parcel, packed, VERSION)
        parcel = _task(wrap) if len(packed) > MAX_INLINE_BYTES else wrap()
        level = [_task(tasks.on_part, parcel, *self._part(at), key=(name, at)) for at in numbers]
        while len(level) > 1:
            level = [_task(tasks.summed, *level[at : at + FAN_IN]) for at in range(0, len(level), FAN_IN)]
        return self._scheduler.compute(level[0], {(name, at): self._labels[at] for at in numbers}.get)

    def _outcome(self, job: Callable[[Source], Total | None]) -> tasks.Outcome[Total]:
        """Run a job on every part. The outcome also says how each was read."""
        return cast("tasks.Outcome[Total]", self._run(partial(tasks.outcome, job), range(len(self._labels))))

    def _kind(self, name: str) -> Kind | None:
        """A column's kind in the first part in which it has a value."""
        name = self.column(name)
        if name not in self._kinds:
            start = self.names.index(name) // COLUMNS_PER_QUESTION * COLUMNS_PER_QUESTION
            names = [
                name for name in self.names[start : start + COLUMNS_PER_QUESTION] if name not in self._kinds
            ]
            for number in range(len(self._labels)):
                kinds = self._run(partial(tasks.kinds, names), [number])
                self._kinds |= {column: kind for column, kind in kinds.items() if kind}
                if kinds[name]:
                    break
                names = [name]
        if isinstance(kind := self._kinds.setdefault(name, None), SumsqError):
            raise kind
        return kind

    def kind(self, name: str) -> Kind:
        return self._kind(name) or "number"

    def is_empty(self, name: str) -> bool:
        return self._kind(name) is None

    def batches(self, request: Request, rows: int) -> Iterator[Batch]:
        """Check that the first rows can be read, and yield one empty batch. Asking for more is an error.

        That serves whoever only tries a column, since the rows themselves stay on the cluster.
        """
        self._run(partial(tasks.vet, request, rows), [0])
        yield Batch(0, {}, {}, Places(ROW, ()))
        raise SumsqError.of("dask.in_turn", address=str(self.address))

    def with_cells(self, request: Request, rows: int) -> Iterator[tuple[Batch, "pl.DataFrame"]]:
        raise SumsqError.of("dask.in_turn", address=str(self.address))

    @property
    def address(self) -> str | None:
        return self._scheduler.address and str(self._scheduler.address)


class DaskFiles(OnDask):
    """Files, each of which is opened and read by a worker."""

    def __init__(
        self, scheduler: Scheduler, files: Sequence[tuple[Text, Source]], wanted: Sequence[str] = ()
    ) -> None:
        super().__init__(scheduler, [name for name, _ in files])
        self._files, self._wanted = files, wanted  # the columns by which each file picks its table
        self._told: list[Mapping[str, Meaning]] = [{}] * len(files)  # what the files before each one meant
        self.name, self.names, size, self.row_names = self._run(tasks.header, [0])
        self.size = size * len(files)

    def _part(self, number: int) -> tuple[Any, ...]:
        return tasks.file_part, pickle.dumps(self._files[number][1]), tuple(self._wanted), self._told[number]

    def holding(self, names: Sequence[str]) -> Source:
        return DaskFiles(self._scheduler, self._files, names)

    def find(self, name: str) -> str | None:
        return match(name, self.names) or self._run(methodcaller("find", name), [0])

    def hint(self, name: str) -> Message:
        return cast(Message, self._run(methodcaller("hint", name), [0]))

    def keep(self, request: Request, *, once: bool = False) -> Source:
        return self

    def total(self, job: Callable[[Source], Total | None]) -> Total | None:
        """Total a job over the files, with the meanings and the notes that one machine would give them.

        One machine reads each file knowing those before it. Where that matters, the pass is made again.
        """
        while not self._agree((outcome := self._outcome(job)).reports):
            pass
        closing = tuple(outcome.doubts.conclude())
        if not isinstance(outcome.result, SufficientStatistics | GroupSums):
            return outcome.result
        # One machine would have cut short the notes that many files share.
        named = defaultdict[str, list[str]](list)
        brief = (
            with_brief_notes(Batch(0, {}, {}, Places(ROW, ()), report.notes), report.name, named).notes
            for report in outcome.reports
        )
        notes = (*(note for of_part in brief for note in of_part), *closing)
        return cast(Total, outcome.result.with_notes(tuple(dict.fromkeys(notes))))

    def _agree(self, reports: Sequence[tasks.Report]) -> bool:
        """Check whether each file was read as those before it would have it.

        One that was not is told for next time.
        """
        earlier, agree = Doubts(), True
        for number, report in enumerate(reports):
            known, told = dict(earlier.meanings), self._told[number]
            news = [name for name in known if told.get(name) != known[name]]
            if any(
                report.error or name in told or known[name].would_change(report.meanings.get(name, UNTOLD))
                for name in news
            ):
                self._told[number], agree = {**told, **known}, False
            if agree:
                earlier.take_meanings(report.meanings, {}, report.name)
                if report.error:
                    raise report.error
            else:
                earlier.meanings = all_told(known, report.meanings)
        return agree


class DaskFrame(OnDask):
    """A Dask frame, whose partitions are the parts."""

    def __init__(self, scheduler: Scheduler, frame: Any, options: ReadOptions) -> None:
        super().__init__(scheduler, [Message("dask.partition", number=at) for at in range(frame.npartitions)])
        self._frame = frame.copy()  # columns that the user sets later do not change ours
        self._options = options
        self._starts: list[int] | None = None  # of the partitions, once a pass has counted their rows
        self._here = here = Partitions(self._frame, options)
        self.name, self.names, self.size, self.row_names = THE_DATA, here.names, here.size, here.row_names
        self.indexed = True

    @cached_property
    def _partitions(self) -> Sequence[Any]:
        return list(self._frame.to_delayed())

    def _part(self, number: int) -> tuple[Any, ...]:
        return (
            tasks.frame_part,
            self._partitions[number],
            number,
            self._starts and self._starts[number],
            self._options,
        )

    def in_one_order(self) -> Source:
        return self._here.in_one_order() if self._scheduler.address is None else self

    def keep(self, request: Request, *, once: bool = False) -> Source:
        """The source with just the needed columns, so that Dask need not read or compute the others."""
        if not self._frame.columns.is_unique:
            return self
        wanted = {*request.numbers, *request.labels}
        keys = [key for key, name in zip(self._frame.columns, self.names, strict=False) if name in wanted]
        return DaskFrame(self._scheduler, self._frame[keys], self._options)

    def total(self, job: Callable[[Source], Total | None]) -> Total | None:
        outcome = self._outcome(job)
        self._starts = list(accumulate((report.size for report in outcome.reports), initial=0))
        return outcome.result

    def batches(self, request: Request, rows: int) -> Iterator[Batch]:
        """Read the rows here if there is no cluster, since they are then in this process anyway."""
        if self._scheduler.address is None:
            return self._here.batches(request, rows)
        return super().batches(request, rows)
