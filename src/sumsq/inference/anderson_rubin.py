"""Anderson and Rubin's confidence set for one endogenous term, which holds however weak the instruments are.

It has each b for which the instruments' F is not significant in the regression of y − b·p. With e for the
residual of the two stages and b = β + u·s, that response is e − u·s·p. So the instruments' coefficients are
linear in u and their covariance is quadratic, and three regressions give F for every u.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sumsq.columns import Floats, Mask
from sumsq.exact import Exact, root_scale, rounded
from sumsq.inference.distributions import Test, f_test
from sumsq.inference.f_distribution import tail
from sumsq.inference.instruments import Auxiliary
from sumsq.inference.vcov.covariance import Choice
from sumsq.regression.instruments import Stages
from sumsq.regression.problem import residual
from sumsq.regression.sample import EstimationSample
from sumsq.solve.eigen import inverse_root, product

# The values of u that are tried first. The last stands for infinity.
SIZES = np.append(np.outer(2.0 ** np.arange(-30, 24), [1, 1.25, 1.5, 1.75]), 2.0**100)
GRID = np.concatenate([-SIZES[::-1], [0], SIZES])
POINTS, ZOOMS = 33, 11  # that are tried in a bracket, and how often: each time adds 5 bits
AT_A_TIME = 1 << 20  # entries of covariances


class AndersonRubin(NamedTuple):
    """The test of any value of the coefficient."""

    estimate: float
    step: float  # s
    theta: Floats  # the instruments' whitened coefficients, for e and for s·p
    meats: Floats  # their covariance's terms in 1, u and u²
    df: float

    @classmethod
    def of(cls, stages: Stages, choice: Choice, sample: EstimationSample) -> "AndersonRubin | None":
        """Returns None if the covariance cannot be had, or if either stage has no residuals."""
        (j,), solution, given = stages.endogenous, stages.solution, len(stages.exogenous)
        beta = solution.spread(solution.beta)

        def regressed(column: int | Exact) -> Auxiliary:
            return Auxiliary.of(stages.joint, stages.basis, stages.basis_error, given, column)

        errors = stages.placed(residual(beta), [*range(len(stages.problem.columns)), -1])[:, 0]
        of_e, of_p = regressed(errors), regressed(j)
        if of_e.exact or of_p.exact or of_e.df <= 0:
            return None
        step = root_scale(of_e.solution.sse / of_p.solution.sse)
        of_sum, own = (
            regressed(errors + Exact.identity(errors.shape[0])[j] * step),
            of_e.covariance(choice, sample),
        )
        # A correction for persistence is not linear, so that of e serves for every u.
        linear = Choice(choice.kind, own.lags)
        covariances = [
            own if fit is of_e and not own.is_corrected else fit.covariance(linear, sample)
            for fit in (of_e, of_p, of_sum)
        ]
        if not all(covariance.is_known for covariance in covariances):
            return None
        identity, unit = Exact.identity(count := len(stages.excluded)), 1 / of_e.residuals.unit
        e, p, both = (covariance.along(identity) * unit**2 for covariance in covariances)
        meats, df = np.array([m.floats() for m in (e, e + p * step**2 - both, p * step**2)]), own.df
        if own.is_corrected:  # and F is Hotelling's T²
            degrees = own.degrees(identity)
            df = degrees - count + 1
            meats *= (
                np.trace((own.along(identity) * unit**2).floats())
                / np.trace(meats[0])
                * degrees
                / max(df, 1e-9)
            )
        theta = np.array(
            [(of_e.solution.beta * unit).floats(), (of_p.solution.beta * (unit * step)).floats()]
        )
        test = cls(rounded(beta.at(j)), float(step), theta, meats, df)
        is_supported = df > 0 and count <= min(own.clusters, default=count + 1) - 1
        return test if is_supported and np.isfinite(test.statistics(GRID)).all() else None

    def statistics(self, u: Floats) -> Floats:
        """F at each u."""
        if len(u) > 1 and len(u) * self.meats[0].size > AT_A_TIME:
            return np.concatenate(list(map(self.statistics, np.array_split(u, 2))))
        at = u[:, None, None]
        roots = inverse_root(self.meats[0] + at * (self.meats[1] + at * self.meats[2]))
        return np.asarray((product(self.theta[0] - at * self.theta[1], roots) ** 2).mean(axis=(1, 2)))

    @property
    def at_zero(self) -> Test:
        """The test that the coefficient is 0."""
        return f_test(
            float(self.statistics(np.array([-self.estimate / self.step]))[0]), self.theta.shape[1], self.df
        )

    def intervals(self, level: float) -> list[tuple[float, float]]:
        """The set's pieces: mostly one, which may be the whole line; or two rays; or none."""

        def is_inside(u: Floats) -> Mask:
            return np.asarray(
                tail(self.statistics(u), self.theta.shape[1], np.full(len(u), float(self.df))).area
                >= 1 - level
            )

        def end(low: float, high: float) -> float:
            for _ in range(ZOOMS):
                inside = is_inside(points := np.linspace(low, high, POINTS))
                after = int((inside != inside[0]).argmax()) or POINTS - 1
                low, high = points[after - 1 : after + 1]
            return float(self.estimate + low * self.step)

        grid = np.unique([*GRID, self._extreme(np.argmin), self._extreme(np.argmax)])
        inside = is_inside(grid)
        ends = [end(*grid[at : at + 2]) for at in np.flatnonzero(np.diff(inside))]
        ends = [-math.inf] * bool(inside[0]) + ends + [math.inf] * bool(inside[-1])
        return list(zip(ends[::2], ends[1::2], strict=True))

    def _extreme(self, choose: Callable[[Floats], Any]) -> float:
        """Where F is least or greatest. A narrow piece of the set, or a narrow gap, lies there."""
        points = GRID
        for _ in range(ZOOMS // 2):
            best = min(max(int(choose(self.statistics(points))), 1), len(points) - 2)
            points = np.linspace(points[best - 1], points[best + 1], POINTS)
        return float(points[POINTS // 2])
