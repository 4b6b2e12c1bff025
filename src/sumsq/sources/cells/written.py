"""Numbers and dates that a frame or a typed file holds as text. They are read as the cells of a CSV are."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from sumsq.columns import Labels, Numbers
from sumsq.sources.batch import Kind
from sumsq.sources.cells.meaning import Meaning, of_times
from sumsq.sources.cells.values import Values, to_labels
from sumsq.sources.options import ReadOptions
from sumsq.sources.text.notation import spelling
from sumsq.sources.text.notation.cells import CellReader, Undecided
from sumsq.sources.text.notation.dates import repeated_instants
from sumsq.sources.text.notation.spelling import Conventions, Spelling


def cells_of(values: Values, marks: Collection[str]) -> list[str]:
    """A column's cells as a CSV would have them, with the marks for missing as empty cells."""
    labels: Labels = to_labels(values)
    texts = ["" if level.strip() in marks else level for level in labels.levels]
    cells: list[str] = np.array([*texts, ""], object)[labels.codes].tolist()
    return cells


@dataclass(slots=True)
class Written:
    """One column of text, and what has been learnt of its spelling."""

    name: str
    options: ReadOptions
    earlier: Meaning  # what a model's rows meant
    sample: Sequence[str]
    spelling: Spelling = field(init=False)

    def __post_init__(self) -> None:
        self.earlier = self.earlier.settled
        self.spelling = spelling.spelling_of(
            self.name,
            self.sample,
            self.options,
            Conventions(),
            lambda: self.earlier.decimal or ".",
            self.earlier,
        )

    def numbers(
        self, cells: Sequence[str], kind: Kind, whole: Callable[[], Sequence[str]]
    ) -> tuple[Numbers, Meaning, list[tuple[str, str]]]:
        """The values, what they were taken to mean, and the guesses made. `whole` gives all the cells."""
        try:
            numbers = (reader := CellReader(self.spelling)).numbers(cells, kind)
        except Undecided:
            self._search(whole(), kind)
            numbers = (reader := CellReader(self.spelling)).numbers(cells, kind)
        learnt = self.spelling
        if kind == "number":
            meaning = Meaning(
                unit=None if learnt.empty else learnt.unit, decimal=learnt.decimal, multiples=learnt.multiples
            )
        else:
            meaning = of_times(None, numbers.ahead, Meaning(dates=learnt.order))
        return numbers, meaning, list(reader.guesses)

    def labels(self, cells: Labels, whole: Callable[[], Sequence[str]]) -> Labels:
        """One level for each value, however it is spelt. Among words, NA is a level: a frame has nulls."""
        if self.spelling.kind == "category" and not self.spelling.truths:
            return cells
        try:
            return CellReader(self.spelling).labels(cells)
        except Undecided:
            self._search(whole(), self.spelling.kind)
            return CellReader(self.spelling).labels(cells)

    def _search(self, cells: Sequence[str], kind: Kind) -> None:
        """Learn the decimal mark or the order of dates from the whole column."""
        if kind == "number":
            mark = spelling.decimal_of(cells) or self.earlier.decimal
            mark = mark or spelling.last_resort(cells, ",", set(), Conventions())
            self.spelling = replace(self.spelling, decimal=mark, searched=True)
        else:
            order = spelling.winner(spelling.orders_of(cells)) or self.earlier.dates
            self.spelling = replace(
                self.spelling, order=order, searched=True, repeated=repeated_instants(cells)
            )
