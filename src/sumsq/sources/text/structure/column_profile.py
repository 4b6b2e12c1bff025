"""What a table's rows of data are like, and so whether some other row is data or names.

The columns that mostly hold values are the measure: a row with such values in them is data.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from sumsq.sources.batch import Kind
from sumsq.sources.text.grids.grid import Row, filled
from sumsq.sources.text.notation.numerals import CURRENCY, FLAG, numeral
from sumsq.sources.text.notation.spelling import BARE, is_mark, kind_of

PERIOD = re.compile(r"(1[89]|2[01])\d\d(\.?(0[1-9]|1[0-2]))?")  # 2023, 2023.09 or 202309
YEARLIKE = re.compile(r"[12]\d{3}(\.?[01]\d)?")
MAX_ROWS, MAX_COLUMNS_SEEN, MAX_CELLS_SEEN = 200, 300, 3000  # that a profile is made from


@dataclass(frozen=True, slots=True)
class ColumnProfile:
    width: int
    usual: int  # cells that are filled
    kinds: Mapping[int, Kind]  # of the columns that hold values
    units: Mapping[int, str]  # of those that hold numbers
    years: frozenset[int]  # the columns in which a year would be no surprise
    fractions: frozenset[int]  # and those in which a whole number would be one
    runs: bool  # the rows themselves count up in even steps

    def count(self, row: Row) -> tuple[int, int]:
        """How many of a row's cells in the columns of values are such values, and how many are not."""
        fits = [
            kind_of(row[at].strip()) == kind and _unit(row[at]) in ("", self.units.get(at))
            for at, kind in self.kinds.items()
            if at < len(row) and not is_mark(row[at])
        ]
        return sum(fits), len(fits) - sum(fits)

    def is_data(self, row: Row) -> bool:
        values, texts = self.count(row)
        return values > texts and 2 * len(filled(row)) > self.usual and not self.is_series(row)

    def is_names(self, row: Row) -> bool:
        values, texts = self.count(row)
        enough = max(self.usual - 1, min(self.usual, 2))  # the corner cell may be blank
        return (texts > values or self.is_series(row)) and len(filled(row)) >= enough

    def is_complete(self, row: Row) -> bool:
        """Whether a row could be the whole header: it has a name of its own for each column of values."""
        names = [row[at].strip() if at < len(row) else "" for at in self.kinds if at or len(self.kinds) == 1]
        distinct = len(set(names)) == len(names) and (0 not in self.kinds or row.count(row[0]) == 1)
        return all(names) and distinct and self.is_names(row)

    def is_series(self, row: Row) -> bool:
        """Whether a row's numbers name the columns, as years or wavelengths do."""
        cells = {
            at: FLAG.sub("", row[at].strip())
            for at, kind in self.kinds.items()
            if at < len(row) and kind == "number"
        }
        cells = {at: cell for at, cell in cells.items() if cell and kind_of(cell) == "number"}
        if not cells or len(filled(row)) < 2:
            return False
        if all(map(PERIOD.fullmatch, cells.values())):
            return self._are_periods(cells)
        step = _step(list(cells.values()))
        if not step:
            return False
        numbered = step == 1 and int(cells[min(cells)].strip("()")) <= 1
        if numbered and (not row[0].strip() or all(cell.startswith("(") for cell in cells.values())):
            return not self.runs
        return (
            len(cells) >= (3 if numbered else 5) if cells.keys() <= self.fractions else self._is_long(cells)
        )

    def has_only_periods(self, row: Row) -> bool:
        """Whether a row has nothing but years or months over the columns of numbers, and several of those."""
        cells = [row[at].strip() for at, kind in self.kinds.items() if kind == "number" and at < len(row)]
        return len([*filter(None, cells)]) > 1 and all(map(PERIOD.fullmatch, filter(None, cells)))

    def _is_long(self, cells: Mapping[int, str]) -> bool:
        return len(cells) >= 10 and not self.runs

    def _are_periods(self, cells: Mapping[int, str]) -> bool:
        """Whether some cells that look like years or months are such, and no counts."""
        years = [int(cell[:4]) for cell in cells.values()]
        steps = {later - earlier for earlier, later in pairwise(years)}
        if not self.years & cells.keys():
            return all(abs(step) <= 50 for step in steps)
        # Among counts of a few thousand, it takes an orderly run to be years.
        return len(cells) >= 3 and len(steps - {0}) <= 1 and len(set(cells.values())) > 1 and not self.runs


def _unit(cell: str) -> str:
    """The unit of a number, unless that is a currency.

    A number in another unit than those below it is their name, as 3세 is over a count of children.
    """
    parsed = None if BARE.fullmatch(cell) else numeral(cell)
    return "" if parsed is None or CURRENCY.fullmatch(parsed.unit) else parsed.unit


def _step(cells: Sequence[str]) -> int | None:
    """The step by which whole numbers count up, if they do."""
    if not all(re.fullmatch(r"\(?[0-9]{1,6}\)?", cell) for cell in cells):
        return None
    steps = {later - earlier for earlier, later in pairwise(int(cell.strip("()")) for cell in cells)}
    return steps.pop() if len(steps) == 1 else None


def profile_of(rows: Sequence[Row]) -> ColumnProfile:
    """The profile of a table's columns, from rows past its first quarter, which are surely data."""
    lower = rows[min(len(rows) // 4, MAX_ROWS) :][:MAX_ROWS]
    # A file of one column has titles with commas, and any other has titles without.
    widths = Counter(len(row) for row in lower if len(row) > 1 or kind_of(row[0]) != "category") or Counter(
        [1]
    )
    width = max(widths, key=lambda length: (widths[length], length))
    body = [row for row in lower if len(row) == width] or lower
    body = body[:: 1 + len(body) * min(width, MAX_COLUMNS_SEEN) // MAX_CELLS_SEEN]
    kinds, units, years, fractions = dict[int, Kind](), dict[int, str](), set[int](), set[int]()
    for at in range(min(width, MAX_COLUMNS_SEEN)):
        cells = [row[at].strip() for row in body if at < len(row) and not is_mark(row[at])]
        for kind, count in Counter(map(kind_of, cells)).most_common():
            if kind != "category" and 3 * count >= len(cells):
                kinds.setdefault(at, kind)
        # In a short table, the header itself is among the first of these cells.
        later = cells[len(cells) // 2 :]
        if kinds.get(at) == "number":
            units[at] = Counter(map(_unit, later[::-1])).most_common(1)[0][0]
        if 3 * sum(1 for cell in later if YEARLIKE.fullmatch(cell)) > len(later):
            years.add(at)
        if later and not any(cell.lstrip("-").isdigit() for cell in later):
            fractions.add(at)
    usual = sorted(len(filled(row)) for row in body)[len(body) // 2]
    runs = _step([body[-1][at].strip() for at in kinds if at < len(body[-1])]) is not None
    return ColumnProfile(
        width, usual, kinds, units, frozenset(years), frozenset(fractions), runs and len(kinds) > 2
    )
