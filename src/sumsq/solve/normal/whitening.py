"""The triangular W with W'·G·W = I for a wide G, by exact products in planes of digits.

From W = I, each step multiplies W by a triangular I + F, and works out the new E = W'·G·W − I. While E is
large, I + F is float64's inverse of Cholesky's factor, shifted so that it exists (Fukaya's shifted Cholesky
QR). Then F is Newton's step, which is minus the upper triangle of E with half its diagonal.

The products are exact down to some depth, and a bound on all that is cut off below it goes along with E. So
the error that comes with W is measured, and not assumed. BLAS does only what is exact, and all else has a
fixed order, so W has the same bits on every machine.
"""

import math
from fractions import Fraction

import numpy as np

from sumsq.columns import Floats
from sumsq.exact import Exact
from sumsq.exact.fixed_point import scales_of, shifted
from sumsq.exact.packed import lower, packed_symmetric, triangle
from sumsq.exact.planes import DIGITS, Planes, digit_bits
from sumsq.sums import dot

ROOT_BITS, ROUGH_BITS = 164, 68  # that are kept of W after the point, where the diagonal of G is near 1
SPARE_BITS = 12  # more of the products, since what is cut from n² entries adds up
MILD_STEP_BITS = 14  # log₂ of an entry of F, up to which one factor in float64 brings E near zero
MAX_STEP_BITS = 38  # log₂ of the largest entry of W that is allowed for
NEWTON_FROM = 2.0**-20  # an E from which Newton's step gains as much as another factor
LEAF_ROWS = 32  # of a matrix that is factored a row at a time
MAX_STEPS = 12  # two or three factors, and Newton's steps of some 50 bits each, with as many to spare


def wide_root(gram: Exact, root_bits: int = ROOT_BITS) -> tuple[Exact, Fraction] | None:
    """Find W, and a bound on ‖W'·G·W − I‖.

    Returns None if G is not positive definite, or is within 2^-80 or so of a matrix that is not.
    """
    size, scales, words = gram.shape[0], scales_of(gram), packed_symmetric(gram)
    bits, (i, j) = digit_bits(size), lower(size)
    working_bits = root_bits + SPARE_BITS
    full_depth = math.ceil((working_bits + 2 * MAX_STEP_BITS) / bits)
    if (digits := words.digits(words.index[i, j], scales[i] + scales[j], bits, full_depth)) is None:
        return None
    root = Planes(np.eye(size)[None], 0, bits)
    matrix = Planes(digits.take(triangle(size), axis=1), 1, bits)
    error = matrix.total([Planes(-root.digits, 0, bits)], full_depth)
    drift = size * 2.0 ** (-bits * full_depth)  # a bound on how far `error` is from the true E

    for _ in range(MAX_STEPS):
        rough_error = error.floats()
        change = step(rough_error)
        largest = np.abs(change).max()
        if not largest < 2.0 ** (MAX_STEP_BITS + 1):
            return None
        if largest < 2.0**-root_bits:
            rounded_root = root.total([], math.ceil(root_bits / bits))
            bound = frobenius(rough_error) + drift + effect_of_rounding(size, 2.0 ** (1 - root_bits))
            return unscaled(rounded_root, gram, root_bits), Fraction(2) ** math.frexp(2 * bound)[1]

        step_bits = max(math.frexp(largest)[1], 0)
        depth = (
            math.ceil((working_bits + 2 * step_bits) / bits) if step_bits <= MILD_STEP_BITS else full_depth
        )
        f = Planes.of_floats(change, bits, DIGITS)
        root = root.total([root.upper_product(f, depth)], depth)
        half = error.total([f, error.upper_product(f, depth)], depth)  # (I + E)·(I + F) − I
        error = half.total([f.T, f.T.upper_product(half, depth)], depth).symmetric()

        # Each entry of the three products lost less than `cut`, and I + F magnifies what was lost before.
        cut, growth = size * 2.0 ** (-bits * depth), 1 + frobenius(change)
        drift = growth**2 * drift + (growth + 1) * size * cut + effect_of_rounding(size, cut)
    return None


def effect_of_rounding(size: int, per_entry: float) -> float:
    """Bound the change in W'·G·W when each entry of W moves by so much.

    It is 2·‖G·W‖·‖ΔW‖. The diagonal of G is below 1, and no step takes ‖W'·G·W‖ past 4, so ‖G·W‖ ≤ 2·√size.
    """
    return 4 * math.sqrt(size) * size * per_entry


def frobenius(matrix: Floats) -> float:
    """Frobenius's norm, added in a fixed order."""
    return math.sqrt(np.square(matrix).sum())


def step(error: Floats) -> Floats:
    """The triangular F that brings (I + F)'·(I + E)·(I + F) nearer to I."""
    identity = np.eye(len(error))
    if np.abs(error).max() < NEWTON_FROM:
        return np.asarray(error * identity / 2 - np.triu(error))
    shift = len(error) * 2.0**-51  # what rounding to float64 can take from an eigenvalue
    with np.errstate(all="ignore"):
        return inverse_factor(error + identity * (1 + shift)) - identity


def is_definite(matrix: Floats) -> bool:
    """Whether float64 finds a symmetric matrix positive definite. Every machine says the same."""
    with np.errstate(all="ignore"):
        return bool(np.isfinite(inverse_factor(matrix)).all())


def inverse_factor(matrix: Floats) -> Floats:
    """The inverse of Cholesky's factor of a matrix, by halves, with the same bits on every machine."""
    size, half = len(matrix), len(matrix) // 2
    if size <= LEAF_ROWS:
        rows = np.hstack([matrix, np.eye(size)])
        for j, row in enumerate(rows):
            row /= np.sqrt(row[j])
            rows[j + 1 :] -= row[j + 1 : size, None] * row
        return rows[:, size:].T.copy()
    root = np.zeros(matrix.shape)
    root[:half, :half] = first = inverse_factor(matrix[:half, :half])
    overlap = dot(first.T, matrix[:half, half:].copy())
    root[half:, half:] = second = inverse_factor(matrix[half:, half:] - dot(overlap.T, overlap))
    root[:half, half:] = -dot(first, dot(overlap, second))
    return root


def unscaled(root: Planes, gram: Exact, root_bits: int) -> Exact:
    """Turn the W of G's scaled numerators into the W of G itself, which gains √denominator."""
    (j, i), numerators = lower(gram.shape[0]), np.zeros(gram.shape, object)
    upper = root._replace(digits=root.digits[:, None, i, j]).exact()
    factor = math.isqrt(gram.denominator << 4 * root_bits)
    length = factor.bit_length() - 1
    if factor == 1 << length:
        numerators[i, j] = upper.numerators[0]
    else:
        # W may be short, as the identity is, so it gets room for the factor's digits first.
        room = max(root_bits + 1 - upper.denominator.bit_length(), 0)
        upper = Exact(upper.numerators << room, upper.denominator << room)
        numerators[i, j] = upper.numerators[0] * factor >> length
    return shifted(Exact(numerators, upper.denominator), length - 2 * root_bits - scales_of(gram))
