"""Parquet and Arrow files, and polars' lazy frames, read a stretch of rows at a time."""

import shutil
import struct
import tempfile
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from itertools import count, takewhile
from typing import IO, Any, TypeAlias

import polars as pl

from sumsq.forking import check_polars
from sumsq.messages import Message, SumsqError, listed
from sumsq.sources.in_memory.pandas_metadata import PandasMetadata
from sumsq.sources.in_memory.streams import Frames, Stream
from sumsq.sources.on_disk.origin import Origin, damaged
from sumsq.sources.options import ReadOptions, check_width
from sumsq.sources.source import Source

CELLS_PER_FRAME = 1 << 20  # in a frame
TOP_ROWS = 1024
DELTAS = "delta dict"  # in the error of polars' that meets one
RECORD_BATCH = 3  # Arrow's code for a message that holds rows

Cutter: TypeAlias = Callable[[pl.LazyFrame, int], Iterator[pl.DataFrame]]  # gives frames of so many rows


def from_lazy(lazy: pl.LazyFrame, options: ReadOptions) -> Source:
    """A polars lazy frame as a source. Each pass runs its query again."""
    check_polars()
    # Counting the rows could mean running the whole query.
    names = lazy.collect_schema().names()
    source = Stream(lambda names: _frames(lazy, names, _streamed), names, CELLS_PER_FRAME, options=options)
    source.may_move = True
    return source


def from_file(origin: Origin, form: str, options: ReadOptions) -> Source:
    """A Parquet or Arrow file as a source, read by polars.

    pyarrow steps in for what polars drops: pandas' own types, and delta dictionaries.
    """
    check_polars()

    def batches(names: Sequence[str]) -> Iterator[Any]:
        done = 0
        if names_pandas_types(names):
            yield from _by_pyarrow(origin, form, names)
            return
        try:
            for frame in by_polars(names):
                done += len(frame)
                yield frame
        except pl.exceptions.ComputeError as error:
            if DELTAS not in str(error):
                raise
            yield from _by_pyarrow(origin, form, names, done)

    def names_pandas_types(names: Sequence[str]) -> bool:
        if (periods := pandas_metadata.periods.keys() & names) and not (
            find_spec("pyarrow") and find_spec("pandas")
        ):
            raise SumsqError.of("sources.periods", file=origin.name, columns=listed(sorted(periods)))
        return bool(
            periods
            or (
                pandas_metadata.categories & set(names)
                and not pandas_metadata.intervals
                and find_spec("pyarrow")
            )
        )

    def frames(names: Sequence[str]) -> Iterator[dict[str, Any]]:
        check_polars()
        stored, start = [name for name in names if name not in ranges], 0
        with origin.reading(), _blaming(origin):
            for batch in batches(stored or columns[:1]):
                rows, start = slice(start, start + len(batch)), start + len(batch)
                yield {
                    n: ranges[n][rows] if n in ranges else pandas_metadata.column(batch[n], n) for n in names
                }

    with _blaming(origin):
        by_polars, columns, size, pandas_metadata = (_piped if form == "arrow stream" else _scanned)(
            origin, form
        )
    check_width(len(columns), origin.name)
    ranges = {name: values for name, values in pandas_metadata.ranges.items() if name not in columns}
    if form != "arrow stream":  # a file that was cut from a larger one still has its range
        ranges = {name: values for name, values in ranges.items() if len(values) == size}
    source = Stream(frames, [*columns, *ranges], size, origin.name, options)
    source.row_names = tuple(name for name in (*pandas_metadata.row_names, *ranges) if name in source.names)
    return source


def _by_pyarrow(origin: Origin, form: str, names: Sequence[str], start: int = 0) -> Iterator[Any]:
    """The file's batches as pyarrow reads them, from the row `start` on."""
    if not find_spec("pyarrow"):
        raise SumsqError.of("sources.deltas", file=origin.name)
    import pyarrow as pa
    from pyarrow import parquet

    with origin.reading() as stream:
        if form == "parquet":
            rows = max(1024, CELLS_PER_FRAME // len(names))
            batches = parquet.ParquetFile(stream).iter_batches(rows, columns=names, use_threads=False)
        elif form == "arrow file":
            file = pa.ipc.open_file(stream)
            batches = map(file.get_batch, range(file.num_record_batches))
        else:
            batches = pa.ipc.open_stream(stream)
        for batch in batches:
            if start < len(batch):
                yield batch[start:]
            start = max(0, start - len(batch))


def _frames(lazy: pl.LazyFrame, names: Sequence[str], cut: Cutter) -> Iterator[pl.DataFrame]:
    """The named columns of a lazy frame, cut into frames of a bounded size."""
    places = {name: at for at, name in enumerate(lazy.collect_schema())}
    chosen = lazy.select(pl.nth([places[name] for name in names]))  # a name such as ^a$ is no pattern
    return cut(chosen, max(1024, CELLS_PER_FRAME // len(names)))


def _streamed(lazy: pl.LazyFrame, rows: int) -> Iterator[pl.DataFrame]:
    return iter(lazy.collect_batches(chunk_size=rows))


def _top_first(lazy: pl.LazyFrame, rows: int) -> Iterator[pl.DataFrame]:
    """A few rows mostly tell what a column holds, and a stream would decode far ahead of them."""
    yield (top := lazy.head(TOP_ROWS).collect())
    if len(top) == TOP_ROWS:
        yield from _streamed(lazy.slice(TOP_ROWS), rows)


def _sliced(lazy: pl.LazyFrame, rows: int) -> Iterator[pl.DataFrame]:
    """An Arrow file is mapped into memory, where all that was read stays until the query ends."""
    slices = (lazy.slice(start, 4 * rows).collect() for start in count(0, 4 * rows))
    return takewhile(len, slices)


def _scanned(origin: Origin, form: str) -> tuple[Frames, list[str], int, PandasMetadata]:
    """A Parquet or Arrow file's frames, column names, count of rows, and pandas' metadata."""

    def frames(names: Sequence[str]) -> Iterator[pl.DataFrame]:
        return _frames(lazy, names, _top_first if form == "parquet" else _sliced)

    file = origin.path or _on_disk(origin, frames)
    if form == "parquet":
        lazy = pl.scan_parquet(file, glob=False, hive_partitioning=False)
        with origin.reading() as stream:
            metadata = pl.read_parquet_metadata(stream if origin.path else file)
        saved = PandasMetadata.of(metadata.get("pandas", ""))
    else:
        lazy = pl.scan_ipc(file, glob=False, hive_partitioning=False)
        (length,) = struct.unpack("<12xi", origin.start(16).ljust(16))
        saved = PandasMetadata.in_header(origin.start(16 + min(max(length, 0), origin.size * 64)))
    names = lazy.collect_schema().names()
    try:
        size = lazy.select(pl.len()).collect().item()
    except pl.exceptions.ComputeError as error:
        if DELTAS not in str(error):
            raise
        size = sum(map(len, _by_pyarrow(origin, form, names)))
    return frames, names, size, saved


def _on_disk(origin: Origin, owner: object) -> IO[bytes]:
    """These formats are read from the end, so a pipe or a packed file is copied to a private file first."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    weakref.finalize(owner, file.close)
    with origin.reading() as stream:
        shutil.copyfileobj(stream, file)
    file.seek(0)
    return file


@contextmanager
def _blaming(origin: Origin) -> Iterator[None]:
    """Turn polars' errors into one that names the damaged file."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        if "ExtensionType" in str(error):
            raise SumsqError.of("sources.extension", file=origin.name, version=pl.__version__) from None
        raise damaged(origin.name, error) from None


def _piped(origin: Origin, form: str) -> tuple[Frames, list[str], int, PandasMetadata]:
    """Arrow's format for pipes. polars reads it only whole, so it is handed one batch of rows at a time."""

    def frames(_: Sequence[str]) -> Iterator[pl.DataFrame]:
        with origin.open() as stream:
            preamble = b""  # the schema, and the levels of categories
            for kind, message in _messages(stream):
                if kind == RECORD_BATCH:
                    yield pl.read_ipc_stream(preamble + message)
                else:
                    preamble += message

    with origin.reading() as stream:
        first, schema = next(frames([]), None), next(_messages(stream), (0, b""))[1]
    if first is None:
        raise SumsqError.of("sources.no_rows", file=origin.name)
    size = origin.size * first.height // max(int(first.estimated_size()), 1)
    return frames, first.columns, size, PandasMetadata.in_header(schema)


def _messages(stream: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """The messages of an Arrow stream.

    Each is a marker, a length, a FlatBuffers table of that length, and a body.
    """
    while (start := stream.read(8)) and (length := struct.unpack("<4xi", start)[0]):
        table = stream.read(length)
        kind, size = _field(table, 1, "<B"), _field(table, 3, "<q")
        if len(body := stream.read(size)) < size:
            raise EOFError(Message("sources.ends_in_batch"))
        yield kind, start + table + body


def _field(table: bytes, number: int, form: str) -> Any:
    """One scalar field of a FlatBuffers table, unpacked by the struct format `form`. An absent field is 0."""
    (root,) = struct.unpack_from("<I", table)
    index = root - struct.unpack_from("<i", table, root)[0]
    slot = 4 + 2 * number
    offset = (
        slot < struct.unpack_from("<H", table, index)[0] and struct.unpack_from("<H", table, index + slot)[0]
    )
    return struct.unpack_from(form, table, root + offset)[0] if offset else 0
