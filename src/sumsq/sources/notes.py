"""Notes on how a file was read."""

from pathlib import PurePath

from sumsq.messages import Message, Text


def note(key: str, file: str, **facts: Text | int) -> Message:
    """A note about a file, which it names without its folder."""
    # Notes travel in reports and saved models, where a user's folders do not belong.
    return Message(key, file=PurePath(file).name, **facts)
