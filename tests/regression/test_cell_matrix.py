"""M = D'WD by the kernel and by SciPy, against the dense matrix."""

import numpy as np
import pytest

from sumsq.regression.effects import cell_matrix


@pytest.fixture(params=["kernel", "scipy"], autouse=True)
def implementation(request, monkeypatch):
    monkeypatch.setattr(cell_matrix, "ready", lambda kernel, _: request.param == "kernel" and kernel.load())


def drawn(counts, cells=400):
    rng = np.random.default_rng(sum(counts))
    levels = [rng.permutation(cells) % count for count in counts]
    weights = rng.integers(0, 9, cells) + (levels[0] == np.arange(cells) % counts[0]) * 1.0
    dummies = np.hstack([np.eye(count)[level] for count, level in zip(counts, levels, strict=True)])
    return cell_matrix.CellMatrix.of(counts, levels, weights), dummies.T * weights @ dummies, rng


@pytest.mark.parametrize("counts", [(50, 7), (90, 60, 3), (120, 80, 70, 2)])
@pytest.mark.parametrize("columns", [1, 4, 7])
def test_whole_products_are_exact(counts, columns):
    matrix, dense, rng = drawn(counts)
    x = rng.integers(-(2**36), 2**36, (sum(counts), columns))
    np.testing.assert_array_equal(matrix.times(x * 1.0), dense.astype(np.int64) @ x)
    np.testing.assert_array_equal(matrix.diagonal, dense.diagonal())


@pytest.mark.parametrize("counts", [(50, 7), (90, 60, 3), (120, 80, 70, 2)])
def test_eliminating_the_largest_effect_leaves_its_schur_complement(counts):
    (matrix, dense, rng), size = drawn(counts), counts[0]
    inverse = 1 / np.maximum(dense.diagonal()[:size], 1)
    inverse[3] = 0  # a level that is held
    schur = dense[size:, size:] - dense[size:, :size] * inverse @ dense[:size, size:]
    np.testing.assert_allclose(matrix.schur(inverse), schur, atol=1e-11)
    x = np.vstack([np.zeros((size, 5)), rng.normal(size=(sum(counts) - size, 5))])
    np.testing.assert_allclose(matrix.times(x, inverse)[size:], schur @ x[size:], atol=1e-10)
