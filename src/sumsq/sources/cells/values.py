"""Turns a stretch of one column, held by NumPy, into exact `Numbers` or into `Labels`.

Every in-memory column and every typed file ends up here, so each conversion is written once.
"""

import datetime as dt
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from numbers import Integral, Number
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from sumsq.columns import DAY, Ints, Labels, Mask, Numbers, Numerals, factorized
from sumsq.messages import Message
from sumsq.sources.batch import Kind, Stray
from sumsq.sources.cells.zones import offset

MAX_EXACT_INTEGER = 2**53  # float64 holds every whole number up to here
EPOCH = dt.datetime(1970, 1, 1)


class NumpyValues(NamedTuple):
    """Values of any dtype. Beside those in `missing`, NaN, NaT and None are missing too."""

    data: NDArray[Any]
    missing: Mask | None = None


Values: TypeAlias = NumpyValues | Labels


def holds_text(values: Values) -> bool:
    if isinstance(values, Labels):
        return True
    if values.data.dtype == object:
        return any(issubclass(cell_type, str) for cell_type in set(map(type, values.data)))
    return values.data.dtype.kind in "UT"


def to_numbers(values: Values, kind: Kind) -> Numbers:
    """The values as numbers, or as nanoseconds. Raises `Stray` at the first that is not of that kind."""
    if isinstance(values, Labels):
        values = NumpyValues(np.array([*values.levels, None], object)[values.codes])
    data, missing = values
    if missing is None and data.dtype == np.float64 and kind == "number":
        return Numbers((data,))
    if data.dtype.kind in "iub" and kind == "number":
        numbers = from_integers(data)
    elif data.dtype.kind == "f" and kind == "number":
        numbers = Numbers((data.astype(np.float64),), "float32" if data.itemsize <= 4 else "float64")
    elif (data.dtype.kind, kind) in {("M", "date"), ("m", "duration")}:
        numbers = from_times(data)
    else:
        return from_objects(_objects(values), kind)
    if missing is not None:
        numbers.parts[0][missing] = np.nan
    return numbers


def from_integers(data: NDArray[Any]) -> Numbers:
    """Integers as exact numbers, in two parts if any is beyond 2^53."""
    values = data.astype(np.float64)  # first, since a column of a matrix is slow to read
    if (
        data.itemsize < 8
        or not data.size
        or -MAX_EXACT_INTEGER < values.min() <= values.max() < MAX_EXACT_INTEGER
    ):
        return Numbers((values,), "integer")
    low = data % 2048  # what is left above these 11 bits fits in 53
    return Numbers(((data - low).astype(np.float64), low.astype(np.float64)), "integer")


def from_times(data: NDArray[Any]) -> Numbers:
    """datetime64 or timedelta64 values of any unit, as nanoseconds."""
    missing = np.isnat(data)
    if np.datetime_data(data.dtype)[0] in {"Y", "M", "W", "generic"}:
        data = data.astype(f"{data.dtype.kind}8[D]")
    unit, count = np.datetime_data(data.dtype)
    if unit in {"ps", "fs", "as"}:
        return from_times(data.astype(f"{data.dtype.kind}8[ns]"))
    tick = int(np.timedelta64(count, unit) // np.timedelta64(1, "ns"))  # type: ignore[call-overload]
    days, ticks = np.divmod(np.where(missing, 0, data.astype(np.int64)), DAY // tick)
    return from_days(days, ticks * tick, missing)


def from_days(days: Ints, nanoseconds: Ints, missing: Mask) -> Numbers:
    """Whole days and the nanoseconds after them, as the two parts of a time."""
    # DAY has 31 significant bits and a day of the years 1 to 9999 has 22, so the product is exact.
    whole = np.where(missing, np.nan, days * float(DAY))
    return Numbers((whole, nanoseconds.astype(np.float64)) if nanoseconds.any() else (whole,), "integer")


def from_nanoseconds(times: Sequence[int | None]) -> Numbers:
    pairs = np.array([divmod(time or 0, DAY) for time in times], np.int64).reshape(-1, 2)
    return from_days(pairs[:, 0], pairs[:, 1], np.array([time is None for time in times], bool))


def from_objects(cells: Sequence[Any], kind: Kind) -> Numbers:
    """Python objects: floats, integers of any size, decimals, dates, and the marks for missing."""
    types = set(map(type, cells))
    if kind != "number":
        times = [_as_number(cell, row, kind) for row, cell in enumerate(cells)]
        return with_offsets(from_nanoseconds(cast("list[int | None]", times)), list(map(_ahead, cells)))
    if not types <= {float, int, bool, type(None), np.float64}:
        cells = [_as_number(cell, row, kind) for row, cell in enumerate(cells)]
    try:
        parts = [np.array(cells, np.float64)]
    except OverflowError:
        row = next(
            row for row, cell in enumerate(cells) if isinstance(cell, int) and cell.bit_length() > 1023
        )
        raise Stray(row, hex(cells[row]), Message("sources.cell.too_large")) from None
    rests = {row: cells[row] for row in np.flatnonzero(np.abs(parts[0]) >= MAX_EXACT_INTEGER).tolist()}
    while rests := {
        row: rest
        for row, cell in rests.items()
        if isinstance(cell, int) and (rest := cell - int(parts[-1][row]))
    }:
        parts.append(np.zeros(len(cells)))
        parts[-1][list(rests)] = [float(rest) for rest in rests.values()]
    if np.float32 in types:
        return Numbers(tuple(parts), "float32")
    whole = all(isinstance(cell, int | None) for cell in cells)
    return Numbers(tuple(parts), "integer" if whole else "float64")


def with_offsets(times: Numbers, ahead: Sequence[int | None]) -> Numbers:
    """Times with how far each one's clock is ahead of UTC, if any has a zone."""
    return times if ahead.count(None) == len(ahead) else replace(times, ahead=np.array(ahead, np.float64))


def _ahead(cell: Any) -> int | None:
    """How many nanoseconds a cell's clock is ahead of UTC. Returns None if it has no zone."""
    is_zoned = isinstance(cell, dt.datetime) and not is_missing(cell) and cell.tzinfo is not None
    return nanoseconds(cell.utcoffset() or dt.timedelta()) if is_zoned else None


def _as_number(cell: Any, row: int, kind: Kind) -> int | float | None:
    """A Python object as a number, or as nanoseconds. Raises `Stray` if it is of another kind."""
    if is_missing(cell):
        return None
    if isinstance(cell, bool | np.bool_) and kind == "number":
        return int(cell)
    if isinstance(cell, str):
        raise Stray(row, cell, Message("sources.cell.level"), Message("sources.cell.convert"))
    if kind_of(cell) != kind or isinstance(cell, complex | np.complexfloating):
        raise Stray(row, str(cell), Message(f"sources.cell.not_{'real' if kind_of(cell) == kind else kind}"))
    if kind != "number":
        return nanoseconds(cell)
    return int(cell) if isinstance(cell, Integral) else float(cell)


def is_missing(cell: Any) -> bool:
    # pandas' NA and NumPy's masked constant are known by name, since comparing them gives no truth value.
    return (
        cell is None
        or type(cell).__name__ in {"NAType", "MaskedConstant"}
        or (cell != cell) is True
        or (isinstance(cell, np.generic) and bool(cell != cell))
    )


def kind_of(cell: Any) -> Kind:
    if isinstance(cell, dt.date | np.datetime64):
        return "date"
    if isinstance(cell, dt.timedelta | dt.time | np.timedelta64):
        return "duration"
    return "number" if isinstance(cell, Number) and not isinstance(cell, bool) else "category"


def nanoseconds(cell: Any) -> int:
    """A date since 1970 (in UTC, if it has a zone), a duration, or a time since midnight."""
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return sum(int(part[0]) for part in from_times(np.array([cell])).parts)
    finer: int = getattr(cell, "nanosecond", 0) or getattr(cell, "nanoseconds", 0)  # pandas has these
    if isinstance(cell, dt.time):
        cell = dt.datetime.combine(EPOCH, cell)
    if isinstance(cell, dt.datetime):
        clock = dt.datetime.combine(cell.date(), cell.time())
        cell = clock - EPOCH - (cell.utcoffset() or dt.timedelta())
    elif isinstance(cell, dt.date):
        cell = cell - EPOCH.date()
    return int((cell.days * 86_400 + cell.seconds) * 10**9 + cell.microseconds * 1000 + finer)


def to_labels(values: Values, level: Callable[[Any], str | None] | None = None) -> Labels:
    """The values as labels. `level` names each distinct value, in place of `label`."""
    if isinstance(values, Labels):
        if level is None or level is local_label:
            return values
        return labelled(values.codes, map(level, values.levels), values.declared)
    data, missing = values
    if data.dtype.kind not in "iubfMm":
        codes, distinct = factorize(_objects(values))
        return labelled(codes, map(level or label, distinct))
    whole = _whole(data)
    if whole is None:
        unique, codes = np.unique(data, return_inverse=True)
        return labelled(
            codes if missing is None else np.where(missing, -1, codes), map(level or label, unique)
        )
    if data.dtype.kind == "f":
        missing = np.isnan(data) if missing is None else missing | np.isnan(data)
    if missing is None or not missing.any():
        codes, unique = factorized(whole)
    else:
        codes = np.full(len(data), -1, np.int64)
        codes[~missing], unique = factorized(whole[~missing])
    return Labels(codes, Numerals(unique))


def _whole(data: NDArray[Any]) -> Ints | None:
    """A copy as int64, if each value is spelled as a whole number or is NaN: identifiers often have gaps."""
    if data.dtype == np.float64:
        known = np.where(np.isnan(data), 0, data)
        fits = (np.abs(known) < 1e15).all() and (np.trunc(known) == known).all()
        return known.astype(np.int64) if fits else None
    fits = data.dtype.kind == "i" or (data.dtype.kind == "u" and int(data.max(initial=0)) < 2**63)
    return data.astype(np.int64) if fits else None


def factorize(cells: Sequence[Any]) -> tuple[Ints, list[Any]]:
    """Each cell's position among the distinct cells, and those in order of appearance."""
    try:
        index = dict.fromkeys(cells, 0)
    except TypeError:
        unhashable = [row for row, cell in enumerate(cells) if not _hashable(cell) and not is_missing(cell)]
        if not unhashable:  # NumPy's masked constant
            return factorize([None if is_missing(cell) else cell for cell in cells])
        row = unhashable[0]
        raise Stray(row, str(cells[row]), Message("sources.cell.not_single")) from None
    index.update(zip(index, range(len(index)), strict=True))
    return np.fromiter(map(index.__getitem__, cells), np.int64, len(cells)), list(index)


def _hashable(cell: Any) -> bool:
    try:
        hash(cell)
    except TypeError:
        return False
    return True


def labelled(codes: Ints, names: Iterable[str | None], declared: bool = False) -> Labels:
    """Labels from names that may repeat, or be None for missing."""
    index: dict[str, int] = {}
    recode = [-1 if name is None else index.setdefault(name, len(index)) for name in names]
    if len(index) < len(recode):
        codes = np.array([*recode, -1], np.int64)[codes]
    return Labels(codes, tuple(index), declared)


def label(cell: Any) -> str | None:
    """The level that a value stands for: the same whatever type or file the value came in."""
    if isinstance(cell, str):
        return str(cell)
    if is_missing(cell):
        return None
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if (kind := kind_of(cell)) in {"date", "duration"}:
        return time_label(nanoseconds(cell), kind)
    if kind == "number" and not isinstance(cell, complex | np.complexfloating):
        if isinstance(cell, Integral) or (math.isfinite(cell) and cell == int(cell)):
            return str(int(cell))
        return str(cell if isinstance(cell, np.floating) else float(cell))
    return str(cell)


def local_label(cell: Any, zone: dt.tzinfo | None = None) -> str | None:
    """As `label`, but a time is shown on the clock of its zone. An hour that comes twice has its offset."""
    zone = zone or getattr(cell, "tzinfo", None)
    if zone is None or isinstance(cell, dt.time) or is_missing(cell):
        return label(cell)

    time = nanoseconds(cell)
    now, before = offset(time, zone), offset(time - DAY, zone)
    return clock_label(time, now, again=before > now and offset(time - (before - now), zone) == before)


def clock_label(time: int, ahead: int, again: bool) -> str:
    """A time on a clock that is ahead of UTC. `again` says that the clock has shown this once before."""
    clock = time_label(time + ahead, "date")
    return f"{clock} {dt.timezone(dt.timedelta(microseconds=ahead // 1000))}" if again else clock


def time_label(time: int, kind: Kind) -> str:
    """Nanoseconds as a date with any time of day, or as a duration in hours, minutes and seconds."""
    seconds, finer = divmod(abs(time) if kind == "duration" else time, 10**9)
    fraction = f".{finer:09}".rstrip("0").rstrip(".")
    if kind == "duration":
        return f"{'-' * (time < 0)}{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}{fraction}"
    return (str(np.datetime64(seconds, "s")).replace("T", " ") + fraction).removesuffix(" 00:00:00")


def _objects(values: NumpyValues) -> list[Any]:
    """The values as Python objects, with None for the missing ones."""
    data, missing = values
    # tolist() would turn a datetime64 of nanoseconds into a bare integer.
    cells: list[Any] = list(data) if data.dtype.kind in "Mm" else data.tolist()
    if missing is not None:
        for row in np.flatnonzero(missing):
            cells[row] = None
    return cells
