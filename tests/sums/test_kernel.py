"""The kernel equals the reference, and the reference equals Fractions."""

import math
from fractions import Fraction
from functools import cache
from itertools import accumulate

import numpy as np
import pytest

from sumsq.columns import Numbers, Rows
from sumsq.exact import NotFinite
from sumsq.exact.limbs import table
from sumsq.native import Library
from sumsq.sums import compiled, reference

LANES = [8, 4, 2]
MONOMIALS = [(), ("a",), ("b",), ("a", "b"), ("a", "a", "a")]


@cache
def kernel(native, lanes):
    return native if lanes == native.lanes else Library(native.module, lanes)


def cross(rows, left, right, lanes):
    return compiled.cross(rows, left, right, kernel(compiled.CROSS, lanes))


def rows_of(**columns):
    numbers = {name: Numbers(c if isinstance(c, tuple) else (c,)) for name, c in columns.items()}
    return Rows(len(next(iter(numbers.values())).parts[0]), numbers, {})


def samples(n):
    rng = np.random.default_rng(n)
    normal = rng.normal(size=(n, 2))
    late = np.where(np.arange(n) == n - 2, 1e200, normal[:, 0])
    return {
        "row-major": rows_of(a=normal[:, 0], b=normal[:, 1]),
        "reversed": rows_of(a=normal[::-1, 0], b=np.broadcast_to(0.1, n)),
        "heavy tails": rows_of(a=rng.standard_cauchy(n) ** 5, b=rng.integers(0, 2, n) * 1.0),
        "every scale": rows_of(a=normal[:, 0] * 10.0 ** rng.integers(-90, 90, n), b=normal[:, 1] * 1e300),
        "subnormal": rows_of(a=normal[:, 0] * 1e-320, b=np.zeros(n)),
        "both ends": rows_of(a=normal[:, 0], b=rng.choice([5e-324, -1.7976931348623157e308, 1.0], n)),
        "late outlier": rows_of(a=late, b=1.7e9 + np.arange(n)),
        "two parts": rows_of(a=(np.full(n, 1.7e18), np.arange(n) * 1.0), b=normal[:, 1]),
    }


def values(rows, monomial):
    columns = [
        [sum(map(Fraction, parts)) for parts in zip(*rows.variables[name].parts, strict=True)]
        for name in monomial
    ]
    return [math.prod(column[i] for column in columns) for i in range(rows.n)]


def assert_same(ours, theirs):
    assert not (ours - theirs).numerators.any()


@pytest.mark.parametrize("name", samples(1))
def test_the_reference_equals_fractions(name):
    rows = samples(23)[name]
    columns = [values(rows, monomial) for monomial in MONOMIALS]
    expected = [sum(p * q for p, q in zip(a, b, strict=True)) for a in columns for b in columns]
    assert reference.cross(rows, MONOMIALS, None)[0].fractions() == expected
    keys = np.arange(23) % 3
    found = table(reference.totals(rows, MONOMIALS, keys, 3))
    assert found.fractions() == [sum(column[key::3]) for key in range(3) for column in columns]


@pytest.mark.parametrize("lanes", LANES)
def test_the_kernel_equals_the_reference(lanes):
    for n in (1, 7, 256, 1301):
        keys = np.arange(n) % 5
        for rows in samples(n).values():
            for right in (None, [("b",), ("a", "a")]):
                found, spans, checks = cross(rows, MONOMIALS, right, lanes)
                assert_same(found, reference.cross(rows, MONOMIALS, right).values)
                assert spans == {name: reference.span(rows.variables[name]) for name in spans}
                assert checks == {n: reference.checksums([rows.variables[n].rounded()])[0] for n in checks}
            columns = [each.rounded() for each in rows.variables.values()]
            assert compiled.checksums(columns, kernel(compiled.CROSS, lanes)) == reference.checksums(columns)
            ours = compiled.totals(rows, MONOMIALS, keys, 5, kernel(compiled.TOTALS, lanes))
            assert_same(table(ours), table(reference.totals(rows, MONOMIALS, keys, 5)))


@pytest.mark.parametrize("lanes", LANES)
def test_every_width_of_the_last_panel(lanes):
    matrix = np.random.default_rng(3).normal(size=(9, 197))
    rows, every = rows_of(**{str(j): matrix[:, j] for j in range(197)}), [(str(j),) for j in range(197)]
    truth = reference.cross(rows, every, None).values
    for width in (96, 97, 98, 99, 101, 197):
        assert_same(cross(rows, every[:width], None, lanes)[0], truth[:width, :width])
        assert_same(cross(rows, every[:5], every[:width], lanes)[0], truth[:5, :width])


@pytest.mark.parametrize("lanes", LANES)
def test_every_width_of_tile(lanes):
    matrix = np.random.default_rng(3).normal(size=(700, 15))
    rows = rows_of(**{str(j): matrix[:, j] for j in range(15)})
    for width in range(1, 16):
        left = [(str(j),) for j in range(width)]
        for right in (None, left[:2]):
            assert_same(cross(rows, left, right, lanes)[0], reference.cross(rows, left, right)[0])


@pytest.mark.parametrize("lanes", LANES)
@pytest.mark.parametrize("sign", [1, -1])
def test_every_digit_at_its_extreme(lanes, sign):
    """Halves round to even, so 1/2 and 3/2 − 2^-k of a unit leave the next digit its largest size."""
    n = 5000
    for top in (2**22 - 1, 2**22 - 2, 2**21, 1):
        for second in (2**22, 2**22 - 1):
            for shift in range(0, 69, 4):
                value = sign * (top * 2.0**46 + second * 2.0**23 + 2**22) * 2.0**-shift
                # The first row sets the scale, from which the others are cut.
                a = np.concatenate([[2.0**66], np.full(n, value)])
                rows = rows_of(a=a, b=np.abs(a))
                square, first = n * Fraction(value) ** 2, 2**132
                mixed = first + sign * square
                found = cross(rows, [("a",), ("b",)], None, lanes)[0]
                assert found.fractions() == [first + square, mixed, mixed, first + square]


@pytest.mark.parametrize("lanes", LANES)
def test_the_tile_is_exact_at_its_bound(lanes):
    """A value just under the top of its slab, which a sample of the column does not see, fills all planes."""
    value = 2.0**68 - 2.0**46 + 2.0**45 - 2.0**23 + 2.0**22 - 2.0**15
    a = np.full(100_000, value)
    a[:: len(a) // 256] = 2.0**66
    for b in (a, -a):
        rows = rows_of(a=a, b=b)
        both = [("a",), ("b",)]
        assert_same(cross(rows, both, None, lanes)[0], reference.cross(rows, both, None)[0])


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
@pytest.mark.parametrize("place", [0, 1001, 2999])
@pytest.mark.parametrize("implementation", [reference, compiled])
def test_a_value_that_is_not_finite_is_noticed(implementation, bad, place):
    a = np.ones(3000)
    a[place] = bad
    with pytest.raises(NotFinite):
        implementation.cross(rows_of(a=a), [("a",)], None)
    with pytest.raises(NotFinite):
        implementation.totals(rows_of(a=a), [("a",)], np.zeros(3000, np.int64), 1)


@pytest.mark.parametrize("lanes", LANES)
@pytest.mark.parametrize("seed", range(12))
def test_columns_of_every_depth_side_by_side(lanes, seed):
    """Some grow deeper, or shallower, partway. Heavy tails ask for more room than the kernel has at first."""
    rng = np.random.default_rng(seed)
    n, width = 2100, rng.integers(2, 30)
    kinds = [
        lambda: rng.integers(-9, 9, n) * 1.0,
        lambda: rng.integers(-(2**30), 2**30, n) * 1.0,
        lambda: rng.normal(size=n).astype(np.float32).astype(float),
        lambda: rng.normal(size=n),
        lambda: rng.normal(size=n) * 2.0 ** rng.integers(-60, 0, n),
    ][: 1 + seed % 6]

    def column():
        before, after = (kinds[k]() for k in rng.integers(len(kinds), size=2))
        return np.where(np.arange(n) < rng.integers(2 * n), before, after)

    rows = rows_of(**{str(j): column() for j in range(width)})
    left = [(name,) for name in rows.variables]
    for right in (None, left[::2]):
        found = cross(rows, left, right, lanes)
        assert_same(found.values, reference.cross(rows, left, right).values)
        assert list(found.checksums.values()) == reference.checksums(
            [c.parts[0] for c in rows.variables.values()]
        )


def test_the_ordered_product_rounds_as_plain_python_does():
    rng = np.random.default_rng(4)
    matrix, columns = np.triu(rng.normal(size=(5, 9))), rng.normal(size=(9, 601))
    expected = [[list(accumulate(row * column))[-1] for column in columns.T] for row in matrix]
    assert compiled.dot(matrix, columns).tolist() == reference.dot(matrix, columns).tolist() == expected


def test_columns_whose_scale_changes_from_block_to_block():
    rng = np.random.default_rng(5)
    scales = np.repeat(2.0 ** rng.choice([0, 0, 0, -80, 60], (20, 30)), 300, axis=1)
    rows = rows_of(**{str(j): rng.normal(size=9000) * each for j, each in enumerate(scales)})
    left = [(str(j),) for j in range(20)]
    for right in (None, left[3:9]):
        assert_same(compiled.cross(rows, left, right)[0], reference.cross(rows, left, right)[0])


@pytest.mark.parametrize("columns", [1, 2, 5, 12, 97, 101])
@pytest.mark.parametrize("spread", [0, 40])
def test_a_weighted_triangle_is_the_whole_rectangle(columns, spread):
    rng = np.random.default_rng(columns)
    values = np.ldexp(
        rng.normal(size=(columns + 1, 700)), rng.integers(-spread, spread + 1, (columns + 1, 700))
    )
    values[1::3] = np.rint(values[1::3])
    rows = Rows(700, {}, {}).with_columns({str(j): column for j, column in enumerate(values)})
    right = [(), *((str(j),) for j in range(1, columns + 1))]
    left = [("0", *monomial) for monomial in right]
    assert_same(
        compiled.cross(rows, left, right, is_symmetric=True)[0], reference.cross(rows, left, right)[0]
    )
