"""An active-set method for a convex quadratic with kinks at zero:

    minimise  x'Hx/2 − g'x + Σ cost_j·|x_j|,   with x_j ≥ 0 where `positive`.

That is the lasso, and it is the dual of least squares under constraints. Once the signs are known, what is
left is a linear system. So the method solves for the signs it has, stops where an entry would cross zero,
and lets in the entries that are pulled harder than they cost. Each round lowers the objective, so no set of
signs comes back. `rough` finds the signs in float64, and `descend` makes sure of them in rationals.
"""

import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from sumsq.columns import BigInts, Floats, Ints, Mask
from sumsq.exact import Exact, root_scale
from sumsq.native import Library
from sumsq.solve.normal.orthogonalize import orthogonalize
from sumsq.solve.quadratic.active_floats import follow
from sumsq.solve.quadratic.hessian import Hessian, scaled, two_to
from sumsq.sums.engine import ready

KERNEL = Library("sumsq.solve.quadratic.active_kernel")
GRADIENT_NOISE = Fraction(1, 2**135)  # what a precise solve may leave in a gradient, relative to √(x'Hx)
LARGEST = 1e150  # float64 stands in for anything larger with this, so that products stay finite
MAX_STEPS = 50  # for each unknown, before the method gives up; it seldom takes 2


class Unbounded(Exception):
    """The objective falls for ever along a ray in these unknowns."""

    def __init__(self, among: Ints) -> None:
        self.among: list[int] = among.tolist()


class Minimum(NamedTuple):
    x: Exact
    converged: bool


def rough(
    matrix: Floats, right: Floats, costs: Floats, ridges: Floats, positive: Mask, start: Floats
) -> tuple[Floats, Mask]:
    """In float64, the minimum for each row of costs and of ridges, and whether it was reached.

    The matrix must be scaled so that its diagonal is near 1.
    """
    size = len(start)
    points, converged = np.zeros(costs.shape), np.zeros(len(costs), bool)
    given = *map(np.ascontiguousarray, (matrix, right, costs, ridges, positive)), MAX_STEPS * (size + 1)
    room = np.empty((size, size)), np.empty((3, size)), np.empty((2, size), np.int64)
    arguments: tuple[Any, ...] = (*given, start.copy(), points, converged, *room)
    if ready(KERNEL, (len(costs) + size / 2) * size * 1e-5):
        KERNEL.call("follow", *arguments)
    else:
        with np.errstate(all="ignore"):
            follow(*arguments)
    return points, converged


def signs_of(x: Exact) -> Ints:
    return np.sign(x.numerators).astype(np.int64)


def placed(values: Exact, places: Ints, size: int) -> Exact:
    """A vector that is zero elsewhere."""
    numerators: BigInts = np.zeros(size, object)
    numerators[places] = values.numerators
    return Exact(numerators, values.denominator)


def absolute(values: Exact) -> Exact:
    return Exact(np.abs(values.numerators), values.denominator)


def power_of(values: Exact, powers: Ints) -> int:
    """The exponent of a power of two near the largest of values·2^powers."""
    bits = (n.bit_length() + p for n, p in zip(values.numerators, powers.tolist(), strict=True) if n)
    return int(max(bits, default=0)) - values.denominator.bit_length()


def refined(matrix: Hessian, active: Ints, right: Exact) -> Exact | None:
    """Solve by a float64 inverse and exact residuals. Returns None if that inverse is not good enough."""
    powers = matrix.powers[active]
    try:
        inverse = np.linalg.inv(matrix.floats(active, powers))
    except np.linalg.LinAlgError:
        return None
    if not np.abs(inverse).sum(axis=0).max() < 2.0**36:  # or a step would gain too few of 53 bits
        return None
    size = power_of(right, powers)
    change = inverse @ scaled(right, powers - size)
    x, units, goal = Exact.zeros(len(active)), two_to(powers + size), np.abs(change).max() * 2.0**-180
    times = matrix.multiplier(active, active)
    for _ in range(24):  # each gains at least 10 bits
        step = Exact.of_floats(change) * units
        x, right = x + step, right - times(step)
        change = inverse @ scaled(right, powers - size)
        if np.abs(change).max() <= goal:
            return x
    return None


def step_from(x: Exact, matrix: Hessian, active: Ints, right: Exact) -> tuple[Exact, bool]:
    """Find the step to the minimum over the active unknowns, and say whether there is a minimum.

    The step has some 150 bits, however ill-conditioned the matrix. Where that is singular, the step is a
    direction along which nothing curves or rises.
    """
    if solution := refined(matrix, active, right):
        return solution - x, True
    units = matrix.units[active]
    whitening = orthogonalize(matrix.among(active) * units[:, None] * units)
    if not whitening.aliases:
        return whitening.r_inverse @ ((right * units) @ whitening.r_inverse) * units - x, True
    last, alias = max(whitening.aliases.items())
    places = np.array([last, *alias.partners])
    ray = placed((alias.relation * units)[places], places, len(active))
    fall = (ray @ right).at()
    if abs(fall) > (absolute(ray) @ absolute(right)).at() * GRADIENT_NOISE:
        return ray * (1 if fall > 0 else -1), False
    # All points on the line are equally good. The later unknown gives way, as an aliased term does.
    return ray * -int(signs_of(x)[last] or signs_of(right)[last]), False


def descend(matrix: Hessian, right: Exact, cost: Exact, positive: Mask, x: Exact) -> Minimum:
    """Find the minimum in rationals, from any allowed x. Raises Unbounded if there is none."""
    size, signs, kinked = len(positive), signs_of(x), positive | (signs_of(cost) > 0)
    for _ in range(MAX_STEPS * (size + 1)):
        # Move to the minimum for the present signs, but stop where an entry would cross zero.
        if len(active := np.flatnonzero(signs)):
            current, sides = x[active], signs[active]
            step, bounded = step_from(
                current, matrix, active, right[active] - cost[active] * Exact(sides.astype(object))
            )
            closing = (signs_of(step) * sides < 0) & (kinked[active] | (not bounded))
            if not bounded and not closing.any():
                raise Unbounded(active[signs_of(step) != 0])
            moved = current + step
            stopping = closing & (signs_of(moved) * sides <= 0) if bounded else closing
            if stopping.any():
                moved = current + step * min(
                    -current.at(i) / step.at(i) for i in np.flatnonzero(stopping).tolist()
                )
            common = math.gcd(moved.denominator, *moved.numerators)
            x = placed(Exact(moved.numerators // common, moved.denominator // common), active, size)
            signs[active] = np.where(closing | (signs_of(moved) != 0), signs_of(moved), sides)
            if stopping.any():
                continue

        # Let in the entries at zero that are pulled harder than they cost.
        signs = signs_of(x)
        if not len(idle := np.flatnonzero(signs == 0)):
            return Minimum(x, True)
        pull = right[idle] - matrix.times(idle, active, x[active])
        excess = Exact(np.where(positive[idle], pull.numerators, np.abs(pull.numerators)), pull.denominator)
        if (entering := signs_of(excess - cost[idle]) > 0).any():
            energy = (matrix.times(active, active, x[active]) @ x[active]).at()
            noise = absolute(right[idle]) + two_to(-matrix.powers[idle]) * (
                root_scale(energy) if energy else 0
            )
            entering = signs_of(excess - cost[idle] - noise * GRADIENT_NOISE) > 0
        if not entering.any():
            return Minimum(x, True)
        signs[idle[entering]] = signs_of(pull)[entering]
    return Minimum(x, False)


def guess(matrix: Hessian, right: Exact, positive: Mask) -> Exact:
    """Find the minimum in float64, as a start for `descend`, where there are no costs."""
    powers, none = matrix.powers, np.zeros((1, len(positive)))
    size = power_of(right, powers)
    floats = matrix.floats(np.arange(len(powers)), powers)
    points, _ = rough(floats, scaled(right, powers - size), none, none, positive, none[0])
    return Exact.of_floats(points[0]) * two_to(powers + size)
