import random
from fractions import Fraction

import numpy as np
import pytest
from oracle import fractions, invert

import sumsq
from sumsq.exact import Exact, rounded_root
from sumsq.exact.fixed_point import scales_of
from sumsq.exact.planes import Planes, SplitMatrix, digit_bits
from sumsq.solve.normal import enclose, refinement
from sumsq.solve.normal.orthogonalize import orthogonalize
from sumsq.solve.normal.rational import exactly


def gram_of(matrix):
    values = Exact.of_floats(matrix)
    return values.T @ values


@pytest.mark.parametrize("closeness", [1, 1e-3, 1e-5, 1e-14])
def test_bounds_hold_the_truth(closeness):
    rng = np.random.default_rng(1)
    matrix = (rng.normal(size=(20, 1)) + closeness * rng.normal(size=(20, 8))) * 10.0 ** rng.integers(
        -30, 30, 8
    )
    gram = gram_of(matrix)
    rows = [gram[i].fractions() for i in range(8)]
    inverse = invert([row[:-1] for row in rows[:-1]])
    beta = [sum(a * b for a, b in zip(row, rows[-1], strict=False)) for row in inverse]
    enclosures = [enclose.from_root(gram, orthogonalize(gram[:-1, :-1]))]
    if closeness > 1e-10:
        enclosures += [enclose.from_floats(gram), refinement.from_floats(gram)]
    else:
        assert enclose.from_floats(gram) is None
    truth = rows[-1][-1] - sum(a * b for a, b in zip(beta, rows[-1], strict=False))
    *units, top = (1 << int(scale) for scale in scales_of(gram))
    variances = [inverse[j][j] * unit**2 / gram.denominator for j, unit in enumerate(units)]
    for enclosure in enclosures:
        z, sse = enclosure.solution()
        assert holds(z, [b * unit / top for b, unit in zip(beta, units, strict=True)], 150)
        assert sse.low <= truth * gram.denominator / top**2 <= sse.high < sse.low * (1 + Fraction(1, 2**100))
        assert holds(enclosure.variances, variances, 30)
        assert holds(enclosure.sharper([1, 5], 6), [variances[1], variances[5]], 100)


def holds(bounds, truths, bits):
    found = zip(bounds.middles, bounds.errors, truths, strict=True)
    return all(
        abs(middle - truth * bounds.denominator) <= error < abs(middle) >> bits
        for middle, error, truth in found
    )


def test_the_root_whitens_and_skips_what_is_dependent():
    matrix = np.random.default_rng(2).integers(-9, 9, (30, 21)) * 1.0
    matrix[:, 7], matrix[:, 12] = matrix[:, 2] - 3 * matrix[:, 5], 0
    gram = gram_of(matrix)
    found = orthogonalize(gram)
    assert {j: alias.partners for j, alias in found.aliases.items()} == {7: (2, 5), 12: ()}
    product = (found.r_inverse.T @ gram @ found.r_inverse).fractions()
    assert max(abs(a - b) for a, b in zip(product, fractions(np.eye(19).ravel()), strict=True)) < 2.0**-140


@pytest.mark.parametrize("size", [2, 42, 43, 170, 420])
def test_products_by_planes_are_exact(size):
    """With every digit at its largest, and in the last case through a sparse matrix."""
    rng, bits = random.Random(size), digit_bits(size)
    edges = [0] * 200 if size > 400 else []
    entries = rng.choices([*edges, -(1 << 99), (1 << 99) - 1, rng.getrandbits(99)], k=size**2)
    matrix = np.array(entries, object).reshape(size, size)
    matrix[:, 0] = (1 << 99) - 1
    matrix = np.tril(matrix) + np.tril(matrix, -1).T
    split = SplitMatrix.of(Exact(matrix), np.full(size, 50), 200)
    factor = Planes(np.full((3, size, 2), 0.5) * 2.0 ** (-bits * np.arange(3))[:, None, None], 1, bits)
    factor.digits[:, :, 1] *= np.random.default_rng(0).choice([-1, 1], (3, size))
    found = split.subtracted(split.subtracted(factor, factor, 9), factor, 9)
    truth = factor.exact() - Exact(matrix, 1 << 99) @ factor.exact()
    assert isinstance(split.stacked, np.ndarray) == (size < 400)
    assert found.exact().fractions() == truth.fractions()
    np.testing.assert_allclose(found.floats(), truth.floats(), rtol=2e-15)


def wide(kind, rng):
    x = rng.normal(size=(90, 30)) if kind != "whole" else rng.integers(0, 9, (90, 30)) * 1.0
    x[:, 4], x[:, 11], x[:, 25] = 0, x[:, 2] - 3 * x[:, 5], x[:, :20].sum(axis=1)
    if kind == "nearly":
        x[:, 11] += 1e-9 * rng.normal(size=90)
    if kind == "units":
        x *= 10.0 ** rng.integers(-40, 40, 30)
    return x[:24] if kind == "few rows" else x.astype(np.float32) if kind == "float32" else x


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["floats", "whole", "nearly", "units", "few rows", "float32"])
def test_suspects_are_judged_as_gram_schmidt_judges_them(kind, engine):
    rng = np.random.default_rng(4)
    x = wide(kind, rng)
    fit = sumsq.ols(x=x, y=(y := rng.normal(size=len(x))))
    problem, solution = fit._result.problem, fit._result.scores.solution
    found = orthogonalize(problem.gram[:-1, :-1], problem.rank_rule)
    assert (solution.orthogonalization is None) == (kind != "nearly")
    assert solution.estimable == found.estimable
    for j, alias in found.aliases.items():
        assert solution.aliases[j].partners == alias.partners
        assert solution.aliases[j].relation.floats()[list(alias.partners)].tolist() == (
            alias.relation.floats()[list(alias.partners)].tolist()
        )
    truth = exactly(problem.gram.among([*found.estimable, -1]))
    assert solution.beta.floats().tolist() == truth.beta.floats().tolist()
    if df := len(y) - len(found.estimable):
        errors = [rounded_root(v * truth.sse, df) for v in truth.variances]
        assert np.array(list(fit.se.values()))[list(found.estimable)].tolist() == errors


@pytest.mark.parametrize("step", [1, 0.1])
def test_equal_means_are_exact_zeros_without_an_exact_solve(step, monkeypatch):
    rng = np.random.default_rng(6)
    g, y = np.append(np.arange(420), rng.integers(0, 420, 900)), rng.integers(0, 2, 1320) * step
    monkeypatch.delattr("sumsq.solve.normal.least_squares.exactly")
    fit = sumsq.ols("y ~ C(g)", {"g": g, "y": y})
    first, *means = (sum(fractions(y[g == level])) / int((g == level).sum()) for level in range(420))
    assert first in means
    assert list(fit.coef.values()) == [float(first), *(float(mean - first) for mean in means)]
