"""A response that is a logarithm, and the way back to its original scale."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from sumsq.columns import Floats
from sumsq.formula import Design
from sumsq.formula.algebra import affine
from sumsq.messages import SumsqError, check_choice, quoted

SCALES = ("model", "original")


class Logarithm(NamedTuple):
    """A response of the form log(factor·y + shift)."""

    function: Callable[[Floats], Floats]
    base: float  # the natural logarithm of its base
    shift: float = 0.0
    factor: float = 1.0

    def forward(self, y: Floats) -> Floats:
        return self.function(self.factor * y + (0 if self.function is np.log1p else self.shift))

    def undone(self, power: Floats) -> Floats:
        """y, given the base to the power of the response."""
        return (power - self.shift) / self.factor


LOGARITHMS: Mapping[str, Logarithm] = {
    "log": Logarithm(np.log, 1.0),
    "log10": Logarithm(np.log10, float(np.log(10))),
    "log2": Logarithm(np.log2, float(np.log(2))),
    "log1p": Logarithm(np.log1p, 1.0, 1.0),
}


def logarithm(design: Design) -> Logarithm | None:
    return LOGARITHMS.get(design.response.text) if design.response.kind == "call" else None


def original_scale(design: Design, scale: str) -> Logarithm:
    """The logarithm to undo, down to the column inside it: wage for log(wage + 1) or log(wage/1000)."""
    check_choice("scale", scale, SCALES)
    if (log := logarithm(design)) is None:
        raise SumsqError.of("fit.no_logarithm", response=quoted(design.response_name))
    line = affine(design.response.children[0])
    if line is None or line == (1, 0):
        return log
    return Logarithm(np.log if log.shift else log.function, log.base, log.shift + line[1], line[0])
