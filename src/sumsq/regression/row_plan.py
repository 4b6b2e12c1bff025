"""The row product in float64 and in pairs of float64: compiled, or to the same bits in NumPy."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sumsq.columns import Floats, Ints, Monomial, Numbers, Rows
from sumsq.exact import Exact
from sumsq.exact.balls import TINY, Balls, Pair, two_product, two_sum
from sumsq.native import Library
from sumsq.sums.engine import ready
from sumsq.sums.layout import PLANE_ROWS

KERNEL = Library("sumsq.regression.row_kernel")
CHUNK = 1 << 16  # values in the arrays that NumPy works on, which then stay in cache


class Multipliers(NamedTuple):
    """The coefficients of a row product, with a row for each output and a column for each label or level."""

    high: Floats
    low: Floats  # what rounding took from `high`. Plain float64 does not read it.
    size: Floats  # above the largest in each column

    @classmethod
    def rough(cls, coefficients: Exact) -> "Multipliers":
        """Round exact coefficients, with a column for each output, to plain float64."""
        high = np.ascontiguousarray(coefficients.floats().T)
        return cls(high, np.empty((0, 0)), np.abs(high).max(axis=0, initial=0) + TINY)

    @classmethod
    def of(cls, coefficients: Exact) -> "Multipliers":
        """Round them to pairs of float64."""
        rough = cls.rough(coefficients)
        low = coefficients.T - Exact.of_floats(np.nan_to_num(rough.high))
        return rough._replace(low=np.ascontiguousarray(low.floats()))

    @classmethod
    def of_balls(cls, balls: Balls) -> "Multipliers":
        """Coefficients from balls, with a size so large that a row's error bound covers the radii too."""
        with np.errstate(all="ignore"):
            sizes = np.abs(balls.high) + balls.radius * 2.0**104
        return cls(balls.high, balls.low, sizes.max(axis=0, initial=0) + TINY)


class Addend(NamedTuple):
    """A monomial times a column of coefficients."""

    monomial: Monomial
    first: int  # the outputs before this one get nothing
    column: int = -1  # for all rows, unless each row picks its own


@dataclass(frozen=True, eq=False)
class Plan:
    """A sum of addends, in order. The last of them take their columns from the rows of `picks`.

    Its monomials are numbered: first 1, then the variables, then each product of two earlier ones.
    """

    names: Sequence[str]
    scales: Floats
    products: Ints
    addends: Ints  # an Addend in each row, with its monomial's number

    @classmethod
    def of(cls, addends: Sequence[Addend], scales: Mapping[str, float]) -> "Plan":
        """Number the monomials of some addends, with every product that leads up to them."""
        names = list(dict.fromkeys(name for addend in addends for name in addend.monomial))
        numbers = {monomial: i for i, monomial in enumerate([(), *((name,) for name in names)])}
        products = []
        for monomial, *_ in addends:
            for head in (monomial[:degree] for degree in range(2, len(monomial) + 1)):
                if head not in numbers:
                    products.append((numbers[head[:-1]], numbers[head[-1:]]))
                    numbers[head] = len(numbers)
        return cls(
            names,
            np.array([scales[name] for name in names], np.float64),
            np.array(products, np.int64).reshape(-1, 2),
            np.array([(numbers[m], first, column) for m, first, column in addends], np.int64).reshape(-1, 3),
        )

    def for_last_output(self) -> "Plan":
        """The plan for a table that has just the last of the outputs."""
        return replace(self, addends=self.addends * np.array([1, 0, 1], np.int64))

    def reach(self, table: Multipliers, n_picks: int) -> Floats:
        """For each output, a bound on the sum of its addends' sizes, in units of a row's largest addend."""
        shared = self.addends[: len(self.addends) - n_picks, 2]
        with np.errstate(all="ignore"):
            return np.asarray((np.abs(table.high[:, shared]) / table.size[shared]).sum(axis=1) + n_picks)

    def single(self, rows: Rows, picks: Ints, table: Multipliers) -> Pair:
        """The values in float64; and two rows of sizes: the sum of each row's addends, and its largest."""
        values, sizes = np.empty((len(table.high), rows.n)), np.empty((2, rows.n))
        columns = [in_two(rows.variables[name]) for name in self.names]
        if ready(KERNEL, self._seconds(values)):
            shared, planes = self.addends[: len(self.addends) - len(picks)], self._planes()
            tiled = (
                table.high.take(shared[:, 2], axis=1),
                np.empty(len(values), np.int64),
                shared[:, 0] * PLANE_ROWS,
            )
            given = *self._program(columns, picks), table.high, table.size, *tiled
            KERNEL.call("single", *given, planes, planes.reshape(-1), values, sizes)
        else:
            self._in_runs(partial(self._single, table), columns, picks, values, sizes)
        return values, sizes

    def double(self, rows: Rows, picks: Ints, table: Multipliers, error: float) -> Pair:
        """The values, and for each row a number that is zero only if they are surely the nearest.

        `error` is that of a row, relative to its size.
        """
        values, doubts = np.empty((len(table.high), rows.n)), np.empty(rows.n)
        columns = [in_two(rows.variables[name]) for name in self.names]
        if ready(KERNEL, 8 * self._seconds(values)):
            KERNEL.call(
                "double", *self._program(columns, picks), *table, error, self._planes(), values, doubts
            )
        else:
            self._in_runs(partial(self._double, table, error), columns, picks, values, doubts)
        return values, doubts

    def _seconds(self, values: Floats) -> float:
        """Roughly what NumPy takes to work some values out in float64."""
        return len(self.addends) * (3e-6 + values.size * 2e-9)

    def _program(self, columns: Sequence[Sequence[Floats]], picks: Ints) -> tuple[Any, ...]:
        """The kernel's first arguments. They hold no reference to the columns, which must outlive them."""
        arrays = np.array([(id(parts[0]), id(parts[1]) if parts[1:] else 0) for parts in columns], np.int64)
        return arrays.reshape(-1, 2), self.scales, self.products, self.addends, np.ascontiguousarray(picks)

    def _planes(self) -> Floats:
        """The kernel's memory: a plane for each monomial and two to spare, of which the first holds ones."""
        planes = np.zeros((2, len(self.names) + len(self.products) + 3, PLANE_ROWS))
        planes[0, 0] = 1
        return planes

    @np.errstate(all="ignore")  # what overflows fails its bound, and is left to the integers
    def _in_runs(
        self,
        work: Callable[..., Pair],
        columns: Sequence[Sequence[Floats]],
        picks: Ints,
        values: Floats,
        extra: Floats,
    ) -> None:
        """Fill `values` and `extra` in NumPy, a run of rows at a time."""
        step = max(2048, CHUNK // max(len(values), 4))
        for start in range(0, values.shape[1], step):
            run = slice(start, start + step)
            scaled = [[part[run] * s for part in c] for c, s in zip(columns, self.scales, strict=True)]
            at = [*self.addends[: len(self.addends) - len(picks), 2:], *picks[:, run]]
            values[:, run], extra[..., run] = work(scaled, at, values[:, run].shape)

    def _single(
        self, table: Multipliers, scaled: list[list[Floats]], picks: list[Ints], shape: tuple[int, ...]
    ) -> Pair:
        """`single` in NumPy, for one run of rows."""
        monomials = [np.ones(1), *(parts[0] for parts in scaled)]
        for a, b in self.products.tolist():
            monomials.append(monomials[a] * monomials[b])
        total, sizes = np.zeros(shape), np.zeros((2, shape[1]))
        for (number, first, _), at in zip(self.addends.tolist(), picks, strict=True):
            total[first:] += table.high[first:, at] * monomials[number]
            size = table.size[at] * np.abs(monomials[number])
            sizes[0] += size
            np.maximum(sizes[1], size, out=sizes[1])
        return total, sizes

    def _double(
        self,
        table: Multipliers,
        error: float,
        scaled: list[list[Floats]],
        picks: list[Ints],
        shape: tuple[int, ...],
    ) -> Pair:
        """`double` in NumPy, for one run of rows."""
        zero = np.zeros(1)
        monomials = [(np.ones(1), zero), *((parts[0], parts[1] if parts[1:] else zero) for parts in scaled)]
        for a, b in self.products.tolist():
            monomials.append(two_sum(*times(monomials[a], monomials[b])))
        high, low, size = np.zeros(shape), np.zeros(shape), np.full(shape[1], TINY)
        for (number, first, _), at in zip(self.addends.tolist(), picks, strict=True):
            product, rest = times((table.high[first:, at], table.low[first:, at]), monomials[number])
            high[first:], lost = two_sum(high[first:], product)
            low[first:] += lost + rest
            size += table.size[at] * (np.abs(monomials[number][0]) + TINY)
        doubt = size * error
        return high + low, ((high + (low + doubt)) - (high + (low - doubt))).sum(axis=0)


def in_two(column: Numbers) -> Sequence[Floats]:
    """A column as one float64, or as a pair whose first is the sum rounded."""
    if len(column.parts) == 1:
        return column.parts
    first, second, *rest = column.parts
    with np.errstate(all="ignore"):
        return two_sum(first, sum(rest, second))


def times(a: Pair, b: Pair) -> Pair:
    """The product of two pairs, good to about 2^-104.

    Found on the mantissas, the rounding is that of a fused multiply-add even at the ends of the range.
    """
    (x, x_power), (y, y_power) = np.frexp(a[0]), np.frexp(b[0])
    lost = np.ldexp(two_product(x, y)[1], x_power + y_power)
    return a[0] * b[0], lost + (a[0] * b[1] + a[1] * b[0])
