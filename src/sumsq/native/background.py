"""Starts a process that fills the cache, so that no fit waits for the compiler."""

import os
import sys
from pathlib import Path
from typing import Any

# The compiling process is a grandchild, so nothing of ours has to wait for it or to reap it.
LAUNCH = "import os, subprocess, sys; subprocess.Popen(sys.argv[1:]); os._exit(0)"
NICENESS = 10  # under which it takes little from the threads of a fit

_is_started: bool | None = None  # None until it has been tried


def start(first_module: str, is_urgent: bool) -> bool:
    """Have all the kernels compiled, and this one first. Returns False if no process can do that for us."""
    global _is_started
    if _is_started is None:
        _is_started = True  # so that another thread goes on meanwhile, and starts no second one
        _is_started = _can_start() and _launch(first_module, 0 if is_urgent else NICENESS)
    return _is_started


def _can_start() -> bool:
    """Whether there is a Python to run, and a cache for it to write to.

    The executable of a frozen or an embedding program is that program, which must not run again.
    """
    from sumsq.native import store

    is_python = not hasattr(sys, "frozen") and Path(sys.executable or "").name.lower().startswith("python")
    return is_python and os.environ.get("NUMBA_DISABLE_JIT", "0") == "0" and store.is_writable()


def _launch(first_module: str, niceness: int) -> bool:
    """Start the process with no terminal and no pipe of ours, and out of the reach of Ctrl-C."""
    import subprocess

    fill = [sys.executable, "-P", "-m", "sumsq.native.kernels", first_module, str(niceness)]
    apart: dict[str, Any] = {"process_group": 0}
    if sys.platform == "win32":
        apart = {"creationflags": subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP}
    try:
        paths = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
        return not subprocess.call(
            [sys.executable, "-I", "-S", "-c", LAUNCH, *fill],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": paths},
            **apart,
        )
    except (
        OSError,
        RuntimeError,
    ):  # no working folder, no room for a process, or a Python that is shutting down
        return False
