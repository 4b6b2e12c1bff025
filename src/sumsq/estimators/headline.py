"""What a fit can tell before it has a whole result."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Protocol

from sumsq.columns import Floats
from sumsq.inference.coefficients import Tested


class Headline(Protocol):
    """The figures that are read most. A `Result` has them, and a short fit has them before it has one."""

    @property
    def names(self) -> Sequence[str]: ...

    @property
    def n_dummies(self) -> int: ...
    @property
    def n(self) -> int: ...

    @property
    def estimates(self) -> Floats: ...

    @property
    def coefficients(self) -> Tested: ...

    @property
    def sse(self) -> Fraction: ...

    @property
    def r2(self) -> float: ...
