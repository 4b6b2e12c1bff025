"""What runs on a Dask worker: questions about a part, a job on its rows, and the sum of some results."""

import pickle
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Generic, NamedTuple

from sumsq.additive import Total, added
from sumsq.distributed.scheduler import check_version
from sumsq.messages import Message, SumsqError, Text
from sumsq.passes.statistics import SufficientStatistics
from sumsq.passes.subsets import GroupSums
from sumsq.sources import Kind, Meaning, Request, Source
from sumsq.sources.batch import ROW
from sumsq.sources.cells.doubts import Doubts
from sumsq.sources.in_memory.frames import table_of
from sumsq.sources.in_memory.streams import places_from
from sumsq.sources.on_disk.files import FileAmongOthers, Files
from sumsq.sources.on_disk.paths import origins_of
from sumsq.sources.options import ReadOptions
from sumsq.version import VERSION


class Parcel:
    """A job that travels as bytes. A large one is unpacked once on each worker, and shared by its tasks."""

    def __init__(self, packed: bytes, version: str) -> None:
        self.packed, self.version = packed, version

    @cached_property
    def job(self) -> Any:
        check_version(Message("dask.worker", address=str(_worker())), VERSION, self.version)
        return pickle.loads(self.packed)

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (self.packed, self.version)


class Report(NamedTuple):
    """How one part was read."""

    name: str
    size: int
    notes: tuple[Message, ...] = ()
    meanings: Mapping[str, Meaning] = {}
    error: SumsqError | None = None  # of a file, which the files before it may yet settle


@dataclass(frozen=True, eq=False)
class Outcome(Generic[Total]):
    """What some consecutive parts give."""

    result: Total | None
    reports: tuple[Report, ...]
    doubts: Doubts = field(default_factory=Doubts)

    def __add__(self, other: "Outcome[Total]") -> "Outcome[Total]":
        reports, doubts = self.reports + other.reports, self.doubts + other.doubts
        try:
            return Outcome(added([self.result, other.result]), reports, doubts)
        except SumsqError as error:  # files that disagree, as far as each has been told
            if not any(report.meanings for report in reports):
                raise
            return Outcome(
                None, (*reports[:-1], reports[-1]._replace(error=reports[-1].error or error)), doubts
            )


class Header(NamedTuple):
    name: Text
    names: tuple[str, ...]
    size: int
    row_names: tuple[str, ...]


def _worker() -> str | None:
    """The address of the worker that this runs on, if any."""
    import distributed

    try:
        return str(distributed.get_worker().address)
    except ValueError:
        return None


@contextmanager
def _naming_the_worker() -> Iterator[None]:
    """Add the worker's address to any error, since a file that is bad on one machine may look well from
    another.
    """
    try:
        yield
    except SumsqError as error:
        if worker := _worker():
            raise type(error)(Message("common.on_worker", error=error.message, worker=worker)) from None
        raise


def on_part(parcel: Parcel, make: Callable[..., Source], *arguments: Any) -> Any:
    """Make a part into a source, and run the parcel's job on it."""
    job = parcel.job
    with _naming_the_worker():
        return job(make(*arguments))


def summed(*outcomes: Outcome[Total]) -> Outcome[Total] | None:
    return added(outcomes)


def frame_part(frame: Any, number: int, start: int | None, options: ReadOptions) -> Source:
    """Make a source of one partition.

    A row is known by its label, or else by its count. Until a pass has counted them, its partition is named
    too.
    """
    if (table := table_of(frame)) is None:
        raise SumsqError.of("dask.not_pandas", number=number, type=type(frame).__name__)
    place = places_from(table, ROW, start or 0)
    if start is None:
        place = partial(_in_partition, number, place)
    return replace(
        table, name=Message("dask.partition", number=number), place=place, options=options, may_move=True
    )


def _in_partition(number: int, place: Callable[[int], Message], row: int) -> Message:
    return Message("dask.partition_row", number=number, row=place(row))


def file_part(packed: bytes, names: Sequence[str], told: Mapping[str, Meaning]) -> Source:
    """Make a source of one file, which knows what the files before it meant."""
    file = pickle.loads(packed)
    return FileAmongOthers(file.holding(names) if names else file, told)


def files_at(paths: Sequence[str], options: ReadOptions) -> list[list[tuple[Hashable, tuple[Text, Source]]]]:
    """The files that each path or pattern stands for, unopened, with their identities and names."""
    with _naming_the_worker():
        by_path = [origins_of(path) for path in paths]
        if pipe := next((origin for origins in by_path for origin in origins if origin.path is None), None):
            raise SumsqError.of("dask.pipe", file=pipe.name)
        return [
            [(origin.identity, (origin.name, Files([origin], options))) for origin in origins]
            for origins in by_path
        ]


def outcome(job: Callable[[Source], Total | None], part: Source) -> Outcome[Total]:
    """Run a job on one part, and report how it was read. A file's error is reported, and not raised."""
    report = Report(str(part.name), part.size)
    if not isinstance(part, FileAmongOthers):
        return Outcome(job(part), (report,))
    try:
        with _naming_the_worker():
            result = job(part)
    except SumsqError as error:
        return Outcome(None, (report._replace(error=error.with_traceback(None)),))
    notes = result.notes if isinstance(result, SufficientStatistics | GroupSums) else ()
    return Outcome(result, (report._replace(notes=notes, meanings=part.doubts.meanings),), part.doubts)


def header(part: Source) -> Header:
    return Header(part.name, part.names, part.size, part.row_names)


def kinds(names: Sequence[str], part: Source) -> dict[str, Kind | SumsqError | None]:
    """The kinds of some columns, with None for one with no value.

    A fault is kept for whoever asks about that column.
    """

    def kind(name: str) -> Kind | SumsqError | None:
        try:
            with _naming_the_worker():
                return None if part.is_empty(name) else part.kind(name)
        except SumsqError as error:
            return error.with_traceback(None)

    return {name: kind(name) for name in names}


def vet(request: Request, rows: int, part: Source) -> None:
    next(part.batches(request, rows), None)
