"""The workers of a fork server, Python 3.14's default, inherit polars before it has started any thread."""

import multiprocessing
import subprocess
import sys

import pytest

PROGRAM = """
import multiprocessing, polars as pl, sumsq

SMALL = {"x": [1, 2, 3], "y": [2, 4, 7], "g": [1, 1, 1]}
JOBS = {
    "frame": lambda: sumsq.ols("y ~ x", pl.DataFrame(SMALL)).coef["x"],
    "parquet": lambda: sumsq.ols("y ~ x", "t.parquet").coef["x"],
    "tidy": lambda: sumsq.ols("y ~ x", SMALL).tidy()["estimate"][1],
    "groups": lambda: sumsq.by_group("y ~ x", SMALL, by="g")["estimate"][1],
    "windows": lambda: sumsq.rolling("y ~ x", SMALL, window=3)["estimate"][1],
}

def run(name):
    return JOBS[name]()

if __name__ == "__main__":
    pl.DataFrame(SMALL).write_parquet("t.parquet")
    context = multiprocessing.get_context("forkserver")
    # Python 3.14's server imports the main module, and so these. Earlier ones must be told to.
    context.set_forkserver_preload(["polars", "sumsq"])
    with context.Pool(1) as pool:
        print(*pool.map_async(run, JOBS).get(60))
"""


@pytest.mark.skipif("forkserver" not in multiprocessing.get_all_start_methods(), reason="no fork server here")
def test_a_worker_of_a_fork_server_fits(tmp_path):
    (tmp_path / "job.py").write_text(PROGRAM)
    done = subprocess.run([sys.executable, "job.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == ["2.5"] * 5, done.stderr
