"""Vectors of numbers in twice the precision of float64, each with a bound on its error.

A ball is (high, low, radius): the true value lies within `radius` of high + low, and `high` is that sum
rounded. No operation can fail. One that overflows, or divides by a ball that reaches zero, gives a radius of
NaN or infinity, and such a ball never settles.
"""

from typing import Any, TypeAlias

from sumsq.exact import balls
from sumsq.exact.balls import ROUNDOFF, TINY
from sumsq.native.compiler import inner
from sumsq.sums.kernels.vectors import absolute, fused, like, negated, provided, sqrt

Ball: TypeAlias = tuple[Any, Any, Any]

two_sum: Any = inner(balls.two_sum)


@inner
def exactly(value: Any) -> Ball:
    return value, like(value, 0.0), like(value, 0.0)


@inner
def normal(high: Any, rest: Any, radius: Any) -> Ball:
    """A ball from a value and a much smaller correction (Dekker)."""
    total = high + rest
    return total, rest - (total - high), radius


@inner
def opposite(a: Ball) -> Ball:
    return negated(a[0]), negated(a[1]), a[2]


@inner
def add(a: Ball, b: Ball) -> Ball:
    high, lost = two_sum(a[0], b[0])
    high, low = two_sum(high, lost + (a[1] + b[1]))
    return high, low, fused(like(high, ROUNDOFF), absolute(a[0]) + absolute(b[0]), a[2] + b[2])


@inner
def multiply(a: Ball, b: Ball) -> Ball:
    high = a[0] * b[0]
    rest = fused(a[0], b[1], fused(a[1], b[0], fused(a[0], b[0], negated(high))))
    rounding = fused(like(high, ROUNDOFF), absolute(high), like(high, TINY))
    return normal(high, rest, fused(absolute(a[0]), b[2], fused(absolute(b[0]) + b[2], a[2], rounding)))


@inner
def spread(a: Ball) -> Any:
    """A bound on the relative error of the reciprocal, and so of the root, of a positive ball."""
    return provided(a[2] / (a[0] - a[2]), a[2] + a[2], a[0]) + like(a[0], ROUNDOFF)


@inner
def reciprocal(a: Ball) -> Ball:
    """The reciprocal of a positive ball, by one step of Newton's method."""
    one = like(a[0], 1.0)
    first = one / a[0]
    step = first * (fused(negated(first), a[0], one) - first * a[1])
    return normal(first, step, fused(first, spread(a), like(one, TINY)))


@inner
def root(a: Ball) -> Ball:
    """The square root of a positive ball, by one step of Newton's method."""
    first = sqrt(a[0])
    return normal(first, (fused(negated(first), first, a[0]) + a[1]) / (first + first), first * spread(a))


@inner
def nearest(a: Ball) -> Any:
    """The nearest float64 if that is sure, else NaN. Doubling a radius makes up for its own rounding."""
    reach = a[2] + a[2]
    width = (a[0] + (a[1] + reach)) - (a[0] + (a[1] - reach))
    return provided(a[0], width, like(width, 5e-324))
