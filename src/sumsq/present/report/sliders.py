"""What the page needs to let a reader move a line: some points, and the sums that give SSE over all rows."""

import math
from typing import Any

import numpy as np

from sumsq.estimators.result import Result
from sumsq.exact import Exact, rounded
from sumsq.messages import Unavailable, figure
from sumsq.present import equation
from sumsq.present.plots.data.gather import some_points, stored_rows
from sumsq.present.plots.data.panels import LineView
from sumsq.present.report.ticks import ticks
from sumsq.regression.line import Line

POINTS = 600  # that a phone redraws smoothly
NOTCHES = 50  # to each side. They span two standard deviations of y, so the line never leaves the picture.


def sliders(result: Result) -> dict[str, Any] | None:
    """The sliders' data, measured from the pivot and the best line so that no large numbers cancel."""
    line = Line.of(result.problem)
    best = Exact.of([line.mean_y - line.slope * line.mean_x, line.slope])
    u = e = np.empty(0)
    if not isinstance(result.data, Unavailable):
        u, e, *_ = some_points(result.sample, LineView(result.problem, best, line.pivot), POINTS)
    slope, height, lift = rounded(line.slope), rounded(line.height), 2 * line.spread_y / NOTCHES
    across = _padded(np.append(u, line.arm + np.array([-1.5, 1.5]) * line.spread_x))
    up = _padded(np.append(slope * u + e, slope * line.arm + np.array([-2, 2]) * line.spread_y))
    numbers = {
        "height": height,
        "slope": slope,
        "lift": lift,
        "tilt": lift / line.spread_x,
        "arm": line.arm,
        "least": 0 if result.perfect else rounded(line.least),
        "weight": rounded(line.weight),
        "sxx": rounded(line.sxx),
    }
    if not all(map(math.isfinite, [*numbers.values(), rounded(line.syy)])) or not numbers["sxx"]:
        return None
    if notches := round(abs(slope) / numbers["tilt"]):
        numbers["tilt"] = abs(slope) / notches  # so that one notch is the flat line
    design, name, departure = result.design, result.problem.names[1], _own(result, line)
    is_dated = result.problem.response_clock is not None and not design.offsets
    pivot, ahead = rounded(line.pivot), result.problem.days_ahead
    points = {"u": u.tolist(), "e": e.tolist(), "across": across, "up": up, "own": departure}
    return {
        "data": numbers
        | points
        | {"ahead": float(ahead(design.response_name, height)) if is_dated else None},
        "across": ticks(across, pivot + ahead(name, pivot), line.dated),
        "up": ticks(up, height + ahead(design.response_name, height), is_dated),
        "x": name,
        "y": " − ".join([design.response_name, *design.offsets]),
        "height": equation.height(result, line),
        "notches": NOTCHES,
        "weighted": design.roles.weights is not None,
        "own": {"method": result.method, "sse": figure(rounded(result.sse), 7)} if departure else None,
        "shown": len(u),
        "n": stored_rows(result.sample),
        "some": 0 < len(u) < stored_rows(result.sample),
    }


def _own(result: Result, line: Line) -> list[float] | None:
    """For a fit that is not least squares: how much higher it is at the mean of x, and how much steeper."""
    if result.sse - line.least <= line.syy / 10**12:
        return None
    a, b = result.beta.fractions()
    return [rounded(a + b * line.mean_x - line.mean_y), rounded(b - line.slope)]


def _padded(values: Any) -> list[float]:
    low, high = float(values.min()), float(values.max())
    return [low - (high - low) / 15, high + (high - low) / 15]
