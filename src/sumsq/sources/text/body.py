"""Picks the rows of data from the lines under a header: no blank rows, comments or footnotes, and none ragged."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from sumsq.errors import Note, SumsqError
from sumsq.sources.notes import note
from sumsq.sources.options import option
from sumsq.sources.text.grid import Grid, Records, Row
from sumsq.sources.text.layout import Layout, filled, is_blank, is_comment, is_rule
from sumsq.sources.text.spelling import is_mark, kind_of

FOOTNOTE = re.compile(
    r"[*※†‡©]+ ?\w|\(?\d\) ?\w|\(\d+ rows?|\[\d+ rows|(주|자료|출처|비고|참고|단위) ?\d?[:：)]"
    r"|(data )?(sources?|notes?|footnotes?|quelle|fuente|fonte) ?\d?[:：]",
    re.IGNORECASE,
)


@dataclass(slots=True)
class Body:
    """One pass over a table's rows, which remembers what it skipped or filled in."""

    grid: Grid
    layout: Layout
    footer: int | None
    counts: Counter[str] = field(default_factory=Counter)
    firsts: dict[str, int] = field(default_factory=dict)

    def notes(self) -> Iterator[Note]:
        for kind, line in self.firsts.items():
            yield note(kind, self.grid.name, row=line, count=self.counts[kind])

    def _tally(self, kind: str, line: int) -> None:
        self.counts[kind] += 1
        self.firsts.setdefault(kind, line)

    def rows(self, records: Records) -> Records:
        """The rows of data among these, each with a cell for every column."""
        if records.last:
            records = self._without_footer(records)
        layout, lines, rows = self.layout, list[int](), list[Row]()
        for line, row in zip(records.lines, records.rows, strict=True):
            if line < layout.start:
                continue
            if len(row) != layout.width or row[0].lstrip()[:1] in "#-=\ufeff" or row in layout.header:
                if is_blank(row) or (is_rule(row) and self.grid.names is None):
                    continue
                if self._is_aside(row):
                    self._tally("comments", line)
                    continue
                row = self._fitted(row, line, records.unended and line == records.lines[-1])
            lines.append(line)
            rows.append(row)
        return Records(lines, rows)

    def _is_aside(self, row: Row) -> bool:
        layout = self.layout
        if layout.kinds is None:
            return False
        if [row[0].removeprefix("\ufeff"), *row[1:]] in layout.header:
            return any(at < len(row) and kind_of(row[at]) == "category" for at in layout.kinds)
        if not is_comment(row):
            return False
        # With a full set of cells, "#1 seller" is a name unless the file is known to have comments.
        return (
            layout.commented
            or len(row) != layout.width
            or len(filled(row)) == 1
            or (0 in layout.kinds and kind_of(row[0].strip("# ")) == layout.kinds[0])
            or not self._values(row)
        )

    def _values(self, row: Row) -> int:
        kinds = self.layout.kinds or {}
        return sum(at < len(row) and kind_of(row[at].strip()) == kind for at, kind in kinds.items())

    def _fitted(self, row: Row, line: int, unended: bool) -> Row:
        width, kinds = self.layout.width, self.layout.kinds or {}
        if len(row) >= width and is_blank(row[width:]):
            return row[:width]
        counted = f"{self.grid.prefix}{line} has {len(row):,} cell{'s' * (len(row) > 1)}, but the table has {width:,} columns."
        if len(row) > width:
            # Words after the last value, in a last column of text, cannot have moved any other cell.
            words = kind_of(row[width - 1].strip()) == "category" and not is_mark(row[width - 1])
            if words and width - 2 in kinds and width - 1 not in kinds and self._values(row) == len(kinds):
                return [*row[: width - 1], self.grid.sep.join(row[width - 1 :])]
            raise SumsqError(
                f"{counted} Put quotes around a cell that holds the separator, "
                f"or name the right one, such as {option('sep', ';')}."
            )
        if unended and "short_rows" not in self.counts:
            raise SumsqError(
                f"{counted} The file seems cut short; to read it without that line, give --footer 1."
            )
        if self.grid.sep == " ":
            raise SumsqError(f"{counted} Write NA for a missing value, since spaces do not show which it is.")
        self._tally("short_rows", line)
        return row + [""] * (width - len(row))

    def _without_footer(self, records: Records) -> Records:
        rows = records.rows
        written = [
            at for at, row in enumerate(rows) if records.lines[at] >= self.layout.start and not is_blank(row)
        ]
        if self.footer is not None:
            if self.footer > len(written) and records.lines and records.lines[0] > self.layout.start:
                raise SumsqError(
                    f"A footer of {self.footer:,} rows is too long to skip. Cut it from {self.grid.name}."
                )
            return records[: written[-self.footer :][0]] if self.footer and written else records
        cut = len(rows)
        for at in reversed(written if self.layout.kinds else []):
            if is_rule(rows[at]) or self._is_footnote(rows[at]):
                cut = at
            elif self._values(rows[at]) and not self._is_prose(rows[at]):
                break
            elif (
                at
                and is_blank(rows[at - 1])
                and len(filled(rows[at])) < self.layout.width - 1 + (self.layout.width < 3)
            ):
                cut = at
        if words := [at for at in written if at >= cut and not is_rule(rows[at])]:
            self._tally("footnotes", records.lines[words[0]])
        return records if cut == len(rows) else records[:cut]

    def _is_prose(self, row: Row) -> bool:
        """Whether a row starts with words where a value belongs, and has few values after them."""
        first = filled(row)[0]
        kinds = self.layout.kinds or {}
        return first in kinds and not any(map(str.isdigit, row[first])) and len(row) != self.layout.width

    def _is_footnote(self, row: Row) -> bool:
        places, kinds = filled(row), self.layout.kinds or {}
        text = row[places[0]].strip()
        if kind_of(text) != "category" or is_mark(text) or self.layout.width == 1:
            return False
        if FOOTNOTE.match(" ".join(row).strip()):
            return self._values(row) < len(kinds) or len(row) != self.layout.width or ":" in text
        if self._values(row):
            return (
                len(row) != self.layout.width
                and (text.endswith(":") or self._is_prose(row))
                or (len(row) < self.layout.width and len(text.split()) > 3)
            )
        sentence = ":" in text or len(" ".join(row).split()) > 3
        return (sentence or places[0] in kinds) and (len(places) == 1 or len(row) != self.layout.width)
