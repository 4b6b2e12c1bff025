"""Gram–Schmidt on a Gram matrix, left to right, in as many bits as it takes.

It finds which columns are aliased, and for the others the triangular W with W'·G·W = I. Its
products are exact, so it decides the same way on every machine.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sumsq.columns import BigInts, Ints
from sumsq.exact import Exact
from sumsq.exact.fixed_point import FixedPoint
from sumsq.exact.rational import product

# Given the coefficients of a combination of the columns, and its squared norm: could it be mere rounding?
Rule: TypeAlias = Callable[[Exact, Fraction], bool]

PRIME = 4_243_871_509_276_154_381  # of 62 bits, and of no form that data is likely to take
GUARD = 160
WIDE = 24  # columns, from which planes of digits are quicker than Python's integers


class Alias(NamedTuple):
    """What the earlier columns leave of an aliased one."""

    relation: Exact  # its coefficient on every column: 1 on the aliased one
    size: Fraction  # its squared norm
    partners: tuple[int, ...]  # the earlier columns that take a real part in it


@dataclass(frozen=True)
class Orthogonalization:
    estimable: tuple[int, ...]
    aliases: Mapping[int, Alias]
    r_inverse: Exact  # W, with a row for every column and a column for each kept one; good to some 2^-150


class NeedsMoreBits(Exception):
    pass


def orthogonalize(gram: Exact, rule: Rule | None = None) -> Orthogonalization:
    """Without a rule, only a column that depends exactly on the earlier ones is aliased."""
    if gram.shape[0] >= WIDE and (found := without_aliases(gram, rule)):
        return found
    bits = 2 * GUARD
    while True:
        try:
            return Sweep(gram, FixedPoint.of(gram, bits), rule).run()
        except NeedsMoreBits:
            bits *= 2


def without_aliases(gram: Exact, rule: Rule | None) -> Orthogonalization | None:
    """The quick way for a wide matrix. None: a column is aliased, or comes too near that."""
    from sumsq.solve.whitening import whitening

    if (root := whitening(gram)) is None:
        return None
    for j, column in enumerate(root.numerators.T):
        if rule and rule(Exact(column, column[j]), Fraction(root.denominator, column[j]) ** 2):
            return None
    return Orthogonalization(tuple(range(gram.shape[0])), {}, root)


class Sweep:
    """One attempt, at one precision.

    No entry of W may pass `largest`, which is 2^((bits − GUARD)/4). A pivot below `least` would make one do
    so, but a chain of modest pivots can too. Errors grow at most as |W|^4, so they stay GUARD bits down;
    those of a pivot grow as |W|², and stay under `noise`.
    """

    def __init__(self, gram: Exact, fixed: FixedPoint, rule: Rule | None) -> None:
        self.gram, self.fixed, self.rule, self.bits = gram, fixed, rule, fixed.bits
        self.least, self.noise = 1 << (self.bits + GUARD) // 2, 1 << self.bits // 2 - 48
        self.largest = 1 << self.bits + (self.bits - GUARD) // 4
        self.estimable: list[int] = []
        self.aliases: dict[int, Alias] = {}
        self.variances = np.zeros(gram.shape[0], dtype=object)  # diag(W·W') so far

    def run(self) -> Orthogonalization:
        identity = np.eye(self.gram.shape[0], dtype=object) << self.bits
        root = self.block(0, self.fixed.entries, identity) if identity.size else identity
        # The numerators are `denominator` times the matrix, so W gains the square root of that.
        factor = Fraction(math.isqrt(self.gram.denominator << 2 * self.bits), 1 << self.bits)
        return Orthogonalization(tuple(self.estimable), self.aliases, self.fixed.unscaled(root) * factor)

    def block(self, start: int, schur: BigInts, vectors: BigInts) -> BigInts:
        """The columns of W for a run of columns, given what the earlier ones leave of them and of G."""
        if len(schur) == 1:
            return self.column(start, schur[0, 0], vectors)
        half = len(schur) // 2
        middle = start + half
        first = self.block(start, schur[:half, :half], vectors[:, :half])
        overlap = product(first[start:middle].T, schur[:half, half:]) >> self.bits
        schur = schur[half:, half:] - (product(overlap.T, overlap) >> self.bits)
        vectors = vectors[:, half:].copy()
        vectors[:middle] -= product(first[:middle], overlap) >> self.bits
        return np.hstack([first, self.block(middle, schur, vectors)])

    def column(self, j: int, pivot: int, vector: BigInts) -> BigInts:
        is_dependent = pivot < self.least and j in self.dependent
        if (is_dependent or self.rule) and (alias := self.alias(j, pivot, vector[:, 0], is_dependent)):
            self.aliases[j] = alias
            return vector[:, :0]
        if pivot < self.least:
            raise NeedsMoreBits
        unit: BigInts = (vector << self.bits) // math.isqrt(pivot << self.bits)
        if np.abs(unit).max() > self.largest:
            raise NeedsMoreBits
        self.estimable.append(j)
        self.variances += unit[:, 0] ** 2 >> self.bits
        return unit

    def alias(self, j: int, pivot: int, vector: BigInts, is_dependent: bool) -> Alias | None:
        scale, kept, pivot = self.fixed.scales[j], self.estimable, max(pivot, 0) + self.noise
        relation = self.fixed.unscaled(vector, scale)
        size = Fraction(pivot << 2 * scale, self.gram.denominator << self.bits)
        if not (is_dependent or (self.rule and self.rule(relation, size))):
            return None
        columns, one = np.array(kept, np.int64), 1 << self.bits
        return Alias(
            relation, size, partners_among(columns, vector[kept] ** 2, pivot, self.variances[kept], one)
        )

    @cached_property
    def dependent(self) -> set[int]:
        return dependent(self.gram)


def partners_among(
    columns: Ints, squares: NDArray[Any], pivot: float, variances: NDArray[Any], one: int
) -> tuple[int, ...]:
    """The columns that take a real part in a relation, given its squared coefficients and squared norm."""
    # Without column i the squared norm would rise by squares[i] / variances[i].
    found = columns[squares > 10**4 * pivot * variances]
    # Among many near-dependent columns any one can be spared, so then all that are large take part.
    return tuple((found if len(found) else columns[squares > 10**4 * pivot * one]).tolist())


def dependent(gram: Exact) -> set[int]:
    """The columns that depend on earlier ones modulo a prime.

    No precision tells a zero pivot from a tiny one. This does: an exact dependence always shows here,
    and a false one, at odds of 2^-62, would also need a pivot that is tiny already.
    """
    import flint

    size = gram.shape[0]
    echelon, rank = flint.nmod_mat(size, size, (gram.numerators % PRIME).ravel().tolist(), PRIME).rref()
    found, row = set(), 0
    for j in range(size):
        if row < rank and int(echelon[row, j]):
            row += 1
        else:
            found.add(j)
    return found
