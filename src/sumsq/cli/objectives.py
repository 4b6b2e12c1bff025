"""The options of `sumsq fit` that choose an estimator."""

import argparse
from typing import TYPE_CHECKING, Any, cast

import sumsq
from sumsq.api.command import ModelOptions
from sumsq.cli.arguments import flag, number, number_or_text, numbers, whole
from sumsq.messages import SumsqError
from sumsq.sources import Source

if TYPE_CHECKING:
    from sumsq.api.members import Model

PENALTIES = ("ridge", "lasso", "elastic_net")
# Each function beside `ols`, with the name of its estimator in a model file.
ESTIMATORS = {name: name for name in ("quantile", "huber", "deming", "segmented")}
ESTIMATORS |= {"select": "selected", **dict.fromkeys(PENALTIES, "penalised")}
# The functions that take each setting.
OWNERS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("alpha", "standardize", "folds", "seed", "rule"), PENALTIES),
    "l1_ratio": ("elastic_net",),
    "keep": (*PENALTIES, "select"),
    "k": ("huber",),
    **dict.fromkeys(("criterion", "enter", "remove"), ("select",)),
    **dict.fromkeys(("ratio", "sigma_x", "sigma_y"), ("deming",)),
    **dict.fromkeys(("along", "breaks"), ("segmented",)),
}


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("objectives")
    add = group.add_mutually_exclusive_group().add_argument
    add("--quantile", action="extend", type=numbers, metavar="Q")
    for name in ("huber", *PENALTIES, "deming", "segmented"):
        add(flag(name), action="store_true")
    add("--select", nargs="?", const="best", choices=("best", "forward", "backward", "stepwise"))
    add("--subject-to", action="append", metavar="RELATION")
    add = group.add_argument
    add("--k", type=number, metavar="K")
    add("--alpha", action="extend", type=numbers, metavar="A")
    add("--l1-ratio", type=number, metavar="R")
    add("--no-standardize", dest="standardize", action="store_false", default=None)
    add("--folds", type=whole, metavar="K")
    add("--seed", type=whole, metavar="N")
    add("--rule", choices=("min", "1se"))
    add("--keep", action="append", metavar="TERM")
    add("--criterion", choices=("bic", "aic", "p"))
    add("--enter", type=number, metavar="P")
    add("--remove", type=number, metavar="P")
    add("--ratio", type=number, metavar="R")
    add("--sigma-x", type=number_or_text, metavar="COL")
    add("--sigma-y", type=number_or_text, metavar="COL")
    add("--along", metavar="TERM")
    add("--breaks", type=whole, metavar="N")


def function_of(args: argparse.Namespace) -> str:
    return next((name for name in ESTIMATORS if getattr(args, name)), "ols")


def is_resampled(args: argparse.Namespace) -> bool:
    return any(getattr(args, name, None) is not None for name in ("bootstrap", "mediation", "cross_validate"))


def estimator_of(args: argparse.Namespace) -> str:
    """The chosen estimator, as a model file names it."""
    return ESTIMATORS.get(function_of(args), "constrained" if args.subject_to else "ols")


def settings_of(args: argparse.Namespace) -> dict[str, Any]:
    """The settings that were given. Where resamples take the seed, only a penalty's folds share it."""
    settings = {name: value for name in OWNERS if (value := getattr(args, name)) is not None}
    if is_resampled(args) and not (function_of(args) in PENALTIES and len(set(args.alpha or ())) != 1):
        settings.pop("seed", None)
    return settings


def check(args: argparse.Namespace) -> None:
    """Refuse an option that the chosen estimator would not use."""
    function = function_of(args)
    for name in settings_of(args):
        if function not in OWNERS[name]:
            raise SumsqError.of("cli.belongs", option=flag(name), owners=tuple(map(flag, OWNERS[name])))
        if name in ("folds", "seed", "rule") and len(set(args.alpha or ())) == 1:
            raise SumsqError.of("cli.needs_validation", option=flag(name))
    if function in PENALTIES and args.level is not None and not is_resampled(args):
        raise SumsqError.of("cli.level_unused")


def fitted(args: argparse.Namespace, source: Source, options: ModelOptions) -> "Model":
    """Fit with the estimator that the options choose. Several quantiles print, tidy and save as one does."""
    settings = settings_of(args)
    renamed = {
        "alpha": args.alpha and one_or_more(args.alpha),
        "q": args.quantile and one_or_more(args.quantile),
        "method": args.select,
        "by": settings.pop("criterion", None),
        "subject_to": args.subject_to,
    }
    settings |= {name: value for name, value in renamed.items() if value is not None}
    return cast("Model", getattr(sumsq, function_of(args))(args.formula, source, **settings, **options))


def one_or_more(values: list[float]) -> Any:
    return values if len(values) > 1 else values[0]
