"""Average marginal effects: marginaleffects' avg_slopes."""

from collections.abc import Container, Iterator
from fractions import Fraction
from typing import Any

from sumsq.columns import DAY, Form
from sumsq.exact import Exact
from sumsq.inference.delta import DeltaMethod, Tabulated, apart, joined
from sumsq.inference.distributions import check_level
from sumsq.inference.margins.averages import averages
from sumsq.inference.margins.inputs import MOST_CELLS, Inputs, Setting, as_names
from sumsq.messages import Message, SumsqError, Unavailable, listed, quoted
from sumsq.regression.sample import EstimationSample


def slopes(
    delta: DeltaMethod, sample: EstimationSample, names: Any, by: Any, at: Any, level: float
) -> Tabulated:
    """For a number, the mean derivative of the prediction. For a category, each level less the reference."""
    check_level(level)
    inputs = Inputs(delta.problem)
    held = inputs.given(at)
    chosen = list(map(inputs.named, as_names("variables", names)))
    absorbed = (
        [] if chosen else [name for name in _every(inputs, held) if name in inputs.design.effect_columns]
    )
    chosen = chosen or [name for name in _every(inputs, held) if name not in absorbed]
    groups = list(dict.fromkeys(_group(inputs, sample, name) for name in as_names("by", by)))
    compared = {each for name in chosen if inputs.levels(name) for each in (name, *inputs.sources(name))}
    if both := [
        name
        for name in held
        if name in groups or name in compared - {*inputs.numbers}.difference(inputs.problem.levels)
    ]:
        raise SumsqError.of("inference.at_and_by", name=quoted(both[0]))
    changes = [
        (name, contrast, setting, columns)
        for name in chosen
        for setting in inputs.grid(held)
        for contrast, columns in _changes(inputs, name, setting)
    ]
    if absorbed and not changes:
        raise SumsqError.of("inference.only_absorbed_slopes", name=quoted(absorbed[0]))
    if not changes:
        raise SumsqError.of("inference.no_slopes")
    needed = (column for *_, columns in changes for column in columns)
    found = averages(inputs, sample, needed, groups, "inference.slopes_need_rows")
    if (count := len(changes) * len(found.groups)) * len(inputs.forms) > MOST_CELLS:
        raise SumsqError.of("inference.large_grid", count=count, names=listed([*chosen, *groups, *held]))
    rows = [(*change, group) for change in changes for group in found.groups]
    keys: dict[str, list[Any]] = {"term": [name for name, *_ in rows]}
    if any(contrast for _, contrast, *_ in changes):
        keys["contrast"] = [contrast for _, contrast, *_ in rows]
    keys |= {apart(name): [group[name] for *_, group in rows] for name in groups}
    keys |= {apart(name): [inputs.shown(name, row[2][name]) for row in rows] for name in held}
    # One at a time, since groups of different sizes share no denominator.
    gradients = (Exact.of([[found.of(column, group) for column in columns]]) for *_, columns, group in rows)
    table = delta.table("slopes", keys, joined(list(map(delta.linear, gradients))), level)
    curves = [apart(name) for name, values in held.items() if len(values) > 1]
    left_out = [Message("inference.slopes_absorbed", names=listed(absorbed))] if absorbed else []
    return table._replace(
        notes=(*table.notes, *left_out, *_steps(inputs, chosen)), across=next(iter(curves), None)
    )


def _smooth(inputs: Inputs, name: str) -> bool:
    """Whether a numeric column acts through anything but conditions and bins."""
    used = {variable for column in inputs.forms for label in column for variable in label.monomial}
    return any(name in inputs.sources(variable) for variable in used.difference(inputs.conditions))


def _every(inputs: Inputs, held: Container[str]) -> list[str]:
    """The inputs in the order of the terms, but for a category that is held."""
    names = [
        *(each for each in inputs.numbers if _smooth(inputs, each)),
        *(each for each in inputs.problem.levels if each not in held),
        *inputs.conditions,
    ]
    columns = inputs.problem.forms
    places = {name: [j for j, each in enumerate(columns) if inputs.involves(each, [name])] for name in names}
    return sorted((name for name in places if places[name]), key=lambda name: places[name][0])


def _group(inputs: Inputs, sample: EstimationSample, name: str) -> str:
    """A category of the model, or any other column of the data."""
    found = inputs.find(name)
    if found is not None and found in inputs.problem.levels:
        return found
    return name if isinstance(sample.data, Unavailable) else sample.data.source_with([name]).column(name)


def _changes(inputs: Inputs, name: str, setting: Setting) -> Iterator[tuple[str | None, list[Form]]]:
    """How each column of X changes with an input."""
    if (levels := inputs.levels(name)) is None:
        unit = 1 if inputs.design.inputs[name] == "number" else DAY
        derivatives = (inputs.held(column, setting, name) for column in inputs.forms)
        yield None, [{label: c * unit for label, c in each.items()} for each in derivatives]
        return
    moving = [column if inputs.involves(column, [name]) else {} for column in inputs.forms]
    first, *others = ([inputs.held(each, {**setting, name: level}) for each in moving] for level in levels)
    for level, columns in zip(levels[1:], others, strict=True):
        pairs = zip(columns, first, strict=True)
        yield (
            f"{level} - {levels[0]}",
            [{x: Fraction(a.get(x, 0) - b.get(x, 0)) for x in {**a, **b}} for a, b in pairs],
        )


def _steps(inputs: Inputs, chosen: list[str]) -> Iterator[Message]:
    for name in chosen:
        steps = [each for each in (*inputs.conditions, *inputs.design.binned) if name in inputs.sources(each)]
        if steps and inputs.levels(name) is None:
            yield Message("inference.warning.steps", name=quoted(name), steps=listed(steps))
