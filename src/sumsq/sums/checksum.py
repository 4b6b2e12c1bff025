"""A checksum of rows in their order, by which a later pass knows that it reads what the first one did.

Each value becomes a 64-bit word h. A column's checksum is Σ h_i·r^i modulo 2^64, which adds across batches
however the rows are cut. `words` says how, in NumPy.
"""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from sumsq.columns import Ints, Labels, Numerals, Rows, numeral
from sumsq.sums import engine
from sumsq.sums.words import MODULUS, RADIX


@dataclass(frozen=True)
class Checksum:
    """The checksum of each column of some rows."""

    n: int = 0
    columns: Mapping[tuple[str, str], int] = field(default_factory=dict)  # by kind and name
    any_order: int | None = None  # of whole rows, for a source that may give them in another order each time

    def __add__(self, later: "Checksum") -> "Checksum":
        columns, scale = dict(self.columns), pow(RADIX, self.n, MODULUS)
        for name, total in later.columns.items():
            columns[name] = (columns.get(name, 0) + scale * total) % MODULUS
        unordered = [side.any_order for side in (self, later) if side.any_order is not None]
        return Checksum(self.n + later.n, columns, sum(unordered) % MODULUS if unordered else None)


def checksum(rows: Rows, known: Mapping[str, int] | None = None) -> Checksum:
    """The checksum of some rows. `known` has those of any variables that a kernel has just swept."""
    if not rows.n:
        return Checksum()
    totals = dict(known or {})
    if others := [name for name in rows.variables if name not in totals]:
        computed = engine.checksums([rows.variables[name].rounded() for name in others])
        totals.update(zip(others, computed, strict=True))
    numbers = {("variable", name): totals[name] for name in rows.variables}
    labels = {("factor", name): of_labels(column) for name, column in rows.factors.items()}
    return Checksum(rows.n, numbers | labels)


def of_labels(column: Labels) -> int:
    """The checksum of a category, in which each level's hash counts as a float and 0 stands for missing."""
    return engine.checksums([np.append((_hashes(column) >> np.uint64(12)) + 1.0, 0).take(column.codes)])[0]


def short_hashes(columns: Sequence[Labels]) -> Ints:
    """A hash of 22 bits for each row's combination of levels, none of which is missing."""
    mixed = _mixed(len(columns[0].codes), (_hashes(column).take(column.codes) for column in columns))
    return (mixed >> np.uint64(42)).astype(np.int64)


def of_any_order(rows: Rows, columns: Iterable[tuple[str, str]]) -> int:
    """The total of a hash of each row, over the columns of a checksum."""
    words = (
        (rows.variables[name].rounded() + 0.0).view(np.uint64)
        if kind == "variable"
        else _hashes(rows.factors[name]).take(rows.factors[name].codes)
        for kind, name in sorted(columns)
    )
    return int(_mixed(rows.n, words).sum()) if rows.n else 0


def _mixed(n: int, columns: Iterable[NDArray[np.uint64]]) -> NDArray[np.uint64]:
    """Hash each of n rows from its word in every column."""
    mixed = np.zeros(n, np.uint64)
    for words in columns:
        mixed += words
        for _ in range(2):  # so that every bit of a word bears on every other
            mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(RADIX)
    return mixed


def _hashes(column: Labels) -> NDArray[np.uint64]:
    """A hash of each level of a column, which is the same for a number as for its text."""
    if isinstance(column.levels, Numerals):
        values = column.levels.values
    else:
        values = np.fromiter(map(_number, column.levels), np.int64, len(column.levels))
    return values.view(np.uint64) * np.uint64(RADIX)


def _number(level: str) -> int:
    """A level's value if it is a whole number, and otherwise a hash of its text."""
    value = numeral(level)
    return zlib.crc32(level.encode(errors="surrogatepass")) if value is None else value
