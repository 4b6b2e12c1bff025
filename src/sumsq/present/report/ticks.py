"""Round values along an axis of the sliders' picture."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
from matplotlib.dates import AutoDateLocator, num2date
from matplotlib.ticker import MaxNLocator

from sumsq.columns import CALENDAR
from sumsq.messages import figure
from sumsq.present.numbers import resolving
from sumsq.sources.cells.values import EPOCH

SECOND = 1 / 86_400  # in days


class Tick(NamedTuple):
    share: float  # of the axis that lies before it
    name: str


def ticks(span: list[float], origin: float, dated: bool) -> list[Tick]:
    """A few ticks for a span that is measured from `origin`: as many as a phone has room for."""
    low, high = origin + span[0], origin + span[1]
    if high - low < 1e-12 * abs(origin):
        return []
    dated = dated and CALENDAR[0] < low and high < CALENDAR[1] and high - low > SECOND / 1000
    named = _dates(low, high) if dated else _numbers(low, high)
    inside = [Tick((at - low) / (high - low), name) for at, name in named if low <= at <= high]
    most = 5 if all(len(tick.name) <= 6 for tick in inside) else 3
    return inside[:: -(-len(inside) // most) or 1]


def _numbers(low: float, high: float) -> list[tuple[float, str]]:
    values = map(float, MaxNLocator(4).tick_values(low, high))
    return [(at, figure(at, resolving(at, high - low, 3) + 1)) for at in values]


def _dates(low: float, high: float) -> list[tuple[float, str]]:
    """Round moments, written down to the last unit that any of them needs."""
    ends = [(EPOCH + timedelta(days=days)).replace(tzinfo=UTC) for days in (low, high)]
    if high - low < 4 * SECOND:  # matplotlib's day numbers are too coarse for fractions of a second
        start = ends[0].replace(microsecond=0)
        micro = MaxNLocator(4, steps=[1, 2, 5]).tick_values(
            *((end - start).total_seconds() * 1e6 for end in ends)
        )
        round_moments = [start + timedelta(microseconds=round(count)) for count in micro]
    else:
        locator = AutoDateLocator(UTC, minticks=2, maxticks=7)  # type: ignore[no-untyped-call]
        round_moments = num2date(locator.tick_values(*ends), UTC)  # type: ignore[no-untyped-call]
    naive: list[datetime] = [moment.replace(tzinfo=None) for moment in round_moments]
    moments = np.array(naive, "M8[us]")
    unit = next(
        u for u in ("Y", "M", "D", "m", "s", "ms", "us") if (moments.astype(f"M8[{u}]") == moments).all()
    )
    names = (str(moment).replace("T", " ") for moment in moments.astype(f"M8[{unit}]"))
    return [((moment - EPOCH) / timedelta(days=1), name) for moment, name in zip(naive, names, strict=True)]
