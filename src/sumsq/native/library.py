"""A module's compiled entries: read from the cache, or else compiled, when they are first wanted."""

import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from sumsq.native.signatures import bind

LOOK_SECONDS = 0.25  # between looks into the cache, which another process may be filling

_lock = threading.Lock()
_stranded = False  # forked while another thread was in LLVM, whose locks nobody will now release


def _after_fork() -> None:
    """Note in a forked child whether another thread was compiling, since its lock will never be released."""
    global _stranded
    _stranded = _lock.locked()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)


class Library:
    """The entries of the module with this name, for vectors of the CPU's own width or else of `lanes`."""

    def __init__(self, module: str, lanes: int | None = None) -> None:
        self.module, self._lanes = module, lanes
        self.entries: dict[str, Callable[..., Any]] = {}
        self.needs: list[str] = []
        self.failure: Exception | None = None  # that stopped the compiler
        self._next_look = 0.0  # the time before which the cache is not tried again

    @cached_property
    def lanes(self) -> int:
        from sumsq.native import machine

        return self._lanes or machine.lanes()

    @cached_property
    def _file(self) -> Path | None:
        from sumsq.native import machine, store

        return store.place(self.module, (machine.target(), self.lanes))

    def load(self, compiling: bool = True) -> bool:
        """Whether the entries can be called. Without `compiling`, only the cache is tried."""
        if self.entries or _stranded:
            return bool(self.entries)
        with _lock:
            if not self.entries and not self.failure and (compiling or time.monotonic() >= self._next_look):
                self._next_look = time.monotonic() + LOOK_SECONDS
                try:
                    self._obtain(compiling)
                except Exception as failure:  # whatever stops the compiler, NumPy gives the same results
                    self.failure = failure
        return bool(self.entries)

    def call(self, name: str, /, *arguments: Any, **named: Any) -> Any:
        """Call an entry by its name, loading or compiling the module first if need be."""
        if not self.entries and not self.load():
            raise RuntimeError(f"{self.module} could not be compiled") from self.failure
        return self.entries[name](*arguments, **named)

    def _obtain(self, compiling: bool) -> None:
        """Link the cached code, or else compile the module, if `compiling` allows, and cache that."""
        from sumsq.native import machine, store

        file, engine = self._file, None
        if build := file and store.read(file):
            with suppress(LookupError, RuntimeError):
                engine = machine.link(build.code, build.needs)
        if not build or not engine:
            if not compiling:
                return
            from sumsq.native import compiler

            build, engine = compiler.build(self.module, self.lanes)
            if file:
                store.write(file, build)
        self.needs = build.needs
        self.entries = {
            name: bind(name, engine.get_function_address(f"entry_{name}"), signature)
            for name, signature in build.entries.items()
        }
