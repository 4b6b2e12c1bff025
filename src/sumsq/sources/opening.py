"""The front door of this stage: picks the source for whatever the user has."""

import glob
import os
import sys
from collections.abc import Iterable
from typing import Any

from sumsq.errors import SumsqError
from sumsq.sources.memory import Table, parts_of
from sumsq.sources.source import Source
from sumsq.sources.streams import Stream


def read(data: Any, **options: Any) -> Source:
    """A path, a glob, a list of paths, "-", a frame, a dict of columns or an iterable of batches."""
    if isinstance(data, Source):
        return data
    if parts := parts_of(data):
        return Table(*parts)
    if isinstance(data, str | os.PathLike):
        data = [data]
    if hasattr(data, "collect_batches"):
        return Stream(lambda: iter(data.collect_batches()))
    if not isinstance(data, Iterable):
        raise SumsqError(f"Cannot read a {type(data).__name__} as a table. Give a path, a frame or a dict.")
    items = list(data)
    if items and isinstance(items[0], str | os.PathLike):
        import polars as pl

        if items == ["-"]:
            return read(pl.read_csv(sys.stdin.buffer))
        paths = [path for item in items for path in sorted(glob.glob(str(item))) or [str(item)]]  # noqa: PTH207
        scans = [pl.scan_parquet(p) if p.endswith(".parquet") else pl.scan_csv(p) for p in paths]
        return Stream(lambda: (frame for scan in scans for frame in scan.collect_batches()), paths[0])
    return Stream(lambda: iter(items))
