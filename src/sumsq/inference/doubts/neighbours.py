"""How alike neighbouring rows are: in the order of time within each unit, or else in the order of the input.

If the residuals have autocorrelation ρ and a term has ρₓ, errors that take the rows as independent understate
its variance by (1 + ρ·ρₓ) / (1 − ρ·ρₓ). A note shows two digits, so these sums are taken in plain float64.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import add, attrgetter
from typing import Any, NamedTuple

import numpy as np

from sumsq.columns import Floats, Mask
from sumsq.formula import spelled
from sumsq.formula.absorbed import Effect
from sumsq.formula.reader import ModelFrame
from sumsq.inference.doubts import excerpt
from sumsq.inference.doubts.partialled import Along, RowValues
from sumsq.inference.doubts.sorting import Strides
from sumsq.regression.ordering import possible_units
from sumsq.regression.sample import EstimationSample

MIN_PAIRS = 7  # below which nothing can be told


class Neighbours(NamedTuple):
    """The autocorrelations of a fit's residuals, and of each of some terms."""

    pairs: int
    residuals: float
    plain_residuals: float  # the same, before an estimator lets large ones count for less
    terms: Floats
    clumping: float  # how far large residuals that lie together raise an autocorrelation's variance
    is_sorted: bool  # by the response
    by_sorting: float  # the most of ρ·ρₓ that this accounts for
    units: tuple[str, ...]  # within which rows were paired

    def _smooth(self) -> float:
        """About how many columns of the model follow a swing of the errors, and so take it from the
        residuals.
        """
        return 1 + float(self.terms.clip(0).sum())

    def p_value(self, rho: float) -> float:
        """The chance of so high an autocorrelation among independent errors, by Fisher's z."""
        smooth = self._smooth()
        centred = min(max(rho + smooth / self.pairs, 0), 0.999)
        return math.erfc(math.atanh(centred) * math.sqrt(max(self.pairs - smooth, 0) / self.clumping / 2)) / 2

    def inflation(self, rho: float, more_terms: int = 0) -> Floats:
        """How many times too small each term's variance is, if the residuals have this autocorrelation."""
        bias = (self._smooth() + more_terms) * (1 + 2 * max(rho, 0)) / self.pairs
        both = min(rho + bias, 1 - 2 / self.pairs) * self.terms.clip(-0.999, 0.999)
        return np.asarray((1 + both) / (1 - both))


@dataclass(frozen=True)
class Pairs:
    """Totals over the pairs of neighbours in a run of rows. v is each of `RowValues` but ŷ and y."""

    count: int
    products: Floats  # Σ v_t·v_{t−1}
    squares: Floats  # Σ (v_t² + v_{t−1}²) / 2
    fourth: float  # Σ (r_t·r_{t−1})²
    strides: Strides
    ends: RowValues  # the first row and the last

    @classmethod
    def of(cls, values: RowValues, is_paired: Mask | bool = True) -> "Pairs":
        table, moves_on = values.table, values.moves_on
        strides = Strides.of(*np.diff(table[-2:])[:, np.broadcast_to(is_paired, moves_on.shape)])
        is_paired = is_paired & moves_on
        earlier, later = table[:, :-1][:, is_paired], table[:, 1:][:, is_paired]
        products = earlier[:-2] * later[:-2]
        squares = sum(np.einsum("ij,ij->i", side[:-2], side[:-2]) for side in (earlier, later)) / 2
        totals = products.sum(axis=1), np.asarray(squares), float((products[-1] ** 2).sum())
        return cls(products.shape[1], *totals, strides, values.take([0, -1]))

    def __add__(self, later: "Pairs") -> "Pairs":
        ends = self.ends.followed_by(later.ends)
        parts = self, Pairs.of(ends.take([1, 2])), later
        names = "count", "products", "squares", "fourth", "strides"
        totals: dict[str, Any] = {name: reduce(add, map(attrgetter(name), parts)) for name in names}
        return Pairs(**totals, ends=ends.take([0, -1]))


def _in_turn(terms: Along, frame: ModelFrame) -> Pairs:
    return Pairs.of(terms.values(frame.rows))


def neighbours(terms: Along, sample: EstimationSample) -> Neighbours | None:
    """Compare each row with the one before it. Returns None if the rows have no order."""
    design = sample.problem.design
    units = possible_units(design)
    if units and not design.roles.panel and (series := as_one_series(terms, sample, units)):
        return series
    if design.roles.time or design.roles.panel:
        return neighbours_within(terms, sample, next(iter(units), ()))
    pairs, is_in_order = sample.total_in_turn(partial(_in_turn, terms))
    return _correlations(pairs, (), has_time=False) if is_in_order else None


def as_one_series(terms: Along, sample: EstimationSample, seasons: Sequence[Effect]) -> Neighbours | None:
    """The same in the order of time, if that hardly repeats and some effects or categories follow it."""
    problem = sample.problem
    if (time := problem.design.roles.time) is None:
        return None
    first, last = map(float, problem.statistics.spans[spelled(time)])
    if first.is_integer() and last.is_integer() and last - first < problem.n / 2:  # as in most panels
        return None
    return excerpt.in_order(terms, sample, (), partial(_of_excerpt, (), True), seasons)


def neighbours_within(terms: Along, sample: EstimationSample, units: tuple[str, ...]) -> Neighbours | None:
    """The same among the rows of each unit."""
    judge = partial(_of_excerpt, units, bool(sample.problem.design.roles.time))
    return excerpt.in_order(terms, sample, units, judge)


def _of_excerpt(
    units: tuple[str, ...], has_time: bool, values: RowValues, is_paired: Mask
) -> Neighbours | None:
    return _correlations(Pairs.of(values, is_paired), units, has_time)


def _correlations(pairs: Pairs, units: tuple[str, ...], has_time: bool) -> Neighbours | None:
    if pairs.count < MIN_PAIRS or not pairs.squares[-1]:
        return None
    *by_term, plain_rho, rho = np.divide(
        pairs.products, pairs.squares, out=np.zeros_like(pairs.squares), where=pairs.squares > 0
    )
    # Neighbours that are normal with even variance have a mean (r_t·r_{t−1})² of (1 + 2ρ²)·σ⁴.
    clumping = pairs.fourth * pairs.count / pairs.squares[-1] ** 2 / (1 + 2 * rho**2)
    is_sorted = pairs.strides.is_sorted and not has_time
    return Neighbours(
        pairs.count,
        float(rho),
        float(plain_rho),
        np.array(by_term),
        max(float(clumping), 1),
        is_sorted,
        pairs.strides.by_sorting if is_sorted else -math.inf,
        units,
    )
