"""Scores under a category with many levels: totalled first, and whitened after.

A whitened row is dense, with an entry for every level, though the row itself has just one. So this totals
w·e·z by cluster and level, or else its products by pair of levels, and multiplies those totals by W. It
serves where little cancels in that product. To that end the few columns that have no category, such as a
timestamp, are first whitened among themselves.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import combinations_with_replacement, product, starmap
from typing import Any, NamedTuple

import numpy as np

from sumsq.additive import Each, joined
from sumsq.columns import CONSTANT, Family, Floats, Ints, Label, Monomial, Rows, times
from sumsq.exact import Exact, root_scale, rounded_root
from sumsq.exact.sparse_products import SparseEntries, sandwiched
from sumsq.formula import ModelFrame, spelled
from sumsq.inference.scores import Scores
from sumsq.inference.vcov.covariance import as_variables
from sumsq.regression.effects.constants import LevelEffects
from sumsq.regression.problem import Problem
from sumsq.regression.row_product import RowProduct
from sumsq.solve.normal.orthogonalize import orthogonalize
from sumsq.sums import Keyed, Keys, dot, totals_by
from sumsq.sums.keyed import by_factors

MIN_SPARSE_COLUMNS = 32  # columns, up to which whitening each row is as quick
MAX_CANCELLATION = 2.0**14  # the most that the addends of a whitened column may exceed it by
SCORES_AT_A_TIME = 1 << 22  # scores that are held at a time
PLAIN_ERROR = 2.0**-52  # the error of a whitened plain column
MEAT_ERROR = 2.0**-96  # for each row, whose share of the meat is typically near 1
LEAST_SHARE = 2.0**-13  # of its terms, that each variance must keep for a meat in float64
MIN_ROWS_PER_COLUMN = 4  # rows for each column and level, from which totalling their products is quicker
ERROR = " error"


def is_sparse(problem: Problem) -> bool:
    """Whether a row has far fewer entries than there are columns."""
    return len(problem.forms) > max(MIN_SPARSE_COLUMNS, 4 * len(problem.design.families))


class SparseBlock(NamedTuple):
    """Columns of which a row has just one for each monomial: a category's, or an effect's dummies."""

    factors: tuple[str, ...]
    monomials: list[Monomial]
    levels: Keys | None = None  # of an effect, in the order of its rows of the table
    start: int = 0  # and the first of those


@dataclass(frozen=True, eq=False)
class SparseScores:
    """A whitened row is (the plain columns whitened, the categories' columns)·matrix, plus its effects."""

    scores: Scores
    plain: RowProduct
    labels: Sequence[Label]  # of the rows of `matrix`
    matrix: Floats
    effects: Sequence[LevelEffects]  # of the categories' columns
    unit: float  # an error in `matrix` that is too small to show in any whitened column

    @classmethod
    def of(cls, scores: Scores) -> "SparseScores | None":
        """The sparse form of some scores.

        Returns None if the model is not sparse, or too much would cancel.
        """
        problem = scores.problem
        if not is_sparse(problem):
            return None
        whitening, sums = scores.whitening, problem.statistics.sums
        used = np.flatnonzero(whitening.matrix.numerators.astype(bool).any(axis=1)).tolist()
        few, many = (
            [i for i in used if bool(whitening.labels[i].cell) == has_cell] for has_cell in (False, True)
        )
        if not many:
            return None
        plain, coordinates = among_themselves(
            problem, [whitening.labels[i] for i in few], whitening.matrix[few]
        )
        labels = [whitening.labels[i] for i in many]
        norms = np.array(
            [1.0] * len(coordinates) + [rounded_root(sums[a, a], problem.weight) for a in labels]
        )
        matrix = np.vstack([coordinates, whitening.matrix[many].floats()])
        with np.errstate(all="ignore"):
            sizes = (np.abs(matrix) * norms[:, None]).sum(axis=0)
        in_range = norms.min(where=norms > 0, initial=1) > 2.0**-500 and norms.max() < 2.0**500
        if not (in_range and sizes.max() <= MAX_CANCELLATION):
            return None
        effects = problem.effects.of(labels, whitening.matrix[many] * -1) if problem.effects else []
        named = [Label((), (f" {j}",)) for j in range(len(coordinates))]
        return cls(scores, plain, [*named, *labels], matrix, effects, PLAIN_ERROR / max(norms.max(), 1))

    @cached_property
    def _blocks(self) -> list[SparseBlock]:
        """One for each set of factors, of which the first is empty, and then one for each effect."""
        families = {Family(tuple(dict(cell)), monomial) for cell, monomial in self.labels}
        blocks = [
            SparseBlock(*factors_and_monomials)
            for factors_and_monomials in by_factors([CONSTANT, *sorted(families)]).items()
        ]
        start = len(self.labels)
        for effect in self.effects:
            blocks.append(SparseBlock(effect.effect.columns, [()], effect.effect.keys.sorted()[0], start))
            start += len(effect.effect)
        return blocks

    @cached_property
    def _label_places(self) -> dict[Label, int]:
        return {label: i for i, label in enumerate(self.labels)}

    def _places(self, block: SparseBlock, monomial: Monomial, part: Keyed, by: Sequence[str]) -> Ints:
        """For each key of some totals, the row of `_table` that a block's column has there; −1 for none."""
        columns = [part.keys.columns[by.index(name)] for name in block.factors]
        if block.levels:
            return block.levels.find(columns) + block.start
        codes, keys = Keys.among(columns, len(part))
        cells = (tuple(zip(block.factors, key, strict=True)) for key in keys)
        return np.array([self._label_places.get(Label(cell, monomial), -1) for cell in cells])[codes]

    def _table(self, effects: Sequence[LevelEffects]) -> Floats:
        """`matrix`, and below it some effects. Products are added in this order, so that must be fixed."""
        return np.vstack(
            [self.matrix, *(effect.rough()[0].T[effect.effect.keys.sorted()[1]] for effect in effects)]
        )

    def _extended(self, rows: Rows, power: int) -> Rows:
        """Add the whitened plain columns to some rows, and a power of w·e."""
        residuals = self.scores.residuals
        roots = residuals.roots(rows)
        errors = self.scores.influence_of(residuals.nearest(rows) * roots, roots) * roots
        if self.plain.matrix.shape[1]:
            rows = as_variables(rows, self.plain.close(rows, PLAIN_ERROR))[0]
        return rows.with_columns({ERROR: errors * errors if power == 2 else errors})

    def _totals(self, rows: Rows, by: Sequence[str], monomials: Iterable[Monomial]) -> Keyed:
        weight = times(self.scores.problem.design.frequency, (ERROR,))
        return totals_by(rows, by, [Family((), m) for m in monomials], weight)

    def totals(self, rows: Rows, ways: Sequence[tuple[str, ...]]) -> tuple[tuple[Keyed, ...], ...]:
        """For each way: the totals by cluster, then by each set of factors too, then by each effect."""
        rows = self._extended(rows, 1)

        def part(way: tuple[str, ...], block: SparseBlock) -> Keyed:
            if block.levels and {*way} <= {*block.factors}:  # the residuals add up to 0 over each level
                return Keyed()
            return self._totals(rows, joined(way, block.factors), block.monomials)

        return tuple(tuple(part(way, block) for block in self._blocks) for way in ways)

    def whitened(self, way: tuple[str, ...], totals: Sequence[Keyed]) -> Iterator[Floats]:
        """The scores of one way's clusters, some at a time, with a row for each whitened column."""
        from scipy import sparse

        clusters, entries = totals[0].keys, list[tuple[Any, ...]]()
        for block, part in zip(self._blocks, totals, strict=True):
            for monomial in block.monomials if part else ():
                rows = clusters.find(part.keys.columns[: len(way)])
                columns = self._places(block, monomial, part, joined(way, block.factors))
                entries.append((part[Label((), monomial)].floats(), rows, columns))
        values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
        used = columns >= 0
        right = self._table(self.effects if columns.max() >= len(self.labels) else ())
        left = sparse.csr_array((values[used], (rows[used], columns[used])), (len(clusters), len(right)))
        left.sort_indices()
        unit, step = self.scores.typical, max(1, SCORES_AT_A_TIME // right.shape[1])
        for start in range(0, len(clusters), step):
            yield np.ascontiguousarray((left[start : start + step] @ right).T) * unit

    @property
    def is_tall(self) -> bool:
        """Whether `meat` is quicker than whitening each row, and (w·e)² is well within float64's range."""
        problem = self.scores.problem
        weights = problem.design.roles.weights
        low, high = (1, 1) if weights is None else problem.statistics.spans[spelled(weights)]
        width = len(self.labels) + sum(len(effect.effect) for effect in self.effects)
        return problem.n > MIN_ROWS_PER_COLUMN * width and high / 2.0**200 < low

    def products(self, frame: ModelFrame) -> Each[Keyed]:
        """Σ (w·e)²·z·z', for each pair of blocks."""
        rows = self._extended(frame.rows, 2)
        return Each(
            [
                self._totals(
                    rows, joined(a.factors, b.factors), starmap(times, product(a.monomials, b.monomials))
                )
                for a, b in combinations_with_replacement(self._blocks, 2)
            ]
        )

    def meat(self, products: Each[Keyed]) -> Exact:
        """Σ s·s' over the rows: in float64, unless some direction has so little variance that it cancels."""
        entries = []
        for (a, b), part in zip(combinations_with_replacement(self._blocks, 2), products.totals, strict=True):
            by = joined(a.factors, b.factors)
            for m, n in (
                combinations_with_replacement(a.monomials, 2) if a is b else product(a.monomials, b.monomials)
            ):
                i, j = self._places(a, m, part, by), self._places(b, n, part, by)
                used = (i >= 0) & (j >= 0)
                if used.any():
                    entries.append(SparseEntries(part[Label((), times(m, n))].take(used), i[used], j[used]))
        table, per_row = self._table(self.effects), sum(len(block.monomials) for block in self._blocks)
        sandwich = _in_floats(entries, table, per_row) or sandwiched(
            entries, table, self.unit, self.scores.problem.n * MEAT_ERROR
        )
        return sandwich * Fraction(self.scores.typical) ** 2


@np.errstate(all="ignore")
def _in_floats(entries: Sequence[SparseEntries], table: Floats, per_row: int) -> Exact | None:
    """T'·S·T in float64, in a fixed order. Returns None if that may have cost some variance its ten digits.

    S is a sum of products z·z', where z has at most `per_row` entries. By Cauchy's inequality the addends of
    a variance then come to at most `per_row`·Σ S_ii·T_i². Keeping LEAST_SHARE of that keeps 40 of the 53
    bits.
    """
    from scipy import sparse

    from sumsq.solve.normal.whitening import is_definite

    if not entries:
        return None
    values = np.concatenate([part.values.floats() for part in entries])
    rows, columns = (np.concatenate(side) for side in zip(*(part[1:] for part in entries), strict=True))
    upper = sparse.csr_array(
        (np.where(rows == columns, values / 2, values), (rows, columns)), (len(table),) * 2
    )
    upper.sort_indices()
    half = dot(table.T, upper @ table)
    sandwich, sizes = half + half.T, dot(2 * per_row * upper.diagonal()[None], table * table)[0]
    return Exact.of_floats(sandwich) if is_definite(sandwich - np.diag(sizes * LEAST_SHARE)) else None


def among_themselves(problem: Problem, labels: list[Label], matrix: Exact) -> tuple[RowProduct, Floats]:
    """An orthogonal basis of some columns, typically near 1, and the coordinates in it of columns·matrix."""
    spans = problem.statistics.spans
    if not labels:
        return RowProduct((), Exact.zeros(0, 0), spans), np.zeros((0, matrix.shape[1]))
    gram = problem.sums.block(labels, labels)
    squares = problem.statistics.sums.block(labels, labels).diagonal()
    rounding, size = Fraction(problem.effects.rounding) ** 2, root_scale(problem.weight)
    root = orthogonalize(
        gram, lambda v, remainder: remainder <= rounding * (v * v * squares[: v.shape[0]]).sum().at()
    ).r_inverse
    basis = RowProduct(labels, root * size, spans, problem.effects.of(labels, root * -size))
    return basis, (root.T @ gram @ matrix * (1 / size)).floats()
