"""The elastic net from sums, at one alpha or along a path, and its error on other rows.

    minimise  Σ w·e² / (2·Σ w) + alpha·Σ_j (l1_ratio·s_j·|b_j| + (1 − l1_ratio)/2·s_j²·b_j²)

where s_j is the standard deviation of term j, or 1. Columns are centred and scaled exactly before float64
sees them, so an offset of 1.7e9 costs no digit.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sumsq.columns import Floats, Ints, Mask
from sumsq.exact import Exact, rounded
from sumsq.exact.rational import nearest_root
from sumsq.solve.quadratic.active import LARGEST, Minimum, descend, rough
from sumsq.solve.quadratic.active_floats import JITTER
from sumsq.solve.quadratic.hessian import Hessian, scaled, two_to
from sumsq.solve.quadratic.moments import Factored, Moments
from sumsq.sums import dot

PATH_POINTS = 100  # in a path
PATH_DEPTH = 1e-4  # of its last alpha, relative to the one at which the penalty starts to matter
LEAST_ALPHA = 5e-324  # the smallest alpha above zero
TRUSTED = 1e-5  # the share of the penalty's pull that rounding may take, in a float64 point of a path


class Penalty(NamedTuple):
    l1_ratio: float
    standardize: bool


class Path(NamedTuple):
    """The slopes at each of some alphas."""

    points: Floats  # a row of slopes for each alpha, in the scaled units
    precise: dict[int, Exact]  # where float64 is not enough: the slopes in the data's units


@dataclass(frozen=True)
class ElasticNet:
    """The problem on one set of rows. It works in units in which every column, and y, is of size near 1."""

    moments: Moments
    penalty: Penalty
    is_penalised: Mask  # of each column

    @property
    def powers(self) -> Ints:
        """The powers of two that give the units."""
        return self.moments.products.powers

    @cached_property
    def _floats(self) -> Floats:
        return self.moments.products.floats(np.arange(len(self.powers)), self.powers)

    @cached_property
    def _charges(self) -> tuple[Exact, Exact]:
        """What each unit of alpha adds to the cost of |b_j|, and to the diagonal."""
        ratio, powers = Fraction(self.penalty.l1_ratio), self.powers[:-1]
        sizes = squares = Exact(np.ones(len(powers), object))
        if self.penalty.standardize:
            squares = self.moments.variances[:-1]
        if self.penalty.standardize and ratio:
            near_one = squares * two_to(2 * powers)
            roots = [nearest_root(above, near_one.denominator) for above in near_one.numerators]
            sizes = Exact.of_floats(np.array(roots)) * two_to(-powers)
        charged = Exact(self.is_penalised.astype(np.int64).astype(object))
        return sizes * charged * ratio, squares * charged * (1 - ratio)

    @cached_property
    def _rates(self) -> tuple[Floats, Floats]:
        """The penalty's rates in the scaled units."""
        (costs, ridges), powers, most = self._charges, self.powers[:-1], np.finfo(float).max
        costs, ridges = costs * two_to(powers + self.powers[-1]), ridges * two_to(2 * powers)
        return np.minimum(costs.floats(), most), np.minimum(ridges.floats(), most)

    @cached_property
    def _right(self) -> Exact:
        """The mean product of each column with y."""
        centre = self.moments.centre
        return self.moments.exact.raw[-1, :-1] - centre[:-1] * centre[-1]

    @property
    def _unexplained(self) -> Exact:
        """The same with what the columns that are not penalised leave of y."""
        if self.is_penalised.all() or not self.penalty.l1_ratio:
            return self._right
        every, free = np.arange(len(self.is_penalised)), np.flatnonzero(~self.is_penalised)
        slopes = self._precise(LARGEST, np.zeros(len(every))).x
        return self._right - self.moments.exact.times(every, free, slopes[free])

    @cached_property
    def grid(self) -> Floats:
        """Alphas, from one that leaves nothing or next to nothing of the slopes to one that hardly acts."""
        (costs, ridges), powers = self._rates, self.powers
        pulls = np.abs((self._unexplained * two_to(powers[:-1] + powers[-1])).floats())
        variances = (self.moments.variances * two_to(2 * powers)).floats()
        with np.errstate(all="ignore"):
            # The margin keeps the first point at zero, however the quotient rounds.
            tops = pulls / costs * (1 + 1e-12) if self.penalty.l1_ratio else 1e3 / ridges
            felt = np.append(np.sqrt(variances[:-1] * variances[-1]) / costs, variances[:-1] / ridges)
        top = max(tops[np.isfinite(tops)], default=0.0) or 1.0
        return np.geomspace(top, max(PATH_DEPTH * felt[felt > 0].min(initial=top), LEAST_ALPHA), PATH_POINTS)

    def full_grid(self, least: Callable[[], Fraction]) -> Floats:
        """The grid, carried on until the error comes within 1% of the `least` that there is with no penalty.

        Powers of a year, or a response with little noise, leave much to gain far below the usual alphas.
        """
        grid, power, whole = self.grid, int(self.powers[-1]), self._floats[-1, -1]
        more = np.maximum(grid[-1] * np.logspace(-0.25, -32, 128), LEAST_ALPHA)
        points, _ = self._rough(
            np.append(grid[:-1:10], [grid[-1], 0] if self._is_well_conditioned else grid[-1])
        )
        lowest = self.errors(Path(points[-1:], {}), self.moments, power)[0]
        if not (self._is_well_conditioned and lowest > 1e-4 * whole):
            lowest = rounded(least() * Fraction(4) ** power)
        needed, x = 0, points[len(grid[:-1:10])]
        for alpha in (grid[-1], *more[7::8]):
            path = self.path(np.array([alpha]), x)
            if self.errors(path, self.moments, power)[0] <= 1.01 * lowest + whole * 1e-30:
                break
            needed, x = needed + 1, path.points[0]
        return np.unique(np.append(grid, more[: 8 * needed]))[::-1]

    def path(self, alphas: Floats, start: Floats | None = None) -> Path:
        """The minimum at each of some falling alphas, each search starting from the last."""
        points, trusted = self._rough(alphas, start)
        return Path(
            points, {i: self._precise(alphas[i], points[i]).x for i in np.flatnonzero(~trusted).tolist()}
        )

    def minimum(self, alpha: float) -> Minimum:
        """The slopes to some 40 digits. Coming down the path keeps the active set small on the way."""
        if not self.penalty.l1_ratio:  # no sign matters
            return self._precise(alpha, np.zeros(len(self.powers) - 1))
        approach = self.grid[::4]
        points, _ = self._rough(np.append(approach[approach > alpha], alpha))
        return self._precise(alpha, points[-1])

    def _rough(self, alphas: Floats, start: Floats | None = None) -> tuple[Floats, Mask]:
        """The points in float64, and which can be trusted."""
        first, size = self._spectral(alphas), len(self.powers) - 1
        if len(first) == len(alphas):
            return first, np.ones(len(first), bool)
        with np.errstate(all="ignore"):
            costs, ridges = (np.minimum(alphas[len(first) :, None] * rate, LARGEST) for rate in self._rates)
            matrix = self._floats[:-1, :-1]
            right = self._floats[-1, :-1]
            start = np.zeros(size) if start is None else start
            points, trusted = rough(matrix, right, costs, ridges, np.zeros(size, bool), start)
            sizes = np.abs(points).max(axis=1, initial=0)
            pulls = (costs + ridges * sizes[:, None]).min(axis=1, where=points != 0, initial=np.inf)
            steady = JITTER * sizes <= TRUSTED * pulls
        if not steady.all() and not self._is_well_conditioned:
            trusted &= steady
        return np.vstack([first, points]), np.append(np.ones(len(first), bool), trusted)

    def _spectral(self, alphas: Floats) -> Floats:
        """Ridge at once for as many of the first alphas as an eigendecomposition gives to eight digits."""
        if self._spectrum is None:
            return np.empty((0, len(self.powers) - 1))
        values, reaches, vectors = self._spectrum
        with np.errstate(over="ignore"):
            alphas = alphas[alphas + values[0] > values[-1] * 2.0**-26]
            return np.asarray((reaches / (values + alphas[:, None])) @ vectors.T)

    @cached_property
    def _spectrum(self) -> tuple[Floats, Floats, Floats] | None:
        """For ridge: the eigenvalues of the products, relative to the penalty; y along each; the vectors."""
        products = self.moments.products
        ridges, used = self._rates[1], products.diagonal.numerators[:-1] > 0
        if self.penalty.l1_ratio or not used.any() or not ((ridges > 1e-99) & (ridges < 1e99))[used].all():
            return None
        scales = (used / np.sqrt(np.where(used, ridges, 1)))[:, None]
        if isinstance(products, Factored) and products.is_thin:  # R'·R has the eigenvalues that are not zero
            root = products.scaled(np.arange(len(self.powers)), self.powers)
            values, vectors = np.linalg.eigh((x := root[:-1] * scales).T @ x)
            return values, root[-1] @ vectors, x @ vectors * scales
        values, vectors = np.linalg.eigh(self._floats[:-1, :-1] * scales * scales.T)
        return values, self._floats[-1, :-1] @ (vectors := vectors * scales), vectors

    @cached_property
    def _is_well_conditioned(self) -> bool:
        """Whether the jitter of the float64 method is negligible beside the least eigenvalue."""
        used = np.flatnonzero(self._floats.diagonal()[:-1])
        return bool(TRUSTED * np.linalg.eigvalsh(self._floats[used[:, None], used]).min(initial=1) >= JITTER)

    def _precise(self, alpha: float, start: Floats) -> Minimum:
        """Find the minimum at one alpha in rationals, from a point in the scaled units."""
        cost, ridge = (charge * Fraction(alpha) for charge in self._charges)
        raw, centre = self.moments.exact.raw, self.moments.exact.centre
        matrix = Hessian(raw[:-1, :-1], centre and centre[:-1], ridge if self.penalty.l1_ratio < 1 else None)
        return descend(matrix, self._right, cost, np.zeros(len(start), bool), self._slopes(start))

    def _slopes(self, point: Floats) -> Exact:
        """Turn a point in the scaled units into slopes in the data's units."""
        return Exact.of_floats(point) * two_to(self.powers[:-1] - self.powers[-1])

    def slopes(self, path: Path, i: int) -> Exact:
        """The slopes at one point of a path, in the data's own units."""
        return path.precise.get(i) or self._slopes(path.points[i])

    def intercept(self, slopes: Exact) -> Fraction:
        centre = self.moments.centre
        return centre.at(-1) - (centre[:-1] @ slopes).at()

    def errors(self, path: Path, rows: Moments, power: int) -> Floats:
        """The mean squared error on any rows at each point of a path, with y scaled by 2^power."""
        combinations = np.vstack([path.points.T, np.full(len(path.points), -1.0)])
        used, shift = np.flatnonzero(combinations.any(axis=1)), rows.centre - self.moments.centre
        v, powers = combinations[used], self.powers[used]
        with np.errstate(all="ignore"):
            apart, products = scaled(shift[used], powers), rows.products
            if isinstance(products, Factored) and products.is_thin:
                root = np.column_stack([products.scaled(used, powers), apart])
                errors, squares = np.square(dot(root.T, v)).sum(axis=0), np.square(root).sum(axis=1)
            else:
                is_same_rows = rows is self.moments
                floats = self._floats[used[:, None], used] if is_same_rows else products.floats(used, powers)
                floats += np.multiply.outer(apart, apart)
                errors, squares = (dot(floats, v) * v).sum(axis=0), floats.diagonal()
            largest = (np.abs(v) * np.sqrt(squares)[:, None]).sum(axis=0) ** 2
            sure = errors > largest * 2.0**-24  # what cancels leaves eight digits
            errors = np.ldexp(errors, 2 * (power - self.powers[-1]))
        for i in {*np.flatnonzero(~sure).tolist(), *path.precise}:
            slopes = self.slopes(path, i)
            w = Exact(
                np.append(slopes.numerators, np.array([-slopes.denominator], object)), slopes.denominator
            )
            at = np.flatnonzero(w.numerators)
            error = (rows.exact.times(at, at, w[at]) @ w[at]).at() + (shift @ w).at() ** 2
            errors[i] = rounded(error * Fraction(4) ** power)
        return np.asarray(errors)


class ValidationCurve(NamedTuple):
    """The error on held-out rows at each of some falling alphas."""

    alphas: Floats
    mse: Floats
    std_error: Floats
    best: int  # of equals, the largest alpha

    def within_one_error(self) -> "ValidationCurve":
        """The curve with the largest alpha chosen whose error is within one standard error of the least."""
        return self._replace(best=int((self.mse <= (self.mse + self.std_error)[self.best]).argmax()))


def cross_validate(
    whole: ElasticNet, folds: Iterable[tuple[Moments, Moments]], alphas: Floats
) -> ValidationCurve:
    """Score each alpha on held-out rows, counting the folds by weight. Raises Imprecise.

    Each fold is a pair: the moments of the other rows, and its own.
    """
    power, by_fold, weights = int(whole.powers[-1]), [], []  # that unit keeps the squares within float64
    for others, held_out in folds:
        net = replace(whole, moments=others)
        by_fold.append(net.errors(net.path(alphas), held_out, power))
        weights.append([rounded(held_out.weight, whole.moments.weight)])
    errors, shares = np.array(by_fold), np.array(weights)
    with np.errstate(all="ignore"):
        mse = (shares * errors).sum(axis=0)
        spread = np.sqrt((shares * (errors - mse) ** 2).sum(axis=0) / (len(errors) - 1))
        return ValidationCurve(
            alphas, np.ldexp(mse, -2 * power), np.ldexp(spread, -2 * power), int(mse.argmin())
        )
