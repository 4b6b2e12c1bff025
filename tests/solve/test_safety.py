"""The branches that ordinary data never reaches, each against fractions."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from oracle import assert_exact, least_squares

import sumsq
from sumsq.exact import Exact, limb_products
from sumsq.exact.limbs import Limbs
from sumsq.solve.normal import enclose, refinement
from sumsq.solve.normal import least_squares as solver


def problem(terms):
    rng = np.random.default_rng(terms)
    x, y = rng.normal(size=(3 * terms, terms)), rng.normal(size=3 * terms)
    return x, y, least_squares(list(x.T), y)


def as_text(x, y):
    """A formula and its data, which never take the way of short arrays."""
    return "y ~ .", {**{f"x{j}": column for j, column in enumerate(x.T)}, "y": y}


@pytest.fixture
def exact_solves(monkeypatch):
    """The columns whose variances were asked for, in each exact solve."""
    calls, exactly = [], solver.exactly
    monkeypatch.setattr(
        solver, "exactly", lambda gram, columns: calls.append(columns) or exactly(gram, columns)
    )
    return calls


def test_coefficients_whose_bounds_straddle_a_rounding_are_solved_for_exactly(monkeypatch, exact_solves):
    x, y, truth = problem(9)
    solution = enclose.IntegerEnclosure.solution

    def off_by_a_millionth(self):
        beta, sse = solution(self)
        shift = beta.denominator >> 20
        return beta._replace(middles=beta.middles + shift, errors=beta.errors + shift), sse

    monkeypatch.setattr(enclose.IntegerEnclosure, "solution", off_by_a_millionth)
    assert_exact(sumsq.ols(*as_text(x, y)), truth)
    assert exact_solves == [()]


def test_variances_that_sharpening_leaves_in_doubt_are_solved_for_exactly(monkeypatch, exact_solves):
    x, y, truth = problem(9)
    from_floats = enclose.from_floats

    def loose(bounds):
        shift = bounds.middles >> 20
        return bounds._replace(middles=bounds.middles + shift, errors=bounds.errors + shift)

    sharper = enclose.IntegerEnclosure.sharper
    monkeypatch.setattr(enclose.IntegerEnclosure, "sharper", lambda *given: loose(sharper(*given)))
    monkeypatch.setattr(
        enclose,
        "from_floats",
        lambda gram: replace(good := from_floats(gram), variances=loose(good.variances)),
    )
    assert_exact(sumsq.ols(*as_text(x, y)), truth)
    assert exact_solves == [list(range(10))]


@pytest.mark.parametrize(
    ("terms", "route", "module", "inverse"),
    [(9, enclose, np.linalg, "inv"), (20, refinement, refinement, "rough_root")],
)
def test_a_rough_inverse_that_is_wrong_is_rejected(terms, route, module, inverse, monkeypatch):
    x, y, truth = problem(terms)
    columns = Exact.of_floats(np.column_stack([x, y]))
    assert route.from_floats(columns.T @ columns)
    right = getattr(module, inverse)
    monkeypatch.setattr(module, inverse, lambda matrix: 1.2 * right(matrix))
    assert route.from_floats(columns.T @ columns) is None
    assert_exact(sumsq.ols(*as_text(x, y)), truth)


def test_the_limbs_of_many_runs_are_carried_before_they_overflow():
    runs, value, factor = 280_000, 2047, 2**23 - 1  # together over 2^63, all in the lowest limb
    column = Limbs(np.full((1, runs), value), 0)
    total = limb_products.gram([column], range(1, runs + 1), [factor] * runs)
    assert total.fractions() == [Fraction(runs * factor * value**2)]
