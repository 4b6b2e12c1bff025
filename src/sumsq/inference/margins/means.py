"""Estimated marginal means, as emmeans has them.

A mean is the prediction averaged equally over the levels of the other categories, with each other number at
its mean. A number with just two values counts as a category. So does one that `cut` reads, with a level for
each of its values. A nested category's levels weigh equally within their nest.
"""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from sumsq.columns import Form, Label
from sumsq.exact import Exact
from sumsq.formula import spelled
from sumsq.inference.delta import DeltaMethod, Tabulated
from sumsq.inference.distributions import check_level
from sumsq.inference.margins.averages import averages, distinct_values
from sumsq.inference.margins.inputs import Inputs, Setting, Value, as_names
from sumsq.inference.margins.nests import Nests
from sumsq.messages import Message, SumsqError, listed, quoted
from sumsq.regression.logarithms import Logarithm, original_scale
from sumsq.regression.sample import EstimationSample

MAX_VALUES = 1_000_000  # of a column that `cut` reads


class ReferenceGrid(NamedTuple):
    """The combinations of values at which means are wanted. The focal inputs change fastest."""

    keys: Mapping[str, list[Any]]
    focal: list[str]
    size: int  # of each family: the count of the focal inputs' combinations
    rows: Exact  # of X and the offset


def reference_grid(
    inputs: Inputs,
    sample: EstimationSample,
    names: Any,
    by: Any,
    at: Any,
    differences: bool,
    slope: str | None = None,
) -> ReferenceGrid:
    """Build the rows of X whose predictions are the marginal means.

    For `differences`, the columns that those cancel are left out, and need no averages. With `slope`, the
    rows are the derivatives by that number.
    """
    held = inputs.given(at)
    focal, groups = (
        list(dict.fromkeys(name if name in held else inputs.named(name) for name in as_names(*option)))
        for option in (("variables", names), ("by", by))
    )
    if both := [name for name in groups if name in focal]:
        raise SumsqError.of("inference.focal_and_by", name=quoted(both[0]))
    shown = list(dict.fromkeys([*focal, *groups, *held]))
    nests = Nests.of(inputs.problem)
    moved = {*focal, *(nests.factors if nests.factors & {*focal} else ())}
    columns = [form if not differences or inputs.involves(form, moved) else {} for form in inputs.forms]
    # A condition on text that is no term of the model has no value at any level, and is averaged itself.
    known = {*inputs.numbers, *inputs.problem.levels}
    opaque = {name for name in inputs.conditions if name in shown or not inputs.sources(name) <= known}

    def needs(variable: str) -> frozenset[str]:
        return frozenset([variable]) if variable in opaque else inputs.sources(variable)

    used = {name for column in columns for label in column for v in label.monomial for name in needs(v)}
    factors = {name for column in columns for label in column for name, _ in label.cell}
    cuts = {
        name: column
        for name in (factors - {*shown}) & inputs.design.cuts.keys()
        for column in inputs.sources(name)
        if len(inputs.sources(name)) == 1 and column not in shown and column in inputs.design.inputs
    }
    distinct = {column: distinct_values(sample, column, MAX_VALUES) for column in set(cuts.values())}
    shares = {name: inputs.bin_shares(name, distinct[column]) for name, column in cuts.items()}
    typical = _typical(inputs, sample, sorted({*used, *shown} - held.keys() - distinct.keys()))
    values: dict[str, Sequence[Value]] = {**typical, **distinct, **held}

    def averaged(label: Label, setting: Setting) -> Fraction:
        """The mean of one labelled column at a setting, over the nests that can go with it."""
        cases = nests.given(setting, frozenset(name for name, _ in label.cell))
        return sum((share * within_nest(label, case) for share, case in cases), Fraction(0))

    def within_nest(label: Label, setting: Setting) -> Fraction:
        """The mean of one labelled column over the typical values of the inputs that are not held."""
        if any(
            isinstance(held_at := setting.get(name), str) and held_at != level for name, level in label.cell
        ):
            return Fraction(0)
        free = {name for v in label.monomial for name in needs(v)}
        binned = [name for factor, _ in label.cell for name in (factor, *inputs.sources(factor))]
        # Intervals have their shares, unless their column is in the term again, and must go by its values.
        free |= {name for name in binned if (binned.count(name) > 1 if name in distinct else name in used)}
        settings = inputs.grid({name: values[name] for name in sorted(free - setting.keys())})
        parts = (inputs.held({label: Fraction(1)}, {**setting, **more}, slope).items() for more in settings)
        terms = (c * math.prod(share_of(*pair) for pair in cell) for part in parts for (cell, _), c in part)
        return sum(terms, Fraction(0)) / len(settings)

    def share_of(name: str, level: str) -> Fraction:
        return shares[name][level] if name in shares else Fraction(1, len(inputs.problem.levels[name]))

    settings = inputs.grid({name: values[name] for name in shown})
    size = math.prod(len(values[name]) for name in focal)
    if not differences or len(settings) == size:  # families of pairs must be equally long
        settings = list(filter(nests.allows, settings)) or settings
        size = min(size, len(settings))
    cells = []
    for column in columns:
        relevant = [
            name
            for name in shown
            if inputs.involves(column, nests.factors if name in nests.factors else [name])
        ]
        keys = [tuple(setting[name] for name in relevant) for setting in settings]
        by_key = {
            key: sum(
                c * averaged(label, dict(zip(relevant, key, strict=True))) for label, c in column.items()
            )
            for key in set(keys)
        }
        cells.append([by_key[key] for key in keys])
    return ReferenceGrid(
        {name: [inputs.shown(name, setting[name]) for setting in settings] for name in shown},
        focal,
        size,
        Exact.of(cells).T,
    )


def _typical(inputs: Inputs, sample: EstimationSample, names: Sequence[str]) -> dict[str, Sequence[Value]]:
    """A category's levels, a number's two values if it has no more, or else its mean."""
    typical = {name: levels for name in names if (levels := inputs.levels(name))}
    powers: dict[str, list[Form]] = {
        name: [{Label((), (spelled(name),) * power): Fraction(1)} for power in (1, 2)]
        for name in names
        if name not in typical
    }
    if powers:
        totals = averages(
            inputs, sample, (f for both in powers.values() for f in both), [], "inference.means_need_rows"
        )
        for name, forms in powers.items():
            mean, square = (totals.of(form, {}) for form in forms)
            low, high = map(Fraction, inputs.problem.statistics.spans[spelled(name)])
            typical[name] = (
                [low, high] if low < high and square == (low + high) * mean - low * high else [mean]
            )
    return typical


def means(
    delta: DeltaMethod, sample: EstimationSample, names: Any, by: Any, at: Any, scale: str, level: float
) -> Tabulated:
    """The table of `fit.means`."""
    check_level(level)
    log = None if scale == "model" else original_scale(delta.problem.design, scale)
    inputs = Inputs(delta.problem)
    grid = reference_grid(inputs, sample, names, by, at, differences=False)
    keys = grid.keys or {"term": [delta.problem.design.response_name]}
    varying = [name for name, cells in keys.items() if len(set(cells)) > 1]
    # The plot runs along what was asked about, and not along `by`: a number if there is one, as a curve.
    across = max(
        [name for name in varying if name in grid.focal] or varying,
        key=lambda name: len(set(keys[name])) > 2 and not isinstance(keys[name][0], str),
        default=None,
    )
    table = delta.table("means", keys, delta.linear(grid.rows), level)
    table = table._replace(across=across, clock=delta.problem.response_clock)
    if over := _interacting(inputs, grid):
        table = table._replace(doubts=(*table.doubts, Message("choosing.averaged_over", names=listed(over))))
    return unlogged(table, log, "geometric_means") if log else table


def _interacting(inputs: Inputs, grid: ReferenceGrid) -> list[str]:
    """The categories that are averaged over, though they are in a product with a focal input."""
    products = (form for form in inputs.forms if inputs.involves(form, grid.focal))
    factors = dict.fromkeys(name for form in products for label in form for name, _ in label.cell)
    return [name for name in factors if name not in grid.keys and not inputs.sources(name) & {*grid.keys}]


@np.errstate(over="ignore", invalid="ignore")
def unlogged(table: Tabulated, log: Logarithm, kind: str) -> Tabulated:
    """A table with a logarithm undone. The errors are by the delta method, and the tests stay as they are."""
    powers = {name: np.exp(table.numbers[name] * log.base) for name in ("estimate", "conf_low", "conf_high")}
    errors = table.numbers["std_error"] * powers["estimate"] * log.base / abs(log.factor)
    estimate, *ends = map(log.undone, powers.values())
    low, high = ends if log.factor > 0 else ends[::-1]
    numbers = {**table.numbers, "estimate": estimate, "std_error": errors, "conf_low": low, "conf_high": high}
    return table._replace(kind=kind, numbers=numbers, notes=(*table.notes, Message(f"choosing.{kind}")))
