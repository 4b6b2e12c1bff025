"""A prediction that lies halfway between two floats goes to the even one, on every CPU."""

import json
import os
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


# Few terms and many; small clusters, and ones with a matrix of 300 rows; weights and an effect.
CR2_PROGRAM = """
import json, sys, warnings
import numpy as np, sumsq

warnings.simplefilter("ignore")
rng, found = np.random.default_rng(0), []
for terms, rows, clusters, effect in [(4, 300, 90, ""), (20, 900, 300, ""), (3, 1800, 6, "| f")]:
    names = [f"x{j}" for j in range(terms)]
    data = {name: rng.normal(size=rows) for name in ["y", *names]}
    data |= {"w": rng.integers(1, 5, rows), "g": np.arange(rows) % clusters, "f": np.arange(rows) // 12}
    fit = sumsq.ols(f"y ~ {' + '.join(names)} {effect}", data, weights="w", cluster="g", vcov="CR2")
    found += [fit.tidy()[name].to_list() for name in ("std_error", "df", "p_value")]
    found.append([fit.test("x0 = 0, x1 = x2").p_value])
    if not effect:
        new = {name: data[name][:3] for name in names}
        found.append(fit.predict_interval(new, kind="confidence")["low"].to_list())
json.dump([[value.hex() for value in values] for values in found], sys.stdout)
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


def under_two_kernels(program, folder, given=None):
    """What a program prints as JSON under each of two of OpenBLAS's kernels."""
    if not np._core._multiarray_umath.__cpu_features__.get("AVX2"):
        pytest.skip("this CPU cannot run Haswell's kernels")
    for core in ("Sandybridge", "Haswell"):
        done = subprocess.run(
            [sys.executable, "-c", program],
            input=json.dumps(given),
            cwd=folder,
            env=os.environ | {"OPENBLAS_CORETYPE": core},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        yield json.loads(done.stdout)


def test_the_kernels_of_openblas_change_no_bit_of_cr2(tmp_path):
    first, second = under_two_kernels(CR2_PROGRAM, tmp_path)
    assert first == second
    assert np.isfinite([float.fromhex(value) for values in first for value in values]).all()


def test_the_kernels_of_openblas_change_no_bit(tmp_path):
    designs = [(formula, readings(seed)) for formula in FORMULAS for seed in SEEDS]
    first, second = under_two_kernels(PROGRAM, tmp_path, designs)
    for how in ("loaded", "fitted"):
        pairs = zip(designs, first[how], second[how], strict=True)
        assert [formula for (formula, _), a, b in pairs if a != b] == []
