"""Reads every column of a source to tell what it holds. A bad column does not stop the others."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from sumsq.columns import DAY, Labels, Numbers
from sumsq.messages import Message, listed
from sumsq.sources.batch import CellError, Kind, Request
from sumsq.sources.cells.values import time_label
from sumsq.sources.source import Source

MAX_LEVELS = 10_000  # that are counted
ROWS_PER_BATCH = 1 << 16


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
        return str(Message("text.survey_range", low=self.shown(self.low), high=self.shown(self.high)))

    def shown(self, value: float) -> str:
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
