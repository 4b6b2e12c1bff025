"""The arguments that commands share: a formula or a model with its files, weights and errors."""

import argparse
import os
from collections.abc import Callable
from typing import Any, cast

from sumsq.api.command import ModelOptions
from sumsq.cli.targets import expanded
from sumsq.messages import Message, SumsqError, printable, quoted
from sumsq.sources import Source
from sumsq.writing import MODEL


def add_files(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE")


def add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("formula", metavar="FORMULA")
    add_files(parser)
    add_sample(parser)


def add_sample(parser: argparse.ArgumentParser) -> None:
    """The options that say which rows a formula is fitted to."""
    parser.add_argument("--subset", metavar="CONDITION")
    parser.add_argument("--time", action="append", metavar="COL")
    parser.add_argument("--panel", metavar="COL")


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    add_files(parser)


def add_errors(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("errors").add_argument
    add("--weights", metavar="COL")
    add("--sigma", metavar="COL")
    add("--sigma-scale", choices=("original", "model"))
    add("--freq", metavar="COL")
    add("--vcov", metavar="KIND")
    add("--lags", type=whole, metavar="N")
    add("--cluster", action="append", metavar="COL")


def _converter(convert: Callable[[str], Any], key: str) -> Callable[[str], Any]:
    """Wrap a conversion so that argparse shows our own message when it fails."""

    def converted(text: str) -> Any:
        try:
            return convert(text)
        except ValueError:
            raise argparse.ArgumentTypeError(str(Message(key, text=quoted(text)))) from None

    return converted


whole = _converter(int, "cli.not_whole")
number = _converter(float, "cli.not_number")
numbers = _converter(lambda text: list(map(float, text.split(","))), "cli.not_numbers")


def as_text(value: Any) -> Any:
    """Decode an argument.

    In an ASCII locale Python hands other letters over as escaped bytes, which suit only paths.
    """
    if isinstance(value, list):
        return list(map(as_text, value))
    if isinstance(value, str):
        return value.encode(errors="surrogateescape").decode(errors="replace")
    return value


def flag(name: str) -> str:
    """An option as the command spells it."""
    return "--no-standardize" if name == "standardize" else f"--{name.replace('_', '-')}"


def is_formula(word: str) -> bool:
    return "~" in word[1:] and not os.path.exists(expanded(word))  # noqa: PTH110 - Path's own may fail


def check_formula_first(command: str, args: argparse.Namespace) -> None:
    """Recognise `sumsq fit data.csv "y ~ x"`."""
    if not is_formula(args.formula) and (formula := next(filter(is_formula, args.files), None)):
        facts = {"formula": printable(formula), "file": printable(args.formula)}
        raise SumsqError.of("cli.formula_first", command=command, **facts)


def check_model_first(command: str, args: argparse.Namespace) -> None:
    """Recognise `sumsq predict data.csv model.json`."""

    def is_model(word: str) -> bool:
        return MODEL.holds(expanded(word))

    if not is_model(args.model) and (model := next(filter(is_model, args.files), None)):
        raise SumsqError.of(
            "cli.model_first", command=command, model=printable(model), file=printable(args.model)
        )


def model_options(args: argparse.Namespace, source: Source) -> ModelOptions:
    """The options that every estimator takes. An argument has the name of its option."""
    given: dict[str, Any] = {
        name: getattr(args, name) for name in ModelOptions.__annotations__ if hasattr(args, name)
    }
    given.pop("scheduler", None)  # which has gone into the source
    given["cluster"] = args.cluster and columns_in(args.cluster, source)
    given["time"] = args.time and columns_in(args.time, source)
    if args.sigma is not None and source.find(args.sigma) is None:
        given["sigma"] = number_or_text(args.sigma)
    return cast(ModelOptions, given)


def number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def columns_in(given: list[str], source: Source) -> list[str]:
    """A repeated option may also be given once, with commas, unless a column has just that name."""
    return given[0].split(",") if len(given) == 1 and source.find(given[0]) is None else given
