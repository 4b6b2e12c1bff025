import json
from pathlib import Path

import pytest

import sumsq

GALTON = Path(__file__).parents[2] / "examples" / "galton.csv"
FORMULA = "height ~ father + father^2"


@pytest.mark.parametrize(
    ("arguments", "estimator", "options"),
    [
        ("--quantile 0.5", "quantile", {}),
        ("--quantile 0.1,0.5 --quantile 0.9", "quantile", {"q": [0.1, 0.5, 0.9]}),
        ("--ridge --alpha 0.1 --no-standardize", "ridge", {"alpha": 0.1, "standardize": False}),
        ("--ridge --alpha 0 --one-pass", "ridge", {"alpha": 0, "one_pass": True}),
        ("--lasso --folds 3 --seed 2", "lasso", {"folds": 3, "seed": 2}),
        ("--elastic-net --l1-ratio 0.2 --alpha 1,0.1", "elastic_net", {"l1_ratio": 0.2, "alpha": [1, 0.1]}),
        ("--subject-to .>=0 --subject-to Intercept=40", "ols", {"subject_to": [".>=0", "Intercept=40"]}),
    ],
)
def test_the_command_agrees_with_python(run, tmp_path, arguments, estimator, options):
    fit, saved = getattr(sumsq, estimator)(FORMULA, GALTON, **options), tmp_path / "model.json"
    command = "fit", FORMULA, GALTON, *arguments.split()
    assert json.loads(run(*command, "--json").out) == fit.to_dict()
    assert run(*command, "--csv").out == fit.tidy().write_csv()
    assert run(*command, "--save", saved) == (0, f"{fit}\n", "")
    header, first, *_ = (line.split(",") for line in run("predict", saved, GALTON).out.splitlines())
    predictions = [float(cell) for name, cell in zip(header, first, strict=True) if name.startswith("fit")]
    assert predictions == fit.predict(GALTON)[0].ravel().tolist()
    assert ("cannot be updated" if estimator == "quantile" else "twice") in run("update", saved, GALTON).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--quantile 1.5", "between 0 and 1"),
        ("--quantile half", "not a number"),
        ("--quantile 0.5 --vcov classical", "Leave out vcov"),
        ("--quantile 0.5 --vcov HC3", "leverage"),
        ("--quantile 0.5 --lasso", "not allowed with"),
        ("--lasso --alpha -1", "0 or more"),
        ("--lasso --l1-ratio 0.5", "only with --elastic-net"),
        ("--alpha 1", "--alpha goes only with --ridge"),
        ("--quantile 0.5 --seed 0", "--seed goes only with --ridge"),
        ("--subject-to father>=1 --subject-to father<=0", "infeasible"),
    ],
)
def test_bad_options_exit_with_2(run, arguments, message):
    code, out, err = run("fit", FORMULA, GALTON, *arguments.split())
    assert (code, out) == (2, "")
    assert message in err
