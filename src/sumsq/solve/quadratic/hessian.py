"""The exact matrix of a quadratic, kept in pieces, since a big integer for each entry is what takes time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from sumsq.columns import Floats, Ints
from sumsq.exact import Exact
from sumsq.exact.packed import Packed, leading


@dataclass(frozen=True, eq=False)
class Hessian:
    """The matrix raw − centre·centre' + diag(ridge), which is never formed whole."""

    raw: Exact
    centre: Exact | None = None
    ridge: Exact | None = None

    @cached_property
    def diagonal(self) -> Exact:
        diagonal = self.raw.diagonal()
        diagonal = diagonal if self.centre is None else diagonal - self.centre * self.centre
        return diagonal if self.ridge is None else diagonal + self.ridge

    @cached_property
    def powers(self) -> Ints:
        return powers_of(self.diagonal)

    @cached_property
    def units(self) -> Exact:
        return two_to(self.powers)

    def times(self, rows: Ints, columns: Ints, x: Exact) -> Exact:
        """Some rows of the product with a vector that is x at `columns`, and zero elsewhere."""
        return self.multiplier(rows, columns)(x)

    def multiplier(self, rows: Ints, columns: Ints) -> Callable[[Exact], Exact]:
        """`times` for many vectors, with the rows and columns selected once."""
        raw = self.raw[rows[:, None], columns]

        def times(x: Exact) -> Exact:
            product = raw @ x
            if self.centre is not None:
                product -= self.centre[rows] * (self.centre[columns] @ x)
            if self.ridge is not None:
                whole = np.zeros(len(self.ridge.numerators), object)
                whole[columns] = x.numerators
                product += self.ridge[rows] * Exact(whole[rows], x.denominator)
            return product

        return times

    def among(self, chosen: Ints) -> Exact:
        """The matrix among some rows and columns, exactly."""
        block = self.raw.among(chosen)
        if self.centre is not None:
            block -= self.centre[chosen, None] * self.centre[chosen]
        if self.ridge is not None:
            block += Exact(np.diag(self.ridge.numerators[chosen]), self.ridge.denominator)
        return block

    def floats(self, chosen: Ints, powers: Ints) -> Floats:
        """The matrix among some rows and columns in float64, each scaled by its power of two.

        It is good to a few roundings of the diagonal. An entry is centred in float64, unless that would
        cancel; then it is centred exactly.
        """
        i, j = lower_triangle(len(chosen))
        rows, columns, exponents = chosen[i], chosen[j], powers[i] + powers[j]
        with np.errstate(all="ignore"):
            diagonal = scaled(self.diagonal[chosen], 2 * powers)
            if isinstance(self.raw, Packed):
                leading_parts, shifts = leading(self.raw.words.take(self.raw.index[rows, columns], axis=0))
                values = divided(leading_parts, self.raw.denominator, exponents + shifts)
            else:
                values = scaled(self.raw[rows, columns], exponents)
            if self.centre is not None:
                centre = self.centre[chosen]
                means, sizes = scaled(centre, powers), np.sqrt(diagonal)
                taken = means[i] * means[j]
                values -= taken
                room = np.minimum(4 * sizes[i] * sizes[j], np.abs(values) * 2.0**20)
                if len(lost := np.flatnonzero(~(np.abs(taken) <= room) | np.isinf(values))):
                    raw = self.raw[rows[lost], columns[lost]]
                    values[lost] = scaled(raw - centre[i[lost]] * centre[j[lost]], exponents[lost])
        matrix = np.empty((len(chosen), len(chosen)))
        matrix[i, j] = matrix[j, i] = values
        np.fill_diagonal(matrix, diagonal)
        return matrix


@lru_cache(maxsize=4)
def lower_triangle(size: int) -> tuple[Ints, Ints]:
    i, j = np.tril_indices(size, -1)
    return i, j


def difference(a: Exact, b: Exact) -> Exact:
    """a − b for symmetric matrices, in half the subtractions."""
    i, j = lower_triangle(a.shape[0])
    lower, diagonal = a[i, j] - b[i, j], a.diagonal() - b.diagonal()
    numerators = np.diag(diagonal.numerators)
    numerators[i, j] = numerators[j, i] = lower.numerators
    return Exact(numerators, lower.denominator)


def powers_of(diagonal: Exact) -> Ints:
    """The powers of two that, on both sides of a matrix, bring its diagonal near 1."""
    denominator_bits = diagonal.denominator.bit_length()
    powers = [
        (denominator_bits - numerator.bit_length()) // 2 if numerator else 0
        for numerator in diagonal.numerators.tolist()
    ]
    return np.array(powers, np.int64)


def two_to(powers: Ints) -> Exact:
    """2^powers, exactly."""
    lowest = int(powers.min(initial=0))
    return Exact(1 << (powers - lowest).astype(object), 1 << -lowest)


def scaled(values: Exact, powers: Ints | int) -> Floats:
    """values·2^powers, to three roundings. A power of two in the denominator changes no bit."""
    try:
        numerators = values.numerators.astype(np.float64)
    except OverflowError:
        lengths = np.array([numerator.bit_length() for numerator in values.numerators], object)
        numerators = (values.numerators / (1 << lengths)).astype(np.float64)
        powers = powers + lengths.astype(np.int64)
    return divided(numerators, values.denominator, powers)


def divided(numerators: Floats, denominator: int, powers: Ints | int) -> Floats:
    """numerators / denominator · 2^powers, for a denominator that may be beyond float64."""
    bits = denominator.bit_length()
    return np.ldexp(numerators / (denominator / (1 << bits - 1)), powers - bits + 1)
