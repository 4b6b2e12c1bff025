"""Gram–Schmidt on a Gram matrix, left to right, in as many bits as it takes.

It finds which columns are aliased, and for the others the triangular W with W'·G·W = I. Every W is checked
against G, and carries the error that was measured. The products are exact, so it decides the same way on
every machine.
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
from sumsq.solve.routes import MIN_PLANES_COLUMNS

# Given the coefficients of a combination of the columns, and its squared norm: could it be mere rounding?
Rule: TypeAlias = Callable[[Exact, Fraction], bool]

PRIME = 4_243_871_509_276_154_381  # of 62 bits, and of no form that data is likely to take
GUARD_BITS = 160  # by which the errors of Gram–Schmidt stay below what it works out
MAX_ROUGH_ERROR = Fraction(1, 2**46)  # of a W for figures that promise ten digits
MAX_WHITENING_ERROR = Fraction(1, 2**140)  # no other W is handed out with a larger ‖W'·G·W − I‖


class Alias(NamedTuple):
    """What the earlier columns leave of an aliased one."""

    relation: Exact  # its coefficient on every column: 1 on the aliased one
    size: Fraction  # its squared norm
    partners: tuple[int, ...]  # the earlier columns that take a real part in it


@dataclass(frozen=True)
class Orthogonalization:
    """The columns that are kept, those that are aliased, and an orthonormal basis of the first."""

    estimable: tuple[int, ...]
    aliases: Mapping[int, Alias]
    r_inverse: Exact  # W, with a row for every column and a column for each kept one
    whitening_error: Fraction  # a measured bound on ‖W'·G·W − I‖


class NeedsMoreBits(Exception):
    """The matrix is too ill-conditioned for the precision that was tried."""


def orthogonalize(gram: Exact, rule: Rule | None = None) -> Orthogonalization:
    """Find the aliased columns of a Gram matrix, and W for the rest.

    Without a rule, only a column that depends exactly on the earlier ones is aliased.
    """
    if gram.shape[0] >= MIN_PLANES_COLUMNS and (whitened := without_aliases(gram, rule)):
        return whitened
    bits = 2 * GUARD_BITS
    while True:
        try:
            return GramSchmidt(gram, FixedPoint.of(gram, bits), rule).run()
        except NeedsMoreBits:
            bits *= 2


def rough_root(gram: Exact) -> Exact | None:
    """A W for a wide matrix of full rank that serves float64, and no more.

    None if there is no quicker one.
    """
    if gram.shape[0] < MIN_PLANES_COLUMNS:
        return None
    from sumsq.solve.normal.whitening import ROUGH_BITS, wide_root

    whitened = wide_root(gram, ROUGH_BITS)
    return whitened[0] if whitened and whitened[1] <= MAX_ROUGH_ERROR else None


def without_aliases(gram: Exact, rule: Rule | None) -> Orthogonalization | None:
    """Whiten a wide matrix the quick way. Returns None if a column is aliased, or comes too near that."""
    from sumsq.solve.normal.whitening import wide_root

    if (whitened := wide_root(gram)) is None:
        return None
    root, error = whitened
    if error > MAX_WHITENING_ERROR:
        return None
    for j, column in enumerate(root.numerators.T):
        if rule and rule(Exact(column, column[j]), Fraction(root.denominator, column[j]) ** 2):
            return None
    return Orthogonalization(tuple(range(gram.shape[0])), {}, root, error)


class GramSchmidt:
    """One attempt at orthogonalizing a Gram matrix, in fixed point of one precision.

    Errors grow at most as |W|^4, so they stay GUARD_BITS down while no entry of W passes
    2^((bits − GUARD_BITS)/4). A tiny pivot would make one do so, and a chain of modest pivots can too.
    """

    def __init__(self, gram: Exact, fixed: FixedPoint, rule: Rule | None) -> None:
        self.gram, self.fixed, self.rule, self.bits = gram, fixed, rule, fixed.bits
        growth_bits = (self.bits - GUARD_BITS) // 4
        self.largest_entry = 1 << (self.bits + growth_bits)
        self.least_pivot = 1 << (self.bits - 2 * growth_bits)  # since an entry of W is 1/√pivot
        # A pivot's error grows as |W|², and 32 more bits allow for adding it up over the columns.
        self.pivot_noise = 1 << (2 * growth_bits + 32)
        self.estimable: list[int] = []
        self.aliases: dict[int, Alias] = {}
        self.variances = np.zeros(gram.shape[0], dtype=object)  # diag(W·W') so far

    def run(self) -> Orthogonalization:
        """Orthogonalize all the columns, and check the W that results."""
        identity = np.eye(self.gram.shape[0], dtype=object) << self.bits
        root = self.block(0, self.fixed.entries, identity) if identity.size else identity
        if (error := self.measured_error(root)) > MAX_WHITENING_ERROR:
            raise NeedsMoreBits
        # The numerators are `denominator` times the matrix, so W gains the square root of that.
        factor = Fraction(math.isqrt(self.gram.denominator << 2 * self.bits), 1 << self.bits)
        return Orthogonalization(
            tuple(self.estimable), self.aliases, self.fixed.unscaled(root) * factor, error
        )

    def measured_error(self, root: BigInts) -> Fraction:
        """Bound ‖W'·G·W − I‖ by its largest sum over a column, which is worked out from W and G anew."""
        count = root.shape[1]
        if not count:
            return Fraction(0)
        # Only the upper triangle was used. The lower one of a matrix that was made in floats may differ.
        symmetric = np.triu(self.fixed.entries) + np.triu(self.fixed.entries, 1).T
        residual = product(root.T, product(symmetric, root) >> self.bits) >> self.bits
        residual.flat[:: count + 1] -= 1 << self.bits
        # G, both products and the root of the denominator are each cut short by less than a last place.
        column_size = (np.abs(root).sum(axis=0).max() >> self.bits) + 3
        bound = np.abs(residual).sum(axis=0).max() + count * column_size**2
        return Fraction(1 << bound.bit_length(), 1 << self.bits)

    def block(self, start: int, schur: BigInts, vectors: BigInts) -> BigInts:
        """Find the columns of W for a run of columns that begins at `start`, by halves.

        `vectors` are what the earlier columns leave of these, and `schur` is their Gram matrix.
        """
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
        """Normalise what is left of column j, whose squared norm is `pivot`.

        An aliased one gives no column.
        """
        is_dependent = pivot < self.least_pivot and j in self.dependent
        if (is_dependent or self.rule) and (alias := self.alias(j, pivot, vector[:, 0], is_dependent)):
            self.aliases[j] = alias
            return vector[:, :0]
        if pivot < self.least_pivot:
            raise NeedsMoreBits
        unit: BigInts = (vector << self.bits) // math.isqrt(pivot << self.bits)
        if np.abs(unit).max() > self.largest_entry:
            raise NeedsMoreBits
        self.estimable.append(j)
        self.variances += unit[:, 0] ** 2 >> self.bits
        return unit

    def alias(self, j: int, pivot: int, vector: BigInts, is_dependent: bool) -> Alias | None:
        """Describe column j as an alias, if it depends on the earlier ones exactly or by the rule."""
        scale, kept, pivot = self.fixed.scales[j], self.estimable, max(pivot, 0) + self.pivot_noise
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
    """Pick the columns that take a real part in a relation: those without which it is 100 times as long.

    `squares` are the relation's squared coefficients and `pivot` its squared norm. `one` is the unit of
    `variances`, the diagonal of the inverse.
    """
    # Without column i the squared norm would rise by squares[i] / variances[i].
    needed = columns[squares > 10**4 * pivot * variances]
    # Among many near-dependent columns any one can be spared, so then all that are large take part.
    return tuple((needed if len(needed) else columns[squares > 10**4 * pivot * one]).tolist())


def dependent(gram: Exact) -> set[int]:
    """Find the columns that depend on earlier ones modulo a prime.

    No precision tells a zero pivot from a tiny one. This does: an exact dependence always shows here,
    and a false one, at odds of 2^-62, would also need a pivot that is tiny already.
    """
    import flint

    size = gram.shape[0]
    echelon, rank = flint.nmod_mat(size, size, (gram.numerators % PRIME).ravel().tolist(), PRIME).rref()
    columns, row = set(), 0
    for j in range(size):
        if row < rank and int(echelon[row, j]):
            row += 1
        else:
            columns.add(j)
    return columns
