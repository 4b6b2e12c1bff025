from fractions import Fraction
from math import prod

import numpy as np
import pytest

import sumsq
from sumsq.columns import ONE, Label, Labels, Numbers, Rows
from sumsq.exact import Exact, rounded
from sumsq.regression.row_product import CLOSE, RowProduct

LABELS = [
    Label((("g", "b"),), ("u",)),
    ONE,
    Label((), ("u",)),
    Label((), ("v",)),
    Label((), ("big",)),
    Label((), ("u", "u", "v")),
    Label((("g", "b"),), ()),
    Label((("g", "c"),), ()),
]


def case(seed, spread, n=150):
    """A product, rows with values of 10^±spread in several layouts, and the true values."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(n, 2)) * 10.0 ** random.integers(-spread, spread + 1, (n, 2))
    values[::7, 1] = 0
    big = np.round(random.normal(size=n) * 2**20) * 2.0**40, np.round(random.normal(size=n) * 999)
    variables = {"u": Numbers((values[::-1, 0],)), "v": Numbers((values[:, 1].copy(),)), "big": Numbers(big)}
    codes = random.integers(0, 3, n)
    matrix = [[Fraction(int(a), 997) for a in row] for row in random.integers(-999, 999, (len(LABELS), 3))]
    matrix[3][0], matrix[4] = Fraction(0), [c / 2**60 for c in matrix[4]]

    def value(label, i):
        if any(level != "abc"[codes[i]] for _, level in label.cell):
            return 0
        return prod(sum(Fraction(part[i]) for part in variables[name].parts) for name in label.monomial)

    table = [[value(label, i) for label in LABELS] for i in range(n)]
    spans = {"u": (-3.0, 3.0), "v": (-3.0, 9.0), "big": (0.0, 2.0**62)}
    rows = Rows(n, variables, {"g": Labels(codes, ("a", "b", "c"))})
    return RowProduct(LABELS, Exact.of(matrix), spans), rows, np.dot(np.array(table), np.array(matrix)).T


@pytest.mark.parametrize("spread", [0, 4, 305])
def test_values_are_those_of_fractions(engine, spread):
    product, rows, truth = case(spread, spread)
    nearest = np.vectorize(rounded)(truth)
    assert product.nearest(rows, 1.0).tolist() == nearest.tolist()
    np.testing.assert_allclose(product.close(rows), nearest, rtol=2.0**-52, atol=CLOSE)


@pytest.mark.parametrize("spread", [0, 4, 160, 305])
def test_engines_and_batches_give_the_same_bits(monkeypatch, spread):
    product, rows, _ = case(1, spread)
    found = []
    for threshold in (np.inf, 0):
        monkeypatch.setattr("sumsq.sums.engine.LOADING_SECONDS", threshold)
        monkeypatch.setattr("sumsq.sums.engine.COMPILING_SECONDS", threshold)
        found.append(product.close(rows))
        found.append(np.hstack([product.close(rows.take(slice(i, i + 37))) for i in range(0, rows.n, 37)]))
    assert len({each.tobytes() for each in found}) == 1


@pytest.mark.parametrize("slope", [0, 3])
def test_a_missing_input_gives_nan_even_if_its_coefficient_is_zero(engine, slope):
    x = np.array([[1, 2], [2, 1], [3, 5], [4, 4], [7, 1.0]])
    fit = sumsq.ols(x=x, y=1 + x @ [2, slope])
    np.testing.assert_equal(fit.predict([[1, np.nan], [1, 1], [np.nan, 1]]), [np.nan, 3 + slope, np.nan])
    with pytest.raises(sumsq.SumsqError, match="infinite"):
        fit.predict([[1, np.inf]])
