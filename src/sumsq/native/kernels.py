"""All the modules of compiled code, and filling the cache with them. `background` runs this as a program."""

import os
import sys
from pathlib import Path

from sumsq.messages import SumsqError, printable
from sumsq.native import store
from sumsq.native.library import Library

MODULES = (  # those that most fits need come first
    "sumsq.sums.kernels.cross",
    "sumsq.regression.row_kernel",
    "sumsq.sums.kernels.totals",
    "sumsq.sums.kernels.dot",
    "sumsq.regression.effects.cell_kernel",
    "sumsq.solve.kernels.sweep",
    "sumsq.solve.kernels.single",
    "sumsq.solve.quadratic.active_kernel",
)


def compile_all() -> Path:
    """Put every kernel that is not there yet into the cache, and return its folder."""
    if not store.is_writable() and not all(Library(module).load(compiling=False) for module in MODULES):
        raise SumsqError.of("native.no_cache", folder=printable(str(store.folder())))
    for module in MODULES:
        if not (library := Library(module)).load():
            raise SumsqError.of("native.failed", cause=printable(str(library.failure)))
        if not Library(module).load(compiling=False):
            raise SumsqError.of("native.no_cache", folder=printable(str(store.folder())))
    return store.folder()


def fill(first_module: str, niceness: int) -> None:
    """Compile all the kernels, unless another process is at it already."""
    from filelock import FileLock

    if sys.platform != "win32":
        os.nice(niceness)
    with FileLock(store.folder() / "filling.lock", blocking=False):
        Library(first_module).load()
        compile_all()


if __name__ == "__main__":
    fill(sys.argv[1], int(sys.argv[2]))
