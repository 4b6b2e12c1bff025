"""Multiplies rows by unrounded coefficients, with as much precision as each row's cancellation needs.

Residuals, leverages and intervals all come from here. A row is tried in float64, then in pairs of float64,
and last in integers, until its own error bound is small enough. The order of operations is fixed and BLAS
is not used, so a row's result depends on that row and the fit alone.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, reduce
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from sumsq.columns import Family, Floats, Ints, Label, Mask, Rows, factorized
from sumsq.exact import Exact
from sumsq.exact.balls import Balls
from sumsq.regression.effects.constants import LevelEffects, on_grid
from sumsq.regression.row_plan import CHUNK, Addend, Multipliers, Plan
from sumsq.sums import cells

CLOSE = 2.0**-36  # the error allowed in a value whose typical size is 1
# The bits below its largest addend to which a value is known, unless the coefficients are exact. Beyond them,
# the solution's own error differs between machines. It must break no tie, and must not disturb a zero.
KNOWN_BITS = 130


class FamilyPlaces(NamedTuple):
    """Where a family's coefficients are."""

    of_cell: dict[tuple[str, ...], int]  # among the labels
    first: int  # the first output that has any


@dataclass(frozen=True, eq=False)
class RowProduct:
    """Z·matrix, where `matrix` has a row for each label. Results have a row for each column of it."""

    labels: Sequence[Label]
    matrix: Exact
    spans: Mapping[str, tuple[float, float]]  # variables are scaled by these, so that no power overflows
    effects: Sequence[LevelEffects] = ()
    is_exact: bool = False  # whether the matrix is the truth itself

    def rough(self, rows: Rows) -> tuple[Floats, Floats]:
        """The values in plain float64, and for each row the sum of the sizes of what was added."""
        values, (sizes, _) = self._plan.single(rows, self._picks(rows), self._rough)
        return values, sizes

    def close(self, rows: Rows, within: float = CLOSE, last_to_scale: bool = False) -> Floats:
        """Work the values out to within an error, for a matrix that is scaled to make them typically near 1.

        With `last_to_scale`, the last value's error shrinks with it, since it may be a minute residual.
        """
        picks, error = self._picks(rows), self.roundoff**2
        values, (sizes, largest) = self._plan.single(rows, picks, self._rough)
        allowed, (reach, last_reach) = within / self.roundoff, self._reaches
        # A value's error is at most `roundoff` times the sizes of its addends. Those add up to no more than
        # the row's `sizes`, and to no more than its `largest` entry times the sum of a column, its reach.
        doubtful = np.empty(0, np.int64)
        if last_to_scale:
            doubtful = _beyond_own_scale(values[-1], sizes, largest, last_reach, allowed)
        if len(doubtful):
            values[-1:, doubtful], _ = self._plan.for_last_output().double(
                rows.take(doubtful), *self._last_at_own_levels(picks[:, doubtful]), error
            )
        if not sizes.max(initial=0) <= allowed:
            reach = reach if last_to_scale else max(reach, last_reach)
            is_wrong = ~(sizes * error <= within)
            if len(doubtful := np.flatnonzero(is_wrong | (np.minimum(sizes, largest * reach) > allowed))):
                values[:, doubtful], _ = self._plan.double(
                    rows.take(doubtful), picks[:, doubtful], self._fine, error
                )
                self._mend(values, rows, picks, is_wrong, 1.0)
        return values

    def nearest(self, rows: Rows, typical: float) -> Floats:
        """The nearest float64 to each value. NaN or infinity in one of `variables` raises NotFinite."""
        picks = self._picks(rows)
        values, doubts = self._plan.double(rows, picks, self._fine, self.roundoff**2)
        self._mend(values, rows, picks, doubts != 0, typical)
        return values

    def exact(self, rows: Rows) -> Exact:
        """The values with no rounding at all, for a few rows."""
        return self._exact(rows, self._picks(rows))[0]

    @property
    def variables(self) -> Sequence[str]:
        """The variables that have a coefficient other than zero."""
        return self._plan.names

    @cached_property
    def roundoff(self) -> float:
        """The relative error of a row in float64. In pairs it is the square of this."""
        degree = max((len(label.monomial) for label in self.labels), default=0)
        return (len(self._families) + len(self.effects) + 4 * degree + 4) * 2.0**-53

    @cached_property
    def _scales(self) -> dict[str, float]:
        """For each variable, the power of two that brings its largest value below 1."""
        sizes = {name: max(-low, high) for name, (low, high) in self.spans.items()}
        return {name: 2.0 ** min(-math.frexp(size)[1], 1000) for name, size in sizes.items()}

    @cached_property
    def _coefficients(self) -> Exact:
        """The matrix for the scaled variables. The last row is zero, for cells that have no label."""
        units = [math.prod(1 / Fraction(self._scales[v]) for v in monomial) for _, monomial in self.labels]
        scaled = self.matrix * Exact.of(units)[:, None] if any(unit != 1 for unit in units) else self.matrix
        return scaled.placed(range(len(units)), len(units) + 1)

    @cached_property
    def _fine(self) -> Multipliers:
        """The coefficients in pairs of float64: the labels', and after them the levels of each effect."""
        return _beside(Multipliers.of(self._coefficients), (effect.balls() for effect in self.effects))

    @cached_property
    def _last(self) -> Multipliers:
        """The labels' coefficients for the last output, in pairs of float64."""
        return Multipliers.of(self._coefficients[:, -1:])

    def _last_at_own_levels(self, picks: Ints) -> tuple[Ints, Multipliers]:
        """For a few rows, a table of the last output with just the levels that they have, and their picks."""
        picks, effects, end = picks.copy(), list[Balls](), len(self.labels) + 1
        for effect, start, levels in zip(
            self.effects, self._starts, picks[len(self._by_cell) :], strict=True
        ):
            codes, places = factorized(levels - start)
            levels[:], end = codes + end, end + len(places)
            effects.append(effect._replace(matrix=effect.matrix[:, -1:]).balls(places))
        return picks, _beside(self._last, effects)

    @cached_property
    def _rough(self) -> Multipliers:
        """The coefficients as `_fine` has them, but in plain float64."""
        labels, effects = Multipliers.rough(self._coefficients), (effect.rough() for effect in self.effects)
        high, size = map(np.hstack, zip((labels.high, labels.size), *effects, strict=True))
        return labels._replace(high=np.ascontiguousarray(high), size=size)

    @cached_property
    def _reaches(self) -> tuple[float, float]:
        """The plan's `reach`: the greatest of those before the last output, and the last one's."""
        reaches = self._plan.reach(self._rough, len(self._by_cell) + len(self.effects))
        return float(reaches[:-1].max(initial=0)), float(reaches[-1:].max(initial=0))

    @cached_property
    def _starts(self) -> list[int]:
        """The column at which each effect's levels start."""
        return list(
            accumulate((len(effect.effect) for effect in self.effects), initial=len(self.labels) + 1)
        )[:-1]

    @cached_property
    def _families(self) -> dict[Family, FamilyPlaces]:
        """The families that count, with the ones that have factors last."""
        places: dict[Family, dict[tuple[str, ...], int]] = {}
        used = self.matrix.numerators != 0
        for place, (cell, monomial) in enumerate(self.labels):
            if used[place].any():
                family = Family(tuple(name for name, _ in cell), monomial)
                places.setdefault(family, {})[tuple(level for _, level in cell)] = place
        return {
            family: FamilyPlaces(at, int(used[list(at.values())].any(axis=0).argmax()))
            for family, at in sorted(places.items(), key=lambda item: bool(item[0].factors))
        }

    @cached_property
    def _by_cell(self) -> list[Family]:
        return [family for family in self._families if family.factors]

    @cached_property
    def _plan(self) -> Plan:
        addends = [Addend(f.monomial, first, at.get((), -1)) for f, (at, first) in self._families.items()]
        return Plan.of([*addends, *(Addend((), 0) for _ in self.effects)], self._scales)

    def _picks(self, rows: Rows) -> Ints:
        """Each row's column of coefficients, in each family that has factors and then in each effect."""
        picks = np.empty((len(self._by_cell) + len(self.effects), rows.n), np.int64)
        cells_of = {factors: cells(rows, factors) for factors in {family.factors for family in self._by_cell}}
        for i, family in enumerate(self._by_cell):
            (codes, keys), places = cells_of[family.factors], self._families[family].of_cell
            picks[i] = np.array([places.get(key, len(self.labels)) for key in keys], np.int64)[codes]
        for i, effect in enumerate(self.effects):
            picks[len(self._by_cell) + i] = effect.effect.places(rows) + self._starts[i]
        return picks

    def _mend(self, values: Floats, rows: Rows, picks: Ints, wrong: Mask, typical: float) -> None:
        """Work out the `wrong` rows in integers, and put their values in place."""
        chosen, step = wrong.nonzero()[0], max(1, CHUNK // (len(values) * (len(self._plan.addends) + 1)))
        for start in range(0, len(chosen), step):
            run = chosen[start : start + step]
            exact, size = self._exact(rows.take(run), picks[:, run])
            values[:, run] = (exact if self.is_exact else _known_part(exact, size, typical)).floats()

    def _exact(self, rows: Rows, picks: Ints) -> tuple[Exact, Exact]:
        """Work some rows out with no rounding.

        Returns the values, and the size of the largest addend in each.
        """
        outputs, family_picks = self.matrix.shape[1], iter(picks)
        padded = Exact.hstack(self.matrix.T, Exact.zeros(outputs))
        known = {
            n: reduce(Exact.__add__, map(Exact.of_floats, rows.variables[n].parts)) for n in self.variables
        }

        def addends() -> Iterator[Exact]:
            for (factors, monomial), (places, _) in self._families.items():
                coefficients = padded[:, next(family_picks) if factors else np.array([places[()]])]
                yield reduce(Exact.__mul__, (known[name] for name in monomial), coefficients)
            for effect, start in zip(self.effects, self._starts, strict=True):
                yield Exact.hstack(*(block.T for block in effect.at(next(family_picks) - start)))

        total, size = Exact.zeros(outputs, rows.n), np.zeros((outputs, rows.n), object)
        for addend in addends():
            before, total = total.denominator, total + addend
            size = np.maximum(size * (total.denominator // before), np.abs(addend.over(total.denominator)))
        return total, Exact(size, total.denominator)


def _beyond_own_scale(values: Floats, sizes: Floats, largest: Floats, reach: float, allowed: float) -> Ints:
    """The rows whose addends, by both bounds, are more than `allowed` times their value, or times 1."""
    limits = np.abs(values)
    np.minimum(limits, 1, out=limits)
    limits *= allowed
    doubtful = np.flatnonzero(sizes > limits)
    return doubtful[largest[doubtful] * reach > limits[doubtful]]


def _beside(labels: Multipliers, effects: Iterable[Balls]) -> Multipliers:
    """One table of the labels' coefficients and of some effects' levels."""
    return Multipliers(*map(np.hstack, zip(labels, *map(Multipliers.of_balls, effects), strict=True)))


def _known_part(values: Exact, sizes: Exact, typical: float) -> Exact:
    """Values rounded to a grid of KNOWN_BITS below their sizes. Near zero, that of a typical value serves."""
    with np.errstate(all="ignore"):
        rough, size = np.abs(values.floats()), np.nan_to_num(sizes.floats(), posinf=2.0**1023)
    # Where more than float64's own digits cancel, rounding at the size would cost some of the rest.
    scale = np.where(rough < size * 2.0 ** (60 - KNOWN_BITS), np.minimum(size, typical), size)
    is_noise = rough < np.minimum(size, typical) * 2.0 ** (10 - KNOWN_BITS)
    grid = Exact.of_floats(np.ldexp(1.0, np.frexp(scale)[1] - 1)) * Fraction(1, 2**KNOWN_BITS)
    return on_grid(Exact(values.numerators * ~is_noise, values.denominator), grid)
