"""Average marginal effects: marginaleffects' avg_slopes."""

from collections.abc import Container, Iterator
from fractions import Fraction
from typing import Any

from sumsq.columns import DAY, Form
from sumsq.exact import Exact
from sumsq.inference.delta import DeltaMethod, Tabulated, apart, joined
from sumsq.inference.distributions import check_level
from sumsq.inference.margins.averages import averages
from sumsq.inference.margins.inputs import MAX_CELLS, Inputs, Setting, as_names
from sumsq.messages import Message, SumsqError, Unavailable, listed, quoted
from sumsq.regression.sample import EstimationSample


def slopes(
    delta: DeltaMethod, sample: EstimationSample, names: Any, by: Any, at: Any, level: float
) -> Tabulated:
    """The table of `fit.slopes`.

    A number gets the mean derivative of the prediction, and a category each level less the reference.
    """
    check_level(level)
    inputs = Inputs(delta.problem)
    held = inputs.given(at)
    chosen = list(map(inputs.named, as_names("variables", names)))
    in_effects = {name for effect in inputs.design.all_effects for name in effect}
    absorbed = [] if chosen else [name for name in _every(inputs, held) if name in in_effects]
    chosen = chosen or [name for name in _every(inputs, held) if name not in absorbed]
    groups = list(dict.fromkeys(_group(inputs, sample, name) for name in as_names("by", by)))
    compared = {source for name in chosen if inputs.levels(name) for source in (name, *inputs.sources(name))}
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
    averaged = averages(inputs, sample, needed, groups, "inference.slopes_need_rows")
    if (count := len(changes) * len(averaged.groups)) * len(inputs.forms) > MAX_CELLS:
        raise SumsqError.of("inference.large_grid", count=count, names=listed([*chosen, *groups, *held]))
    rows = [(*change, group) for change in changes for group in averaged.groups]
    keys: dict[str, list[Any]] = {"term": [name for name, *_ in rows]}
    if any(contrast for _, contrast, *_ in changes):
        keys["contrast"] = [contrast for _, contrast, *_ in rows]
    keys |= {apart(name): [group[name] for *_, group in rows] for name in groups}
    keys |= {apart(name): [inputs.shown(name, row[2][name]) for row in rows] for name in held}
    # One at a time, since groups of different sizes share no denominator.
    gradients = (
        Exact.of([[averaged.of(column, group) for column in columns]]) for *_, columns, group in rows
    )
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
        *(number for number in inputs.numbers if _smooth(inputs, number)),
        *(level for level in inputs.problem.levels if level not in held),
        *inputs.conditions,
    ]
    columns = inputs.problem.forms
    places = {
        name: [j for j, column in enumerate(columns) if inputs.involves(column, [name])] for name in names
    }
    return sorted((name for name in places if places[name]), key=lambda name: places[name][0])


def _group(inputs: Inputs, sample: EstimationSample, name: str) -> str:
    """The column to group by: a category of the model, or any other column of the data."""
    input_name = inputs.find(name)
    if input_name is not None and input_name in inputs.problem.levels:
        return input_name
    return name if isinstance(sample.data, Unavailable) else sample.data.source_with([name]).column(name)


def _changes(inputs: Inputs, name: str, setting: Setting) -> Iterator[tuple[str | None, list[Form]]]:
    """Yield how each column of X changes with an input: its derivative, or each level less the reference."""
    if (levels := inputs.levels(name)) is None:
        unit = 1 if inputs.design.inputs[name] == "number" else DAY
        derivatives = (inputs.held(column, setting, name) for column in inputs.forms)
        yield None, [{label: c * unit for label, c in derivative.items()} for derivative in derivatives]
        return
    moving = [column if inputs.involves(column, [name]) else {} for column in inputs.forms]
    first, *others = (
        [inputs.held(column, {**setting, name: level}) for column in moving] for level in levels
    )
    for level, columns in zip(levels[1:], others, strict=True):
        pairs = zip(columns, first, strict=True)
        yield (
            f"{level} - {levels[0]}",
            [{x: Fraction(a.get(x, 0) - b.get(x, 0)) for x in {**a, **b}} for a, b in pairs],
        )


def _steps(inputs: Inputs, chosen: list[str]) -> Iterator[Message]:
    """Warn of each number that also acts through a condition or a cut, whose jumps a slope leaves out."""
    for name in chosen:
        steps = [step for step in (*inputs.conditions, *inputs.design.binned) if name in inputs.sources(step)]
        if steps and inputs.levels(name) is None:
            yield Message("inference.warning.steps", name=quoted(name), steps=listed(steps))
