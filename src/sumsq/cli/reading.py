"""The options that say how files are read, and the progress bar for a long pass over them."""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import fields
from typing import TYPE_CHECKING, TypeVar

from sumsq.api.command import opened
from sumsq.cli.arguments import whole
from sumsq.cli.streams import is_terminal
from sumsq.messages import catalogue
from sumsq.sources import Batch, Request, Source, read
from sumsq.sources.cached import Cached, Relay
from sumsq.sources.options import CHOICES, ReadOptions

if TYPE_CHECKING:
    import polars as pl

QUIET_SECONDS = 1.0  # seconds that a pass may take before it shows a bar
# A command soon ends, so it can afford a larger copy than a fit in Python does, and parse text just once.
CACHE_BYTES = 512 << 20

T = TypeVar("T")


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading").add_argument
    add("--sep", metavar="CHAR")
    add("--encoding", metavar="NAME")
    add("--sheet", metavar="NAME")
    add("--skip", type=whole, metavar="N")
    add("--header", type=whole, metavar="N")
    add("--footer", type=whole, metavar="N")
    add("--totals", choices=CHOICES["totals"])
    add("--decimal", choices=CHOICES["decimal"], metavar="MARK")
    add("--dates", choices=CHOICES["dates"])
    add("--missing", action="append", metavar="MARK")
    add("--codes", choices=CHOICES["codes"])
    add("--levels", choices=CHOICES["levels"])


def source_from(args: argparse.Namespace) -> Source:
    """The command's files, read here or on the workers of any scheduler."""
    options = {field.name: getattr(args, field.name) for field in fields(ReadOptions)}
    if getattr(args, "scheduler", None) is not None:
        return opened(args.files, args.scheduler, **options)
    source = read(args.files, **options)
    return Cached(Watched(source) if is_terminal(sys.stderr) else source, CACHE_BYTES)


class Watched(Relay):
    """Shows on standard error how far each long pass has come."""

    def __init__(self, inner: Source) -> None:
        self._inner = inner

    @property
    def inner(self) -> Source:
        return self._inner

    def batches(self, request: Request, rows: int) -> Iterator[Batch]:
        return self._shown(super().batches(request, rows), lambda batch: batch.n)

    def with_cells(self, request: Request, rows: int) -> Iterator[tuple[Batch, "pl.DataFrame"]]:
        pairs = super().with_cells(request, rows)
        # Rows that scroll by on the terminal show the progress themselves.
        return pairs if is_terminal(sys.stdout) else self._shown(pairs, lambda pair: pair[0].n)

    def _shown(self, items: Iterator[T], rows_in: Callable[[T], int]) -> Iterator[T]:
        """Pass some batches on, and show a progress bar once that has taken a while."""
        done, started = 0, time.monotonic()
        for item in items:
            yield item
            done += rows_in(item)
            if time.monotonic() - started > QUIET_SECONDS:
                break
        else:
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TimeRemainingColumn

        say = catalogue("cli")
        count = say("progress.rows", count="{task.completed:,}")
        columns = (say("progress.reading"), BarColumn(), count, TimeRemainingColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task("", total=self.size, completed=done)
            for item in items:
                yield item
                done += rows_in(item)
                # The size is an estimate. Well past it, the bar only shows that work goes on.
                bar.tasks[0].total = max(self.size, done + 1) if done < 1.1 * self.size else None
                bar.update(task, completed=done)
