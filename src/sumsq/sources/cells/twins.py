"""Notices levels that differ only in letter case, width, trailing punctuation or leading zeros."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from sumsq.columns import Labels
from sumsq.messages import Message, SumsqError, quoted
from sumsq.sources.cells.levels import first_day
from sumsq.sources.cells.values import labelled

CODE = re.compile(r"[0-9]+")
GENOTYPE = re.compile(r"(([a-z])\2){1,3}")  # AA, Aa and aa are three
MAX_LEVELS = 10_000  # a column with more holds identifiers, in which case may well count


class Sighting(NamedTuple):
    """Where a level first occurs."""

    file: str
    place: Message


Sightings: TypeAlias = Mapping[str, Sighting]


def folded(level: str) -> str:
    """The one spelling of a level and all its twins."""
    plain = " ".join(unicodedata.normalize("NFKC", level).casefold().split())
    plain = plain.rstrip(".,;:!。、 ") or plain
    return plain.lstrip("0") or "0" if plain.isdigit() else plain


def merged(labels: Labels) -> Labels:
    """Labels in which twins are one level."""
    return labelled(labels.codes, map(folded, labels.levels), labels.declared)


def told_apart(named: Sequence[str], seen: Iterable[str]) -> list[str]:
    """The spellings that conditions name, any twins of those, and one of each other level."""
    of_named = set(map(folded, named))
    spellings = {
        level if folded(level) in of_named else folded(level): level for level in (*sorted(seen), *named)
    }
    return list(spellings.values())


def respelled(labels: Labels, spellings: Iterable[str], column: str) -> Labels:
    """Merged labels as a model spells them. One that stands for two of its levels is an error."""
    wanted, known = set(labels.levels), dict[str, str]()
    for level in spellings:
        if (plain := folded(level)) in wanted and known.setdefault(plain, level) != level:
            facts = {"column": quoted(column), "first": quoted(known[plain]), "level": quoted(level)}
            raise SumsqError.of("text.kept_apart", **facts)
    return labelled(labels.codes, (known.get(level, level) for level in labels.levels), labels.declared)


def twin_pairs(levels: Iterable[str], share_table: Callable[[str, str], bool]) -> Iterator[tuple[str, str]]:
    """Each level that is the twin of an earlier one, after that one.

    One table that has both 007 and 7 means two codes. Between tables, a spreadsheet dropped the zeros.
    """
    firsts: dict[str, str] = {}
    for level in levels:
        plain = folded(first_day(level))
        first = firsts.setdefault(plain, level)
        are_two_codes = CODE.fullmatch(first + level) and share_table(first, level)
        if first != level and not GENOTYPE.fullmatch(plain) and not are_two_codes:
            yield first, level


def new_sightings(labels: Labels, place: Callable[[int], Message], file: str, known: Sightings) -> Sightings:
    """The levels of a batch that are not known yet, in the order of their first rows."""
    if all(level in known for level in labels.levels):
        return {}
    codes, rows = np.unique(labels.codes, return_index=True)
    firsts = sorted(
        (row, labels.levels[code])
        for row, code in zip(rows.tolist(), codes.tolist(), strict=True)
        if code >= 0
    )
    return {level: Sighting(file, place(row)) for row, level in firsts if level not in known}


def twins_in_files(sightings: Sightings) -> Iterator[tuple[str, str]]:
    """The pairs of twins among the levels of some files."""
    return twin_pairs(sightings, lambda first, level: sightings[first].file == sightings[level].file)
