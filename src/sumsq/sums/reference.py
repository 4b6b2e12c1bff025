"""Exact sums in plain NumPy: the definition that the compiled kernel must equal, and the way of small jobs.

A column is cut into integer digits, small enough that float64 multiplies and adds them with no rounding.
"""

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from sumsq.columns import Floats, Ints, Mask, Monomial, Numbers, Rows
from sumsq.exact.limbs import BITS, Limbs, integers, scaled
from sumsq.exact.rational import Exact, NotFinite
from sumsq.sums.words import MODULUS, RUN, weighed, words

CROSS_BITS = 20
CROSS_ROWS = 2**13  # 2^13 products below 2^40 add up within 2^53, in whatever order BLAS takes them
KEYED_ROWS = 2**16


class Digits(NamedTuple):
    """The column Σ digits[t]·2^(exponent + bits·t), where each digit is whole and below 2^bits in size."""

    digits: Floats
    exponent: int


class Summed(NamedTuple):
    """Sums of products, with the range and the checksum of any variable for which they came free."""

    values: Exact
    spans: Mapping[str, tuple[float, float]]
    checksums: Mapping[str, int]


def cut(column: Numbers, bits: int) -> Digits:
    """Cut a column into digits of so many bits, with nothing left over. Raises NotFinite."""
    rest = np.array(column.parts)
    largest = float(np.maximum.reduce(np.abs(rest), None))
    if not math.isfinite(largest):
        raise NotFinite
    exponent, digits = math.frexp(largest)[1], list[Floats]()
    while not digits or np.count_nonzero(rest):
        exponent -= bits
        digits.append(np.trunc(np.ldexp(rest, -exponent)))
        rest -= np.ldexp(digits[-1], exponent)
    if len(rest) == 1:
        return Digits(np.concatenate(digits[::-1]), exponent)
    return carry(np.sum(digits[::-1], axis=1), exponent, bits)


def carry(digits: Floats, exponent: int, bits: int) -> Digits:
    """Bring digits back below 2^bits, given that one more digit holds what is carried out."""
    digits = np.concatenate([digits, np.zeros_like(digits[:1])])
    for t in range(len(digits) - 1):
        over = np.trunc(digits[t] * 2.0**-bits)
        digits[t] -= over * 2.0**bits
        digits[t + 1] += over
    used = np.flatnonzero(digits.any(axis=1)).tolist() or [0]
    return Digits(digits[used[0] : used[-1] + 1], exponent + bits * used[0])


def multiply(long: Digits, short: Digits, bits: int) -> Digits:
    """Long multiplication. `short` is a variable, so it has under 128 digits and no total passes 2^53."""
    digits = np.zeros((len(long.digits) + len(short.digits) - 1, long.digits.shape[1]))
    for t, digit in enumerate(short.digits):
        digits[t : t + len(long.digits)] += digit * long.digits
    return carry(digits, long.exponent + short.exponent, bits)


def expand(rows: Rows, monomials: Sequence[Monomial], bits: int) -> list[Digits]:
    """Cut each variable into digits, and multiply those out for each monomial."""
    known: dict[Monomial, Digits] = {(): Digits(np.ones((1, rows.n)), 0)} | {
        (name,): cut(rows.variables[name], bits) for name in {name for m in monomials for name in m}
    }
    for monomial in monomials:
        for degree in range(2, len(monomial) + 1):
            if (head := monomial[:degree]) not in known:
                known[head] = multiply(known[head[:-1]], known[head[-1:]], bits)
    return [known[monomial] for monomial in monomials]


def stack(rows: Rows, monomials: Sequence[Monomial]) -> tuple[Floats, Ints, Ints, list[int]]:
    """Lay the digits of some monomials out as one matrix.

    Returns it, the monomial and the position of each of its rows, and each monomial's exponent.
    """
    columns = expand(rows, monomials, CROSS_BITS)
    owner, position = np.array([(j, t) for j, c in enumerate(columns) for t in range(len(c.digits))]).T
    return np.concatenate([c.digits for c in columns]), owner, position, [c.exponent for c in columns]


def cross(rows: Rows, left: Sequence[Monomial], right: Sequence[Monomial] | None) -> Summed:
    """Σ left_i·right_j, with `right=None` for the symmetric case."""

    def chunk(rows: Rows) -> Exact:
        a, i, s, left_exponents = first = stack(rows, left)
        b, j, t, right_exponents = first if right is None else stack(rows, right)
        limbs = np.zeros((s.max() + t.max() + 1, len(left_exponents), len(right_exponents)), np.int64)
        # A limb adds one total of up to 2^53 for each digit, so beyond 2^10 digits it needs more room.
        limbs = limbs if len(limbs) < 2**10 else limbs.astype(object)
        np.add.at(limbs, (s[:, None] + t, i[:, None], j), (a @ b.T).astype(np.int64).astype(limbs.dtype))
        return scaled(integers(limbs, CROSS_BITS), left_exponents, right_exponents)

    chunks = (rows.take(slice(start, start + CROSS_ROWS)) for start in range(0, rows.n, CROSS_ROWS))
    total = reduce(Exact.__add__, map(chunk, chunks if rows.n > CROSS_ROWS else [rows]))
    return Summed(total, {}, {})


def checksums(columns: Sequence[Floats]) -> list[int]:
    """The checksum of each of some columns of one length."""
    runs = [
        weighed(words(np.array([column[start : start + RUN] for column in columns])), start)
        for start in range(0, len(columns[0]), RUN)
    ]
    return [sum(of_column) % MODULUS for of_column in zip(*runs, strict=True)]


def outside(columns: Sequence[Floats], ranges: Sequence[tuple[float, float]]) -> Mask:
    """The rows in which some column is not within its range."""
    inside = np.ones(len(columns[0]), bool)
    for values, (low, high) in zip(columns, ranges, strict=True):
        inside &= (low <= values) & (values <= high)
    return ~inside


def span(column: Numbers) -> tuple[float, float]:
    values = column.rounded()
    return float(np.minimum.reduce(values)), float(np.maximum.reduce(values))


def totals(rows: Rows, monomials: Sequence[Monomial], keys: Ints, count: int) -> list[Limbs]:
    """The total of each monomial for each key from 0 to count − 1."""

    def chunk(start: int) -> list[Limbs]:
        run = slice(start, start + KEYED_ROWS)
        return [
            Limbs.of(np.array([np.bincount(keys[run], d, count) for d in digits], np.int64), exponent)
            for digits, exponent in expand(rows.take(run), monomials, BITS)
        ]

    def add(ours: list[Limbs], theirs: list[Limbs]) -> list[Limbs]:
        return [a.merged(b, np.arange(count), count) for a, b in zip(ours, theirs, strict=True)]

    return reduce(add, map(chunk, range(0, rows.n, KEYED_ROWS)))


def dot(matrix: Floats, values: Floats) -> Floats:
    """matrix·values in float64, a term at a time, so that a column's result depends on no other column."""
    total = np.zeros((len(matrix), values.shape[1]))
    for factors, value in zip(matrix.T, values, strict=True):
        total += factors[:, None] * value
    return total
