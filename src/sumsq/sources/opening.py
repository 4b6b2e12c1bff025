"""The front door of this stage: picks the source for whatever the user has."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from sumsq.forking import check_polars
from sumsq.messages import Message, SumsqError, listed, printable
from sumsq.sources.cached import Cached
from sumsq.sources.in_memory.frames import table_of
from sumsq.sources.in_memory.streams import Listed, OneShot, Partitions, Stream
from sumsq.sources.in_memory.table import NO_OPTIONS, check_typed
from sumsq.sources.in_memory.vectors import library
from sumsq.sources.options import ReadOptions, checked
from sumsq.sources.source import THE_DATA, Source


def read(data: Any, **options: Any) -> Source:
    """The source for whatever the user has. The options are those of `sumsq.read`."""
    if isinstance(data, Source):
        if given := [name for name, value in options.items() if value is not None]:
            raise SumsqError.of("sources.already_read", options=listed(given))
        return data
    settings = checked(options) if options else NO_OPTIONS
    if isinstance(data, str | os.PathLike) or _is_open_file(data):
        return _files([data], settings)
    source = _frame(data, settings)
    if source is None:
        if not isinstance(data, Iterable) or isinstance(data, bytes) or hasattr(data, "shape"):
            raise SumsqError.of("sources.not_a_table", type=type(data).__name__)
        rest = iter(data)
        first = next(rest, None)
        if first is None:
            raise SumsqError.of("sources.nothing")
        if isinstance(first, str | os.PathLike) or _is_open_file(first):
            return _files([first, *rest], settings)
        source = _batches(data, first, rest, settings)
    if options:
        check_typed(settings, THE_DATA)
    return source


def for_several_readers(data: Any) -> Source:
    """A source that stays readable though one of its readers needs only a single pass, as of an iterator."""
    return Cached(read(data), room=0)


def _is_open_file(data: Any) -> bool:
    return isinstance(data, io.IOBase) or type(data).__module__ == "tempfile"


def _files(items: Iterable[Any], options: ReadOptions) -> Source:
    """Paths, patterns and open files as one source, with each file once."""
    from sumsq.sources.on_disk.files import Files
    from sumsq.sources.on_disk.origin import from_stream
    from sumsq.sources.on_disk.paths import once, origins_of

    origins = []
    for item in once((item if isinstance(item, str) else id(item), item) for item in items):
        if isinstance(item, str | os.PathLike):
            origins += origins_of(os.fsdecode(item))
        elif _is_open_file(item):
            name = getattr(item, "name", Message("sources.open_file"))
            origins.append(from_stream(item, printable(str(name))))
        else:
            raise SumsqError.of("sources.among_paths", type=type(item).__name__)
    files = Files(once((origin.identity or id(origin), origin) for origin in origins), options)
    files.inner  # noqa: B018 - a bad first file is refused here and now
    return files


def _frame(data: Any, options: ReadOptions) -> Source | None:
    """A table that knows its columns, whether it is in memory or not."""
    if table := table_of(data):
        return table if options is NO_OPTIONS else replace(table, options=options)
    if hasattr(data, "collect_batches"):
        from sumsq.sources.on_disk.arrow import from_lazy

        return from_lazy(data, options)
    if hasattr(data, "npartitions") and hasattr(data, "columns"):
        return Partitions(data, options)
    if library(data) == "pyarrow" and hasattr(data, "count_rows"):  # a dataset
        from sumsq.sources.in_memory.pandas_metadata import PandasMetadata

        names, size = data.schema.names, data.count_rows()
        source = Stream(lambda wanted: data.to_batches(columns=wanted), names, size, options=options)
        source.row_names = PandasMetadata.of_schema(data.schema).row_names
        return source
    if hasattr(data, "__arrow_c_stream__") and not library(data):
        check_polars()
        import polars as pl

        return _frame(pl.DataFrame(data), options)
    return None


def _batches(data: Iterable[Any], first: Any, rest: Iterator[Any], options: ReadOptions) -> Source:
    """An iterable of dicts, one for each row, or of frames, as a source."""
    if isinstance(first, Mapping) and all(map(_is_cell, first.values())):  # a dict for each row
        rows = [first, *rest]
        names = dict.fromkeys(name for row in rows for name in row)
        table = _frame({name: [row.get(name) for row in rows] for name in names}, options)
        assert table
        return table
    return Listed(data, options) if isinstance(data, list | tuple) else OneShot(first, rest, options)


def _is_cell(value: Any) -> bool:
    return isinstance(value, str | bytes) or not isinstance(value, Iterable)
