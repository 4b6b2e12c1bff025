"""Least squares on short arrays: the usual figures at once, and the whole result when it is asked for."""

from collections.abc import Callable
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sumsq.columns import Floats
from sumsq.estimators.pipeline import solved
from sumsq.estimators.result import Result
from sumsq.estimators.settings import least_squares
from sumsq.inference.coefficients import Tested
from sumsq.inference.vcov.covariance import Choice
from sumsq.passes import Data, first_pass
from sumsq.regression.inputs import bound
from sumsq.regression.options import ModelOptions, Options
from sumsq.solve.kernels.layout import Certified
from sumsq.solve.normal import short
from sumsq.sources.in_memory.matrix import numbered

NON_NEGATIVE = ". >= 0"
PLAIN_ARRAYS = frozenset(["x", "y", "intercept", "weights"])  # any other option takes the long way


class Arrays(NamedTuple):
    """A fit as its caller states it."""

    x: Any
    y: Any
    intercept: bool
    weights: Any
    positive: bool  # whether it is subject to NON_NEGATIVE


class ShortFit(Tested):
    """The `Headline` of a fit that has nothing to warn of. `staged` makes the rest, from copies."""

    n_dummies = 0

    def __init__(self, figures: short.Rounded, staged: Callable[..., Result], given: Arrays) -> None:
        x, y, intercept, weights, positive = given
        weights, shape = None if weights is None else weights.copy(), figures.shape
        self._staged, self._given = staged, Arrays(x.copy(), y.copy(), intercept, weights, positive)
        self._figures, slopes = figures, numbered(shape.terms - shape.centred)
        self._sse, self.sigma, self.r2 = figures.sse_sigma_r2
        self.n, self.estimates, self.positive = len(y), figures.estimates, positive
        self.names = ("Intercept", *slopes) if shape.centred else slopes

    @cached_property
    def result(self) -> Result:
        return self._staged(self._given)

    @property
    def errors(self) -> Floats:
        return self._figures.errors

    @property
    def t(self) -> Floats:
        return self._figures.t

    @property
    def df(self) -> int:
        return self.n - len(self.names)

    @property
    def coefficients(self) -> Tested:
        return self.result.coefficients if self.positive else self

    @property
    def sse(self) -> Fraction:
        return Fraction(self._sse)


def attempt(options: ModelOptions, subject_to: Any) -> ShortFit | None:
    """The short fit that a call of `ols` asks for. Returns None if it needs every stage."""
    is_positive = isinstance(subject_to, str) and subject_to == NON_NEGATIVE
    if not (options.keys() <= PLAIN_ARRAYS and (is_positive or subject_to is None)):
        return None
    intercept, weights = options.get("intercept", True), options.get("weights")
    given = Arrays(options.get("x"), options.get("y"), intercept, weights, is_positive)
    figures = settled(given)
    return ShortFit(figures, staged, given) if figures else None


def staged(given: Arrays) -> Result:
    """The same fit, through every stage."""
    options = Options(x=given.x, y=given.y, intercept=given.intercept, weights=given.weights)
    return quietly(options, given.positive)


def quietly(options: Options, positive: bool) -> Result:
    """Plain or non-negative least squares, with no warnings."""
    objective, rows = least_squares(NON_NEGATIVE if positive else None), Data.of(*bound(options))
    (result,) = solved(objective, first_pass(rows), rows, Choice())
    return result


def settled(given: Arrays) -> short.Rounded | None:
    """The figures of a short fit.

    Returns None if these are not short arrays of plain numbers, or some figure is left open.
    """
    x, y, intercept, weights, positive = given
    shape: tuple[int, ...] = x.shape if type(x) is np.ndarray else (len(x),) if type(x) is list else ()
    if len(shape) not in (1, 2):
        return None
    n, predictors = shape[0], shape[1] if len(shape) == 2 else 1
    if not predictors or not short.is_short(n, predictors + bool(intercept)):
        return None
    matrix, others = short.floats(x), short.vectors((y,) if weights is None else (y, weights), n)
    if matrix is None or others is None or (weights is not None and not others[-1].min() > 0):
        return None
    columns = [*matrix.T, *others] if len(shape) == 2 else [matrix, *others]
    figures = short.linear(predictors, bool(intercept), weights is not None).settle(columns, bool(positive))
    return figures if figures and figures.certified == Certified.ALL else None
