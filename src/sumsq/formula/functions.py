"""The functions of a formula that act on each row by itself: value, derivative and domain."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from sumsq.columns import Floats
from sumsq.messages import Message


class Function(NamedTuple):
    """`derivative` is given one argument and the value, and is with respect to that argument."""

    value: Callable[..., Floats]
    derivative: Callable[[Floats, Floats], Any]
    domain: Message | None = None
    chooses: bool = False  # among two or more arguments, which share the derivative where they tie


POSITIVE = Message("formula.above", bound=0)

FUNCTIONS: Mapping[str, Function] = {
    "log": Function(np.log, lambda x, _: 1 / x, POSITIVE),
    "log10": Function(np.log10, lambda x, _: 1 / (x * np.log(10)), POSITIVE),
    "log2": Function(np.log2, lambda x, _: 1 / (x * np.log(2)), POSITIVE),
    "log1p": Function(np.log1p, lambda x, _: 1 / (1 + x), Message("formula.above", bound=-1)),
    "exp": Function(np.exp, lambda _, y: y),
    "expm1": Function(np.expm1, lambda x, _: np.exp(x)),
    "sqrt": Function(np.sqrt, lambda _, y: 0.5 / y, Message("formula.at_least", bound=0)),
    "abs": Function(np.abs, lambda x, _: np.sign(x)),
    "sin": Function(np.sin, lambda x, _: np.cos(x)),
    "cos": Function(np.cos, lambda x, _: -np.sin(x)),
    "atan": Function(np.arctan, lambda x, _: 1 / (1 + x * x)),
    "sinh": Function(np.sinh, lambda x, _: np.cosh(x)),
    "asinh": Function(np.arcsinh, lambda x, _: 1 / np.hypot(1, x)),
    "pmin": Function(lambda *xs: reduce(np.minimum, xs), lambda x, y: 1.0 * (x == y), chooses=True),
    "pmax": Function(lambda *xs: reduce(np.maximum, xs), lambda x, y: 1.0 * (x == y), chooses=True),
    # What `sigma=` makes its weights with.
    "precision": Function(lambda s: np.where(s > 0, 1 / (s * s), np.nan), lambda s, y: -2 * y / s),
    # |f'(y)| for an expression f of one column, which takes them to its scale. `Evaluator` works it out.
    "steepness": Function(np.abs, lambda x, _: np.nan * x),
}
TRANSFORMS = ("scale", "center", "ns", "bs", "cut")  # which may learn from the rows
SHIFTS = ("lag", "lead", "diff")
TERM_MAKERS = ("C", "factor", "i", "sunab", "poly", "offset")
INTERNAL = ("precision", "steepness")
OFFERED = (*(name for name in FUNCTIONS if name not in INTERNAL), *TRANSFORMS, *SHIFTS, "I", *TERM_MAKERS)
KNOWN = frozenset((*OFFERED, *INTERNAL, "cbind", "is.na", "seq"))

# Names that stand for a number, unless a column has them.
CONSTANTS: Mapping[str, float] = {
    **dict.fromkeys(("TRUE", "True", "true"), 1.0),
    **dict.fromkeys(("FALSE", "False", "false"), 0.0),
    **dict.fromkeys(("pi", "np.pi", "math.pi"), np.pi),
    **dict.fromkeys(("Inf", "np.inf", "math.inf"), np.inf),
}
