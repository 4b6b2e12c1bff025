"""What only a fresh process shows: the first run, the first call's cost, and memory beyond the input.

python benchmarks/process.py
"""

import os
import subprocess
import sys
import tempfile

from filelock import FileLock

from sumsq.native import store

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


FIRST_RUN = """
import time, numpy as np, sumsq
rng = np.random.default_rng(0)
d = {name: rng.normal(size=10**6) for name in ("y", "a", "b", "c")}
d |= {"firm": rng.integers(0, 10_000, 10**6), "year": rng.integers(0, 20, 10**6)}
start = time.perf_counter()
str(sumsq.ols("y ~ a + b + c", d))
sumsq.ols("y ~ a + b + c | firm + year", d, cluster="firm").se
sumsq.by_group("y ~ a + b + c", d, by="firm")
print(time.perf_counter() - start)
"""


def first_run(**environment):
    return float(subprocess.check_output([sys.executable, "-c", FIRST_RUN], env=os.environ | environment))


def calls(rows, terms, options=""):
    groups = f"rng.integers(0, 1000, {rows})" if "cluster" in options else None
    script = CALLS.format(rows=rows, terms=terms, options=options, groups=groups)
    return subprocess.check_output([sys.executable, "-c", script], text=True).strip()


def report(name, *arguments):
    print(f"| {name} | {calls(*arguments)} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NUMBA_CACHE_DIR"] = folder
        uncompiled = min(first_run(NUMBA_DISABLE_JIT="1") for _ in range(2))
        empty = first_run()
        with FileLock(store.folder() / "filling.lock"):  # which the compiling process holds until it is done
            full = first_run()
        print("| The cache | Time | Beside no kernels |\n|---|--:|--:|")
        for name, seconds in ("Empty", empty), ("Full", full):
            print(f"| {name} | {seconds:.2f} s | {seconds / uncompiled:.2f}× as long |")
        print("\n| Work | First call | Warm | Memory beyond the input |\n|---|--:|--:|--:|")
        report("1M × 10", 10**6, 10)
        report("10M × 1", 10**7, 1)
        report("1M × 50", 10**6, 50)
        report("1M × 10, HC1", 10**6, 10, "vcov='HC1'")
        report("1M × 10, 1,000 clusters", 10**6, 10, "cluster=g")
