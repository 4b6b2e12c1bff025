"""The options that say how files are read, and the progress bar for a long pass over them."""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import fields
from typing import TYPE_CHECKING, TypeVar

from sumsq.sources import Batch, Request, Source, read
from sumsq.sources.kept import Kept, Relay
from sumsq.sources.options import CHOICES, Options

if TYPE_CHECKING:
    import polars as pl

PATIENCE = 1.0  # seconds that a pass may take before it shows a bar
# A command soon ends, so it can afford a larger copy than a fit in Python does, and parse text just once.
ROOM = 512 << 20

T = TypeVar("T")


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading files", "Each of these overrides a guess.").add_argument
    add("--sep", metavar="CHAR", help="what separates the cells: a character, tab or space")
    add("--encoding", metavar="NAME", help="for text that is not UTF-8, UTF-16, cp949 or cp1252")
    add("--sheet", metavar="NAME", help="a workbook's sheet, by name or by number from 1")
    add("--skip", type=int, metavar="N", help="rows above the table")
    add("--header", type=int, metavar="N", help="rows of column names; 0 names them col1, col2, …")
    add("--footer", type=int, metavar="N", help="rows below the table, not counting blank ones")
    add("--totals", choices=CHOICES["totals"], help="what to do with rows that look like totals")
    add("--decimal", choices=CHOICES["decimal"], metavar="MARK", help="the decimal mark: . or ,")
    add("--dates", choices=CHOICES["dates"], help="the order of day, month and year; none reads no dates")
    add(
        "--missing",
        action="append",
        metavar="MARK",
        help="a mark for missing, such as --missing=-999; repeatable",
    )


def source_from(args: argparse.Namespace) -> Source:
    source = read(args.files, **{field.name: getattr(args, field.name) for field in fields(Options)})
    return Kept(Watched(source) if sys.stderr.isatty() else source, ROOM)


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
        return pairs if sys.stdout.isatty() else self._shown(pairs, lambda pair: pair[0].n)

    def _shown(self, items: Iterator[T], rows_in: Callable[[T], int]) -> Iterator[T]:
        done, started = 0, time.monotonic()
        for item in items:
            yield item
            done += rows_in(item)
            if time.monotonic() - started > PATIENCE:
                break
        else:
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TimeRemainingColumn

        columns = ("Reading", BarColumn(), "{task.completed:,} rows", TimeRemainingColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task("", total=self.size, completed=done)
            for item in items:
                yield item
                done += rows_in(item)
                # The size is an estimate. Well past it, the bar only shows that work goes on.
                bar.tasks[0].total = max(self.size, done + 1) if done < 1.1 * self.size else None
                bar.update(task, completed=done)
