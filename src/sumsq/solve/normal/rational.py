"""Solves the normal equations exactly, in rationals: by Goodnight's sweep if they are small, or by FLINT."""

import math
import operator
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from sumsq.exact import Exact
from sumsq.solve.routes import MAX_EXACT_TERMS, MAX_SWEEP_WORK


def swept_out(gram: list[list[int]]) -> tuple[list[list[int]], int] | None:
    """[X y]'[X y] swept on each column of X, as a lower triangle over a denominator. Returns None if X is
    singular.

    The last row is then β and SSE, and the rest is −(X'X)⁻¹. Each division is exact, as in Bareiss's method.

    >>> swept_out([[2, 6], [6, 20]])
    ([[-1], [6, 4]], 2)
    """
    rows, denominator = [row[: i + 1] for i, row in enumerate(gram)], 1
    for k in range(len(rows) - 1):
        column = rows[k] + [row[k] for row in rows[k + 1 :]]
        if (pivot := column[k]) <= 0:
            return None
        for i, row in enumerate(rows):
            if i != k:
                entry = column[i]
                for j in range(i + 1):
                    if j != k:
                        row[j] = (row[j] * pivot - entry * column[j]) // denominator
        rows[k][k], denominator = -denominator, pivot
    return rows, denominator


class Answer(NamedTuple):
    """β, SSE, and the diagonal of (X'X)⁻¹."""

    beta: Exact
    sse: Fraction
    variances: list[Fraction]


def exactly(gram: Exact, columns: Sequence[int] | None = None) -> Answer | None:
    """Solve in rationals, for the variances of the given columns or of all. Returns None if X is singular."""
    terms = gram.shape[0] - 1
    columns = list(range(terms) if columns is None else columns)
    entries, unit = gram.numerators.tolist(), gram.denominator
    work = terms**2 * max(row[i] for i, row in enumerate(entries)).bit_length()
    solver = by_sweeping if terms <= MAX_EXACT_TERMS and work <= MAX_SWEEP_WORK else by_flint
    if (solved := solver(entries, columns)) is None:
        return None
    beta, sse, diagonal, denominator = solved
    common = math.gcd(denominator, *beta)
    return Answer(
        Exact(np.array([numerator // common for numerator in beta], dtype=object), denominator // common),
        Fraction(sse, unit * denominator),
        [Fraction(numerator * unit, denominator) for numerator in diagonal],
    )


IntegerAnswer = tuple[
    list[int], int, list[int], int
]  # β, SSE and some of diag((X'X)⁻¹), and their denominator


def by_sweeping(gram: list[list[int]], columns: Sequence[int]) -> IntegerAnswer | None:
    """Solve by Goodnight's sweep in Python's integers. Returns None if X is singular."""
    if (sweep := swept_out(gram)) is None:
        return None
    (*rows, (*beta, sse)), denominator = sweep
    return beta, sse, [-rows[j][j] for j in columns], denominator


def by_flint(gram: list[list[int]], columns: Sequence[int]) -> IntegerAnswer | None:
    """Solve by FLINT, for β and the given columns of the inverse. Returns None if X is singular."""
    import flint

    *rows, (*b, squares) = gram
    size = len(rows)
    matrix = flint.fmpz_mat(size, size, [value for row in rows for value in row[:-1]])
    right = [value for i in range(size) for value in (b[i], *(int(i == j) for j in columns))]
    try:
        solved: Any = matrix.solve(flint.fmpz_mat(size, len(columns) + 1, right))
    except ZeroDivisionError:
        return None
    x, denominator = solved.numer_denom()
    beta, below = [int(x[i, 0]) for i in range(size)], int(denominator)
    sse = squares * below - sum(map(operator.mul, b, beta))
    return beta, sse, [int(x[j, i]) for i, j in enumerate(columns, 1)], below
