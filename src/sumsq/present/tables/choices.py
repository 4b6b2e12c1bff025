"""The options of `compare`: its figures, its digits and stars, and the author's own rows and notes."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Self

from sumsq.messages import SumsqError, quoted, suggestion
from sumsq.present.numbers import DIFFERENCES, last_place, measure, to_place

USUAL_LEVELS = (0.05, 0.01, 0.001)
MAX_DECIMALS = 10  # beyond which a small figure gets an exponent


def among(option: str, given: Any, choices: Sequence[str]) -> tuple[str, ...]:
    """One name or several, each of which must be one of some choices."""
    names = texts_of(given)
    for name in names:
        if name not in choices:
            raise SumsqError.of(
                "compare.error.no_figure", option=option, name=quoted(name), remedy=suggestion(name, choices)
            )
    return tuple(dict.fromkeys(names))


def texts_of(given: Any) -> list[str]:
    """No text, one, or several."""
    if given is None or given is False:
        return []
    return (
        list(map(str, given)) if isinstance(given, Iterable) and not isinstance(given, str) else [str(given)]
    )


def own_rows(rows: Any, count: int) -> dict[str, list[Any] | None]:
    """The author's rows, each with a value for every model. One value serves for all."""
    if not isinstance(rows, Mapping | None):
        raise SumsqError.of("compare.error.rows")
    checked: dict[str, list[Any] | None] = {}
    for label, cells in (rows or {}).items():
        is_one = isinstance(cells, str) or not isinstance(cells, Iterable)
        checked[str(label)] = values = None if cells is None else [cells] * count if is_one else list(cells)
        if values is not None and len(values) != count:
            raise SumsqError.of(
                "compare.error.row_length", label=quoted(str(label)), cells=len(values), fits=count
            )
    return checked


def star_levels(stars: Any) -> dict[str, float]:
    """Each mark with the p-value below which it is given, from the weakest to the strongest."""
    if stars is None or isinstance(stars, bool):
        stars = USUAL_LEVELS if stars else ()
    given = (
        stars.values() if isinstance(stars, Mapping) else stars if isinstance(stars, Iterable) else [stars]
    )
    levels = list(given)
    if not all(isinstance(p, Real) and 0 < float(p) < 1 for p in levels) or len(set(levels)) < len(levels):
        raise SumsqError.of("compare.error.stars", value=quoted(str(stars)))
    if isinstance(stars, Mapping):
        return {str(mark): float(stars[mark]) for mark in sorted(stars, key=stars.__getitem__, reverse=True)}
    return {"*" * count: float(p) for count, p in enumerate(sorted(levels, reverse=True), 1)}


@dataclass(frozen=True)
class Precision:
    """Significant digits, or else decimal places."""

    digits: int
    decimals: int | None

    @classmethod
    def of(cls, digits: Any, decimals: Any, usual_decimals: int | None) -> Self:
        if digits is not None and decimals is not None:
            raise SumsqError.of("compare.error.digits_and_decimals")
        for option, value, least in ("digits", digits, 1), ("decimals", decimals, 0):
            if value is not None and not (isinstance(value, Integral) and least <= int(value) <= 17):
                raise SumsqError.of(
                    "compare.error.digits", option=option, value=quoted(str(value)), least=least
                )
        if digits is not None:
            return cls(int(digits), None)
        return cls(4, usual_decimals if decimals is None else int(decimals))

    def for_term(self, estimate: float, error: float) -> Self:
        """The precision of an estimate and its error. Both get more decimals if either would round to 0."""
        if self.decimals is None:
            return self
        lost = [size for size in (abs(estimate), error) if 0 < size <= 10**-self.decimals / 2]
        return replace(self, decimals=max((-last_place(size, 1) for size in lost), default=self.decimals))

    def __call__(self, value: float, error: float = math.nan, name: str = "") -> str:
        """A figure. Significant digits are added until they reach the second digit of any error."""
        if self.decimals is None or not abs(value) < 1e15 or name in DIFFERENCES:
            return measure(name, value, self.digits, error)
        if self.decimals > MAX_DECIMALS:
            return to_place(value, -self.decimals)
        return f"{value:z,.{self.decimals}f}"
