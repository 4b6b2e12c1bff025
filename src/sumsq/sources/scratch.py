"""Temporary storage for what cannot be read twice, or is dear to: pipes, iterators, parsed text."""

import io
import os
import pickle
import threading
import weakref
from collections.abc import Iterator
from typing import IO, Any

from sumsq.sources.source import MAX_COPIED_BYTES


def _scratch(owner: object) -> IO[bytes]:
    """Memory at first, then a private file without a name, which goes with its owner or with the process."""
    import tempfile

    file = tempfile.SpooledTemporaryFile(MAX_COPIED_BYTES)  # noqa: SIM115
    weakref.finalize(owner, file.close)
    return file


class Recording:
    """A list of objects that can only grow. Each comes back as a copy."""

    def __init__(self) -> None:
        self._file, self._starts, self._lock = _scratch(self), list[int](), threading.Lock()
        self.size = 0  # in bytes

    def __len__(self) -> int:
        return len(self._starts)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, at: int) -> Any:
        with self._lock:
            self._file.seek(self._starts[at])
            return pickle.load(self._file)  # only what this process wrote, in a file that has no name

    def append(self, item: Any) -> None:
        with self._lock:
            self._file.seek(self.size)
            pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
            self._starts.append(self.size)
            self.size = self._file.tell()


class Tape:
    """Records a stream that can be read only once, as far as anyone has asked for it."""

    def __init__(self, stream: IO[Any]) -> None:
        self._stream: IO[Any] | None = stream
        self._file, self._length, self._lock = _scratch(self), 0, threading.RLock()

    def record(self, length: float) -> int:
        """Record the stream up to `length` bytes, or to its end. Returns the length that is recorded."""
        with self._lock:
            self._file.seek(self._length)
            while self._stream and self._length < length:
                data = self._stream.read(1 << 16)
                self._length += self._file.write(data.encode() if isinstance(data, str) else data)
                self._stream = self._stream if data else None
            return self._length

    def play(self, at: int, size: int) -> bytes:
        with self._lock:
            self.record(at + size)
            self._file.seek(at)
            return self._file.read(size)


class Playback(io.RawIOBase):
    """One reader's position on a tape."""

    def __init__(self, tape: Tape) -> None:
        self._tape, self._at = tape, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        end = self._tape.record(float("inf")) if whence == os.SEEK_END else 0
        self._at = offset + (self._at if whence == os.SEEK_CUR else end)
        return self._at

    def readinto(self, buffer: Any) -> int:
        data = self._tape.play(self._at, len(buffer))
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)
