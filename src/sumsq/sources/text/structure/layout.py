"""Finds the table in the first rows of a grid: what lies above it, its names, and where its data starts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from sumsq.messages import Message, SumsqError, listed
from sumsq.sources.batch import Kind
from sumsq.sources.names import ROW_NAMES, distinct
from sumsq.sources.notes import note
from sumsq.sources.options import ReadOptions, check_width
from sumsq.sources.text.grids.grid import Grid, Records, Row, filled, is_blank, is_rule
from sumsq.sources.text.notation.spelling import Conventions, is_value
from sumsq.sources.text.structure.bounds import TableStart, Top
from sumsq.sources.text.structure.column_profile import ColumnProfile, profile_of
from sumsq.sources.text.structure.header import column_names, is_units, naming_rows, normal_name
from sumsq.sources.text.structure.remarks import PROSE, comment_mark, conventions_of, is_comment

Line = tuple[int, Row]


@dataclass(frozen=True, slots=True)
class Layout:
    """Where a table stands in its grid, and what its columns are called."""

    start: int  # the line on which the data starts
    width: int
    columns: Mapping[str, int]  # each name's position
    aliases: Mapping[str, str] = field(default_factory=dict)  # one row of a tall header, a name with its unit
    header: tuple[Row, ...] = ()  # as written
    kinds: Mapping[int, Kind] = field(default_factory=dict)  # of the columns that hold values
    profile: ColumnProfile | None = None
    beside: frozenset[int] = frozenset()  # columns with jottings that are no part of the table
    above: tuple[Row, ...] = ()  # titles, which each page may repeat
    spaced: bool = False  # blank rows or captions among its rows are its habit
    comment: str = "#"
    commented: bool = False  # there are comments above the data
    row_names: tuple[str, ...] = ()  # and the columns beside the table
    conventions: Conventions = field(default_factory=Conventions)
    notes: tuple[Message, ...] = ()


def layout_of(head: Records, grid: Grid, options: ReadOptions, at_line: int = 0) -> Layout:
    """Find the table among a grid's first rows. `at_line` is the line of the names, where that is known."""
    if grid.names is not None:
        return Layout(0, len(grid.names), {name: at for at, name in enumerate(grid.names)})
    written = [
        (line, row)
        for line, row in zip(head.lines, head.rows, strict=True)
        if line > (options.skip or 0) and not is_blank(row) and not is_rule(row)
    ]
    if not written:
        raise SumsqError.of("text.all_blank", file=grid.name)
    check_width(max(len(row) for _, row in written), grid.name)
    mark = comment_mark([row for _, row in written])
    comments, plain = _comments_apart(written, mark)
    if at_line:
        plain = [entry for entry in written if entry[0] == at_line] + [
            entry for entry in plain if entry[0] > at_line
        ]
    lines, rows = [line for line, _ in plain], [row for _, row in plain]
    profile = profile_of(rows[: _block_end(lines, rows, 1)] if at_line else rows)
    if at_line:
        names, units, data = 0, 1, 2 if rows[1:] and is_units(rows[1], profile.kinds) else 1
    else:
        names, units, data = _bounds(Top(lines, rows, profile), grid, options)
    end = _block_end(lines, rows, data)
    if data + 2 < end < len(rows) and not at_line:
        profile = profile_of(rows[data:end])  # whatever follows the table is no measure of it
    start = lines[data] if data < len(lines) else lines[-1] + 1
    comments = [(line, row) for line, row in comments if line < start]
    header, top, notes = rows[names:units], lines[names], list[Message]()
    whole_header = header
    if options.header is None and len(header := naming_rows(header)) < len(whole_header):
        notes.append(note("text.descriptions", grid.name, row=top))
    if not header and options.header != 0 and (commented_names := _names_in(comments, profile)):
        top, header = commented_names[0], [commented_names[1]]
        whole_header = header
        notes.append(note("text.header_comment", grid.name, row=top))
    elif options.header is None:
        notes += _header_notes(grid.name, header, profile, top)
    if options.skip is None and written[0][0] < top:
        notes.insert(0, note("text.skipped", grid.name, row=top))
    if units < data:
        notes.append(note("text.units_row", grid.name, row=lines[units]))
    body, whole = rows[data:end], whole_header + rows[units:data]
    if header and _lacks_corner(header[-1], body, profile, grid):
        header, whole = [["", *row] for row in header], [["", *row] for row in whole]
        notes.append(note("text.row_names", grid.name))
    width = _width(header, profile)
    columns = _columns(header, rows[data:], width, mark)
    beside = _beside(header, body, columns, width)
    if jotted := [
        name for name, at in columns.items() if at in beside and any(row[at : at + 1] > [""] for row in body)
    ]:
        notes.append(note("text.beside", grid.name, columns=listed(jotted)))
    profile = replace(profile, kinds={at: kind for at, kind in profile.kinds.items() if at not in beside})
    above = tuple(row for line, row in written if line < top)
    captioned = bool(body) and len(filled(body[0])) == 1 < profile.usual
    return Layout(
        start,
        width,
        columns,
        _aliases(whole, columns, width, mark),
        tuple(whole),
        profile.kinds,
        profile,
        beside,
        above,
        captioned or (len(body) > 2 and lines[data + 2] - start >= 4),
        mark,
        bool(comments),
        (*_row_names(header, body, columns), *(name for name, at in columns.items() if at in beside)),
        conventions_of([*above, *(row for line, row in comments if line > top)], whole),
        tuple(notes),
    )


def _block_end(lines: Sequence[int], rows: Sequence[Row], first: int) -> int:
    """The first row after some data that follows a gap and holds no value."""
    gaps = (at for at in range(first + 2, len(rows)) if lines[at] - lines[at - 1] > 1)
    return next((at for at in gaps if not any(map(is_value, rows[at]))), len(rows))


def _comments_apart(written: list[Line], mark: str) -> tuple[list[Line], list[Line]]:
    """The lines that are comments, and the others."""
    comments = [entry for entry in written if is_comment(entry[1], mark)]
    # Where all rows of data start with #, as colours and ticket numbers do, it marks no comment.
    if all(is_comment(row, mark) for _, row in written[1:] or written):
        return [], written
    return comments, [entry for entry in written if not is_comment(entry[1], mark)]


def _bounds(top: Top, grid: Grid, options: ReadOptions) -> TableStart:
    """Where the names, the units and the data start, by the user's options or else by the rows."""
    guessed = top.bounds(titled=options.skip is None)
    if options.header is not None:
        names = guessed.names if options.skip is None else 0
        return TableStart(names, names + options.header, names + options.header)
    if grid.sep == " " and guessed.names < guessed.units and top.profile.kinds:
        # With spaces between and within them, names that are too many or too few cannot be placed.
        names_row, body = top.rows[guessed.units - 1], top.rows[guessed.data :]
        if len(names_row) != top.profile.width and not _lacks_corner(names_row, body, top.profile, grid):
            return TableStart(guessed.data, guessed.data, guessed.data) if body else guessed
    return guessed


def _names_in(comments: list[Line], profile: ColumnProfile) -> Line | None:
    """The last comment, or the one over a last of units, if it has a name for each column and is no prose."""
    worded = [comment for comment in comments if any(map(str.isalnum, "".join(comment[1])))][-2:]
    fitting = [
        (line, row)
        for line, row in worded
        if len(row) == profile.width
        and len(filled(row)) >= profile.usual
        and profile.count(row)[0] <= profile.count(row)[1]
        and not any(PROSE.fullmatch(cell.strip("#% ")) for cell in row)
    ]
    if not fitting or fitting[-1] != worded[-1]:
        return None
    return fitting[0] if is_units(fitting[-1][1], profile.kinds) else fitting[-1]


def _header_notes(file: str, header: list[Row], profile: ColumnProfile, line: int) -> list[Message]:
    """The note on a header that is absent, tall, or made of numbers."""
    if not header:
        return [note("text.no_header", file)]
    if len(header) > 1:
        return [note("text.header_rows", file, count=len(header))]
    values, texts = profile.count(header[0])
    return [note("text.header_numbers", file, row=line)] if values > texts else []


def _lacks_corner(names: Row, body: Sequence[Row], profile: ColumnProfile, grid: Grid) -> bool:
    """Whether a header lacks a name for its first column, as R writes row names.

    An unquoted 1,5 in every row must not pass for that.
    """
    first = [row[0] for row in body if len(row) == profile.width and row[-1].strip()]
    if len(names) != profile.width - 1 or not first or len(set(first)) < len(first):
        return False
    numbered = grid.sep != "," and first[0] in {"0", "1"} and all(map(str.isdigit, first))
    # Between spaces, the extra cell may just as well be the second word of a last one.
    worded = not any(map(is_value, first)) and (grid.sep != " " or profile.width - 1 in profile.kinds)
    return grid.quotes_first or numbered or worded


def _width(header: list[Row], profile: ColumnProfile) -> int:
    """The table's width. Blank cells at the end of a header count only as far as the data goes."""
    return max(
        (max(filled(row)[-1] + 1, min(len(row), profile.width)) for row in header), default=profile.width
    )


def _columns(header: list[Row], body: Sequence[Row], width: int, mark: str) -> dict[str, int]:
    """The position of each column that has a name or a cell. One with no name is col1, col2, …."""
    names = column_names(header, width, mark)
    used = [at for at in range(width) if names[at] or any(at < len(row) and row[at].strip() for row in body)]
    return dict(zip(distinct(names[at] or f"col{at + 1}" for at in used), used, strict=True))


def _beside(header: list[Row], body: Sequence[Row], columns: Mapping[str, int], width: int) -> frozenset[int]:
    """The unnamed columns, but for labels of the rows, and those that a gap parts from a longer table."""
    named = [at for at, name in enumerate(column_names(header, width)) if name]
    if not named:
        return frozenset()
    used, sample = set(columns.values()), body[:200]
    gap = next((at for at in range(named[0], width) if at not in used), width)

    def height(at: int) -> int:
        return max((n + 1 for n, row in enumerate(sample) if "".join(row[at : at + 1]).strip()), default=0)

    def is_sparse(at: int) -> bool:
        return 2 * sum(bool("".join(row[at : at + 1]).strip()) for row in sample) < len(sample)

    unnamed = {at for at in used.difference(named) if at > named[-1] or is_sparse(at)}
    return frozenset(
        unnamed | {at for at in used if at > gap and is_sparse(at) and height(at) < height(named[0])}
    )


def _aliases(header: list[Row], columns: Mapping[str, int], width: int, mark: str) -> dict[str, str]:
    """Where the names took a guess, a column also answers to each other reading that fits it alone."""
    if not header or (len(header) == 1 and not is_comment(header[0], mark)):
        return {}
    readings = [
        column_names(header[a:b], width) for a in range(len(header)) for b in range(a + 1, len(header) + 1)
    ]
    readings += [[normal_name(cell) for cell in row] for row in header] + [
        [f"col{at + 1}" for at in range(width)]
    ]
    claims = {
        (reading[at], name) for reading in readings for name, at in columns.items() if reading[at : at + 1]
    }
    counts = Counter(alias for alias, _ in claims)
    return {alias: name for alias, name in sorted(claims) if alias and counts[alias] == 1}


def _row_names(header: list[Row], body: Sequence[Row], columns: Mapping[str, int]) -> list[str]:
    """The first column, if it has no name of its own and tells the rows apart."""
    unnamed = len(header) == 1 and ROW_NAMES.fullmatch(header[0][0].strip()) and 0 in columns.values()
    return list(columns)[:1] if unnamed and len({row[0] for row in body}) == len(body) else []
