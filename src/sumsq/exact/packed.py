"""A large matrix of rationals that stays in machine words until its Python integers are asked for."""

from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sumsq.columns import BigInts, Floats, Ints
from sumsq.exact.limbs import from_words, integers
from sumsq.exact.rational import Exact, taken

MAX_UNPACKED_ENTRIES = 400  # entries, up to which Python's integers are quicker
MAX_UNPACKED_SIDE = 4  # rows or columns, likewise
ENTRIES_AT_A_TIME = 1 << 14  # entries that are cut at a time, which then stay in cache


class Packed(Exact):
    """Entry (i, j) has the numerator in row index[i, j] of `words`, in two's complement, lowest word first.

    Entries may share a row, as those of a symmetric matrix do. The last row is zero. Selecting, adding,
    multiplying a vector and cutting into digits work on the words; all else works on `numerators`.
    """

    words: Ints
    index: NDArray[np.intp]
    made: list[BigInts]  # the integers of all the words, once this matrix or a selection of it has made them

    def __init__(
        self, words: Ints, index: NDArray[np.intp], denominator: int, made: list[BigInts] | None = None
    ) -> None:
        vars(self).update(words=words, index=index, made=[] if made is None else made)
        object.__setattr__(self, "denominator", denominator)

    def __reduce__(self) -> tuple[Any, ...]:
        return Packed, (self.words, self.index, self.denominator)

    @cached_property
    def numerators(self) -> BigInts:
        integers = self._integers(self.index)
        integers.flags.writeable = False  # the words would not follow a change
        return integers

    def _integers(self, index: NDArray[np.intp]) -> BigInts:
        """Make Python integers of some rows of the words. If most rows are wanted, all are made and kept."""
        if not self.made and index.size > len(self.words):
            self.made.append(from_words(self.words))
        if self.made:
            return np.asarray(self.made[0][index], object)
        return from_words(self.words.take(index.ravel(), axis=0)).reshape(index.shape)

    def at_index(self, index: NDArray[np.intp]) -> Exact:
        """The matrix of the entries in these rows of the words. A small one gets its integers at once."""
        if index.ndim != 2 or index.size <= MAX_UNPACKED_ENTRIES or min(index.shape) <= MAX_UNPACKED_SIDE:
            return Exact(self._integers(index), self.denominator)
        return Packed(self.words, index, self.denominator, self.made)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.index.shape)

    @property
    def T(self) -> Exact:
        return self.at_index(self.index.T)

    def __getitem__(self, index: Any) -> Exact:
        return self.at_index(np.asarray(self.index[index]))

    def take(self, rows: list[int], columns: list[int]) -> Exact:
        return self.at_index(taken(self.index, rows, columns, -1))

    def at(self, *index: int) -> Fraction:
        return Fraction(
            int.from_bytes(self.words[self.index[index]].tobytes(), "little", signed=True), self.denominator
        )

    def diagonal(self) -> Exact:
        return self.at_index(self.index.diagonal())

    def __add__(self, other: Exact) -> Exact:
        """Add in words where both denominators are powers of two, and otherwise in Python's integers."""
        if not isinstance(other, Packed) or (self.denominator * other.denominator).bit_count() > 1:
            return super().__add__(other)
        ours, theirs, index = self.words, other.words, self.index
        if len(ours) != len(theirs) or not (index is other.index or np.array_equal(index, other.index)):
            rows = (np.append(places, -1) for places in np.broadcast_arrays(index, other.index))
            ours, theirs = (words.take(row, axis=0) for words, row in zip((ours, theirs), rows, strict=True))
            index = np.arange(len(ours) - 1).reshape(np.broadcast_shapes(self.shape, other.shape))
        common = max(self.denominator, other.denominator)
        shifts = [(common // addend.denominator).bit_length() - 1 for addend in (self, other)]
        width = max(ours.shape[1] + -(-shifts[0] // 64), theirs.shape[1] + -(-shifts[1] // 64)) + 1
        return Packed(added(raised(ours, shifts[0], width), raised(theirs, shifts[1], width)), index, common)

    def per(self, denominator: int) -> Exact:
        return Packed(self.words, self.index, denominator, self.made)

    @cached_property
    def _halves(self) -> Floats:
        """Each word as two digits of 32 bits, a plane to a digit. The last plane has the signs."""
        halves = self.words.astype("<i8").view("<u4").T.astype(np.float64)
        halves[-1] = self.words[:, -1] >> 32
        return halves.take(self.index, axis=1)

    def __matmul__(self, other: Exact) -> Exact:
        """Multiply.

        With a vector, BLAS multiplies halves of the words by the vector's bytes, which is exact.
        """
        if len(other.shape) > 1 or not 64 <= other.shape[0] <= 1 << 12 or len(self.words[0]) > 8:
            return super().__matmul__(other)
        vector = packed(other)
        words = vector.words[vector.index].astype("<i8")
        digits = words.view(np.uint8).astype(np.float64)
        digits[:, -1] = words[:, -1] >> 56
        products, width = (self._halves @ digits).astype(np.int64), digits.shape[1]
        limbs = np.zeros((4 * len(products) + width, self.shape[0]), np.int64)
        for t, product in enumerate(products):
            limbs[4 * t : 4 * t + width] += product.T
        return Exact(integers(limbs, 8), self.denominator * other.denominator)

    def digits(self, rows: Ints, points: Ints, bits: int, most: int) -> Floats | None:
        """Cut the fractions words[rows] / 2^points into at most `most` planes of digits, rounding down.

        Each digit is at its own weight, and the first plane has the signs. Returns None if a fraction is not
        below 1.
        """
        count = min(most, -(-int(points.max(initial=1)) // bits))
        guard_words = -(-(count + 1) * bits // 64)
        width = guard_words + max(self.words.shape[1], int(points.max(initial=0)) // 64) + 2
        padded = np.ascontiguousarray(raised(self.words, 64 * guard_words, width).T, "<u8")
        windows = np.ndarray(padded.nbytes - 7, "<i8", padded, strides=(1,))  # 64 bits from each byte on
        rows = np.where(rows < 0, len(padded) - 1, rows)
        lengths, planes, mask = bit_lengths(self.words), np.empty((count, len(rows))), (1 << bits) - 1
        for start in range(0, len(rows), ENTRIES_AT_A_TIME):
            run = slice(start, start + ENTRIES_AT_A_TIME)
            if (lengths[rows[run]] > points[run]).any():
                return None
            place = (rows[run] * width + guard_words) * 64 + points[run]
            for t in range(0, count, 2):
                place -= 2 * bits
                pair = windows[place >> 3] >> (place & 7)
                upper = pair >> bits & mask if t else pair << 63 - 2 * bits >> 63 - bits
                np.multiply(upper, 2.0 ** (-bits * (t + 1)), out=planes[t, run])
                if t + 1 < count:
                    np.multiply(pair & mask, 2.0 ** (-bits * (t + 2)), out=planes[t + 1, run])
        while len(planes) > 1 and not planes[-1].any():
            planes = planes[:-1]
        return planes


@lru_cache(maxsize=4)
def triangle(size: int) -> Ints:
    """Where each entry of a symmetric matrix is among those of its lower triangle, row by row."""
    index = np.arange(size)
    row = np.maximum.outer(index, index)
    return np.asarray(row * (row + 1) // 2 + np.minimum.outer(index, index))


@lru_cache(maxsize=1)
def lower(size: int) -> tuple[Ints, ...]:
    """The row and the column of each entry of a lower triangle, row by row."""
    return np.tril_indices(size)


def packed(values: Exact) -> Packed:
    """Put any matrix of rationals into words. Its zeros all share the last row."""
    if isinstance(values, Packed):
        return values
    live = values.numerators.astype(bool)
    entries = [*values.numerators[live].tolist(), 0]
    width = max(map(int.bit_length, entries)) // 64 + 1
    joined = b"".join([entry.to_bytes(8 * width, "little", signed=True) for entry in entries])
    index = np.full(live.shape, -1, np.intp)
    index[live] = np.arange(len(entries) - 1)
    return Packed(np.frombuffer(joined, "<i8").reshape(-1, width), index, values.denominator)


def packed_symmetric(values: Exact) -> Packed:
    """As `packed`, for a symmetric matrix, of which each pair of entries is converted once."""
    if isinstance(values, Packed):
        return values
    half = packed(values[lower(values.shape[0])])
    return Packed(half.words, half.index[triangle(values.shape[0])], values.denominator)


def raised(words: Ints, shift: int, width: int) -> NDArray[np.uint64]:
    """Multiply numbers by 2^shift, and widen them to `width` words. The result has a row for each word."""
    (whole, bits), count = divmod(shift, 64), words.shape[1]
    shifted = np.zeros((width, len(words)), np.uint64)
    shifted[whole : whole + count] = words.T.view(np.uint64)
    shifted[whole + count :] = (words[:, -1] >> 63).view(np.uint64)
    if bits:
        spilled = shifted[:-1] >> np.uint64(64 - bits)
        shifted <<= np.uint64(bits)
        shifted[1:] |= spilled
    return shifted


def added(total: NDArray[np.uint64], other: NDArray[np.uint64]) -> Ints:
    """Add two results of `raised`, and give the sums in as few words as hold them."""
    carry = np.zeros(total.shape[1], bool)
    for word, addend in zip(total, other, strict=True):
        word += addend
        over = word < addend
        word += carry
        carry = over | (word < carry)
    signed = total.view(np.int64)
    while len(signed) > 1 and np.array_equal(signed[-1], signed[-2] >> 63):
        signed = signed[:-1]
    return np.ascontiguousarray(signed.T)


def leading(words: Ints) -> tuple[Floats, Ints]:
    """Round each number to the 53 bits of a float64.

    Returns the values, and the powers of two they count in.
    """
    shifts = np.maximum(bit_lengths(words) - 62, 0)
    place, bits = shifts >> 6, (shifts & 63).astype(np.uint64)
    at, flat = np.arange(len(words)) * words.shape[1] + place, words.ravel().view(np.uint64)
    low, high = flat[at], flat.take(at + 1, mode="clip")
    high = np.where(place + 1 < words.shape[1], high, (low.view(np.int64) >> 63).view(np.uint64))
    inexact = low >> bits << bits != low
    for t in range(words.shape[1] - 1):
        inexact |= (words[:, t] != 0) & (t < place)
    # An inexact number is made odd, which keeps it off every tie of the final rounding.
    top = low >> bits | high << np.uint64(1) << np.uint64(63) - bits | inexact
    return top.view(np.int64).astype(np.float64), shifts


def bit_lengths(words: Ints) -> Ints:
    """The least b for each number such that −2^b ≤ number < 2^b."""
    lengths, signs = np.zeros(len(words), np.int64), words[:, -1] >> 63
    for place in reversed(range(words.shape[1])):
        if (word := (words[:, place] ^ signs).view(np.uint64)).any():
            # Without the bit after its first, a word cannot round up to the next power of two.
            length = np.frexp((word & ~(word >> np.uint64(1))).astype(np.float64))[1]
            np.maximum(lengths, np.where(length, length + 64 * place, 0), out=lengths)
    return lengths
