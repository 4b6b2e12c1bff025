"""Right numbers that would mislead get a note, and a cautious explanation."""

import numpy as np
import pytest

import sumsq

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
RNG = np.random.default_rng(0)


def assert_cautious(fit, words):
    assert words in " ".join(fit.notes)
    assert "with caution" in " ".join(fit.explain().split()) and "조심해서" in fit.explain("ko")


def test_anscombes_fourth_set():
    y = [6.58, 5.76, 7.71, 8.84, 8.47, 7.04, 5.25, 12.5, 5.56, 7.91, 6.89]
    fit = sumsq.ols("y ~ x", {"x": [8] * 7 + [19] + [8] * 3, "y": y})
    assert_cautious(fit, "row 7 lies so far out in 'x' that it alone settles the slope (leverage 1)")
    assert "clear about its sign" not in " ".join(fit.explain().split())


@pytest.mark.parametrize("decimals", [0, 3])
def test_fahrenheit_beside_celsius(decimals):
    c = RNG.normal(15, 3, 80)
    data = {"c": c, "f": (1.8 * c + 32).round(decimals), "z": RNG.normal(size=80), "y": RNG.normal(size=80)}
    assert_cautious(sumsq.ols("y ~ c + f + z + z^2", data), "all but determine 'c', 'f' (variance inflation")


def test_powers_and_products_are_not_called_collinear():
    year, z = np.arange(1980, 2020), RNG.normal(size=40)
    data = {"year": year, "z": z, "y": (year - 2000) ** 2 + z + RNG.normal(size=40)}
    assert not sumsq.ols("y ~ year + year^2 + z + year:z", data).notes


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("y ~ d", "'d'"),
        ("y ~ I(d * 2) + x | g", "'I(d*2)'"),
        ("y ~ rest + x", "'Intercept', 'rest'"),
        ("y ~ arm + x", "'Intercept', 'arm[b]'"),
        ("y ~ arm * x + t", "'Intercept', 'arm[b]', 'x', 'arm[b]:x'"),
        ("y ~ d:x", "'d:x'"),
    ],
)
def test_one_treated_cluster(formula, terms):
    g, t = np.divmod(np.arange(180), 6)
    data = {"g": g, "d": (g == 3) & (t > 2), "rest": 1 * (g != 3), "arm": np.where(g == 3, "a", "b")}
    data |= {"d": 1 * data["d"], "t": t, "x": RNG.normal(size=180), "y": RNG.normal(size=180)}
    assert_cautious(sumsq.ols(formula, data, cluster="g"), f"Just one cluster sets {terms} apart")
    assert not sumsq.ols("y ~ x + d", data | {"d": g % 2}, cluster="g").notes


@pytest.mark.parametrize("term", ["center(x)", "scale(x)", "I(x - 1)"])
def test_a_shifted_number_does_not_rest_on_the_intercepts_cluster(term):
    g = np.repeat(np.arange(30), 6)
    data = {"g": g, "rest": 1 * (g != 3), "x": RNG.normal(size=180), "y": RNG.normal(size=180)}
    assert_cautious(sumsq.ols(f"y ~ rest + {term}", data, cluster="g"), "sets 'Intercept', 'rest' apart")


def test_the_average_effect_does_not_rest_on_one_small_cohort():
    unit, t = np.divmod(np.arange(600), 10)
    data = {"unit": unit, "t": t, "cohort": np.select([unit < 1, unit < 30], [4, 5], 99)}
    fit = sumsq.ols("y ~ sunab(cohort, t) | unit + t", data | {"y": RNG.normal(size=600)}, cluster="unit")
    assert any("Just one cluster" in note for note in fit.notes)
    assert "Just one cluster" not in " ".join(str(fit.att).split())


def test_a_table_names_only_its_own_terms_on_one_cluster():
    g = np.repeat(np.arange(30), 6)
    data = {"g": g, "a": 1 * (g == 3), "b": 1 * (g == 7), "y": RNG.normal(size=180)}
    text = " ".join(str(sumsq.ols("y ~ a + b", data, cluster="g").estimate("a")).split())
    assert "sets 'a' apart" in text and "absorb" not in text


@pytest.fixture
def states():
    """Noise, in 40 states."""
    rng, state = np.random.default_rng(1), np.repeat(np.arange(40), 8)
    data = {"state": [f"s{i:02}" for i in state], "arm": ["a", "b"] * 160}
    return data | {"x": rng.normal(size=320), "y": rng.normal(size=320)}


@pytest.mark.parametrize("vcov", [None, "CR2", "CR3"])
def test_the_clusters_own_dummies(states, vcov):
    """Residuals add up to 0 in each cluster, so such a dummy's error is tiny and noise looks certain."""
    fit = sumsq.ols("y ~ x + state", states, cluster="state", vcov=vcov)
    assert np.median([p for name, p in fit.p.items() if name != "x"]) < 1e-6
    assert_cautious(fit, "Just one cluster sets 'Intercept', 'state[s01]', 'state[s02]'")
    assert "'x'" not in " ".join(fit.notes) and "y ~ x | state" in " ".join(fit.notes)


@pytest.mark.parametrize("method", [sumsq.ols, sumsq.huber])
def test_absorbed_clusters_have_no_caution(states, method):
    assert not any("one cluster" in note for note in method("y ~ x | state", states, cluster="state").notes)


@pytest.mark.parametrize(
    ("table_of", "is_due"),
    [
        (lambda fit: fit.pairs("state"), True),
        (lambda fit: fit.means("arm"), True),
        (lambda fit: fit.estimate("state[s03] - x"), True),
        (lambda fit: fit.bootstrap("state[s03]", reps=99), True),
        (lambda fit: fit.anova(), True),
        (lambda fit: fit.pairs("arm"), False),
        (lambda fit: fit.slopes("x"), False),
        (lambda fit: fit.estimate("2 * x"), False),
        (lambda fit: fit.bootstrap("x", reps=99), False),
    ],
)
def test_a_table_has_that_caution_if_it_involves_such_a_term(states, table_of, is_due):
    table = table_of(sumsq.ols("y ~ x + arm + state", states, cluster="state"))
    assert ("Just one cluster" in " ".join(str(table).split())) == is_due


def test_few_clusters(towns):
    assert_cautious(sumsq.ols("y ~ x", towns, cluster="town"), "A few clusters decide 'x': in effect")


def test_a_turning_point_outside_the_data():
    x = np.linspace(0, 10, 50)
    fit = sumsq.ols("y ~ x + x^2", {"x": x, "y": 100 - (x - 30) ** 2 + RNG.normal(0, 1e-6, 50)})
    assert fit.notes[0].startswith("The curve in 'x' turns at 30, outside the data")
    assert "shows no peak" in " ".join(fit.explain().split())


def test_relative_noise_is_uneven_variance_and_no_outlier():
    x = np.repeat([1.0, 2, 5, 10, 20, 50, 100, 200], 3)
    notes = [" ".join(sumsq.ols(x=x, y=2 * x * RNG.normal(1, 0.04, 24)).notes) for _ in range(40)]
    assert sum("outlier" in each for each in notes) <= 1
    assert sum("variance is uneven" in each and "weights" in each for each in notes) >= 37


@pytest.mark.parametrize("row", [1, 12, 23])
def test_a_true_outlier_is_still_named_under_relative_noise(row):
    x = np.repeat([1.0, 2, 5, 10, 20, 50, 100, 200], 3)
    y = 2 * x * np.random.default_rng(1).normal(1, 0.04, 24) + 900 * (np.arange(24) == row)
    assert sumsq.ols(x=x, y=y).notes[0].startswith(f"row {row} is a gross outlier")
