"""Frames, dicts and arrays as tables, with what pandas knows of their rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sumsq.forking import check_polars
from sumsq.messages import SumsqError, quoted
from sumsq.sources.in_memory.matrix import ArrayTable, is_matrix, numbered
from sumsq.sources.in_memory.pairing import IndexPlaces, counts_rows, paired
from sumsq.sources.in_memory.table import ColumnTable, from_vectors
from sumsq.sources.in_memory.vectors import Vector, library, vector
from sumsq.sources.names import distinct


def table_of(data: Any) -> ColumnTable | None:
    """A frame, a dict or a structured array as a table. Returns None for anything else."""
    if isinstance(data, Mapping):
        return _of_columns(dict(zip(distinct(data), data.values(), strict=True)))
    if isinstance(data, np.ndarray) and (fields := data.dtype.names):
        return _on_demand(fields, len(data), lambda at: data[fields[at]])
    package = library(data)
    if package == "pandas" and hasattr(data, "columns"):
        return _of_pandas(data.copy(deep=False))  # columns that the user adds or drops later do not move ours
    if package == "polars" and hasattr(data, "height"):
        check_polars()
        return _on_demand(data.columns, len(data), data.clone().to_series)
    if package == "pyarrow" and hasattr(data, "column_names"):
        from sumsq.sources.in_memory.pandas_metadata import PandasMetadata

        pandas_metadata, names = PandasMetadata.of_schema(data.schema), data.column_names
        table = _on_demand(names, len(data), lambda at: pandas_metadata.column(data.column(at), names[at]))
        ranges = {name: values for name, values in pandas_metadata.ranges.items() if len(values) == len(data)}
        return _with_row_names(replace(table, row_names=pandas_metadata.row_names), ranges)
    return None


def _of_pandas(frame: Any) -> ColumnTable:
    keys = frame.columns.tolist()
    named = frame.columns.is_unique and all(type(key) is str for key in keys)  # and so quicker to get by name
    table = _on_demand(keys, len(frame), lambda at: frame[keys[at]] if named else frame.iloc[:, at])
    return _indexed(table, frame.index)


def _on_demand(keys: Sequence[Any], size: int, get: Callable[[int], Any]) -> ColumnTable:
    """A table whose column at each position is fetched by `get` when it is first needed."""
    places = {name: at for at, name in enumerate(distinct(keys))}
    return ColumnTable(tuple(places), size, lambda name: vector(get(places[name]), name))


def _of_columns(columns: Mapping[str, Any]) -> ColumnTable:
    """A table of separate columns, of which any Series are paired by their indexes."""
    columns, index = paired(columns)
    table = from_vectors({name: vector(values, name) for name, values in columns.items()})
    return table if index is None else _indexed(table, index)


def _indexed(table: ColumnTable, index: Any) -> ColumnTable:
    """Give a new table the labels of its rows. The levels that have names become columns."""
    levels = {
        str(name): index.get_level_values(at) for at, name in enumerate(index.names) if name is not None
    }
    table.index, table.place = index, None if counts_rows(index) else IndexPlaces(index)
    return _with_row_names(table, levels)


def _with_row_names(table: ColumnTable, columns: Mapping[str, Any]) -> ColumnTable:
    """A table with more columns, which name its rows and so are left out of `.`."""
    more = {name: values for name, values in columns.items() if name not in table.names}
    if not more:
        return table
    return replace(
        table,
        names=(*table.names, *more),
        row_names=(*table.row_names, *more),
        fetch=lambda name: vector(more[name], name) if name in more else table.fetch(name),
    )


def read_arrays(x: Any, y: Any = None, /, **more_columns: Any) -> ColumnTable:
    """Predictors x1, x2, … (a frame keeps its names), the response y, and columns such as weights."""
    # Among the other columns, a matrix's first stands for all of it.
    columns = {"x1": x[:, 0]} if is_matrix(x) else _predictors(x)
    for name, values in {"y": y, **more_columns}.items():
        if values is None:
            continue
        if name in columns:
            raise SumsqError.of("sources.x.clash", column=quoted(name))
        columns[name] = values
    table = _of_columns(columns)
    table.is_arrays = True
    if not is_matrix(x):
        return table
    matrix_names = numbered(x.shape[1])
    return ArrayTable(
        tuple(dict.fromkeys(matrix_names + table.names)),
        table.size,
        table.fetch,
        place=table.place,
        row_names=tuple(name for name in table.row_names if name not in matrix_names),
        index=table.index,
        is_arrays=True,
        array=x,
    )


def by_position(names: tuple[str, ...], matrix: Any) -> ColumnTable:
    """The columns of a matrix, under some names."""
    if is_matrix(matrix):
        return ArrayTable(names, len(matrix), dict[str, Vector]().__getitem__, array=matrix)
    return _of_columns(dict(zip(names, matrix.T, strict=True)))


def _predictors(x: Any) -> dict[str, Any]:
    """The columns of `x` by name, whether it is a frame, a matrix, a list of rows or one column."""
    if type(x) is not np.ndarray or x.dtype.names:
        if isinstance(x, Mapping) or (hasattr(x, "columns") and library(x) == "pandas"):
            keys, columns = zip(*x.items(), strict=True) if len(x.keys()) else ((), ())
            return dict(zip(distinct(keys), columns, strict=True))
        if table := table_of(x):
            return {name: table.fetch(name) for name in table.names if name not in table.row_names}
    if isinstance(x, list | tuple) and x and np.ndim(x[0]):
        if ragged_row := next((row for row, cells in enumerate(x) if np.shape(cells) != np.shape(x[0])), 0):
            raise SumsqError.of("sources.x.ragged", row=ragged_row)
        x = stacked(x)
    elif hasattr(x, "toarray"):
        raise SumsqError.of("sources.x.sparse")
    if getattr(x, "ndim", 1) == 2:
        x = np.asarray(x) if isinstance(x, np.matrix) else np.asanyarray(x)
        return dict(zip(numbered(x.shape[1]), x.T, strict=True))
    if getattr(x, "ndim", 1) > 2:
        raise SumsqError.of("sources.x.shape", shape=str(x.shape))
    return {"x1": x if hasattr(x, "iloc") else vector(x, "x")}


def stacked(rows: Any) -> Any:
    """A list of rows as one array, with their masks, and with Python's integers left exact."""
    if isinstance(rows, list | tuple) and rows and all(isinstance(row, np.ndarray) for row in rows):
        return np.ma.array(rows) if any(hasattr(row, "mask") for row in rows) else np.array(rows)
    return np.array(rows, object)
