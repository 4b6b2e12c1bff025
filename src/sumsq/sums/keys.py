"""The combinations of levels that rows have, as integer codes. Text is touched once a level, at most."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import TypeAlias

import numpy as np

from sumsq.columns import Ints, Labels, Numerals, Rows, Selection, factorized, numeral

Key: TypeAlias = tuple[str, ...]  # one level of each factor


@dataclass(frozen=True, eq=False)
class Keys(Mapping[Key, int]):
    """Distinct combinations of levels, each with its place: key i is row i of the columns."""

    columns: tuple[Labels, ...] = ()
    count: int = 0

    @classmethod
    def of(cls, rows: Rows, factors: Sequence[str]) -> tuple[Ints, "Keys"]:
        """Number the combinations that occur, in the order of their codes: each row's place, and the keys."""
        return cls.among([rows.factors[name] for name in factors], rows.n)

    @classmethod
    def among(cls, columns: Sequence[Labels], n: int) -> tuple[Ints, "Keys"]:
        """Number the combinations of levels in some columns of n rows, none of which is missing.

        Returns each row's number, and the keys.
        """
        if not columns:
            return np.zeros(n, np.int64), cls((), 1)
        places, present = factorized(columns[0].codes)
        key_codes = [present]
        for column in columns[1:]:
            places, present = factorized(places * len(column.levels) + column.codes)
            earlier = present // max(len(column.levels), 1)
            key_codes = [
                *(codes.take(earlier) for codes in key_codes),
                present - earlier * len(column.levels),
            ]
        kept = (Labels(codes, column.levels) for codes, column in zip(key_codes, columns, strict=True))
        return places, cls(tuple(kept), len(present))

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Key]:
        texts = [picked(column.levels, column.codes) for column in self.columns]
        return zip(*texts, strict=True) if texts else repeat((), self.count)

    def __getitem__(self, key: Key) -> int:
        return self._places[key]

    @cached_property
    def _places(self) -> dict[Key, int]:
        return {key: place for place, key in enumerate(self)}

    def take(self, places: Selection) -> "Keys":
        """Some of the keys, with no trace of the others' levels."""
        columns = tuple(compacted(column.take(places)) for column in self.columns)
        return Keys(columns, len(np.arange(self.count)[places]))

    def union(self, other: "Keys") -> tuple["Keys", Ints, Ints]:
        """Join two sets of keys.

        Returns all the keys, and the places among them of ours and of the other's.
        """
        places, keys = Keys.among(list(map(stacked, self.columns, other.columns)), len(self) + len(other))
        return keys, places[: len(self)], places[len(self) :]

    def find(self, columns: Sequence[Labels]) -> Ints:
        """The place of each row's key; −1 for one that is not here."""
        if not self.count:
            return np.full(len(columns[0].codes), -1, np.int64)
        places, (tree, order) = np.zeros(1, np.int64), self._tree
        for index, column, pairs in zip(self._indices, columns, tree, strict=True):
            codes = index.find(column.levels)
            if len(columns) == 1:
                return order.take(search(pairs, codes)).take(column.codes)
            codes = codes.take(column.codes)
            places = search(pairs, np.where(codes < 0, -1, places * len(index.levels) + codes))
        return order.take(places)

    @cached_property
    def _indices(self) -> list["LevelIndex"]:
        return [LevelIndex(column.levels) for column in self.columns]

    @cached_property
    def _tree(self) -> tuple[list[Ints], Ints]:
        """A tree to look keys up in, one column at a time, and the key at each of its leaves.

        Each level has the rising pairs of a place in the level before and a code of the next column.
        """
        places, pairs = np.zeros(self.count, np.int64), []
        for column in self.columns:
            places, present = factorized(places * len(column.levels) + column.codes)
            pairs.append(present)
        order = np.full(self.count + 1, -1, np.int64)
        order[places] = np.arange(self.count)
        return pairs, order

    def sorted(self) -> tuple["Keys", Ints]:
        """The keys in an order that depends on nothing but what they are, and each one's former place."""
        if all(isinstance(column.levels, Numerals) for column in self.columns):  # `among` has sorted them
            return self, np.arange(self.count)
        places, keys = Keys.among(list(map(in_order, self.take(slice(None)).columns)), self.count)
        order = np.empty_like(places)
        order[places] = np.arange(self.count)
        return keys, order


@dataclass(frozen=True, eq=False)
class LevelIndex:
    """Looks levels up among some others."""

    levels: Sequence[str]

    @cached_property
    def _places(self) -> dict[str, int]:
        return dict(zip(self.levels, range(len(self.levels)), strict=True))

    def find(self, levels: Sequence[str]) -> Ints:
        """Find the place of each of some levels; −1 for one that is not here."""
        if isinstance(self.levels, Numerals) and isinstance(levels, Numerals):
            return search(self.levels.values, levels.values)
        return np.fromiter(map(self._places.get, levels, repeat(-1)), np.int64, len(levels))


def search(rising: Ints, values: Ints) -> Ints:
    """The place of each value among distinct ones; −1 for one that is not there."""
    if not len(rising):
        return np.full(len(values), -1, np.int64)
    low, high = int(rising[0]), int(rising[-1])
    if high - low < 4 * len(values):
        table = np.full(high - low + 1, -1, np.int64)
        table[rising - low] = np.arange(len(rising))
        return np.where((low <= values) & (values <= high), table.take(values - low, mode="clip"), -1)
    places = np.searchsorted(rising, values)
    return np.where(rising.take(places, mode="clip") == values, places, -1)


def picked(levels: Sequence[str], codes: Ints) -> tuple[str, ...]:
    """The levels with these codes, as text."""
    if isinstance(levels, Numerals):
        return tuple(map(str, levels.values[codes].tolist()))
    return tuple(map(levels.__getitem__, codes.tolist()))


def compacted(column: Labels) -> Labels:
    """A column with no missing value, over just the levels that it has."""
    (codes, used), levels = factorized(column.codes), column.levels
    return Labels(
        codes, Numerals(levels.values[used]) if isinstance(levels, Numerals) else picked(levels, used)
    )


def stacked(first: Labels, second: Labels) -> Labels:
    """Put one column after another, over the levels of both."""
    if isinstance(first.levels, Numerals) and isinstance(second.levels, Numerals):
        places, values = factorized(np.concatenate([first.levels.values, second.levels.values]))
        codes = places.take(first.codes), places[len(first.levels) :].take(second.codes)
        return Labels(np.concatenate(codes), Numerals(values))
    places = LevelIndex(first.levels).find(second.levels)
    new = np.flatnonzero(places < 0)
    places[new] = len(first.levels) + np.arange(len(new))
    levels = (*first.levels, *picked(second.levels, new))
    return Labels(np.concatenate([first.codes, places.take(second.codes)]), levels)


def in_order(column: Labels) -> Labels:
    """The same column with its levels sorted: by value if all are whole numbers, and else as text."""
    levels = column.levels
    if isinstance(levels, Numerals):
        return column
    if all(numeral(level) is not None for level in levels):
        places, values = factorized(np.fromiter(map(int, levels), np.int64, len(levels)))
        return Labels(places.take(column.codes), Numerals(values))
    texts = tuple(sorted(levels))
    return Labels(LevelIndex(texts).find(levels).take(column.codes), texts)
