"""Writes some of a design's terms as a formula, so that a model made from it prints, saves and predicts."""

from collections.abc import Iterable, Sequence

from sumsq.formula.design import Design
from sumsq.formula.parser import parse
from sumsq.formula.syntax import CONDITIONS, Node, spelled, written
from sumsq.formula.terms import Piece, Term


def as_operand(design: Design, node: Node) -> str:
    """A node as it may stand beside others. A lag has been bound to a name, which is its call."""

    def spelling(name: str) -> str:
        if (shift := design.shifts.get(name)) is None:
            return spelled(name)
        return name.replace(f"({shift.column}", f"({spelled(shift.column)}", 1)

    text = written(node, spelling)
    return f"({text})" if node.kind in CONDITIONS else text


def term_text(design: Design, term: Term) -> str:
    """A term as a formula has it. In i(period, x), the call's own text has the number too."""

    def text(piece: Piece) -> str:
        return (
            _source(design, piece.node)
            if piece.node.calls("i", "C", "factor")
            else as_operand(design, piece.node)
        )

    calls = [piece.node for piece in term.pieces if piece.node.calls("i")]
    outside = (p for p in term.pieces if not any(call.start < p.node.start < call.end for call in calls))
    return ":".join(map(text, outside))


def formula_with(
    design: Design, terms: Iterable[Term], more: Sequence[str] = (), left: str | None = None
) -> str:
    """A design's formula with just these terms and some `more`. With another `left` it has no offset."""
    tree = parse(design.formula)
    right = [
        *dict.fromkeys(term_text(design, term) for term in terms if term.pieces and not term.is_effect),
        *more,
    ]
    if left is None:
        left = _source(design, tree.response)
        right += (_source(design, node) for node in tree.terms.walk() if node.calls("offset"))
    effects = f" | {_source(design, tree.absorbed)}" if tree.absorbed else ""
    return f"{left} ~ {' + '.join(right if design.centred else ['0', *right]) or '1'}{effects}"


def _source(design: Design, node: Node) -> str:
    return design.formula[node.start : node.end]
