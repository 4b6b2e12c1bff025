"""Finds the rows that sum up others which are not their neighbours.

A table may break its total down twice: into town and country, and into provinces. Or it lists years before
their quarters. Both blocks then add up to the same, and the shorter one is made of the longer.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from sumsq.columns import Ints, Mask
from sumsq.sources.text.totalling.summing import (
    EDGE_ROWS,
    FREE_RUN,
    MARKED_RUN,
    MAX_ROUNDING_SHARE,
    Amounts,
    Runs,
    SummedRows,
    evidence,
)

MAX_ASIDE = 6  # rows between a total and its parts
MAX_HEADS = 500  # labelled rows that are tried


@np.errstate(all="ignore")
def breakdowns(amounts: Amounts, totals: Mapping[int, SummedRows]) -> dict[int, SummedRows]:
    """The rows that count again what others do, besides the `totals` of neighbours."""
    n, repeated = len(amounts.values), dict[int, SummedRows]()
    if not (amounts.has_names and amounts.values.shape[1]):
        return repeated
    plain, labelled = np.delete(np.arange(n), [*totals]), np.flatnonzero(amounts.labelled)
    for way in (1, -1):
        for head in sorted({*range(n)[::way][:EDGE_ROWS], *labelled[:MAX_HEADS].tolist()}):
            reach = (way * (labelled - head))[way * (labelled - head) > 0].min(initial=n)
            rows = plain[(way * (plain - head) > 0) & (way * (plain - head) < reach)][::way]
            summed = totals.get(head)
            parts = 0 if summed is None else np.count_nonzero((summed.first <= rows) & (rows <= summed.last))
            if head not in repeated and (summed is None or parts):
                repeated |= next(_second_sums(amounts, head, rows, int(parts)), {})
        if not repeated and not totals:
            repeated |= _halves(amounts, plain[::way])
    return repeated


def _second_sums(amounts: Amounts, head: int, rows: Ints, parts: int) -> Iterator[dict[int, SummedRows]]:
    """Where a run of `rows` adds up to the head, after its known `parts` or else after a few other rows."""
    total, running = amounts.filled[head], np.cumsum(amounts.filled[rows], axis=0)
    for start in [parts] if parts else range(1, MAX_ASIDE + 1):
        if len(rows) - start < 2:
            return
        is_near = np.abs(running[start:] - running[start - 1] - total) < MAX_ROUNDING_SHARE * np.abs(total)
        stop = len(rows) - int(is_near.sum(axis=1)[::-1].argmax())  # the last of the best
        coarse, fine = sorted((rows[:start], rows[start:stop]), key=len)
        needed = 1 + (MARKED_RUN if stop == len(rows) else FREE_RUN)
        if (
            stop - start < 2
            or not _is_likely(is_near, amounts.labelled[head] > 0)
            or not _is_coarser(amounts, coarse, fine)
        ):
            continue
        block = amounts.take(np.append(head, rows[start:stop]))
        # A label does not say which rows it sums up, unless those are just all that its parts have left.
        block.labelled[:] *= bool(parts) and stop == len(rows)
        if (parts or len(fine) == stop - start) and _evidence_of_sum(block) >= needed:
            yield {head: SummedRows(int(fine.min()), int(fine.max())), **_aside(coarse)}


def _halves(amounts: Amounts, rows: Ints) -> dict[int, SummedRows]:
    """The first rows, if they add up to the same as all the rest."""
    running = np.cumsum(amounts.filled[rows], axis=0)
    is_half = np.abs(2 * running[: len(rows) // 3] - running[-1:]) < MAX_ROUNDING_SHARE * np.abs(running[-1:])
    if not _is_likely(is_half, False):
        return {}
    coarse, fine = np.split(rows, [int(is_half.sum(axis=1).argmax()) + 1])
    together = amounts.take(np.append(coarse[0], fine))
    sums = running[len(coarse) - 1]
    # The shares of any two groups add up to the same 1 or 100.
    is_whole = np.abs(sums / 10 ** np.rint(np.log10(np.abs(sums))) - 1) < MAX_ROUNDING_SHARE
    together = replace(together, values=np.vstack([np.where(is_whole, np.nan, sums), together.values[1:]]))
    if _is_coarser(amounts, coarse, fine) and _evidence_of_sum(together) >= 1 + FREE_RUN:
        return _aside(coarse)
    return {}


def _is_likely(is_near: Mask, is_labelled: bool) -> bool:
    """Whether some run is near its sum in enough columns to be worth weighing."""
    return bool(is_near.sum(axis=1).max(initial=0) >= (1 if is_labelled else min(is_near.shape[1] / 2, 3)))


def _aside(rows: Ints) -> dict[int, SummedRows]:
    """Totals whose parts are not known. Each stands for just its own row."""
    return {row: SummedRows(row, row) for row in rows.tolist()}


def _is_coarser(amounts: Amounts, coarse: Ints, fine: Ints) -> bool:
    """Whether the rows of one block are fewer, and in most columns larger."""
    larger = np.abs(amounts.filled[coarse]).mean(axis=0) > np.abs(amounts.filled[fine]).mean(axis=0)
    return len(coarse) < len(fine) and 2 * int(larger.sum()) >= len(larger)


def _evidence_of_sum(block: Amounts) -> float:
    """The evidence that a block's first row is the sum of the rest."""
    return float(evidence(block, Runs(np.zeros(1, np.int64), np.array([len(block.values)])))[0])
