"""From a problem's columns to the penalised ones, and from their slopes back to every coefficient."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sumsq.columns import ONE, UNIT, Floats, Form, Label, Rows
from sumsq.exact import Exact
from sumsq.formula import spelled
from sumsq.formula.term_names import terms_named
from sumsq.passes.folds import KEPT_ROWS, Fold
from sumsq.regression.problem import Problem
from sumsq.solve.quadratic.hessian import Hessian, difference, powers_of, two_to
from sumsq.solve.quadratic.moments import Imprecise, Moments
from sumsq.solve.quadratic.penalty import ElasticNet, Penalty, ValidationCurve, cross_validate
from sumsq.sums.sums import plain_labels


@dataclass(frozen=True, eq=False)
class Shrinkage:
    """A problem as a penalty sees it."""

    problem: Problem
    penalty: Penalty
    keep: Sequence[str]  # the terms that are not penalised

    @cached_property
    def constant(self) -> tuple[int, ...]:
        """The terms that vary by no more than their rounding, which standardising would blow up."""
        problem, size = self.problem, len(self.problem.names)
        gram, centred, rule = problem.gram, problem.design.intercept, problem.rank_rule
        means = gram[0, :-1] * (1 / problem.weight) if centred else Exact.zeros(size)
        centred_squares = gram.diagonal()[:-1] - means * means * problem.weight
        if not (places := range(centred, size)):
            return ()
        # If every column varies, bounds on the variances may clear them all at once.
        if (centred_squares.numerators[centred:] > 0).all():
            inverses = two_to(2 * powers_of(centred_squares[centred:]) + 2)
            most = (means[centred:] * means[centred:] * inverses).sum().at()
            if rule.clears([0, *places], [most, *inverses.fractions()]):
                return ()

        def is_constant(j: int) -> bool:
            """Whether column j less its mean could be mere rounding. A cheap bound is tried first."""
            mean, squares = means.at(j), centred_squares.at(j)
            if squares <= 0:
                return True
            variances = [mean * mean / squares, 1 / squares]  # of the constant and of column j, side by side
            if rule.clears([0, j], variances):
                return False
            relation = np.zeros(size, dtype=object)
            relation[0], relation[j] = -mean.numerator, mean.denominator
            return rule(Exact(relation, mean.denominator), squares)

        return tuple(filter(is_constant, places))

    @cached_property
    def slopes(self) -> list[int]:
        """The places of the columns that vary."""
        places = range(self.problem.design.intercept, len(self.problem.names))
        return sorted({*places} - {*self.constant})

    @cached_property
    def penalised(self) -> list[int]:
        kept = set(map(id, terms_named(self.problem.design.tested_terms, self.keep)))
        return [j for j in self.slopes if id(self.problem.columns[j].term.tested) not in kept]

    @cached_property
    def _forms(self) -> list[Form]:
        return [UNIT, *(self.problem.forms[j] for j in self.slopes), self.problem.design.target]

    @cached_property
    def _gram(self) -> Exact:
        return self.problem.statistics.sums.between(self._forms)

    @cached_property
    def net(self) -> ElasticNet:
        """The elastic net of the penalised terms.

        A fixed effect is free, and changes no term's standard deviation.
        """
        problem, moments = self.problem, Moments.of(self._gram, self.problem.design.intercept)
        if problem.effects:
            within = problem.gram.among([*self.slopes, -1]) * (1 / problem.weight)
            moments = moments._replace(products=Hessian(within))
        return ElasticNet(moments, self.penalty, np.isin(self.slopes, self.penalised))

    @cached_property
    def grid(self) -> Floats:
        """The alphas to try. With no more rows than terms any error can be had, so none is worth chasing."""
        problem = self.problem
        if problem.df_total <= len(problem.names):
            return self.net.grid
        return self.net.full_grid(lambda: problem.least_squares().sse / problem.weight)

    def beta(self, slopes: Exact) -> Exact:
        """The coefficient of every column."""
        both = Exact.hstack(Exact.of([self.net.intercept(slopes)]), slopes[None])
        numerators = np.zeros(len(self.problem.names), dtype=object)
        numerators[: self.problem.design.intercept] = both.numerators[0, 0]
        numerators[self.slopes] = both.numerators[0, 1:]
        return Exact(numerators, both.denominator)

    def path(self, alphas: Floats) -> Floats:
        """A row of coefficients for each of some falling alphas."""
        path = self.net.path(alphas)
        return np.array([self.beta(self.net.slopes(path, i)).floats() for i in range(len(alphas))])

    def curve(self, folds: Sequence[Fold], alphas: Floats | None) -> ValidationCurve:
        """The curve of cross-validation.

        Each fit is centred and standardised on its own rows, so nothing leaks from the held-out ones.
        """
        alphas = self.grid if alphas is None else alphas
        if self.problem.n <= KEPT_ROWS:
            with suppress(Imprecise):
                return cross_validate(self.net, self._from_rows(folds), alphas)
        return cross_validate(self.net, self._from_sums(folds), alphas)

    def _from_sums(self, folds: Sequence[Fold]) -> Iterator[tuple[Moments, Moments]]:
        """For each fold, the moments of the other rows and its own, from exact sums."""
        design = self.problem.design
        for gram in (fold.sums(design).between(self._forms) for fold in folds):
            yield (
                Moments.of(difference(self._gram, gram), design.intercept),
                Moments.of(gram, design.intercept),
            )

    def _from_rows(self, folds: Sequence[Fold]) -> Iterator[tuple[Moments, Moments]]:
        """For each fold, the moments of the other rows and its own, from the rows in float64.

        Raises Imprecise.
        """
        design, labels = self.problem.design, plain_labels(self._forms[1:])
        if labels is None:
            raise Imprecise
        labels.append(ONE if design.roles.weights is None else Label((), (spelled(design.roles.weights),)))
        tables = [
            np.hstack([[column_of(label, rows) for label in labels] for rows in fold.rows]) for fold in folds
        ]
        for i, held_out in enumerate(tables):
            others = np.hstack([*tables[:i], *tables[i + 1 :]])
            yield (
                Moments.of_columns(others[:-1], others[-1], design.intercept),
                Moments.of_columns(held_out[:-1], held_out[-1], design.intercept),
            )


def column_of(label: Label, rows: Rows) -> Floats:
    """A labelled column, if float64 holds it exactly."""
    parts = [part for name in label.monomial for part in rows.variables[name].parts] or [np.ones(rows.n)]
    if len(label.monomial) > 1 or any(part.any() for part in parts[1:]):
        raise Imprecise
    values = parts[0]
    for name, level in label.cell:
        codes, levels = rows.factors[name].codes, rows.factors[name].levels
        values = np.where(codes == (levels.index(level) if level in levels else -1), values, 0.0)
    return values
