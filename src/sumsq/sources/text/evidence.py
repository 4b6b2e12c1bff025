"""A grid with what has been learnt about it: its layout, the spelling of its columns and its totals.

Each is learnt from the first rows where those tell, and by a search of the whole file where they do not.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from itertools import islice

import numpy as np

from sumsq.columns import Floats, Labels, Numbers
from sumsq.sources.options import Options
from sumsq.sources.source import Kind, Stray
from sumsq.sources.text import spelling, totals
from sumsq.sources.text.body import Body
from sumsq.sources.text.cells import Reader, Undecided
from sumsq.sources.text.grid import Cells, Grid, Piece, Plan, Records, Shortcut
from sumsq.sources.text.layout import Layout, layout_of
from sumsq.sources.text.pieces import factorized, numbers_in, without
from sumsq.sources.text.spelling import Spelling

HEAD = 300  # rows that the first chunks must hold, however long they are
TOP = 20_000  # rows from which the layout is learnt
CELLS = 2000  # from which a column's spelling is learnt
COLUMNS = 50  # that are consulted about the decimal mark or a total


class Evidence:
    def __init__(self, grid: Grid, options: Options) -> None:
        self.grid, self.options = grid, options
        self._head = _head(grid, HEAD + (options.skip or 0))
        self.layout = layout_of(self._head[: (options.skip or 0) + TOP], grid, options)
        self.sample = self.body().rows(self._head)
        self.whole = self._head.last  # the sample is all there is
        self._names = {at: name for name, at in self.layout.columns.items()}
        self._spellings: dict[int, Spelling] = {}
        self._verdict: totals.Verdict | None = None

    def body(self) -> Body:
        return Body(self.grid, self.layout, self.options.footer)

    def pieces(self, plan: Plan, body: Body) -> Iterator[tuple[Piece, Records | None]]:
        """The rows of data, totals included. The last piece of a long file comes with its rows in full."""
        chunks = [self._head] if self.whole else self.grid.chunks(_shortcut(self.layout, self.grid.sep, plan))
        for chunk in chunks:
            if isinstance(chunk, Piece):
                if chunk.lines[-1] >= (start := self.layout.start):
                    yield without(chunk, range(chunk.lines[0], start)), None
            elif (records := body.rows(chunk)).rows:
                columns = {at: [row[at] for row in records.rows] for at in plan}
                yield Piece(records.lines, columns), records if chunk.last and not self.whole else None

    def _distinct(self, at: int) -> Iterator[Sequence[str]]:
        for piece, _ in self.pieces({at: None}, self.body()):
            yield factorized(piece.columns[at]).levels

    def spelling(self, at: int) -> Spelling:
        if at not in self._spellings:
            rows = self.sample.rows
            cells = [row[at] for row in rows]
            found = self._spelling_of(at, cells[:: 1 + len(rows) // CELLS])
            # A single word may be a stray among numbers to come, and a thinned sample may miss a level.
            if found.empty or (found.kind == "category" and len(spelling.present(cells, self.options)) < 2):
                found = self._spelling_of(at, self._later_cells(at))
            elif found.kind == "category" or found.compact:
                found = self._spelling_of(at, cells[: 20 * CELLS])
            self._spellings[at] = found
        return self._spellings[at]

    def _spelling_of(self, at: int, cells: Sequence[str]) -> Spelling:
        return spelling.spelling_of(self._names[at], cells, self.options, self.layout.customs, self._presumed)

    def _later_cells(self, at: int) -> list[str]:
        seen: dict[str, None] = {}
        for cells in self._distinct(at):
            seen.update(dict.fromkeys(cells[:CELLS]))
            if len(spelling.present(seen, self.options)) > 1:
                break
        return list(seen)

    @cached_property
    def _decimals(self) -> set[str]:
        """The decimal marks that the columns of numbers are known to use."""
        rows, kinds = self.sample.rows[:HEAD], self.layout.kinds
        numeric = (at for at in range(self.layout.width) if not kinds or kinds.get(at) == "number")
        marks = (spelling.decimal_of(row[at] for row in rows) for at in islice(numeric, COLUMNS))
        return set(filter(None, marks))

    def _presumed(self) -> str | None:
        """Between commas, a point is the decimal mark unless the table says otherwise."""
        return "." if self.grid.sep == "," and self._decimals <= {"."} else None

    def numbers(self, at: int, cells: Cells, reader: Reader, kind: Kind) -> Numbers:
        try:
            return numbers_in(cells, reader, kind)
        except Undecided:
            # The cells before this one meant the same either way, so nothing handed on is wrong.
            reader.spelling = self._searched(at, kind)
            return numbers_in(cells, reader, kind)

    def labels(self, at: int, cells: Cells, reader: Reader) -> Labels:
        try:
            return reader.labels(factorized(cells))
        except Undecided:
            reader.spelling = self._searched(at, reader.spelling.kind)
            return reader.labels(factorized(cells))

    def _searched(self, at: int, kind: Kind) -> Spelling:
        """A column's spelling, after a search for its decimal mark or the order of its dates."""
        known = self.spelling(at)
        if not known.searched and kind == "date":
            self._spellings[at] = replace(known, order=self._order(at), searched=True)
        elif not known.searched:
            self._spellings[at] = replace(self._with_decimal(at, known), searched=True)
        return self._spellings[at]

    def _order(self, at: int) -> str | None:
        votes = Counter[str]()
        for cells in self._distinct(at):
            votes += spelling.orders_of(cells)
            if order := spelling.winner(votes):
                return order
        return None

    def _with_decimal(self, at: int, known: Spelling) -> Spelling:
        marked, plain = set[str](), set[str]()
        for cells in self._distinct(at):
            if decimal := spelling.decimal_of(cells):
                return replace(known, decimal=decimal)
            for cell in cells:
                if len(kept := marked if "." in cell or "," in cell else plain) < CELLS:
                    kept.add(cell)
        decimal = spelling.last_resort(marked | plain, self.grid.sep, self._decimals, self.layout.customs)
        assumed = decimal == "." and not self._decimals and any("." in cell for cell in marked)
        return replace(known, decimal=decimal, assumed=assumed)

    def verdict(self, records: Records) -> totals.Verdict | None:
        """Which rows to leave out, if any of these is labelled as a total. That takes a pass of its own."""
        if self._verdict or self.options.totals == "keep" or not self.layout.kinds:
            return self._verdict
        rows = records.rows[:HEAD] + records.rows[HEAD:][-totals.EDGE :]
        force, ignored = self.options.totals == "drop", dict[int, set[str]]()
        for at in range(min(self.layout.width, COLUMNS)):
            if at < 3 or at not in self.layout.kinds:
                labels, common = totals.labels_among([row[at] for row in rows])
                if labels or (force and at not in self.layout.kinds):
                    ignored[at] = common
        if ignored or force:
            since = 0 if records is self.sample else records.lines[0]  # earlier rows have been handed on
            self._verdict = totals.judge(self._tallies(ignored, since), self.grid.name, force)
        return self._verdict

    def _tallies(self, ignored: Mapping[int, set[str]], since: int) -> Iterator[totals.Tally]:
        """`ignored` has the columns to look for labels in, and the labels in each that mark no total."""
        numeric = [at for at, kind in self.layout.kinds.items() if kind == "number" and at in self._names]
        numeric = numeric[:COLUMNS]
        for piece, _ in self.pieces(dict.fromkeys([*ignored, *numeric]), self.body()):
            labels: dict[int, str] = {}
            for at, common in ignored.items() if piece.lines[-1] >= since else ():
                cells = factorized(piece.columns[at])
                wanted = [totals.is_label(level) and level not in common for level in cells.levels]
                rows = np.flatnonzero(np.array([*wanted, False])[cells.codes]).tolist()
                labels = {row: cells.levels[cells.codes[row]].strip() for row in rows} | labels
            columns = [self._leniently(at, piece.columns[at]) for at in numeric]
            yield totals.Tally(
                piece.lines, labels, np.array(columns).reshape(len(numeric), len(piece.lines)).T
            )

    def _leniently(self, at: int, cells: Cells) -> Floats:
        """A column's numbers, with NaN for strays: the model may not use it, so it must not fail."""
        reader = Reader(self.spelling(at))
        with suppress(Stray):
            return self.numbers(at, cells, reader, "number").rounded()
        reader.spelling = replace(reader.spelling, decimal=reader.spelling.decimal or ".")
        found = factorized(cells)
        values = np.full(len(found.levels) + 1, np.nan)
        for code, cell in enumerate(found.levels):
            with suppress(Stray, OverflowError):
                values[code] = np.nan if (number := reader.number(cell)) is None else number
        return values[found.codes]


def _head(grid: Grid, rows: int) -> Records:
    head = Records([], [])
    for count, chunk in enumerate(grid.chunks()):
        assert isinstance(chunk, Records)
        head += chunk
        if len(head.rows) >= rows or (count > 1 and len(head.rows) > rows - HEAD + 20):
            break
    return head


def _shortcut(layout: Layout, sep: str, plan: Plan) -> Shortcut:
    def make() -> Shortcut:
        from sumsq.sources.text.blocks import Splitter

        return Splitter(layout, sep, plan)

    splitter = cache(make)  # polars is imported only once a file has proved large
    return lambda block: splitter()(block)
