"""What a fit asks of its fixed effects. A model that has none loads only this."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from sumsq.columns import Floats, Label, Mask, Rows
from sumsq.exact import Exact
from sumsq.formula import ModelFrame
from sumsq.messages import Message, SumsqError, listed, quoted
from sumsq.sums import Sums, cells

if TYPE_CHECKING:
    from sumsq.regression.effects.constants import LevelEffects
    from sumsq.regression.effects.effect import Effect

REFINEMENT_ROUNDING = (
    2.0**-90
)  # the relative rounding that the refinement leaves in a column, with room to spare


class FixedEffects:
    """The effects that a model absorbs. This base class is the case of none, and is false."""

    members: "tuple[Effect, ...]" = ()

    @property
    def counts(self) -> Mapping[str, int]:
        """The count of levels of each effect, by its name."""
        return {effect.name: len(effect) for effect in self.members}

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.counts)

    def __bool__(self) -> bool:
        return bool(self.members)

    @property
    def df(self) -> int:
        """The degrees of freedom that the effects take, as fixest counts them."""
        return sum(map(len, self.members)) - len(self.members[1:])

    @property
    def rank(self) -> int:
        """The count of effects that the rows tell apart; where that is not known, a bound above it."""
        return self.df

    @property
    def true_rank(self) -> int:
        """That count in any case, which may take solving for."""
        return self.rank

    @property
    def bits(self) -> int | None:
        """The bits to which each column's effects are known, relative to its norm.

        Returns None if they are exact.
        """
        return None

    @property
    def rounding(self) -> float:
        """The relative rounding that taking the effects out leaves in every column."""
        return 0.0 if self.bits is None else REFINEMENT_ROUNDING

    def within(self, sums: Sums) -> Sums:
        """The sums of the columns, less what the effects fit of each."""
        return sums

    def of(self, labels: Sequence[Label], matrix: Exact) -> "list[LevelEffects]":
        """What the effects fit of Z·matrix: for each effect, a constant at each level."""
        return []

    def unseen(self, rows: Rows) -> Mapping[str, Mask]:
        """For each effect, the rows whose level was not fitted."""
        return {effect.name: effect.places(rows) < 0 for effect in self.members}

    def unknown(self, rows: Rows) -> Mask:
        """The rows whose effects are not known: a level was not fitted, or no fitted rows link theirs."""
        return np.zeros(rows.n, bool)

    def vet(self, frame: ModelFrame) -> None:
        """Refuse a new row whose effects are not known."""
        if not (unknown := self.unknown(frame.rows)).any():
            return
        row = int(unknown.argmax())
        place, alone = frame.place(row), frame.rows.take(slice(row, row + 1))
        for effect in self.members:
            if effect.places(alone)[0] < 0:
                level = quoted("^".join(cells(alone, effect.columns)[1][0]))
                offer = Message("fit.two_rows")
                raise SumsqError.of(
                    "fit.unseen", place=place, level=level, name=quoted(effect.name), offer=offer
                )
        raise SumsqError.of("effects.unlinked", place=place, effects=listed(self.names))

    @property
    def has_leverage(self) -> bool:
        """Whether `leverage` can be had."""
        return True

    def leverage(self, rows: Rows, weights: Floats | float) -> Floats:
        """What the effects add to the leverage of rows with these weights."""
        return np.zeros(1)

    def least_leverage(self, rows: Rows, weights: Floats | float) -> Floats:
        """A bound below `leverage` that needs no solving: the most that any one effect would add."""
        shares = (weights / effect.weights.take(effect.places(rows)).floats() for effect in self.members)
        return np.asarray(reduce(np.maximum, shares, np.zeros(1)))

    def exact_leverage(self, rows: Rows) -> list[Fraction]:
        """`leverage` at a weight of 1 with no rounding to speak of, for a few rows."""
        return [Fraction(0)] * rows.n

    @property
    def notes(self) -> list[Message]:
        return []
