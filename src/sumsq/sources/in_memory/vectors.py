"""One column of NumPy, pandas, polars, Arrow or plain Python, seen as stretches of `Values`.

A library is only touched when the user has handed over one of its objects, so none is imported in vain.
"""

import datetime as dt
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sumsq.columns import Labels
from sumsq.forking import check_polars
from sumsq.messages import SumsqError, quoted
from sumsq.sources.batch import Kind, Stray
from sumsq.sources.cells.values import (
    NumpyValues,
    Values,
    is_missing,
    kind_of,
    label,
    labelled,
    local_label,
    to_labels,
)
from sumsq.sources.cells.zones import zone_named

if TYPE_CHECKING:
    import polars as pl

KINDS: dict[str, Kind] = {
    "M": "date",
    "m": "duration",
    "i": "number",
    "u": "number",
    "f": "number",
    "c": "number",
}
ALL_ROWS = slice(None)
SAMPLE_CELLS = 1000  # cells that tell what a column of objects or text holds


class Vector(NamedTuple):
    """One column, from which `cut` takes the values of some rows."""

    length: int
    cut: Callable[[slice], Values]
    kind: Kind | None = None  # None where the type does not tell, and the cells must
    level: Callable[[Any], str | None] = local_label  # the name of a value as a category
    former: Callable[[slice], Values] | None = None  # `cut` for a model of format 1, where that differs
    zone: dt.tzinfo | None = None  # of times that `cut` gives in UTC


def library(data: object) -> str:
    """The package that an object's class, or a class that it extends, comes from."""
    kind: type = type(data)
    return _library(kind)


@lru_cache(maxsize=64)
def _library(kind: type) -> str:
    packages = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((package for package in packages if package in {"pandas", "polars", "pyarrow"}), "")


def vector(data: Any, name: str) -> Vector:
    """Any kind of column that a user may give, as a `Vector`. `name` is for errors."""
    if isinstance(data, np.ndarray):
        return from_numpy(data, name)
    if isinstance(data, Vector):
        return data
    if isinstance(data, list | tuple | range):
        return Vector(len(data), lambda rows: NumpyValues(np.fromiter(data[rows], object)))
    if getattr(data, "ndim", 1) == 2 and data.shape[1] == 1 and hasattr(data, "iloc"):
        return _from_pandas(data.iloc[:, 0].array, name)
    match library(data):
        case "pandas" if isinstance(getattr(data, "dtype", None), np.dtype):
            return from_numpy(np.asarray(getattr(data, "values", data)), name)
        case "pandas" if data.ndim == 1:
            return _from_pandas(getattr(data, "array", data), name)
        case "polars" if hasattr(data, "dtype"):
            return from_polars(data)
        case "pyarrow" if hasattr(data, "type"):
            return _from_arrow(data)
    if hasattr(data, "__array__") or (isinstance(data, Sequence) and not isinstance(data, str | bytes)):
        return from_numpy(np.asanyarray(data), name)
    if hasattr(data, "__iter__") and not isinstance(data, str | bytes | set | dict):
        return vector(list(data), name)
    raise SumsqError.of("sources.not_a_column", column=quoted(name), type=type(data).__name__)


def from_numpy(data: NDArray[Any], name: str) -> Vector:
    if data.ndim != 1 and data.shape[1:] != (1,):
        raise SumsqError.of("sources.column_shape", column=quoted(name), shape=str(data.shape))
    plain = data if type(data) is np.ndarray and data.ndim == 1 else np.asarray(data).reshape(-1)
    kind = KINDS.get(plain.dtype.kind)
    mask = getattr(data, "mask", None)
    if mask is not None and mask.ndim:
        return Vector(len(plain), lambda rows: NumpyValues(plain[rows], mask.reshape(-1)[rows]), kind)
    return Vector(len(plain), lambda rows: NumpyValues(plain[rows]), kind)


def _from_pandas(array: Any, name: str) -> Vector:
    dtype, form = array.dtype, type(array.dtype).__name__
    if form == "CategoricalDtype":
        return _declared(array.codes, dtype.categories)
    if form == "PeriodDtype":
        period = partial(_period, dtype.freq)
        return Vector(
            len(array), lambda rows: NumpyValues(np.asarray(array[rows].to_timestamp())), "date", period
        )
    if form == "DatetimeTZDtype":
        utc = from_numpy(np.asarray(array.tz_convert(None)), name)
        return utc._replace(level=partial(local_label, zone=dtype.tz), zone=dtype.tz)
    if form == "StringDtype":
        return Vector(len(array), lambda rows: _factorized(*array[rows].factorize()))
    if form == "ArrowDtype":
        return _from_arrow(array.__arrow_array__())
    if form == "NumpyEADtype" or not hasattr(dtype, "numpy_dtype"):
        return from_numpy(np.asarray(array), name)

    def cut(rows: slice) -> Values:
        part = array[rows]
        return NumpyValues(part.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0)), part.isna())

    return Vector(len(array), cut, KINDS.get(dtype.kind))


def _factorized(codes: NDArray[Any], levels: Any) -> Labels:
    return Labels(codes.astype(np.int64, copy=False), tuple(levels.to_numpy(object).tolist()))


def _period(frequency: Any, start: Any) -> str | None:
    import pandas as pd

    return None if is_missing(start) else str(pd.Timestamp(start).to_period(frequency))


def _declared(codes: NDArray[Any], categories: Any) -> Vector:
    """A categorical column, whose levels have the user's order."""
    # All levels stay, used or not: only the whole list tells how those of two batches are ordered.
    levels = [label(category) for category in categories]
    column = Vector(len(codes), lambda rows: labelled(codes[rows].astype(np.int64), levels, True), "category")
    if getattr(categories, "tz", None):
        return column._replace(level=dict(zip(levels, map(local_label, categories), strict=True)).get)
    return column


def from_dictionary(array: Any) -> Vector:
    """An Arrow dictionary whose order is the user's own."""
    whole = array.combine_chunks() if hasattr(array, "chunks") else array
    levels = whole.dictionary
    levels = levels.to_pandas() if hasattr(levels.type, "extension_name") else levels.to_pylist()
    return _declared(whole.indices.cast("int64").fill_null(-1).to_numpy(), levels)


def _from_arrow(array: Any) -> Vector:
    if getattr(array.type, "ordered", False) and len(array):
        return from_dictionary(array)
    if hasattr(array.type, "run_end_type"):  # which polars does not know
        from pyarrow import compute

        array = compute.run_end_decode(array)
    check_polars()
    import polars as pl

    empty = from_polars(pl.Series(array[:0]))
    return empty._replace(length=len(array), cut=lambda rows: polars_values(pl.Series(array[rows])))


def from_polars(series: "pl.Series") -> Vector:
    check_polars()
    series, dtype = series.clone(), series.dtype  # a clone shares the data, but not the user's later edits
    column = Vector(
        len(series),
        lambda rows: polars_values(series if rows == ALL_ROWS else series[rows]),
        polars_kind(dtype),
    )
    if name := getattr(dtype, "time_zone", None):
        zone = zone_named(name)
        return column._replace(level=partial(local_label, zone=zone), zone=zone)
    return column


def polars_kind(dtype: "pl.DataType") -> Kind | None:
    import polars as pl

    if dtype.is_numeric():
        return "number"
    if dtype.is_temporal():
        return "date" if isinstance(dtype, pl.Date | pl.Datetime) else "duration"
    return "category" if isinstance(dtype, pl.Enum | pl.Categorical | pl.Boolean) else None


def polars_values(series: "pl.Series") -> Values:
    """A polars column as NumPy's values, or as labels, with nothing rounded twice."""
    import polars as pl

    dtype = series.dtype
    if dtype.is_float():
        return NumpyValues(series.to_numpy())
    if isinstance(dtype, pl.Enum):
        return Labels(_codes(series), tuple(dtype.categories.to_list()), declared=True)
    if isinstance(dtype, pl.String | pl.Categorical):
        series = series.cast(pl.String)
        levels = series.drop_nulls().unique(maintain_order=True)
        return Labels(_codes(series.cast(pl.Enum(levels))), tuple(levels.to_list()))
    if isinstance(dtype, pl.Time):
        return polars_values(series.to_physical().cast(pl.Duration("ns")))
    if isinstance(dtype, pl.Decimal) and dtype.scale:
        return polars_values(series.cast(pl.String).cast(pl.Float64))  # through text, to round only once
    if isinstance(dtype, pl.Decimal | pl.Int128 | pl.UInt128):
        return NumpyValues(np.fromiter(series.to_physical().to_list(), object))
    if (dtype.is_integer() or dtype == pl.Boolean) and series.has_nulls():
        return NumpyValues(series.fill_null(strategy="zero").to_numpy(), series.is_null().to_numpy())
    if dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Boolean:
        return NumpyValues(series.to_numpy())
    return NumpyValues(np.fromiter(series.to_list(), object))


def _codes(series: "pl.Series") -> NDArray[np.int64]:
    return series.to_physical().cast(int).fill_null(-1).to_numpy()


def as_text(values: Values) -> "pl.Series":
    """Text that reads back as the same values."""
    import polars as pl

    if isinstance(values, NumpyValues) and values.data.dtype.kind in "iuf":
        numbers = pl.Series(values.data, nan_to_null=True).cast(pl.String)
        return numbers if values.missing is None else numbers.set(pl.Series(values.missing), None)
    if isinstance(values, NumpyValues) and values.data.dtype == object and values.missing is None:
        return pl.Series([label(cell) for cell in values.data], dtype=pl.String)  # lists have no levels
    labels = to_labels(values)
    return pl.Series([*labels.levels, None], dtype=pl.String).gather(labels.codes)


def sample_of(column: Vector) -> Values | None:
    """Some cells from all along a column, or else the first stretch that has a value, if any has."""
    spread = slice(None, None, 1 + column.length // SAMPLE_CELLS)
    stretches = (slice(start, start + SAMPLE_CELLS) for start in range(0, column.length, SAMPLE_CELLS))
    for rows in chain([spread], stretches) if column.length else ():
        try:
            if (to_labels(values := column.cut(rows)).codes >= 0).any():
                return values
        except Stray as stray:
            stray.row = range(column.length)[rows][stray.row]
            raise
    return None


def kind_of_cells(values: Values) -> Kind:
    """What most of some objects are."""
    cells = values.data if isinstance(values, NumpyValues) and values.data.dtype == object else ()
    kinds = Counter(kind_of(cell) for cell in cells if not is_missing(cell))
    others = [kind for kind, _ in kinds.most_common() if kind != "category"]
    return others[0] if others and 2 * kinds["category"] <= kinds.total() else "category"
