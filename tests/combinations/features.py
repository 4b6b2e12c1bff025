"""What a case is made of, and which combinations the manual refuses.

A case takes one feature from each of the `AXES`, and a few of the `TERMS`. It has their tags, and the name of
a feature is one of its tags. Refusals and invariants are stated in tags. The tag "row order" says that the
result follows the order of the rows, "no time" that the feature would mean something else beside `time=`, and
"sums" that the fit follows from sums which add.

To add a feature, add a line to its axis. To allow a combination, take it out of `REFUSED`.
"""

from typing import NamedTuple

import polars as pl


class Feature(NamedTuple):
    name: str
    tags: frozenset
    odds: float
    parts: dict


def feature(name, *tags, odds=1, **parts):
    """`parts` are fields of a `Case`, or else keywords of the estimator."""
    return Feature(name, frozenset({name, *tags}), odds, parts)


PANEL = {"time": "year", "panel": "firm"}

ESTIMATORS = [
    feature("ols", "sums", odds=12),
    feature("median", "quantile", function="quantile"),
    feature("upper quantile", "quantile", odds=0.5, function="quantile", q=0.7),
    feature("quartiles", "quantile", odds=0.5, function="quantile", q=[0.25, 0.75]),
    feature("huber", odds=2, function="huber"),
    feature("ridge", "penalty", "sums", function="ridge", alpha=0.3),
    feature("lasso", "penalty", "sums", function="lasso", alpha=0.05),
    feature("elastic net", "penalty", "sums", odds=0.5, function="elastic_net", alpha=0.1, standardize=False),
    feature(
        "cross-validation", "penalty", "sums", "row order", function="lasso", alpha=[0.01, 0.1, 1], folds=3
    ),
    feature(
        "one error",
        "cross-validation",
        "penalty",
        "sums",
        "row order",
        odds=0.5,
        function="lasso",
        alpha=[0.01, 0.1, 1],
        folds=3,
        rule="1se",
        keep="x",
    ),
    feature("best subset", "search", "selection", function="select", keep="x"),
    feature(
        "stepwise", "search", "selection", odds=0.5, function="select", method="stepwise", by="aic", keep="x"
    ),
    feature("deming", "line", "sums", odds=0.7, function="deming", ratio=2),
    feature("york", "line", "rows again", odds=0.7, function="deming", sigma_x=0.1, sigma_y="sd"),
    feature("segmented", "search", "rows again", function="segmented", along="x"),
    feature("descent", "sums", function="gradient_descent", max_steps=2000),
    feature("by region", "groups", "table", odds=3, function="by_group", by="region"),
    feature("by two columns", "groups", "table", function="by_group", by=["region", "flag"]),
    feature("window of rows", "windows", "table", "row order", "no time", function="rolling", window=25),
    feature("expanding window", "windows", "table", function="rolling", window=None, time="tick"),
    feature("span by region", "windows", "table", function="rolling", window=6, time="year", by="region"),
]

INSTRUMENTS = [
    feature("no instruments", odds=7),
    feature("one instrument", "instruments", instruments="p ~ z1"),
    feature("three instruments", "instruments", instruments="p ~ z1 * z2"),
]

CONSTRAINTS = [
    feature("no constraints", odds=7),
    feature("equality", "constraints", odds=1.5, subject_to=["x = 1.5"]),
    feature("inequality", "constraints", odds=1.5, subject_to=["0 <= x <= 1"]),
]

RESPONSES = [
    feature("plain response", odds=6),
    feature("log response", response="log(y)"),
    feature("cbind", odds=2, response="cbind(y, y2)"),
]

# Every formula also has `x`, which the constraints name.
TERMS = [
    feature("second number", terms=["z"]),
    feature("powers", terms=["x^2", "x^3"]),
    feature("polynomial in years", terms=["poly(year, 3)"]),
    feature("logarithm", terms=["log(z)"]),
    feature("quotient", terms=["I(x/z)"]),
    feature("product", terms=["x:z"]),
    feature("category", terms=["c"]),
    feature("reference level", terms=["C(k, ref=2)"]),
    feature("declared order", terms=["size"]),
    feature("truth values", terms=["flag"]),
    feature("slopes by level", terms=["x*c"]),
    feature("condition", terms=['I(z > 2 & c != "ash")']),
    feature("date", "dates", terms=["day"]),
    feature("time of day", "dates", terms=["moment"]),
    feature("unix seconds", terms=["seconds", "seconds^2"]),
    feature("unix nanoseconds", terms=["nanoseconds"]),
    feature("extreme scales", terms=["tiny", "huge"]),
    feature("aliased term", terms=["sd", "I(2*sd + 1)"]),
    feature("natural spline", "learned", terms=["ns(z, 3)"]),
    feature("b-spline", "learned", odds=0.5, terms=["bs(seconds, df=4)"]),
    feature("written knots", odds=0.5, terms=["ns(sd, knots=[1.5], Boundary.knots=[0, 3])"]),
    feature("scale", "learned", terms=["scale(tick)"]),
    feature("cut", "learned", terms=["cut(sd, 3)"]),
    feature("offset", terms=["offset(base)"]),
    feature("no intercept", terms=["0"]),
    feature("panel lag", "lags", "panel lags", terms=["lag(z)"], **PANEL),
    feature(
        "panel difference", "lags", "panel lags", terms=["diff(log(z))", "lead(x)"], time="day", panel="firm"
    ),
    feature("lag by rows", "lags", "row order", "no time", odds=0.5, terms=["lag(z2, 1:2)"], panel="none"),
]

EFFECTS = [
    feature("no effects", odds=6),
    feature("one effect", "effects", odds=2, effects=["firm"]),
    feature("two effects", "effects", "several effects", effects=["firm", "year"]),
    feature("combined effect", "effects", "several effects", odds=0.5, effects=["batch", "region^flag"]),
]

WEIGHTS = [
    feature("no weights", odds=4),
    feature("weights", odds=2, weights="w"),
    feature("computed weights", weights="1/sd^2"),
    feature("sigma", odds=3, sigma="sd", response="y"),
    feature("sigma as measured", "sigma", sigma="sd", sigma_scale="original", response="log(y)"),
    feature("sigma beside weights", "sigma", "weights", odds=0.2, sigma="sd", weights="w", response="y"),
]

FREQUENCIES = [
    feature("no frequencies", odds=2.5),
    feature("freq", freq="f"),
]

# `kept_rows` says the same as `subset`, in polars.
SUBSETS = [
    feature("all rows", odds=6),
    feature("subset of numbers", "subset", subset="z < 3.5", kept_rows=pl.col("z") < 3.5),
    feature("subset of levels", "subset", subset='c != "ash"', kept_rows=pl.col("c") != "ash"),
    feature(
        "subset of dates",
        "subset",
        subset='day >= "2024-01-02" & !is.na(y2)',
        kept_rows=(pl.col("day") >= pl.date(2024, 1, 2)) & pl.col("y2").is_not_null(),
    ),
]

COVARIANCES = [
    feature("classical", odds=6),
    feature("classical by name", "classical", odds=0.7, vcov="classical"),
    feature("HC0", "robust", vcov="HC0"),
    feature("HC1", "robust", vcov="HC1"),
    feature("HC2", "robust", "leverage", vcov="HC2"),
    feature("HC3", "robust", "leverage", vcov="HC3"),
    feature("one-way clusters", "robust", odds=1.5, cluster="firm"),
    feature("two-way clusters", "robust", "several ways", cluster=["firm", "batch"]),
    feature("three-way clusters", "robust", "several ways", cluster=["firm", "batch", "year"]),
    feature("combined clusters", "robust", cluster="region^year"),
    feature(
        "six-way clusters",
        "robust",
        "several ways",
        odds=0.3,
        cluster=["firm", "batch", "year", "k^c", "size^flag", "region^k"],
    ),
    feature("CR2", "robust", "leverage", "cluster leverage", vcov="CR2", cluster="firm"),
    feature("CR3", "robust", "leverage", "cluster leverage", vcov="CR3", cluster="batch"),
    feature("two-way CR2", "robust", "leverage", "several ways", odds=0.2, vcov="CR2", cluster=["firm", "k"]),
    feature("panel HAC", "robust", "HAC", vcov="HAC", lags=2, **PANEL),
    feature("series HAC", "robust", "HAC", vcov="HAC", time="tick"),
    feature("HAC by rows", "robust", "HAC", "row order", "no time", odds=1.5, vcov="HAC", lags=3),
    feature("DK", "robust", vcov="DK", lags=1, time="year"),
    feature("default DK", "robust", odds=0.5, vcov="DK", time="year"),
]

PASSES = [
    feature("any passes", odds=6),
    feature("one pass", one_pass=True),
]

AXES = [
    ESTIMATORS,
    INSTRUMENTS,
    CONSTRAINTS,
    RESPONSES,
    EFFECTS,
    WEIGHTS,
    FREQUENCIES,
    SUBSETS,
    COVARIANCES,
    PASSES,
]

# Each of these tags, with any one of its list, must raise SumsqError.
REFUSED = {
    "instruments": ["constraints", "penalty", "quantile", "huber", "descent", "leverage"],
    "quantile": ["leverage", "classical by name"],
    "search": ["instruments", "cbind"],
    "line": ["weights", "computed weights", "sigma", "robust", "classical by name", "effects", "instruments"],
    "york": ["cbind"],
    "rows again": ["one pass"],
    "huber": ["leverage"],
    "penalty": ["robust", "classical by name"],
    "cross-validation": ["effects"],
    "descent": ["robust", "classical by name"],
    "inequality": ["robust", "classical by name"],
    "leverage": ["several ways"],
    "sigma": [
        "weights",
        "instruments",
        "penalty",
        "quantile",
        "huber",
        "descent",
    ],
    "one pass": ["robust", "huber", "lags", "learned"],
    "HAC": ["freq"],  # a repeated row would repeat its time
}

REFUSED_ON_A_CLUSTER = {"lags", "HAC", "quantile", "cross-validation", "rows again"}
# With these a group is fitted from its own rows, which are held on one machine.
GROUPS_REFUSED_ON_A_CLUSTER = {
    "effects",
    "instruments",
    "constraints",
    "sigma",
    "cluster leverage",
    "DK",
    "default DK",
}

# These are not drawn, since the manual says nothing of them or the outcome depends on the rows. Nor is a
# keyword that the function does not take, or one to which two features give different values.
NOT_DRAWN = {
    "lag by rows": ["dates", "effects"],
    "HAC by rows": ["dates", "several effects"],
    "series HAC": ["several effects"],
    "by two columns": ["panel lags"],  # the groups cut across the units, so a group's own rows lack its lags
    "no intercept": ["effects", "search"],
    "segmented": ["product", "slopes by level"],
    "offset": ["selection", "one error"],  # which may leave nothing to choose
}

# What rows can do to a fit that is allowed, by the key of the error's message.
REFUSALS_FOR_THE_ROWS = {"fit.full_leverage", "time.no_neighbours", "fit.huber_flat", "time.two_periods"}
REFUSALS_FOR_THE_ROWS |= {"choosing.no_candidates"}  # or the terms


def clashes(tags, rules):
    """The pairs of `tags` that `REFUSED` or `NOT_DRAWN` lists."""
    return [(tag, other) for tag, others in rules.items() if tag in tags for other in others if other in tags]
