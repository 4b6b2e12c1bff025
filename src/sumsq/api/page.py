"""What the page needs of data and of a model beyond the public functions, so that it imports no stage."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from sumsq.api.frames import Table
from sumsq.api.members import Model
from sumsq.api.tables import table, titled
from sumsq.formula import spelled
from sumsq.messages import Message, SumsqError, catalogue
from sumsq.present import summary
from sumsq.present.explain.document import joined
from sumsq.present.explain.meanings import in_words
from sumsq.present.explain.outline import ExplainOptions, blocks
from sumsq.present.plots.kinds import PANELS, has_surface
from sumsq.regression.logarithms import logarithm
from sumsq.sources import Source
from sumsq.sources.export import to_polars
from sumsq.sources.survey import ColumnSurvey, Survey, survey

if TYPE_CHECKING:
    import polars as pl

__all__ = ["ColumnSurvey", "Facets", "HeldTable", "as_given", "spelled"]

LEVEL = 0.95
# The notes whose remedy takes a choice, with what that is of.
TO_CHOOSE = {"doubts.if_in_time": "method", "notes.curved": "terms"}
# The notes whose own words name a covariance.
REMEDIES = {"notes.uneven": "HC3", "notes.uneven_growing": "HC3", "notes.few_clusters": "CR2"}


class HeldTable(NamedTuple):
    """A source that has been read into memory. A column with a fault is only in the survey."""

    survey: Survey
    frame: "pl.DataFrame"
    sheets: Sequence[str]

    @classmethod
    def of(cls, source: Source) -> "HeldTable":
        found = survey(source)
        sound = [column.name for column in found.columns if not column.fault]
        return cls(found, to_polars(source, sound), source.sheets)


def as_given(frame: "pl.DataFrame", results: Table | None = None) -> Table:
    """A user's own cells as a table that rounds none of them, before any results for those rows."""
    if results is None:
        return titled("", frame, keys=tuple(frame.columns))
    frame = frame.rename({name: f"{name}_0" for name in {*frame.columns} & {*results.columns}})
    return Table._of(frame.hstack(results.get_columns()), results._about._replace(keys=tuple(frame.columns)))


class Note(NamedTuple):
    text: Message
    is_caution: bool
    remedy: Mapping[str, Any]  # the `vcov` and `cluster` that it advises, if any
    to_choose: str | None


class Facets(NamedTuple):
    """The parts of a model that a page shows apart. Markup is in the language in use."""

    model: Model

    def meaning(self) -> str:
        return joined(list(in_words(catalogue("explain"), self.model._result, LEVEL)), "html")

    def summary(self) -> str:
        return summary.html(self.model._result, summary.SummaryOptions(has_notes=False))

    def explanation(self) -> str:
        return joined(blocks(self.model._result, ExplainOptions(LEVEL, has_meaning=False)), "html")

    def notes(self) -> Iterator[Note]:
        result = self.model._result
        doubts = [doubt.note for doubt in result.doubts]
        for note in result.notes:
            remedy: dict[str, Any] = {}
            for part in note.parts():
                if part.key in REMEDIES:
                    remedy = {"vcov": REMEDIES[part.key], "cluster": result.design.roles.cluster_names}
                elif part.key == "doubts.use":
                    remedy = {name: part.facts[name] for name in ("vcov", "cluster")}
            to_choose = next((TO_CHOOSE[part.key] for part in note.parts() if part.key in TO_CHOOSE), None)
            yield Note(
                note, bool(remedy or to_choose) or note in doubts or note.is_warning, remedy, to_choose
            )

    @property
    def plots(self) -> list[str]:
        """The kinds of plot that it has beside its usual one."""
        result = self.model._result
        panels = PANELS if "diagnostics" in result.plots else PANELS[:1]
        own = ["path"] if "path" in result.plots else []
        return [*panels, *own, *(["contour"] if has_surface(result.design) else [])]

    @property
    def inputs(self) -> Sequence[str]:
        """The columns that a prediction needs."""
        return self.model._result.forecaster.design.needed

    @property
    def scale(self) -> str:
        """That on which predictions are in the response's own units."""
        return "original" if logarithm(self.model._result.design) else "model"

    def predictions(self, new: Any) -> Table:
        """A table with a row for each new one, with intervals for a new observation if the model has them."""
        try:
            return self.model.predict_interval(new, scale=self.scale, unseen="nan")  # type: ignore[attr-defined,no-any-return]
        except SumsqError:  # if the rows are at fault, `predict` says so too
            clocks = {"fit": self.model._result.problem.response_clock}
            return table("predictions", {"fit": self.model.predict(new, self.scale, unseen="nan")}, clocks)
