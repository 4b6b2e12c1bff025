"""Which route solves a least-squares problem. All give the same bits, so only their speed decides.

| Problem | Route | Module |
|---|---|---|
| Short arrays, once the kernels are loaded | One compiled sweep in pairs of float64 | `normal.short` |
| Many problems with the same terms | That sweep for all, then integers for those left open | `batched` |
| Many responses on the same rows | One inverse for all | `normal.responses` |
| Few terms | Exact, by sweeping or by FLINT | `normal.rational` |
| More | A rough inverse, with bounds in Python's integers | `normal.enclose` |
| Many | The same, with bounds in planes of digits | `normal.refinement` |
| A term may be aliased, or float64 cannot invert | Gram–Schmidt, and its W | `normal.orthogonalize` |

Each threshold is where two routes took the same time on one thread.
"""

from enum import Enum, auto

MAX_EXACT_TERMS = 6  # up to which an exact inverse is quicker than bounds
MAX_SWEEP_WORK = 8000  # terms² × bits of the sums, up to which Python's integers invert sooner than FLINT
MAX_INTEGER_TERMS = 16  # up to which bounds are quicker in Python's integers than in planes of digits
MIN_PLANES_COLUMNS = 24  # from which W is found sooner in planes of digits than by Gram–Schmidt

MAX_PAIRED_TERMS = 128  # of the sweep in pairs of float64. Its bounds then grow too wide to settle a figure.
MAX_PAIRED_POWERS = 10  # and likewise of a polynomial, whose columns are far more alike
MAX_SHORT_CELLS = 1 << 17  # of short arrays. Beyond them the sums are most of a fit, and threads share those.
MAX_BATCHED_INTEGER_TERMS = 10  # up to which sweeping a stack in integers beats solving each problem alone
MAX_EXACT_INVERSE_TERMS = 24  # up to which an exact inverse is short enough to multiply each response by
QUICK_INVERSE_TERMS = 8  # up to which an exact inverse is as quick as W·W'


class Route(Enum):
    """A way to solve one problem from its Gram matrix."""

    EXACT = auto()
    BOUNDS_IN_INTEGERS = auto()
    BOUNDS_IN_PLANES = auto()


def route_for(terms: int) -> Route:
    """The quickest route for so many terms."""
    if terms <= MAX_EXACT_TERMS:
        return Route.EXACT
    return Route.BOUNDS_IN_INTEGERS if terms <= MAX_INTEGER_TERMS else Route.BOUNDS_IN_PLANES


def are_short(rows: int, terms: int) -> bool:
    """Whether arrays of this shape should first try the single compiled sweep."""
    return 0 < terms <= min(rows, MAX_PAIRED_TERMS) and rows * terms <= MAX_SHORT_CELLS


def share_an_inverse(rows: int, terms: int, responses: int) -> bool:
    """Whether one inverse for all of some responses is quicker than a fit for each.

    Sharing costs about four fits, and more for many terms. For many rows, a fit's compiled sums gain on it.
    """
    return responses >= max(4 + terms // 4, min(rows // 1000, 32))
