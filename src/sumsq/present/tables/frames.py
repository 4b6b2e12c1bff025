"""The layout of a frame: each column under a reader's heading, and rounded to suit what it holds."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime, time, timedelta
from typing import TYPE_CHECKING, Any

from sumsq.estimators.records import plain
from sumsq.inference.delta import label
from sumsq.messages import UNDEFINED, catalogue, figure, language, probability
from sumsq.present import numbers
from sumsq.present.tables.captions import About, heading, worded
from sumsq.present.tables.layout import Cell, Row, TableLayout
from sumsq.present.tables.saving import Medium
from sumsq.sources.text.notation.spelling import is_mark

if TYPE_CHECKING:
    import polars as pl

MAX_ON_SCREEN, FIRST_ROWS, LAST_ROWS = 200, 20, 5  # a longer table shows only its first and last rows
DIGITS = 4
ROUNDING = 1e-12  # a spread below this share of the values tells nothing
ESTIMATES = ("estimate", "std_error", "conf_low", "conf_high")  # which have the precision of the error
RANGES = ("fit", "x", "low", "high")  # which have that of their interval
ON_ONE_SCALE = ("fitted", "residual", "effect", "standardized", "studentized", "leverage", "cooks_distance")
# Unlike a code with a leading zero, a long one, or one such as 1E5.
PLAIN_NUMBER = r"^-?(0|[1-9][0-9]{0,11})(\.[0-9]+)?([eE][-+][0-9][0-9]?)?$"
COUNTS = ("n", "df", "df_residual", "steps", "failed")


def layout(frame: "pl.DataFrame", about: About, medium: Medium) -> TableLayout:
    """On a screen in English, the headings are the columns' own names, by which a program asks for them."""
    is_document, hidden = medium == "document", frame.height - FIRST_ROWS - LAST_ROWS
    if is_cut := medium == "screen" and frame.height > MAX_ON_SCREEN:
        frame = frame[[*range(FIRST_ROWS), *range(frame.height - LAST_ROWS, frame.height)]]
    keeps_names = not is_document and language() == "en"
    header = tuple(Cell(name if keeps_names else heading(name, about)) for name in frame.columns)
    frame = frame.rename(about.earlier_names(frame.columns))  # which say what each column holds
    columns = (_cells(frame, name, about, is_document) for name in frame.columns)
    rows: list[Row] = list(zip(*columns, strict=True))
    if is_cut:
        rows.insert(FIRST_ROWS, (Cell(catalogue("tables")("cut", count=hidden, total=hidden + len(rows))),))
    first_figure = next((j for j, name in enumerate(frame.columns) if about.is_measured(name)), 0)
    return TableLayout(
        blocks=[[header or (Cell(),)], *([rows] if rows else [])],
        stubs=first_figure,
        title=about.title if is_document else about.title or about.caption,
        notes=[Cell(str(note)) for note in about.footnotes(is_document)],
    )


def _cells(frame: "pl.DataFrame", name: str, about: About, is_document: bool) -> Iterator[Cell]:
    """The cells of one column. A key, such as a group or a value of `at`, is shown as it is."""
    column, is_measured = frame[name], about.is_measured(name)
    values = column.to_list()
    if isinstance(next(filter(None, values), None), datetime):
        return map(Cell, _moments(values, is_exact=not is_measured))
    if name in about.keys and column.dtype.to_python() is str:
        is_number = column.cast(str).str.contains(PLAIN_NUMBER)
        if all(map(is_mark, column.filter(~is_number).unique())):
            return (
                Cell(text or "", float(text) if is_read else None)
                for text, is_read in zip(values, is_number, strict=True)
            )
    if not column.dtype.is_numeric():
        return (Cell(_words(value, name, about)) for value in values)
    if column.dtype.is_integer():
        texts = [f"{value:,}" if is_measured and name in COUNTS and value else str(value) for value in values]
    elif name in about.keys:
        digits = column.cast(str).cast(float) if column.dtype.is_float() else column  # float32 has fewer
        texts = [label("term", value) for value in digits]
    else:
        floats = [math.nan if value is None else float(value) for value in values]
        meaning = name if is_measured else ""
        texts = _figures(meaning, floats, _errors(frame, meaning), is_document)
    missing = Cell(UNDEFINED if name == "estimate" else "")
    return (
        missing
        if value is None or math.isnan(value)
        else Cell(text, value if isinstance(value, int) else float(value))
        if math.isfinite(value)
        else Cell("∞" if value > 0 else "-∞")
        for text, value in zip(texts, values, strict=True)
    )


def _errors(frame: "pl.DataFrame", name: str) -> list[float] | None:
    """What sets each figure's precision: its standard error, or a quarter of its interval."""
    numeric = {name for name, kind in frame.schema.items() if kind.is_float()}
    if name in ESTIMATES and "std_error" in numeric:
        errors = frame["std_error"]
    elif name in RANGES and {"low", "high"} <= numeric:
        errors = (frame["high"] - frame["low"]) / 4
    else:
        return None
    return errors.fill_null(math.nan).to_list()


def _figures(
    name: str, values: Sequence[float], errors: Sequence[float] | None, is_document: bool
) -> list[str]:
    if name.endswith("p_value"):
        return list(map(numbers.published_probability if is_document else probability, values))
    if errors:
        return list(map(numbers.to_error, values, errors))
    if name in ("statistic", "f"):
        return list(map(numbers.statistic, values))
    finite = list(filter(math.isfinite, values))
    if all(value == float(f"{value:.6g}") for value in finite):  # such as 0.25 or 12, which need no rounding
        texts = list(map(figure, values))
        return list(map(numbers.separated, texts)) if name else texts  # a user's own may be years
    if name in ("df", "df_residual"):
        return list(map(numbers.degrees, values))
    largest, spread = max(map(abs, finite)), max(finite) - min(finite)
    if name in ("leverage", "cooks_distance") or not largest * ROUNDING < spread < math.inf:
        spread = largest
    if name in ON_ONE_SCALE:
        return [numbers.to_place(value, numbers.last_place(spread, DIGITS)) for value in values]
    return [numbers.measure(name, value, DIGITS, spread) for value in values]


def _words(value: Any, name: str, about: About) -> str:
    if value is None:
        return ""
    if isinstance(value, bool) and name not in about.keys:
        return catalogue("tables")("yes" if value else "no")
    return worded(str(value), name, about)


def _moments(values: Sequence[datetime | None], is_exact: bool) -> list[str]:
    """Times on their own clock, all to one unit. Those that were worked out end at the minute or second."""
    given = [value for value in values if value]
    if all(value.time() == time() for value in given):
        return [value.date().isoformat() if value else "" for value in values]
    if is_exact:
        unit = "microseconds" if any(value.microsecond for value in given) else "seconds"
    else:
        unit = "minutes" if max(given) - min(given) > timedelta(hours=12) else "seconds"
    return [value.replace(tzinfo=None).isoformat(" ", unit) if value else "" for value in values]


def records(frame: "pl.DataFrame") -> list[dict[str, Any]]:
    """The rows as JSON. An undefined value is None, and a date is ISO text."""

    def value(cell: Any) -> Any:
        return plain(cell) if cell is None or isinstance(cell, int | float | str) else label("term", cell)

    return [{name: value(cell) for name, cell in row.items()} for row in frame.iter_rows(named=True)]
