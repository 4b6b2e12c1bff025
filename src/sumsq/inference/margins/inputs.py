"""The inputs of a model as a user names them, and what its columns become when some are held at values."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from sumsq.columns import DAY, Form, Label, Labels, Numbers
from sumsq.formula import Design, form, same_name, spelled
from sumsq.formula.derivatives import ChainRule
from sumsq.formula.evaluation import Evaluator
from sumsq.formula.references import number
from sumsq.formula.syntax import CONDITIONS, Node
from sumsq.messages import SumsqError, listed, quoted, suggestion
from sumsq.regression.levels import ordered
from sumsq.regression.problem import Problem
from sumsq.sources import Kind, Meaning, Request, read
from sumsq.sources.cells.meaning import UNTOLD

Value: TypeAlias = Fraction | str  # a number, with a date in nanoseconds; or a level
Setting: TypeAlias = Mapping[str, Value]
MAX_CELLS = 2_000_000  # rows of a table, times the model's columns


class Factor(NamedTuple):
    """A variable of the design, or its derivative by a column, where some inputs are held."""

    variable: str
    held: tuple[tuple[str, Value], ...]
    by: str | None


def as_names(option: str, given: Any) -> list[str]:
    """An option's names as a list, whether it gives none, one or several."""
    names = [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
    if not all(isinstance(name, str) for name in names):
        raise SumsqError.of("inference.names", option=option, value=quoted(repr(given)))
    return names


@dataclass(frozen=True, eq=False)
class Inputs:
    """The inputs of a model. Each is a category, a numeric column, or a condition such as I(educ > 12)."""

    problem: Problem
    made: dict[Factor, str] = field(default_factory=dict)  # what must be worked out on the rows, by name
    _constants: dict[Factor, Fraction] = field(default_factory=dict)

    @property
    def design(self) -> Design:
        return self.problem.design.structural

    @cached_property
    def forms(self) -> list[Form]:
        """The columns of X, and then the offset."""
        return [*self.problem.forms, form(self.design.offset)]

    @cached_property
    def _sources(self) -> Mapping[str, frozenset[str]]:
        """The columns behind each variable and each category."""
        design = self.design
        sources = {spelled(column): frozenset([column]) for column in design.inputs}
        for name, node in {**design.computed, **design.binned}.items():
            parts = (part for part in node.walk() if part.kind == "label")
            sources[name] = frozenset(design.bound[part.text].column for part in (*node.names(), *parts))
        return sources

    def sources(self, name: str) -> frozenset[str]:
        return self._sources.get(name, frozenset())

    @cached_property
    def conditions(self) -> list[str]:
        used = dict.fromkeys(name for form in self.forms for label in form for name in label.monomial)
        computed = self.design.computed
        return [name for name in used if name in computed and computed[name].bare.kind in CONDITIONS]

    @cached_property
    def numbers(self) -> list[str]:
        """The numeric columns, but for those that only `cut` reads."""
        names = {name for form in self.forms for label in form for name in label.monomial}
        used = {column for name in names for column in self.sources(name)}
        return [column for column in self.design.inputs if column in used]

    def find(self, name: str) -> str | None:
        """The input that a name stands for. A column that is only cut into bins stands for those."""
        names = list(dict.fromkeys([*self.numbers, *self.problem.levels, *self.conditions]))
        place = same_name(name.replace("'", '"'), [name.replace("'", '"') for name in names])
        if place is not None:
            return names[place]
        bins = [cut for cut in self.design.binned if self.sources(cut) == {name}]
        return bins[0] if len(bins) == 1 else None

    def named(self, name: str) -> str:
        """As `find`, but a name that is no input is an error."""
        if (input_name := self.find(name)) is not None:
            return input_name
        if name in self.problem.effects.names:
            raise SumsqError.of("inference.absorbed_input", name=quoted(name))
        names = [*self.numbers, *self.problem.levels, *self.conditions]
        raise SumsqError.of("inference.no_input", name=quoted(name), offer=suggestion(name, names))

    def levels(self, name: str) -> Sequence[Value] | None:
        """The levels of a category or a condition, the reference first.

        A number that is also in C(…) has them too.
        """
        if name in self.conditions:
            return [Fraction(0), Fraction(1)]
        return self.problem.levels.get(name)

    def given(self, at: Any) -> dict[str, list[Value]]:
        """Read the values at which a user holds some inputs."""
        if at is not None and not isinstance(at, Mapping):
            raise SumsqError.of("inference.at", value=quoted(repr(at)))
        by_input = {}
        for key, values in (at or {}).items():
            name, cells = self.named(str(key)), list(values) if np.ndim(values) else [values]
            if name in self.design.binned and key in self.design.inputs:
                name = name if set(map(str, cells)) <= set(self.problem.levels[name]) else key
            if not cells:
                raise SumsqError.of("inference.at_values", name=quoted(name))
            by_input[name] = list(dict.fromkeys(self._read(name, cells)))
        return by_input

    def _read(self, name: str, cells: list[Any]) -> Iterator[Value]:
        """Read a user's cells as an input's values: levels by their names, and numbers and dates exactly."""
        if name in self.problem.levels:
            levels = self.problem.levels[name]
            yield from (ordered(name, levels, levels, str(cell))[0] for cell in cells)
            return
        told = self.problem.statistics.meanings.get(name, UNTOLD)
        clock = {name: Meaning(zone=told.zone, uneven_offsets=told.uneven_offsets)}
        request = Request({name: self.design.inputs.get(name, "number")}, meanings=clock)
        for batch in read({name: cells}).batches(request, 1024):
            for parts in zip(*(part.tolist() for part in batch.numbers[name].parts), strict=True):
                if not all(map(math.isfinite, parts)) or (name in self.conditions and parts[0] not in (0, 1)):
                    raise SumsqError.of("inference.at_values", name=quoted(name))
                yield sum(map(Fraction, parts), Fraction(0))

    def shown(self, name: str, value: Value) -> Any:
        """A value as a cell of a table."""
        if isinstance(value, str) or name in self.conditions:
            return str(value)
        unit = {"date": "datetime64[us]", "duration": "timedelta64[us]"}.get(self.design.inputs[name])
        value += self.problem.days_ahead(name, value / DAY) * DAY
        return float(value) if unit is None else np.array(round(value / 1000)).astype(unit).item()

    def grid(self, values: Mapping[str, Sequence[Value]]) -> list[dict[str, Value]]:
        """Every combination of some inputs' values, the first changing fastest."""
        count = math.prod(map(len, values.values()))
        if count * len(self.forms) > MAX_CELLS:
            raise SumsqError.of("inference.large_grid", count=count, names=listed(values))
        names = list(values)[::-1]
        return [
            dict(zip(names, combination, strict=True))
            for combination in product(*(values[name] for name in names))
        ]

    def involves(self, column: Form, names: Iterable[str]) -> bool:
        """Whether a column changes with any of some inputs."""
        names_used = {name for cell, monomial in column for name in (*dict(cell), *monomial)}
        return not names_used.union(*map(self.sources, names_used)).isdisjoint(names)

    def held(self, column: Form, setting: Setting, by: str | None = None) -> Form:
        """Rewrite a column with some inputs held at values, in the variables that are still free.

        With `by`, it is the column's derivative by that input, by the product rule.
        """
        terms: dict[Label, Fraction] = {}
        for (cell, monomial), c in column.items():
            levels = {name: self._level(name, setting) for name, _ in cell}
            if any(levels[name] not in (None, level) for name, level in cell):
                continue
            free = tuple((name, level) for name, level in cell if levels[name] is None)
            moving = [None] if by is None else [i for i, v in enumerate(monomial) if by in self.sources(v)]
            for place in moving:
                parts = [self._part(v, setting, by if i == place else None) for i, v in enumerate(monomial)]
                label = Label(free, tuple(sorted(part for part in parts if isinstance(part, str))))
                numbers = (part for part in parts if not isinstance(part, str))
                terms[label] = terms.get(label, 0) + math.prod(numbers, start=c)
        return {label: c for label, c in terms.items() if c}

    def bin_shares(self, name: str, values: Sequence[Fraction]) -> Mapping[str, Fraction]:
        """The share of some values of its one column that lies in each interval of a cut."""
        call, (column,) = self.design.binned[name], self.sources(name)
        numbers = Numbers((np.array(values, np.float64),)), self.design.inputs[column]
        labels = call.value.labels(Evaluator(lambda _: numbers).value(call.children[0]))
        counts = np.bincount(labels.codes, minlength=len(labels.levels)).tolist()
        return {
            level: Fraction(count, len(values)) for level, count in zip(labels.levels, counts, strict=True)
        }

    def _level(self, name: str, setting: Setting) -> str | None:
        """The level at which a category is held, if it is."""
        if name in setting:
            return str(setting[name])
        if name not in self.design.binned or self.sources(name).isdisjoint(setting):
            return None
        if not self.sources(name) <= setting.keys():
            raise SumsqError.of(
                "inference.part_of_bins", name=quoted(name), columns=listed(self.sources(name))
            )
        call = self.design.binned[name]
        with np.errstate(all="ignore"):
            labels: Labels = call.value.labels(evaluator(self.design, setting).value(call.children[0]))
        if labels.codes[0] < 0 or labels.levels[labels.codes[0]] not in self.problem.levels[name]:
            raise self._undefined(name, setting)
        return labels.levels[int(labels.codes[0])]

    def _part(self, variable: str, setting: Setting, by: str | None) -> Fraction | str:
        """What one variable of a product becomes under a setting: a constant, or the name of a variable of
        the rows.
        """
        sources = self.sources(variable)
        if variable not in self.design.computed:
            (column,) = sources
            return Fraction(1) if by else amount(column, setting[column]) if column in setting else variable
        if variable in self.conditions and (by or variable in setting):
            return Fraction(0 if by else setting[variable])
        factor = Factor(
            variable, tuple((name, setting[name]) for name in sorted(sources & setting.keys())), by
        )
        if not (factor.held or by):
            return variable
        if not sources <= setting.keys():
            return self.made.setdefault(factor, f" {len(self.made)}")
        if factor not in self._constants:
            value = float(np.ravel(evaluated(self.design, factor))[0])
            if not math.isfinite(value):
                raise self._undefined(variable, setting)
            self._constants[factor] = Fraction(value)
        return self._constants[factor]

    def _undefined(self, name: str, setting: Setting) -> SumsqError:
        values = tuple(
            f"{column} = {self.shown(column, setting[column])}" for column in sorted(self.sources(name))
        )
        return SumsqError.of("inference.undefined_at", name=quoted(name), values=values)


def amount(column: str, value: Value) -> Fraction:
    """A value as a number, in a column that may serve as a category too."""
    as_number = {"True": 1, "False": 0}.get(value, number(value)) if isinstance(value, str) else value
    if not math.isfinite(as_number):
        raise SumsqError.of("inference.two_roles", name=quoted(column))
    return Fraction(as_number)


def evaluator(design: Design, setting: Setting, rows: Evaluator | None = None) -> Evaluator:
    """An evaluator that has the setting's value for a column that is held, and the rows' for any other."""
    others = rows or Evaluator()

    def numbers(name: str) -> tuple[Numbers, Kind]:
        column = design.bound[name].column
        if column not in setting:
            return others.numbers(name)
        value = amount(column, setting[column])
        parts = float(value), float(value - Fraction(float(value)))
        return Numbers(tuple(np.array([part]) for part in parts[: 1 + bool(parts[1])])), design.inputs[column]

    def labels(name: str) -> Labels:
        column = design.bound[name].column
        return (
            Labels(np.zeros(1, np.int64), (str(setting[column]),))
            if column in setting
            else others.labels(name)
        )

    return Evaluator(numbers, labels)


def evaluated(design: Design, factor: Factor, rows: Evaluator | None = None) -> Any:
    """Work out a computed variable, or its derivative, with its held inputs at their values."""
    node: Node = design.computed[factor.variable]
    held = evaluator(design, dict(factor.held), rows)
    with np.errstate(all="ignore"):
        if factor.by is None:
            return held.value(node)
        names = {name for name, column, _ in design.variables if column == factor.by}
        return ChainRule(held, names, design.kind_of(factor.by) != "number").slope(node)
