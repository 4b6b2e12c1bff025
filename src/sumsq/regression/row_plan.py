"""The row product in float64 and in pairs of float64: compiled, or to the same bits in NumPy."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sumsq.columns import Floats, Ints, Monomial, Numbers, Rows
from sumsq.exact import Exact
from sumsq.exact.balls import TINY, Balls, Pair, two_product, two_sum
from sumsq.native import Library
from sumsq.sums.engine import ready

KERNEL = Library("sumsq.regression.row_kernel")
BLOCK = 128  # rows that the kernel takes at a time
CHUNK = 1 << 16  # values in the arrays that NumPy works on, which then stay in cache


class Multipliers(NamedTuple):
    """The coefficients of a row product, with a row for each output and a column for each label or level."""

    high: Floats
    low: Floats  # what rounding took from `high`. Plain float64 does not read it.
    size: Floats  # above the largest in each column

    @classmethod
    def of(cls, blocks: Iterator[Exact]) -> "Multipliers":
        """Round some blocks of exact coefficients to pairs of float64."""
        highs, lows = [], []
        for block in blocks:
            highs.append(high := block.floats())
            lows.append((block - Exact.of_floats(np.nan_to_num(high))).floats())
        high, low = (np.ascontiguousarray(np.concatenate(parts).T) for parts in (highs, lows))
        return cls(high, low, np.abs(high).max(axis=0, initial=0) + TINY)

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

    def single(self, rows: Rows, picks: Ints, table: Multipliers) -> Pair:
        """The values in float64, and the size of each row."""
        return self._run(rows, picks, table, None)

    def double(self, rows: Rows, picks: Ints, table: Multipliers, error: float) -> Pair:
        """The values, and for each row a number that is zero only if they are surely the nearest.

        `error` is that of a row, relative to its size.
        """
        return self._run(rows, picks, table, error)

    def _run(self, rows: Rows, picks: Ints, table: Multipliers, error: float | None) -> Pair:
        """Run the plan by the kernel or in NumPy: in float64 if `error` is None, and otherwise in pairs."""
        outputs, columns = len(table.high), [in_two(rows.variables[name]) for name in self.names]
        values, extra = np.empty((outputs, rows.n)), np.empty(rows.n)
        if ready(KERNEL, len(self.addends) * (3e-6 + rows.n * outputs * 2e-9) * (8 if error else 1)):
            arrays = np.array([(id(c[0]), id(c[1]) if c[1:] else 0) for c in columns], np.int64)
            planes = np.zeros((len(columns) + len(self.products) + 3, 2, min(BLOCK, rows.n or 1)))
            planes[0, 0] = 1
            plan = arrays.reshape(-1, 2), self.scales, self.products, self.addends
            given = (table.high, table.size) if error is None else (*table, error)
            entry = "single" if error is None else "double"
            KERNEL.call(entry, *plan, np.ascontiguousarray(picks), *given, planes, values, extra)
            return values, extra
        step = max(2048, CHUNK // max(outputs, 4))
        with np.errstate(all="ignore"):  # what overflows fails its bound, and is left to the integers
            for start in range(0, rows.n, step):
                run = slice(start, start + step)
                scaled = [[part[run] * s for part in c] for c, s in zip(columns, self.scales, strict=True)]
                at = [*self.addends[: len(self.addends) - len(picks), 2:], *picks[:, run]]
                shape = values[:, run].shape
                values[:, run], extra[run] = (
                    self._single(scaled, at, table, shape)
                    if error is None
                    else self._double(scaled, at, table, shape, error)
                )
        return values, extra

    def _single(
        self, scaled: list[list[Floats]], picks: list[Ints], table: Multipliers, shape: tuple[int, ...]
    ) -> Pair:
        """`single` in NumPy, for one run of rows."""
        monomials = [np.ones(1), *(parts[0] for parts in scaled)]
        for a, b in self.products.tolist():
            monomials.append(monomials[a] * monomials[b])
        total, size = np.zeros(shape), np.zeros(shape[1])
        for (number, first, _), at in zip(self.addends.tolist(), picks, strict=True):
            total[first:] += table.high[first:, at] * monomials[number]
            size += table.size[at] * np.abs(monomials[number])
        return total, size

    def _double(
        self,
        scaled: list[list[Floats]],
        picks: list[Ints],
        table: Multipliers,
        shape: tuple[int, ...],
        error: float,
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
