"""Errors that are robust to any correlation within clusters, one way or several. Stata's and fixest's.

One way, the meat is Σ s_g·s_g' over the clusters' total scores. With several, two rows count once if they
share any cluster. By inclusion and exclusion, that is the ways' own meats, less those of their intersections
two at a time, plus those three at a time, and so on (Cameron, Gelbach and Miller).
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial, reduce
from itertools import combinations
from typing import ClassVar

import numpy as np

from sumsq.additive import Additive, by_key
from sumsq.columns import CONSTANT, ONE, Floats, Rows
from sumsq.exact import Exact
from sumsq.formula import Design, ModelFrame
from sumsq.formula.absorbed import Effect, effect_name
from sumsq.inference.scores import Scores
from sumsq.inference.vcov.covariance import Choice, Covariance, as_variables, outer, sandwich
from sumsq.inference.vcov.sparse_scores import SparseScores
from sumsq.inference.vcov.support import Support, support
from sumsq.messages import SumsqError, quoted
from sumsq.passes.data import TOTALLING
from sumsq.regression.sample import EstimationSample
from sumsq.sums import Keyed, Keys, totals_by


def intersections(ways: Sequence[Effect]) -> Iterator[tuple[Effect, int]]:
    """The columns of each combination of some ways of clustering, and its sign. The ways alone come first."""
    for count in range(1, len(ways) + 1):
        for chosen in combinations(ways, count):
            yield tuple(dict.fromkeys(column for way in chosen for column in way)), -((-1) ** count)


@dataclass(frozen=True)
class Nesting(Additive):
    """For each effect and way of clustering, its levels with their clusters.

    None: a level lies in several.
    """

    pairs: Mapping[tuple[Effect, Effect], Keyed | None]

    @classmethod
    def of(cls, effects: Iterable[Effect], ways: Sequence[Effect], frame: ModelFrame) -> "Nesting":
        return cls(
            {(effect, way): _nested_pairs(frame.rows, effect, way) for effect in effects for way in ways}
        )

    merge_rules: ClassVar = {"pairs": by_key(lambda a, b: a + b if a and b else None)}

    def nested(self) -> set[Effect]:
        """The effects each of whose levels lies within one cluster, so that no level is in two pairs."""
        return {
            effect
            for (effect, _), pairs in self.pairs.items()
            if pairs and len(Keys.among(pairs.keys.columns[: len(effect)], len(pairs))[1]) == len(pairs)
        }


def _nested_pairs(rows: Rows, effect: Effect, way: Effect) -> Keyed | None:
    """Pair each level of an effect with its cluster in some rows. Returns None if a level lies in several."""
    level_of, levels = Keys.of(rows, effect)
    any_row = np.empty(len(levels), np.int64)  # of each level
    any_row[level_of] = np.arange(rows.n)
    clusters = [rows.factors[name].take(any_row) for name in way]
    if any(
        (cluster.codes.take(level_of) != rows.factors[name].codes).any()
        for name, cluster in zip(way, clusters, strict=True)
    ):
        return None
    return Keyed(Keys((*levels.columns, *clusters), len(levels)))


@dataclass(frozen=True)
class ClusterTotals(Additive):
    """The scores' totals by cluster, and what the rows show of how effects and terms lie in the clusters."""

    scores: tuple[tuple[Keyed, ...], ...]  # for each of the `intersections`. The first part is by cluster.
    sizes: tuple[Keyed, ...]  # of the clusters of each way
    nesting: Nesting
    support: Support

    @classmethod
    def of(cls, scores: Scores, sparse: SparseScores | None, frame: ModelFrame) -> "ClusterTotals":
        design = scores.problem.design
        ways = [columns for columns, _ in intersections(design.roles.clusters)]
        if sparse:
            totals = sparse.totals(frame.rows, ways)
        else:
            rows, families = as_variables(frame.rows, scores.of_rows(frame.rows))
            totals = tuple((totals_by(rows, way, families, design.frequency),) for way in ways)
        nesting = Nesting.of(_maybe_nested(design), design.roles.clusters, frame)
        sizes = tuple(totals_by(frame.rows, way, [CONSTANT]) for way in design.roles.clusters)
        return cls(totals, sizes, nesting, support(scores.problem, frame.rows))


def _plainly_nested(design: Design) -> set[Effect]:
    """The effects whose columns include those of a way of clustering."""
    return {effect for effect in design.absorbed for way in design.roles.clusters if {*way} <= {*effect}}


def _maybe_nested(design: Design) -> list[Effect]:
    """The effects of which only the rows can tell whether they are nested in the clusters.

    Like fixest, this goes by the names alone where each way of clustering is itself an effect.
    """
    if all(way in design.absorbed for way in design.roles.clusters):
        return []
    return [effect for effect in design.absorbed if effect not in _plainly_nested(design)]


def cluster_count(way: Effect, totals: Keyed) -> int:
    """The count of clusters, which must be several."""
    if len(totals) < 2:
        (key,) = totals.keys
        raise SumsqError.of("fit.one_cluster", column=quoted(effect_name(way)), cluster=quoted("^".join(key)))
    return len(totals)


def estimate(choice: Choice, scores: Scores, sample: EstimationSample) -> Covariance:
    """The meat, times G/(G − 1)·(n − 1)/(n − k), where G is the least count of clusters."""
    problem, ways, sparse = scores.problem, scores.problem.design.roles.clusters, SparseScores.of(scores)
    totals = sample.total(partial(ClusterTotals.of, scores, sparse), cells=TOTALLING)
    counts = tuple(cluster_count(way, parts[0]) for way, parts in zip(ways, totals.scores, strict=False))

    def by_cluster(columns: Effect, parts: Sequence[Keyed]) -> Iterable[Floats | list[Floats]]:
        return (
            sparse.whitened(columns, parts) if sparse else [[c.floats() for c in parts[0].columns.values()]]
        )

    meats: dict[int, list[Exact]] = {1: [], -1: []}  # by their sign
    for (columns, sign), parts in zip(intersections(ways), totals.scores, strict=True):
        meats[sign] += map(outer, by_cluster(columns, parts))

    # As in fixest, an effect that is nested in the clusters counts as one coefficient.
    nested = _plainly_nested(problem.design) | totals.nesting.nested()
    spared = sum(len(effect) - 1 for effect in problem.effects.members if effect.columns in nested)
    df, fewest = max(problem.n - (scores.rank + problem.effects.df - spared), scores.df), min(counts)
    scale = Fraction(fewest * (problem.n - 1), (fewest - 1) * df) * scores.residuals.unit**2
    meat = reduce(Exact.__add__, meats[1]) * scale
    overlap = reduce(Exact.__add__, meats[-1]) * scale if meats[-1] else None
    return sandwich(
        choice.kind,
        scores,
        meat - overlap if overlap else meat,
        overlap=overlap,
        clusters=counts,
        largest_cluster=max(float(sizes[ONE].floats().max()) for sizes in totals.sizes),
        shocks=totals.support.shocks(problem, scores.bread.estimable),
    )
