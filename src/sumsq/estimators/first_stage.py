"""The first stage of an instrumented fit, as an ordinary fit of the same rows."""

from collections.abc import Sequence
from dataclasses import replace

from sumsq.estimators.instrumented import TwoStage
from sumsq.estimators.ols import SquaredErrors
from sumsq.estimators.pipeline import solved
from sumsq.estimators.result import Result
from sumsq.estimators.several import Results, gathered
from sumsq.formula import Design, Reader, spelled
from sumsq.formula.binding import bind
from sumsq.formula.design import Column
from sumsq.formula.parser import parse
from sumsq.formula.syntax import CONDITIONS, Node, written
from sumsq.formula.terms import Piece, Term
from sumsq.messages import SumsqError, quoted
from sumsq.passes.statistics import first_pass


def first_stage(result: TwoStage) -> Result | Results:
    """Each endogenous column on the exogenous terms and the instruments, under the covariance in use."""
    data = result.rows()
    old, columns = result.design, [result.problem.columns[j] for j in result.stages.endogenous]
    if not columns:
        raise SumsqError.of("instruments.all_aliased")
    design = bind(_formula(old, columns), old.variables, old.dot, old.roles, old.learned)
    design = replace(
        design, computed={**old.computed, **design.computed}, binned={**old.binned, **design.binned}
    )
    # What the fit itself read is still read, so that the same rows are left out.
    ours, theirs = Reader.of(design, data.source), data.reader
    reader = replace(
        theirs,
        design=design,
        reads_more=True,
        variables=tuple(dict.fromkeys((*theirs.variables, *ours.variables))),
        numbers={**ours.numbers, **theirs.numbers},
        texts={**ours.texts, **theirs.texts},
    )
    rows = replace(data, reader=reader)
    return gathered(solved(SquaredErrors(), first_pass(rows), rows, result.choice), False)


def _formula(design: Design, endogenous: Sequence[Column]) -> str:
    """Write the first stage as a formula, so that it prints, saves and predicts as any other."""

    def text(node: Node) -> str:
        return design.formula[node.start : node.end]

    def piece_text(piece: Piece) -> str:
        return text(piece.node) if piece.node.calls("i", "C", "factor") else _spelled(piece.node)

    def term_text(term: Term) -> str:
        """In i(period, x), the call's own text has the number too."""
        calls = [piece.node for piece in term.pieces if piece.node.calls("i")]
        return ":".join(
            piece_text(piece)
            for piece in term.pieces
            if not any(call.start < piece.node.start < call.end for call in calls)
        )

    def response(column: Column) -> str:
        factors = [
            f"({_spelled(_inner(piece))} == {_literal(column.levels[piece.name], design, piece)})"
            if piece.is_category
            else _spelled(piece.node)
            for piece in column.term.pieces
        ]
        is_plain = len(factors) == 1 and not column.levels
        return (
            factors[0] if is_plain else f"I{factors[0]}" if len(factors) == 1 else f"I({'*'.join(factors)})"
        )

    for column in endogenous:
        if column.term.block or not design.binned.keys().isdisjoint(column.levels):
            raise SumsqError.of("instruments.no_first_stage", term=quoted(column.term.whole.name))
    exogenous = design.terms[: len(design.terms) - len(design.endogenous)]
    terms = (term.whole for term in (*exogenous, *design.instruments) if term.pieces)
    right = list(dict.fromkeys(map(term_text, terms)))
    responses, absorbed = list(map(response, endogenous)), parse(design.formula).absorbed
    left = responses[0] if len(responses) == 1 else f"cbind({', '.join(responses)})"
    return f"{left} ~ {' + '.join(right if design.centred else ['0', *right])}" + (
        f" | {text(absorbed)}" if absorbed else ""
    )


def _spelled(node: Node) -> str:
    """A node as it may stand beside others."""
    return f"({written(node, spelled)})" if node.kind in CONDITIONS else written(node, spelled)


def _inner(piece: Piece) -> Node:
    """The column of a category, without any C(…) around it."""
    return piece.node.children[0] if piece.node.kind == "call" else piece.node


def _literal(level: str, design: Design, piece: Piece) -> str:
    """A level as a condition writes it."""
    if design.bound[_inner(piece).text].kind == "number":
        return level
    return f"'{level}'" if '"' in level else f'"{level}"'
