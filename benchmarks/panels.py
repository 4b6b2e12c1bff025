"""Two fixed effects with clustered errors, warm, beside fixest and pyfixest: `python benchmarks/panels.py`.

RSCRIPT names an Rscript that has fixest, if the one on the path does not. fixest is timed within R, on as
many threads as sumsq has. The digits are those on which a peer's coefficients agree with ours.
"""

import os
import subprocess
import tempfile
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyfixest
from harness import best_times, shown

import sumsq
from sumsq.passes.threads import threads

ROWS, FORMULA = 1_000_000, "y ~ x1 + x2 + x3 | a + b"
FIXEST = """
library(fixest)
given <- commandArgs(TRUE)
d <- data.frame(matrix(readBin(given[1], "double", file.size(given[1]) / 8), ncol = 6))
names(d) <- c("a", "b", "x1", "x2", "x3", "y")
d[1:2] <- lapply(d[1:2], as.integer)
times <- c()
while (length(times) < 2 || (length(times) < 6 && sum(times) < 3)) times <- c(times, system.time(
  se(fit <- feols(as.formula(given[2]), d, cluster = ~a, nthreads = as.integer(given[3]), notes = FALSE))
)[["elapsed"]])
cat(format(c(min(times[-1]), coef(fit)), digits = 17))
"""


def mixed(rng: np.random.Generator, *levels: int) -> list[np.ndarray]:
    return [rng.integers(0, count, ROWS) for count in levels]


def workers(rng: np.random.Generator) -> list[np.ndarray]:
    """Ten rows a worker, of which one in ten is at a nearby firm."""
    worker = np.arange(ROWS) // 10
    home = rng.integers(0, 5000, ROWS // 10)[worker]
    return [worker, np.where(rng.random(ROWS) < 0.1, (home + rng.integers(-20, 21, ROWS)) % 5000, home)]


PANELS = {
    "10,000 firms, 20 years": lambda rng: mixed(rng, 10_000, 20),
    "5,000 and 500 levels": lambda rng: mixed(rng, 5000, 500),
    "100,000 workers, 5,000 firms, few moves": workers,
}


def panel(name: str) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    a, b = PANELS[name](rng)
    x = rng.normal(size=(3, ROWS)) + rng.normal(size=a.max() + 1)[a] + rng.normal(size=b.max() + 1)[b]
    y = x.sum(axis=0) + rng.normal(size=ROWS) + np.sin(a) + np.cos(b)
    return pd.DataFrame({"a": a, "b": b, "x1": x[0], "x2": x[1], "x3": x[2], "y": y})


def by_fixest(frame: pd.DataFrame) -> tuple[float, np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        data, script = Path(folder, "panel"), Path(folder, "fit.R")
        frame.to_numpy(float).T.tofile(data)
        script.write_text(FIXEST)
        command = [os.environ.get("RSCRIPT", "Rscript"), script, data, FORMULA, str(threads())]
        seconds, *coef = map(float, subprocess.run(command, capture_output=True, check=True).stdout.split())
    return seconds, np.array(coef)


def by_pyfixest(frame: pd.DataFrame) -> tuple[float, np.ndarray]:
    """The quicker of its demeaners, among those that converge."""
    runs = []
    for demeaner in pyfixest.MapDemeaner(), pyfixest.LsmrDemeaner():
        fit = partial(pyfixest.feols, FORMULA, frame, vcov={"CRV1": "a"}, demeaner=demeaner)
        with suppress(ValueError):
            runs.append((fit().coef().to_numpy(), best_times({"": fit})[""]))
    coef, seconds = min(runs, key=lambda run: run[1])
    return seconds, coef


def race(name: str) -> None:
    frame = panel(name)
    ours = best_times({"": lambda: sumsq.ols(FORMULA, frame, cluster="a").se})[""]
    truth, cells = np.array(sumsq.ols(FORMULA, frame).coef), [name, shown(ours)]
    for peer in by_fixest, by_pyfixest:
        try:
            seconds, coef = peer(frame)
        except (OSError, subprocess.CalledProcessError):
            cells += ["Is not installed", ""]
        except ValueError:
            cells += ["Does not converge", ""]
        else:
            digits = -np.log10(np.abs(coef / truth - 1).max() + 1e-16)
            cells += [f"{shown(seconds)}, {digits:.0f} digits", f"{seconds / ours:.1f}×"]
    print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| 1M × 3, clustered | sumsq | fixest | Ratio | pyfixest | Ratio |\n|---|--:|--:|--:|--:|--:|")
    for each in PANELS:
        race(each)
