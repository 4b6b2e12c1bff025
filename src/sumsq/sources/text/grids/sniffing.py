"""Finds the dialect of delimited text by trying each one on the first lines.

The right one gives rows of even length, a row of names as long as the rows of values under it, and no
cells that look like several values stuck together.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from sumsq.sources.text.grids.dialect import WORD, BrokenQuote, Dialect, Span
from sumsq.sources.text.grids.grid import Row, filled, is_rule
from sumsq.sources.text.notation.spelling import is_mark, is_value
from sumsq.sources.text.structure.remarks import comment_mark, is_comment, is_sentence

SAMPLE_LINES = 200  # lines
MAX_SAMPLED_LENGTH = 5000  # characters of each
# A comma turns up inside cells more often than a semicolon or a tab does, and a space more often still.
HANDICAPS = {",": 0.1, " ": 0.2}
UNSPLIT = Dialect("\x1f")  # for a single column; this separator is never typed


def dialect_of(lines: list[str], sep: str | None) -> Dialect:
    """The dialect that splits some lines best, with the separator `sep` if that is given."""
    sample = [
        line[:MAX_SAMPLED_LENGTH]
        for line in lines[: 5 * SAMPLE_LINES]
        if line.strip() and not is_rule([line])
    ]
    mark = comment_mark([[line] for line in sample[:2]])
    sample = [line for line in sample if not is_comment([line], mark)][:SAMPLE_LINES] or sample[:SAMPLE_LINES]
    candidates = list(_candidates(sample, sep))
    if len(candidates) == 1:
        return candidates[0]
    best = max(candidates, key=lambda dialect: _score(dialect, sample))
    # With no comma in sight, a later one more likely shows a ragged row than a decimal.
    return Dialect(",") if best == UNSPLIT and "," not in "".join(sample) else best


def _candidates(lines: list[str], given: str | None) -> Iterator[Dialect]:
    text = "".join(lines)
    for sep in given or [sep for sep in "\t;|, " if sep in text]:
        if sep != " ":
            yield Dialect(sep, padded=f'{sep} "' in text)
            continue
        widths = Counter(len(WORD.findall(line.rstrip())) for line in lines)
        yield Dialect(" ", width=max(widths, key=widths.__getitem__, default=0))
        if 1 < len(spans := _spans(lines)) < 200:
            yield Dialect(" ", width=len(spans), spans=spans)
    if not given:
        yield UNSPLIT


def _spans(lines: list[str]) -> tuple[Span, ...]:
    """Where aligned columns stand: the stretches that the rows of values and their header put ink on."""
    lines = [line for line in lines if not is_sentence(line) and "***" not in line]
    rows = [at for at, line in enumerate(lines) if any(map(is_value, line.split()))]
    lengths = {len(line) for line in lines if "  " in line}  # the widest cells leave a row no padding
    padded = [at for at in rows if len(lines[at]) in lengths]
    if not padded:
        return ()
    above = lines[padded[0] - 1] if padded[0] else ""
    header = above if "  " in above or above.startswith(" ") else ""
    body = [lines[at] for at in padded]
    names, ink = _ink([header]), _ink([header, *body])
    for at, (start, end) in enumerate([run.span() for run in re.finditer(b"x+", ink)] if header else []):
        are_row_names = not at and len({line[start:end] for line in body}) == len(body)
        # A stretch with no name over it is a word of its neighbour, as in a column of "Mauna Loa".
        if b"x" not in names[start:end] and not are_row_names:
            gap = end if ink[end + 1 : end + 2] == b"x" or not at else start - 1
            ink[gap : gap + 1] = b"x"
    return tuple(run.span() for run in re.finditer(b"x+", ink))


def _ink(lines: list[str]) -> bytearray:
    """An x at each position where any of the lines has a character that is no space."""
    ink = bytearray(MAX_SAMPLED_LENGTH)
    for line in lines:
        for word in re.finditer(r"\S+", line.expandtabs()):
            ink[word.start() : word.end()] = b"x" * len(word[0])
    return ink


def _score(dialect: Dialect, lines: list[str]) -> float:
    """How well a dialect splits some lines: it should give even rows under names, and no cells stuck."""
    try:
        rows = [row for row in dialect.split(lines, 1)[0].rows if row]
    except BrokenQuote:
        # Cutting long lines short can do this too, so judge by the lines without their quotes.
        return _score(dialect, [line.replace('"', "") for line in lines]) - 0.5
    lower = rows[len(rows) // 4 :]
    widths = Counter(len(row) for row in lower if len(row) > 1 or dialect == UNSPLIT)
    if not widths:
        return -1
    width = max(widths, key=lambda length: (widths[length], length))
    full = [row[:30] for row in lower if len(row) == width][-10:]
    cells = [cell.strip() for row in full for cell in row]
    stuck = sum(map(_is_several, cells)) / len(cells)
    if dialect == UNSPLIT:
        # Any text splits evenly into one cell, so only values count for it.
        even = 0.2 + 0.5 * sum(is_value(cell) or is_mark(cell) for cell in cells) / len(cells)
    else:
        even = (widths[width] + sum(1 < len(row) < width for row in lower) / 2) / len(lower)
    return even + 0.5 * _has_names(rows, full, width) - 2 * stuck - HANDICAPS.get(dialect.sep, 0)


def _is_several(cell: str) -> bool:
    """Whether a cell looks like several values that were not split."""
    if is_value(cell):
        return False
    parts, words = re.split(r"[\t;|]|,(?! )", cell)[:20], cell.split()[:20]
    return (len(parts) > 1 and any(map(is_value, parts))) or (len(words) > 1 and all(map(is_value, words)))


def _is_name(cell: str) -> bool:
    return not (is_value(cell) or is_mark(cell) or _is_several(cell))


def _has_names(rows: list[Row], full: list[Row], width: int) -> bool:
    """Whether a row has text over a column of values, and is as long as the full row below it."""
    columns = enumerate(zip(*full, strict=True))
    valued = [at for at, cells in columns if 2 * sum(map(is_value, cells)) > len(cells)]
    return any(
        len(below) == width
        and (len(row) == width or filled(row)[-1:] == filled(below)[-1:])
        and any(_is_name(row[at]) for at in valued if at < len(row))
        for row, below in pairwise(rows[:30])
    )
