"""Numbers that read the same in a note and in a table."""

import math
import re

UNDEFINED = "–"


def figure(value: float, digits: int = 6) -> str:
    """A number to at most `digits` significant digits, with an exponent only where zeros would crowd it."""
    if math.isnan(value):
        return UNDEFINED
    text = f"{value + 0.0:.{digits}g}"
    if "e" in text and 1 <= abs(value) < 10 ** max(digits, 9):
        return f"{value if digits >= 6 else float(text):.0f}"  # padding would pass for digits
    return re.sub(r"e\+?(-?)0*", r"e\1", text)


def probability(p: float) -> str:
    """A p-value: to three or four decimals, or to two digits when it is tiny."""
    if math.isnan(p):
        return UNDEFINED
    return "<1e-16" if p < 1e-16 else f"{p:.3f}" if p >= 0.001 else figure(p, 2) if p < 1e-4 else f"{p:.4f}"


def equals_probability(p: float) -> str:
    """A p-value with the sign that goes before it: "= 0.032", or "< 1e-16"."""
    return probability(p).replace("<", "< ") if p < 1e-16 else f"= {probability(p)}"
