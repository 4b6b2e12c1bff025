"""The options that ask a model for one table in place of its summary, and the commands `show` and `score`."""

import argparse
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from sumsq.api.command import notes_beside, stacked
from sumsq.cli import arguments, output, pictures, reading, targets
from sumsq.cli.arguments import flag
from sumsq.messages import SumsqError, quoted

if TYPE_CHECKING:
    from sumsq.api.frames import Table

MARGINS = ("slopes", "means", "pairs")
RESAMPLED = ("bootstrap", "mediation")
PLOTTED = (*RESAMPLED, "estimate", *MARGINS)
WITH_INTERVALS = (*PLOTTED, "anderson_rubin", "break_table", "segments")
CAUTIONED = (*WITH_INTERVALS, "att", "anova")
QUESTIONS: tuple[str, ...] = ("test", *CAUTIONED, "diagnostics", "press", "limits")
QUESTIONS += ("cross_validate", "lack_of_fit", "steps")
BELONGS = {"at": MARGINS, "adjust": ("pairs",), "total": ("anova",), "order": ("diagnostics",)}
BELONGS |= {"reps": RESAMPLED, "through": ("mediation",), "groups": ("cross_validate",)}
BELONGS |= {"slope": ("pairs",), "against": ("pairs",), "scale": ("means", "pairs", "cross_validate")}


def add_options(parser: argparse.ArgumentParser, has_rows: bool = False) -> None:
    add = parser.add_argument_group("questions").add_argument
    add("--test", action="append", metavar="EQUATION")
    add("--estimate", action="append", metavar="EXPR")
    for name in MARGINS:
        add(f"--{name}", action="append", metavar="COL")
    add("--at", action="append", metavar="COL=A,B")
    add("--slope", metavar="COL")
    add("--against", metavar="LEVEL")
    add("--adjust", choices=("tukey", "holm", "bonferroni", "fdr", "none"))
    add("--scale", choices=("model", "original"))
    add("--anova", choices=("1", "2", "3"))
    add("--total", action="store_true", default=None)
    add("--diagnostics", action="store_true", default=None)
    add("--order", type=arguments.whole, metavar="N")
    add("--att", action="store_true", default=None)
    add("--anderson-rubin", action="store_true", default=None)
    for name in ("steps", "break_table", "segments"):
        add(flag(name), action="store_true", default=None)
    if has_rows:
        add("--cross-validate", nargs="?", const=True, type=arguments.whole, metavar="K")
        add("--groups", metavar="COL")
        add("--lack-of-fit", action="store_true", default=None)
        add("--bootstrap", nargs="?", const=True, choices=("rows", "clusters", "wild"))
        add("--mediation", metavar="TERM")
        add("--through", action="append", metavar="TERM")
        add("--reps", type=arguments.whole, metavar="N")
    else:
        parser.set_defaults(
            **dict.fromkeys((*RESAMPLED, "through", "reps", "cross_validate", "groups", "lack_of_fit"))
        )
    add("--press", action="store_true", default=None)
    add("--limits", nargs="?", const="residual", type=arguments.number_or_text, metavar="SIGMA")


def add_to(subparsers: Any) -> None:
    parser = subparsers.add_parser("show")
    parser.add_argument("model", metavar="MODEL")
    output.add_options(parser)
    parser.add_argument("--by", action="append", metavar="COL")
    parser.add_argument("--plot", metavar="OUT")
    add_options(parser)
    parser.set_defaults(run=run_show, files=[])

    parser = subparsers.add_parser("score")
    arguments.add_model(parser)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--csv", action="store_true")
    output.add_output(parser)
    parser.add_argument("--scale", choices=("model", "original"))
    parser.add_argument("--unseen", choices=("error", "drop"))
    parser.add_argument("--scheduler", metavar="ADDRESS")
    reading.add_options(parser)
    parser.set_defaults(run=run_score)


def asked(args: argparse.Namespace) -> str | None:
    """The one table that is asked for, once the options that go with it have been checked."""
    names = [name for name in QUESTIONS if getattr(args, name) is not None]
    names = ["bootstrap"] if names == ["bootstrap", "estimate"] else names
    if len(names) > 1:
        raise SumsqError.of("cli.one_question", first=flag(names[0]), second=flag(names[1]))
    name, belongs = next(iter(names), None), dict(BELONGS)
    if name is not None or not args.files:
        belongs |= {"by": MARGINS, "plot": (*PLOTTED, "att")}
    if name is not None and args.no_fold:
        raise SumsqError.of("cli.nothing_folded")
    if name is not None:
        belongs |= {"level": WITH_INTERVALS}
        for option, is_given in output.extras(args).items():
            if is_given:
                raise SumsqError.of("cli.not_with_question", option=f"--{option}", question=flag(name))
    for option, owners in belongs.items():
        if getattr(args, option) is not None and name not in owners:
            raise SumsqError.of("cli.belongs", option=f"--{option}", owners=tuple(map(flag, owners)))
    _values(args.at)
    return name


def _values(given: list[str] | None) -> dict[str, list[str]]:
    """Read each COL=A,B of `--at`.

    A name may hold an = in brackets, and a value with a comma is in double quotes.
    """
    import csv

    by_name: dict[str, list[str]] = {}
    for text in given or ():
        name, _, values = text.partition("=")
        while name.count("(") > name.count(")") and "=" in values:
            more, _, values = values.partition("=")
            name += f"={more}"
        if not (name.strip() and values.strip()):
            raise SumsqError.of("cli.at", text=quoted(text))
        by_name.setdefault(name.strip(), []).extend(next(csv.reader([values.strip()], skipinitialspace=True)))
    return by_name


def _table(model: Any, name: str, args: argparse.Namespace) -> "Table":
    """Ask one fit the question of that name."""
    from sumsq.api.tables import one_row

    margins = {"by": args.by, "at": _values(args.at), "level": output.level(args)}
    draws = {
        name: value for name in ("reps", "seed", "level") if (value := getattr(args, name, None)) is not None
    }
    kind = None if args.bootstrap is True else args.bootstrap
    scale, folds = args.scale or "model", None if args.cross_validate is True else args.cross_validate
    pairing = {"slope": args.slope, "against": args.against, "adjust": args.adjust, "scale": scale}
    answers: dict[str, Callable[[], Table]] = {
        "cross_validate": lambda: model.cross_validate(folds, args.groups, draws.get("seed", 0), scale=scale),
        "lack_of_fit": lambda: one_row("lack_of_fit", model.lack_of_fit()._asdict()),
        "steps": lambda: model.steps,
        "break_table": lambda: model.break_table(output.level(args)),
        "segments": lambda: model.segments(output.level(args)),
        "bootstrap": lambda: model.bootstrap(args.estimate or (), kind=kind, **draws),
        "mediation": lambda: model.mediation(args.mediation, through=args.through or (), **draws),
        "att": lambda: model.att,
        "anderson_rubin": lambda: model.anderson_rubin(output.level(args)),
        "test": lambda: one_row("test", model.test(args.test)._asdict()),
        "estimate": lambda: model.estimate(args.estimate, level=output.level(args)),
        "slopes": lambda: model.slopes(None if args.slopes == ["."] else args.slopes, **margins),
        "means": lambda: model.means(args.means, scale=scale, **margins),
        "pairs": lambda: model.pairs(args.pairs, **pairing, **margins),
        "anova": lambda: model.anova(type=args.anova, total=bool(args.total)),
        "diagnostics": lambda: model.diagnostics(1 if args.order is None else args.order),
        "press": lambda: one_row("press", {"press": model.press}),
        "limits": lambda: model.detection_limits(args.limits),
    }
    return answers[name]()


def answer(model: Any, name: str, args: argparse.Namespace) -> None:
    """Print one table, with the model's notes and its own, and draw it if that is asked for."""
    if args.plot is not None and isinstance(model, Iterable):
        raise SumsqError.of("cli.plot_of_several")

    output.notes_of(model)  # a table of many rows has the cautions only once they have been sought

    def ask(fit: Any) -> "Table":
        table = _table(fit, name, args)
        if args.plot is not None:
            words = {name: getattr(args, name, None) for name in pictures.WORDING}
            cast(Any, table).plot(path=args.plot, **words)
        return table

    _show(
        lambda: stacked(model, ask),
        name,
        model.formula,
        partial(notes_beside, model, has_cautions=name in CAUTIONED),
        args,
    )


def _show(
    work: Callable[[], "Table"],
    name: str,
    formula: str,
    beside: Callable[["Table"], list[str]],
    args: argparse.Namespace,
) -> None:
    """Work a table out and show it, with any warnings among its notes, and then those `beside` it."""
    from sumsq.present.summary import answer_text
    from sumsq.present.tables.frames import records

    with warnings.catch_warnings(record=True) as caught:
        table = work()
    said = (str(warning.message) for warning in caught)
    warned = [text for text in said if not any(note in text for note in table.notes)]
    unsaid = (note for note in beside(table) if not any(note in text for text in warned))
    notes = list(dict.fromkeys([*warned, *table.notes, *unsaid]))
    output.show(
        args,
        table=lambda: table,
        text=lambda: answer_text(formula, table._without_notes().text(), notes),
        notes=lambda: notes,
        document=lambda: {"formula": formula, name: records(table), "notes": notes},
    )


def run_show(args: argparse.Namespace) -> None:
    from sumsq.api.model import load

    output.check(args)
    name = asked(args)
    targets.check(args)
    model = load(targets.expanded(args.model))
    if name is not None:
        answer(model, name, args)
    elif args.level is not None and "conf_low" not in model.tidy().columns:
        raise SumsqError.of("cli.level_unused")
    else:
        output.show_model(model, args)


def run_score(args: argparse.Namespace) -> None:
    from sumsq.api.model import load

    arguments.check_model_first("score", args)
    output.check(args)
    targets.check(args)
    model = load(targets.expanded(args.model))
    options = {"scale": args.scale or "model", "unseen": args.unseen or "error"}
    source = reading.source_from(args)
    _show(
        lambda: stacked(model, lambda fit: fit.score(source, **options)),
        "score",
        model.formula,
        lambda _: [],
        args,
    )
