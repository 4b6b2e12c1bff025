"""Each term's own column: what the other terms leave of it, x̃. The term's error is that of Σ x̃·r."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sumsq.columns import Floats, Rows
from sumsq.exact.rational import Exact
from sumsq.inference.scores import Scores
from sumsq.inference.vcov.covariance import unit_columns
from sumsq.regression.row_product import RowProduct


@dataclass(frozen=True, eq=False)
class Partialled:
    """Some terms of a fit, as whitened directions of length 1."""

    scores: Scores
    columns: Sequence[int]

    @cached_property
    def directions(self) -> Floats:
        bread = self.scores.bread
        return unit_columns(bread.rough_inverse[list(map(bread.estimable.index, self.columns))].T)

    @cached_property
    def _product(self) -> RowProduct:
        return self.scores.along(Exact.of_floats(self.directions))

    def of(self, rows: Rows) -> tuple[Floats, Floats]:
        """√w·x̃, with a row for each term, and what each residual counts for. Both are typically near 1."""
        scores, roots = self.scores, self.scores.residuals.roots(rows)
        r = scores.influence_of(scores.residuals.scaled(rows) * roots, roots)
        return self._product.close(rows, within=2.0**-20) * roots, np.asarray(r)

    def names(self, chosen: Sequence[bool] | np.ndarray) -> tuple[str, ...]:
        return tuple(self.scores.problem.names[j] for j in np.array(self.columns, int)[chosen])
