"""A fit of one variable as a curve over that variable, broken wherever it jumps."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sumsq.additive import Span
from sumsq.columns import DAY, Floats, Labels, Mask, Numbers, Rows
from sumsq.exact import Exact
from sumsq.formula import Design, spelled
from sumsq.formula.evaluation import Evaluator
from sumsq.formula.syntax import Node
from sumsq.regression.logarithms import logarithm
from sumsq.regression.problem import Problem
from sumsq.regression.row_product import RowProduct
from sumsq.sources import Kind
from sumsq.sums import on_labels

KNOTS = 300
HALVINGS = 30  # of the step between two knots, to find a jump
MIN_RELATIVE_SPAN = 1e-11  # a span that is this share of its ends has too few float64 in it to draw with
LOGARITHMS = ("log", "log10", "log2")


def variables(design: Design) -> dict[str, Kind]:
    """The numeric columns that the terms are made of."""
    plain = design.columns_of(term.polynomial for term in design.terms)
    return plain | design.numbers_in(*design.binned.values())


def categories(design: Design) -> list[str]:
    """The columns of labels that the terms are made of, whether as categories or in conditions."""
    factors = (name for name in design.factors if name not in design.binned)
    return list(dict.fromkeys((*factors, *design.text_inputs)))


def _used(design: Design) -> set[str]:
    return {name for term in design.terms for monomial in term.polynomial for name in monomial}


def _computed(design: Design) -> dict[str, Node]:
    return {name: design.computed[name] for name in sorted(_used(design) & design.computed.keys())}


def _parts(design: Design) -> Iterator[Node]:
    """Every part of what is worked out for the terms."""
    for node in (*_computed(design).values(), *design.binned.values()):
        yield from node.walk()


def is_plain(design: Design) -> bool:
    """Whether a term has a variable outside any function, so that the sums know its range."""
    return not _used(design) <= design.computed.keys()


def is_logged(design: Design) -> bool:
    """Whether the terms hold their variables only as log(x)."""
    parts = list(_parts(design))
    logged = sum(part.calls(*LOGARITHMS) and part.children[0].bare.kind == "name" for part in parts)
    return not is_plain(design) and 0 < logged == sum(part.kind == "name" for part in parts)


class Height(NamedTuple):
    """What a plot shows of the response: y itself where the model has log(y)."""

    name: str
    base: float = 0  # the natural logarithm of the base, if a logarithm is undone

    @classmethod
    def of(cls, design: Design, taken_off: list[str]) -> "Height":
        name, log = design.response_name, logarithm(design)
        if taken_off or not log or log.shift:
            return cls(" − ".join([name, *taken_off]))
        return cls(name[name.index("(") + 1 : -1], log.base)

    def shown(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(values * self.base) if self.base else values

    def moved(self, shown: Floats, by: Floats) -> Floats:
        """Heights that are moved on the model's own scale."""
        return shown * self.shown(by) if self.base else shown + by


@dataclass(frozen=True)
class Axis:
    """Where a column's values go: dates and durations in days, and all from an origin, most often 0."""

    column: str
    kind: Kind
    origin: float
    span: Span | None  # the sums know it, unless the column is only ever inside a function

    @classmethod
    def of(cls, problem: Problem) -> "Axis":
        ((column, kind),) = variables(problem.design).items()
        if spelled(column) not in problem.statistics.spans:
            return cls(column, kind, 0.0, None)
        low, high = problem.statistics.spans[spelled(column)]
        origin = (
            low if high - low < MIN_RELATIVE_SPAN * abs(low) and abs(low) > 1 / MIN_RELATIVE_SPAN else 0.0
        )
        unit = 1 if kind == "number" else DAY
        return cls(column, kind, origin, ((low - origin) / unit, (high - origin) / unit))

    @property
    def unit(self) -> int:
        return 1 if self.kind == "number" else DAY

    def places(self, numbers: Numbers) -> Floats:
        return sum(numbers.parts[1:], numbers.parts[0] - self.origin) / self.unit

    def numbers(self, places: Floats) -> Numbers:
        return Numbers(
            (np.full(len(places), self.origin), places * self.unit) if self.origin else (places * self.unit,)
        )


class Trace(NamedTuple):
    """Places along a curve. Between two stretches of it, `y` is NaN."""

    x: Floats
    y: Floats
    rows: Rows  # of the design, at the places where it is not

    def spread(self, values: Floats) -> Floats:
        """From a value for each of the rows to one for each place."""
        every = np.full(len(self.x), np.nan)
        every[~np.isnan(self.y)] = values
        return every


@dataclass(frozen=True, eq=False)
class Curve:
    """Xβ along an axis, at one level of any category."""

    problem: Problem
    beta: Exact
    axis: Axis
    level: str = ""
    alias: str | None = None

    def trace(self, span: Span) -> Trace:
        """The curve over a span. A jump is closed in on from both sides, and is not bridged."""
        x = self._knots(span)
        for _ in range(HALVINGS):
            if not (jumps := self._jumps(x)).any():
                break
            x = np.union1d(x, x[:-1][jumps] / 2 + x[1:][jumps] / 2)
        return self.at(np.insert(x, np.flatnonzero(self._jumps(x)) + 1, np.nan))

    @np.errstate(all="ignore")
    def at(self, x: Floats) -> Trace:
        """The curve's heights at some places. It has none where a function is undefined."""
        design, evaluator = self.problem.design, self.evaluator(x)
        computed = {
            n: np.broadcast_to(evaluator.value(node), len(x)) for n, node in _computed(design).items()
        }
        defined, factors = np.isfinite([x, *computed.values()]).all(axis=0), self._bins(evaluator)
        for name, bins in factors.items():  # an interval with no rows has no coefficient
            fitted = [level in self.problem.levels.get(name, ()) for level in bins.levels]
            defined &= np.array([*fitted, False])[bins.codes]
        factors |= {name: self._labels(len(x)) for name in design.factors if name not in factors}
        plain = {spelled(self.axis.column): self.axis.numbers(x)} if is_plain(design) else {}
        rows = Rows(len(x), plain, factors).with_columns(computed).take(np.flatnonzero(defined))
        y = np.full(len(x), np.nan)
        y[defined] = self._product.nearest(rows, 0.0)[0]
        return Trace(x, y, rows)

    def evaluator(self, x: Floats) -> Evaluator:
        """For expressions of the axis's variable and the category."""
        numbers, labels = self.axis.numbers(x), self._labels(len(x))
        return Evaluator(lambda _: (numbers, self.axis.kind), lambda _: labels)

    @cached_property
    def _product(self) -> RowProduct:
        return RowProduct(*on_labels(self.problem.forms, self.beta[:, None]), self.problem.statistics.spans)

    def _labels(self, count: int) -> Labels:
        return Labels(np.zeros(count, np.int64), (self.level,), aliases=(self.alias,) if self.alias else ())

    def _bins(self, evaluator: Evaluator) -> dict[str, Labels]:
        binned = self.problem.design.binned
        return {name: call.value.labels(evaluator.value(call.children[0])) for name, call in binned.items()}

    def _knots(self, span: Span) -> Floats:
        """Even steps, even ratios for a logarithm, a spline's stretches, and a condition's numbers."""
        (low, high), origin = span, self.axis.origin / self.axis.unit
        places = [np.linspace(low, high, KNOTS)]
        if 0 < 10 * low < high:
            places.append(np.geomspace(low, high, KNOTS))
        for part in set(_parts(self.problem.design)):
            if joints := getattr(part.value, "knots", None):
                ends = np.array([low, *(float(joint) - origin for joint in joints), high])
                places.append(np.linspace(ends[:-1], ends[1:], 12).ravel())
            elif part.kind == "comparison":
                named = np.array([float(number.text) for number in part.walk() if number.kind == "number"])
                places.append(np.append(named, -named) - origin)
        x = np.unique(np.concatenate(places))
        return x[(low <= x) & (x <= high)]

    @np.errstate(all="ignore")
    def _jumps(self, x: Floats) -> Mask:
        """Between which neighbours a condition, an interval of a cut or the sign of a divisor changes."""
        evaluator = self.evaluator(x)
        states: list[np.ndarray] = [bins.codes for bins in self._bins(evaluator).values()]
        for part in set(_parts(self.problem.design)):
            if part.kind == "comparison":
                states.append(evaluator.value(part) == 1)
            elif part.kind == "product":
                signed = zip(part.signs, part.children, strict=True)
                states += [evaluator.value(child) > 0 for sign, child in signed if sign == "/"]
        jumps = np.zeros(len(x) - 1, bool)
        for state in states:
            jumps |= np.diff(np.broadcast_to(state, len(x))) != 0
        return jumps
