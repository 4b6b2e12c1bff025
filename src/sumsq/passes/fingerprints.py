"""Short digests of the files and tables in a model, by which it knows rows that it has had already.

A fingerprint is made from exact sums, so it does not depend on the name, the format or the order of the rows.
Under fixed effects, a colon and a digest of their levels follow.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import PurePath

from sumsq.columns import Label
from sumsq.messages import Message, listed
from sumsq.passes.statistics import HASHED, SufficientStatistics, fingerprint_sums
from sumsq.sums import Sums


def fingerprint(sums: Sums) -> str:
    """The fingerprint of the rows that have these `fingerprint_sums`."""
    hashed = [label for label in sums.right if label.monomial and label.monomial[0].startswith(HASHED)]
    plain = _digest(sums, [label for label in sums.right if label not in hashed])
    return f"{plain}:{_digest(sums, hashed)}" if hashed else plain


def _digest(sums: Sums, columns: list[Label]) -> str:
    """A digest of some columns of the sums, which does not depend on the order of their labels."""
    import hashlib

    values = sums.block(sums.left, columns)
    common = math.gcd(values.denominator, *values.numerators.ravel())
    entries = sorted(
        (tuple(left), tuple(right), f"{value // common:x}")
        for left, row in zip(sums.left, values.numerators.tolist(), strict=True)
        for right, value in zip(columns, row, strict=True)
        if value
    )
    return hashlib.sha256(ascii((entries, f"{values.denominator // common:x}")).encode()).hexdigest()[:16]


def is_among(digest: str, known: Collection[str]) -> bool:
    """Whether a fingerprint is among the known ones.

    Those of a model of format 2 lack the digest of the levels.
    """
    return digest in known or digest.partition(":")[0] in known


def of_parts(parts: Mapping[str | int, Sums]) -> dict[str, str | None]:
    """Each part's fingerprint, with its name if it is a file."""
    return {
        fingerprint(sums): part if part and isinstance(part, str) else None for part, sums in parts.items()
    }


def of_whole(statistics: SufficientStatistics) -> list[str]:
    """The fingerprint of all the rows together, if there are any."""
    design, sums = statistics.design, statistics.sums
    return [fingerprint(fingerprint_sums(design, sums, statistics.level_totals))] if statistics.n else []


def fingerprints(statistics: SufficientStatistics) -> dict[str, str | None]:
    """The fingerprints of the rows in the statistics, each with its file's name where that is known."""
    return {**dict.fromkeys([*statistics.fingerprints, *of_whole(statistics)]), **of_parts(statistics.parts)}


def twin_parts(statistics: SufficientStatistics) -> list[Message]:
    """A warning, if files or tables of one call hold the same rows."""
    if len(statistics.parts) < 2:
        return []
    digests = {part: fingerprint(sums) for part, sums in statistics.parts.items()}
    counts = Counter(digests.values())
    twins = [part for part, digest in digests.items() if counts[digest] > 1]
    if twins and isinstance(twins[0], int):
        return [Message("notes.warning.twin_tables", numbers=tuple(map(str, twins[:8])))]
    return (
        [Message("notes.warning.twins", files=listed(PurePath(str(t)).name for t in twins))] if twins else []
    )
