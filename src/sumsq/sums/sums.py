"""Exact sums of products between two lists of labelled columns: the one value that a fit is made from."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import TypeVar

import numpy as np

from sumsq.columns import BigInts, Form, Label
from sumsq.exact.rational import Exact

Name = TypeVar("Name")


@dataclass(frozen=True, eq=False)
class Sums:
    """`values[i, j]` is Σ left_i·right_j over some rows, with no rounding.

    Sums align by label, and a label that is absent stands for zeros. So the sums of any two sets of rows
    add and subtract, whichever levels of a category each has seen. `Sums()` is the sum of no rows.
    """

    left: tuple[Label, ...] = ()
    right: tuple[Label, ...] = ()
    values: Exact = field(default_factory=lambda: Exact.zeros(0, 0))

    @cached_property
    def _places(self) -> tuple[dict[Label, int], dict[Label, int]]:
        return {a: i for i, a in enumerate(self.left)}, {b: j for j, b in enumerate(self.right)}

    def __getitem__(self, pair: tuple[Label, Label]) -> Fraction:
        rows, columns = self._places
        if pair[0] in rows and pair[1] in columns:
            return self.values.at(rows[pair[0]], columns[pair[1]])
        return Fraction(0)

    def __contains__(self, label: Label) -> bool:
        return label in self._places[0]

    def block(self, left: Sequence[Label], right: Sequence[Label]) -> Exact:
        """The sums between the given labels."""
        if (tuple(left), tuple(right)) == (self.left, self.right):
            return self.values
        rows, columns = self._places
        i, j = [rows.get(a, -1) for a in left], [columns.get(b, -1) for b in right]
        return self.values.take(i, j) if rows and columns and i and j else Exact.zeros(len(i), len(j))

    def between(self, left: Sequence[Form], right: Sequence[Form] | None = None) -> Exact:
        """The sums between linear combinations of the labelled columns: X'X, given the columns of X."""
        rows, columns = self._places
        if right is None and (plain := plain_labels(left)) is not None:
            return self.block(plain, plain)
        half = combine(self.values, rows, left)
        return combine(half.T, columns, left if right is None else right).T

    def __add__(self, other: "Sums") -> "Sums":
        if not (self.left or self.right):
            return other
        left, right = union(self.left, other.left), union(self.right, other.right)
        return Sums(left, right, self.block(left, right) + other.block(left, right))

    def __neg__(self) -> "Sums":
        return Sums(self.left, self.right, self.values * -1)

    def __sub__(self, other: "Sums") -> "Sums":
        return self + -other

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sums) and not (self - other).values.numerators.any()


def plain_labels(forms: Sequence[Form]) -> list[Label] | None:
    """The label of each form, if every form is just one label, as is usual. Otherwise None."""
    labels = [label for form in forms for label, c in form.items() if len(form) == 1 and c == 1]
    return labels if len(labels) == len(forms) else None


def union(first: Iterable[Label], second: Iterable[Label]) -> tuple[Label, ...]:
    return tuple(dict.fromkeys((*first, *second)))


def on_labels(forms: Sequence[Form], matrix: Exact) -> tuple[tuple[Label, ...], Exact]:
    """Turn coefficients on forms into coefficients on the labels that the forms are made of."""
    uses: dict[Label, dict[int, Fraction]] = {}
    for j, form in enumerate(forms):
        for label, c in form.items():
            uses.setdefault(label, {})[j] = c
    return tuple(uses), combine(matrix, {j: j for j in range(len(forms))}, list(uses.values()))


def combine(values: Exact, rows: Mapping[Name, int], forms: Sequence[Mapping[Name, Fraction]]) -> Exact:
    """Combine the rows of a matrix, one for each label, into one row for each form."""
    common = math.lcm(*{c.denominator for form in forms for c in form.values()})
    result: BigInts = np.zeros((len(forms), values.shape[1]), dtype=object)
    for i, form in enumerate(forms):
        present = [(rows[label], c) for label, c in form.items() if label in rows]
        for count, (row, c) in enumerate(present):
            factor = c.numerator * (common // c.denominator)
            addend = values.numerators[row] if factor == 1 else values.numerators[row] * factor
            result[i] = result[i] + addend if count else addend
    return Exact(result, values.denominator * common)
