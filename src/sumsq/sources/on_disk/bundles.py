"""A file that holds several tables, as a zip archive or R's workspace may. The formula picks one."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from sumsq.messages import Message, SumsqError, listed
from sumsq.sources.cached import Relay
from sumsq.sources.source import Source

MAX_MEMBERS = 50  # that are opened


class Bundle(Relay):
    """Several tables as one source. With no formula, it is the one member that has a column of values."""

    def __init__(self, file: str, members: Mapping[str, Callable[[], Source]], remedy: Message) -> None:
        """`remedy` says how the user can choose a member."""
        self._file, self._members, self._remedy = file, members, remedy

    @cached_property
    def _tables(self) -> dict[str, Source]:
        """The members that open as tables."""
        if len(self._members) > MAX_MEMBERS:
            raise self._undecided(list(self._members))
        tables = {}
        for name, opened in self._members.items():
            with suppress(SumsqError):  # a licence, or a picture
                tables[name] = opened()
        return tables

    @property
    def name(self) -> str:  # type: ignore[override]
        return self._file

    @cached_property
    def inner(self) -> Source:
        return self._only({name: table for name, table in self._tables.items() if _has_values(table)})

    def holding(self, names: Sequence[str]) -> Source:
        """The one member that has the most of the named columns."""
        if not names:
            return self
        tables = {name: table.holding(names) for name, table in self._tables.items()}
        counts = {name: sum(table.find(name) is not None for name in names) for name, table in tables.items()}
        best = {name: tables[name] for name, count in counts.items() if count == max(counts.values()) > 0}
        return self._only(best) if best else self.inner

    def _only(self, tables: Mapping[str, Source]) -> Source:
        if len(tables) != 1:
            raise self._undecided(list(tables or self._members))
        return next(iter(tables.values()))

    def _undecided(self, members: Sequence[str]) -> SumsqError:
        return SumsqError.of(
            "sources.which_member", file=self._file, members=listed(members), remedy=self._remedy
        )


def _has_values(table: Source) -> bool:
    """Whether a table has several rows, and a column of numbers or dates."""
    with suppress(SumsqError):
        return table.size > 1 and any(
            table.kind(name) != "category" and not table.is_empty(name) for name in table.names[:50]
        )
    return False
