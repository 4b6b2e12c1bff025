"""Checks of the estimators' own settings, which are made before any row is read."""

from numbers import Real
from typing import Any

import numpy as np

from sumsq.estimators.ols import SquaredErrors
from sumsq.estimators.result import Objective
from sumsq.messages import SumsqError, Text, quoted


def numbers(name: str, given: Any, remedy: Text, low: float, high: float) -> list[float]:
    """Read an option that is one number or several, each strictly between two bounds. Repeats are dropped."""
    values = np.array(given, dtype=object).ravel().tolist()
    for value in values or [given]:
        if isinstance(value, bool) or not isinstance(value, Real) or not low < float(value) < high:
            raise SumsqError.of(
                "options.number", name=name, count=len(values) or 1, value=quoted(str(value)), remedy=remedy
            )
    return list(dict.fromkeys(float(value) + 0.0 for value in values))


def least_squares(subject_to: Any) -> Objective:
    """The objective of `ols`, under any constraints."""
    texts = [] if subject_to is None else [subject_to] if isinstance(subject_to, str) else subject_to
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        raise SumsqError.of("objectives.subject_to", value=quoted(repr(subject_to)))
    if not texts:
        return SquaredErrors()
    from sumsq.estimators.constrained import ConstrainedSquares

    return ConstrainedSquares(tuple(texts))
