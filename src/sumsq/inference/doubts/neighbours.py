"""How alike neighbouring rows are: in the order of time within each unit, or else in the order of the input.

If the residuals have autocorrelation ρ and a term has ρₓ, errors that take the rows as independent understate
its variance by (1 + ρ·ρₓ) / (1 − ρ·ρₓ). A note shows two digits, so these sums are taken in plain float64.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sumsq.columns import Floats, Mask, Rows
from sumsq.formula import spelled
from sumsq.formula.reader import ModelFrame
from sumsq.inference.doubts.partialled import Partialled
from sumsq.inference.vcov.covariance import as_variables
from sumsq.messages import SumsqError
from sumsq.passes.calendars import exact_values
from sumsq.regression.ordering import gathered, possible_units
from sumsq.regression.sample import EstimationSample
from sumsq.sums import Keys

SORTED_SHARE = 0.9  # of the response's steps that go one way, if the rows are sorted by it, perhaps in groups

MIN_PAIRS = 7  # below which nothing can be told


class Neighbours(NamedTuple):
    """The autocorrelations of a fit's residuals, and of each of some terms."""

    pairs: int
    residuals: float
    plain_residuals: float  # the same, before an estimator lets large ones count for less
    terms: Floats
    clumping: float  # how far large residuals that lie together raise an autocorrelation's variance
    is_sorted: bool  # by the response, which makes neighbours alike with no help from time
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
    """Totals over the pairs of neighbours in a run of rows. Values are x̃ for each term, then e, r and y."""

    count: int
    products: Floats  # Σ v_t·v_{t−1}
    squares: Floats  # Σ (v_t² + v_{t−1}²) / 2
    fourth: float  # Σ (r_t·r_{t−1})²
    rises: int  # of y
    falls: int
    ends: Floats  # the first row and the last, as columns

    @classmethod
    def of(cls, values: Floats, is_paired: Mask | bool = True) -> "Pairs":
        # The copies of a row, as in a table of counts that was written out, are alike for no reason of time.
        is_paired = is_paired & (values[:, 1:] != values[:, :-1]).any(axis=0)
        earlier, later = values[:, :-1][:, is_paired], values[:, 1:][:, is_paired]
        products, moves = earlier[:-1] * later[:-1], later[-1] - earlier[-1]
        squares = sum(np.einsum("ij,ij->i", side[:-1], side[:-1]) for side in (earlier, later)) / 2
        rises, falls = int((moves > 0).sum()), int((moves < 0).sum())
        fourth = float((products[-1] ** 2).sum())
        return cls(
            len(moves), products.sum(axis=1), np.asarray(squares), fourth, rises, falls, values[:, [0, -1]]
        )

    def __add__(self, later: "Pairs") -> "Pairs":
        parts = self, Pairs.of(np.column_stack([self.ends[:, 1], later.ends[:, 0]])), later
        names = "count", "products", "squares", "fourth", "rises", "falls"
        totals: dict[str, Any] = {name: sum(getattr(part, name) for part in parts) for name in names}
        return Pairs(**totals, ends=np.column_stack([self.ends[:, 0], later.ends[:, 1]]))


def _values(terms: Partialled, rows: Rows) -> Floats:
    response = np.zeros(rows.n)
    with np.errstate(all="ignore"):  # only its order counts
        for monomial, factor in terms.scores.problem.design.outcome.items():
            response += float(factor) * math.prod(rows.variables[name].rounded() for name in monomial)
    x, r = terms.of(rows)
    residuals = terms.scores.residuals
    plain = r if terms.scores.is_linear else residuals.scaled(rows) * residuals.roots(rows)
    return np.vstack([x, plain, r, np.nan_to_num(response) / 2])


def _in_turn(terms: Partialled, frame: ModelFrame) -> Pairs:
    return Pairs.of(_values(terms, frame.rows))


def _as_they_come(terms: Partialled, sample: EstimationSample) -> Pairs | None:
    pairs, is_in_order = sample.total_in_turn(partial(_in_turn, terms))
    return pairs if is_in_order else None


def in_time(
    terms: Partialled, sample: EstimationSample, units: tuple[str, ...]
) -> tuple[Floats, Mask] | None:
    """The values of `Pairs` by unit and time, and which rows have the unit of the one before.

    Returns None if a unit has a time twice, and so has no one order.
    """
    width, time = len(terms.columns) + 3, sample.problem.design.roles.time
    rows = gathered(
        sample, units, lambda rows: as_variables(Rows(rows.n, {}, {}), _values(terms, rows))[0], width
    ).rows
    unit = Keys.of(rows, units)[0]
    times = exact_values(rows.variables[spelled(time)]) if time else np.arange(rows.n)
    order = np.lexsort([times, unit])
    is_paired = np.diff(unit[order]) == 0
    if (is_paired & (times[order][1:] == times[order][:-1])).any():
        return None
    return np.array([rows.variables[f" {j}"].parts[0][order] for j in range(width)]), is_paired


def neighbours(terms: Partialled, sample: EstimationSample) -> Neighbours | None:
    """Compare each row with the one before it. Returns None if the rows have no order."""
    design, units = sample.problem.design, tuple[str, ...]()
    pairs: Pairs | None
    is_in_time = design.roles.time is not None
    if design.roles.time or design.roles.panel:
        units = next(iter(possible_units(design)), ())
        try:
            ordered = in_time(terms, sample, units)
            pairs = ordered and Pairs.of(*ordered)
        except SumsqError:  # the rows are too many to put in order, or lie on a cluster
            pairs, is_in_time = None if units else _as_they_come(terms, sample), False
    else:
        pairs = _as_they_come(terms, sample)
    if pairs is None or pairs.count < MIN_PAIRS or not pairs.squares[-1]:
        return None
    *by_term, plain_rho, rho = np.divide(
        pairs.products, pairs.squares, out=np.zeros_like(pairs.squares), where=pairs.squares > 0
    )
    # Neighbours that are normal with even variance have a mean (r_t·r_{t−1})² of (1 + 2ρ²)·σ⁴.
    clumping = pairs.fourth * pairs.count / pairs.squares[-1] ** 2 / (1 + 2 * rho**2)
    is_sorted = max(pairs.rises, pairs.falls) >= SORTED_SHARE * (pairs.rises + pairs.falls)
    return Neighbours(
        pairs.count,
        float(rho),
        float(plain_rho),
        np.array(by_term),
        max(float(clumping), 1),
        is_sorted and not is_in_time,
        units,
    )
