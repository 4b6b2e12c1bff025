"""Inverse prediction: the x at which a curve gives a measured y, and every x that y does not rule out.

The interval is Fieller's, the x with (f(x) − y)² ≤ t²·(Var f(x) + σ²/m). Both sides are polynomials in the
model's one variable, and they are written exactly around the estimate before any root is sought.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from sumsq.columns import DAY, Floats, Ints, Label, Mask, Numbers
from sumsq.exact import Exact, nearest, root_scale, rounded, rounded_root
from sumsq.formula import Design, ModelFrame, spelled
from sumsq.formula.evaluation import evaluate
from sumsq.inference.diagnostics.findings import Checks
from sumsq.inference.distributions import t_critical
from sumsq.inference.polynomials import around, less, multiplied_out, real_roots
from sumsq.inference.prediction import as_floats, new_weights
from sumsq.inference.vcov.covariance import Covariance
from sumsq.messages import Message, SumsqError, Unavailable, quoted, warn
from sumsq.regression.logarithms import original_scale
from sumsq.regression.problem import Problem
from sumsq.regression.sample import EstimationSample
from sumsq.solve import Solution
from sumsq.sums import total_of

INVERSES: Mapping[str, Callable[[Floats], Floats]] = {
    "log": np.exp,
    "log10": lambda v: np.power(10.0, v),
    "log2": np.exp2,
    "log1p": np.expm1,
    "sqrt": lambda v: np.square(np.maximum(v, 0)),
    "exp": lambda v: np.log(np.maximum(v, 0)),
}
READINGS_AT_A_TIME = 1024  # readings that are solved for at a time
DETECTION, QUANTIFICATION = Fraction("3.3"), 10  # times σ over the slope, as in ICH Q2
CONSTANT = Label((), ())


@dataclass(frozen=True, eq=False)
class CalibrationCurve:
    """A fitted curve in one variable, as exact polynomials for its value and its variance."""

    problem: Problem
    solution: Solution
    covariance: Covariance
    sample: EstimationSample
    stored: Checks | Unavailable | None  # what a model file has kept of the rows

    @cached_property
    def variable(self) -> str:
        """The one variable of the model. Any other kind of model is refused."""
        design = self.problem.design
        names = {name for term in design.terms for monomial in term.polynomial for name in monomial}
        if len(names) != 1 or design.factors or design.offset or self.problem.effects:
            raise SumsqError.of("inference.one_input")
        node = design.computed.get(name := names.pop())
        if node and not (node.text in INVERSES and node.children[0].kind == "name"):
            raise SumsqError.of("inference.one_input_column", name=name)
        return name

    @property
    def is_line(self) -> bool:
        """Whether it is a straight line in one plain number, as the limits of detection need."""
        problem, design = self.problem, self.problem.design
        labels = {label for column in problem.forms for label in column} - {CONSTANT}
        plain = {Label((), (spelled(name),)) for name, kind in design.inputs.items() if kind == "number"}
        is_plain = len(labels) == 1 and labels == plain and design.response.kind == "name"
        return is_plain and not (design.offset or problem.effects or self.solution.aliases)

    @cached_property
    def column(self) -> str:
        (column,) = self.problem.design.columns_of([{(self.variable,): Fraction(1)}])
        return column

    @property
    def clocks(self) -> dict[str, str | None]:
        """Which columns of `inverse_table` are dates."""
        return dict.fromkeys(("x", "low", "high"), self.problem.clock_of(self.column))

    @cached_property
    def variance(self) -> Fraction:
        """σ², of a reading of weight 1."""
        df = self.problem.df_total - len(self.solution.estimable)
        return Fraction(1) if self.covariance.is_unscaled else self.solution.sse / df

    @cached_property
    def lowest_spread(self) -> Fraction:
        """1/w for a reading at the lowest standard: by the weights' own expression, or else from the rows."""
        problem, design = self.problem, self.problem.design
        lowest = problem.statistics.spans[self.variable][0]
        terms = [
            sum(c * Fraction(lowest) ** len(label.monomial) for label, c in column.items())
            for column in problem.forms
        ]
        (response,) = design.numbers_in(design.response)
        known = {self.column: np.array([lowest]), response: (Exact.of([terms]) @ self.solution.beta).floats()}
        weighing = ReadingWeights(design)
        if set(weighing.needs) <= known.keys() and 0 < (weight := float(weighing.at(known)[0])) < math.inf:
            return 1 / Fraction(weight)
        if isinstance(self.stored, Checks) and self.stored.lowest_spread:
            return self.stored.lowest_spread
        if isinstance(self.sample.data, Unavailable):
            raise SumsqError.of("inference.limits_weight")
        totals = self.sample.total(partial(_inverse_weights, design, self.variable, lowest))
        return totals.at(0, 1) / totals.at(0, 0)

    def in_units(self, values: Floats) -> Floats:
        """Convert values of the model's variable to the user's column, with dates in days."""
        design = self.problem.design
        if node := design.computed.get(self.variable):
            with np.errstate(all="ignore"):
                return INVERSES[node.text](values)
        kinds = {spelled(column): kind for column, kind in design.inputs.items()}
        return values if kinds[self.variable] == "number" else values / DAY

    @cached_property
    def _columns(self) -> Exact:
        """The kept columns as polynomials in the variable: a row for each power."""
        forms = [self.problem.forms[j] for j in self.solution.estimable]
        powers = range(1 + max(len(label.monomial) for form in forms for label in form))
        return Exact.of([[sum(c for (_, m), c in f.items() if len(m) == k) for f in forms] for k in powers])

    @cached_property
    def _curve(self) -> Exact:
        """The fitted polynomial's coefficients, from the constant up."""
        return self._columns @ self.solution.beta

    @cached_property
    def _directions(self) -> Exact:
        """The whitened contrast that each power of x multiplies."""
        return (self._columns @ self.solution.r_inverse).T

    @cached_property
    def _spread(self) -> Exact:
        """The variance of the curve's value, Var f, before any correction."""
        return multiplied_out(self.covariance.uncorrected_along(self._directions))

    def _spread_near(self, x: Floats) -> Exact:
        """Var f for each of some x, with the correction that the fitted mean has there."""
        if not self.covariance.correction:
            return self._spread[:, None]
        powers = Exact.of([[Fraction(value) ** k for value in x] for k in range(self._directions.shape[1])])
        return self._spread[:, None] * self.covariance.factors(self._directions @ powers)

    def solve(self, y: Floats) -> Floats:
        """Find the x at which the curve gives each y: the root in the fitted range, or else the nearest.

        The result is NaN where the curve never reaches y. Two roots in the range are an error.
        """
        low, high = map(Fraction, self.problem.statistics.spans[self.variable])
        centre, step = Exact.of([(low + high) / 2]), (high - low) / 2 or Fraction(1)
        gaps = less(self._curve[:, None], Exact.of_floats(y))
        roots = real_roots(around(gaps, centre, step))
        if (ambiguous := (np.abs(roots) <= 1).sum(axis=1) > 1).any():
            raise SumsqError.of("inference.ambiguous", y=float(y[ambiguous.argmax()]))
        estimates = roots[np.arange(len(y)), np.abs(roots).argsort(axis=1, kind="stable")[:, 0]]
        if (known := ~np.isnan(estimates)).any():
            x = centre + Exact.of_floats(estimates[known]) * step
            value, slope, *_ = around(gaps[:, known], x, Fraction(1)).numerators
            slope, value = np.where(slope, slope, 1), np.where(slope, value, 0)
            # One step of Newton's, in exact arithmetic.
            estimates[known] = list(
                map(nearest, x.numerators * slope - value * x.denominator, slope * x.denominator)
            )
        return np.asarray(estimates)

    def interval(self, t: float, y: Floats, x: Floats, weight: Floats) -> Floats:
        """Find the ends of Fieller's interval around each x.

        An end is infinite where the slope is too unsure.
        """
        low, high = self.problem.statistics.spans[self.variable]
        step, square = root_scale((Fraction(high) - Fraction(low)) ** 2), Fraction(t) ** 2
        if not self.variance:
            return np.array([x, x])
        gaps = less(self._curve[:, None], Exact.of_floats(y))
        excess = multiplied_out(gaps[:, None] * gaps) - self._spread_near(x) * square
        excess = less(excess, Exact.of_floats(1 / weight) * (square * self.variance))
        ends = real_roots(around(excess, Exact.of_floats(x), step))
        below = ends.max(axis=1, where=ends <= 0, initial=-math.inf)
        above = ends.min(axis=1, where=ends >= 0, initial=math.inf)
        return np.asarray(x + float(step) * np.array([below, above]))


class ReadingWeights(NamedTuple):
    """A design's weights for new readings, and any columns that came with those."""

    design: Design
    columns: Mapping[str, Floats] = {}

    @property
    def needs(self) -> list[str]:
        name = self.design.roles.weights
        if name is not None and (node := self.design.computed.get(spelled(name))):
            return [*self.design.numbers_in(node), *self.design.texts_in(node)]
        return [] if name is None else [name]

    def at(self, estimated: Mapping[str, Floats]) -> Floats:
        """The weights, if the columns at hand give them, as x does 1/x^2; and else 1, with a warning."""
        design, known = self.design, {**estimated, **self.columns}
        if (name := design.roles.weights) is None or not set(self.needs) <= known.keys():
            return new_weights(design, None)
        if (node := design.computed.get(spelled(name))) is None:
            return known[name]
        with np.errstate(all="ignore"):
            return evaluate(
                node, lambda name_in_text: (Numbers((known[design.bound[name_in_text].column],)), "number")
            )


def runs(chosen: Mask) -> list[Ints]:
    """The places of the chosen readings, some at a time."""
    places = np.flatnonzero(chosen)
    return [places[start : start + READINGS_AT_A_TIME] for start in range(0, len(places), READINGS_AT_A_TIME)]


def usual_limits(curve: CalibrationCurve) -> dict[str, float]:
    """The limits of detection and quantification by default. Only a line has them."""
    if not curve.is_line:
        return {}
    try:
        row = limits(curve, None)
    except SumsqError as error:
        if error.message.key != "inference.limits_weight":
            raise
        warn(Message("inference.warning.no_flags"))
        return {}
    return {name: row[name] for name in ("lod", "loq") if not math.isnan(row[name])}


def inverse_table(
    curve: CalibrationCurve,
    y: Any,
    level: float,
    replicates: int,
    weights: Any,
    scale: str | None,
    floors: Mapping[str, float],
) -> dict[str, Any]:
    """The columns of `fit.inverse_predict`, with a flag for each of the `floors` from `usual_limits`."""
    design = curve.problem.design
    low, high = curve.problem.statistics.spans[curve.variable]
    if not isinstance(replicates, Integral) or replicates < 1:
        raise SumsqError.of("inference.replicates", value=quoted(str(replicates)))
    readings = as_floats("y", y)
    t = float(t_critical(level, curve.covariance.require().least_df))
    weights = ReadingWeights(design) if weights is None else weights
    reading_weights = np.ones(1) if isinstance(weights, ReadingWeights) else new_weights(design, weights)
    if (len(reading_weights) not in (1, len(readings))) or np.isinf(readings).any():
        raise SumsqError.of("inference.readings")
    targets, measured = readings, readings if design.response.kind == "name" else None
    if scale != "model" and (scale is not None or design.response.kind != "name"):
        log = original_scale(design, scale or "original")
        if scale is None:
            warn(Message("fit.inverse_scale", response=quoted(design.response_name)))
        with np.errstate(all="ignore"):
            targets, measured = log.forward(readings), readings
    x_low_high = np.full((3, len(readings)), math.nan)
    for run in runs(np.isfinite(targets)):
        x_low_high[0, run] = curve.solve(targets[run])
    if isinstance(weights, ReadingWeights):
        responses = list(design.numbers_in(design.response))
        known = {responses[0]: measured} if measured is not None and len(responses) == 1 else {}
        design = weights.design
        reading_weights = weights.at({**known, curve.column: curve.in_units(x_low_high[0])})
    reading_weights = np.broadcast_to(reading_weights, len(readings))
    if (np.isfinite(x_low_high[0]) & ~(reading_weights > 0)).any():
        warn(Message("inference.warning.no_weight", weights=quoted(str(design.roles.weights))))
    for run in runs(np.isfinite(x_low_high[0]) & (reading_weights > 0) & math.isfinite(t)):
        x_low_high[1:, run] = curve.interval(
            t, targets[run], x_low_high[0, run], reading_weights[run] * replicates
        )
    x, below, above = curve.in_units(x_low_high)
    return {
        "y": readings,
        "x": x,
        "low": below,
        "high": above,
        "outside": (x_low_high[0] < low) | (x_low_high[0] > high),
        **{f"below_{name}": x < floor for name, floor in floors.items()},
    }


def limits(curve: CalibrationCurve, sigma: Any) -> dict[str, Any]:
    """Work out the limits of detection and quantification of a line: the row of `fit.detection_limits`."""
    if not curve.is_line:
        raise SumsqError.of("inference.limits_line")
    problem, solution, covariance = curve.problem, curve.solution, curve.covariance
    design, labels = problem.design, (CONSTANT, Label((), (curve.variable,)))
    blank, slope = (Exact.of([column.get(label, 0) for column in problem.forms]) for label in labels)
    basis = "residual" if sigma is None else sigma
    df, variance = problem.df_total - len(problem.forms), None
    if isinstance(basis, Real) and not isinstance(basis, bool) and 0 < float(basis) < math.inf:
        basis, variance = "given", Fraction(float(basis)) ** 2
    elif not isinstance(basis, str) or basis not in ("residual", "intercept"):
        raise SumsqError.of("inference.limits_sigma", value=quoted(str(sigma)))
    elif basis == "residual" and design.roles.weights is not None:
        basis = "lowest standard"
        variance = curve.variance * curve.lowest_spread if df or covariance.is_unscaled else None
    elif basis == "residual":
        variance = solution.sse / df if df else None
    elif not design.intercept:
        raise SumsqError.of("inference.limits_intercept")
    elif covariance.require().is_known:
        variance = covariance.along((blank @ solution.r_inverse)[:, None]).at(0, 0)
    b = (slope @ solution.beta).at()

    def spread(times: Fraction | int, per: Fraction | int) -> float:
        return math.nan if variance is None or variance < 0 else rounded_root(times**2 * variance, per**2)

    limit = {"lod": spread(DETECTION, b), "loq": spread(QUANTIFICATION, b)}
    return {**limit, "sigma": spread(1, 1), "slope": rounded(b), "basis": basis}


def _inverse_weights(design: Design, variable: str, value: float, frame: ModelFrame) -> Exact:
    """The count of the rows at which a variable has some value, and their total of 1/w."""
    rows, inverse = frame.rows, " 1/w"
    is_there = rows.variables[variable].rounded() == value
    weights = rows.variables[spelled(design.roles.weights or "")].rounded()
    rows = rows.with_columns({" there": 1.0 * is_there, inverse: is_there / weights})
    return Exact.of([[total_of(rows, (name,), design.frequency) for name in (" there", inverse)]])
