"""Map and add, on threads. The kernel and NumPy let go of the interpreter lock while they work."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from contextvars import copy_context
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

from sumsq.additive import Total, added
from sumsq.messages import SumsqError, quoted

MAX_ROWS = 1 << 22  # in a batch
MIN_CELLS = 1 << 17  # that repay a thread


Item = TypeVar("Item")
Result = TypeVar("Result")


def threads() -> int:
    """SUMSQ_THREADS, or else the cores that this process may use."""
    asked = os.environ.get("SUMSQ_THREADS")
    if not asked:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return min(cores, cpu_quota() or cores)
    if not asked.isdecimal() or not int(asked):
        raise SumsqError.of("cli.threads", value=quoted(asked))
    return int(asked)


@cache
def cpu_quota(root: Path = Path("/")) -> int | None:
    """The cores' worth of time that Linux's control groups allow, as under `docker --cpus`, rounded up.

    The tightest limit counts, from the process's own group up to the top. A container may see only the top.
    """
    try:
        lines = (root / "proc/self/cgroup").read_text(errors="surrogateescape").splitlines()
    except OSError:
        return None
    limits = []
    for line in lines:
        _, controllers, group = line.split(":", 2)
        if not controllers:  # version 2
            mount, names = root / "sys/fs/cgroup", ["cpu.max"]
        elif "cpu" in controllers.split(","):
            mount, names = root / "sys/fs/cgroup/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        own_group = Path(group.lstrip("/"))
        for folder in (own_group, *own_group.parents):
            with suppress(OSError, ValueError):  # no such group here, or a quota of "max"
                quota, period = map(int, " ".join((mount / folder / n).read_text() for n in names).split())
                if quota > 0:
                    limits.append(-(-quota // period))
    return min(limits, default=None)


def batch_rows(size: int, width: int, cells: int) -> int:
    """Rows in a batch of about `cells` numbers, such that every thread gets the same share of the table."""
    # Each batch of a wide table costs a matrix of big integers, so its rows must not become too few.
    most = min(cells // min(width, 128), MAX_ROWS)
    if size * width <= MIN_CELLS:
        return most
    share = min(threads(), size * width // MIN_CELLS)
    count = share * -(-size // (most * share))
    return -(-size // count)


def mapped(job: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """job(item) for each item, in order. Only one item waits for a thread, so memory stays bounded.

    A job runs in the caller's context, and so speaks its language.
    """
    rest = iter(items)
    first = list(islice(rest, 2))
    if len(first) < 2 or (count := threads()) == 1:
        yield from map(job, chain(first, rest))
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    pool, running = ThreadPoolExecutor(count, "sumsq"), deque[Future[Result]]()
    try:
        while first:
            running.append(pool.submit(copy_context().run, job, first.pop(0)))
        for item in rest:
            running.append(pool.submit(copy_context().run, job, item))
            if len(running) > count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def total(job: Callable[[Item], Total | None], items: Iterable[Item]) -> Total | None:
    """Run a job on each item, on threads, and add the results in order."""
    return added(mapped(job, items))
