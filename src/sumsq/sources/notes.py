"""Notes on how a file was read."""

from collections.abc import Iterable, Sequence
from pathlib import PurePath

from sumsq.messages import Message, Text, listed


def note(key: str, file: str, **facts: Text | int) -> Message:
    """A note about a file, which it names without its folder."""
    # Notes travel in reports and saved models, where a user's folders do not belong.
    return Message(key, file=PurePath(file).name, **facts)


class ColumnNote(Message):
    """A remark that is true of each of some columns, which it lists as its fact `columns`."""

    __slots__ = ("names", "remark")

    def __init__(self, remark: Message, names: Sequence[str]) -> None:
        super().__init__(remark.key, **remark.facts, columns=listed(names))
        self.remark, self.names = remark, names


def narrowed(columns: Iterable[tuple[str, Sequence[Message]]]) -> tuple[Message, ...]:
    """The notes of a pass over just some columns. Each comes with those of a pass that read it, and more."""
    kept: dict[Message, dict[str, None] | None] = {}  # for a remark, the columns that it is true of
    for name, notes in columns:
        for message in notes:
            if isinstance(message, ColumnNote):
                own = {name: None} if name in message.names else {}
                kept[message.remark] = (kept.get(message.remark) or {}) | own
            else:
                kept[message] = None
    return tuple(
        message if names is None else ColumnNote(message, list(names))
        for message, names in kept.items()
        if names != {}
    )
