"""A module's compiled entries: read from the cache, or else compiled, when they are first wanted."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

from sumsq.native.signatures import bind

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
        self._looked = False
        self._failure: Exception | None = None

    @cached_property
    def lanes(self) -> int:
        from sumsq.native import machine

        return self._lanes or machine.lanes()

    def load(self, compiling: bool = True) -> bool:
        """Whether the entries can be called. Without `compiling`, only the cache is tried."""
        if self.entries or _stranded:
            return bool(self.entries)
        with _lock:
            if not self.entries and not self._failure and (compiling or not self._looked):
                self._looked = True
                try:
                    self._obtain(compiling)
                except Exception as failure:  # whatever stops the compiler, NumPy gives the same results
                    self._failure = failure
        return bool(self.entries)

    def call(self, name: str, /, *arguments: Any, **named: Any) -> Any:
        """Call an entry by its name, loading or compiling the module first if need be."""
        if not self.entries and not self.load():
            raise RuntimeError(f"{self.module} could not be compiled") from self._failure
        return self.entries[name](*arguments, **named)

    def _obtain(self, compiling: bool) -> None:
        """Link the cached code, or else compile the module, if `compiling` allows, and cache that."""
        from sumsq.native import machine, store

        file, engine = store.place(self.module, (machine.target(), self.lanes)), None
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
