"""Columns in memory as a source. Nothing is copied or converted before it is asked for."""

import re
from collections.abc import Callable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, Self

from sumsq.columns import Labels, Numbers, Numerals
from sumsq.forking import check_polars
from sumsq.messages import Message, SumsqError, Text, listed, quoted
from sumsq.sources.batch import ROW, Batch, Kind, Places, Request, Stray, shifted
from sumsq.sources.cells.interpreting import interpreted
from sumsq.sources.cells.marks import labels_without, numbers_without
from sumsq.sources.cells.meaning import UNTOLD, Meaning, of_times
from sumsq.sources.cells.values import NumpyValues, Values, holds_text, to_labels, to_numbers
from sumsq.sources.cells.zones import offsets
from sumsq.sources.in_memory.vectors import Vector, as_text, kind_of_cells, sample_of
from sumsq.sources.notes import ColumnNote, note
from sumsq.sources.options import ReadOptions
from sumsq.sources.source import MAX_COPIED_BYTES, THE_DATA, Source

if TYPE_CHECKING:
    import polars as pl

    from sumsq.sources.cells.written import Written

NO_OPTIONS = ReadOptions()
# A line with a digit, but for bare digits and names such as F01; or a truth value.
MAY_BE_VALUE = re.compile(r"^\W*\d|\W\d{2,4}\b|^\s*(?:true|false)\s*$", re.IGNORECASE | re.MULTILINE)
ON_CELLS = ("missing", "decimal", "dates", "codes", "levels")  # the options that make sense without a layout


def check_typed(options: ReadOptions, source: Text, *also: str) -> None:
    """Refuse the options that say how text is laid out, for a table that knows its own columns."""
    given = (option.name for option in fields(options) if getattr(options, option.name) != option.default)
    if idle := [name for name in given if name not in (*ON_CELLS, *also)]:
        raise SumsqError.of("sources.idle_options", options=listed(idle), source=source)


@dataclass(eq=False, repr=False)
class ColumnTable(Source):
    """Columns of equal length, each fetched on first use. Rows count from 0, unless `place` names them."""

    names: tuple[str, ...]
    size: int
    fetch: Callable[[str], Vector]
    name: Text = THE_DATA
    place: Callable[[int], Message] | None = None
    row_names: tuple[str, ...] = ()
    index: Any = None  # pandas', by which a Series beside these rows is paired
    options: ReadOptions = NO_OPTIONS
    file: str | None = None
    written: dict[tuple[str, Meaning], "Written"] = field(default_factory=dict)  # shared by a stream's frames
    part: int | None = None  # its number, in a list of tables
    is_arrays: bool = False  # given as x and y, which are numbers and no records
    may_move: bool = False  # as in `Batch`

    def __post_init__(self) -> None:
        self._known = frozenset(self.names)
        self._columns: dict[str, Vector] = {}
        self._copy_of: tuple[ColumnTable, set[str]] | None = None  # and the columns that were copied

    @property
    def _place(self) -> Callable[[int], Message]:
        return self.place or Places(ROW, range(self.size))

    def find(self, name: str) -> str | None:
        return name if name in self._known else super().find(name)

    def _column(self, name: str) -> Vector:
        if name not in self._columns:
            self._columns[name] = self.fetch(self.column(name))
        return self._columns[name]

    def kind(self, name: str) -> Kind:
        column = self._column(name)
        try:
            kind = column.kind or self._kind_of_cells(name, sample_of(column))
        except Stray as stray:
            raise stray.error(self._place(stray.row), name) from None
        return "category" if kind == "date" and self.options.dates == "none" else kind

    def _kind_of_cells(self, name: str, sample: Values | None) -> Kind:
        """What a column of objects or text holds, by a sample of it."""
        if sample is None or not holds_text(sample):
            return "number" if sample is None else kind_of_cells(sample)
        if not any(map(str.isdigit, "".join(to_labels(sample).levels))):
            return "category"
        return self._written(name, UNTOLD).spelling.kind

    def _written(self, name: str, earlier: Meaning) -> "Written":
        """The reader of a column of text, made from a sample when it is first needed."""
        from sumsq.sources.cells.written import Written, cells_of

        if (name, earlier) not in self.written or self.written[name, earlier].spelling.empty:
            sample = sample_of(self._column(name))
            cells = [] if sample is None else cells_of(sample, self._marks(earlier))
            self.written[name, earlier] = Written(name, self.options, earlier, cells)
        return self.written[name, earlier]

    def _marks(self, earlier: Meaning) -> tuple[str, ...]:
        """The marks for missing: the user's, and those of a model's earlier rows."""
        return (
            tuple(sorted({*self.options.missing, *earlier.missing}))
            if self.options.missing
            else earlier.missing
        )

    def is_empty(self, name: str) -> bool:
        column = self._column(name)
        return not column.kind and sample_of(column) is None

    def batches(self, request: Request, rows: int) -> Iterator[Batch]:
        if self._copy_of and not {*request.numbers, *request.labels} <= self._copy_of[1]:
            # The user's arrays may have been shuffled since, so their columns never go beside copied ones.
            yield from self._copy_of[0].batches(request, rows)
            return
        for start in range(0, self.size, rows):
            yield self._batch(request, slice(start, min(start + rows, self.size)))

    def _converted_together(self, request: Request, rows: slice) -> dict[str, Numbers]:
        """Any numbers that are quicker to convert at once than a column at a time."""
        return {}

    def _batch(self, request: Request, rows: slice) -> Batch:
        """Convert the requested columns over some rows, with their meanings and the notes on any guesses."""
        numbers = self._converted_together(request, rows)
        labels: dict[str, Labels] = {}
        meanings: dict[str, Meaning] = {}
        guesses: dict[tuple[str, str], list[str]] = {}  # the columns, by kind of note and mark
        of_format_1 = {name for name, meaning in request.meanings.items() if meaning.format == 1}
        place = shifted(self._place, rows.start)
        try:
            for name, kind in request.numbers.items():
                if name in numbers:
                    continue
                column = self._column(name)
                values = (column.former or column.cut if name in of_format_1 else column.cut)(rows)
                if (column.kind and name not in of_format_1) or not holds_text(values):
                    numbers[name] = to_numbers(values, kind)
                    if kind == "date":
                        numbers[name], meanings[name] = _zoned(numbers[name], column, values)
                    continue
                numbers[name], meanings[name], column_guesses = self._read(name, values, kind, request)
                for guess in [("", kind), *column_guesses]:
                    guesses.setdefault(guess, []).append(name)
            for name in request.labels:
                labels[name], decimal = self._labels(name, rows, request.meanings.get(name, UNTOLD))
                if decimal:
                    meanings[name] = meanings.get(name, UNTOLD)._replace(decimal=decimal)
        except Stray as stray:
            raise stray.error(place(stray.row), name) from None
        for name in (*numbers, *labels) if self.options.missing or request.meanings else ():
            if marks := self._marks(request.meanings.get(name, UNTOLD)):
                meanings[name] = meanings.get(name, UNTOLD)._replace(missing=marks)
                if name in numbers:
                    numbers[name] = numbers_without(numbers[name], marks, request.numbers[name])
                if name in labels:
                    labels[name] = labels_without(labels[name], marks)
        notes = tuple(ColumnNote(self._statement(*guess), names) for guess, names in guesses.items())
        batch = Batch(
            rows.stop - rows.start,
            numbers,
            labels,
            place,
            notes,
            meanings,
            self.part,
            self.is_arrays,
            self.may_move,
        )
        return interpreted(batch, request, self.options)

    def _labels(self, name: str, rows: slice, earlier: Meaning) -> tuple[Labels, str | None]:
        """One column as labels, and the decimal mark if they tell of one.

        Text that spells values gets one level for each value.
        """
        column = self._column(name)
        if earlier.format == 1:
            return to_labels((column.former or column.cut)(rows)), None
        labels = to_labels(values := column.cut(rows), column.level)
        if earlier.format == 2 or column.kind or not _may_spell_values(labels) or not holds_text(values):
            return labels, None
        written = self._written(name, earlier)
        labels = written.labels(labels, lambda: to_labels(column.cut(slice(None))).levels)
        learnt = written.spelling
        return labels, learnt.decimal if learnt.kind == "number" and (
            learnt.doubtful or learnt.shown
        ) else None

    def _read(
        self, name: str, values: Values, kind: Kind, request: Request
    ) -> tuple[Numbers, Meaning, list[tuple[str, str]]]:
        """Numbers or dates that are held as text, with their meaning and the guesses made."""
        from sumsq.sources.cells.written import cells_of

        earlier, column = request.meanings.get(name, UNTOLD), self._column(name)
        return self._written(name, earlier).numbers(
            cells_of(values, self._marks(earlier)), kind, lambda: to_labels(column.cut(slice(None))).levels
        )

    def _statement(self, guess: str, mark: str) -> Message:
        if not guess:
            return Message(f"sources.text_as.{mark}")
        if self.file:
            return note(f"text.{guess}", self.file, mark=quoted(mark))
        return Message(f"text.{guess}", file=THE_DATA, mark=quoted(mark))

    def with_cells(self, request: Request, rows: int) -> Iterator[tuple[Batch, "pl.DataFrame"]]:
        check_polars()
        import polars as pl

        for start, batch in zip(range(0, self.size, rows), self.batches(request, rows), strict=True):
            stretch = slice(start, start + batch.n)
            yield batch, pl.DataFrame({name: as_text(self._column(name).cut(stretch)) for name in self.names})

    def keep(self, request: Request, *, once: bool = False) -> Source:
        wanted = {*request.numbers, *request.labels}
        if once or 8 * self.size * len(wanted) > MAX_COPIED_BYTES:
            return self
        kept = self._with_copies(wanted)
        kept._copy_of = self, wanted
        return kept

    def _with_copies(self, names: set[str]) -> Self:
        """The same table, with its own copy of some columns."""
        kept = copy(self)
        kept._columns = {name: _copied(self._column(name)) for name in names}
        return kept


def _may_spell_values(labels: Labels) -> bool:
    """Whether some levels may be numbers, dates or truth values, which have more than one spelling."""
    if isinstance(labels.levels, Numerals) or labels.declared:
        return False
    return MAY_BE_VALUE.search("\n".join(labels.levels[:1000])) is not None


def _zoned(times: Numbers, column: Vector, values: Values) -> tuple[Numbers, Meaning]:
    """Times with their offsets from UTC, and their zone. Python's own objects each bring theirs."""
    zone = column.zone
    if zone is not None:
        times = replace(times, ahead=offsets(times.rounded(), zone))
    elif times.ahead is not None and isinstance(values, NumpyValues):
        zone = next(filter(None, (getattr(cell, "tzinfo", None) for cell in values.data)), None)
    return times, of_times(zone, times.ahead)


def _copied(column: Vector) -> Vector:
    """A column that no longer shares the user's memory."""
    values = column.cut(slice(None))
    if isinstance(values, Labels):
        return column._replace(cut=replace(values, codes=values.codes.copy()).take)
    data, missing = values.data.copy(), None if values.missing is None else values.missing.copy()

    def cut(rows: slice) -> Values:
        return NumpyValues(data[rows], None if missing is None else missing[rows])

    return column._replace(cut=cut, former=None)


def from_vectors(columns: Mapping[str, Vector]) -> ColumnTable:
    """A table of some columns, which must be of one length."""
    first, size = next(((name, column.length) for name, column in columns.items()), ("", 0))
    for name, column in columns.items():
        if column.length != size:
            raise SumsqError.of(
                "sources.lengths", column=quoted(name), count=column.length, first=quoted(first), size=size
            )
    table = ColumnTable(tuple(columns), size, columns.__getitem__)
    table._columns.update(columns)
    return table
