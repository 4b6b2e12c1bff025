"""Finds the terms that a formula calls exogenous, though they are made from an endogenous one."""

from collections.abc import Iterable, Mapping, Sequence

from sumsq.formula.design import Design
from sumsq.formula.parser import parse
from sumsq.formula.syntax import CONDITIONS, spelled, written
from sumsq.formula.terms import Piece, Term
from sumsq.messages import SumsqError, quoted


def inherited(design: Design) -> list[tuple[Term, Term]]:
    """List each exogenous term that is made from an endogenous one, paired with that one."""
    return _made_from_endogenous(design, design.terms[: -len(design.endogenous)])


def _made_from_endogenous(design: Design, terms: Sequence[Term]) -> list[tuple[Term, Term]]:
    """Pair each of some terms that has all the columns of an endogenous term with that term."""
    origins = (
        [
            inner
            for inner in design.endogenous
            if _columns(design, *inner.pieces) <= _columns(design, *term.pieces)
        ]
        for term in terms
    )
    return [(term, inner[0]) for term, inner in zip(terms, origins, strict=True) if inner]


def refuse_inherited(design: Design) -> None:
    """Refuse a term or an instrument that is made from an endogenous term.

    The error has the formula to use.
    """
    # A sum such as I(total - p) may be free of p, but no function of p alone is, nor a product with one.
    for instrument, origin in _made_from_endogenous(design, design.instruments):
        if _columns(design, *origin.pieces) in (_columns(design, piece) for piece in instrument.pieces):
            term, inner = quoted(instrument.tested.name), quoted(origin.tested.name)
            raise SumsqError.of("instruments.endogenous", term=term, inner=inner)
    if not (pairs := inherited(design)):
        return
    moved, instruments = [term for term, _ in pairs], _written(design, design.instruments)
    kept = [
        term for term in design.terms[: -len(design.endogenous)] if not any(term is other for other in moved)
    ]
    swaps = {
        column: (instruments or ["z"])[0] for _, inner in pairs for column in _columns(design, *inner.pieces)
    }
    response = design.formula[: design.formula.index("~", parse(design.formula).response.end)].strip()
    terms = " + ".join([*_written(design, kept), *design.offsets] or ["1"]) + " - 1" * (not design.centred)
    effects = " + ".join("^".join(map(spelled, effect)) for effect in design.absorbed)
    first_stage = (
        _written(design, [*design.endogenous, *moved]),
        [*instruments, *_written(design, moved, swaps)],
    )
    parts = f"{response} ~ {terms}", effects, " ~ ".join(" + ".join(side) for side in first_stage)
    term, inner = (quoted(member.tested.name) for member in pairs[0])
    raise SumsqError.of(
        "instruments.inherits", term=term, inner=inner, formula=" | ".join(filter(None, parts))
    )


def _columns(design: Design, *pieces: Piece) -> set[str]:
    """The columns that some pieces are made from."""
    nodes = (node for piece in pieces for node in piece.node.walk() if node.kind in ("name", "label"))
    return {design.bound[node.text].column for node in nodes if node.text in design.bound}


def _written(design: Design, terms: Iterable[Term], swaps: Mapping[str, str] = {}) -> list[str]:
    """Terms as a formula has them. `swaps` has some text to put in place of columns."""

    def column(name: str) -> str:
        return swaps.get(bound_column := design.bound[name].column, spelled(bound_column))

    def piece_of(piece: Piece) -> str:
        text = written(piece.node, column)
        return f"I({text})" if piece.node.kind in ("sum", "product", *CONDITIONS) else text

    return list(dict.fromkeys(":".join(map(piece_of, term.tested.pieces)) for term in terms if term.pieces))
