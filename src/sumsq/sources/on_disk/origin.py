"""Where a file's bytes come from: a path, a pipe or an open file, unpacked and read again at will."""

import io
import os
import re
import sys
import weakref
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from sumsq.messages import Message, SumsqError, printable, suggestion
from sumsq.sources.scratch import Playback, Tape

ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
PACKINGS = {
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": ZSTD,
    **{
        bytes([first]) + b"\x2a\x4d\x18": ZSTD for first in range(0x50, 0x60)
    },  # a frame to skip, as pzstd writes
    b"\xfd7zXZ\0": "lzma",
    **{b"BZh%d1AY" % level: "bz2" for level in range(1, 10)},
}
WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}  # one makes a zip archive a workbook
ARCHIVE_LITTER = re.compile(
    r"^__MACOSX|(^|/)(\.[^/]*|Thumbs\.db|desktop\.ini)$"
)  # what file managers add to a zip


@dataclass(frozen=True, slots=True)
class Origin:
    """A file's bytes, which can be opened any number of times."""

    name: str  # as it stands in messages
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    size: int  # in bytes; an estimate for a pipe or a packed file
    path: str | None = None  # given where other code can read the same bytes from there
    identity: Hashable = None  # the same for every path and link to one file
    keys: tuple[tuple[str, str | None], ...] = ()  # the partition columns of a hive folder, and their values

    @contextmanager
    def reading(self) -> Iterator[IO[bytes]]:
        """Open the bytes. Any error while they are read becomes one that names the file."""
        try:
            with self.open() as stream:
                yield stream
        except SumsqError:
            raise
        except Exception as error:  # each unpacker has errors of its own
            raise damaged(self.name, error) from None

    def start(self, size: int) -> bytes:
        with self.reading() as stream:
            return stream.read(size)


def damaged(name: str, error: BaseException) -> SumsqError:
    """The error for a file that the system or a library cannot read."""
    if isinstance(error, OSError) and error.strerror:
        return SumsqError.of("sources.path.unreadable", file=name, cause=error.strerror)
    cause = printable(str(error).strip().partition("\n")[0][:120].rstrip("."))
    return SumsqError.of("sources.path.damaged", file=name, cause=cause)


def from_path(path: str) -> Origin:
    """The file or pipe at a path, or standard input for "-"."""
    if path == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise SumsqError.of("sources.path.no_input")
        return from_stream(getattr(sys.stdin, "buffer", sys.stdin), str(Message("sources.standard_input")))
    name = printable(path[:500])
    try:
        file = Path(path).expanduser().absolute()
        status = file.stat()
        pipe = None if file.is_file() or file.is_dir() else file.open("rb")
    except (FileNotFoundError, ValueError, RuntimeError):
        raise _absent(path, name) from None
    except OSError as error:
        raise damaged(name, error) from None
    if file.is_dir():
        raise SumsqError.of("sources.path.folder", folder=name, pattern=str(Path(name, "*.csv")))
    if pipe:
        origin = from_stream(pipe, name)
        weakref.finalize(origin.open, pipe.close)
        return origin
    # Some network drives number no files, and two machines may give theirs the same number.
    identity = (status.st_dev, status.st_ino, status.st_mtime_ns) if status.st_ino else str(file.resolve())
    return Origin(name, partial(_unchanged, file, name, status), status.st_size, str(file), identity)


def _absent(path: str, name: str) -> SumsqError:
    """The error for a path that is not there, with the nearest name in its folder."""
    hint = Message("sources.path.check")
    if "://" in path:
        hint = Message("sources.path.download")
    elif os.access(folder := Path(path.replace("\0", "")).parent, os.R_OK) and folder.is_dir():
        near = suggestion(Path(path).name, [entry.name for entry in folder.iterdir()][:5000])
        hint = near if near.key == "common.did_you_mean" else hint
    return SumsqError.of("sources.path.absent", file=name, hint=hint)


@contextmanager
def _unchanged(file: Path, name: str, before: os.stat_result) -> Iterator[IO[bytes]]:
    """Open a file, and refuse it if it has changed since `before`, or changes while it is read."""

    def check(now: os.stat_result) -> None:
        if (now.st_size, now.st_mtime_ns) != (before.st_size, before.st_mtime_ns):
            raise SumsqError.of("sources.path.changed", file=name)

    with file.open("rb") as stream:
        check(os.fstat(stream.fileno()))
        yield stream
        check(os.fstat(stream.fileno()))


def from_stream(stream: IO[Any], name: str) -> Origin:
    """A stream that can be read only once, recorded so that it can be read again."""
    tape = Tape(stream)
    return Origin(name, lambda: io.BufferedReader(Playback(tape)), tape.record(1 << 20))


def unpacked(origin: Origin) -> Origin:
    """What is inside a gzip, zstd, xz or bzip2 file, or a zip archive of one file; else the file itself."""
    start = origin.start(8)
    if module := next((module for magic, module in PACKINGS.items() if start.startswith(magic)), None):
        return _inside(origin, import_module(module).open, 4 * origin.size)
    members = _members(origin)
    return next(iter(members.values())) if len(members) == 1 else origin


def archived(origin: Origin) -> dict[str, Origin]:
    """The files of a zip archive, if it has several and is no workbook."""
    members = _members(origin)
    if len(members) < 2 or WORKBOOK_PARTS & members.keys():
        return {}
    return {
        name: replace(member, name=f"{origin.name}:{printable(name)}") for name, member in members.items()
    }


def _members(origin: Origin) -> dict[str, Origin]:
    """The files of a zip archive by name. Any other file has none."""
    if not origin.start(4).startswith(b"PK\3\4"):
        return {}
    from zipfile import ZipFile

    def unpack(name: str, stream: IO[bytes]) -> IO[bytes]:
        return ZipFile(stream).open(name)

    with origin.reading() as stream:
        files = [
            entry
            for entry in ZipFile(stream).infolist()
            if not entry.is_dir() and not ARCHIVE_LITTER.search(entry.filename)
        ]
    return {file.filename: _inside(origin, partial(unpack, file.filename), file.file_size) for file in files}


def _inside(origin: Origin, unpack: Callable[[IO[bytes]], IO[bytes]], size: int) -> Origin:
    """What `unpack` makes of a packed file."""

    @contextmanager
    def opened() -> Iterator[IO[bytes]]:
        with origin.open() as packed, unpack(packed) as stream:
            yield stream

    return Origin(origin.name, opened, size)
