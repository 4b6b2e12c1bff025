import io
import json

import numpy as np
import polars as pl
import pytest

import sumsq
from sumsq.cli import main

FORMULA = "y ~ x*g + x^2 + h"


@pytest.fixture
def fit(home, towns):
    pl.DataFrame(towns).write_csv("t.csv")
    fit = sumsq.ols(FORMULA, "t.csv")
    fit.save("m.json")
    return fit


@pytest.mark.parametrize(
    ("words", "ask"),
    [
        (["--estimate=-x/(2*x^2)", "--level", "0.9"], lambda fit: fit.estimate("-x/(2*x^2)", level=0.9)),
        (["--slopes", "."], lambda fit: fit.slopes()),
        (
            ["--slopes", "x", "--by", "g", "--at", "x=2,4.5"],
            lambda fit: fit.slopes("x", "g", {"x": [2, 4.5]}),
        ),
        (["--means", "g", "--by", "h"], lambda fit: fit.means("g", "h")),
        (["--pairs", "g", "--adjust", "holm"], lambda fit: fit.pairs("g", adjust="holm")),
        (["--anova", "3"], lambda fit: fit.anova(type=3)),
        (["--anova", "1", "--total"], lambda fit: fit.anova(total=True)),
        (["--diagnostics"], lambda fit: fit.diagnostics()),
        (["--test", "g"], lambda fit: pl.DataFrame([fit.test("g")._asdict()])),
    ],
)
def test_a_table_is_the_one_that_python_gives(words, ask, fit, run):
    expected, name = ask(fit), words[0][2:].partition("=")[0]
    assert json.loads(run("fit", FORMULA, "t.csv", *words, "--json").out)[name] == expected.to_dicts()
    assert pl.read_csv(io.StringIO(run("show", "m.json", *words, "--csv").out)).height == expected.height
    assert "p값" in run("show", "m.json", *words, "--lang", "ko").out


def test_show_score_and_plot(fit, run, home):
    assert json.loads(run("show", "m.json", "--json").out) == fit.to_dict()
    assert json.loads(run("score", "m.json", "t.csv", "--json").out)["score"] == fit.score("t.csv").to_dicts()
    assert json.loads(run("fit", FORMULA, "t.csv", "--press", "--json").out)["press"] == [
        {"press": fit.press}
    ]
    assert run("show", "m.json", "--means", "g", "--plot", "p.svg").code == 0 and (home / "p.svg").exists()
    (home / "new.csv").write_text("x,g,h\n1,a,u\n1,d,u\n")
    found = run("predict", "m.json", "new.csv", "--unseen", "nan")
    assert found.out.splitlines()[2] == "1,d,u,,false" and "has not seen" in found.err


@pytest.mark.parametrize(
    "words",
    [
        ["--at", "x=1"],
        ["--means", "g", "--pairs", "g"],
        ["--means", "g", "--adjust", "none"],
        ["--means", "g", "--at", "x"],
        ["--means", "g", "--report", "r.html"],
        ["--anova", "1", "--by", "g"],
        ["--anova", "1", "--plot", "p.png"],
        ["--anova", "1", "--level", "0.9"],
        ["--slopes", "x", "--ridge"],
        ["--slopes", "x", "--quantile", "0.1,0.9", "--plot", "p.png"],
        ["--sigma", "w", "--huber"],
    ],
)
def test_an_option_that_would_do_nothing_is_refused(words, fit, run):
    found = run("fit", FORMULA, "t.csv", *words)
    assert (found.code, found.out) == (2, "")


@pytest.mark.parametrize(
    ("formula", "fitting", "reading", "options"),
    [
        ("y ~ x", ["--weights", "1/x^2"], ["--replicates", "3"], {"replicates": 3}),
        ("y ~ x", [], ["--weights", "w", "--level", "0.9"], {"weights": [1, 1, 4], "level": 0.9}),
        ("y ~ x", ["--sigma", "x"], [], {}),
        ("log(y) ~ log(x)", [], [], {"scale": "original"}),
    ],
)
def test_inverse(formula, fitting, reading, options, home, run):
    (home / "r.csv").write_text("id,y,w\na,4.5,1\nb,,1\nc,30,4\n")
    assert run("fit", formula, "d1.csv", *fitting, "--save", "c.json").code == 0
    found = run("predict", "c.json", "r.csv", "--inverse", *reading)
    expected = sumsq.load("c.json").inverse_predict([4.5, float("nan"), 30], **options)
    assert (
        pl.read_csv(io.StringIO(found.out)).drop("id", "w").equals(expected) and "1 row has no x" in found.err
    )


def test_several_fits_are_stacked(fit, run):
    found = json.loads(run("fit", "cbind(y, t) ~ g", "t.csv", "--pairs", "g", "--json").out)["pairs"]
    assert found[3:] == [
        {"response": "t", **row} for row in sumsq.ols("t ~ g", "t.csv").pairs("g").to_dicts()
    ]
    run("fit", "y ~ x", "t.csv", "--quantile", "0.25,0.5", "--save", "q.json")
    found = json.loads(run("score", "q.json", "t.csv", "--json").out)["score"]
    assert found[1] == {"q": 0.5, **sumsq.quantile("y ~ x", "t.csv").score("t.csv").to_dicts()[0]}


def test_resampling_and_instruments_on_the_command_line(tmp_path, capsys):
    z, u, v = np.random.default_rng(0).normal(size=(3, 80))
    d = pl.DataFrame({"z": z, "x": z + u, "y": z + u + v, "unit": np.arange(80) // 8, "t": np.arange(80) % 8})
    d.with_columns(cohort=pl.col("unit") + 2).write_csv(path := tmp_path / "d.csv")

    def answer(formula, *options):
        assert main(["fit", formula, str(path), "--json", *options]) in (0, None)
        return json.loads(capsys.readouterr().out)

    fit, iv = sumsq.ols("y ~ x + z", path), sumsq.ols("y ~ 1 | x ~ z", path)
    found = answer("y ~ x + z", "--bootstrap", "wild", "--estimate", "x - z", "--seed", "3", "--reps", "99")
    assert found["bootstrap"] == fit.bootstrap("x - z", kind="wild", seed=3, reps=99).to_dicts()
    assert "seed 3" in found["notes"][0]
    found = answer("y ~ x + z", "--mediation", "z", "--through", "x", "--level", "0.9")
    assert found["mediation"] == fit.mediation("z", through="x", level=0.9).to_dicts()
    assert answer("y ~ 1 | x ~ z", "--anderson-rubin")["anderson_rubin"] == iv.anderson_rubin().to_dicts()
    assert answer("y ~ 1 | x ~ z", "--first-stage")["formula"] == "x ~ z"
    study = "y ~ sunab(cohort, t) | unit + t"
    assert answer(study, "--att")["att"] == sumsq.ols(study, path).att.to_dicts()
    assert answer("y ~ x", "--lasso", "--alpha", "0.1", "--bootstrap", "--seed", "1", "--reps", "39")[
        "bootstrap"
    ]
