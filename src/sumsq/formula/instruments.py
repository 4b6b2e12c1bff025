"""The part of a formula that names endogenous terms and their instruments: `| educ ~ nearc2 + nearc4`."""

from typing import NamedTuple

from sumsq.formula.syntax import Mistake, Node
from sumsq.formula.terms import Expansion, Piece, Products, Term
from sumsq.messages import Message, quoted


class RightSide(NamedTuple):
    """The terms of a formula, with any instruments."""

    terms: tuple[Term, ...]  # the exogenous ones first
    endogenous: int = 0  # the count of the others
    instruments: tuple[Term, ...] = ()  # those that are not terms too


def instrumented(
    expansion: Expansion, right: Node, endogenous: Node, instruments: Node, absorbs: bool
) -> RightSide:
    """Code the endogenous terms and the instruments, each as if written after the exogenous terms.

    A term that is among its own instruments is exogenous, as g is in `x*g ~ z*g`.
    """
    exogenous = expansion.products(right)
    inside, outside = (_plain_terms(expansion, node) for node in (endogenous, instruments))
    exogenous |= {key: pieces for key, pieces in inside.items() if key in outside}
    for key, pieces in inside.items():
        if key in exogenous and key not in outside:
            name = quoted(":".join(piece.name for piece in pieces))
            raise Mistake(pieces[0].node, Message("instruments.both", term=name))

    def after(products: Products) -> list[tuple[Piece, ...]]:
        more = (pieces for key, pieces in products.items() if key not in exogenous)
        return [*sorted(exogenous.values(), key=len), *sorted(more, key=len)]

    shared, terms, first = (
        expansion.coded(after(products_after), right, absorbs) for products_after in ({}, inside, outside)
    )
    if len(terms) == len(shared):
        raise Mistake(endogenous, Message("instruments.none_endogenous"))

    return RightSide(terms, len(terms) - len(shared), first[len(shared) :])


def _plain_terms(expansion: Expansion, node: Node) -> Products:
    """Expand a part after the bar, and refuse an intercept, an offset or a dot, which belong before it."""
    before = expansion.intercept, len(expansion.offsets)
    products = expansion.products(node)
    if node.has_dot() or before != (expansion.intercept, len(expansion.offsets)):
        raise Mistake(node, Message("instruments.before_bar"))
    return products
