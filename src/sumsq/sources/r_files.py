"""The data frames in R's .rds and .RData files. The library rdata reads them, and runs none of their code."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sumsq.messages import Message, SumsqError, quoted, suggestion
from sumsq.sources.bundles import Bundle
from sumsq.sources.memory import check_typed
from sumsq.sources.options import Options
from sumsq.sources.origin import Origin
from sumsq.sources.source import Source
from sumsq.sources.streams import Stream

SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}  # in a difftime's unit


def from_file(origin: Origin, options: Options) -> Source:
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


def _table(frame: Any, file: str, options: Options) -> Source:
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
        "difftime": _durations,
    }
    with origin.reading() as stream, warnings.catch_warnings(action="ignore"), _decoding(origin.name):
        content = stream.read()
        parsed = rdata.parser.parse_data(content, extension=".rda" if content.startswith(b"RD") else ".rds")
        saved = rdata.conversion.convert(parsed, classes, default_encoding=encoding or "utf-8")
    objects = saved if isinstance(saved, dict) else {"": saved}
    return {str(name): each for name, each in objects.items() if hasattr(each, "columns")}


@contextmanager
def _decoding(file: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise SumsqError.of("sources.r_encoding", file=file) from None


def _elapsed(counts: Any, seconds: int) -> Any:
    """R counts in float64, which holds a time of today to about a microsecond."""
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
