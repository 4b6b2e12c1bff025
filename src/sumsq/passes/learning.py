"""The passes in which `scale`, `ns` and their kin learn from the rows that will be fitted.

All that they learn follows from exact sums and exact ranks, so it does not depend on batches or threads. A
frequency counts a row that many times; a weight does not, as in R.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from sumsq.additive import Additive, Total
from sumsq.columns import CONSTANT, DAY, ONE, Family, Floats, Label, Monomial
from sumsq.exact import rounded_root
from sumsq.formula import Design, ModelFrame, spelled, taught
from sumsq.formula.splines import Spline
from sumsq.formula.syntax import Mistake, Node, written
from sumsq.formula.transforms import Scaling
from sumsq.messages import Message, SumsqError, quoted
from sumsq.passes.data import READING, Data
from sumsq.passes.order_statistics import Histogram, Search, keys_of
from sumsq.passes.statistics import SufficientStatistics, no_rows, of_batch
from sumsq.sources import Source
from sumsq.sums import Sums, cross


class Question(NamedTuple):
    """What one call must know of its variable."""

    call: Node
    variable: str
    unit: int  # of the variable, in the call's own: a date is held in nanoseconds and counted in days

    def values(self, frame: ModelFrame) -> Floats:
        values = frame.rows.variables[self.variable].rounded()
        return values if self.unit == 1 else values / self.unit

    def ranked(self, frame: ModelFrame, frequency: Monomial) -> tuple[Any, Any]:
        """The keys among which knots are placed, and any frequencies."""
        values = self.values(frame) + 0.0  # −0 is 0
        counts = frame.rows.variables[frequency[0]].rounded() if frequency else None
        if boundary := self.call.value.boundary:
            inside = (float(boundary[0]) <= values) & (values <= float(boundary[1]))
            values, counts = values[inside], None if counts is None else counts[inside]
        return keys_of(values), counts


@dataclass(frozen=True)
class Spread:
    """The range of some values, enough of the distinct ones to count them, and any histogram."""

    low: float
    high: float
    distinct: frozenset[float]
    enough: int
    histogram: Histogram | None

    def __add__(self, other: "Spread") -> "Spread":
        distinct = self.distinct if len(self.distinct) >= self.enough else self.distinct | other.distinct
        histogram = self.histogram and other.histogram and self.histogram + other.histogram
        return Spread(min(self.low, other.low), max(self.high, other.high), distinct, self.enough, histogram)


@dataclass(frozen=True)
class Answers(Additive):
    """What each call has learned of some rows, by the call's name."""

    by_name: Mapping[str, Any]


RowFilter: TypeAlias = Callable[[ModelFrame], ModelFrame]  # of the rows that will be fitted


def unlearned_statistics(design: Design, source: Source) -> SufficientStatistics | None:
    """The statistics of the rows with no term, which can be had before a design has learned."""
    data = Data.of(design, source)
    data = Data(data.source, data.reader.before_learning({}))
    bare = replace(data.design, terms=(), endogenous=(), instruments=(), outcome={}, offset={}, responses=())
    return data.total(partial(of_batch, bare))


def _on_chosen(
    choice: RowFilter | None, job: Callable[[ModelFrame], Total | None], frame: ModelFrame
) -> Total | None:
    """Run a job on just the rows that will be fitted."""
    return job(choice(frame) if choice else frame)


def learned(design: Design, source: Source, choice: RowFilter | None = None) -> Design:
    """The design with all its numbers. A call inside another learns in a round before it."""
    while waiting := design.unlearned:
        ready = {
            name: call
            for name, call in waiting.items()
            if not any(n.is_unsettled for n in call.variable.walk())
        }
        try:
            design = taught(design, (*design.learned, *_round(design, source, ready, choice).items()))
        except Mistake as mistake:
            raise mistake.shown(design.formula) from None
    return design


def _round(
    design: Design, source: Source, calls: Mapping[str, Node], choice: RowFilter | None
) -> dict[str, tuple[Fraction, ...]]:
    """Learn the numbers of some calls: in one pass for means and ranges, and in more for a spline's
    quantiles.
    """
    questions, arguments = {}, {}
    for name, call in calls.items():
        if (argument := call.variable.bare).kind == "name":
            _, column, kind = design.bound[argument.text]
            questions[name] = Question(call, spelled(column), DAY if kind in ("date", "duration") else 1)
        else:
            questions[name], arguments[f" {name}"] = Question(call, f" {name}", 1), argument
    data = Data.of(design, source)
    data = Data(data.source, data.reader.before_learning(arguments))
    first_look = data.total(
        partial(_on_chosen, choice, partial(_first_look, questions, design.frequency)), cells=READING
    )
    if first_look is None:
        raise no_rows(unlearned_statistics(design, source), data)
    searches = {
        name: _search(question, first_look.by_name[name])
        for name, question in questions.items()
        if _needs_ranks(question.call)
    }
    ranks = {name: search for name, (_, search) in searches.items()}
    while open_ := {
        name: (questions[name], search) for name, search in ranks.items() if search.values is None
    }:
        closer = data.total(
            partial(_on_chosen, choice, partial(_closer_look, open_, design.frequency)), cells=READING
        )
        for name, (_, search) in open_.items():
            if closer is None or closer.by_name[name].counts.sum() <= max(search.places.values()):
                raise SumsqError.of("fit.changed", source=source.name)
            ranks[name] = Search.within(closer.by_name[name], search.places)
    return {
        name: _scaling(question, first_look.by_name[name])
        if isinstance(question.call.value, Scaling)
        else _knots(
            question.call,
            first_look.by_name[name],
            _quantiles(searches[name][0], ranks[name]) if name in ranks else None,
        )
        for name, question in questions.items()
    }


def _needs_ranks(call: Node) -> bool:
    return isinstance(call.value, Spline) and call.value.knots is None


def _first_look(questions: Mapping[str, Question], frequency: Monomial, frame: ModelFrame) -> Answers | None:
    """Answer each question for one batch: with sums for a scaling, and otherwise with the values' spread."""

    def answer(question: Question) -> Sums | Spread:
        transform = question.call.value
        if isinstance(transform, Scaling):
            return cross(frame.rows, [CONSTANT, Family((), (question.variable,))], weight=frequency)
        values, enough = question.values(frame), _enough(transform)
        if len(distinct := np.unique(values[: 8 * enough])) < enough:
            distinct = np.unique(values)
        histogram = Histogram.of(*question.ranked(frame, frequency)) if _needs_ranks(question.call) else None
        return Spread(
            float(values.min()), float(values.max()), frozenset(distinct[:enough].tolist()), enough, histogram
        )

    return Answers({name: answer(question) for name, question in questions.items()}) if frame.rows.n else None


def _closer_look(
    searches: Mapping[str, tuple[Question, Search]], frequency: Monomial, frame: ModelFrame
) -> Answers:
    """Count one batch's values more finely, in the buckets that hold each search's ranks."""
    return Answers(
        {
            name: search.histogram(*question.ranked(frame, frequency))
            for name, (question, search) in searches.items()
        }
    )


def _enough(transform: Any) -> int:
    """The distinct values that it takes: for a spline, one for each column and for the constant."""
    return transform.size + (not transform.intercept) if isinstance(transform, Spline) else 2


def _scaling(question: Question, sums: Sums) -> tuple[Fraction, ...]:
    """The centre and the spread of a call to `scale` or `center`.

    The mean is kept exact, and the spread is the nearest float64, so neither feels the origin.
    """
    call, x = question.call, Label((), (question.variable,))
    n, total, squares = sums[ONE, ONE], sums[ONE, x] / question.unit, sums[x, x] / question.unit**2
    centre, spread = total / n if call.value.centre is None else call.value.centre, call.value.spread
    if spread is None:
        spread = rounded_root(squares - 2 * centre * total + n * centre**2, n - 1 or 1)
    if not 0 < abs(spread) < math.inf:
        raise Mistake(call, Message("formula.no_spread", variable=_variable(call)))
    return centre, Fraction(spread)


def _search(question: Question, spread: Spread) -> tuple[list[Fraction], Search]:
    """Each knot's place among the sorted values, as in R's quantile, and the search for those beside it."""
    call, histogram = question.call, spread.histogram
    assert histogram
    if (n := histogram.counts.sum()) >= 2**53:
        raise Mistake(call, Message("formula.too_frequent"))
    if not n:
        raise Mistake(call, Message("formula.none_inside", variable=_variable(call)))
    places = [Fraction(j * (int(n) - 1), call.value.count + 1) for j in range(1, call.value.count + 1)]
    ranks = {rank: rank for place in places for rank in (math.floor(place), math.ceil(place))}
    return places, Search.within(histogram, ranks)


def _quantiles(places: list[Fraction], search: Search) -> tuple[Fraction, ...]:
    """The knots at some places among the sorted values, interpolated as by R's quantile."""
    values = {rank: Fraction(value) for rank, value in (search.values or {}).items()}
    return tuple((1 - p % 1) * values[math.floor(p)] + p % 1 * values[math.ceil(p)] for p in places)


def _knots(call: Node, spread: Spread, quantiles: tuple[Fraction, ...] | None) -> tuple[Fraction, ...]:
    """A spline's knots between its ends, or just the ends for a cut."""
    transform, ends, variable = call.value, (Fraction(spread.low), Fraction(spread.high)), _variable(call)
    if len(spread.distinct) < spread.enough:
        if not isinstance(transform, Spline):
            raise Mistake(call, Message("formula.no_spread", variable=variable))
        raise Mistake(
            call,
            Message("formula.few_values", variable=variable, count=len(spread.distinct), least=spread.enough),
        )
    if not isinstance(transform, Spline):
        return ends
    spline = replace(transform, knots=quantiles or transform.knots, boundary=transform.boundary or ends)
    assert spline.boundary
    if not spline.is_sound:
        key = "formula.tied_knots" if quantiles else "formula.knots_outside"
        raise Mistake(call, Message(key, variable=variable, low=spread.low, high=spread.high))
    return spline.boundary[0], *(spline.knots or ()), spline.boundary[1]


def _variable(call: Node) -> str:
    return quoted(written(call.variable, str))
