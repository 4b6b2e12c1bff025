"""Least squares in Fractions, by the textbook. It shares no code with sumsq."""

from decimal import Decimal, localcontext
from fractions import Fraction
from typing import NamedTuple

import numpy as np


class Truth(NamedTuple):
    beta: list
    sse: Fraction
    inverse: list  # (X'WX)⁻¹
    residuals: list

    @property
    def coef(self):
        return [float(b) for b in self.beta]

    @property
    def se(self):
        variance = self.sse / (len(self.residuals) - len(self.beta))
        return [root(variance * row[j]) for j, row in enumerate(self.inverse)]


def fractions(values):
    return [Fraction(v) for v in (values.tolist() if isinstance(values, np.ndarray) else values)]


def root(value):
    """The float64 nearest to a square root."""
    with localcontext(prec=200):
        return float((Decimal(value.numerator) / Decimal(value.denominator)).sqrt())


def invert(matrix):
    """Gauss–Jordan, for a positive definite matrix."""
    size = len(matrix)
    rows = [[*row, *(Fraction(i == j) for j in range(size))] for i, row in enumerate(matrix)]
    for j in range(size):
        rows[j] = [v / rows[j][j] for v in rows[j]]
        for i in range(size):
            if i != j:
                rows[i] = [v - rows[i][j] * p for v, p in zip(rows[i], rows[j], strict=True)]
    return [row[size:] for row in rows]


def least_squares(columns, y, weights=None, intercept=True):
    y = fractions(y)
    w = [1] * len(y) if weights is None else fractions(weights)
    columns = [[Fraction(1)] * len(y)] * intercept + [fractions(column) for column in columns]

    def dot(a, b):
        return sum(p * q * r for p, q, r in zip(a, b, w, strict=True))

    inverse = invert([[dot(a, b) for b in columns] for a in columns])
    right = [dot(column, y) for column in columns]
    beta = [sum(a * b for a, b in zip(row, right, strict=True)) for row in inverse]
    residuals = [y[i] - sum(b * c[i] for b, c in zip(beta, columns, strict=True)) for i in range(len(y))]
    return Truth(beta, dot(residuals, residuals), inverse, residuals)


def assert_exact(fit, truth):
    assert np.asarray(fit.coef).tolist() == truth.coef
    assert np.asarray(fit.se).tolist() == truth.se
    assert fit.sse == float(truth.sse)
