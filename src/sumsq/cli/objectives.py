"""The options of `sumsq fit` that choose an estimator."""

import argparse
from typing import TYPE_CHECKING, Any, cast

import sumsq
from sumsq.api.command import ModelOptions
from sumsq.cli.arguments import number, numbers, whole
from sumsq.messages import SumsqError
from sumsq.sources import Source

if TYPE_CHECKING:
    from sumsq.api.members import Model

PENALTIES = ("ridge", "lasso", "elastic_net")
SETTINGS = {
    "alpha": "--alpha",
    "l1_ratio": "--l1-ratio",
    "standardize": "--no-standardize",
    "folds": "--folds",
    "seed": "--seed",
}


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("objectives")
    add = group.add_mutually_exclusive_group().add_argument
    add("--quantile", action="extend", type=numbers, metavar="Q")
    add("--huber", action="store_true")
    add("--ridge", action="store_true")
    add("--lasso", action="store_true")
    add("--elastic-net", action="store_true")
    add("--subject-to", action="append", metavar="RELATION")
    add = group.add_argument
    add("--k", type=number, metavar="K")
    add("--alpha", action="extend", type=numbers, metavar="A")
    add("--l1-ratio", type=number, metavar="R")
    add("--no-standardize", dest="standardize", action="store_false", default=None)
    add("--folds", type=whole, metavar="K")
    add("--seed", type=whole, metavar="N")


def penalty_of(args: argparse.Namespace) -> str | None:
    return next((name for name in PENALTIES if getattr(args, name)), None)


def is_resampled(args: argparse.Namespace) -> bool:
    return any(getattr(args, name, None) is not None for name in ("bootstrap", "mediation"))


def estimator_of(args: argparse.Namespace) -> str:
    """The chosen estimator, as a model file names it."""
    chosen = {"penalised": penalty_of(args), "huber": args.huber, "quantile": args.quantile}
    return next((name for name in chosen if chosen[name]), "constrained" if args.subject_to else "ols")


def settings_of(args: argparse.Namespace) -> dict[str, Any]:
    """The settings of a penalty that were given. Where resamples take the seed, only folds share it."""
    settings = {name: value for name in SETTINGS if (value := getattr(args, name)) is not None}
    if is_resampled(args) and not (penalty_of(args) and len(set(args.alpha or ())) != 1):
        settings.pop("seed", None)
    return settings


def check(args: argparse.Namespace) -> None:
    """Refuse an option that the chosen estimator would not use."""
    penalty, settings = penalty_of(args), settings_of(args)
    if "l1_ratio" in settings and penalty != "elastic_net":
        raise SumsqError.of("cli.l1_ratio")
    if args.k is not None and not args.huber:
        raise SumsqError.of("cli.needs_huber")
    for name in settings:
        if not penalty:
            raise SumsqError.of("cli.needs_penalty", option=SETTINGS[name])
        if name in ("folds", "seed") and len(set(args.alpha or ())) == 1:
            raise SumsqError.of("cli.needs_validation", option=SETTINGS[name])
    if penalty and args.level is not None and not is_resampled(args):
        raise SumsqError.of("cli.level_unused")


def fitted(args: argparse.Namespace, source: Source, options: ModelOptions) -> "Model":
    """Fit with the estimator that the options choose."""
    penalty, settings = penalty_of(args), settings_of(args)
    if penalty:
        settings["alpha"] = args.alpha and one_or_more(args.alpha)
        return cast("Model", getattr(sumsq, penalty)(args.formula, source, **settings, **options))
    if args.huber:
        return (
            sumsq.huber(args.formula, source, k=args.k, **options)
            if args.k is not None
            else sumsq.huber(args.formula, source, **options)
        )
    if args.quantile:
        # The fits of several quantiles print, tidy and save as one does.
        return cast("Model", sumsq.quantile(args.formula, source, q=one_or_more(args.quantile), **options))
    return cast("Model", sumsq.ols(args.formula, source, subject_to=args.subject_to, **options))


def one_or_more(values: list[float]) -> Any:
    return values if len(values) > 1 else values[0]
