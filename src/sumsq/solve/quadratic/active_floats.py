"""The active-set method in float64, along a path, with a Cholesky factor that is updated and not made anew.

This one source runs as Python, and compiled by `active_kernel`. Only the five operations on vectors are
written twice. Each has a fixed order, and BLAS is not used, so the bits are the same either way and anywhere.
"""

import numpy as np

from sumsq.columns import Floats, Ints, Mask

JITTER = 2.0**-44  # added to a diagonal near 1, it turns a singular step into a long one


def subtract(target: Floats, factor: float, source: Floats) -> None:
    target -= factor * source


def less_product(start: float, left: Floats, right: Floats) -> float:
    """start − left·right, subtracting term by term."""
    return float(np.subtract.reduce(left * right, initial=start))


def subtract_rows(target: Floats, factors: Floats, matrix: Floats, rows: Ints, first: int) -> None:
    """Subtract multiples of some rows in turn, from their column `first` on."""
    terms = factors[:, None] * matrix[rows, first : first + len(target)]
    target[:] = np.subtract.reduce(np.vstack([target, terms]))


def rotate(upper: Floats, lower: Floats, cos: float, sin: float) -> None:
    """Apply a Givens rotation to two rows, in place."""
    upper[:], lower[:] = cos * upper + sin * lower, cos * lower - sin * upper


def close_up(values: Floats) -> None:
    """Move each value one place back, over the first."""
    values[:-1] = values[1:]


def forward(factor: Floats, values: Floats) -> None:
    """Solve R'z = values in place."""
    for i in range(len(values)):
        values[i] /= factor[i, i]
        subtract(values[i + 1 :], values[i], factor[i, i + 1 : len(values)])


def backward(factor: Floats, values: Floats) -> None:
    """Solve Rx = values in place."""
    for i in range(len(values) - 1, -1, -1):
        values[i] = less_product(values[i], factor[i, i + 1 : len(values)], values[i + 1 :]) / factor[i, i]


def factorise(
    matrix: Floats, ridge: Floats, active: Ints, factor: Floats, spare: Floats, count: Ints
) -> None:
    """Fill in Cholesky's factor R, with R'R = matrix + ridge among the active unknowns.

    `count` is 0, 1, 2, …
    """
    for i in range(len(active)):
        row, source = factor[i, i : len(active)], matrix[active[i]]
        for m in range(len(row)):
            row[m] = source[active[i + m]]
        for m in range(i):
            spare[m] = factor[m, i]
        row[0] += ridge[active[i]] + JITTER
        subtract_rows(row, spare[:i], factor, count[:i], i)
        pivot = np.sqrt(max(row[0], JITTER))
        for m in range(len(row)):
            row[m] /= pivot
        row[0] = pivot


def admit(matrix: Floats, ridge: Floats, active: Ints, factor: Floats, spare: Floats) -> None:
    """Give the factor a column for the last of the active unknowns."""
    size, j = len(active) - 1, active[-1]
    column = spare[:size]
    for i in range(size):
        column[i] = matrix[j, active[i]]
    forward(factor, column)
    for i in range(size):
        factor[i, size] = column[i]
    factor[size, size] = np.sqrt(max(less_product(matrix[j, j] + ridge[j] + JITTER, column, column), JITTER))


def dismiss(place: int, active: Ints, factor: Floats) -> None:
    """Take a column out of the factor, and make it triangular again by Givens rotations."""
    size = len(active)
    for i in range(size):
        close_up(factor[i, max(place, i - 1) : size])
    for i in range(place, size - 1):
        active[i] = active[i + 1]
        above, below = factor[i, i], factor[i + 1, i]
        length = np.sqrt(above * above + below * below)
        rotate(factor[i, i : size - 1], factor[i + 1, i : size - 1], above / length, below / length)


def advance(
    x: Floats, step: Floats, signs: Floats, cost: Floats, positive: Mask, active: Ints, factor: Floats
) -> int:
    """Take the step as far as the first kink, and dismiss what stops there. Gives the count still active."""
    size, length = len(active), 1.0
    for i in range(size):
        j = active[i]
        if (positive[j] or cost[j] > 0) and step[i] * signs[j] < 0:
            length = min(length, -x[j] / step[i])
    for i in range(size - 1, -1, -1):
        j = active[i]
        stops = step[i] * signs[j] < 0 and -x[j] / step[i] == length
        x[j] += length * step[i]
        if (positive[j] or cost[j] > 0) and (stops or x[j] * signs[j] < 0):
            x[j] = signs[j] = 0
            dismiss(i, active[:size], factor)
            size -= 1
        elif x[j]:
            signs[j] = np.sign(x[j])
    return size


def follow(
    matrix: Floats, right: Floats, costs: Floats, ridges: Floats, positive: Mask, steps: int,
    x: Floats, points: Floats, converged: Mask, factor: Floats, vectors: Floats, indices: Ints,
) -> None:  # fmt: skip
    """From x, find the minimum for each row of costs and ridges in turn. The last three are room to work."""
    signs, pull, spare, active, count = vectors[0], vectors[1], vectors[2], indices[0], indices[1]
    size = 0
    for j in range(len(x)):
        count[j], signs[j] = j, np.sign(x[j])
        if x[j]:
            active[size] = j
            size += 1
    for point in range(len(points)):
        cost, ridge, stale = costs[point], ridges[point], point == 0
        for i in range(size):
            stale = stale or ridge[active[i]] != ridges[point - 1, active[i]]
        if stale:
            factorise(matrix, ridge, active[:size], factor, spare, count)
        for _ in range(steps):
            before, step = size, spare[:size]
            for i in range(size):
                step[i] = right[active[i]] - cost[active[i]] * signs[active[i]]
            forward(factor, step)
            backward(factor, step)
            for i in range(size):
                step[i] -= x[active[i]]
            size = advance(x, step, signs, cost, positive, active[:size], factor)
            if size < before:
                continue
            total = 0.0
            for i in range(size):
                spare[i] = x[active[i]]
                total += abs(spare[i])
            for j in range(len(x)):
                pull[j] = right[j]
            if size < len(x):
                subtract_rows(pull, spare[:size], matrix, active[:size], 0)
            for j in range(len(x)):
                noise = JITTER / 16 * (abs(right[j]) + total)
                if not signs[j] and (pull[j] if positive[j] else abs(pull[j])) > cost[j] + noise:
                    active[size], signs[j] = j, np.sign(pull[j])
                    size += 1
                    admit(matrix, ridge, active[:size], factor, spare)
            if size == before:
                converged[point] = True
                break
        for j in range(len(x)):
            points[point, j] = x[j]
