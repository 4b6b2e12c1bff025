"""The second pass: every total of the residuals that a summary needs, in one reading of the rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sumsq.columns import CONSTANT, Family, Floats, Label
from sumsq.formula import Clean, Design
from sumsq.inference.problem import Problem
from sumsq.inference.rows import Product
from sumsq.inference.whitened import Scales, Whitener
from sumsq.sums import Exact, Sums, cross, root_scale, total_of

EXTREMES = 20  # residuals that are kept as candidates for outliers


class Logarithm(NamedTuple):
    forward: Callable[[Floats], Floats]
    base: float  # its natural logarithm
    shift: float  # y = exp(base·value) − shift


LOGARITHMS: Mapping[str, Logarithm] = {
    "log": Logarithm(np.log, 1.0, 0.0),
    "log10": Logarithm(np.log10, float(np.log(10)), 0.0),
    "log2": Logarithm(np.log2, float(np.log(2)), 0.0),
    "log1p": Logarithm(np.log1p, 1.0, 1.0),
}

# The columns that this pass makes from r = √w·e and f = √w·ŷ: r, r², |r|, f², f³, √w and exp(e). No name of
# a user's starts with a space.
R, R2, SIZE, F2, F3, ROOT, GROWTH = (
    Label((), (f" {name}",)) for name in ("r", "r2", "size", "f2", "f3", "w", "exp")
)


def logarithm(design: Design) -> Logarithm | None:
    return LOGARITHMS.get(design.response.text) if design.response.kind == "call" else None


class Extreme(NamedTuple):
    r: float
    leverage: float
    place: str


@dataclass(frozen=True)
class Totals:
    own: Sums  # between the columns above, counting frequencies
    against: Sums  # between √w times those and the design's
    steps: Fraction  # Σ (r_i − r_{i−1})²
    first: float
    last: float
    extremes: tuple[Extreme, ...]

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(
            self.own + other.own,
            self.against + other.against,
            self.steps + other.steps + Fraction(other.first - self.last) ** 2,
            self.first,
            other.last,
            tuple(sorted(self.extremes + other.extremes, key=lambda each: -abs(each.r))[:EXTREMES]),
        )


@dataclass(frozen=True, eq=False)
class Survey:
    """The job. With no whitener it totals only what every estimator reports: |r| and exp(e)."""

    scales: Scales
    beta: Exact
    whitener: Whitener | None = None

    @cached_property
    def _product(self) -> Product:
        problem: Problem = self.scales.problem
        if self.whitener is None:
            return problem.product(self.scales.residual(self.beta))
        # Centring the fitted value changes no test where a constant is among the terms, and spares digits.
        centred = problem.design.intercept and problem.design.roles.weights is None
        centre = problem.mean if centred else Fraction(0)
        unit = root_scale(abs((problem.squares - self.scales.sse) / problem.weight - centre**2))
        fitted = Exact.beside(self.beta[None], Exact.zeros(1)).T * (1 / unit)
        return problem.product(
            Exact.beside(self.scales.residual(self.beta), fitted), Exact.of([0, -centre / unit])
        )

    def __call__(self, clean: Clean) -> Totals:
        design, rows = self.scales.problem.design, clean.rows
        values, roots = self._product.close(rows), self.scales.roots(rows)
        r = values[0] * roots
        made = {SIZE: np.abs(r)}
        if log := logarithm(design):
            made[GROWTH] = np.exp(np.minimum(values[0] * (float(self.scales.error) * log.base), 700))
        if self.whitener is None:
            return Totals(self._sums(clean, made, [CONSTANT]), Sums(), Fraction(0), 0.0, 0.0, ())

        f = values[1] * roots
        powers = {R2: r * r, F2: (square := f * f), F3: square * f}
        tested = (
            powers
            if design.roles.weights is None
            else {k: v * roots for k, v in powers.items()} | {ROOT: roots}
        )
        return Totals(
            self._sums(clean, {**made, R: r, **powers}, None),
            Sums() if design.absorbed is not None else self._sums(clean, tested, design.families),
            total_of(rows.beside({" step": np.diff(r, prepend=r[0])}), (" step",), (" step",)),
            float(r[0]),
            float(r[-1]),
            self._extremes(clean, r, made[SIZE]),
        )

    def _sums(self, clean: Clean, columns: Mapping[Label, Floats], others: Sequence[Family] | None) -> Sums:
        rows = clean.rows.beside({label.monomial[0]: values for label, values in columns.items()})
        families = [CONSTANT, *(Family((), label.monomial) for label in columns)]
        return cross(rows, families, others, self.scales.problem.design.frequency)

    def _extremes(self, clean: Clean, r: Floats, sizes: Floats) -> tuple[Extreme, ...]:
        """The largest residuals; of equal ones, the first."""
        assert self.whitener
        bar = np.partition(sizes, -EXTREMES)[-EXTREMES] if len(r) > EXTREMES else 0
        chosen = np.flatnonzero(sizes >= bar)
        chosen = chosen[np.argsort(-sizes[chosen], kind="stable")[:EXTREMES]]
        rows = clean.rows.take(chosen)
        leverages = self.whitener.leverage(rows, self.whitener.rows(rows)[0])
        return tuple(map(Extreme, r[chosen].tolist(), leverages.tolist(), map(clean.place, chosen.tolist())))
