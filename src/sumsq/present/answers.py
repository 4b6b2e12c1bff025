"""A table that answers one question about a fit, such as its means or its ANOVA, as text and as JSON."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from sumsq.estimators.result import plain
from sumsq.inference.delta import label
from sumsq.messages import Message, printable, width
from sumsq.present.numbers import figure, padded, probability, wrapped
from sumsq.present.summary import COLUMNS, note_lines

if TYPE_CHECKING:
    import polars as pl

DIGITS = {"estimate": 7, "std_error": 4, "statistic": 4, "conf_low": 5, "conf_high": 5}


def title(kind: str, level: float | None, adjust: str) -> Message:
    """What a table or a plot holds, and which intervals."""
    name = Message(f"inference.title.{kind}")
    return (
        name
        if level is None
        else Message(f"inference.intervals.{adjust}", title=name, level=f"{100 * level:g}")
    )


def _cell(column: str, value: Any) -> str:
    if not isinstance(value, float):
        return "" if value is None else printable(label("term", value))
    return probability(value) if column == "p_value" else figure(value, DIGITS.get(column, 7))


def text(
    kind: str, formula: str, table: "pl.DataFrame", notes: Sequence[str], level: float | None, adjust: str
) -> str:
    """The table as text, under its formula and title. The columns keep their names in every language."""
    columns = []
    for column in table.iter_columns():
        values = column.fill_null(math.nan) if column.name == "estimate" else column
        cells = [printable(column.name), *(_cell(column.name, value) for value in values)]
        room = max(map(width, cells))
        columns.append([padded(cell, room, column.dtype.is_numeric()) for cell in cells])
    blocks = [
        [
            *wrapped(formula.split(), COLUMNS, indent="    "),
            *wrapped(str(title(kind, level, adjust)).split(), COLUMNS),
        ],
        ["  ".join(row).rstrip() for row in zip(*columns, strict=True)],
        note_lines(notes),
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def document(kind: str, formula: str, table: "pl.DataFrame", notes: Sequence[str]) -> dict[str, Any]:
    """What `--json` prints. An undefined value is None, and a date is ISO text."""

    def value(cell: Any) -> Any:
        return plain(cell) if cell is None or isinstance(cell, int | float | str) else label("term", cell)

    rows = [{name: value(cell) for name, cell in row.items()} for row in table.iter_rows(named=True)]
    return {"formula": formula, kind: rows, "notes": list(notes)}
