"""Exact sums by the compiled kernel: writes its program, gives it memory, and reads its limbs.

The same contract as `reference`. Importing this module loads Numba.
"""

import math
import platform
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache

import numpy as np
from numba.core.registry import cpu_target

from sumsq.columns import Floats, Ints, Monomial, Numbers, Rows
from sumsq.sums import digits, kernel, reference
from sumsq.sums.digits import ADD, CUT, FIRST, LAST, MULTIPLY, ORIGIN, SLAB, TOP
from sumsq.sums.exact import Exact, NotFinite
from sumsq.sums.limbs import BITS, Limbs, integers, scaled

ONE = Numbers((np.broadcast_to(1.0, 1),))
SAFE = 700  # with a top within 2^±700, each unit in a guessed window and its inverse are normal numbers
SHIFT = 400  # brings the values above 1, or those below, within the range where that holds


@cache
def native_lanes() -> int:
    """The lanes of the CPU that Numba compiles for, which NUMBA_CPU_FEATURES may choose."""
    features = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
    return 8 if "+avx512f" in features else 4 if "+avx" in features else 2


def tile_width(lanes: int) -> int:
    """With 16 registers: 12 accumulators, 3 right columns and a left one. With 32 there is room for more."""
    return 4 if lanes == 8 or platform.machine().lower() in {"arm64", "aarch64"} else 3


triangle = lru_cache(maxsize=8)(np.triu_indices)


class Program:
    """The nodes that make some monomials. Windows are guessed from a sample, or else `measured`."""

    def __init__(self, rows: Rows, measured: bool) -> None:
        self.rows, self.measured = rows, measured
        self.nodes: list[tuple[int, ...]] = []
        self.tops: list[int] = []
        self.known: dict[Monomial, int] = {}
        self.arrays: list[Floats] = []  # the nodes hold only their addresses
        self.slots = 1

    def node(self, monomial: Monomial) -> int:
        if monomial not in self.known:
            if len(monomial) > 1:
                self.known[monomial] = self.multiply(self.node(monomial[:-1]), self.node(monomial[-1:]))
            else:
                self.known[monomial] = self.variable(self.rows.variables[monomial[0]] if monomial else ONE)
        return self.known[monomial]

    def append(self, operation: int, a: int, b: int, top: int, first: int, last: int, shift: int = 0) -> int:
        self.nodes.append((operation, a, b, top + shift, first, last, self.slots - first))
        self.tops.append(top)
        self.slots += last - first + 1
        return len(self.nodes) - 1

    def multiply(self, a: int, b: int) -> int:
        x, y = self.nodes[a], self.nodes[b]
        top = self.tops[a] + self.tops[b]
        return self.append(MULTIPLY, a, b, top, x[FIRST] + y[FIRST], x[LAST] + y[LAST] + 1)

    def add(self, a: int, b: int) -> int:
        x, y = self.nodes[a], self.nodes[b]
        return self.append(ADD, a, b, self.tops[a], min(x[FIRST], y[FIRST]) - 1, max(x[LAST], y[LAST]))

    def cut(self, values: Floats, top: int, first: int, last: int, shift: int = 0) -> int:
        self.arrays.append(values)
        return self.append(CUT, values.ctypes.data, values.strides[0], top, first, last, shift)

    def variable(self, column: Numbers) -> int:
        step = 1 if self.measured else max(1, self.rows.n // 256)
        sizes = [float(np.maximum.reduce(np.abs(part[::step]))) for part in column.parts]
        if not all(map(math.isfinite, sizes)):
            raise NotFinite
        # One bit for the sign, and one for the values that the sample missed.
        top = math.frexp(max(sizes))[1] + 2
        if not self.measured and abs(top) <= SAFE:
            first, *others = [self.cut(part, top, -1, 2) for part in column.parts]
        else:
            first, *others = [node for part in column.parts for node in self.halves(part, top)]
        for other in others:
            first = self.add(first, other)
        return first

    def halves(self, part: Floats, top: int) -> Iterator[int]:
        """Cut any finite values: the large and the small apart, each scaled towards 1, in exact windows."""
        if not np.isfinite(part).all():
            raise NotFinite
        part = np.broadcast_to(part, self.rows.n)
        for shift, chosen in (-SHIFT, np.abs(part) >= 1), (SHIFT, np.abs(part) < 1):
            values = np.ldexp(np.where(chosen, part, 0.0), shift)
            # Zeros alone are cut as if they were ones, in a window that is just as safe.
            exponents = np.frexp(values[values != 0] if values.any() else np.ones(1))[1]
            high, low = int(exponents.max()), int(exponents.min()) - 53
            first, last = (top + shift - 1 - high) // SLAB, (top + shift - 1 - low) // SLAB
            if values.any() or (shift > 0 and not part.any()):
                yield self.cut(values, top, first, last, shift)

    def table(self) -> Ints:
        return np.array(self.nodes, np.int64)

    def planes(self, lanes: int) -> Floats:
        """Memory for every window, starting on a cache line. What a job leaves untouched costs nothing."""
        memory = np.empty(digits.row(self.slots, 0, (0,) * lanes) + 8)
        aligned = memory[-(memory.ctypes.data // 8) % 8 :]
        aligned[: digits.block_rows((0,) * lanes)] = 0
        return aligned

    def spans(self, found: Floats) -> dict[str, tuple[float, float]]:
        """The range of each variable: the kernel saw it, unless the variable was made of several arrays."""
        ranges = found.tolist()
        return {
            monomial[0]: (ranges[node][0], ranges[node][1])
            if self.nodes[node][0] == CUT and self.nodes[node][TOP] == self.tops[node]
            else reference.span(self.rows.variables[monomial[0]])
            for monomial, node in self.known.items()
            if len(monomial) == 1
        }


def programs(rows: Rows) -> Iterator[Program]:
    yield Program(rows, measured=False)
    yield Program(rows, measured=True)


def cross(
    rows: Rows, left: Sequence[Monomial], right: Sequence[Monomial] | None, lanes: int | None = None
) -> tuple[Exact, Mapping[str, tuple[float, float]]]:
    """Σ left_i·right_j, with `right=None` for the symmetric case; and the range of each variable."""
    lanes = lanes or native_lanes()
    shapes = [(0,) * size for size in (lanes, tile_width(lanes))]
    for program in programs(rows):
        xs, ys = (np.array([program.node(m) for m in side]) for side in (left, right or left))
        nodes = program.table()
        base = -3 * int(nodes[xs, FIRST].min() + nodes[ys, FIRST].min())
        depth = base + 3 * int(nodes[xs, LAST].max() + nodes[ys, LAST].max()) + 6
        limbs, used = np.zeros((depth, len(ys), len(xs)), np.int64), np.zeros(depth, bool)
        spans, planes = np.full((len(nodes), 2), (math.inf, -math.inf)), program.planes(lanes)
        if kernel.cross(
            nodes,
            rows.n,
            xs,
            ys,
            np.array(list({*xs.tolist(), *ys.tolist()})),
            right is None,
            planes,
            spans,
            limbs,
            base,
            used,
            *shapes,
        ):
            break
    else:
        raise AssertionError("a measured window holds every value")
    first, last = np.flatnonzero(used)[[0, -1]].tolist()
    limbs, exponent = limbs[first : last + 6][::-1], -BITS * (last + 6 - base)
    if right is None:
        upper = triangle(len(xs))
        values = np.empty(limbs.shape[1:], dtype=object)
        values[upper] = values.T[upper] = integers(limbs[:, *upper] + limbs[:, *upper[::-1]], BITS)
        exponent -= 1
    else:
        values = integers(limbs, BITS).T
    tops = np.array(program.tops)
    return scaled(values, (tops[xs] + exponent).tolist(), tops[ys].tolist()), program.spans(spans)


def totals(
    rows: Rows, monomials: Sequence[Monomial], keys: Ints, count: int, lanes: int | None = None
) -> list[Limbs]:
    """The total of each monomial for each key from 0 to count − 1."""
    lanes = lanes or native_lanes()
    keys = np.require(keys, np.int64, ["C", "W"])
    for program in programs(rows):
        columns = [program.node(monomial) for monomial in monomials]
        limbs, used = np.zeros((program.slots, 3, count), np.int64), np.zeros(program.slots, bool)
        nodes, planes = program.table(), program.planes(lanes)
        if kernel.totals(nodes, keys, np.unique(columns), planes, limbs, used, (0,) * lanes):
            break
    else:
        raise AssertionError("a measured window holds every value")

    def read(node: int) -> Limbs:
        first, last, origin = nodes[node, [FIRST, LAST, ORIGIN]].tolist()
        slabs = [slab for slab in range(first, last + 1) if used[origin + slab]]
        found = limbs[origin + slabs[0] : origin + slabs[-1] + 1].reshape(-1, count)
        return Limbs.of(found[::-1], program.tops[node] - SLAB * (slabs[-1] + 1))

    return [read(node) for node in columns]


def dot(matrix: Floats, values: Floats) -> Floats:
    """matrix·values in float64, with the same roundings as the reference."""
    total = np.zeros((len(matrix), values.shape[1]))
    kernel.dot(np.ascontiguousarray(matrix), values, total)
    return total
