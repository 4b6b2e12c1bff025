"""Matrices of rational numbers, and the one rounding that turns a rational into a float64."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import repeat
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sumsq.columns import BigInts, Floats

if TYPE_CHECKING:
    import flint


class NotFinite(ArithmeticError):
    """A column holds NaN or infinity. Kernels notice this for free, so nobody need look beforehand."""


def nearest(numerator: int, denominator: int) -> float:
    """The float64 nearest to a ratio; 0/0 is NaN. Python's own division of integers rounds correctly."""
    try:
        return numerator / denominator
    except (OverflowError, ZeroDivisionError):
        if not numerator:
            return math.nan
        return math.inf if (numerator > 0) == (denominator >= 0) else -math.inf


def nearest_root(numerator: int, denominator: int) -> float:
    """The float64 nearest to the square root of a ratio of non-negative integers."""
    if not numerator or not denominator:
        return nearest(numerator, denominator)
    shift = max(0, 60 - (numerator.bit_length() - denominator.bit_length()) // 2)
    scaled = numerator << 2 * shift
    root = math.isqrt(scaled // denominator)
    # An inexact root is made odd, which keeps it off every tie of the final rounding.
    return nearest(root | (root * root * denominator != scaled), 1 << shift)


def rounded(value: Fraction, per: Fraction | int = 1) -> float:
    """The float64 nearest to value / per."""
    return nearest(value.numerator * per.denominator, value.denominator * per.numerator)


def rounded_root(value: Fraction, per: Fraction | int = 1) -> float:
    """The float64 nearest to √(value / per)."""
    return nearest_root(value.numerator * per.denominator, value.denominator * per.numerator)


def root_scale(value: Fraction) -> Fraction:
    """A power of two near √value, or 1 for zero: a unit that changes no digit."""
    exponent = value.numerator.bit_length() - value.denominator.bit_length()
    # That is ⌊log2 value⌋ or one more, depending on how the fraction is written.
    return Fraction(2) ** ((exponent + (abs(value) >= Fraction(2) ** exponent)) // 2 if value else 0)


def to_flint(matrix: BigInts) -> "flint.fmpz_mat":
    import flint

    return flint.fmpz_mat(matrix.shape[0], matrix.shape[1], matrix.ravel().tolist())


def from_flint(matrix: "flint.fmpz_mat") -> BigInts:
    entries = np.array(list(map(int, matrix.entries())), dtype=object)
    return entries.reshape(matrix.nrows(), matrix.ncols())


def product(left: BigInts, right: BigInts) -> BigInts:
    """A matrix product; through FLINT once its speed repays the conversions."""
    if left.ndim == right.ndim == 2 and min(*left.shape, right.shape[1]) >= 16:
        return from_flint(to_flint(left) * to_flint(right))
    return np.asarray(np.dot(left, right), dtype=object)


def taken(matrix: NDArray[Any], rows: list[int], columns: list[int], absent: int) -> NDArray[Any]:
    """Some rows and columns of a matrix, with `absent` for a place of −1."""
    chosen = matrix.take(rows, axis=0).take(columns, axis=1)
    if -1 in rows or -1 in columns:
        chosen[np.less(rows, 0)] = chosen[:, np.less(columns, 0)] = absent
    return chosen


@dataclass(frozen=True, eq=False, slots=True)
class Exact:
    """An array of rationals: Python integers over one positive denominator, not always the lowest."""

    numerators: BigInts
    denominator: int = 1

    @classmethod
    def of(cls, values: Iterable[Any]) -> "Exact":
        """From an array, or nested lists, of finite floats, integers or Fractions."""
        array = np.array(values, dtype=object)
        ratios = [value.as_integer_ratio() for value in array.ravel()]
        common = math.lcm(*{denominator for _, denominator in ratios})
        above = np.array([above * (common // denominator) for above, denominator in ratios], dtype=object)
        return cls(above.reshape(array.shape), common)

    @classmethod
    def of_floats(cls, values: Floats) -> "Exact":
        if not np.isfinite(values).all():
            raise NotFinite
        fractions, exponents = np.frexp(values)
        lowest = min(int(exponents.min(initial=0)) - 53, 0)
        mantissas = np.ldexp(fractions, 53).astype(np.int64).astype(object)
        return cls(mantissas << (exponents - 53 - lowest).astype(object), 1 << -lowest)

    @classmethod
    def zeros(cls, *shape: int) -> "Exact":
        return cls(np.zeros(shape, dtype=object))

    @classmethod
    def identity(cls, size: int) -> "Exact":
        return cls(np.eye(size, dtype=object))

    @classmethod
    def hstack(cls, *blocks: "Exact") -> "Exact":
        """Matrices side by side; a vector is a column."""
        common = math.lcm(*(block.denominator for block in blocks))
        return cls(np.column_stack([block.over(common) for block in blocks]), common)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.numerators.shape)

    @property
    def T(self) -> "Exact":
        return Exact(self.numerators.T, self.denominator)

    def __getitem__(self, index: Any) -> "Exact":
        return Exact(np.asarray(self.numerators[index], dtype=object), self.denominator)

    def among(self, indices: Iterable[int]) -> "Exact":
        """The rows and columns at `indices`."""
        chosen = np.fromiter(indices, np.intp)
        return self[chosen[:, None], chosen]

    def take(self, rows: list[int], columns: list[int]) -> "Exact":
        """The given rows and columns, with zeros for a place of −1."""
        return Exact(taken(self.numerators, rows, columns, 0), self.denominator)

    def at(self, *index: int) -> Fraction:
        return Fraction(self.numerators[index], self.denominator)

    def fractions(self) -> list[Fraction]:
        return [Fraction(numerator, self.denominator) for numerator in self.numerators.ravel()]

    def inverted(self) -> "Exact":
        """The inverse of a square matrix that has one."""
        inverse: Any = to_flint(self.numerators).inv()
        numerators, denominator = inverse.numer_denom()
        return Exact(from_flint(numerators), int(denominator)) * self.denominator

    def placed(self, places: Iterable[int], size: int) -> "Exact":
        """These rows at some places among `size` of them, with zeros at the rest."""
        padded = np.zeros((size, *self.shape[1:]), dtype=object)
        padded[list(places)] = self.numerators
        return Exact(padded, self.denominator)

    def diagonal(self) -> "Exact":
        return Exact(self.numerators.diagonal(), self.denominator)

    def over(self, denominator: int) -> BigInts:
        """The numerators over a multiple of the denominator."""
        factor = denominator // self.denominator
        return self.numerators if factor == 1 else self.numerators * factor

    def per(self, denominator: int) -> "Exact":
        """The same numerators over another denominator."""
        return Exact(self.numerators, denominator)

    def __add__(self, other: "Exact") -> "Exact":
        common = math.lcm(self.denominator, other.denominator)
        return Exact(np.asarray(self.over(common) + other.over(common), dtype=object), common)

    def __sub__(self, other: "Exact") -> "Exact":
        common = math.lcm(self.denominator, other.denominator)
        return Exact(np.asarray(self.over(common) - other.over(common), dtype=object), common)

    def __mul__(self, factor: "Exact | Fraction | int") -> "Exact":
        numerators = factor.numerators if isinstance(factor, Exact) else factor.numerator
        return Exact(
            np.asarray(self.numerators * numerators, dtype=object), self.denominator * factor.denominator
        )

    def sum(self, axis: int | None = None) -> "Exact":
        return Exact(np.asarray(self.numerators.sum(axis=axis), dtype=object), self.denominator)

    def __matmul__(self, other: "Exact") -> "Exact":
        return Exact(product(self.numerators, other.numerators), self.denominator * other.denominator)

    def floats(self) -> Floats:
        """The nearest float64 to each entry."""
        if self.numerators.size > 8 and self.denominator.bit_count() == 1 and self.denominator < 2**1022:
            with suppress(OverflowError):  # an integer converts to the nearest, and the scaling is exact
                return self.numerators.astype(np.float64, order="C") * (1 / self.denominator)
        with suppress(OverflowError):  # Python's own division of integers rounds correctly
            return np.asarray(self.numerators / self.denominator, np.float64, order="C")
        values = map(nearest, self.numerators.ravel().tolist(), repeat(self.denominator))
        return np.fromiter(values, np.float64, self.numerators.size).reshape(self.numerators.shape)


class Interval(NamedTuple):
    low: Fraction
    high: Fraction


class Ratios(NamedTuple):
    above: BigInts
    below: BigInts

    @classmethod
    def of(cls, values: Any) -> "Ratios":
        return cls(*np.frompyfunc(Fraction.as_integer_ratio, 1, 2)(np.array(values, object)))
