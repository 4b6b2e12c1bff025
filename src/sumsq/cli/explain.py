"""`sumsq explain`: a least-squares fit, worked out step by step."""

import argparse
from typing import Any

import sumsq
from sumsq.cli import output, reading
from sumsq.cli.fit import columns_in


def add_to(subparsers: Any) -> None:
    summary = "work out a fit step by step, and say what it means"
    parser = subparsers.add_parser("explain", help=summary, description=f"{summary.capitalize()}.")
    add = parser.add_argument
    add("formula", metavar="FORMULA", help='such as "y ~ x"')
    add("files", nargs="+", metavar="FILE", help="a table or a glob, or - for standard input")
    add("--lang", choices=("en", "ko"), default="en", help="English or Korean (en)")
    add(
        "--format", choices=("text", "markdown"), default="text", help="markdown has formulas in LaTeX (text)"
    )
    add("--level", type=output.level, default=0.95, help="of the confidence intervals (0.95)")
    add("--weights", metavar="COL", help="inverse variances")
    add("--freq", metavar="COL", help="how many times each row counts")
    add("--vcov", metavar="KIND", help="classical (the default), HC0, HC1, HC2, HC3 or HAC")
    add("--lags", type=int, metavar="N", help="for --vcov HAC (Newey–West)")
    add("--cluster", action="append", metavar="COL", help="cluster the errors; twice for two ways")
    reading.add_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    source = reading.source_from(args)
    args.cluster = args.cluster and columns_in(args.cluster, source)
    options = {name: getattr(args, name) for name in ("weights", "freq", "vcov", "lags", "cluster")}
    with output.quietly():
        fit = sumsq.ols(args.formula, source, **options)
    print(fit.explain(args.lang, format=args.format, level=args.level))
