"""The fixed effects that a formula names after its bar: `| firm + year + region^year`."""

from collections.abc import Callable
from typing import TypeAlias

from sumsq.formula.algebra import UNIT
from sumsq.formula.syntax import Mistake, Node
from sumsq.formula.terms import Piece, Term
from sumsq.messages import Message

Effect: TypeAlias = tuple[str, ...]  # the columns whose combinations are its levels


def effect_name(effect: Effect) -> str:
    return "^".join(effect)


def dummy_term(effect: Effect) -> Term:
    """The term that has a column for each level of an effect, beside an intercept or another effect."""
    pieces = tuple(Piece(column, column, Node("name", 0, 0, column)) for column in effect)
    return Term(pieces, UNIT, frozenset(effect if len(effect) > 1 else ()), is_effect=True)


def effects_in(node: Node | None, column: Callable[[str], str]) -> tuple[Effect, ...]:
    """List the distinct effects of the part after a formula's bar, in the order in which they are written."""

    def columns(part: Node) -> Effect:
        if part.kind == "name":
            return (column(part.text),)
        if part.kind not in ("power", "cross"):
            raise Mistake(part, Message("formula.not_an_effect"))
        return tuple(dict.fromkeys(name for child in part.children for name in columns(child)))

    if node is None:
        return ()
    distinct: dict[frozenset[str], Effect] = {}
    for effect in map(columns, node.children if node.kind == "sum" and "-" not in node.signs else [node]):
        distinct.setdefault(frozenset(effect), effect)
    return tuple(distinct.values())
