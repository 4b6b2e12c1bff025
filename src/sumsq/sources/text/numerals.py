"""How one cell spells a number: its sign, its unit, and what its points and commas may mean."""

import re
from typing import NamedTuple

from sumsq.sources.text.grid import Typed

# Full-width forms, typographic signs and special spaces. Unicode's own folding would turn 10² into 102.
PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "−–‐‑’\xa0\u202f\u2009\u2007\u3000￦￥", "----'     ₩¥", "\0\u200b\u200e\u200f\ufeff"
)
CURRENCY = re.compile(
    r"(US|[ACRS]|HK|NT|NZ)?\$|[€£¥₩₹₽₺₪₫฿₱\\]|USD|EUR|GBP|JPY|KRW|CNY|CHF|CAD|AUD|INR|kr|zł|Kč|원|円|元"
)
MEASURE = re.compile(
    r"%p?|‰|°[CF]?|[℃℉㎡㎏㎝㎞]|[mk]?g|[mck]?m|[mk]?m²|m[lL]|lbs?|ms|kWh|ppm|[천만억]원|[명건개세년]"
)
SHAPE = re.compile(r"([^\d.,]*)([\d.,](?:[\d.,' ]*[\d.,])?)([eE][-+]?\d+|[dD][-+]\d+)?([^\d.,]*)", re.ASCII)
SIGNS = {"0": "", "+0": "", "-0": "-", "0-": "-", "(0)": "-"}
INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
AS_TEXT = re.compile(r"'(.+)|=\"(.+)\"")  # two ways to keep Excel from reformatting a number
LONGEST = 400  # characters; float64 ends near 1e308


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?P<mark>[{thousands}' ])(?:\d{{2,3}}(?P=mark))*\d{{3}}"  # 12,34,567 in India
    return re.compile(rf"(?=.*\d)(?:\d*|{grouped})(?:[{decimal}]\d*)?")


GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


class Reading(NamedTuple):
    text: str  # as Python spells it
    thousands: str = ""


class Numeral(NamedTuple):
    readings: dict[str, Reading]  # under each decimal mark that makes sense of it
    unit: str = ""
    bracketed: bool = False

    @property
    def ambiguous(self) -> bool:
        return len({reading.text for reading in self.readings.values()}) > 1


def numeral(cell: str) -> Numeral | None:
    if isinstance(cell, Typed) or INFINITY.fullmatch(cell := cell.translate(PLAIN).strip()):
        return Numeral(dict.fromkeys(GRAMMARS, Reading(cell)))
    cell = guarded[1] or guarded[2] if (guarded := AS_TEXT.fullmatch(cell)) else cell
    shape = SHAPE.fullmatch(cell) if len(cell) < LONGEST else None
    if not shape:
        return None
    before, digits, exponent, after = shape.groups("")
    left, right = before.strip("(+- "), after.strip(")- ")
    unit = left + right
    if unit and not (CURRENCY.fullmatch(unit) or (not left and MEASURE.fullmatch(right))):
        return None
    frame = f"{before.replace(left, '')}0{after.replace(right, '')}".replace(" ", "")
    if frame not in SIGNS:
        return None
    readings = {}
    for decimal, grammar in GRAMMARS.items():
        if match := grammar.fullmatch(digits):
            mark = match["mark"] or ""
            plain = digits.replace(mark, "").replace(decimal, ".") + (exponent and f"e{exponent[1:]}")
            if not (mark and exponent):
                readings[decimal] = Reading(SIGNS[frame] + plain, mark)
    return Numeral(readings, unit, frame == "(0)") if readings else None


def value(text: str) -> int | float:
    """A whole number stays an integer, so that it is exact at any size."""
    return int(text) if text.lstrip("+-").isdigit() else float(text)
