"""What the commands write: a result as text or JSON, and a table as CSV or in the format of its file."""

import argparse
import json
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from sumsq import writing
from sumsq.api.command import fits_of, has_effects
from sumsq.cli import streams, targets
from sumsq.messages import Message, SumsqError, Text, printable
from sumsq.present.escaping import BOM
from sumsq.present.tables.delimited import as_csv

if TYPE_CHECKING:
    import polars as pl

    from sumsq.api.frames import Table
    from sumsq.api.members import Model


M = TypeVar("M", bound="Model")


def add_output(parser: Any) -> None:
    parser.add_argument("-o", "--output", metavar="FILE")


def add_level(parser: Any) -> None:
    parser.add_argument("--level", type=share)


def add_options(parser: Any) -> None:
    """Add the options of a command that prints a fit."""
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--csv", action="store_true")
    parser.add_argument("--no-fold", action="store_true")
    parser.add_argument("--beta", action="store_true", default=None)
    parser.add_argument("--vif", action="store_true", default=None)
    add_output(parser)
    add_level(parser)


def extras(args: argparse.Namespace) -> dict[str, Any]:
    return {"beta": bool(args.beta), "vif": bool(args.vif)}


def share(text: str) -> float:
    with suppress(ValueError):
        if 0.5 <= float(text) < 1:
            return float(text)
    raise argparse.ArgumentTypeError(str(Message("cli.level")))


def level(args: argparse.Namespace) -> float:
    return 0.95 if args.level is None else float(args.level)


def add_saving(parser: Any) -> None:
    parser.add_argument("--save", metavar="MODEL")
    parser.add_argument("--singletons", action="store_true")


def check(args: argparse.Namespace) -> None:
    """Refuse options for the output that contradict each other."""
    if args.json and (args.csv or args.output == "-"):
        raise SumsqError.of("cli.json_and_csv")
    if args.csv and targets.is_document(args.output):
        raise SumsqError.of("cli.csv_and_document", path=printable(args.output))
    if getattr(args, "no_fold", False) and (args.json or args.csv or args.output == "-"):
        raise SumsqError.of("cli.nothing_folded")


def notes_of(model: "Model") -> list[str]:
    return list(dict.fromkeys(note for fit in fits_of(model) for note in fit.notes))


def noted(fitting: Callable[[], M]) -> M:
    """Fit, and pass on only those warnings that the notes will not repeat."""
    with warnings.catch_warnings(record=True) as caught:
        model = fitting()
    for text in (str(warning.message) for warning in caught):
        if not any(note in text for note in notes_of(model)):
            streams.tell(text)
    return model


def show(
    args: argparse.Namespace,
    *,
    table: Callable[[], "Table"],
    text: Callable[[], str],
    notes: Callable[[], Iterable[Text]],
    document: Callable[[], Any] | None = None,
) -> None:
    """Show a result in the forms that were asked for.

    CSV has no room for notes, so they go to standard error.
    """
    only_table = getattr(args, "csv", False) or args.output == "-"
    if only_table:
        for note in notes():
            streams.tell(note)
    if targets.is_document(args.output):
        table().save(targets.expanded(args.output))
    elif only_table or args.output is not None:
        with table_writer(args.output) as write:
            write(table())
    if document and args.json:
        as_is = json.dumps(document(), ensure_ascii=not streams.is_utf8(), allow_nan=False)
        escaped = (
            as_is
            if as_is.isprintable()
            else "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in as_is)
        )
        streams.write(escaped + "\n")
    elif not only_table:
        streams.write(text() + "\n")


def show_model(model: "Model", args: argparse.Namespace) -> None:
    confidence = level(args)
    show(
        args,
        table=lambda: model.tidy(confidence, **extras(args)),
        text=lambda: model.summary(confidence, fold=not args.no_fold, **extras(args)),
        notes=lambda: notes_of(model),
        document=lambda: model.to_dict(confidence, **extras(args)),
    )


def show_and_save(
    model: "Model", args: argparse.Namespace, path: str | None, showing: Callable[[], None] | None = None
) -> None:
    """Show a model and then save it.

    Saving comes last, so the command fails only if the file is as it was.
    """
    if args.singletons and not has_effects(model):
        raise SumsqError.of("cli.needs_effect")
    try:
        showing() if showing else show_model(model, args)
    except streams.ReaderGone:
        if path is None:  # `| head` hides the exit status, so it must not cost the model
            raise
    if path is not None:
        model.save(path, **{"singletons": True} if args.singletons else {})


@contextmanager
def table_writer(path: str | None, bom: bool = False) -> Iterator[Callable[["pl.DataFrame"], None]]:
    """A function that takes a table's rows, some at a time, as CSV to a file or else to standard output."""
    first = True

    def csv(table: "pl.DataFrame", on_screen: bool) -> str:
        nonlocal first
        text, first = as_csv(table, header=first), False
        return "\n".join(map(printable, text.split("\n"))) if on_screen else text

    def printing(table: "pl.DataFrame") -> None:
        if first and bom:
            streams.start_with_bom()
        streams.write_exactly(csv(table, streams.is_terminal(sys.stdout)))

    def saving(table: "pl.DataFrame") -> None:
        file.write(csv(table, file.isatty()).encode())

    if path is None or path == "-":
        yield printing
        return
    with writing.replacing(Path(path), writing.TABLE) as file:
        file.write(BOM)
        yield saving
