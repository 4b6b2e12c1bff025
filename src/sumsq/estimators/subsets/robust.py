"""Robust and clustered errors for subsets that are solved together, from one more look at their rows.

A variance is the total of the squares of the rows' influence, or of the clusters'. Every total is exact, so
batches, threads and workers change no bit.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sumsq.additive import Additive
from sumsq.columns import Family, Floats, Ints, Label, Labels, Numerals, Rows, ascending
from sumsq.estimators.pipeline import CheckedCall
from sumsq.estimators.subsets.influence import Influence
from sumsq.estimators.subsets.together import Errors, SubsetBatch
from sumsq.formula import Design, ModelFrame
from sumsq.inference.vcov.clustered import intersections
from sumsq.inference.vcov.covariance import CANCELLED, SANDWICH_NOISE, as_variables
from sumsq.sums import Keyed, Keys, totals_by

POWERS = {"HC0": 0, "HC1": 0, "HC2": 0.5, "HC3": 1, "cluster": 0}  # of 1 − leverage, that divide a residual
GROUP = " group"  # a row's, numbered batch after batch. No name of a user's starts with a space.
FULL = " full"  # marks a row with a leverage of 1


@dataclass(frozen=True)
class Totals(Additive):
    """The squared influence by subset; or with clusters, the influence for each of their `intersections`."""

    ways: tuple[Keyed, ...]


@dataclass(frozen=True, eq=False)
class InfluenceJob:
    """Totals the influence of some rows, each on the subset that it belongs to."""

    design: Design
    numbers: Ints  # for each subset by its place: its number, where they are counted batch after batch
    batches: Sequence[Influence]
    firsts: Ints  # the number of each batch's first subset, and then the count of them all
    terms: int  # of the widest batch

    def on_groups(self, keys: Keys, frame: ModelFrame) -> Totals:
        return self(frame.rows, keys.find([frame.rows.factors[name] for name in self.design.roles.groups]))

    def __call__(self, rows: Rows, places: Ints) -> Totals:
        """Total the influence of some rows, given the place of each one's subset."""
        design, clusters, groups = self.design, self.design.roles.clusters, self.numbers[places]
        order = ascending(groups)
        factors = {name: rows.factors[name] for name in (*design.factors, *design.roles.cluster_columns)}
        rows, groups = Rows(rows.n, rows.variables, factors).take(order), groups[order]
        values, edges = np.zeros((self.terms, rows.n)), np.searchsorted(groups, self.firsts).tolist()
        for batch, first, start, stop in zip(self.batches, self.firsts, edges, edges[1:], strict=False):
            out = values[: len(batch.batch.columns), start:stop]
            batch.fill(rows.take(slice(start, stop)), groups[start:stop] - first, out)
        numbered = Labels(groups, Numerals(np.arange(self.firsts[-1])))
        rows, families = as_variables(Rows(rows.n, rows.variables, {**rows.factors, GROUP: numbered}), values)
        if not clusters:
            np.square(values, out=values)
            if (is_full := ~np.isfinite(values).all(axis=0)).any():
                values[:, is_full] = 0
                rows = rows.with_columns({FULL: np.where(is_full, 1.0, 0.0)})
                families = [*families, Family((), (FULL,))]
        ways = [columns for columns, _ in intersections(clusters)] or [()]
        return Totals(tuple(totals_by(rows, [GROUP, *way], families, design.frequency) for way in ways))


def errors(
    call: CheckedCall, batches: Sequence[SubsetBatch], total: Callable[[InfluenceJob], Totals]
) -> Sequence[Errors | None]:
    """The standard errors of each batch of subsets, unless they are classical.

    `total` runs a job on the rows.
    """
    design, kind = call.design, call.choice.kind
    if not call.choice.needs_rows:
        return [None] * len(batches)
    firsts = np.cumsum([0, *(len(batch.n) for batch in batches)])
    numbers = np.argsort(np.concatenate([batch.places for batch in batches]))
    terms = max(1, *(len(batch.columns) for batch in batches))
    influences = [Influence.of(batch, POWERS[kind]) for batch in batches]
    ways, count = total(InfluenceJob(design, numbers, influences, firsts, terms)).ways, len(numbers)
    n, df = np.concatenate([batch.n for batch in batches]), np.concatenate([batch.df for batch in batches])

    with np.errstate(all="ignore"):
        if kind == "cluster":
            signs = [sign for _, sign in intersections(design.roles.clusters)]
            meats = [_squared(way, terms, count) for way in ways]
            overlap = sum(meat for meat, sign in zip(meats, signs, strict=True) if sign < 0)
            meat = np.asarray(
                sum(meat for meat, sign in zip(meats, signs, strict=True) if sign > 0) - overlap
            )
            meat[np.abs(meat) < float(CANCELLED) * overlap] = 0
            counts = [
                np.bincount(_groups(way), minlength=count) for way in ways[: len(design.roles.clusters)]
            ]
            clusters = np.min(counts, axis=0)
            meat *= clusters / (clusters - 1) * (n - 1) / df
            fault, is_faulty, together, degrees = "one cluster", clusters == 1, n // clusters, clusters - 1
        else:
            meat = _by_group(ways[0], terms, count) * (n / df if kind == "HC1" else 1)
            is_faulty = np.zeros(count, bool)
            is_faulty[_groups(ways[0])] = ways[0][Label((), (FULL,))].floats() > 0
            fault, together, degrees = "leverage of 1", 1, df
        is_faulty &= df > 0
        # A variance that is zero but for rounding is no estimate, unless the whole fit is perfect.
        is_perfect = np.concatenate([batch.figures.perfect for batch in batches])
        is_known = (meat > together / n * float(SANDWICH_NOISE)) | (is_perfect & (meat >= 0))
        ratios = np.where(is_known & ~is_faulty, np.sqrt(meat * df), np.nan)
    return [
        Errors(ratios[: len(batch.columns), start:stop], degrees[start:stop], {fault: is_faulty[start:stop]})
        for batch, start, stop in zip(batches, firsts, firsts[1:], strict=False)
    ]


def _groups(totals: Keyed) -> Ints:
    """The number of each key's group."""
    codes, levels = totals.keys.columns[0].codes, totals.keys.columns[0].levels
    assert isinstance(levels, Numerals)
    return levels.values[codes]


def _by_group(totals: Keyed, terms: int, count: int) -> Floats:
    """Totals whose keys are groups, with a row for each term and a column for every group."""
    table = np.zeros((terms, count))
    table[:, _groups(totals)] = [totals[Label((), (f" {j}",))].floats() for j in range(terms)]
    return table


def _squared(totals: Keyed, terms: int, count: int) -> Floats:
    """For each term and group, the sum of the squares of its clusters' totals."""
    rows = Rows(len(totals), {}, {GROUP: totals.keys.columns[0]})
    rows, families = as_variables(rows, [np.square(column.floats()) for column in totals.columns.values()])
    return _by_group(totals_by(rows, [GROUP], families), terms, count)
