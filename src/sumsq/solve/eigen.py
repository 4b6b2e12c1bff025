"""Eigenvectors and products of stacks of small matrices, with the same bits on every processor.

BLAS picks its kernels by the processor, and their last bits differ. So a matrix is made tridiagonal here, by
Householder's reflections in a fixed order, and LAPACK's QL iteration, which calls no such kernel, does the
rest.
"""

import numpy as np

from sumsq.columns import Floats

LARGEST = 256  # rows, beyond which a matrix takes a second this way, and goes to BLAS after all


def product(a: Floats, b: Floats) -> Floats:
    """a @ b, for stacks of matrices."""
    if a.ndim > 2 and a.shape[-2] > LARGEST:
        return np.asarray(a @ b)
    return np.asarray(np.einsum("...ij,...jk->...ik", np.ascontiguousarray(a), np.ascontiguousarray(b)))


def eigen(matrices: Floats) -> tuple[Floats, Floats]:
    """The rising eigenvalues of some symmetric matrices, and their eigenvectors as columns."""
    count, size, _ = matrices.shape
    if size > LARGEST or size == 1:
        values, vectors = np.linalg.eigh(matrices)
        return values, vectors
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


def _mirror(columns: Floats) -> Floats:
    """The v of length √2 for which I − v·v' takes a column to its first axis; 0 for a column of zeros."""
    mirror = columns / (np.abs(columns).max(axis=1, keepdims=True) + 1e-300)
    mirror[:, 0] += np.copysign(np.sqrt((mirror * mirror).sum(axis=1)), mirror[:, 0])
    return np.asarray(mirror * np.sqrt(2 / ((mirror * mirror).sum(axis=1, keepdims=True) + 1e-300)))


def _reflect(matrices: Floats, mirror: Floats) -> None:
    matrices -= mirror[:, :, None] * np.einsum("gi,gij->gj", mirror, matrices)[:, None]
