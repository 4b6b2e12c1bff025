"""M = D'WD for the effects' dummies D, multiplied cell by cell: by a kernel, or else by SciPy.

The levels are numbered together, largest effect first. That effect's block of M is a diagonal W. With C for
its links to the other levels, eliminating it leaves

    S = M₂₂ − C'·W⁻¹·C
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from sumsq.columns import Floats, Ints, ascending
from sumsq.native import Library
from sumsq.sums.engine import ready

KERNEL = Library("sumsq.regression.effects.cell_kernel")
MAX_DENSE_LEVELS = 2000  # levels up to which S is a dense matrix
MAX_ENTRIES = 1 << 26  # of a factor, or of C as a dense matrix
BLAS_SPEEDUP = 30  # multiplications that it does in the time of one in a sparse product


@dataclass(frozen=True, eq=False)
class CellMatrix:
    """The cells, in the order of their levels of the largest effect."""

    count: int  # of all the levels
    starts: Ints  # of each of the largest effect's levels, among the cells; and then their end
    others: Ints  # a row for each other effect, with each cell's level
    order: Ints | slice  # that put the cells so
    weights: Floats
    _schurs: dict[bytes, Any] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, counts: Sequence[int], levels: Sequence[Ints], weights: Floats) -> "CellMatrix":
        """From the effects' counts of levels and each cell's levels, both with the largest effect first."""
        order, firsts = ascending(levels[0]), np.cumsum(counts)
        others = np.empty((len(levels) - 1, len(weights)), np.int64)
        for row, level, first in zip(others, levels[1:], firsts, strict=False):
            np.add(level[order], first, out=row)
        starts = np.append(0, np.bincount(levels[0], minlength=counts[0]).cumsum())
        return cls(int(firsts[-1]), starts, others, order, weights[order])

    def reweighted(self, weights: Floats) -> "CellMatrix":
        return replace(self, weights=weights[self.order])

    @property
    def size(self) -> int:
        """The count of the largest effect's levels."""
        return len(self.starts) - 1

    @cached_property
    def diagonal(self) -> Floats:
        if not len(self.others):
            return self.weights
        diagonal = np.sum(
            [np.bincount(row, self.weights, self.count) for row in self.others], axis=0, dtype=float
        )
        diagonal[: self.size] = np.add.reduceat(self.weights, self.starts[:-1])
        return np.asarray(diagonal)

    @cached_property
    def busiest(self) -> int:
        """The most cells that any level has."""
        return int(max(np.diff(self.starts).max(), *(np.bincount(row).max() for row in self.others), 1))

    def times(self, x: Floats, inverse: Floats | None = None) -> Floats:
        """M·x, which is exact if x, the weights and every sum of products are whole and below 2^53.

        Given the `inverse` of W, x starts with right-hand sides. Those rows are first solved for, in place.
        """
        if not len(self.others):
            return self.weights[:, None] * x
        if not ready(KERNEL, self.others.size * x.shape[1] * 5e-9):
            return self._times_by_scipy(x, inverse)
        product, inverse = np.empty_like(x), np.empty(0) if inverse is None else inverse
        for start in range(0, x.shape[1], 4):
            columns, four = slice(start, start + 4), np.zeros((2, self.count, 4))
            width = x[:, columns].shape[1]
            four[0, :, :width] = x[:, columns]
            KERNEL.call("times", self.starts, self.others, self.weights, inverse, *four.reshape(2, -1))
            x[:, columns], product[:, columns] = four[:, :, :width]
        return product

    def _times_by_scipy(self, x: Floats, inverse: Floats | None) -> Floats:
        own, rest = x[: self.size], x[self.size :]
        linked = self.across @ rest
        if inverse is not None:
            own[:] = (own - linked) * inverse[:, None]
        return np.vstack(
            [self.diagonal[: self.size, None] * own + linked, self._back @ own + self.rest @ rest]
        )

    @cached_property
    def across(self) -> Any:
        """C, in which an entry may come in several parts."""
        from scipy import sparse

        each = len(self.others)
        entries = self.weights.repeat(each), self.others.T.ravel() - self.size, self.starts * each
        return sparse.csr_array(entries, (self.size, self.count - self.size))

    @cached_property
    def _back(self) -> Any:
        """C'. SciPy checks every index of a transpose, which takes as long as a product."""
        return self.across.T

    @cached_property
    def rest(self) -> Any:
        """M₂₂"""
        from scipy import sparse

        rest = sparse.diags_array(self.diagonal[self.size :]).tocsr()
        for first, second in combinations(self.others - self.size, 2):
            links = sparse.csr_array((self.weights, (first, second)), rest.shape)
            rest = rest + links + links.T
        return rest

    @cached_property
    def costs(self) -> tuple[float, float]:
        """What forming S costs by a sparse product, and by a dense one, in sparse multiplications."""
        width = self.count - self.size
        links = np.minimum(np.diff(self.starts) * float(len(self.others)), width)
        is_small = width <= MAX_DENSE_LEVELS and self.size * width <= MAX_ENTRIES
        return float(links @ links), self.size * width * (4 + width / BLAS_SPEEDUP) if is_small else np.inf

    def has_schur(self, inverse: Floats) -> bool:
        """Whether S has been formed for this inverse of W."""
        return inverse.tobytes() in self._schurs

    def schur(self, inverse: Floats) -> Any:
        """S for an inverse of W, which is 0 at any level that is held. It is dense if it is small."""
        if not self.has_schur(inverse):
            self._schurs[inverse.tobytes()] = self._formed(inverse)
        return self._schurs[inverse.tobytes()]

    def _formed(self, inverse: Floats) -> Any:
        width, (sparse_cost, dense_cost) = self.count - self.size, self.costs
        if dense_cost < sparse_cost:
            scaled = self.across.toarray()
            scaled *= np.sqrt(inverse[:, None])
            return self.rest.toarray() - scaled.T @ scaled
        if width <= MAX_DENSE_LEVELS and ready(KERNEL, sparse_cost * 3e-9):
            half, memory = (
                np.zeros((width, width)),
                (np.zeros(width), np.empty(width + 1, np.int64), np.empty(width)),
            )
            KERNEL.call("schur", self.starts, self.others, self.weights, inverse, *memory, half)
            return half + half.T
        scaled = self.across.multiply(np.sqrt(inverse[:, None])).tocsr()
        matrix = (self.rest - scaled.T @ scaled).tocsr()
        return matrix.toarray() if width <= MAX_DENSE_LEVELS else matrix
