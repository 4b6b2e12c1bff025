"""Known errors under a transformed response, and as an expression or a number."""

import json

import numpy as np
import polars as pl
import pytest
from oracle import least_squares, root

import sumsq
from sumsq import SumsqError

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
N = np.array([1010, 598, 372, 231, 128, 85, 47, 33, 17, 12])
DECAY = {"t": np.arange(0, 100, 10), "N": N, "dN": np.sqrt(N)}
# Each response, and its standard deviation where that of N is √N.
RESPONSES = {
    "log(N)": (np.log(N), 1 / np.sqrt(N)),
    "log10(N)": (np.log10(N), 1 / np.sqrt(N) / np.log(10)),
    "log(N + 1)": (np.log(N + 1), np.sqrt(N) / (N + 1)),
    "sqrt(N)": (np.sqrt(N), np.full(10, 0.5)),
    "I(1/N)": (1 / N, N**-1.5),
}


def known(y, sigma):
    """The slope and its unscaled error."""
    truth = least_squares([DECAY["t"]], y, 1 / sigma**2)
    return pytest.approx((truth.coef[1], root(truth.inverse[1][1])), rel=1e-10)


def slope(fit):
    return fit.coef["t"], fit.se["t"]


@pytest.fixture
def command(run, tmp_path):
    pl.DataFrame(DECAY).write_csv(tmp_path / "decay.csv")
    return lambda formula, *options: run("fit", formula, tmp_path / "decay.csv", "--json", *options)


def printed_slope(done):
    assert done.code == 0, done.err
    term = json.loads(done.out)["terms"][1]
    return term["estimate"], term["std_error"]


@pytest.mark.parametrize("response", RESPONSES)
@pytest.mark.parametrize("sigma", ["dN", np.sqrt(N), 3], ids=["column", "array", "number"])
def test_a_transformed_response_asks_for_the_scale(response, sigma):
    with pytest.raises(SumsqError, match="sigma_scale"):
        sumsq.ols(f"{response} ~ t", DECAY, sigma=sigma)


@pytest.mark.parametrize("sigma", ["dN", np.sqrt(N), "sqrt(N)"], ids=["column", "array", "expression"])
def test_the_decay_constant_from_counting_errors(sigma):
    fit = sumsq.ols("log(N) ~ t", DECAY, sigma=sigma, sigma_scale="original")
    assert slope(fit) == (pytest.approx(-0.050016, abs=5e-7), pytest.approx(0.0011032, abs=5e-8))


@pytest.mark.parametrize("response", RESPONSES)
def test_errors_on_the_original_scale_go_through_the_derivative(response):
    fit = sumsq.ols(f"{response} ~ t", DECAY, sigma="dN", sigma_scale="original")
    assert slope(fit) == known(*RESPONSES[response])


def test_one_number_on_the_original_scale_weighs_the_rows_unevenly():
    assert slope(sumsq.ols("log(N) ~ t", DECAY, sigma=3, sigma_scale="original")) == known(np.log(N), 3 / N)


def test_errors_on_the_models_scale_are_taken_as_they_are():
    fit = sumsq.ols("log(N) ~ t", DECAY, sigma="dN", sigma_scale="model")
    assert slope(fit) == known(np.log(N), np.sqrt(N))


@pytest.mark.parametrize(("expression", "sigma"), [("sqrt(N)", np.sqrt(N)), ("0.05*N + 1", 0.05 * N + 1)])
def test_sigma_takes_an_expression(expression, sigma):
    assert slope(sumsq.ols("N ~ t", DECAY, sigma=expression)) == known(N, sigma)


def test_an_unknown_scale_is_refused():
    with pytest.raises(SumsqError, match="original"):
        sumsq.ols("log(N) ~ t", DECAY, sigma="dN", sigma_scale="log")


def test_a_saved_model_keeps_the_scale_for_an_update(tmp_path):
    rows = pl.DataFrame(DECAY)
    sumsq.ols("log(N) ~ t", rows[:6], sigma="sqrt(N)", sigma_scale="original").save(tmp_path / "m.json")
    assert slope(sumsq.load(tmp_path / "m.json").update(rows[6:])) == known(*RESPONSES["log(N)"])


def test_the_command_asks_for_the_scale(command):
    done = command("log(N) ~ t", "--sigma", "dN")
    assert (done.code, "--sigma-scale" in done.err) == (2, True)


@pytest.mark.parametrize(
    ("formula", "options", "y", "sigma"),
    [
        ("log(N) ~ t", "--sigma dN --sigma-scale original", *RESPONSES["log(N)"]),
        ("log(N) ~ t", "--sigma dN --sigma-scale model", np.log(N), np.sqrt(N)),
        ("N ~ t", "--sigma sqrt(N)", N, np.sqrt(N)),
        ("N ~ t", "--sigma 2.5", N, np.full(10, 2.5)),
    ],
    ids=["original", "model", "expression", "number"],
)
def test_the_command_takes_a_scale_an_expression_and_a_number(command, formula, options, y, sigma):
    assert printed_slope(command(formula, *options.split())) == known(y, sigma)


@pytest.mark.parametrize("number", ["0", "-1"])
def test_the_command_refuses_a_sigma_that_is_not_positive(command, number):
    assert command("N ~ t", f"--sigma={number}").code == 2
