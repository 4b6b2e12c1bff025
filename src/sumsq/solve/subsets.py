"""Searches among subsets of terms, by sweeping their Gram matrix (Goodnight).

A search only ranks subsets: the figures of those that it picks are then worked out exactly. It runs in
float64, or where that could not tell nearly dependent columns apart, in decimals of 80 digits. Each step
is elementwise, so any machine makes the same choice.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal, localcontext
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from sumsq.exact import Exact, root_scale

LEAST_FLOAT_PIVOT = 1e-6  # of a column's own size. Below it float64 keeps under ten digits of an SSE.
DECIMAL_DIGITS = 80
MAX_CELLS = 1 << 17  # of the matrices that are swept at once, which then stay in the cache
TIE = 1e-9  # criteria this close count as equal, and the earlier subset stands

Subset: TypeAlias = frozenset[int]


class Sized(NamedTuple):
    """What a subset leaves of the response's squares, as a share of them, and the columns that it spends."""

    share: float
    rank: int


@dataclass(frozen=True, eq=False)
class Candidates:
    """Terms to choose among. The Gram matrix has their columns and then the response."""

    gram: Any  # scaled to a diagonal near 1
    columns: Sequence[Sequence[int]]  # of each term
    margins: Sequence[Subset]  # the terms that each one needs
    noise: Any  # a pivot up to this is that of a column which adds nothing

    @classmethod
    def of(
        cls, gram: Exact, columns: Sequence[Sequence[int]], margins: Sequence[Subset], least: Fraction
    ) -> "Candidates":
        """`least` is the smallest share of a column, or of the response, that is more than rounding."""
        scales = Exact.of(
            [1 / root_scale(square) if square > 0 else 0 for square in gram.diagonal().fractions()]
        )
        scaled = gram * scales[:, None] * scales[None]
        if least >= LEAST_FLOAT_PIVOT:
            return cls(scaled.floats(), columns, margins, LEAST_FLOAT_PIVOT / 1000)
        with localcontext(prec=DECIMAL_DIGITS):
            entries = np.array(
                [Decimal(int(above)) / scaled.denominator for above in scaled.numerators.flat], object
            )
            return cls(
                entries.reshape(scaled.shape),
                columns,
                margins,
                Decimal(least.numerator) / least.denominator / 1000,
            )

    def _sweep(self, matrices: Any, count: int) -> tuple[Any, Any]:
        """Take the first columns out of the matrices along the last axis. Also gives those columns' ranks."""
        ranks = np.zeros(matrices.shape[-1], np.int64)
        for _ in range(count):
            pivots, column = matrices[0, 0], matrices[1:, 0]
            adds = (pivots > self.noise).astype(bool)
            factors = column / np.where(adds, pivots, 1) * adds.astype(np.int64).astype(matrices.dtype)
            matrices, ranks = matrices[1:, 1:] - factors[:, None] * column[None], ranks + adds
        return matrices, ranks

    def _share(self, left: Any) -> Any:
        return np.maximum(left, self.noise).astype(np.float64) / max(float(self.gram[-1, -1]), math.ulp(0))

    def _ordered(self, terms: Sequence[int]) -> Any:
        order = [*(j for term in terms for j in self.columns[term]), -1]
        return self.gram[np.ix_(order, order)][..., None]

    def _count(self, terms: Sequence[int]) -> int:
        return sum(len(self.columns[term]) for term in terms)

    def best_of_each_rank(self) -> dict[int, Subset]:
        """For each count of columns, the subset with the least SSE. Every subset is tried."""
        best: dict[int, tuple[float, int]] = {}
        none = np.zeros(1, np.int64)
        terms = sorted(range(len(self.columns)), key=lambda term: -len(self.columns[term]))
        with localcontext(prec=DECIMAL_DIGITS):
            for shares, ranks, members in self._leaves(self._ordered(terms), none, none, terms):
                least = np.full(ranks.max(initial=0) + 1, np.inf)
                np.minimum.at(least, ranks, shares)
                for i in np.flatnonzero(shares <= least[ranks] * (1 + TIE)).tolist():
                    rank, found = int(ranks[i]), (float(shares[i]), int(members[i]))
                    share, mask = best.setdefault(rank, found)
                    is_tie = abs(found[0] - share) <= TIE * share
                    if (
                        (found[1].bit_count(), found[1]) < (mask.bit_count(), mask)
                        if is_tie
                        else found[0] < share
                    ):
                        best[rank] = found
        return {rank: frozenset(t for t in terms if best[rank][1] >> t & 1) for rank in sorted(best)}

    def _leaves(
        self, matrices: Any, ranks: Any, members: Any, open_terms: Sequence[int]
    ) -> Iterator[tuple[Any, Any, Any]]:
        """Settle one term after another, both ways, for a batch of subsets whose `members` are bits."""
        if not open_terms:
            yield self._share(matrices[0, 0]), ranks, members
            return
        if matrices.size > MAX_CELLS and len(ranks) > 1:
            for half in np.array_split(np.arange(len(ranks)), 2):
                yield from self._leaves(matrices[..., half], ranks[half], members[half], open_terms)
            return
        term, *rest = open_terms
        count = len(self.columns[term])
        needed = sum(1 << margin for margin in self.margins[term] if margin not in rest)
        needing = sum(1 << other for other, margins in enumerate(self.margins) if term in margins)
        without = members & needing == 0 if needing else slice(None)
        having = members & needed == needed if needed else slice(None)
        swept, gained = self._sweep(matrices[..., having], count)
        yield from self._leaves(
            np.concatenate([matrices[count:, count:][..., without], swept], axis=-1),
            np.append(ranks[without], ranks[having] + gained),
            np.append(members[without], members[having] | 1 << term),
            rest,
        )

    def with_each_added(self, chosen: Subset) -> dict[int, Sized]:
        """The outcome of adding each term whose margins are there."""
        others = [
            term for term, margins in enumerate(self.margins) if term not in chosen and margins <= chosen
        ]
        with localcontext(prec=DECIMAL_DIGITS):
            left, rank = self._sweep(self._ordered([*sorted(chosen), *others]), self._count(sorted(chosen)))
            outcomes, start = {}, 0
            for term in others:
                own = [*range(start, start := start + len(self.columns[term])), -1]
                rest, gained = self._sweep(left[np.ix_(own, own)], len(own) - 1)
                outcomes[term] = Sized(float(self._share(rest[0, 0])[0]), int(rank[0] + gained[0]))
        return outcomes

    def with_each_dropped(self, chosen: Subset) -> dict[int, Sized]:
        """The outcome of dropping each term that no other needs. Halving shares the work among them."""
        free = [term for term in sorted(chosen) if not any(term in self.margins[other] for other in chosen)]
        bound = sorted(chosen - {*free})

        def outcomes(matrix: Any, rank: Any, terms: list[int]) -> Iterator[tuple[int, Sized]]:
            if len(terms) == 1:
                yield terms[0], Sized(float(self._share(matrix[-1, -1])[0]), int(rank[0]))
                return
            first, second = terms[: len(terms) // 2], terms[len(terms) // 2 :]
            turned = [*range(self._count(first), self._count(terms)), *range(self._count(first)), -1]
            for part, other, ordered in (
                (first, second, matrix[np.ix_(turned, turned)]),
                (second, first, matrix),
            ):
                swept, gained = self._sweep(ordered, self._count(other))
                yield from outcomes(swept, rank + gained, part)

        with localcontext(prec=DECIMAL_DIGITS):
            start = self._sweep(self._ordered([*bound, *free]), self._count(bound))
            return dict(outcomes(*start, free)) if free else {}

    def outcome(self, chosen: Subset) -> Sized:
        with localcontext(prec=DECIMAL_DIGITS):
            left, rank = self._sweep(self._ordered(sorted(chosen)), self._count(sorted(chosen)))
            return Sized(float(self._share(left[0, 0])[0]), int(rank[0]))

    def walk(
        self, start: Subset, adds: bool, drops: bool, gain: Callable[[Sized, Sized, bool], float]
    ) -> Iterator[Subset]:
        """Take the step of the greatest positive `gain`: from an outcome, to another, by adding or not."""
        chosen, visited = start, set[Subset]()
        while chosen not in visited:
            visited.add(chosen)
            yield chosen
            now, best, most = self.outcome(chosen), chosen, 0.0
            steps = (self.with_each_dropped(chosen) if drops else {}) | (
                self.with_each_added(chosen) if adds else {}
            )
            for term, then in steps.items():
                if (value := gain(now, then, term not in chosen)) > most * (1 + TIE):
                    best, most = chosen ^ {term}, value
            chosen = best
