"""Certified bounds on the solution of G·z = b and on the diagonal of G⁻¹, from any rough inverse Z.

R = I − G·Z is computed exactly. If ‖R‖ ≤ δ < 1, then G is regular and

    G⁻¹ = Z + Z·R + Z·R²·(I − R)⁻¹,    ‖G⁻¹‖ ≤ ‖Z‖ / (1 − δ).

So one exact product gives the diagonal to twice the digits of Z, and z ← z + Z·(b − G·z) gains those digits
at each step. Z may come from BLAS and differ between machines; the bounds hold whatever it is.

Here the arithmetic is in Python's integers, which suit few terms and any condition. `refinement` has it in
planes of digits, for many terms.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, Protocol

import numpy as np

from sumsq.columns import BigInts, Floats
from sumsq.exact import Exact
from sumsq.exact.fixed_point import FixedPoint, scales_of
from sumsq.exact.rational import Interval, product
from sumsq.solve.normal.orthogonalize import Orthogonalization

BITS = 256  # of the fixed point, for a matrix that float64 can invert
NOISY_BETA_BITS = 168  # of those, the bits that β needs if SSE is NOISY_SSE or more beside y'y
NOISY_SSE = 2.0**-30  # the share of y'y from which SSE is large enough to need few bits of β
BETA_ONLY_BITS = 128  # of those, the bits that only β needs, and R does not
ROUGH_PLACES = 60  # bits after the point in a float64 inverse
PLACES = 192  # bits after the point in a variance
MIN_GAIN_BITS = 10  # the fewest bits that a step must gain


class Bounds(NamedTuple):
    """Numbers with error bounds. Each true value is within errors / denominator of middles / denominator."""

    middles: BigInts
    errors: BigInts
    denominator: int = 1 << PLACES


class Enclosure(Protocol):
    """Bounds for the normal equations of the `estimable` columns of a Gram matrix that ends in the response.

    They are for its numerators, with each row and column divided by 2 to the power in `scales_of`.
    """

    @property
    def estimable(self) -> tuple[int, ...]: ...

    @property
    def variances(self) -> Bounds:
        """The diagonal of G⁻¹, to PLACES bits."""

    def sharper(self, places: list[int], steps: int) -> Bounds:
        """Some of the variances, refined by at least so many steps."""

    def solution(self) -> tuple[Bounds, Interval]:
        """β and SSE."""


@dataclass(frozen=True)
class IntegerEnclosure:
    """An `Enclosure` that works in Python's integers, and bounds its errors in 1-norms."""

    estimable: tuple[int, ...]
    fixed: FixedPoint
    rough: BigInts  # Z, with `places` bits after the point
    places: int
    norm: int  # at least ‖G⁻¹‖
    variances: Bounds

    def inverted(self, right: BigInts) -> BigInts:
        """Multiply by the rough inverse Z."""
        return product(self.rough, right) >> self.places

    def refine(self, right: BigInts, enough: int = 0) -> tuple[BigInts, int]:
        """Solve G·z = right in fixed point by iterative refinement, until the residual is `enough` or stalls.

        Returns the solution, and a bound on any entry's error in last places.
        """
        bits, matrix = self.fixed.bits, self.fixed.entries[:-1, :-1]
        solution, residual, previous_size, full_right = (
            np.zeros_like(right),
            right,
            None,
            right << self.fixed.bits,
        )
        while (size := max(map(abs, residual.flat))) > len(solution) + enough and (
            previous_size is None or 4 * size < previous_size
        ):
            solution = solution + self.inverted(residual)
            residual, previous_size = full_right - product(matrix, solution) >> bits, size
        # Each entry of G, of the right side and of the residual was cut short by less than one last place.
        return solution, self.norm * (
            size + (int(np.abs(solution).sum(axis=0, keepdims=True).max()) >> bits) + 3
        )

    def solution(self) -> tuple[Bounds, Interval]:
        """Bound β and SSE = y'y − b'β."""
        bits, b = self.fixed.bits, self.fixed.entries[:-1, -1]
        noise = self.fixed.entries[-1, -1] - (b.dot(self.inverted(b)) >> bits)
        beta, error = self.refine(
            b, (1 << bits - NOISY_BETA_BITS) // self.norm if noise / (1 << bits) > NOISY_SSE else 0
        )
        sse = (self.fixed.entries[-1, -1] << bits) - b.dot(beta)
        slack = (sum(map(abs, b)) + len(b)) * error + sum(map(abs, beta)) + (1 << bits)
        interval = Interval(
            Fraction(max(sse - slack, 0), 1 << 2 * bits), Fraction(sse + slack, 1 << 2 * bits)
        )
        return Bounds(beta, np.full(len(beta), error, dtype=object), 1 << bits), interval

    def sharper(self, places: list[int], steps: int) -> Bounds:
        """Bound some variances more closely, by refining their columns of the inverse."""
        columns, error = self.refine(np.eye(len(self.rough), dtype=object)[:, places] << self.fixed.bits)
        extra = self.fixed.bits - PLACES
        return Bounds(
            columns[places, range(len(places))] >> extra, np.full(len(places), (error >> extra) + 2, object)
        )


class RootEnclosure(IntegerEnclosure):
    """`rough` is a W with W'·G·W very near I. Then Z = W·W' is as near to G⁻¹, and is never formed."""

    def inverted(self, right: BigInts) -> BigInts:
        return product(self.rough, product(self.rough.T, right)) >> 2 * self.places


def in_fixed_point(values: Floats, places: int) -> BigInts:
    """Turn floats into Python's integers, with so many bits after the point."""
    return np.asarray(np.frompyfunc(int, 1, 1)(np.ldexp(values, places)))


def from_floats(gram: Exact) -> IntegerEnclosure | None:
    """Enclose the solution by way of LAPACK's inverse. Returns None if the matrix is too ill-conditioned."""
    fixed = FixedPoint.of(gram, BITS)
    try:
        inverse = np.linalg.inv(np.ldexp(fixed.entries[:-1, :-1].astype(np.float64), -BITS))
    except np.linalg.LinAlgError:
        return None
    if not np.abs(inverse).max() < 2.0**44:  # float64 has 53 bits, and a step must gain some ten
        return None
    return enclose(tuple(range(len(inverse))), fixed, in_fixed_point(inverse, ROUGH_PLACES), ROUGH_PLACES)


def from_root(gram: Exact, whitening: Orthogonalization) -> IntegerEnclosure:
    """Enclose the solution by way of the W from `orthogonalize`, which serves at any condition."""
    kept, root = list(whitening.estimable), whitening.r_inverse
    denominator = math.isqrt(root.denominator**2 * gram.denominator << 2 * BITS)
    scaled = root.numerators[kept] << scales_of(gram)[kept].astype(object)[:, None]
    condition_bits = 2 * max(0, np.abs(scaled).max().bit_length() + BITS - denominator.bit_length() + 1)
    fixed = FixedPoint.of(gram.among([*kept, -1]), BITS + 2 * condition_bits)

    w = (scaled << PLACES + BITS) // denominator
    diagonal = (w * w).sum(axis=1) >> PLACES
    # Beside its own error, each entry of W has just been cut to PLACES bits, and no row is shorter than 1.
    relative_error = 2 * whitening.whitening_error + Fraction(4 * len(w), 1 << PLACES)
    errors = diagonal * relative_error.numerator // relative_error.denominator + 2
    # No entry of G⁻¹ exceeds the largest on its diagonal.
    norm = len(w) * ((max(diagonal) >> PLACES - 1) + 1)
    return RootEnclosure(whitening.estimable, fixed, w, PLACES, norm, Bounds(diagonal, errors))


def enclose(
    estimable: tuple[int, ...], fixed: FixedPoint, rough: BigInts, places: int
) -> IntegerEnclosure | None:
    """Check a rough inverse exactly, and bound the variances by it.

    Returns None if it is so rough that a step of refinement would gain under MIN_GAIN_BITS.
    """
    size, point = len(rough), fixed.bits - BETA_ONLY_BITS + places
    residual = product(fixed.entries[:-1, :-1] >> BETA_ONLY_BITS, rough)  # −R
    residual.flat[:: size + 1] -= 1 << point
    sizes = np.abs(rough)
    norm = max(sizes.sum(axis=0))
    cut = size * norm  # what cutting G short can add to ‖R‖
    delta = max(np.abs(residual).sum(axis=0)) + cut
    if delta >> point - MIN_GAIN_BITS:
        return None
    middles = (rough.diagonal() << point) - (rough * residual.T).sum(axis=1)
    errors = sizes.max(axis=1) * ((2 * delta * delta >> point) + 1 + cut)  # 1 / (1 − δ) < 2
    extra = point + places - PLACES
    variances = Bounds(middles >> extra, (errors >> extra) + 2)
    return IntegerEnclosure(estimable, fixed, rough, places, (2 * norm >> places) + 1, variances)
