"""CSV and its kin as a grid."""

import re
from collections.abc import Iterator
from dataclasses import replace

from sumsq.errors import Note, SumsqError, quoted
from sumsq.sources.notes import note
from sumsq.sources.options import LONGEST_LINE, MOST_COLUMNS, Options, check_width
from sumsq.sources.text.decoding import Text
from sumsq.sources.text.dialect import BrokenQuote, lines_of
from sumsq.sources.text.grid import Grid, Piece, Records, Shortcut
from sumsq.sources.text.sniffing import UNSPLIT, dialect_of

SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
WORTH_POLARS = 3 << 20  # bytes; Python reads fewer than these before polars is imported


class Delimited(Grid):
    def __init__(self, text: Text, start: bytes, options: Options) -> None:
        """`start` is the text's first block."""
        self._text, self._given = text, options
        self.name = text.origin.name
        self.prefix = f"{self.name}, line "
        lines = lines_of(start.removesuffix(b"\x1a"))
        self._declared = SEP_LINE.fullmatch(lines[0]) if lines else None
        sep = options.sep or (self._declared[1] if self._declared else None)
        self._dialect = dialect_of(lines[options.skip or 0 :], sep)
        self.sep = self._dialect.sep
        self.quotes_first = lines[len(lines) // 2].startswith('"') if lines else False
        self.size = max(len(lines), len(lines) * text.origin.size // len(start))

    def notes(self) -> Iterator[Note]:
        encoding = self._text.encoding or "utf-8"
        if not self._given.encoding and not encoding.startswith("utf"):
            yield note("encoding", self.name, encoding=encoding)
        if not self._given.sep and not self._declared and self.sep not in f",\t{UNSPLIT.sep}":
            kind = "spaces" if self.sep == " " else "separator"
            yield note(kind, self.name, separator=quoted(self.sep))

    def chunks(self, shortcut: Shortcut | None = None) -> Iterator[Records | Piece]:
        if self.sep == " " or not self.sep.isascii() or self._dialect.padded:
            shortcut = None
        line, unfinished, done = 1, list[str](), 0
        for block, last in self._text.blocks():
            large = done and max(done + len(block), self._text.origin.size) > WORTH_POLARS
            if shortcut and large and not (last or unfinished) and (piece := shortcut(block, line)):
                line += len(piece.lines)
                yield piece
                continue
            lines = unfinished + lines_of(block.removesuffix(b"\x1a") if last else block)  # DOS's end of file
            if self._declared and not done:
                lines[0] = "\n"
            if len(longest := max(lines, key=len, default="")) > MOST_COLUMNS and '"' not in longest:
                check_width(
                    len(longest.split()) if self.sep == " " else longest.count(self.sep) + 1, self.name
                )
            try:
                records, unfinished = self._dialect.split(lines, line)
            except BrokenQuote as broken:
                raise self._unclosed(broken.line) from None
            line, done = line + len(lines) - len(unfinished), done + len(block)
            if unfinished and (last or sum(map(len, unfinished)) > LONGEST_LINE):
                raise self._unclosed(line)
            yield replace(records, last=last, unended=last and not block.endswith((b"\n", b"\r")))

    def _unclosed(self, line: int) -> SumsqError:
        return SumsqError(
            f"{self.prefix}{line}: a quote opens here and is not closed at the end of a cell. "
            "If the file is not cut short, close the quote or remove it."
        )
