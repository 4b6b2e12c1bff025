"""The one rule for a step of time: the typical gap, on the calendar that gives most rows a neighbour."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sumsq.columns import Floats, Ints, Mask, factorized
from sumsq.formula.steps import WEEKMASK, TimeStep
from sumsq.passes.calendars import Times, Values

MAX_STEPS = (1 << 40) - 1  # the most steps that a gap counts for
# The share of a step by which a gap may miss a whole count of them. A clock's stamps come late, and the 1st
# and the 15th are 14 to 17 days apart. Plain numbers are only rounded, as 2020.083 is for February.
CLOCK_SLACK, NUMBER_SLACK = 1 / 3, 1 / 20
ENOUGH_TIMES, STRETCH = (
    1 << 15,
    1 << 9,
)  # distinct times that show the step, and how many of them lie together
MAX_ASTRAY = 1 / 4  # of the gaps, if the times are to fit a grid at all


class Gaps(NamedTuple):
    """The distances within some pairs of times."""

    steps: Ints  # rounded, and at least 1
    astray: Mask  # those that are no whole count of steps


def gaps_in(step: TimeStep, times: Times, earlier: Ints, later: Ints) -> Gaps:
    """The gaps within pairs of times, which are given by their places."""
    return _counted(step, times.gaps(step.unit, earlier, later))


def _counted(step: TimeStep, lengths: Values) -> Gaps:
    """Count some lengths in steps, and mark those that are no whole count."""
    exact = lengths / step.size
    whole = np.rint(exact)
    astray = (whole < 1) | (np.abs(exact - whole) > _slack(step.unit))
    return Gaps(np.clip(whole, 1, MAX_STEPS).astype(np.int64), astray)


def _slack(unit: str) -> float:
    return NUMBER_SLACK if unit == "number" else CLOCK_SLACK


def step_of(times: Times, earlier: Ints, later: Ints) -> TimeStep:
    """The step that some times show, given the places of the pairs that follow one another.

    Where they fit no grid, it is the one that most of them are near, and many gaps are then astray.
    """
    if not len(later):
        return TimeStep(times.units()[0] if times.kind != "date" else "day")
    if (
        stride := len(times.values) // ENOUGH_TIMES
    ) > 1:  # some stretches from all along the line tell as much
        chosen = np.flatnonzero(earlier // STRETCH % stride == 0)
        if len(chosen) > STRETCH:
            places, used = factorized(np.concatenate([earlier[chosen], later[chosen]]))
            return _best_step(times.take(used), times.units(), *np.split(places, 2))
    return _best_step(times, times.units(), earlier, later)


def _best_step(times: Times, units: Sequence[str], earlier: Ints, later: Ints) -> TimeStep:
    """Try each unit and size of step, and keep the one that fits the times and makes most gaps one step."""
    which, pairs = factorized(earlier * len(times.values) + later)
    counts, (earlier, later) = np.bincount(which), np.divmod(pairs, len(times.values))
    best, best_score = TimeStep(), (False, -1)
    for unit in units:
        lengths = times.gaps(unit, earlier, later)
        for size in dict.fromkeys(_sizes(unit, lengths, counts)):
            steps, astray = _counted(step := TimeStep(unit, size), lengths)
            fits = bool(counts[astray].sum() <= MAX_ASTRAY * counts.sum())
            score = fits, int(counts[(steps == 1) & ~astray].sum())
            if score > best_score:
                best, best_score = step, score
            if best_score[1] == counts.sum():
                return best
    return best


def _sizes(unit: str, lengths: Values, counts: Ints) -> Iterator[float]:
    """What one step may be: the least gap or the median one, and else whatever divides them all."""
    apart = lengths > 0
    if counts[apart].sum() < (1 - MAX_ASTRAY) * counts.sum():
        return
    if WEEKMASK.fullmatch(unit):  # anything longer is in days or weeks
        yield 1
        return
    lengths, counts, slack = lengths[apart], counts[apart], _slack(unit)
    for length in (lengths.min(), _median(lengths, counts)):
        near = np.abs(lengths - length) <= 2 * slack * length
        yield _typical(lengths[near], counts[near], slack)
    if lengths.dtype.kind == "i":
        yield int(np.gcd.reduce(lengths))


def _median(lengths: Values, counts: Ints | Floats) -> float:
    """The median of some lengths, each of which occurs so many times."""
    order = np.argsort(lengths, kind="stable")
    return lengths[order[np.searchsorted(np.cumsum(counts[order]), counts.sum() / 2)]].item()  # type: ignore[no-any-return]


def _typical(lengths: Values, counts: Ints, slack: float) -> float:
    """The length that some gaps share, with the lateness or the rounding of the times averaged out."""
    median, mean = _median(lengths, counts), float(np.average(lengths, weights=counts))
    if lengths.dtype.kind == "i":
        return median if 2 * counts[lengths == median].sum() > counts.sum() else _round(mean, slack)
    parts = round(1 / mean)
    return 1 / parts if abs(parts * mean - 1) < slack / 10 else float(f"{mean:.9g}")


def _round(length: float, slack: float) -> int:
    """The roundest whole number near a length, where 60 of a unit are as round as 10."""
    units = [*(10**power for power in range(10)), *(10**9 * seconds for seconds in (60, 3600, 86_400))]
    near = (round(length / unit) * unit for unit in reversed(units))
    return next((size for size in near if abs(size - length) <= slack / 10 * length), round(length))


def shared_step(times: Times) -> TimeStep:
    """The step of times that many units share. Stamps that are a moment apart are then of one period."""
    earlier, lengths = np.arange(len(times.values) - 1), np.diff(times.values).astype(np.float64)
    if times.kind != "number" and len(lengths):
        between_periods = lengths > _median(lengths, lengths) / 100
        if between_periods.sum() > 2 and lengths[between_periods].sum() > 0.99 * lengths.sum():
            earlier = earlier[between_periods]
    return step_of(times, earlier, earlier + 1)


def periods_of(step: TimeStep, times: Times) -> Ints:
    """The period of each time, in steps. Firms may close one period on different days."""
    earlier = np.arange(len(times.values) - 1)
    exact = times.gaps(step.unit, earlier, earlier + 1) / step.size
    whole = np.minimum(np.rint(exact), MAX_STEPS)
    astray = np.abs(exact - whole) > _slack(step.unit)
    # Where the units' times fill the whole of a period, no gap marks its end, and the calendar must.
    is_spread = astray.sum() > MAX_ASTRAY * len(exact) or whole.sum() < 0.9 * exact.sum() - 1
    if step.unit == "month":
        return np.asarray(times.positions(step.unit) // step.size, np.int64)
    if is_spread:
        positions = times.positions(step.unit) + 3 * (step.unit == "day")  # from a Monday
        return np.asarray((positions - _first_phase(positions, step.size)) // step.size, np.int64)
    return np.append(0, np.cumsum(whole.astype(np.int64)))


def _first_phase(positions: Values, size: float) -> float:
    """Where periods start: after a stretch of them that is markedly empty, or else as on the calendar."""
    phases = np.unique(positions % size)
    empty = np.diff(phases, prepend=phases[-1] - size)
    return phases[empty.argmax()] if empty.max() > 2 * empty[0] and empty.max() >= size / 4 else 0
