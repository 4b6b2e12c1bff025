"""Finds the terms that a formula calls exogenous, though they are made from an endogenous one."""

from collections.abc import Iterable, Mapping

from sumsq.formula.design import Design
from sumsq.formula.parser import parse
from sumsq.formula.syntax import CONDITIONS, spelled, written
from sumsq.formula.terms import Piece, Term
from sumsq.messages import SumsqError, quoted


def inherited(design: Design) -> list[tuple[Term, Term]]:
    """Each such term, with the endogenous one whose columns it has."""
    exogenous = design.terms[: -len(design.endogenous)]
    origins = (
        [inner for inner in design.endogenous if _columns(design, inner) <= _columns(design, term)]
        for term in exogenous
    )
    return [(term, inner[0]) for term, inner in zip(exogenous, origins, strict=True) if inner]


def refuse_inherited(design: Design) -> None:
    """The error has the formula to use instead."""
    if not (pairs := inherited(design)):
        return
    moved, instruments = [term for term, _ in pairs], _written(design, design.instruments)
    kept = [
        term for term in design.terms[: -len(design.endogenous)] if not any(term is other for other in moved)
    ]
    swaps = {column: (instruments or ["z"])[0] for _, inner in pairs for column in _columns(design, inner)}
    response = design.formula[: design.formula.index("~", parse(design.formula).response.end)].strip()
    terms = " + ".join([*_written(design, kept), *design.offsets] or ["1"]) + " - 1" * (not design.centred)
    effects = " + ".join("^".join(map(spelled, effect)) for effect in design.absorbed)
    first_stage = (
        _written(design, [*design.endogenous, *moved]),
        [*instruments, *_written(design, moved, swaps)],
    )
    parts = f"{response} ~ {terms}", effects, " ~ ".join(" + ".join(side) for side in first_stage)
    term, inner = (quoted(each.tested.name) for each in pairs[0])
    raise SumsqError.of(
        "instruments.inherits", term=term, inner=inner, formula=" | ".join(filter(None, parts))
    )


def _columns(design: Design, term: Term) -> set[str]:
    nodes = (node for piece in term.pieces for node in piece.node.walk() if node.kind in ("name", "label"))
    return {design.bound[node.text].column for node in nodes if node.text in design.bound}


def _written(design: Design, terms: Iterable[Term], swaps: Mapping[str, str] = {}) -> list[str]:
    """Terms as a formula has them. `swaps` has some text to put in place of columns."""

    def column(name: str) -> str:
        return swaps.get(own := design.bound[name].column, spelled(own))

    def piece_of(piece: Piece) -> str:
        text = written(piece.node, column)
        return f"I({text})" if piece.node.kind in ("sum", "product", *CONDITIONS) else text

    return list(dict.fromkeys(":".join(map(piece_of, term.tested.pieces)) for term in terms if term.pieces))
