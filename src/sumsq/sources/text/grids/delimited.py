"""CSV and its kin as a grid."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import TYPE_CHECKING

from sumsq.forking import polars_is_unsafe
from sumsq.messages import Message, SumsqError, quoted
from sumsq.sources.notes import note
from sumsq.sources.options import LONGEST_LINE, MAX_COLUMNS, ReadOptions, check_width
from sumsq.sources.text.grids.decoding import Text
from sumsq.sources.text.grids.dialect import BrokenQuote, lines_of
from sumsq.sources.text.grids.grid import Chunk, Grid, Records, Shortcut
from sumsq.sources.text.grids.sniffing import UNSPLIT, dialect_of

if TYPE_CHECKING:
    from concurrent.futures import Future

SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
MIN_BYTES_FOR_POLARS = 3 << 20  # bytes; Python reads fewer than these before polars is imported
READ_AHEAD_BYTES = 48 << 20  # bytes of blocks, and of their cells, that may wait for a pass to take them
DOS_END = b"\x1a"


class Delimited(Grid):
    def __init__(self, text: Text, start: bytes, options: ReadOptions) -> None:
        """`start` is the text's first block."""
        self._text, self._given = text, options
        self.name = text.origin.name
        self.where = Message("common.place.line", file=self.name)
        lines = lines_of(start.removesuffix(DOS_END))
        self._declared = SEP_LINE.fullmatch(lines[0]) if lines else None
        sep = options.sep or (self._declared[1] if self._declared else None)
        top = lines if not options.skip else _lines_after(text, options.skip)
        self._dialect = dialect_of(top, sep)
        self.sep = self._dialect.sep
        self.quotes_first = bool(top) and top[len(top) // 2].startswith('"')
        cells = start.count(self.sep.encode()) + len(lines)
        self._swelling = 1 + 16 * cells / len(start)  # 16 bytes a cell
        self.size = max(len(lines), len(lines) * text.origin.size // len(start))

    def notes(self) -> Iterator[Message]:
        encoding = self._text.encoding or "utf-8"
        if not self._given.encoding and not encoding.startswith("utf"):
            yield note("text.encoding", self.name, encoding=encoding)
        if not self._given.sep and not self._declared and self.sep not in f",\t{UNSPLIT.sep}":
            kind = "spaces" if self.sep == " " else "separator"
            yield note(f"text.{kind}", self.name, separator=quoted(self.sep))

    def hint(self, name: str) -> Message | None:
        return self._text.hint(name)

    def chunks(self, shortcut: Shortcut | None = None) -> Iterator[Records | Chunk]:
        line, unfinished = 1, list[str]()
        for block, last, taken in self._blocks(shortcut):
            if taken and not unfinished:
                yield Chunk(range(line, line + len(taken.lines)), taken.columns)
                line += len(taken.lines)
                continue
            lines = unfinished + lines_of(block.removesuffix(DOS_END) if last else block)
            if self._declared and line == 1:
                lines[0] = "\n"
            records, unfinished = self._split(lines, line)
            line += len(lines) - len(unfinished)
            if unfinished and (last or sum(map(len, unfinished)) > LONGEST_LINE):
                raise self._unclosed(line)
            yield replace(records, last=last, unended=last and not block.endswith((b"\n", b"\r")))

    def _blocks(self, shortcut: Shortcut | None) -> Iterator[tuple[bytes, bool, Chunk | None]]:
        """Each block, whether it is the last, and what the short cut made of it, working ahead on threads."""
        blocks, done = self._text.blocks(), 0
        plain = (
            self.sep.isascii()
            and not self._dialect.padded
            and not self._dialect.spans
            and not polars_is_unsafe()
        )
        for block, last in blocks:
            yield block, last, None
            done += len(block)
            if shortcut and plain and not last and max(done, self._text.origin.size) > MIN_BYTES_FOR_POLARS:
                break
        else:
            return
        from concurrent.futures import ThreadPoolExecutor

        pool, waiting = ThreadPoolExecutor(2), deque[tuple[bytes, bool, "Future[Chunk | None] | None"]]()
        try:
            for block, last in blocks:
                waiting.append((block, last, None if last else pool.submit(shortcut, block)))
                most = 0 if last else max(1, READ_AHEAD_BYTES / (len(block) * self._swelling))
                while len(waiting) > most:
                    text, is_last, work = waiting.popleft()
                    yield text, is_last, work.result() if work else None
        finally:
            pool.shutdown(cancel_futures=True)

    def _split(self, lines: list[str], first: int) -> tuple[Records, list[str]]:
        """The rows in some lines, and the lines of a last row whose quote is still open."""
        # Splitting a line of millions of cells would take much memory before it could be refused.
        if len(longest := max(lines, key=len, default="")) > MAX_COLUMNS and '"' not in longest:
            check_width(len(longest.split()) if self.sep == " " else longest.count(self.sep) + 1, self.name)
        try:
            return self._dialect.split(lines, first)
        except BrokenQuote as broken:
            raise self._unclosed(broken.line) from None

    def _unclosed(self, line: int) -> SumsqError:
        return SumsqError.of("text.open_quote", place=self.place(line))


def _lines_after(text: Text, skip: int) -> list[str]:
    lines = chain.from_iterable(lines_of(block) for block, _ in text.blocks())
    return list(islice(lines, skip, skip + 1000))
