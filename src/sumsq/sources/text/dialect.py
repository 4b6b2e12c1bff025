"""Splits lines of text into cells, and finds the separator that does so best."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sumsq.sources.options import LONGEST_LINE
from sumsq.sources.text.grid import Records, Row
from sumsq.sources.text.spelling import is_mark, kind_of

SAMPLE = 200  # lines
END = "\0end\0"  # a line put after the others: if it does not come back as a row, a quote is open
WORD = re.compile(r'"((?:[^"]|"")*)"(?=[ \t]|$)|([^ \t]+)')
GAP = re.compile(r" {2,}|[ \t]*\t[ \t]*")

Span = tuple[int, int]


class BrokenQuote(Exception):
    def __init__(self, line: int) -> None:
        self.line = line


@dataclass(frozen=True, slots=True)
class Dialect:
    sep: str
    padded: bool = False  # a space may stand between a separator and a quote
    width: int = 0  # for spaces: the usual number of cells
    spans: tuple[Span, ...] = ()  # for spaces: where the columns stand, if that is needed to tell them apart

    def split(self, lines: list[str], first: int) -> tuple[Records, list[str]]:
        """The rows in these lines, and the lines of a last row whose quote is still open."""
        if self.sep == " ":
            return Records(range(first, first + len(lines)), [self._words(line) for line in lines]), []
        csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_LINE))
        reader = csv.reader([*lines, END], delimiter=self.sep, skipinitialspace=self.padded, strict=True)
        starts, rows, at = list[int](), list[Row](), 0
        while at < len(lines):
            try:
                row = next(reader)
            except csv.Error:
                if reader.line_num > len(lines):
                    return Records(starts, rows), lines[at:]
                if reader.line_num > at + 1:
                    raise BrokenQuote(first + at) from None
                # Text after a closing quote is harmless within a line; across lines it may hide rows.
                row = next(csv.reader([lines[at].rstrip()], delimiter=self.sep, skipinitialspace=self.padded))
            starts.append(first + at)
            rows.append(row)
            at = reader.line_num
        return Records(starts, rows), []

    def _words(self, line: str) -> Row:
        line = line.rstrip()
        if line.lstrip().startswith("# "):
            first, *rest = self._words(line.lstrip().lstrip("# ")) or [""]
            return [f"# {first}", *rest]
        if self.spans and (placed := _placed(line.expandtabs(), self.spans)):
            return placed
        words = line.split()
        if '"' in line:
            words = [bare or inside.replace('""', '"') for inside, bare in WORD.findall(line)]
        if len(words) > self.width and len(phrases := GAP.split(line.strip())) == self.width:
            return phrases
        return words


def _placed(line: str, spans: Sequence[Span]) -> Row | None:
    """Each word goes to the column that it stands in or nearest to. None if one stands in two."""
    cells: list[list[str]] = [[] for _ in spans]
    for word in re.finditer(r"[^ ]+", line):
        gaps = [max(start - word.end(), word.start() - end) for start, end in spans]
        if sum(gap < 0 for gap in gaps) > 1:
            return None
        cells[gaps.index(min(gaps))].append(word[0])
    return [" ".join(words) for words in cells]


def lines_of(block: bytes) -> list[str]:
    return io.StringIO(block.decode(), newline="").readlines()


def dialect_of(lines: list[str], sep: str | None) -> Dialect:
    """The dialect under which the rows are most even and the cells most like values."""
    sample = [line[:5000] for line in lines[: 5 * SAMPLE] if line.strip()]
    sample = [line for line in sample if not line.lstrip().startswith("#")][:SAMPLE] or sample
    candidates = list(_candidates(sample, sep))
    return max(candidates, key=lambda dialect: _score(dialect, sample)) if candidates[1:] else candidates[0]


def _candidates(lines: list[str], given: str | None) -> Iterator[Dialect]:
    """The earlier wins a tie: a comma turns up inside cells more often than a semicolon or a tab does."""
    text = "".join(lines)
    for sep in given or [*(sep for sep in "\t;|" if sep in text), ",", " "]:
        if sep != " ":
            yield Dialect(sep, padded=f'{sep} "' in text)
        elif given or " " in text or "\t" in text:
            widths = Counter(len(WORD.findall(line.rstrip())) for line in lines)
            yield Dialect(" ", width=max(widths, key=widths.__getitem__, default=0))
            if 1 < len(spans := _spans(lines)) < 200:
                yield Dialect(" ", width=len(spans), spans=spans)


def _spans(lines: list[str]) -> tuple[Span, ...]:
    """The stretches of a line that the rows of values put ink on."""
    ink = bytearray(1000)
    for line in lines:
        words = list(re.finditer(r"\S+", line.expandtabs()[: len(ink)]))
        if "  " in line and any(kind_of(word[0]) != "category" for word in words):
            for word in words:
                ink[word.start() : word.end()] = b"x" * len(word[0])
    return tuple(run.span() for run in re.finditer(b"x+", ink))


def _score(dialect: Dialect, lines: list[str]) -> float:
    try:
        rows = [row for row in dialect.split(lines, 1)[0].rows if row]
    except BrokenQuote:
        # The cut at 5,000 characters can do this, so judge by the lines without their quotes.
        return _score(dialect, [line.replace('"', "") for line in lines]) - 0.5
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0.9 if dialect.sep == "," else 0  # a single column is a fair reading too
    width, count = widths.most_common(1)[0]
    cells = [cell.strip() for row in rows if len(row) == width for cell in row[:12] if not is_mark(cell)][
        -150:
    ]
    values = sum(kind_of(cell) != "category" for cell in cells) / max(len(cells), 1)
    # Rows may leave off their last cells.
    even = (count + sum(1 < len(row) < width for row in rows) / 2) / len(rows)
    return (
        even + values - (0.1 if dialect.sep == " " and any(set(cell) & set(",;|") for cell in cells) else 0)
    )
