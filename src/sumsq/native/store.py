"""The cache of machine code. A file is whole and the user's own, or it counts as absent."""

import hashlib
import importlib.util
import json
import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import llvmlite
import numpy as np
import platformdirs

from sumsq.native.signatures import Signature

IMPORT = re.compile(rb"^from ([\w.]+) import (\([^)]*|.*)", re.MULTILINE)
SETTINGS = ("NUMBA_OPT", "NUMBA_BOUNDSCHECK", "NUMBA_LOOP_VECTORIZE")  # they change the code that is made


class Build(NamedTuple):
    """A compiled module."""

    entries: dict[str, Signature]
    needs: list[str]  # the symbols that the process must supply
    code: bytes


def folder_of(package: str) -> Path:
    """Where a package is, without importing it."""
    spec = importlib.util.find_spec(package)
    if not spec or not spec.origin:
        raise ModuleNotFoundError(package)
    return Path(spec.origin).parent


def sources(module: str) -> list[bytes]:
    """The text of a module, of all that it imports from its own package, and of the compiler."""
    package = module.partition(".")[0]
    root, names, texts = folder_of(package).parent, [module], []
    for name in names:
        stem = root.joinpath(*name.split("."))
        file = stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")
        texts.append(file.read_bytes())
        for source, members in IMPORT.findall(texts[-1]):
            if (origin := source.decode()).partition(".")[0] == package:
                siblings = root.joinpath(*origin.split(".")).glob("*.py")
                inside = {sibling.stem for sibling in siblings} & set(re.findall(r"\w+", members.decode()))
                names += [n for n in (origin, *(f"{origin}.{m}" for m in sorted(inside))) if n not in names]
    return texts + [file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))]


def folder() -> Path:
    """Where the kernels are kept. It is not absolute if the user has no home."""
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    return Path(chosen, "sumsq").absolute() if chosen else platformdirs.user_cache_path("sumsq", False)


def is_writable() -> bool:
    """Whether kernels can be kept. This makes their folder."""
    with suppress(OSError, RuntimeError):
        if folder().is_absolute():
            folder().mkdir(0o755, parents=True, exist_ok=True)
            return os.access(folder(), os.W_OK)
    return False


def place(module: str, target: object) -> Path | None:
    """The file for a module's code, named for all that the code depends on; None if there can be none."""
    try:
        cache = folder()
        texts = [*sources(module), (folder_of("numba") / "_version.py").read_bytes()]
    except (OSError, ImportError, RuntimeError):  # no source to vouch for the code, or no home
        return None
    versions = sys.version, np.__version__, llvmlite.__version__
    texts.append(repr((target, versions, [os.environ.get(name) for name in SETTINGS])).encode())
    key = hashlib.sha256(b"\0".join(texts)).hexdigest()[:32]
    return cache / f"{module}-{key}.bin" if cache.is_absolute() else None


def digest(file: Path, content: bytes) -> bytes:
    """The digest that a cached file starts with. It covers the name too, so a renamed file is refused."""
    return hashlib.sha256(file.name.encode() + content).digest()


def read(file: Path) -> Build | None:
    """Read a cached build.

    Returns None if it is absent, damaged, or could have been written by another user than root.
    """
    try:
        with file.open("rb") as stream:
            status, expected, content = os.fstat(stream.fileno()), stream.read(32), stream.read()
    except OSError:
        return None
    foreign = sys.platform != "win32" and (status.st_uid not in (0, os.geteuid()) or status.st_mode & 0o022)
    if foreign or digest(file, content) != expected:
        return None
    header, _, code = content.partition(b"\n")
    entries, needs = json.loads(header)
    return Build({name: Signature(*signature) for name, signature in entries.items()}, needs, code)


def write(file: Path, build: Build) -> None:
    """Replace the file in one step, if there is room and leave to. If not, the next process compiles too."""
    import tempfile

    content = json.dumps([build.entries, build.needs]).encode() + b"\n" + build.code
    with suppress(OSError):
        file.parent.mkdir(0o755, parents=True, exist_ok=True)
        handle, draft = tempfile.mkstemp(".part", dir=file.parent)
        try:
            with os.fdopen(handle, "wb") as stream:
                stream.write(digest(file, content) + content)
            Path(draft).chmod(0o644)  # an image is often built by root and run by another user
            Path(draft).replace(file)
        finally:
            Path(draft).unlink(missing_ok=True)
