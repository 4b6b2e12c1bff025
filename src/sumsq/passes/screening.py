"""What the first pass notices of cells that may not mean what they seem to, for warnings that follow it.

Files are asked about such cells as they are read. A frame is the user's own, and gets only a warning.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from sumsq.columns import Labels, Numerals
from sumsq.formula import Design, ModelFrame, spelled
from sumsq.formula.references import spelling_among
from sumsq.messages import Message, quoted, suggestion
from sumsq.sources.cells.codes import Extremes
from sumsq.sources.cells.meaning import UNTOLD, Meaning
from sumsq.sources.cells.twins import MAX_LEVELS, twin_pairs

CODE, ABSENT, TWINS = KEYS = "notes.warning.code", "notes.warning.absent_level", "notes.warning.twin_levels"


@dataclass(frozen=True)
class Screening:
    """The levels and the extreme values that some rows have, which later warnings are based on."""

    # Of the columns that conditions compare, in all rows; and of clusters, groups and units. None: too many.
    levels: Mapping[str, frozenset[str] | None] = field(default_factory=dict)
    extremes: Mapping[str, Extremes] = field(default_factory=dict)
    has_earlier_rows: bool = False  # those of a saved model, which may have had any level

    @classmethod
    def of(cls, design: Design, frame: ModelFrame, spans: Mapping[str, tuple[float, float]]) -> "Screening":
        """Note one batch's levels and extremes."""
        in_sums = {*design.joint.factors, *design.effect_columns}
        roles = {name: labels for name, labels in frame.rows.factors.items() if name not in in_sums}
        levels = {name: _few_levels(labels) for name, labels in {**roles, **frame.compared}.items()}
        extremes = {
            name: Extremes.within(frame.rows.variables[spelled(name)].parts[0], *spans[spelled(name)])
            for name, kind in ({} if frame.batch.screened else design.numeric).items()
            if kind == "number" and spelled(name) in spans and not frame.meanings.get(name, UNTOLD).codes
        }
        return cls(levels, extremes)

    def __add__(self, other: "Screening") -> "Screening":
        levels, extremes = {**self.levels, **other.levels}, {**self.extremes, **other.extremes}
        for name in self.levels.keys() & other.levels.keys():
            ours, theirs = self.levels[name], other.levels[name]
            both = None if ours is None or theirs is None else ours | theirs
            levels[name] = both if len(both or ()) <= MAX_LEVELS else None
        for name in self.extremes.keys() & other.extremes.keys():
            extremes[name] = self.extremes[name] + other.extremes[name]
        return Screening(levels, extremes, self.has_earlier_rows or other.has_earlier_rows)

    def absent_levels(self, design: Design, notes: Collection[Message]) -> Iterator[Message]:
        """A warning for each level that a condition names and no row has."""
        if self.has_earlier_rows:
            return
        for column, texts in design.named_levels.items():
            levels = sorted(self.levels.get(column) or ())
            for text in texts if levels else ():
                if spelling_among(text, levels) not in levels and not _was_a_total(text, notes):
                    facts = {"column": quoted(column), "level": quoted(text)}
                    yield Message(ABSENT, offer=suggestion(text, levels), **facts)

    def warnings(
        self, in_sums: Mapping[str, Collection[str]], meanings: Mapping[str, Meaning], is_one_table: bool
    ) -> Iterator[Message]:
        """Warn of levels that differ only in spelling, and of extreme values that look like codes for
        missing.

        `in_sums` has the levels of the categories and of the fixed effects.
        """

        for name in dict.fromkeys((*in_sums, *self.levels)):
            summed_levels = in_sums.get(name, ())
            if meanings.get(name, UNTOLD).levels is None and len(summed_levels) <= MAX_LEVELS:
                levels = {
                    *(() if isinstance(summed_levels, Numerals) else summed_levels),
                    *(self.levels.get(name) or ()),
                }
                if pair := next(twin_pairs(sorted(levels), lambda *_: is_one_table), None):
                    first, level = map(quoted, pair)
                    yield Message(TWINS, column=quoted(name), first=first, level=level)
        for name, extremes in self.extremes.items():
            repeated = (code for code in extremes.codes() if code.count > 1)
            yield from (Message(CODE, **code.facts(name)) for code in repeated)


def _was_a_total(level: str, notes: Collection[Message]) -> bool:
    """Whether rows were left out as totals, and a level is the label of one."""
    if not any(note.key.endswith(("total", "totals")) for note in notes):
        return False
    from sumsq.sources.text.totalling.totals import is_label

    return is_label(level)


def occurring(labels: Labels) -> tuple[str, ...]:
    """The levels that some row has."""
    return tuple(labels.levels[code] for code in np.flatnonzero(np.bincount(labels.codes + 1)[1:]).tolist())


def _few_levels(labels: Labels) -> frozenset[str] | None:
    """The levels that occur, or None if they are too many.

    Whole numbers have no twins, so those count as none.
    """
    if isinstance(labels.levels, Numerals):
        return frozenset()
    return frozenset(occurring(labels)) if len(labels.levels) <= MAX_LEVELS else None
