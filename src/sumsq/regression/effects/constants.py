"""What a fixed effect fits of Z·matrix: a constant for each of its levels, at three precisions."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple, Protocol

import numpy as np

from sumsq.columns import Floats, Ints, Label
from sumsq.exact import Exact, root_scale
from sumsq.exact.balls import TINY, Balls, Pair
from sumsq.exact.limbs import BITS, Limbs, table
from sumsq.regression.effects.effect import Effect
from sumsq.sums import dot

MAX_HELD_INTEGERS, MAX_HELD_TOTALS = (
    1 << 18,
    1 << 22,
)  # totals that are Python integers at any one time, or in arrays
MEAN_BITS = 320  # of an exact mean
REFINED_ERROR = Fraction(
    1, 2**170
)  # of a refined constant, relative to the largest that its columns could make


class LevelFit(NamedTuple):
    """What an effect fits of each of some columns, at some levels."""

    values: Sequence[Limbs]
    weights: Limbs | None = None  # which divide the values, if those are exact totals
    exponents: Sequence[int] = ()  # or else: each column's values are below 2^exponent, at any level


class Fitting(Protocol):
    def fitted(self, effect: Effect, labels: Sequence[Label], places: Ints, fine: bool) -> LevelFit: ...


class LevelEffects(NamedTuple):
    """A constant for each level of a fixed effect: its share of what the effects fit of Z·matrix."""

    fitting: Fitting
    effect: Effect
    labels: Sequence[Label]
    matrix: Exact

    def _chunks(self, places: Ints, most: int, fine: bool) -> Iterator[LevelFit]:
        for levels in self.effect.chunks(places, most):
            yield self.fitting.fitted(self.effect, self.labels, levels, fine)

    def rough(self) -> Pair:
        """The constants at every level in plain float64, with sizes that cover the rounding of the totals
        too.
        """
        matrix, by_chunk = self.matrix.T.floats(), []
        largest = np.abs(matrix).max(axis=0, initial=0)[None] + TINY
        with np.errstate(all="ignore"):  # what overflows fails its bound, and is left to the integers
            for values, weights, exponents in self._chunks(
                np.arange(len(self.effect)), MAX_HELD_TOTALS, fine=False
            ):
                columns = np.array([value.floats() for value in values])
                sizes = np.abs(columns) + (np.ldexp(2.0**-30, exponents)[:, None] if exponents else TINY)
                if weights:
                    columns, sizes = (values_of / weights.floats() for values_of in (columns, sizes))
                by_chunk.append((dot(matrix, columns), 4 * dot(largest, sizes)[0]))
        high, size = map(np.hstack, zip(*by_chunk, strict=True))
        return high, size

    def balls(self, places: Ints | None = None) -> Balls:
        """The constants in pairs of float64, with a row for each output.

        Given `places`, only those levels are worked out, with no more refinement than the sums needed, and
        the radii are not true bounds.
        """
        by_chunk, fine, places = [], places is None, np.arange(len(self.effect)) if places is None else places
        with np.errstate(all="ignore"):
            factors = Balls.of_exact(self.matrix)
            for values, weights, exponents in self._chunks(places, MAX_HELD_TOTALS, fine):
                doubt = np.zeros(1) if weights else self._grid(exponents).floats()[:, None]
                total = Balls(np.zeros(1), np.zeros(1), doubt)
                for i, column in enumerate(values):
                    total += Balls.of_limbs(column) * factors[i, :, None]
                by_chunk.append(total * Balls.of_limbs(weights).reciprocal() if weights else total)
        return Balls(
            *map(np.hstack, zip(*((ball.high, ball.low, ball.radius) for ball in by_chunk), strict=True))
        )

    def _grid(self, exponents: Sequence[int]) -> Exact:
        """For each output, a power of two that is well above the error of a refined constant."""
        sizes = Exact.of([Fraction(2) ** e for e in exponents]) @ Exact(abs(self.matrix.numerators))
        return Exact.of(
            [root_scale((size * REFINED_ERROR / self.matrix.denominator) ** 2) for size in sizes.fractions()]
        )

    def at(self, places: Ints) -> Iterator[Exact]:
        """Yield the constants at some levels in rationals, a block at a time.

        A zero or a short binary fraction is exact.
        """
        for start in range(0, len(places), step := max(1, MAX_HELD_INTEGERS // len(self.labels))):
            distinct, picks = np.unique(places[start : start + step], return_inverse=True)
            values, weights, exponents = self.fitting.fitted(self.effect, self.labels, distinct, fine=True)
            products = table(values) @ self.matrix
            if weights:
                yield quotient(products, table([weights]), MEAN_BITS + BITS * (len(weights.limbs) + 2))[picks]
            else:
                yield on_grid(products, self._grid(exponents))[picks]

    def nearest(self) -> Floats:
        """The nearest float64 to each level's constant, for the first column of `matrix`.

        Levels whose bounds leave the rounding open are worked out again in rationals.
        """
        balls = self.balls()[0]
        with np.errstate(all="ignore"):
            values, doubtful = balls.high, np.flatnonzero(~balls.settled())
        if len(doubtful):
            values[doubtful] = np.concatenate([block.floats()[:, 0] for block in self.at(doubtful)])
        return values


def quotient(values: Exact, weights: Exact, bits: int) -> Exact:
    """Divide each row by its weight, keeping `bits` more places."""
    numerators = (values.numerators * weights.denominator << bits) // weights.numerators
    return Exact(numerators, values.denominator << bits)


def on_grid(values: Exact, grid: Exact) -> Exact:
    """Round values to the nearest multiples of a grid's steps."""
    divisors = values.denominator * grid.numerators
    return Exact((2 * values.numerators * grid.denominator + divisors) // (2 * divisors)) * grid
