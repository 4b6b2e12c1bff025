"""The columns of a table that name its groups: sorted as a category's levels are, and in their own type."""

import operator
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from sumsq.columns import Ints, Numerals
from sumsq.messages import SumsqError
from sumsq.regression.levels import ordered
from sumsq.sources import Kind, Request, Source
from sumsq.sources.cells.values import label
from sumsq.sums import Keys
from sumsq.sums.keys import LevelIndex

if TYPE_CHECKING:
    import polars as pl


def ranked(
    keys: Keys, kinds: Mapping[str, Kind], declared: Mapping[str, Sequence[str]]
) -> tuple[Ints, dict[str, "pl.Series"]]:
    """Each key's place in the table's order, and the columns of the keys in that order."""
    import polars as pl

    codes, values = [], []
    for (name, kind), column in zip(kinds.items(), keys.take(slice(None)).columns, strict=True):
        if isinstance(column.levels, Numerals) and kind == "number" and name not in declared:
            codes.append(column.codes)
            values.append(pl.Series(column.levels.values))
        else:
            levels = ordered(name, list(column.levels), declared.get(name, ()), None)
            codes.append(LevelIndex(levels).find(column.levels)[column.codes])
            values.append(_typed(levels, kind))
    order, ranks = np.lexsort(codes[::-1]), np.empty(len(keys), np.int64)
    ranks[order] = np.arange(len(keys))
    return ranks, {
        name: value.gather(at[order]) for name, value, at in zip(kinds, values, codes, strict=True)
    }


def kind_of(source: Source, name: str) -> Kind:
    """The type of a group's column in the table. Digits held as text stay text, as do numbers among words."""
    try:
        if (kind := source.kind(name)) != "category":
            batch = next(source.batches(Request({name: kind}), 1024), None)
            if batch and any(note.key.startswith("sources.text_as") for note in batch.notes):
                return "category"
    except SumsqError:
        return "category"
    return kind


def _typed(levels: Sequence[str], kind: Kind) -> "pl.Series":
    """Give groups, which travel as text, their column's type back if that would show each as it is."""
    import polars as pl

    def fits(values: pl.Series) -> bool:
        return values.cast(pl.String).equals(text) or all(map(operator.eq, map(label, values), levels))

    text = pl.Series(levels, dtype=pl.String)
    if kind == "number":
        tries = [text.cast(dtype, strict=False) for dtype in (pl.Int64, pl.UInt64, pl.Float64)]
    elif kind == "date":
        times = text.str.replace(r"^[^ ]*$", "$0 00:00:00")
        tries = [
            text.str.to_date("%F", strict=False),
            times.str.to_datetime("%F %T%.f", time_unit="us", strict=False),
        ]
    else:
        tries = [text == "True"]
    return next(filter(fits, tries), text)
