"""Python's warnings belong to the process. Here each goes to the request whose work gave it."""

import warnings
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple

from sumsq.messages import SumsqWarning

_remarks: ContextVar[list[str] | None] = ContextVar("remarks", default=None)


class Remarked(NamedTuple):
    """A table, and the warnings that came as it was made."""

    table: Any
    remarks: list[str]


def remarked(make: Callable[[Any], Any], given: Any) -> Remarked:
    token = _remarks.set(remarks := list[str]())
    try:
        return Remarked(make(given), list(dict.fromkeys(remarks)))
    finally:
        _remarks.reset(token)


def take_warnings() -> None:
    """Keep warnings off the terminal. Those of a fit need no request, since they are among its notes."""

    def take(message: Warning | str, category: type[Warning], *_: Any) -> None:
        if issubclass(category, SumsqWarning) and (remarks := _remarks.get()) is not None:
            remarks.append(str(message))

    warnings.simplefilter("always", SumsqWarning)
    warnings.showwarning = take  # type: ignore[assignment]
