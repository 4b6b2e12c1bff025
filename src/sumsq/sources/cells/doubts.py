"""The questions that only a whole column can raise, over all its batches and files."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import starmap

from sumsq.messages import Message, SumsqError, quoted
from sumsq.sources.batch import Batch, CellError, Request
from sumsq.sources.cells.codes import Extremes, spelt
from sumsq.sources.cells.meaning import UNTOLD, Meaning, all_told
from sumsq.sources.cells.twins import MAX_LEVELS, Sightings, new_sightings, twins_in_files
from sumsq.sources.notes import ColumnNote, note
from sumsq.sources.options import option


@dataclass
class Doubts:
    """What some files show of two units, twin levels and undeclared codes for missing.

    One machine watches the batches go by. On a cluster each file is watched alone, and the results are added.
    """

    meanings: dict[str, Meaning] = field(default_factory=dict)
    extremes: dict[str, Extremes] = field(default_factory=dict)
    code_files: dict[tuple[str, float], str] = field(default_factory=dict)  # where each code first occurs
    levels: dict[str, Sightings | None] = field(default_factory=dict)  # None: they are too many to ask about

    def next_request(self, request: Request) -> Request:
        """The request for the next file, which learns from earlier ones as it would from their model."""
        return request._replace(meanings=all_told(request.meanings, self.meanings))

    def watch(self, batch: Batch, request: Request, file: str) -> None:
        """Take in a batch. A cell in another unit than the earlier ones is an error at once."""
        self.take_meanings(batch.meanings, request.meanings, file)
        for name, kind in request.numbers.items():
            if kind == "number" and batch.meanings.get(name, UNTOLD).codes is None:
                earlier = self.extremes.get(name, Extremes())
                self.extremes[name] = earlier + Extremes.of(batch.numbers[name].parts[0], earlier.is_varied)
                self.code_files = {
                    (name, code): file for code in self.extremes[name].counts
                } | self.code_files
        for name, labels in batch.labels.items():
            if batch.meanings.get(name, UNTOLD).levels is None and not labels.declared:
                known = self.levels.get(name, {})
                is_few = known is not None and len(labels.levels) <= MAX_LEVELS
                more = new_sightings(labels, batch.place, file, known or {}) if is_few else None
                self.levels[name] = _together(known, more)

    def take_meanings(self, meanings: Mapping[str, Meaning], known: Mapping[str, Meaning], file: str) -> None:
        """Join one file's meanings to those so far, or refuse them.

        `known` has what a model's earlier rows meant.
        """
        for name, meaning in meanings.items():
            try:
                known.get(name, UNTOLD).check_new(meaning, name)
                self.meanings[name] = self.meanings.get(name, UNTOLD).joined(meaning, name)
            except SumsqError as error:
                raise _fault(name, Message("text.in_file", file=file, error=error.message)) from None

    def __add__(self, later: "Doubts") -> "Doubts":
        """The doubts of both, without the meanings, which have to be taken file by file."""
        extremes, levels = dict(self.extremes), dict(self.levels)
        for name, more in later.extremes.items():
            extremes[name] = extremes.get(name, Extremes()) + more
        for name, sightings in later.levels.items():
            levels[name] = _together(levels.get(name, {}), sightings)
        return Doubts({}, extremes, later.code_files | self.code_files, levels)

    def conclude(self) -> Iterator[Message]:
        """Raise the first question that the whole columns leave open, or else give any notes.

        A code that occurs just once may be an outlier, so it gets only a note.
        """
        for name, sightings in self.levels.items():
            for first, level in twins_in_files(sightings or {}):
                facts = {"column": quoted(name), "level": quoted(level), "first": quoted(first)}
                place, remedy = (sightings or {})[level].place, option("levels", "merge")
                raise _fault(name, Message("text.twins", place=place, option=remedy, **facts))
        coded = defaultdict[Message, list[str]](list)
        for name, extremes in self.extremes.items():
            for code in extremes.codes():
                file = self.code_files[name, code.value]
                if code.count > 1:
                    raise _fault(name, Message("text.ask_code", file=file, **code.facts(name)))
                if spelt(code.value).startswith("-99"):
                    coded[note("text.code", file, mark=quoted(spelt(code.value)))].append(name)
        yield from starmap(ColumnNote, coded.items())


def _together(earlier: Sightings | None, later: Sightings | None) -> Sightings | None:
    """The first sighting of each level in two sets of rows. Returns None if the levels are too many."""
    if earlier is None or later is None:
        return None
    both = {**earlier, **later, **earlier} if later else earlier
    return both if len(both) <= MAX_LEVELS else None


def _fault(column: str, message: Message) -> CellError:
    error = CellError(message)
    error.column = column
    return error
