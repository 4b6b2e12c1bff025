"""Notes on how a file was read."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath

from sumsq.messages import Message, Text, listed


def note(key: str, file: str, **facts: Text | int) -> Message:
    """A note about a file, which it names without its folder."""
    # Notes travel in reports and saved models, where a user's folders do not belong.
    return Message(key, file=PurePath(file).name, **facts)


class ColumnNote(Message):
    """A `statement` that is true of each of some columns, which it lists as its fact `columns`."""

    __slots__ = ("names", "statement")

    def __init__(self, statement: Message, names: Sequence[str]) -> None:
        super().__init__(statement.key, **statement.facts, columns=listed(names))
        self.statement, self.names = statement, names


def narrowed(columns: Sequence[tuple[str, Sequence[Message]]]) -> tuple[Message, ...]:
    """The notes on a file and on just some columns. Each column comes with the notes of a wider pass."""
    names = defaultdict[Message, dict[str, None]](dict)  # by statement
    for name, notes in columns:
        for message in notes:
            if isinstance(message, ColumnNote) and name in message.names:
                names[message.statement][name] = None
    on_the_file = (
        message for _, notes in columns for message in notes if not isinstance(message, ColumnNote)
    )
    return *dict.fromkeys(on_the_file), *(ColumnNote(statement, list(of)) for statement, of in names.items())


def is_among(message: Message, notes: Sequence[Message]) -> bool:
    """Whether some notes say all that another one does."""
    if isinstance(message, ColumnNote):
        return message in narrowed([(name, notes) for name in message.names])
    return message in notes
