"""What the command needs of a model beyond the public functions, so that it imports no stage of a fit."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from sumsq.api.immutable import Immutable
from sumsq.api.members import Model
from sumsq.api.several import Fits
from sumsq.api.subsets import as_table
from sumsq.distributed import opened
from sumsq.estimators.settings import least_squares
from sumsq.estimators.several import fits_in
from sumsq.messages import Message
from sumsq.regression.options import ModelOptions, Options

if TYPE_CHECKING:
    from sumsq.api.frames import Table
    from sumsq.estimators.subsets.tables import FitTable

__all__ = [
    "ModelOptions",
    "Options",
    "as_table",
    "fit_table",
    "fits_of",
    "has_effects",
    "notes_beside",
    "opened",
    "stacked",
]


def fits_of(model: Model | Fits[Any]) -> list[Model]:
    return list(model) if isinstance(model, Fits) else [model]


def has_effects(model: Immutable) -> bool:
    """Whether a model absorbs a fixed effect."""
    return bool(fits_in(model._result)[0].problem.effects)


def stacked(model: Model | Fits[Any], ask: Callable[[Any], "Table"]) -> "Table":
    """A fit's table; or those of several, after the columns that tell them apart."""
    return model._together(list(map(ask, model))) if isinstance(model, Fits) else ask(model)


def notes_beside(model: Model | Fits[Any], table: "Table", has_cautions: bool) -> list[str]:
    """A model's notes, less those whose cause a table of it gives in its own words.

    A table that `has_cautions` has chosen among the model's, and so the rest are left out too.
    """
    own = (note for note in table._about.footnotes(is_document=False) if isinstance(note, Message))
    causes, notes = {part.key for note in own for part in note.parts()}, list[Message]()
    for result in (fit._result for fit in fits_of(model)):
        doubts = [doubt.note for doubt in result.doubts if has_cautions]
        notes += (note for note in result.notes if note not in doubts)
    return [str(note) for note in notes if next(note.sentences()).key not in causes]


def fit_table(
    options: Options, subject_to: Sequence[str] | None, level: float, window: tuple[Any, int | None] | None
) -> "FitTable":
    """The table of `by_group` with its notes; or given a `window` and its `min_rows`, that of `rolling`."""
    from sumsq.estimators.subsets.groups import grouped
    from sumsq.estimators.subsets.windows import windowed

    objective = least_squares(subject_to)
    return windowed(objective, options, *window, level) if window else grouped(objective, options, level)
