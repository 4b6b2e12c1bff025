"""Solves the normal equations X'X·β = X'y, well enough that each result rounds as the true one does.

For a line they give slope = Sxy/Sxx and intercept = ȳ − slope·x̄; any other model is the same code. A few
terms are solved exactly. More are enclosed in bounds, and solved exactly only where the bounds straddle a
rounding: an exact zero or a tie. `solve.routes` has the thresholds.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from sumsq.exact import Exact, nearest, rounded, rounded_root
from sumsq.exact.fixed_point import scales_of, shifted
from sumsq.exact.rational import Interval
from sumsq.solve.normal import enclose
from sumsq.solve.normal.enclose import PLACES, Bounds, Enclosure
from sumsq.solve.normal.orthogonalize import Alias, Orthogonalization, orthogonalize, rough_root
from sumsq.solve.normal.rank import RankRule
from sumsq.solve.normal.rational import Answer, exactly
from sumsq.solve.routes import Route, route_for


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

    @cached_property
    def rough_inverse(self) -> Exact:
        """W to the precision of float64, which for a wide model takes a fraction of the time."""
        return rough_root(self.gram.among(self.estimable)) or self.r_inverse

    @property
    def whitening_error(self) -> Fraction:
        """A bound on what X·W lacks of being orthonormal, ‖W'·X'X·W − I‖."""
        return self._whitening.whitening_error

    def spread(self, values: Exact) -> Exact:
        """Values for the kept columns, with zeros put in for the aliased ones."""
        if len(self.estimable) == self.gram.shape[0] - 1:
            return values
        return values.placed(self.estimable, self.gram.shape[0] - 1)


def solve(gram: Exact, rule: RankRule, df_total: int, baseline: Fraction) -> Solution:
    """Minimise SSE. `gram` is [X y]'[X y], and `rule` decides which terms are aliased.

    `df_total` is n less any absorbed effects, and `baseline` the SSE that R² compares with. They serve only
    to check that the standard errors and R² round safely too.
    """
    attempt = _first_attempt(gram, rule, df_total, baseline)
    if attempt and rule.clears(attempt.estimable, attempt.variances):
        return attempt

    # Some term may be aliased, or float64 cannot invert the matrix. Gram–Schmidt settles both.
    whitening = orthogonalize(gram[:-1, :-1], rule)
    kept = whitening.estimable
    if attempt and attempt.estimable == kept:
        return replace(attempt, aliases=whitening.aliases, orthogonalization=whitening)
    if route_for(len(kept)) is Route.EXACT:
        answer = exactly(gram.among([*kept, -1]))
        assert answer, "the kept columns are independent"
    else:
        answer = bounded(gram, enclose.from_root(gram, whitening), df_total, baseline)
    return Solution(gram, kept, *answer, whitening.aliases, whitening)


def _first_attempt(gram: Exact, rule: RankRule, df_total: int, baseline: Fraction) -> Solution | None:
    """Solve by the quickest route, with no Gram–Schmidt. Returns None if the matrix is too near singular."""
    terms = gram.shape[0] - 1
    enclosure: Enclosure | None
    aliases: Mapping[int, Alias] | None = {}
    match route_for(terms):
        case Route.EXACT:
            answer = exactly(gram)
            return Solution(gram, tuple(range(terms)), *answer) if answer else None
        case Route.BOUNDS_IN_INTEGERS:
            enclosure = enclose.from_floats(gram)
        case Route.BOUNDS_IN_PLANES:
            from sumsq.solve.normal import refinement, suspects

            enclosure = refinement.from_floats(gram)
            aliases = suspects.confirmed(enclosure, rule) if enclosure else None
    if enclosure is None or aliases is None:
        return None
    return Solution(gram, enclosure.estimable, *bounded(gram, enclosure, df_total, baseline), aliases)


def bounded(gram: Exact, enclosure: Enclosure, df_total: int, baseline: Fraction) -> Answer:
    """Turn an enclosure into an answer that rounds as the true one does.

    Where its bounds straddle a rounding they are sharpened, and as a last resort the figure is found exactly.
    """
    kept, df = list(enclosure.estimable), max(df_total - len(enclosure.estimable), 1)
    scales = scales_of(gram)[[*kept, -1]]
    sse_unit = Fraction(1 << 2 * int(scales[-1]), gram.denominator)
    beta_shifts = scales[-1] - scales[:-1]

    def truth(columns: Sequence[int]) -> Answer:
        answer = exactly(gram.among([*kept, -1]), columns)
        assert answer, "an enclosure proves that its columns are independent"
        return answer

    # β and SSE. A bound that straddles zero rounds to −0.0 and 0.0 at best, and those compare equal.
    scaled_beta, scaled_sse = enclosure.solution()
    beta, error = (shifted(Exact(part, scaled_beta.denominator), beta_shifts) for part in scaled_beta[:2])
    least_sse, most_sse = scaled_sse.low * sse_unit, scaled_sse.high * sse_unit
    sse = (least_sse + most_sse) / 2
    if (
        not least_sse
        or fit_measures(least_sse, df, baseline) != fit_measures(most_sse, df, baseline)
        or any(
            abs(b) <= e or nearest(b - e, beta.denominator) != nearest(b + e, beta.denominator)
            for b, e in zip(beta.numerators.tolist(), error.numerators.tolist(), strict=True)
        )
    ):
        beta, sse = recognised(gram.among([*kept, -1]), beta, error) or truth(())[:2]
        scaled, scaled_sse = shifted(beta, -beta_shifts), Interval(sse / sse_unit, sse / sse_unit)
        scaled_beta = Bounds(scaled.numerators, np.zeros(len(kept), object), scaled.denominator)

    # The variances, with two rounds of sharpening for those whose standard error or t is in doubt.
    bounds = enclosure.variances
    for steps in (2, 6, None):
        doubtful = unsettled(scaled_beta, bounds, scaled_sse, df, beta_shifts.tolist())
        if not doubtful or not steps:
            break
        bounds.middles[doubtful], bounds.errors[doubtful], _ = enclosure.sharper(doubtful, steps)
    pairs = zip(bounds.middles.tolist(), scales.tolist(), strict=False)
    variances = [Fraction(middle * gram.denominator, 1 << PLACES + 2 * scale) for middle, scale in pairs]
    if doubtful:
        beta, sse, exact_variances = truth(doubtful)
        for j, variance in zip(doubtful, exact_variances, strict=True):
            variances[j] = variance
    return Answer(beta, sse, variances)


def recognised(gram: Exact, beta: Exact, error: Exact) -> tuple[Exact, Fraction] | None:
    """Guess the true β and SSE, which works if β is a vector of short ratios, as a category's means are.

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


def unsettled(beta: Bounds, variances: Bounds, sse: Interval, df: int, shifts: list[int]) -> list[int]:
    """List the columns whose t, or whose standard error times 2^shift, may round either way."""
    if not sse.high:
        return []
    # σ is bounded in fixed point, with 100 bits however small it is.
    point = 100 + max(sse.high.denominator.bit_length() - sse.high.numerator.bit_length(), 0) // 2
    least_sigma, most_sigma = (
        math.isqrt((end.numerator << 2 * point) // (end.denominator * df)) for end in sse
    )
    point += PLACES // 2
    doubtful = []
    for j, (b, b_error, v, v_error) in enumerate(zip(*beta[:2], *variances[:2], strict=True)):
        low = least_sigma * math.isqrt(max(v - v_error, 0))  # of the standard error
        high = (most_sigma + 1) * (math.isqrt(v + v_error) + 1)
        up, denominator = max(shifts[j] - point, 0), 1 << max(point - shifts[j], 0)
        least_t = nearest(abs(b) - b_error << point, beta.denominator * high)
        most_t = nearest(abs(b) + b_error << point, beta.denominator * low)
        if least_t != most_t or nearest(low << up, denominator) != nearest(high << up, denominator):
            doubtful.append(j)
    return doubtful


def fit_measures(sse: Fraction, df: int, baseline: Fraction) -> tuple[float, ...]:
    """Round SSE, σ and R². Bounds on SSE are close enough if both ends give the same."""
    return rounded(sse), rounded_root(sse, df), rounded(baseline - sse, baseline or 1)
