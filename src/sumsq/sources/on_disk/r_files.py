"""The data frames in R's .rds and .RData files. The library rdata reads them, and runs none of their code."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sumsq.messages import Message, SumsqError, quoted, suggestion
from sumsq.sources.in_memory.streams import Stream
from sumsq.sources.in_memory.table import check_typed
from sumsq.sources.on_disk.bundles import Bundle
from sumsq.sources.on_disk.origin import Origin
from sumsq.sources.options import ReadOptions
from sumsq.sources.source import Source

SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}  # in a difftime's unit


def from_file(origin: Origin, options: ReadOptions) -> Source:
    """The data frame in one of R's files, or a bundle of them if it has several."""
    frames = _frames(origin, options.encoding)
    if not frames:
        raise SumsqError.of("sources.no_data_frame", file=origin.name)
    check_typed(options, origin.name, "encoding", *(() if "" in frames else ("sheet",)))
    if options.sheet is not None and (name := str(options.sheet)) not in frames:
        raise SumsqError.of(
            "text.no_sheet", sheet=quoted(name), file=origin.name, hint=suggestion(name, frames)
        )
    tables = {
        name: partial(_table, frame, origin.name, replace(options, sheet=None))
        for name, frame in frames.items()
        if options.sheet is None or name == str(options.sheet)
    }
    if len(tables) > 1:
        return Bundle(origin.name, tables, Message("sources.name_frame"))
    return next(iter(tables.values()))()


def _table(frame: Any, file: str, options: ReadOptions) -> Source:
    frame = frame.reset_index(drop=True).rename(columns=str)
    return Stream(lambda _: iter([frame]), list(frame.columns), len(frame), file, options)


def _frames(origin: Origin, encoding: str | None) -> dict[str, Any]:
    """The data frames by name. That of an .rds file has none."""
    try:
        import rdata
    except ImportError:
        raise SumsqError.of("sources.needs_rdata", file=origin.name) from None
    classes = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "Date": _dates,
        "POSIXct": _times,
        "POSIXlt": _clock_times,
        "difftime": _durations,
        "factor": _factor,
        "ordered": _factor,
        "ts": lambda values, _: values,
        "data.frame": _data_frame,
    }
    with origin.reading() as stream, warnings.catch_warnings(action="ignore"), _decoding(origin.name):
        content = stream.read()
        parsed = rdata.parser.parse_data(content, extension=".rda" if content.startswith(b"RD") else ".rds")
        converter = rdata.conversion.SimpleConverter(classes, default_encoding=encoding or "utf-8")
        frames = {
            name: converter.convert(replace(parsed, object=node))
            for name, node in _objects(parsed.object)
            if node.info.type.name == "VEC" and "row.names" in dict(_objects(node.attributes))
        }
    return {name: frame for name, frame in frames.items() if hasattr(frame, "columns")}


def _objects(node: Any) -> Iterator[tuple[str, Any]]:
    """The entries of one of R's pairlists, such as a workspace. Anything else is one object with no name."""
    if node is not None and node.info.type.name != "LIST":
        yield "", node
    while node is not None and node.info.type.name == "LIST":
        symbol = node.tag.referenced_object or node.tag
        yield symbol.value.value.decode(errors="replace"), node.value[0]
        node = node.value[1]


def _data_frame(columns: Mapping[str, Any], attributes: Any) -> Any:
    """An R data frame as one of pandas.

    A matrix, as from scale() or poly(), gives a column for each of its own. A list gives none.
    """
    from rdata.conversion import dataframe_constructor

    flat = {}
    for name, values in columns.items():
        if getattr(values, "ndim", 0) == 1:
            flat[name] = getattr(values, "values", values)
        elif getattr(values, "ndim", 0) == 2:
            matrix_columns = np.asanyarray(values).T
            flat |= {
                f"{name}.{j + 1}" if len(matrix_columns) > 1 else name: column
                for j, column in enumerate(matrix_columns)
            }
    return dataframe_constructor(flat, attributes)


def _factor(codes: Any, attributes: Any) -> Any:
    """An R factor as a Categorical. NA may be a level of its own, and is then called so."""
    import pandas as pd

    levels = pd.Index(["NA" if level is None else level for level in attributes["levels"].tolist()]).astype(
        str
    )
    return pd.Categorical.from_codes(np.ma.filled(codes, 0) - 1, levels)


def _clock_times(fields: Mapping[str, Any], _: Any) -> Any:
    import pandas as pd

    parts = {"year": "year", "month": "mon", "day": "mday", "hour": "hour", "minute": "min", "second": "sec"}
    clock = pd.DataFrame(
        {ours: np.ma.filled(fields[theirs].astype(float), np.nan) for ours, theirs in parts.items()}
    )
    return pd.to_datetime(clock.assign(year=clock.year + 1900, month=clock.month + 1)).array


@contextmanager
def _decoding(file: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise SumsqError.of("sources.r_encoding", file=file) from None


def _elapsed(counts: Any, seconds: int) -> Any:
    """Counts of a unit of so many `seconds`, as durations.

    R's float64 holds a time of today to a microsecond.
    """
    values = np.ma.filled(np.ma.asarray(counts, np.float64), np.nan) * seconds
    return np.where(np.isfinite(values), np.rint(values * 1e6), np.nan).astype("m8[us]")


def _dates(days: Any, _: Any) -> Any:
    return np.datetime64(0, "us") + _elapsed(days, SECONDS["days"])


def _times(seconds: Any, attributes: Any) -> Any:
    import pandas as pd

    zone = str(attributes["tzone"][0]) if "tzone" in attributes else ""
    return (
        pd.DatetimeIndex(np.datetime64(0, "us") + _elapsed(seconds, 1), tz="UTC")
        .tz_convert(zone or "UTC")
        .array
    )


def _durations(counts: Any, attributes: Any) -> Any:
    import pandas as pd

    return pd.array(_elapsed(counts, SECONDS[str(attributes["units"][0])]))
