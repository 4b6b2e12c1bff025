"""The first stage of an instrumented fit, as an ordinary fit of the same rows."""

from collections.abc import Sequence

from sumsq.estimators.instrumented import TwoStage
from sumsq.estimators.ols import SquaredErrors
from sumsq.estimators.pipeline import solved
from sumsq.estimators.result import Result
from sumsq.estimators.several import Results, gathered
from sumsq.formula import Design
from sumsq.formula.design import Column
from sumsq.formula.rewriting import as_operand, formula_with
from sumsq.formula.syntax import Node, text_literal
from sumsq.formula.terms import Piece
from sumsq.messages import SumsqError, quoted
from sumsq.passes.statistics import first_pass
from sumsq.regression.refitting import read_for, rebound


def first_stage(result: TwoStage) -> Result | Results:
    """Each endogenous column on the exogenous terms and the instruments, under the covariance in use."""
    data = result.rows()
    old, columns = result.design, [result.problem.columns[j] for j in result.stages.endogenous]
    if not columns:
        raise SumsqError.of("instruments.all_aliased")
    rows = read_for(data, rebound(old, _formula(old, columns)))
    return gathered(solved(SquaredErrors(), first_pass(rows), rows, result.choice), False)


def _formula(design: Design, endogenous: Sequence[Column]) -> str:
    """Write the first stage as a formula."""

    def response(column: Column) -> str:
        factors = [
            f"({as_operand(design, _inner(piece))} == {_literal(column.levels[piece.name], design, piece)})"
            if piece.is_category
            else as_operand(design, piece.node)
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
    responses = list(map(response, endogenous))
    left = responses[0] if len(responses) == 1 else f"cbind({', '.join(responses)})"
    return formula_with(design, (term.whole for term in (*exogenous, *design.instruments)), left=left)


def _inner(piece: Piece) -> Node:
    """The column of a category, without any C(…) around it."""
    return piece.node.children[0] if piece.node.kind == "call" else piece.node


def _literal(level: str, design: Design, piece: Piece) -> str:
    """A level as a condition writes it."""
    return level if design.bound[_inner(piece).text].kind == "number" else text_literal(level)
