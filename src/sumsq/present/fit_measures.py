"""The measures under a summary's table: each with its meaning, or all in a few lines."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from sumsq.estimators.result import Result
from sumsq.messages import Unavailable, catalogue, equals_probability, figure
from sumsq.present import numbers
from sumsq.present.numbers import resolving, separated
from sumsq.regression.line import Line, is_line

KNOWN = ("chi2", "chi2_per_df")  # which come first, where the errors are known
LEADING: tuple[str, ...] = (
    *KNOWN,
    "r2",
    "adj_r2",
    "within_r2",
    "pseudo_r2",
    "first_stage_f",
    "f",
    "alpha",
    "cv_mse",
)
LEADING += ("rmse", "mae", "sigma", "scale", "check_loss")
BRIEF_DIGITS = 4


class Measure(NamedTuple):
    label: str
    value: str
    meaning: str


def is_small(result: Result) -> bool:
    """Whether a model is one that a beginner starts with: at most one slope, and no fixed effects."""
    slopes = sum(bool(column.term.pieces) for column in result.problem.columns)
    return slopes <= 1 and not result.design.all_effects


def _values(result: Result) -> dict[str, Any]:
    """The figures of the measures, and those that their meanings mention."""
    values: dict[str, Any] = result.shown_measures()
    if result.f_test:
        _, p, values["df"], df = result.f_test
        values["df_test"] = numbers.degrees(df or 0)
        values["p"] = equals_probability(p)
    if not values.get("df"):
        values.pop("f", None)
    if "chi2" in values:
        values["chi2_per_df"] = values["chi2"] / values["df_residual"] if values["df_residual"] else math.nan
        values["chi2_p"] = equals_probability(values["chi2_p_value"])
    if is_line(result.design):
        values["r"] = Line.of(result.problem).correlation
    return values


def _wording(result: Result) -> dict[str, tuple[str, str]]:
    """The label and the meaning of each measure, in the order of a summary."""
    say = catalogue("summary")
    wording = say.table("measures")
    if result.design.roles.weights is not None:
        wording |= {name: (wording[name][0], say(f"weighted_{name}")) for name in ("sse", "mse", "mae", "r")}
        if not isinstance(result.checks, Unavailable) and result.checks.scaled_mae:
            wording["mae"] = ("MAE (√w)", say("scaled_mae"))
    if result.has_known_errors:
        wording["sigma"] = wording["sigma"][0], say("known_sigma")
    if not result.design.centred:
        wording["r2"] = wording["uncentred"]
    elif result.design.endogenous:
        wording["r2"] = wording["r2"][0], say("instrumented_r2")
    return {name: wording[name] for name in dict.fromkeys((*KNOWN, *wording))}


def glossed(result: Result) -> Iterator[Measure]:
    say, values = catalogue("summary"), _values(result)
    for name, (label, meaning) in _wording(result).items():
        if (value := values.get(name)) is None:
            continue
        if name == "mae" and math.isnan(value):
            yield Measure(label, say("unavailable"), say("see_notes"))
        elif not math.isfinite(value):
            yield Measure(label, figure(value), say("undefined"))
        else:
            # An r or R² just short of 1 must not read as a perfect fit.
            digits = (
                resolving(value, 1 - (abs(value) if name == "r" else value), 6)
                if name.endswith("r2") or name == "r"
                else 6
            )
            yield Measure(label, separated(figure(value, digits)), meaning.format(**values))


def brief(result: Result) -> Iterator[str]:
    """Each measure as an equation, such as "F(2, 97) = 6.52 (p = 0.002)". Those that matter most lead."""
    values, wording = _values(result), _wording(result)
    for name in dict.fromkeys((*LEADING, *wording)):
        if name not in values:
            continue
        label, text = wording[name][0], numbers.measure(name, values[name], BRIEF_DIGITS)
        if name == "f" and math.isfinite(values[name]):
            yield f"{label}({values['df']}, {values['df_test']}) = {text} (p {values['p']})"
        elif name == "chi2":
            yield f"{label}({values['df_residual']}) = {text} (p {values['chi2_p']})"
        else:
            yield f"{label} = {text}"
