"""Pairs of ways to one fit, and how closely the manual says that they agree.

To add one, write a function of a `Trial` under `@invariant`, with the tags that it needs and those that
rule it out.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
from combinations.features import GROUPS_REFUSED_ON_A_CLUSTER, REFUSED_ON_A_CLUSTER
from combinations.figures import BITS, SUBSET_COLUMNS, assert_agree, figures_of
from combinations.sources import CLUSTER_SOURCES, able_to_hold
from combinations.tables import shuffled
from combinations.trials import UnfitRows, fit_if_the_rows_allow

import sumsq

# The manual's "about 10 digits", with room for both sides to err.
TEN_DIGITS = 1e-9
EXACT_BUT_FOR_ERRORS = {"estimate": 0, "n": 0, "sse": 0, "r2": 0, "std_error": TEN_DIGITS, "mae": TEN_DIGITS}

# The estimators that search for their minimum. A quantile fit may have several, with one loss.
SEARCH_PRECISION = {
    "quantile": {"n": 0, "check_loss": 2e-9},
    "rows again": {"n": 0, "estimate": 1e-7, "std_error": 1e-7, "sse": 1e-9},
    "huber": {"n": 0, "estimate": 1e-8, "std_error": 1e-8, "scale": 1e-8},
}

# These take an absorbed effect for the unit, but not its dummies.
HAC_WITH_NO_PANEL = ["series HAC", "HAC by rows"]


class Invariant(NamedTuple):
    check: object
    needs: frozenset
    unless: frozenset
    least_share: float  # of the seeds on which it must be checked
    on_cluster: bool

    def applies(self, case):
        return self.needs <= case.tags and not self.unless & case.tags


INVARIANTS = {}


def invariant(needs=(), unless=(), *, least_share, on_cluster=False):
    def register(check):
        INVARIANTS[check.__name__] = Invariant(
            check, frozenset(needs), frozenset(unless), least_share, on_cluster
        )
        return check

    return register


def _precision(case, otherwise):
    return next((SEARCH_PRECISION[tag] for tag in SEARCH_PRECISION if tag in case.tags), otherwise)


@invariant(least_share=0.8)
def any_source(trial):
    assert_agree(trial.figures_for(trial.case, trial.case.table), trial.figures)


@invariant(unless=["row order"], least_share=0.6)
def any_order_of_rows(trial):
    case = trial.case
    reordered = trial.figures_for(case, shuffled(trial.rng, case.table))
    assert_agree(reordered, trial.figures, _precision(case, BITS))


@invariant(needs=["freq"], unless=["lags", "windows"], least_share=0.1)
def freq_against_repeated_rows(trial):
    case = trial.case
    repeated = case.table[np.repeat(np.arange(case.table.height), case.table[case.options["freq"]])]
    figures = trial.figures_for(case.without("freq"), repeated)
    assert_agree(figures, trial.figures, _precision(case, EXACT_BUT_FOR_ERRORS))
    if "robust" not in case.tags:
        assert_agree(figures, trial.figures, _precision(case, BITS), ignoring=["mae"])


@invariant(needs=["subset"], unless=["lags"], least_share=0.15)
def subset_against_filtering(trial):
    case = trial.case
    assert_agree(trial.figures_for(case.without("subset"), case.table.filter(case.kept_rows)), trial.figures)


def _fit_with_dummies(trial, table):
    case = trial.case
    for number, effect in enumerate(case.effects):
        level = pl.concat_str(pl.lit("level"), *effect.split("^"), separator="_")
        table = table.with_columns(level.alias(f"dummy{number}"))
    # The dummies come first, so that it is the term which is aliased where the effects explain it.
    dummies = [f"dummy{number}" for number in range(len(case.effects))]
    with_dummies = replace(case, terms=dummies + case.terms, effects=[])
    return fit_if_the_rows_allow(with_dummies, trial.data(table))


@invariant(needs=["effects"], unless=["penalty", "descent", "table", "search"], least_share=0.08)
def effects_against_dummies(trial):
    case = trial.case
    if "learned" in case.tags and "singleton" in str(trial.result):  # from which only the dummies would learn
        raise UnfitRows
    figures = figures_of(_fit_with_dummies(trial, case.table))
    figures = {label: row for label, row in figures.items() if label in trial.figures}
    if precision := _precision(case, None):  # these fits have terms for their effects, under other names
        shared = [label for label in figures if not label.endswith("Intercept")]  # the references may differ
        assert_agree(
            *({label: side[label] for label in shared} for side in (figures, trial.figures)), precision
        )
        return

    precision = {"estimate": 1e-13, "sse": 1e-13} if "constraints" in case.tags else {"estimate": 0, "sse": 0}
    same_freedom = all(
        row.get("df_residual") == trial.figures[label].get("df_residual") for label, row in figures.items()
    )
    if "classical" in case.tags and same_freedom:
        precision["std_error"] = precision["estimate"]
    elif case.tags & {
        "HC0",
        "HC2",
        "HC3",
        "CR2",
        "CR3",
        "panel HAC",
        "DK",
        "default DK",
    }:  # no correction that counts rows or terms
        precision["std_error"] = TEN_DIGITS
    assert_agree(figures, trial.figures, precision)


@invariant(
    needs=["effects"],
    unless=[
        "penalty",
        "descent",
        "inequality",
        "search",
        "quantile",
        "table",
        "cbind",
        "lags",
        "one pass",
        *HAC_WITH_NO_PANEL,
    ],
    least_share=0.03,
)
def means_under_effects_against_dummies(trial):
    """Only the rows of the fit go to the dummies, since a singleton's level has no part in a mean."""
    dummies = _fit_with_dummies(trial, trial.case.table.filter(~np.isnan(trial.result.fitted)))
    means = [fit.means("x", at={"x": [-1, 2]}) for fit in (trial.result, dummies)]
    tolerance = 1e-8 if "huber" in trial.case.tags else TEN_DIGITS
    precision = dict.fromkeys(["estimate", "std_error", "df"], tolerance)
    assert_agree(*({row["x"]: row for row in table.iter_rows(named=True)} for table in means), precision)


@invariant(needs=["robust"], unless=["table"], least_share=0.15)
def with_vcov_against_one_fit(trial):
    choice = {key: value for key, value in trial.case.options.items() if key in ("vcov", "lags", "cluster")}
    assert_agree(figures_of(trial.result.with_vcov("HC0").with_vcov(**choice)), trial.figures)


@invariant(unless=["table", "one pass", "cbind", "quartiles", "descent", "rows again"], least_share=0.3)
def bootstrap_from_any_source(trial):
    fits = trial.result, trial.case.fit(trial.case.table)
    kind = None if "cluster" in trial.case.options else "rows"
    first, second = (fit.bootstrap(kind=kind, reps=3, level=0.5) for fit in fits)
    assert first.equals(second)
    np.testing.assert_array_equal(first["estimate"].to_numpy(), np.array(trial.result.coef))


@invariant(unless=["table", "one pass", "cbind", "quartiles", "lags"], least_share=0.2)
def validation_against_refitting(trial):
    case = trial.case.without("vcov", "lags", "cluster", "time", "panel")
    table, totals = case.table.filter(~np.isnan(trial.result.fitted)), np.zeros(2)
    fold = pl.Series(np.arange(table.height) % 3)
    table = table.with_columns(fold=fold)
    for number in range(3):
        fit = fit_if_the_rows_allow(case, table.filter(fold != number))
        held_out = table.filter(fold == number)
        is_known = ~np.isnan(fit.predict(held_out, unseen="nan"))
        totals += (score := fit.score(held_out, unseen="drop"))["n"][0], score["mae"][0] * is_known.sum()
    validated = case.fit(table).cross_validate(groups="fold")
    assert validated["n"][0] == totals[0]
    if not case.tags & {"weights", "computed weights", "sigma", "freq", "york", "quantile"}:
        assert validated["mae"][0] == pytest.approx(totals[1] / totals[0], rel=1e-6)


@invariant(needs=["instruments"], unless=["table", "one pass", "cbind"], least_share=0.03)
def first_stage_against_its_f(trial):
    stage = trial.result.first_stage()
    if np.isfinite(trial.result.first_stage_f) and not np.isnan(stage.se["z1"]) and "z1:z2" not in stage.coef:
        assert stage.t["z1"] ** 2 == pytest.approx(
            trial.result.first_stage_f, rel=0.5 if "HAC" in trial.case.tags else 1e-7
        )
    assert stage.n == trial.result.n


def _two_parts(trial):
    cut = int(trial.case.table.height * trial.rng.uniform(0.4, 0.6))
    return trial.case.table[:cut], trial.case.table[cut:]


def _assert_same_sums(trial, combine):
    """Sums alone give neither MAE nor robust errors, so both sides turn to classical ones."""
    if "robust" in trial.case.tags:
        combined, expected = combine(vcov="classical"), figures_of(trial.result.with_vcov("classical"))
    else:
        combined, expected = combine(), trial.figures
    assert_agree(figures_of(combined), expected, ignoring=["mae"])


@invariant(needs=["sums"], unless=["lags", "learned"], least_share=0.2)
def update_against_one_fit(trial):
    earlier, later = _two_parts(trial)
    fit = fit_if_the_rows_allow(trial.case, trial.data(earlier))
    if trial.rng.uniform() < 0.5:
        options = {"singletons": True} if "effects" in trial.case.tags else {}
        fit = _saved_and_loaded(trial, fit, **options)
    if "cross-validation" not in trial.case.tags:
        _assert_same_sums(trial, lambda **vcov: fit.update(trial.data(later), **vcov))
        return
    updated = fit.update(trial.data(later))
    for place, alpha in enumerate(fit.glance()["alpha"]):  # each response keeps its own
        pair = updated, trial.case.without("folds", "rule").fit(trial.case.table, alpha=alpha)
        own = [each[place] for each in pair] if "cbind" in trial.case.tags else pair
        assert_agree(*map(figures_of, own), ignoring=["mae"])


@invariant(needs=["sums"], unless=["lags", "learned", "cross-validation"], least_share=0.2)
def merge_against_one_fit(trial):
    earlier, later = (fit_if_the_rows_allow(trial.case, trial.data(part)) for part in _two_parts(trial))
    _assert_same_sums(trial, lambda **vcov: later.merge(earlier, **vcov))


def _saved_and_loaded(trial, fit, **options):
    path = trial.new_folder() / "model.json"
    fit.save(path, **options)
    return sumsq.load(path)


@invariant(unless=["table"], least_share=0.55)
def loaded_against_original(trial):
    loaded = _saved_and_loaded(trial, trial.result)
    assert_agree(figures_of(loaded), trial.figures)
    predictions = [fit.predict(trial.case.table, unseen="nan") for fit in (loaded, trial.result)]
    np.testing.assert_array_equal(*predictions)


@invariant(needs=["cbind"], unless=["table"], least_share=0.05)
def response_against_its_own_fit(trial):
    case = trial.case
    for response in trial.result.responses:
        # A subset rather than a filter, since lags may look back to a row that lacks the other response.
        conditions = [f"!is.na({name})" for name in trial.result.responses]
        subset = " & ".join([*conditions, *filter(None, [case.options.get("subset")])])
        alone = replace(case, response=response).fit(trial.data(case.table), subset=subset)
        pairs = (
            [(trial.result[response, q], alone[q]) for q in alone.q]
            if "quartiles" in case.tags
            else [(trial.result[response], alone)]
        )
        for pair in pairs:
            assert_agree(*map(figures_of, pair), _precision(case, EXACT_BUT_FOR_ERRORS))


def _assert_own_fit(trial, subset_table, rows):
    """`subset_table` is the part of a table of groups or windows that is about these `rows`."""
    case = replace(trial.case, function="ols").without("by", "window")
    if not case.tags & {"lags", "HAC", "DK", "default DK"}:
        case = case.without("time")
    try:
        fit = case.fit(rows)
    except sumsq.SumsqError:
        assert subset_table["status"][0] != "ok", "ols refuses the rows of a subset whose status is ok"
        return 0
    terms, measures = fit.tidy(), fit.glance().drop("df", strict=False)
    expected = (
        terms.join(measures, on="response") if "cbind" in case.tags else terms.join(measures, how="cross")
    )
    columns = [name for name in ("response", "term", *SUBSET_COLUMNS) if name in expected.columns]
    tables = (table.select(*columns, status=pl.lit("")) for table in (subset_table, expected))
    robust = EXACT_BUT_FOR_ERRORS | {"df": TEN_DIGITS, "p_value": 1e-6, "sigma": 0}
    assert_agree(*map(figures_of, tables), robust if "robust" in case.tags else BITS)
    return 1


@invariant(needs=["groups"], unless=["learned"], least_share=0.04)
def group_against_its_own_fit(trial):
    by, n_compared = trial.case.options["by"], 0
    rows_by_group = trial.case.table.partition_by(by, as_dict=True)
    for group, subset_table in trial.result.partition_by(by, as_dict=True).items():
        n_compared += _assert_own_fit(trial, subset_table, rows_by_group[group])
    if not n_compared:
        raise UnfitRows


@invariant(needs=["windows"], unless=["learned", "lags"], least_share=0.02)
def window_against_its_own_fit(trial):
    case, n_compared = trial.case, 0
    table = case.table.with_row_index("position")
    candidates = table.filter(case.kept_rows) if "subset" in case.tags else table
    window, time, by = (case.options.get(keyword) for keyword in ("window", "time", "by"))
    for last_row in trial.rng.choice(trial.result["row"].unique().sort(), 4).tolist():
        rows = candidates.filter(pl.col(by) == table[last_row, by]) if by else candidates
        if time is None:
            rows = rows.filter(pl.col("position") <= last_row).tail(window)
        else:
            age = table[last_row, time] - pl.col(time)
            rows = rows.filter(age >= 0, age < (window or np.inf))
        n_compared += _assert_own_fit(trial, trial.result.filter(row=last_row), rows)
    if not n_compared:
        raise UnfitRows


@invariant(unless=["windows"], least_share=0.6, on_cluster=True)
def cluster_against_one_machine(trial):
    case = trial.case
    sources = able_to_hold(case.tags, CLUSTER_SOURCES)
    source = sources[trial.rng.integers(len(sources))]
    data = trial.data(case.table, source)
    try:
        if case.tags & REFUSED_ON_A_CLUSTER or (
            "groups" in case.tags and case.tags & GROUPS_REFUSED_ON_A_CLUSTER
        ):
            with pytest.raises(sumsq.SumsqError):
                case.fit(data, scheduler=trial.scheduler)
        else:
            assert_agree(figures_of(case.fit(data, scheduler=trial.scheduler)), trial.figures)
    except Exception as error:
        error.add_note(f"The cluster was given: {source.name}")
        raise
