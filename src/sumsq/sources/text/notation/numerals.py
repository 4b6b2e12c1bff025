"""How one cell spells a number: its sign, its unit, and what its points and commas may mean."""

import re
from decimal import Decimal
from typing import NamedTuple

from sumsq.sources.text.grids.grid import Typed

# Full-width forms, typographic signs and special spaces. Unicode's own folding would turn 10² into 102.
PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "−–‐‑’\xa0\u202f\u2009\u2007\u3000￦￥", "----'     ₩¥", "\0\u200b\u200e\u200f\ufeff"
)
CURRENCY = re.compile(
    r"(US|[ACRS]|HK|NT|NZ)?\$|[€£¥₩₹₽₺₪₫฿₱\\]|USD|EUR|GBP|JPY|KRW|CNY|CHF|CAD|AUD|INR"
    r"|Rs\.?|Rp|RM|kr|zł|Kč|원|円|元"
)
MEASURE = re.compile(
    r"%p?|‰|°[CF]?|[℃℉㎡㎏㎝㎞]|[mk]?g|[mck]?m|[mk]?m²|m[lL]|lbs?|ms|kWh|ppm|[천만억]원|[명건개세년]"
)
# Any word or two may be a unit, but not one that numbers a class, a line or a month.
WORD = r"[^\W\d_]|[²³°%‰/·.\"'′″-]|[\u3380-\u33df℃℉]"
ORDINAL = r"(?i:st|nd|rd|th)|반|조|팀|군|형|동|번|호선|월|분기|학기"
UNIT = re.compile(rf"(?!({ORDINAL})$|[-.])(?:{WORD}){{1,12}}[23]?( (?:{WORD}){{1,12}})?")
POWERS = dict(K=3, M=6, B=9, T=12, k=3, m=6, mn=6, bn=9, 천=3, 만=4, 억=8, 조=12)  # noqa: C408
MULTIPLE = re.compile(
    rf"(?P<before>{CURRENCY.pattern})?(?P<power>{'|'.join(POWERS)})"
    rf" ?(?P<after>{CURRENCY.pattern}|[명건개회])?"
)
FLAG = re.compile(r"(?<=[\d%])( ?([*†‡#]{1,3}|\(?[a-zA-Z]\)|\[[a-z]\])| [eprEPR]) *$")  # 12.5*, 2023 p)
SHAPE = re.compile(
    r"(Rs\. ?|[^\d.,]*)([\d.,](?:[\d.,' ]*[\d.,])?)"
    r"([eE][-+]?\d+|[dD][-+]\d+)?((?:[^\d.,]\D*(?:(?<=m)[23])?)?)",
    re.ASCII,
)
SIGNS = {"0": "", "+0": "", "-0": "-", "0-": "-", "(0)": "-"}
INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
AS_TEXT = re.compile(r"'(.+)|=\"(.+)\"")  # two ways to keep Excel from reformatting a number
MAX_NUMERAL_LENGTH = 400  # characters; float64 ends near 1e308


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    """The pattern of a number's digits under one decimal mark and one separator of thousands."""
    first = r"(?:[1-9]\d{0,2}|0{1,3}(?=.000$))"  # 0,000 is zero, but 0,500 is never five hundred
    grouped = rf"{first}(?P<mark>[{thousands}' ])(?:\d{{2,3}}(?P=mark))*\d{{3}}"  # 12,34,567 in India
    return re.compile(rf"(?=.*\d)(?:\d*|{grouped})(?:[{decimal}]\d*)?")


GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


class Reading(NamedTuple):
    text: str  # as Python spells it
    thousands: str = ""


class Numeral(NamedTuple):
    """What a cell may mean as a number."""

    readings: dict[str, Reading]  # under each decimal mark that makes sense of it
    unit: str = ""
    bracketed: bool = False

    @property
    def plain(self) -> bool:
        """Whether this is a number wherever it stands. 1248 CC is one only in a column of its like."""
        return not self.unit or bool(CURRENCY.fullmatch(self.unit) or MEASURE.fullmatch(self.unit))

    @property
    def ambiguous(self) -> bool:
        texts = {reading.text for reading in self.readings.values()}
        return len(texts) > 1 and any(map(float, texts))


def numeral(cell: str) -> Numeral | None:
    """What a cell may mean as a number, under each decimal mark. Returns None if it is no number."""
    if isinstance(cell, Typed) or INFINITY.fullmatch(cell := cell.translate(PLAIN).strip()):
        return Numeral(dict.fromkeys(GRAMMARS, Reading(cell.rstrip("%"))), "%" if cell[-1] == "%" else "")
    cell = guarded[1] or guarded[2] if (guarded := AS_TEXT.fullmatch(cell)) else cell
    shape = SHAPE.fullmatch(cell) if len(cell) < MAX_NUMERAL_LENGTH else None
    if not shape:
        return None
    before, digits, exponent, after = shape.groups("")
    left, right = before.strip("(+- "), after.strip(")- ")
    unit = left + right
    if (left and not CURRENCY.fullmatch(left)) or (
        right and not (UNIT.fullmatch(right) or CURRENCY.fullmatch(right))
    ):
        return None
    if digits.endswith(".") and right[:1].isalpha():  # a numbered label: 2. Married
        return None
    sign_pattern = f"{before.replace(left, '')}0{after.replace(right, '')}".replace(" ", "")
    if sign_pattern not in SIGNS:
        return None
    readings = {}
    for decimal, grammar in GRAMMARS.items():
        if match := grammar.fullmatch(digits):
            mark = match["mark"] or ""
            plain = digits.replace(mark, "").replace(decimal, ".") + (exponent and f"e{exponent[1:]}")
            if not (mark and exponent):
                readings[decimal] = Reading(SIGNS[sign_pattern] + plain, mark)
    return Numeral(readings, unit, sign_pattern == "(0)") if readings else None


def multiple(unit: str) -> tuple[int, str]:
    """The power of ten that a unit may start with, and the rest of it: $M is 6 and $."""
    match = MULTIPLE.fullmatch(unit)
    return (POWERS[match["power"]], match["before"] or match["after"] or "") if match else (0, unit)


def value(text: str, power: int = 0) -> int | float:
    """The number that some digits spell, times 10^power.

    A whole number stays an integer, so it is exact at any size.
    """
    if power:
        return float(Decimal(text).scaleb(power))
    return int(text) if text.lstrip("+-").isdigit() else float(text)
