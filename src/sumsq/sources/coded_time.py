"""A source whose time is in several columns, with one more that has them as a code: 202403 or 20240331."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, reduce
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
MAX_PART = 53  # weeks
# By the count of parts, the range of each: a year and any part of it, or a year, a month and a day.
RANGES = {2: ((0, 9999), (1, MAX_PART)), 3: ((FIRST_YEAR, LAST_YEAR), (1, 12), (1, 31))}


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


def _numbers_in(batch: Batch, name: str) -> Floats:
    """A column's own numbers, or those that its levels spell. One that spells none is −1."""
    if name in batch.numbers:
        return batch.numbers[name].rounded()
    labels = batch.labels[name]
    return np.append(np.nan_to_num([*map(number_in, labels.levels)], nan=-1), np.nan)[labels.codes]


class Steps:
    """How often a year's part goes up or down by each amount from row to row, as the year stays or turns."""

    def __init__(self) -> None:
        self._counts = np.zeros(
            (3, 2 * MAX_PART + 1), np.int64
        )  # as the year falls by 1, stays, or rises by 1
        self._moves, self._last = 0, np.full((2, 1), np.nan)

    def add(self, years: Floats, parts: Floats) -> None:
        rows = np.hstack([self._last, [years, parts]])
        (of_year, of_part), self._last = np.diff(rows), rows[:, -1:]
        self._moves += int(np.count_nonzero(np.abs(of_year) + np.abs(of_part) > 0))
        places = (of_year + 1) * self._counts.shape[1] + of_part + MAX_PART
        places = places[(np.abs(of_year) <= 1) & ~np.isnan(places)].astype(np.int64)
        self._counts += np.bincount(places, minlength=self._counts.size).reshape(self._counts.shape)

    @property
    def run_on(self) -> bool:
        """Whether the part mostly takes its usual step as the year turns, as a fiscal year's months do."""
        within = np.where(np.arange(-MAX_PART, MAX_PART + 1), self._counts[1], 0)
        usual = within.argmax()
        at_new_year = self._counts[2 if usual > MAX_PART else 0]
        is_in_order = 2 * (within[usual] + at_new_year[usual]) > self._moves  # shuffled rows show nothing
        return bool(is_in_order and 2 * at_new_year[usual] > at_new_year.sum())


class CodedTime(Relay):
    def __init__(self, inner: Source, parts: Sequence[str]) -> None:
        self._inner, self._parts, self._time = inner, parts, name_of(parts)
        self._is_checked = False  # by a whole pass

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
        steps = None if self._is_checked or self._time not in request.numbers else Steps()
        for batch in self._inner.batches(self._in_parts(request), rows):
            yield self._coded(batch, request, steps)
        if steps and steps.run_on:
            year, part, *_ = map(quoted, self._kinds)
            raise SumsqError.of("time.runs_on", year=year, part=part)
        self._is_checked |= steps is not None

    def with_cells(self, request: Request, rows: int) -> Iterator[tuple[Batch, "pl.DataFrame"]]:
        """The rows of a model with lags have had a pass by `batches`, which has checked them."""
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

    def _coded(self, batch: Batch, request: Request, steps: Steps | None = None) -> Batch:
        if self._time not in (*request.numbers, *request.labels):
            return batch
        ranges = zip(self._kinds, RANGES[len(self._kinds)], strict=True)
        parts = [self._part(batch, name, *ends) for name, ends in ranges]
        if steps:
            steps.add(*parts[:2])
        codes = reduce(lambda code, part: 100 * code + part, parts)
        numbers, labels = {**batch.numbers, self._time: Numbers((codes,), "integer")}, dict(batch.labels)
        if self._time in request.labels:
            periods = as_labels(np.nan_to_num(codes).astype(np.int64))
            labels[self._time] = replace(periods, codes=np.where(np.isnan(codes), -1, periods.codes))
        return replace(batch, numbers=numbers, labels=labels).only(request)

    def _part(self, batch: Batch, name: str, low: int, high: int) -> Floats:
        """One part of each row's time, with NaN where it is missing."""
        values = _numbers_in(batch, name)
        if (is_bad := (values < low) | (values > high) | (np.floor(values) < values)).any():
            place = batch.place(int(is_bad.argmax()))
            raise SumsqError.of("time.bad_part", place=place, column=quoted(name), low=low, high=high)
        return values
