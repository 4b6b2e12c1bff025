"""Chooses between the two implementations of exact sums. Their results are the same, so users never do."""

import threading
from collections.abc import Mapping, Sequence
from typing import Protocol

from sumsq.columns import Floats, Ints, Monomial, Rows
from sumsq.sums import reference
from sumsq.sums.exact import Exact
from sumsq.sums.limbs import Limbs

LOADING = 0.5  # seconds to import Numba and read the kernel from its cache
PASSES = 4  # a fit and the checks of its residuals cost about this many times its first pass


class Engine(Protocol):
    def cross(
        self, rows: Rows, left: Sequence[Monomial], right: Sequence[Monomial] | None
    ) -> tuple[Exact, Mapping[str, tuple[float, float]]]: ...

    def totals(self, rows: Rows, monomials: Sequence[Monomial], keys: Ints, count: int) -> list[Limbs]: ...

    def dot(self, matrix: Floats, values: Floats) -> Floats: ...


_lock = threading.Lock()
_spent = 0.0  # seconds that the reference has taken so far, by the estimate below


def cost(rows: int, monomials: Sequence[Monomial]) -> float:
    """Roughly the seconds that the reference takes: to cut the columns, multiply them and fold the result."""
    width = sum(map(len, monomials))
    return rows * width * (80e-9 + width * 0.5e-9) + width * width * 2e-6


def foresee(rows: int, monomials: Sequence[Monomial]) -> None:
    """Announce a whole job, so that its first batch already gets the kernel if the job repays it."""
    global _spent
    if PASSES * cost(rows, monomials) >= LOADING:
        _spent = LOADING


def choose(rows: int, monomials: Sequence[Monomial]) -> Engine:
    return _for_work(cost(rows, monomials))


def dot(matrix: Floats, values: Floats) -> Floats:
    """matrix·values for C-ordered values. Unlike BLAS, it rounds alike for any batch on any machine."""
    return _for_work(len(matrix) * values.size * 2e-9).dot(matrix, values)


def _for_work(seconds: float) -> Engine:
    """The kernel, once the work done in this process would have paid for loading it."""
    global _spent
    with _lock:
        _spent += seconds
        if _spent < LOADING:
            return reference
        from sumsq.sums import compiled

        return compiled
