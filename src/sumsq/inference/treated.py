"""The average effect on the treated, of a model with `sunab`."""

import math
from collections.abc import Collection, Mapping
from fractions import Fraction
from typing import NamedTuple, Self

import numpy as np

from sumsq.exact import Exact
from sumsq.inference.delta import DeltaMethod, Tabulated
from sumsq.messages import Message, NotOffered, joined
from sumsq.regression.cohorts import treated_shares
from sumsq.regression.problem import Problem

SMALL_SHARE = 0.25  # of the treated rows. Terms that stand for no more do not decide the average.


class Treated(NamedTuple):
    """The share of the treated rows that stands behind each coefficient."""

    shares: Mapping[int, Fraction]

    @classmethod
    def of(cls, problem: Problem) -> Self:
        if (term := problem.design.cohorts) is None:
            raise NotOffered.of("time.sunab.no_att")
        return cls(treated_shares(problem.columns, term, problem.statistics.sums))

    def att(self, delta: DeltaMethod, level: float = 0.95) -> Tabulated:
        row = np.zeros((1, len(delta.problem.names) + 1), object)
        for j, share in self.shares.items():
            row[0, j] = share
        return delta.table("att", {"term": ["ATT"]}, delta.linear(Exact.of(row)), level)

    def figures(self, delta: DeltaMethod) -> dict[str, float]:
        """The one row of `att`."""
        return {name: column[0] for name, column in self.att(delta).numbers.items()}

    def caution(self, problem: Problem, unsafe: Collection[str]) -> list[Message]:
        """The sentence for an average that rests on terms whose p-values are `unsafe`, if it does."""
        doubted = sum(share for j, share in self.shares.items() if problem.names[j] in unsafe)
        return [Message("time.sunab.att_doubted")] if doubted > SMALL_SHARE else []

    def note(self, delta: DeltaMethod, unsafe: Collection[str]) -> Message:
        att = self.figures(delta)
        if not math.isfinite(att["estimate"]):
            return Message("time.sunab.no_estimate")
        facts = {name: f"{att[name]:.4g}" for name in ("estimate", "std_error", "p_value")}
        if not math.isfinite(att["p_value"]):
            return Message("time.sunab.att_alone", **facts)
        note, caution = Message("time.sunab.att", **facts), self.caution(delta.problem, unsafe)
        return joined(note, *caution) if caution else note
