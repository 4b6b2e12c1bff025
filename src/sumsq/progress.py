"""A line on standard error that tells how far a long run has come. A short one shows nothing."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from sumsq.messages import Message

QUIET_SECONDS = 2.0
REDRAWN_SECONDS, LOGGED_SECONDS = 0.25, 10.0  # between two showings: on a screen, and in a file or a pipe
Item = TypeVar("Item")


def with_progress(items: Iterable[tuple[int, Item]], total: int) -> Iterator[Item]:
    """Pass on some items, each of which comes with the count of resamples that it stands for."""
    stream, started, done, width = sys.stderr, time.monotonic(), 0, 0
    is_screen = stream is not None and (stream.isatty() or "ipykernel" in type(stream).__module__)
    due = started + QUIET_SECONDS
    try:
        for count, item in items:
            yield item
            done += count
            if stream is not None and done < total and (now := time.monotonic()) >= due:
                left = round((now - started) * (total - done) / done)
                line = str(Message("bootstrap.progress", done=done, total=total, seconds=left))
                width, due = (
                    max(width, 2 * len(line)),
                    now + (REDRAWN_SECONDS if is_screen else LOGGED_SECONDS),
                )
                print(f"\r{line}   " if is_screen else f"{line}\n", end="", file=stream, flush=True)
    finally:
        if width and is_screen:
            print(f"\r{' ' * min(width, 79)}\r", end="", file=stream, flush=True)
