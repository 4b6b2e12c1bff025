"""A source whose time is in several columns, with one more that has them as a code: 202403 or 20240331."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from sumsq.columns import Floats, Numbers, as_labels
from sumsq.messages import SumsqError, listed, quoted
from sumsq.sources.batch import Batch, Kind, Request
from sumsq.sources.cached import Relay
from sumsq.sources.source import Source
from sumsq.sources.text.notation.seasons import number_in

if TYPE_CHECKING:
    import polars as pl

FIRST_YEAR, LAST_YEAR = 1800, 2199  # of the numbers that may be codes of the calendar
# By the count of parts, the range of each: a year and any part of it, or a year, a month and a day.
RANGES = {2: ((0, 9999), (1, 53)), 3: ((FIRST_YEAR, LAST_YEAR), (1, 12), (1, 31))}


def name_of(parts: Sequence[str]) -> str:
    """As a formula writes a combination, so that it names the same periods as a way of clustering."""
    return "^".join(parts)


def is_in_parts(name: str) -> bool:
    return last_part(name) != name


def last_part(name: str) -> str:
    return name.rpartition("^")[2]


def with_time(source: Source, parts: Sequence[str]) -> Source:
    """A source with the column that is `name_of` some parts of a time. With none, it is as it was."""
    if not parts or source.find(name_of(parts)):
        return source
    if len(parts) not in RANGES:
        raise SumsqError.of("time.parts", columns=listed(parts))
    if source.is_spread:
        raise SumsqError.of("time.parts_on_workers")
    return CodedTime(source.holding(parts), parts)


def numbers_in(batch: Batch, name: str) -> Floats:
    """A column's own numbers, or those that its levels spell. One that spells none is −1."""
    if name in batch.numbers:
        return batch.numbers[name].rounded()
    labels = batch.labels[name]
    return np.append(np.nan_to_num([*map(number_in, labels.levels)], nan=-1), np.nan)[labels.codes]


class CodedTime(Relay):
    def __init__(self, inner: Source, parts: Sequence[str]) -> None:
        self._inner, self._parts, self._time = inner, parts, name_of(parts)

    @cached_property
    def _kinds(self) -> dict[str, Kind]:
        """Those of the parts, which are not looked for before the time is: new rows may not need it."""
        kinds = {column: self._inner.kind(column) for column in map(self._inner.column, self._parts)}
        if len(kinds) < len(self._parts) or not {*kinds.values()} <= {"number", "category"}:
            raise SumsqError.of("time.parts", columns=listed(self._parts))
        return kinds

    @property
    def inner(self) -> Source:
        return self._inner

    def find(self, name: str) -> str | None:
        return name if name == self._time else self._inner.find(name)

    def holding(self, names: Sequence[str]) -> Source:
        return self._around(self._inner.holding([*(n for n in names if n != self._time), *self._parts]))

    def in_one_order(self) -> Source:
        return self._around(self._inner.in_one_order())

    def keep(self, request: Request, *, once: bool = False) -> Source:
        return self._around(self._inner.keep(self._in_parts(request), once=once))

    def kind(self, name: str) -> Kind:
        return "number" if name == self._time else self._inner.kind(name)

    def is_empty(self, name: str) -> bool:
        return name != self._time and self._inner.is_empty(name)

    def batches(self, request: Request, rows: int) -> Iterator[Batch]:
        return (self._coded(batch, request) for batch in self._inner.batches(self._in_parts(request), rows))

    def with_cells(self, request: Request, rows: int) -> Iterator[tuple[Batch, "pl.DataFrame"]]:
        for batch, cells in self._inner.with_cells(self._in_parts(request), rows):
            yield self._coded(batch, request), cells

    def _in_parts(self, request: Request) -> Request:
        if self._time not in (*request.numbers, *request.labels):
            return request
        numbers = {name: kind for name, kind in request.numbers.items() if name != self._time}
        numbers |= {name: kind for name, kind in self._kinds.items() if kind == "number"}
        labels = [name for name in request.labels if name != self._time]
        labels += (name for name, kind in self._kinds.items() if kind == "category")
        return request._replace(numbers=numbers, labels=tuple(dict.fromkeys(labels)))

    def _coded(self, batch: Batch, request: Request) -> Batch:
        if self._time not in (*request.numbers, *request.labels):
            return batch
        codes = np.zeros(batch.n)
        for name, ends in zip(self._kinds, RANGES[len(self._kinds)], strict=True):
            codes = 100 * codes + self._part(batch, name, *ends)
        numbers, labels = {**batch.numbers, self._time: Numbers((codes,), "integer")}, dict(batch.labels)
        if self._time in request.labels:
            periods = as_labels(np.nan_to_num(codes).astype(np.int64))
            labels[self._time] = replace(periods, codes=np.where(np.isnan(codes), -1, periods.codes))
        return replace(batch, numbers=numbers, labels=labels).only(request)

    def _part(self, batch: Batch, name: str, low: int, high: int) -> Floats:
        """One part of each row's time, with NaN where it is missing."""
        values = numbers_in(batch, name)
        if (is_bad := (values < low) | (values > high) | (np.floor(values) < values)).any():
            place = batch.place(int(is_bad.argmax()))
            raise SumsqError.of("time.bad_part", place=place, column=quoted(name), low=low, high=high)
        return values
