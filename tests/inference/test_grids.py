"""Means and pairs with intervals, nested categories and absorbed variables. See tests/fixtures/r/grids.R."""

import json
from pathlib import Path

import numpy as np
import pytest

import sumsq

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
CASES = json.loads((Path(__file__).parents[1] / "fixtures" / "r" / "grids.json").read_text())


@pytest.mark.parametrize("table", ["means", "pairs"])
@pytest.mark.parametrize(
    "case",
    CASES["cut"] + CASES["nested"],
    ids=lambda case: f"{case['formula']}: {', '.join(map(str, case['ask'].values()))}",
)
def test_the_grid_is_that_of_emmeans(towns, case, table):
    wards = np.repeat(list("klmno"), [3, 4, 5, 8, 4])
    fit = sumsq.ols(case["formula"], towns | {"ward": wards}, weights=case["weights"])
    found = getattr(fit, table)(**case["ask"])["estimate", "std_error"]
    np.testing.assert_allclose(np.asarray(found, float), case[table], rtol=1e-8, atol=1e-12)


def assert_as_with_dummies(ask, absorbed, dummies):
    """A refusal will do, and so will an undefined value, but no other number."""
    try:
        found = ask(absorbed)
    except sumsq.SumsqError:
        return
    expected = ask(dummies)
    keys = [name for name in ("term", "contrast") if name in found.columns]
    rows = found.join(expected, on=keys, how="left", nulls_equal=True, suffix="_dummies")
    for row in rows.to_dicts():
        for name in ("estimate", "std_error"):
            assert row[name] in (None, pytest.approx(row[f"{name}_dummies"] or np.nan, rel=1e-9))


QUESTIONS = {
    "pairs": lambda fit: fit.pairs("h"),
    "pairs at": lambda fit: fit.pairs("h", at={"x": 3}),
    "slopes": lambda fit: fit.slopes("h"),
    "slopes at": lambda fit: fit.slopes("h", at={"x": 3}),
    "all slopes": lambda fit: fit.slopes(),
}


@pytest.mark.parametrize("ask", QUESTIONS.values(), ids=QUESTIONS)
@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"vcov": "HC0"}], ids=str)
def test_a_contrast_of_an_absorbed_variable_counts_its_effects(towns, ask, options):
    absorbed, dummies = (sumsq.ols(f, towns, **options) for f in ("y ~ h:x | h", "y ~ h:x + h"))
    assert_as_with_dummies(ask, absorbed, dummies)


@pytest.mark.parametrize("effects", ["h + g", "town", "h^g"])
def test_a_contrast_counts_the_effects_that_contain_its_variable(towns, effects):
    dummies = {"h + g": "h + g", "town": "h + town", "h^g": "h*g"}[effects]
    absorbed = sumsq.ols(f"y ~ h:x | {effects}", towns)
    assert_as_with_dummies(QUESTIONS["pairs"], absorbed, sumsq.ols(f"y ~ h:x + {dummies}", towns))


def test_the_slopes_of_an_event_studys_period_count_its_effects():
    unit, period = np.divmod(np.arange(40), 4)
    noise = np.random.default_rng(0).normal(size=40)
    data = {"unit": unit, "period": period, "treated": unit % 2}
    data["y"] = 10 * period + (period > 1) * data["treated"] + noise
    absorbed = sumsq.ols("y ~ i(period, treated, ref=1) | unit + period", data)
    dummies = sumsq.ols("y ~ i(period, treated, ref=1) + C(period, ref=1) | unit", data)
    assert_as_with_dummies(lambda fit: fit.slopes("period"), absorbed, dummies)


def test_a_variable_that_is_not_absorbed_keeps_its_slopes(towns):
    absorbed, dummies = (sumsq.ols(f, towns).slopes("x") for f in ("y ~ h:x | h", "y ~ h:x + h"))
    np.testing.assert_allclose(absorbed["estimate", "std_error"], dummies["estimate", "std_error"])


@pytest.mark.parametrize("options", [{}, {"time": "year"}])
def test_pairs_of_an_absorbed_unit_follow_it_through_time(towns, options):
    data = towns | {"firm": np.repeat(list("pqrs"), 6), "year": np.tile(range(6), 4)}
    absorbed = sumsq.ols("y ~ firm:x | firm", data, vcov="HAC", lags=2, **options)
    dummies = sumsq.ols("y ~ firm:x + firm", data, vcov="HAC", lags=2, panel="firm", **options)
    np.testing.assert_allclose(*(fit.pairs("firm")["std_error"] for fit in (absorbed, dummies)))


def test_pairs_of_an_absorbed_variable_are_refused_where_dummies_would_mislead(towns):
    with pytest.raises(sumsq.SumsqError, match="within one cluster"):
        sumsq.ols("y ~ x | g", towns, cluster="g").pairs("g")


def test_pairs_of_an_absorbed_variable_leave_a_singleton_out(towns):
    with pytest.warns(sumsq.SumsqWarning, match="singleton"):
        absorbed = sumsq.ols("y ~ x | g", towns | {"g": ["z", *towns["g"][1:]]})
    dummies = sumsq.ols("y ~ x + g", {name: cells[1:] for name, cells in towns.items()})
    assert absorbed.pairs("g").rows() == dummies.pairs("g").rows()
