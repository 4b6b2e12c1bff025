"""`deming`: against York's published line, the singular vectors, and simulation."""

import pickle

import numpy as np
import pytest

import sumsq

# Pearson's points with York's weights (York, Evensen, Martínez and Delgado 2004, table II).
PEARSON = {
    "x": [0, 0.9, 1.8, 2.6, 3.3, 4.4, 5.2, 6.1, 6.5, 7.4],
    "y": [5.9, 5.4, 4.4, 4.6, 3.5, 3.7, 2.8, 2.8, 2.4, 1.5],
    "wx": [1000, 1000, 500, 800, 200, 80, 60, 20, 1.8, 1],
    "wy": [1, 1.8, 4, 8, 20, 20, 70, 70, 100, 500],
}
KNOWN = {"sigma_x": "1/sqrt(wx)", "sigma_y": "1/sqrt(wy)"}

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")


def test_yorks_line_is_the_published_one():
    fit = sumsq.deming("y ~ x", PEARSON, **KNOWN)
    assert (fit.intercept, fit.slope) == pytest.approx((5.479910, -0.480533), abs=1e-6)
    assert list(fit.se.values()) == pytest.approx([0.294971, 0.057985], abs=1e-6)
    assert fit.chi2 == pytest.approx(11.866, abs=1e-3)
    assert pickle.loads(pickle.dumps(fit)).summary() == fit.summary()


def test_errors_may_be_arrays_or_columns_of_any_name():
    sx, sy = (np.array(PEARSON[name]) ** -0.5 for name in ("wx", "wy"))
    expected = sumsq.deming("y ~ x", PEARSON, **KNOWN).slope
    for fit in (
        sumsq.deming("y ~ x", PEARSON, sigma_x=sx, sigma_y=sy),
        sumsq.deming(x=PEARSON["x"], y=PEARSON["y"], sigma_x=sx, sigma_y=sy),
        sumsq.deming("y ~ x", PEARSON | {"sd(x)": sx, "y 오차": sy}, sigma_x="sd(x)", sigma_y="y 오차"),
    ):
        assert fit.slope == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize("ratio", [0.01, 1, 4])
def test_deming_is_the_first_singular_vector_and_york_with_even_errors(ratio):
    points = np.array([PEARSON["x"], np.array(PEARSON["y"]) / ratio**0.5]).T
    across, up = np.linalg.svd(points - points.mean(axis=0))[2][0]
    fit = sumsq.deming("y ~ x", PEARSON, ratio=ratio)
    assert fit.slope == pytest.approx(up / across * ratio**0.5, rel=1e-13)
    assert sumsq.deming("y ~ x", PEARSON, sigma_x=1, sigma_y=ratio**0.5).slope == pytest.approx(
        fit.slope, rel=1e-12
    )
    assert sumsq.deming("x ~ y", PEARSON, ratio=1 / ratio).slope == pytest.approx(1 / fit.slope, rel=1e-14)


def test_an_exact_x_gives_weighted_least_squares():
    fit = sumsq.deming("y ~ x", PEARSON, sigma_x=0, sigma_y="wy")
    plain = sumsq.ols("y ~ x", PEARSON, sigma="wy")
    assert fit.conf_int() == pytest.approx(plain.conf_int(), rel=1e-12)


def test_the_intervals_cover():
    rng, covered = np.random.default_rng(0), np.zeros(2)
    for _ in range(400):
        truth = rng.uniform(0, 10, 25)
        rows = {"x": truth + rng.normal(size=25), "y": 1 + 2 * truth + 1.5 * rng.normal(size=25)}
        low, high = sumsq.deming("y ~ x", rows, ratio=2.25).conf_int().T
        covered += (low < [1, 2]) & (high > [1, 2])
    assert covered / 400 == pytest.approx([0.95, 0.95], abs=0.03)


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ x + wx", {}, "a line in one number"),
        ("y ~ x", {"ratio": 0}, "positive number"),
        ("y ~ x", {"sigma_x": 1}, "both sigma_x"),
        ("y ~ x", {"ratio": 1, **KNOWN}, "no ratio"),
        ("y ~ x", {"sigma_x": "x - 1", "sigma_y": 1}, "not negative"),
        ("y ~ x", {"weights": "wx"}, "leave out weights"),
        ("y ~ x", {"weights": "wx", **KNOWN}, "leave out weights"),
        ("y ~ x", {"sigma_x": "sx", "sigma_y": 1}, "sx"),
    ],
)
def test_what_has_no_such_line_says_why(formula, options, words):
    with pytest.raises(sumsq.SumsqError, match=words):
        sumsq.deming(formula, PEARSON, **options)


def test_a_line_through_noise_is_not_believed():
    rng = np.random.default_rng(1)
    assert any(
        "too weakly" in note for note in sumsq.deming(x=rng.normal(size=30), y=rng.normal(size=30)).notes
    )


@pytest.mark.parametrize(("slope", "words"), [(1, "interval includes 1"), (1.1, "interval leaves out 1")])
def test_the_explanation_says_whether_two_methods_agree(slope, words):
    true = np.linspace(10, 100, 40)
    old, new = np.array([true, slope * true]) + np.random.default_rng(0).normal(size=(2, 40))
    text = " ".join(str(sumsq.deming("`b 2` ~ `a 1`", {"a 1": old, "b 2": new}).explain()).split())
    assert words in text and ("differ systematically" in text) == (slope != 1)


@pytest.mark.parametrize(
    "formula", ["log(new) ~ old", "new ~ center(old)", "new ~ I(2 * old)", "noise ~ old"]
)
def test_nothing_is_said_of_agreement_between_other_things(formula):
    old, new, noise = np.random.default_rng(0).normal(size=(3, 40))
    true = np.linspace(10, 100, 40)
    fit = sumsq.deming(formula, {"old": true + old, "new": true + new, "noise": noise}, sigma_x=1, sigma_y=1)
    assert "Two methods" not in str(fit.explain())


def test_yorks_line_reads_alike_in_every_table():
    fit = sumsq.deming("y ~ x", PEARSON, sigma_x="1/sqrt(wx)", sigma_y=0.5)
    thesis = str(sumsq.compare(fit, style="apa"))
    assert all("b₁²·" in text for text in (str(fit), thesis))
    assert "z" in thesis.splitlines()[0].split() and "{z}" in fit.tidy().latex()
    assert "z statistics" in str(sumsq.compare(fit, below="statistic"))


def test_groups_with_known_errors_have_z_too():
    data = {"x": PEARSON["x"], "y": PEARSON["y"], "g": [0, 1] * 5}
    assert "{z}" in sumsq.by_group("y ~ x", data, by="g", sigma=0.5).latex()
