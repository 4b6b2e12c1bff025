"""A stack of least-squares problems that share their terms, and the figures that solving it gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement, starmap
from typing import NamedTuple

import numpy as np

from sumsq.columns import UNIT, Family, Floats, Form, Ints, Label, Mask
from sumsq.exact import rounded
from sumsq.exact.balls import TINY
from sumsq.sums.stack import Stack, multiplied, paired

CHUNK_ENTRIES = 1 << 17  # entries that are swept at a time


class Solved(NamedTuple):
    """A column for each problem, and in the first four a row for each term. What is undefined is NaN."""

    estimable: Mask
    estimate: Floats
    std_error: Floats
    statistic: Floats
    sse: Floats
    sigma: Floats
    r2: Floats
    perfect: Mask  # to the data's rounding


@dataclass(frozen=True, eq=False)
class Triangle:
    """What the problems share. Each matrix is held as its upper triangle, an entry to a row."""

    forms: Sequence[Form]
    target: Form
    centred: bool  # whether R² compares with the mean
    families: Sequence[Family]  # that were summed

    @cached_property
    def triangle(self) -> tuple[Ints, ...]:
        return np.triu_indices(len(self.forms) + 1)

    @cached_property
    def at(self) -> Ints:
        """The row that holds entry (i, j)."""
        i, j = self.triangle
        rows = np.empty((len(self.forms) + 1,) * 2, np.int64)
        rows[i, j] = rows[j, i] = np.arange(len(i))
        return rows

    @cached_property
    def entries(self) -> list[Form]:
        """The triangle, followed by Σ w and Σ w·y."""
        forms = [*self.forms, self.target]
        return [*starmap(multiplied, combinations_with_replacement(forms, 2)), UNIT, self.target]

    def chunks(self, places: Ints) -> list[Ints]:
        """Some problems, in lots whose sums stay in cache."""
        count = max(1, len(places) // max(512, CHUNK_ENTRIES // len(self.entries)))
        return np.array_split(places, count) if len(places) else []


@dataclass(frozen=True, eq=False)
class Problems:
    """Some problems with the same terms: their sums, their counts of rows, and their data's rounding."""

    layout: Triangle
    stack: Stack
    n: Ints
    epsilon: Mapping[str, Floats]  # the relative rounding of each variable, in each problem

    def take(self, places: Ints) -> "Problems":
        epsilon = {name: values[places] for name, values in self.epsilon.items()}
        return Problems(self.layout, self.stack.take(places), self.n[places], epsilon)

    def total(self, label: Label) -> Floats:
        return self.stack[label].floats()

    def constant(self, suspects: Mask) -> Mask:
        """Find which suspected terms have one value in all of a problem's rows: Σ w·Σ w·x² = (Σ w·x)²."""
        constant = np.zeros_like(suspects)
        for j in np.flatnonzero(suspects.any(axis=1)).tolist():
            form, places = self.layout.forms[j], np.flatnonzero(suspects[j])
            forms = [UNIT, form, multiplied(form, form)]
            totals = {label: self.stack[label] for form in forms for label in form}
            weight, total, squares = Stack(len(self.n), totals).take(places).exact(forms).numerators
            constant[j, places] = weight * squares == total * total
        return constant

    def are_plain(self, solved: Solved, spreads: Floats, total: Callable[[Label], Floats]) -> Mask:
        """Whether the rank rule has nothing to judge, by a margin of 2.

        Then each kept term is more than the data's rounding, and so are the residuals, unless they are zero.
        `spreads` are the roots of the diagonal of (X'X)⁻¹, and `total` gives a label's totals, roughly.
        """
        slack = np.array([self._slack(form, total) for form in self.layout.forms])
        of_terms, of_residuals = (
            np.where(solved.estimable & (slack > 0) & (sizes != 0), slack * sizes, 0).sum(axis=0)
            for sizes in (spreads, np.abs(solved.estimate))
        )
        of_residuals += self._slack(self.layout.target, total)
        return np.asarray((of_terms < 0.5) & (solved.perfect | (of_residuals < 0.5 * np.sqrt(solved.sse))))

    def _slack(self, form: Form, total: Callable[[Label], Floats]) -> Floats:
        """Σ ε·‖x‖ over the labels of a form."""
        slack = np.zeros(len(self.n))
        for label, c in form.items():
            if label.monomial:
                epsilon = np.max([self.epsilon[name] for name in label.monomial], axis=0)
                norm = np.sqrt(total(paired(label, label)) + TINY) * abs(rounded(c))
                slack += np.where(epsilon > 0, epsilon * norm, 0)
        return slack
