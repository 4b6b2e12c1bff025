"""The order of a category's levels."""

import math
from collections.abc import Sequence

from sumsq.formula.references import level_named, number


def ordered(
    name: str, levels: Sequence[str], declared: Sequence[str], reference: str | None
) -> tuple[str, ...]:
    """Some levels in the declared order, if there is one; the rest sorted, by value if all are numbers."""
    values = {level: number(level) for level in levels}
    numeric = not any(map(math.isnan, values.values()))
    rank = {level: place for place, level in enumerate(declared)}
    order = sorted(levels, key=lambda level: (rank.get(level, len(rank)), numeric and values[level], level))
    if reference is None:
        return tuple(order)
    first = level_named(name, order, reference)
    return (first, *(level for level in order if level != first))
