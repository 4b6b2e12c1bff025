"""Solves M·x = r in float64, to some 40 bits, with some levels held at zero.

The levels of the largest effect are eliminated at once, which leaves the S of `cell_matrix`. Conjugate
gradients solve that, with either its diagonal or a factor of it as the preconditioner.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sumsq.columns import Floats, Ints, Mask
from sumsq.regression.effects.cell_matrix import BLAS_SPEEDUP, MAX_DENSE_LEVELS, MAX_ENTRIES, CellMatrix

TOLERANCE = 2.0**-43
ZERO_PIVOT = 1e-11  # a pivot up to this share of its level's weight is zero

Operator = Callable[[Floats], Floats]


class Band(NamedTuple):
    """An order of S's levels that keeps its factor narrow, and what the factor then takes."""

    order: Ints
    entries: float
    work: float


@dataclass(frozen=True, eq=False)
class Elimination:
    """M with its largest effect eliminated, and what it takes to solve with the rest."""

    matrix: CellMatrix
    free: Mask  # the other levels stay at zero
    singular: bool  # whether M may be so, even among the free levels
    factored: bool = True

    @cached_property
    def inverse(self) -> Floats:
        """The inverse of M's diagonal, at the free levels."""
        usable = self.free & (self.matrix.diagonal > 2.0**-1000)
        return np.asarray(np.divide(1, self.matrix.diagonal, out=np.zeros(len(usable)), where=usable))

    @property
    def size(self) -> int:
        """The count of levels that are eliminated."""
        return self.matrix.size

    def energy(self, r: Floats) -> Floats:
        """Σ r²/weight over the levels, for each column."""
        return np.asarray(np.einsum("ij,ij->j", r, r * self.inverse[:, None]))

    def solve(self, r: Floats, most: int) -> tuple[Floats, bool]:
        """Solve M·x = r in at most so many iterations. Returns x, and whether those were enough."""
        if not len(self.kept):
            return r * self.inverse[:, None], True
        x, size, goal = r.copy(), self.size, TOLERANCE**2 * self.energy(r)
        x[size:] = 0
        right = r[size:] - self.matrix.times(x, self.inverse[:size])[size:]
        x[size + self.kept], done = self._iterate(right[self.kept], goal, most)
        x[:size] = r[:size]
        self.matrix.times(x, self.inverse[:size])  # which solves for the largest effect's rows of x
        return x, done

    def _iterate(self, r: Floats, goal: Floats, most: int) -> tuple[Floats, bool]:
        """Preconditioned conjugate gradients on each column."""
        x, inverse = np.zeros_like(r), self.inverse[self.size + self.kept, None]
        direction, before = np.zeros_like(r), np.zeros(r.shape[1])
        for _ in range(most):
            active = dots(r, r * inverse) > goal
            if not active.any():
                return x, True
            z = self._factor(r) if self.factored else r * inverse
            now = dots(r, z)
            direction = z + ratio(now, before) * direction
            image = self._times(direction)
            length = ratio(now, dots(direction, image)) * active
            if not length.any():
                break
            x += length * direction
            r, before = r - length * image, now
        return x, False

    @cached_property
    def kept(self) -> Ints:
        """The levels of S: the free ones, counted from the first that is not eliminated."""
        return np.flatnonzero(self.inverse[self.size :])

    @property
    def _iteration(self) -> float:
        """What an iteration without a factor costs, in sparse multiplications."""
        return 8.0 * self.matrix.others.size

    @cached_property
    def schur(self) -> Any:
        """S, among the free levels: dense if it is small, and else sparse."""
        matrix = self.matrix.schur(self.inverse[: self.size])[self.kept][:, self.kept]
        return (
            matrix
            if isinstance(matrix, np.ndarray) or len(self.kept) > MAX_DENSE_LEVELS
            else matrix.toarray()
        )

    def _times(self, x: Floats) -> Floats:
        """S·x, which is done cell by cell unless S is formed."""
        if self.factored:
            return np.asarray(self.schur @ x)
        whole = np.zeros((self.matrix.count, x.shape[1]))
        whole[self.size + self.kept] = x
        return self.matrix.times(whole, self.inverse[: self.size])[self.size + self.kept]

    @property
    def is_small(self) -> bool:
        """Whether S is best factored at once: it is at hand, or costs less than a few iterations."""
        if not len(self.kept):
            return True
        is_cheap = min(self.matrix.costs) + len(self.kept) ** 3 / BLAS_SPEEDUP <= 5 * self._iteration + 1e7
        return len(self.kept) <= MAX_DENSE_LEVELS and (
            is_cheap or self.matrix.has_schur(self.inverse[: self.size])
        )

    @property
    def factoring(self) -> float:
        """What a factor of S costs, in iterations without one; infinite if it is out of reach."""
        forming = min(self.matrix.costs)
        if len(self.kept) <= MAX_DENSE_LEVELS:
            return forming / self._iteration
        is_in_reach = forming <= 12 * self._iteration + 1e7 and self._band.entries <= MAX_ENTRIES
        return self._band.work / self._iteration if is_in_reach else np.inf

    @cached_property
    def _band(self) -> Band:
        """Order S's levels for a narrow factor, and bound that factor's entries and work by its envelope.

        The order is reverse Cuthill–McKee's, but hubs come last: levels that meet a good part of all, as
        years do.
        """
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        links = np.diff(self.schur.indptr)
        is_hub = links > 10 * np.sqrt(len(links))
        is_hub[links.argmin()] = False  # so that some level is left to order
        others = np.flatnonzero(~is_hub)
        others = others[reverse_cuthill_mckee(self.schur[others][:, others], symmetric_mode=True)]
        order = np.concatenate([others, np.flatnonzero(is_hub)])
        places, firsts, entries = np.argsort(order), np.arange(len(order)), self.schur.tocoo()
        np.minimum.at(firsts, places[entries.row], places[entries.col])
        heights = np.cumsum(np.bincount(firsts, minlength=len(order)) - 1.0) + 1  # of the factor's columns
        return Band(order, entries=float(heights.sum()), work=float((heights**2).sum()))

    @cached_property
    def _factor(self) -> Operator:
        """A function that solves with S plus a ridge, which keeps every pivot clear of the rounding."""
        from scipy import linalg, sparse

        ridge = self.matrix.diagonal[self.size + self.kept] * (2.0**-20 if self.singular else 2.0**-46)
        if len(self.kept) <= MAX_DENSE_LEVELS:
            factor = linalg.lu_factor(self.schur + np.diag(ridge), check_finite=False)
            return lambda r: np.asarray(linalg.lu_solve(factor, r, check_finite=False))
        from scipy.sparse.linalg import splu

        order, back = self._band.order, np.argsort(self._band.order)
        matrix = (self.schur + sparse.diags_array(ridge)).tocsr()[order][:, order].tocsc()
        factor = splu(matrix, permc_spec="NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
        return lambda r: np.asarray(factor.solve(r[order])[back])

    def dependent(self) -> Ints:
        """The free levels whose dummies follow from those of earlier ones, for a dense S."""
        from scipy import linalg

        roots = np.sqrt(self.inverse[self.size + self.kept])
        if not len(roots):
            return self.kept
        scaled = self.schur * roots * roots[:, None]
        upper, pivots, rank, _ = linalg.lapack.dpstrf(scaled, tol=ZERO_PIVOT)
        rank = rank if scaled.diagonal().max() > ZERO_PIVOT else 0  # LAPACK does not test its first pivot
        relations = np.zeros((len(roots), len(roots) - rank))
        relations[pivots[rank:] - 1] = np.eye(len(roots) - rank)
        relations[pivots[:rank] - 1] = -linalg.solve_triangular(upper[:rank, :rank], upper[:rank, rank:])
        # Rounding breaks the ties between pivots. The last level of each relation does not depend on that.
        last_levels = []
        while relations.shape[1]:
            last = np.flatnonzero(np.abs(relations).max(axis=1) > 1e-6)[-1]
            used = np.abs(relations[last]).argmax()
            shares = relations[last] / relations[last, used]
            relations = np.delete(relations - np.outer(relations[:, used], shares), used, axis=1)[:last]
            last_levels.append(last)
        return self.size + self.kept[last_levels]


def dots(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", a, b))


def ratio(numerators: Floats, denominators: Floats) -> Floats:
    """A quotient that is 0 where the denominator is not positive."""
    return np.asarray(
        np.divide(numerators, denominators, out=np.zeros_like(numerators), where=denominators > 0)
    )
