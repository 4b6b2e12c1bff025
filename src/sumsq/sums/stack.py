"""The exact sums of many sets of rows at once: one set for each group, or for each window.

A sum of products is a plain total of one more column: g[a]·x times h[b]·z is x·z on the rows with both
levels. So a stack holds totals alone, and `paired` says which of them stands for two labels.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import combinations_with_replacement, product

import numpy as np

from sumsq.columns import Family, Form, Ints, Label, Mask, Monomial, Rows, times
from sumsq.exact.limbs import BITS, Limbs, added, carried, table
from sumsq.exact.rational import Exact
from sumsq.sums import engine
from sumsq.sums.keyed import cells
from sumsq.sums.sums import Sums, combine


def paired(a: Label, b: Label) -> Label:
    """The product of two columns. Two levels of one factor make a cell that no row is in: it totals zero."""
    return Label(tuple(sorted({*a.cell, *b.cell})), times(a.monomial, b.monomial))


def multiplied(a: Form, b: Form) -> Form:
    """The product of two linear combinations of labels."""
    terms: dict[Label, Fraction] = defaultdict(Fraction)
    for (x, c), (y, d) in product(a.items(), b.items()):
        terms[paired(x, y)] += c * d
    return terms


@dataclass(frozen=True, eq=False)
class Stack:
    """The total of each labelled column over each of `count` sets. An absent label stands for zeros."""

    count: int
    columns: Mapping[Label, Limbs] = field(default_factory=dict)

    def __getitem__(self, label: Label) -> Limbs:
        return self.columns.get(label) or self._zeros()

    def _zeros(self) -> Limbs:
        return Limbs(np.zeros((1, self.count), np.int64), 0)

    @classmethod
    def of(cls, rows: Rows, keys: Ints, count: int, families: Sequence[Family], weight: Monomial) -> "Stack":
        """The weighted sums between some families, over the rows with each key from 0 to count − 1."""
        if not rows.n:
            return cls(count)
        by_factors: dict[tuple[str, ...], dict[Monomial, None]] = defaultdict(dict)
        for a, b in combinations_with_replacement(families, 2):
            by_factors[tuple(sorted({*a.factors, *b.factors}))][times(a.monomial, b.monomial)] = None
        columns: dict[Label, Limbs] = {}
        for factors, products in by_factors.items():
            inner, levels = cells(rows, factors) if factors else (keys, [()])
            places = inner * count + keys if factors else keys
            weighted = [times(weight, monomial) for monomial in products]
            totals = engine.totals(rows, weighted, places, len(levels) * count)
            for code, key in enumerate(levels):
                cell, of_cell = tuple(zip(factors, key, strict=True)), slice(code * count, (code + 1) * count)
                columns |= {
                    Label(cell, monomial): Limbs(total.limbs[:, of_cell], total.lowest)
                    for monomial, total in zip(products, totals, strict=True)
                }
        return cls(count, columns)

    def take(self, places: Ints) -> "Stack":
        """The sums of the sets at some places. Those of a run of sets are views."""
        if len(places) and (np.diff(places) == 1).all():
            run = slice(places[0], places[-1] + 1)
            taken = {label: Limbs(c.limbs[:, run], c.lowest) for label, c in self.columns.items()}
        else:
            taken = {label: column.take(places) for label, column in self.columns.items()}
        return Stack(len(places), taken)

    def nonzero(self, label: Label) -> Mask:
        return np.asarray(carried(self[label].limbs, BITS).any(axis=0))

    def exact(self, forms: Sequence[Form]) -> Exact:
        """The totals of some linear combinations: a row for each, and a column for each set."""
        labels = list(dict.fromkeys(label for form in forms for label in form))
        rows = {label: row for row, label in enumerate(labels)}
        return combine(table([self[label] for label in labels]).T, rows, forms)

    def by_set(self, families: Sequence[Family]) -> Iterator[Sums]:
        """Each set's own sums between the families, for the cells that it has rows in."""
        all_cells = [cell for cell, monomial in self.columns if not monomial]
        labels = [Label(c, m) for factors, m in families for c in all_cells if tuple(dict(c)) == factors]
        places = {label: place for place, label in enumerate(self.columns)}  # and zeros come last
        index = np.array([[places.get(paired(a, b), -1) for b in labels] for a in labels])
        counts = [places[Label(cell, ())] for cell, _ in labels]
        totals = table([*self.columns.values(), self._zeros()])
        for row in totals.numerators:
            present = np.flatnonzero(row[counts]).tolist()
            labels_here = tuple(labels[j] for j in present)
            yield Sums(labels_here, labels_here, Exact(row[index], totals.denominator).among(present))

    def running(self, before: "Stack") -> "Stack":
        """The running totals: each set together with all before it, and with the one set of `before`."""
        totals = {}
        for label in {**self.columns, **before.columns}:
            parts = [(self[label], slice(None))]
            if label in before.columns:
                parts.append((before[label], slice(1)))
            totals[label] = total = added(parts, self.count)
            np.cumsum(total.limbs, axis=1, out=total.limbs)
        return Stack(self.count, totals)

    def last(self) -> "Stack":
        """The last set, in the fewest limbs: a huge value that has come and gone leaves no cost behind."""
        columns = {}
        for label, column in self.columns.items():
            if value := sum(limb << BITS * t for t, limb in enumerate(column.limbs[:, -1].tolist())):
                size, sign = abs(value), 1 if value > 0 else -1
                first, stop = ((size & -size).bit_length() - 1) // BITS, -(-size.bit_length() // BITS)
                digits = [[sign * (size >> BITS * t & (1 << BITS) - 1)] for t in range(first, stop)]
                columns[label] = Limbs(np.array(digits, np.int64), column.lowest + first)
        return Stack(1, columns)
