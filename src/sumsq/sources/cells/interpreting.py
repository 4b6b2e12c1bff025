"""The last step of reading, which every source shares: cells take the meaning that earlier rows gave them."""

from dataclasses import replace

import numpy as np

from sumsq.columns import Numbers
from sumsq.messages import SumsqError, quoted
from sumsq.sources.batch import Batch, Request
from sumsq.sources.cells.levels import are_literal, as_period, period_of, with_normal_levels
from sumsq.sources.cells.meaning import UNTOLD, of_times
from sumsq.sources.cells.twins import merged
from sumsq.sources.cells.values import labelled
from sumsq.sources.cells.zones import FIXED, keeps_own_clock, on_clock_of
from sumsq.sources.options import ReadOptions


def interpreted(batch: Batch, request: Request, options: ReadOptions) -> Batch:
    """A batch with its levels in their one spelling, its times in their one zone, and the user's answers."""
    if not (batch.labels or request.meanings or options.codes or options.levels):
        return batch
    numbers, labels, meanings = dict(batch.numbers), dict(batch.labels), dict(batch.meanings)
    for name in dict.fromkeys((*numbers, *labels)):
        known, meaning = request.meanings.get(name, UNTOLD), meanings.get(name, UNTOLD)
        meaning = meaning._replace(codes=options.codes or known.codes, levels=options.levels or known.levels)
        if request.numbers.get(name) == "date" and known.format < 3:
            numbers[name], meaning = replace(numbers[name], ahead=None), meaning._replace(zone=None)
        elif request.numbers.get(name) == "date" and known.zone:
            if known.uneven_offsets:
                _refuse_naive(name, numbers[name], batch)
            numbers[name] = on_clock_of(known.zone, numbers[name], meaning.zone)
            is_uneven = (
                of_times(None, numbers[name].ahead).uneven_offsets or known.adding(meaning).uneven_offsets
            )
            is_kept = bool(FIXED.fullmatch(known.zone)) and keeps_own_clock(known.zone, meaning.zone)
            meaning = meaning._replace(zone=known.zone, uneven_offsets=is_kept and is_uneven)
        if name in labels and known.format >= 3:
            column = labels[name] = with_normal_levels(labels[name])
            if (period := period_of(column)) and known.period not in (None, period):
                period = str(known.period)
                labels[name] = labelled(
                    column.codes, [as_period(level, period) for level in column.levels], column.declared
                )
            meaning = meaning._replace(period=period, literal=known.literal or are_literal(column.levels))
        if name in labels and meaning.levels == "merge":
            labels[name] = merged(labels[name])
        meanings[name] = meaning
    meanings = {name: meaning for name, meaning in meanings.items() if meaning != UNTOLD}
    return replace(batch, numbers=numbers, labels=labels, meanings=meanings)


def _refuse_naive(name: str, times: Numbers, batch: Batch) -> None:
    """Refuse a time with no offset among times that have several.

    Offsets alone do not tell whether summer time holds at a later reading of the clock.
    """
    is_naive = ~np.isnan(times.parts[0]) & (True if times.ahead is None else np.isnan(times.ahead))
    if is_naive.any():
        raise SumsqError.of(
            "time.which_offset", column=quoted(name), place=batch.place(int(is_naive.argmax()))
        )
