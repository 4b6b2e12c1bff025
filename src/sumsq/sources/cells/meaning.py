"""What a column's cells were taken to mean. A model keeps this, and later rows are read in the same way."""

import datetime as dt
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sumsq.columns import Floats
from sumsq.messages import SumsqError, quoted
from sumsq.sources.cells.zones import FIXED, zone_name

MIXED = "mixed"  # in place of a decimal mark or an order of dates on which earlier files differ


class Meaning(NamedTuple):
    """What a column's text was found to mean.

    None: nothing told, as in a frame, whose numbers have no spelling.
    """

    missing: tuple[str, ...] = ()  # the marks that the user named or the file declared, sorted
    unit: str | None = None  # what the numbers had attached; "" if they were bare
    decimal: str | None = None
    dates: str | None = None  # the order of day, month and year, or "none"
    # The format of the model that the rows are for, which goes on reading them as its release did. In 1, a
    # workbook's 13.1% is 0.131. In 1 and 2, times are in UTC, and each source spells levels in its own way.
    format: int = 3
    multiples: bool = False  # K, M and B stood for thousands, millions and billions
    doubt: str | None = None  # where cells such as 1.234 occur: their mark was "shown", or only "presumed"
    codes: str | None = None  # the reading options of these names
    levels: str | None = None
    zone: str | None = None  # of times, as `zones.zone_name` gives it
    uneven_offsets: bool = False  # the times have no named zone, and more than one offset from UTC
    period: str | None = None  # where levels are quarters, months or days: which
    literal: bool = False  # levels such as 3.10 were taken as written, and so are later ones, even alone
    trimmed: bool = False  # levels such as 3.10 were taken for numbers with a fixed count of decimals
    level_na: bool = False  # NA was a level and not missing, as among regions; and so it is later, even alone
    level_signs: bool = False  # likewise signs such as a dash

    def joined(self, later: "Meaning", column: str) -> "Meaning":
        """The meaning of two sets of rows that are fitted together. Two units are an error."""
        self.check_new(later, column)
        if self.unit is not None and later.unit is not None and self.unit != later.unit:
            from sumsq.sources.text.notation.numerals import CURRENCY

            if not CURRENCY.fullmatch(self.unit + later.unit):  # such a sign may be left off
                raise two_units(column, self.unit, later.unit)
        if (self.literal and later.trimmed) or (self.trimmed and later.literal):
            raise SumsqError.of("text.two_spellings", column=quoted(column))
        doubts = {self.doubt, later.doubt}
        if "presumed" in doubts and None not in doubts and self.decimal != later.decimal:
            raise SumsqError.of("text.two_decimals", column=quoted(column))
        return self.adding(later)

    def adding(self, later: "Meaning") -> "Meaning":
        """All that this meaning and a later one tell together, with no check that they agree."""
        return Meaning(
            tuple(sorted({*self.missing, *later.missing})),
            later.unit if self.unit is None else self.unit or later.unit or "",
            _agreed(self.decimal, later.decimal),
            _agreed(self.dates, later.dates),
            min(self.format, later.format),
            self.multiples or later.multiples,
            "presumed" if "presumed" in (self.doubt, later.doubt) else self.doubt or later.doubt,
            self.codes or later.codes,
            self.levels or later.levels,
            min(filter(None, (self.zone, later.zone)), default=None),
            self.uneven_offsets or later.uneven_offsets or _are_two_offsets(self.zone, later.zone),
            self.period or later.period,
            self.literal or later.literal,
            self.trimmed or later.trimmed,
            self.level_na or later.level_na,
            self.level_signs or later.level_signs,
        )

    def would_change(self, alone: "Meaning") -> bool:
        """Whether rows that were read alone as `alone` might be read otherwise after these."""
        both = self.settled.adding(alone)
        # A column of whole numbers needs no decimal mark, and units are only compared. Levels may have been
        # left as written for want of a mark.
        decimal = both.decimal if alone.doubt or alone.literal else alone.decimal
        return (
            both._replace(decimal=decimal, unit=alone.unit, doubt=alone.doubt, trimmed=alone.trimmed) != alone
        )

    @property
    def settled(self) -> "Meaning":
        """This meaning without the decimal mark or the order of dates, where earlier files differ on it."""
        decimal, dates = (None if choice == MIXED else choice for choice in (self.decimal, self.dates))
        return self._replace(decimal=decimal, dates=dates)

    def check_new(self, new: "Meaning", column: str) -> None:
        """Refuse new rows in another unit. Rows to predict for may leave the unit off."""
        if self.unit and new.unit and self.unit != new.unit:
            raise two_units(column, self.unit, new.unit)


UNTOLD = Meaning()


def all_told(earlier: Mapping[str, Meaning], later: Mapping[str, Meaning]) -> dict[str, Meaning]:
    """All that two sets of rows tell of their columns, unchecked."""
    return {**earlier, **{name: earlier.get(name, UNTOLD).adding(meaning) for name, meaning in later.items()}}


def of_times(zone: dt.tzinfo | None, ahead: Floats | None, earlier: Meaning = UNTOLD) -> Meaning:
    """A meaning with the zone of some times, which are so far ahead of UTC."""
    name = zone_name(zone, ahead)
    varies = ahead is not None and np.fmax.reduce(ahead, initial=-np.inf) > np.fmin.reduce(
        ahead, initial=np.inf
    )
    return earlier._replace(zone=name, uneven_offsets=bool(varies and FIXED.fullmatch(name or "")))


def _are_two_offsets(earlier: str | None, later: str | None) -> bool:
    return earlier != later and all(FIXED.fullmatch(zone or "") for zone in (earlier, later))


def _agreed(earlier: str | None, later: str | None) -> str | None:
    """The choice that two sets of rows made, or MIXED if they differ."""
    return MIXED if earlier and later and earlier != later else earlier or later


def two_units(column: str, earlier: str, later: str) -> SumsqError:
    """The error for a column that has two units, or a unit in only some of its rows."""
    if earlier and later:
        facts = {"earlier": quoted(earlier), "later": quoted(later)}
        return SumsqError.of("text.two_units", column=quoted(column), **facts)
    return SumsqError.of("text.unit_and_none", column=quoted(column), unit=quoted(earlier or later))
