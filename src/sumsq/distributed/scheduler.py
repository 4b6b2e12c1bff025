"""Runs tasks through a Dask scheduler, and turns whatever goes wrong there into a clear error.

A fit reads its rows again when it is first printed, perhaps much later. So nothing stays connected: each
pass connects, and lets go when it is done.
"""

import asyncio
import pkgutil
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sumsq.messages import Message, SumsqError, Text, printable, quoted
from sumsq.version import VERSION

CONNECT_SECONDS = 5  # seconds that a scheduler has to answer
DESERTED_SECONDS = 30  # seconds that one may be without workers, unless the client is the user's own
POLL_SECONDS = 1  # seconds between looks at that


@dataclass(frozen=True, eq=False)
class Scheduler:
    """Where tasks run: on a cluster, or on Dask's threads here."""

    address: str | None  # None: Dask's threads in this process
    client: Any = None  # the user's own, which is used while it is open, and never closed

    @classmethod
    def of(cls, given: Any) -> "Scheduler":
        """The scheduler of an address, a client or a cluster; or else the one that Dask would use, if any."""
        if given is None and "distributed" not in sys.modules:
            return cls(None)
        try:
            import distributed
        except ImportError:
            raise SumsqError.of("dask.needs_dask") from None
        try:
            given = distributed.default_client() if given is None else given  # type: ignore[no-untyped-call]
        except ValueError:
            return cls(None)
        if isinstance(given, distributed.Client):
            if given.scheduler is None:
                raise SumsqError.of("dask.closed")
            return cls(given.scheduler.address, given)
        address = getattr(given, "scheduler_address", given)
        if not isinstance(address, str) or ":" not in address:
            raise SumsqError.of("dask.address", value=quoted(str(given)))
        return cls(address)

    def compute(self, task: Any, name_of: Callable[[Any], Text | None] = lambda key: None) -> Any:
        """The value of a delayed task. `name_of` says which part of the data a task's key is about."""
        try:
            if self.address is None:
                return task.compute(scheduler="threads")
            with self._connected() as client:
                return self._run(client, task)
        except SumsqError as error:
            raise error from None
        except CancelledError as error:
            raise SumsqError.of("dask.stopped", address=str(self.address)) from error
        except Exception as error:
            if name := name_of(getattr(error, "task", None)):  # as KilledWorker has
                raise SumsqError.of("dask.died", part=name) from error
            cause = printable(str(error).strip().partition("\n")[0][:300].rstrip("."))
            where = (
                "Dask" if self.address is None else Message("dask.cluster", address=printable(self.address))
            )
            raise SumsqError.of("dask.failed", where=where, type=type(error).__name__, cause=cause) from error

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        """Give a client for one pass: the user's own while it is open, or else a new one that is closed
        after.
        """
        import distributed

        if self.client is not None and self.client.status == "running":
            yield self.client
            return
        if self.client is not None and self.client.cluster is not None:
            raise SumsqError.of("dask.since_closed")
        with ThreadPoolExecutor(1) as aside:  # a notebook's thread has an event loop already
            if not aside.submit(asyncio.run, _answers(self.address)).result():
                raise SumsqError.of("dask.unreachable", address=printable(str(self.address)))
        with distributed.Client(self.address, timeout=CONNECT_SECONDS, set_as_default=False) as client:  # type: ignore[no-untyped-call]
            yield client

    def _run(self, client: Any, task: Any) -> Any:
        """Compute a task on a cluster, and give up if that stays without workers."""
        _check_versions(client)
        with warnings.catch_warnings():  # a fixed effect's levels make a large graph, but are sent just once
            warnings.filterwarnings("ignore", "Sending large graph")
            future = client.compute(task)
        seen = time.monotonic()
        try:
            while not _finishes(future):
                if client is self.client or client.nthreads():
                    seen = time.monotonic()
                elif time.monotonic() - seen > DESERTED_SECONDS:
                    raise SumsqError.of("dask.deserted", address=str(self.address))
            if future.status == "error":
                _check_versions(client)  # a worker may have joined since
            return future.result()
        finally:
            future.release()


async def _answers(address: str | None) -> bool:
    """Whether a Dask scheduler answers at an address.

    A client would wait for ever on a port that is silent.
    """
    from distributed import Security, rpc

    try:
        options = Security().get_connection_args("client")  # type: ignore[no-untyped-call]
        async with asyncio.timeout(CONNECT_SECONDS), rpc(address, connection_args=options) as peer:  # type: ignore[no-untyped-call]
            return bool((await peer.identity())["type"] == "Scheduler")
    except Exception:  # whatever else listens there, its answer can fail in any way
        return False


def _finishes(future: Any) -> bool:
    """Wait a moment for a future, and say whether it is done."""
    try:
        future.exception(timeout=POLL_SECONDS)
    except TimeoutError:
        return False
    return True


def _check_versions(client: Any) -> None:
    """Refuse a cluster on which any process has another version of sumsq, or none.

    The question is put through the standard library, so that a process without sumsq can answer it.
    """
    question: Sequence[Any] = pkgutil.resolve_name, "sumsq:__version__"
    try:
        of_scheduler = client.run_on_scheduler(*question)
    except (ImportError, AttributeError) as error:
        of_scheduler = error
    answers = client.run(*question, on_error="return")
    for who, answer in [
        (Message("dask.scheduler", address=client.scheduler.address), of_scheduler),
        *((Message("dask.worker", address=address), version) for address, version in answers.items()),
    ]:
        # Any other failure is that of a worker that is going away, and Dask gives its tasks to the rest.
        if isinstance(answer, str | ImportError | AttributeError):
            check_version(who, answer if isinstance(answer, str) else None, VERSION)


def check_version(who: Message, version: str | None, wanted: str) -> None:
    if version is None:
        raise SumsqError.of("dask.no_sumsq", who=who, wanted=wanted)
    if version != wanted:
        raise SumsqError.of("dask.other_version", who=who, found=printable(version), wanted=wanted)
