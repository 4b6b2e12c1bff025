"""How much rounding a variable may carry, judged by the bits that its values use.

Rounding fills a format to its last bit in about half of the values. Values that leave the last bits of
float64 empty, as 0.5 and 1200 do, were never rounded, in any units that differ by a power of two. The one tie
is between rounded values and whole numbers that are just large enough to fill the format: those count as
exact.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from sumsq.columns import Floats, Mask, Numbers, Rows
from sumsq.formula import Design, spelled
from sumsq.formula.syntax import CONDITIONS
from sumsq.solve import DOUBLE, EXACT, SINGLE

# What all of a variable's values have in common. These combine by AND.
WHOLE = 1
FLOAT32 = 2  # equal to a float32 to 15 digits, as in Stata's data saved as CSV
SHORT32 = 4  # that, with float32's last bit empty
SHORT64 = 8  # float64's last two bits are empty, or the type is an integer one
EVEN = 16
TRAITS = (WHOLE, FLOAT32, SHORT32, SHORT64, EVEN)

GLANCE_VALUES = 8  # values that are enough to show that most columns have no trait
ACROSS, TILE = 16, 1 << 15  # the columns, and the values, that are tested together and stay in cache


def _whole(values: Any) -> Mask:
    """Which values are whole by nature. From 2^53 on every float64 is whole, however it was rounded."""
    return np.asarray((np.rint(values) == values) & (np.abs(values) < 2.0**53))


def _fits(values: Any) -> Mask:
    """Which values equal a float32, to 15 digits."""
    if values.dtype == np.float32:
        return np.ones(values.shape, bool)
    return np.asarray(np.abs(values.astype(np.float32) - values) <= DOUBLE * np.abs(values))


# Each takes float64, or float32 that stands for equal float64.
TESTS: Mapping[int, Callable[[Any], Mask]] = {
    WHOLE: _whole,
    FLOAT32: _fits,
    SHORT32: lambda v: _fits(v) & (v.astype(np.float32, copy=False).view(np.uint32) & 1 == 0),
    SHORT64: lambda v: _fits(v) if v.dtype == np.float32 else v.view(np.uint64) & 3 == 0,
    EVEN: lambda v: _whole(v) & (2 * np.rint(v / 2) == v),
}


@np.errstate(all="ignore")
def traits_of(column: Numbers) -> Any:
    """The traits of each value."""
    values = column.parts[0]
    if column.stored == "integer":
        return np.full(values.shape, WHOLE | SHORT64, np.uint8)
    return sum(test(values).view(np.uint8) * np.uint8(trait) for trait, test in TESTS.items())


def shared_traits(rows: Rows) -> dict[str, int]:
    """For each variable, the traits that all its values have."""
    traits, doubtful = {}, []
    for name, column in rows.variables.items() if rows.n else ():
        traits[name] = WHOLE | SHORT64 if column.stored == "integer" else 0
        if not traits[name] and not any(map(_has_none, column.parts[0][:GLANCE_VALUES].tolist())):
            doubtful.append(name)
    for start in range(0, len(doubtful), ACROSS):
        names = doubtful[start : start + ACROSS]
        traits.update(zip(names, _shared([rows.variables[name].parts[0] for name in names]), strict=True))
    return traits


def _has_none(value: float) -> bool:
    """Whether a value plainly has no trait: it fills float64, and lies far from every float32."""
    digits = math.frexp(value)[0] * 2.0**53
    return digits % 4 > 0 and 64 < digits % 2.0**29 < 2.0**29 - 64 and not value.is_integer()


@np.errstate(all="ignore")
def _shared(columns: Sequence[Floats]) -> list[int]:
    """The traits of some whole columns. One that they have all lost is not tested again."""
    having, step = {trait: np.ones(len(columns), bool) for trait in TRAITS}, TILE // len(columns)
    for start in range(0, len(columns[0]), step):
        tile = np.array([column[start : start + step] for column in columns])
        if WHOLE in having and ((small := tile.astype(np.int16)) == tile).all():
            if EVEN in having:  # which is the one trait that such small whole numbers may lack
                having[EVEN] &= np.bitwise_or.reduce(small, axis=1) & 1 == 0
            continue
        if FLOAT32 in having and ((single := tile.astype(np.float32)) == tile).all():
            tile = single
        for trait, has in list(having.items()):
            has &= TESTS[trait](tile).all(axis=1)
            if not np.count_nonzero(has):
                del having[trait]
        if not having:
            break
    return [sum(trait for trait, has in having.items() if has[j]) for j in range(len(columns))]


def own_epsilon(traits: int) -> float:
    """The relative rounding of values that share some traits."""
    if traits & (FLOAT32 | SHORT32) == FLOAT32 and traits & (WHOLE | EVEN) != WHOLE:
        return SINGLE
    return EXACT if traits & (WHOLE | SHORT64) else DOUBLE


EPSILONS = np.array([own_epsilon(traits) for traits in range(2 * TRAITS[-1])])


def epsilons(design: Design, traits: Mapping[str, Any], size: Callable[[str], Any]) -> dict[str, Any]:
    """The relative rounding of each variable: in one fit, or given arrays, in each of many.

    A function's result inherits its input's rounding. A logarithm turns that into an absolute error and an
    exponential magnifies it, by factors that follow from `size`, the root mean square of a variable.
    """
    by_name = {name: EPSILONS[shared] for name, shared in traits.items()}
    for name, node in design.computed.items():
        if node.kind in CONDITIONS:
            continue
        inputs = (spelled(design.bound[mention.text].column) for mention in node.names())
        inherited = sum(by_name.get(column, EXACT) for column in inputs)
        if name in by_name and np.any(inherited):
            with np.errstate(all="ignore"):
                gain = GAINS[node.text](size(name)) if node.text in GAINS else 1.0
            by_name[name] = np.maximum(
                by_name[name], inherited * np.where(np.isfinite(gain), np.maximum(gain, 1), 1)
            )
    return by_name


GAINS: Mapping[str, Callable[[Floats], Floats]] = {
    "log": lambda size: np.divide(1, size),
    "log2": lambda size: np.divide(1 / np.log(2), size),
    "log10": lambda size: np.divide(1 / np.log(10), size),
    "exp": lambda size: np.abs(np.log(size)),
}
