"""What the page needs of data and of a model beyond the public functions, so that it imports no stage."""

import csv
import io
import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, cast

from sumsq.api.batches import gathered_table, predictions
from sumsq.api.frames import Table
from sumsq.api.members import Model
from sumsq.api.tables import titled
from sumsq.estimators.forecast import Forecast
from sumsq.formula import spelled
from sumsq.formula.syntax import text_literal
from sumsq.messages import Message, SumsqError, Unavailable, announce, catalogue, listed, quoted, warn
from sumsq.messages import joined as joined_sentences
from sumsq.passes.chronology import Chronology
from sumsq.present import summary
from sumsq.present.explain.document import joined
from sumsq.present.explain.meanings import in_words
from sumsq.present.explain.outline import ExplainOptions, blocks
from sumsq.present.plots.kinds import PANELS, has_surface
from sumsq.regression.levels import ordered
from sumsq.regression.logarithms import logarithm
from sumsq.sources import Request, Source, read
from sumsq.sources.batch import CellError
from sumsq.sources.export import to_polars
from sumsq.sources.held import Held
from sumsq.sources.names import match
from sumsq.sources.notes import is_among
from sumsq.sources.survey import ColumnSurvey, Survey, survey

__all__ = ["Chronology", "ColumnSurvey", "Facets", "HeldTable", "Note", "is_among", "spelled", "text_literal"]

LEVEL, PREVIEW_ROWS = 0.95, 6
WITH_POINT = re.compile(r"\s*[-+]?\d*\.\d+\s*")
# The notes whose remedy takes a choice, with what that is of.
TO_CHOOSE = {
    "doubts.if_in_time": "method",
    "notes.curved": "terms",
    "doubts.curve_or_swing": "terms",
    "choosing.flatters": "validation",
}
IN_CHANGES = ("doubts.wandering", "doubts.or_changes")  # the sentences that advise a fit of the changes
BY_LEVERAGE, OF_CLUSTERS = ("HC3", "CR2"), ("CR2", "CR3")
# The notes whose own words name a covariance.
REMEDIES = {"notes.uneven": "HC3", "notes.uneven_growing": "HC3", "notes.few_clusters": "CR2"}


class HeldTable(NamedTuple):
    """A source whose columns are in memory, with what they hold."""

    source: Source
    survey: Survey
    chronology: Chronology
    head: Table  # the first rows as they were read; but a column with a fault as it was written

    @classmethod
    def of(cls, source: Source) -> "HeldTable":
        held: Source = Held(source)
        found = survey(held)
        head = to_polars(held, [column.name for column in found.columns if not column.fault], PREVIEW_ROWS)
        if faulty := [column.name for column in found.columns if column.fault]:
            _, cells = next(held.with_cells(Request({}), PREVIEW_ROWS))
            head = cells.select(faulty).hstack(head).select(held.names)
        chronology = Chronology(held, {column.name: column for column in found.columns})
        return cls(held, found, chronology, titled("", head, keys=tuple(head.columns)))

    def levels(self, name: str) -> Sequence[str]:
        """Those of a column when it is taken as a category. One that cannot be has none."""
        try:
            batches = self.source.batches(Request({}, (name,)), self.survey.rows or 1)
            return ordered(
                name, list({level for batch in batches for level in batch.labels[name].levels}), (), None
            )
        except SumsqError:
            return ()


class Note(NamedTuple):
    text: Message
    is_caution: bool
    remedy: Mapping[str, Any]  # the choices that it advises, if any
    to_choose: str | None

    @property
    def staggered(self) -> Sequence[str]:
        """The columns of the treatment, the units and the time, if it is about a staggered treatment."""
        return cast(Sequence[str], self.text.facts.get("treatment", ()))

    @property
    def control(self) -> str:
        """The choice that its remedy is chiefly of."""
        return next(name for name in ("objective", "changes", "vcov") if name in self.remedy)


@dataclass(frozen=True)
class Facets:
    """The parts of a model that a page shows apart. Markup is in the language in use."""

    model: Model

    def meaning(self) -> str:
        return joined(list(in_words(catalogue("explain"), self.model._result, LEVEL)), "html")

    @property
    def step(self) -> Message:
        """What a change is taken over, in a fit of the changes."""
        roles = self.model._result.design.roles
        step = Message("app.changes_by_row")
        if roles.time and roles.step:
            step = Message(
                "app.changes_in_time", time=listed(roles.time_parts or [roles.time]), step=roles.step.name
            )
        return (
            joined_sentences(step, Message("app.within", unit=quoted(roles.panel))) if roles.panel else step
        )

    @property
    def follows_rows(self) -> bool:
        """Whether it takes a value from another row."""
        return bool(self.model._result.design.shifts)

    @property
    def looks_back(self) -> bool:
        """Whether it takes a value from an earlier row."""
        return any(shift.steps > 0 for shift in self.model._result.design.shifts.values())

    def summary(self) -> str:
        return summary.html(self.model._result, summary.SummaryOptions(fold=False, has_notes=False))

    def explanation(self) -> str:
        return joined(blocks(self.model._result, ExplainOptions(LEVEL, has_meaning=False)), "html")

    def notes(self, may_take_changes: bool) -> Iterator[Note]:
        """`may_take_changes` says whether the page writes the formula, and so can put `diff` into it."""
        result = self.model._result
        doubts = [doubt.note for doubt in result.doubts]
        if not isinstance(result.covariance, Unavailable):
            doubts += result.covariance.on_one_cluster(result.problem)
        told = [finding for finding in result.findings() if finding not in doubts]  # by the meaning
        for note in (note for note in result.notes if note not in told):
            remedy: dict[str, Any] = {}
            for part in note.parts():
                if part.key in REMEDIES:
                    remedy = {"vcov": REMEDIES[part.key], "cluster": result.design.roles.cluster_names}
                elif part.key in IN_CHANGES and may_take_changes and not result.design.shifts:
                    remedy = {"changes": "yes"}
                elif part.key == "doubts.use":
                    remedy = {name: part.facts[name] for name in ("vcov", "cluster")}
                    if remedy["vcov"] in OF_CLUSTERS:
                        remedy["cluster"] = remedy["cluster"] or result.design.roles.cluster_names
                    remedy |= {"time": time} if (time := part.facts.get("time")) else {}
            if note.key in ("notes.outlier", "notes.outliers") and result.quantile is None:
                # A median fit has no leverages, and its own errors allow for what HC3 and CR2 do.
                remedy = {"objective": "quantile"}
                remedy |= {"vcov": ""} if result.choice.kind in BY_LEVERAGE else {}
                remedy |= {} if result.design.shifts or result.choice.kind == "HAC" else {"panel": ""}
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
        """The columns that a prediction needs, and those of the weights, on which its interval depends."""
        design = self.model._result.forecaster.design
        return list(dict.fromkeys([*design.needed, *(self._weighing if self._has_intervals else ())]))

    @property
    def _weighing(self) -> Sequence[str]:
        """The columns that give a row its weight."""
        design = self.model._result.design
        return (
            [*design.numbers_in(design.weighting)]
            if design.weighting
            else [*filter(None, [design.roles.weights])]
        )

    def takes_levels(self, name: str) -> bool:
        design = self.model._result.design
        return name in design.factors or name in design.effect_columns

    @property
    def prediction_hints(self) -> list[str]:
        """The keys of the sentences that say what a prediction is."""
        result = self.model._result
        is_smeared = logarithm(result.design) and result.quantile is None
        hints = {
            "change": result.design.is_of_changes,
            "interval": self._has_intervals,
            "no_weight": self._weighing and result.ols_scores,
            "smeared": is_smeared,
        }
        return [key for key, applies in hints.items() if applies]

    @cached_property
    def _has_intervals(self) -> bool:
        design = self.model._result.design
        if not design.numbers_in(design.response).keys().isdisjoint(self._weighing):
            return False  # a new row has no response to be weighed by
        try:
            Forecast(self.model._result.forecaster).intervals("prediction", LEVEL, 1)
        except SumsqError:
            return False
        return True

    def predictions(
        self, new: Source, tell: Callable[[Message], object] = warn, as_text: bool = True
    ) -> Table:
        """The new rows with their predictions in the response's own units. `tell` gets any notes.

        The cells are `as_text` for a reader, or else as they were written, for CSV.
        """
        design = self.model._result.design
        interval = "prediction" if self._has_intervals and all(map(new.find, self._weighing)) else None
        weights = design.roles.weights if interval and not design.weighting else None
        job_for = partial(
            predictions,
            self.model,
            new,
            interval,
            LEVEL,
            weights,
            "original" if logarithm(design) else "model",
        )

        def tell_why(note: Message) -> None:
            tell(note)
            if note.key == job.gaps:
                try:
                    deque(job_for("error").frames(lambda _: None), 0)
                except SumsqError as error:  # which names the first level that the fit has not seen
                    tell(error.message)

        job = job_for("nan")
        return gathered_table(
            "prediction" if interval else "predictions", job.frames(tell_why, as_text), LEVEL
        )

    def glimpse(self, predictions: Table) -> Table:
        """The first rows of some: the first cell of each, those that the model reads, and the answers."""
        answers = (
            ("fit", "low", "high", "outside")
            if predictions._about.kind == "prediction"
            else ("fit", "outside")
        )
        cells = predictions.columns[: -len(answers)]
        roles = self.model._result.design.roles
        places = filter(None, (roles.time, *roles.time_parts, roles.panel))
        unread = set(cells[1:]) - {match(name, cells) for name in (*self.inputs, *places)}
        wanted = [name for name in predictions.columns if name not in unread]
        return cast(Table, predictions.head(PREVIEW_ROWS).select(wanted))

    def prediction(self, typed: Mapping[str, str]) -> Table:
        """That for one row of typed cells, written as in the model's file or as on the page."""
        meanings = self.model._result.problem.statistics.meanings
        with_commas = {name for name, meaning in meanings.items() if meaning.decimal == ","}
        cells = (
            cell.replace(".", ",") if name in with_commas and WITH_POINT.fullmatch(cell) else cell
            for name, cell in typed.items()
        )
        csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL).writerows([typed, cells])
        new = read(
            io.StringIO(text.getvalue()), sep=",", skip=0, header=1, footer=0, totals="keep", missing=()
        )
        try:
            table = self.predictions(new, lambda note: announce([note] * note.is_warning))
        except CellError as error:
            cell, name = typed[error.column], error.column
            raise SumsqError.of("app.error.typed", text=quoted(cell), name=quoted(name)) from None
        except SumsqError as error:
            raise _with_no_place(error) from None
        return cast(Table, table[:, len(typed) :])


def _with_no_place(error: SumsqError) -> SumsqError:
    """The error of a typed row, which is on no line of a file."""
    problem = error.message.facts.get("problem") if error.message.key == "formula.in_row" else None
    if not isinstance(problem, Message):
        return error
    if problem.key == "formula.bad_sigma":
        return SumsqError.of("app.error.typed_sigma", column=problem.facts["column"])
    return SumsqError.of("app.error.typed_row", problem=problem)
