"""T'·S·T in fixed point, against fractions."""

from fractions import Fraction

import numpy as np
import pytest

from sumsq.exact import Exact
from sumsq.exact.limbs import Limbs, table
from sumsq.exact.sparse_products import SparseEntries, sandwiched


@pytest.mark.parametrize("step", [1, 7, 100])
@pytest.mark.parametrize("error", [2.0**-400, 2.0**-90, 1.0, 2.0**200])
def test_the_product_is_within_its_error(step, error, monkeypatch):
    monkeypatch.setattr("sumsq.exact.sparse_products.MAX_ROWS", step)
    rng = np.random.default_rng(step)
    i, j = np.nonzero(np.triu(rng.random((20, 20)) < 0.2))
    values = Limbs(rng.integers(-(2**30), 2**30, (6, len(i))), -5)
    dense, t = np.zeros((20, 20), object), np.ldexp(np.rint(rng.normal(size=(20, 3)) * 2.0**55), -50)
    dense[i, j] = dense[j, i] = table([values]).fractions()
    truth = Exact.of(t).T @ Exact.of(dense) @ Exact.of(t)
    found = sandwiched([SparseEntries(values, i, j)], t, 2.0**-51, error)
    assert max(map(abs, (found - truth).fractions())) <= Fraction(error)
