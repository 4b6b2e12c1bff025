import math
from fractions import Fraction

import numpy as np
import pytest

from sumsq.columns import CONSTANT, ONE, Family, Label, Labels, Numbers, Rows
from sumsq.exact import Exact
from sumsq.sums import Sums, cross, totals_by

FAMILIES = [CONSTANT, Family((), ("x",)), Family(("g",), ()), Family(("g", "h"), ("x",)), Family(("h",), ())]


def sample(n=60):
    rng = np.random.default_rng(4)
    numbers = {"x": Numbers((rng.normal(size=n),)), "w": Numbers((rng.random(n),))}
    g, h = np.sort(rng.integers(0, 3, n)), rng.integers(0, 2, n)
    return Rows(n, numbers, {"g": Labels(g, ("a", "b", "c")), "h": Labels(h, ("u", "v"))})


def column(rows, label):
    inside = [
        all(rows.factors[f].levels[rows.factors[f].codes[i]] == v for f, v in label.cell)
        for i in range(rows.n)
    ]
    values = rows.variables["x"].parts[0] if label.monomial else np.ones(rows.n)
    return [Fraction(v) * on for v, on in zip(values.tolist(), inside, strict=True)]


def test_weighted_sums_of_categories_equal_those_of_their_dummies(engine):
    rows = sample()
    sums, weights = cross(rows, FAMILIES, weight=("w",)), rows.variables["w"].parts[0].tolist()
    assert len(sums.left) == 2 + 3 + 6 + 2
    for a in sums.left:
        for b in sums.right:
            triples = zip(weights, column(rows, a), column(rows, b), strict=True)
            assert sums[a, b] == sum(Fraction(w) * p * q for w, p, q in triples)


def test_sums_add_and_subtract_whichever_levels_each_has_seen():
    rows = sample()
    whole, first, rest = (cross(rows.take(s), FAMILIES) for s in (slice(None), slice(10), slice(10, None)))
    assert Label((("g", "c"),), ()) not in first.left
    assert first + rest == rest + first == whole
    assert whole - rest == first
    assert whole - whole == Sums()
    assert whole != first


def test_two_sides():
    rows = sample()
    both, sided = cross(rows, FAMILIES), cross(rows, FAMILIES[1:3], FAMILIES[2:])
    assert sided == Sums(sided.left, sided.right, both.block(sided.left, sided.right))


def test_keyed_totals_add_by_key(engine):
    rows, x = sample(), Label((), ("x",))
    halves = [totals_by(rows.take(s), ["g"], FAMILIES[:2]) for s in (slice(25, None), slice(25))]
    total = halves[0] + halves[1]
    for (level,), place in total.keys.items():
        cell = (("g", level),)
        expected = [sum(column(rows, Label(cell, m))) for m in ((), ("x",))]
        assert total.table([ONE, x])[place].fractions() == expected


@pytest.mark.parametrize("weight", [(), ("w",)])
@pytest.mark.parametrize("others", [[], [(), ("x",), ("y",), ("x", "y")]])
def test_high_powers_are_summed_in_tiles(engine, weight, others):
    x, y, w = np.random.default_rng(5).normal(size=(3, 9))
    columns, monomials = {"x": x, "y": y, "w": w}, [*others, *(("x",) * d for d in range(2, 35))]
    found = cross(Rows(9, {}, {}).with_columns(columns), [Family((), m) for m in monomials], weight=weight)
    values = [
        [math.prod(Fraction(columns[name][i]) for name in m) for i in range(9)] for m in [weight, *monomials]
    ]
    exact = Exact.of(values)
    assert not (found.values - (exact[1:] * exact[0]) @ exact[1:].T).numerators.any()
