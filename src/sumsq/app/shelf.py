"""The files that the page may read, each read once, and the models that were last fitted to them."""

import os
import re
import secrets
import shutil
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path

import sumsq
from sumsq import examples
from sumsq.api.members import Model
from sumsq.api.page import Facets, HeldTable
from sumsq.app.calls import Call, Options
from sumsq.app.choices import DIRECTIONS, NEWEST_FIRST, Choices, ModelChoices, order_in_words
from sumsq.app.remarks import Remarked, remarked
from sumsq.messages import SumsqError, language

MAX_TABLES, MAX_MODELS = 3, 8  # that stay in memory
MAX_NAME = 60  # letters of an upload's name, which then fit any file system
NAMED = "named"  # the key of the file on the command line


@dataclass(frozen=True)
class DataFile:
    name: str  # for its user
    path: Path
    is_example: bool = False
    reading: threading.Lock = field(default_factory=threading.Lock, compare=False)


class Shelf:
    """A file is known by a key. No path ever comes from a browser."""

    def __init__(self, named: str | None) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="sumsq-app-"))
        self.examples = {
            name: DataFile(name, path, is_example=True) for name, path in examples.files().items()
        }
        self.files = self.examples | ({NAMED: DataFile(named, Path(named))} if named else {})
        self._tables, self._models = lru_cache(MAX_TABLES)(self._read), lru_cache(MAX_MODELS)(self._fitted)
        self.sheets = lru_cache(1)(self._sheets)
        self._predictions, self._validations = lru_cache(1)(self._predicted), lru_cache(1)(self._validated)

    def close(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def place_for(self, name: str) -> tuple[str, DataFile]:
        """A new key, and a place for an upload that keeps what is harmless of its name."""
        key, name = secrets.token_hex(8), re.split(r"[/\\]", name)[-1]
        (self.folder / key).mkdir()
        on_disk = re.sub(r"[^\w.()\- ]", "_", name[-MAX_NAME:]).strip(". ") or "data"
        return key, DataFile(name, self.folder / key / on_disk)

    def without_folders(self, text: str) -> str:
        """A sentence in which an upload goes by its name alone."""
        return re.sub(re.escape(f"{self.folder}{os.sep}") + r"\w+[/\\]", "", text)

    def file(self, key: str) -> DataFile:
        if key not in self.files:
            raise SumsqError.of("app.error.gone")
        return self.files[key]

    def table(self, key: str, reading: Options) -> HeldTable:
        with (file := self.file(key)).reading:  # so that two requests do not read it twice
            return self._tables(file, reading)

    @staticmethod
    def _read(file: DataFile, reading: Options) -> HeldTable:
        return HeldTable.of(sumsq.read(file.path, **dict(reading)))

    def _sheets(self, key: str) -> Sequence[str]:
        return sumsq.read(self.file(key).path).sheets

    def choices_for(self, choices: Choices) -> ModelChoices:
        return ModelChoices(choices, self.table(choices["data"], choices.reading).chronology)

    def model(self, choices: Choices) -> Model:
        picked = self.choices_for(choices)
        model = self._models(choices["data"], choices.reading, picked.call)
        if picked.time == NEWEST_FIRST and Facets(model).looks_back:
            raise SumsqError.of("app.error.looks_back")
        return model

    def _fitted(self, key: str, reading: Options, call: Call) -> Model:
        model = getattr(sumsq, call.function)(
            call.formula, self.table(key, reading).source, **dict(call.options)
        )
        if not isinstance(model, Model):
            raise SumsqError.of("app.error.several")
        return model

    def predictions(self, choices: Choices, as_text: bool = True) -> Remarked:
        """The rows of the second file, which is read as the model's own was, with their predictions."""
        reading = choices.of_the_second_file.reading
        model, picked = self.model(choices), self.choices_for(choices)
        if picked.time in DIRECTIONS and Facets(model).follows_rows:
            rows = self.table(choices["newfile"], reading).chronology
            if objection := picked.objection(picked.time, rows):
                raise SumsqError.of(
                    "app.error.second_order", order=order_in_words(picked.time), why=objection
                )
        return self._predictions(model, choices["newfile"], reading, as_text, language())

    def _predicted(self, model: Model, key: str, reading: Options, as_text: bool, _language: str) -> Remarked:
        return remarked(
            partial(Facets(model).predictions, as_text=as_text),
            sumsq.read(self.file(key).path, **dict(reading)),
        )

    def validation(self, choices: Choices) -> Remarked:
        return self._validations(self.model(choices), choices["groups"] or None, language())

    @staticmethod
    def _validated(model: Model, groups: str | None, _language: str) -> Remarked:
        return remarked(partial(Model.cross_validate, groups=groups), model)
