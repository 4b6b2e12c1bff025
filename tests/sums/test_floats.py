"""The kernels that work in plain float64 give NumPy's bits, at any shape and stride."""

import numpy as np
import pytest

from sumsq.sums import compiled, reference


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 5, 7), (4, 9, 136), (6, 2, 137), (13, 40, 301), (2, 0, 5)])
def test_a_product_rounds_term_by_term(shape):
    rng, (outputs, terms, rows) = np.random.default_rng(1), shape
    matrix, values = np.tril(rng.normal(size=(outputs, terms)), 2), rng.normal(size=(terms, rows))
    assert compiled.DOT.load()
    np.testing.assert_array_equal(compiled.dot(matrix, values), reference.dot(matrix, values))
    np.testing.assert_allclose(compiled.dot(matrix, values), matrix @ values, atol=1e-13)


@pytest.mark.parametrize("implementation", [compiled, reference])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf, np.nextafter(1, 2), -5e-324])
def test_just_the_rows_beyond_a_range_are_outside(implementation, order, odd):
    values = np.array(np.random.default_rng(2).random((1303, 3)), order=order)
    values[5], values[6], values[[0, 700, 1302], [2, 1, 0]] = -0.0, 1, odd
    assert compiled.CROSS.load()
    assert np.flatnonzero(implementation.outside(list(values.T), [(0, 1)] * 3)).tolist() == [0, 700, 1302]
