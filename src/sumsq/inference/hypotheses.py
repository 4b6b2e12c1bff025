"""Wald tests of linear hypotheses, for every estimator that has a covariance.

In whitened coordinates θ = W⁻¹β the covariance is the meat. Every test is of how far θ reaches along some
orthonormal directions.
"""

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce

import numpy as np

from sumsq.exact import Exact, rounded
from sumsq.exact.rational import to_flint
from sumsq.formula import Relation, relations, same_name
from sumsq.inference.distributions import Test, f_test
from sumsq.inference.scores import Bread
from sumsq.inference.vcov.covariance import Covariance
from sumsq.messages import SumsqError, Unavailable, quoted
from sumsq.regression.problem import Problem
from sumsq.solve.normal.orthogonalize import orthogonalize


@dataclass(frozen=True, eq=False)
class Wald:
    """The F tests of one fit."""

    names: Sequence[str]
    beta: Exact
    covariance: Covariance
    perfect: bool  # whether the fit is, which leaves no noise to test against

    def along(self, distance: Exact, *factors: Exact, given: int = 0) -> Test:
        """F = d'·C⁻¹·d / q, less what the first `given` directions have of it.

        The directions are the product of the factors, which classical errors do not need.
        F is undefined if C is singular, as with fewer clusters than restrictions. Where the estimate of C has
        degrees of freedom η of its own, as under CR2, q·F is Hotelling's T²: clubSandwich's HTZ.
        """
        covariance, count = self.covariance, distance.shape[0] - given
        meat, df = covariance.meat, covariance.least_df
        has_few_clusters = len(covariance.clusters) == 1 and covariance.clusters[0] < count
        if isinstance(meat, Unavailable) or not count or self.perfect or has_few_clusters:
            return f_test(math.nan, count, df)
        if isinstance(meat, Fraction):
            return f_test(rounded(squared(distance[given:]), meat * count), count, df)
        floor = max(max(meat.diagonal().fractions()) / 10**18, covariance.floor)
        directions = reduce(lambda right, left: left @ right, reversed(factors))
        if covariance.overlap:  # two ways of clustering may cancel, and leave just their rounding
            sure = directions.T @ covariance.least_meat @ directions
            if orthogonalize(sure, lambda v, size: size <= floor * squared(v)).aliases:
                return f_test(math.nan, count, df)
        whitening = orthogonalize(covariance.along(directions), lambda v, size: size <= floor * squared(v))
        if whitening.aliases:
            return f_test(math.nan, count, df)
        tested = whitening.r_inverse[:, given:]
        statistic = rounded(squared(distance @ tested), count)
        if not covariance.satterthwaite:
            return f_test(statistic, count, df)
        degrees = covariance.degrees(directions @ tested)
        denominator_df = degrees - count + 1
        return (
            f_test(statistic * (denominator_df / degrees), count, denominator_df)
            if denominator_df > 0
            else f_test(math.nan, count, math.nan)
        )

    def relations(self, relations: Sequence[Relation]) -> Test:
        """The test that R·β = c: car's linearHypothesis.

        A restriction that follows from the others is not counted.
        """
        bread = self.covariance.require().bread
        place = {j: i for i, j in enumerate(bread.estimable)}
        rows = np.zeros((len(relations), len(place) + 1), dtype=object)
        for row, (weights, symbol, constant, text) in zip(rows, relations, strict=True):
            if symbol != "=":
                raise SumsqError.of("inference.inequality", text=quoted(text))
            for j, weight in weights.items():
                if j not in place:
                    raise SumsqError.of("fit.untestable", term=quoted(self.names[j]))
                row[place[j]] = weight
            row[-1] = constant
        both = Exact.of(rows)
        matrix, constants = both[:, :-1], both[:, -1]
        if to_flint(both.numerators).rank() > to_flint(matrix.numerators).rank():
            raise SumsqError.of("inference.contradiction")
        whitened, sizes = matrix @ bread.r_inverse, matrix * matrix @ Exact.of(bread.variances)
        noise = variance_noise(bread)
        turn = orthogonalize(
            whitened @ whitened.T, lambda v, size: size <= noise * (v * v @ sizes).at()
        ).r_inverse
        distance = (matrix @ self.beta[list(place)] - constants) @ turn
        return self.along(distance, whitened.T, turn)


def equations(texts: Sequence[str], problem: Problem, aliased: Container[int]) -> list[Relation]:
    """Relations in which the name of a whole term, such as a category, stands for each of its columns."""
    count, terms = len(problem.names), dict[str, list[int]]()
    for j, column in enumerate(problem.columns):
        is_contrast = column.term.is_effect and not column.levels  # between the cohorts of sunab
        if not is_contrast and (name := column.term.tested.name) not in problem.names:
            terms.setdefault(name, []).append(j)
    names, members, expanded = [*problem.names, *terms], list(terms.values()), []
    # A spline's name has commas and equals signs, so it is looked for whole, however it is spaced.
    places = (same_name(text, list(terms)) if isinstance(text, str) else None for text in texts)
    texts = [text if j is None else names[count + j] for text, j in zip(texts, places, strict=True)]
    for relation in relations(texts, names):
        weights = dict(relation.weights)
        whole = [(members[j - count], weights.pop(j)) for j in relation.weights if j >= count]
        if len(whole) > 1:
            raise SumsqError.of("inference.two_groups", text=quoted(relation.text))
        if not whole:
            expanded.append(relation)
        for columns, weight in whole:
            for j in [j for j in columns if j not in aliased] or columns:
                expanded.append(relation._replace(weights=weights | {j: weights.get(j, 0) + weight}))
    problem.check_reported(j for relation in expanded for j in relation.weights)
    return expanded


def squared(values: Exact) -> Fraction:
    """The sum of the squares of some values."""
    return (values * values).sum().at()


def variance_noise(bread: Bread) -> Fraction:
    """What W's error may leave of a variance that is truly zero, relative to its coefficients' variances.

    A constraint fixes a combination of the coefficients, and W then misses it only by that error. The factor
    allows for the coefficients' variances having shrunk under the constraints.
    """
    return (2**32 * bread.whitening_error) ** 2
