"""Reads every column of a source to tell what it holds. A bad column does not stop the others."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sumsq.columns import DAY, Floats, Labels, Numbers
from sumsq.messages import Message, listed
from sumsq.sources.batch import CellError, Kind, Request
from sumsq.sources.cells.values import time_label
from sumsq.sources.source import Source

MAX_LEVELS = 10_000  # that are counted
ROWS_PER_BATCH = 1 << 16
STEP_SLACKS = {"date": 0.12, "number": 1e-9}  # that of dates is as between February and March


class Progression(NamedTuple):
    """How some numbers go from row to row."""

    direction: int  # 1 if they always rise, −1 if they always fall, and else 0
    is_even: bool  # whether most steps are alike, as those of years or months are
    last: float = math.nan

    @np.errstate(all="ignore")
    def followed_by(self, values: Floats, kind: Kind) -> "Progression":
        """With some more numbers. The first of them say how even it is, and any may end its direction."""
        is_first = math.isnan(self.last)
        if not len(values) or not (is_first or self.direction):
            return self
        steps = np.diff(values if is_first else np.append(self.last, values))
        direction = int(np.sign(np.nan_to_num(steps[:1]).sum())) if is_first else self.direction
        if not (direction and (steps * direction > 0).all()):
            return Progression(0, False, values[-1])
        if not is_first:
            return self._replace(last=values[-1])
        is_usual = np.isclose(steps, np.median(steps), rtol=STEP_SLACKS.get(kind, 0), atol=0)
        return Progression(direction, bool(is_usual.mean() > 2 / 3), values[-1])


UNORDERED = Progression(0, False)


@dataclass(slots=True)
class ColumnSurvey:
    """What one column holds: its range or its levels, its missing cells, or the fault that stops it being
    read.
    """

    name: str
    kind: Kind = "category"
    missing: int | None = 0
    fault: Message | None = None
    low: float = math.inf
    high: float = -math.inf
    is_single: bool = False  # it is stored as float32, and so has fewer digits to show
    progression: Progression = UNORDERED
    levels: dict[str, None] = field(default_factory=dict)

    def add(self, cells: Numbers | Labels) -> None:
        if isinstance(cells, Labels):
            absent = cells.codes < 0
            if len(self.levels) <= MAX_LEVELS:
                self.levels.update(
                    dict.fromkeys(cells.levels[code] for code in np.unique(cells.codes[~absent]))
                )
        else:
            values = cells.rounded()
            absent = np.isnan(values)
            self.progression = self.progression.followed_by(values[~absent], self.kind)
            self.is_single = cells.stored == "float32"
            self.low = float(np.fmin.reduce(values, initial=self.low))
            self.high = float(np.fmax.reduce(values, initial=self.high))
        self.missing = (self.missing or 0) + int(absent.sum())

    @property
    def has_times(self) -> bool:
        """Whether a column of dates goes by more than whole days, as far as its ends tell."""
        return self.kind == "date" and bool(self.low % DAY or self.high % DAY)

    @property
    def values(self) -> str:
        if self.fault:
            return str(Message("text.survey_fault"))
        if self.levels:
            count, first = len(self.levels), listed(list(self.levels)[:3])
            key = "text.survey_many" if count > MAX_LEVELS else "text.survey_levels"
            return str(
                Message(key, count=min(count, MAX_LEVELS), first=f"{first}, …" if count > 3 else first)
            )
        if self.low > self.high:
            return ""
        return str(Message("text.survey_range", low=self._shown(self.low), high=self._shown(self.high)))

    def _shown(self, value: float) -> str:
        value = float(str(np.float32(value))) if self.is_single else value
        # A float64 of nanoseconds since 1970 is only good to a microsecond.
        return f"{value:.15g}" if self.kind == "number" else time_label(round(value / 1e6) * 10**6, self.kind)


@dataclass(frozen=True, slots=True)
class Survey:
    rows: int
    columns: Sequence[ColumnSurvey]
    notes: Sequence[Message]


def survey(source: Source) -> Survey:
    """Survey every column. A pass that meets a faulty column starts again without it."""
    faults: dict[str, ColumnSurvey] = {}
    while True:
        kinds: dict[str, Kind] = {}
        try:
            for name in source.names:
                if name not in faults:
                    kinds[name] = source.kind(name)
            return _survey(source, kinds, faults)
        except CellError as error:
            kind = kinds.get(error.column, "category")
            faults[error.column] = ColumnSurvey(error.column, kind, missing=None, fault=error.message)


def _survey(source: Source, kinds: dict[str, Kind], faults: dict[str, ColumnSurvey]) -> Survey:
    columns = {name: faults.get(name) or ColumnSurvey(name, kinds[name]) for name in source.names}
    request = Request(
        {name: kind for name, kind in kinds.items() if kind != "category"},
        tuple(name for name, kind in kinds.items() if kind == "category"),
    )
    rows, notes = 0, dict[Message, None]()
    for batch in source.keep(request, once=True).batches(request, ROWS_PER_BATCH):
        rows += batch.n
        notes.update(dict.fromkeys(batch.notes))
        for name in kinds:
            columns[name].add(batch.labels.get(name) or batch.numbers[name])
    return Survey(rows, list(columns.values()), list(notes))
