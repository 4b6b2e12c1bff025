"""Differences of marginal means or of slopes, as emmeans has them: of all pairs, or from a control."""

from fractions import Fraction
from typing import Any, NamedTuple, Self

import numpy as np

from sumsq.columns import DAY, Ints
from sumsq.inference.delta import DeltaMethod, Tabulated, apart, joined, label
from sumsq.inference.distributions import check_level
from sumsq.inference.margins.inputs import Inputs
from sumsq.inference.margins.means import reference_grid, unlogged
from sumsq.inference.multiplicity import ADJUSTMENTS, Multiplicity
from sumsq.messages import SumsqError, check_choice, listed, quoted, suggestion
from sumsq.regression.logarithms import Logarithm, original_scale
from sumsq.regression.sample import EstimationSample

MAX_PAIRS = 200_000


class Pairing(NamedTuple):
    """The options of `fit.pairs`."""

    slope: str | None
    against: Any
    adjust: str
    scale: str

    @classmethod
    def of(cls, slope: str | None, against: Any, adjust: str | None, scale: str) -> Self:
        if adjust is not None:
            check_choice("adjust", adjust, ADJUSTMENTS)
        if adjust == "tukey" and against is not None:
            raise SumsqError.of("choosing.tukey_against")
        if slope is not None and scale != "model":
            raise SumsqError.of("choosing.slopes_scale")
        return cls(slope, against, adjust or ("tukey" if against is None else "holm"), scale)


def pairs(
    delta: DeltaMethod, sample: EstimationSample, names: Any, by: Any, at: Any, pairing: Pairing, level: float
) -> Tabulated:
    """The table of `fit.pairs`, with the adjustment made within each group."""
    check_level(level)
    inputs, log = Inputs(delta.problem), _of_ratios(delta, pairing.scale)
    slope = None if pairing.slope is None else inputs.named(str(pairing.slope))
    if slope is not None and inputs.levels(slope) is not None:
        raise SumsqError.of("choosing.slope_number", name=quoted(slope))
    grid = reference_grid(inputs, sample, names, by, at, differences=True, slope=slope)
    if grid.size < 2:
        raise SumsqError.of("inference.no_pairs")
    if slope is not None and not grid.rows.numerators.any():
        raise SumsqError.of("choosing.same_slopes", name=quoted(slope), other=quoted(grid.focal[0]))
    rows = (
        grid.rows if slope is None or inputs.design.inputs[slope] == "number" else grid.rows * Fraction(DAY)
    )
    starts = range(0, rows.shape[0], grid.size)
    count = len(starts) * (grid.size - 1) * (grid.size if pairing.against is None else 2) // 2
    if count > MAX_PAIRS:
        raise SumsqError.of("inference.large_grid", count=count, names=listed(grid.keys))
    levels = [" ".join(label("term", grid.keys[name][i]) for name in grid.focal) for i in range(grid.size)]
    first, second = _compared(levels, pairing.against)
    families = [delta.linear(rows[start : start + grid.size], (first, second)) for start in starts]
    multiplicity = Multiplicity(pairing.adjust, len(first))
    parts = [family.columns(level, multiplicity) for family in families]
    contrasts = [f"{levels[i]} {'/' if log else '-'} {levels[j]}" for i, j in zip(first, second, strict=True)]
    keys = {
        "term": [":".join(filter(None, [slope, *grid.focal]))] * count,
        "contrast": contrasts * len(starts),
    }
    for name, cells in grid.keys.items():
        if name not in grid.focal:
            keys[apart(name)] = [cells[start] for start in starts for _ in first]
    numbers = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    kind = "pairs" if slope is None else "slope_pairs"
    table = delta.table(kind, keys, joined(families), level, numbers, multiplicity)
    return unlogged(table, log, "ratios") if log else table


def _of_ratios(delta: DeltaMethod, scale: str) -> Logarithm | None:
    """The logarithm that a difference is of a ratio, if ratios are asked for."""
    if scale == "model":
        return None
    if (log := original_scale(delta.problem.design, scale)).shift:
        raise SumsqError.of("choosing.shifted_ratios", response=quoted(delta.problem.design.response_name))
    return log._replace(factor=1.0)


def _compared(levels: list[str], against: Any) -> tuple[Ints, Ints]:
    """The places of the two sides of each difference."""
    if against is None:
        first, second = np.triu_indices(len(levels), 1)
        return first, second
    control = " ".join(
        label("term", part) for part in (against if isinstance(against, list | tuple) else [against])
    )
    if control not in levels:
        raise SumsqError.of("choosing.no_control", level=quoted(control), offer=suggestion(control, levels))
    others = np.flatnonzero([level != control for level in levels])
    return others, np.full(len(others), levels.index(control))
