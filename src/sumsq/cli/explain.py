"""`sumsq explain`: a least-squares fit, worked out step by step."""

import argparse
from typing import Any

import sumsq
from sumsq.cli import arguments, output, reading


def add_to(subparsers: Any) -> None:
    summary = "work out a fit step by step, and say what it means"
    parser = subparsers.add_parser("explain", help=summary, description=f"{summary.capitalize()}.")
    arguments.add_data(parser)
    add = parser.add_argument
    add("--lang", choices=("en", "ko"), default="en", help="English or Korean (en)")
    add(
        "--format", choices=("text", "markdown"), default="text", help="markdown has formulas in LaTeX (text)"
    )
    add("--level", type=output.level, default=0.95, help="of the confidence intervals (0.95)")
    arguments.add_errors(parser)
    reading.add_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    source = reading.source_from(args)
    with output.quietly():
        fit = sumsq.ols(args.formula, source, **arguments.errors(args, source))
    print(fit.explain(args.lang, format=args.format, level=args.level))
