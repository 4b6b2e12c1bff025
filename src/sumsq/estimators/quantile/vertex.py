"""A regression quantile from rows in memory: its vertex, its loss and its standard errors.

The solvers see whitened terms and scaled residuals, in which nothing cancels. All that they decide is which
rows the fit passes through. The coefficients then come from those rows' own values, exactly.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from sumsq.columns import CONSTANT, UNIT, Floats, Ints, Rows
from sumsq.exact import Exact, root_scale, rounded
from sumsq.exact.rational import from_flint, to_flint
from sumsq.formula import spelled
from sumsq.inference.scores import Scores
from sumsq.passes import threads
from sumsq.regression.problem import Problem, residual
from sumsq.solve import DOUBLE, Solution
from sumsq.solve.quantile.interior import approach, gram
from sumsq.solve.quantile.simplex import Vertex, simplex
from sumsq.sums import cross

NUDGE = 2.0**-40  # of a typical residual, at random: it parts tied rows, and is too small to reorder others
SHRINK = 2**10  # where the typical residual falls by more than this, the search is made again in finer units
FAR = 2.0**400  # typical residuals, at which larger ones are cut off: only their side matters to the fit
GLANCE_ROWS = 256  # rows that tell the typical residual
NORMAL = NormalDist()


class KernelHessian(NamedTuple):
    """Powell's estimate of the Hessian H = Σ f_i·q_i·q_i', with a Gaussian kernel f at each residual."""

    inverse: Floats  # H⁻¹, over `width`
    width: Fraction  # of the kernel, in units of √w·e
    zero: Fraction  # the size up to which a residual is on the fit


class Quantile(NamedTuple):
    """The fit of one quantile."""

    q: float
    beta: Exact
    loss: float  # Σ w·ρ_q(e)
    pseudo_r2: float
    meat: Exact | None  # of the covariance; None where there are too few rows to estimate one
    on_fit: int  # rows whose residual is zero, or mere rounding
    optimal: bool
    flat: bool
    density: KernelHessian | None = None  # which a saved model has no use for


@dataclass(frozen=True, eq=False)
class QuantileRows:
    """The usable rows of a problem. The loss is linear in a row's size, so a weight just scales its row."""

    problem: Problem
    solution: Solution
    batches: Sequence[Rows]

    @cached_property
    def _scores(self) -> Scores:
        return Scores(self.problem, self.solution)

    @cached_property
    def _starts(self) -> Ints:
        return np.cumsum([0, *(rows.n for rows in self.batches)])

    def _gathered(self, job: Callable[[Rows], Floats], outputs: int = 1) -> Floats:
        """Run a job on every batch, and put its results side by side."""
        values = np.empty((outputs, self._starts[-1]))
        for start, part in zip(self._starts, threads.mapped(job, self.batches), strict=False):
            values[:, start : start + part.shape[-1]] = part
        return values

    def _column(self, name: str | None) -> Floats:
        if name is None:
            return np.ones(1)
        return self._gathered(lambda rows: rows.variables[spelled(name)].rounded()).ravel()

    @cached_property
    def _counts(self) -> Floats:
        return self._column(self.problem.design.roles.freq)

    @cached_property
    def _weights(self) -> Floats:
        """Times the frequencies, in units of a typical weight."""
        root = float(self._scores.residuals.weight)
        return np.asarray(self._column(self.problem.design.roles.weights) / root / root * self._counts)

    @cached_property
    def _z(self) -> Floats:
        """The whitened terms, with a row for each, times each data row's weight."""
        z = self._gathered(self._scores.new, len(self.solution.estimable))
        return np.multiply(z, self._weights, out=z) if self.problem.design.weight else z

    @cached_property
    def _lengths(self) -> Floats:
        squares: Floats = np.einsum("ij,ij->j", self._z, self._z)
        return np.sqrt(squares + 1e-300)  # a row of zeros can still be divided by its length

    def _residuals(self, beta: Exact, unit: Fraction, centre: Fraction = Fraction(0)) -> Floats:
        """The residuals of some coefficients, less a centre and in a unit."""
        product = self.problem.product(residual(beta) * (1 / unit), Exact.of([-centre / unit]))
        r = self._gathered(product.close).ravel()
        return r.clip(-FAR, FAR, out=r)

    def _typical(self, beta: Exact) -> Fraction | None:
        """A power of two near the median size of the residuals that are not zero."""
        product, step = self.problem.product(residual(beta)), self._starts[-1] // GLANCE_ROWS + 1
        sampled = (
            product.nearest(rows.take(slice(-start % step, None, step)), 0.0).ravel()
            for start, rows in zip(self._starts, self.batches, strict=False)
        )
        sizes = np.abs(np.concatenate(list(sampled)))
        sizes = np.sort(sizes[(sizes > 0) & (sizes < math.inf)])
        return root_scale(Fraction(sizes[(len(sizes) - 1) // 2]) ** 2) if len(sizes) else None

    @cached_property
    def _rounding(self) -> Fraction:
        """The residual that rounding alone may give a row that lies on the fit, as 0.1 + 0.2 lies on 0.3."""
        if not any(self.problem.rank_rule.epsilon.values()):
            return Fraction(0)
        return Fraction(DOUBLE) * (self._typical(Exact.zeros(len(self.problem.names))) or 0)

    def _through(self, chosen: Ints) -> Exact:
        """The coefficients of the plane through some rows."""
        design, kept = self.problem.design, self.solution.estimable
        forms = [*(self.problem.forms[j] for j in kept), design.target]

        def values(row: int) -> Exact:
            batch = int(np.searchsorted(self._starts, row, "right")) - 1
            one = self.batches[batch].take(np.array([row - self._starts[batch]]))
            return cross(one, [CONSTANT], design.families).between([UNIT], forms).T

        system = Exact.hstack(*map(values, chosen.tolist())).numerators.T
        solved: Any = to_flint(system[:, :-1]).solve(to_flint(system[:, -1:]))
        numerators, denominator = solved.numer_denom()
        return self.solution.spread(Exact(from_flint(numerators)[:, 0], int(denominator)))

    @cached_property
    def _start(self) -> tuple[Exact, Fraction, Floats]:
        """The least-squares fit, a unit, and its residuals in that unit."""
        beta, unit = self.solution.spread(self.solution.beta), self._scores.residuals.error
        return beta, unit, self._residuals(beta, unit) * bool(self.solution.sse)

    def _vertex(self, q: float, r: Floats, guess: bool) -> Vertex:
        """Find the best vertex from some residuals, after an interior-point start if `guess`."""
        y = r * self._weights
        if guess:
            y -= approach(self._z, y, q, self._lengths) @ self._z
        y += (np.random.default_rng(0).random(len(y)) - 0.5) * (NUDGE * self._weights)
        return simplex(self._z, y, q, self._lengths)

    def fit(self, q: float) -> Quantile:
        """Fit quantile q.

        The search is made again in finer units while the typical residual keeps shrinking.
        """
        beta, unit, r = self._start
        optimal, flat, first, coarse = True, False, True, unit
        # A gross outlier sets the least-squares unit, in which the other residuals are all but equal.
        while self.solution.estimable and self.solution.sse:
            with np.errstate(over="ignore"):
                rows, optimal, flat = self._vertex(q, r, guess=first)
            beta, before, first = self._through(rows), unit, False
            unit = self._typical(beta) or unit
            r = self._residuals(beta, unit)
            r[rows] = 0
            if unit * SHRINK >= before:
                break
        whole, wide = (r, unit) if np.abs(r).max() < FAR else (self._residuals(beta, coarse), coarse)
        loss, null = self._loss(q, whole) * wide, self._null_loss(q)
        zero = max(NUDGE, rounded(self._rounding, unit))
        r = r * (np.abs(r) > zero)
        on_fit = int(((r == 0) * self._counts).sum())
        pseudo_r2 = rounded(null - loss, null) if null else math.nan
        density = self._density(q, r, unit, zero)
        meat = self._meat(q, density) if density else None
        return Quantile(q, beta, rounded(loss), pseudo_r2, meat, on_fit, optimal, flat, density)

    def _loss(self, q: float, r: Floats) -> Fraction:
        """The check loss Σ w·ρ_q(r), in the unit of r."""
        total = (np.maximum(q * r, (q - 1) * r) * self._weights).sum()
        return Fraction(total) * self._scores.residuals.weight**2

    def _null_loss(self, q: float) -> Fraction:
        """The loss of the best constant, or of zero if the model has no intercept."""
        problem, centred = self.problem, self.problem.design.intercept
        if not problem.tss:
            return Fraction(0)
        unit = root_scale(problem.tss / problem.weight)
        y = self._residuals(Exact.zeros(len(problem.names)), unit, problem.mean * centred)
        if centred:
            weights = self._weights if problem.design.weight else None
            y -= np.quantile(y, q, method="inverted_cdf", weights=weights)
        return self._loss(q, y) * unit

    def _density(self, q: float, r: Floats, unit: Fraction, zero: float) -> KernelHessian | None:
        """Estimate the Hessian from the residuals r, which are in some unit.

        Returns None if there are too few rows, or they all lie on the fit.
        """
        r = r * (self._weights / self._counts)
        if not r.any() or not self.solution.estimable or self.problem.n * min(q, 1 - q) < 1:
            return None
        width = bandwidth(q, self.problem.n) * spread(r, self._counts)
        with np.errstate(over="ignore"):
            kernel = np.exp(-0.5 * np.square(r / width)) / math.sqrt(math.tau)
        inverse: Any = np.linalg.pinv(gram(self._z, kernel / self._counts), rtol=0, hermitian=True)
        return KernelHessian(
            inverse, self._scores.residuals.weight * unit * Fraction(width), Fraction(zero) * unit
        )

    def _meat(self, q: float, density: KernelHessian) -> Exact:
        """Powell's sandwich q(1 − q)·H⁻¹·X'X·H⁻¹: R's summary.rq(se = "ker")."""
        squares = gram(self._z, np.broadcast_to(1 / self._counts, self._z.shape[1]))
        sandwich = Exact.of_floats(density.inverse @ squares @ density.inverse)
        return sandwich * (density.width**2 * Fraction(q) * (1 - Fraction(q)))


def bandwidth(q: float, n: int) -> float:
    """Hall and Sheather's bandwidth, halved until it fits inside (0, 1), as a width on the normal scale."""
    q = min(q, 1 - q)
    x = NORMAL.inv_cdf(q)
    h = (NORMAL.inv_cdf(0.975) ** 2 * 1.5 / (2 * x * x + 1) / n) ** (1 / 3) * NORMAL.pdf(x) ** (2 / 3)
    while h >= q:
        h /= 2
    return NORMAL.inv_cdf(q + h) - NORMAL.inv_cdf(q - h)


def spread(r: Floats, counts: Floats) -> float:
    """The lesser of the standard deviation and the interquartile range over 1.34, unless that is 0."""
    if len(counts) == 1 < len(r):
        counts, (low, high) = np.ones(len(r)), np.quantile(r, [0.25, 0.75])
    else:  # each value fills a run of places in the sorted rows
        order = r.argsort()
        ends = np.cumsum(counts[order])
        places = np.column_stack([ends - counts[order], ends - 1]).ravel()
        low, high = np.interp(np.array([0.25, 0.75]) * (ends[-1] - 1), places, r[order].repeat(2))
    n, largest = counts.sum(), np.abs(r).max()
    centred = (r - counts @ r / n) / largest
    deviation = largest * math.sqrt(counts @ centred**2 / max(n - 1, 1))
    return float(min(deviation, (high - low) / 1.34 or math.inf) or largest)
