"""Files, frames, arrays and iterables become re-readable batches of typed columns."""

from sumsq.sources.batch import Batch, Kind, Request
from sumsq.sources.cells.meaning import Meaning
from sumsq.sources.in_memory.frames import read_arrays
from sumsq.sources.opening import read
from sumsq.sources.source import Source

__all__ = ["Batch", "Kind", "Meaning", "Request", "Source", "read", "read_arrays"]
