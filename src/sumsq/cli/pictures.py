"""The options of `sumsq fit` that draw a plot or write a report."""

import argparse
from typing import TYPE_CHECKING

from sumsq.sources import Source

if TYPE_CHECKING:
    from sumsq.models.model import Model


def add_options(parser: argparse.ArgumentParser) -> None:
    pass


def check(args: argparse.Namespace, source: Source) -> None:
    """Refuse a plot that does not suit the model, or a path that cannot be written, before any long work."""


def write(model: "Model", args: argparse.Namespace) -> None:
    pass
