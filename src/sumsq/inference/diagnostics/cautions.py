"""What the sums alone say against taking a coefficient at face value."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from sumsq.exact import Exact, rounded
from sumsq.formula import Term
from sumsq.regression.problem import Problem
from sumsq.solve import Solution, solve

INFLATED = 100  # the variance inflation factor that earns a note, once what chance explains is taken off
MAX_TERMS = 400  # beyond which it is not worked out


def collinear(problem: Problem, solution: Solution) -> dict[int, float]:
    """The numeric columns that other variables all but determine, with their variance inflation factors.

    Powers and products are left aside: x² always follows x, and how closely depends only on the origin.
    """
    design, seen, chosen = problem.design, set[str](), list[int]()
    for j in solution.estimable:
        term = problem.columns[j].term
        inputs = design.columns_of([term.polynomial]).keys() if len(term.pieces) < 2 else None
        if inputs is not None and seen.isdisjoint(inputs):
            chosen.append(j)
            seen.update(inputs)
    df = problem.df_total - len(chosen)
    if not design.centred or not 1 + design.intercept < len(chosen) <= MAX_TERMS or df < 3:
        return {}
    gram, variances = problem.gram, solution.variances
    if len(chosen) < len(solution.estimable):
        rule = replace(problem.rank_rule, forms=[problem.forms[j] for j in chosen])
        inner = solve(gram.among([*chosen, -1]), rule, problem.df_total, problem.baseline)
        chosen, variances = [chosen[i] for i in inner.estimable], inner.variances
    factors = {}
    for j, variance in zip(chosen, variances, strict=True):
        term = problem.columns[j].term
        if term.pieces and not term.factors:
            spread = gram.at(j, j) - (gram.at(0, j) ** 2 / gram.at(0, 0) if design.intercept else 0)
            if (factor := rounded(spread * variance)) * df >= INFLATED * problem.df_total:
                factors[j] = factor
    return factors


class Parabola(NamedTuple):
    """The terms x and x² of a variable that is in no other term."""

    linear: Term
    square: Term
    turn: Fraction | None  # the x at which the slope is zero; None if the curve does not bend
    outside: bool  # whether that is beyond the fitted range


def parabolas(problem: Problem, beta: Exact, kept: Sequence[int]) -> Iterator[Parabola]:
    """Find each variable that enters the model as just x and x², and where its curve turns."""
    design, columns = problem.design, problem.columns
    squares = [
        j
        for j in kept
        if len(columns[j].term.pieces) == 1 and [len(m) for m in columns[j].term.polynomial] == [2]
    ]
    for j in squares:
        square, inputs = columns[j].term, design.columns_of([columns[j].term.polynomial]).keys()
        others = [
            t for t in design.terms if t is not square and inputs & design.columns_of([t.polynomial]).keys()
        ]
        if len(others) != 1 or len((linear := others[0]).pieces) != 1 or len(linear.polynomial) != 1:
            continue
        ((monomial, c),) = linear.polynomial.items()
        i = next(i for i, column in enumerate(columns) if column.term is linear)
        if square.polynomial == {monomial + monomial: c * c} and i in kept:
            turn = -beta.at(i) / (2 * beta.at(j)) if beta.at(j) else None
            low, high = problem.statistics.spans[monomial[0]]
            yield Parabola(linear, square, turn, turn is not None and not low <= turn / c <= high)
