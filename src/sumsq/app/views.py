"""What a tab shows, as markup, and the files that it can download."""

import ast
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2

import sumsq
from sumsq.api.members import Model
from sumsq.api.page import Facets, HeldTable, Note, is_among
from sumsq.app import choices as offered
from sumsq.app.choices import Choices, ModelChoices
from sumsq.app.remarks import Remarked, remarked
from sumsq.app.shelf import NAMED, Shelf
from sumsq.app.wording import for_the_page
from sumsq.messages import Message, SumsqError, catalogue, language, printable
from sumsq.sources.options import CHOICES

MAX_LISTED_LEVELS = 200
QUESTIONS = {"text.ask_code": "app.question.code", "text.twins": "app.question.twins"}
PLOT_INCHES = 6.0, 4.4
DOWNLOADS = {"table": ".docx", "workbook": ".xlsx", "report": ".html", "picture": ".png", "model": ".json"}


_drawing = threading.Lock()  # matplotlib's settings are the process's


@cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("sumsq.app"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def asset(name: str) -> str:
    """The page's shell, script or style. The style builds on the report's, which sets the explanation."""
    own = (files("sumsq.app") / "static" / name).read_text("utf-8")
    return (files("sumsq.present.report") / name).read_text("utf-8") + own if name == "page.css" else own


@dataclass
class View:
    """One request of a tab."""

    shelf: Shelf
    choices: Choices
    errors: dict[str, Message] = field(default_factory=dict)  # by the control that each stands beside

    @contextmanager
    def blaming(self, control: str) -> Iterator[None]:
        try:
            yield
        except SumsqError as error:
            self.errors[control] = error.message

    def markup(self, most_megabytes: int) -> str:
        held = picked = model = None
        if self.choices["data"]:
            with self.blaming("data"):
                held, picked = self.shelf.table(self.choices["data"], self.choices.reading), self.picked
        if picked and picked.formula:
            with self.blaming("time" if picked.question_of_order else self.choices["blamed"] or "formula"):
                model = self.shelf.model(self.choices)
        facts: dict[str, Any] = {
            "held": held,
            "picked": picked,
            "facets": model and Facets(model),
            "limit": most_megabytes,
        }
        facts |= {"view": self, "choices": self.choices, "offered": offered, "reading_choices": CHOICES}
        facts |= {
            "say": catalogue("app"),
            "lang": language(),
            "kinds": catalogue("cli").table("columns.kind"),
        }
        return _templates().get_template("page.html").render(facts, named=NAMED, downloads=DOWNLOADS)

    @cached_property
    def picked(self) -> ModelChoices:
        return self.shelf.choices_for(self.choices)

    def sentence(self, text: object) -> str:
        return "\n".join(map(printable, for_the_page(self.shelf.without_folders(str(text))).split("\n")))

    @staticmethod
    def named_pairs(names: Iterable[str]) -> list[tuple[str, str]]:
        """The options of a list whose values are their own words."""
        return [(name, name) for name in names]

    @staticmethod
    def worded(topic: str, values: Iterable[str]) -> list[tuple[str, str]]:
        return [(value, catalogue("app")(f"{topic}.{value}")) for value in values]

    def more_times(self) -> list[tuple[str, str]]:
        """The times on offer beside single columns: those in parts, and the orders of the rows."""
        parts = (clock.time for clock in self.picked.chronology.in_parts)
        times = [(offered.BETWEEN_PARTS.join(time), ", ".join(time)) for time in parts]
        return [*times, *((order, str(offered.order_in_words(order))) for order in offered.DIRECTIONS)]

    def levels(self, held: HeldTable, name: str) -> Sequence[str]:
        """A column's levels for a list to choose from. Too many give none."""
        return levels if len(levels := held.levels(name)) <= MAX_LISTED_LEVELS else ()

    def questions(self, held: HeldTable) -> Iterable[list[Message]]:
        """The columns' faults. Those that one option answers for the whole file are asked together."""
        groups: dict[object, list[Message]] = {}
        for fault in filter(None, (column.fault for column in held.survey.columns)):
            groups.setdefault(fault.key if fault.key in QUESTIONS else fault, []).append(fault)
        return groups.values()

    def notes(self, held: HeldTable, facets: Facets) -> list[Note]:
        """The model's, without those on reading that stand beside the table already."""
        on_reading = [note for note in held.survey.notes if not note.is_warning]
        return [
            note for note in facets.notes(not self.picked.is_typed) if not is_among(note.text, on_reading)
        ]

    def question(self, message: Message) -> str:
        """What the reader asks, without the options for which the page has buttons."""
        return self.sentence(Message(QUESTIONS.get(message.key, message.key), **message.facts))

    def answers(self, questions: Sequence[Message], start: str) -> Iterator[tuple[str, dict[str, str]]]:
        """The ways to answer some questions of one kind: a label, and the choices that it makes.

        `start` is that of the names of their file's reading options.
        """
        say, first, scope = catalogue("app"), questions[0], "_all" * (len(questions) > 1)
        if first.key == "text.ask_code":
            for code in dict.fromkeys(str(question.facts["code"]) for question in questions):
                marks = f"{self.choices[f'{start}missing']} {code}".strip()
                yield say("answer.missing", code=code), {f"{start}missing": marks}
            yield say(f"answer.value{scope}", code=code), {f"{start}codes": "keep"}
        elif first.key == "text.twins":
            yield from ((say(f"answer.{way}{scope}"), {f"{start}levels": way}) for way in ("merge", "keep"))
        else:
            for part in (part for part in first.parts() if part.key == "text.option"):
                name, value = str(part.facts["name"]), str(ast.literal_eval(str(part.facts["value"])))
                yield f"{say(f'reading.{name}')}: {value}", {start + name: value}

    def picture(self, kind: str = "") -> str:
        """The address of a plot, which changes only with the model and the language."""
        return f"plot?{self.choices.of_the_model}&{urlencode({'lang': language(), 'kind': kind})}"

    def code(self) -> tuple[str, str]:
        file, call = self.shelf.file(self.choices["data"]), self.picked.call
        origin = file.name, file.is_example, self.choices.reading
        return call.python(*origin), call.command(*origin)

    def typed_prediction(self, facets: Facets) -> Remarked | None:
        """That for the values that were typed, once all are there."""
        texts = {name: self.choices[f"new:{name}"] for name in facets.inputs}
        if texts and all(texts.values()):
            with self.blaming("new"):
                return remarked(facets.prediction, texts)
        return None

    def first_predictions(self, facets: Facets) -> Remarked | None:
        """Those for the first rows of the second file."""
        with self.blaming("newfile"):
            table, remarks = self.shelf.predictions(self.choices)
            return Remarked(facets.glimpse(table), remarks)
        return None

    def second_sheets(self) -> Sequence[str]:
        with suppress(SumsqError):  # which the predictions report
            return self.shelf.sheets(self.choices["newfile"])
        return ()

    def validation(self) -> Remarked | None:
        with self.blaming("validation"):
            return self.shelf.validation(self.choices)
        return None

    def _kept(self) -> list[Model]:
        return [self.shelf.model(Choices.of(query)) for query in self.choices.all("kept")]

    def _style(self) -> str:
        return "apa" if self.choices["kept_style"] == "apa" else "econ"

    def comparison(self) -> Remarked | None:
        """The kept models side by side."""
        with self.blaming("kept"):
            return remarked(partial(sumsq.compare, style=self._style()), self._kept())
        return None

    def download(self, name: str, ending: str) -> bytes:
        """The content of a file that the public API writes."""
        writers: Mapping[str, Callable[[Path], object]] = {
            "table": lambda path: sumsq.compare(self.shelf.model(self.choices), style="apa").save(path),
            "comparison": lambda path: sumsq.compare(self._kept(), style=self._style()).save(path),
            "predictions": lambda path: self.shelf.predictions(
                self.choices, path.suffix != ".csv"
            ).table.save(path),
            "model": lambda path: self.shelf.model(self.choices).save(path),
            "workbook": lambda path: self.shelf.model(self.choices).report(path),
            "report": lambda path: self._drawn(lambda model: model.report(path)),
            "picture": lambda path: self._drawn(lambda model: model.plot(path=path)),
            "plot": lambda path: self._drawn(
                lambda model: model.plot(self.choices["kind"] or None, path=path, size=PLOT_INCHES)
            ),
        }
        with tempfile.TemporaryDirectory(dir=self.shelf.folder) as folder:
            writers[name](path := Path(folder, name + ending))
            return path.read_bytes()

    def _drawn(self, draw: Callable[[Model], object]) -> None:
        model = self.shelf.model(self.choices)
        with _drawing:
            draw(model)
