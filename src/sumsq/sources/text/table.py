"""A grid as a source: ties together the layout, the rows of data and the spelling of each column."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from sumsq.columns import Floats, Labels, Numbers
from sumsq.errors import Note, SumsqError, listed, quoted
from sumsq.sources.kept import Rereadable
from sumsq.sources.notes import note
from sumsq.sources.options import Options
from sumsq.sources.source import Batch, Kind, Places, Request, Stray, match
from sumsq.sources.text import spelling, totals
from sumsq.sources.text.body import Body
from sumsq.sources.text.cells import Reader, Undecided, takes_bare
from sumsq.sources.text.grid import Cells, Grid, Piece, Records, Shortcut
from sumsq.sources.text.layout import layout_of
from sumsq.sources.text.spelling import Spelling
from sumsq.sources.values import factorize, to_labels
from sumsq.sources.vectors import polars_values

if TYPE_CHECKING:
    import polars as pl

HEAD = 300  # rows that the first chunks must hold, however long they are
EVIDENCE = 2000  # cells from which a column's spelling is learnt


class TextTable(Rereadable):
    def __init__(self, grid: Grid, options: Options) -> None:
        self._grid, self._options = grid, options
        self._head, self._whole = _head(grid, HEAD + (options.skip or 0))
        self._layout = layout_of(self._head, grid, options)
        if not self._layout.columns:
            raise SumsqError(f"{grid.name} has no table in it: every line that was read is blank.")
        self.name, self.names, self.size = grid.name, tuple(self._layout.columns), grid.size
        self._sample = self._body().rows(self._head)
        self._spellings: dict[int, Spelling] = {}
        self._verdict: totals.Verdict | None = None
        if self._whole:
            self.size = len(self._sample.rows)

    def find(self, name: str) -> str | None:
        aliases = self._layout.aliases
        return super().find(name) or aliases.get(match(name, aliases) or "")

    def kind(self, name: str) -> Kind:
        return self._spelling(self._at(name)).kind

    def is_empty(self, name: str) -> bool:
        return self._spelling(self._at(name)).empty

    def _at(self, name: str) -> int:
        return self._layout.columns[self.column(name)]

    def _body(self) -> Body:
        return Body(self._grid, self._layout, self._options.footer)

    def _pieces(self, plan: Mapping[int, str | None], body: Body) -> Iterator[tuple[Piece, Records | None]]:
        """The rows of data, totals included. The last piece comes with its rows in full."""
        chunks = (
            iter([self._head])
            if self._whole
            else self._grid.chunks(_shortcut(self._layout, self._grid, plan))
        )
        for chunk in chunks:
            if isinstance(chunk, Piece):
                yield chunk, None
                continue
            records = body.rows(chunk)
            columns = {at: [row[at] for row in records.rows] for at in plan}
            yield Piece(records.lines, columns), records if chunk.last else None

    def _distinct(self, at: int) -> Iterator[Sequence[str]]:
        """A search of one whole column, for when its first rows leave something open."""
        for piece, _ in self._pieces({at: None}, self._body()):
            yield _factorized(piece.columns[at]).levels

    def _spelling(self, at: int) -> Spelling:
        if at not in self._spellings:
            rows = self._sample.rows
            cells = [row[at] for row in rows[:: 1 if self._whole else 1 + len(rows) // EVIDENCE]]
            if not self._whole and len(spelling.filled(cells, self._options)) < 2:
                cells = self._later_cells(at) or cells
            name = self.names[list(self._layout.columns.values()).index(at)]
            found = spelling.spelling_of(name, cells, self._options, self._grid.sep, lambda: self._decimals)
            self._spellings[at] = found
        return self._spellings[at]

    def _later_cells(self, at: int) -> list[str]:
        seen: dict[str, None] = {}
        for cells in self._distinct(at):
            seen.update(dict.fromkeys(cells[:EVIDENCE]))
            if len(spelling.filled(seen, self._options)) > 1:
                break
        return list(seen)

    @cached_property
    def _decimals(self) -> set[str]:
        """The decimal marks that the columns of numbers are known to use."""
        rows, kinds = self._sample.rows[:HEAD], self._layout.kinds or {}
        numeric = (at for at in range(self._layout.width) if not kinds or kinds.get(at) == "number")
        return {mark for at in islice(numeric, 50) if (mark := spelling.decimal_of(row[at] for row in rows))}

    def _settled(self, at: int, kind: Kind) -> Spelling:
        """A column's spelling, after a search for the decimal mark or the order of its dates."""
        known, votes, doubtful = self._spelling(at), Counter[str](), set[str]()
        for cells in self._distinct(at):
            if kind == "date":
                votes += spelling.orders_of(cells)
                known = replace(known, order=spelling.winner(votes))
            else:
                known = replace(known, decimal=spelling.decimal_of(cells))
                marked = (cell for cell in cells if "." in cell or "," in cell or len(doubtful) < EVIDENCE)
                doubtful.update(islice(marked, max(0, 2 * EVIDENCE - len(doubtful))))
            if known.order if kind == "date" else known.decimal:
                break
        else:
            if kind != "date":
                known = replace(known, decimal=spelling.last_resort(doubtful, self._grid.sep, self._decimals))
        self._spellings[at] = known
        return known

    def _numbers(self, at: int, cells: Cells, reader: Reader, kind: Kind) -> Numbers:
        try:
            return _read(cells, reader, kind)
        except Undecided:
            # The cells before this one meant the same either way, so nothing handed on is wrong.
            reader.spelling = self._settled(at, kind)
            return _read(cells, reader, kind)

    def _totals(self, records: Records) -> totals.Verdict | None:
        """Which rows to leave out, if any of these is labelled as a total. That takes a pass of its own."""
        if self._verdict or self._options.totals == "keep" or self._layout.kinds is None:
            return self._verdict
        places = [at for at in range(min(self._layout.width, 50)) if at < 3 or at not in self._layout.kinds]
        rows = records.rows[:HEAD] + records.rows[HEAD:][-totals.EDGE :]
        if labelled := [at for at in places if any(map(totals.is_label, {row[at] for row in rows}))]:
            since = 0 if records is self._sample else records.lines[0]
            self._verdict = totals.judge(
                self._tallies(labelled, since), self.name, self._options.totals == "drop"
            )
        return self._verdict

    def _tallies(
        self, labelled: list[int], since: int
    ) -> Iterator[tuple[Sequence[int], dict[int, str], Floats]]:
        numeric = [
            at
            for at, kind in (self._layout.kinds or {}).items()
            if kind == "number" and at < self._layout.width
        ][:50]
        for piece, _ in self._pieces(dict.fromkeys(labelled + numeric), self._body()):
            labels: dict[int, str] = {}
            for at in labelled if piece.lines and piece.lines[-1] >= since else []:
                cells = _factorized(piece.columns[at])
                codes = [code for code, level in enumerate(cells.levels) if totals.is_label(level)]
                rows = np.flatnonzero(np.isin(cells.codes, codes)).tolist()
                labels = {row: cells.levels[cells.codes[row]].strip() for row in rows} | labels
            columns = [self._leniently(at, piece.columns[at]) for at in numeric]
            yield piece.lines, labels, np.array(columns).reshape(len(numeric), len(piece.lines)).T

    def _leniently(self, at: int, cells: Cells) -> Floats:
        """A column's numbers, with NaN for strays: the model may not use it, so it must not fail."""
        reader = Reader(self._spelling(at))
        with suppress(Stray):
            return self._numbers(at, cells, reader, "number").rounded()
        reader.spelling = replace(reader.spelling, decimal=reader.spelling.decimal or ".")
        found = _factorized(cells)
        values = np.full(len(found.levels) + 1, np.nan)
        for code, cell in enumerate(found.levels):
            with suppress(Stray):
                values[code] = reader.numbers([cell], "number").rounded()[0]
        return values[found.codes]

    def _plan(self, request: Request) -> dict[int, str | None]:
        """The positions to read, and the type that polars may give each."""
        plan: dict[int, str | None] = {}
        for name, kind in request.numbers.items():
            found = self._spelling(at := self._at(name))
            direct = (
                kind == "number" and takes_bare(found) and (found.bare == "integer" or found.decimal == ".")
            )
            plan[at] = found.bare if direct else None
        return plan | dict.fromkeys(map(self._at, request.labels))

    def _pass(self, request: Request, plan: Mapping[int, str | None]) -> Iterator[tuple[Batch, Piece]]:
        """A batch for each piece. The last one carries the notes."""
        readers = {
            name: Reader(self._spelling(self._at(name))) for name in (*request.numbers, *request.labels)
        }
        body, watch = self._body(), totals.Watch()
        verdict, held = self._totals(self._sample), None
        for piece, tail in self._pieces(plan, body):
            verdict = self._totals(tail) if tail and tail.rows and not self._whole else verdict
            piece = _without(piece, verdict.dropped) if verdict else piece
            if not piece.lines:
                continue
            if held:
                yield held
            held = self._batch(piece, request, readers), piece
            watch.add(
                piece.lines,
                {
                    name: held[0].numbers[name].parts[0]
                    for name, kind in request.numbers.items()
                    if kind == "number"
                },
            )
        if held:
            notes = [
                *self._grid.notes(),
                *self._layout.notes,
                *body.notes(),
                *(verdict.notes if verdict else ()),
            ]
            if self._options.totals != "keep" and self._layout.kinds is not None:
                notes += watch.notes(self.name, verdict.labelled if verdict else frozenset())
            yield replace(held[0], notes=(*notes, *self._cell_notes(readers))), held[1]

    def _batch(self, piece: Piece, request: Request, readers: Mapping[str, Reader]) -> Batch:
        places, numbers = Places(self._grid.prefix, piece.lines), dict[str, Numbers]()
        for name, kind in request.numbers.items():
            at = self._at(name)
            try:
                numbers[name] = self._numbers(at, piece.columns[at], readers[name], kind)
            except Stray as stray:
                raise stray.error(places(stray.row), name) from None
        labels = {
            name: readers[name].labels(_factorized(piece.columns[self._at(name)])) for name in request.labels
        }
        return Batch(len(piece.lines), numbers, labels, places)

    def _cell_notes(self, readers: Mapping[str, Reader]) -> Iterator[Note]:
        settled = {"decimal_comma", "thousands"} if self._options.decimal else set()
        settled |= {"day_first", "month_first", "year_first"} if self._options.dates else set()
        for kind, mark in sorted({guess for reader in readers.values() for guess in reader.guesses}):
            names = [name for name, reader in readers.items() if (kind, mark) in reader.guesses]
            if kind not in settled:
                yield note(kind, self.name, mark=quoted(mark), columns=listed(names))

    def batches(self, request: Request, rows: int) -> Iterator[Batch]:
        for batch, _ in self._pass(request, self._plan(request)):
            yield from batch.split(rows)

    def with_cells(self, request: Request, rows: int) -> Iterator[tuple[Batch, "pl.DataFrame"]]:
        import polars as pl

        columns = self._layout.columns
        for batch, piece in self._pass(request, dict.fromkeys(columns.values())):
            series = [
                pl.Series(name, piece.columns[at], pl.String).replace("", None)
                for name, at in columns.items()
            ]
            yield from zip(batch.split(rows), pl.DataFrame(series).iter_slices(rows), strict=True)


def _head(grid: Grid, rows: int) -> tuple[Records, bool]:
    """The first rows, and whether they are all."""
    head = Records([], [])
    for count, chunk in enumerate(grid.chunks()):
        assert isinstance(chunk, Records)
        head += chunk
        if len(head.rows) >= rows or (count > 1 and len(head.rows) > 20):
            break
    return head, head.last


def _shortcut(layout: Any, grid: Grid, plan: Mapping[int, str | None]) -> Shortcut:
    splitters: list[Shortcut] = []

    def split(block: bytes, line: int) -> Piece | None:
        from sumsq.sources.text.blocks import Splitter

        if not splitters:
            splitters.append(Splitter(layout, grid.sep, plan))
        return splitters[0](block, line)

    return split


def _read(cells: Cells, reader: Reader, kind: Kind) -> Numbers:
    if isinstance(cells, list):
        return reader.numbers(cells, kind)
    from sumsq.sources.text import blocks

    return blocks.numbers(cells, reader, kind)


def _factorized(cells: Cells) -> Labels:
    if not isinstance(cells, list):
        return to_labels(polars_values(cells))
    codes, levels = factorize(cells)
    return Labels(codes, tuple(levels))


def _without(piece: Piece, lines: Iterable[int]) -> Piece:
    keep = np.flatnonzero(~np.isin(piece.lines, list(lines)))
    if len(keep) == len(piece.lines):
        return piece
    columns = {
        at: [cells[row] for row in keep] if isinstance(cells, list) else cells[keep]
        for at, cells in piece.columns.items()
    }
    return Piece([piece.lines[row] for row in keep], columns)
