"""The files that a command will write, checked before it reads any rows."""

import argparse
import glob
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import combinations
from pathlib import Path

from sumsq import writing
from sumsq.messages import SumsqError, printable
from sumsq.present.tables import saving
from sumsq.present.tables.office import REPORT_FILE

KINDS = {"save": writing.MODEL, "plot": writing.PLOT, "report": writing.REPORT, "output": writing.TABLE}
CSV_ENDINGS = ("", ".csv", ".txt")


def check(args: argparse.Namespace) -> None:
    """Check that each target can be written, is no file to be read, and is no other one's."""
    paths = {name: path for name in KINDS if (path := getattr(args, name, None)) is not None}
    if paths.get("output") == "-":
        del paths["output"]
    for name, path in paths.items():
        if is_among(path, args.files):
            raise SumsqError.of("cli.also_input", path=printable(path))
        writing.check_writable(Path(path), _kind(name, path))
    places = {f"--{name}": os.path.realpath(expanded(path)) for name, path in paths.items()}
    for first, second in combinations(places, 2):
        if os.path.normcase(places[first]) == os.path.normcase(places[second]):
            raise SumsqError.of("cli.same_file", first=first, second=second)


def _kind(option: str, path: str) -> writing.FileKind:
    if option == "output" and is_document(path):
        return saving.kind_of(Path(path))
    return REPORT_FILE if option == "report" and Path(path).suffix.lower() == ".xlsx" else KINDS[option]


def is_document(path: str | None) -> bool:
    """Whether the argument of -o asks for another format than CSV."""
    return path is not None and Path(path).suffix.lower() not in CSV_ENDINGS


def expanded(path: str) -> Path:
    """Expand ~ in a path, which a shell leaves as it is in --save=~/m.json."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path's own fails for a name like ~draft.json


def is_among(path: str, inputs: Iterable[str]) -> bool:
    """Whether a path is the very file that any of the inputs stands for."""
    if not os.path.isfile(target := expanded(path)):  # noqa: PTH113 - Path's own fails for a long name
        return False
    status = target.stat()
    return any(os.path.samestat(status, of_input) for given in inputs for of_input in _statuses(given))


def _statuses(given: str) -> Iterator[os.stat_result]:
    """The status of each file that an argument stands for: standard input, a path, a pattern or a folder."""
    if given == "-":
        with suppress(OSError, AttributeError):
            yield os.fstat(sys.stdin.fileno())
        return
    path = expanded(given)
    for file in (path, *map(Path, glob.glob(str(path), recursive=True)), *path.glob("**/*")):  # noqa: PTH207
        with suppress(OSError):
            yield file.stat()
