"""`sumsq explain`: a fit, worked out step by step."""

import argparse
from typing import Any

from sumsq.cli import arguments, objectives, output, reading, streams


def add_to(subparsers: Any) -> None:
    parser = subparsers.add_parser("explain")
    arguments.add_data(parser)
    parser.add_argument("--format", choices=("text", "markdown"))
    parser.add_argument("--parts", action="extend", type=lambda text: text.split(","), metavar="STEP,STEP")
    parser.add_argument("--blank", action="store_true")
    output.add_level(parser)
    arguments.add_errors(parser)
    objectives.add_options(parser)
    reading.add_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    arguments.check_formula_first("explain", args)
    objectives.check(args)
    source = reading.source_from(args)
    fit = output.noted(lambda: objectives.fitted(args, source, arguments.model_options(args, source)))
    options: dict[str, Any] = {"level": output.level(args), "parts": args.parts, "blank": args.blank}
    streams.write(fit.explain(format=args.format or "text", **options) + "\n")
