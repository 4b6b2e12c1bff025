"""Reads the cells of a column under its spelling. A cell that does not fit is refused, never coerced."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from sumsq.columns import DAY, Labels, Numbers
from sumsq.messages import Message, Text, printable
from sumsq.sources.batch import Kind, Stray
from sumsq.sources.cells.levels import as_period
from sumsq.sources.cells.values import (
    MAX_EXACT_INTEGER,
    clock_label,
    from_nanoseconds,
    from_objects,
    label,
    labelled,
    time_label,
    with_offsets,
)
from sumsq.sources.options import option
from sumsq.sources.text.grids.grid import Typed
from sumsq.sources.text.notation.dates import (
    EITHER_CENTURY,
    QUARTER_FIRST,
    Moment,
    duration,
    moment,
    short_month,
)
from sumsq.sources.text.notation.numerals import CURRENCY, FLAG, multiple, numeral, value
from sumsq.sources.text.notation.spelling import ANSWERS, FLAGS, SIGNS, TRUTHS, USUAL, WORDS, Spelling

ORDERS = {"dmy": "day_first", "mdy": "month_first", "ymd": "year_first"}
MARKS = {".": "text.not_point", ",": "text.not_comma"}
ONLY_BARE = re.compile(r"[-+.0-9eE]*")
IDENTIFIER = re.compile(r"0\d+|\d+[eE]\d+")  # as labels, 007 is not 7, nor 12E3 12000
VERSION = re.compile(r"\d+\.\d+0")  # nor is 3.10 the level 3.1


class Undecided(Stray):
    """A cell whose meaning depends on something that the column has not told so far."""


@dataclass(slots=True)
class CellReader:
    """One pass over one column. `guesses` collects the kind of note, and the mark, for each guess used."""

    spelling: Spelling
    guesses: dict[tuple[str, str], None] = field(default_factory=dict)

    def guess(self, kind: str, mark: str = "") -> None:
        self.guesses[kind, mark] = None

    def numbers(self, cells: Sequence[str], kind: Kind) -> Numbers:
        """Some cells as numbers, dates or durations."""
        if kind != "number":
            times = {cell: self.time(cell, kind, row) for cell, row in _first_rows(cells).items()}
            numbers = from_nanoseconds([times[cell] for cell in cells])
            zones = {cell: date.ahead for cell in times if kind == "date" and (date := self._moment(cell))}
            return with_offsets(numbers, list(map(zones.get, cells)))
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
        may_be_text = self.spelling.decimal != "." and {*map(type, cells)} != {Typed}
        if may_be_text and any("." in cell and type(cell) is not Typed for cell in cells):
            return None
        try:
            values = np.fromiter(
                map(float, cells if all(cells) else (cell or "nan" for cell in cells)), np.float64, len(cells)
            )
        except ValueError:
            return None
        return None if (np.abs(values) >= MAX_EXACT_INTEGER).any() else Numbers((values,))

    def without_codes(self, numbers: Numbers) -> Numbers:
        """Blank the numbers that stand for missing."""
        values = numbers.parts[0]
        for code in self.spelling.codes:
            if (coded := values == code).any():
                values = np.where(coded, np.nan, values)
                if not any(numeral(mark) and mark.startswith(f"{code:.15g}") for mark in self.spelling.given):
                    self.guess("missing", f"{code:.15g}")
        return Numbers((values, *numbers.parts[1:]), numbers.stored)

    def is_missing(self, cell: str) -> bool:
        """Whether a cell is a mark for missing. An unusual mark counts as a guess."""
        mark, spelling = cell.strip(), self.spelling
        missing = (mark if spelling.kind == "category" else mark.casefold()) in spelling.missing
        if missing and mark not in USUAL and mark not in spelling.given:
            self.guess("missing", mark)
        return missing

    def _unflagged(self, cell: str) -> str:
        """A cell without a flag or a footnote mark after its value."""
        if flag := (FLAGS if self.spelling.flagged else FLAG).search(cell):
            self.guess(*(("flags",) if self.spelling.flagged else ("flag", flag[0].strip())))
            return cell[: flag.start()]
        return cell

    def number(self, cell: str, row: int = 0) -> int | float | None:
        """One cell as a number, or None if it is missing. Raises `Stray` if it does not fit the column."""
        if self.is_missing(cell) or self.is_missing(cell := self._unflagged(cell)):
            return None
        spelling, parsed = self.spelling, numeral(cell)
        power, unit = (
            (0, "") if parsed is None else multiple(parsed.unit) if spelling.multiples else (0, parsed.unit)
        )
        if parsed is None or not (parsed.plain or power or spelling.unit):
            if spelling.truths and (truth := TRUTHS.get(cell.strip().casefold())):
                return int(truth == "True")
            raise _stray(row, cell, "number")
        if spelling.decimal is None and (parsed.ambiguous or len(parsed.readings) == 1):
            either = tuple(dict.fromkeys(reading.text for reading in parsed.readings.values()))
            remedy = Message("text.name_decimal", option=option("decimal", ","))
            raise Undecided(row, cell, Message("text.either_number", either=either), remedy)
        decimal = spelling.decimal or "."
        if decimal not in parsed.readings:
            (other,) = parsed.readings
            raise Stray(row, cell, Message(MARKS[decimal]), self._remedy(decimal, option("decimal", other)))
        reading = parsed.readings[decimal]
        number = value(reading.text, power)
        if unit != spelling.unit and (unit or (number and not CURRENCY.fullmatch(spelling.unit))):
            why = Message("text.other_unit", unit=printable(spelling.unit) or Message("text.unitless"))
            raise Stray(row, cell, why, Message("text.one_unit"))
        if decimal == "," and "," in cell:
            self.guess("decimal_comma")
        if reading.thousands:
            self.guess("thousands", reading.thousands)
        if unit:
            self.guess("unit", unit)
        if power:
            self.guess("multiples")
        if parsed.bracketed:
            self.guess("brackets")
        return number

    def _remedy(self, in_use: str, other: Message) -> Message:
        """The remedy for a cell that does not fit.

        Another decimal mark or order of dates is none, if it would only fail at another cell.
        """
        return (
            Message("text.correct")
            if in_use in self.spelling.needed
            else Message("text.correct_or", option=other)
        )

    def _moment(self, cell: str) -> Moment | None:
        return moment(self._unflagged(cell), self.spelling.compact)

    def time(self, cell: str, kind: Kind, row: int = 0) -> int | None:
        """One cell as nanoseconds, or None if it is missing. Raises `Stray` if it does not fit the column."""
        if self.is_missing(cell):
            return None
        if kind == "duration":
            if (length := duration(cell)) is None:
                raise _stray(row, cell, kind)
            if cell.count(":") == 1:
                self.guess("hours")
            return length
        order, date = self.spelling.order, self._moment(cell)
        if date is None:
            raise _stray(row, cell, kind)
        if date.short_year:
            self.guess("century")
        if self.spelling.compact:
            self.guess("short_months" if short_month(cell) else "compact_dates")
        if "" in date.readings:
            return date.readings[""]
        if order not in date.readings:
            first, *others = date.readings
            choices: tuple[Text, ...] = (*(f"--dates {other}" for other in others), option("dates", first))
            if order is None:
                raise Undecided(
                    row, cell, Message("text.either_date"), Message("text.name_order", options=choices)
                )
            why = Message("text.other_order", order=order)
            raise Stray(row, cell, why, self._remedy(order, Message("text.either", options=choices)))
        self.guess(ORDERS[order])
        return date.readings[order]

    def labels(self, cells: Labels) -> Labels:
        return labelled(cells.codes, [self._level(cell) for cell in cells.levels])

    def _level(self, cell: str) -> str | None:
        """The same level for the same value, however it is spelt."""
        spelling = self.spelling
        if cell.isascii() and cell.isdigit() and not (spelling.given or spelling.codes):
            return cell
        text = unicodedata.normalize("NFC", cell.replace("\0", "").strip())
        is_answer = spelling.format >= 3 and text.casefold() in ANSWERS and text not in spelling.given
        if not is_answer and self.is_missing(text):
            return None
        if is_answer or spelling.literal:
            return text
        if spelling.kind == "category":
            if not spelling.given and (text in WORDS or text in SIGNS):
                self.guess("level", text)
            return TRUTHS.get(text.casefold(), text) if spelling.truths else text
        if spelling.compact or IDENTIFIER.fullmatch(text):
            return text
        if spelling.format < 3 and QUARTER_FIRST.fullmatch(" ".join(text.split())):  # which was no date then
            return text
        parsed = numeral(text) if spelling.kind == "number" else None
        if parsed and (not parsed.plain or (parsed.unit and spelling.format >= 3)):
            return text
        if VERSION.fullmatch(text) and not spelling.padded and spelling.decimal == ".":
            return None if float(text) in spelling.codes else text
        try:
            if spelling.kind == "number":
                return None if (number := self.number(cell)) in spelling.codes else label(number)
            return self._time_level(cell)
        except Stray as stray:
            if isinstance(stray, Undecided) and not spelling.searched:
                raise
            return text

    def _time_level(self, cell: str) -> str:
        """As a frame shows it: a quarter or a month as such, and a time on its own clock."""
        spelling = self.spelling
        time = self.time(cell, spelling.kind) or 0
        date = self._moment(cell) if spelling.kind == "date" and spelling.format >= 3 else None
        if date is None or date.ahead is None:
            level = time_label(time, spelling.kind)
            return as_period(level, date.period) if date and date.period != "day" else level
        if (time + date.ahead) % DAY and not cell.endswith("Z") and not spelling.searched:
            raise Undecided(0, cell, "")  # whether the clock has shown this before
        return clock_label(time, date.ahead, time in spelling.repeated)


def takes_bare(spelling: Spelling) -> bool:
    """Whether a number may stand in the column without a unit."""
    return not spelling.unit or CURRENCY.fullmatch(spelling.unit) is not None


def _first_rows(cells: Sequence[str]) -> dict[str, int]:
    """The row at which each distinct cell first occurs."""
    rows: dict[str, int] = {}
    for row, cell in enumerate(cells):
        rows.setdefault(cell, row)
    return rows


def _stray(row: int, cell: str, kind: Kind) -> Stray:
    remedy, date = Message("text.stray_remedy"), short_month(cell)
    if date and kind == "number":
        remedy = Message("text.if_months", option=option("dates", "ymd"))
    elif date and kind == "date" and date[0] in EITHER_CENTURY:
        remedy = Message("text.whole_years")
    return Stray(row, cell, Message(f"text.not_{kind}"), remedy)
