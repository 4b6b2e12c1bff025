"""A prediction that lies halfway between two floats goes to the even one, on every CPU."""

import json
import os
import platform
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest

import sumsq

pytestmark = pytest.mark.filterwarnings("ignore::sumsq.SumsqWarning")
FORMULAS = ["y ~ C(g)", "y ~ 0 + C(g)", "y ~ C(a) * C(b)", "y ~ 1 | g"]
SEEDS = range(10)

# Fits and saves each design, and then loads what the process before it saved, if there was one.
PROGRAM = """
import json, pathlib, sys, warnings
import numpy as np, sumsq

warnings.simplefilter("ignore")

def bits(fit, data):
    return [[v.hex() for v in np.asarray(each).tolist()] for each in (fit.predict(data), fit.coef, fit.se)]

found = {"fitted": [], "loaded": []}
for number, (formula, data) in enumerate(json.load(sys.stdin)):
    path, fit = pathlib.Path(f"{number}.json"), sumsq.ols(formula, data)
    if not path.exists():
        fit.save(path)
    found["fitted"].append([*bits(fit, data), [v.hex() for v in fit.residuals.tolist()]])
    found["loaded"].append(bits(sumsq.load(path), data))
json.dump(found, sys.stdout)
"""


def readings(seed):
    """Twelve levels of two readings to one decimal. About half of their means are ties."""
    g = np.arange(24) // 2
    y = np.random.default_rng(seed).integers(400, 600, 24) / 10
    return {"g": g.tolist(), "a": (g // 4).tolist(), "b": (g % 4).tolist(), "y": y.tolist()}


@pytest.mark.parametrize("formula", FORMULAS)
def test_ties_go_to_even(formula):
    for seed in SEEDS:
        data = readings(seed)
        y = list(map(Fraction, data["y"]))
        means = [(y[2 * g] + y[2 * g + 1]) / 2 for g in data["g"]]
        assert any(mean != float(mean) for mean in means)
        fit = sumsq.ols(formula, data)
        assert fit.predict(data).tolist() == fit.fitted.tolist() == list(map(float, means))
        assert fit.residuals.tolist() == [float(v - mean) for v, mean in zip(y, means, strict=True)]


@pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="the kernels are x86-64's")
def test_the_kernels_of_openblas_change_no_bit(tmp_path):
    if not np._core._multiarray_umath.__cpu_features__.get("AVX2"):
        pytest.skip("this CPU cannot run Haswell's kernels")
    designs = [(formula, readings(seed)) for formula in FORMULAS for seed in SEEDS]

    def under(core):
        done = subprocess.run(
            [sys.executable, "-c", PROGRAM],
            input=json.dumps(designs),
            cwd=tmp_path,
            env=os.environ | {"OPENBLAS_CORETYPE": core},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    first, second = under("Sandybridge"), under("Haswell")
    for how in ("loaded", "fitted"):
        pairs = zip(designs, first[how], second[how], strict=True)
        assert [formula for (formula, _), a, b in pairs if a != b] == []
