"""Notices a number such as -999 that stands for "no value" in a table that does not say so."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sumsq.columns import Floats
from sumsq.messages import quoted

NINES = re.compile(r"-9+(\.9+)?|-?9+[789](\.9+)?|-3276[78]")
ROUND = re.compile(r"-[1-9]00+|-([78])\1+")  # codes too, but values just as often
MAX_CODES = 4  # at either end of a column
MIN_VARIED_VALUES = 5  # distinct values; a column with fewer may be the settings of an experiment


def spelt(value: float) -> str:
    """A value as a user would have typed it."""
    return f"{value:.7g}" if abs(value) < 1e6 else f"{value:.15g}"  # -99.9 may have been a float32


def looks_like_code(value: float) -> bool:
    return bool(NINES.fullmatch(spelt(value)) or ROUND.fullmatch(spelt(value)))


class Code(NamedTuple):
    """A value that looks like a code, how often it occurs, and the range of the values far from it."""

    value: float
    count: int  # type: ignore[assignment]
    low: float
    high: float

    def facts(self, column: str) -> dict[str, str | int]:
        ends = {"low": spelt(self.low), "high": spelt(self.high)}
        return {"column": quoted(column), "code": spelt(self.value), "count": self.count, **ends}


@dataclass(frozen=True, slots=True)
class Extremes:
    """One column's lowest and highest values that look like codes, and the range of all its others."""

    counts: Mapping[float, int] = field(default_factory=dict)
    low: float = math.inf
    high: float = -math.inf
    distinct_values: frozenset[float] = frozenset()  # of the others

    @classmethod
    def of(cls, values: Floats, is_varied: bool = False) -> "Extremes":
        """The extremes of some values. `is_varied` says that other rows have shown enough distinct values."""
        counts, ends = dict[float, int](), list[float]()
        for extreme in (np.fmin, np.fmax):
            for _ in range(MAX_CODES + 1):
                if not looks_like_code(end := float(extreme.reduce(values, initial=np.nan))):
                    break
                others = values[values != end]
                counts[end], values = len(values) - len(others), others
            ends += [] if math.isnan(end) else [end]
        distinct = set[float]()
        for stretch in () if is_varied else (values[:100], values):
            if len(distinct) < MIN_VARIED_VALUES:  # without the counts, `unique` loads numpy.ma
                distinct.update(
                    np.unique(stretch[np.isfinite(stretch)], return_counts=True)[0][
                        :MIN_VARIED_VALUES
                    ].tolist()
                )
        return cls(counts, min(ends, default=math.inf), max(ends, default=-math.inf), frozenset(distinct))

    @classmethod
    def within(cls, values: Floats, low: float, high: float) -> "Extremes":
        """As `of`, for values whose range is known. Mostly that shows that there is no code."""
        if looks_like_code(low) or looks_like_code(high):
            return cls.of(values)
        return cls({}, low, high, frozenset((low, high)))

    def __add__(self, other: "Extremes") -> "Extremes":
        counts = Counter(self.counts) + Counter(other.counts) if other.counts else self.counts
        distinct = self.distinct_values if self.is_varied else self.distinct_values | other.distinct_values
        return Extremes(counts, min(self.low, other.low), max(self.high, other.high), distinct)

    @property
    def is_varied(self) -> bool:
        return len(self.distinct_values) >= MIN_VARIED_VALUES

    def codes(self) -> Iterator[Code]:
        """The values that look like codes and lie far from all others."""
        low, high = self.low, self.high
        for code in sorted(self.counts, key=abs) if low <= high else ():
            if self._is_far(code, low, high):
                yield Code(code, self.counts[code], low, high)
            else:
                low, high = min(low, code), max(high, code)

    def _is_far(self, code: float, low: float, high: float) -> bool:
        """Whether a code is too far from the other values, `low` to `high`, to be one of them."""
        gap, spread = max(low - code, code - high), high - low
        if code > 0:
            return spread > 0 and gap > 3 * spread  # a top code lies near the values below it
        if NINES.fullmatch(spelt(code)):
            return low >= 0 or (code < -10 and gap > spread)
        return self.is_varied and gap > (spread / 20 if low >= 0 else 2 * spread)
