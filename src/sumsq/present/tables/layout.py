"""A table before it takes any format: its cells, the room that they need, and how a wide one is split."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

from sumsq.messages import language, width
from sumsq.present.numbers import at_the_point, hang, runs

STAR = 0.8  # the width of a raised star, in digits
INDENT = 2  # digits
# On paper, words wrap beyond so many digits' widths: in a column of words, and in one of figures.
ROOMY, TIGHT = (36, 16), (22, 10)
SYMBOL = re.compile(r"((?<![^\s(Δ])(?:SE|t/z|[BFNRptz])(?=²|\(| [=<]|$))")  # that APA sets in italics


class Cell(NamedTuple):
    """Some words; or a figure, with the number that it was rounded from."""

    text: str = ""
    value: float | None = None
    stars: str = ""
    is_indented: bool = False
    has_symbols: bool = False

    @property
    def hang(self) -> float:
        """How far the figure and its stars go on past the whole digits, in digits' widths."""
        return hang(self.text) + STAR * len(self.stars)

    @property
    def phrases(self) -> list[str]:
        """Its text, cut at each comma that is in no brackets: where a line across the table may break."""
        return re.split(r", (?![^()]*\))", self.text)

    def spans(self, text: str | None = None) -> Iterator[tuple[str, bool]]:
        """The pieces of its text, or of one line of that, each with whether it is in italics."""
        text = self.text if text is None else text
        pieces = SYMBOL.split(text) if self.has_symbols else [text]
        return ((piece, bool(place % 2)) for place, piece in enumerate(pieces) if piece)


Row: TypeAlias = tuple[Cell, ...]


class Extent(NamedTuple):
    """The room that a column needs, in digits' widths."""

    before: float  # the point
    after: float
    words: float
    on_paper: float  # where the words wrap

    @property
    def figures(self) -> float:
        return self.before + self.after

    @property
    def whole(self) -> float:
        return max(self.figures, self.words)


@dataclass(frozen=True, kw_only=True)
class TableLayout:
    """Blocks of rows with a rule between them. The first block is the header.

    Figures line up on their points, and words among them are centred. A column of words alone is flush left.
    A row of one cell spans the table.
    """

    blocks: Sequence[Sequence[Row]]
    stubs: int = 1  # the first columns, which name the rows
    starred: Collection[int] = ()  # the columns whose figures may have stars
    title: str = ""
    notes: Sequence[Cell] = ()
    lang: str = field(default_factory=language)
    wrapping: tuple[int, int] = ROOMY

    @property
    def count(self) -> int:
        """Of columns."""
        return len(self.blocks[0][0])

    def spans(self, row: Row) -> bool:
        return len(row) < self.count

    @cached_property
    def columns(self) -> list[tuple[Cell, ...]]:
        return list(zip(*(row for block in self.blocks for row in block if not self.spans(row)), strict=True))

    @cached_property
    def extents(self) -> list[Extent]:
        def extent(column: tuple[Cell, ...]) -> Extent:
            figures = [cell for cell in column if cell.value is not None]
            words = [cell for cell in column if cell.value is None]
            before = max((len(at_the_point(cell.text)[0]) for cell in figures), default=0)
            after = max((cell.hang for cell in figures), default=0)
            widest = max(width(cell.text) + INDENT * cell.is_indented for cell in words)
            longest = max((width(word) for cell in words for word in cell.text.split()), default=1)
            limit = max(self.wrapping[bool(figures)], min(longest, ROOMY[bool(figures)]))
            return Extent(before, after, widest, max(before + after, min(widest, limit), 1))

        return list(map(extent, self.columns))

    def tightened(self) -> "TableLayout":
        """The same table, with its words wrapped sooner."""
        return replace(self, wrapping=TIGHT)

    def panels(self, widths: Sequence[float], room: float) -> "list[TableLayout]":
        """Split a table whose columns have these widths into the fewest that fit, of about equal width.

        Each repeats the stubs. The first has the title, and the last has the notes.
        """
        left, rest = room - sum(widths[: self.stubs]), range(self.stubs, self.count)
        total = sum(widths[self.stubs :])
        if total <= left or len(rest) < 2:
            return [self]
        count = len(runs(rest, widths, left))
        rooms = range(math.floor(total / count), math.ceil(left))
        even = next((split for size in rooms if len(split := runs(rest, widths, size)) == count), None)
        parts = [self._with_only(run) for run in even or runs(rest, widths, left)]
        parts[0] = replace(parts[0], title=self.title)
        parts[-1] = replace(parts[-1], notes=self.notes)
        return parts

    def _with_only(self, run: Sequence[int]) -> "TableLayout":
        """The stubs and some other columns, less the rows that are empty in those."""
        places = [*range(self.stubs), *run]

        def rows_of(block: Sequence[Row]) -> list[Row]:
            return [
                row if self.spans(row) else tuple(row[j] for j in places)
                for row in block
                if self.spans(row)
                or any(row[j].text for j in run)
                or not any(c.text for c in row[self.stubs :])
            ]

        starred = [new for new, old in enumerate(places) if old in self.starred]
        blocks = list(filter(None, map(rows_of, self.blocks)))
        return replace(self, blocks=blocks, starred=starred, title="", notes=())
