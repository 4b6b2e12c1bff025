"""`sumsq predict`: the input's rows with a saved model's predictions, a batch at a time."""

import argparse
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import sumsq
from sumsq.cli import arguments, output, reading, streams, targets
from sumsq.messages import Message, SumsqError
from sumsq.sources import Batch, Request, Source

if TYPE_CHECKING:
    import polars as pl

ROWS = 1 << 16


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
    from sumsq.api.batches import inversions, predictions

    check(args)
    model = sumsq.load(targets.expanded(args.model))
    source = reading.source_from(args)
    level = output.level(args)
    if args.inverse:
        replicates = 1 if args.replicates is None else args.replicates
        job = inversions(model, source, level, replicates, args.weights, args.scale)
        stream(*job, "inference.warning.uninverted", args)
    else:
        scale, unseen = args.scale or "model", args.unseen or "error"
        job = predictions(model, source, args.interval, level, args.weights, scale, unseen)
        stream(*job, "cli.warning.unseen" if unseen == "nan" else "cli.warning.unpredicted", args)


def stream(
    source: Source,
    request: Request,
    job: Callable[[Batch], dict[str, Any]],
    clocks: Mapping[str, str | None],
    gaps: str,
    args: argparse.Namespace,
) -> None:
    """Write each row with the job's columns after its own. `gaps` is the key of the note on empty ones."""
    import polars as pl

    from sumsq.api.typed_columns import frame_of
    from sumsq.sources.names import distinct

    told, rows, unpredicted = set[Message](), 0, 0
    is_document = targets.is_document(args.output)
    with document_writer(args) if is_document else output.table_writer(args.output, args.bom) as write:
        for batch, cells in source.with_cells(request, ROWS):
            answers = job(batch)
            names = distinct([*cells.columns, *answers])[cells.width :]
            columns = frame_of(answers, clocks).rename(dict(zip(answers, names, strict=True))).get_columns()
            for note in batch.notes:  # before the rows, whose reader may not wait for the end
                if note not in told:
                    told.add(note)
                    streams.tell(note)
            as_given = cells.cast({pl.Float64: pl.String, pl.Float32: pl.String}) if is_document else cells
            write(as_given.hstack(columns))
            rows, unpredicted = rows + batch.n, unpredicted + columns[0].null_count()
        if not rows:
            raise SumsqError.of("cli.no_rows", source=source.name)
    if unpredicted:
        streams.tell(Message(gaps, count=unpredicted))


@contextmanager
def document_writer(args: argparse.Namespace) -> Iterator[Callable[["pl.DataFrame"], None]]:
    """As `output.table_writer`, for a format that is written whole and that tells numbers from text."""
    import polars as pl

    from sumsq.api.tables import titled
    from sumsq.present.tables.saving import check_length

    path, parts = targets.expanded(args.output), list[pl.DataFrame]()

    def gather(part: pl.DataFrame) -> None:
        parts.append(part)
        check_length(path, sum(map(len, parts)))

    yield gather
    frame = pl.concat(parts)
    cells = tuple(column.name for column in frame.iter_columns() if column.dtype == pl.String)
    kind = "inverse" if args.inverse else "prediction"
    titled(kind, frame, keys=cells, level=output.level(args)).save(path)
