"""`sumsq compile`: compiles all the kernels now, as for a container's image, and prints their folder."""

import argparse
from typing import Any

from sumsq.cli import streams


def add_to(subparsers: Any) -> None:
    subparsers.add_parser("compile").set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from sumsq.native.kernels import compile_all

    streams.write(f"{compile_all()}\n")
