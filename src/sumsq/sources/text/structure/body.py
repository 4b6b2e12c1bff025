"""Picks the rows of data from under a header: no blank rows, comments or footnotes, and none ragged."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from sumsq.messages import Message, SumsqError
from sumsq.messages.message import Fact
from sumsq.sources.notes import note
from sumsq.sources.options import option
from sumsq.sources.text.grids.grid import Grid, Records, Row, filled, is_blank, is_rule
from sumsq.sources.text.notation.spelling import is_mark, is_value, kind_of
from sumsq.sources.text.structure.ending import LOOK_AHEAD_ROWS, Ending
from sumsq.sources.text.structure.layout import Layout
from sumsq.sources.text.structure.remarks import is_comment

DIGIT = re.compile(r"\d")


@dataclass(slots=True)
class Body:
    """One pass over a table's rows, which remembers what it skipped or filled in."""

    grid: Grid
    layout: Layout
    footer: int | None
    counts: Counter[str] = field(default_factory=Counter)
    firsts: dict[str, int] = field(default_factory=dict)
    ended: bool = False  # the table is over, though the file may go on
    _ending: Ending = field(init=False)

    def __post_init__(self) -> None:
        self._ending = Ending(self.layout)

    def recall(self, earlier: "Body") -> None:
        """Take on what an earlier pass found, in place of reading the same rows again."""
        self.counts, self.firsts, self.ended = earlier.counts.copy(), dict(earlier.firsts), earlier.ended

    def resume(self) -> None:
        """Rows of data have gone by unseen."""
        self._ending.gap, self._ending.titles = False, []

    def notes(self) -> Iterator[Message]:
        for kind, line in self.firsts.items():
            yield note(f"text.{kind}", self.grid.name, row=line, count=self.counts[kind])

    def _tally(self, kind: str, line: int) -> None:
        self.counts[kind] += 1
        self.firsts.setdefault(kind, line)

    def rows(self, records: Records) -> Records:
        """The rows of data among these, each with a cell for every column."""
        if self.grid.names is not None:
            return records
        first = bisect_left(records.lines, self.layout.start)
        unended = records.lines[-1] if records.unended and records.lines else None
        ours = self._within(records[first:])
        ours = self._without_footer(ours, bool(first)) if records.last or self.ended else ours
        layout, lines, rows = self.layout, list[int](), list[Row]()
        for line, row in zip(ours.lines, ours.rows, strict=True):
            if len(row) != layout.width:
                if not row:
                    continue
                row = self._fitted(row, line, line == unended)
            lines.append(line)
            rows.append(row)
        return Records(lines, rows)

    def _within(self, records: Records) -> Records:
        """The rows up to the table's end. Those that are blank, comments, remarks or headers become empty."""
        layout, ending, lines, rows = self.layout, self._ending, records.lines, list(records.rows)
        value_columns, comment_starts = (
            [at for at in layout.kinds if at < layout.width],
            {"\ufeff", layout.comment[0]},
        )
        may_end = bool(layout.kinds) and self.footer is None
        for at, (line, row) in enumerate(zip(lines, records.rows, strict=True)):
            # Most rows need no closer look: they are full, hold a digit, and follow another of their like.
            full = (
                len(row) == layout.width
                and row[0].lstrip()[:1] not in comment_starts
                and row not in layout.header
            )
            if (
                full
                and not (ending.gap or ending.titles)
                and any(map(DIGIT.search, map(row.__getitem__, value_columns)))
            ):
                continue
            cells = [
                "" if place in layout.beside else cell.removeprefix("\ufeff")
                for place, cell in enumerate(row)
            ]
            cells = row if row in layout.header else cells
            if may_end and at and (cells in layout.header or ending.count(cells) == (0, len(value_columns))):
                ending.recall(lines[at - 1], rows[at - 1])
            stands_apart = ending.gap or len(row) != layout.width
            if is_blank(cells) or is_rule(cells):
                ending.gap, rows[at] = True, []
            elif layout.kinds and cells in layout.header and not ending.titles:
                self._skip(rows, at, line)
                self.resume()
            elif self._is_comment(row) or (
                may_end and stands_apart and cells not in layout.header and ending.is_page_break(cells)
            ):
                self._skip(rows, at, line)
            elif may_end and (
                end := ending.ends_at(line, cells, records.rows[at + 1 : at + 1 + LOOK_AHEAD_ROWS])
            ):
                cut, self.ended = bisect_left(lines, end), True
                self._leave(records[cut:], end)
                return Records(lines[:cut], rows[:cut])
            elif may_end and ending.is_title(cells):
                ending.titles.append((line, cells))
            else:
                for since, title in ending.titles:
                    if since >= lines[0] and ending.is_remark(title):
                        self._skip(rows, bisect_left(lines, since), since)
                self.resume()
        return Records(lines, rows)

    def _leave(self, rest: Records, line: int) -> None:
        """Note the rows that follow the table. They are worth a warning if any could be taken for data."""
        wide_rows = (row for row in rest.rows[:1000] if len(filled(row)) > 1)
        looks_like_data = "warning.ended" in self.firsts or any(
            not self._ending.is_remark(row)
            or (len(row) >= self.layout.width and not row[0] and any(map(is_value, row)))
            for row in wide_rows
        )
        self.firsts.pop("footnotes", None)
        self.firsts["warning.ended" if looks_like_data else "footnotes"] = line

    def _skip(self, rows: list[Row], at: int, line: int) -> None:
        rows[at] = []
        self._tally("comments", line)

    def _values(self, row: Row) -> int:
        return self._ending.count(row)[0]

    def _is_comment(self, row: Row) -> bool:
        layout = self.layout
        if not is_comment(row, layout.comment):
            return False
        if len(row) != layout.width or (layout.kinds and not self._values(row)):
            return True
        # A full row may be commented out, or may just have a name such as "#1 seller".
        if 0 in layout.kinds:
            return kind_of(row[0].strip(f"{layout.comment} ")) == layout.kinds[0]
        return layout.commented and not re.match(r"#\d", row[0])

    def _fitted(self, row: Row, line: int, unended: bool) -> Row:
        """A row of the wrong length, cut or padded to the table's width.

        One that cannot be mended is refused.
        """
        width, kinds = self.layout.width, self.layout.kinds
        if len(row) >= width and is_blank(row[width:]):
            return row[:width]
        facts: dict[str, Fact] = {"place": self.grid.place(line), "cells": len(row), "width": width}
        if len(row) > width:
            # Words after the last value cannot have moved any other cell.
            last, sound = row[width - 1], not self._ending.count(row)[1]
            if (
                sound
                and width - 1 in kinds
                and not any(map(DIGIT.search, row[width:]))
                and (is_value(last) or is_mark(last))
            ):
                self._tally("stray_words", line)
                return row[:width]
            words = not is_value(last) and not is_mark(last)
            if words and width - 2 in kinds and width - 1 not in kinds and self._values(row) == len(kinds):
                return [*row[: width - 1], self.grid.sep.join(row[width - 1 :])]
            raise SumsqError.of("text.long_row", option=option("sep", ";"), **facts)
        if unended and "short_rows" not in self.counts:
            raise SumsqError.of("text.cut_row", **facts)
        if self.grid.sep == " ":
            raise SumsqError.of("text.short_row", **facts)
        self._tally("short_rows", line)
        return row + [""] * (width - len(row))

    def _without_footer(self, records: Records, whole: bool) -> Records:
        """The last rows without the footer: as many as the user said, or else the remarks and figures at the
        end.
        """
        lines, rows = records.lines, records.rows
        written = [at for at, row in enumerate(rows) if row]
        if self.footer is not None:
            if self.footer > len(written) and not whole:
                raise SumsqError.of("text.long_footer", file=self.grid.name)
            return records[: written[-self.footer :][0]] if self.footer and written else records
        cut = len(rows) - (Ending(self.layout).trailing(rows) if self.layout.kinds else 0)
        if left := [at for at in written if at >= cut]:
            self._leave(records[cut:], lines[left[0]])
        return records[:cut]
