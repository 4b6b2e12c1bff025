"""Linear relations between coefficients, written in term names: "a = b", "2*log(x) + g[north] >= 1"."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

from sumsq.formula.smooth import SMOOTH, check_arithmetic, evaluated
from sumsq.formula.syntax import Mistake, Node, Token
from sumsq.formula.term_names import TermNames
from sumsq.messages import Message, SumsqError, quoted


class Relation(NamedTuple):
    """Σ weights[j]·β_j is "=", "<=" or ">=" the constant."""

    weights: Mapping[int, Fraction]
    symbol: str
    constant: Fraction
    text: str


def relations(texts: str | Sequence[str], names: Sequence[str]) -> list[Relation]:
    """Read relations between some terms. Commas separate them, "a = b = 0" is two, and "a" is "a = 0"."""
    terms, read = TermNames(names, in_relations=True), list[Relation]()
    for text in [texts] if isinstance(texts, str) else texts:
        if not isinstance(text, str):
            raise SumsqError.of("formula.relation_not_text", value=quoted(repr(text)))
        try:
            read += [_relation(*sides, text, terms) for sides in _sides(text, terms)]
        except Mistake as mistake:
            raise mistake.shown(text) from None
    return read


def _sides(text: str, terms: TermNames) -> Iterator[tuple[Node, str, Node]]:
    """The left side, the symbol and the right side of each relation in a text."""
    parser = terms.parser(text)
    trees = [parser.condition()]
    while parser.take(","):
        trees.append(parser.condition())
    parser.finish()
    for tree in trees:
        if tree.kind != "comparison":
            yield tree, "=", Node("number", tree.end, tree.end, "0")
            continue
        for symbol, (left, right) in zip(tree.signs[1:], pairwise(tree.children), strict=True):
            yield left, symbol.replace("==", "="), right


def _relation(left: Node, symbol: str, right: Node, text: str, terms: TermNames) -> Relation:
    """Move a relation's terms to its left side.

    Those are the gradient there, and the constant is the rest.
    """
    difference = Node("sum", left.start, right.end, children=(left, right), signs=("+", "-"))
    for node in difference.walk():
        if node.kind == "call" and node.text not in (*SMOOTH, "I"):
            raise terms.unknown(Token("term", text[node.start : node.end], node.start, node.end))
    check_arithmetic(difference)
    if culprit := nonlinear_part(difference):
        raise Mistake(culprit, Message("formula.not_linear"))
    try:
        at_zero = evaluated(difference, terms, [Fraction(0)] * len(terms.names))
    except (ArithmeticError, ValueError):
        raise Mistake(difference, Message("formula.not_linear")) from None
    weights = {j: weight for j, weight in at_zero.gradient.items() if weight}
    if not weights:
        raise Mistake(difference, Message("formula.no_coefficients"))
    return Relation(weights, symbol, -at_zero.value, text[difference.start : difference.end].strip())


def nonlinear_part(tree: Node) -> Node | None:
    """Find a term that is in a function, a power or a divisor, or is multiplied by another."""
    for node in tree.walk():
        with_terms = [at for at, child in enumerate(node.children) if any(child.names())]
        if node.kind == "product":
            culprits = with_terms[1:] or [at for at in with_terms if node.signs[at] == "/"]
        else:
            culprits = with_terms if node.kind in ("power", "call") else []
        if culprits:
            return node.children[culprits[0]]
    return None
