"""`sumsq compare`: saved models, or formulas fitted to the same files, side by side."""

import argparse
from collections.abc import Collection, Iterator
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import sumsq
from sumsq import writing
from sumsq.api.command import fits_of
from sumsq.cli import arguments, output, pictures, reading, streams, targets
from sumsq.messages import SumsqError, printable, quoted
from sumsq.sources.options import ReadOptions

FORMATS = ("text", "markdown", "latex", "html", "csv")


def add_to(subparsers: Any) -> None:
    parser = subparsers.add_parser("compare")
    parser.add_argument("models", nargs="+", metavar="MODEL")
    add = parser.add_argument_group("table").add_argument
    add("-o", "--output", metavar="FILE")
    add("--format", choices=FORMATS)
    add("--style", choices=("econ", "apa"))
    add("--below", action="append", metavar="FIGURE")
    add("--measures", action="append", metavar="NAME")
    add("--rows", action="append", metavar="LABEL=A,B")
    add("--notes", action="append", metavar="TEXT")
    add("--level", type=output.share)
    add("--names", action="append", metavar="TITLE")
    add("--keep", action="append", metavar="TERM")
    add("--drop", action="append", metavar="TERM")
    add("--labels", action="append", metavar="NAME=LABEL")
    add("--stars", type=lambda text: [] if text == "none" else arguments.numbers(text), metavar="P,P,P")
    add("--test", metavar="FILE")
    add("--unseen", choices=("error", "drop"))
    add("--cross-validate", nargs="?", const=True, type=arguments.whole, metavar="K")
    add("--digits", type=arguments.whole, metavar="N")
    add("--decimals", type=arguments.whole, metavar="N")
    pictures.add_plot(parser)
    before = len(parser._actions)
    arguments.add_sample(parser)
    arguments.add_errors(parser)
    for_formulas = parser._actions[before:]
    reading.add_options(parser)
    parser.set_defaults(run=partial(run, for_formulas))


def run(for_formulas: list[argparse.Action], args: argparse.Namespace) -> None:
    """Load or fit each model, and print the table.

    `for_formulas` are the options that only a formula uses.
    """
    from sumsq.present.tables.saving import kind_of

    formulas = [word for word in args.models if arguments.is_formula(word)]
    # With no formula every file must be a model, and `load` says what is wrong with one that is not.
    saved = [
        w
        for w in args.models
        if w not in formulas and (not formulas or writing.MODEL.holds(targets.expanded(w)))
    ]
    args.files = [word for word in args.models if word not in (*formulas, *saved)]
    if formulas and not args.files:
        raise SumsqError.of("compare.error.no_data", formula=quoted(formulas[0]))
    if not formulas:
        unused = [action.dest for action in for_formulas]
        if args.test is None:
            unused += [field.name for field in fields(ReadOptions)]
        for name in unused:
            if getattr(args, name, None) is not None:
                raise SumsqError.of("compare.error.no_formula", option=arguments.flag(name))
    pictures.check_needs_plot(args, but="title")
    if args.plot is not None:
        from sumsq.api.previews import check_picture

        if targets.is_among(args.plot, [*saved, *args.files]):
            raise SumsqError.of("cli.also_input", path=printable(args.plot))
        check_picture(Path(args.plot))
    saving = args.output not in (None, "-")
    if saving:
        if targets.is_among(args.output, [*saved, *args.files, *filter(None, [args.test])]):
            raise SumsqError.of("cli.also_input", path=printable(args.output))
        writing.check_writable(Path(args.output), kind_of(Path(args.output)))

    models = {word: sumsq.load(targets.expanded(word)) for word in saved}
    if formulas:
        source = reading.source_from(args)
        options = arguments.model_options(args, source)
        models |= {word: sumsq.ols(arguments.as_text(word), source, **options) for word in formulas}
    fits = [fit for word in args.models if word in models for fit in fits_of(models[word])]
    terms = {name for fit in fits for name in fit.coef}
    names = args.names and (args.names if len(args.names) == len(fits) else listed_in(args.names))
    table = sumsq.compare(
        fits,
        style=args.style or "econ",
        below=True if args.below is None else _unless_none(args.below),
        measures=args.measures and _unless_none(args.measures),
        rows=args.rows and dict(map(row_in, args.rows)),
        title=args.title,
        notes=args.notes,
        level=output.level(args),
        unseen=args.unseen,
        cross_validate=False if args.cross_validate is None else args.cross_validate,
        names=names,
        keep=args.keep and listed_in(args.keep, terms),
        drop=args.drop and listed_in(args.drop, terms),
        labels=args.labels and dict(pair for text in args.labels for pair in labels_in(text)),
        stars=True if args.stars is None else args.stars,
        test=args.test and reading.source_from(argparse.Namespace(**vars(args) | {"files": [args.test]})),
        digits=args.digits,
        decimals=args.decimals,
    )
    if args.plot is not None:
        sumsq.plot(fits, names=names, path=args.plot, **pictures.given(args, pictures.FOR_PLOT))
    if saving:
        table.save(args.output)
    streams.write(getattr(table, args.format or ("csv" if args.output == "-" else "text"))() + "\n")


def split(text: str, mark: str) -> list[str]:
    """Text cut at each mark that is outside all brackets, so that poly(x, 2) stays whole."""
    parts, depth = [""], 0
    for letter in text:
        depth += (letter in "([") - (letter in ")]")
        if letter == mark and depth <= 0:
            parts.append("")
        else:
            parts[-1] += letter
    return parts


def listed_in(given: list[str], whole: Collection[str] = ()) -> list[str]:
    """The values of an option that may be repeated or hold commas, unless those are part of a name."""
    return [
        part for text in given for part in ([text] if text in whole else map(str.strip, split(text, ",")))
    ]


def _unless_none(given: list[str]) -> list[str]:
    return [] if given == ["none"] else listed_in(given)


def row_in(text: str) -> tuple[str, list[str] | str | None]:
    """Read LABEL=A,B. A value with a comma is in double quotes, and with no value the row is removed."""
    import csv

    label, *rest = split(text, "=")
    if not rest:
        raise SumsqError.of("compare.error.row_pair", text=quoted(text))
    cells = next(csv.reader(["=".join(rest)], skipinitialspace=True), [])
    return label.strip(), cells[0] if len(cells) == 1 else cells or None


def labels_in(text: str) -> Iterator[tuple[str, str]]:
    """The pairs of "a=A" or "a=A,b=B". A comma that no other pair follows is part of a label."""
    pairs = split(text, ",")
    for pair in pairs if all(len(split(pair, "=")) > 1 for pair in pairs) else [text]:
        name, *label = split(pair, "=")
        if not label:
            raise SumsqError.of("compare.error.label_pair", text=quoted(pair))
        yield name.strip(), "=".join(label)
