"""Stata, SPSS and SAS files. They are read a column at a time, as each is asked for."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pyreadstat
from numpy.typing import NDArray

from sumsq.columns import Labels
from sumsq.sources.batch import Batch, Request
from sumsq.sources.cells.meaning import UNTOLD
from sumsq.sources.cells.values import label, labelled
from sumsq.sources.in_memory.streams import Stream
from sumsq.sources.notes import ColumnNote, note
from sumsq.sources.on_disk.origin import Origin
from sumsq.sources.options import ReadOptions

# The formats that show a count as a date: what is counted, how many of NumPy's unit that is, and since when.
# With no such day, it is a duration.
Calendar: TypeAlias = tuple[str, int, str | None]
SAS: dict[str, Calendar] = {
    r"(TIME|TIMEAMPM|HHMM|MMSS|HOUR|TOD|(IS|[BE])8601TM)[\d.]*$": ("us", 10**6, None),
    r"(DATETIME|DATEAMPM|MDYAMPM|IS8601DT|DT[A-Z]+|[BE]8601D[TNZ])[\d.]*$": ("us", 10**6, "1960"),
    r"(DATE|DDMMYY|MMDDYY|YYM[MO]|MMYY|MONYY|YYQ|WEEKDAT|WORDDAT|JULIAN|(IS|[BE])8601DA)": ("D", 1, "1960"),
}
CALENDARS: dict[str, dict[str, Calendar]] = {
    "dta": {
        r"%-?t[cC]": ("ms", 1, "1960"),
        r"%-?t?d": ("D", 1, "1960"),
        r"%-?tw": ("weeks of Stata", 1, "1960"),
        r"%-?tm": ("M", 1, "1960"),
        r"%-?tq": ("M", 3, "1960"),
        r"%-?th": ("M", 6, "1960"),
    },
    "sav": {
        r"[AEJS]?DATE|MOYR|QYR|WKYR|YMDHMS": ("us", 10**6, "1582-10-14"),
        r"[DM]?TIME": ("us", 10**6, None),
    },
    "sas7bdat": SAS,
    "xport": SAS,
}


class Dataset(Stream):
    """A Stata, SPSS or SAS file.

    A labelled code is a number, as it is there. As a category it goes by its label.
    """

    def __init__(
        self, origin: Origin, suffix: str, options: ReadOptions, formats: Mapping[str, int] = {}
    ) -> None:
        """`formats` has the columns of an older model, which go on being read as its release did.

        Those took whatever dates pyreadstat itself made, and format 1 left all others as numbers.
        """
        self._formats = formats
        self._origin, self._suffix, self._options = origin, suffix, options
        self._reader: Callable[..., Any] = getattr(pyreadstat, f"read_{suffix}")
        metadata = self._read(metadataonly=True)[1]
        self._types = metadata.readstat_variable_types
        self._value_labels: Mapping[str, Mapping[Any, str]] = metadata.variable_value_labels
        self._calendars = {
            name: calendar
            for name, shown in metadata.original_variable_types.items()
            for pattern, calendar in reversed(CALENDARS[suffix].items())
            if formats.get(name, 3) > (1 if calendar[2] else 2) and re.match(pattern, shown or "")
        }
        self._levels: dict[str, dict[str | None, str]] = {}  # of each labelled column that has been read
        size = metadata.number_rows or origin.size // (8 * max(metadata.number_columns, 1))
        super().__init__(self._columns, metadata.column_names, size, origin.name, options)

    def _read(self, **choices: Any) -> Any:
        with self._origin.reading() as stream, warnings.catch_warnings(action="ignore"):
            return self._reader(stream, output_format="dict", encoding=self._options.encoding, **choices)

    def _columns(self, names: Sequence[str]) -> Iterator[dict[str, Any]]:
        columns = self._read(usecols=list(names), disable_datetime_conversion=not self._formats)[0]
        for name in columns.keys() & self._value_labels.keys():
            self._levels[name] = _levels(columns[name], self._value_labels[name])
        yield {name: self._typed(name, cells) for name, cells in columns.items()}

    def _typed(self, name: str, cells: Sequence[Any]) -> Any:
        """A column's cells as text, dates or floats, by the file's own type and format for it."""
        if self._types[name] == "string":
            return [cell or None for cell in cells]  # these programs write a missing text as an empty one
        if not all(isinstance(cell, float | int | None) for cell in cells):
            return list(cells)
        if name in self._calendars:
            return _dates(np.array(cells, np.float64), *self._calendars[name])
        return np.array(cells, np.float32 if self._types[name] == "float" else np.float64)

    def batches(self, request: Request, rows: int) -> Iterator[Batch]:
        source, request = self._for(request)
        coded = [name for name in request.numbers if self.column(name) in self._value_labels]
        notes = (ColumnNote(note("sources.value_labels", self._origin.name), coded),) if coded else ()
        for batch in Stream.batches(source, request, rows):
            yield replace(source._named(batch, request), notes=batch.notes + notes)

    def with_cells(self, request: Request, rows: int) -> Iterator[tuple[Batch, Any]]:
        source, request = self._for(request)
        return ((source._named(b, request), cells) for b, cells in Stream.with_cells(source, request, rows))

    def _for(self, request: Request) -> tuple["Dataset", Request]:
        """The file as a model needs it read, and the request with the codes of labels that mean missing."""
        meanings = dict(request.meanings)
        for name in (*request.numbers, *request.labels):
            meaning, texts = meanings.get(name, UNTOLD), self._value_labels.get(self.column(name), {})
            marks = {*(self._options.missing or ()), *meaning.missing}
            if codes := {str(label(code)) for code, text in texts.items() if text in marks}:
                meanings[name] = meaning._replace(missing=tuple(sorted(marks | codes)))
        formats = {self.find(name) or name: meaning.format for name, meaning in request.meanings.items()}
        older = {name: number for name, number in formats.items() if number < 3 and name in self._calendars}
        source = Dataset(self._origin, self._suffix, self._options, older) if older else self
        return source, request._replace(meanings=meanings)

    def _named(self, batch: Batch, request: Request) -> Batch:
        """A batch with value labels in place of the codes of its categories."""
        labels = dict(batch.labels)
        for name, coded in batch.labels.items():
            if (column := self.column(name)) not in self._levels:
                continue
            if request.meanings.get(name, UNTOLD).format == 1:
                texts = {label(code): text for code, text in self._value_labels[column].items()}
                labels[name] = labelled(coded.codes, [texts.get(code, code) for code in coded.levels])
                continue
            known = self._levels[column]
            levels = known | {code: code for code in coded.levels if code not in known}
            places = {code: at for at, code in enumerate(levels)}
            codes = np.array([*map(places.__getitem__, coded.levels), -1], np.int64)[coded.codes]
            labels[name] = Labels(codes, tuple(levels.values()), True, tuple(map(str, levels)))
        return replace(batch, labels=labels)


def _levels(cells: Sequence[Any], texts: Mapping[Any, str]) -> dict[str | None, str]:
    """A level for each code, in their order. Codes that would share a name have the code in it too."""
    codes = [code for code in {*cells, *texts} if label(code)]
    codes.sort(
        key=lambda code: (
            not isinstance(code, float | int),
            code if isinstance(code, float | int) else str(code),
        )
    )
    names = {label(code): texts.get(code) or str(label(code)) for code in codes}
    uses = Counter(names.values())
    return {code: name if uses[name] == 1 else f"{name} ({code})" for code, name in names.items()}


def _dates(counts: NDArray[np.float64], unit: str, step: int, since: str | None) -> NDArray[Any]:
    """Counts of `step` units since a day, as dates; or with no such day, as durations."""
    missing = np.isnan(counts)
    whole = (np.rint if unit == "us" else np.floor)(np.where(missing, 0, counts) * step).astype(np.int64)
    if since is None:
        return np.where(missing, np.timedelta64("NaT"), whole.astype("m8[us]"))
    if unit == "weeks of Stata":  # 52 in every year, from the first of January
        dates = (np.datetime64(since) + whole // 52).astype("M8[D]") + whole % 52 * 7
    else:
        dates = np.datetime64(since) + whole.astype(f"m8[{unit}]")
    return np.where(missing, np.datetime64("NaT"), dates)
