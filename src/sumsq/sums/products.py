"""From a batch of rows to `Sums`.

A category's columns are never built. The sum of g[a]·x times h[b]·z is the total of x·z over the rows with
those two levels, so categories cost one keyed total for each product, however many levels they have.
"""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cache, lru_cache, partial

import numpy as np

from sumsq.columns import Family, Ints, Label, Monomial, Rows, times
from sumsq.exact.limbs import table
from sumsq.exact.rational import Exact
from sumsq.sums import engine, reference
from sumsq.sums.checksum import Checksum, checksum
from sumsq.sums.keyed import by_factors, cells
from sumsq.sums.reference import Summed
from sumsq.sums.sums import Sums
from sumsq.sums.tiles import gram

Spans = Mapping[str, tuple[float, float]]


def cross(
    rows: Rows, left: Sequence[Family], right: Sequence[Family] | None = None, weight: Monomial = ()
) -> Sums:
    """Σ weight·left_i·right_j, exactly. `right=None` is the symmetric case. Raises NotFinite."""
    return _cross(rows, left, right, weight)[0] if rows.n else Sums()


def total_of(rows: Rows, monomial: Monomial, weight: Monomial = ()) -> Fraction:
    """Σ weight·monomial, exactly."""
    return cross(rows, [Family((), weight)], [Family((), monomial)])[Label((), weight), Label((), monomial)]


def survey(
    rows: Rows, families: Sequence[Family], weight: Monomial = (), n_responses: int = 0
) -> tuple[Sums, Spans, Checksum]:
    """Give the symmetric sums, the least and greatest value of each variable, and the rows' checksum.

    The last `n_responses` families, which have no factors, are never wanted with one another: those sums are
    0.
    """
    if not rows.n:
        return Sums(), {}, Checksum()
    sums, summed = _cross(rows, families, None, weight, n_responses)
    if n_responses:
        at = np.array([sums.left.index(Label((), family.monomial)) for family in families[-n_responses:]])
        numerators = sums.values.numerators.copy()
        numerators[np.ix_(at, at)] = np.diag(numerators[at, at])
        sums = Sums(sums.left, sums.right, Exact(numerators, sums.values.denominator))
    seen, known = (summed.spans, summed.checksums) if summed else ({}, {})
    spans = {name: seen.get(name) or reference.span(column) for name, column in rows.variables.items()}
    return sums, spans, checksum(rows, known)


@lru_cache(maxsize=64)
def _plain(families: tuple[Family, ...], weight: Monomial) -> tuple[tuple[Label, ...], list[Monomial]] | None:
    """The labels of families that have no factors, and their monomials times the weight."""
    if not families or any(family.factors for family in families):
        return None
    monomials = dict.fromkeys(family.monomial for family in families)
    return tuple(Label((), m) for m in monomials), [times(weight, m) for m in monomials]


def _cross(
    rows: Rows, left: Sequence[Family], right: Sequence[Family] | None, weight: Monomial, n_responses: int = 0
) -> tuple[Sums, Summed | None]:
    """Work out `cross`, block by block of factors.

    Also returns what the kernel saw of the variables, if it ran.
    """
    summed = None
    rowwise, columnwise = _plain(tuple(left), weight), _plain(tuple(left if right is None else right), ())
    if rowwise and columnwise:
        summed = (
            gram(rows, columnwise[1], weight, n_responses)
            if right is None
            else engine.cross(rows, rowwise[1], columnwise[1])
        )
        return Sums(rowwise[0], columnwise[0], summed.values), summed

    left_monomials, right_monomials = by_factors(left), by_factors(left if right is None else right)
    cells_of = cache(partial(cells, rows))
    blocks: list[tuple[Ints, Ints, Exact]] = []  # where each goes, and its values
    labels = [
        tuple(
            Label(tuple(zip(factors, key, strict=True)), monomial)
            for factors, monomials in side.items()
            for key in (cells_of(factors)[1] if factors else [()])
            for monomial in monomials
        )
        for side in (left_monomials, right_monomials)
    ]

    def places(side: int, factors: tuple[str, ...], among: tuple[str, ...], first: Monomial) -> Ints:
        """For each cell of `among`, the place of the first label of `factors` that holds in it."""
        index = {label: place for place, label in enumerate(labels[side])}
        picks = [(name, among.index(name)) for name in factors]
        keys = cells_of(among)[1] if among else [()]
        return np.array([index[Label(tuple((name, key[i]) for name, i in picks), first)] for key in keys])

    for f, (a, xs) in enumerate(left_monomials.items()):
        for g, (b, ys) in enumerate(right_monomials.items()):
            if right is None and g < f:
                continue
            both, weighted = tuple(sorted({*a, *b})), [times(weight, x) for x in xs]
            if both:
                codes, keys = cells_of(both)
                products = dict.fromkeys(times(x, y) for x in weighted for y in ys)
                order = {m: i for i, m in enumerate(products)}
                totals = table(engine.totals(rows, list(products), codes, len(keys)))
                values = totals[:, [[order[times(x, y)] for y in ys] for x in weighted]]
            else:
                summed = (
                    gram(rows, ys, weight, n_responses) if right is None else engine.cross(rows, weighted, ys)
                )
                values = summed.values
            i = places(0, a, both, xs[0])[:, None, None] + np.arange(len(xs))[:, None]
            j = places(1, b, both, ys[0])[:, None, None] + np.arange(len(ys))
            blocks.append((i, j, values))

    common = math.lcm(*(values.denominator for _, _, values in blocks))
    matrix = np.zeros((len(labels[0]), len(labels[1])), dtype=object)
    for i, j, values in blocks:
        matrix[i, j] = scaled = values.over(common)
        if right is None:
            matrix[j, i] = scaled
    return Sums(labels[0], labels[1], Exact(matrix, common)), summed
