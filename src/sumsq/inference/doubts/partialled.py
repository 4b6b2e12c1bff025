"""Each term's own column: what the other terms leave of it, x̃. The term's error is that of Σ x̃·r."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sumsq.columns import Floats, Ints, Mask, Rows
from sumsq.exact import Exact, rounded
from sumsq.inference.scores import Scores
from sumsq.inference.vcov.covariance import unit_columns
from sumsq.regression.row_product import RowProduct


@dataclass(frozen=True, eq=False)
class RowValues:
    """What some rows have of a fit, with a column for each row: x̃ for each term, then e, r, ŷ and y.

    e is the residual, and r what that counts for under the estimator. ŷ and y are in units of a typical e.
    """

    table: Floats

    @property
    def terms(self) -> Floats:
        return self.table[:-4]

    @property
    def residuals(self) -> Floats:
        return np.asarray(self.table[-3])

    @property
    def response(self) -> Floats:
        return np.asarray(self.table[-1])

    @property
    def moves_on(self) -> Mask:
        """Which rows are no copy of the one before, as they are in a table of counts written out."""
        return np.asarray((self.table[:, 1:] != self.table[:, :-1]).any(axis=0))

    def take(self, rows: Mask | Ints | list[int]) -> "RowValues":
        return RowValues(self.table[:, rows])

    def followed_by(self, later: "RowValues") -> "RowValues":
        return RowValues(np.hstack([self.table, later.table]))


class Along:
    """Some contrasts of a fit's coefficients, as whitened directions of length 1, a column each."""

    def __init__(self, scores: Scores, directions: Floats) -> None:
        self.scores, self.directions = scores, directions

    @cached_property
    def _product(self) -> RowProduct:
        return self.scores.along(Exact.of_floats(self.directions))

    def of(self, rows: Rows) -> tuple[Floats, Floats]:
        """√w·x̃, with a row for each term, and what each residual counts for. Both are typically near 1."""
        scores, roots = self.scores, self.scores.residuals.roots(rows)
        r = scores.influence_of(scores.residuals.scaled(rows) * roots, roots)
        return self._product.close(rows, within=2.0**-20) * roots, np.asarray(r)

    def values(self, rows: Rows) -> RowValues:
        response, residuals = np.zeros(rows.n), self.scores.residuals
        (x, r), roots = self.of(rows), residuals.roots(rows)
        plain = r if self.scores.is_linear else residuals.scaled(rows) * roots
        with np.errstate(all="ignore"):
            for monomial, factor in self.scores.problem.design.outcome.items():
                response += float(factor) * math.prod(rows.variables[name].rounded() for name in monomial)
            response /= rounded(residuals.error)
            levels = np.nan_to_num([response - plain / roots, response], posinf=0, neginf=0)
        return RowValues(np.vstack([x, plain, r, levels]))


class Partialled(Along):
    """Some terms of a fit."""

    def __init__(self, scores: Scores, columns: Sequence[int]) -> None:
        rows = scores.bread.rough_inverse[list(map(scores.bread.estimable.index, columns))]
        super().__init__(scores, unit_columns(rows.T))
        self.columns = columns

    def names(self, chosen: Sequence[bool] | np.ndarray) -> tuple[str, ...]:
        return tuple(self.scores.problem.names[j] for j in np.array(self.columns, int)[chosen])
