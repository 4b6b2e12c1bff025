"""The options of `sumsq fit` that choose an estimator."""

import argparse
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import sumsq
from sumsq.sources import Source

if TYPE_CHECKING:
    from sumsq.models.model import Model


def add_options(parser: argparse.ArgumentParser) -> None:
    pass


def fitted(args: argparse.Namespace, source: Source, options: Mapping[str, Any]) -> "Model":
    return sumsq.ols(args.formula, source, **options)
