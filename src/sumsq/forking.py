"""polars' threads do not survive a fork, and a child that calls polars waits for them for ever."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from sumsq.messages import SumsqError

WORKER = re.compile(r"polars-\d|rayon|async-exec|tokio")  # the names of the threads that polars gives work to

_started = _inherited = False


def _before_fork() -> None:
    """polars starts those threads at its first query. Only Linux shows them; elsewhere its import must do."""
    global _started
    _started = "polars" in sys.modules
    with suppress(OSError):
        if _started and not _inherited:
            _started = any(
                WORKER.match((task / "comm").read_text()) for task in Path("/proc/self/task").iterdir()
            )


def _after_fork() -> None:
    global _inherited
    _inherited = _started


if sys.platform != "win32":
    os.register_at_fork(before=_before_fork, after_in_child=_after_fork)


def polars_is_unsafe() -> bool:
    """Whether this process was forked after its parent had set polars to work."""
    return _inherited


def check_polars() -> None:
    """Call this before work that only polars can do."""
    if _inherited:
        raise SumsqError.of("sources.forked")
