"""What pandas writes beside a frame in Parquet or Arrow: its index, its categoricals and its periods."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from sumsq.columns import Labels
from sumsq.sources.cells.values import NumpyValues, to_labels
from sumsq.sources.in_memory.vectors import Vector, from_dictionary, vector

START = b'{"index_columns":'
UNNAMED = "__index_level_0__"  # other writers keep this column, but drop the metadata
NO_PERIOD = np.iinfo(np.int64).min


class PandasMetadata(NamedTuple):
    row_names: tuple[str, ...] = (UNNAMED,)  # the columns that hold the index
    ranges: Mapping[str, range] = {}  # a named RangeIndex, which has no column
    categories: frozenset[str] = frozenset()
    periods: Mapping[str, str] = {}  # their frequencies
    intervals: bool = False  # as pd.cut makes; pyarrow cannot open a file of them once pandas has used it

    @classmethod
    def of(cls, text: str) -> "PandasMetadata":
        """From text that starts with pandas' JSON. Any other says nothing."""
        try:
            metadata = json.JSONDecoder().raw_decode(text)[0]
            index = metadata["index_columns"]
            types = {column["field_name"]: column for column in metadata["columns"]}
            ranges = [level for level in index if isinstance(level, dict) and level["name"] is not None]
            return cls(
                tuple(level for level in index if isinstance(level, str)),
                {str(level["name"]): range(level["start"], level["stop"], level["step"]) for level in ranges},
                frozenset(name for name, column in types.items() if column["pandas_type"] == "categorical"),
                {
                    name: column["numpy_type"][7:-1]
                    for name, column in types.items()
                    if column["numpy_type"].startswith("period[")
                },
            )
        except (ValueError, LookupError, TypeError, AttributeError):
            return cls()

    @classmethod
    def of_schema(cls, schema: Any) -> "PandasMetadata":
        return cls.of((schema.metadata or {}).get(b"pandas", b"").decode(errors="replace"))

    @classmethod
    def in_header(cls, header: bytes) -> "PandasMetadata":
        """From the bytes of an Arrow schema."""
        saved = cls.of((START + header.partition(START)[2]).decode(errors="replace"))
        return saved._replace(intervals=b"pandas.interval" in header)

    def column(self, data: Any, name: str) -> Vector:
        """A column of pyarrow's or of polars', with the type that it had in pandas."""
        if name in self.periods and hasattr(data, "type"):
            import pandas as pd

            ordinals = data.cast("int64").fill_null(NO_PERIOD).to_numpy()
            periods = vector(pd.PeriodIndex.from_ordinals(ordinals, freq=self.periods[name]), name)
            return periods._replace(
                former=lambda rows: NumpyValues(ordinals[rows], ordinals[rows] == NO_PERIOD)
            )
        if name not in self.categories:
            return vector(data, name)
        if hasattr(getattr(data, "type", None), "index_type") and len(data):
            return from_dictionary(data)
        if self.intervals and "pandas.interval" in str(data.dtype):
            return _intervals(data)
        plain = vector(data, name)  # Parquet keeps a dictionary only of text
        return plain._replace(cut=lambda rows: to_labels(plain.cut(rows)), kind="category")


def _intervals(series: Any) -> Vector:
    """Named as pandas names them, in ascending order."""
    closed = json.loads(series.dtype.ext_metadata())["closed"]
    opening, closing = "[" if closed in ("left", "both") else "(", "]" if closed in ("right", "both") else ")"
    cells = [cell and (cell["left"], cell["right"]) for cell in series.ext.storage().to_list()]
    places = {pair: at for at, pair in enumerate(sorted(set(filter(None, cells))))}
    levels = tuple(f"{opening}{left}, {right}{closing}" for left, right in places)
    codes = np.array([places.get(cell, -1) for cell in cells], np.int64)
    return Vector(len(codes), Labels(codes, levels, True).take, "category")
