"""The short cut for the bulk of a large file: polars splits a block and reads its plain cells.

It takes only blocks in which every line is one full row, and only cells about which there is no doubt.
Everything else goes back to the Python code, so both ways give the same table.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from sumsq.columns import Numbers
from sumsq.sources.batch import Kind, Stray
from sumsq.sources.cells.values import MAX_EXACT_INTEGER, to_labels, to_numbers
from sumsq.sources.in_memory.vectors import polars_values
from sumsq.sources.text.grids.grid import Chunk, Plan
from sumsq.sources.text.notation.cells import CellReader, takes_bare
from sumsq.sources.text.structure.layout import Layout

DTYPES: dict[str | None, pl.DataType] = {"integer": pl.Int64(), "float": pl.Float64(), None: pl.String()}
STAMP = (
    r"^(?<date>[^:시]+?)[T ](?:(?<before>오전|오후) )?(?<hour>[01]?[0-9]|2[0-3]):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-5][0-9])(?:\.(?<finer>[0-9]{1,9}))?)?(?: ?(?<after>[AP]M)|(?<utc>Z))?$"
)


@dataclass(slots=True)
class Splitter:
    """Splits the blocks of one pass. After a few that do not fit the plan, it takes all cells as text."""

    layout: Layout
    sep: str
    plan: Plan
    failures: int = field(default=0, init=False)

    def __call__(self, block: bytes) -> Chunk | None:
        """The planned columns of a block of lines. Returns None if the block needs the Python code."""
        if self.sep == " ":
            squeezed = _squeezed(block)
            if b"***" in block:
                return None  # which may touch the cells beside it
            if b'"' in block and squeezed != block.replace(b"\r\n", b"\n"):
                return None  # spaces inside quotes count
            block = squeezed
        if b"#" in block and not self._only_errors_start_with_hash(block):
            return None
        if self.layout.comment != "#" and f"\n{self.layout.comment}".encode() in b"\n" + block:
            return None
        frame = self._frame(block, self.plan) if self.failures < 3 and any(self.plan.values()) else None
        if frame is None or any(map(_may_be_rounded, frame)):
            self.failures += 1
            frame = self._frame(block, dict.fromkeys(self.plan))
            if frame is None or self._repeats_header(block):
                return None
        # With every column read, polars refuses a long row, and a short one leaves the last column null.
        checked = frame.width == self.layout.width and not frame[:, -1].has_nulls()
        if (not checked or b'"' in block or b"\r" in block) and self._even_rows(block) != frame.height:
            return None
        return Chunk(range(frame.height), {at: frame[str(at)] for at in self.plan})

    def _frame(self, block: bytes, plan: Plan) -> pl.DataFrame | None:
        """Have polars read a block under a plan. Returns None if it cannot."""
        schema = {str(at): DTYPES[plan.get(at)] for at in range(self.layout.width)}
        columns = None if len(plan) == len(schema) else sorted(plan) or [0]
        try:
            frame = pl.read_csv(block, has_header=False, separator=self.sep, schema=schema, columns=columns)
        except pl.exceptions.PolarsError:
            return None
        return frame.rechunk()

    def _only_errors_start_with_hash(self, block: bytes) -> bool:
        return not block.startswith(b"#") and block.count(b"\n#") == block.count(b"\n#N/A")

    def _repeats_header(self, block: bytes) -> bool:
        """Whether a header may stand in this block, as where files were joined end to end."""
        glues = (self.sep, f'"{self.sep}"')
        return any(glue.join(row).encode() in block for row in self.layout.header for glue in glues)

    def _even_rows(self, block: bytes) -> int | None:
        """The number of lines, if each has the right number of separators outside quotes and is not blank."""
        sep = self.sep.encode()
        marks = block.translate(None, bytes(set(range(256)) - set(sep + b'"\r\n')))
        if b'"' in marks:
            if sep + b' "' in block:
                return None
            marks = b"".join(marks.replace(b'""', b"").split(b'"')[::2])
        row = sep * (self.layout.width - 1) + (b"\r\n" if b"\r" in marks else b"\n")
        lines = block.count(b"\n")
        return (
            lines if marks == row * lines and b"\n" + row not in block and not block.startswith(row) else None
        )


def _squeezed(block: bytes) -> bytes:
    """The text with one space between the words of a line, and none around them."""
    text = np.frombuffer(block.replace(b"\r\n", b"\n").replace(b"\t", b" "), np.uint8)
    before_a_word = (text[1:] != ord(" ")) & (text[1:] != ord("\n"))
    kept = np.append((text[:-1] != ord(" ")) | before_a_word, True)
    return bytes(text[kept]).replace(b"\n ", b"\n").lstrip(b" ")


def _may_be_rounded(series: pl.Series) -> bool:
    """Whether a whole number beyond 2^53 may have been read as a float."""
    if series.dtype != pl.Float64:
        return False
    values = series.to_numpy()
    return bool(np.fmax.reduce(values) >= MAX_EXACT_INTEGER or np.fmin.reduce(values) <= -MAX_EXACT_INTEGER)


def numbers(series: pl.Series, reader: CellReader, kind: Kind) -> Numbers:
    """A column that polars has split, as numbers. Python reads each distinct cell that is not plain."""
    if series.dtype != pl.String:
        return to_numbers(polars_values(series), kind)
    plain = PLAIN_CELLS[kind](series, reader)
    rest = np.flatnonzero(np.isnan(plain.parts[0]) & series.is_not_null().to_numpy())
    if not len(rest):
        return plain
    others = to_labels(polars_values(series[rest]))
    try:
        read = reader.numbers(others.levels, kind).take(others.codes)
    except Stray as stray:
        stray.row = int(rest[np.argmax(others.codes == stray.row)])
        raise
    parts = np.zeros((max(len(plain.parts), len(read.parts)), len(series)))
    parts[: len(plain.parts)] = plain.parts
    parts[:, rest] = 0
    parts[: len(read.parts), rest] = read.parts
    parts = parts if parts[1:].any() else parts[:1]
    ahead = plain.ahead
    if read.ahead is not None:
        ahead = np.full(len(series), np.nan) if ahead is None else ahead
        ahead[rest] = read.ahead
    return Numbers(tuple(parts), read.stored if len(read.parts) > 1 else plain.stored, ahead)


def _plain_numbers(series: pl.Series, reader: CellReader) -> Numbers:
    """Numbers in the column's own spelling, and NaN for the cells that need a closer look."""
    spelling = reader.spelling
    if spelling.decimal == "." and takes_bare(spelling):
        values = series.cast(pl.Float64, strict=False).to_numpy()
        values = np.where(np.abs(values) < MAX_EXACT_INTEGER, values, np.nan)
        if np.isnan(values).mean() < 0.01 or series.filter(np.isnan(values)).n_unique() < 100:
            return Numbers((values,))
    decimal, unit = spelling.decimal, pl.escape_regex(spelling.unit)
    thousands = "." if decimal == "," else ","
    digits = r"[0-9]{1,15}"
    if decimal:
        digits = rf"({digits}|[1-9][0-9]{{0,2}}(\{thousands}[0-9]{{3}}){{1,4}})(\{decimal}[0-9]+)?"
    exponent = rf"[0-9](\{decimal}[0-9]+)?[eE][-+]?[0-9]+" if decimal else digits
    body = f"{unit}{digits}|{digits} ?{unit}" if unit else f"{digits}|{exponent}"
    fitting = series.set(~series.str.contains(f"^ *-?({body}) *$").fill_null(False), None)
    # The separator of thousands goes before a decimal comma becomes a point.
    for mark in filter(None, (spelling.unit, thousands, decimal)):
        # The first cell with each mark is read in Python too, for the note that it calls for.
        if len(marked_rows := fitting.str.contains(mark, literal=True).arg_true()):
            reader.number(series[marked_rows[0]])
            fitting = fitting.str.replace_all(mark, "." if mark == decimal else "", literal=True)
    return Numbers((fitting.str.strip_chars(" ").cast(pl.Float64).to_numpy(),))


def _plain_dates(series: pl.Series, reader: CellReader) -> Numbers:
    """Dates with a time of day. The dates alone repeat, so Python reads each of them just once."""
    hour, half = pl.col("hour").cast(int), pl.coalesce("before", "after")
    hours = (
        pl.when(half.is_null()).then(hour).when(hour <= 12).then(hour % 12 + 12 * half.is_in(["PM", "오후"]))
    )
    seconds = (60 * hours + pl.col("minute").cast(int)) * 60 + pl.col("second").cast(int).fill_null(0)
    finer = pl.col("finer").str.pad_end(9, "0").cast(int).fill_null(0)
    parts = (
        series.str.extract_groups(STAMP).struct.unnest().select("date", "utc", time=seconds * 10**9 + finer)
    )
    dates = to_labels(polars_values(parts["date"]))
    days = np.full(len(dates.levels) + 1, np.nan)
    for code, date in enumerate(dates.levels):
        with suppress(Stray):
            days[code] = np.nan if (day := reader.time(date, "date")) is None else day
    times = parts["time"].to_numpy()
    unread = np.isnan(times) | bool(reader.spelling.given)
    in_utc = parts["utc"].is_not_null().to_numpy()
    return Numbers(
        (np.where(unread, np.nan, days[dates.codes]), np.nan_to_num(times).astype(float)),
        "integer",
        np.where(in_utc, 0.0, np.nan) if in_utc.any() else None,
    )


def _nothing_plain(series: pl.Series, reader: CellReader) -> Numbers:
    return Numbers((np.full(len(series), np.nan),))


PLAIN_CELLS: dict[Kind, Callable[[pl.Series, CellReader], Numbers]] = {
    "number": _plain_numbers,
    "date": _plain_dates,
    "duration": _nothing_plain,
}
