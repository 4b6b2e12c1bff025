"""Finds where a table's header starts and ends. It is the rows of names just above the first row of data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sumsq.sources.text.grids.grid import Row, filled
from sumsq.sources.text.structure.column_profile import ColumnProfile
from sumsq.sources.text.structure.header import is_units
from sumsq.sources.text.structure.remarks import PROSE, is_sentence

MAX_ROWS_ABOVE_DATA = 100  # rows, besides comments and blank ones, within which the data must start
MAX_HEADER_ROWS = 5  # rows of a header
REMARK = re.compile(r"[(\[]?\s*(단위|units?|sources?|notes?|자료|출처|주)\s*:|.*:$", re.IGNORECASE)


class TableStart(NamedTuple):
    """The rows at which the names, any units and the data start."""

    names: int
    units: int
    data: int


@dataclass(frozen=True, slots=True)
class Top:
    """The first rows of a grid, without blank ones, rules and comments."""

    lines: Sequence[int]
    rows: Sequence[Row]
    profile: ColumnProfile

    def bounds(self, titled: bool) -> TableStart:
        """Where the names, the units and the data start. `titled` allows for text above the header."""
        rows, profile = self.rows, self.profile
        first = self._first_data()
        if first is None:
            top = next((at for at, row in enumerate(rows) if len(filled(row)) >= profile.usual), 0)
            return TableStart(top, top + 1, top + 1)
        main = self._main_names(first)
        if main is None:
            top = next((at + 1 for at in reversed(range(first)) if not _may_be_data(rows[at], profile)), 0)
            return TableStart(top, top, top)
        # Sparse or spoilt rows under the names are data, and must not be swallowed by the header.
        units = main + 1
        while units < first and not is_units(rows[units], profile.kinds) and self._is_lower(units):
            units += 1
        data = units
        while data < len(rows) and is_units(rows[data], profile.kinds):
            data += 1
        top = main
        while units - top < MAX_HEADER_ROWS and self._is_joined(top):
            if titled and not _is_upper(rows[top - 1], rows[top], profile):
                break
            top -= 1
        return TableStart(top, units, data)

    def _is_joined(self, at: int) -> bool:
        """Whether a row follows another with no blank line between them."""
        return at > 0 and self.lines[at] - self.lines[at - 1] <= 1 + "".join(self.rows[at - 1]).count("\n")

    def _first_data(self) -> int | None:
        """The first row of data, past any details of an export that look a little like data."""
        rows, profile = self.rows, self.profile
        first, run = None, 0
        for at, row in enumerate(rows[:MAX_ROWS_ABOVE_DATA]):
            if profile.is_data(row) and not (first is None and self._is_year_over_names(at)):
                first, run = at if first is None else first, run + (len(filled(row)) >= profile.usual)
            elif first is not None and profile.is_names(row) and row not in rows[:at]:
                headed = any(map(profile.is_complete, rows[:first]))
                longer = not self._is_joined(at) and run < len(rows) - at - 1
                if (not run and not headed) or (longer and (run < 3 or not headed)):
                    first, run = None, 0
            if run > 20:
                break
        return first

    def _is_year_over_names(self, at: int) -> bool:
        below = self.rows[at + 1 : at + 2]
        return self.profile.has_only_periods(self.rows[at]) and any(map(self.profile.is_names, below))

    def _main_names(self, first: int) -> int | None:
        """The lowest row that names every column, or else the lowest that names any."""
        rows, profile = self.rows, self.profile
        lowest = next((at for at in reversed(range(first)) if _may_name(rows[at], profile)), None)
        if lowest is None:
            return None
        block = [lowest]
        while self._is_joined(block[-1]) and not _is_sentence(rows[block[-1] - 1], rows[block[-1]]):
            block.append(block[-1] - 1)
        complete = [at for at in block if profile.is_complete(rows[at])]
        for at in complete:
            if at - 1 not in complete or not _is_subordinate(rows[at], rows[at - 1], profile):
                return at
        while (
            is_units(rows[lowest], profile.kinds)
            and lowest - 1 in block
            and profile.is_names(rows[lowest - 1])
        ):
            lowest -= 1
        return lowest

    def _is_lower(self, at: int) -> bool:
        """Whether a row divides some of the names above it, or names the index as pandas does."""
        row = self.rows[at]
        values, texts = self.profile.count(row)
        if filled(row) == [0] and self.profile.width > 1:
            return texts == 1 and (at > 1 or not self.rows[0][0].strip()) and not re.search(r"\d", row[0])
        if self.profile.is_series(row):
            cells = [row[place].strip() for place in self.profile.kinds if 0 < place < len(row)]
            return bool(cells) and all(cell.startswith("(") for cell in cells)
        return texts > 1 and not values and not any(re.search(r"(?<!\w)\d+$", cell) for cell in row)


def _may_name(row: Row, profile: ColumnProfile) -> bool:
    """Whether a row has enough words over the columns of values to be their names."""
    cells = len(filled(row))
    several = cells > 1 or profile.usual == 1 or (len(row) == profile.width == 2 and not row[0].strip())
    wordy = profile.count(row)[1] > 0 or profile.is_series(row)
    wide = len(row) >= profile.width - 1 or profile.is_names(row)
    return several and wordy and wide and 2 * cells >= profile.usual - 1


def _may_be_data(row: Row, profile: ColumnProfile) -> bool:
    """Whether a row is as wide as the table, and has no word in a column of values."""
    values, texts = profile.count(row)
    return len(row) == profile.width and not texts and bool(values or len(filled(row)) > 1)


def _is_sentence(row: Row, below: Row) -> bool:
    """Whether a row is a title that its commas have split: each is followed by a space."""
    spaced = [len(cells) > 1 and all(cell.startswith(" ") for cell in cells[1:]) for cells in (row, below)]
    return spaced == [True, False]


def _is_subordinate(row: Row, above: Row, profile: ColumnProfile) -> bool:
    """Whether a row that looks like names is more likely units, or spoilt data, under the real ones."""
    if profile.width == 1:
        return bool(re.search(r"(?<!\w)\d|^[(\[]", row[0]))  # nothing else tells a name from a title
    if is_units(row, profile.kinds):
        return True
    if len(filled(above)) < len(filled(row)) or profile.is_series(above):
        return False
    values, texts = profile.count(row)
    with_digits = all(re.search(r"(?<!\w)\d", row[at]) for at in profile.kinds if at < len(row))
    return values > 0 or texts == 1 or with_digits


def _is_upper(row: Row, below: Row, profile: ColumnProfile) -> bool:
    """Whether a row groups the names below it, and is not a title or a detail of the export."""
    places = filled(row)
    repeats_one_title = len({row[at] for at in places}) == 1 and len(places) >= max(profile.usual, 2)
    if REMARK.match(row[places[0]].strip()) or repeats_one_title or _is_sentence(row, below):
        return False
    is_prose = row[places[-1]].endswith(".") and any(map(PROSE.fullmatch, row))
    if is_prose or (places[0] == 0 and is_sentence(row[0])) or len(places) > max(profile.width, len(below)):
        return False
    if places in ([0], filled(below)[:1]):
        return False
    if not profile.is_complete(below):
        return len(row) >= profile.width or (len(places) > 1 and places[0] > 0)
    has_values = (
        profile.count(row)[0] > 0 and not profile.is_series(row) and not profile.has_only_periods(row)
    )
    is_detail = places == [0, 1] and below[0].strip() not in {"", row[0].strip()}  # as in "Device,A17"
    return len(row) >= profile.width and not has_values and not is_detail and places != [len(row) - 1]
