"""pandas Series are paired by the labels of their indexes, and never by position."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from sumsq.messages import Message, SumsqError, Text, quoted
from sumsq.sources.batch import ROW
from sumsq.sources.cells.values import local_label
from sumsq.sources.in_memory.vectors import library
from sumsq.sources.source import THE_DATA


@dataclass(frozen=True, slots=True)
class IndexPlaces:
    """Rows that are known by their labels in a pandas index. A saved note gives their `position` instead."""

    index: Any
    start: int = 0  # the position of the first

    def __call__(self, row: int) -> Message:
        key, position = self.index[row], self.start + int(row)
        if isinstance(key, Integral):
            return ROW.with_facts(row=int(key), position=position)
        levels = key if isinstance(key, tuple) else [key]
        label = quoted(", ".join(local_label(level) or "" for level in levels))
        return Message("sources.labelled_row", row=label, position=position)


def indexes_of(columns: Mapping[str, Any]) -> dict[str, Any]:
    """The index of each column that is a pandas Series."""
    return {
        name: column.index
        for name, column in columns.items()
        if hasattr(column, "iloc") and library(column) == "pandas"
    }


def paired(columns: Mapping[str, Any], rows: Any = None) -> tuple[Mapping[str, Any], Any]:
    """The columns with every Series on one index, and that index. A label that a Series lacks is missing.

    The index is `rows`, if a frame has given those. Else it is the first Series', then the labels of others.
    """
    indexes = indexes_of(columns)
    if not indexes:
        return columns, rows
    first = next(iter(indexes))
    index = indexes[first] if rows is None else rows
    differing = [name for name, labels in indexes.items() if not labels.equals(index)]
    if not differing:
        return columns, index
    other = quoted(first) if rows is None else THE_DATA
    for name in differing:
        if why := _obstacle(indexes[name], index):
            raise _unpaired(name, other, why)
    if rows is None:
        if not index.is_unique:
            raise _unpaired(differing[0], other, Message("sources.pairing.repeats"))
        if bare := next((name for name in columns if name not in indexes), None):
            raise _unpaired(differing[0], other, Message("sources.pairing.bare", column=quoted(bare)))
        for name in differing:
            if len(more := indexes[name][~indexes[name].isin(index)]):
                index = index.append(more)
    return {
        name: _on(column, index) if name in indexes else column for name, column in columns.items()
    }, index


def _obstacle(ours: Any, theirs: Any) -> Message | None:
    """Why a Series with one index cannot be put on another. Returns None if it can."""
    if not ours.is_unique:
        return Message("sources.pairing.repeats")
    swapped = ours.names != theirs.names and set(ours.names) == set(theirs.names)
    if ours.nlevels != theirs.nlevels or swapped or not (shared := theirs.isin(ours)).any():
        return Message("sources.pairing.disjoint")
    # pd.Series(values) beside a filtered frame: the labels that they share are a coincidence.
    counted = len(ours) == len(theirs) and (counts_rows(ours) or counts_rows(theirs))
    if counted and not (shared.all() and theirs.is_unique):
        return Message("sources.pairing.renumbered")
    return None


def counts_rows(index: Any) -> bool:
    """Whether an index is pandas' default one, 0, 1, 2, …, and so labels nothing."""
    return type(index).__name__ == "RangeIndex" and (index.start, index.step) == (0, 1)


def _unpaired(name: str, other: Text, why: Message) -> SumsqError:
    return SumsqError.of(
        "sources.pairing.refused", column=quoted(str(name).strip("()")), other=other, why=why
    )


def _on(series: Any, index: Any) -> Any:
    """A Series on another index, with gaps for the labels that it lacks."""
    # A gap would turn NumPy's integers into rounded floats.
    whole = series.ndim == 1 and series.dtype.kind in "iub"
    return (series.convert_dtypes() if whole else series).reindex(index)
