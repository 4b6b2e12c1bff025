"""All that fixed effects need to know of the rows: totals by level, and weights by cell.

A cell is a combination of one level of every effect. Only those that occur are held, and likewise only the
pairs of a level and a category that occur. So memory grows with the cells, and not with the rows.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

from sumsq.columns import ONE, Label, Monomial, Rows, times
from sumsq.formula import Design
from sumsq.messages import SumsqError, listed
from sumsq.sums import Keyed, Keys, engine
from sumsq.sums.keyed import by_factors

COUNT = Label((), (" rows",))  # with their frequencies. No name of a user's starts with a space.
MAX_CELLS = 50_000_000


class Grouping(NamedTuple):
    """Names the totals whose keys are the columns of an effect, and then some categories."""

    effect: int
    factors: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class LevelTotals:
    """The weighted totals of a design's columns at each level of each effect."""

    cells: Keyed = field(default_factory=Keyed)  # by `Design.effect_columns`: the weight as ONE, and COUNT
    parts: Mapping[Grouping, Keyed] = field(default_factory=dict)  # each has a column for each monomial

    @classmethod
    def of(cls, design: Design, rows: Rows) -> "LevelTotals":
        """Total one batch by level and by cell."""
        if not design.absorbed or not rows.n:
            return cls()
        keys_of = cache(partial(Keys.of, rows))

        def totals(by: tuple[str, ...], monomials: list[Monomial], weight: Monomial) -> Keyed:
            places, keys = keys_of(by)
            columns = engine.totals(rows, [times(weight, m) for m in monomials], places, len(keys))
            return Keyed(keys, {Label((), m): column for m, column in zip(monomials, columns, strict=True)})

        cells = totals(design.effect_columns, [()], design.weight)
        counts = (
            cells if design.roles.weights is None else totals(design.effect_columns, [()], design.frequency)
        )
        parts = {
            Grouping(i, factors): totals((*effect, *factors), monomials, design.weight)
            for i, effect in enumerate(design.absorbed)
            for factors, monomials in by_factors(design.families).items()
        }
        return cls(Keyed(cells.keys, {ONE: cells[ONE], COUNT: counts[ONE]}), parts).checked(design)

    def __add__(self, other: "LevelTotals") -> "LevelTotals":
        if not self.cells or not other.cells:
            return self if self.cells else other
        parts = {part: totals + other.parts[part] for part, totals in self.parts.items()}
        return LevelTotals(self.cells + other.cells, parts)

    def checked(self, design: Design) -> "LevelTotals":
        """Refuse more cells than may be held."""
        if len(self.cells) > MAX_CELLS:
            raise SumsqError.of(
                "effects.cells", effects=listed(design.effect_names), count=len(self.cells), most=MAX_CELLS
            )
        return self

    def sorted(self) -> "LevelTotals":
        """The same totals, in an order that does not depend on that of the rows."""
        return LevelTotals(
            self.cells.sorted(), {part: totals.sorted() for part, totals in self.parts.items()}
        )
