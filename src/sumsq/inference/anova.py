"""Analysis of variance: a term's sum of squares is the squared length of its part of θ = W⁻¹β."""

import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, reduce
from itertools import product, takewhile
from typing import Any, NamedTuple

import numpy as np

from sumsq.columns import Form, Label
from sumsq.exact import Exact, rounded
from sumsq.exact.rational import to_flint
from sumsq.formula import Term, form
from sumsq.inference.distributions import UNDEFINED, Test, f_test
from sumsq.inference.hypotheses import Wald, squared
from sumsq.messages import Message, SumsqError, listed, quoted, warn
from sumsq.regression.problem import Problem
from sumsq.solve import Solution
from sumsq.solve.normal.orthogonalize import MAX_WHITENING_ERROR, orthogonalize
from sumsq.sums import Sums

TYPES = {"1": 1, "I": 1, "2": 2, "II": 2, "3": 3, "III": 3}
# What a term's sum of squares may keep of y'y if it is truly zero. Its directions come from up to three W.
SQUARES_NOISE = (32 * MAX_WHITENING_ERROR) ** 2


class AnovaRow(NamedTuple):
    """One term's sum of squares, and its test."""

    term: str
    squares: Fraction
    test: Test


@dataclass(frozen=True, eq=False)
class Anova:
    """The tests of whole terms, under the fit's own covariance."""

    problem: Problem
    solution: Solution
    wald: Wald

    @cached_property
    def theta(self) -> Exact:
        """The coefficients in whitened coordinates, θ = W'X'y."""
        return self.problem.gram[list(self.solution.estimable), -1] @ self.solution.r_inverse

    @cached_property
    def terms(self) -> list[tuple[Term, list[int]]]:
        """Each term but the intercept, with the places of its columns among the kept ones."""
        by_term: dict[int, tuple[Term, list[int]]] = {}
        for place, j in enumerate(self.solution.estimable):
            if (term := self.problem.columns[j].term.tested).pieces:
                by_term.setdefault(id(term), (term, []))[1].append(place)
        return list(by_term.values())

    def _classical(self, squares: Fraction, count: int) -> Test:
        """F from a difference of two SSEs, which is known more closely than θ."""
        df = int(self.wald.covariance.df)
        return f_test(
            math.nan if self.wald.perfect else rounded(squares * df, self.solution.sse * count), count, df
        )

    def _row(self, term: Term, factors: Sequence[Exact], given: int = 0) -> AnovaRow:
        """Test a term along the directions that are the product of the factors, leaving out the first
        `given`.
        """
        distance = reduce(operator.matmul, factors, self.theta)
        if (squares := squared(distance[given:])) <= SQUARES_NOISE * self.problem.gram.at(-1, -1):
            squares = Fraction(0)
            distance = distance * Exact.of([int(i < given) for i in range(distance.shape[0])])
        return AnovaRow(term.name, squares, self.wald.along(distance, *factors, given=given))

    def _axes(self, places: Sequence[int]) -> Exact:
        return axes(len(self.solution.estimable), places)

    @cached_property
    def _is_plain(self) -> bool:
        """Whether each term has its margins and all its columns, so that no coding changes its span."""
        return not self.solution.aliases and not any(term.full for term in self.problem.design.tested_terms)

    def overall(self) -> Test:
        """The test that every term but the intercept is zero."""
        places = list(range(self.problem.design.intercept, len(self.solution.estimable)))
        if self.wald.covariance.is_classical:
            return self._classical(self.problem.baseline - self.solution.sse, len(places))
        try:
            return self.wald.along(self.theta[places], self._axes(places))
        except SumsqError:  # past CR2's limit, which is no reason to withhold a summary
            return f_test(math.nan, len(places), math.nan)

    def table(self, kind: int | str, total: bool = False) -> dict[str, Any]:
        """The columns of `fit.anova()`."""
        if str(kind) not in TYPES:
            raise SumsqError.of("inference.anova_type", value=quoted(str(kind)))
        if total and TYPES[str(kind)] != 1:
            raise SumsqError.of("inference.anova_total")
        if TYPES[str(kind)] == 3 and any(
            p.omitted for term in self.problem.design.terms for p in term.pieces
        ):
            raise SumsqError.of("time.type_3")
        rows = list({1: self.sequential, 2: self.marginal, 3: self.partial}[TYPES[str(kind)]]())
        df, terms = self.problem.df_total - len(self.solution.estimable), len(rows)
        rows.append(AnovaRow("Residuals", self.solution.sse, UNDEFINED._replace(df=df)))
        if total:
            df = sum(row.test.df or 0 for row in rows)
            rows.append(AnovaRow("Total", self.problem.baseline, UNDEFINED._replace(df=df)))
        degrees = [row.test.df_residual or math.nan for row in rows]
        own_degrees = {"df_residual": degrees} if self.wald.covariance.satterthwaite else {}
        return {
            "term": [row.term for row in rows],
            "df": [row.test.df for row in rows],
            "sum_sq": [math.nan if row.test.df is None else rounded(row.squares) for row in rows],
            "mean_sq": [rounded(row.squares, row.test.df or 0) for row in rows],
            "statistic": [row.test.statistic for row in rows],
            "p_value": [row.test.p_value for row in rows],
            "partial_eta_sq": [
                rounded(row.squares, row.squares + self.solution.sse)
                if row.test.df and place < terms
                else math.nan
                for place, row in enumerate(rows)
            ],
            **own_degrees,
        }

    def sequential(self) -> Iterator[AnovaRow]:
        """Each term after those before it: R's anova. W is triangular, so its directions are coordinates."""
        order = [place for _, places in self.terms for place in places]
        if order == sorted(order):
            return (self._row(term, [self._axes(places)]) for term, places in self.terms)
        # The powers of a `poly` may lie apart, as in poly(x, 2) * (a + b).
        turned = spanned(self.solution.r_inverse, order[::-1])[:, ::-1]
        return (self._row(term, [turned[:, list(map(order.index, places))]]) for term, places in self.terms)

    def marginal(self) -> Iterator[AnovaRow]:
        """Each term after all that do not contain it: car's Anova of type II."""
        for term in self.problem.design.tested_terms[self.problem.design.intercept :]:
            yield self._row(term, *(self._by_columns(term) if self._is_plain else self._by_spans(term)))

    def partial(self) -> list[AnovaRow]:
        """Each term after all the others, in sum-to-zero contrasts: car's Anova of type III.

        A term that is part of an interaction is an average over its cells. An empty one leaves it undefined.
        """
        problem, terms = self.problem, self.problem.design.tested_terms
        coded = [(term, column) for term in terms for column in self._sum_coded(term)]
        forms = [column for _, column in coded]
        whitening = orthogonalize(problem.sums.between(forms), replace(problem.rank_rule, forms=forms))
        coordinates, rows = self._coordinates(problem.sums, forms), []
        for term in terms:
            places = [j for j, (owner, _) in enumerate(coded) if owner is term]
            is_margin = any(set(term.pieces) < set(other.pieces) for other in terms)
            if self._is_plain and not is_margin and term.pieces:
                factors, _ = self._by_columns(term)
            elif whitening.aliases:
                order = [*(j for j in range(len(forms)) if j not in places), *places]
                chosen = [forms[j] for j in order]
                last = orthogonalize(problem.sums.between(chosen), replace(problem.rank_rule, forms=chosen))
                last_places = [i for i, j in enumerate(last.estimable) if order[j] in places]
                factors = [*self._coordinates(problem.sums, chosen), last.r_inverse[:, last_places]]
            else:
                factors = [*coordinates, whitening.r_inverse, spanned(whitening.r_inverse, places[::-1])]
            if factors[-1].shape[1] < len(places) and is_margin:
                rows.append(AnovaRow(term.name, Fraction(0), UNDEFINED))
            else:
                rows.append(self._row(term, factors))
        if undefined := [row.term for row in rows if row.test.df is None]:
            warn(Message("inference.warning.anova_inestimable", terms=listed(undefined)))
        return rows

    def _sum_coded(self, term: Term) -> Iterator[Form]:
        """A term's columns, with each level set against the reference in place of standing alone."""
        levels = self.problem.levels
        for column in self.problem.columns:
            if column.term.tested is term:
                choices = [
                    [(name, level, 1)]
                    if name in term.full
                    else [(name, level, 1), (name, levels[name][0], -1)]
                    for name, level in column.levels.items()
                ]
                yield {
                    label: c * math.prod(sign for *_, sign in cell)
                    for cell in product(*choices)
                    for label, c in form(
                        column.term.polynomial, {name: level for name, level, _ in cell}
                    ).items()
                }

    def _by_columns(self, term: Term) -> tuple[list[Exact], int]:
        """The directions that the terms above one add, then its own; and the count of the first."""
        above = [i for other, at in self.terms if set(term.pieces) < set(other.pieces) for i in at]
        places = [i for other, at in self.terms if other is term for i in at]
        return [spanned(self.solution.r_inverse, above[::-1] + places[::-1])], len(above)

    def _by_spans(self, term: Term) -> tuple[list[Exact], int]:
        """As `_by_columns`, where the order of the terms has decided which of them got a shared column."""
        problem = self.problem
        above = [other for other in problem.design.tested_terms if set(term.pieces) < set(other.pieces)]
        others = [other for other in problem.design.tested_terms if other is not term and other not in above]
        runs = [
            [column for member in run for column in self._span(member)] for run in (others, [term], above)
        ]
        forms = [column for run in runs for column in run]
        whitening = orthogonalize(problem.sums.between(forms), replace(problem.rank_rule, forms=forms))
        start, end = (sum(j < len(runs[0]) + more for j in whitening.estimable) for more in (0, len(runs[1])))
        root = whitening.r_inverse[:, [*range(end, len(whitening.estimable)), *range(start, end)]]
        return [*self._coordinates(problem.sums, forms), root], len(whitening.estimable) - end

    def _span(self, term: Term) -> list[Form]:
        """A term's columns for every level that occurs, the reference too."""
        labels = self.problem.sums.left
        cells = sorted({cell for cell, _ in labels if tuple(name for name, _ in cell) == term.factors})
        polynomials = [
            polynomial.polynomial for polynomial in self.problem.design.terms if polynomial.tested is term
        ]
        return [
            {Label(cell, monomial): c for monomial, c in polynomial.items()}
            for polynomial in polynomials
            for cell in cells
        ]

    def _coordinates(self, sums: Sums, forms: Sequence[Form]) -> tuple[Exact, Exact]:
        """The coordinates of some columns along the orthonormal ones of the fit, as two factors."""
        kept = [self.problem.forms[j] for j in self.solution.estimable]
        return self.solution.r_inverse.T, sums.between(kept, forms)

    def against(self, inner: Solution, theirs: Sequence[Form], sums: Sums) -> Test | None:
        """The test that the terms which a smaller fit lacks add nothing. Returns None if that fit is not
        nested.

        `theirs` are its kept columns, and `sums` has their products with ours.
        """
        # The smaller fit's orthonormal columns in our coordinates. They keep their length if we span them.
        root, products = self._coordinates(sums, theirs)
        inside, ours = root @ (products @ inner.r_inverse), self.solution.estimable
        count = len(ours) - len(theirs)
        if count <= 0 or abs(squared(inside) - len(theirs)) > Fraction(1, 10**12):
            return None
        if self.wald.covariance.is_classical:
            return self._classical(inner.sse - self.solution.sse, count)
        outside = Exact.identity(len(ours)) - inside @ inside.T
        directions = outside @ orthogonalize(outside, lambda v, size: 10**9 * size < squared(v)).r_inverse
        return self.wald.along(self.theta @ directions, directions)

    @cached_property
    def _spread(self) -> Exact:
        """The Gram matrix of the kept columns and y, centred unless the model has no constant."""
        gram = self.problem.gram.among([*self.solution.estimable, -1])
        return gram - gram[:, :1] @ gram[:1] * (1 / gram.at(0, 0)) if self.problem.design.intercept else gram

    def inflation(self) -> Iterator[tuple[str, int, float]]:
        """Each term's columns and generalised VIF, det(S_term)·det((S⁻¹)_term): car's vif."""
        for term, places in self.terms:
            rows = self.solution.r_inverse[places]
            both = self._spread.among(places) @ (rows @ rows.T)
            determinant = int(to_flint(both.numerators).det())
            yield term.name, len(places), rounded(Fraction(determinant), both.denominator ** len(places))


def axes(size: int, places: Sequence[int]) -> Exact:
    """The unit vectors along some of `size` axes, as columns."""
    matrix = np.zeros((size, len(places)), dtype=object)
    matrix[places, range(len(places))] = 1
    return Exact(matrix)


def spanned(root: Exact, places: list[int]) -> Exact:
    """Gram–Schmidt on some rows of a triangular W, in order. From its last row up, that gives the axes."""
    size = root.shape[0]
    count = sum(1 for _ in takewhile(lambda pair: sum(pair) == size - 1, enumerate(places)))
    if count == len(places):
        return axes(size, places)
    rows = root[places[count:]] * Exact((np.arange(size) < size - count).astype(object))
    return Exact.hstack(axes(size, places[:count]), rows.T @ orthogonalize(rows @ rows.T).r_inverse)
