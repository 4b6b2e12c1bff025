"""A grid with what has been learnt about it: its layout, the spelling of its columns and its totals.

Each is learnt from the first rows where those tell, and by a search of the whole file where they do not.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import chain, islice

import numpy as np

from sumsq.columns import Floats, Labels, Numbers
from sumsq.sources.batch import Kind, Stray
from sumsq.sources.cells.meaning import Meaning
from sumsq.sources.options import ReadOptions
from sumsq.sources.text.grids.grid import Cells, Chunk, Grid, Plan, Records, Row, Shortcut, Typed
from sumsq.sources.text.notation import spelling
from sumsq.sources.text.notation.cells import CellReader, Undecided
from sumsq.sources.text.notation.dates import moment, repeated_instants
from sumsq.sources.text.notation.numerals import value
from sumsq.sources.text.notation.pieces import factorized, numbers_in, without
from sumsq.sources.text.notation.spelling import Spelling
from sumsq.sources.text.structure.body import Body
from sumsq.sources.text.structure.layout import Layout, layout_of
from sumsq.sources.text.totalling import totals

HEAD_ROWS = 300  # rows that the first chunks must hold, however long they are
LAYOUT_ROWS = 20_000  # rows from which the layout is learnt
SPELLING_CELLS = 2000  # from which a column's spelling is learnt
MAX_CONSULTED_COLUMNS = 50  # that are consulted about the decimal mark or the label of a total
MAX_SUMMED_COLUMNS = 12  # columns in which totals are looked for, the model's first


class Evidence:
    """One table of a grid. Its layout is learnt at once, and the rest when it is first needed."""

    def __init__(self, grid: Grid, options: ReadOptions, at_line: int = 0) -> None:
        """`at_line` is the line of the column names, where the formula has shown it."""
        self.grid, self.options, self.known = grid, options, dict[int, Meaning]()
        self.named: Collection[int] = ()  # the columns of the model
        skip = at_line or options.skip or 0
        head = _head(grid, HEAD_ROWS + skip)
        self.layout = layout_of(head[: skip + LAYOUT_ROWS], grid, options, at_line)
        self._sampling = self.body()
        self.sample = self._sampling.rows(head)
        self.whole = head.last or self._sampling.ended  # the sample is all there is
        self._names = {at: name for name, at in self.layout.columns.items()}
        self._spellings: dict[int, Spelling] = {}
        self._verdict: totals.Verdict | None = None
        # Of a table that is read for no one model, as by the page, later models share what was tallied.
        self._tallied: dict[Hashable, totals.WholeTally] = {}

    def naming(self, columns: Collection[int]) -> "Evidence":
        """The same evidence for a model that uses these columns."""
        other = copy(self)
        other.named, other._verdict = columns, None
        return other

    def knowing(self, known: Mapping[int, Meaning]) -> "Evidence":
        """The evidence for rows that follow others, whose cells had these meanings."""
        other = copy(self)
        other.known, other._tallied = dict(known), {}
        other._spellings = {at: learnt for at, learnt in self._spellings.items() if at not in known}
        return other if known else self

    def meaning(self, at: int, kind: Kind) -> Meaning:
        """What a column has been taken to mean so far, when read as this kind."""
        learnt, options = self.spelling(at), self._options(at)
        declared = self.layout.conventions.missing if learnt.kind != "category" else ()
        missing = tuple(sorted({*declared, *(("",) if options.missing == () else options.missing or ())}))
        dates = options.dates or ("ymd" if learnt.compact else learnt.order)
        if kind != "number" or learnt.empty:
            is_trimmed = (
                learnt.kind == "number" and learnt.padded and not learnt.literal and learnt.format >= 3
            )
            meaning = Meaning(missing, decimal=options.decimal, dates=dates, trimmed=is_trimmed)
            if learnt.kind == "number" and (learnt.doubtful or learnt.shown):  # as for the level 1,000
                decimal, doubt = self._decimal_mark(at)
                meaning = meaning._replace(decimal=decimal, doubt=doubt)
            if learnt.kind != "category" or options.missing is not None:
                return meaning
            return meaning._replace(
                level_na="NA" not in learnt.missing, level_signs="-" not in learnt.missing
            )
        decimal, doubt = self._decimal_mark(at)
        return Meaning(missing, learnt.unit, decimal, dates, multiples=learnt.multiples, doubt=doubt)

    def _decimal_mark(self, at: int) -> tuple[str | None, str | None]:
        """A column's `Meaning.decimal` and `Meaning.doubt`."""
        learnt = self.spelling(at)
        shown = learnt.shown or self._decimals == {learnt.decimal} or learnt.decimal == self._remembered(at)
        doubt = (
            None
            if not (learnt.doubtful and learnt.decimal) or self.options.decimal
            else "shown"
            if shown
            else "presumed"
        )
        decimal = learnt.decimal if shown or doubt else None
        if decimal is None and len(self._decimals) == 1:
            (decimal,) = self._decimals
        return decimal, doubt

    def _options(self, at: int) -> ReadOptions:
        """The options for one column, with what its earlier rows were read under."""
        known, options = self.known.get(at, Meaning()), self.options
        missing = (*known.missing, *(options.missing or ())) or options.missing
        return replace(
            options, missing=missing, dates=options.dates or ("none" if known.dates == "none" else None)
        )

    def _remembered(self, at: int) -> str | None:
        """The decimal mark of a column's earlier rows, if they agreed on one."""
        return self.known.get(at, Meaning()).settled.decimal

    def cells(self, at: int, cells: Cells) -> Cells:
        """A column's cells.

        An older model goes on taking a workbook's 13.1% for 0.131, if its release did.
        """
        if self.known.get(at, Meaning()).format >= self.grid.percents_since:
            return cells
        return [
            Typed(value(cell[:-1], -2)) if isinstance(cell, Typed) and cell[-1] == "%" else cell
            for cell in cells
        ]

    def body(self) -> Body:
        return Body(self.grid, self.layout, self.options.footer)

    def pieces(self, plan: Plan, body: Body) -> Iterator[tuple[Chunk, Records | None]]:
        """The rows of data, totals included. The last piece of a long file comes with its rows in full."""
        if self.whole:
            body.recall(self._sampling)
            yield from [(self._chunk(self.sample, plan), None)] if self.sample.rows else []
            return
        for chunk in self.grid.chunks(_shortcut(self.layout, self.grid.sep, plan)):
            if isinstance(chunk, Chunk):
                if chunk.lines[-1] >= (start := self.layout.start):
                    body.resume()
                    yield without(chunk, range(chunk.lines[0], start)), None
            elif (records := body.rows(chunk)).rows:
                is_tail = chunk.last or body.ended
                if is_tail and not self.named:
                    self._tail = records
                yield self._chunk(records, plan), records if is_tail else None
            if body.ended:
                return

    def _chunk(self, records: Records, plan: Plan) -> Chunk:
        return Chunk(records.lines, {at: self.cells(at, [row[at] for row in records.rows]) for at in plan})

    def _distinct(self, at: int) -> Iterator[Sequence[str]]:
        """A pass over one column: the distinct cells of each piece."""
        for piece, _ in self.pieces({at: None}, self.body()):
            yield factorized(piece.columns[at]).levels

    def spelling(self, at: int) -> Spelling:
        """How a column is written, learnt from its first rows, or from later ones if those tell nothing."""
        if at not in self._spellings:
            rows = self.sample.rows
            cells = list(self.cells(at, [row[at] for row in rows]))
            learnt = self._spelling_of(at, cells[:: 1 + len(rows) // SPELLING_CELLS])
            # A single word may be a stray among numbers to come, and a thinned sample may miss a level.
            if learnt.empty or (learnt.kind == "category" and len(spelling.present(cells, self.options)) < 2):
                learnt = self._spelling_of(at, self._later_cells(at))
            elif learnt.kind == "category" or learnt.compact:
                learnt = self._spelling_of(at, cells[: 20 * SPELLING_CELLS])
            self._spellings[at] = learnt
        return self._spellings[at]

    def _spelling_of(self, at: int, cells: Sequence[str]) -> Spelling:
        known, presumed = self.known.get(at, Meaning()), partial(self._presumed, at)
        return spelling.spelling_of(
            self._names[at], cells, self._options(at), self.layout.conventions, presumed, known
        )

    def _later_cells(self, at: int) -> list[str]:
        """Distinct cells from as far down a column as it takes to find two that are not missing."""
        seen: dict[str, None] = {}
        for cells in self._distinct(at):
            seen.update(dict.fromkeys(cells[:SPELLING_CELLS]))
            if len(spelling.present(seen, self.options)) > 1:
                break
        return list(seen)

    @cached_property
    def _decimals(self) -> set[str]:
        """The decimal marks that the columns of numbers are known to use."""
        rows, kinds = self.sample.rows[:HEAD_ROWS], self.layout.kinds
        numeric = (at for at in range(self.layout.width) if not kinds or kinds.get(at) == "number")
        marks = (
            spelling.decimal_of(row[at] for row in rows) for at in islice(numeric, MAX_CONSULTED_COLUMNS)
        )
        return set(filter(None, marks))

    def _presumed(self, at: int) -> str | None:
        """The decimal mark to presume.

        Between commas it is a point, unless the table or earlier rows say otherwise.
        """
        return (
            "."
            if self.grid.sep == ","
            and self._decimals <= {"."}
            and (self._decimals or self._remembered(at) != ",")
            else None
        )

    def numbers(self, at: int, cells: Cells, reader: CellReader, kind: Kind) -> Numbers:
        """Some cells as numbers. One that could be read in two ways sets off a search of its column."""
        try:
            return numbers_in(cells, reader, kind)
        except Undecided:
            # The cells before this one meant the same either way, so nothing handed on is wrong.
            reader.spelling = self._searched(at, kind)
            return numbers_in(cells, reader, kind)

    def labels(self, at: int, cells: Cells, reader: CellReader) -> Labels:
        """Some cells as labels. One that could be read in two ways sets off a search of its column."""
        try:
            return reader.labels(factorized(cells))
        except Undecided:
            reader.spelling = self._searched(at, reader.spelling.kind)
            return reader.labels(factorized(cells))

    def _searched(self, at: int, kind: Kind) -> Spelling:
        """A column's spelling, after a search for its decimal mark or the order of its dates."""
        known = self.spelling(at)
        if not known.searched and kind == "date":
            is_zoned = any(
                (date := moment(row[at])) and date.ahead is not None for row in self.sample.rows[:HEAD_ROWS]
            )
            repeated = repeated_instants(chain.from_iterable(self._distinct(at)) if is_zoned else ())
            order = known.order or self._order(at)
            self._spellings[at] = replace(known, order=order, searched=True, repeated=repeated)
        elif not known.searched:
            self._spellings[at] = replace(self._with_decimal(at, known), searched=True)
        return self._spellings[at]

    def _order(self, at: int) -> str | None:
        """The order of day, month and year that a whole column shows, or else that of its earlier rows."""
        votes = Counter[str]()
        for cells in self._distinct(at):
            votes += spelling.orders_of(cells)
            if order := spelling.winner(votes):
                return order
        known = self.known.get(at, Meaning()).dates
        return known if known in votes else None

    def _with_decimal(self, at: int, known: Spelling) -> Spelling:
        """A spelling with the decimal mark that the whole column shows, or else the likeliest."""
        marked, plain = set[str](), set[str]()
        for cells in self._distinct(at):
            if decimal := spelling.decimal_of(cells):
                return replace(known, decimal=decimal, shown=True, needed=known.needed | {decimal})
            for cell in cells:
                if len(kept := marked if "." in cell or "," in cell else plain) < SPELLING_CELLS:
                    kept.add(cell)
        decimal = spelling.last_resort(marked | plain, self.grid.sep, self._decimals, self.layout.conventions)
        if self._remembered(at) and not (decimal and self._decimals == {decimal}):
            return replace(known, decimal=self._remembered(at))
        assumed = decimal == "." and not self._decimals and any("." in cell for cell in marked)
        return replace(known, decimal=decimal, assumed=assumed)

    def verdict(self, records: Records) -> totals.Verdict | None:
        """Which rows to leave out, if these first or last ones suggest any. That takes a pass of its own."""
        if self._verdict or self.options.totals == "keep" or not self.layout.kinds or not records.rows:
            return self._verdict
        numeric = [at for at, kind in self.layout.kinds.items() if kind == "number" and at in self._names]
        numeric = sorted(sorted(numeric, key=lambda at: at not in self.named)[:MAX_SUMMED_COLUMNS])
        ends = [records[:HEAD_ROWS], records[-HEAD_ROWS:]] if len(records.rows) > HEAD_ROWS else [records]
        seen = [row for end in (records[:HEAD_ROWS], records[HEAD_ROWS:][-HEAD_ROWS:]) for row in end.rows]
        ignored = self._label_columns(seen)
        worded = [
            at for at in self._names.keys() - self.layout.beside if self.layout.kinds.get(at) != "number"
        ]
        names = [row[min(worded)].strip() for row in seen] if worded else []
        judge = totals.Judge(
            self.grid.name,
            force=self.options.totals == "drop",
            used=np.array([at in self.named for at in numeric], bool),
            has_names=bool(worded),
            row_names=frozenset(names if len(set(names)) == len(names) else ()),
        )
        plan: Plan = dict.fromkeys([*ignored, *numeric])
        samples = (self._tally(self._chunk(end, plan), numeric, ignored) for end in ends)
        is_all_seen = self.whole and len(ends) == 1
        if numeric and (judge.force or is_all_seen or any(map(judge.suspects, samples))):
            since = 0 if records is self.sample else records.lines[0]  # earlier rows have been handed on
            key = tuple(numeric), frozenset((at, frozenset(common)) for at, common in ignored.items())
            if (whole := self._tallied.get(key)) is None:
                pieces = (self._tally(piece, numeric, ignored) for piece, _ in self.pieces(plan, self.body()))
                whole = judge.gathered(pieces)
                self._tallied = self._tallied if self.named else {key: whole}
            self._verdict = judge.verdict(whole, since)
        return self._verdict

    @cached_property
    def _tail(self) -> Records | None:
        """The last rows of a long table, which a whole pass for no one model leaves here."""
        return next((tail for _, tail in self.pieces({0: None}, self.body()) if tail), None)

    def final_verdict(self) -> totals.Verdict | None:
        """That which a whole pass would come to."""
        verdict = self.verdict(self.sample)
        return (self._tail and self.verdict(self._tail)) or verdict

    def _label_columns(self, rows: Sequence[Row]) -> dict[int, set[str]]:
        """The columns to look for the labels of totals in, and the labels in each that mark none."""
        ignored = dict[int, set[str]]()
        for at in range(min(self.layout.width, MAX_CONSULTED_COLUMNS)):
            if (at < 3 or at not in self.layout.kinds) and not (
                at in self.layout.beside and at > min(self.layout.kinds)
            ):
                labels, common = totals.labels_among([row[at] for row in rows])
                if labels or (self.options.totals == "drop" and at not in self.layout.kinds):
                    ignored[at] = common
        return ignored

    def _tally(self, piece: Chunk, numeric: list[int], ignored: Mapping[int, set[str]]) -> totals.Tally:
        """A piece as the judge of totals needs it: its numbers, and the labels that may mark a total."""
        labels = defaultdict[int, list[str]](list)
        for at, common in ignored.items():
            cells = factorized(piece.columns[at])
            wanted = [totals.is_label(level) and level not in common for level in cells.levels]
            for row in np.flatnonzero(np.array([*wanted, False])[cells.codes]).tolist():
                labels[row].append(cells.levels[cells.codes[row]].strip())
        columns = [self._leniently(at, piece.columns[at]) for at in numeric]
        return totals.Tally(piece.lines, dict(labels), np.column_stack(columns))

    def _leniently(self, at: int, cells: Cells) -> Floats:
        """A column's numbers, with NaN for strays: the model may not use it, so it must not fail."""
        reader = CellReader(self.spelling(at))
        with suppress(Stray):
            return self.numbers(at, cells, reader, "number").rounded()
        reader.spelling = replace(reader.spelling, decimal=reader.spelling.decimal or ".")
        distinct = factorized(cells)
        values = np.full(len(distinct.levels) + 1, np.nan)
        for code, cell in enumerate(distinct.levels):
            with suppress(Stray, OverflowError):
                values[code] = np.nan if (number := reader.number(cell)) is None else number
        return values[distinct.codes]


def _head(grid: Grid, rows: int) -> Records:
    """The first chunks of a grid, joined until they have so many rows."""
    head = Records([], [])
    for count, chunk in enumerate(grid.chunks()):
        assert isinstance(chunk, Records)
        head += chunk
        if len(head.rows) >= rows or (count > 1 and len(head.rows) > rows - HEAD_ROWS + 20):
            break
    return head


def _shortcut(layout: Layout, sep: str, plan: Plan) -> Shortcut:
    def make() -> Shortcut:
        from sumsq.sources.text.notation.blocks import Splitter

        return Splitter(layout, sep, plan)

    splitter = cache(make)  # polars is imported only once a file has proved large
    return lambda block: splitter()(block)
