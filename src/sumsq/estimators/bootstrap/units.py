"""What a bootstrap draws: a fit's rows, or its clusters.

Resamples come in blocks, each with a random stream of its own, and are totalled with no rounding. So a seed
gives the same bits on any count of threads, and under any BLAS.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from sumsq.columns import Family, Floats, Ints, Label, Monomial, Rows, times
from sumsq.formula import ModelFrame
from sumsq.formula.absorbed import Effect
from sumsq.inference.vcov.covariance import as_variables
from sumsq.passes import threads
from sumsq.regression.ordering import Gathered, gathered
from sumsq.regression.sample import EstimationSample
from sumsq.solve.eigen import sliced
from sumsq.sums import Keyed, Keys, totals_by

DRAWS_AT_A_TIME, MAX_BLOCK = 1 << 19, 256  # units × resamples in a block; and the most resamples
MAX_TOTALS = 1 << 26  # units × totals that are held at a time
Answer = TypeVar("Answer")
Columns: TypeAlias = Callable[[Rows], Floats]  # makes some columns of some rows, with a row for each


class Draws(NamedTuple):
    """How many resamples there are, and their seed."""

    reps: int
    seed: int

    def each_block(self, size: int, job: Callable[[np.random.Generator, range], Answer]) -> Iterator[Answer]:
        """Run a job on each block of resamples of so many units, on threads. Its answers come in order."""
        step = min(max(DRAWS_AT_A_TIME // size, 1), MAX_BLOCK)
        blocks = (range(start, min(start + step, self.reps)) for start in range(0, self.reps, step))
        return threads.mapped(
            lambda block: job(np.random.default_rng([self.seed, block.start]), block), blocks
        )


@dataclass(frozen=True, eq=False)
class Units:
    """The rows of a sample; or with some ways of clustering, the combinations of their levels."""

    sample: EstimationSample
    ways: Sequence[Effect] = ()

    @cached_property
    def held(self) -> Gathered:
        """All the rows, in memory."""
        return gathered(self.sample, (), lambda rows: rows, len(self.sample.problem.statistics.spans))

    @property
    def _columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(column for way in self.ways for column in way))

    @cached_property
    def _keys(self) -> Keys:
        return self.sample.total(partial(_totals, self._columns, None, [], ())).sorted().keys

    @cached_property
    def size(self) -> int:
        return len(self._keys) if self.ways else self.held.rows.n

    @cached_property
    def of_rows(self) -> Ints:
        """The unit of each held row."""
        rows = self.held.rows
        return (
            self._keys.find([rows.factors[name] for name in self._columns])
            if self.ways
            else np.arange(rows.n)
        )

    @cached_property
    def frequencies(self) -> Floats | None:
        """How many rows each unit stands for, if the units are rows with frequencies."""
        names = () if self.ways else self.sample.problem.design.frequency
        return self.held.rows.variables[names[0]].rounded() if names else None

    @cached_property
    def _clusters(self) -> list[Ints]:
        """For each way, the cluster of each unit."""
        columns = dict(zip(self._columns, self._keys.columns, strict=True)) if self.ways else {}
        return [Keys.among([columns[name] for name in way], self.size)[0] for way in self.ways]

    def counts(self, rng: np.random.Generator, reps: int) -> Floats:
        """How often each unit is in each of some resamples.

        Under several ways, each is drawn apart, and their counts multiply: Owen's pigeonhole bootstrap.
        """
        if (frequencies := self.frequencies) is not None:
            return rng.multinomial(self.sample.problem.n, frequencies / frequencies.sum(), reps).astype(
                np.float64
            )
        if len(self.ways) < 2:
            return _drawn(rng, reps, self.size)
        return np.asarray(math.prod(_drawn(rng, reps, int(of.max()) + 1)[:, of] for of in self._clusters))

    def products(self, columns: Columns, pairs: Sequence[tuple[int, int]]) -> Floats:
        """Each unit's total of the product of each pair of columns, with a row for each pair."""
        if not self.ways:
            values, (left, right) = columns(self.held.rows), zip(*pairs, strict=True)
            return np.asarray(values[list(left)] * values[list(right)])
        families = [Family((), times((f" {i}",), (f" {j}",))) for i, j in pairs]
        job = partial(_totals, self._columns, columns, families, self.sample.problem.design.frequency)
        totals = self.sample.total(job).sorted()
        return np.array([totals[Label((), family.monomial)].floats() for family in families])


def _totals(
    by: Sequence[str],
    columns: Columns | None,
    families: Sequence[Family],
    frequency: Monomial,
    frame: ModelFrame,
) -> Keyed:
    rows = as_variables(frame.rows, columns(frame.rows))[0] if columns else frame.rows
    return totals_by(rows, by, families, frequency)


def _drawn(rng: np.random.Generator, reps: int, size: int) -> Floats:
    """The counts of `size` draws with replacement among as many things, for each resample."""
    places = rng.integers(0, size, (reps, size), np.uint32) + np.arange(0, reps * size, size)[:, None]
    return np.bincount(places.ravel(), minlength=reps * size).reshape(reps, size).astype(np.float64)


class Weigher:
    """Adds up the units' totals under whole weights.

    BLAS does that with no rounding, on two slices of each.
    """

    def __init__(self, totals: Floats) -> None:
        self._slices = np.vstack(sliced(totals, 2)).T

    def __call__(self, weights: Floats) -> Floats:
        """A row of sums for each row of weights."""
        high, low = np.hsplit(weights @ self._slices, 2)
        return np.asarray(high + low)
