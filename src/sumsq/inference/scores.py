"""What a model gives to a covariance: its bread, and each row's score and leverage, where nothing cancels.

With W'·X'X·W = I, a row x becomes q = √w·W'x, and its residual r = √w·e. Its leverage is |q|², its score is
r·q, and the bread of every sandwich is W. Shifting or rescaling a predictor changes none of these.

Another estimator changes the directions that make q, or what a row's r counts for, and so has every
covariance that needs no leverage.
"""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from sumsq.columns import Floats, Ints, Rows
from sumsq.exact import Exact, root_scale, rounded, rounded_root
from sumsq.formula import spelled
from sumsq.messages import Message, Unavailable
from sumsq.regression.problem import Problem
from sumsq.regression.residuals import Residuals
from sumsq.solve import Solution

if TYPE_CHECKING:
    from sumsq.regression.row_product import RowProduct

CANCELLING_SHARE = 2.0**-8  # a difference below this share of its terms is worked out again without rounding
# What β or the fixed effects, which are good to 2^-150 or better, may leave of a difference that is zero.
ESTIMATE_NOISE = Fraction(1, 2**130)


class Bread(Protocol):
    """W, with a row for each column that has an estimate. A least-squares `Solution` is one."""

    @property
    def estimable(self) -> tuple[int, ...]: ...

    @property
    def r_inverse(self) -> Exact: ...
    @property
    def rough_inverse(self) -> Exact:
        """W, good to 2^-46 or better."""

    @property
    def variances(self) -> list[Fraction]:
        """The diagonal of W·W'."""

    @property
    def whitening_error(self) -> Fraction:
        """A measured bound on what X·W lacks of being orthonormal."""


class ExactRow(NamedTuple):
    """One row, as good as W and β are. Its weight is kept apart, since √w is not rational."""

    q: Exact  # over √w
    e: Fraction  # in units of `Residuals.unit`
    weight: Fraction
    complement: Fraction  # 1 − leverage


class Leveraged(NamedTuple):
    """Some rows' q and r, with their leverage."""

    q: Floats
    r: Floats
    leverage: Floats
    complement: Floats  # 1 − leverage, with all its digits
    near: Ints  # the rows whose leverage is near 1
    precise: list[ExactRow]  # those rows


@dataclass(frozen=True, eq=False)
class Scores:
    """The scores of least squares. Those of other estimators override the members down to `influence_of`."""

    problem: Problem
    solution: Solution  # of least squares

    usual_kind: ClassVar[str] = "classical"  # of the covariance that the estimator has unless one is chosen
    has_leverage: ClassVar[bool] = True  # whether the fit is a projection of the response
    is_linear: ClassVar[bool] = True  # whether it solves linear equations in the sums

    @property
    def bread(self) -> Bread:
        return self.solution

    @cached_property
    def basis(self) -> Exact:
        """An orthonormal basis of what the model can fit, with a row for each column of X."""
        return self.solution.spread(self.solution.r_inverse)

    @cached_property
    def rough_basis(self) -> Exact:
        """`basis`, as good as what is worked out in float64 needs it.

        A subclass's own basis stays as it is.
        """
        is_own = type(self).basis is not Scores.basis
        return self.basis if is_own else self.solution.spread(self.solution.rough_inverse)

    @cached_property
    def score_basis(self) -> Exact:
        """The directions that make a row's q."""
        return self.rough_basis

    @property
    def rank(self) -> int:
        """The count of coefficients that were estimated, but for fixed effects."""
        return len(self.solution.estimable)

    @cached_property
    def residuals(self) -> Residuals:
        return Residuals(self.problem, self.solution.spread(self.solution.beta), self.solution.sse)

    @property
    def usual_meat(self) -> Exact | Fraction | Unavailable:
        """That of the usual covariance. A number stands for that times the identity."""
        return self.residuals.sse / self.df if self.df else Unavailable(Message("notes.saturated"))

    def influence_of(self, r: Floats, roots: Floats) -> Floats:
        """What some residuals count for in their rows' scores, given √w: the derivative of the loss."""
        return r

    def on(self, problem: Problem) -> Self:
        """The same scores, for a problem that differs only in its clusters, its time or its panel."""
        return replace(self, problem=problem)

    @cached_property
    def _size(self) -> Fraction:
        """A power of two near the root of the total weight."""
        return root_scale(self.problem.weight)

    def scaled(self, directions: Exact) -> Exact:
        """Orthonormal directions as columns of [X y] that are typically near 1 in a row."""
        return Exact.hstack((directions * self._size).T, Exact.zeros(directions.shape[1])).T

    @cached_property
    def _both(self) -> "RowProduct":
        """The product that gives a row's q and its residual at once."""
        return self.problem.product(Exact.hstack(self.scaled(self.score_basis), self.residuals.column))

    @cached_property
    def whitening(self) -> "RowProduct":
        """W'x, scaled to be typically near 1. Times `typical`, that is q at a typical weight."""
        return self.problem.product(self.scaled(self.score_basis))

    def along(self, directions: Exact) -> "RowProduct":
        """`whitening`, along some directions of the whitened coordinates."""
        return self.problem.product(self.scaled(self.score_basis @ directions))

    @cached_property
    def typical(self) -> float:
        """The factor that turns `whitening` into q at a typical weight."""
        return float(self.residuals.weight / self._size)

    def rows(self, rows: Rows, scaled: bool = True) -> tuple[Floats, Floats]:
        """q, with a row for each kept column, and r in units of `residuals.unit`.

        Unless it is `scaled`, q lacks its factor √w·`typical`, which spares a sweep over it.
        """
        values, roots = self._both.close(rows, last_to_scale=True), self.residuals.roots(rows)
        if scaled:
            values[:-1] *= roots * self.typical
        values[-1] *= roots
        values[-1] = self.influence_of(values[-1], roots)
        return values[:-1], values[-1]

    def of_rows(self, rows: Rows) -> Floats:
        """The scores r·q, with a row for each kept column, in units of `residuals.unit`."""
        q, r = self.rows(rows, scaled=False)
        r *= self.residuals.roots(rows) * self.typical
        return np.multiply(q, r, out=q)

    def equations(self, rows: Rows) -> Floats:
        """The whitened columns [Z X r] of a linear fit's equations, Z'r = 0. X is left out where it is Z."""
        return np.vstack(self.rows(rows))

    @property
    def equations_shape(self) -> tuple[int, int]:
        """The count of Z's columns, and of them all."""
        return self.rank, self.rank + 1

    def new(self, rows: Rows) -> Floats:
        """q for rows that have no response, at a typical weight."""
        return self._for_new_rows.close(rows) * self.typical

    def new_exactly(self, rows: Rows) -> Exact:
        """`new` with no rounding, for a few rows."""
        return self.fine_whitening.exact(rows) * Fraction(self.typical)

    @cached_property
    def _for_new_rows(self) -> "RowProduct":
        return self.problem.product(self.scaled(self.rough_basis))

    @cached_property
    def fine_whitening(self) -> "RowProduct":
        """W'x with all of W's digits, scaled as in `whitening`."""
        return self.problem.product(self.scaled(self.basis))

    @cached_property
    def _fine_both(self) -> "RowProduct":
        """`_both` with all of W's digits."""
        return self.problem.product(Exact.hstack(self.scaled(self.basis), self.residuals.column))

    def leverage(self, rows: Rows, q: Floats, weighted: bool = True, least: bool = False) -> Floats:
        """Each row's leverage.

        With `least`, several effects are not solved for: each row gets a bound below its leverage.
        """
        total = np.zeros(rows.n)
        for direction in q:
            total += direction * direction
        if self.problem.effects:
            weights = self.residuals.roots(rows) ** 2 if weighted else 1.0
            share = self.problem.effects.least_leverage if least else self.problem.effects.leverage
            total += share(rows, weights * float(self.residuals.weight**2))
        return total

    @property
    def df(self) -> int:
        return max(self.problem.df_total - self.rank, 0)

    @cached_property
    def sigma(self) -> float:
        """σ in units of `residuals.unit`."""
        return rounded_root(self.residuals.sse, self.residuals.unit**2 * self.df)

    def precise(self, rows: Rows) -> list[ExactRow]:
        """Work out a few rows with no rounding, where a difference would cancel too many digits."""
        if not rows.n:
            return []
        values, name = self._fine_both.exact(rows), self.problem.design.roles.weights
        weights = np.ones(rows.n) if name is None else rows.variables[spelled(name)].rounded()
        shares, exact_rows = self.problem.effects.exact_leverage(rows), []
        noise = 2 * self.bread.whitening_error + (ESTIMATE_NOISE if self.problem.effects else 0)
        for i, weight in enumerate(map(Fraction, weights.tolist())):
            q = values[:-1, i] * (1 / self._size)
            complement = 1 - weight * ((q * q).sum().at() + shares[i])
            exact_rows.append(
                ExactRow(
                    q, values.at(-1, i) / self.residuals.weight, weight, complement * (complement > noise)
                )
            )
        return exact_rows

    def leveraged(self, rows: Rows, least: bool = False) -> Leveraged:
        """Give each row's q, r and leverage, with more digits for the rows whose leverage is near 1.

        A residual is just 1 − h of its row's error, so there both would cancel.
        """
        q, r = self.rows(rows)
        leverage = self.leverage(rows, q, least=least)
        complement, near = 1 - leverage, np.flatnonzero(leverage > 1 - CANCELLING_SHARE)
        precise = self.precise(rows.take(near))
        for i, row in zip(near, precise, strict=True):
            leverage[i], complement[i] = rounded(1 - row.complement), rounded(row.complement)
            r[i] = rounded_root(row.weight * row.e**2) * (-1 if row.e < 0 else 1)
        return Leveraged(q, r, leverage, complement, near, precise)

    @cached_property
    def is_perfect(self) -> bool:
        return self.problem.is_perfect(self.residuals.beta, self.residuals.sse)

    def influence(self, rows: Rows) -> dict[str, Floats]:
        """R's hatvalues, rstandard, rstudent and cooks.distance.

        The last three are undefined at leverage 1 and in a perfect fit.
        """
        _, r, leverage, complement, *_ = self.leveraged(rows)
        with np.errstate(all="ignore"):
            standard = r / (self.sigma * np.sqrt(complement))
            standard[(complement == 0) | self.is_perfect] = np.nan
            remainder = self.df - standard**2  # what the other rows leave of SSE, in units of σ²
            gross = np.flatnonzero(remainder < CANCELLING_SHARE * self.df)
            for i, row in zip(gross, self.precise(rows.take(gross)), strict=True):
                share = (
                    1 - row.weight * row.e**2 * self.residuals.unit**2 / row.complement / self.solution.sse
                )
                remainder[i] = rounded(share * self.df) if share > ESTIMATE_NOISE else 0
            return {
                "leverage": leverage,
                "standardized": standard,
                "studentized": standard * np.sqrt((self.df - 1) / remainder if self.df > 1 else np.nan),
                "cooks_distance": standard**2 * leverage / (complement * (self.problem.n - self.df)),
            }
