"""Slips that newcomers make get their cause and their remedy, once."""

import math

import numpy as np
import pytest

import sumsq
from sumsq.messages import speaking

WAGES = sumsq.example("wages_synthetic")


@pytest.fixture(scope="module")
def fit():
    return sumsq.ols("wage ~ education + experience", WAGES, cluster="firm")


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        (lambda _: sumsq.ols("wage = education", WAGES), "~ between the response and the terms"),
        (lambda _: sumsq.ols("wage ~ education + (1|firm)", WAGES), r"no mixed models.*\| firm"),
        (lambda _: sumsq.ols("wage ~ (education|firm)", WAGES), "no mixed models"),
        (lambda _: sumsq.ols("wage ~ education", WAGES, vcov="CR9"), "'CR2', 'CR3'"),
        (lambda fit: fit.params, "fit.coef"),
        (lambda fit: fit.rsquared, "fit.r2"),
        (lambda fit: fit.fit(), "fitted already"),
        (lambda _: sumsq.lasso("wage ~ education", WAGES, alpha=1).pvalues, "Lasso"),
    ],
)
def test_a_slip(fit, slip, words):
    with pytest.raises(sumsq.SumsqError, match=words):
        slip(fit)


def test_what_works_as_it_was_meant(fit):
    assert fit.estimate("pi * education")["estimate"][0] == pytest.approx(math.pi * fit.coef["education"])
    assert fit.with_vcov("CR2").se == sumsq.ols(fit.formula, WAGES, cluster="firm", vcov="CR2").se
    assert fit.coef["절편"] == fit.intercept == fit.estimate("절편")["estimate"][0]


def test_a_column_of_names_gets_one_warning():
    rows = dict(zip("abcdy", np.random.default_rng(0).normal(size=(5, 9)), strict=True)) | {
        "name": list("ABCDEFGHI")
    }
    with pytest.warns(sumsq.SumsqWarning, match="another value in every row") as caught:
        sumsq.ols("y ~ .", rows)
    assert "aliased" not in str(caught[0].message) and len(caught) == 1


@pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
def test_korean_notes():
    with speaking("ko"):
        notes = " ".join(sumsq.ols("wage ~ center(education) + I(0*year + 1)", WAGES).notes)
    assert "'절편'의 일차결합" in notes and "뺀 값입니다" in notes and "1로" not in notes


@pytest.mark.parametrize(
    "command", ["fit", "explain", "predict", "compare", "show", "update", "score", "columns"]
)
@pytest.mark.parametrize("lang", ["en", "ko"])
def test_help_fits_a_screen(run, monkeypatch, command, lang):
    monkeypatch.setenv("COLUMNS", "80")
    short, whole = (run(command, option, "--lang", lang).out for option in ("--help", "--help-all"))
    assert short.count("\n") <= 24 and "--help-all" in short and len(whole) > len(short)
