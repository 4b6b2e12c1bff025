"""Finds the terms that rest on a single cluster, as a treatment does that just one state has had.

The fit absorbs that cluster's own shock, so no residual shows it, and the clustered error is far too small.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import ClassVar, TypeAlias

import numpy as np

from sumsq.additive import Additive, by_key
from sumsq.columns import ONE, Family, Label, Mask, Rows
from sumsq.formula.absorbed import Effect
from sumsq.inference.vcov.covariance import Shock
from sumsq.regression.problem import Problem
from sumsq.sums import Keys, cells
from sumsq.sums.keys import Key

# A way of clustering, a column, and the variable of it that is off. With none, the column is on.
Side: TypeAlias = tuple[Effect, Label, str | None]


@dataclass(frozen=True)
class Support(Additive):
    """Which columns are on, or off, in just one cluster of some rows."""

    clusters: Mapping[Side, Key | None]  # the one cluster that has such rows; None if there are several

    merge_rules: ClassVar = {"clusters": by_key(lambda a, b: a if a == b else None)}

    def shocks(self, problem: Problem, kept: Sequence[int]) -> tuple[Shock, ...]:
        """What each cluster that has a column to itself, on or off, does to the kept columns."""
        alone = [(label, off) for (_, label, off), cluster in self.clusters.items() if cluster is not None]
        signs: dict[Label, dict[str, int]] = {
            each: {} for label, off in alone for each in (label, _without(label, off))
        }
        families = dict.fromkeys(Family(tuple(dict(label.cell)), label.monomial) for label in signs)
        # An intercept that is not reported still takes up a shock, which then cancels in the other levels.
        shown = [j for j in kept if j in problem.reported or not problem.columns[j].term.pieces]
        shown = [j for j in shown if not _is_mean_of_cells(problem, j)]
        for j, family in product(shown, families):
            for label, sign in _compared(problem, j, family):
                if label in signs:
                    signs[label][problem.names[j]] = sign
        shocks = (
            signs[label] if off is None else _when_off(problem, signs, label, off) for label, off in alone
        )
        return tuple(sorted({tuple(shock.items()) for shock in shocks if shock}))


def _without(label: Label, variable: str | None) -> Label:
    return Label(label.cell, tuple(name for name in label.monomial if name != variable))


def _when_off(
    problem: Problem, signs: Mapping[Label, Mapping[str, int]], label: Label, off: str
) -> dict[str, int]:
    """The rows in which a column's switch is off are those of the column without it, less its own."""
    rest = _without(label, off)
    for name in signs[label]:
        form = problem.columns[problem.names.index(name)].form
        if form.keys() == {label, rest} and not form[label] + form[rest]:  # as 1 − on marks just those rows
            return {name: 1}
    if not (signs[rest] or (rest == ONE and problem.design.centred)):  # they are not fitted apart
        return {}
    return {**signs[rest], **{name: -sign for name, sign in signs[label].items()}}


def _compared(problem: Problem, j: int, family: Family) -> Iterator[tuple[Label, int]]:
    """The cells of a family that a coefficient sets against one another, each with its sign.

    In each category that is its own level and the reference; or the reference alone, if it has none.
    """
    column = problem.columns[j]
    degree = max(len(label.monomial) for label in column.form)  # the lower powers of x − 1 only shift it
    for cell, monomial in column.form:
        # The levels of another category that has no reference stand for an intercept.
        own = {name: level for name, level in cell if name in family.factors or name not in column.term.full}
        if monomial == family.monomial and len(monomial) == degree and own.keys() <= {*family.factors}:
            choices = [{own[name]} if name in own else set() for name in family.factors]
            for name, levels in zip(family.factors, choices, strict=True):
                if name not in column.term.full:
                    levels.add(problem.levels[name][0])
            for chosen in product(*choices):
                other = tuple(zip(family.factors, chosen, strict=True))
                yield Label(other, monomial), (-1) ** len(own.items() - other)


def support(problem: Problem, rows: Rows) -> Support:
    """Find the clusters in which each column of a category or a 0-or-1 variable is on and off."""
    design, spans, clusters = problem.design, problem.statistics.spans, dict[Side, Key | None]()
    switches = {name for name, span in spans.items() if 0 in span}
    shown = (term for term in design.terms if not term.is_effect)
    for family in dict.fromkeys(Family(t.factors, m) for t in shown for m in t.polynomial):
        factors, monomial = family
        if not factors and switches.isdisjoint(monomial):
            continue
        sides: dict[str | None, Mask] = {None: _are_on(rows, switches.intersection(monomial))}
        for name in (name for name in monomial if not factors and spans[name] == (0, 1)):
            others = _are_on(rows, switches.intersection(monomial) - {name})
            sides[name] = others & (rows.variables[name].parts[0] != 1)
        for way, (side, chosen) in product(design.roles.clusters, sides.items()):
            clusters |= {
                (way, label, side): cluster for label, cluster in _clusters(rows, family, way, chosen)
            }
    return Support(clusters)


def _are_on(rows: Rows, switches: Iterable[str]) -> Mask:
    on = np.ones(rows.n, bool)
    for name in switches:
        on &= rows.variables[name].parts[0] != 0
    return on


def _clusters(rows: Rows, family: Family, way: Effect, chosen: Mask) -> Iterator[tuple[Label, Key | None]]:
    """For each column of a family that the chosen rows have: their cluster, if they share one."""
    rows = Rows(rows.n, {}, {name: rows.factors[name] for name in (*family.factors, *way)}).take(chosen)
    if not rows.n:
        return
    (cell_of, keys), (cluster_of, clusters) = cells(rows, family.factors), Keys.of(rows, way)
    any_cluster = np.empty(len(keys), np.int64)  # of each cell
    any_cluster[cell_of] = cluster_of
    is_mixed = np.bincount(cell_of, any_cluster[cell_of] != cluster_of) > 0
    for key, cluster, has_several in zip(keys, clusters.take(any_cluster), is_mixed.tolist(), strict=True):
        label = Label(tuple(zip(family.factors, key, strict=True)), family.monomial)
        yield label, None if has_several else cluster


def _is_mean_of_cells(problem: Problem, j: int) -> bool:
    """Whether a column averages several cohorts, and so rests on several clusters."""
    return problem.columns[j].term is problem.design.cohorts and len(problem.forms[j]) > 1
