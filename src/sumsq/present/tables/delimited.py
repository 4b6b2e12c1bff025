"""A table as CSV, with every digit."""

from typing import TYPE_CHECKING

from sumsq.messages import SumsqError, listed
from sumsq.present.escaping import FORMULA, NUMBER

if TYPE_CHECKING:
    import polars as pl


def as_csv(table: "pl.DataFrame", header: bool = True) -> str:
    """Write a frame as CSV. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    import polars as pl

    def inert(text: pl.Expr) -> pl.Expr:
        runs = text.str.contains(FORMULA) & ~text.str.contains(NUMBER)
        return pl.when(runs).then("'" + text).otherwise(text).name.keep()

    if nested := [name for name, kind in table.schema.items() if kind.is_nested()]:
        raise SumsqError.of("tables.error.nested", names=listed(nested))
    names = pl.DataFrame([table.columns], [str(j) for j in range(table.width)], orient="row")
    texts = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
    parts = (names, table) if header else (table,)
    return "".join(part.with_columns(inert(texts)).write_csv(include_header=False) for part in parts)
