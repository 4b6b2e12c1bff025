"""The averages of some labelled columns over a fit's rows, by group: from its sums, or else from a pass.

Rows count alike whatever their weights, as in marginaleffects and emmeans, and as often as their frequencies.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from typing import ClassVar

import numpy as np

from sumsq.additive import Additive, unchanged
from sumsq.columns import CONSTANT, ONE, Cell, Family, Floats, Form, Label, times
from sumsq.formula import ModelFrame, Reader, spelled
from sumsq.inference.margins.inputs import Factor, Inputs, evaluated
from sumsq.messages import Message, SumsqError, Unavailable, listed, quoted
from sumsq.regression.levels import ordered
from sumsq.regression.problem import Problem
from sumsq.regression.roles import with_labels
from sumsq.regression.sample import EstimationSample
from sumsq.sums import Sums, cross


@dataclass(frozen=True)
class Averages:
    """The totals of some columns within each group of rows."""

    totals: Mapping[Label, Fraction]
    groups: Sequence[Mapping[str, str]]  # the levels of each, in order

    def of(self, column: Form, group: Mapping[str, str]) -> Fraction:
        """The mean of a column within one group."""
        total = Fraction(0)
        for (cell, monomial), c in column.items():
            if all(group.get(name, level) == level for name, level in cell):
                total += c * self.totals.get(Label(_cell({**group, **dict(cell)}), monomial), 0)
        return total and total / self.totals[Label(_cell(group), ())]


def _cell(levels: Mapping[str, str]) -> Cell:
    return tuple(sorted(levels.items()))


def averages(
    inputs: Inputs, sample: EstimationSample, columns: Iterable[Form], by: Sequence[str], lacking: str
) -> Averages:
    """Total some columns within each group: from the stored sums if those have them, and otherwise by a pass.

    `lacking` is the key of the error for a model that needs its rows and does not have them.
    """
    problem, labels = inputs.problem, {ONE, *(label for column in columns for label in column)}
    # Where each column is constant within a group, weights make no difference to its average.
    constant = all(not monomial and dict(cell).keys() <= set(by) for cell, monomial in labels)

    def families() -> list[Family]:
        return sorted({Family(tuple(sorted({*dict(cell), *by})), monomial) for cell, monomial in labels})

    totals = stored_totals(problem, families()) if constant or problem.design.roles.weights is None else None
    if totals is None:
        data = sample.data
        if isinstance(data, Unavailable):
            raise SumsqError.of(lacking, reason=data.why)
        if more := [name for name in by if name not in problem.levels]:
            data = with_labels(data, more)
        try:
            sums = replace(sample, data=data).total(partial(_totals, data.reader, inputs.made, families()))
        except SumsqError as error:
            if isinstance(error.message, Message) and error.message.key == "fit.gaps_in_more":
                raise SumsqError.of("inference.gaps_in_by", columns=listed(more)) from None
            raise
        totals = dict(zip(sums.right, sums.values.fractions(), strict=True))
    groups = [dict(cell) for cell, monomial in totals if not monomial and dict(cell).keys() == set(by)]
    ranks = {}
    for name in by:
        levels = problem.levels.get(name) or ordered(name, list({group[name] for group in groups}), (), None)
        ranks[name] = {level: rank for rank, level in enumerate(levels)}
    return Averages(totals, sorted(groups, key=lambda group: [ranks[name][group[name]] for name in by[::-1]]))


def stored_totals(problem: Problem, wanted: Sequence[Family]) -> dict[Label, Fraction] | None:
    """Read the totals of some families off the first pass's sums.

    Returns None unless each is the product of two columns that were summed.
    """
    sums, members = problem.statistics.sums, dict[Family, list[Label]]()
    for label in sums.left:
        members.setdefault(Family(tuple(dict(label.cell)), label.monomial), []).append(label)
    totals: dict[Label, Fraction] = {}
    for factors, monomial in wanted:
        parts = [member for member in members if set(member.monomial) <= set(monomial)]
        pairs = [
            (members[a], members[b])
            for a in parts
            for b in parts
            if times(a.monomial, b.monomial) == monomial and {*a.factors, *b.factors} >= set(factors)
        ]
        if not pairs:
            return None
        left, right = min(pairs, key=lambda pair: math.prod(map(len, pair)))
        block = sums.block(left, right)
        for i, j in np.argwhere(block.numerators).tolist():
            levels = dict(left[i].cell + right[j].cell)
            label = Label(tuple((name, levels[name]) for name in factors), monomial)
            totals[label] = totals.get(label, 0) + block.at(i, j)
    return totals


def distinct_values(sample: EstimationSample, column: str, most: int) -> list[Fraction]:
    """The values that a numeric column has, in rising order."""
    if isinstance(sample.data, Unavailable):
        raise SumsqError.of("inference.cut_needs_rows", name=quoted(column), reason=sample.data.why)
    values = sample.total(partial(Distinct.of, column, most)).values
    return [Fraction(value) for value in values.tolist()]


@dataclass(frozen=True)
class Distinct(Additive):
    """The distinct values of a column in some rows, of which there may be at most so many."""

    column: str
    most: int
    values: Floats

    @classmethod
    def of(cls, column: str, most: int, frame: ModelFrame) -> "Distinct":
        return cls(column, most, np.unique(frame.rows.variables[spelled(column)].rounded()))

    def __post_init__(self) -> None:
        if len(self.values) > self.most:
            raise SumsqError.of("inference.many_cut_values", name=quoted(self.column), most=self.most)

    merge_rules: ClassVar = {"column": unchanged, "most": unchanged, "values": np.union1d}


def _totals(
    reader: Reader, made: Mapping[Factor, str], families: Sequence[Family], frame: ModelFrame
) -> Sums:
    """Total some families over a batch, after working out the variables that are `made` with inputs held."""
    design, rows, columns = reader.design, frame.rows, {}
    used = {name for family in families for name in family.monomial}
    for factor, name in made.items():
        if name in used:
            values = evaluated(design, factor, reader.evaluator(frame))
            columns[name] = np.broadcast_to(np.asarray(values, np.float64), rows.n)
            if not (finite := np.isfinite(columns[name])).all():
                key = "inference.no_slope" if factor.by else "inference.no_value_held"
                raise SumsqError.of(
                    key, place=frame.place(int(finite.argmin())), name=quoted(factor.variable)
                )
    return cross(rows.with_columns(columns), [CONSTANT], families, design.frequency)
