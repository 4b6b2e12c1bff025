"""Huber's M-estimator by reweighted passes over the rows: MASS's rlm, converged tightly.

A row whose residual r is beyond k·s gets the weight k·s/|r|, where the scale s is the median of |r| over
0.6745. Each pass sums the rows under the weights of the last coefficients, and counts their residuals for the
next s. So memory does not grow with the rows, and batches and workers change no bit. A small
table is first reweighted in memory, in float64, which leaves the passes little but to confirm the result.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sumsq.additive import Additive
from sumsq.columns import Floats, times
from sumsq.estimators.compatibility import Feature
from sumsq.estimators.result import Objective, Result, Saved
from sumsq.exact import Exact, rounded_root
from sumsq.exact.codec import exact_from, exact_to, typed
from sumsq.formula import ModelFrame
from sumsq.inference import vcov
from sumsq.inference.scores import Scores
from sumsq.inference.vcov.covariance import Choice, Covariance
from sumsq.messages import Message, SumsqError, Unavailable, joined
from sumsq.regression.problem import Problem
from sumsq.regression.residuals import Residuals
from sumsq.regression.sample import EstimationSample
from sumsq.solve import EXACT, RankRule, orthogonalize, solve
from sumsq.solve.quadratic.active import rough
from sumsq.sums import Sums, cross, dot, total_of

if TYPE_CHECKING:
    from sumsq.estimators.working import Sheet, Side, Step

NORMAL_MEDIAN = 0.6745  # of |r|, in standard deviations
TOLERANCE = 1e-11  # in units of s, of the change in s and in a typical fitted value
MAX_PASSES = 1000
NO_SPREAD = Fraction(1, 2**200)  # of SSE: an s² below this is the error of the coefficients
FLAT = Fraction(1, 2**80)  # the inliers' share of a direction, below which the loss does not bend along it
MAX_HELD = 1 << 21  # rows × terms that are reweighted in memory first
# A count is of the distances from a guess at the median that agree in sign, exponent and first 8 bits. So the
# median is found to 1/256 of the guess's own error, and that is exact once the passes have settled.
SHIFT, LEAST_DISTANCE, GREATEST_DISTANCE = 44, 2.0**-56, 2.0**24
LOWEST = int(np.float64(LEAST_DISTANCE).view(np.int64)) >> SHIFT
BINS = (int(np.float64(GREATEST_DISTANCE).view(np.int64)) >> SHIFT) - LOWEST + 1


@dataclass(frozen=True)
class Reweighted(Additive):
    """What one pass finds."""

    sums: Sums  # under the new weights; or in the last pass, of the rows within k·s
    counts: Floats  # of the distances from each of the two middle residuals, in rising order
    psi_squares: Fraction  # Σ min(|r|, k·s)²
    inliers: Fraction  # the count of rows within k·s


def reweighted(
    residuals: Residuals, middle: Floats, k: float, is_last: bool, frame: ModelFrame
) -> Reweighted:
    """Make one pass over a batch: its sums under the new weights, and the counts that move the median.

    `middle` holds the guesses at the two middle values of |r|, in the unit of the residuals.
    """
    rows, design = frame.rows, residuals.problem.design
    sizes, bar = np.abs(residuals.scaled(rows) * residuals.roots(rows)), k * middle.mean() / NORMAL_MEDIAN
    frequencies = rows.variables[design.frequency[0]].rounded() if design.frequency else None
    distances = sizes - middle[:, None]
    bins = (np.abs(distances).clip(LEAST_DISTANCE, GREATEST_DISTANCE).view(np.int64) >> SHIFT) - LOWEST
    counts = [
        np.bincount(places, frequencies, 2 * BINS)
        for places in np.where(distances < 0, BINS - 1 - bins, BINS + bins)
    ]
    rows = rows.with_columns(
        {" u": bar / np.maximum(sizes, bar), " psi": np.minimum(sizes, bar), " in": (sizes <= bar) * 1.0}
    )
    return Reweighted(
        cross(rows, design.families, weight=times(design.weight, (" in" if is_last else " u",))),
        np.array(counts, np.float64),
        total_of(rows, (" psi", " psi"), design.frequency),
        total_of(rows, (" in",), design.frequency),
    )


def moved(middle: Floats, counts: Floats, n: int) -> Floats:
    """Better guesses at the two middle values, from the counts about the last ones."""
    places = np.array(
        [
            np.searchsorted(count.cumsum(), rank)
            for count, rank in zip(counts, ((n + 1) // 2, n // 2 + 1), strict=True)
        ]
    )
    bins = np.where(places < BINS, BINS - 1 - places, places - BINS)
    distances: Floats = ((bins + LOWEST) << SHIFT).view(np.float64)
    return np.maximum(middle + np.where(places < BINS, -distances, distances), middle / 512)


def whitened(scores: Scores, frame: ModelFrame) -> tuple[Floats]:
    """q, with r as its last row, and a column for each copy of each row."""
    values, frequency = np.vstack(scores.rows(frame.rows)), scores.problem.design.frequency
    if frequency:
        values = values.repeat(frame.rows.variables[frequency[0]].rounded().astype(np.int64), axis=1)
    return (values,)


def head_start(scores: Scores, sample: EstimationSample, k: float) -> tuple[Exact, Floats]:
    """Reweight in float64, for a start.

    Returns a change to the least-squares β, and the two middle |r| there.

    Whitened columns have the identity for their products, so only the outliers' shares need be taken from it.
    Every sum is in a fixed order, as the bits of the result depend on the start.
    """
    values = np.hstack(sample.total(partial(whitened, scores)))
    q, r, n = values[:-1], values[-1], values.shape[1]
    total, none, ranks = np.zeros(len(q)), np.zeros((1, len(q))), [(n - 1) // 2, n // 2]
    for _ in range(MAX_PASSES // 10):
        sizes = np.abs(r)
        middle = np.partition(sizes, ranks)[ranks]
        bar = k * middle.mean() / NORMAL_MEDIAN
        if middle.mean() < 1e-6:  # float64 has too little left of such residuals
            break
        far = np.flatnonzero(sizes > bar)
        outliers = q.take(far, axis=1)
        gram = np.eye(len(q)) - dot(outliers * (1 - bar / sizes[far]), np.ascontiguousarray(outliers.T))
        pull = (q * r.clip(-bar, bar)).sum(axis=1)
        (step,), _ = rough(gram, pull, none, none, np.zeros(len(q), bool), pull)
        if np.abs(step).max() < TOLERANCE / 100 * middle.mean() * np.sqrt(n / len(q)):
            break
        total, r = total + step, r - dot(step[None], q)[0]
    unit = scores.residuals.unit
    return scores.solution.r_inverse @ Exact.of_floats(total) * unit, np.maximum(middle, 1e-6) * float(unit)


@dataclass(frozen=True, eq=False)
class HuberScores(Scores):
    """A row's score is ψ(r)·x, where ψ cuts r off at k·s. The loss bends only for the rows within that."""

    beta: Exact
    variance: Fraction  # of the usual covariance, which is that times (X'X)⁻¹. 0: the scale is 0.
    scale: float  # s
    k: float
    inliers: Exact | None = None  # X'X over the rows within k·s. A saved model has no use for it.
    inlier_share: Fraction = Fraction(1)  # of the rows

    usual_kind = "huber"
    has_leverage = is_linear = False

    @cached_property
    def residuals(self) -> Residuals:
        return Residuals(self.problem, self.beta, Fraction(self.scale) ** 2 * self.problem.n)

    @property
    def usual_meat(self) -> Fraction | Unavailable:
        return self.variance or Unavailable(Message("notes.huber_no_scale"))

    @cached_property
    def score_basis(self) -> Exact:
        """W·H⁻¹, for the Hessian H = W'·inliers·W.

        Where no inlier bears on a direction, as at a small level, the loss is flat by chance. It is then
        given the average bend, which the usual errors give to every direction. No other term's error changes.
        """
        assert self.inliers
        root = self.solution.r_inverse
        bends = root.T @ self.inliers @ root
        hessian = orthogonalize(bends, lambda _, size: size < FLAT)
        if hessian.aliases:
            flat = Exact.hstack(*(alias.relation for alias in hessian.aliases.values()))
            flat = flat @ orthogonalize(flat.T @ flat).r_inverse
            hessian = orthogonalize(bends + flat @ flat.T * self.inlier_share)
        return self.basis @ Exact.of_floats((hessian.r_inverse @ hessian.r_inverse.T).floats())

    def influence_of(self, r: Floats, roots: Floats) -> Floats:
        bound = self.k * self.scale / float(self.residuals.unit)
        return r.clip(-bound, bound)


@dataclass(frozen=True, eq=False, kw_only=True)
class Huber(Result):
    """The minimum of Huber's loss."""

    covariance: Covariance
    scores: HuberScores
    downweighted: int

    estimator = "huber"

    @classmethod
    def of(cls, scores: HuberScores, covariance: Covariance, **fields: Any) -> Self:
        objective, aliases = HuberLoss(scores.k), scores.solution.aliases
        return cls(
            objective=objective,
            beta=scores.beta,
            aliases=aliases,
            scores=scores,
            covariance=covariance,
            **fields,
        )

    @property
    def method(self) -> Message:
        return Message("summary.method.huber", k=self.scores.k)

    def measures(self) -> dict[str, float]:
        return super().measures() | {"scale": self.scores.scale}

    def remarks(self) -> list[Message]:
        notes = super().remarks()
        if self.scores.variance:
            note = Message("notes.huber", count=self.downweighted, n=self.n, k=self.scores.k)
            errors = [Message("notes.huber_errors")] if self.covariance.is_usual else []
            notes.append(joined(note, *errors))
        return notes

    def worked(self, sheet: "Sheet") -> "Iterator[Step]":
        scores = self.scores
        yield Message(
            "explain.huber_objective" if self.design.roles.weights is None else "explain.huber_weighted"
        )
        if not scores.scale:
            yield Message("explain.huber_no_scale")
            return
        bar = sheet.figure(sheet.figure(scores.k) * sheet.figure(scores.scale))
        yield Message("explain.huber_scale")
        yield "c", "k·s", bar.working, bar
        yield Message("explain.huber_loss", count=self.downweighted, n=self.n)
        sides: list[Side] = ["L", "{Σmin(|eᵢ|, c)²}/{2} + c·Σmax(|eᵢ| − c, 0)"]
        with suppress(SumsqError):  # a loaded model has no rows
            unit = scores.residuals.unit
            within, beyond = self.sample.total(
                partial(_parts_of_loss, scores.residuals, float(bar.exact / unit))
            ).fractions()
            loss = sheet.figure(
                sheet.figure(within * unit**2) / sheet.figure(2) + bar * sheet.figure(beyond * unit)
            )
            sides += loss.working, loss
        yield tuple(sides)
        yield Message("explain.huber_passes" if self.downweighted else "explain.huber_none_beyond")

    def state(self) -> dict[str, Any]:
        return {
            "k": self.scores.k,
            "scale": self.scores.scale,
            "downweighted": self.downweighted,
            "converged": self.converged,
            "beta": exact_to(self.beta),
            "variance": exact_to(Exact.of([self.scores.variance])),
            **self.chosen_covariance(),
        }

    @classmethod
    def restore(cls, saved: Saved) -> Self:
        problem, state = saved.problem, saved.state
        beta, variance = exact_from(state["beta"]), exact_from(state["variance"]).at(0)
        scale, k = typed(float, state["scale"]), typed(float, state["k"])
        scores = HuberScores(problem, problem.least_squares(), beta, variance, scale, k)
        counts = {
            "downweighted": typed(int, state["downweighted"]),
            "converged": typed(bool, state["converged"]),
        }
        return cls.of(scores, saved.covariance(scores), **counts, **saved.fields)


def _parts_of_loss(residuals: Residuals, bar: float, frame: ModelFrame) -> Exact:
    """A batch's totals of min(|r|, bar)², and of what |r| has beyond the bar."""
    sizes = np.abs(residuals.scaled(frame.rows) * residuals.roots(frame.rows))
    frequency = residuals.problem.design.frequency
    rows = frame.rows.with_columns({" within": np.minimum(sizes, bar), " beyond": np.maximum(sizes - bar, 0)})
    return Exact.of(
        [total_of(rows, product, frequency) for product in ((" within", " within"), (" beyond",))]
    )


@dataclass(frozen=True)
class HuberLoss(Objective):
    """A loss that is quadratic within k·s of the fit, and linear beyond."""

    k: float

    features = (Feature.HUBER,)
    absorbs_effects = False
    needs_rows = True

    def solve(self, problem: Problem, sample: EstimationSample, choice: Choice) -> list[Huber]:
        scores, downweighted, converged = _minimum(problem, sample, self.k)
        fields = {"problem": problem, "sample": sample, "downweighted": downweighted, "converged": converged}
        return [Huber.of(scores, vcov.estimate(choice, scores, sample), **fields)]


def _minimum(problem: Problem, sample: EstimationSample, k: float) -> tuple[HuberScores, int, bool]:
    """Start from least squares, and reweigh until neither the coefficients nor the scale move.

    The scale comes from the two middle sizes of the residuals. Once all has settled, one more pass gathers
    the totals for the variance. Also gives the count of rows beyond k·s, and whether the passes did settle.
    """
    solution, n = problem.least_squares(), problem.n
    forms = [*(problem.forms[j] for j in solution.estimable), problem.design.target]
    rule = RankRule(problem.sums, forms[:-1], dict.fromkeys(problem.statistics.spans, EXACT))
    beta, scale_squared, rank = solution.spread(solution.beta), solution.sse / n, len(solution.estimable)
    middle_pair, is_settled = np.full(2, NORMAL_MEDIAN * rounded_root(scale_squared)), False
    if 0 < n * rank <= MAX_HELD and not problem.is_perfect(beta, solution.sse):
        change, middle_pair = head_start(Scores(problem, solution), sample, k)
        beta = beta + solution.spread(change)
        scale_squared = Fraction(middle_pair.mean() / NORMAL_MEDIAN) ** 2
    for passes in range(1, MAX_PASSES + 1):
        # Where over half of the rows lie on one plane, s falls to the data's rounding or to 0.
        if scale_squared <= solution.sse * NO_SPREAD or problem.is_perfect(beta, scale_squared * n):
            return HuberScores(problem, solution, beta, Fraction(0), 0.0, k), 0, True
        residuals, is_last = Residuals(problem, beta, scale_squared * n), is_settled or passes == MAX_PASSES
        unit = float(residuals.unit)
        totals = sample.total(partial(reweighted, residuals, middle_pair / unit, k, is_last))
        gram = totals.sums.between(forms)
        if is_last:
            break
        earlier_beta, beta = beta, solution.spread(solve(gram, rule, n, gram.at(-1, -1)).beta)
        earlier_pair, middle_pair = middle_pair, moved(middle_pair / unit, totals.counts, n) * unit
        scale_squared, step = Fraction(middle_pair.mean() / NORMAL_MEDIAN) ** 2, beta - earlier_beta
        fit_moved = rounded_root((step @ problem.gram[:-1, :-1] @ step).at(), scale_squared * n)
        is_settled = bool(
            max(fit_moved, np.abs(middle_pair - earlier_pair).max() / middle_pair.mean()) < TOLERANCE
        )

    # Huber's own correction for small samples, as in MASS's summary.rlm.
    share = totals.inliers / n
    kappa = 1 + rank * (1 - share) / (share * (n - 1)) if share else Fraction(0)
    variance = totals.psi_squares * residuals.unit**2 / (n - rank) * (kappa / (share or 1)) ** 2
    scores = HuberScores(
        problem, solution, beta, variance, rounded_root(scale_squared), k, gram[:-1, :-1], share
    )
    return scores, n - int(totals.inliers), is_settled
