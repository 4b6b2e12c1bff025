"""The columns of several batches as one."""

from collections.abc import Iterable, Sequence
from itertools import accumulate

import numpy as np

from sumsq.columns import Labels, Numbers, Numerals, Rows, factorized
from sumsq.sources.cells.values import labelled


def stacked_numbers(pieces: Sequence[Numbers]) -> Numbers:
    """Several columns of numbers end to end, stored as the least exact of them."""
    if len(pieces) == 1:
        return pieces[0]
    parts = (
        np.concatenate([p.parts[at] if at < len(p.parts) else np.zeros(len(p.parts[0])) for p in pieces])
        for at in range(max(len(piece.parts) for piece in pieces))
    )
    stored = min((p.stored for p in pieces), key=["float32", "float64", "integer"].index)
    if all(piece.ahead is None for piece in pieces):
        return Numbers(tuple(parts), stored)
    ahead = [np.full(len(p.parts[0]), np.nan) if p.ahead is None else p.ahead for p in pieces]
    return Numbers(tuple(parts), stored, np.concatenate(ahead))


def stacked_labels(pieces: Sequence[Labels]) -> Labels:
    """Several columns of labels end to end, over the levels of all."""
    if len(pieces) == 1:
        return pieces[0]
    firsts = accumulate((len(piece.levels) for piece in pieces), initial=0)
    codes = np.concatenate(
        [np.where(p.codes < 0, -1, p.codes + at) for p, at in zip(pieces, firsts, strict=False)]
    )
    numerals = [piece.levels.values for piece in pieces if isinstance(piece.levels, Numerals)]
    if len(numerals) == len(pieces):
        places, values = factorized(np.concatenate(numerals))
        return Labels(np.append(places, -1)[codes], Numerals(values))
    levels = (level for piece in pieces for level in piece.levels)
    return labelled(codes, levels, all(piece.declared for piece in pieces))


def stacked_rows(pieces: Sequence[Rows], factors: Iterable[str] | None = None) -> Rows:
    """Several runs of rows end to end, with all their variables, and the named factors or else all."""
    factors = pieces[0].factors if factors is None else factors
    return Rows(
        sum(piece.n for piece in pieces),
        {name: stacked_numbers([piece.variables[name] for piece in pieces]) for name in pieces[0].variables},
        {name: stacked_labels([piece.factors[name] for piece in pieces]) for name in factors},
    )
