"""Later passes over the rows of a fit, which make sure that they are still the same rows."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar, Generic

import numpy as np

from sumsq.additive import Additive, Total, added
from sumsq.formula import Design, ModelFrame
from sumsq.formula.absorbed import Effect, effect_name
from sumsq.messages import SumsqError, Unavailable, available, listed
from sumsq.passes import Data
from sumsq.passes.data import READING, WORKING
from sumsq.passes.statistics import of_batch
from sumsq.passes.threads import Result
from sumsq.regression.effects.base import FixedEffects
from sumsq.regression.problem import Problem
from sumsq.sums import Checksum, checksum
from sumsq.sums.checksum import of_any_order


@dataclass(frozen=True)
class RowSignature:
    """What a pass has read: the usable rows in their order, and the places of the others."""

    checksum: Checksum = field(default_factory=Checksum)
    read: int = 0
    gaps: int = 0

    @classmethod
    def of(cls, frame: ModelFrame, first: Checksum) -> "RowSignature":
        """The signature of one batch, in the form that compares with the `first` pass's checksum."""
        of_rows = checksum(frame.rows)
        if first.any_order is not None:
            of_rows = replace(of_rows, any_order=of_any_order(frame.rows, first.columns))
        return cls(of_rows, frame.batch.n, frame.gaps)

    def __add__(self, later: "RowSignature") -> "RowSignature":
        gaps = self.gaps + later.gaps + self.read * (later.read - later.checksum.n)
        return RowSignature(self.checksum + later.checksum, self.read + later.read, gaps)


@dataclass(frozen=True)
class Signed(Additive, Generic[Total]):
    """A job's result, with the signature of the rows behind it."""

    signature: RowSignature
    result: Total | None

    merge_rules: ClassVar = {"result": lambda earlier, later: added([earlier, later])}  # by its own `+`


@dataclass(frozen=True, eq=False)
class EstimationSample:
    """The rows that a problem was summed from: those of some data, less any singletons."""

    problem: Problem
    data: Data | Unavailable

    def total(self, job: Callable[[ModelFrame], Total], *, cells: int = WORKING) -> Total:
        """Add up a job's results over the batches that have rows. Their order must be nothing to it."""
        return self.total_in_turn(job, cells=cells)[0]

    def total_in_turn(
        self, job: Callable[[ModelFrame], Total], *, cells: int = WORKING
    ) -> tuple[Total, bool]:
        """As `total`, and whether the rows came in the same order as at first. A query's may not."""
        step = partial(_signed, self._dropping, self.problem.whole.checksum, job)
        signed = self._data().total(step, cells=cells, unchecked=not self.problem.statistics.incomplete)
        in_order = self._verify(signed.signature if signed else RowSignature())
        assert signed
        assert signed.result is not None
        return signed.result, in_order

    def scan(
        self, job: Callable[[ModelFrame], Result], *, cells: int = WORKING, any_order: bool = False
    ) -> Iterator[Result]:
        """A job's result for each batch in order, even one with no usable row. A change shows at the end."""
        dropping, first, signature = self._dropping, self.problem.whole.checksum, RowSignature()
        for part, result in self._data().scan(
            lambda frame: (RowSignature.of(frame, first), job(usable(dropping, frame))),
            cells=cells,
            unchecked=not self.problem.statistics.incomplete,
        ):
            signature += part
            yield result
        if not self._verify(signature) and not any_order:
            raise SumsqError.of("fit.reordered")

    def with_dummies(self, design: Design, effects: Collection[Effect]) -> Problem:
        """A model of these rows, summed again with terms in place of some of its absorbed effects."""
        if isinstance(self.data, Unavailable):
            names = listed(map(effect_name, effects))
            raise SumsqError.of("effects.dummies_need_rows", effects=names, reason=self.data.why)
        return Problem(self.total(partial(of_batch, design.with_dummies(effects)), cells=READING))

    @property
    def _dropping(self) -> FixedEffects:
        """The fixed effects, if they leave some rows out."""
        return self.problem.effects if self.problem.statistics.singletons else FixedEffects()

    def _data(self) -> Data:
        return available(self.data)

    def _verify(self, signature: RowSignature) -> bool:
        """Refuse other rows than the first pass's. Says whether they came in its order."""
        first, name = self.problem.whole, self._data().source.name
        more = [column for _, column in signature.checksum.columns.keys() - first.checksum.columns.keys()]
        if not signature.checksum.n:  # and so it has no columns
            more = [name for name in self._data().reader.request.labels if name not in self.problem.levels]
        if more and signature.read == first.read and signature.checksum.n < first.checksum.n:
            raise SumsqError.of("fit.gaps_in_more", columns=listed(sorted(more)))
        is_same = (signature.checksum.n, signature.read) == (first.checksum.n, first.read)
        if (
            is_same
            and signature.gaps == first.gaps
            and first.checksum.columns.items() <= signature.checksum.columns.items()
        ):
            return True
        if is_same and signature.checksum.any_order == first.checksum.any_order is not None:
            return False
        raise SumsqError.of("fit.changed", source=name)


def usable(effects: FixedEffects, frame: ModelFrame) -> ModelFrame:
    """The rows that are not singletons."""
    return frame.only(~np.any(list(effects.unseen(frame.rows).values()), axis=0)) if effects else frame


def _signed(
    effects: FixedEffects, first: Checksum, job: Callable[[ModelFrame], Total], frame: ModelFrame
) -> Signed[Total]:
    """Run a job on a batch's fitted rows, and take the batch's signature."""
    signature, frame = RowSignature.of(frame, first), usable(effects, frame)
    return Signed(signature, job(frame) if frame.rows.n else None)
