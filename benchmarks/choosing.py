"""Cross-validation, the best subset and a break, warm, beside their peers: `python benchmarks/choosing.py`.

R needs leaps and segmented, and is timed within R. segmented starts from the median, with its usual restarts
and with none.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from harness import best_times, shown
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict

import sumsq

READ = """
given <- commandArgs(TRUE)
d <- data.frame(matrix(readBin(given[1], "double", file.size(given[1]) / 8), ncol = as.integer(given[2])))
names(d)[1] <- "y"
cat(min(replicate(as.integer(given[3]), system.time({work})[["elapsed"]])))
"""


def in_r(work: str, x: np.ndarray, y: np.ndarray, rounds: int = 3) -> float:
    with tempfile.TemporaryDirectory() as folder:
        data, script = Path(folder, "rows"), Path(folder, "work.R")
        np.vstack([y, x.T]).tofile(data)
        script.write_text(READ.format(work=work))
        command = ["Rscript", script, data, str(x.shape[1] + 1), str(rounds)]
        return float(subprocess.run(command, capture_output=True, check=True).stdout)


def report(work: str, times: dict[str, float]) -> None:
    (_, ours), *peers = times.items()
    for peer, theirs in peers:
        print(f"| {work} | {shown(ours)} | {peer} | {shown(theirs)} | {theirs / ours:.2f}× |")


def validation(rng: np.random.Generator) -> None:
    x = rng.normal(size=(1_000_000, 10))
    y = x.sum(axis=1) + rng.normal(size=len(x))
    fit = sumsq.ols(x=x, y=y)
    entrants = {
        "sumsq": fit.cross_validate,
        "One fit of ours": lambda: sumsq.ols(x=x, y=y).se,
        "One fit of ours, with its MAE": lambda: sumsq.ols(x=x, y=y).mae,
        "scikit-learn": lambda: cross_val_predict(LinearRegression(), x, y, cv=10),
    }
    report("Ten folds of 1M × 10", best_times(entrants))


def best_subset(rng: np.random.Generator) -> None:
    x = rng.normal(size=(100_000, 20)) + rng.normal(size=(100_000, 1))
    y = x[:, ::3].sum(axis=1) + 10 * rng.normal(size=len(x))
    times = best_times({"sumsq": lambda: sumsq.select(x=x, y=y).se})
    times["leaps"] = in_r("summary(leaps::regsubsets(y ~ ., d, nvmax = 20))", x, y)
    report("The best of 20 terms, 100,000 rows", times)


def one_break(rng: np.random.Generator) -> None:
    x = rng.uniform(0, 10, (1_000_000, 1))
    y = x[:, 0] + 2 * np.maximum(x[:, 0] - 7, 0) + rng.normal(size=len(x))
    times = best_times({"sumsq": lambda: sumsq.segmented(x=x, y=y).se})
    call = "segmented::segmented(lm(y ~ X2, d), ~X2, control = segmented::seg.control({}))"
    times["segmented"] = in_r(call.format(""), x, y, 1)
    times["segmented, with no restarts"] = in_r(call.format("n.boot = 0"), x, y)
    report("A break among 1M rows", times)


if __name__ == "__main__":
    print("| Work | sumsq | Peer | Its time | Ratio |\n|---|--:|---|--:|--:|")
    for race in validation, best_subset, one_break:
        race(np.random.default_rng(0))
