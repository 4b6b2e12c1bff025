"""Writing a file: whole or not at all, one process at a time, and never over a file of another kind."""

import errno
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO, NamedTuple

from sumsq.messages import Message, SumsqError, Text, printable

HEAD = 1 << 20  # bytes of a file that tell its kind

_held: ContextVar[frozenset[Path]] = ContextVar("locks", default=frozenset())


class FileKind(NamedTuple):
    """A kind of output, and how to know a file of that kind by its first bytes."""

    name: Message
    recognises: Callable[[bytes], object]
    member: str | None = None  # of a zip archive: the one whose bytes tell

    def holds(self, path: Path) -> bool:
        """Whether `path` is a regular file of this kind."""
        try:
            return path.is_file() and bool(
                self.recognises(_member(path, self.member) if self.member else _head(path))
            )
        except (OSError, ValueError):
            return False


def _is_model(head: bytes) -> object:
    """Whole, laid out anew by an editor, or cut short anywhere."""
    text = head.removeprefix(b"\xef\xbb\xbf").rstrip(b"\0")
    marked = re.match(rb'(?s)\s*\{.*?"format"\s*:\s*"sumsq model"', text)
    return marked or (text and b'{\n "format": "sumsq model"'.startswith(text))


# For each kind of table that sumsq writes, a run of columns that tells it from a user's own.
_HEADERS = (
    rb"term,estimate($|,std_error,|,std_coef|,vif|,standardized$|,statistic,p_value,)",
    rb"estimate,std_error,statistic,p_value,conf_low,conf_high(,df)?(,failed)?$",
    rb"^term,[^,]* estimate,.* stars$",
    rb"fit[^,]*,(.*,)?outside(_\d+)?$",
    rb"x(_\d+)?,low(_\d+)?,high(_\d+)?,outside(_\d+)?(,below_lod[^,]*,below_loq[^,]*)?$",
    rb"df,sum_sq,(mean_sq,)?statistic,p_value\b",
    rb"statistic,p_value,df,df_residual$",
    rb"n,(sse,mse,rmse,mae,|mse,rmse,mae,r2)",
    rb"fitted,residual,leverage,standardized,",
    rb"step,change,df_residual,sse,aic,bic,",
    rb"term,vif,df,adjusted$",
    rb"lod,loq,sigma,slope,basis$",
    rb"constraint,binds,slack,multiplier$",
)
# A user's own table may have these too, so they count only in a file that starts as sumsq's do.
_PLAIN_HEADERS = (
    rb"^(response,|q,)?fitted,residual(,fold)?$",
    rb"^(response,|q,)?(absorbed,)?level,effect(,n)?$",
    rb"^(response,)?(alpha,mse,std_error$|step,mse,|press$|column,type,missing,values$)",
)


def _is_table(head: bytes) -> object:
    header = re.sub(rb'"[^"]*?( estimate| stars)?"', rb"name\1", head.removeprefix(b"\xef\xbb\xbf"))
    header = header.partition(b"\n")[0]
    is_ours = head.startswith(b"\xef\xbb\xbf") and not header.endswith(b"\r")  # Excel ends a line so
    runs = (*_HEADERS, *(_PLAIN_HEADERS if is_ours else ()))
    return any(re.search(rb"(^|,)" + run, header.rstrip(b"\r")) for run in runs)


# What matplotlib puts at the start of a PNG, an SVG and a PDF. A photograph or a paper has none of them.
_PLOT = (
    rb"(?s)\x89PNG.{,200}Software\0Matplotlib"
    rb"|<\?xml.{,1000}<dc:title>Matplotlib"
    rb"|%PDF-1\.\d\n%\xac\xdc \xab\xba"
)
_REPORT = rb"""(?s)<!doctype html>.{,500}content="default-src 'none'; img-src data:; font-src data:"""

MODEL = FileKind(Message("writing.kind.model"), _is_model)
PLOT = FileKind(Message("writing.kind.plot"), lambda head: re.match(_PLOT, head))
REPORT = FileKind(Message("writing.kind.report"), lambda head: re.match(_REPORT, head))
TABLE = FileKind(Message("writing.kind.table"), _is_table)
# A model is JSON, so whoever gives it one of these endings means another writer.
WRITERS = {
    **dict.fromkeys((".html", ".htm", ".xlsx", ".xls"), "report"),
    **dict.fromkeys((".docx", ".doc", ".hwp", ".hwpx", ".tex", ".md"), "table"),
    **dict.fromkeys((".png", ".svg", ".pdf", ".jpg", ".jpeg"), "plot"),
    ".csv": "csv",
}


def office_kind(name: Message, category: str) -> FileKind:
    """A Word or Excel file whose category fits a pattern. Once a person has saved it again, it is theirs."""

    def untouched(properties: bytes) -> bool:
        times = re.findall(rb"<dcterms:(?:created|modified)[^>]*>([^<]*)", properties)
        return bool(re.search(f">{category}</cp:category>".encode(), properties)) and len(set(times)) == 1

    return FileKind(name, untouched, "docProps/core.xml")


def table_like(content: bytes) -> FileKind:
    """Any CSV that sumsq is known to write, or one that starts with the very line that this one does."""
    first_line = content[: content.index(b"\n") + 1]
    return TABLE._replace(recognises=lambda head: head.startswith(first_line) or _is_table(head))


def check_writable(path: Path, kind: FileKind) -> None:
    """Refuse a path that cannot be written, or whose file would be lost. Call it before any long work."""
    if kind is MODEL and (meant := WRITERS.get(path.suffix.lower())) and not kind.holds(_target(path)):
        raise SumsqError.of(f"writing.meant_{meant}", path=printable(str(path)))
    with _refusing(path):
        target = _target(path)
        if target.is_dir():
            raise _refusal(path, Message("writing.cause.folder"))
        if not target.parent.is_dir():
            raise _refusal(path, Message("writing.cause.no_folder"))
        if _is_device(target):
            return
        if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
            raise _refusal(path, Message("writing.cause.read_only"))
        if target.exists() and not _is_blank(target) and not kind.holds(target):
            raise SumsqError.of("writing.other_kind", path=printable(str(path)), kind=kind.name)


@contextmanager
def replacing(path: Path, kind: FileKind) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path`, and its permissions, only once it is complete."""
    check_writable(path, kind)
    with _refusing(path), ExitStack() as stack:
        target = _target(path)
        if _is_device(target):
            yield stack.enter_context(target.open("wb"))
            return
        if kind is MODEL:  # which another process may be in the middle of updating
            stack.enter_context(locked(path))
        draft = target.with_name(f".{os.urandom(8).hex()}.part")
        stack.callback(draft.unlink, missing_ok=True)
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait until no other process holds `path`, and hold it. The system lets go for a process that dies."""
    from filelock import FileLock

    target = _target(path)
    if target in _held.get() or _is_device(target):
        yield
        return
    marker = target.with_name(f".{target.name[:60]}.lock")  # 60 letters of UTF-8 fit in any file's name
    lock = FileLock(marker)
    with _refusing(path):
        lock.acquire()
    token = _held.set(_held.get() | {target})
    try:
        yield
    finally:
        _held.reset(token)
        # filelock removes the file on Windows. Elsewhere, a process that waits on it finds it gone, and
        # starts over.
        if os.name == "posix":
            with suppress(OSError):
                marker.unlink()
        lock.release()


def _target(path: Path) -> Path:
    """Where the bytes go: a link is followed, so that it stays a link."""
    given = Path(os.path.expanduser(path))  # noqa: PTH111 - Path's own fails for a name like ~draft.json
    return given if _is_device(given) else Path(os.path.realpath(given))


def _is_device(path: Path) -> bool:
    """A pipe or a device is written to, and never replaced."""
    return path.exists() and not path.is_file() and not path.is_dir()


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD)


def _member(path: Path, name: str) -> bytes:
    import zipfile
    import zlib

    with (
        suppress(zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError),
        zipfile.ZipFile(path) as archive,
        archive.open(name) as file,
    ):
        return file.read(HEAD)
    return b""


def _is_blank(path: Path) -> bool:
    """Empty, as from mkstemp, or nothing but the zeros that a crash leaves."""
    with path.open("rb") as file:
        return not any(block.strip(b"\0") for block in iter(lambda: file.read(HEAD), b""))


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _refusal(path, cause_of(error)) from None


def cause_of(error: OSError) -> Text:
    """Why the system refused to write. The usual causes have a sentence in each language."""
    if error.errno == errno.ENOSPC:
        return Message("writing.cause.full")
    if isinstance(error, PermissionError):
        return Message("writing.cause.denied")
    return error.strerror or str(error)


def _refusal(path: Path, cause: Text) -> SumsqError:
    return SumsqError.of("writing.cannot", path=printable(str(path)), cause=cause)
