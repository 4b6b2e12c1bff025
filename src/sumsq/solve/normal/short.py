"""The rounded figures of one short problem, from its arrays, in two calls of compiled code.

On a few thousand numbers, the stages of a fit cost far more than its arithmetic. Here the exact sums stay in
the kernel's limbs, and the sweep that serves groups and windows settles each figure by its error bound. It
decides nothing: a missing value, a doubtful term, an exact zero or a tie leaves the problem to the stages.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from sumsq.columns import Floats, Ints, Monomial
from sumsq.exact import Exact
from sumsq.native import Library
from sumsq.solve.kernels.layout import ERRORS, ESTIMATES, FREE, OVERALL, T_VALUES, Certified
from sumsq.solve.normal.rank import SINGLE
from sumsq.solve.routes import are_short
from sumsq.sums import compiled
from sumsq.sums.engine import ready
from sumsq.sums.layout import SYMMETRIC, TRIANGULAR, A
from sumsq.sums.program import ONE, Program

SWEEP = Library("sumsq.solve.kernels.single")
SECONDS_SAVED = 4e-4  # seconds, at least, by a problem that is settled


def is_short(rows: int, terms: int) -> bool:
    """Whether to try a problem this way. A process that has done little so far does not load the kernels."""
    return are_short(rows, terms) and ready(compiled.CROSS, SECONDS_SAVED) and ready(SWEEP, 0)


def floats(values: Any) -> Floats | None:
    """Convert a bare array or a list of numbers to float64.

    Returns None for anything else, or if it might round.
    """
    if type(values) is np.ndarray:
        if values.dtype == np.float64:
            return values
        if values.dtype.kind not in "iuf" or values.dtype.itemsize > 8:
            return None
    elif type(values) is list and set(map(type, values)) <= {int, float}:
        if (values := np.array(values)).dtype == object:
            return None
    else:
        return None
    converted: Floats = values.astype(np.float64)
    return converted if np.abs(converted).max(initial=0) < 2.0**53 else None


def vectors(arrays: Sequence[Any], n: int) -> list[Floats] | None:
    """Convert several arrays of n numbers to float64. Returns None unless `floats` takes them all."""
    converted = []
    for array in arrays:
        if (vector := floats(array)) is None or vector.shape != (n,):
            return None
        converted.append(vector)
    return converted


class Rounded(NamedTuple):
    """The nearest float64 to each figure of a fit in which no term is aliased."""

    certified: int  # which of them are sure. A perfect fit has only its estimates.
    table: Floats  # as the kernel fills it
    shape: "ShortProblem"
    nodes: Ints
    sums: compiled.Multiplied

    @property
    def estimates(self) -> Floats:
        return self.table[ESTIMATES, : self.shape.terms, 0]

    @property
    def errors(self) -> Floats:
        return self.table[ERRORS, : self.shape.terms, 0]

    @property
    def t(self) -> Floats:
        return self.table[T_VALUES, : self.shape.terms, 0]

    @property
    def sse_sigma_r2(self) -> list[float]:
        return list(self.table[OVERALL, :3, 0].tolist())

    def gram(self) -> Exact:
        """The exact [X y]'[X y], from the limbs that were summed."""
        return compiled.exact(self.shape.program, self.nodes, self.sums, symmetric=True)


class ShortProblem:
    """All that depends only on a problem's terms. Its variables are numbered, and the weight is the last."""

    def __init__(self, monomials: Sequence[Monomial], weight: Monomial) -> None:
        names = sorted({name for monomial in (*monomials, weight) for name in monomial}, key=int)
        weighted = tuple(weight + monomial for monomial in monomials)
        self.program = program = Program(weighted, tuple(monomials), dict.fromkeys(names, 1))
        self.size, self.terms = len(monomials), len(monomials) - 1
        self.wanted, self.centred = TRIANGULAR if weight else SYMMETRIC, not monomials[0]
        self.places = np.array([program.known[name,] for name in names]) * program.table.shape[1] + A
        if () in program.known:
            program.table[program.known[()], A] = id(ONE)
        i, j = np.triu_indices(self.size)
        self.at = np.empty((self.size, self.size), np.int64)
        self.at[i, j] = self.at[j, i] = np.arange(len(i))
        j, i = np.append(j, [0, self.terms]), np.append(i, [0, 0])  # Σ w and Σ w·y, given an intercept
        self.addends = np.column_stack([np.arange(len(i)), j * self.size + i, program.xs[i], program.ys[j]])

    def settle(self, columns: Sequence[Floats], positive: bool = False) -> Rounded | None:
        """Sum and solve some float64 vectors of one length, each a variable.

        Returns None if not even the estimates are sure. With `positive`, no slope may be negative, and there
        are no standard errors.
        """
        program, n, cells, count = self.program, len(columns[0]), self.size**2, len(self.addends)
        nodes = program.table.copy()
        nodes.put(self.places, list(map(id, columns)))
        if (sums := compiled.multiplied(program, nodes, n, self.wanted)) is None:
            return None
        table = np.empty((FREE + 1, self.size + 2, 1))
        summed = sums.limbs.reshape(-1, cells), sums.used, program.base, nodes
        problem = self.addends, self.at, n, self.centred, positive, SINGLE
        carries, totals, factors = np.empty(cells, np.int64), np.zeros((cells, 2, 1)), np.zeros((count, 2))
        work = np.empty(3 * (count + self.size + SWEEP.lanes))
        certified = SWEEP.call("settle", *summed, *problem, carries, totals, factors, work, table)
        return None if certified == Certified.NOTHING else Rounded(certified, table, self, nodes, sums)


@lru_cache(maxsize=32)
def linear(predictors: int, intercept: bool, weighted: bool) -> ShortProblem:
    """The problem whose variables are the predictors, y, and any weights."""
    monomials: list[Monomial] = [(str(j),) for j in range(predictors + 1)]
    return ShortProblem(
        [(), *monomials] if intercept else monomials, (str(predictors + 1),) if weighted else ()
    )


@lru_cache(maxsize=32)
def polynomial(size: int, weighted: bool) -> ShortProblem:
    """The problem of a polynomial with `size` coefficients, whose variables are x, y and any roots of
    weights.
    """
    return ShortProblem([*(("0",) * power for power in range(size)), ("1",)], ("2", "2") if weighted else ())
