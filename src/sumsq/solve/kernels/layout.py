"""What the compiled sweep and its callers agree on."""

from enum import IntEnum

# The rows of the table of figures. The first four have a column for each term.
ESTIMATES, ERRORS, T_VALUES = 0, 1, 2
SPREADS = 3  # the roots of the diagonal of (X'X)⁻¹, roughly
OVERALL = 4  # SSE, σ and R², and then the degrees of freedom
FREE = 5  # 1 for each term that is not held at zero


class Certified(IntEnum):
    """The figures of a short problem whose error bounds are within a rounding."""

    NOTHING = 0
    ESTIMATES = 1  # and that no term is aliased
    ALL = 2
