"""How far some forms in the coefficients move in each resample of the rows or the clusters.

For least squares, with or without instruments or equalities, a resample's sums are the units' own under its
counts. The columns are whitened, so those sums are near the identity, and float64 solves them. A resample
whose sums are near singular, and any of another estimator, is an ordinary fit of its rows.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sumsq.columns import Floats, Ints, Numbers
from sumsq.estimators.bootstrap.functions import Functions
from sumsq.estimators.bootstrap.units import MAX_TOTALS, Draws, Units, Weigher
from sumsq.estimators.result import Result
from sumsq.estimators.unabsorbed import within_clusters
from sumsq.exact import Exact
from sumsq.formula import Design
from sumsq.formula.absorbed import effect_name
from sumsq.inference.scores import Scores
from sumsq.inference.vcov.covariance import Choice
from sumsq.messages import SumsqError, available
from sumsq.passes import Data
from sumsq.passes.in_memory import data_of
from sumsq.progress import with_progress
from sumsq.regression.problem import Problem
from sumsq.regression.sample import EstimationSample
from sumsq.solve.eigen import inverse_root, product

LEAST_PIVOT = 1e-4  # of whitened sums, below which float64 may keep under eight digits of a move

MAX_DUMMIES = 500  # that stand for fixed effects


def moves(result: Result, functions: Functions, units: Units, draws: Draws) -> Floats:
    """A row for each form, and a column for each resample. It is NaN where that has no estimate of it."""
    quick, refits = FromSums.of(result, functions, units), Refits(result, functions.forms, units)
    _ = units.size, units.frequencies  # before any thread asks

    def block(rng: np.random.Generator, reps: range) -> tuple[Floats, Floats]:
        counts = units.counts(rng, len(reps))
        return counts, quick.moves(counts) if quick else np.full(
            (len(reps), functions.forms.shape[0]), np.nan
        )

    def settled() -> Iterator[tuple[int, Floats]]:
        for counts, found in draws.each_block(units.size, block):
            for rep in (open_ := np.flatnonzero(np.isnan(found[:, 0]))):
                found[rep] = refits.move(counts[rep])
                yield 1, found[:0]
            yield len(found) - len(open_), found

    return np.vstack(list(with_progress(settled(), draws.reps))).T


def within_units(result: Result, units: Units) -> Result | None:
    """The same fit with dummies for the effects that do not lie within its units, so that those are
    independent.

    Returns None if that takes too many dummies.
    """
    absorbed = result.design.absorbed
    nested = within_clusters(result, absorbed) if len(units.ways) == 1 else set()
    if not (crossing := [effect for effect in absorbed if effect not in nested]):
        return result
    if sum(result.problem.effects.counts[effect_name(effect)] for effect in crossing) > MAX_DUMMIES:
        return None
    return result.objective.solve(
        result.sample.with_dummies(result.design, crossing), result.sample, Choice()
    )[0]


@dataclass(frozen=True, eq=False)
class FromSums:
    """The moves of a fit that solves linear equations: Z'(y − Xβ) = 0, or as near as may be."""

    weigher: Weigher  # of the products of Z with the columns [Z X r], where X is left out if it is Z
    pairs: tuple[Ints, Ints]
    directions: Floats  # of each form, in the whitened coordinates

    @classmethod
    def of(cls, result: Result, functions: Functions, units: Units) -> "FromSums | None":
        # The shares of sunab's cohorts change with the resample; and with them, its columns.
        if not (result.scores and result.scores.is_linear and result.scores.rank) or result.design.cohorts:
            return None
        if (result.design.absorbed and len(units.ways) != 1) or not (model := within_units(result, units)):
            return None
        scores = model.scores
        assert scores
        count, width = scores.equations_shape
        pairs = np.triu_indices(count, m=width)
        if len(pairs[0]) * units.size > MAX_TOTALS:
            return None
        totals = units.products(scores.equations, list(zip(*pairs, strict=True)))
        return cls(Weigher(totals), pairs, whitened(functions.forms_in(model), scores))

    @np.errstate(all="ignore")
    def moves(self, counts: Floats) -> Floats:
        """A row for each resample, which is NaN where float64 cannot be trusted."""
        (left, right), sums = self.pairs, self.weigher(counts)
        count = left[-1] + 1
        grams = np.zeros((len(counts), right[-1] + 1, right[-1] + 1))
        grams[:, left, right] = grams[:, right, left] = sums
        root = inverse_root(grams[:, :count, :count])
        along, roots = product(root.mT, grams[:, :count, count:]), [root]
        if along.shape[2] > 1:  # the second stage
            second = product(along.mT, along)
            roots.append(root := inverse_root(second[:, :-1, :-1]))
            along = product(root.mT, second[:, :-1, -1:])
        is_sound = np.all(
            [(root.diagonal(axis1=1, axis2=2) ** -2 > LEAST_PIVOT).all(axis=1) for root in roots], axis=0
        )
        return np.where(is_sound[:, None], product(product(root, along)[..., 0], self.directions.T), np.nan)


def whitened(forms: Exact, scores: Scores) -> Floats:
    """How far each form moves for a step along each whitened coordinate, in units of the residuals."""
    return (forms[:, list(scores.bread.estimable)] @ scores.bread.r_inverse * scores.residuals.unit).floats()


@dataclass(frozen=True, eq=False)
class Refits:
    """Fits a model to resamples of its rows. What it has learned, such as knots or an alpha, stays."""

    result: Result
    forms: Exact
    units: Units

    @cached_property
    def _design(self) -> Design:
        """With no time, which a row that is drawn twice would repeat."""
        design = self.result.design
        return replace(design, roles=design.roles._replace(time=None, panel=None, clusters=()))

    def _data(self, counts: Floats) -> Data:
        data, held = available(self.result.data), self.units.held
        by_row = counts[self.units.of_rows]
        if self.units.frequencies is None:
            rows = held.rows.take(np.repeat(np.arange(held.rows.n), by_row.astype(np.int64)))
        else:
            frequencies = {self._design.frequency[0]: Numbers((by_row,), "integer")}
            rows = replace(held.rows, variables={**held.rows.variables, **frequencies}).take(by_row > 0)
        return data_of(rows, held.place, data.source, replace(data.reader, design=self._design))

    def move(self, counts: Floats) -> Floats:
        """How far each form moves.

        It is NaN if it takes in a column that the resample cannot tell from others.
        """
        result, data, moves = self.result, self._data(counts), np.full(self.forms.shape[0], np.nan)
        with suppress(SumsqError):  # as when instruments identify nothing, or every row is a singleton
            statistics, objective = result.objective.first_pass(data)
            # A level that was not drawn keeps its column, so that every other keeps its meaning.
            whole = result.problem.statistics
            problem = Problem(replace(statistics, levels=whole.levels, declared=whole.declared))
            (refit,) = objective.solve(problem, EstimationSample(problem, data), Choice())
            names, first = result.names, result.n_dummies
            if refit.names[refit.n_dummies :] == names[first:] and (refit.converged or not result.converged):
                forms, gap = self.forms[:, first:], refit.beta[refit.n_dummies :] - result.beta[first:]
                lost = {
                    refit.names[i]
                    for j, alias in refit.aliases.items()
                    if refit.names[j] not in (names[known] for known in result.aliases)
                    for i in (j, *alias.partners)
                }
                is_lost = (
                    forms.numerators[:, [name in lost for name in names[first:]]].astype(bool).any(axis=1)
                )
                moves = np.where(is_lost, np.nan, (forms @ gap).floats())
        return moves
