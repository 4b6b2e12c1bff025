"""A point near the minimum of the check loss Σ ρ_q(y − z·b), by an interior-point method.

It is the Frisch–Newton method with the preprocessing of Portnoy and Koenker. `z` has a row for each term, and
its rows should be near orthonormal.
"""

import numpy as np

from sumsq.columns import Floats

MAX_ITERATIONS = 100  # the median takes some 15, and an extreme q some 50
GAP = 1e-10  # between the primal and the dual objective, relative to Σ|y|
INSIDE = 0.9995  # of the way to the boundary
MAX_DIRECT_ROWS = 4000  # rows that are solved at once
MAX_BAND_ROUNDS = 8  # of choosing the band of rows that are in doubt
TIED = 1e-7  # a residual this small, beside a typical one, has no sign to go by


def interior(z: Floats, y: Floats, q: float, lumps: int = 0) -> Floats:
    """Solve the dual, maximise y·a subject to z·a = (1 − q)·z·1 and 0 ≤ a ≤ 1; b is its multiplier.

    The residual is split as y − z'b = over − under. Mehrotra's predictor and corrector drive a·under and
    (1 − a)·over to zero together. The last rows may be `lumps`, which say nothing of a typical size.
    """
    n, size = len(y), np.abs(y[: len(y) - lumps]).mean()
    a, rest, b = np.full(n, 1 - q), np.full(n, q), np.zeros(len(z))
    # A start at which the two products are alike saves most of the steps at an extreme q.
    over, under = np.maximum(y, 0) + size * (1 - q), np.maximum(-y, 0) + size * q
    for _ in range(MAX_ITERATIONS):
        gap = dot(a, under) + dot(rest, over)
        if not gap > GAP * n * size * min(q, 1 - q):
            break
        low, high, r = under / a, over / rest, y - dot(b, z)
        normal = gram(z, ease := 1 / (low + high))
        normal[np.diag_indices(len(z))] += 1e-14 * normal.diagonal() + 1e-100

        _, da = newton(z, normal, ease, r)
        rise, fall = da / a, da / rest
        d_under, d_over = -under * (1 + rise), -over * (1 - fall)
        primal, dual = reach(-rise.min(), fall.max()), reach(1 + rise.max(), 1 - fall.min())
        hoped = dot(a + primal * da, under + dual * d_under) + dot(rest - primal * da, over + dual * d_over)
        centre = (hoped / gap) ** 3 * gap / (2 * n)

        to_under, to_over = (centre - da * d_under) / a, (centre + da * d_over) / rest
        db, da = newton(z, normal, ease, r + to_under - to_over)
        d_under, d_over = to_under - under - low * da, to_over - over + high * da
        primal = reach(-(da / a).min(), (da / rest).max())
        dual = reach(-(d_under / under).min(), -(d_over / over).min())
        if not np.isfinite(db).all():
            break
        a, rest, b = a + primal * da, rest - primal * da, b + dual * db
        under, over = under + dual * d_under, over + dual * d_over
    return b


def dot(vector: Floats, other: Floats) -> Floats:
    """vector @ other, on this thread. On a busy machine BLAS takes longer to wake its own than to add."""
    product: Floats = np.einsum("i,i...->...", vector, other)
    return product


def newton(z: Floats, normal: Floats, ease: Floats, right: Floats) -> tuple[Floats, Floats]:
    """The steps in b and in a: a weighted least-squares fit, and its weighted residuals."""
    db = np.asarray(np.linalg.solve(normal, dot(ease * right, z.T)), np.float64)
    return db, ease * (right - dot(db, z))


def reach(*shrinkages: float) -> float:
    """How much of a step keeps everything positive, given the largest shares that a whole one takes away."""
    return INSIDE / max(INSIDE, *shrinkages)


def approach(z: Floats, y: Floats, q: float, lengths: Floats) -> Floats:
    """As `interior`, but many rows are first cut down to the few whose side is in doubt.

    A fit to a sample says which rows lie far above or far below the plane. The loss is linear in those, so
    each lot can be added up into one row. `lengths` are those of the columns of z.
    """
    n, count = len(y), int((len(y) * len(z)) ** (2 / 3))
    with np.errstate(all="ignore"):  # this is a guess: the simplex method mends whatever goes wrong
        if n <= max(MAX_DIRECT_ROWS, 3 * count):
            return interior(z, y, q)
        # Drawing rows by their length keeps those of a rare level, or of great leverage, in the sample.
        chances = np.minimum(lengths * (count / 2 / lengths.sum()), 1)
        sample = np.flatnonzero(np.random.default_rng(0).random(n) < chances)
        b, band = interior(z[:, sample] / chances[sample], y[sample] / chances[sample], q), count
        for _ in range(MAX_BAND_ROUNDS):
            change, crossed = within_band(z, y - dot(b, z), q, lengths, band)
            if not crossed:
                return b + change
            if crossed <= band // 64:  # a far better guess than the last, so a narrower band will do
                b, band = b + change, max(band // 8, 64 * crossed, 16 * len(z))
            else:
                band = count = 2 * count
    return b


def within_band(z: Floats, r: Floats, q: float, lengths: Floats, count: int) -> tuple[Floats, int]:
    """Solve with only the `count` rows nearest to the plane kept apart, and the rest added up on each side.

    Returns the change in the coefficients, and how many of the other rows then changed sides.
    """
    sizes, last = np.abs(r), min(count, len(r) - 1)
    distances, tied = sizes / lengths, TIED * sizes.mean()
    far = (distances > np.partition(distances, last)[last]) & (sizes > tied)
    sides = np.array([far & (r > 0), far & (r < 0)])
    sides, near = sides[sides.any(axis=1)].astype(np.float64), np.flatnonzero(~far)
    few = np.column_stack([z[:, near], *(dot(side, z.T) for side in sides)])
    left = np.append(r[near], dot(r, sides.T))
    change = interior(few, left, q, lumps=len(sides))
    after = r - dot(change, z)
    return change, int(np.count_nonzero(far & (after * r < 0) & (np.abs(after) > tied)))


def gram(z: Floats, weights: Floats) -> Floats:
    """z·diag(weights)·z', in blocks that stay in cache and are too small for BLAS to wake its threads."""
    step, total = max(512, (1 << 17) // len(z) ** 2), np.zeros((len(z), len(z)))
    for start in range(0, len(weights), step):
        block = z[:, start : start + step]
        total += (block * weights[start : start + step]) @ block.T
    return total
