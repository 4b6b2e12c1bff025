"""Decides from the evidence in a column what it holds and how it is written."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

import numpy as np

from sumsq.sources.batch import Kind
from sumsq.sources.cells.meaning import Meaning
from sumsq.sources.options import ReadOptions
from sumsq.sources.text.grids.grid import Typed
from sumsq.sources.text.notation.dates import MONTHS, duration, is_day_and_month, moment, short_month
from sumsq.sources.text.notation.numerals import CURRENCY, FLAG, ORDINAL, Numeral, multiple, numeral
from sumsq.sources.text.notation.regions import REGIONS
from sumsq.sources.text.notation.seasons import is_two_years

USUAL = frozenset({"", "NA", "NaN", "nan"})  # marks for missing that are no guess
ERRORS = {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"}
ERRORS |= {"#NV", "#WERT!", "#N/D"}
WORDS = USUAL | ERRORS | {"N/A", "n/a", "NULL", "null", "<NA>", "NaT", "\\N"}  # missing among text too
SIGNS = frozenset({*"?-–—−－.…:*", "--", "---", "..", "...", *("*" * count for count in range(2, 16))})
AMONG_VALUES = ["n.a.", "n.a", "n.d.", "none", "nil", "missing", "-nan", "#na", "#error!", "결측", "없음"]
ANSWERS = {"none", "nil", "없음"}  # as levels, these name a group, such as the one with no dose
FOLDED = frozenset(mark.casefold() for mark in (*WORDS, *SIGNS, *AMONG_VALUES))
TRUTHS = {"true": "True", "false": "False"}

BARE = re.compile(r"[-+]?(\d{1,400}(\.\d{0,400})?|\.\d{1,400})([eE][-+]?\d{1,4})?", re.ASCII)
FLAGS = re.compile(r"(?<=[\d:]) @?[a-zA-Z]{1,4} *$")  # Eurostat has more than `FLAG` allows for
PLAINLY_POINT = re.compile(r"[-+]?((0|\d{4,})?\.\d+|\d+\.(\d\d?|\d{4,}))")
POINT_UNITS = {"$", "US$", "£", "¥", "₩", "\\", "원", "円", "元"}  # of countries that write 1,234.5
DOUBTFUL = re.compile(r"(?<![\d.,])[1-9]\d{0,2}[.,]\d{3}(?![\d.,])")  # 1.234 or 1,234
# Categories that are written with digits: ranges, bounds, and codes such as 1A.
BAND = re.compile(
    r"[(\[].*,.*[)\]]|\D*\d[\d.,]*\D* ?([-~–_]|to) ?[-$€£]?\d[\d.,]*\D*"
    rf"|\d+[.)] ?[^\W\d]\D*|\d+ ?({ORDINAL})|[<>≤≥]=? ?\d+\D*|\d.*(\+|이상|이하|미만)\D*"
    r"|\d+[A-Za-z]\d*|.+ - .+"
)
WORDY_DATE = re.compile(r"\d\d?\W\D{3,18}\W(19|20)\d\d")  # 3. März 2024
DIGITS = re.compile(rf"[<>≤≥~≈(]? ?[-+$€£₩]?\.?\d|(?i:{'|'.join(MONTHS)})\W+\d|[QH][1-4]\W+\d\d")
QUARTERS_OF_FOUR = {"1/4", "2/4", "3/4", "4/4"}
QUARTERS = [{"01", "02"}, {"01", "02", "03", "04"}]  # year after year, these are halves or quarters
MONTH_NAME = re.compile(r"month|월", re.IGNORECASE)
DATE_NAME = re.compile(r"date|day|month|period|ymd?$|일자|날짜|일시|시점|기간|[일월]$", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Conventions:
    """What the text above a table says about how its cells are written."""

    missing: tuple[str, ...] = ()  # as in "Missing: -999"
    flagged: bool = False  # letters follow the values, as in Eurostat's "6.2 p"
    point: bool = False  # it is in a language whose decimal mark is the point


@dataclass(frozen=True, slots=True)
class Spelling:
    """What a column holds, and how its cells are written."""

    kind: Kind
    missing: frozenset[str]  # the marks for missing; among values, any letter case will do
    given: frozenset[str]  # those of them that the user named
    codes: tuple[float, ...] = ()  # the numbers among them
    decimal: str | None = None  # None until something tells
    order: str | None = None  # of day, month and year; likewise
    unit: str = ""
    literal: bool = False  # whether levels stay as they are written
    multiples: bool = False  # 1.2M is 1,200,000
    padded: bool = True  # every cell has as many decimals, so that 3.10 is 3.1 even as a level
    doubtful: bool = False  # some cells are like 1.234
    shown: bool = False  # cells of this column have shown its decimal mark
    needed: frozenset[str] = frozenset()  # the decimal marks and orders of dates that some cell needs
    bare: Literal["integer", "float"] | None = None  # the cells seen so far are as a program prints them
    empty: bool = False
    truths: bool = False
    compact: bool = False  # dates that only their column shows to be so: 20240131, 2024.01, Jan-24
    flagged: bool = False
    assumed: bool = False  # 1.234 is a decimal only for want of evidence
    searched: bool = False  # the whole column has been asked about `decimal`, or `order` and `repeated`
    repeated: frozenset[int] = frozenset()  # times that a clock shows for the second time
    format: int = 3  # as in `Meaning`


def is_mark(cell: str) -> bool:
    """Whether a cell would be missing in a column of values."""
    return cell.strip().casefold() in FOLDED


def kind_of(cell: str) -> Kind:
    """What one cell holds, on its own."""
    if BARE.fullmatch(cell):
        return "number"
    if not any(map(str.isdigit, cell[:80])):
        return "number" if numeral(cell) else "category"
    if moment(cell := FLAG.sub("", cell)):
        return "date"
    if (parsed := numeral(cell)) and parsed.plain:
        return "number"
    return "category" if duration(cell) is None else "duration"


def is_value(cell: str) -> bool:
    return kind_of(cell.strip()) != "category"


def present(cells: Iterable[str], options: ReadOptions) -> Counter[str]:
    """The cells that are not missing, and how often each occurs."""
    counts, given = Counter(cells), options.missing or ()
    return Counter({cell: n for cell, n in counts.items() if not is_mark(cell) and cell.strip() not in given})


def spelling_of(
    name: str,
    cells: Sequence[str],
    options: ReadOptions,
    conventions: Conventions,
    presumed: Callable[[], str | None],
    known: Meaning = Meaning(),  # noqa: B008
) -> Spelling:
    """Learn a column's spelling from some of its cells.

    `presumed` gives the decimal mark that the table suggests, and `known` is what earlier rows meant.
    """
    written, flags = cells, FLAGS if conventions.flagged else FLAG
    cells = [flags.sub("", cell) if flags.search(cell) else cell for cell in cells]
    counts = present(cells, options)
    kinds = {cell: kind_of(cell) for cell in counts if not BARE.fullmatch(cell)}
    numerals = {
        cell: parsed
        for cell, kind in kinds.items()
        if kind != "date" and not is_day_and_month(cell) and (parsed := numeral(cell))
    }
    unit, multiples = _attached(list(numerals.values()), len(counts), len(kinds) - len(numerals), known)
    kinds |= {
        cell: "number"
        for cell, parsed in numerals.items()
        if unit == parsed.unit or (multiples and multiple(parsed.unit)[0])
    }
    order = options.dates or known.dates
    compact = options.dates != "none" and (_compact_dates(name, counts, order) or _are_months(counts, order))
    kind = "date" if compact else _commonest(kinds, counts, options)
    is_told_text = options.dates == "none" and all(map(is_day_and_month, counts))
    if kind == "category" and not is_told_text and _are_digits(counts, kinds):
        kind = "number"  # which asks the user at the first cell, where a level for each would pass unseen
    if not counts and (known.level_na or known.level_signs):
        kind = "category"
    given = frozenset(options.missing or ())
    if kind != "category":
        missing = FOLDED | {mark.casefold() for mark in given}
    else:
        missing = _marks_among_text(cells, known) if options.missing is None else given | {""}
    decimal = shown = options.decimal or decimal_of(counts)
    if decimal is None and kind == "number" and not any("," in cell for cell in counts):
        decimal = presumed()
    return Spelling(
        kind,
        missing,
        given,
        codes=tuple(float(mark) for mark in (*conventions.missing, *given) if BARE.fullmatch(mark)),
        decimal=decimal,
        order=options.dates or winner(orders_of(cell for cell in kinds if kinds[cell] == "date")),
        unit=unit,
        multiples=multiples,
        padded=known.format == 1 or _is_padded(counts),
        format=known.format,
        literal=known.literal,
        doubtful=any(DOUBTFUL.search(cell) for cell in counts if not isinstance(cell, Typed)),
        shown=shown is not None,
        needed=frozenset(_needs(counts) | _lone_orders(cell for cell in kinds if kinds[cell] == "date")),
        bare=None
        if kinds or cells != list(written) or counts.total() + cells.count("") < len(cells)
        else _bare(counts),
        empty=not counts,
        truths=bool(counts) and all(cell.strip().casefold() in TRUTHS for cell in counts),
        compact=compact,
        flagged=conventions.flagged,
    )


def _attached(numerals: Sequence[Numeral], distinct: int, words: int, known: Meaning) -> tuple[str, bool]:
    """The unit that a column's numbers share, and whether a K, M or B before it multiplies them.

    A currency sign may be left off most cells; any other unit changes the scale, so it may not.
    `words` counts the distinct cells that are no numbers.
    """
    attached = [numeral for numeral in numerals if numeral.unit]
    units = Counter(parsed.unit for parsed in attached)
    powers, rests = {multiple(unit)[0] for unit in units}, {multiple(unit)[1] for unit in units}
    rest = max(rests, default="")
    if any(powers) and rests <= {"", rest} and (not rest or multiple(f"K{rest}")[0]):
        # Flat 2B is no billion, 1.5m beside 150 may be metres, and 만원 throughout is just a unit.
        varied = len(powers) > 1 or len(attached) < distinct - words
        decimals = any("." in reading.text for parsed in attached for reading in parsed.readings.values())
        plain = varied and (rest or decimals or 3 in powers) and set(units) != {"m"}
        if known.multiples or ((plain or rest in {"$", "€", "£"}) and known.unit not in units):
            return rest, True
    for unit, count in units.most_common(1):
        plain = next(parsed.plain for parsed in attached if parsed.unit == unit)
        if CURRENCY.fullmatch(unit) or count >= (0.5 if plain else 0.8) * distinct:
            return unit, False
    return "", False


def _are_digits(counts: Counter[str], kinds: dict[str, Kind]) -> bool:
    """Whether text is mostly measurements or dates that cannot be read, such as <0.01 or 2024-W05."""

    def is_measured(cell: str) -> bool:
        if WORDY_DATE.fullmatch(cell):
            return True
        if BAND.fullmatch(cell) or not DIGITS.match(cell):
            return False
        digits, letters = sum(map(str.isdigit, cell)), sum(map(str.isalpha, cell))
        return (
            digits >= letters
            or cell[0].isalpha()
            or ((parsed := numeral(cell)) is not None and parsed.unit.isascii() and len(parsed.unit) < 6)
        )

    units = [parsed.unit for cell in counts if (parsed := numeral(cell)) and not parsed.plain]
    if len(set(units)) == len(counts):
        return False  # each number has a word of its own, as in 1 Yes and 2 No
    if "date" in kinds.values() and "category" not in kinds.values():
        return False  # dates that the user wants as text
    if all(map(is_two_years, counts)) or {cell.strip() for cell in counts} == QUARTERS_OF_FOUR:
        return False
    return (
        sum(n for cell, n in counts.items() if len(cell) < 40 and is_measured(cell.strip()))
        > 0.8 * counts.total()
    )


def _is_padded(cells: Iterable[str]) -> bool:
    """Whether every cell has as many decimals, some ending in zero."""
    fractions = {cell.strip().replace(",", ".").partition(".")[2] for cell in cells} - {""}
    return len(set(map(len, fractions))) == 1 and any(fraction.endswith("0") for fraction in fractions)


def _bare(cells: Iterable[str]) -> Literal["integer", "float"]:
    return "integer" if all(cell.lstrip("+-").isdigit() for cell in cells) else "float"


def _commonest(kinds: dict[str, Kind], counts: Counter[str], options: ReadOptions) -> Kind:
    """The kind of a column.

    Values win against text if they are half of the cells, or half of the distinct cells.
    """
    distinct = Counter[Kind](kinds.get(cell, "number") for cell in counts)
    del distinct["category"]
    kind = max(distinct, key=distinct.__getitem__) if distinct else "number"
    share = sum(count for cell, count in counts.items() if kinds.get(cell, "number") == kind)
    if 2 * share < counts.total() and 2 * distinct[kind] < len(counts):
        return "category"
    if kind == "date" and (options.dates == "none" or all(map(is_two_years, counts))):
        return "category"
    return kind


def _compact_dates(name: str, cells: Collection[str], order: str | None) -> bool:
    """Whether numbers such as 20240131 or 202401 are dates, by the column's name or by their pattern."""
    if not cells or not all(BARE.fullmatch(cell.strip()) and moment(cell, compact=True) for cell in cells):
        return False
    endings = {cell.strip()[4:] for cell in cells}
    years = {cell.strip()[:4] for cell in cells}
    if order == "ymd":
        return True
    if (
        len(years) > 1
        and {ending.lstrip(".") for ending in endings} in QUARTERS
        and not MONTH_NAME.search(name)
    ):
        return False
    if DATE_NAME.search(name):
        return True
    # Without a telling name it takes many, as one number of eight digits in thirty is a date by chance.
    # Round sums all end alike, and six digits may be the serial numbers of a year.
    days = all(len(ending) == 4 for ending in endings)
    return len(cells) >= 8 and len(endings) > 1 and (days or len(years) > 1)


def _are_months(cells: Collection[str], order: str | None) -> bool:
    """Whether cells such as Apr-15 have years: some numbers cannot be days, or the months go on in order."""
    dates = [*takewhile(lambda date: date is not None, map(short_month, cells))]
    if not cells or len(dates) < len(cells) or order in ("dmy", "mdy"):
        return False
    years, months = np.array(dates).T
    if order == "ymd" or not 1 <= years.min() <= years.max() <= 31:
        return True
    is_day_first = next(iter(cells)).strip()[0].isdigit()
    if len(cells) < 4 or (is_day_first and (np.ptp(years) == 0 or years.min() >= 28)):  # 01-Jan, or 31-Jan
        return False
    steps = np.diff(12 * years + months)
    goes_on = (steps * np.sign(np.median(steps)) > 0) & (np.abs(steps) < 12)
    passes_new_year = (goes_on & (np.diff(years) != 0)).any()
    return bool(goes_on.all() or (passes_new_year and goes_on.mean() > 0.8))


def _marks_among_text(cells: Iterable[str], known: Meaning) -> frozenset[str]:
    """The marks for missing in a column of words, but for those that are levels there."""
    levels = {cell.strip() for cell in cells} - WORDS
    marks = WORDS
    if known.level_na or (levels and len(levels & REGIONS) >= 0.8 * len(levels)):
        marks -= {"NA"}
    # A dash beside a plus is a test result, and stars beside fewer stars are a rating.
    signs = {level for level in levels if not any(map(str.isalnum, level))}
    are_missing = signs <= SIGNS and sum("*" in sign for sign in signs) < 2 and not known.level_signs
    return marks | SIGNS if are_missing else marks


def decimal_of(cells: Iterable[str]) -> str | None:
    """The mark that most of the cells need which make sense under only one."""
    return next((mark for mark, _ in _needs(cells).most_common()), None)


def _needs(cells: Iterable[str]) -> Counter[str]:
    """For each decimal mark, how many cells make sense only under it."""
    votes = Counter[str]()
    for cell in cells:
        if isinstance(cell, Typed) or not ("." in cell or "," in cell or not cell.isascii()):
            continue
        if PLAINLY_POINT.fullmatch(cell):
            votes["."] += 1
        elif (parsed := numeral(cell)) and len(parsed.readings) == 1:
            votes.update(parsed.readings.keys())
        if votes.total() == 200:
            break
    return votes


def last_resort(
    cells: Collection[str], sep: str, neighbours: set[str], conventions: Conventions
) -> str | None:
    """The decimal mark of a column whose only marks are as in 1,234 or 1.234, or None to ask the user."""
    numerals = [parsed for cell in cells if (parsed := numeral(cell))]
    doubtful = [numeral for numeral in numerals if numeral.ambiguous]
    commas = any(parsed.readings["."].thousands for parsed in doubtful)
    points = any(parsed.readings[","].thousands for parsed in doubtful)
    if not doubtful or (commas and points):
        return None if doubtful else "."
    # 869 beside 1,355 suggests 1355. As decimals, the cells with a mark would be strangely small.
    small = sorted(abs(float(parsed.readings["," if commas else "."].text)) for parsed in doubtful)
    wholes = [
        numeral.readings["."].text
        for numeral in numerals
        if len(numeral.readings) > 1 and not numeral.ambiguous
    ]
    grouped = max(100, 10 * small[len(small) // 2]) <= max(map(abs, map(float, wholes)), default=0) < 1000
    told = next(iter(neighbours)) if len(neighbours) == 1 else None
    if commas:
        return told or ("." if grouped or conventions.point or doubtful[0].unit in POINT_UNITS else None)
    if grouped:
        return "," if told == "," or (sep == ";" and not told) else None
    if sep == ";":
        return told
    return None if told == "," else "."


def orders_of(cells: Iterable[str]) -> Counter[str]:
    """For each order of day, month and year, how many cells make sense under it."""
    return Counter(order for cell in cells if (date := moment(cell)) for order in date.readings if order)


def _lone_orders(cells: Iterable[str]) -> Counter[str]:
    """The orders under which some cell makes its only sense."""
    return orders_of(cell for cell in cells if (date := moment(cell)) and len(date.readings) == 1)


def winner(votes: Counter[str]) -> str | None:
    """The choice with the most votes. Returns None for a tie."""
    best = votes.most_common(2)
    return best[0][0] if len(best) == 1 or (best and best[0][1] > best[1][1]) else None
