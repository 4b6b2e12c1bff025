"""`active_floats`, compiled: its operations on vectors as loops, and the rest as it stands."""

from collections.abc import Callable
from typing import Any

from numba.extending import overload

from sumsq.native import Floats1, Floats2, Ints1, Ints2, Mask1, entry
from sumsq.native.compiler import OPTIONS, inner
from sumsq.solve.quadratic import active_floats


def looped(loop: Callable[..., Any]) -> None:
    """Compile this in place of the function of the same name."""
    overload(getattr(active_floats, loop.__name__), jit_options=OPTIONS, strict=False)(lambda *_: loop)


@looped
def subtract(target: Floats1, factor: float, source: Floats1) -> None:
    for k in range(len(target)):
        target[k] -= factor * source[k]


@looped
def less_product(start: float, left: Floats1, right: Floats1) -> float:
    for k in range(len(left)):
        start -= left[k] * right[k]
    return start


@looped
def subtract_rows(target: Floats1, factors: Floats1, matrix: Floats2, rows: Ints1, first: int) -> None:
    whole = len(rows) // 4 * 4
    for m in range(0, whole, 4):
        a, b, c, d = factors[m], factors[m + 1], factors[m + 2], factors[m + 3]
        s, t = matrix[rows[m], first:], matrix[rows[m + 1], first:]
        u, v = matrix[rows[m + 2], first:], matrix[rows[m + 3], first:]
        for k in range(len(target)):
            target[k] = target[k] - a * s[k] - b * t[k] - c * u[k] - d * v[k]
    for m in range(whole, len(rows)):
        active_floats.subtract(target, factors[m], matrix[rows[m], first:])


@looped
def rotate(upper: Floats1, lower: Floats1, cos: float, sin: float) -> None:
    for k in range(len(upper)):
        upper[k], lower[k] = cos * upper[k] + sin * lower[k], cos * lower[k] - sin * upper[k]


@looped
def close_up(values: Floats1) -> None:
    for k in range(len(values) - 1):
        values[k] = values[k + 1]


for name in ("forward", "backward", "factorise", "admit", "dismiss", "advance", "follow"):
    inner(getattr(active_floats, name))


@entry
def follow(
    matrix: Floats2, right: Floats1, costs: Floats2, ridges: Floats2, positive: Mask1, steps: int,
    x: Floats1, points: Floats2, converged: Mask1, factor: Floats2, vectors: Floats2, indices: Ints2,
) -> None:  # fmt: skip
    active_floats.follow(
        matrix, right, costs, ridges, positive, steps, x, points, converged, factor, vectors, indices
    )
