"""Exact totals for each key: what groups, clusters, a fixed effect and categories are summed with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from sumsq.columns import Family, Ints, Label, Mask, Monomial, Rows, times
from sumsq.exact.limbs import Limbs, added, table
from sumsq.exact.rational import Exact
from sumsq.sums import engine
from sumsq.sums.keys import Key, Keys


@dataclass(frozen=True, eq=False)
class Keyed:
    """The total of each labelled column for each key. Keys and labels align when added, as in `Sums`."""

    keys: Keys = field(default_factory=Keys)
    columns: Mapping[Label, Limbs] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, label: Label) -> Limbs:
        return self.columns.get(label) or Limbs(np.zeros((1, len(self)), np.int64), 0)

    def __add__(self, other: "Keyed") -> "Keyed":
        if not self or not other:
            return self or other
        keys, ours, theirs = self.keys.union(other.keys)
        return Keyed(
            keys,
            {
                label: added([(self[label], ours), (other[label], theirs)], len(keys))
                for label in {**self.columns, **other.columns}
            },
        )

    def take(self, places: Ints | Mask) -> "Keyed":
        return Keyed(self.keys.take(places), {label: c.take(places) for label, c in self.columns.items()})

    def sorted(self) -> "Keyed":
        """The same totals, in an order that does not depend on that of the rows."""
        keys, order = self.keys.sorted()
        if (order[1:] > order[:-1]).all():
            return Keyed(keys, self.columns)
        return Keyed(keys, {label: column.take(order) for label, column in self.columns.items()})

    def table(self, labels: Sequence[Label], places: slice | Ints = slice(None)) -> Exact:
        """The totals as a matrix, with a row for each chosen key."""
        return table([self[label] for label in labels], places)


def cells(rows: Rows, factors: Sequence[str]) -> tuple[Ints, list[Key]]:
    """Number the combinations of levels that occur: each row's number, and each number's levels as text."""
    codes, keys = Keys.of(rows, factors)
    return codes, list(keys)


def by_factors(families: Sequence[Family]) -> dict[tuple[str, ...], list[Monomial]]:
    """Group the monomials of some families by their factors."""
    grouped: dict[tuple[str, ...], list[Monomial]] = {}
    for factors, monomial in dict.fromkeys(families):
        grouped.setdefault(factors, []).append(monomial)
    return grouped


def totals_by(rows: Rows, by: Sequence[str], families: Sequence[Family], weight: Monomial = ()) -> Keyed:
    """Σ weight·column for each combination of the levels of `by`, and each column of the families."""
    if not rows.n:
        return Keyed()
    codes, keys = Keys.of(rows, by)
    columns: dict[Label, Limbs] = {}
    for factors, monomials in by_factors(families).items():
        inner, levels = cells(rows, factors) if factors else (codes, [()])
        places = inner * len(keys) + codes if factors else codes
        totals = engine.totals(rows, [times(weight, m) for m in monomials], places, len(levels) * len(keys))
        for code, key in enumerate(levels):
            cell, of_cell = (
                tuple(zip(factors, key, strict=True)),
                slice(code * len(keys), (code + 1) * len(keys)),
            )
            columns |= {
                Label(cell, m): limbs.take(of_cell) for m, limbs in zip(monomials, totals, strict=True)
            }
    return Keyed(keys, columns)
