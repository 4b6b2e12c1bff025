"""The rank rule: a term is aliased when what the earlier terms leave of it could be the data's own rounding.

With v the coefficients of that remainder on the labelled columns x_i, the rule is

    ‖Σ v_i·x_i‖ ≤ Σ |v_i|·ε_i·‖x_i‖

where ε_i is the relative rounding that x_i may carry. Products and powers whose lower terms are in the model
are judged with their variables centred: t⁷ in calendar years is then no harder than in years from 2005.
"""

import math
import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, cached_property
from itertools import accumulate, starmap
from typing import NamedTuple

from sumsq.columns import ONE, Form, Label, Monomial, times
from sumsq.exact import Exact, root_scale
from sumsq.sums import Sums

EXACT, SINGLE, DOUBLE = 0.0, 1e-7, 5e-15  # ε of exact values, of float32, and of float64 or 15 digits
OPERATIONS_EPSILON = 3e-16  # the relative rounding that a few operations in float64 leave
# Of the response's spread, below which residuals may be the rounding of 15 printed digits.
MINUTE_SHARE = Fraction(1, 10**10)


class Share(NamedTuple):
    """One label's |v|·ε·‖x‖, where v is Σ c·relation[j] over its uses."""

    slack: float  # log₂ of ε·‖x‖, over the denominator of the c
    uses: list[tuple[int, int]]


@dataclass(frozen=True)
class RankRule:
    """The rule for the columns `forms`, whose variables carry the relative rounding `epsilon`."""

    sums: Sums
    forms: Sequence[Form]
    epsilon: Mapping[str, float]
    floor: float = EXACT  # the rounding that the Gram matrix itself leaves in every column

    def of(self, label: Label) -> float:
        """The relative rounding ε of one label: the largest among its variables."""
        return max([self.floor, *map(self.epsilon.__getitem__, label.monomial)])

    @cached_property
    def _norms(self) -> dict[Label, float]:
        """log₂ ‖x‖ of each label. Logarithms, because any scale may occur."""
        squares, unit = self.sums.values.diagonal(), math.log2(self.sums.values.denominator)
        pairs = zip(self.sums.left, squares.numerators.tolist(), strict=True)
        return {label: (math.log2(abs(square)) - unit) / 2 for label, square in pairs if square}

    @cached_property
    def _slack(self) -> list[float]:
        """log₂ of a bound on Σ |c|·ε·‖x‖ over each form's labels."""

        def size(label: Label, c: Fraction) -> float:
            epsilon, norm = self.of(label), self._norms.get(label)
            if not epsilon or norm is None:
                return -math.inf
            return log2(*c.as_integer_ratio()) + math.log2(epsilon) + norm

        return [max(starmap(size, form.items()), default=-math.inf) + log2(len(form)) for form in self.forms]

    def clears(self, columns: Sequence[int], variances: Sequence[Fraction]) -> bool:
        """Whether, given the diagonal of the inverse, it is plain that the rule aliases none of the columns.

        A remainder of unit norm has |v_i| ≤ √variance_i, which bounds the rule's right side for all at once.
        """
        pairs = zip(columns, variances, strict=True)
        return not may_reach(self._slack[j] + log2(v.numerator, v.denominator) / 2 for j, v in pairs)

    def __call__(self, relation: Exact, size: Fraction) -> bool:
        """Whether the combination `relation`, whose squared norm is `size`, could be mere rounding."""
        unit = log2(size.numerator, size.denominator) / 2 + log2(relation.denominator)
        v = relation.numerators.tolist()
        if not may_reach(
            slack + log2(weight) - unit for slack, weight in zip(self._slack, v, strict=True) if weight
        ):
            return False

        def reaches(shares: list[Share]) -> bool:
            sizes = (slack + log2(sum(c * v[j] for j, c in uses)) - unit for slack, uses in shares)
            return sum(2.0 ** min(size, 0) for size in sizes) >= 1

        return reaches(self._plain) and reaches(self._centred)

    @cached_property
    def _plain(self) -> list[Share]:
        """The terms of the rule's right side, for the labels as they are."""
        return self._shares(lambda label: None)

    @cached_property
    def _centred(self) -> list[Share]:
        """Those terms, with the variables of products and powers centred."""
        means = cache(self._means)
        is_centred = any(means(label) for form in self.forms for label in form)
        return self._shares(means) if is_centred else self._plain

    def _shares(self, centres: Callable[[Label], Mapping[str, Fraction] | None]) -> list[Share]:
        """The terms of the rule's right side, once the forms are written in labels less their centres."""
        uses: dict[Label, list[tuple[int, int, int]]] = defaultdict(list)  # each form's place, and a ratio
        for j, form in enumerate(self.forms):
            for label, c in form.items():
                means = centres(label)
                terms, denominator = expanded(label.monomial, means) if means else ({label.monomial: 1}, 1)
                for lower, numerator in terms.items():
                    uses[Label(label.cell, lower)].append(
                        (j, c.numerator * numerator, c.denominator * denominator)
                    )
        shares = []
        for label, ratios in uses.items():
            common, means = math.lcm(*{denominator for *_, denominator in ratios}), centres(label)
            norm = self._norm_about(label, means) if means else self._norms.get(label, -math.inf)
            exact = [(j, numerator * (common // denominator)) for j, numerator, denominator in ratios]
            shares.append(Share(log2(self.of(label), common) + norm, exact))
        return shares

    def _means(self, label: Label) -> dict[str, Fraction] | None:
        """The means of a product's variables within its label's cell, cut to about 64 bits.

        Returns None for a lone variable, and for a product whose lower terms were not all summed.
        """
        powers, cell_constant = Counter(label.monomial), Label(label.cell, ())
        if len(label.monomial) < 2 or math.prod(p + 1 for p in powers.values()) > len(self.sums.left):
            return None
        lower, _ = expanded(label.monomial, dict.fromkeys(powers, Fraction(0)))
        if (
            not all(Label(label.cell, monomial) in self.sums for monomial in lower)
            or not self.sums[cell_constant, cell_constant]
        ):
            return None
        return {
            name: shortened(
                self.sums[ONE, Label(label.cell, (name,))] / self.sums[cell_constant, cell_constant]
            )
            for name in powers
        }

    def _norm_about(self, label: Label, means: Mapping[str, Fraction]) -> float:
        """log₂ ‖Π (x − mean)‖ over a label's variables.

        Each term of its square is a sum that is at hand: that between the two halves of the term's monomial.
        """
        terms, denominator = expanded(
            times(label.monomial, label.monomial), {name: -m for name, m in means.items()}
        )
        halves = ([Label(label.cell, term[side::2]) for term in terms] for side in (0, 1))
        totals = self.sums.block(*halves).diagonal()
        return (
            log2(sum(map(operator.mul, terms.values(), totals.numerators)), denominator * totals.denominator)
            / 2
        )


def expanded(monomial: Monomial, shifts: Mapping[str, Fraction]) -> tuple[dict[Monomial, int], int]:
    """Π (x + shift) over a monomial, multiplied out: the numerators of its terms, and their denominator."""
    terms, denominator = dict[Monomial, int]({(): 1}), 1
    for name, power in Counter(monomial).items():
        a, b = shifts[name].as_integer_ratio()
        numerator_powers, denominator_powers = (
            list(accumulate([base] * power, operator.mul, initial=1)) for base in (a, b)
        )
        factors = [
            math.comb(power, k) * numerator_powers[power - k] * denominator_powers[k]
            for k in range(power + 1)
        ]
        terms = {m + (name,) * k: c * d for m, c in terms.items() for k, d in enumerate(factors)}
        denominator *= denominator_powers[-1]
    return terms, denominator


def shortened(value: Fraction) -> Fraction:
    """A value cut to some 64 bits. Any centre near the mean will do, and its powers are then cheap."""
    unit = root_scale(value * value) / 2**64
    return round(value / unit) * unit


def log2(numerator: float, denominator: int = 1) -> float:
    """log₂ of the size of a ratio, whose integers may be beyond float64."""
    return math.log2(abs(numerator)) - math.log2(denominator) if numerator else -math.inf


def may_reach(shares: Iterable[float]) -> bool:
    """Whether numbers, given by their log₂, could add up to 1. The margin covers their rounding."""
    return sum(2.0 ** min(share, 0) for share in shares) >= 0.5


def is_perfect(rounding: RankRule, residual: Exact, sse: Fraction, tss: Fraction) -> bool:
    """Whether what some columns leave of the last, the response, is no more than the data's rounding.

    The rule's ε allows for numbers that were printed to 15 digits. That is 40 ulps, in which real noise can
    lie, as beside Unix seconds. So unless the residuals are also minute beside the response's own spread,
    they must be within what a few operations in float64 leave.
    """
    if not sse or not rounding(residual, sse):
        return not sse
    tight = {
        name: min(epsilon, OPERATIONS_EPSILON) if epsilon < SINGLE else epsilon
        for name, epsilon in rounding.epsilon.items()
    }
    return sse <= MINUTE_SHARE**2 * tss or replace(rounding, epsilon=tight)(residual, sse)
