"""A line whose x has errors too: Deming's, for a known ratio of variances, and York's, for known errors.

Both minimise Σ (y − a − b·x)² / (σy² + b²·σx²). Deming's has a closed form in the sums, and Fuller's errors
(Measurement Error Models, theorem 1.3.1). York's is a weighted line, whose weights depend on its slope.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np

from sumsq.columns import Floats
from sumsq.distributed import opened
from sumsq.estimators.compatibility import Feature
from sumsq.estimators.result import Objective, Result, Saved
from sumsq.estimators.working import Sheet, Step, root
from sumsq.exact import Exact
from sumsq.exact.codec import exact_from, exact_to, typed
from sumsq.formula import Design, ModelFrame, Reader, names_in, spelled
from sumsq.formula.reader import refuse
from sumsq.formula.syntax import Node, written
from sumsq.inference.given import GivenScores
from sumsq.inference.vcov.covariance import Choice, Covariance, usual
from sumsq.messages import Message, SumsqError, available, quoted
from sumsq.passes.in_memory import check_size
from sumsq.regression.inputs import formula_of
from sumsq.regression.known_errors import ARITHMETIC
from sumsq.regression.line import Line, is_line
from sumsq.regression.options import Options
from sumsq.regression.problem import Problem
from sumsq.regression.refitting import rebound, resummed
from sumsq.regression.roles import role_column
from sumsq.regression.sample import EstimationSample
from sumsq.solve.york import Readings
from sumsq.sources import Source
from sumsq.sources.extra_columns import with_arrays

WEAK_F = 10  # of y on x. Below it the slope is a ratio to what may be 0, as under a weak instrument.


@dataclass(frozen=True, eq=False, kw_only=True)
class Deming(Result):
    """A line that allows for the errors in x."""

    covariance: Covariance
    scores: GivenScores
    ratio: float | None  # of y's error variance to x's; None where those are known row by row

    estimator = "deming"

    @classmethod
    def of(
        cls, problem: Problem, beta: Exact, matrix: Exact | None, ratio: float | None, **fields: Any
    ) -> Self:
        scores = GivenScores(problem, problem.least_squares(), beta, matrix)
        covariance = usual(scores)
        if ratio is None:
            covariance = replace(covariance, kind="known", df=math.inf, is_usual=False)
        fields |= {"beta": beta, "aliases": {}, "scores": scores, "covariance": covariance, "ratio": ratio}
        return cls(problem=problem, objective=York() if ratio is None else KnownRatio(ratio), **fields)

    @classmethod
    def restore(cls, saved: Saved) -> Self:
        state = saved.state
        matrix = None if state["covariance"] is None else exact_from(state["covariance"])
        ratio = None if state["ratio"] is None else typed(float, state["ratio"])
        return cls.of(beta=exact_from(state["beta"]), matrix=matrix, ratio=ratio, **saved.fields)

    def state(self) -> dict[str, Any]:
        matrix = self.scores.matrix
        return {"beta": exact_to(self.beta), "covariance": matrix and exact_to(matrix), "ratio": self.ratio}

    @property
    def method(self) -> Message:
        return (
            Message("choosing.york") if self.ratio is None else Message("choosing.deming", ratio=self.ratio)
        )

    @property
    def weights_shown(self) -> str | None:
        if self.ratio is not None:
            return super().weights_shown
        of_x, of_y = (written(error, str) for error in _errors_in(self.design))
        return f"1/({of_y}² + b₁²·{of_x}²)"

    def under(self, choice: Choice, sample: EstimationSample) -> Self:
        """It has no other errors than its own."""
        return self

    @property
    def is_tested(self) -> bool:
        return False

    def measures(self) -> dict[str, float]:
        return super().measures() | self.chi2_measures() | {"df_residual": self.scores.df}

    def remarks(self) -> list[Message]:
        notes = super().remarks()
        if self.ratio is None or not self.covariance.is_known:
            return notes
        line = Line.of(self.problem)
        t_squared = line.sxy**2 * self.scores.df / (line.sxx * line.least) if line.least else math.inf
        weakness = [Message("choosing.warning.weak_line")] if t_squared < WEAK_F else []
        return [*notes, Message("choosing.fuller"), *weakness]

    def findings(self) -> list[Message]:
        """Whether two methods that measure one thing agree, which is what such a line is mostly for."""
        columns = self.term_columns()
        low, high, identity = columns["conf_low"], columns["conf_high"], np.array([0, 1])
        plain = {variable.column for variable in self.design.variables}
        as_measured = {*map(spelled, plain)} | plain >= {self.design.response_name, *self.names[1:]}
        if not (as_measured and len(low) == len(identity) and (low < high).all() and low[1] > 0):
            return []  # they are transformed, or may well measure different things
        if self.doubts:  # about the intervals, on which the verdict rests
            return []
        is_within = (low <= identity) & (identity <= high)
        words = (Message("choosing.has" if within else "choosing.leaves_out") for within in is_within)
        verdict = Message("choosing.no_bias" if is_within.all() else "choosing.bias")
        facts = dict(zip(("intercept", "slope"), words, strict=True))
        return [Message("choosing.agreement", verdict=verdict, **facts)]

    def unsafe(self) -> set[str]:
        is_weak = any(note.key == "choosing.warning.weak_line" for note in self.remarks())
        return set(self.names) if is_weak else super().unsafe()

    def worked(self, sheet: Sheet) -> Iterator[Step]:
        line = Line.of(self.problem)
        slope = sheet.figure(self.beta.at(1))
        if self.ratio is None:
            yield Message("explain.york_objective")
            yield "L", "Σwᵢeᵢ²", sheet.figure(self.sse)
            yield Message("explain.york_search")
        else:
            ratio, sxx, sxy, syy = map(sheet.figure, (Fraction(self.ratio), line.sxx, line.sxy, line.syy))
            gap = sheet.figure(syy - ratio * sxx)
            loss = sheet.figure(sheet.figure(self.sse) / (ratio + slope.squared()))
            yield Message("explain.deming_objective", ratio=f"{self.ratio:g}")
            yield "L", "{SSE}/{λ + b₁²}", loss.working, loss
            yield Message("explain.deming_solution")
            yield "D", "Syy − λ·Sxx", gap.working, gap
            if line.sxy:
                radical = (gap.squared() + sheet.figure(4) * ratio * sxy.squared()).root()
                working = sheet.check((gap + radical) / (sheet.figure(2) * sxy), slope)
                yield "b₁", "{D + √{D² + 4λ·Sxy²}}/{2 × Sxy}", working, slope
        intercept = sheet.figure(sheet.figure(line.mean_y) - slope * sheet.figure(line.mean_x))
        if self.ratio is not None:
            yield Message("explain.deming_beside", slope=f"{float(line.slope):.6g}")
        yield Message("explain.through_the_means")
        yield "b₀", "ȳ − b₁x̄", intercept.working, intercept


class ErrorsInX(Objective):
    def check_design(self, design: Design) -> None:
        if not is_line(design) or design.offsets:
            raise SumsqError.of("choosing.no_line", formula=quoted(design.formula))

    def _line(self, problem: Problem) -> Line:
        if problem.least_squares().aliases:
            raise SumsqError.of("choosing.vertical", name=quoted(problem.names[1]))
        return Line.of(problem)


def _covariance(of_height: Fraction, of_slope: Fraction, centre: Fraction) -> Exact:
    """That of the intercept and the slope, which is independent of the line's height at some centre."""
    return Exact.of([[of_height + centre**2 * of_slope, -centre * of_slope], [-centre * of_slope, of_slope]])


@dataclass(frozen=True)
class KnownRatio(ErrorsInX):
    """SSE / (ratio + b²)"""

    ratio: float

    features = (Feature.DEMING,)

    def solve(self, problem: Problem, sample: EstimationSample, choice: Choice) -> list[Deming]:
        line, ratio, n = self._line(problem), Fraction(self.ratio), problem.n
        gap = line.syy - ratio * line.sxx
        if not line.sxy and gap >= 0:
            raise SumsqError.of("choosing.vertical", name=quoted(problem.names[1]))
        radical = root(gap**2 + 4 * ratio * line.sxy**2)
        slope = (gap + radical) / (2 * line.sxy) if gap > 0 else 2 * ratio * line.sxy / (radical - gap)
        beta, matrix = Exact.of([line.mean_y - slope * line.mean_x, slope]), None
        if n > 2:
            scatter = problem.sse(beta) / (n - 2)  # the variance of a residual
            of_errors, of_true_x = scatter / (ratio + slope**2), (radical - gap) / (2 * ratio * (n - 1))
            of_slope = ((of_true_x + of_errors) * scatter - (slope * of_errors) ** 2) / (
                of_true_x**2 * (n - 1)
            )
            matrix = _covariance(scatter / n, of_slope, line.mean_x)
        return [Deming.of(problem, beta, matrix, self.ratio, sample=sample)]


def york_weights(sigma_x: str, sigma_y: str, slope: float = 1.0) -> str:
    """The weights of York's line, as an expression."""
    return f"1/({sigma_y}^2 + {abs(slope)!r}^2*{sigma_x}^2)"


def _errors_in(design: Design) -> tuple[Node, Node]:
    """Find those of x and y again in `york_weights`."""
    assert design.weighting
    of_y, of_x = design.weighting.children[1].bare.children
    return of_x.children[1].children[0], of_y.children[0]


@dataclass(frozen=True)
class York(ErrorsInX):
    """χ², for a design whose weights are `york_weights` of these two errors."""

    sigma_x: str = ""
    sigma_y: str = ""

    features = (Feature.YORK,)
    needs_rows = True

    def solve(self, problem: Problem, sample: EstimationSample, choice: Choice) -> list[Deming]:
        design, data, line = problem.design, available(sample.data), self._line(problem)
        check_size(problem.whole.read, len(Readings._fields))
        centred = problem.product(Exact.of([[-line.mean_x, -line.mean_y], [1, 0], [0, 1]]))
        columns = np.hstack(list(sample.scan(partial(_readings, data.reader, centred), any_order=True)))
        if (found := Readings(*columns[:, np.lexsort(columns)]).line()) is None:
            raise SumsqError.of("choosing.vertical", name=quoted(problem.names[1]))
        roles = design.roles._replace(weights=york_weights(self.sigma_x, self.sigma_y, found.slope))
        sample = resummed(data, rebound(design, design.formula, roles))
        line, slope = Line.of(sample.problem), Fraction(found.slope)
        matrix = _covariance(1 / line.weight, Fraction(found.variance), line.mean_x + Fraction(found.shift))
        beta = Exact.of([line.mean_y - slope * line.mean_x, slope])
        return [Deming.of(sample.problem, beta, matrix, None, sample=sample, origin=(self, design))]


def asked_for(options: Options, ratio: Any, sigma_x: Any, sigma_y: Any) -> tuple[Objective, Options]:
    """The objective that a call to `sumsq.deming` asks for, and its options with any weights of York's."""
    if sigma_x is None and sigma_y is None:
        if isinstance(ratio, bool) or not (
            ratio is None or (isinstance(ratio, Real) and 0 < float(ratio) < math.inf)
        ):
            raise SumsqError.of("choosing.ratio", value=quoted(str(ratio)))
        return KnownRatio(1.0 if ratio is None else float(ratio)), options
    if sigma_x is None or sigma_y is None or ratio is not None:
        raise SumsqError.of("choosing.ratio_or_sigmas")
    if options.weights is not None or options.sigma is not None:
        raise SumsqError.of("combining.deming")
    if options.data is None and options.formula is None and options.x is not None and options.y is not None:
        x = options.x if np.ndim(options.x) == 1 else np.squeeze(options.x)
        formula = formula_of("y", ["x"], options.intercept)
        options = options._replace(
            formula=formula, data={"x": x, "y": options.y}, x=None, y=None, intercept=True
        )
    if options.data is None:
        raise SumsqError.of("inputs.formula_or_arrays")
    source, arrays = opened(options.data, options.scheduler), dict[str, Any]()
    errors = _operand("sigma_x", sigma_x, source, arrays), _operand("sigma_y", sigma_y, source, arrays)
    if arrays:
        source = with_arrays(source.holding(names_in(options.formula or "")), arrays)
    return York(*errors), options._replace(data=source, weights=york_weights(*errors), scheduler=None)


def _operand(option: str, sigma: Any, source: Source, arrays: dict[str, Any]) -> str:
    """Known errors as a part of an expression. Those that are given row by row go into `arrays`."""
    if isinstance(sigma, Real):
        if not 0 <= float(sigma) < math.inf:
            raise SumsqError.of("choosing.negative_error", option=option)
        return repr(float(sigma))
    name = role_column(option, sigma, arrays)
    if isinstance(sigma, str) and set(sigma) & ARITHMETIC:
        with suppress(SumsqError):  # a column of the very name beats an expression
            return spelled(source.holding([sigma]).column(sigma))
        return f"({sigma})"
    return spelled(name)


def _readings(reader: Reader, centred: Any, frame: ModelFrame) -> Floats:
    """The fields of `Readings` for one batch, a row each."""
    rows, design = frame.rows, reader.design
    sigmas = [np.broadcast_to(reader.evaluator(frame).value(error), rows.n) for error in _errors_in(design)]
    for option, values in zip(("sigma_x", "sigma_y"), sigmas, strict=True):
        refuse(values < 0, frame.place, Message("choosing.negative_error", option=option))
    copies = rows.variables[design.frequency[0]].rounded() if design.frequency else np.ones(rows.n)
    return np.vstack([centred.nearest(rows, 0.0), np.square(sigmas), copies])
