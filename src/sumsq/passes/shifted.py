"""A source with the lags and leads that a design names, as more columns. Its rows keep their order."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from sumsq.columns import Ints, Labels, Numbers, Numerals, Rows
from sumsq.formula import Design, Reader, bind
from sumsq.formula.shifts import LaggedColumn
from sumsq.formula.steps import TimeStep
from sumsq.messages import Message, SumsqError, listed
from sumsq.passes import threads
from sumsq.passes.data import READING, Partitioned
from sumsq.passes.stacking import stacked_labels, stacked_numbers
from sumsq.passes.timeline import TimeColumn, Timeline, check_room, place_among, present
from sumsq.sources import Batch, Kind, Meaning, Request, Source
from sumsq.sources.cached import Relay
from sumsq.sums import checksum

if TYPE_CHECKING:
    import polars as pl

GAP = Numbers((np.full(1, np.nan),), "integer")


@dataclass
class Past:
    """What is held of a source. Each column ends in a missing value, which is thus its row −1."""

    n: int = 0
    step: TimeStep | None = None
    rows: dict[int, Ints] = field(default_factory=dict)  # for a count of steps: each row's earlier one
    numbers: dict[str, Numbers] = field(default_factory=dict)
    labels: dict[str, Labels] = field(default_factory=dict)
    meanings: dict[str, Meaning] = field(default_factory=dict)
    notes: dict[Message, None] = field(default_factory=dict)


class LaggedSource(Relay):
    """A source whose lags and leads are more columns. It holds the columns that they are taken from."""

    def __init__(
        self,
        inner: Source,
        design: Design,
        shifts: Mapping[str, LaggedColumn],
        meanings: Mapping[str, Meaning],
    ) -> None:
        self._inner, self._design, self.shifts, self._past = inner, design, shifts, Past()
        self._meanings = {shifts[n].column if n in shifts else n: meaning for n, meaning in meanings.items()}
        self._origin = inner  # with all its columns, where `inner` may keep just those in use
        roles = design.roles
        self._units = roles.groups if roles.panel is None else (roles.panel,)

    @property
    def inner(self) -> Source:
        return self._inner

    def _base(self, name: str) -> str:
        """The column that a lag is taken from. Any other name is its own."""
        return self._origin.column(self.shifts[name].column) if name in self.shifts else name

    def find(self, name: str) -> str | None:
        return name if name in self.shifts else self._inner.find(name)

    def holding(self, names: Sequence[str]) -> Source:
        inner = self._inner.holding([self.shifts[n].column if n in self.shifts else n for n in names])
        return (
            self if inner is self._inner else LaggedSource(inner, self._design, self.shifts, self._meanings)
        )

    def kind(self, name: str) -> Kind:
        return self._origin.kind(self._base(name))

    def is_empty(self, name: str) -> bool:
        return self._origin.is_empty(self._base(name))

    def parts(self) -> Sequence[Source]:
        return [self]

    def _unshifted(self, request: Request) -> Request:
        """A request without its lags, which the inner source can answer."""
        numbers = {name: kind for name, kind in request.numbers.items() if name not in self.shifts}
        return request._replace(
            numbers=numbers, labels=tuple(n for n in request.labels if n not in self.shifts)
        )

    def keep(self, request: Request, *, once: bool = False) -> Source:
        self.load(request)
        kept = copy(self)
        kept._inner = self._inner.keep(self._unshifted(request), once=once)
        return kept

    def batches(self, request: Request, rows: int) -> Iterator[Batch]:
        start = 0
        self.load(request)
        for batch in self._inner.batches(self._unshifted(request), rows):
            yield self._extended(batch, request, start)
            start += batch.n

    def with_cells(self, request: Request, rows: int) -> Iterator[tuple[Batch, "pl.DataFrame"]]:
        start = 0
        self.load(request)
        for batch, cells in self._inner.with_cells(self._unshifted(request), rows):
            yield self._extended(batch, request, start), cells
            start += batch.n

    def _extended(self, batch: Batch, request: Request, start: int) -> Batch:
        """Add the requested lags to a batch whose first row is row `start` of the source."""
        past, numbers, labels, meanings = self._past, {**batch.numbers}, {**batch.labels}, {**batch.meanings}
        for name in self.shifts.keys() & {*request.numbers, *request.labels}:
            if start + batch.n > past.n:
                raise SumsqError.of("fit.changed", source=self.name)
            base, rows = self._base(name), past.rows[self.shifts[name].steps][start : start + batch.n]
            if name in request.numbers:
                numbers[name] = past.numbers[base].take(rows)
            if name in request.labels:
                labels[name] = past.labels[base].take(rows)
            if base in past.meanings:
                meanings[name] = past.meanings[base]
        notes = tuple(dict.fromkeys((*batch.notes, *past.notes)))
        return replace(batch, numbers=numbers, labels=labels, meanings=meanings, notes=notes)

    def load(self, request: Request) -> Past:
        """Read the columns whose lags are asked for, unless they are held; and at first, the rows' places."""
        past, design, column = self._past, self._design, self._origin.column
        numbers = {
            base: kind
            for name, kind in request.numbers.items()
            if name in self.shifts and (base := self._base(name)) not in past.numbers
        }
        labels = {self._base(name) for name in request.labels if name in self.shifts} - past.labels.keys()
        if not numbers and not labels:
            return past
        times = () if past.rows else design.dates if design.roles.time is None else (design.roles.time,)
        wanted = Request(
            numbers | {column(name): design.kind_of(name) for name in times},
            tuple({*labels, *(() if past.rows else map(column, (*self._units, *design.roles.groups)))}),
            {
                held_name: meaning
                for name, meaning in self._meanings.items()
                if (held_name := self._origin.find(name))
            },
        )
        if (whole := self._whole(wanted)) is None:
            return past
        past.n, past.meanings = whole.n, past.meanings | dict(whole.meanings)
        past.notes |= dict.fromkeys(whole.notes)
        if not past.rows:
            self._place(whole, times)
        past.numbers |= {name: stacked_numbers([whole.numbers[name], GAP]) for name in numbers}
        past.labels |= {
            n: replace(whole.labels[n], codes=np.append(whole.labels[n].codes, -1)) for n in labels
        }
        return past

    def _whole(self, request: Request) -> Batch | None:
        """Read some columns into one batch, within the limit on rows. Returns None if there is no row."""
        if isinstance(self._origin, Partitioned):
            self._origin.check_in_turn()
        width = len(request.numbers) + len(request.labels) + len({s.steps for s in self.shifts.values()})
        check_room(self.size // 2, width)  # the size may be an estimate
        batches, n, meanings = list[Batch](), 0, dict[str, Meaning]()
        for batch in self._origin.batches(request, threads.batch_rows(self.size, width, READING)):
            check_room(n := n + batch.n, width)
            batches.append(batch)
            for name, later in batch.meanings.items():
                meanings[name] = meanings[name].joined(later, name) if name in meanings else later
        if not batches:
            return None
        return Batch(
            n,
            {name: stacked_numbers([batch.numbers[name] for batch in batches]) for name in request.numbers},
            {name: stacked_labels([batch.labels[name] for batch in batches]) for name in request.labels},
            place_among([batch.n for batch in batches], [batch.place for batch in batches]),
            tuple(note for batch in batches for note in batch.notes),
            meanings,
        )

    def _place(self, whole: Batch, times: Sequence[str]) -> None:
        """Find the row that is so many steps before each. A row with no time or no unit takes no part."""
        design, roles, column = self._design, self._design.roles, self._origin.column
        units = {name: whole.labels[column(name)] for name in self._units}
        time = None if roles.time is None else whole.numbers[column(roles.time)]
        kept = np.flatnonzero(present(time, units.values(), whole.n))
        placed = slice(None) if len(kept) == whole.n else kept
        units = {name: labels.take(placed) for name, labels in units.items()}

        def place(row: int) -> Message:
            return whole.place(int(kept[row]))

        if roles.time is not None and time is not None:
            timed = TimeColumn(roles.time, design.kind_of(roles.time), time.take(placed))
            groups = {name: _with_missing(whole.labels[column(name)].take(placed)) for name in roles.groups}
            line = Timeline.by_time(timed, units, place, roles.step, groups)
        else:
            line = Timeline.by_row(len(kept), units)
            for name in times:
                line.check_dates(name, whole.numbers[column(name)].take(placed), place, falling=False)
        self._past.step = line.step
        for steps in {shift.steps for shift in self.shifts.values()}:
            rows = line.earlier(steps)
            if roles.time is not None and roles.step is None:  # new rows may well be too few for a lag
                line.check_lag(roles.time, steps, int(np.count_nonzero(rows >= 0)))
            if len(kept) < whole.n:
                rows, among = np.full(whole.n, -1), rows
                rows[kept] = np.append(kept, -1)[among]
            self._past.rows[steps] = rows


def _with_missing(labels: Labels) -> Labels:
    """Labels in which missing is a level too."""
    return Labels(labels.codes + 1, Numerals(np.arange(len(labels.levels) + 1)))


def shifted(design: Design, source: Source, meanings: Mapping[str, Meaning] = {}) -> Source:
    """Give a source the lags that a design names.

    A column that it has under a lag's very name is taken for it.
    """
    shifts = {name: shift for name, shift in design.shifts.items() if name not in source.names}
    if not shifts:
        return source
    # A lag is found by its row's place, in a pass of its own.
    return LaggedSource(source.in_one_order(), design, shifts, meanings)


def _possible_units(design: Design) -> list[str]:
    """The columns of a model whose levels may be firms or people."""
    categories = (
        name for name in design.joint.factors if name not in design.shifts and name not in design.binned
    )
    named = dict.fromkeys((*design.effect_columns, *design.roles.cluster_columns, *categories))
    return [name for name in named if name not in design.dates or design.absorbed]


def with_lags(design: Design, source: Source) -> tuple[Design, Source]:
    """Add its lags to a source to fit, and give the design the step that the times show."""
    roles, lagged = design.roles, shifted(design, source)
    if not isinstance(lagged, LaggedSource):
        return design, source
    is_placed = roles.is_one_series or roles.time is not None or roles.panel is not None or roles.groups
    if not is_placed and (units := _possible_units(design)):
        raise SumsqError.of("time.lags_cross_units", columns=listed(units))
    past = lagged.load(request := Reader.of(design, lagged).request)
    if (
        roles.time is None and lagged.inner is not source
    ):  # a query, whose order counts only if it keeps to it
        again = LaggedSource(source, design, lagged.shifts, {}).load(request)
        if checksum(Rows(past.n, past.numbers, past.labels)) != checksum(
            Rows(again.n, again.numbers, again.labels)
        ):
            raise SumsqError.of("fit.reordered")
    return bind(design.formula, design.variables, design.dot, roles._replace(step=past.step)), lagged
