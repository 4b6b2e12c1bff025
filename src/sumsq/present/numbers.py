"""Numbers and text as a reader sees them."""

import math
import re
from collections.abc import Sequence

from sumsq.messages import figure, printable, width

COLUMNS = 80  # of a terminal
DIFFERENCES = ("aic", "bic", "log_likelihood")  # the measures of which only differences matter


def separated(text: str) -> str:
    """A figure with commas between its thousands."""
    return re.sub(r"^(-?)(\d{4,})", lambda match: f"{match[1]}{int(match[2]):,}", text)


def last_place(value: float, digits: int) -> int:
    """The power of ten at which a value ends, when it is rounded to so many significant digits."""
    return int(f"{value:.{digits - 1}e}".partition("e")[2]) - digits + 1


def to_place(value: float, place: int) -> str:
    """A number written out to the digit for 10^place, zeros and all, with its thousands separated.

    Whole digits are never rounded away. A very large or very small number gets an exponent.

    >>> to_place(12345.678, -1), to_place(2, -2), to_place(12345.678, 3), to_place(1.25e-9, -11)
    ('12,345.7', '2.00', '12,346', '1.25e-9')
    """
    if not math.isfinite(value):
        return figure(value)
    if not value:
        return f"{0:.{-place if -10 < place < 0 else 0}f}"
    lead = last_place(value, 17) + 16
    if -6 <= lead < 12:
        return f"{value:,.{max(-place, 0)}f}"
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{value:.{max(lead - place, 0)}e}")


def to_error(value: float, error: float, least: int = 2, most: int = 15) -> str:
    """A number to the third digit of its standard error, but with `least` to `most` significant digits.

    >>> to_error(38.36258103, 3.308), to_error(0.4465226047, 0.04783), to_error(0.00031, 3.308)
    ('38.36', '0.4465', '0.00031')
    """
    if not (0 < error < math.inf and math.isfinite(value)):
        return separated(figure(value, min(most, 10 if error == 0 else 6)))
    place = last_place(error, 3)
    if value:
        place = max(min(place, last_place(value, least)), last_place(value, most))
    return to_place(value, place)


def statistic(t: float) -> str:
    """A t statistic: to two decimals, or to three digits when it is huge."""
    return f"{t:.2f}" if abs(t) < 1000 else to_place(t, last_place(t, 3)) if math.isfinite(t) else figure(t)


def published_probability(p: float) -> str:
    """A p-value as a journal prints it."""
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def resolving(value: float, scale: float, least: int = 4) -> int:
    """The significant digits that show a value to about a hundredth of `scale`."""
    if not (value and scale and math.isfinite(value) and math.isfinite(scale)):
        return least
    return min(max(least, math.floor(math.log10(abs(value))) - math.floor(math.log10(abs(scale))) + 2), 17)


def measure(name: str, value: float, digits: int, scale: float = math.nan) -> str:
    """A measure of a fit to so many digits, or to more where its neighbours are within `scale` of it.

    An R² just short of 1 must not read as a perfect fit.
    """
    if not (value and math.isfinite(value)):
        return figure(value)
    if name in DIFFERENCES:
        return f"{value:z,.1f}"
    digits = min(resolving(value, 1 - value if name.endswith("r2") else scale, digits), max(digits, 12))
    return to_place(value, last_place(value, digits))


def padded(text: str, columns: int, right: bool = False) -> str:
    """Text with spaces after it, or before it, up to a width in a terminal."""
    gap = " " * (columns - width(text))
    return gap + text if right else text + gap


def at_the_point(text: str) -> tuple[str, str]:
    """A figure cut in two after its last whole digit. Text that is no figure stays in the first part."""
    whole = re.match(r"[(\[]?(< ?)?-?(\d[\d,]*|(?=\.\d))", text)
    return (whole[0], text[whole.end() :]) if whole else (text, "")


def hang(text: str) -> float:
    """How far a figure goes on past its whole digits, in digits' widths. In print a point is half as wide."""
    rest = at_the_point(text)[1]
    return len(rest) - sum(map(rest.count, ".-)]")) / 2


def on_the_point(figures: Sequence[str]) -> list[str]:
    """Figures padded so that their decimal points line up. A word among them is set flush right."""
    halves = {text: at_the_point(text) for text in figures if not text[:1].isalpha()}
    before, after = (max((width(half[side]) for half in halves.values()), default=0) for side in (0, 1))
    lined = {text: padded(a, before, right=True) + padded(b, after) for text, (a, b) in halves.items()}
    room = max([before + after, *map(width, figures)])
    return [padded(lined.get(text, text), room, right=True) for text in figures]


def wrapped(
    words: Sequence[str], columns: int, first: str = "", indent: str = "", joint: str = " "
) -> list[str]:
    """Words filled into lines by their width in a terminal. A word longer than a line is cut."""
    lines, used = [first], width(first)
    for place, word in enumerate(map(printable, words)):
        needed = width(word)
        if place and used + 2 * len(joint) - 1 + needed > columns:
            lines[-1] += joint.rstrip()
            lines.append(indent)
            used = width(indent)
        elif place:
            lines[-1], used = lines[-1] + joint, used + len(joint)
        if used + needed <= columns:
            lines[-1], used = lines[-1] + word, used + needed
            continue
        for letter in word:
            if width(lines[-1] + letter) > columns:
                lines.append(indent)
            lines[-1] += letter
        used = width(lines[-1])
    return lines


def runs(places: Sequence[int], widths: Sequence[float], room: float) -> list[list[int]]:
    """Fill some columns into runs that are no wider than the room, or else have one column."""
    filled, used = list[list[int]](), math.inf
    for j in places:
        if used + widths[j] > room:
            filled.append([])
            used = 0
        filled[-1].append(j)
        used += widths[j]
    return filled


def degrees(df: float) -> str:
    """Degrees of freedom, which may be fractional or infinite."""
    return "∞" if df == math.inf else separated(figure(round(df, 1), 15))
