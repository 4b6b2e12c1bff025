"""A grid as a source: each pass reads the requested columns under what the evidence has shown."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from sumsq.columns import Labels, Numbers
from sumsq.messages import Message, joined, quoted
from sumsq.sources.batch import Batch, Kind, Places, Request, Stray
from sumsq.sources.cached import Rereadable
from sumsq.sources.cells.meaning import of_times
from sumsq.sources.names import match
from sumsq.sources.notes import ColumnNote, note
from sumsq.sources.source import Source
from sumsq.sources.text.choosing import elsewhere, tables
from sumsq.sources.text.evidence import Evidence
from sumsq.sources.text.grids.grid import Chunk, Plan
from sumsq.sources.text.notation.cells import CellReader, takes_bare
from sumsq.sources.text.notation.pieces import without
from sumsq.sources.text.totalling.totals import Verdict

if TYPE_CHECKING:
    import polars as pl

SETTLED = {"decimal": {"decimal_comma", "thousands"}, "dates": {"day_first", "month_first", "year_first"}}


class TextTable(Rereadable):
    """The table of a text file or a sheet."""

    name: str

    def __init__(self, evidence: Evidence) -> None:
        self._evidence, self._grid, self._options = evidence, evidence.grid, evidence.options
        self._layout = layout = evidence.layout
        self.name, self.names, self.row_names = self._grid.name, tuple(layout.columns), layout.row_names
        self.sheets = self._grid.sheets
        self.size = len(evidence.sample.rows) if evidence.whole else self._grid.size

    def holding(self, names: Sequence[str]) -> Source:
        """This table if it has them all, or else the first that has the most of them."""
        best, held = self, self._held(names)
        for evidence in tables(self._evidence, names) if len(held) < len(names) else ():
            if len(columns := (table := TextTable(evidence))._held(names)) > len(held):
                best, held = table, columns
            if len(held) == len(names):
                break
        return TextTable(best._evidence.naming(held))

    def _held(self, names: Sequence[str]) -> list[int]:
        """The positions of those of some columns that this table has."""
        return [self._at(name) for name in names if self.find(name) is not None]

    def hint(self, name: str) -> Message:
        hints = (super().hint(name), self._grid.hint(name), elsewhere(self._evidence))
        return joined(*filter(None, hints))

    def omission(self) -> Hashable:
        return self._evidence.final_verdict()

    def find(self, name: str) -> str | None:
        aliases = self._layout.aliases
        return match(name, self._layout.columns) or aliases.get(match(name, aliases) or "")

    def _at(self, name: str) -> int:
        return self._layout.columns[self.column(name)]

    def kind(self, name: str) -> Kind:
        return self._evidence.spelling(self._at(name)).kind

    def is_empty(self, name: str) -> bool:
        return self._evidence.spelling(self._at(name)).empty

    def batches(self, request: Request, rows: int) -> Iterator[Batch]:
        table = self._knowing(request)
        for batch, _ in table._pass(request, table._plan(request)):
            yield from batch.split(rows)

    def with_cells(self, request: Request, rows: int) -> Iterator[tuple[Batch, "pl.DataFrame"]]:
        import polars as pl

        columns = self._layout.columns
        for batch, piece in self._knowing(request)._pass(request, dict.fromkeys(columns.values())):
            cells = {name: pl.Series(piece.columns[at], dtype=pl.String) for name, at in columns.items()}
            frame = pl.DataFrame({name: series.replace("", None) for name, series in cells.items()})
            yield from zip(batch.split(rows), frame.iter_slices(rows), strict=True)

    def _knowing(self, request: Request) -> "TextTable":
        """This table, to be read as a model's earlier rows were."""
        known = {self._at(name): meaning for name, meaning in request.meanings.items() if self.find(name)}
        return TextTable(self._evidence.knowing(known))

    def _plan(self, request: Request) -> Plan:
        """The columns to split off, each with the type that polars may read it as at once."""
        plan: dict[int, str | None] = {}
        for name, kind in request.numbers.items():
            learnt = self._evidence.spelling(at := self._at(name))
            direct = (
                kind == "number"
                and takes_bare(learnt)
                and (learnt.bare == "integer" or learnt.decimal == ".")
            )
            plan[at] = learnt.bare if direct else None
        return plan | dict.fromkeys(map(self._at, request.labels))

    def _pass(self, request: Request, plan: Plan) -> Iterator[tuple[Batch, Chunk]]:
        """A batch for each piece. Each is held back for one turn, so that the last can carry the notes."""
        evidence = self._evidence
        readers = {
            name: CellReader(evidence.spelling(self._at(name)))
            for name in (*request.numbers, *request.labels)
        }
        body, held = evidence.body(), None
        verdict = evidence.verdict(evidence.sample) or Verdict()
        for piece, tail in evidence.pieces(plan, body):
            verdict = (tail and evidence.verdict(tail)) or verdict
            piece = without(piece, verdict.dropped)
            if not piece.lines:
                continue
            if held:
                yield held
            held = self._batch(piece, request, readers), piece
        if held:
            notes = [*self._grid.notes(), *self._layout.notes, *body.notes(), *verdict.notes]
            yield replace(held[0], notes=(*notes, *self._cell_notes(readers))), held[1]

    def _batch(self, piece: Chunk, request: Request, readers: Mapping[str, CellReader]) -> Batch:
        """Read the requested columns of one piece."""
        places = Places(self._grid.where, piece.lines)
        numbers, labels = dict[str, Numbers](), dict[str, Labels]()
        for name, kind in request.numbers.items():
            at = self._at(name)
            try:
                numbers[name] = self._evidence.numbers(at, piece.columns[at], readers[name], kind)
            except Stray as stray:
                raise stray.error(places(stray.row), name) from None
        for name in request.labels:
            labels[name] = self._evidence.labels(at := self._at(name), piece.columns[at], readers[name])
        kinds: dict[str, Kind] = {**dict.fromkeys(request.labels, "category"), **request.numbers}
        meanings = {name: self._evidence.meaning(self._at(name), kind) for name, kind in kinds.items()}
        for name, column in numbers.items():
            if column.ahead is not None:
                meanings[name] = of_times(None, column.ahead, meanings[name])
        return Batch(len(piece.lines), numbers, labels, places, meanings=meanings)

    def _cell_notes(self, readers: Mapping[str, CellReader]) -> Iterator[Message]:
        """A note for each guess that was made about cells, unless an option had settled it."""
        settled = {
            kind for option, kinds in SETTLED.items() if getattr(self._options, option) for kind in kinds
        }
        for kind, mark in sorted({guess for reader in readers.values() for guess in reader.guesses}):
            names = [name for name, reader in readers.items() if (kind, mark) in reader.guesses]
            if kind not in settled:
                yield ColumnNote(note(f"text.{kind}", self.name, mark=quoted(mark)), names)
