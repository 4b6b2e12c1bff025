"""The cells of a column, whether Python split them into a list or polars into a series."""

from collections.abc import Collection

import numpy as np

from sumsq.columns import Labels, Numbers
from sumsq.sources.batch import Kind
from sumsq.sources.cells.values import factorize, to_labels
from sumsq.sources.in_memory.vectors import polars_values
from sumsq.sources.text.grids.grid import Cells, Chunk
from sumsq.sources.text.notation.cells import CellReader


def numbers_in(cells: Cells, reader: CellReader, kind: Kind) -> Numbers:
    if isinstance(cells, list):
        numbers = reader.numbers(cells, kind)
    else:
        from sumsq.sources.text.notation import blocks

        numbers = blocks.numbers(cells, reader, kind)
    return reader.without_codes(numbers) if kind == "number" else numbers


def factorized(cells: Cells) -> Labels:
    if not isinstance(cells, list):
        return to_labels(polars_values(cells))
    codes, levels = factorize(cells)
    return Labels(codes, tuple(levels))


def without(piece: Chunk, lines: Collection[int]) -> Chunk:
    """A piece without the rows on some lines."""
    first, last = piece.lines[0], piece.lines[-1]
    inside = [line for line in lines if first <= line <= last]
    if not inside:
        return piece
    kept = np.flatnonzero(~np.isin(piece.lines, inside)).tolist()
    columns = {
        at: [cells[row] for row in kept] if isinstance(cells, list) else cells.gather(kept)
        for at, cells in piece.columns.items()
    }
    return Chunk([piece.lines[row] for row in kept], columns)
