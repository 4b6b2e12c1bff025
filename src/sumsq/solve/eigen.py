"""Products, roots and eigenvectors of stacks of float64 matrices, with the same bits on every processor.

BLAS picks its kernels by the processor, and their last bits differ. So small products are added up in a fixed
order. Large ones are cut into slices so short that BLAS multiplies them with no rounding at all. A matrix is
made tridiagonal by Householder's reflections, and LAPACK's QL iteration, which calls no such kernel, does the
rest.
"""

import numpy as np

from sumsq.columns import Floats

MIN_SLICED_SIDE = 64  # the length of every side from which slices and BLAS are quicker than a plain loop


def product(a: Floats, b: Floats) -> Floats:
    """a @ b, for matrices or stacks of them."""
    if min(*a.shape[-2:], b.shape[-1]) < MIN_SLICED_SIDE:
        return np.asarray(np.einsum("...ij,...jk->...ik", np.ascontiguousarray(a), np.ascontiguousarray(b)))
    (a1, a2, a3), (b1, b2, b3) = sliced(a, 3), (part.mT for part in sliced(b.mT, 3))
    return np.asarray(a1 @ b1 + ((a1 @ b2 + a2 @ b1) + (a1 @ b3 + a2 @ b2 + a3 @ b1)))


def gram(a: Floats) -> Floats:
    """a'·a for a matrix. A large one takes a quarter of the time of `product`, and keeps some 12 digits."""
    if min(a.shape) < MIN_SLICED_SIDE:
        return product(a.T, a)
    high, low = sliced(a.T, 2)
    mixed = high @ low.T
    return np.asarray(high @ high.T + (mixed + mixed.T))


def sliced(rows: Floats, count: int) -> list[Floats]:
    """The leading bits of some rows, the next ones, and so on.

    Each slice of a row is on a grid of its own, so coarse that the inner product of two is exact in float64.
    """
    bits = (53 - rows.shape[-1].bit_length()) // 2
    exponents = np.maximum(np.frexp(np.abs(rows).max(axis=-1, keepdims=True))[1], -400)  # no underflow
    slices = []
    for place in range(1, count + 1):
        rounder = np.ldexp(1.5, exponents + 52 - place * bits)  # adding it rounds to that grid
        slices.append(rows + rounder - rounder)
        rows = rows - slices[-1]
    return slices


@np.errstate(all="ignore")
def inverse_root(grams: Floats) -> Floats:
    """The upper triangular W with W'·G·W = I, for a matrix G or a stack of them: Cholesky's method, by
    halves.

    W's diagonal holds 1/√pivot, and is NaN or infinite where G is not positive definite.
    """
    if (half := grams.shape[-1] // 2) == 0:
        return np.asarray(1 / np.sqrt(grams))
    root = np.zeros(grams.shape)
    root[..., :half, :half] = first = inverse_root(grams[..., :half, :half])
    overlap = product(first.mT, grams[..., :half, half:])
    root[..., half:, half:] = second = inverse_root(grams[..., half:, half:] - product(overlap.mT, overlap))
    root[..., :half, half:] = -product(product(first, overlap), second)
    return root


def eigen(matrices: Floats) -> tuple[Floats, Floats]:
    """The rising eigenvalues of a stack of symmetric matrices, and their eigenvectors as columns."""
    count, size, _ = matrices.shape
    if size == 1:
        return matrices[:, 0].copy(), np.ones(matrices.shape)
    from scipy.linalg.lapack import dstev

    work, mirrors = matrices.copy(), []
    for j in range(size - 2):
        mirrors.append(mirror := _mirror(work[:, j + 1 :, j]))
        _reflect(work[:, j + 1 :, j:], mirror)
        _reflect(work[:, j:, j + 1 :].mT, mirror)
    diagonals, beside = work.diagonal(axis1=1, axis2=2), work.diagonal(-1, axis1=1, axis2=2)
    values, vectors = np.empty((count, size)), np.empty(matrices.shape)
    for at in range(count):
        values[at], vectors[at], _ = dstev(diagonals[at], beside[at])
    for j in reversed(range(size - 2)):
        _reflect(vectors[:, j + 1 :], mirrors[j])
    return values, vectors


def orthonormal(columns: Floats) -> Floats:
    """An orthonormal basis for some independent columns, by Householder's reflections."""
    work, mirrors = columns[None].copy(), []
    for j in range(columns.shape[1]):
        mirrors.append(mirror := _mirror(work[:, j:, j]))
        _reflect(work[:, j:, j:], mirror)
    basis = np.eye(*columns.shape)[None]
    for j, mirror in reversed(list(enumerate(mirrors))):
        _reflect(basis[:, j:], mirror)
    return np.asarray(basis[0])


def _mirror(columns: Floats) -> Floats:
    """The v of length √2 for which I − v·v' takes a column to its first axis; 0 for a column of zeros."""
    mirror = columns / (np.abs(columns).max(axis=1, keepdims=True) + 1e-300)
    mirror[:, 0] += np.copysign(np.sqrt((mirror * mirror).sum(axis=1)), mirror[:, 0])
    return np.asarray(mirror * np.sqrt(2 / ((mirror * mirror).sum(axis=1, keepdims=True) + 1e-300)))


def _reflect(matrices: Floats, mirror: Floats) -> None:
    """Multiply each matrix by its I − v·v', in place."""
    matrices -= mirror[:, :, None] * np.einsum("gi,gij->gj", mirror, matrices)[:, None]
