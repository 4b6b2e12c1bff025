"""What a penalised fit needs of some rows: from their exact sums, or from a few of the rows in float64."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sumsq.columns import Floats, Ints
from sumsq.exact import Exact
from sumsq.solve.quadratic.hessian import Hessian, powers_of, two_to
from sumsq.sums import dot


class Imprecise(Exception):
    """Moments in float64 are not enough here."""


@dataclass(frozen=True, eq=False)
class Factored:
    """The products R·R' of scaled columns. It stands in for a Hessian wherever float64 will do."""

    root: Floats  # a row for each column, over its power of two
    exponents: Ints
    centre: Exact | None

    @cached_property
    def diagonal(self) -> Exact:
        """The exact diagonal of R·R'. Raises Imprecise where it may have underflowed."""
        squares = (self.root * self.root).sum(axis=1)
        if (self.root.any(axis=1) & ~(squares > 2.0**-200)).any():
            raise Imprecise
        return Exact.of_floats(squares) * two_to(2 * self.exponents)

    @cached_property
    def powers(self) -> Ints:
        return powers_of(self.diagonal)

    @property
    def is_thin(self) -> bool:
        """Whether there are fewer rows of data than columns, which makes R less work than R·R'."""
        return len(self.root.T) < len(self.root) - 1

    def scaled(self, chosen: Ints, powers: Ints) -> Floats:
        """Some rows of R, each scaled by its power of two."""
        return np.asarray(np.ldexp(self.root[chosen], (self.exponents[chosen] + powers)[:, None]))

    def floats(self, chosen: Ints, powers: Ints) -> Floats:
        """R·R' among the chosen columns, each scaled by its power of two."""
        root = self.scaled(chosen, powers)
        return dot(root, np.ascontiguousarray(root.T))


class Moments(NamedTuple):
    """The moments of the penalised columns, and last the response."""

    weight: Fraction
    products: Hessian | Factored  # their means: about the columns' own means if the model has an intercept
    variances: Exact

    @classmethod
    def of(cls, gram: Exact, intercept: bool) -> "Moments":
        """The moments from exact sums, whose first column is the constant."""
        first = gram[0].numerators
        centred = Hessian(gram[1:, 1:].per(first[0]), Exact(first[1:], first[0]))
        return cls(gram.at(0, 0), centred if intercept else Hessian(centred.raw), centred.diagonal)

    @classmethod
    def of_columns(cls, columns: Floats, weights: Floats, intercept: bool) -> "Moments":
        """The moments of a few rows, in float64. Raises Imprecise for values that are too large or small.

        A column is measured from its heaviest row, so it loses nothing to an offset, and a constant one is
        zero.
        """

        def factored(values: Floats, centre: Exact | None) -> Factored:
            _, exponents = np.frexp(np.abs(values).max(axis=1))
            return Factored(
                np.ldexp(values, -exponents[:, None]) * np.sqrt(shares), exponents.astype(int), centre
            )

        sizes = np.abs(np.append(columns, weights))
        if ((sizes > 1e100) | ((sizes < 1e-100) & (sizes > 0))).any():
            raise Imprecise
        origin, total = columns[:, weights.argmax()], weights.sum()
        shifted, shares = columns - origin[:, None], weights / total
        means = (shifted * shares).sum(axis=1)
        centred = factored(shifted - means[:, None], Exact.of_floats(origin) + Exact.of_floats(means))
        return cls(Fraction(total), centred if intercept else factored(columns, None), centred.diagonal)

    @property
    def centre(self) -> Exact:
        return self.products.centre or Exact.zeros(*self.variances.shape)

    @property
    def exact(self) -> Hessian:
        if isinstance(self.products, Factored):
            raise Imprecise
        return self.products
