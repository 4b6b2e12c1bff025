"""The table that `estimate`, `slopes`, `means` and `pairs` give. This module imports polars."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from sumsq.inference.delta import Tabulated
from sumsq.messages import SumsqError
from sumsq.sources.names import distinct


class EstimateTable(pl.DataFrame):
    """A polars frame with the columns of `tidy`, which also has `notes` and draws itself."""

    _tabulated: Tabulated | None = None  # polars makes some derived frames of the same class

    @classmethod
    def of(cls, tabulated: Tabulated) -> "EstimateTable":
        names = distinct([*tabulated.numbers, *tabulated.keys])[len(tabulated.numbers) :]
        keys = dict(zip(names, tabulated.keys.values(), strict=True))
        frame = cls(pl.DataFrame({**keys, **tabulated.numbers}).fill_nan(None))
        frame._tabulated = tabulated
        return frame

    @classmethod
    def stacked(cls, tables: Sequence["EstimateTable"], keys: Mapping[str, Sequence[Any]]) -> "EstimateTable":
        """The tables of several fits as one, after the `keys` that tell the fits apart."""
        return cls.of(Tabulated.stacked([part._tabulated for part in tables if part._tabulated], keys))

    def __reduce__(self) -> tuple[Any, ...]:
        return (self.of, (self._tabulated,)) if self._tabulated else (pl.DataFrame, (self.get_columns(),))

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on how it was made, and on any rows that are undefined."""
        return tuple(map(str, self._tabulated.notes if self._tabulated else ()))

    def plot(  # type: ignore[override]
        self, *, ax: Any = None, path: str | os.PathLike[str] | None = None, lang: str | None = None
    ) -> Any:
        """Draw the estimates with their intervals, and return the matplotlib Axes.

        `ax` is where to draw, and `path` a PNG, SVG or PDF file to write. `lang` is "en" or "ko".
        """
        from sumsq.present.plots.estimates import plot

        if self._tabulated is None:
            raise SumsqError.of("inference.derived_plot")
        return plot(self._tabulated, ax, None if path is None else Path(path), lang)
