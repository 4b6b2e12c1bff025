"""The errors and warnings that carry a message to the user."""

import sys
import warnings
from collections.abc import Collection, Iterable
from itertools import takewhile
from types import FrameType
from typing import Any, NamedTuple, Self, TypeVar

from sumsq.messages.catalogue import LANGUAGES, choose
from sumsq.messages.message import Fact, Message, joined, listed
from sumsq.messages.terminal import quoted

Value = TypeVar("Value")


class SumsqError(ValueError):
    """Bad input. The message gives the cause, the place and the remedy."""

    def __init__(self, message: Message) -> None:
        super().__init__(str(message))
        self.message = message

    @classmethod
    def of(cls, key: str, /, **facts: Fact) -> Self:
        return cls(Message(key, **facts))

    def __reduce__(self) -> tuple[Any, ...]:
        """An error from a worker is worded anew, in the language of the process that receives it."""
        return type(self), (self.message,), vars(self)

    def _render_traceback_(self) -> list[str]:
        """What IPython shows: the lines of the user's own that led here, and the message."""
        import traceback

        frames = takewhile(lambda step: not _is_ours(step[0]), traceback.walk_tb(self.__traceback__))
        theirs = (step for step in frames if not step[0].f_globals.get("__name__", "").startswith("IPython"))
        lines = [
            f"→ {step.lineno}  {step.line}" for step in traceback.StackSummary.extract(theirs) if step.line
        ]
        return [*lines, f"{SumsqError.__name__}: {self}"]


class NotOffered(SumsqError, AttributeError):
    """Something that one kind of model has was asked of another."""


class SumsqWarning(UserWarning):
    """A result that differs from what was asked for: rows left out, an aliased term, no convergence."""


def _is_ours(frame: FrameType) -> bool:
    return bool(frame.f_globals.get("__name__", "").partition(".")[0] == "sumsq")


def warn(message: Message, category: type[Warning] = SumsqWarning) -> None:
    """A warning that points at the user's own line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and _is_ours(frame):
        frame, level = frame.f_back, level + 1
    warnings.warn(str(message), category, stacklevel=level)


def announce(notes: Iterable[Message]) -> None:
    """Some notes as one warning, if there are any."""
    if said := list(dict.fromkeys(notes)):
        more = [Message("common.more_notes", count=len(said) - 10)] if len(said) > 10 else []
        warn(joined(*said[:10], *more))


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise SumsqError.of("common.choice", option=option, value=quoted(str(value)), choices=listed(choices))


def check_language(lang: str | None) -> None:
    if lang is not None:
        check_choice("lang", lang, LANGUAGES)


def set_language(lang: str | None) -> None:
    """Write summaries, notes, warnings, errors, plots and reports in English ("en") or Korean ("ko").

    `None` goes back to the default: the environment variable SUMSQ_LANG, or else English. Term names, column
    names and JSON keys are the same in both languages.
    """
    check_language(lang)
    choose(lang)


class Unavailable(NamedTuple):
    """Stands in for a result that cannot be had, and says why."""

    why: Message


def available(value: "Value | Unavailable") -> Value:
    """The value; or if it is unavailable, an error that says why."""
    if isinstance(value, Unavailable):
        raise SumsqError(value.why)
    return value
