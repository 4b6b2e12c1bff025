"""The forms in which a table can be handed to sumsq. To add one, add a line to `SOURCES`."""

from typing import NamedTuple

import dask.dataframe as dd
import pyarrow as pa
import xlsxwriter
from combinations.tables import split


class Source(NamedTuple):
    name: str
    convert: object  # (table, folder, rng) -> the `data` argument
    cannot_hold: frozenset = frozenset()  # tags of the features whose columns would change on the way


def _csv(table, folder, rng):
    table.write_csv(folder / "table.csv")
    return folder / "table.csv"


def _several_csvs(table, folder, rng):
    for number, part in enumerate(split(rng, table, 3)):
        part.write_csv(folder / f"part{number}.csv")
    return str(folder / "part*.csv")


def _parquet(table, folder, rng):
    table.write_parquet(folder / "table.parquet", row_group_size=int(rng.integers(10, 200)))
    return folder / "table.parquet"


def _several_parquets(table, folder, rng):
    paths = [folder / f"part{number}.parquet" for number in range(3)]
    for path, part in zip(paths, split(rng, table, len(paths)), strict=True):
        part.write_parquet(path)
    return paths


def _xlsx(table, folder, rng):
    options = {"default_date_format": "yyyy-mm-dd hh:mm:ss", "in_memory": True}
    with xlsxwriter.Workbook(folder / "table.xlsx", options) as workbook:
        sheet = workbook.add_worksheet()
        for number, cells in enumerate([table.columns, *table.rows()]):
            sheet.write_row(number, 0, cells)
    return folder / "table.xlsx"


def _dask_frame(table, folder, rng):
    return dd.from_pandas(table.to_pandas(), npartitions=int(rng.integers(1, 5)))


UNTYPED = frozenset({"declared order"})

POLARS = Source("polars", lambda table, folder, rng: table)
SEVERAL_CSVS = Source("several CSVs", _several_csvs, UNTYPED)
SEVERAL_PARQUETS = Source("several Parquet files", _several_parquets)
DASK_FRAME = Source("Dask frame", _dask_frame)


def _as_arrow(table, folder, rng):
    """Older polars does not mark an Enum as ordered."""
    arrow = table.to_arrow()
    for at, column in enumerate(arrow.columns):
        if pa.types.is_dictionary(column.type):
            ordered = pa.dictionary(column.type.index_type, column.type.value_type, ordered=True)
            arrow = arrow.set_column(at, arrow.column_names[at], column.cast(ordered))
    return arrow


SOURCES = [
    POLARS,
    Source("dict", lambda table, folder, rng: table.to_dict(as_series=False), UNTYPED),
    Source("pandas", lambda table, folder, rng: table.to_pandas()),
    Source("LazyFrame", lambda table, folder, rng: table.lazy()),
    Source("Arrow", _as_arrow),
    Source("iterator", lambda table, folder, rng: iter(split(rng, table, 4))),
    Source("CSV", _csv, UNTYPED),
    SEVERAL_CSVS,
    Source("Parquet", _parquet),
    Source("xlsx", _xlsx, UNTYPED | {"unix nanoseconds"}),
    DASK_FRAME,
]

CLUSTER_SOURCES = [SEVERAL_CSVS, SEVERAL_PARQUETS, DASK_FRAME]


def able_to_hold(tags, sources):
    return [source for source in sources if not source.cannot_hold & tags]
