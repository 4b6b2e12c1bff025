"""A source as a design reads it, and the two shapes of a pass over its rows."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from sumsq.additive import Total, added
from sumsq.exact import NotFinite
from sumsq.formula import Design, ModelFrame, Reader
from sumsq.messages import SumsqError
from sumsq.passes import threads
from sumsq.passes.threads import Result
from sumsq.sources import Batch, Meaning, Source
from sumsq.sums import foresee

# The cells in a batch: for a job that only reads it, for one that totals it by key, and for one that makes
# more.
READING, TOTALLING, WORKING = 1 << 23, 1 << 22, 1 << 20


class Partitioned(Source):
    """A table whose parts lie on other machines."""

    @abstractmethod
    def total(self, job: Callable[[Source], Total | None]) -> Total | None:
        """Run the job on each part where it lies, and add the results in the order of the parts."""

    @property
    @abstractmethod
    def address(self) -> str | None:
        """That of the scheduler whose workers keep the rows.

        Returns None if they can be had here, one after another.
        """

    @property
    def is_spread(self) -> bool:
        return self.address is not None

    def check_in_turn(self) -> None:
        """Refuse a job that needs the rows one after another, if a cluster keeps them."""
        if self.is_spread:
            raise SumsqError.of("dask.in_turn", address=str(self.address))


@dataclass(frozen=True)
class Data:
    """A source, with the reader that turns its batches into a design's variables."""

    source: Source
    reader: Reader
    origin: Source | None = None  # with all its columns, where `source` may keep just those in use

    @classmethod
    def of(
        cls,
        design: Design,
        source: Source,
        *,
        once: bool = False,
        meanings: Mapping[str, Meaning] | None = None,
        spellings: Mapping[str, Sequence[str]] | None = None,
        fitting: bool = True,
    ) -> "Data":
        """Rows to fit, or to score. `once` promises that there will be just one pass."""
        reader = Reader.of(design, source, meanings=meanings, spellings=spellings)
        reader = replace(reader, fitting=True) if fitting and design.binned else reader
        return cls(source.keep(reader.request, once=once), reader, source)

    @property
    def design(self) -> Design:
        return self.reader.design

    def source_with(self, names: Sequence[str]) -> Source:
        """The source from which to read some more columns beside those in use."""
        return self.source if all(map(self.source.find, names)) else self.origin or self.source

    def total(
        self, job: Callable[[ModelFrame], Total | None], *, cells: int = WORKING, unchecked: bool = False
    ) -> Total | None:
        """Add up a job's results over the batches, in order. For Dask's sake the job must pickle.

        A job may take its batches `unchecked` if it raises NotFinite at NaN or infinity. Only then are they
        looked for.
        """
        if isinstance(self.source, Partitioned):
            return self.source.total(partial(_on_part, self.reader, job, cells, unchecked))
        return threads.total(partial(_on_batch, self.reader, job, unchecked), self._batches(cells))

    def scan(
        self, job: Callable[[ModelFrame], Result], *, cells: int = WORKING, unchecked: bool = False
    ) -> Iterator[Result]:
        """A job's result for each batch, in order."""
        return threads.mapped(partial(_on_batch, self.reader, job, unchecked), self._batches(cells))

    def _batches(self, cells: int) -> Iterator[Batch]:
        families, size = self.design.families, self.source.size
        foresee(size, [family.monomial for family in families])
        return self.source.batches(self.reader.request, threads.batch_rows(size, len(families), cells))


def _on_batch(reader: Reader, job: Callable[[ModelFrame], Result], unchecked: bool, batch: Batch) -> Result:
    """Run a job on one batch: first unchecked if it may, and again on the clean rows if that fails."""
    if unchecked:
        try:
            return job(reader.unchecked(batch))
        except NotFinite:
            pass
    return job(reader.clean(batch))


def _on_part(
    reader: Reader, job: Callable[[ModelFrame], Total | None], cells: int, unchecked: bool, part: Source
) -> Total | None:
    """Total a job over one part of a Dask table, on one thread, since Dask already runs a task on each."""
    batches = Data(part, reader)._batches(cells)
    return added(_on_batch(reader, job, unchecked, batch) for batch in batches)
