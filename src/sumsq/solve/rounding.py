"""The rank rule: a term is aliased when what the earlier terms leave of it could be the data's own rounding.

With v the coefficients of that remainder on the labelled columns x_i, the rule is

    ‖Σ v_i·x_i‖ ≤ Σ |v_i|·ε_i·‖x_i‖

where ε_i is the relative rounding that x_i may carry. Products and powers whose lower terms are in the model
are judged with their variables centred: t⁷ in calendar years is then no harder than in years from 2005.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import product

import numpy as np

from sumsq.columns import ONE, Floats, Form, Label
from sumsq.sums import Exact, Sums, nearest_root, rounded_root

WHOLE, SINGLE, DOUBLE = 0.0, 1e-7, 5e-15  # ε of whole numbers, of float32, and of float64 or 15 digits


@dataclass(frozen=True)
class Rounding:
    """The rule for the columns `forms`, whose variables carry the relative rounding `epsilon`."""

    sums: Sums
    forms: Sequence[Form]
    epsilon: Mapping[str, float]
    floor: float = WHOLE  # the rounding that the Gram matrix itself leaves in every column

    def of(self, label: Label) -> float:
        return max([self.floor, *(self.epsilon[name] for name in label.monomial)])

    @cached_property
    def _slack(self) -> list[tuple[float, Fraction]]:
        """Σ |c|·ε·‖x‖ over each form's labels, as a float times the square root of a Fraction."""
        slack: list[tuple[float, Fraction]] = []
        for form in self.forms:
            squares = [(self.of(label), c * c * self.sums[label, label]) for label, c in form.items()]
            largest = max((square for _, square in squares), default=Fraction(0)) or Fraction(1)
            slack.append((sum(e * rounded_root(square, largest) for e, square in squares), largest))
        return slack

    def clears(self, columns: Sequence[int], variances: Sequence[Fraction]) -> bool:
        """Whether, given the diagonal of the inverse, it is plain that the rule aliases none of the columns.

        A remainder of unit norm has |v_i| ≤ √variance_i, which bounds the rule's right side for all at once.
        """
        slack = [self._slack[j] for j in columns]
        return (
            sum(e * rounded_root(square * v) for (e, square), v in zip(slack, variances, strict=True) if e)
            < 0.5
        )

    def __call__(self, relation: Exact, size: Fraction) -> bool:
        if self._weights(relation, size).sum() < 1:
            return False
        plain: dict[Label, Fraction] = defaultdict(Fraction)
        for j in np.flatnonzero(relation.numerators).tolist():
            for label, c in self.forms[j].items():
                plain[label] += c * relation.at(j)
        return self._allowance(plain, size, centred=False) >= 1 <= self._allowance(plain, size, centred=True)

    def _weights(self, relation: Exact, size: Fraction) -> Floats:
        """Each column's share of the rule's right side, over its left: a quick bound from above."""
        below = relation.denominator**2 * size.numerator
        return np.array(
            [
                e * nearest_root(v * v * square.numerator * size.denominator, square.denominator * below)
                for (e, square), v in zip(self._slack, relation.numerators, strict=True)
                if e and v
            ]
        )

    def _allowance(self, plain: Form, size: Fraction, centred: bool) -> float:
        """The rule's right side over its left."""
        coefficients = dict(plain)
        allowance = 0.0
        while coefficients:
            # From the highest degree down: x = (its centred form) − (lower terms).
            degree = max(len(label.monomial) for label in coefficients)
            for label in [label for label in coefficients if len(label.monomial) == degree]:
                v, form = coefficients.pop(label), self._centred(label) if centred else {label: Fraction(1)}
                for lower, c in form.items():
                    if lower != label:
                        coefficients[lower] = coefficients.get(lower, 0) - v * c
                if self.of(label):
                    square = sum(a * b * self.sums[x, y] for x, a in form.items() for y, b in form.items())
                    allowance += self.of(label) * rounded_root(v * v * square, size)
        return allowance

    def _centred(self, label: Label) -> Form:
        """A product with its variables centred, if all its lower terms were summed; else the label itself."""
        powers, known = Counter(label.monomial), set(self.sums.left)
        itself = {label: Fraction(1)}
        if len(label.monomial) < 2 or math.prod(p + 1 for p in powers.values()) > len(known):
            return itself
        count = self.sums[Label(label.cell, ()), Label(label.cell, ())]
        form = {}
        for kept in product(*(range(power + 1) for power in powers.values())):
            lower = Label(
                label.cell, tuple(name for name, k in zip(powers, kept, strict=True) for _ in range(k))
            )
            if lower not in known or not count:
                return itself
            form[lower] = Fraction(1)
            for (name, power), k in zip(powers.items(), kept, strict=True):
                mean = self.sums[ONE, Label(label.cell, (name,))] / count
                form[lower] *= math.comb(power, k) * (-mean) ** (power - k)
        return form
