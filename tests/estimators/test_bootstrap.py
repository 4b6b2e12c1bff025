"""The bootstrap against plain loops in NumPy: over the same resamples, and over all the wild weights."""

import itertools
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import sumsq
from sumsq import progress
from sumsq.estimators.bootstrap.units import Draws, Units

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")


def table(n=60, clusters=12, seed=0):
    rng = np.random.default_rng(seed)
    d = pd.DataFrame(rng.normal(size=(n, 4)), columns=["x", "z", "m", "y"])
    d = d.assign(g=np.arange(n) % clusters, t=np.arange(n) // clusters, w=rng.uniform(0.5, 2, n))
    d = d.assign(f=rng.integers(1, 4, n), m=d.m + d.x, stamp=1.7e9 + np.arange(n))
    return d.assign(y=d.y + d.m + rng.normal(size=clusters)[d.g], z=d.z + 2 * d.x)


def resamples(fit, d, ways, reps):
    """The tables that the bootstrap draws with seed 0."""
    units = Units(fit._result.sample, ways)
    for counts in np.vstack(
        [*Draws(reps, 0).each_block(units.size, lambda rng, block: units.counts(rng, len(block)))]
    ):
        times = counts[units.of_rows].astype(int)
        yield d.assign(f=times) if units.frequencies is not None else d.loc[d.index.repeat(times)]


def assert_percentiles(found, values):
    values = np.sort(values, axis=0)
    assert found["std_error"].to_list() == pytest.approx(values.std(axis=0, ddof=1), rel=1e-7)
    assert found["conf_low"].to_list() == pytest.approx(values[0], rel=1e-7)
    assert found["conf_high"].to_list() == pytest.approx(values[-1], rel=1e-7)


@pytest.mark.parametrize(
    ("function", "formula", "options"),
    [
        ("ols", "y ~ x + m", {}),
        ("ols", "y ~ stamp + stamp^2", {"weights": "w"}),
        ("ols", "y ~ x + m", {"freq": "f"}),
        ("ols", "y ~ x + m", {"cluster": "g", "freq": "f"}),
        ("ols", "y ~ x", {"cluster": ["g", "t"]}),
        ("ols", "y ~ x | g + t", {"cluster": "g"}),
        ("ols", "y ~ x | t", {}),
        ("ols", "y ~ m | x ~ z + w", {"weights": "w"}),
        ("ols", "y ~ m | g | x ~ z", {"cluster": "g"}),
        ("ols", "y ~ x + m", {"subject_to": "x = m"}),
        ("ols", "y ~ x + m", {"subject_to": "x >= 0"}),
        ("quantile", "y ~ x", {"weights": "w"}),
        ("huber", "y ~ x", {"freq": "f"}),
        ("lasso", "y ~ x + m", {"alpha": 0.1}),
    ],
)
def test_each_resample_is_a_fit_of_its_rows(function, formula, options):
    d, fitting = table(), getattr(sumsq, function)
    fit = fitting(formula, d, **options)
    ways, plain = fit._result.design.roles.clusters, {k: v for k, v in options.items() if k != "cluster"}
    values = [np.array(fitting(formula, rows, **plain).coef) for rows in resamples(fit, d, ways, 39)]
    assert_percentiles(fit.bootstrap(kind="clusters" if ways else None, reps=39), values)


def test_functions_of_the_coefficients():
    d = table()
    fit = sumsq.ols("y ~ stamp + m", d)
    refits = [sumsq.ols("y ~ stamp + m", rows) for rows in resamples(fit, d, (), 39)]
    texts = ["Intercept + 1700000030*stamp + 2", "exp(m) / (m + 1)"]
    assert_percentiles(
        fit.bootstrap(*texts, reps=39), [refit.estimate(texts)["estimate"] for refit in refits]
    )


def test_a_level_that_is_not_drawn_fails_only_its_own_terms():
    d = table().assign(c=["a"] * 2 + ["b", "c"] * 29)
    fit = sumsq.ols("y ~ x + c", d)
    lacking = sum("a" not in set(rows.c) for rows in resamples(fit, d, (), 99))
    with pytest.warns(sumsq.SumsqWarning, match=f"Up to {lacking} of the 99"):
        found = fit.bootstrap(reps=99)
    assert lacking and found["failed"].to_list() == [lacking, 0, lacking, lacking]


def wild_p(d, columns, null, weights):
    """The share of all the weights whose |t| for x reaches the sample's, by refitting."""
    x = np.column_stack([d.x, *columns])
    bread, member = np.linalg.pinv(x), (d.g.to_numpy() == np.unique(d.g)[:, None]) * 1.0
    rest = (d.y - null * d.x).to_numpy()
    residuals = rest - x[:, 1:] @ np.linalg.lstsq(x[:, 1:], rest)[0]

    def t(y):
        scores = member @ (bread[0][:, None] * (y - x @ (bread @ y)))
        return np.abs(bread[0] @ y) / np.sqrt((scores**2).sum(axis=0))

    drawn = residuals[:, None] * np.array(list(itertools.product(weights, repeat=len(member)))).T[d.g]
    return np.mean(t(drawn) >= t(rest[:, None]) * (1 - 1e-10))


@pytest.mark.parametrize(("clusters", "has_effects"), [(4, False), (5, True), (13, False), (13, True)])
def test_the_wild_bootstrap_against_full_enumeration(clusters, has_effects):
    d = table(5 * clusters, clusters)
    columns = [d.z, *(pd.get_dummies(d[name]) for name in "gt")] if has_effects else [d.z, np.ones(len(d))]
    weights = [-1, 1] if clusters > 12 else [sign * size**0.5 for sign in (-1, 1) for size in (0.5, 1, 1.5)]
    fit = sumsq.ols("y ~ x + z" + " | g + t" * has_effects, d, cluster="g")
    found = fit.bootstrap("x", reps=9999)
    _, estimate, error, _, p, low, high, _ = found.row(0)
    assert (estimate, error) == (fit.coef["x"], fit.se["x"]) and "over all" in found.notes[0]
    assert p == pytest.approx(wild_p(d, columns, 0, weights), abs=1e-12)
    for end, outward in (low, -1e-6), (high, 1e-6):
        assert wild_p(d, columns, end + outward, weights) <= 0.05 < wild_p(d, columns, end - outward, weights)


def test_the_wild_bootstrap_by_row_is_that_of_clusters_of_one():
    d = table(40, 40)
    fit = sumsq.ols("y ~ x", d)
    by_cluster = fit.with_vcov(cluster="g").bootstrap()
    np.testing.assert_allclose(fit.bootstrap(kind="wild")[:, 1:], by_cluster[:, 1:], rtol=1e-8)


@pytest.mark.parametrize(
    ("kind", "options"), [("rows", {}), ("clusters", {"cluster": "g"}), ("wild", {"cluster": "g"})]
)
def test_the_intervals_cover(kind, options):
    fits = (sumsq.ols("y ~ x + m", table(120, 40, seed), **options) for seed in range(100))
    rows = [fit.bootstrap("m", kind=kind, reps=199).row(0, named=True) for fit in fits]
    assert 88 <= sum(row["conf_low"] <= 1 <= row["conf_high"] for row in rows) <= 99


@pytest.mark.parametrize("options", [{}, {"cluster": "g"}])
def test_the_indirect_effect_is_the_product_of_its_paths(options):
    def effects(rows):
        outcome, path = sumsq.ols("y ~ x + m + w", rows).coef, sumsq.ols("m ~ x + w", rows).coef["x"]
        return [outcome["x"] + path * outcome["m"], outcome["x"], path * outcome["m"]]

    d = table()
    fit = sumsq.ols("y ~ x + m + w", d, **options)
    found = fit.mediation("x", through="m", reps=39)
    assert found["term"].to_list() == ["total", "direct", "indirect"]
    assert found["estimate"].to_list() == pytest.approx(effects(d), rel=1e-14)
    assert_percentiles(found, list(map(effects, resamples(fit, d, fit._result.design.roles.clusters, 39))))


def test_a_seed_gives_the_same_bits_on_any_threads_and_blas():
    code = (
        "import numpy as np, sumsq; r = np.random.default_rng(0); x = r.normal(size=(20_000, 4));"
        "f = sumsq.ols(x=x[:, 1:], y=x[:, 0], cluster=np.arange(20_000) % 300);"
        "print([f.bootstrap(kind=k, reps=199, seed=3).rows() for k in ('rows', 'clusters', 'wild')])"
    )
    settings = {"SUMSQ_THREADS": "1", "OPENBLAS_CORETYPE": "Nehalem"}, {"SUMSQ_THREADS": "3"}
    first, second = (
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | each) for each in settings
    )
    assert first == second


def test_a_long_run_shows_progress(monkeypatch, capsys):
    fit = sumsq.quantile("y ~ x", table())
    first = fit.bootstrap(reps=39)
    assert not capsys.readouterr().err
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    assert not fit.bootstrap(reps=39, seed=1).equals(first)
    assert "Bootstrap: 1 of 39 resamples" in capsys.readouterr().err


def test_what_it_does_not_mend_is_said():
    rng = np.random.default_rng(0)
    walks = dict(zip("xy", rng.normal(size=(2, 100)).cumsum(axis=1), strict=True))
    with pytest.warns(sumsq.SumsqWarning, match="does not mend this: The residuals wander"):
        sumsq.ols("y ~ x", walks).bootstrap(reps=39)
    with pytest.warns(sumsq.SumsqWarning, match="too narrow"):
        sumsq.ols("y ~ x", table(clusters=4), cluster="g").bootstrap(kind="clusters", reps=39)


@pytest.mark.parametrize(
    ("options", "ask", "words"),
    [
        ({}, lambda fit: fit.bootstrap(kind="pairs"), "Choose from"),
        ({}, lambda fit: fit.bootstrap(kind="clusters"), "needs a fit with clusters"),
        ({}, lambda fit: fit.bootstrap(reps=99, level=0.99), "from 199 to"),
        ({}, lambda fit: fit.bootstrap(seed=-1), "seed"),
        ({}, lambda fit: fit.bootstrap("x / m", kind="wild"), "linear function"),
        ({"vcov": "HAC"}, lambda fit: fit.bootstrap(), "serial correlation"),
        ({"one_pass": True}, lambda fit: fit.bootstrap(), "just once"),
        ({"cluster": ["g", "t"]}, lambda fit: fit.bootstrap(kind="wild"), "one way"),
        ({}, lambda fit: fit.mediation("x", through="x"), "other than the cause"),
        ({}, lambda fit: fit.mediation("x", through="mm"), "'m'"),
        ({}, lambda fit: fit.mediation("x", through="z"), r"shares a column with 'z\^2'"),
    ],
)
def test_mistakes(options, ask, words):
    with pytest.raises(sumsq.SumsqError, match=words):
        ask(sumsq.ols("y ~ x + m + z + z^2", table(), **options))


@pytest.mark.parametrize(
    ("formula", "through", "options", "words"),
    [
        ("y ~ 0 + C(g) + x", "g", {}, "stands in for the intercept"),
        ("y ~ x + m + copy", "m", {}, "'copy' repeats the mediator 'm'"),
        ("y ~ x + m", "m", {"vcov": "HAC"}, "mediation has no interval"),
    ],
)
def test_mediation_refuses_what_has_no_total_effect(formula, through, options, words):
    d = table()
    with pytest.raises(sumsq.SumsqError, match=words):
        sumsq.ols(formula, d.assign(copy=2 * d.m), **options).mediation("x", through=through)


def test_resampled_tables_are_drawn(tmp_path):
    fit = sumsq.ols("y ~ x + m", table())
    for found in fit.bootstrap(reps=99), fit.mediation("x", through="m", reps=99):
        assert found.plot(path=tmp_path / "plot.png").get_xlabel() == "Estimate"


def test_a_bare_bootstrap_may_come_before_the_formula(tmp_path, capsys):
    from sumsq.cli import main

    table().to_csv(path := tmp_path / "rows.csv", index=False)
    assert main(["fit", "--bootstrap", "y ~ x", str(path), "--reps", "99"]) == 0
    assert "99 resamples of the rows" in " ".join(capsys.readouterr().out.split())


def test_a_model_with_nothing_left_to_estimate(towns):
    fit = sumsq.ols("y ~ x + 0", towns, subject_to=["x = 1.5"], cluster="town")
    assert fit.bootstrap(kind="wild", reps=19, level=0.5).select("estimate", "p_value").row(0) == (1.5, None)
