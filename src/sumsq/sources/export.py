"""A whole source as a polars or pandas frame, with the values that a fit would get."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import islice
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from sumsq.columns import Labels, Mask, Numbers
from sumsq.forking import check_polars
from sumsq.messages import SumsqError, warn
from sumsq.sources.batch import Batch, Kind, Request
from sumsq.sources.cells.meaning import Meaning, all_told
from sumsq.sources.cells.values import MAX_EXACT_INTEGER, NumpyValues, Values, labelled
from sumsq.sources.cells.zones import zone_named, zoned

if TYPE_CHECKING:
    import polars as pl

ROWS_PER_BATCH = 1 << 20
TRUTHS = {"False", "True"}


class Readable(Protocol):
    """What is needed here of a `Source`."""

    names: tuple[str, ...]

    def kind(self, name: str) -> Kind: ...

    def batches(self, request: Request, rows: int) -> Iterator[Batch]: ...


def to_polars(
    source: Readable, names: Sequence[str] | None = None, first: int | None = None
) -> "pl.DataFrame":
    """A source's whole table as a polars frame; or some of its columns, or at most the `first` rows."""
    check_polars()
    import polars as pl

    def series(values: Values) -> pl.Series:
        if isinstance(values, Labels):
            text = pl.Series([*values.levels, None], dtype=pl.String).gather(values.codes)
            return text.cast(pl.Enum(values.levels)) if values.declared else text
        data, missing = values
        if data.dtype == object:  # integers beyond 64 bits
            cells = data if missing is None else np.ma.array(data, mask=missing)
            return pl.Series(cells.tolist(), dtype=pl.Int128)
        column = pl.Series(data, nan_to_null=True)
        return column if missing is None else column.scatter(np.flatnonzero(missing), None)

    columns, zones = _columns(source, source.names if names is None else names, first)
    table = pl.DataFrame({name: series(values) for name, values in columns.items()})
    return table.with_columns(zoned(table[name], zone) for name, zone in zones.items())


def to_pandas(source: Readable) -> Any:
    """A source's whole table as a pandas frame."""
    try:
        import pandas as pd
    except ImportError:
        raise SumsqError.of("sources.needs_pandas") from None

    def series(values: Values) -> Any:
        if isinstance(values, Labels) and values.declared:
            return pd.Categorical.from_codes(values.codes, values.levels)
        if isinstance(values, Labels):
            return np.array([*values.levels, None], object)[values.codes]
        data, missing = values
        if missing is None:
            return data
        if data.dtype == object:
            return np.where(missing, np.array(None), data)
        return (pd.arrays.BooleanArray if data.dtype == bool else pd.arrays.IntegerArray)(data, missing)

    columns, zones = _columns(source, source.names)
    table = pd.DataFrame({name: series(values) for name, values in columns.items()})
    for name, zone in zones.items():
        table[name] = table[name].dt.tz_localize("UTC").dt.tz_convert(zone_named(zone))
    return table


def _columns(
    source: Readable, names: Sequence[str], first: int | None = None
) -> tuple[dict[str, Values], dict[str, str]]:
    """Each column's values, with times in UTC; and the zones of those that have one."""
    kinds = {name: source.kind(name) for name in names}
    numeric = {name: kind for name, kind in kinds.items() if kind != "category"}
    request = Request(numeric, tuple(name for name in kinds if name not in numeric))
    batches = list(islice(source.batches(request, first or ROWS_PER_BATCH), first and 1))
    for note in dict.fromkeys(note for batch in batches for note in batch.notes if note.is_warning):
        warn(note)
    meanings = reduce(all_told, (batch.meanings for batch in batches), dict[str, Meaning]())
    zones = {
        name: "UTC" if meaning.uneven_offsets else meaning.zone
        for name, meaning in meanings.items()
        if meaning.zone and kinds.get(name) == "date"
    }
    columns = {
        name: _values([batch.numbers[name] for batch in batches], kind)
        if name in numeric
        else _levels([batch.labels[name] for batch in batches])
        for name, kind in kinds.items()
    }
    return columns, zones


def _levels(pieces: Sequence[Labels]) -> Values:
    """The batches of one category as a column. One of nothing but True and False becomes truth values."""
    codes, levels = [np.empty(0, np.int64)], list[str]()
    for piece in pieces:
        codes.append(np.where(piece.codes < 0, -1, piece.codes + len(levels)))
        levels += piece.levels
    whole = labelled(np.concatenate(codes), levels, any(piece.declared for piece in pieces))
    if whole.declared or not levels or not set(levels) <= TRUTHS:
        return whole
    return _masked(np.array([level == "True" for level in whole.levels])[whole.codes], whole.codes < 0)


def _values(pieces: Sequence[Numbers], kind: Kind) -> NumpyValues:
    """The batches of one numeric column as an array.

    Whole numbers become integers, and times take the coarsest unit that holds them.
    """
    floats = np.concatenate([np.empty(0), *(piece.rounded() for piece in pieces)])
    missing, stored = np.isnan(floats), {piece.stored for piece in pieces}
    present = floats[~missing]
    if kind == "number":
        if stored == {"float32"}:
            return NumpyValues(floats.astype(np.float32))
        size = np.abs(present).max(initial=0)
        if (
            not present.size
            or size >= (2.0**127 if "integer" in stored else MAX_EXACT_INTEGER)
            or (present % 1).any()
        ):
            return NumpyValues(floats)
        if size < MAX_EXACT_INTEGER:
            return _masked(np.where(missing, 0, floats).astype(np.int64), missing)
    exact = np.concatenate([np.empty(0, object), *map(_integers, pieces)])
    if kind == "number":
        fits = (
            t
            for t in (np.int64, np.uint64)
            if np.iinfo(t).min <= exact.min() and exact.max() <= np.iinfo(t).max
        )
        return _masked(exact.astype(next(fits, object)), missing)
    ticks = {"D": 86_400 * 10**9} if kind == "date" else {}
    unit, tick = next((u, t) for u, t in (ticks | {"us": 1000, "ns": 1}).items() if not (exact % t).any())
    times = (exact // tick).astype(np.int64).astype(f"{'M' if kind == 'date' else 'm'}8[{unit}]")
    times[missing] = "NaT"
    return NumpyValues(times)


def _integers(numbers: Numbers) -> NDArray[Any]:
    """Whole numbers as Python integers, added up from their parts."""
    parts = (np.array(list(map(int, np.nan_to_num(part).tolist())), object) for part in numbers.parts)
    return sum(parts, np.array(0, object))


def _masked(data: NDArray[Any], missing: Mask) -> NumpyValues:
    return NumpyValues(data, missing if missing.any() else None)
