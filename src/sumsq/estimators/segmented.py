"""A line with breaks whose places are estimated: R's segmented, but searched over the whole range.

The fit is least squares with a hinge, pmax(x − ψ, 0), for each break. Its errors come from the model that is
linear in ψ too, which has a step at each break (Muggeo). Whether there is a break at all is judged by
Davies's bound, which allows for the search.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from sumsq.columns import UNIT, Floats
from sumsq.estimators.compatibility import Feature
from sumsq.estimators.ols import LeastSquares, SquaredErrors, criteria, log_likelihood
from sumsq.estimators.records import records
from sumsq.estimators.result import Extras, Objective, Result, Saved
from sumsq.estimators.working import Sheet, Step
from sumsq.exact import Exact, rounded_root
from sumsq.exact.codec import float_to, texts, typed
from sumsq.formula import Design, ModelFrame, Term, form
from sumsq.formula.rewriting import formula_with, term_text
from sumsq.formula.term_names import terms_named
from sumsq.inference import vcov
from sumsq.inference.anova import axes, spanned
from sumsq.inference.delta import Tabulated
from sumsq.inference.diagnostics.findings import ALPHA, Checks, Doubt, Trouble
from sumsq.inference.distributions import check_level, t_critical, t_tail
from sumsq.inference.given import GivenScores
from sumsq.inference.hypotheses import squared
from sumsq.inference.scores import Scores
from sumsq.inference.vcov.covariance import Choice, Covariance, Satterthwaite, usual
from sumsq.messages import Message, SumsqError, available, equals_probability, listed, quoted
from sumsq.passes.in_memory import check_size
from sumsq.regression.problem import Problem
from sumsq.regression.refitting import on_same_sums, rebound, resummed
from sumsq.regression.sample import EstimationSample
from sumsq.solve.breaks import Hinges

DIGITS = 10  # of the spread of x, to which a break is written. The search gives about that many.
GAP_DIGITS = 5  # of the gaps between the values beside it, if that is finer
MAX_DIGITS = 13  # of the spread, beyond which a standardised x has only rounding
SAME = 1e-11  # of the spread: values of x that are this near differ by rounding, and count as one


class Break(NamedTuple):
    place: float
    # Of the t of a hinge, as that moves over the range: the largest, at the break, and its total variation.
    t: float
    variation: float


class Carried(NamedTuple):
    """The linearised model's degrees of freedom, for contrasts in the whitened coordinates of the fit."""

    linearised: Satterthwaite
    change: Floats  # of coordinates

    @property
    def has_every_contrast(self) -> bool:
        return self.linearised.has_every_contrast

    def of(self, contrasts: Floats) -> float:
        return self.linearised.of(np.einsum("ij,jk", self.change, contrasts))

    def of_each(self, contrasts: Floats) -> Floats:
        return self.linearised.of_each(np.einsum("ij,jk", self.change, contrasts))

    def state(self) -> dict[str, Any]:
        return self.linearised.state()


@dataclass(frozen=True, eq=False, kw_only=True)
class Segmented(Result):
    """Continuous pieces of line."""

    covariance: Covariance
    scores: GivenScores
    along: str  # the term's name
    breaks: Sequence[Break]
    linearised: LeastSquares  # with a step at each break, whose coefficient is held at 0

    estimator = "segmented"

    @classmethod
    def of(cls, sample: EstimationSample, formula: str, covariance_of: Any, **fields: Any) -> Self:
        """Make the result from the linearised model's sample, and from what gives that its covariance."""
        wide, narrow = sample.problem, on_same_sums(sample, formula)
        problem, steps = narrow.problem, len(fields["breaks"])
        solution, scores = problem.least_squares(), Scores(wide, wide.least_squares())
        beta, errors = solution.spread(solution.beta), covariance_of(scores)
        linearised = LeastSquares.of(scores, errors, objective=SquaredErrors(), problem=wide, sample=sample)
        own = [wide.names.index(problem.names[j]) for j in solution.estimable]
        directions = scores.solution.spread(scores.solution.r_inverse)[own].T
        matrix = errors.uncorrected_along(directions) if errors.is_known else None
        given = GivenScores(problem, solution, beta, matrix, steps)
        term_df = tuple(map(errors.degrees_of_term, own)) if errors.term_df else ()
        carried = "kind", "df", "lags", "step", "within", "clusters", "shocks"
        details = {name: getattr(errors, name) for name in carried}
        if errors.satterthwaite:
            change = directions @ problem.gram.among(list(solution.estimable)) @ solution.r_inverse
            details["satterthwaite"] = Carried(errors.satterthwaite, change.floats())
            details["correction"] = errors.correction and errors.correction.carried(change.floats())
        fields |= {"problem": problem, "sample": narrow}
        return cls(
            objective=Hinged(fields["along"], steps),
            beta=beta,
            aliases=solution.aliases,
            scores=given,
            covariance=replace(usual(given), is_usual=errors.is_usual, term_df=term_df, **details),
            linearised=linearised,
            **fields,
        )

    @classmethod
    def restore(cls, saved: Saved) -> Self:
        state, fields = saved.state, saved.fields
        sample = on_same_sums(fields["sample"], typed(str, state["linearised"]))
        breaks = [Break(*map(float, figures)) for figures in state["breaks"]]
        own = {"along": texts([state["along"]])[0], "breaks": breaks, "stored": fields["stored"]}
        return cls.of(sample, saved.problem.design.formula, partial(vcov.restore, state), **own)

    def state(self) -> dict[str, Any]:
        breaks = [list(map(float_to, figures)) for figures in self.breaks]
        own = {"along": self.along, "breaks": breaks, "linearised": self.linearised.design.formula}
        return self.linearised.state() | own

    def under(self, choice: Choice, sample: EstimationSample) -> Self:
        wide = on_same_sums(sample, self.linearised.design.formula)
        own = {"along": self.along, "breaks": self.breaks, "origin": self.origin}
        return self.of(wide, self.design.formula, lambda scores: vcov.estimate(choice, scores, wide), **own)

    @property
    def choice(self) -> Choice:
        return self.linearised.choice

    @property
    def method(self) -> Message:
        return Message("choosing.segmented", count=len(self.breaks))

    @cached_property
    def forecaster(self) -> Result:
        """Its intervals allow for where the breaks may be."""
        wide = self.linearised
        beta = self.beta.placed([wide.names.index(name) for name in self.names], len(wide.names))
        aliases = {j: alias for j, alias in wide.aliases.items() if wide.names[j] in self.names}
        return replace(wide, beta=beta, aliases=aliases, stored=self.stored)

    @property
    def _hinges(self) -> list[int]:
        """Their columns. They end the formula, but its interactions come after every main effect."""
        main_effects = [j for j, column in enumerate(self.problem.columns) if len(column.term.pieces) == 1]
        return main_effects[-len(self.breaks) :]

    @cached_property
    def _evidence(self) -> list[float]:
        """For each break, Davies's bound on the p-value of there being none, given any other."""
        variances, classical = self.covariance.variances, usual(self.linearised.scores).variances
        p_values = []
        for j, (_, t, variation) in zip(self._hinges, self.breaks, strict=True):
            df, wide = self.covariance.degrees_of_term(j), self.linearised.names.index(self.names[j])
            if self.noiseless or j not in variances or wide not in classical:
                p_values.append(0.0 if self.noiseless and self.shown[j] else 1.0)
                continue
            # Robust errors may only weaken the evidence: the search favours places where they are too small.
            inflation = max(
                Fraction(*variances[j]) / (Fraction(*classical[wide]) or 1), self._least_inflation
            )
            shrinkage = rounded_root(1 / inflation)
            t, variation = abs(t) * shrinkage, variation * shrinkage
            density = math.exp(-t * t / 2) if math.isinf(df) else (1 + t * t / df) ** ((1 - df) / 2)
            p_values.append(min(float(t_tail(t, df)) + variation * density / math.sqrt(2 * math.pi), 1))
        return p_values

    @cached_property
    def _least_inflation(self) -> Fraction:
        """Of a hinge's variance over the classical one. Under lags, that of the slope over all the rows.

        Few windows decide a hinge near an end, and so its own variance says little.
        """
        wide = self.linearised
        j, solution = wide.names.index(self.along), wide.scores.solution
        if wide.covariance.lags is None or j not in solution.estimable or not solution.sse:
            return Fraction(1)
        slope = axes(len(solution.estimable), [solution.estimable.index(j)])
        return max(wide.covariance.along(slope).at(0, 0) * wide.scores.df / solution.sse, Fraction(1))

    def break_table(self, level: float = 0.95) -> Tabulated:
        """Each break with its error, which is that of its step over the change of slope."""
        check_level(level)
        wide, places = self.linearised, np.array([place for place, *_ in self.breaks])
        steps = [j for j, name in enumerate(wide.names) if name not in self.names]
        with np.errstate(all="ignore"):
            errors = wide.coefficients.errors[steps] / np.abs(self.shown[self._hinges])
        half = errors * t_critical(level, np.array(list(map(wide.covariance.degrees_of_term, steps)), float))
        numbers = {"estimate": places, "std_error": errors, "p_value": np.array(self._evidence)}
        numbers |= {"conf_low": places - half, "conf_high": places + half}
        keys, clock = {"term": [self.along] * len(places)}, self._clock
        return Tabulated(
            "breaks",
            keys,
            numbers,
            (Message("choosing.davies"),),
            self.design.response_name,
            level,
            clock=clock,
        )

    @property
    def _clock(self) -> str | None:
        return self.problem.clock_of(self.along) if self.along in self.design.inputs else None

    def piece_table(self, level: float = 0.95) -> Tabulated:
        """The slope of each piece, from the left."""
        check_level(level)
        rows = np.zeros((len(self.breaks) + 1, len(self.names) + 1), object)
        rows[:, self.names.index(self.along)] = 1
        rows[:, self._hinges] = np.tri(len(rows), len(self.breaks), -1, int)
        keys: dict[str, list[Any]] = {
            "term": [self.along] * len(rows),
            "piece": list(range(1, len(rows) + 1)),
        }
        return self.delta.table("pieces", keys, self.delta.linear(Exact.of(rows)), level)

    def to_dict(self, level: float, extras: Extras) -> dict[str, Any]:
        tables = (
            {"breaks": self.break_table(level), "pieces": self.piece_table(level)}
            if self.covariance.is_known
            else {}
        )
        return super().to_dict(level, extras) | {
            name: records(table.numbers) for name, table in tables.items()
        }

    def measures(self) -> dict[str, float]:
        df, is_known = self.scores.df, self.has_known_errors
        likelihood = math.nan if self.noiseless else log_likelihood(self.problem, self.sse, is_known)
        own = {"sigma": rounded_root(self.sse, df), "df_residual": df, "log_likelihood": likelihood}
        return super().measures() | self.chi2_measures() | own | criteria(likelihood, self.n, df, is_known)

    def _with_doubts(self, checks: Checks) -> Checks:
        """Those of the linearised model, which has all but the same residuals. Its steps are no terms."""
        wide = self.linearised
        own = [j for j in wide.problem.reported if wide.names[j] in self.names]
        theirs = wide.judged(wide._check(), own)
        doubts, ours = theirs.doubts, [self.names.index(wide.names[j]) for j in own]
        # At a break that lies on a row the step is not 0, and the p-values are then not this fit's.
        if doubts and not np.allclose(
            wide.coefficients.p[own], self.coefficients.p[ours], rtol=1e-3, equal_nan=True
        ):
            doubts = tuple(doubt.without_safer_p() for doubt in doubts)
        return replace(checks, doubts=doubts, findings=theirs.findings)

    def _found_doubts(self) -> tuple[Doubt, ...]:
        breaks = zip(self._hinges, self.breaks, self._evidence, strict=True)
        unshown = (
            Doubt(self._not_shown(at.place, p), (self.names[j],), Trouble.BIAS)
            for j, at, p in breaks
            if not p < ALPHA
        )
        return *super()._found_doubts(), *unshown

    def _shown(self, place: float, error: float = 0) -> str:
        if self._clock is not None:
            return self.problem.moment(self.along, place, error or 1)
        digits = math.log10(abs(place) / error) + 3 if place and 0 < error < math.inf else 6
        return f"{place:.{int(min(max(digits, 4), 15))}g}"

    def findings(self) -> list[Message]:
        """Where each break is, or else that the data does not show it; and the slopes."""
        notes, breaks = [], self.break_table().numbers
        figures = (breaks[name] for name in ("estimate", "std_error", "conf_low", "conf_high", "p_value"))
        for place, error, low, high, p in zip(*figures, strict=True):
            facts = {"term": quoted(self.along), "place": self._shown(place, error)}
            if not p < ALPHA:
                notes.append(self._not_shown(place, p))
            elif 0 < error < math.inf and not self.noiseless:
                ends = {"low": self._shown(low, error), "high": self._shown(high, error)}
                notes.append(Message("choosing.break_between", p=equals_probability(p), **facts, **ends))
            else:
                notes.append(Message("choosing.break_at", **facts))
        slopes = np.cumsum(np.nan_to_num(self.shown[[self.names.index(self.along), *self._hinges]]))
        listing = ", ".join(f"{slope:.4g}" for slope in slopes)
        return [*notes, Message("choosing.piece_slopes", slopes=listing)]

    def _not_shown(self, place: float, p: float) -> Message:
        key = "choosing.no_break" if len(self.breaks) == 1 else "choosing.no_second"
        return Message(key, place=self._shown(place), p=equals_probability(p))

    def cautions(self) -> list[Message]:
        return [*self.findings(), *super().cautions()]

    def worked(self, sheet: Sheet) -> Iterator[Step]:
        yield Message("explain.segmented_objective", term=quoted(self.along))
        straight = sheet.figure(self._straight_sse)
        gain = sheet.figure(straight - sheet.figure(0 if self.perfect else self.sse))
        yield "SSE₀ − SSE", gain.working, gain
        yield Message("explain.segmented_slopes")
        slope = sheet.figure(self.beta.at(self.names.index(self.along)))
        for j, (place, *_) in zip(self._hinges, self.breaks, strict=True):
            slope = sheet.figure(slope + sheet.figure(self.beta.at(j)))
            yield Message("explain.segmented_beyond", place=self._shown(place))
            yield slope.working, slope

    @property
    def _straight_sse(self) -> Fraction:
        """That of the model with no break."""
        solution = self.scores.solution
        theta = self.problem.gram[list(solution.estimable), -1] @ solution.r_inverse
        hinges = [i for i, j in enumerate(solution.estimable) if j in self._hinges]
        return self.sse + squared(theta @ spanned(solution.r_inverse, hinges[::-1]))


@dataclass(frozen=True)
class Hinged(Objective):
    """SSE, over the coefficients and the places of some breaks along one term."""

    along: str | None
    count: int

    features = (Feature.SEGMENTED,)
    absorbs_effects = False
    needs_rows = has_diagnostics = True

    def _term(self, design: Design) -> Term:
        numbers = [
            term
            for term in design.tested_terms
            if len(term.pieces) == 1 and term in design.terms and not term.factors
        ]
        if not numbers:
            raise SumsqError.of("choosing.nothing_along")
        if self.along is None and len(numbers) != 1:
            raise SumsqError.of("choosing.along", terms=listed(term.name for term in numbers))
        (term,) = numbers if self.along is None else terms_named(design.tested_terms, [self.along])
        if not design.centred:
            raise SumsqError.of("choosing.needs_intercept")
        if term not in numbers:
            raise SumsqError.of("choosing.along_number", name=quoted(term.name))
        if wider := [other.name for other in design.terms if {*term.pieces} < {*other.pieces}]:
            raise SumsqError.of("choosing.along_product", name=quoted(term.name), other=quoted(wider[0]))
        return term

    def check_design(self, design: Design) -> None:
        if self.count not in (1, 2) or isinstance(self.count, bool):
            raise SumsqError.of("choosing.breaks", value=quoted(str(self.count)))
        self._term(design)

    def solve(self, problem: Problem, sample: EstimationSample, choice: Choice) -> list[Segmented]:
        design, term = problem.design, self._term(problem.design)
        scores = Scores(problem, problem.least_squares())
        weight, total, _, squares = problem.sums.between([UNIT, form(term.polynomial)]).fractions()
        mean, spread = total / weight, rounded_root(squares * weight - total**2, weight**2) or 1.0
        hinges, df = _hinges(scores, sample, term, mean, spread), scores.df - 2 * self.count
        values = hinges.x[np.diff(hinges.x, append=math.inf) > 0]
        if len(values) < 2 * self.count + 2 or df <= 0:
            least = {"values": 2 * self.count + 2, "rows": problem.n - df + 1}
            raise SumsqError.of("choosing.no_room", name=quoted(term.name), count=self.count, **least)
        alias = scores.solution.aliases.get(problem.names.index(term.name))
        if alias and not any(problem.columns[j].term.pieces for j in alias.partners):  # but the intercept
            raise SumsqError.of("choosing.far_from_zero", name=quoted(term.name))
        found = hinges.breaks(self.count)
        places = [_in_units(place, values, mean, spread) for place in found]
        if max(map(math.ulp, places)) > spread / 10**DIGITS:  # x is far from 0, and float64 coarse there
            written = [float((Fraction(place) - mean) / Fraction(spread)) for place in places]
            if len(set(places)) < self.count or _is_worse(hinges, written, found):
                raise SumsqError.of("choosing.far_from_zero", name=quoted(term.name))
        breaks = [
            Break(place, *_profiled(hinges.with_breaks([*found[:i], *found[i + 1 :]]), df))
            for i, place in enumerate(places)
        ]
        x, terms = term_text(design, term), design.tested_terms
        bends = [f"pmax({x} {'-' if place >= 0 else '+'} {_written(abs(place))}, 0)" for place in places]
        steps = [f"I({bend} > 0)" for bend in bends]
        wide = resummed(
            available(sample.data), rebound(design, formula_with(design, terms, [*bends, *steps]))
        )
        own = {"along": term.name, "breaks": breaks, "origin": (self, design)}
        return [
            Segmented.of(
                wide, formula_with(design, terms, bends), lambda s: vcov.estimate(choice, s, wide), **own
            )
        ]


def _in_units(place: float, values: Floats, mean: Fraction, spread: float) -> float:
    """A standardised break as a short decimal. One at a value of x goes up, to leave those rows no hinge."""
    at = int(np.searchsorted(values, place))
    gap = np.diff(values[max(at - 2, 0) : at + 2]).min()
    digits = min(max(DIGITS, GAP_DIGITS - math.floor(math.log10(gap))), MAX_DIGITS)
    unit = Fraction(10) ** (math.floor(math.log10(spread)) - digits)
    units = (mean + Fraction(place) * Fraction(spread)) / unit
    return float(unit * (math.ceil(round(units, 3)) if values[at] == place else round(units)))


def _is_worse(hinges: Hinges, places: Sequence[float], best: Sequence[float]) -> bool:
    """Whether some places fit worse than the best by more than a reader could overlook."""
    within = np.clip(places, hinges.x[0], hinges.x[-1]).tolist()
    return hinges.with_breaks(within).sse > 1.001 * hinges.with_breaks(best).sse + 1e-6 * hinges.sse


def _written(place: float) -> str:
    return repr(place).removesuffix(".0")


def _hinges(scores: Scores, sample: EstimationSample, term: Term, mean: Fraction, spread: float) -> Hinges:
    """Hold the rows of the straight fit, in the order of the term."""
    problem, frequency = scores.problem, scores.problem.design.frequency
    check_size(problem.whole.read, 2 * scores.rank + 12)
    column = np.zeros((len(problem.names) + 1, 1), object)
    column[0], column[problem.names.index(term.name)] = -mean / Fraction(spread), 1 / Fraction(spread)
    standardised = problem.product(Exact.of(column))

    def of_batch(frame: ModelFrame) -> Floats:
        rows = frame.rows
        values = np.vstack(
            [
                standardised.nearest(rows, 1.0),
                np.broadcast_to(scores.residuals.roots(rows), rows.n),
                *scores.rows(rows),
            ]
        )
        if frequency:
            values[1:] *= np.sqrt(rows.variables[frequency[0]].rounded())
        return values

    values = np.hstack(list(sample.scan(of_batch, any_order=True)))
    values = values.take(values[0].argsort(), axis=1)
    return Hinges(_merged(values[0]), values[1], values[2:-1], values[-1])


def _merged(x: Floats) -> Floats:
    """Sorted values, with each run that differs only by rounding made its last."""
    lasts = np.flatnonzero(np.diff(x, append=math.inf) > SAME)
    return np.repeat(x[lasts], np.diff(lasts, prepend=-1))


def _profiled(hinges: Hinges, df: int) -> tuple[float, float]:
    """The t of a hinge at its break, and the total variation of t over the range."""

    def t_of(z: Floats) -> Floats:
        return np.asarray(z * np.sqrt(df / np.maximum(hinges.sse - z * z, 1e-30 * hinges.sse + 1e-300)))

    at_break = math.sqrt(hinges.best[1])
    return float(t_of(np.array(at_break))), float(np.abs(np.diff(t_of(hinges.profile()))).sum())
