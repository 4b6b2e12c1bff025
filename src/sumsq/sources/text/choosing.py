"""The other tables that a file may be read as, for a formula whose names the first choice lacks."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from sumsq.messages import Message, SumsqError, listed
from sumsq.sources.names import match
from sumsq.sources.text.evidence import Evidence
from sumsq.sources.text.grids.grid import Grid, Records, Row, filled, is_blank
from sumsq.sources.text.notation.spelling import is_value
from sumsq.sources.text.structure.header import normal_name

MAX_CHUNKS = 2  # of a long file that are searched: some 8 MB
MAX_HEADINGS = 20  # rows of names that are tried in each sheet


def tables(first: Evidence, names: Sequence[str]) -> Iterator[Evidence]:
    """Each other sheet's own table, then those under any row that has all the names."""
    grids = [first.grid]
    for grid in first.grid.others():
        grids.append(grid)
        with suppress(SumsqError):
            yield Evidence(grid, first.options)
    for grid in grids if first.options.skip is None and first.options.header is None else ():
        fitting = (
            line
            for line, row in _headings(grid)
            if all(
                match(name, [normal_name(cell).lstrip("#%! ") for cell in row]) or name in row
                for name in names
            )
        )
        for line in islice(fitting, MAX_HEADINGS):
            with suppress(SumsqError):
                yield Evidence(grid, first.options, line)


def elsewhere(evidence: Evidence) -> Message | None:
    """A sentence on the tables below the one that was read."""
    rows = (heading for heading in _headings(evidence.grid) if heading[0] > evidence.layout.start)
    for line, row in rows if evidence.layout.kinds else ():
        if row not in evidence.layout.header and not any(map(is_value, row)) and len(filled(row)) > 1:
            return Message(
                "text.other_table", row=line, names=listed(filter(None, map(normal_name, row))), skip=line - 1
            )
    return None


def _headings(grid: Grid) -> Iterator[tuple[int, Row]]:
    """The rows that may be names: the first, each after a gap or a title, and any without a digit."""
    since = 0
    for chunk in islice(grid.chunks(), MAX_CHUNKS) if grid.names is None else ():
        assert isinstance(chunk, Records)
        for line, row in zip(chunk.lines, chunk.rows, strict=True):
            if len(filled(row)) < 2 or row[0].startswith(("#", "%")):
                since = -1
            since += 1
            if not is_blank(row) and (since <= 1 or not any(map(str.isdigit, "".join(row)))):
                yield line, row
