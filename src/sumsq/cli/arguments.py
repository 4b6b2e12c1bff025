"""The arguments that `sumsq fit` and `sumsq explain` share: a formula, its files, weights and errors."""

import argparse
from typing import Any

from sumsq.sources import Source


def add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("formula", metavar="FORMULA", help='such as "y ~ x + x^2 + region"')
    parser.add_argument("files", nargs="+", metavar="FILE", help="a table or a glob, or - for standard input")


def add_errors(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("weights and standard errors").add_argument
    add("--weights", metavar="COL", help="inverse variances")
    add("--freq", metavar="COL", help="how many times each row counts")
    add("--vcov", metavar="KIND", help="classical (the default), HC0, HC1, HC2, HC3 or HAC")
    add("--lags", type=int, metavar="N", help="for --vcov HAC (Newey–West)")
    add("--cluster", action="append", metavar="COL", help="cluster the errors; twice for two ways")


def errors(args: argparse.Namespace, source: Source) -> dict[str, Any]:
    """Those options, as `ols` takes them."""
    cluster = args.cluster and columns_in(args.cluster, source)
    return {name: getattr(args, name) for name in ("weights", "freq", "vcov", "lags")} | {"cluster": cluster}


def columns_in(given: list[str], source: Source) -> list[str]:
    """A repeated option may also be given once, with commas, unless a column has just that name."""
    return given[0].split(",") if len(given) == 1 and source.find(given[0]) is None else given
