"""Each cluster's rows of X, Y = W·X and e, or fewer rows that stand in for them.

CR2 and CR3 depend on a cluster only through the Gram matrix of [X Y e]. A small cluster keeps its rows. A
large one is summed, and a square root of its Gram matrix stands in. So neither takes more memory than its
rows do.

X is orthonormal under the weights, and fixed effects count as their dummies. CR3 needs only √W·X and √W·e,
and then X and Y are one, as they are without weights: that is the `symmetric` case.
"""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations_with_replacement
from typing import ClassVar, NamedTuple

import numpy as np

from sumsq.additive import Additive
from sumsq.columns import (
    CONSTANT,
    ONE,
    Family,
    Floats,
    Ints,
    Mask,
    Rows,
    as_labels,
    as_numbers,
    factorized,
    times,
)
from sumsq.exact import Exact
from sumsq.formula import ModelFrame
from sumsq.inference.scores import Scores
from sumsq.inference.vcov.clustered import cluster_count
from sumsq.inference.vcov.covariance import as_variables
from sumsq.inference.vcov.support import Support, support
from sumsq.messages import SumsqError
from sumsq.regression.problem import Problem
from sumsq.regression.residuals import Residuals
from sumsq.regression.sample import EstimationSample
from sumsq.solve.eigen import eigen, product
from sumsq.sums import Keyed, Keys, totals_by

MAX_NUMBERS = 200_000_000  # that are held of the clusters together
MAX_LEVELS = 500  # of a fixed effect in one cluster, where their dummies are needed
AT_A_TIME = 1 << 18  # entries of the clusters' matrices that are worked on together
CLUSTER, LEVEL, WEIGHT = " cluster", " level", " w"


@dataclass(frozen=True, eq=False)
class WithDummies(Scores):
    """The scores of a model with several effects, of which only the largest stays absorbed.

    The basis has the model's own directions, and then those of the other effects' dummies.
    """

    absorbed: Scores

    @classmethod
    def of(cls, scores: Scores, sample: EstimationSample) -> "WithDummies":
        *smaller, _ = sorted(scores.problem.effects.members, key=len)
        problem = sample.with_dummies(scores.problem.design, [effect.columns for effect in smaller])
        return cls(problem, problem.least_squares(), scores)

    @cached_property
    def basis(self) -> Exact:
        size, directions = len(self.problem.columns), self.absorbed.basis
        first_term = size - directions.shape[0]
        count = sum(column < first_term for column in self.solution.estimable)
        dummies = self.solution.spread(self.solution.r_inverse)[:, :count]
        directions = directions.placed(range(first_term, size), size)
        return Exact.hstack(
            directions - dummies @ (dummies.T @ (self.problem.gram[:-1, :-1] @ directions)), dummies
        )

    @property
    def rank(self) -> int:
        return self.basis.shape[1]

    @cached_property
    def residuals(self) -> Residuals:
        return self.absorbed.residuals


@dataclass(frozen=True)
class Census(Additive):
    """The count of rows in each cluster, and in each cell of a cluster and a level of the effect."""

    clusters: Keyed
    cells: Keyed
    support: Support

    @classmethod
    def of(cls, problem: Problem, effect_columns: Sequence[str], frame: ModelFrame) -> "Census":
        (way,) = problem.design.roles.clusters
        cells = totals_by(frame.rows, [*way, *effect_columns], [CONSTANT]) if effect_columns else Keyed()
        return cls(totals_by(frame.rows, way, [CONSTANT]), cells, support(problem, frame.rows))


class Whitened(NamedTuple):
    """Some rows of the data, whitened, with each one's cluster and level by its number."""

    cluster: Ints
    level: Ints
    weight: Floats  # in units of a typical one
    frequency: Floats
    values: Floats  # a row for each column of X, and then e

    def take(self, places: Ints) -> "Whitened":
        return Whitened._make(part.take(places, axis=-1) for part in self)


@dataclass(frozen=True, eq=False)
class Numbering:
    """The clusters and the levels, in an order that does not depend on that of the rows."""

    scores: Scores
    clusters: Keys
    levels: Keys | None
    is_summed: Mask  # for each cluster
    symmetric: bool

    def whitened(self, rows: Rows) -> Whitened:
        """Whiten some rows, and number their clusters and levels."""
        design, scores = self.scores.problem.design, self.scores
        # A cluster that is remote from the others leaves them tiny along some direction.
        terms = scores.fine_whitening.close(rows, within=2.0**-46) * scores.typical
        levels = [rows.factors[name] for name in design.effect_columns]
        return Whitened(
            self.clusters.find([rows.factors[name] for name in design.roles.cluster_columns]),
            self.levels.find(levels) if self.levels else np.zeros(rows.n, np.int64),
            np.broadcast_to(scores.residuals.roots(rows) ** 2, rows.n),
            rows.variables[design.frequency[0]].rounded() if design.frequency else np.ones(rows.n),
            np.vstack([terms, scores.residuals.scaled(rows)]),
        )

    @property
    def powers(self) -> tuple[int, ...]:
        """The powers of the weights under which products are summed."""
        return (1,) if self.symmetric else (0, 1, 2)


@dataclass(frozen=True)
class Collected(Additive):
    """The small clusters' rows; and under each power of the weights, the large ones' totals."""

    held: tuple[Whitened, ...]
    products: tuple[Keyed, ...]  # of each two columns, by cluster
    cells: tuple[Keyed, ...]  # of 1 and each column, by cluster and level

    @classmethod
    def of(cls, numbering: Numbering, frame: ModelFrame) -> "Collected":
        """Hold a batch's rows of small clusters, and sum those of large ones."""
        whitened = numbering.whitened(frame.rows)
        is_summed = numbering.is_summed[whitened.cluster]
        held, summed = whitened.take(np.flatnonzero(~is_summed)), whitened.take(np.flatnonzero(is_summed))
        if not is_summed.any():
            return cls((held,), *[(Keyed(),) * len(numbering.powers)] * 2)
        keys = {CLUSTER: as_labels(summed.cluster), LEVEL: as_labels(summed.level)}
        rows = Rows(len(summed.cluster), {}, keys).with_columns(
            {WEIGHT: summed.weight, " f": summed.frequency}
        )
        rows, columns = as_variables(rows, summed.values)
        pairs = [
            Family((), times(a.monomial, b.monomial)) for a, b in combinations_with_replacement(columns, 2)
        ]
        design = numbering.scores.problem.design
        weights = [
            (" f",) * len(design.frequency) + (WEIGHT,) * power * bool(design.roles.weights)
            for power in numbering.powers
        ]
        return cls(
            (held,),
            tuple(totals_by(rows, [CLUSTER], pairs, weight) for weight in weights),
            tuple(
                totals_by(rows, [CLUSTER, LEVEL], [CONSTANT, *columns], weight)
                if numbering.levels
                else Keyed()
                for weight in weights
            ),
        )

    merge_rules: ClassVar = {"held": operator.concat}


def _floats(totals: tuple[Keyed, ...]) -> Floats:
    """Round some totals to an array [power, key, column]."""
    return np.array(
        [np.transpose([column.floats() for column in total.sorted().columns.values()]) for total in totals]
    )


class ClusterBlock(NamedTuple):
    """Clusters with equally many rows and dummies. The columns of x and y are the terms, then the dummies."""

    clusters: Ints
    levels: Ints  # [cluster, dummy]
    x: Floats  # [cluster, row, column]
    y: Floats
    e: Floats  # [cluster, row]


class CrossY(NamedTuple):
    """S = Y'Y in blocks: of the terms, of each level with the terms, and the levels' diagonal."""

    terms: Floats
    mixed: Floats
    levels: Floats

    def times(self, rows: Floats, levels: Ints) -> Floats:
        """rows·S, over the terms and each cluster's own dummies."""
        terms, dummies, mixed = rows[..., : len(self.terms)], rows[..., len(self.terms) :], self.mixed[levels]
        by_term = product(terms, self.terms) + product(dummies, mixed)
        return np.concatenate(
            [by_term, product(terms, mixed.mT) + dummies * self.levels[levels][:, None]], axis=2
        )


class ClusterRows:
    """Each cluster's rows or their stand-ins, from two passes: one counts the rows, and one holds or sums
    them.
    """

    def __init__(self, scores: Scores, sample: EstimationSample, kind: str) -> None:
        problem, self.tested = scores.problem, scores.rank  # the model's own directions come first in X
        scores = WithDummies.of(scores, sample) if len(problem.design.absorbed) > 1 else scores
        design, self.terms = scores.problem.design, scores.rank
        self.census = census = sample.total(partial(Census.of, problem, design.effect_columns))
        self.count = cluster_count(design.roles.clusters[0], census.clusters)
        clusters, symmetric = census.clusters.sorted(), kind == "CR3" or design.roles.weights is None
        sizes, stand_ins = clusters[ONE].floats(), (self.terms + 1) * (1 if symmetric else 2)
        levels = scores.problem.effects.members[0].keys.sorted()[0] if design.absorbed else None
        self.numbering = Numbering(scores, clusters.keys, levels, sizes > stand_ins, symmetric)
        if 3 * np.minimum(sizes, stand_ins).sum() * stand_ins > MAX_NUMBERS:
            raise SumsqError.of("fit.cr_too_large", clusters=self.count, terms=self.terms)
        self._place_dummies(kind)
        collected = sample.total(partial(Collected.of, self.numbering))
        held = Whitened(*(np.concatenate(parts, axis=-1) for parts in zip(*collected.held, strict=True)))
        order = np.lexsort([*held.values, held.frequency, held.weight, held.level, held.cluster])
        self._held = held.take(order)
        self._collected = Collected((), collected.products, collected.cells)

    def _place_dummies(self, kind: str) -> None:
        """Find the cells that need a dummy. If symmetric, a level within one cluster changes nothing."""
        clusters = levels = np.empty(0, np.int64)
        if self.numbering.levels:
            columns, split = self.census.cells.keys.columns, len(self.numbering.clusters.columns)
            clusters = self.numbering.clusters.find(columns[:split])
            levels = self.numbering.levels.find(columns[split:])
        self.is_shared: Mask = np.bincount(levels, minlength=1) > 1  # a level is in several clusters
        needed = self.is_shared[levels] | (not self.numbering.symmetric)
        self._cells = np.sort(self._cell(clusters, levels)[needed])
        self._widths = np.bincount(clusters[needed], minlength=self.count)
        if self._widths.max() > MAX_LEVELS:
            raise SumsqError.of(
                "fit.cr_too_many_levels", kind=kind, count=int(self._widths.max()), most=MAX_LEVELS
            )

    def _cell(self, clusters: Ints, levels: Ints) -> Ints:
        return clusters * len(self.is_shared) + levels

    @cached_property
    def _cell_totals(self) -> tuple[Ints, Floats]:
        """The large clusters' cells, and their totals."""
        if not (totals := self._collected.cells)[0]:
            return np.empty(0, np.int64), np.zeros((len(totals), 0, self.terms + 2))
        return self._cell(*map(as_numbers, totals[0].sorted().keys.columns)), _floats(totals)

    def level_totals(self, power: int) -> Floats:
        """Total 1 and each term at each level, under a power of the weights.

        The result is [level, column].
        """
        held, (cells, totals) = self._held, self._cell_totals
        by_level = np.zeros((len(self.is_shared), self.terms + 1))
        values = np.vstack([np.ones(len(held.level)), held.values[:-1]]) * held.frequency * held.weight**power
        np.add.at(by_level, held.level, values.T)
        np.add.at(by_level, cells % len(by_level), totals[self.numbering.powers.index(power), :, :-1])
        return by_level

    @cached_property
    def lengths(self) -> Floats:
        """The length of each level's dummy, by which it is divided."""
        return np.sqrt(self.level_totals(1)[:, 0]) if len(self._cells) else np.ones(len(self.is_shared))

    def at_levels(self, totals: Keyed, levels: Ints) -> Floats:
        """Lay some totals by `LEVEL` out as [column, level], at the chosen levels."""
        table = np.zeros((len(totals.columns), len(self.is_shared)))
        table[:, as_numbers(totals.keys.columns[0])] = [column.floats() for column in totals.columns.values()]
        return table[:, levels]

    def cross_y(self) -> CrossY | None:
        """S, unless it is the identity."""
        if self.numbering.symmetric:
            return None
        terms = np.zeros((self.terms, self.terms))
        for block in self.blocks():
            y = block.y[..., : self.terms].reshape(-1, self.terms)
            terms += product(y.T, y)
        totals = self.level_totals(2) / self.lengths[:, None]
        return CrossY(terms, totals[:, 1:], totals[:, 0] / self.lengths)

    def blocks(self) -> Iterator[ClusterBlock]:
        """Yield the clusters in blocks of one shape, each small enough to be worked on together."""
        is_summed, sizes = self.numbering.is_summed, np.bincount(self._held.cluster, minlength=self.count)
        products = _floats(self._collected.products) if is_summed.any() else np.empty(0)
        shape_of, shapes = factorized(sizes * (MAX_LEVELS + 1) + self._widths)
        first_cells, first_rows = self._widths.cumsum() - self._widths, sizes.cumsum() - sizes
        for shape, (size, width) in enumerate(zip(*np.divmod(shapes, MAX_LEVELS + 1), strict=True)):
            of_shape, columns = np.flatnonzero(shape_of == shape), self.terms + width
            entries = len(of_shape) * (size or 2 * columns) * 2 * columns
            for chosen in np.array_split(of_shape, min(len(of_shape), 1 + entries // AT_A_TIME)):
                cells = self._cells[first_cells[chosen, None] + np.arange(width)]
                levels = cells % len(self.is_shared)
                if size:
                    rows = self._own_rows(first_rows[chosen, None] + np.arange(size), levels)
                else:
                    rows = self._stand_ins(products[:, is_summed.cumsum()[chosen] - 1], cells, levels)
                yield ClusterBlock(chosen, levels, *rows)

    def _own_rows(self, places: Ints, levels: Ints) -> tuple[Floats, Floats, Floats]:
        """x, y and e of some small clusters, from the rows that were held."""
        held, symmetric = self._held, self.numbering.symmetric
        weight, values = held.weight[places][..., None], np.moveaxis(held.values[:, places], 0, -1)
        dummies = (held.level[places][..., None] == levels[:, None]) / self.lengths[levels][:, None]
        roots = np.sqrt(held.frequency[places][..., None] * (weight if symmetric else 1))
        x = np.concatenate([values[..., :-1], dummies], axis=2) * roots
        return x, x if symmetric else x * weight, values[..., -1] * roots[..., 0]

    def _stand_ins(self, products: Floats, cells: Ints, levels: Ints) -> tuple[Floats, Floats, Floats]:
        """x, y and e of some large clusters: a root of each one's Gram matrix stands in for its rows."""
        terms, (known, totals) = self.terms, self._cell_totals
        columns = terms + levels.shape[1]
        dummies, others = np.arange(terms, columns), np.array([*range(terms), columns])  # e comes last
        gram, (i, j) = np.zeros((*products.shape[:2], columns + 1, columns + 1)), np.triu_indices(terms + 1)
        gram[..., others[i], others[j]] = gram[..., others[j], others[i]] = products
        by_dummy = totals[:, np.searchsorted(known, cells)] / self.lengths[levels][..., None]
        gram[..., dummies, dummies] = by_dummy[..., 0] / self.lengths[levels]
        gram[..., dummies[:, None], others] = gram[..., others, dummies[:, None]] = by_dummy[..., 1:]
        whole = gram[0]
        if not self.numbering.symmetric:
            whole = np.block([[gram[0], gram[1, ..., :-1]], [gram[1, :, :-1], gram[2, :, :-1, :-1]]])
        lengths = np.sqrt(np.einsum("gii->gi", whole)) + 1e-150
        values, vectors = eigen(whole / lengths[:, None] / lengths[..., None])
        root = np.sqrt(np.maximum(values, 0))[..., None] * vectors.mT * lengths[:, None]
        x = root[..., :columns]
        return x, x if self.numbering.symmetric else root[..., columns + 1 :], root[..., columns]
