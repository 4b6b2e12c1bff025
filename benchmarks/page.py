"""What a user of `sumsq app` waits for, in Chromium: `python benchmarks/page.py`, with the extra `test`."""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from playwright.sync_api import Page, sync_playwright

ROWS = 1000, 2_100_000  # the second makes 200 MB
TICKED = "x0", "x1", "g", "x2"


def write_table(path: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 9))
    columns = {f"x{j}": column for j, column in enumerate(x.T)}
    columns |= {"g": rng.choice(list("abcde"), rows), "y": x.sum(axis=1) + rng.normal(size=rows)}
    pl.DataFrame(columns).write_csv(path, float_precision=6)


def waited(page: Page, act: Callable[[], object]) -> tuple[float, float]:
    """The seconds until an action's result shows, and until its picture does."""
    start = time.perf_counter()
    act()
    page.wait_for_function("() => document.body.ariaBusy === 'false'", polling=5)
    shown = time.perf_counter()
    page.wait_for_function("() => [...document.images].every((image) => image.complete)", polling=5)
    return shown - start, time.perf_counter() - start


def measure(page: Page, path: Path) -> str:
    reading, _ = waited(page, partial(page.set_input_files, "#upload", path))
    waited(page, partial(page.select_option, "#y", "y"))
    times = np.array([waited(page, partial(page.dispatch_event, f'[id="x:{x}"]', "click")) for x in TICKED])
    spans = (f"{column.min():.2f}–{column.max():.2f} s" for column in times.T)
    return f"{path.stat().st_size / 1e6:.1f} MB | {reading:.2f} s | {' | '.join(spans)}"


if __name__ == "__main__":
    with sync_playwright() as driver, tempfile.TemporaryDirectory() as folder:
        paths = {rows: Path(folder, f"{rows}.csv") for rows in ROWS}
        for rows, path in paths.items():
            write_table(path, rows)
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start, command = time.perf_counter(), [sys.executable, "-m", "sumsq", "app", "--no-browser"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                page.goto(server.stdout.readline().strip())
                page.wait_for_selector("#upload")
                print(f"The page is up in {time.perf_counter() - start:.1f} s.\n")
                print(
                    "| Rows | CSV | Upload and reading | A new model | With its picture |\n"
                    "|--:|--:|--:|--:|--:|"
                )
                for rows, path in paths.items():
                    print(f"| {rows:,} | {measure(page, path)} |")
            finally:
                server.terminate()
