"""The categories of event studies: `sunab`'s cohorts by time since treatment, and the binned ends of `i`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from sumsq.columns import Floats, Labels
from sumsq.formula.arguments import matched, numbers
from sumsq.formula.syntax import Mistake, Node
from sumsq.messages import Message, SumsqError

NEVER = "never"  # the level of the rows that have no cohort


@dataclass(frozen=True)
class Cohorts:
    """sunab(cohort, period): a level for each cohort at each time since its treatment, such as "2007 -2"."""

    bases: tuple[float, ...]  # the times since treatment that the others are compared with
    first: float | None = None  # of the periods

    @classmethod
    def of(cls, call: Node) -> "Cohorts":
        given = matched(call, ("cohort", "period", "ref.p"))
        if [child.kind for child in call.children[:2]] != ["name", "name"]:
            raise Mistake(call, Message("time.sunab.arguments"))
        return cls(tuple(numbers(given["ref.p"])) if "ref.p" in given else (-1.0,))

    @property
    def is_settled(self) -> bool:
        return self.first is not None

    def knowing(self, learned: Sequence[Fraction]) -> "Cohorts":
        return replace(self, first=float(learned[0]))

    def labels(self, cohorts: Floats, periods: Floats, fitting: bool) -> Labels:
        """Each row's level. It is missing for a cohort that is treated in every period.

        Before all of some positive periods, a cohort such as 0 is a code for never.
        """
        assert self.first is not None
        if fitting and (periods < self.first).any():  # the cohorts that were left out would now count
            raise SumsqError.of("time.sunab.earlier", first=f"{self.first:.15g}")
        is_never = ~np.isfinite(cohorts) | ((cohorts <= 0) & (self.first > 0))
        is_treated = ~is_never & (cohorts > self.first)
        cells, codes = np.unique(cohorts[is_treated] + 1j * periods[is_treated], return_inverse=True)
        levels = (f"{cell.real:.15g} {round(cell.imag - cell.real, 9):.15g}" for cell in cells.tolist())
        all_codes = np.where(is_never, len(cells), -1)
        all_codes[is_treated] = codes
        return Labels(all_codes, (*levels, NEVER))


def cohort_and_time(level: str) -> tuple[float, float]:
    """Read a level of `Cohorts`."""
    cohort, since = level.split()
    return float(cohort), float(since)


@dataclass(frozen=True)
class Ends:
    """i(rel, bin=c(low, high)): each value is a level, but those beyond the ends count as the ends."""

    low: float
    high: float
    spared: tuple[float, ...]  # references beyond the ends, such as −1000 for the never treated

    is_settled = True

    def labels(self, x: Floats, fitting: bool = False) -> Labels:
        values, codes = np.unique(
            np.where(np.isin(x, self.spared), x, x.clip(self.low, self.high)), return_inverse=True
        )
        return Labels(codes, tuple(f"{value + 0.0:.15g}" for value in values.tolist()))
