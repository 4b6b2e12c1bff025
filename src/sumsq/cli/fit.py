"""`sumsq fit`: from files to a summary, and to whatever else is asked for."""

import argparse
from contextlib import suppress
from dataclasses import fields
from functools import partial
from typing import Any

from sumsq.api.command import ModelOptions, Options, as_table, fit_table
from sumsq.cli import arguments, objectives, output, pictures, questions, reading, targets
from sumsq.messages import SumsqError
from sumsq.sources.options import ReadOptions

# The arguments that a table of groups or windows uses.
WITH_MANY = {"formula", "files", "by", "window", "min_rows", "subject_to"}
WITH_MANY |= {"json", "csv", "output", "level", "lang"}
WITH_MANY |= {*ModelOptions.__annotations__, *(field.name for field in fields(ReadOptions))}


def add_to(subparsers: Any) -> None:
    parser = subparsers.add_parser("fit")
    arguments.add_data(parser)
    results = parser.add_argument_group("results")
    output.add_options(results)
    results.add_argument("--by", action="append", metavar="COL")
    results.add_argument("--first-stage", action="store_true")
    results.add_argument("--window", metavar="SPAN")
    results.add_argument("--min-rows", type=arguments.whole, metavar="N")
    output.add_saving(results)
    questions.add_options(parser, has_rows=True)
    pictures.add_options(parser)
    arguments.add_errors(parser)
    objectives.add_options(parser)
    add = parser.add_argument_group("large").add_argument
    add("--one-pass", action="store_true")
    add("--scheduler", metavar="ADDRESS")
    reading.add_options(parser)
    parser.set_defaults(run=partial(run, parser))


def run(parser: argparse.ArgumentParser, args: argparse.Namespace) -> None:
    """Check every option, fit, and then show, draw and save."""
    arguments.check_formula_first("fit", args)
    output.check(args)
    question = questions.asked(args)
    many = (args.by and not question) or args.window is not None
    if args.min_rows is not None and args.window is None:
        raise SumsqError.of("cli.needs_window", option="--min-rows")
    if many:
        check_many(parser, args)
    if args.singletons and args.save is None:
        raise SumsqError.of("cli.needs_save")
    objectives.check(args)
    targets.check(args)
    source = reading.source_from(args)
    options = arguments.model_options(args, source)
    record = Options(args.formula, source, **options)
    if many:
        run_many(args, record._replace(by=args.by and arguments.columns_in(args.by, source)))
        return
    if question:
        pictures.check_for_table(args, question)
    else:
        pictures.check(args, record)
    model = output.noted(lambda: objectives.fitted(args, source, options))
    if args.first_stage:
        model = model.first_stage()  # type: ignore[attr-defined]
    if question:
        output.show_and_save(model, args, args.save, partial(questions.answer, model, question, args))
        return
    if args.level is not None and "conf_low" not in model.tidy().columns:
        raise SumsqError.of("cli.level_unused")
    pictures.write(model, args)
    output.show_and_save(model, args, args.save)


def check_many(parser: argparse.ArgumentParser, args: argparse.Namespace) -> None:
    """Refuse an option that a table of groups or windows would not use."""
    many = "--by" if args.window is None else "--window"
    for action in parser._actions:
        if action.dest not in WITH_MANY and getattr(args, action.dest, action.default) != action.default:
            raise SumsqError.of("cli.not_with_many", option=action.option_strings[0], many=many)
    if args.level is not None and not (args.json or args.csv or args.output):
        raise SumsqError.of("cli.by_level", option=many)


def window_of(text: str) -> Any:
    """The argument of --window as `rolling` takes it."""
    for number in int, float:
        with suppress(ValueError):
            return number(text)
    return None if text == "all" else text


def run_many(args: argparse.Namespace, options: Options) -> None:
    """Show the table of groups or windows."""
    from sumsq.present import groups

    window = None if args.window is None else (window_of(args.window), args.min_rows)
    fits = fit_table(options, args.subject_to, output.level(args), window)
    output.show(
        args,
        table=lambda: as_table(fits),
        text=lambda: groups.text(fits),
        notes=lambda: fits.notes,
        document=lambda: groups.document(fits),
    )
