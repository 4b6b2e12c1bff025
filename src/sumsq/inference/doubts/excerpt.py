"""The fitted rows by unit and time, or as many of them as it takes to judge their errors.

Each row has a rank that does not depend on where it was read, and those of least rank are kept. So an excerpt
adds up from parts, takes bounded room, and is the same on one machine and on a cluster. The rank keeps
neighbours together: whole units, or else runs of time spread over the series, or else the first rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Generic, TypeVar

import numpy as np

from sumsq.columns import Floats, Mask, Rows
from sumsq.formula import ModelFrame, spelled
from sumsq.inference.doubts.partialled import Along, RowValues
from sumsq.passes.calendars import exact_values
from sumsq.passes.stacking import stacked_rows
from sumsq.regression.ordering import are_of_one_series
from sumsq.regression.sample import EstimationSample
from sumsq.sums import Keys
from sumsq.sums.checksum import short_hashes
from sumsq.sums.keys import compacted

MAX_ROWS = 50_000  # which give an autocorrelation to about 0.005
RUNS = 8  # of time, in a series that is longer
MAX_TIED_SHARE = 0.1  # of neighbours that have one time, as by a slip or a clock that was put back

Evidence = TypeVar("Evidence")


def in_order(
    terms: Along,
    sample: EstimationSample,
    units: tuple[str, ...],
    judge: Callable[[RowValues, Mask], Evidence],
    seasons: Sequence[tuple[str, ...]] = (),
) -> Evidence | None:
    """What `judge` makes of an excerpt, from its values in order and which rows follow one of their unit.

    Returns None if the rows have no one order: many share their unit and time, or a query has moved them.
    So too if some effects that are taken for its `seasons` do not follow the time.
    """
    time = sample.problem.design.roles.time
    plan = ExcerptPlan(sample.problem.n, time and spelled(time), units, judge, seasons)
    whole, is_in_order = sample.total_in_turn(partial(_of_batch, terms, plan))
    return whole.evidence if time or is_in_order else None


def of_few_rows(terms: Along, sample: EstimationSample, judge: Callable[[RowValues], Evidence]) -> Evidence:
    """What `judge` makes of all the rows, in any order. One with a frequency stands that many times."""
    plan = ExcerptPlan(sample.problem.n, None, (), partial(_unpaired, judge))
    evidence = sample.total(partial(_of_batch, terms, plan)).evidence
    assert evidence is not None
    return evidence


def _unpaired(judge: Callable[[RowValues], Evidence], values: RowValues, _: Mask) -> Evidence:
    return judge(values)


@dataclass(frozen=True)
class ExcerptPlan(Generic[Evidence]):
    """How many rows will come, how they are put in order, and what is then made of them."""

    n: int
    time: str | None
    units: tuple[str, ...]
    judge: Callable[[RowValues, Mask], Evidence]
    seasons: Sequence[tuple[str, ...]] = ()


@dataclass(frozen=True, eq=False)
class Excerpt(Generic[Evidence]):
    """The rows of least rank among those that have been `seen`, in the order of the input.

    The sum that has seen all the plan's rows has `evidence` in their place, so that none leaves a cluster.
    """

    plan: ExcerptPlan[Evidence]
    seen: int
    ranks: Floats
    places: Rows  # their times and units
    values: RowValues
    evidence: Evidence | None = None

    def __add__(self, later: "Excerpt[Evidence]") -> "Excerpt[Evidence]":
        ranks = np.concatenate([self.ranks, later.ranks])
        places, values = stacked_rows([self.places, later.places]), self.values.followed_by(later.values)
        return Excerpt(self.plan, self.seen + later.seen, ranks, places, values).take(_least(ranks)).settled()

    def take(self, kept: Mask) -> "Excerpt[Evidence]":
        places = _compact(self.places.take(kept))
        return replace(self, ranks=self.ranks[kept], places=places, values=self.values.take(kept))

    def settled(self) -> "Excerpt[Evidence]":
        plan, places = self.plan, self.places
        if self.seen != plan.n:
            return self
        unit = Keys.of(places, plan.units)[0]
        times = exact_values(places.variables[plan.time]) if plan.time else np.arange(places.n)
        order = np.lexsort([self.values.response, times, unit])
        is_paired = np.diff(unit[order]) == 0
        has_one_order = (is_paired & (np.diff(times[order]) == 0)).sum() <= MAX_TIED_SHARE * is_paired.sum()
        if plan.seasons and plan.time and has_one_order:
            has_one_order = are_of_one_series(places, plan.seasons, plan.time, order)
        evidence = plan.judge(self.values.take(order), is_paired) if has_one_order else None
        return replace(self.take(np.zeros(places.n, bool)), evidence=evidence)


def _of_batch(terms: Along, plan: ExcerptPlan[Evidence], frame: ModelFrame) -> Excerpt[Evidence]:
    seen = frame.rows
    for name in terms.scores.problem.design.frequency:
        seen = seen.take(np.repeat(np.arange(seen.n), seen.variables[name].rounded().astype(int)))
    ranks = _ranks(terms, plan, seen)
    kept = _least(ranks)
    rows = seen if kept.all() else seen.take(kept)
    times = {plan.time: rows.variables[plan.time]} if plan.time else {}
    places = _compact(
        Rows(rows.n, times, {name: rows.factors[name] for name in chain(plan.units, *plan.seasons)})
    )
    return Excerpt(plan, seen.n, ranks[kept], places, terms.values(rows)).settled()


def _ranks(terms: Along, plan: ExcerptPlan[Evidence], rows: Rows) -> Floats:
    """A whole number for each row's unit, plus how far its time lies into its part of the whole span."""
    ranks = np.zeros(rows.n)
    if plan.n <= MAX_ROWS:
        return ranks
    if plan.units:
        ranks += short_hashes([rows.factors[name] for name in plan.units])
    if plan.time:
        first, last = terms.scores.problem.statistics.spans[plan.time]
        ranks += (rows.variables[plan.time].rounded() - first) / (last - first or 1) * RUNS % 1
    return ranks


def _least(ranks: Floats) -> Mask:
    """The MAX_ROWS rows of least rank. Of equal ones, the first are taken."""
    if len(ranks) <= MAX_ROWS:
        return np.ones(len(ranks), bool)
    cut = np.partition(ranks, MAX_ROWS)[MAX_ROWS]
    is_below, is_at = ranks < cut, ranks == cut
    return np.asarray(is_below | is_at & (np.cumsum(is_at) <= MAX_ROWS - is_below.sum()))


def _compact(rows: Rows) -> Rows:
    return replace(rows, factors={name: compacted(column) for name, column in rows.factors.items()})
