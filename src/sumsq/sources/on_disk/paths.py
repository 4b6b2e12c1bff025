"""Finds the files that paths, patterns and hive folders name, each once."""

import os
import re
import unicodedata
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path
from typing import TypeVar

from sumsq.messages import SumsqError, printable
from sumsq.sources.on_disk.origin import Origin, from_path

NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
HIDDEN_PREFIXES = (".", "~$")  # hidden files, and the lock that Excel keeps beside an open workbook

T = TypeVar("T")


def origins_of(path: str) -> list[Origin]:
    """The files that a path, a pattern or a folder names.

    A file or folder that exists goes by its name, even if that looks like a pattern.
    """
    expanded = os.path.expanduser(path)  # noqa: PTH111
    if path == "-" or "://" in path or "\0" in path or not path:
        return [from_path(path)]
    if os.path.isdir(expanded):  # noqa: PTH112
        return _dataset(Path(expanded)) or [from_path(path)]
    if os.path.lexists(expanded):
        return [from_path(path)]
    anchor = Path(expanded).anchor
    matches = _matches(Path(anchor), Path(expanded).parts[bool(anchor) :])
    if files := sorted((str(match) for match in matches if match.is_file()), key=_in_order):
        return [from_path(file) for file in files]
    if set(path) & set("*?["):
        raise SumsqError.of("sources.path.no_match", pattern=printable(path[:500]))
    return [from_path(path)]


def once(files: Iterable[tuple[Hashable, T]]) -> list[T]:
    """The first of those that share an `Origin.identity`."""
    first: dict[Hashable, T] = {}
    for identity, file in files:
        first.setdefault(identity, file)
    return list(first.values())


def _composed(name: str) -> str:
    """macOS writes Hangul and accents in names decomposed, and they stay so when copied elsewhere."""
    return unicodedata.normalize("NFC", name)


def _in_order(path: str | Path) -> tuple[list[str | int], str]:
    """Numbers in names sort by value, so that part2 comes before part10."""
    pieces = re.split(r"([0-9]+)", name := _composed(str(path)))
    return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)], name


def _entries(folder: Path) -> list[Path]:
    with suppress(FileNotFoundError, NotADirectoryError):
        try:
            return list(folder.iterdir())
        except PermissionError:
            raise SumsqError.of("sources.path.closed", folder=printable(str(folder))) from None
    return []


def _matches(folder: Path, parts: Sequence[str]) -> Iterator[Path]:
    """The paths under a folder that fit the remaining parts of a pattern."""
    if not parts:
        yield folder
    elif parts[0] == "**":
        yield from _matches(folder, parts[1:] or ["*"])
        for entry in _fitting(folder, "*"):
            # A link to a folder above would never end.
            if entry.is_dir() and not folder.resolve().is_relative_to(entry.resolve()):
                yield from _matches(entry, parts)
    else:
        for entry in _fitting(folder, parts[0]):
            yield from _matches(entry, parts[1:])


def _fitting(folder: Path, pattern: str) -> list[Path]:
    """The entries of a folder that fit one part of a pattern.

    Brackets are part of a name if any name has them so, and else they stand for one of some letters.
    """
    if os.path.lexists(folder / pattern):
        return [folder / pattern]
    entries = [
        entry
        for entry in _entries(folder)
        if not entry.name.startswith(HIDDEN_PREFIXES) or entry.name[0] == pattern[0]
    ]
    for reading in (_composed(pattern).replace("[", "[[]"), _composed(pattern)):
        if fitting := [entry for entry in entries if fnmatch(_composed(entry.name), reading)]:
            return fitting
    return []


def _dataset(folder: Path) -> list[Origin]:
    """The files of a folder that is one table: it has folders such as year=2024, or just Parquet files."""

    def parts_in(folder: Path) -> list[Path]:
        """Writers keep their own records under names such as _SUCCESS."""
        visible = _fitting(folder, "*")
        return sorted(
            (entry for entry in visible if not entry.name.startswith("_") or "=" in entry.name), key=_in_order
        )

    def files(folder: Path, keys: tuple[tuple[str, str | None], ...]) -> Iterator[Origin]:
        from urllib.parse import unquote

        for entry in parts_in(folder):
            key, _, value = (_composed(unquote(text)) for text in entry.name.partition("="))
            if entry.is_dir():
                yield from files(entry, (*keys, (key, None if value == NULL_KEY else value)) if _ else keys)
            else:
                yield replace(from_path(str(entry)), keys=keys)

    inside = parts_in(folder)
    hive = all(entry.is_dir() and "=" in entry.name for entry in inside)
    return list(files(folder, ())) if hive or all(entry.suffix == ".parquet" for entry in inside) else []
