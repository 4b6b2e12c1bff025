"""One fixed effect, absorbed with no dummies: taking each level's mean off its rows turns Z'Z into

    Z'Z − Σ_g s_g·s_g' / W_g

where s_g is the level's total of the columns, and W_g its total weight.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from sumsq.columns import ONE, Floats, Ints, Label, Labels, Mask
from sumsq.sums import Exact, Keyed, Sums

CHUNK = 1 << 18  # totals that are Python integers at any one time
EXACT_BITS = 1 << 12  # of the common denominator of the W_g, up to which the means are exact
MEAN_BITS = 320  # of the means beyond that
FLOOR = 2.0**-200  # the relative rounding that such means leave in a column, with room to spare


@dataclass(frozen=True, eq=False)
class Absorbed:
    name: str
    totals: Keyed
    sizes: Keyed  # with the keys in the same order

    @cached_property
    def kept(self) -> Mask:
        """Which levels have more than one row. A singleton's effect fits it perfectly: it tells nothing."""
        return self.sizes[ONE].floats() > 1

    @cached_property
    def count(self) -> int:
        return int(self.kept.sum())

    @property
    def singletons(self) -> int:
        return len(self.totals) - self.count

    @cached_property
    def weights(self) -> Floats:
        return self.totals[ONE].floats()

    def places(self, labels: Labels) -> Ints:
        """Each row's level among `totals`; −1 for one that was not fitted."""
        found = np.array([self.totals.keys.get((level,), -1) for level in labels.levels], np.int64)
        return np.where((found >= 0) & self.kept[found], found, -1)[labels.codes]

    def _chunks(self, labels: Sequence[Label], places: Ints) -> Iterator[Exact]:
        step = max(1, CHUNK // len(labels))
        return (self.totals.table(labels, places[at : at + step]) for at in range(0, len(places), step))

    @cached_property
    def _by_weight(self) -> list[tuple[Fraction, Ints]] | None:
        """The levels that share each total weight, unless there are too many totals to work with exactly."""
        weights = self.totals.table([ONE])
        sharing: dict[int, list[int]] = {}
        for place, weight in enumerate(weights.numerators[:, 0].tolist()):
            sharing.setdefault(weight, []).append(place)
        common = 1
        for weight in sharing:
            common = math.lcm(common, weight)
            if common.bit_length() > EXACT_BITS:
                return None
        return [(Fraction(weight, weights.denominator), np.array(at)) for weight, at in sharing.items()]

    @property
    def is_exact(self) -> bool:
        return self._by_weight is not None

    def within(self, sums: Sums) -> Sums:
        """The sums of the columns less their means at each level."""
        labels, left = sums.left, sums.values
        if self._by_weight is not None:
            for weight, places in self._by_weight:
                for s in self._chunks(labels, places):
                    left -= (s.T @ s) * (1 / weight)
            return Sums(labels, labels, left)
        # Σ w(z − m)(z − m)' holds for any m, so it stays a Gram matrix, and m's error enters only squared.
        for s in self._chunks([ONE, *labels], np.arange(len(self.totals))):
            weights, s = s[:, :1], s[:, 1:]
            means = quotient(s, weights, self._bits)
            left -= means.T @ s + (s - means * weights).T @ means
        return Sums(labels, labels, left)

    @cached_property
    def _bits(self) -> int:
        return MEAN_BITS + int(self.totals.table([ONE]).numerators.max()).bit_length()

    def means(self, labels: Sequence[Label], matrix: Exact, places: Ints) -> Iterator[Exact]:
        """The mean of Z·matrix at the chosen levels, some at a time."""
        for s in self._chunks([ONE, *labels], places):
            yield quotient(s[:, 1:] @ matrix, s[:, :1], self._bits)

    def lone(self, labels: Sequence[Label]) -> Sums:
        """What the singletons add to the sums between some labels."""
        total = Exact.zeros(len(labels), len(labels))
        for s in self._chunks([ONE, *labels], np.flatnonzero(~self.kept)):
            total += quotient(s[:, 1:], s[:, :1], self._bits).T @ s[:, 1:]
        return Sums(tuple(labels), tuple(labels), total)


def quotient(values: Exact, weights: Exact, bits: int) -> Exact:
    """Each row over its weight, with `bits` more places."""
    above = (values.numerators * weights.denominator << bits) // weights.numerators
    return Exact(above, values.denominator << bits)
