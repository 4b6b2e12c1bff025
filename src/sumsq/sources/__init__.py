"""Files, frames, arrays and iterables become re-readable batches of typed columns."""

from sumsq.sources.batch import Batch, Kind, Request
from sumsq.sources.frames import read_arrays
from sumsq.sources.meaning import Meaning
from sumsq.sources.opening import read
from sumsq.sources.source import Source

__all__ = ["Batch", "Kind", "Meaning", "Request", "Source", "read", "read_arrays"]
