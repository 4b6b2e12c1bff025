import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest


class Running(NamedTuple):
    address: str
    process: subprocess.Popen
    temporary: Path


@contextmanager
def started(folder, *arguments):
    (temporary := folder / "temporary").mkdir()
    command = [sys.executable, "-m", "sumsq", "app", "--no-browser", *map(str, arguments)]
    environment = os.environ | {"TMPDIR": str(temporary)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=folder, env=environment) as process:
        try:
            yield Running(process.stdout.readline().strip(), process, temporary)
        finally:
            process.terminate()


@pytest.fixture
def start(tmp_path):
    """Start the command for one test, with some arguments."""
    return lambda *arguments: started(tmp_path, *arguments)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with started(tmp_path_factory.mktemp("app")) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (program := next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=["--disable-background-networking"])
