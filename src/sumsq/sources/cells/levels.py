"""The one spelling of a level, whatever source it comes from."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from sumsq.columns import Labels, Numerals

WHOLE_WITH_POINT = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0")  # 2.0, as a program writes the level 2
# What a column of numbers, dates or truth values would have spelled otherwise, one to a line.
RESPELLED = re.compile(
    r"\n(?=[-+.\dtfTF])(?:-?\d+\.(?:\d*0)?|-?\.\d+|\+[\d.]+|-?\d+(?:,\d| \d{3})[\d,. ]*"
    r"|\d+[/.] ?\d+[/.] ?\d.*|true|false|TRUE|FALSE)$",
    re.MULTILINE,
)
INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\u200e\u200f\ufeff"))
PERIODS = {
    "quarter": re.compile(r"([0-9]{4})Q([1-4])"),
    "month": re.compile(r"([0-9]{4})-(0[1-9]|1[0-2])"),
    "day": re.compile(r"([0-9]{4})-([0-9]{2})-[0-9]{2}"),
}


def normal_level(text: str) -> str:
    """A level in its one spelling: composed letters, and single spaces between words.

    A lone surrogate is escaped.
    """
    letters = text.translate(INVISIBLE).encode(errors="backslashreplace").decode()
    words = " ".join(unicodedata.normalize("NFC", letters).split())
    return whole[1] if (whole := WHOLE_WITH_POINT.fullmatch(words)) else words


def with_normal_levels(labels: Labels) -> Labels:
    """Labels whose levels have their one spelling. A level that is blank is missing."""
    if isinstance(labels.levels, Numerals):
        return labels
    together = " ".join(labels.levels)  # which shows at one go that there is nothing to do
    if (
        together.isprintable()
        and all(labels.levels)
        and ".0" not in together
        and normal_level(together) == together
    ):
        return labels
    spellings, written = [normal_level(level) for level in labels.levels], set(labels.levels)
    # In a declared order, a level stands where it was written tidily, if it was anywhere.
    in_order = (
        new for old, new in zip(labels.levels, spellings, strict=True) if new == old or new not in written
    )
    places = {level: at for at, level in enumerate(dict.fromkeys(filter(None, in_order)))}
    codes = np.array([*(places.get(level, -1) for level in spellings), -1], np.int64)[labels.codes]
    return Labels(
        codes, tuple(places), labels.declared, labels.aliases if len(places) == len(spellings) else ()
    )


def are_literal(levels: Sequence[str]) -> bool:
    """Whether some level shows that its column was taken as it is written, as 3.10 does."""
    return not isinstance(levels, Numerals) and RESPELLED.search("\n".join(("", *levels))) is not None


def period_of(labels: Labels) -> str | None:
    """ "quarter", "month" or "day", if every level is one of those. Returns None otherwise."""
    if isinstance(labels.levels, Numerals) or not labels.levels:
        return None
    return next((name for name, form in PERIODS.items() if all(map(form.fullmatch, labels.levels))), None)


def first_day(level: str) -> str:
    """A quarter or a month as the date on which it starts. Any other level stays as it is."""
    if quarter := PERIODS["quarter"].fullmatch(level):
        return f"{quarter[1]}-{3 * int(quarter[2]) - 2:02}-01"
    return f"{level}-01" if PERIODS["month"].fullmatch(level) else level


def as_period(level: str, period: str) -> str:
    """A day as the quarter or the month that it starts, or the other way round. Any other stays as it is."""
    day = first_day(level)
    spellings = {"day": day, "month": day[:7], "quarter": f"{day[:4]}Q{(int(day[5:7]) + 2) // 3}"}
    return spellings[period] if first_day(spellings[period]) == day else level
