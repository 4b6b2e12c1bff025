"""What a tab shows, as markup, and the files that it can download."""

import ast
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2

import sumsq
from sumsq.api.frames import Table
from sumsq.api.members import Model
from sumsq.api.page import Facets, HeldTable, as_given
from sumsq.app import choices as offered
from sumsq.app.choices import Choices, ModelChoices
from sumsq.app.shelf import NAMED, Shelf
from sumsq.messages import Message, SumsqError, catalogue, language, printable, quoted
from sumsq.sources.options import CHOICES

PREVIEW_ROWS, MAX_LISTED_LEVELS = 6, 200
QUESTIONS = {"text.ask_code": "app.question.code", "text.twins": "app.question.twins"}
PLOT_INCHES = 6.0, 4.4
DOWNLOADS = {"table": ".docx", "workbook": ".xlsx", "report": ".html", "picture": ".png", "model": ".json"}

heard: ContextVar[list[str] | None] = ContextVar("warnings", default=None)  # those of the request at hand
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
            with self.blaming(self.choices["blamed"] or "formula"):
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
        return "\n".join(map(printable, self.shelf.without_folders(str(text)).split("\n")))

    @staticmethod
    def named_pairs(names: Iterable[str]) -> list[tuple[str, str]]:
        """The options of a list whose values are their own words."""
        return [(name, name) for name in names]

    @staticmethod
    def worded(topic: str, values: Iterable[str]) -> list[tuple[str, str]]:
        return [(value, catalogue("app")(f"{topic}.{value}")) for value in values]

    def preview(self, held: HeldTable) -> str:
        return as_given(held.frame.head(PREVIEW_ROWS)).html() if held.frame.width else ""

    def levels(self, held: HeldTable, name: str) -> list[str]:
        """A column's levels for a list to choose from. Too many give none."""
        values = held.frame[name].drop_nulls().unique() if name in held.frame.columns else ()
        return list(map(str, values.sort())) if 0 < len(values) <= MAX_LISTED_LEVELS else []  # type: ignore[union-attr]

    def question(self, message: Message) -> str:
        """What the reader asks, without the options for which the page has buttons."""
        return self.sentence(Message(QUESTIONS.get(message.key, message.key), **message.facts))

    def answers(self, question: Message) -> Iterator[tuple[str, dict[str, str]]]:
        """The ways to answer something that the reader asks: a label, and the choices that it makes."""
        say = catalogue("app")
        for part in question.parts():
            if part.key == "text.ask_code":
                code = str(part.facts["code"])
                yield (
                    say("answer.missing", code=code),
                    {"missing": f"{self.choices['missing']} {code}".strip()},
                )
                yield say("answer.value", code=code), {"codes": "keep"}
            elif part.key == "text.twins":
                yield from ((say(f"reading.levels_{way}"), {"levels": way}) for way in ("merge", "keep"))
                return
            elif part.key == "text.option":
                name, value = str(part.facts["name"]), str(ast.literal_eval(str(part.facts["value"])))
                yield f"{say(f'reading.{name}')}: {value}", {name: value}

    def picture(self, kind: str = "") -> str:
        """The address of a plot, which changes only with the model and the language."""
        return f"plot?{self.choices.of_the_model}&{urlencode({'lang': language(), 'kind': kind})}"

    def code(self) -> tuple[str, str]:
        file, call = self.shelf.file(self.choices["data"]), self.picked.call
        origin = file.name, file.is_example, self.choices.reading
        return call.python(*origin), call.command(*origin)

    def typed_prediction(self, facets: Facets) -> str:
        """A table for the values that were typed, once all are there."""
        texts = {name: self.choices[f"new:{name}"] for name in facets.inputs}
        if all(texts.values()):
            with self.blaming("new"):
                return facets.predictions(
                    {name: [self._typed(name, text)] for name, text in texts.items()}
                ).html()
        return ""

    def _typed(self, name: str, text: str) -> Any:
        kind = self.picked.columns[name].kind if name in self.picked.columns else "number"
        try:
            return (
                text
                if kind == "category"
                else datetime.fromisoformat(text)
                if kind == "date"
                else float(text)
            )
        except ValueError:
            raise SumsqError.of("app.error.typed", text=quoted(text), name=quoted(name)) from None

    def file_predictions(self) -> Table:
        """The rows of the second file with their predictions. It has the first's answers to questions."""
        answers = tuple(
            option for option in self.choices.reading if option[0] in ("missing", "codes", "levels")
        )
        held = self.shelf.table(self.choices["newfile"], answers)
        facets = Facets(self.shelf.model(self.choices))
        for column in held.survey.columns:
            if column.fault and column.name in facets.inputs:
                raise SumsqError(column.fault)
        return as_given(held.frame, facets.predictions(held.frame))

    def first_predictions(self) -> str:
        with self.blaming("newfile"):
            return self.file_predictions().head(PREVIEW_ROWS).html()  # type: ignore[attr-defined,no-any-return]
        return ""

    def _kept(self) -> list[Model]:
        return [self.shelf.model(Choices.of(query)) for query in self.choices.all("kept")]

    def _style(self) -> str:
        return "apa" if self.choices["kept_style"] == "apa" else "econ"

    def comparison(self) -> tuple[str, list[str]]:
        """The kept models side by side, and what their author should know."""
        remarks: list[str] = []
        with self.blaming("kept"):
            models = self._kept()
            heard.set(remarks)
            return sumsq.compare(models, style=self._style()).html(), remarks
        return "", remarks

    def download(self, name: str, ending: str) -> bytes:
        """The content of a file that the public API writes."""
        writers: Mapping[str, Callable[[Path], object]] = {
            "table": lambda path: sumsq.compare(self.shelf.model(self.choices), style="apa").save(path),
            "comparison": lambda path: sumsq.compare(self._kept(), style=self._style()).save(path),
            "predictions": lambda path: self.file_predictions().save(path),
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
