"""Control characters in the data reach a file as they are, but never a terminal."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import polars as pl
import pytest

import sumsq
from sumsq.cli import main

pytestmark = pytest.mark.skipif(not hasattr(os, "openpty"), reason="there is no pseudo-terminal here")
LEVEL = "b\x1b]0;title\x07\x9b2J"
COMMANDS = [
    "fit y~x d.csv --by g --csv",
    "fit y~x+g d.csv --means g --csv",
    "fit y~x+g d.csv --pairs g --csv",
    "fit y~x*g d.csv --slopes x --by g --csv",
    "fit y~x d.csv --by g --window 8 --csv",
    "fit y~x+g d.csv --csv",
    "fit y~x+g d.csv --json",
    "fit y~x d.csv --by g --csv -o TERMINAL",
    "fit y~x+g d.csv --means g --csv -o TERMINAL",
    "show m.json --means g --csv",
    "predict m.json d.csv",
]


@pytest.fixture(autouse=True)
def files(home, towns):
    data = pl.DataFrame(towns | {"g": np.resize(["a", LEVEL, "c"], 24)})
    data.write_csv("d.csv")
    sumsq.ols("y ~ x + g", data).save("m.json")


def drained(descriptor):
    received = b""
    with suppress(OSError):  # how Linux says that the other end is closed
        while chunk := os.read(descriptor, 4096):
            received += chunk
    os.close(descriptor)
    return received.decode()


def on_a_terminal(command, monkeypatch):
    screen, device = os.openpty()
    with ThreadPoolExecutor(1) as pool:
        shown = pool.submit(drained, screen)
        with os.fdopen(device, "w", encoding="utf-8") as stream, monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", stream)
            assert main(command.replace("TERMINAL", os.ttyname(device)).split()) == 0
        return shown.result()


@pytest.mark.parametrize("command", COMMANDS)
def test_a_terminal_gets_no_control_characters(command, monkeypatch):
    shown = on_a_terminal(command, monkeypatch)
    assert "title" in shown
    assert not set("\x1b\x07\x9b") & set(shown)


@pytest.mark.parametrize("command", COMMANDS[:2])
def test_a_pipe_gets_the_level_as_it_is(run, command):
    assert LEVEL in run(*command.split()).out
