"""The values that pass between the stages: typed columns, and the labels of a design's columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal, NamedTuple, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
BigInts: TypeAlias = NDArray[Any]  # dtype object, holding Python integers
Selection: TypeAlias = slice | Mask | Ints

SECOND = 10**9  # dates and durations travel as whole nanoseconds
DAY = 86_400 * SECOND
CALENDAR = (-700_000, 2_900_000)  # the days from 1970 that are safely within the years 1 to 9999


@dataclass(frozen=True, slots=True)
class Numbers:
    """A numeric column: the exact sum of its float64 parts. NaN in the first part means missing.

    One part is the rule, with any stride. An int64 beyond 2^53 or a time of day takes a second,
    and a larger integer more.
    `stored` is the type that the values came in; it tells how much rounding they may carry.
    Times with a zone are in UTC, and `ahead` is how far each one's clock is ahead of that: NaN with no zone.
    """

    parts: tuple[Floats, ...]
    stored: Literal["integer", "float32", "float64"] = "float64"
    ahead: Floats | None = None

    def take(self, rows: Selection) -> "Numbers":
        ahead = None if self.ahead is None else self.ahead[rows]
        return Numbers(tuple(part[rows] for part in self.parts), self.stored, ahead)

    def on_clock(self) -> "Numbers":
        """Times as their own clock shows them."""
        if self.ahead is None:
            return self
        return Numbers((self.parts[0], sum(self.parts[1:], np.nan_to_num(self.ahead))), self.stored)

    def rounded(self) -> Floats:
        """The nearest float64 to each value."""
        return sum(self.parts[1:], self.parts[0])


@dataclass(frozen=True, slots=True, eq=False)
class Numerals(Sequence[str]):
    """Levels that are whole numbers, in rising order. They stay an array, and are spelled only on demand."""

    values: Ints

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[str]:
        return map(str, self.values.tolist())

    @overload
    def __getitem__(self, at: int) -> str: ...

    @overload
    def __getitem__(self, at: slice) -> "Numerals": ...

    def __getitem__(self, at: int | slice) -> "str | Numerals":
        return Numerals(self.values[at]) if isinstance(at, slice) else str(self.values[at])


def as_labels(numbers: Ints) -> "Labels":
    """Whole numbers as levels, to total by."""
    codes, distinct = factorized(numbers)
    return Labels(codes, Numerals(distinct))


def as_numbers(labels: "Labels") -> Ints:
    assert isinstance(labels.levels, Numerals)
    return labels.levels.values[labels.codes]


def numeral(level: str) -> int | None:
    """The int64 that `Numerals` would spell just so, if there is one."""
    if len(level) > 20 or not level.removeprefix("-").isdecimal():
        return None
    value = int(level)
    return value if str(value) == level and -(2**63) <= value < 2**63 else None


def ascending(keys: Ints) -> Ints | slice:
    """The stable order that sorts some keys, none of them negative."""
    if (keys[1:] >= keys[:-1]).all():
        return slice(None)
    return _in_order(keys, 0, int(keys.max()))[0]


def _in_order(values: Ints, low: int, high: int) -> tuple[Ints, Ints]:
    """The stable order that sorts some integers from `low` to `high`, and those in that order."""
    bits = len(values).bit_length()
    if (high - low).bit_length() + bits > 63:
        order = np.argsort(values, kind="stable")
        return order, values.take(order)
    # NumPy sorts values several times faster than it finds their order, so each takes its place along.
    packed = (values - low << bits) + np.arange(len(values))
    # A merging sort takes one sweep over values that come in a few rising runs, as merged keys do.
    packed.sort(kind="stable" if np.count_nonzero(values[1:] < values[:-1]) < 4 else None)
    return packed & (1 << bits) - 1, (packed >> bits) + low


def factorized(values: Ints) -> tuple[Ints, Ints]:
    """Each integer's place among the distinct ones, and those in rising order."""
    if not values.size:
        return values, values
    low, high = int(values.min()), int(values.max())
    if high - low > 8 * values.size:
        (order, rising), codes = _in_order(values, low, high), np.empty_like(values)
        new = np.append(True, rising[1:] != rising[:-1])
        codes[order] = np.cumsum(new) - 1
        return codes, rising[new]
    # Identifiers are mostly dense, and a table of them is several times faster than a sort.
    offsets, occurs = values - low if low else values, np.zeros(high - low + 1, bool)
    occurs[offsets] = True
    present = np.flatnonzero(occurs)
    if len(present) < len(occurs):
        places = np.empty(len(occurs), np.int64)
        places[present] = np.arange(len(present))
        offsets = places.take(offsets)
    return offsets, present + low


@dataclass(frozen=True, slots=True)
class Labels:
    """A column of categories: row i is `levels[codes[i]]`, and a code of -1 means missing.

    Levels are distinct and belong to this batch alone; some may be unused. `declared` says that their
    order is the user's own, as in a pandas Categorical or a polars Enum. `aliases`, if there are any, has
    another name for each level: the code behind a value label of Stata or SPSS.
    """

    codes: Ints
    levels: Sequence[str]
    declared: bool = False
    aliases: tuple[str, ...] = ()

    def take(self, rows: Selection) -> "Labels":
        return Labels(self.codes[rows], self.levels, self.declared, self.aliases)


Monomial: TypeAlias = tuple[str, ...]  # a product of variables, sorted: ("x", "x") is x², and () is 1
Cell: TypeAlias = tuple[tuple[str, str], ...]  # (factor, level) pairs, sorted: the rows where all hold


class Label(NamedTuple):
    """Names a column of numbers: a monomial on the rows of a cell, and zero on the others."""

    cell: Cell
    monomial: Monomial


class Family(NamedTuple):
    """Names one column for each combination of its factors' levels, whichever the data holds."""

    factors: tuple[str, ...]
    monomial: Monomial


Form: TypeAlias = Mapping[Label, Fraction]  # a column that is a linear combination of labelled ones

ONE = Label((), ())
CONSTANT = Family((), ())
UNIT: Form = {ONE: Fraction(1)}


def times(a: Monomial, b: Monomial) -> Monomial:
    """The product of two monomials."""
    return tuple(sorted(a + b))


@dataclass(frozen=True, slots=True)
class Rows:
    """A batch as the arithmetic sees it: the variables and factors from which labels make columns."""

    n: int
    variables: Mapping[str, Numbers]
    factors: Mapping[str, Labels]

    def take(self, rows: Selection) -> "Rows":
        return Rows(
            selected(rows, self.n),
            {name: column.take(rows) for name, column in self.variables.items()},
            {name: column.take(rows) for name, column in self.factors.items()},
        )

    def with_columns(self, variables: Mapping[str, Floats]) -> "Rows":
        """The same rows with more variables."""
        more = {name: Numbers((values,)) for name, values in variables.items()}
        return Rows(self.n, {**self.variables, **more}, self.factors)


def selected(rows: Selection, n: int) -> int:
    """How many of n rows a selection takes."""
    if isinstance(rows, slice):
        return len(range(n)[rows])
    return int(np.count_nonzero(rows)) if rows.dtype == bool else len(rows)
