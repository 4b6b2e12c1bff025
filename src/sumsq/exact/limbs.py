"""Big integers held in int64 arrays: what both kernels return, and how sums for many keys are kept."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sumsq.columns import BigInts, Floats, Ints, Mask, Selection
from sumsq.exact.rational import Exact

BITS = 23  # of a limb, and of a digit in the compiled kernel


def integers(limbs: Ints, bits: int) -> BigInts:
    """Σ limbs[t]·2^(bits·t) as Python integers."""
    if limbs.size < 512 or limbs.dtype == object:
        weights = np.array([1 << bits * t for t in range(len(limbs))], dtype=object)
        return np.asarray(np.dot(limbs.T.astype(object), weights).T, dtype=object)
    # Pack the limbs into two's-complement words, so that each integer is made by one call.
    digits = carried(limbs, bits).reshape(-1, limbs[0].size)
    words = np.zeros((bits * (len(digits) - 1) // 64 + 2, digits.shape[1]), dtype="<i8")
    for t, digit in enumerate(digits):
        word, shift = divmod(bits * t, 64)
        words[word] |= digit << shift
        words[word + 1] |= digit >> min(64 - shift, 63)
    return from_words(np.ascontiguousarray(words.T)).reshape(limbs.shape[1:])


def from_words(words: Ints) -> BigInts:
    """A Python integer from each row of two's-complement words, the lowest first."""
    packed, make = words.view(f"V{8 * words.shape[1]}").ravel().tolist(), int.from_bytes
    return np.fromiter([make(number, "little", signed=True) for number in packed], object, len(packed))


def carried(limbs: Ints, bits: int) -> Ints:
    """The same numbers with each limb in [0, 2^bits), but for the last, which is signed and no larger."""
    mask, digits = (1 << bits) - 1, np.empty((len(limbs) + 64 // bits + 1, *limbs.shape[1:]), np.int64)
    digits[0], t = limbs[0], 0
    while t + 1 < len(limbs) or max(digits[t].max(initial=0), -digits[t].min(initial=0)) > mask:
        np.right_shift(digits[t], bits, out=digits[t + 1, ...])
        digits[t] &= mask
        t += 1
        if t < len(limbs):
            digits[t] += limbs[t]
    return digits[: t + 1]


def balanced(limbs: Ints) -> Ints:
    """The same numbers with each limb within ±2^(BITS − 1), so that a small one of either sign has few."""
    half, digits = 1 << BITS - 1, np.empty((len(limbs) + 3, *limbs.shape[1:]), np.int64)
    carry, t = np.zeros(limbs.shape[1:], np.int64), 0
    while t < len(limbs) or carry.any():
        if t < len(limbs):
            carry += limbs[t]
        carry += half
        np.bitwise_and(carry, 2 * half - 1, out=digits[t])
        digits[t] -= half
        carry >>= BITS
        t += 1
    return digits[:t]


def times_power(limb: Ints, exponent: int) -> Floats:
    """limb·2^exponent. Multiplying is several times quicker than ldexp, where the power is itself a float."""
    values = limb.astype(np.float64)
    return np.multiply(values, 2.0**exponent, values) if abs(exponent) < 1000 else np.ldexp(values, exponent)


def scaled(values: BigInts, left: Sequence[int], right: Sequence[int]) -> Exact:
    """The matrix of values[i, j]·2^(left[i] + right[j])."""
    exponents = np.add.outer(left, right)
    lowest = min(int(exponents.min()), 0)
    return Exact(values << (exponents - lowest).astype(object), 1 << -lowest)


@dataclass(frozen=True, slots=True)
class Limbs:
    """One exact number for each key: Σ limbs[t, key]·2^(BITS·(lowest + t)).

    All limbs lie on one grid, so numbers add limb by limb. Each starts below 2^23, which leaves room
    for 2^40 additions with no carry.
    """

    limbs: Ints
    lowest: int

    @classmethod
    def of(cls, totals: Ints, exponent: int) -> "Limbs":
        """From totals of digits, the lowest of which counts units of 2^exponent."""
        lowest, shift = divmod(exponent, BITS)
        limbs = carried(totals, BITS)
        if shift:
            limbs = carried(limbs << shift, BITS)
        first = int(limbs.any(axis=1).argmax())
        return cls(limbs[first:].copy() if first else limbs, lowest + first)

    @classmethod
    def of_integers(cls, values: Ints, exponent: int) -> "Limbs":
        """values·2^exponent. The top limb is not carried, so the result is for adding to others."""
        lowest, shift = divmod(exponent, BITS)
        rest = values >> BITS - shift
        low = (values & (1 << BITS - shift) - 1) << shift
        return cls(np.array([low, rest & (1 << BITS) - 1, rest >> BITS]), lowest)

    def trimmed(self) -> "Limbs":
        """The same numbers in the fewest limbs, which are balanced."""
        if (
            len(self.limbs) == 1
            and max(self.limbs.max(initial=0), -self.limbs.min(initial=0)) < 1 << BITS - 1
        ):
            return self
        digits = balanced(self.limbs)
        first, last = 0, len(digits) - 1
        while last and not digits[last].any():
            last -= 1
        while first < last and not digits[first].any():
            first += 1
        return Limbs(digits[first : last + 1], self.lowest + first)

    def scaled_floats(self) -> tuple[Floats, int]:
        """Trimmed numbers as values·2^exponent, where the values cannot overflow."""
        total = self.limbs[0].astype(np.float64)
        for limb in self.limbs[1:]:
            total *= 2.0**-BITS
            total += limb
        return total, BITS * (self.lowest + len(self.limbs) - 1)

    def exponent(self) -> int:
        """The exponent of a power of two above the size of every trimmed number."""
        return BITS * (self.lowest + len(self.limbs) - 1) + int(np.abs(self.limbs[-1]).max()).bit_length()

    def rounded(self, exponent: int) -> "Limbs":
        """Trimmed numbers, to the nearest multiple of 2^exponent."""
        lowest, shift = divmod(exponent, BITS)
        if lowest < self.lowest:
            return self
        limbs = self.limbs[lowest - self.lowest :].copy()
        limbs[0] = limbs[0] + (1 << shift >> 1) >> shift << shift
        return Limbs(limbs, lowest)

    def nonzero(self) -> Mask:
        return np.asarray(balanced(self.limbs).any(axis=0))

    def floats(self) -> Floats:
        """Convert each number to float64, to within a few ulps. The bits depend on the number alone."""
        total = np.zeros(self.limbs.shape[1])
        for t, limb in reversed(list(enumerate(carried(self.limbs, BITS), self.lowest))):
            total += times_power(limb, BITS * t)
        return total

    def take(self, keys: Selection) -> "Limbs":
        if isinstance(keys, slice):
            return Limbs(np.ascontiguousarray(self.limbs[:, keys]), self.lowest)
        return Limbs(
            self.limbs.take(np.flatnonzero(keys) if keys.dtype == bool else keys, axis=1), self.lowest
        )

    def __neg__(self) -> "Limbs":
        return Limbs(-self.limbs, self.lowest)

    def merged(self, other: "Limbs", places: Ints, count: int) -> "Limbs":
        """The sum over `count` keys: ours come first, and the other's are at `places`."""
        lowest = min(self.lowest, other.lowest)
        ours, theirs = self.lowest - lowest, other.lowest - lowest
        limbs = np.zeros((max(ours + len(self.limbs), theirs + len(other.limbs)), count), np.int64)
        limbs[ours : ours + len(self.limbs), : self.limbs.shape[1]] = self.limbs
        for t, limb in enumerate(other.limbs, theirs):
            limbs[t, places] += limb
        return Limbs(limbs, lowest)


def added(parts: Sequence[tuple[Limbs, Ints | slice]], count: int) -> Limbs:
    """The sum over `count` keys of some numbers, each at its place. Places may repeat."""
    lowest = min(part.lowest for part, _ in parts)
    limbs = np.zeros((max(part.lowest + len(part.limbs) for part, _ in parts) - lowest, count), np.int64)
    for part, places in parts:
        rows = limbs[part.lowest - lowest :][: len(part.limbs)]
        if isinstance(places, slice):
            rows[:, places] += part.limbs
        else:
            for total, limb in zip(rows, part.limbs, strict=True):
                np.add.at(total, places, limb)
    return Limbs(limbs, lowest)


def table(columns: Sequence[Limbs], keys: slice | Ints = slice(None)) -> Exact:
    """A matrix with a row for each of the chosen keys. Its denominator does not depend on the choice."""
    lowest = min(0, *(column.lowest for column in columns))
    made = [integers(column.limbs[:, keys], BITS) << BITS * (column.lowest - lowest) for column in columns]
    return Exact(np.stack(made, axis=1), 1 << -BITS * lowest)
