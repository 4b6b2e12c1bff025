"""Splits lines of text into cells: at a separator, at spaces, or by where the columns stand."""

import csv
import io
import re
from dataclasses import dataclass

from sumsq.sources.options import LONGEST_LINE
from sumsq.sources.text.grids.grid import Records, Row
from sumsq.sources.text.structure.remarks import is_sentence

END = "\0end\0"  # a line put after the others: if it does not come back as a row, a quote is open
WORD = re.compile(r'"((?:[^"]|"")*)"(?=[ \t]|$)|([^ \t]+)')
TOUCHING = re.compile(r"(?<=[\d.])\*(?=\*{3})|(?<=\*{3})\*(?=[-\d])")  # up to three stars may be a flag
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
        """Split a line at its spaces: by quotes, by where the columns stand, or by its wider gaps."""
        line = line.rstrip()
        if line.lstrip().startswith(("# ", "% ", "! ", "// ")):
            mark, _, text = line.lstrip().partition(" ")
            first, *rest = self._words(text.lstrip("#%!/ ")) or [""]
            return [f"{mark} {first}", *rest]
        if "***" in line:
            line = self._parted(line.expandtabs())
        if is_sentence(line) and '"' not in line and not line.lstrip().startswith("#"):
            return [line.strip()]
        if self.spans and not line.lstrip().startswith("#") and (placed := self._placed(line.expandtabs())):
            return placed
        words = line.split()
        if '"' in line:
            words = [bare or inside.replace('""', '"') for inside, bare in WORD.findall(line)]
        if len(words) > self.width and len(phrases := GAP.split(line.strip())) == self.width:
            return phrases
        return words

    def _parted(self, line: str) -> str:
        """A field that is all stars, for a missing value, touches its neighbours. Make room between them."""
        for _, end in self.spans[:-1]:
            if line[end : end + 2] == "**" and line[end - 1] != " ":
                line = f"{line[:end]} {line[end + 1 :]}"
        return TOUCHING.sub(" ", line)

    def _placed(self, line: str) -> Row | None:
        """Each word goes to the column that it stands in or nearest to. None if one stands in two."""
        cells = [line[start:end].strip() for start, end in self.spans]
        if " ".join(cells).split() == line.split():
            return cells
        words: list[list[str]] = [[] for _ in self.spans]
        for word in re.finditer(r"[^ ]+", line):
            if (
                word.start() > self.spans[-1][1]
                and words[-1]
                and words[-1][-1][-1].isdigit()
                and word[0].isalpha()
            ):
                return [*map(" ".join, words), line[word.start() :]]  # a remark after the last value
            gaps = [max(start - word.end(), word.start() - end) for start, end in self.spans]
            if sum(gap < 0 for gap in gaps) > 1:
                return None
            words[gaps.index(min(gaps))].append(word[0])
        return [" ".join(word) for word in words]


def lines_of(block: bytes) -> list[str]:
    return io.StringIO(block.decode(), newline="").readlines()
