"""`sumsq update`: adds rows to a saved model."""

import argparse
from pathlib import Path
from typing import Any

import sumsq
from sumsq.cli import arguments, output, reading, targets
from sumsq.writing import MODEL, locked


def add_to(subparsers: Any) -> None:
    parser = subparsers.add_parser("update")
    arguments.add_model(parser)
    output.add_saving(parser)
    parser.add_argument("--repeat", action="store_true")
    parser.add_argument("--vcov", choices=("classical",))
    output.add_options(parser)
    reading.add_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    """Add the files' rows to a saved model, under a lock."""
    arguments.check_model_first("update", args)
    output.check(args)
    path = targets.expanded(args.model)
    if args.save is None:
        if not MODEL.holds(path):
            sumsq.load(path)  # which says what is wrong with it
        args.save = args.model
    targets.check(args)
    # From reading the model to replacing it, so that a second update starts from this one's result.
    with locked(Path(args.save)):
        old = sumsq.load(path)

        new = output.noted(lambda: old.update(reading.source_from(args), vcov=args.vcov, repeat=args.repeat))
        output.show_and_save(new, args, args.save)
