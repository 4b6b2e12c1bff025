"""From a point near the minimum of the check loss to the minimum itself, by the simplex method.

The minimum is at a vertex: a plane through as many rows as there are terms. From a vertex, each edge lets
one of those rows go, upwards or downwards. The loss is convex, so if it rises along every edge the vertex is
the minimum; that is the proof which an interior point lacks. `z` has a row for each term.
"""

from typing import NamedTuple

import numpy as np

from sumsq.columns import Floats, Ints

MAX_PIVOTS = 500  # for each term, before the method gives up; from a good start it takes none
FLAT = 1e-13  # a slope below this share of the steepest possible is rounding
INDEPENDENT = 1e-6  # the share of a row's length that the rows before it must leave


class Vertex(NamedTuple):
    rows: Ints
    optimal: bool
    flat: bool  # the loss is level along some edge, so other vertices may be as good


def nearest_rows(z: Floats, distances: Floats, lengths: Floats) -> Ints:
    """Independent rows, one for each term, taking the nearest first."""
    size, count = len(z), 4 * len(z)
    basis, chosen = np.zeros((size, size)), list[int]()
    while len(chosen) < size:
        assert count < 32 * (len(distances) + size), "the columns are independent"
        some = np.argpartition(distances, min(count, len(distances)) - 1)[:count]
        some = some[np.argsort(distances[some], kind="stable")]
        for block in np.array_split(some, -(-len(some) // 256)):
            left = z[:, block] / lengths[block]
            for _ in range(2):  # twice is enough to keep the basis orthogonal
                left -= basis.T @ (basis @ left)
            while len(chosen) < size and (new := (norms := np.linalg.norm(left, axis=0)) > INDEPENDENT).any():
                first = int(new.argmax())
                basis[len(chosen)] = unit = left[:, first] / norms[first]
                chosen.append(int(block[first]))
                left -= np.outer(unit, unit @ left)
            if len(chosen) == size:
                break
        count *= 8
    return np.array(chosen, np.int64)


def crossings(times: Floats, gains: Floats, needed: float) -> Ints:
    """The earliest kinks in order, up to the one at which their gains in slope add up to `needed`."""
    count = 64
    while True:
        first = np.argpartition(times, count)[:count] if count < len(times) else np.arange(len(times))
        first = first[np.argsort(times[first], kind="stable")]
        enough = int(np.searchsorted(np.cumsum(gains[first]), needed))
        if enough < len(first) or count >= len(times):
            return first[: enough + 1]
        count *= 16


def simplex(z: Floats, r: Floats, q: float, lengths: Floats) -> Vertex:
    """The best vertex, given the residuals at any point. They should have no ties, on which it would stall.

    Each step follows the steepest edge across as many kinks as lower the loss, as Barrodale and Roberts do.
    """
    rows = nearest_rows(z, np.abs(r) / lengths, lengths)
    r = r - np.linalg.solve(z[:, rows].T, r[rows]) @ z
    slopes = np.where(r < 0, q - 1, q)  # of the loss in each residual
    slopes[rows] = r[rows] = 0
    # A unit step changes the residuals by no more than this in all, and rounding by about 2^-53 of it.
    steepest = float(lengths.sum())
    for _ in range(MAX_PIVOTS * len(z)):
        edges = np.linalg.inv(z[:, rows])  # along edge k, the plane rises by 1 at row k and 0 at the others
        pulls, sizes = edges @ (z @ slopes), np.linalg.norm(edges, axis=1)
        falls = np.maximum(pulls - (1 - q), -pulls - q)  # of the loss, raising the plane or lowering it
        k = int((falls / sizes).argmax())
        rounding = FLAT * min(q, 1 - q) * steepest * sizes[k]
        if falls[k] <= rounding:
            return Vertex(rows, True, bool(falls[k] >= -rounding))
        rising = pulls[k] > 0
        moves = (edges[k] if rising else -edges[k]) @ z
        ahead = np.flatnonzero(moves * slopes > 0)
        if not len(ahead):
            break
        *passed, last = ahead[crossings(r[ahead] / moves[ahead], np.abs(moves[ahead]), falls[k] - rounding)]
        r -= max(r[last] / moves[last], 0) * moves
        slopes[passed] = np.where(slopes[passed] > 0, q - 1, q)
        slopes[rows[k]], rows[k] = q - 1 if rising else q, last
        slopes[last] = r[rows] = 0
    return Vertex(rows, False, False)
