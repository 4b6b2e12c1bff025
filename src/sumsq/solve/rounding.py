"""The rank rule: a term is aliased when what the earlier terms leave of it could be the data's own rounding.

With v the coefficients of that remainder on the labelled columns x_i, the rule is

    ‖Σ v_i·x_i‖ ≤ Σ |v_i|·ε_i·‖x_i‖

where ε_i is the relative rounding that x_i may carry. Products and powers whose lower terms are in the model
are judged with their variables centred: t⁷ in calendar years is then no harder than in years from 2005.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import product, starmap

import numpy as np

from sumsq.columns import ONE, Form, Label
from sumsq.sums import Exact, Sums, rounded_root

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
    def _slack(self) -> list[float]:
        """log₂ of a bound on Σ |c|·ε·‖x‖ over each form's labels. Logarithms, because any scale may occur."""
        diagonal, below = self.sums.values.numerators.diagonal().tolist(), self.sums.values.denominator
        norms = {
            label: log2(square, below) / 2 for label, square in zip(self.sums.left, diagonal, strict=True)
        }

        def size(label: Label, c: Fraction) -> float:
            return log2(c.numerator, c.denominator) + log2(self.of(label)) + norms.get(label, -math.inf)

        return [max(starmap(size, form.items()), default=-math.inf) + log2(len(form)) for form in self.forms]

    def clears(self, columns: Sequence[int], variances: Sequence[Fraction]) -> bool:
        """Whether, given the diagonal of the inverse, it is plain that the rule aliases none of the columns.

        A remainder of unit norm has |v_i| ≤ √variance_i, which bounds the rule's right side for all at once.
        """
        pairs = zip(columns, variances, strict=True)
        return not may_reach(self._slack[j] + log2(v.numerator, v.denominator) / 2 for j, v in pairs)

    def __call__(self, relation: Exact, size: Fraction) -> bool:
        unit = log2(size.numerator, size.denominator) / 2 + log2(relation.denominator)
        pairs = zip(self._slack, relation.numerators.tolist(), strict=True)
        if not may_reach(slack + log2(v) - unit for slack, v in pairs if v):
            return False
        plain: dict[Label, Fraction] = defaultdict(Fraction)
        for j in np.flatnonzero(relation.numerators).tolist():
            for label, c in self.forms[j].items():
                plain[label] += c * relation.at(j)
        return self._allowance(plain, size, centred=False) >= 1 <= self._allowance(plain, size, centred=True)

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


def log2(above: float, below: int = 1) -> float:
    return math.log2(abs(above)) - math.log2(below) if above else -math.inf


def may_reach(shares: Iterable[float]) -> bool:
    """Whether numbers, given by their log₂, could add up to 1. The margin covers their rounding."""
    return sum(2.0 ** min(share, 0) for share in shares) >= 0.5
