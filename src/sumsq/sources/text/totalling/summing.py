"""Finds the rows of a table that are the sum of the rows under or over them, at any depth.

The lowest totals are each the sum of a run of neighbours. With those taken out, so are the totals above them.
Rows also add up by chance, so each sum is weighed: its *evidence* is −log10 of the chance of such a match.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sumsq.columns import Floats, Ints, Mask, factorized

EDGE_ROWS = 3  # rows at either end that may sum up the whole table
# The evidence that it takes. A run that the table's ends or its labels mark out is one try. A run that may
# start and stop anywhere is one try for each row, and is far less likely a total unless the table has others.
MARKED_RUN, FREE_RUN, FREE_RUN_AMONG_TOTALS = 3.0, 7.0, 2.0
MIN_TILED_SHARE = 3 / 4  # the share of the rows that weaker sums must cover, to speak for each other
MAX_ROUNDING_SHARE = 0.005  # of a total, by which the rounding of its parts may move it


class Runs(NamedTuple):
    """Rows that may be totals, each of the rows after it and before its `stop`."""

    heads: Ints
    stops: Ints

    def take(self, chosen: Mask | Ints) -> "Runs":
        return Runs(self.heads[chosen], self.stops[chosen])


@dataclass(frozen=True, eq=False)
class Amounts:
    """A table's numbers, with NaN for an empty cell."""

    values: Floats  # a row for each row
    sizes: Ints  # the rows that each stands for: the middle of a long file is added up beforehand
    labelled: Floats  # the evidence of each row's label, which is 0 if it says nothing of a total
    used: Mask  # the columns of the model
    has_names: bool  # whether some column names the rows. Bare measurements have no subtotals.

    def take(self, rows: Ints) -> "Amounts":
        return replace(self, values=self.values[rows], sizes=self.sizes[rows], labelled=self.labelled[rows])

    @cached_property
    def filled(self) -> Floats:
        return np.nan_to_num(self.values, posinf=0, neginf=0)

    @cached_property
    def running(self) -> Floats:
        """The sums of the rows before each."""
        return np.vstack([np.zeros_like(self.filled[:1]), np.cumsum(self.filled, axis=0)])

    @cached_property
    def last_place(self) -> Floats:
        """The unit of the last decimal place in each column: 0.01 for cents."""
        places = np.full(self.filled.shape[1], 1e-9)
        for digits in range(8, -1, -1):
            scaled = self.filled[:1000] * 10**digits
            places[(np.abs(scaled - np.rint(scaled)) <= 1e-6).all(axis=0)] = 10.0**-digits
        return places

    @cached_property
    def own_spread(self) -> Floats:
        """What the columns before it leave unexplained of each column.

        A copy or a sum of those adds up whenever they do, and so is no further evidence.
        """
        sample = self.filled[:1000][np.abs(self.filled[:1000]).max(axis=1) < 1e150]
        left = np.abs(np.diag(np.linalg.qr(sample, "r"))) / math.sqrt(max(len(sample), 1))
        return np.append(left, np.zeros(self.filled.shape[1] - len(left)))

    def miss(self, runs: Runs, at: int | slice = slice(None)) -> Floats:
        """How far each head is from the sum of its run, beyond float64's own error."""
        after, before = self.running[runs.stops, at], self.running[runs.heads + 1, at]
        return np.asarray(np.abs(after - before - self.filled[runs.heads, at]) - 1e-12 * np.abs(after))

    def slack(self, runs: Runs, at: int | slice = slice(None)) -> Floats:
        """How far each head may be from its sum: it and its parts are each rounded by half a unit in the last
        place.
        """
        halves = np.multiply.outer((self.counts(runs) + 1) / 2, self.last_place[at])
        return np.asarray(np.minimum(halves, MAX_ROUNDING_SHARE * np.abs(self.filled[runs.heads, at])))

    def counts(self, runs: Runs) -> Ints:
        """How many rows each run has."""
        rows_before = np.append(0, np.cumsum(self.sizes))
        return np.asarray(rows_before[runs.stops] - rows_before[runs.heads + 1])

    def blanks(self, runs: Runs) -> Ints:
        """The empty cells of each run, by column."""
        before = np.insert(np.cumsum(np.isnan(self.values), axis=0), 0, 0, axis=0)
        return np.asarray(before[runs.stops] - before[runs.heads + 1])

    def ends(self, runs: Runs) -> tuple[Floats, Floats]:
        """The least and the greatest value of each run."""
        padded, bounds = (
            np.vstack([self.values, self.values[:1]]),
            np.ravel([runs.heads + 1, runs.stops], "F"),
        )
        return np.fmin.reduceat(padded, bounds)[::2], np.fmax.reduceat(padded, bounds)[::2]


def marked_runs(amounts: Amounts) -> Runs:
    """From a row near the top to the end, and from a labelled row to the next one or to the end."""
    n, labelled = len(amounts.values), np.flatnonzero(amounts.labelled)
    to_end = factorized(np.append(np.arange(min(EDGE_ROWS, n)), labelled[:EDGE_ROWS]))[1]
    following = np.append(labelled[1:], n)[: len(labelled)]
    runs = Runs(np.append(to_end, labelled), np.append(np.full(len(to_end), n), following))
    return runs.take(amounts.counts(runs) > 1)


def free_runs(amounts: Amounts) -> Runs:
    """Every run that adds up to its head in some column that has no negative number."""
    n, keys = len(amounts.values), [np.empty(0, np.int64)]
    for at in np.flatnonzero((amounts.filled >= 0).all(axis=0)).tolist():
        running, heads = amounts.running[:, at], np.flatnonzero(amounts.filled[:, at])
        beyond = np.searchsorted(running, running[heads + 1] + amounts.filled[heads, at])
        for stops in (np.minimum(beyond, n), beyond - 1):
            runs = Runs(heads, stops).take(stops > heads + 2)
            runs = runs.take(amounts.miss(runs, at) <= amounts.slack(runs, at))
            keys.append(runs.heads * (n + 1) + runs.stops)
    return Runs(*np.divmod(factorized(np.concatenate(keys))[1], n + 1))


def evidence(amounts: Amounts, runs: Runs, is_marked: bool = False) -> Floats:
    """The evidence for each head as the sum of its run, with that of its label.

    It is −inf where columns speak against it.
    """
    if not len(runs.heads):
        return np.empty(0)
    totals, label = amounts.values[runs.heads], amounts.labelled[runs.heads]
    (low, high), miss, slack = amounts.ends(runs), amounts.miss(runs), amounts.slack(runs)
    adds_up = (miss <= slack) & (totals != 0) & np.isfinite(totals) & (np.abs(totals) != np.fmax(-low, high))
    # Under a label, the shortfall may be that of cells which are withheld.
    withheld = amounts.blanks(runs) * high * (label > 0)[:, None] if is_marked else 0
    shortfall = totals - (amounts.running[runs.stops] - amounts.running[runs.heads + 1])
    is_short = ~adds_up & (totals > 2 * high) & (shortfall > 0) & (shortfall <= withheld)
    adds_up &= (label > 0)[:, None] | ~_goes_on(amounts, runs)
    # Round numbers match far more easily, so a match is only as fine as the unit that they share.
    cells = np.abs([amounts.filled[rows] for rows in (runs.heads, runs.heads + 1, runs.stops - 1)])
    shared = np.gcd.reduce(np.rint(np.minimum(cells / amounts.last_place, 2.0**62)).astype(np.int64))
    width = np.where(miss < amounts.last_place / 4, shared * amounts.last_place, 2 * slack)
    spread = np.minimum(np.abs(totals), amounts.own_spread * amounts.counts(runs)[:, None])
    spread = np.where(np.cumsum(adds_up, axis=1) == 1, np.abs(totals), spread)
    if is_marked:  # a label says that it is no such accident
        width[label > 0], spread[label > 0] = amounts.last_place, np.abs(totals[label > 0])
    adds_up, width = adds_up | is_short, np.where(is_short, withheld, width)
    weight = np.where(adds_up, np.log10(np.maximum(spread / width, 1)), 0).sum(axis=1)
    agreeing, columns = adds_up.sum(axis=1), np.isfinite(totals).sum(axis=1)
    log_factorials = np.append(0, np.cumsum(np.log10(np.arange(1, totals.shape[1] + 1))))
    weight -= log_factorials[columns] - log_factorials[agreeing] - log_factorials[columns - agreeing]
    # Rates and years never add up, but nor do they lie outside those of their parts. Total may be a firm.
    is_far = np.abs(miss) > 0.05 * np.abs(totals)
    against = (is_far & amounts.used & ((totals < low) | (totals > high))).sum(axis=1)
    is_enough = (label > 0) | (2 * agreeing >= columns) | (agreeing > 2)
    is_sound = (agreeing > np.where(label > MARKED_RUN, 0, against)) & is_enough
    return np.where(is_sound, np.maximum(weight, 0) + label, -np.inf)


def _goes_on(amounts: Amounts, runs: Runs) -> Mask:
    """The columns in which the next row is such a sum too, as in a series that doubles, or Fibonacci's."""
    goes_on = np.zeros((len(runs.heads), amounts.values.shape[1]), bool)
    for stops in (runs.stops, np.minimum(runs.stops + 1, len(amounts.values))):
        inner = Runs(runs.heads + 1, stops)
        is_sum = amounts.miss(inner) <= np.maximum(amounts.slack(inner), amounts.last_place)
        goes_on |= is_sum & (amounts.counts(inner) > 1)[:, None]
    return goes_on


def lowest_totals(amounts: Amounts, among_totals: bool) -> Runs:
    """The rows that are the sum of those straight under them."""
    n, marked, free = len(amounts.values), marked_runs(amounts), free_runs(amounts)
    if not amounts.has_names:
        free = free.take(amounts.labelled[free.heads] > 0)
    # A free run is one of as many tries as it has rows.
    weights = evidence(amounts, free) - np.log10(amounts.counts(free))
    needed = (FREE_RUN_AMONG_TOTALS if among_totals else FREE_RUN) + math.log10(n)
    strong, weak = free.take(weights >= needed), weights >= 1
    tiles = np.flatnonzero(weak)[_apart(free.take(weak), weights[weak])]
    covered = (free.stops - free.heads)[tiles].sum()
    if len(tiles) > 1 and covered >= MIN_TILED_SHARE * n and (weights[tiles] - 0.5).sum() >= FREE_RUN - 2:
        strong = free.take(np.union1d(tiles, np.flatnonzero(weights >= needed)))
    is_long = (amounts.labelled[marked.heads] > 0) | (amounts.counts(marked) > 3) | among_totals
    sure = marked.take((evidence(amounts, marked, is_marked=True) >= MARKED_RUN) & is_long)
    return Runs(np.append(sure.heads, strong.heads), np.append(sure.stops, strong.stops))


def _apart(runs: Runs, weights: Floats) -> Ints:
    """The places of some runs that do not overlap, the best supported first."""
    taken, chosen = np.zeros(runs.stops.max(initial=0), bool), []
    for at in np.argsort(-weights, kind="stable").tolist():
        if not taken[rows := slice(runs.heads[at], runs.stops[at])].any():
            taken[rows] = True
            chosen.append(at)
    return np.array(chosen, np.int64)


def lone_parts(amounts: Amounts, is_part: Mask) -> Runs:
    """The rows that only repeat the next one, as the total of a province with one district does."""
    heads = np.flatnonzero((amounts.filled[:-1] == amounts.filled[1:]).mean(axis=1) > 0.5)
    digits = np.log10(np.maximum(np.abs(amounts.filled[heads]) / amounts.last_place, 1)).sum(axis=1)
    is_telling = (amounts.labelled[heads] > 0) | (amounts.has_names & (digits >= MARKED_RUN))
    return Runs(heads, heads + 2).take(
        is_telling
        & ~(is_part[heads] & is_part[heads + 1])
        & (amounts.labelled[heads + 1] <= amounts.labelled[heads])
    )


class SummedRows(NamedTuple):
    """The first and the last row that a total sums up."""

    first: int
    last: int


@np.errstate(all="ignore")
def totals_among(amounts: Amounts) -> dict[int, SummedRows]:
    """The totals of a table, by their rows."""
    totals: dict[int, SummedRows] = {}
    is_total, is_part = np.zeros((2, len(amounts.values)), bool)
    ways = [1, -1]  # totals stand over their parts, or under them; first the way that this table has shown
    while np.count_nonzero(~is_total) > 2 and amounts.values.shape[1]:
        orders = [np.flatnonzero(~is_total)[::way] for way in ways]
        runs_by_way = [lowest_totals(amounts.take(order), bool(totals)) for order in orders]
        if len(runs_by_way[1].heads) > len(runs_by_way[0].heads):
            ways, orders, runs_by_way = ways[::-1], orders[::-1], runs_by_way[::-1]
        order, runs = orders[0], runs_by_way[0]
        if not len(runs.heads) and totals:
            runs = lone_parts(amounts.take(order), is_part[order])
        if not len(runs.heads):
            break
        for head, stop in zip(runs.heads.tolist(), runs.stops.tolist(), strict=True):
            totals[int(order[head])] = SummedRows(*sorted(order[[head + 1, stop - 1]].tolist()))
            is_total[order[head]], is_part[order[head + 1 : stop]] = True, True
    return totals
