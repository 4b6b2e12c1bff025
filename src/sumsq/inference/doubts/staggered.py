"""A treatment that starts at different times, in a model with effects for unit and time.

Its coefficient compares units that start late with those that are treated already. If the effect changes with
time, that can give any size and even the wrong sign (Goodman-Bacon).
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from sumsq.additive import Each
from sumsq.columns import UNIT, Floats, Ints, Mask, Rows
from sumsq.formula import Column, ModelFrame, Term, spelled
from sumsq.formula.absorbed import Effect, effect_name
from sumsq.formula.evaluation import level_numbers
from sumsq.inference.diagnostics.findings import Doubt, Trouble
from sumsq.messages import Message, printable, quoted
from sumsq.regression.problem import Problem
from sumsq.regression.sample import EstimationSample
from sumsq.sources.text.notation.dates import moments_of
from sumsq.sources.text.notation.seasons import CYCLES, is_season, number_in
from sumsq.sums import Keys

LASTING = 0.9  # of the units that are seen both ways, among which a treatment stays on once it is
MAX_SWITCHES = 10  # terms that are looked at


class Switch(NamedTuple):
    term: Term
    levels: Mapping[str, str]  # at which it is on. An event's term is on at any time from 0.


class Treatment(NamedTuple):
    """A term that may be a treatment, with what may be its units and its time."""

    switch: Switch
    unit: Effect
    time: str


@dataclass(frozen=True)
class Starts:
    """For each unit, the last time at which a term is off, and the first at which it is on."""

    units: Keys
    last_off: Floats
    first_on: Floats

    @classmethod
    def of(cls, places: Ints, units: Keys, off: Floats, on: Floats) -> "Starts":
        last_off, first_on = np.full(len(units), -np.inf), np.full(len(units), np.inf)
        np.maximum.at(last_off, places, off)
        np.minimum.at(first_on, places, on)
        return cls(units, last_off, first_on)

    def __add__(self, other: "Starts") -> "Starts":
        units, *places = self.units.union(other.units)
        off, on = np.append(self.last_off, other.last_off), np.append(self.first_on, other.first_on)
        return Starts.of(np.concatenate(places), units, off, on)

    @property
    def count(self) -> int:
        """The count of times at which units start for good, if some start while others are yet to. Else 0."""
        switches = np.isfinite(self.last_off) & np.isfinite(self.first_on)
        lasts = switches & (self.last_off < self.first_on)
        if not lasts.any() or lasts.sum() < LASTING * switches.sum():
            return 0
        is_staggered = self.last_off[lasts].max() >= self.first_on[lasts].min()
        return len(np.unique(self.first_on[lasts])) * bool(is_staggered)

    def is_one_moment(self, name: str, is_clustered: bool) -> bool:
        """Whether the units are seasons, of which a run starts in one year and the rest in the next.

        Those that only count like a calendar's pass too, unless the user has taken them for clusters.
        """
        labels, *others = self.units.columns
        if others or self.last_off.max() > self.first_on.min():
            return False
        levels = [labels.levels[code] for code in labels.codes.tolist()]
        places = np.array([*map(number_in, levels)])
        is_counted = len(levels) in CYCLES and all(map(str.isdigit, levels)) and places.max() <= len(levels)
        if not (is_season(name, levels) or (is_counted and not is_clustered)):
            return False
        is_early = (self.first_on == self.first_on.min())[np.argsort(places)]
        return bool(np.isnan(places).any() or (is_early != np.roll(is_early, 1)).sum() <= 2)


def staggered(sample: EstimationSample, columns: Sequence[int]) -> Doubt | None:
    """The doubt about the first of some columns that is such a treatment."""
    problem, design = sample.problem, sample.problem.design
    ways = [*design.all_effects, *_grid_of_categories(problem)]
    if len(ways) < 2 or design.cohorts or design.roles.is_one_series:
        return None
    switches = (problem.columns[j] for j in columns if _is_switch(problem, problem.columns[j]))
    terms = list({id(column.term): column.term for column in switches}.values())
    times = [(unit, time) for unit, (time, *more) in permutations(ways, 2) if not more]
    cases = [
        Treatment(switch, unit, time)
        for term in terms[:MAX_SWITCHES]
        for switch in _switches(problem, term)
        for unit, time in times
        if time not in (*unit, *term.factors)
    ]
    if not cases:
        return None
    found = sample.total(partial(_starts, cases)).totals
    for (switch, unit, time), starts in zip(cases, found, strict=True):
        if (
            starts.count
            and len(starts.units) > starts.count
            and not _starts_at_once(sample, switch, unit, starts)
        ):
            term = switch.term
            facts = {
                "term": quoted(term.name),
                "unit": quoted(effect_name(unit)),
                "time": printable(spelled(time)),
            }
            names = tuple(column.name for column in problem.columns if column.term is term)
            own = {*term.factors, *design.columns_of([term.polynomial])}
            treatment = (*own, *unit, time) if len(own) == len(unit) == 1 else ()  # for a program
            note = Message("doubts.staggered", count=starts.count, treatment=treatment, **facts)
            return Doubt(note, names, Trouble.BIAS)
    return None


def _switches(problem: Problem, term: Term) -> list[Switch]:
    """The ways in which a term may be on. Of two words, like "after" and "before", either may mean it."""
    names = () if _is_event(term) else term.factors
    choices = ([level for level in problem.levels[name] if level not in ("False", "0")] for name in names)
    return [Switch(term, dict(zip(names, levels, strict=True))) for levels in product(*choices)]


def _starts_at_once(sample: EstimationSample, switch: Switch, unit: Effect, found: Starts) -> bool:
    """Whether a term has one start in the fit's `time`, as a law has among months and years.

    A panel's own units are not asked, since its time may count from each one's start.
    """
    roles = sample.problem.design.roles
    if unit == (roles.panel,):
        return False
    if roles.time is None:
        return found.is_one_moment(effect_name(unit), unit in roles.clusters)
    (starts,) = sample.total(partial(_starts, [Treatment(switch, (), roles.time)])).totals
    return bool(starts.last_off[0] < starts.first_on[0])


def _grid_of_categories(problem: Problem) -> list[Effect]:
    """The categories that may be units or periods: beside an effect, or with a cell for each row in pairs."""
    alone = {term.factors[0] for term in problem.design.terms if len(term.pieces) == len(term.factors) == 1}
    sizes = {name: len(problem.levels[name]) for name in sorted(alone - problem.design.binned.keys())}
    return [
        (name,)
        for name, size in sizes.items()
        if size > 2
        and (
            problem.design.all_effects
            or any(size * sizes[other] >= problem.n for other in sizes.keys() - {name})
        )
    ]


def _is_event(term: Term) -> bool:
    return any(piece.node.calls("i") for piece in term.pieces)


def _is_switch(problem: Problem, column: Column) -> bool:
    """Whether a column is off or on: it has 0 and one other value, or it marks a time since treatment."""
    term = column.term
    if len(term.polynomial) != 1 or not term.pieces:
        return False
    (monomial,), spans = term.polynomial, problem.statistics.spans
    is_binary = all(len(problem.levels[name]) == 2 for name in term.factors)
    if not ((_is_event(term) or is_binary) and all(spans[name][0] == 0 for name in monomial)):
        return False
    sums = problem.statistics.sums.between([UNIT, column.form])
    top = math.prod((Fraction(spans[name][1]) for name in monomial), start=term.polynomial[monomial])
    return sums.at(1, 1) == top * sums.at(0, 1)


def _starts(cases: Sequence[Treatment], frame: ModelFrame) -> Each[Starts]:
    """Find when each term is on in a batch, for each choice of the unit and the time."""
    rows, found = frame.rows, []
    for switch, unit, time in cases:
        is_on, times = _is_on(switch, rows), _moments(rows, time)
        off, on = (np.where(is_on == side, times, end) for side, end in ((False, -np.inf), (True, np.inf)))
        found.append(
            Starts.of(
                *Keys.of(rows, unit),
                np.nan_to_num(off, nan=-np.inf, neginf=-np.inf),
                np.nan_to_num(on, nan=np.inf, posinf=np.inf),
            )
        )
    return Each(found)


def _is_on(switch: Switch, rows: Rows) -> Mask:
    (term, levels), is_on = switch, np.ones(rows.n, bool)
    for name in next(iter(term.polynomial)):
        is_on &= rows.variables[name].parts[0] > 0
    for name in term.factors:
        labels = rows.factors[name]
        on_levels = np.equal(labels.levels, levels[name]) if levels else level_numbers(labels) >= 0
        is_on &= on_levels[labels.codes]
    return is_on


def _moments(rows: Rows, time: str) -> Floats:
    """Each row's place in time: its number or its date. NaN for other text."""
    if (periods := rows.factors.get(time)) is None:
        return rows.variables[spelled(time)].rounded()
    numbers = level_numbers(periods)
    return np.asarray((numbers if np.isfinite(numbers).any() else moments_of(periods.levels))[periods.codes])
