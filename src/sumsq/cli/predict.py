"""`sumsq predict`: the input's rows with a saved model's predictions, a batch at a time."""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sumsq
from sumsq.cli import arguments, output, reading, streams, targets
from sumsq.messages import SumsqError

if TYPE_CHECKING:
    import polars as pl


def add_to(subparsers: Any) -> None:
    parser = subparsers.add_parser("predict")
    arguments.add_model(parser)
    output.add_output(parser)
    parser.add_argument("--interval", choices=("prediction", "confidence"))
    output.add_level(parser)
    parser.add_argument("--weights", metavar="COL")
    parser.add_argument("--scale", choices=("model", "original"))
    parser.add_argument("--unseen", choices=("error", "nan"))
    parser.add_argument("--inverse", action="store_true")
    parser.add_argument("--replicates", type=arguments.whole, metavar="N")
    parser.add_argument("--bom", action="store_true")
    reading.add_options(parser)
    parser.set_defaults(run=run)


def check(args: argparse.Namespace) -> None:
    """Refuse options that do not go together, and targets that cannot be written."""
    arguments.check_model_first("predict", args)
    if args.inverse:
        for option in ("interval", "unseen"):
            if getattr(args, option) is not None:
                raise SumsqError.of("inference.inverse_alone", option=f"--{option}")
    elif args.replicates is not None:
        raise SumsqError.of("cli.belongs", option="--replicates", owners="--inverse")
    elif args.level is not None and args.interval is None:
        raise SumsqError.of("cli.needs_interval")
    elif args.weights is not None and args.interval != "prediction":
        raise SumsqError.of("cli.needs_prediction_interval")
    if args.bom and targets.is_document(args.output):
        raise SumsqError.of("tables.error.only_csv", option="--bom")
    targets.check(args)


def run(args: argparse.Namespace) -> None:
    from sumsq.api.batches import gathered_table, inversions, predictions

    check(args)
    model = sumsq.load(targets.expanded(args.model))
    source = reading.source_from(args)
    level = output.level(args)
    if args.inverse:
        replicates = 1 if args.replicates is None else args.replicates
        job = inversions(model, source, level, replicates, args.weights, args.scale)
    else:
        scale, unseen = args.scale or "model", args.unseen or "error"
        job = predictions(model, source, args.interval, level, args.weights, scale, unseen)
    if targets.is_document(args.output):
        path, kind = targets.expanded(args.output), "inverse" if args.inverse else "prediction"
        frames = while_they_fit(path, job.frames(streams.tell, as_text=True))
        gathered_table(kind, frames, level).save(path)
    else:
        with output.table_writer(args.output, args.bom) as write:
            for frame in job.frames(streams.tell):
                write(frame)


def while_they_fit(path: Path, frames: Iterable["pl.DataFrame"]) -> Iterator["pl.DataFrame"]:
    """The frames, until they have more rows than a document of that kind can take."""
    from sumsq.present.tables.saving import check_length

    rows = 0
    for frame in frames:
        check_length(path, rows := rows + len(frame))
        yield frame
