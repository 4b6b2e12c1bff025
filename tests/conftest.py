import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from sumsq.cli import main
from sumsq.messages import SumsqError
from sumsq.native.kernels import compile_all

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_sessionstart(session):
    """Compile the kernels once, so that no test depends on a process that is still filling the cache."""
    if not hasattr(session.config, "workerinput"):
        with suppress(SumsqError):
            compile_all()


@pytest.fixture
def shared():
    """Public reference data that is kept outside the project."""
    if not SHARED.is_dir():
        pytest.skip("the reference data in ../shared/data is absent")
    return SHARED


class Result(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def run(capsys):
    """Run the command in this process."""

    def run(*arguments):
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as exit:
            code = exit.code
        sys.stdout.flush()
        return Result(code, *capsys.readouterr())

    return run


@pytest.fixture(params=["reference", "kernel"])
def engine(request, monkeypatch):
    """Run a test on each implementation of exact sums."""
    for threshold in ("LOADING_SECONDS", "COMPILING_SECONDS"):
        monkeypatch.setattr(
            f"sumsq.sums.engine.{threshold}", float("inf") if request.param == "reference" else 0
        )


@pytest.fixture
def towns():
    """24 rows of small integers. `town` is nested in `h`."""
    i = np.arange(24)
    return {
        "t": i,
        "x": 7 * i % 11 + i // 4,
        "y": i * i % 13 + i // 2,
        "w": 1 + 5 * i % 4,
        "g": np.resize(["a", "b", "c"], 24),
        "h": np.repeat(["u", "v"], 12),
        "town": np.repeat(["p", "q", "r", "s"], 6),
    }


@pytest.fixture
def pitfall_a():
    """Intercept 1.25, slope 2, SSE 1.5."""
    return {"x": [1, 2, 3, 4, 5, 6, 7, 8], "y": [3, 5, 8, 9, 11, 14, 15, 17]}
