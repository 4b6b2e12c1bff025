"""The straight-line program by which a compiled kernel makes a batch's columns. See `kernels.digits`."""

import math
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import chain

import numpy as np

from sumsq.columns import Floats, Ints, Monomial, Numbers, Rows
from sumsq.exact.rational import NotFinite
from sumsq.sums.layout import ADD, CUT, FIRST, LAST, MULTIPLY, SLAB, TOP, A

ONE = np.broadcast_to(1.0, 1)
SHIFT = 400  # brings the values above 1, or those below, within the range where windows are safe


class Program:
    """The nodes that make two lists of monomials, from variables with so many parts each.

    Windows are of a fixed size, and the kernel guesses their tops from a sample. So one program serves
    every batch.
    """

    guessing = True

    def __init__(
        self, left: tuple[Monomial, ...], right: tuple[Monomial, ...], parts: Mapping[str, int]
    ) -> None:
        self.parts, self.slots = parts, 1
        self.nodes: list[tuple[int, ...]] = []
        self.shifts: list[int] = []  # by which each node's values were scaled before they were cut
        self.known: dict[Monomial, int] = {}
        self.xs, self.ys = (np.array([self.node(m) for m in side], np.int64) for side in (left, right))
        self.both = np.array(sorted({*self.xs.tolist(), *self.ys.tolist()}), np.int64)
        self.table = table = np.array(self.nodes, np.int64)
        self.cuts = np.flatnonzero(table[:, 0] == CUT)
        # The limbs that the products can reach, and which of them is the top one of slab 0 times slab 0.
        self.base = -3 * int(table[self.xs, FIRST].min() + table[self.ys, FIRST].min())
        self.depth = self.base + 3 * int(table[self.xs, LAST].max() + table[self.ys, LAST].max()) + 6
        # The most slabs that each side can have, and room for a tile beyond them.
        self.most_slabs = [
            int((table[side, LAST] - table[side, FIRST] + 1).sum()) + 4 for side in (self.xs, self.ys)
        ]
        # The variables whose own values the kernel sweeps, since each is one array.
        self.swept = {
            m[0]: node for m, node in self.known.items() if len(m) == 1 and self.guessing and parts[m[0]] == 1
        }

    def node(self, monomial: Monomial) -> int:
        """Find or make the node of a monomial: a product of earlier nodes, or a sum of parts."""
        if monomial not in self.known:
            if len(monomial) > 1:
                self.known[monomial] = self.multiply(self.node(monomial[:-1]), self.node(monomial[-1:]))
            else:
                first, *others = self.pieces(monomial)
                for other in others:
                    first = self.add(first, other)
                self.known[monomial] = first
        return self.known[monomial]

    def pieces(self, variable: Monomial) -> list[int]:
        """The nodes whose sum is a variable, or the constant."""
        return [self.append(CUT, 0, 0, 0, -1, 2) for _ in range(self.parts[variable[0]] if variable else 1)]

    def append(self, operation: int, a: int, b: int, top: int, first: int, last: int, shift: int = 0) -> int:
        """Add a node whose window is slabs `first` to `last`, and give it room. Returns its number.

        Its values have been scaled by 2^shift.
        """
        origin = self.slots - first  # the slot that slab 0 would have
        self.nodes.append((operation, a, b, top + shift, first, last, origin))
        self.shifts.append(shift)
        self.slots += last - first + 1
        return len(self.nodes) - 1

    def top(self, node: int) -> int:
        return self.nodes[node][TOP] - self.shifts[node]

    def multiply(self, a: int, b: int) -> int:
        """Add a node for the product of two others."""
        x, y = self.nodes[a], self.nodes[b]
        return self.append(
            MULTIPLY, a, b, self.top(a) + self.top(b), x[FIRST] + y[FIRST], x[LAST] + y[LAST] + 1
        )

    def add(self, a: int, b: int) -> int:
        """Add a node for the sum of two others, with one more slab for the carry."""
        x, y = self.nodes[a], self.nodes[b]
        return self.append(ADD, a, b, self.top(a), min(x[FIRST], y[FIRST]) - 1, max(x[LAST], y[LAST]))

    def arrays(self, rows: Rows) -> list[Floats]:
        """What each CUT node cuts."""
        return [
            part for m in self.known if len(m) < 2 for part in (rows.variables[m[0]].parts if m else [ONE])
        ]

    def on(self, rows: Rows) -> Ints:
        """The nodes for one batch. They hold no reference to its arrays, so it must outlive them."""
        table = self.table.copy()
        table[:, A][self.cuts] = list(map(id, self.arrays(rows)))
        return table

    def tops(self, table: Ints) -> Ints:
        """The top of each node's column, once the kernel has run."""
        return table[:, TOP]


class Measured(Program):
    """A program for one batch, whose windows hold any finite values."""

    guessing = False

    def __init__(self, left: tuple[Monomial, ...], right: tuple[Monomial, ...], rows: Rows) -> None:
        self.rows, self.halves = rows, list[Floats]()
        super().__init__(left, right, {})

    def pieces(self, variable: Monomial) -> list[int]:
        parts = (self.rows.variables[variable[0]] if variable else Numbers((ONE,))).parts
        sizes = [float(np.abs(part).max()) for part in parts]
        if not all(map(math.isfinite, sizes)):
            raise NotFinite
        return [node for part in parts for node in self.halve(part, math.frexp(max(sizes))[1] + 2)]

    def halve(self, part: Floats, top: int) -> Iterator[int]:
        """Cut the large values and the small apart, each scaled towards 1, in exact windows."""
        part = np.broadcast_to(part, self.rows.n)
        for shift, chosen in (-SHIFT, np.abs(part) >= 1), (SHIFT, np.abs(part) < 1):
            values = np.ldexp(np.where(chosen, part, 0.0), shift)
            # Zeros alone are cut as if they were ones, in a window that is just as safe.
            exponents = np.frexp(values[values != 0] if values.any() else np.ones(1))[1]
            high, low = int(exponents.max()), int(exponents.min()) - 53
            first, last = (top + shift - 1 - high) // SLAB, (top + shift - 1 - low) // SLAB
            if values.any() or (shift > 0 and not part.any()):
                self.halves.append(values)
                yield self.append(CUT, 0, 0, top, first, last, shift)

    def arrays(self, rows: Rows) -> list[Floats]:
        return self.halves

    def tops(self, table: Ints) -> Ints:
        return np.asarray(table[:, TOP] - self.shifts)


@lru_cache(maxsize=64)
def names_in(left: tuple[Monomial, ...], right: tuple[Monomial, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(chain(*left, *right)))


@lru_cache(maxsize=64)
def guessed(left: tuple[Monomial, ...], right: tuple[Monomial, ...], parts: tuple[int, ...]) -> Program:
    """The program with guessed windows, for variables with so many parts each."""
    return Program(left, right, dict(zip(names_in(left, right), parts, strict=True)))


def programs(rows: Rows, left: tuple[Monomial, ...], right: tuple[Monomial, ...]) -> Iterator[Program]:
    """The programs to try in turn: one that guesses its windows, and one that measures them."""
    yield guessed(left, right, tuple([len(rows.variables[name].parts) for name in names_in(left, right)]))
    yield Measured(left, right, rows)
