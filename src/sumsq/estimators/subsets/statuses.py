"""The `status` of a group or a window, and the reference levels that it has of its own."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from sumsq.formula.references import level_named, number
from sumsq.messages import SumsqError
from sumsq.passes import SufficientStatistics
from sumsq.regression.levels import ordered

OK = "ok"
Level: TypeAlias = tuple[str, str]  # a factor, and one of its levels


class Reason(NamedTuple):
    """Why some figure is undefined, or means something else. One that names no term does not hold."""

    words: str
    terms: Sequence[str] | None = None  # None: it is about the whole subset


def status_of(reasons: Iterable[Reason]) -> str:
    """Join the reasons that hold into a status."""
    parts = (
        words if terms is None else f"{words}: {', '.join(terms)}" for words, terms in reasons if terms != []
    )
    return "; ".join(parts) or OK


def other_references(references: Iterable[Level], levels: Mapping[str, Sequence[str]]) -> Iterator[Reason]:
    """A reason for each reference level that is not that of all the rows, since its terms mean something
    else.
    """
    return (
        Reason("reference", [f"{name}[{level}]"]) for name, level in references if level != levels[name][0]
    )


class Coding(NamedTuple):
    """How a subset's categories become columns. Subsets that share this can be solved together."""

    references: tuple[Level, ...] = ()
    numeric: tuple[bool, ...] = ()  # whether each factor's levels are sorted as numbers
    fault: str = ""


def order_of(
    statistics: SufficientStatistics, name: str, present: Iterable[Level], reference: str | None
) -> tuple[str, ...]:
    """Those of a category's levels that are present, in order."""
    levels = [level for factor, level in present if factor == name]
    return ordered(name, levels, statistics.declared.get(name, ()), reference)


def coding_of(statistics: SufficientStatistics, present: Sequence[Level]) -> Coding:
    """The coding of a subset that has some levels. It has a fault if it lacks one that the formula names."""
    design = statistics.design
    if not present:
        return Coding()
    orders = {name: order_of(statistics, name, present, None) for name in design.factors}
    omitted = (
        (piece.name, level) for term in design.terms for piece in term.pieces for level in piece.omitted
    )
    for name, level in (*design.references.items(), *omitted):
        try:
            level_named(name, orders.get(name, [level]), level)
        except SumsqError:
            return Coding(fault=f"no reference: {name}[{level}]")
    references = {name: design.references.get(name, order[0]) for name, order in orders.items()}
    return Coding(
        tuple((name, level_named(name, order, references[name])) for name, order in orders.items()),
        tuple(not any(math.isnan(number(level)) for level in order) for order in orders.values()),
    )
