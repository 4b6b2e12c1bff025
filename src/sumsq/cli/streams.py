"""Standard output and standard error: their encoding, and what happens when they cannot be written."""

import codecs
import errno
import io
import os
import stat
import sys
import unicodedata
from contextlib import suppress
from typing import TextIO

from sumsq.messages import Message, SumsqError, Text, quoted
from sumsq.writing import cause_of

PLAINER = str.maketrans("−–·×", "--**")


class ReaderGone(Exception):
    """Standard output is a pipe that nothing reads any more, as after `| head`."""


def prepare() -> None:
    """Set the streams up so that a file or a pipe gets the same bytes on every system, and no letter is an
    error.
    """
    codecs.register_error("sumsq.plainer", _plainer)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            if not stream.isatty():
                stream.reconfigure(encoding=_code_page(stream) or "utf-8", newline="\n")
            stream.reconfigure(errors="sumsq.plainer")  # on Windows, NUL is a terminal with a code page


def _code_page(stream: TextIO) -> str | None:
    """The encoding of a pipe on Windows.

    PowerShell and `more` use the console's code page, and Git Bash does not.
    """
    if sys.platform == "win32" and "MSYSTEM" not in os.environ:
        import ctypes

        with suppress(OSError, LookupError):  # with no console the page is 0, which is no encoding
            if stat.S_ISFIFO(os.fstat(stream.fileno()).st_mode):
                return codecs.lookup(f"cp{ctypes.windll.kernel32.GetConsoleOutputCP()}").name
    return None


def _plainer(error: UnicodeError) -> tuple[bytes | str, int]:
    """Replace a sign that the encoding lacks: b1 for b₁, a hyphen for a minus, or else its escape."""
    assert isinstance(error, UnicodeEncodeError)
    plain = unicodedata.normalize("NFKC", error.object[error.start]).translate(PLAINER)
    return plain.encode("ascii", "backslashreplace").decode(), error.start + 1


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()


def is_utf8() -> bool:
    return codecs.lookup(getattr(sys.stdout, "encoding", None) or "utf-8").name == "utf-8"


def start_with_bom() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    write("\ufeff")


def write(text: str) -> None:
    """Write to standard output and flush, so that a failure is known before anything else is done."""
    if sys.stdout is None:
        raise SumsqError.of("cli.no_output", cause=Message("writing.cause.closed"))
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except OSError as error:
        _abandon(sys.stdout)
        if error.errno == errno.EPIPE or (error.errno == errno.EINVAL and sys.platform == "win32"):
            raise ReaderGone from None
        raise SumsqError.of("cli.no_output", cause=cause_of(error)) from None


def write_exactly(text: str) -> None:
    """Write data that a program will read, in which no letter may be replaced."""
    if not is_utf8() and not is_terminal(sys.stdout):
        try:
            text.encode(sys.stdout.encoding)
        except UnicodeEncodeError as error:
            letter = quoted(text[error.start])
            raise SumsqError.of("cli.code_page", letter=letter, encoding=sys.stdout.encoding) from None
    write(text)


def write_error(text: str) -> None:
    """Write to standard error. If that fails there is nowhere to say so, and the exit status stands."""
    if sys.stderr is not None:
        try:
            sys.stderr.write(text)
            sys.stderr.flush()
        except OSError:
            _abandon(sys.stderr)


def tell(message: Text) -> None:
    write_error(f"sumsq: {message}\n")


def _abandon(stream: TextIO) -> None:
    """Point a broken stream at nothing, or Python would try its text again on exit and change the status."""
    with suppress(OSError), open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), stream.fileno())
