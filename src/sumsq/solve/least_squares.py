"""Solves the normal equations X'X·β = X'y, well enough that each result rounds as the true one does.

For a line they give slope = Sxy/Sxx and intercept = ȳ − slope·x̄; any other model is the same code. A few
terms are solved exactly. More are enclosed in bounds, and solved exactly only where the bounds straddle a
rounding: an exact zero or a tie.
"""

import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sumsq.exact import Exact, nearest, rounded, rounded_root
from sumsq.exact.fixed_point import scales_of, shifted
from sumsq.exact.rational import Interval
from sumsq.solve import enclose
from sumsq.solve.enclose import PLACES, Bounds, Enclosure
from sumsq.solve.orthogonalize import Alias, Orthogonalization, orthogonalize
from sumsq.solve.rank import RankRule
from sumsq.solve.sweep import swept

FEW = 6  # terms up to which an exact inverse is quicker than bounds
MANY = 24  # and beyond which planes of digits are quicker than Python's integers
SHORT = 8000  # terms² × bits of the sums, up to which Python's integers are quicker than FLINT's


class Answer(NamedTuple):
    beta: Exact
    sse: Fraction
    variances: list[Fraction]


@dataclass(frozen=True)
class Solution:
    """β and diag((X'X)⁻¹) for the kept columns, and SSE.

    These are rationals that are either true, or so near it that coefficients, standard errors, SSE and R²
    round to the same float64. β is then within 2^-150 or so of the truth, relative to ‖y‖/‖x‖.
    """

    gram: Exact  # of all the columns, and then the response
    estimable: tuple[int, ...]
    beta: Exact
    sse: Fraction
    variances: list[Fraction]
    aliases: Mapping[int, Alias] = field(default_factory=dict)
    orthogonalization: Orthogonalization | None = None

    @cached_property
    def _whitening(self) -> Orthogonalization:
        """The W of the kept columns, with a row for each of them alone."""
        if known := self.orthogonalization:
            return replace(known, r_inverse=known.r_inverse[list(self.estimable)])
        return orthogonalize(self.gram.among(self.estimable))

    @property
    def r_inverse(self) -> Exact:
        """The upper triangular W with W·W' = (X'X)⁻¹ over the kept columns: X·W is orthonormal."""
        return self._whitening.r_inverse

    @property
    def whitening_error(self) -> Fraction:
        """A bound on what X·W lacks of being orthonormal, ‖W'·X'X·W − I‖."""
        return self._whitening.whitening_error

    def spread(self, values: Exact) -> Exact:
        """Values for the kept columns, with zeros put in for the aliased ones."""
        if len(self.estimable) == self.gram.shape[0] - 1:
            return values
        return values.placed(self.estimable, self.gram.shape[0] - 1)


def solve(gram: Exact, rounding: RankRule, df_total: int, baseline: Fraction) -> Solution:
    """Minimise SSE. `gram` is [X y]'[X y].

    `df_total` is n less any absorbed effects, and `baseline` the SSE that R² compares with. They serve only
    to check that the standard errors and R² round safely too.
    """
    size = gram.shape[0] - 1
    kept, aliases, first = tuple(range(size)), dict[int, Alias](), None
    if size <= FEW:
        first = exactly(gram)
    elif size <= MANY:
        enclosure = enclose.from_floats(gram)
        first = bounded(gram, enclosure, df_total, baseline) if enclosure else None
    else:
        from sumsq.solve.refinement import from_floats
        from sumsq.solve.suspects import confirmed

        if (rough := from_floats(gram)) and (suspected := confirmed(rough, rounding)) is not None:
            kept, aliases, first = rough.estimable, suspected, bounded(gram, rough, df_total, baseline)
    if first and rounding.clears(kept, first.variances):
        return Solution(gram, kept, *first, aliases)

    found = orthogonalize(gram[:-1, :-1], rounding)
    if first and found.estimable == kept:
        answer: Answer | None = first
    elif len(found.estimable) > FEW:
        answer = bounded(gram, enclose.from_root(gram, found), df_total, baseline)
    else:
        answer = exactly(gram.among([*found.estimable, size]))
    assert answer, "the kept columns are independent, and their root is accurate"
    return Solution(gram, found.estimable, *answer, found.aliases, found)


def exactly(gram: Exact, columns: Sequence[int] | None = None) -> Answer | None:
    """The true answer, with the variances of the given columns or of all. None: the matrix is singular."""
    size = gram.shape[0] - 1
    columns = list(range(size) if columns is None else columns)
    entries, unit = gram.numerators.tolist(), gram.denominator
    short = size <= FEW and size**2 * max(row[i] for i, row in enumerate(entries)).bit_length() <= SHORT
    found = (by_sweeping if short else by_flint)(entries, columns)
    if found is None:
        return None
    beta, sse, diagonal, below = found
    common = math.gcd(below, *beta)
    return Answer(
        Exact(np.array([each // common for each in beta], dtype=object), below // common),
        Fraction(sse, unit * below),
        [Fraction(each * unit, below) for each in diagonal],
    )


Integers = tuple[list[int], int, list[int], int]  # β, SSE and some of diag((X'X)⁻¹), and their denominator


def by_sweeping(gram: list[list[int]], columns: Sequence[int]) -> Integers | None:
    if (found := swept(gram)) is None:
        return None
    (*rows, (*beta, sse)), below = found
    return beta, sse, [-rows[j][j] for j in columns], below


def by_flint(gram: list[list[int]], columns: Sequence[int]) -> Integers | None:
    import flint

    *rows, (*b, squares) = gram
    size = len(rows)
    matrix = flint.fmpz_mat(size, size, [value for row in rows for value in row[:-1]])
    right = [value for i in range(size) for value in (b[i], *(int(i == j) for j in columns))]
    try:
        solved: Any = matrix.solve(flint.fmpz_mat(size, len(columns) + 1, right))
    except ZeroDivisionError:
        return None
    x, denominator = solved.numer_denom()
    beta, below = [int(x[i, 0]) for i in range(size)], int(denominator)
    sse = squares * below - sum(map(operator.mul, b, beta))
    return beta, sse, [int(x[j, i]) for i, j in enumerate(columns, 1)], below


def bounded(gram: Exact, enclosure: Enclosure, df_total: int, baseline: Fraction) -> Answer:
    """An answer that rounds as the true one does."""
    kept, df = list(enclosure.estimable), max(df_total - len(enclosure.estimable), 1)
    scales = scales_of(gram)[[*kept, -1]]
    unit = Fraction(1 << 2 * int(scales[-1]), gram.denominator)  # of SSE
    shifts = scales[-1] - scales[:-1]  # of β

    def truth(columns: Sequence[int]) -> Answer:
        found = exactly(gram.among([*kept, -1]), columns)
        assert found
        return found

    z, sse = enclosure.solution()
    beta, error = (shifted(Exact(each, z.denominator), shifts) for each in z[:2])
    low, high = sse.low * unit, sse.high * unit
    # A bound that straddles zero rounds to −0.0 and 0.0 at best, and those compare equal.
    if (
        not low
        or fit_measures(low, df, baseline) != fit_measures(high, df, baseline)
        or any(
            abs(b) <= e or nearest(b - e, beta.denominator) != nearest(b + e, beta.denominator)
            for b, e in zip(beta.numerators.tolist(), error.numerators.tolist(), strict=True)
        )
    ):
        beta, low = recognised(gram.among([*kept, -1]), beta, error) or truth(())[:2]
        scaled, high, sse = shifted(beta, -shifts), low, Interval(low / unit, low / unit)
        z = Bounds(scaled.numerators, np.zeros(len(kept), object), scaled.denominator)

    variances, middle = enclosure.variances, (low + high) / 2
    for steps in (2, 6, None):
        if not (doubtful := unsettled(z, variances, sse, df, shifts.tolist())) or not steps:
            break
        variances.middles[doubtful], variances.errors[doubtful], _ = enclosure.sharper(doubtful, steps)
    pairs = zip(variances.middles.tolist(), scales.tolist(), strict=False)
    found = [Fraction(v * gram.denominator, 1 << PLACES + 2 * scale) for v, scale in pairs]
    if doubtful:
        beta, middle, exact = truth(doubtful)
        for j, variance in zip(doubtful, exact, strict=True):
            found[j] = variance
    return Answer(beta, middle, found)


def recognised(gram: Exact, beta: Exact, error: Exact) -> tuple[Exact, Fraction] | None:
    """The true β and SSE, if β is a vector of short ratios, as the means of a category's levels are.

    Continued fractions guess those, and the normal equations check them: far quicker than an exact solve.
    """
    common, unit = 1, beta.denominator
    for b, e in zip(beta.numerators.tolist(), error.numerators.tolist(), strict=True):
        if (b + e) * common % unit > 2 * e * common:  # no whole number is within the bounds
            most = math.isqrt(unit // (2 * e * common))
            common *= Fraction(b * common, unit).limit_denominator(most).denominator
    guess = (2 * common * beta.numerators + unit) // (2 * unit)
    *gradient, last = gram.numerators.dot(np.array([*guess, -common], object))
    return None if any(gradient) else (Exact(guess, common), Fraction(-last, common * gram.denominator))


def unsettled(z: Bounds, variances: Bounds, sse: Interval, df: int, shifts: list[int]) -> list[int]:
    """The columns whose t, or whose standard error times 2^shift, may round either way."""
    if not sse.high:
        return []
    point = 100 + max(sse.high.denominator.bit_length() - sse.high.numerator.bit_length(), 0) // 2
    least, most = (math.isqrt((end.numerator << 2 * point) // (end.denominator * df)) for end in sse)  # σ
    point += PLACES // 2
    doubtful = []
    for j, (b, e, v, d) in enumerate(zip(*z[:2], *variances[:2], strict=True)):
        low, high = least * math.isqrt(max(v - d, 0)), (most + 1) * (math.isqrt(v + d) + 1)
        above, below = max(shifts[j] - point, 0), 1 << max(point - shifts[j], 0)
        if nearest(low << above, below) != nearest(high << above, below) or nearest(
            abs(b) - e << point, z.denominator * high
        ) != nearest(abs(b) + e << point, z.denominator * low):
            doubtful.append(j)
    return doubtful


def fit_measures(sse: Fraction, df: int, baseline: Fraction) -> tuple[float, ...]:
    """SSE, σ and R², rounded. Bounds on SSE are close enough if both ends give the same."""
    return rounded(sse), rounded_root(sse, df), rounded(baseline - sse, baseline or 1)
