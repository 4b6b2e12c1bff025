"""Grids that are held whole, and the choice among the sheets or tables of one file."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from sumsq.messages import Message, SumsqError, listed, quoted, suggestion
from sumsq.sources.names import match
from sumsq.sources.notes import note
from sumsq.sources.text.grids.grid import Grid, Records, Row, Shortcut
from sumsq.sources.text.notation.spelling import kind_of


class Worksheet(NamedTuple):
    rows: list[Row]
    hidden: Sequence[int] = ()  # the numbers of the rows that a spreadsheet does not show
    marked: Sequence[int] = ()  # the row of each cell that has lost a footnote mark
    percents_since: int = 2  # as in `Grid`


class Page(Grid):
    """One sheet or table of a file, as a grid."""

    def __init__(
        self,
        file: str,
        sheet: str,
        load: Callable[[str], Worksheet],
        choice: Sequence[str],
        names: Sequence[str],
    ) -> None:
        """`choice` has the sheets that may be read in place of this one, and `names` all of the file's."""
        self._sheet, self._load, self._choice, self._names = sheet, load, choice, names
        self._others = [other for other in choice if other != sheet]
        self.sheets = (sheet, *(name for name in names if name != sheet))
        self.name, self.size = file, len(load(sheet).rows)
        self.percents_since = load(sheet).percents_since
        self.where = Message("common.place.file_row", file=file)
        if len(names) > 1:
            self.where = Message("common.place.sheet_row", file=file, sheet=quoted(sheet))

    def notes(self) -> Iterator[Message]:
        if self._others:
            yield note("text.sheet", self.name, sheet=quoted(self._sheet), others=listed(self._others))
        rows, hidden, marked, _ = self._load(self._sheet)
        if marked:
            yield note("text.marks", self.name, count=len(marked), row=marked[0])
        if hidden := [line for line in hidden if line <= len(rows) and any(rows[line - 1])]:
            yield note("text.hidden_rows", self.name, count=len(hidden), row=hidden[0])

    def hint(self, name: str) -> Message | None:
        others = listed(self._others)
        return Message("text.other_sheets", sheet=quoted(self._sheet), others=others) if others else None

    def others(self) -> Iterator[Grid]:
        return (Page(self.name, other, self._load, self._choice, self._names) for other in self._others)

    def chunks(self, shortcut: Shortcut | None = None) -> Iterator[Records]:
        yield Records(range(1, self.size + 1), self._load(self._sheet).rows, last=True)


def chosen(
    file: str,
    names: Sequence[str],
    wanted: str | int | None,
    load: Callable[[str], Worksheet],
    hidden: Collection[str] = (),
) -> Page:
    """The sheet that is asked for, or else the first with a table of values, which a cover is not."""
    shown, load = [name for name in names if name not in hidden] or names, cache(load)
    if not names:
        raise SumsqError.of("text.no_table", file=file)
    if wanted is not None:
        return Page(file, _named(wanted, names, shown, file), load, (), names)
    first = next((name for name in shown if _has_table(load(name).rows)), shown[0])
    return Page(file, first, load, shown, names)


def _named(wanted: str | int, names: Sequence[str], shown: Sequence[str], file: str) -> str:
    """The sheet that the user means by a name, or by its number among those that are shown."""
    if not (isinstance(wanted, int) and 1 <= wanted <= len(shown)) and (name := match(str(wanted), names)):
        return name
    if name := {str(at + 1): name for at, name in enumerate(shown)}.get(str(wanted)):
        return name
    raise SumsqError.of(
        "text.no_sheet", sheet=quoted(str(wanted)), file=file, hint=suggestion(str(wanted), names)
    )


def _has_table(rows: list[Row]) -> bool:
    """Whether several rows hold more than one value each."""
    values = (sum(kind_of(cell) != "category" for cell in row[:50] if cell) for row in rows[:200])
    counts = [count for count in values if count]
    return sum(count > 1 for count in counts) > 2 or 2 * len(counts) > len(rows[:200]) > 5
