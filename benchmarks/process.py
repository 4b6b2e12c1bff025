"""What only a fresh process shows: start-up, the first call's cost, and memory beyond the input.

python benchmarks/process.py
"""

import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import heading, race

TARGETS = {"AVX2": ("haswell", "+avx,+avx2,+fma"), "SSE4.2": ("nehalem", "+sse4.2")}
STATSMODELS = """
import sys, pandas, statsmodels.formula.api as smf
print(smf.ols("y ~ x", pandas.read_csv(sys.argv[1])).fit().summary())
"""
CALLS = """
import resource, sys, time, numpy as np, sumsq
def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
def timed():
    start = time.perf_counter()
    sumsq.ols(x=X, y=y, {options}).se
    return time.perf_counter() - start
rng = np.random.default_rng(0)
X, y, g = rng.normal(size=({rows}, {terms})), rng.normal(size={rows}), {groups}
before = peak()
first, warm = timed(), min(timed() for _ in range(3))
print(f"{{first:.2f}} s | {{warm:.3f}} s | {{peak() - before:.0f}} MB")
"""


def python(*arguments, **variables):
    return subprocess.check_output([sys.executable, *arguments], env=os.environ | variables, text=True)


def calls(name, rows, terms, options="", **variables):
    groups = f"rng.integers(0, 1000, {rows})" if "cluster" in options else None
    script = CALLS.format(rows=rows, terms=terms, options=options, groups=groups)
    print(f"| {name} | {python('-c', script, **variables).strip()} |", flush=True)


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "small.csv")
        path.write_text("x,y\n" + "".join(f"{i},{2 * i + i % 3}\n" for i in range(25)))
        heading()
        peers = {"pandas and statsmodels": (lambda: python("-c", STATSMODELS, path), 3)}
        race(
            "`sumsq fit` on 25 rows, whole process",
            lambda: python("-m", "sumsq", "fit", "y ~ x", path),
            peers,
        )

        print("\n| Work | First call | Warm | Memory beyond the input |\n|---|--:|--:|--:|")
        os.environ["NUMBA_CACHE_DIR"] = folder
        calls("1M × 10, compiling the kernel", 10**6, 10)
        calls("1M × 10", 10**6, 10)
        calls("10M × 1", 10**7, 1)
        calls("1M × 50", 10**6, 50)
        python("-c", CALLS.format(rows=10**6, terms=2, options="cluster=g", groups="np.arange(10**6) % 9"))
        for rows, label in (10**6, "1M"), (10**7, "10M"):
            calls(f"{label} × 10, HC1", rows, 10, "vcov='HC1'")
            calls(f"{label} × 10, 1,000 clusters", rows, 10, "cluster=g")
        if platform.machine() == "x86_64":
            for name, (cpu, features) in TARGETS.items():
                calls(
                    f"1M × 10, compiling for {name}",
                    10**6,
                    10,
                    NUMBA_CPU_NAME=cpu,
                    NUMBA_CPU_FEATURES=features,
                )
