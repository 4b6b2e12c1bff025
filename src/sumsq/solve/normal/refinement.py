"""The bounds of `enclose` for many terms, with the exact products in planes of digits, by BLAS.

Products are now the whole cost, so Z is cut to two or three digits, and one more term in float64 makes up for
that. For a column z of Z and its exact residual r = e_j − G·z,

    (G⁻¹)_jj = z_j + z'r + r'·G⁻¹·r,    ‖G⁻¹ − Z‖ ≤ δ·‖G⁻¹‖.

Norms are Euclid's, and Frobenius's for a matrix.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sumsq.columns import BigInts, Floats, Ints, Mask
from sumsq.exact import Exact
from sumsq.exact.fixed_point import scales_of
from sumsq.exact.planes import DIGITS, Planes, SplitMatrix
from sumsq.exact.rational import Interval
from sumsq.solve.normal.enclose import BITS, NOISY_BETA_BITS, NOISY_SSE, PLACES, Bounds, in_fixed_point

VARIANCE_BITS = 68  # with which nearly every standard error is settled at once
LEAST_PIVOT = 2.0**-42  # that float64 can tell from zero
MILD_CONDITION = 2.0**23  # a condition up to which two digits of the inverse are enough
LEAF_ROWS = 64  # rows of a matrix that LAPACK factors whole
PANEL_COLUMNS = 128  # columns of the inverse that are checked at a time


class Diagonal(NamedTuple):
    """Entries of the diagonal of G⁻¹, and what their errors depend on: for each, bounds on three 2-norms."""

    middles: BigInts
    size: Floats  # of z
    residual: Floats  # of the true r
    doubt: Floats  # of what rounding and cutting have changed in r


@dataclass(frozen=True, eq=False)
class Refinement:
    """The `Enclosure` of a wide matrix that float64 can invert, once it leaves out columns that look
    dependent.
    """

    gram: Exact
    scales: Ints
    matrix: SplitMatrix  # G
    root: Floats  # an upper triangular W with W·W' near G⁻¹, and zeros for the columns that are not kept
    rough: Floats  # Z, whose columns have `count` digits
    count: int
    norm: float = math.inf  # at least ‖G⁻¹‖
    delta: float = 1.0
    first: Diagonal | None = None

    @cached_property
    def kept(self) -> Mask:
        return np.asarray(self.root.diagonal() != 0)

    @cached_property
    def estimable(self) -> tuple[int, ...]:
        return tuple(np.flatnonzero(self.kept).tolist())

    @property
    def bits(self) -> int:
        return self.matrix.bits

    @property
    def depth(self) -> int:
        """The planes of digits that hold BITS bits."""
        return -(-BITS // self.bits)

    @property
    def rounding(self) -> float:
        """Twice the relative error that a sum of products in float64 can have."""
        return (len(self.root) + 64) * 2.0**-52

    def regress(self, columns: list[int]) -> tuple[Exact, float, list[Interval]]:
        """Regress each of some columns on the kept columns before it, by iterative refinement.

        Returns the coefficients, a bound on their errors, and bounds on each SSE.
        """
        size, cut, right = len(self.root), 2.0**-BITS, self.matrix.columns(columns)
        used = self.kept[:, None] & (np.arange(size)[:, None] < np.array(columns))
        residual, steps, previous_norm, on_diagonal = (
            right,
            list[Planes](),
            math.inf,
            (columns, range(len(columns))),
        )
        r = right.floats() * used
        noise = (right.floats()[on_diagonal] - np.square(self.root.T @ r * used).sum(axis=0)).min()
        enough = 2.0**-NOISY_BETA_BITS / self.norm if noise > NOISY_SSE + self.norm * self.rounding else cut
        while 4 * (residual_norm := math.sqrt(np.vdot(r, r))) < previous_norm and (
            residual_norm > enough or not steps
        ):
            steps.append(Planes.of_floats(self.root @ (self.root.T @ r * used), self.bits, DIGITS))
            residual = self.matrix.subtracted(residual, steps[-1], self.depth)
            r, previous_norm = residual.floats() * used, residual_norm
        solution = steps[0].plus(steps[1:])
        # Each entry of G and of the right side was cut short by less than `cut`.
        short = cut * (np.abs(solution.floats()).sum(axis=0).max() + 1)
        error = 2 * self.norm * (residual_norm + size * short)
        z, slack = solution.exact(), Fraction(size * error + 2 * short)
        points = np.add.outer(self.scales, self.scales[columns]).astype(object)
        b = Exact(self.gram[:, columns].numerators << BITS >> points, 1 << BITS)
        sse = (b[on_diagonal] - (b * z).sum(axis=0)).fractions()
        return z, error, [Interval(max(estimate - slack, Fraction(0)), estimate + slack) for estimate in sse]

    def solution(self) -> tuple[Bounds, Interval]:
        """Bound β and SSE."""
        z, error, (sse,) = self.regress([len(self.root) - 1])
        middles, extra = z.numerators[self.kept, 0], max(BITS + 1 - z.denominator.bit_length(), 0)
        bound = math.ceil(Fraction(error) * (z.denominator << extra))
        return Bounds(middles << extra, np.full(len(middles), bound, object), z.denominator << extra), sse

    def diagonal(self, columns: Ints, steps: int, depth: int) -> Diagonal:
        """Work out some entries of the diagonal of G⁻¹, by the module's formula.

        Their columns of Z are refined `steps` − 1 times, against `depth` digits of G.
        """
        size, on_diagonal, kept = len(self.root), (columns, np.arange(len(columns))), self.kept[:, None]
        z = self.rough[:, columns]
        unit = column_units(z)  # of each column, which then fills its digits
        z, parts = z / unit, [z[on_diagonal] / unit]
        identity = np.zeros(z.shape)
        identity[on_diagonal] = 1 / unit
        right = Planes.of_floats(identity, self.bits, 2 + int(unit.max()).bit_length() // self.bits)
        residual = self.matrix.subtracted(right, Planes.of_floats(z, self.bits, self.count), depth)
        r = residual.floats() * kept
        for _ in range(steps - 1):
            step = Planes.of_floats(self.root @ (self.root.T @ r), self.bits, DIGITS)
            residual, correction = self.matrix.subtracted(residual, step, depth), step.floats()
            z, r = z + correction, residual.floats() * kept
            parts.append(correction[on_diagonal])
        parts.append(np.einsum("ij,ij->j", z + self.rough @ r, r) * unit)
        length, residual_norm = (
            np.sqrt(np.einsum("ij,ij->j", vectors, vectors)) * unit for vectors in (z, r)
        )
        doubt = self.rounding * residual_norm + size * 2.0 ** (-self.bits * depth) * length
        return Diagonal(
            in_fixed_point(parts * unit, PLACES).sum(axis=0), length, residual_norm + doubt, doubt
        )

    def diagonals(self, columns: Ints, steps: int, depth: int) -> Diagonal:
        """As `diagonal`, a panel of columns at a time."""
        runs = range(0, len(columns), PANEL_COLUMNS)
        panels = [self.diagonal(columns[at : at + PANEL_COLUMNS], steps, depth) for at in runs]
        return Diagonal._make(map(np.concatenate, zip(*panels, strict=True)))

    def bounded(self, diagonal: Diagonal) -> Bounds:
        """Bound the errors of some entries of the diagonal: from rounding in r, and from Z's own error."""
        error = 2 * diagonal.doubt * (diagonal.size + self.norm * diagonal.residual)
        error += diagonal.residual**2 * self.norm * (self.delta + 2 * self.rounding)
        return Bounds(diagonal.middles, in_fixed_point(error + 2.0 ** (8 - PLACES), PLACES))

    @property
    def variances(self) -> Bounds:
        assert self.first
        return self.bounded(self.first)

    def sharper(self, places: list[int], steps: int) -> Bounds:
        return self.bounded(self.diagonals(np.flatnonzero(self.kept)[places], steps, self.depth))


def column_units(matrix: Floats) -> Floats:
    """For each column, a power of two that is more than twice its values, however they are then rounded."""
    return np.asarray(np.ldexp(2.0, np.frexp(np.abs(matrix).max(axis=0) * 1.001)[1]))


def rough_root(matrix: Floats) -> Floats:
    """The inverse of Cholesky's factor, by halves, with zeros for each column whose pivot is too small."""
    if len(matrix) <= LEAF_ROWS:
        with suppress(np.linalg.LinAlgError):
            if (factor := np.linalg.cholesky(matrix)).diagonal().min() ** 2 > LEAST_PIVOT:
                return np.asarray(np.linalg.inv(factor.T), np.float64)
    root, half = np.zeros(matrix.shape), len(matrix) // 2
    if half:
        root[:half, :half] = first = rough_root(matrix[:half, :half])
        overlap = first.T @ matrix[:half, half:]
        root[half:, half:] = second = rough_root(matrix[half:, half:] - overlap.T @ overlap)
        root[:half, half:] = -first @ overlap @ second
    return root


def from_floats(gram: Exact) -> Refinement | None:
    """Enclose the solution by way of float64's inverse, and check that inverse exactly.

    Returns None if the matrix is too ill-conditioned, even without the columns that look dependent.
    """
    size, scales = gram.shape[0], scales_of(gram)
    if (matrix := SplitMatrix.of(gram, scales, BITS)) is None:
        return None
    bits, root = matrix.bits, np.zeros((size, size))
    with np.errstate(all="ignore"):
        root[:-1, :-1] = rough_root(matrix.floats[:-1, :-1])
        inverse = root @ root.T
        squares = np.einsum("ij,ij->j", inverse, inverse)
    if not 0 < (norm := math.sqrt(squares.sum())) < 2.0**48:
        return None
    count = 2 if norm * np.linalg.norm(matrix.floats) < MILD_CONDITION else DIGITS
    unit = column_units(inverse) * 2.0 ** (-bits * count)
    enclosure = Refinement(gram, scales, matrix, root, np.rint(inverse / unit) * unit, count)
    spread = size * (squares[enclosure.kept] / inverse.diagonal()[enclosure.kept]).max()
    first = enclosure.diagonals(
        np.flatnonzero(enclosure.kept), 1, math.ceil((VARIANCE_BITS + math.log2(spread)) / bits)
    )
    delta = 1.001 * math.sqrt(first.residual @ first.residual)
    return replace(enclosure, norm=2 * norm, delta=delta, first=first) if delta < 0.25 else None
