"""The names of columns: making them distinct, and finding the one that a user means."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    pass
# What R, pandas and their kin call the column in which they keep a table's row names.
ROW_NAMES = re.compile(r"row[._]?names|Unnamed: 0(\.\d+)?|\.\.\.1|", re.IGNORECASE)


def distinct(keys: Iterable[object]) -> list[str]:
    """Column names as text. A repeat of `x` becomes `x_2`."""
    names = [" ".join(map(str, key)).strip() if isinstance(key, tuple) else str(key) for key in keys]
    names = [name.encode(errors="backslashreplace").decode() for name in names]  # for a lone surrogate
    taken, seen = set(names), dict[str, int]()
    for at, name in enumerate(names if len(taken) < len(names) else ()):
        if name in seen:
            while names[at] in taken:
                seen[name] += 1
                names[at] = f"{name}_{seen[name]}"
            taken.add(names[at])
        seen.setdefault(name, 1)
    return names


def match(name: str, names: Collection[str]) -> str | None:
    """Where just one of the names fits, it may differ from `name` in Unicode form, spaces or letter case."""
    if name in names:
        return name
    for plain in (_normalized, _unspaced, lambda text: _unspaced(text).casefold()):
        if fits := [known for known in names if plain(known) == plain(name)]:
            return fits[0] if len(fits) == 1 else None
    return None


def _normalized(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).split())


def _unspaced(name: str) -> str:
    return "".join(c for c in _normalized(name) if c != " " and unicodedata.category(c) != "Cf")
