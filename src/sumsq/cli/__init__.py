"""The `sumsq` command: arguments in, results to standard output, everything else to standard error."""

import argparse
import atexit
import gc
import sys
import warnings
from collections.abc import Sequence

import sumsq
from sumsq.cli import parsing, streams
from sumsq.cli.arguments import as_text
from sumsq.messages import Message, SumsqError, SumsqWarning, speaking

PATHS = ("file", "files", "model", "models", "test", "save", "plot", "report", "output")


def parser() -> argparse.ArgumentParser:
    from sumsq.cli import app, columns, compare, compile, example, explain, fit, predict, questions, update

    top = parsing.CommandParser(prog="sumsq")
    top.add_argument("--version", action="version", version=f"sumsq {sumsq.__version__}")
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True, prog="sumsq")
    for command in (app, fit, explain, predict, questions, update, compare, columns, example, compile):
        command.add_to(commands)
    return top


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    if arguments is None:
        # The process is ours. Searching all that imports made for garbage would take a tenth of a short run.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    words = sys.argv[1:] if arguments is None else arguments
    streams.prepare()
    with speaking(parsing.language_in(words)):
        try:
            run(words)
        except SumsqError as error:
            streams.tell(error.message)
            return 2
        except KeyboardInterrupt:
            streams.tell(Message("cli.interrupted"))
            return 130
        except streams.ReaderGone:
            return 141
    return 0


def run(words: Sequence[str]) -> None:
    with parsing.translated():
        args = parser().parse_args(parsing.with_optional_values(words))
    vars(args).update({name: as_text(value) for name, value in vars(args).items() if name not in PATHS})
    with warnings.catch_warnings():
        warnings.simplefilter("always", SumsqWarning)
        warnings.showwarning = lambda message, *_: streams.tell(str(message))
        args.run(args)
