"""`sumsq fit`: from files to a summary, and to whatever else is asked for."""

import argparse
from typing import Any

from sumsq.cli import objectives, output, pictures, reading


def add_to(subparsers: Any) -> None:
    summary = "fit a model to one or more files"
    parser = subparsers.add_parser("fit", help=summary, description=f"{summary.capitalize()}.")
    parser.add_argument("formula", metavar="FORMULA", help='such as "y ~ x + x^2 + region"')
    parser.add_argument("files", nargs="+", metavar="FILE", help="a table or a glob, or - for standard input")
    results = parser.add_argument_group("results")
    output.add_options(results)
    results.add_argument("--save", metavar="MODEL", help="write the model, for predict and update")
    pictures.add_options(parser)
    add = parser.add_argument_group("weights and standard errors").add_argument
    add("--weights", metavar="COL", help="inverse variances")
    add("--freq", metavar="COL", help="how many times each row counts")
    add("--vcov", metavar="KIND", help="classical (the default), HC0, HC1, HC2, HC3 or HAC")
    add("--lags", type=int, metavar="N", help="for --vcov HAC (Newey–West)")
    add("--cluster", action="append", metavar="COL", help="cluster the errors; twice for two ways")
    objectives.add_options(parser)
    add = parser.add_argument_group("large data").add_argument
    add(
        "--one-pass", action="store_true", help="read once, and leave out MAE and the checks of the residuals"
    )
    reading.add_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    if args.save:
        output.check_target(args.save, args.files)
    source = reading.source_from(args)
    pictures.check(args, source)
    if args.cluster and len(args.cluster) == 1 and source.find(args.cluster[0]) is None:
        args.cluster = args.cluster[0].split(",")
    options = {
        name: getattr(args, name) for name in ("weights", "freq", "vcov", "lags", "cluster", "one_pass")
    }
    with output.quietly():
        model = objectives.fitted(args, source, options)
    if args.save:
        model.save(args.save)
    pictures.write(model, args)
    output.show(model, args)
