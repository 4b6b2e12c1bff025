from fractions import Fraction
from math import prod

import numpy as np
import pytest

from sumsq.columns import Numbers, Rows, ascending
from sumsq.exact.limbs import table
from sumsq.sums import compiled
from sumsq.sums.engine import totals

PRODUCTS = [(), ("x", "x"), ("w", "x", "z"), ("t", "x", "x"), ("nil", "x")]


def rows_of(n, spread):
    rng = np.random.default_rng(spread)
    x, z = np.ldexp(rng.normal(size=(2, n)), rng.integers(-spread, spread + 1, (2, n)))
    parts = {
        "x": [x],
        "z": [z],
        "w": [rng.choice([-1.0, 1.0], n)],
        "t": [np.full(n, 2.0**70), rng.integers(0, 99, n) * 1.0],
        "nil": [np.zeros(n)],
    }
    return Rows(n, {name: Numbers(tuple(each)) for name, each in parts.items()}, {})


@pytest.mark.usefixtures("engine")
@pytest.mark.parametrize("spread", [0, 30, 1000])
def test_products_are_those_of_fractions(spread):
    sizes = [1, 0, 2, 7, 8, 9, 130, 1, 600, 0]
    rows, keys = rows_of(sum(sizes), spread), np.repeat(np.arange(len(sizes)), sizes)
    values = {name: sum(np.vectorize(Fraction)(p) for p in c.parts) for name, c in rows.variables.items()}
    for product, found in zip(PRODUCTS, totals(rows, PRODUCTS, keys, len(sizes)), strict=True):
        each = prod((values[name] for name in product), start=np.ones(rows.n, object))
        assert table([found]).fractions() == [sum(each[keys == key]) for key in range(len(sizes))]
        assert np.abs(found.limbs).max() <= 2**24


def test_a_long_run_of_the_largest_digits_does_not_overflow():
    n, x = 1 << 21, float.fromhex("0x1.ffffefffffdffp0")
    rows = Rows(n, {"x": Numbers((np.full(n, x),))}, {})
    found = compiled.totals(rows, [("x", "x")], np.zeros(n, np.int64), 1)
    assert table(found).fractions() == [n * Fraction(x) ** 2]


@pytest.mark.parametrize("top", [1, 50, 2**60])
def test_ascending_is_a_stable_sort(top):
    keys = np.random.default_rng(0).integers(0, top, 300)
    assert np.arange(300)[ascending(keys)].tolist() == sorted(range(300), key=keys.__getitem__)
