"""Finds the table in the first rows of a grid: what lies above it, its header, and where its data starts.

The columns that mostly hold values are the yardstick. A row with values in them is data, and the rows of
text just above the first such row are the header.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from sumsq.errors import Note
from sumsq.sources.notes import note
from sumsq.sources.options import Options, check_width
from sumsq.sources.source import Kind, distinct
from sumsq.sources.text.grid import Grid, Records, Row
from sumsq.sources.text.header import is_units, joined, tidy
from sumsq.sources.text.spelling import ERRORS, is_mark, kind_of

REACH = 100  # rows, besides comments and blank ones, within which the data must start
TALLEST = 5  # rows of a header
RULE = re.compile(r"[-=_:+| ]*[-=_]{3}[-=_:+| ]*|```\w*")  # drawn under a header, or a fence around a table
YEAR = re.compile(r"(1[89]|2[01])\d\d")
REMARK = re.compile(r"[(\[]?\s*(단위|units?)\s*:|.*:$", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Layout:
    start: int  # the line on which the data starts
    width: int
    columns: Mapping[str, int]  # each name's position
    aliases: Mapping[str, str]  # other ways to name a column: one row of a tall header, a name with its unit
    header: tuple[Row, ...] = ()  # as written
    kinds: Mapping[int, Kind] | None = None  # of the columns that hold values
    commented: bool = False  # lines that start with # are comments, whatever follows
    notes: tuple[Note, ...] = ()


def is_blank(row: Row) -> bool:
    return not "".join(row).strip()


def is_comment(row: Row) -> bool:
    return row[0].lstrip().startswith("#") and row[0].strip() not in ERRORS


def is_rule(row: Row) -> bool:
    text = "".join(row)
    return len(text) < 5000 and RULE.fullmatch(text.strip()) is not None and "-" not in map(str.strip, row)


def filled(row: Row) -> list[int]:
    return [at for at, cell in enumerate(row) if cell.strip()]


@dataclass(frozen=True, slots=True)
class Yardstick:
    """What the rows of data are like."""

    width: int
    usual: int  # cells that are filled
    kinds: Mapping[int, Kind]
    years: frozenset[int]  # the columns in which a year would be no surprise

    def count(self, row: Row) -> tuple[int, int]:
        """How many of a row's cells in the columns of values are such values, and how many are not."""
        fits = [
            kind_of(row[at].strip()) == kind
            for at, kind in self.kinds.items()
            if at < len(row) and not is_mark(row[at])
        ]
        return sum(fits), len(fits) - sum(fits)

    def is_data(self, row: Row) -> bool:
        values, texts = self.count(row)
        return values > texts and 2 * len(filled(row)) > self.usual and not self.is_series(row)

    def is_names(self, row: Row) -> bool:
        values, texts = self.count(row)
        return (texts > values or self.is_series(row)) and len(filled(row)) >= max(
            self.usual - 1, min(self.usual, 2)
        )

    def is_complete(self, row: Row) -> bool:
        """Whether a row could be the whole header: it has a name of its own for each column of values."""
        names = [row[at].strip() if at < len(row) else "" for at in self.kinds if at or len(self.kinds) == 1]
        return all(names) and len(set(names)) == len(names) and self.is_names(row)

    def is_series(self, row: Row) -> bool:
        """Whether a row's numbers name columns: years, or a long even run such as wavelengths."""
        cells = {at: row[at].strip() for at in self.kinds if at < len(row)}
        cells = {at: cell for at, cell in cells.items() if cell and kind_of(cell) == self.kinds[at]}
        if not cells or not all(re.fullmatch(r"\(?[0-9]{1,6}\)?", cell) for cell in cells.values()):
            return False
        steps = {b - a for a, b in pairwise(int(cell.strip("()")) for cell in cells.values())}
        if all(map(YEAR.fullmatch, cells.values())) and not self.years & cells.keys():
            return all(abs(step) <= 50 for step in steps) and len(filled(row)) > 1
        numbered = all(cell.startswith("(") for cell in cells.values()) or not row[0].strip()
        return len(steps) == 1 and steps != {0} and (len(cells) >= 6 or (numbered and steps == {1}))


def yardstick(rows: Sequence[Row]) -> Yardstick:
    lower = rows[len(rows) // 4 :][: 2 * REACH]
    widths = Counter(len(row) for row in lower if len(row) > 1) or Counter([1])
    width = max(widths, key=lambda each: (widths[each], each))
    body = [row for row in lower if len(row) == width] or lower
    body = body[:: 1 + len(body) * min(width, 300) // 3000]
    kinds, years = dict[int, Kind](), set[int]()
    for at in range(min(width, 300)):
        cells = [row[at].strip() for row in body if at < len(row) and not is_mark(row[at])]
        found = Counter(map(kind_of, cells))
        for kind, count in found.most_common():
            if kind != "category" and 3 * count >= len(cells):
                kinds.setdefault(at, kind)
        if sum(cell.isascii() and cell.isdigit() and len(cell) == 4 for cell in cells) > 1 + len(
            cells
        ) // 4 and any(map(YEAR.fullmatch, cells[1:])):
            years.add(at)
    sizes = sorted(len(filled(row)) for row in body)
    return Yardstick(width, sizes[len(sizes) // 2], kinds, frozenset(years))


def layout_of(head: Records, grid: Grid, options: Options) -> Layout:
    if grid.names is not None:
        return Layout(0, len(grid.names), {name: at for at, name in enumerate(grid.names)}, {})
    kept = [
        (line, row)
        for line, row in zip(head.lines, head.rows, strict=True)
        if line > (options.skip or 0) and not is_blank(row) and not is_rule(row)
    ]
    # Where most rows start with #, as colours and ticket numbers do, it marks no comment.
    hashed = (
        all(is_comment(row) for _, row in kept[-3:])
        and sum(is_comment(row) for _, row in kept[1:]) >= len(kept) - 1
    )
    plain = [(line, row) for line, row in kept if hashed or not is_comment(row)] or kept
    if not plain:
        return Layout(0, 0, {}, {})
    lines, rows = [line for line, _ in plain], [row for _, row in plain]
    check_width(max(map(len, rows)), grid.name)
    stick = yardstick(rows)
    top, units, start = _bounds(lines, rows, stick, options)
    first_line = lines[start] if start < len(lines) else lines[-1] + 1
    header, notes = rows[top:units], list[Note]()
    comments = [(line, row) for line, row in kept if line < first_line and is_comment(row) and not hashed]
    top_line = lines[top]
    named = [
        (line, row) for line, row in comments if len(row) == stick.width and len(filled(row)) >= stick.usual
    ]
    if named and not header and options.header != 0:
        top_line, header = named[-1][0], [named[-1][1]]
        notes.append(note("header_comment", grid.name, row=top_line))
    elif options.header is None:
        notes += _header_notes(grid.name, header, stick, top_line)
    if options.skip is None and kept[0][0] < top_line:
        notes.insert(0, note("skipped", grid.name, row=top_line))
    if units < start:
        notes.append(note("units_row", grid.name, row=lines[units]))
    body, written = rows[start:], header + rows[units:start]
    if header and _has_row_names(header[-1], body, stick, grid.sep):
        header, written = [["", *row] for row in header], [["", *row] for row in written]
        notes.append(note("row_names", grid.name))
    width = max(map(len, header)) if header else stick.width
    if grid.sep == " " and stick.kinds:
        width = stick.width
    columns, aliases = _columns(header, written, body, width)
    return Layout(
        first_line, width, columns, aliases, tuple(written), stick.kinds, bool(comments), tuple(notes)
    )


def _bounds(lines: list[int], rows: list[Row], stick: Yardstick, options: Options) -> tuple[int, int, int]:
    """Where the header starts, where any rows of units start, and where the data starts."""
    if options.header is not None:
        top = 0 if options.skip is not None else _bounds(lines, rows, stick, Options())[0]
        return top, top + options.header, top + options.header
    start = _first_data(lines, rows, stick)
    if start is None:
        top = next((at for at, row in enumerate(rows) if len(filled(row)) >= stick.usual), 0)
        return top, top + 1, top + 1
    # Sparse or spoilt rows under a complete header are data too, and must not be swallowed by it.
    above = range(start - 1, -1, -1)
    names = next(
        (at for at in above if stick.is_complete(rows[at]) and not is_units(rows[at], stick.kinds)), None
    )
    if names is None:
        names = next((at for at in above if _may_name(rows[at], stick)), None)
        if names is None:
            top = next((at + 1 for at in above if not _may_be_data(rows[at], stick)), 0)
            return top, top, top
    while names and _is_spoilt(rows[names], rows[names - 1], stick) and lines[names - 1] + 1 >= lines[names]:
        names -= 1
    units = names + 1
    while units < start and not is_units(rows[units], stick.kinds) and _is_lower(rows[units], stick):
        units += 1
    start = units
    while start < len(rows) and is_units(rows[start], stick.kinds):
        start += 1
    top = names
    while (
        top
        and units - top < TALLEST
        and lines[top] - lines[top - 1] <= 1 + "".join(rows[top - 1]).count("\n")
    ):
        if options.skip is None and not _is_upper(rows[top - 1], rows[top], stick):
            break
        top -= 1
    return top, units, start


def _first_data(lines: list[int], rows: list[Row], stick: Yardstick) -> int | None:
    """The first row of data, past any details of an export that look a little like data."""
    first, run = None, 0
    for at, row in enumerate(rows[:REACH]):
        if stick.is_data(row):
            first, run = at if first is None else first, run + (len(filled(row)) >= stick.usual)
        elif first is not None and stick.is_names(row) and row not in rows[:at]:
            apart = lines[at] - lines[at - 1] > 1
            headed = any(map(stick.is_complete, rows[:first]))
            if (not run and not headed) or (apart and run < len(rows) - at - 1 and (run < 3 or not headed)):
                first, run = None, 0
        if run > 20:
            break
    return first


def _may_name(row: Row, stick: Yardstick) -> bool:
    several = (
        len(filled(row)) > 1 or stick.usual == 1 or (len(row) == stick.width == 2 and not row[0].strip())
    )
    return (
        several
        and (stick.count(row)[1] > 0 or stick.is_series(row))
        and 2 * len(filled(row)) >= stick.usual - 1
        and (len(row) >= stick.width - 1 or stick.is_names(row))
    )


def _may_be_data(row: Row, stick: Yardstick) -> bool:
    values, texts = stick.count(row)
    return len(row) == stick.width and not texts and bool(values or len(filled(row)) > 1)


def _is_spoilt(row: Row, above: Row, stick: Yardstick) -> bool:
    """Whether a row that looks like names is more likely the first row of data, under the real ones."""
    values, texts = stick.count(row)
    complete = stick.is_complete(above) and len(filled(above)) >= len(filled(row))
    return (
        complete
        and not stick.is_series(above)
        and (
            values > 0
            or texts == 1
            or all(re.search(r"(?<![\w])\d", row[at]) for at in stick.kinds if at < len(row))
        )
    )


def _is_lower(row: Row, stick: Yardstick) -> bool:
    """Whether a row divides some of the names above it."""
    values, texts = stick.count(row)
    return texts > 1 and not values and not any(re.search(r"(?<!\w)\d+$", row[at]) for at in filled(row))


def _is_upper(row: Row, below: Row, stick: Yardstick) -> bool:
    """Whether a row groups the names below it, and is not a title or a detail of the export."""
    places = filled(row)
    if (
        REMARK.match(row[places[0]].strip())
        or len({row[at] for at in places}) == 1 < len(places) >= stick.usual
    ):
        return False
    if not stick.is_complete(below):
        return (
            len(row) >= stick.width or len(places) > 1 and places[0] > 0
            if places != filled(below)[:1] and places != [0]
            else False
        )
    if len(row) < stick.width or stick.count(row)[0] and not stick.is_series(row):
        return False
    return places not in ([0], [0, 1], filled(below)[:1], [len(row) - 1])


def _has_row_names(names: Row, body: list[Row], stick: Yardstick, sep: str) -> bool:
    """R writes no name for its column of row names. An unquoted 1,5 in every row must not pass for that."""
    if len(names) != stick.width - 1 or not any(row[-1].strip() for row in body if len(row) == stick.width):
        return False
    first = [row[0] for row in body]
    return len(set(first)) == len(first) and sep != ","


def _header_notes(file: str, header: list[Row], stick: Yardstick, line: int) -> list[Note]:
    if not header:
        return [note("no_header", file)]
    if len(header) > 1:
        return [note("header_rows", file, count=len(header))]
    values, texts = stick.count(header[0])
    return [note("header_numbers", file, row=line)] if values > texts else []


def _columns(
    header: list[Row], written: list[Row], body: list[Row], width: int
) -> tuple[dict[str, int], dict[str, str]]:
    names = joined(header, width)
    used = [at for at in range(width) if names[at] or any(at < len(row) and row[at].strip() for row in body)]
    columns = dict(zip(distinct(names[at] or f"col{at + 1}" for at in used), used, strict=True))
    if len(written) == 1 and not is_comment(written[0]):
        return columns, {}
    others = [
        joined(written[a:b], width) for a in range(len(written)) for b in range(a + 1, len(written) + 1)
    ]
    others += [[tidy(cell) for cell in row] for row in written] + [[f"col{at + 1}" for at in range(width)]]
    claims = {
        (each[at], name) for each in others for name, at in columns.items() if at < len(each) and each[at]
    }
    counts = Counter(alias for alias, _ in claims)
    return columns, {alias: name for alias, name in sorted(claims) if counts[alias] == 1}
