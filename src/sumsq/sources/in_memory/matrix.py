"""A matrix of numbers as a table. Its columns are converted together, since its rows lie together."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sumsq.columns import Numbers
from sumsq.sources.batch import Batch, Kind, Request
from sumsq.sources.cells.values import NumpyValues, to_numbers
from sumsq.sources.in_memory.table import ColumnTable
from sumsq.sources.in_memory.vectors import Vector, from_numpy

CELLS_PER_CONVERSION = (
    1 << 21
)  # cells that are made float64 at a time: they stay in cache, and threads start early


def is_matrix(data: Any) -> bool:
    return type(data) is np.ndarray and data.ndim == 2 and data.dtype.kind in "iuf" and data.shape[1] > 0


@lru_cache(maxsize=16)
def numbered(count: int) -> tuple[str, ...]:
    """The names of a bare matrix's columns."""
    return tuple(f"x{at + 1}" for at in range(count))


@dataclass(eq=False, repr=False, kw_only=True)
class ArrayTable(ColumnTable):
    """The first columns are those of `array`, and `fetch` gives any others."""

    array: NDArray[Any]

    def __post_init__(self) -> None:
        super().__post_init__()
        self._places = dict(zip(self.names, range(self.array.shape[1]), strict=False))

    def _column(self, name: str) -> Vector:
        at = self._places.get(self.column(name))
        return super()._column(name) if at is None else from_numpy(self.array[:, at], name)

    def kind(self, name: str) -> Kind:
        return "number" if name in self._places else super().kind(name)

    def batches(self, request: Request, rows: int) -> Iterator[Batch]:
        if self.array.dtype != np.float64:  # a wide batch must still repay its matrix of sums
            width = self.array.shape[1]
            rows = min(rows, max(CELLS_PER_CONVERSION // width, 16 * width))
        return super().batches(request, rows)

    def _converted_together(self, request: Request, rows: slice) -> dict[str, Numbers]:
        if set(map(request.numbers.get, self._places)) != {"number"}:
            return {}
        block = to_numbers(NumpyValues(self.array[rows]), "number")
        columns = zip(*(part.T for part in block.parts), strict=True)
        return {name: Numbers(parts, block.stored) for name, parts in zip(self._places, columns, strict=True)}

    def _with_copies(self, names: set[str]) -> Self:
        kept = super()._with_copies(names - self._places.keys())
        kept.array = self.array.copy("F")
        return kept
