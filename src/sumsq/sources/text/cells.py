"""Reads the cells of a column under its spelling. A cell that does not fit is refused, never coerced."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from sumsq.columns import Labels, Numbers
from sumsq.sources.options import option
from sumsq.sources.source import Kind, Stray
from sumsq.sources.text.dates import duration, moment
from sumsq.sources.text.grid import Typed
from sumsq.sources.text.numerals import CURRENCY, numeral, value
from sumsq.sources.text.spelling import FLAGS, SIGNS, TRUTHS, USUAL, WORDS, Spelling
from sumsq.sources.values import EXACT, NOUNS, from_nanoseconds, from_objects, label, labelled, time_label

ORDERS = {"dmy": "day_first", "mdy": "month_first", "ymd": "year_first"}
MARKS = {".": "point", ",": "comma"}
ONLY_BARE = re.compile(r"[-+.0-9eE]*")
CODES = {-99.9, -99.99, -999, -999.9, -999.99, -9999, -9999.9, -99999, -999999}  # often stand for missing
IDENTIFIER = re.compile(r"0\d+|\d+[eE]\d+")  # as labels, 007 is not 7, nor 12E3 12000


class Undecided(Stray):
    """A cell whose meaning depends on something that the column has not told so far."""


@dataclass(slots=True)
class Reader:
    """One pass over one column. `guesses` collects the kind of note, and the mark, for each guess used."""

    spelling: Spelling
    guesses: dict[tuple[str, str], None] = field(default_factory=dict)

    def guess(self, kind: str, mark: str = "") -> None:
        self.guesses[kind, mark] = None

    def numbers(self, cells: Sequence[str], kind: Kind) -> Numbers:
        if kind != "number":
            times = {cell: self.time(cell, kind, row) for cell, row in _first_rows(cells).items()}
            return from_nanoseconds([times[cell] for cell in cells])
        if self.spelling.assumed:
            self.guess("decimal_point")
        if (bare := self._bare(cells)) is not None:
            return bare
        return from_objects([self.number(cell, row) for row, cell in enumerate(cells)], kind)

    def _bare(self, cells: Sequence[str]) -> Numbers | None:
        """The usual case at once: every cell is empty or as a program prints a number."""
        joined = "".join(cells)
        if not takes_bare(self.spelling) or not ONLY_BARE.fullmatch(joined):
            return None
        if self.spelling.decimal != "." and any("." in cell and type(cell) is not Typed for cell in cells):
            return None
        try:
            values = np.array([float(cell or "nan") for cell in cells])
        except ValueError:
            return None
        return None if (np.abs(values) >= EXACT).any() else Numbers((values,))

    def without_codes(self, numbers: Numbers) -> Numbers:
        """Blank the numbers that stand for missing. One that only looks like such a code gets a note."""
        values = numbers.parts[0]
        for code in self.spelling.codes:
            if (coded := values == code).any():
                values = np.where(coded, np.nan, values)
                if not self.spelling.given:
                    self.guess("missing", f"{code:.15g}")
        lowest = float(np.fmin.reduce(values))
        if lowest in CODES and not np.any((values > lowest) & (values < lowest / 2)):
            self.guess("code", f"{lowest:.15g}")
        return Numbers((values, *numbers.parts[1:]), numbers.stored)

    def is_missing(self, cell: str) -> bool:
        mark, spelling = cell.strip(), self.spelling
        missing = (mark if spelling.kind == "category" else mark.casefold()) in spelling.missing
        if missing and mark not in USUAL and mark not in spelling.given:
            self.guess("missing", mark)
        return missing

    def number(self, cell: str, row: int = 0) -> int | float | None:
        if self.spelling.flagged and (flags := FLAGS.search(cell)):
            self.guess("flags")
            cell = cell[: flags.start()]
        if self.is_missing(cell):
            return None
        spelling, found = self.spelling, numeral(cell)
        if found is None:
            if spelling.truths and (truth := TRUTHS.get(cell.strip().casefold())):
                return int(truth == "True")
            raise _stray(row, cell, "number")
        if spelling.decimal is None and (found.ambiguous or len(found.readings) == 1):
            either = " or ".join(dict.fromkeys(reading.text for reading in found.readings.values()))
            remedy = f"Name the decimal mark: --decimal . or {option('decimal', ',')}."
            raise Undecided(row, cell, f"could be {either}, and nothing in the column tells which", remedy)
        decimal = spelling.decimal or "."
        if decimal not in found.readings:
            why = f"is not a number with a decimal {MARKS[decimal]}, as the column is read"
            (other,) = found.readings
            raise Stray(row, cell, why, f"Correct that cell, or give {option('decimal', other)}.")
        reading = found.readings[decimal]
        number = value(reading.text)
        if found.unit != spelling.unit and (found.unit or (number and not CURRENCY.fullmatch(spelling.unit))):
            why = f"is not in the unit of the other cells ({spelling.unit or 'they have none'})"
            raise Stray(row, cell, why, "Write the whole column in one unit.")
        if decimal == "," and "," in cell:
            self.guess("decimal_comma")
        if reading.thousands:
            self.guess("thousands", reading.thousands)
        if found.unit:
            self.guess("unit", found.unit)
        if found.bracketed:
            self.guess("brackets")
        return number

    def time(self, cell: str, kind: Kind, row: int = 0) -> int | None:
        if self.is_missing(cell):
            return None
        if kind == "duration":
            if (length := duration(cell)) is None:
                raise _stray(row, cell, kind)
            if cell.count(":") == 1:
                self.guess("hours")
            return length
        order, found = self.spelling.order, moment(cell, self.spelling.compact)
        if found is None:
            raise _stray(row, cell, kind)
        if found.short_year:
            self.guess("century")
        if self.spelling.compact:
            self.guess("compact_dates")
        if "" in found.readings:
            return found.readings[""]
        choices = " or ".join(f"--dates {each}" for each in list(found.readings)[1:])
        remedy = " or ".join(filter(None, [choices, option("dates", next(iter(found.readings)))]))
        if order is None:
            why = (
                "could be more than one date, and nothing in the column tells the day from the month or year"
            )
            raise Undecided(row, cell, why, f"Name their order: {remedy}.")
        if order not in found.readings:
            why = f"is not a date in the order {order}, as the column is read"
            raise Stray(row, cell, why, f"Correct that cell, or give {remedy}.")
        self.guess(ORDERS[order])
        return found.readings[order]

    def labels(self, cells: Labels) -> Labels:
        return labelled(cells.codes, [self._level(cell) for cell in cells.levels])

    def _level(self, cell: str) -> str | None:
        """The same level for the same value, however it is spelt."""
        spelling = self.spelling
        if cell.isascii() and cell.isdigit() and not (spelling.given or spelling.codes):
            return cell
        text = unicodedata.normalize("NFC", cell.replace("\0", "").strip())
        if self.is_missing(text):
            return None
        if spelling.kind == "category":
            if not spelling.given and (text in WORDS or text in SIGNS):
                self.guess("level", text)
            return TRUTHS.get(text.casefold(), text) if spelling.truths else text
        if spelling.compact or IDENTIFIER.fullmatch(text):
            return text
        try:
            if spelling.kind == "number":
                return None if (number := self.number(cell)) in spelling.codes else label(number)
            return time_label(self.time(cell, spelling.kind) or 0, spelling.kind)
        except Stray as stray:
            if isinstance(stray, Undecided) and not spelling.searched:
                raise
            return text


def takes_bare(spelling: Spelling) -> bool:
    """Whether a number may stand in the column without a unit."""
    return not spelling.unit or CURRENCY.fullmatch(spelling.unit) is not None


def _first_rows(cells: Sequence[str]) -> dict[str, int]:
    rows: dict[str, int] = {}
    for row, cell in enumerate(cells):
        rows.setdefault(cell, row)
    return rows


def _stray(row: int, cell: str, kind: Kind) -> Stray:
    remedy = (
        "Correct that cell, or name it with --missing if it stands for no value. "
        "For a column of categories, write C(…) around its name."
    )
    return Stray(row, cell, f"is not {NOUNS[kind]}", remedy)
