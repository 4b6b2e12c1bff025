"""The options of `sumsq fit` that draw a plot or write a report."""

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sumsq.api.command import Options
from sumsq.cli import arguments, objectives, output
from sumsq.messages import SumsqError

if TYPE_CHECKING:
    from sumsq.api.members import Model

WORDING = ("title", "xlabel", "ylabel")
FOR_PLOT = {"terms": "--term"} | {
    name: f"--{name}" for name in ("kind", "band", "color", "size", "log", *WORDING)
}
FOR_BOTH = {"residuals": "--residuals", "labels": "--labels", "top": "--top"}


def add_options(parser: argparse.ArgumentParser) -> None:
    add = add_plot(parser).add_argument
    add("--report", metavar="OUT")
    add("--residuals", action="store_true", default=None)
    add("--labels", metavar="COL")
    add("--top", type=arguments.whole, metavar="N")


def add_plot(parser: argparse.ArgumentParser) -> Any:
    """The options that `fit` and `compare` share, in a group that is returned."""
    group = parser.add_argument_group("pictures")
    add = group.add_argument
    add("--plot", metavar="OUT")
    add("--kind")
    add("--band", choices=("confidence", "prediction", "both", "none"))
    for name in WORDING:
        add(f"--{name}", metavar="TEXT")
    add("--color", metavar="COL")
    add("--size", type=_size, metavar="WxH")
    add("--log", choices=("x", "y", "both", "none"))
    add("--term", dest="terms", action="append", metavar="NAME")
    return group


def _size(text: str) -> tuple[float, float] | str:
    """Inches, as 8x5 or 8,5; or else a column."""
    sides = re.fullmatch(r"\s*(\d+\.?\d*)\s*[x×,]\s*(\d+\.?\d*)\s*", text)
    return (float(sides[1]), float(sides[2])) if sides else text


def check_needs_plot(args: argparse.Namespace, but: str = "") -> None:
    if args.plot is None:
        for name in given(args, FOR_PLOT).keys() - {but}:
            raise SumsqError.of("cli.needs_plot", option=FOR_PLOT[name])


def given(args: argparse.Namespace, names: dict[str, str]) -> dict[str, Any]:
    """The options among `names` that the user gave."""
    return {name: value for name in names if (value := getattr(args, name)) is not None}


def check(args: argparse.Namespace, options: Options) -> None:
    """Refuse a plot that does not suit the model, or an option with no plot, before any long work."""
    check_needs_plot(args)
    if args.plot is None and args.report is None:
        for name in given(args, FOR_BOTH):
            raise SumsqError.of("cli.needs_picture", option=FOR_BOTH[name])
        return
    if args.top is not None and args.labels is None:
        raise SumsqError.of("cli.needs_labels")
    from sumsq.api.previews import Preview

    if args.labels is not None:
        options.data.column(args.labels)
    preview = Preview(options, objectives.estimator_of(args), len(args.quantile or ()) > 1)
    level = output.level(args)
    if args.plot is not None:
        preview.check_plot(Path(args.plot), {"level": level, **given(args, FOR_PLOT | FOR_BOTH)})
    elif is_workbook(args):
        for name in given(args, FOR_BOTH):
            raise SumsqError.of("workbook.error.option", option=FOR_BOTH[name])
    if args.report is not None and not is_workbook(args):
        preview.check_report(Path(args.report), {"level": level, **given(args, FOR_BOTH)})


def is_workbook(args: argparse.Namespace) -> bool:
    return args.report is not None and Path(args.report).suffix.lower() == ".xlsx"


def write(model: "Model", args: argparse.Namespace) -> None:
    """Write the plot and the report that were asked for."""
    if args.plot is not None:
        from sumsq.api.previews import shows_level

        options = given(args, FOR_PLOT | FOR_BOTH)
        if args.level is not None and shows_level(model, options):  # it may be meant for the summary alone
            options["level"] = args.level
        model.plot(path=args.plot, **options)
    if args.report is not None:
        options = {} if is_workbook(args) else given(args, FOR_BOTH)
        model.report(args.report, level=output.level(args), **options, **output.extras(args))


def check_for_table(args: argparse.Namespace, question: str) -> None:
    """Refuse options of a picture beside a question, whose table has a plain plot and no report."""
    others = FOR_PLOT | FOR_BOTH | {"report": "--report"}
    if args.plot is not None:
        others = {name: option for name, option in others.items() if name not in WORDING}
    for name in given(args, others):
        raise SumsqError.of("cli.not_with_question", option=others[name], question=f"--{question}")
    if args.plot is not None:
        from sumsq.api.previews import check_picture

        check_picture(Path(args.plot))
